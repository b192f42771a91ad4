//! A backup, restored into a new and empty control plane against the same providers.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_tests::harness::Private;
use tenure_tests::plugin::Plugin;
use tenure_tests::providers::CLUSTER_NAMESPACE;
use tenure_tests::{Options, Sandbox, eventually, harness, items, private, text, unique};

use crate::fault_rig::rig::wait_for_silence;
use crate::fault_rig::state::{Observer, State};
use crate::fault_rig::{brisk, full_tenant, workload};
use crate::objects::list;

/// In Velero's order: its priority list, then the rest by name.
const CONTENTS: &str = "secrets,configmaps,limitranges,databaseroles,databases,networkpolicies,\
                        openbaoclusters,resourcequotas,rolebindings,roles";

/// A control plane with Tenure and no tenants.
fn new_cluster(installation: &str) -> Private {
    let mut values = brisk();
    values["installationId"] = installation.into();
    private(Options { providers: Some(harness::providers()), values, ..Options::default() })
}

fn namespace_tenant() -> Value {
    json!({
        "apiVersion": "tenure.dev/v1alpha1",
        "kind": "NamespaceTenant",
        "metadata": {"name": "home", "namespace": "team"},
    })
}

/// A full tenant with data and a workload, and a NamespaceTenant in the namespace `team`.
struct Original {
    slug: String,
    tenant_id: Value,
    state: State,
}

impl Original {
    fn create(sandbox: &Sandbox) -> Result<Self> {
        let (kubectl, observer, slug) = (&sandbox.kubectl, Observer::new(sandbox), unique("kept"));
        let mut tenant = full_tenant(&slug);
        tenant["spec"]["credentialsRevision"] = 2.into();
        kubectl.apply(tenant);
        kubectl.run("create namespace team");
        eventually("the webhook to see the namespace", || kubectl.try_apply(namespace_tenant()));
        kubectl.wait_ready("-n team namespacetenant home");
        let tenant_id = observer.wait_ready(&slug)?["status"]["tenantId"].take();
        assert!(tenant_id.is_string());
        let vault = workload(&slug, "vault", "unseal");
        kubectl.apply(&vault);
        observer.wait_allowed(&slug, &vault)?;
        observer.credentials(&slug)?.write_data()?;
        settle(sandbox)?;
        Ok(Self { state: observer.state(&slug)?, slug, tenant_id })
    }

    fn must_be_back(&self, sandbox: &Sandbox) -> Result<()> {
        let (observer, slug) = (Observer::new(sandbox), &self.slug);
        assert_eq!(observer.wait_ready(slug)?["status"]["tenantId"], self.tenant_id);
        sandbox.kubectl.wait_ready("-n team namespacetenant home");
        settle(sandbox)?;
        observer.credentials(slug)?.must_read_data()?;
        // Unmasked, so the Organization, groups, role and database are the very same ones.
        observer
            .state(slug)?
            .without("kubernetes/")
            .must_equal(&self.state.clone().without("kubernetes/"))
    }
}

/// Gives the slug of a tenant that has written data, and has been retained.
fn retain_one(sandbox: &Sandbox) -> Result<String> {
    let (observer, slug) = (Observer::new(sandbox), unique("retained"));
    let mut tenant = full_tenant(&slug);
    tenant["spec"]["deletionPolicy"] = "Retain".into();
    sandbox.kubectl.apply(tenant);
    observer.wait_ready(&slug)?;
    observer.credentials(&slug)?.write_data()?;
    sandbox.kubectl.run(format!("delete platformtenant {slug} --wait=false"));
    observer.wait_gone(&slug).map(|()| slug)
}

fn settle(sandbox: &Sandbox) -> Result<()> {
    wait_for_silence(sandbox, 1, || sandbox.tenure_writes().len())
}

/// Objects as Velero restores them: no UID, no owner references and no status.
fn export(sandbox: &Sandbox, objects: &str) -> Vec<Value> {
    let mut objects = items(&sandbox.kubectl.get(objects)["items"]).to_vec();
    for object in &mut objects {
        let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
        object["metadata"].as_object_mut().unwrap().retain(|key, _| kept.contains(&key.as_str()));
        object.as_object_mut().unwrap().remove("status");
    }
    objects
}

/// As Velero does it: each object is tried once, and one that exists is left as it is.
fn import(sandbox: &Sandbox, objects: Vec<Value>) {
    let outcome = sandbox.kubectl.feed("create --validate=false", list(objects));
    let expected = |line: &str| line.contains("AlreadyExists") || line.starts_with("Warning");
    assert!(outcome.stderr.lines().all(expected), "{}", outcome.stderr);
}

fn restore(tenants_first: bool) -> Result<()> {
    if harness::providers().keycloak_or_skip().is_none() {
        return Ok(());
    }
    let installation = unique("restored");
    let old = new_cluster(&installation);
    let original = Original::create(&old)?;
    let slug = &original.slug;
    let retained = retain_one(&old)?;
    let records = export(&old, "retainedtenants");
    let platform_tenants = export(&old, "platformtenants");
    let namespace_tenants = export(&old, "namespacetenants --all-namespaces");
    let namespaces = [&format!("tenant-{slug}"), "team", CLUSTER_NAMESPACE];
    let mut rest = export(&old, &format!("namespaces {}", namespaces.join(" ")));
    let mut contents = export(&old, &format!("{CONTENTS} --all-namespaces"));
    contents.retain(|object| namespaces.contains(&text(&object["metadata"]["namespace"])));
    rest.extend(contents);
    drop(old);

    let new = new_cluster(&installation);
    if tenants_first {
        import(&new, platform_tenants);
        // The worst case: the controller has done all that it can before the rest arrives.
        Observer::new(&new).wait_ready(slug)?;
        import(&new, rest);
    } else {
        import(&new, rest);
        import(&new, platform_tenants);
    }
    import(&new, namespace_tenants);
    import(&new, records);
    original.must_be_back(&new)?;
    let observer = Observer::new(&new);
    observer.state(slug)?.masked(slug).must_equal(&original.state.masked(slug))?;

    // The retained tenant's namespace was not in the backup, and its spec and data are still there.
    Plugin::of(&new).run(["restore", &retained]).exits(0);
    assert_eq!(
        observer.wait_ready(&retained)?["spec"]["quota"],
        full_tenant(&retained)["spec"]["quota"]
    );
    observer.credentials(&retained)?.must_read_data()?;

    // It owns its things again, and does not merely use them.
    new.kubectl.run(format!("delete platformtenant {slug} --wait=false"));
    observer.wait_gone(slug)?;
    observer.state(slug)?.must_equal(&State::default())
}

#[test]
fn tenants_restored_first_find_their_identity_and_data() -> Result<()> {
    restore(true)
}

#[test]
fn tenants_restored_last_find_their_namespaces_identity_and_data() -> Result<()> {
    restore(false)
}

#[test]
fn reinstalling_the_crds_keeps_namespaces_volumes_identity_and_data() -> Result<()> {
    if harness::providers().keycloak_or_skip().is_none() {
        return Ok(());
    }
    let sandbox = new_cluster(&unique("reinstalled"));
    let (kubectl, original) = (&sandbox.kubectl, Original::create(&sandbox)?);
    let slug = &original.slug;
    let inside = kubectl.in_namespace(&format!("tenant-{slug}"));
    inside.apply(json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "disk"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    }));
    let kept = || {
        let objects = inside.get(format!("pvc/disk openbaocluster/vault namespace/tenant-{slug}"));
        let identity = |object: &Value| {
            let metadata = &object["metadata"];
            (metadata["uid"].clone(), metadata["deletionTimestamp"].clone())
        };
        items(&objects["items"]).iter().map(identity).collect::<Vec<_>>()
    };
    let before = kept();

    let crds = ["platformtenants", "namespacetenants", "tenantprofiles", "retainedtenants"];
    let crds = crds.map(|plural| format!("crd/{plural}.tenure.dev")).join(" ");
    kubectl.run(format!("delete {crds} --wait=false"));
    kubectl.wait_gone(&crds);
    sandbox.release().upgrade(json!({})).allowed();
    sandbox.release().wait_admitting()?;

    let mut tenant = full_tenant(slug);
    tenant["spec"]["adopt"] = json!(["Namespace", "Identity", "Storage", "Database"]);
    kubectl.apply(tenant);
    kubectl.apply(namespace_tenant());
    original.must_be_back(&sandbox)?;
    assert_eq!(kept(), before);
    Ok(())
}
