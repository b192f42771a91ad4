//! Unmarked resources under the very names that a tenant wants.

use anyhow::{Result, ensure};
use serde_json::json;
use tenure_shared::names;
use tenure_tests::kubectl::condition;
use tenure_tests::proxy::{Entry, System};
use tenure_tests::{unique, wait_for};

use crate::fault_rig::full_tenant;
use crate::fault_rig::rig::Rig;
use crate::fault_rig::state::{Observer, State, TENANTS};

pub struct Strangers {
    /// Names an Organization, a bucket, a role and a database, and the tenant that claims them.
    slug: String,
    /// Names a namespace, and the tenant that claims it.
    squatted: String,
    organization: String,
    provided: State,
    namespace: State,
}

impl Strangers {
    /// Creates them, and the two tenants that want their names.
    pub fn plant(rig: &Rig, observer: &Observer) -> Result<Self> {
        let (slug, squatted, kubectl) = (unique("stranger"), unique("squat"), &rig.sandbox.kubectl);
        let organization = json!({"name": slug, "alias": slug});
        let organization = observer.realm().post("/organizations", &organization)?;
        let bucket = names::bucket("", &slug, "data");
        observer.s3().create_bucket(&bucket)?;
        observer.s3().put(&bucket, "ledger", "theirs")?;
        let (sql, name) = (rig.sandbox.providers().postgres().admin()?, names::database(&slug));
        sql.query(&format!("CREATE ROLE {name}"))?;
        sql.query(&format!("CREATE DATABASE {name} OWNER {name}"))?;
        let provided = observer.state(&slug)?;

        // The namespace comes second, or admission would refuse the tenant.
        let namespace = rig.while_down(|| {
            kubectl.try_apply(full_tenant(&slug))?;
            kubectl.try_apply(full_tenant(&squatted))?;
            kubectl.try_run(format!("create namespace tenant-{squatted}"))?;
            Self::namespace_state(observer, &squatted)
        })?;
        wait_for("the claimants to be turned away", || {
            let parts = ["IdentityReady", "StorageReady", "DatabaseReady"];
            for (slug, parts, reason) in [
                (&slug, &parts[..], "NotOwned"),
                (&squatted, &["NamespaceReady"], "NamespaceTaken"),
            ] {
                let tenant = observer.get(&format!("{TENANTS}/{slug}"))?;
                let refused = |part: &&str| {
                    let seen = condition(&tenant, part);
                    seen["status"] == "False" && seen["reason"] == reason
                };
                ensure!(
                    tenant["status"]["phase"] != "Ready" && parts.iter().all(refused),
                    "{tenant:#}"
                );
            }
            Ok(())
        })?;
        Ok(Self { slug, squatted, organization, provided, namespace })
    }

    fn namespace_state(observer: &Observer, slug: &str) -> Result<State> {
        Ok(observer.state(slug)?.without("kubernetes/tenant/"))
    }

    pub fn delete_claimants(&self, rig: &Rig) -> Result<()> {
        let delete = ["delete", "platformtenants", &self.slug, &self.squatted, "--wait=false"];
        wait_for("the deletion to be admitted", || rig.sandbox.kubectl.try_run(delete)).map(drop)
    }

    pub fn must_be_untouched(&self, rig: &Rig, observer: &Observer) -> Result<()> {
        observer.wait_gone(&self.slug)?;
        observer.wait_gone(&self.squatted)?;
        observer.state(&self.slug)?.must_equal(&self.provided)?;
        Self::namespace_state(observer, &self.squatted)?.must_equal(&self.namespace)?;
        let bucket = names::bucket("", &self.slug, "data");
        ensure!(observer.s3().get(&bucket, "ledger")? == "theirs");
        // Nor were they changed and changed back.
        let theirs = [
            self.organization.clone(),
            format!("/{bucket}"),
            names::database(&self.slug),
            format!("/namespaces/tenant-{}", self.squatted),
        ];
        for Entry { call, succeeded, .. } in rig.proxy.writes_since(0) {
            let touches = theirs.iter().any(|name| call.operation.contains(name))
                || (call.system == System::Kubernetes
                    && call.operation.contains("postgresql.cnpg.io")
                    && call.mentions(&self.slug));
            ensure!(!(succeeded && touches), "a stranger's resource was written to: {call:?}");
        }
        Ok(())
    }
}
