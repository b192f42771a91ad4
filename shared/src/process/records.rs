//! Writing RetainedTenants, which both the controller and the plugin do.

use kube::{
    Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions},
};
use serde_json::json;

use super::{Cacheable, Collection, Writer, api, unless_gone};
use crate::{
    api::{LastManifest, Part},
    names,
    plan::{adoption, children::ChildKind},
    retained::{self, RetentionRecord},
    tenant::Tenant,
};

/// How many bindings are named. A tenant can make any number.
const MAX_BINDINGS: usize = 20;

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
    let mut others = Collection::new(&ChildKind::RoleBinding.api_resource(), namespace);
    others.labels = Some(format!("!{}", names::INSTALLATION_LABEL));
    let (mut told, mut untold) = (Vec::new(), 0);
    let tell = |it: DynamicObject| match told.len() < MAX_BINDINGS {
        true => told.push(adoption::describe_binding(&it.name_any(), &it.data)),
        false => untold += 1,
    };
    others.for_each(client, tell).await?;
    told.extend((untold > 0).then(|| format!("there are {untold} more RoleBindings")));
    Ok(told)
}
