//! The boundary at work: what an owner can and cannot do, and what is repaired.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::{eventually, items, shared, text, unique};

use crate::objects::*;

#[test]
fn an_owner_works_inside_the_boundary_and_cannot_move_it() {
    let (admin, user) = (&shared().kubectl, unique("alice"));
    let spec = json!({
        "owners": [{"kind": "User", "name": user}],
        "quota": {"hard": {"pods": 1}},
        "namespaceMetadata": {"labels": {"example.com/tier": "gold"}},
    });
    let home = format!("tenant-{}", ready_tenant(admin, "home", spec));
    let other = format!("tenant-{}", ready_tenant(admin, "other", json!({})));
    let owner = admin.as_user(&user).in_namespace(&home);
    expect_can(&owner, "create deployments", true);

    owner.run("create deployment web --image=web");
    admin
        .as_user(&user)
        .attempt(format!("-n {other} create deployment web --image=web"))
        .denied("cannot create resource");
    eventually("a first pod", || owner.feed("create", pod("first")).result());
    owner
        .feed("create", privileged_pod("root"))
        .denied(r#"violates PodSecurity "restricted:latest""#);
    owner.feed("create", pod("second")).denied("exceeded quota: tenure-quota");

    // Even with RBAC for all of it, the guards hold.
    admin.run(format!(
        "create clusterrole {user} --verb=create,get,patch,update,delete \
         --resource=namespaces,namespaces/status,resourcequotas,resourcequotas/status,limitranges"
    ));
    admin.run(format!("create clusterrolebinding {user} --clusterrole={user} --user={user}"));
    expect_can(&owner, "patch resourcequotas", true);
    let managed = "managed by Tenure";
    owner
        .patch("resourcequota tenure-quota", json!({"spec": {"hard": {"pods": "9"}}}))
        .denied(managed);
    owner.attempt("label resourcequota tenure-quota tenure.dev/installation-").denied(managed);
    let (usage, unmark) =
        ("resourcequota tenure-quota --subresource=status", json!({"labels": null}));
    owner.patch(usage, json!({"metadata": unmark})).denied(managed);
    owner.attempt("delete limitrange tenure-limits").denied(managed);
    owner.attempt("delete rolebinding tenure-owners").denied(managed);
    owner.run("create rolebinding friends --clusterrole=view --user=bob");
    for change in [
        "tenure.dev/tenant-",
        "pod-security.kubernetes.io/enforce-",
        "pod-security.kubernetes.io/enforce-version=v1.0",
        "example.com/tier=tin",
    ] {
        owner.attempt(format!("label namespace {home} --overwrite {change}")).denied(managed);
    }
    owner.attempt(format!("annotate namespace {home} tenure.dev/owner-")).denied(managed);
    let unlabel = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}});
    owner.patch(format!("namespace {home} --subresource=status"), unlabel).denied(managed);
    owner.run(format!("label namespace {home} example.com/mine=yes"));

    // Nor can a label or an annotation claim another namespace.
    let (unclaimed, mark) = (
        unique("unclaimed"),
        admin.get(format!("namespace {home}"))["metadata"]["annotations"]["tenure.dev/owner"]
            .clone(),
    );
    owner.run(format!("create namespace {unclaimed}"));
    owner.attempt(format!("label namespace {unclaimed} tenure.dev/tenant=home")).denied(managed);
    owner
        .attempt(format!("annotate namespace {unclaimed} tenure.dev/owner={}", text(&mark)))
        .denied(managed);
}

#[test]
fn drift_is_repaired_and_a_profile_edit_reaches_its_tenants() {
    let (admin, tier) = (&shared().kubectl, unique("tier"));
    let isolated = json!({"enabled": true, "allowFrom": [{"matchLabels": {"role": "ingress"}}]});
    admin.apply(profile(
        &tier,
        json!({"quota": {"hard": {"pods": 5}}, "networkIsolation": isolated}),
    ));
    let spec = json!({"profile": tier, "owners": [{"kind": "Group", "name": "devs"}]});
    let names = [(); 2].map(|()| ready_tenant(admin, "drift", spec.clone()));
    let namespace = format!("tenant-{}", names[0]);
    let inside = admin.in_namespace(&namespace);
    let state = || -> anyhow::Result<_> {
        let objects = inside.try_get("resourcequota/tenure-quota limitrange/tenure-limits networkpolicy/tenure-isolation rolebinding/tenure-owners")?;
        let content = items(&objects["items"])
            .iter()
            .map(|o| json!([o["spec"], o["subjects"], o["metadata"]["labels"]]));
        Ok((
            content.collect::<Vec<_>>(),
            admin.try_get(format!("namespace {namespace}"))?["metadata"]["labels"].clone(),
        ))
    };
    let before = state().unwrap();
    assert_eq!(
        before.0[2][0]["ingress"][0]["from"][1]["namespaceSelector"]["matchLabels"]["role"],
        "ingress"
    );

    inside
        .patch(
            "resourcequota tenure-quota",
            json!({"spec": {"hard": {"pods": "99", "secrets": "0"}}}),
        )
        .allowed();
    inside
        .patch(
            "rolebinding tenure-owners",
            json!({"subjects": [{"kind": "User", "name": "mallory"}]}),
        )
        .allowed();
    inside.run("delete limitrange tenure-limits --wait=false");
    inside.run("label networkpolicy tenure-isolation tenure.dev/installation-");
    admin.run(format!("label namespace {namespace} --overwrite pod-security.kubernetes.io/enforce=privileged tenure.dev/tenant-"));
    eventually("the repair", || {
        let now = state()?;
        ensure!(now == before, "{now:?}");
        Ok(())
    });

    admin
        .apply(profile(&tier, json!({"quota": {"hard": {"pods": 7}}, "ownerClusterRole": "edit"})));
    for inside in names.iter().map(|name| admin.in_namespace(&format!("tenant-{name}"))) {
        inside.wait_until("resourcequota tenure-quota", "the new quota", |quota| {
            quota["spec"]["hard"] == json!({"pods": "7"})
        });
        inside.wait_until("rolebinding tenure-owners", "the new role", |binding| {
            binding["roleRef"]["name"] == "edit"
        });
        inside.wait_gone("networkpolicy tenure-isolation");
    }

    // Without its profile a tenant is left as it is, and can still be deleted.
    let object = format!("pt {}", names[0]);
    admin.run(format!("delete tenantprofile {tier}"));
    admin.wait_condition(&object, "Stalled", "True", "ProfileNotFound");
    assert_eq!(admin.get(&object)["status"]["phase"], "Degraded");
    assert_eq!(inside.get("resourcequota tenure-quota")["spec"]["hard"], json!({"pods": "7"}));
    eventually("the Event", || {
        let events = admin.run(format!("events -n default --for platformtenant/{}", names[0]));
        ensure!(events.contains("ProfileNotFound") && events.contains("Provisioned"), "{events}");
        Ok(())
    });
    admin.run(format!("delete {object} --wait=false"));
    admin.wait_gone(&object);
    assert!(!admin.exists(format!("namespace {namespace}")));
}

#[test]
fn a_lowered_ceiling_applies_and_is_reported() {
    let (admin, tier) = (&shared().kubectl, unique("ceiling"));
    admin.apply(profile(&tier, json!({})));
    let name =
        ready_tenant(admin, "ceiling", json!({"profile": tier, "quota": {"hard": {"pods": 9}}}));
    admin.apply(profile(&tier, json!({"quotaCeiling": {"pods": 3}})));

    let object = format!("pt {name}");
    admin.wait_condition(&object, "NamespaceReady", "False", "QuotaAboveCeiling");
    assert_eq!(
        admin.get(format!("-n tenant-{name} resourcequota tenure-quota"))["spec"]["hard"]["pods"],
        "3"
    );
    admin.patch(&object, json!({"spec": {"displayName": "Still editable"}})).allowed();
    admin.patch(&object, json!({"spec": {"quota": {"hard": {"pods": 3}}}})).allowed();
    admin.wait_ready(&object);
}
