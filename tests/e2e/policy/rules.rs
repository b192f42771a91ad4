//! The policy that enforces a profile's rules.

use anyhow::ensure;
use serde_json::{Value, json};
use tenure_shared::namespace::NamespaceState;
use tenure_shared::policy::admission;
use tenure_tests::plugin::Plugin;
use tenure_tests::{Options, Sandbox, eventually, private, shared, text, unique};

use super::cases::{self, IMAGE, image, ingress, workload};
use super::{Fleet, TRY, egress_policy};
use crate::dry_run::{refusal, resource_of};
use crate::objects::*;

/// Also holds the API server's words against those that the plugin would give.
fn assert_each_case(sandbox: &Sandbox, fleet: &Fleet, has_image_volumes: bool) {
    let (client, namespace) = (sandbox.client(), fleet.admin.get(["namespace", &fleet.home]));
    let namespace = NamespaceState::read(&serde_json::from_value(namespace).unwrap());
    let offline = |object: &Value| {
        admission::violations(&namespace, false, &resource_of(object).plural, object, None).unwrap()
    };
    for cases::Case { refused, says, allowed } in cases::all(&fleet.slug, has_image_volumes) {
        let said =
            refusal(&client, &fleet.home, &refused).unwrap_or_else(|| panic!("{refused} passes"));
        let expected =
            format!("denied request: {} (NotAllowedByProfile)", offline(&refused).join(". "));
        assert!(
            said.contains(&says) && said.ends_with(&expected),
            "{refused}: {said}\n{says}\n{expected}"
        );
        assert_eq!(
            (refusal(&client, &fleet.home, &allowed), offline(&allowed)),
            (None, vec![]),
            "{allowed}"
        );
    }
}

#[track_caller]
fn await_denial(fleet: &Fleet, object: &Value, words: &str) {
    eventually("the rules to be enforced", || {
        let said = fleet.owner.feed(TRY, object).stderr;
        ensure!(said.contains(words), "{said:?}");
        Ok(())
    });
}

#[test]
fn each_rule_holds_with_tenure_running_and_stopped() {
    let mut options = Options::default();
    let has_image_volumes = options.kubernetes.version() >= "1.31";
    options
        .apiserver_flags
        .extend(has_image_volumes.then(|| "--feature-gates=ImageVolume=true".into()));
    let sandbox = private(options);
    let admin = &sandbox.kubectl;
    sandbox.cluster().install_crds("gateway-api").unwrap();
    admin.apply(list(cases::classes()));
    let fleet = Fleet::ready(
        admin,
        "ruled",
        json!({"rules": tenure_tests::harness::every_rule()}),
        json!({}),
    );
    assert_each_case(&sandbox, &fleet, has_image_volumes);

    nobody_is_let_in_without_the_policy(&sandbox, &fleet);
    doctor_reports_a_default_profile_that_cannot_be_written(&sandbox);

    sandbox.release().replicas().for_each(|replica| replica.kill());
    assert_each_case(&sandbox, &fleet, has_image_volumes);
    an_owner_cannot_change_or_shed_them(&fleet);
    crate::boundary::profile_rules::assert_the_api_server_alone_refuses_bad_profiles(&sandbox);
    crate::boundary::admission::assert_a_profile_is_judged_without_the_webhook(admin);
}

fn nobody_is_let_in_without_the_policy(sandbox: &Sandbox, ruled: &Fleet) {
    let (admin, binding) = (&sandbox.kubectl, "validatingadmissionpolicybinding tenure-rules-deny");
    admin.patch(binding, json!({"spec": {"validationActions": ["Audit"]}})).allowed();
    let spec = json!({"profile": ruled.slug, "owners": owned_by("late")});
    // The controller has seen the change once an existing tenant cannot gain an owner.
    eventually("the controller to miss the policy", || {
        let owners =
            json!([{"kind": "User", "name": ruled.slug}, {"kind": "User", "name": unique("new")}]);
        admin.patch(&ruled.object, json!({"spec": {"owners": owners}})).allowed();
        let told = admin.wait_until(&ruled.object, "a status", |it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
        });
        ensure!(told["status"].to_string().contains("GuardsMissing"), "it has not");
        Ok(())
    });
    admin.apply(tenant("late", spec));
    let told = admin.wait_condition("pt late", "NamespaceReady", "False", "GuardsMissing");
    assert!(text(&told["message"]).contains("tenure-rules is not bound with Deny"), "{told}");
    assert!(!admin.exists("-n tenant-late rolebinding tenure-owners"));
    ready_tenant(admin, "unruled", json!({}));

    admin.patch(binding, json!({"spec": {"validationActions": ["Deny"]}})).allowed();
    admin.wait_ready("pt late");
    await_denial(ruled, &workload("Job", image("other.example/a")), "NotAllowedByProfile");
}

/// The chart refuses what it can see. This is a mistake that only Tenure's rules find.
fn doctor_reports_a_default_profile_that_cannot_be_written(sandbox: &Sandbox) {
    let plugin = Plugin::of(sandbox);
    plugin.run("doctor").omits("PROBLEM profiles");
    let mut config = sandbox.kubectl.get("-n tenure-system configmap tenure-config");
    let mut settings: Value = serde_json::from_str(text(&config["data"]["config.json"])).unwrap();
    settings["defaultProfile"]["rules"] = json!({"serviceTypes": {"allow": ["Internal"]}});
    config["data"]["config.json"] = settings.to_string().into();
    sandbox.kubectl.replace(config).allowed();
    plugin
        .run("doctor")
        .exits(1)
        .says("PROBLEM profiles the chart's defaultProfile.spec has not been written")
        .says(r#""Internal" is not a type of Service"#);
}

/// Even one whom a platform has let edit her namespace.
fn an_owner_cannot_change_or_shed_them(fleet: &Fleet) {
    let Fleet { admin, owner, slug, home, .. } = fleet;
    admin.run("create role editor --verb=patch --resource=namespaces");
    admin.run(format!("create rolebinding editor --role=editor --user={slug}"));
    expect_can(owner, &format!("patch namespace/{home}"), true);
    let edit = |change: &str| {
        let (verb, change) = change.split_once(' ').unwrap();
        owner.attempt(format!("{verb} --overwrite --dry-run=server namespace {home} {change}"))
    };
    for change in [
        "label tenure.dev/rules-",
        "label tenure.dev/rules=Warn",
        "annotate tenure.dev/rule-registries-",
        "annotate tenure.dev/rule-hostnames=*",
        "annotate scheduler.alpha.kubernetes.io/node-selector-",
    ] {
        edit(change).denied("is managed by Tenure");
    }
    edit("label mine=yes").allowed();
    owner
        .patch(format!("tenantprofile {slug}"), json!({"spec": {"rules": null}}))
        .denied("forbidden");
    assert!(!owner.can("delete validatingadmissionpolicybindings"));
}

#[test]
fn a_rule_is_tried_then_enforced_and_an_update_answers_only_for_what_it_changes() {
    let fleet = Fleet::ready(&shared().kubectl, "trial", json!({}), json!({}));
    let (owner, old) = (&fleet.owner, "old.example/app");
    let [pod, deployment] = ["Pod", "Deployment"].map(|kind| workload(kind, image(old)));
    owner.apply(list([pod, deployment, ingress("old.example", json!({}))]));

    let rules = json!({"action": "Warn", "registries": {"allow": ["registry.example/"]}, "hostnames": {"allow": ["*.apps.example"]}});
    fleet.edit_profile(json!({"rules": rules}));
    let job = workload("Job", image(old));
    await_denial(&fleet, &job, "Warning");
    owner.feed(TRY, &job).warned(r#""old.example/app" is not allowed"#);
    fleet.edit_profile(json!({"rules": {"action": "Deny"}}));
    await_denial(&fleet, &job, "denied request");

    owner.run("scale deployment app --replicas=3");
    owner.run("set env deployment/app A=b");
    owner.patch("pod app", json!({"metadata": {"finalizers": ["example.com/a"]}})).allowed();
    owner.patch("pod app", json!({"metadata": {"finalizers": null}})).allowed();
    for object in ["pod/app", "deployment/app"] {
        owner.attempt(format!("set image {object} app={old}:2")).denied("is not allowed");
        owner.attempt(format!("set image {object} app={IMAGE}")).allowed();
    }
    let hosts = |second| json!({"spec": {"rules": [{"host": "old.example"}, {"host": second}]}});
    owner.patch("ingress web", hosts("new.example")).denied(r#""new.example" is not allowed"#);
    owner.patch("ingress web", hosts("new.apps.example")).allowed();
    let debug = |image: &str| {
        fleet.admin.attempt(format!("debug app --profile=general --attach=false --image={image}"))
    };
    debug(old).denied("spec.ephemeralContainers[");
    debug(IMAGE).allowed();

    fleet.edit_profile(json!({"rules": null}));
    eventually("the rules to go", || owner.feed(TRY, &job).result());
    let metadata = fleet.admin.get(["namespace", &fleet.home])["metadata"].take();
    assert!(
        !json!([metadata["labels"], metadata["annotations"]])
            .to_string()
            .contains("tenure.dev/rule")
    );
}

#[test]
fn self_service_sheds_nothing_by_switching_or_by_leaving() {
    let admin = &shared().kubectl;
    let (strict, lax, named) = (unique("strict"), unique("lax"), unique("named"));
    let open = json!({"selfService": {}});
    let (mut rules, mut with_slug) = (open.clone(), open.clone());
    rules["rules"] = json!({"hostnames": {"allow": ["*.$(tenure.namespace).example"]}});
    (rules["objects"], rules["sharedSecrets"]) =
        (json!([egress_policy(53)]), json!(["registry-login"]));
    with_slug["rules"] = json!({"hostnames": {"allow": ["*.$(tenure.slug).example"]}});
    super::ensure_registry_login(admin);
    admin.apply(list([profile(&strict, rules), profile(&lax, open)]));
    admin.feed("apply", profile(&named, with_slug)).warned("spec.selfService has no effect");

    let (home, owner) = team(admin, "ruled-team");
    let under = |profile: &str| namespace_tenant("home", json!({"profile": profile}));
    owner.feed(TRY, under(&named)).denied("ProfileNeedsSlug");
    owner.feed("create", under(&strict)).warned("self-service gets no copies");
    owner.wait_ready("namespacetenant home");
    assert!(!owner.exists("secret tenure-shared-registry-login"));
    let sheds =
        "rules.hostnames, NetworkPolicy egress; choose a profile that is at least as strict";
    owner.patch("namespacetenant home", json!({"spec": {"profile": lax}})).denied(sheds);

    owner.run("delete namespacetenant home");
    owner.feed(TRY, under(&lax)).denied(sheds);
    owner.feed(TRY, under(&strict)).allowed();
    owner.feed(TRY, ingress("a.other.example", json!({}))).denied("NotAllowedByProfile");
    owner.feed(TRY, ingress(&format!("a.{home}.example"), json!({}))).allowed();
    owner.attempt("delete networkpolicy egress").denied("managed by Tenure");
}
