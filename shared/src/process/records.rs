//! Writing RetainedTenants, which both the controller and the plugin do.

use kube::{
    Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, Preconditions},
};
use serde_json::json;

use super::{Cacheable, Writer, api, unless_gone};
use crate::{
    api::{LastManifest, Part},
    names,
    plan::{adoption, children::ChildKind},
    retained::{self, RetentionRecord},
    tenant::Tenant,
};

/// How many bindings are named. A tenant can make any number.
const MAX_BINDINGS: u32 = 20;

impl Cacheable for RetentionRecord {
    /// The slug after a slash, and each namespace.
    fn index_keys(&self) -> Vec<String> {
        let namespaces = self.spec.kept.iter().filter(|kept| kept.part == Part::Namespace);
        let slug = self.mark().map(|mark| format!("/{}", mark.slug));
        namespaces.map(|kept| kept.name.clone()).chain(slug).collect()
    }
}

impl Writer<'_> {
    /// Writes a tenant's own record, with its manifest and its namespace's other bindings.
    pub async fn put_record_of(
        self,
        tenant: &Tenant,
        record: &RetentionRecord,
    ) -> kube::Result<DynamicObject> {
        let mut record = record.clone();
        let tenants = api(self.client, &tenant.key.kind.api_resource(), "");
        record.spec.tenant = Some(LastManifest::of(&tenants.get(&tenant.key.name).await?));
        for kept in record.spec.kept.iter().filter(|kept| kept.part == Part::Namespace) {
            record.spec.bindings.extend(foreign_bindings(self.client, &kept.name).await?);
        }
        self.put_record(&record).await
    }

    pub async fn put_record(self, record: &RetentionRecord) -> kube::Result<DynamicObject> {
        // One manager for both writers, so that each replaces what the other wrote.
        let params = PatchParams::apply(names::FIELD_MANAGER).force();
        let manifest = Patch::Apply(retained::manifest(&record.name, &record.spec));
        api(self.client, &retained::api_resource(), "")
            .patch(&record.name, &params, &manifest)
            .await
    }

    /// Stores the shorter list of what is kept. `None` once the record is gone.
    pub async fn trim_record(
        self,
        record: &RetentionRecord,
    ) -> kube::Result<Option<DynamicObject>> {
        let RetentionRecord { name, resource_version, spec } = record;
        let api = api(self.client, &retained::api_resource(), "");
        if spec.kept.is_empty() {
            let as_seen =
                Preconditions { uid: None, resource_version: Some(resource_version.clone()) };
            let deleted = api.delete(name, &DeleteParams::default().preconditions(as_seen)).await;
            return unless_gone(deleted).map(|()| None);
        }
        let patch =
            json!({"metadata": {"resourceVersion": resource_version}, "spec": {"kept": spec.kept}});
        api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(Some)
    }
}

/// The RoleBindings in a namespace that are not Tenure's, as words.
pub async fn foreign_bindings(client: &Client, namespace: &str) -> kube::Result<Vec<String>> {
    let others = ListParams::default().labels(&format!("!{}", names::INSTALLATION_LABEL));
    let api = api(client, &ChildKind::RoleBinding.api_resource(), namespace);
    let page = api.list(&others.limit(MAX_BINDINGS)).await?;
    let mut told: Vec<_> =
        page.iter().map(|it| adoption::describe_binding(&it.name_any(), &it.data)).collect();
    if page.metadata.continue_.is_some_and(|token| !token.is_empty()) {
        told.push("there are more RoleBindings".into());
    }
    Ok(told)
}
