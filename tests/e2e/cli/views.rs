//! `get`, `describe` and `secrets`.

use serde_json::json;
use tenure_tests::kubectl::secret_value;
use tenure_tests::{shared, unique};

use super::*;
use crate::objects::*;
use crate::operators::cluster;

#[test]
fn a_tenant_is_shown_whole_and_without_its_credentials() {
    let (sandbox, plugin) = (shared(), Plugin::of(shared()));
    let name = ready_tenant(
        &sandbox.kubectl,
        "whole",
        json!({
            "owners": [{"kind": "User", "name": "alice"}],
            "quota": {"hard": {"pods": 4, "services": 10}},
            "storage": {"buckets": [{"name": "data"}]},
            "database": {"enabled": true},
        }),
    );
    let namespace = format!("tenant-{name}");
    create_pod(sandbox, &namespace, pod("app"));
    let row = format!("{name} PlatformTenant {namespace} default Ready Provisioned pods 1/4 (25%)");
    plugin.awaits(&format!("get {name}"), &row).exits(0);
    plugin.run("get").exits(0).says(&row);
    plugin.run(format!("get -n {namespace}")).exits(0).says(&row);
    let listed = plugin.run(format!("get pt/{name} -o json")).json();
    assert_eq!(
        listed["items"][0]["quota"][0],
        json!({"resource": "pods", "used": "1", "hard": "4", "percent": 25})
    );

    let [tree, data] =
        ["", "-o yaml"].map(|format| plugin.run(format!("describe {name} {format}")));
    (tree.exits(0).says(format!("PlatformTenant {name}: Ready")))
        .says("RoleBinding tenure-owners: admin for User alice")
        .says("services 0/10")
        .says(format!("Bucket {name}--data at"))
        .says(format!("Database tenant_{} at", name.replace('-', "_")))
        .omits("Blocked");
    for (secret, key) in
        [("tenure-storage", "AWS_SECRET_ACCESS_KEY"), ("tenure-database", "PGPASSWORD")]
    {
        let secret = sandbox.kubectl.get(format!("-n {namespace} secret {secret}"));
        let credential = secret_value(&secret, key).unwrap();
        tree.omits(&credential);
        data.exits(0).omits(&credential);
    }
    plugin.run("describe absent").exits(2).says("PlatformTenant absent is not found");
}

#[test]
fn describe_names_what_blocks_and_the_remedy_works() {
    let (admin, plugin, name) = (&shared().kubectl, Plugin::of(shared()), unique("early"));
    admin
        .in_namespace("tenure-system")
        .apply(namespace_tenant(&name, json!({"targetNamespace": name})));
    let describe = format!("describe -n tenure-system {name}");
    (plugin.awaits(&describe, "Blocked by NamespaceMissing").exits(0))
        .says(format!("Remedy: kubectl create namespace {name}"));
    admin.run(format!("create namespace {name}"));
    plugin.awaits(&describe, ": Ready").says("Pod Security: restricted").omits("Blocked");
}

#[test]
fn a_team_sees_its_tenant_and_a_gap_is_never_shown_as_nothing() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let (home, owner) = team(admin, "seen");
    owner.apply(namespace_tenant("home", json!({})));
    owner.wait_ready("nt home");
    let row = format!("home NamespaceTenant {home} default Ready Provisioned");
    plugin.run(format!("get -n {home} --as {home}")).exits(0).says(format!("{row} <none>"));
    plugin
        .run(format!("describe home -n {home} --as {home}"))
        .exits(0)
        .says("ResourceQuota tenure-quota");

    admin.run(format!("-n {home} create role peek --verb=get --resource=namespacetenants"));
    admin.run(format!("-n {home} create rolebinding peek --role=peek --user=peek"));
    (plugin.awaits(&format!("get home -n {home} --as peek"), &format!("{row} <unknown>")).exits(2))
        .says("unknown: cannot list resourcequotas");
    plugin
        .run(format!("describe home -n {home} --as peek"))
        .exits(2)
        .says("unknown: cannot read namespace");
}

#[test]
fn secrets_are_listed_with_the_workloads_that_cause_them() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let (home, owner) = team(admin, "causes");
    let unseal = json!({"unseal": {"type": "static", "credentialsSecretRef": {"name": "kms"}}});
    admin.in_namespace(&home).apply(list(["a", "b"].map(|name| cluster(name, unseal.clone()))));
    let secrets = format!("secrets {home}");
    plugin.run(&secrets).exits(0).says("kms Read Refused").says("no tenant holds");

    owner.apply(namespace_tenant("home", json!({})));
    plugin.awaits(&secrets, "openbao-operator a-root-token Write Allowed OpenBaoCluster/a\n");
    (plugin.awaits(&secrets, "kms Read Allowed OpenBaoCluster/a, OpenBaoCluster/b").exits(0))
        .says("may also create Secrets, as far as tenure-openbao-secrets lets it");
    (plugin.run(format!("plan --delete -n {home} home")).exits(1))
        .says("it would wait until you delete OpenBaoCluster/a, OpenBaoCluster/b")
        .omits("DESTROY");
    plugin.run(format!("secrets {home}-absent")).exits(2).says("is not found");
}
