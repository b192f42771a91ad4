//! What the controller's account can do in the Cluster's namespace.

use serde_json::{Value, json};
use tenure_tests::providers::{CLUSTER, CLUSTER_NAMESPACE};
use tenure_tests::{eventually, shared, unique};

const MARK: &str = "v1/default/PlatformTenant//guarded/guarded";

fn metadata(name: &str) -> Value {
    json!({"name": name, "annotations": {"tenure.dev/owner": MARK}})
}

#[test]
fn the_controller_reads_no_secret_beside_the_cluster_and_writes_only_its_own() {
    let sandbox = shared();
    let admin = sandbox.kubectl.in_namespace(CLUSTER_NAMESPACE);
    let controller = sandbox.kubectl_as("controller").in_namespace(CLUSTER_NAMESPACE);
    let secret = |name: &str, kind: &str| {
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata(name), "type": kind,
               "stringData": {"username": "u", "password": "p"}})
    };
    let login = |name: &str| secret(name, "kubernetes.io/basic-auth");
    let create = |object: Value| controller.feed("create --dry-run=server", object);

    let (superuser, namesake) = (unique("superuser"), unique("tenure-tenant"));
    for name in [&superuser, &namesake] {
        admin.run(format!("create secret generic {name} --from-literal=password=p"));
    }
    eventually("the guard to bite", || {
        anyhow::ensure!(!create(login("other")).success, "allowed");
        Ok(())
    });
    for verb in ["get", "list", "watch", "patch"] {
        assert!(!controller.can(format!("{verb} secret/{superuser}")), "{verb}");
    }
    for name in [&superuser, &namesake] {
        let delete = controller.attempt(format!("delete secret {name} --wait=false"));
        delete.denied("is not Tenure's");
    }
    create(login("tenure-tenant-guarded")).allowed();
    create(login("other")).denied("is not Tenure's");
    create(secret("tenure-tenant-guarded", "Opaque")).denied("only Secrets of type");

    let object = |kind: &str, extra: Value| {
        let mut spec = json!({"cluster": {"name": CLUSTER}, "name": "tenant_guarded"});
        tenure_tests::release::merge(&mut spec, &extra);
        json!({"apiVersion": "postgresql.cnpg.io/v1", "kind": kind,
               "metadata": metadata("tenure-tenant-guarded"), "spec": spec})
    };
    let role = |extra| create(object("DatabaseRole", extra));
    role(json!({"login": true, "passwordSecret": {"name": "tenure-tenant-guarded"}})).allowed();
    role(json!({"superuser": true})).denied("no privilege");
    role(json!({"inRoles": ["pg_read_all_data"]})).denied("no privilege");
    role(json!({"name": "app"})).denied("a tenant's own role");
    role(json!({"passwordSecret": {"name": superuser}})).denied("a tenant's own role");
    role(json!({"cluster": {"name": "another"}})).denied("the configured Cluster");
    create(object("Database", json!({"owner": "tenant_guarded"}))).allowed();
    create(object("Database", json!({"owner": "postgres"}))).denied("a tenant's own role");
    let copy = |of| create(object("Database", json!({"owner": "tenant_guarded", "template": of})));
    copy("template0").allowed();
    copy("tenant_other").denied("only from template0");

    let with = |list| object("Database", json!({"owner": "tenant_guarded", "extensions": list}));
    let only_installs = "only installs an extension that database.allowedExtensions lists";
    create(with(json!([{"name": "vector", "ensure": "present"}]))).allowed();
    create(with(json!([{"name": "vector"}, {"name": "file_fdw"}]))).denied(only_installs);
    create(with(json!([{"name": "vector", "ensure": "absent"}]))).denied(only_installs);
    create(with(json!([{"name": "vector", "version": "0.1.0"}]))).denied(only_installs);

    // An entry that has left the allowlist may stay or go, and so stops no other write.
    let earlier = with(json!([{"name": "file_fdw"}]));
    admin.feed("create", earlier).allowed();
    let patch = |spec: Value| {
        let target = "patch database tenure-tenant-guarded --dry-run=server --type=merge";
        controller.attempt(format!("{target} -p '{}'", json!({"spec": spec})))
    };
    patch(json!({"databaseReclaimPolicy": "delete"})).allowed();
    patch(json!({"extensions": [{"name": "file_fdw"}, {"name": "vector"}]})).allowed();
    patch(json!({"extensions": null})).allowed();
    patch(json!({"extensions": [{"name": "file_fdw", "ensure": "absent"}]})).denied(only_installs);
    admin.run("delete database tenure-tenant-guarded");
}
