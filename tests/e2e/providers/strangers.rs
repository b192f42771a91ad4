//! What bears a tenant's name, but not its mark.

use serde_json::{Value, json};
use tenure_tests::providers::{CLUSTER, CLUSTER_NAMESPACE, Session};
use tenure_tests::{Sandbox, shared};

use super::tenant::{OWNER, Tenant, everything, everything_and};

/// Makes an Organization, a bucket and a database under the tenant's names. Gives a way to read
/// all that there is to know of them.
fn occupy<'a>(
    sandbox: &'a Sandbox,
    tenant: &'a Tenant,
    mark: Option<&str>,
) -> impl Fn() -> Value + use<'a> {
    let (providers, slug, name) = (sandbox.providers(), &tenant.slug, &tenant.database);
    let realm = providers.keycloak().map(|keycloak| keycloak.realm());
    if let Some(realm) = realm {
        let attributes = mark.map_or(json!({}), |mark| json!({OWNER: [mark]}));
        let organization = json!({"name": slug, "alias": slug, "attributes": attributes});
        realm.post("/organizations", &organization).unwrap();
    }
    let s3 = providers.store().admin();
    s3.create_bucket(&tenant.bucket).unwrap();
    s3.put(&tenant.bucket, "kept", slug).unwrap();
    s3.set_tag(&tenant.bucket, mark.map_or("team", |_| OWNER), mark.unwrap_or("billing")).unwrap();
    let sql = providers.postgres().admin().unwrap();
    let comment = mark.map_or("the billing service".into(), |mark| format!("{OWNER}={mark}"));
    sql.query(&format!("CREATE ROLE {name} LOGIN; COMMENT ON ROLE {name} IS '{comment}'")).unwrap();
    sql.query(&format!("CREATE DATABASE {name} OWNER {name}")).unwrap();
    let inside = Session::open(&providers.postgres().admin_config(name)).unwrap();
    inside.query(&format!("SET ROLE {name}; CREATE TABLE kept AS SELECT '{slug}' AS it")).unwrap();

    move || {
        let rows = format!(
            "SELECT r::text, shobj_description(r.oid, 'pg_authid'), d.oid, datacl, datallowconn \
             FROM pg_authid r JOIN pg_database d ON datdba = r.oid WHERE datname = '{name}'"
        );
        json!({
            "organization": realm.map(|realm| realm.organization(slug).unwrap()),
            "tags": s3.tags(&tenant.bucket).unwrap(),
            "object": s3.get(&tenant.bucket, "kept").unwrap(),
            "postgres": sql.query(&rows).unwrap(),
        })
    }
}

fn wait_not_owned(sandbox: &Sandbox, tenant: &Tenant, says: &str) {
    let identity = sandbox.providers().keycloak_or_skip().map(|_| "IdentityReady");
    for part in ["StorageReady", "DatabaseReady"].into_iter().chain(identity) {
        tenant.wait_false(part, "NotOwned", says);
    }
}

#[test]
fn unmarked_namesakes_are_reported_and_outlive_the_tenant_unchanged() {
    let sandbox = shared();
    let tenant = Tenant::new(sandbox, "namesake");
    let strangers = occupy(sandbox, &tenant, None);
    let before = strangers();
    let buckets = json!([{"name": "data"}, {"name": "free"}]);
    tenant.apply(everything_and(json!({"storage": {"buckets": buckets}})));
    wait_not_owned(sandbox, &tenant, "to spec.adopt");
    assert!(tenant.get()["status"]["tenantId"].is_null());
    tenant.s3().put(&format!("{}--free", tenant.slug), "works", "").unwrap();
    super::tenant::assert_refused(tenant.s3().get(&tenant.bucket, "kept"), "AccessDenied");

    let trial = sandbox.kubectl.attempt(format!("delete {} --dry-run=server", tenant.object));
    let doomed = format!("bucket {}--free, namespace {}", tenant.slug, tenant.namespace);
    trial.warned(&format!("destroys {doomed}"));
    tenant.delete().wait_gone();
    assert_eq!(strangers(), before);
}

#[test]
fn another_installations_resources_are_not_adopted_or_dropped_by_a_duplicate() {
    let sandbox = shared();
    let tenant = Tenant::new(sandbox, "duplicate");
    let originals = occupy(sandbox, &tenant, Some(&tenant.mark().replace("default", "prod")));
    let before = originals();
    let adopt = json!({"adopt": ["Identity", "Storage", "Database"], "deletionPolicy": "Delete"});
    tenant.apply(everything_and(adopt));
    wait_not_owned(sandbox, &tenant, "of installation prod");
    tenant.delete().wait_gone();
    assert_eq!(originals(), before);
}

#[test]
fn adopt_takes_over_unmarked_resources_with_their_data() {
    let sandbox = shared();
    let tenant = Tenant::new(sandbox, "adopter");
    let found = occupy(sandbox, &tenant, None);
    let id = found()["organization"]["id"].clone();
    let adopt = json!({"adopt": ["Identity", "Storage", "Database"]});
    assert_eq!(tenant.apply(everything_and(adopt)).wait_ready()["status"]["tenantId"], id);
    tenant.assert_has_data();
    assert_eq!(found()["tags"], json!({"team": "billing", OWNER: tenant.mark()}));
}

#[test]
fn a_strangers_group_is_never_bound_in_the_namespace() {
    let sandbox = shared();
    let Some(keycloak) = sandbox.providers().keycloak_or_skip() else { return };
    let (realm, tenant) = (keycloak.realm(), Tenant::new(sandbox, "grouped"));
    // A conflict only means that a tenant has made it.
    let _ = realm.post("/groups", &json!({"name": "tenants"}));
    let parent = realm.group("/tenants").unwrap()["id"].clone();
    let children = format!("/groups/{}/children", tenure_tests::text(&parent));
    realm.post(&children, &json!({"name": tenant.slug})).unwrap();

    tenant.apply(json!({}));
    tenant.wait_false("IdentityReady", "NotOwned", &format!("group /tenants/{}", tenant.slug));
    let bindings = sandbox.kubectl.run(format!("-n {} get rolebindings -o json", tenant.namespace));
    assert!(!bindings.contains("/tenants/"), "{bindings}");
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), ["group"]);
}

#[test]
fn cloudnative_pgs_refusal_reaches_the_condition_and_its_other_object_keeps_the_role() {
    let sandbox = shared();
    let tenant = Tenant::new(sandbox, "rival");
    let rival = format!("-n {CLUSTER_NAMESPACE} databaserole {}", tenant.slug);
    sandbox.kubectl.apply(json!({
        "apiVersion": "postgresql.cnpg.io/v1", "kind": "DatabaseRole",
        "metadata": {"name": tenant.slug, "namespace": CLUSTER_NAMESPACE},
        "spec": {"cluster": {"name": CLUSTER}, "name": tenant.database},
    }));
    sandbox.kubectl.wait_until(&rival, "applied", |role| role["status"]["applied"] == true);
    let mut spec = everything();
    (spec["adopt"], spec["deletionPolicy"]) = (json!(["Database"]), json!("Delete"));
    tenant.apply(spec);
    tenant.wait_false("DatabaseReady", "CloudNativePGError", "is already managed by object");
    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), ["role"]);
}
