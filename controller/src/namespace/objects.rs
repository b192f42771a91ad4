//! Writes to the objects inside a namespace. Each lands only on the object that was observed, or on
//! none.

use std::sync::Arc;

use kube::{
    Api, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::json;
use tenure_shared::{
    names,
    plan::{
        Failure, ObjectWrite, ObservedNamespace,
        children::{Change, Child, ChildKind, ObservedChild},
    },
    process::{self, ONLY_IF_ABSENT, setting},
    reason::Reason,
    tenant::Tenant,
};

use crate::runtime::{context::Context, events};

/// Stops at the first failure: later writes may rely on earlier ones.
pub async fn write(
    ctx: &Context,
    tenant: Option<&Tenant>,
    namespace: &str,
    observed: &mut ObservedNamespace,
    writes: &[ObjectWrite],
) -> Result<(), Failure> {
    let mut objects = Objects { ctx, tenant, namespace, observed };
    for write in writes {
        match write {
            ObjectWrite::Create(child) => objects.create_or_reclaim(child).await?,
            ObjectWrite::Update(child, old) => objects.change(Change::Update(child, old)).await?,
            ObjectWrite::Delete(old) => objects.change(Change::Delete(old)).await?,
        }
    }
    Ok(())
}

struct Objects<'a> {
    ctx: &'a Context,
    tenant: Option<&'a Tenant>,
    namespace: &'a str,
    observed: &'a mut ObservedNamespace,
}

impl Objects<'_> {
    fn api(&self, kind: ChildKind) -> Api<DynamicObject> {
        process::api(&self.ctx.client, &kind.api_resource(), self.namespace)
    }

    async fn change(&mut self, change: Change<'_>) -> Result<(), Failure> {
        let (result, verb, kind, name) = match change {
            Change::Create(child) => {
                (self.put(child, None).await.map(drop), "create", child.kind, &child.name)
            }
            Change::Update(child, old) => {
                (self.update(child, old).await, "update", child.kind, &child.name)
            }
            Change::Delete(old) => {
                let deleted = self.ctx.writer().delete_child(old).await;
                (deleted.map(|()| self.observed.remove(old)), "delete", old.kind, &old.name)
            }
        };
        result
            .map_err(|error| Failure::kubernetes(format_args!("{verb} {kind} {name}"), &error))?;
        match change {
            Change::Update(child, old) if child.takes_from(old) => self.explain(old).await,
            Change::Delete(old) => self.explain(old).await,
            _ => {}
        }
        Ok(())
    }

    /// Whoever copied another tenant's binding here would otherwise see it vanish without a word.
    async fn explain(&self, removed: &ObservedChild) {
        let ObservedChild { kind, name, namespace, .. } = removed;
        let is_foreign =
            |tenant: &&Tenant| removed.is_marked_for_another(&tenant.mark(&self.ctx.config));
        if let Some(tenant) =
            self.tenant.filter(|_| *kind == ChildKind::RoleBinding).filter(is_foreign)
        {
            let message = format!(
                "{kind} {name} in namespace {namespace} bore another tenant's mark, so what it \
                 granted was removed; have the tool that copies it skip the label {}",
                names::INSTALLATION_LABEL
            );
            events::publish_once(self.ctx, tenant, true, Reason::ForeignObjectRemoved, &message)
                .await;
        }
    }

    /// The cache holds only labelled objects, so one may exist that it does not show.
    async fn create_or_reclaim(&mut self, child: &Child) -> Result<(), Failure> {
        let Child { kind, name, .. } = child;
        let failed = |error| Failure::kubernetes(format_args!("create {kind} {name}"), &error);
        let conflict = match self.put(child, None).await {
            Err(error) if process::answered(&error, 409) => error,
            other => return other.map(drop).map_err(failed),
        };
        let api = self.api(*kind);
        let Some(mut found) = api.get_opt(name).await.map_err(failed)? else {
            return Err(failed(conflict));
        };
        let read = ObservedChild::read(*kind, &found);
        if !read.marked {
            return Err(child.name_taken(self.namespace));
        }
        // A share of a budget changes only by a plan that has seen it.
        let is_guarded = found.labels().contains_key(names::INSTALLATION_LABEL);
        if is_guarded && (read.is_share || child.share.is_some()) {
            self.remember(*kind, &found);
            return Err(failed(conflict));
        }
        // Without the label an owner may have written it, and her finalizer would keep it in force.
        let is_held = !found.finalizers().is_empty() || !found.owner_references().is_empty();
        if is_held && !is_guarded {
            let version = found.resource_version();
            let freed =
                json!({"resourceVersion": version, "finalizers": null, "ownerReferences": null});
            let patch = Patch::Merge(json!({"metadata": freed}));
            found = api.patch(name, &PatchParams::default(), &patch).await.map_err(failed)?;
        }
        let found = Arc::new(ObservedChild::read(*kind, &found));
        self.observed.put(found.clone());
        for change in Change::between(child, &found, false) {
            self.change(change).await?;
        }
        Ok(())
    }

    async fn put(
        &mut self,
        child: &Child,
        over: Option<&ObservedChild>,
    ) -> kube::Result<Arc<ObservedChild>> {
        let mut object = child.manifest(self.namespace);
        object["metadata"]["resourceVersion"] =
            over.map_or(ONLY_IF_ABSENT, |old| &old.resource_version).into();
        if let Some(old) = over {
            object["metadata"]["uid"] = old.uid.clone().into();
        }
        let params = PatchParams::apply(names::FIELD_MANAGER).force();
        let written =
            self.api(child.kind).patch(&child.name, &params, &Patch::Apply(object)).await?;
        Ok(self.remember(child.kind, &written))
    }

    async fn update(&mut self, child: &Child, old: &ObservedChild) -> kube::Result<()> {
        let applied = self.put(child, Some(old)).await?;
        if child.matches(&applied) {
            return Ok(());
        }
        // Even a forced apply leaves what another manager added, such as a quota key.
        let finalizers =
            if child.pinned { applied.finalizers.clone() } else { applied.unpinned_finalizers() };
        let metadata = [
            ("/metadata/resourceVersion".into(), json!(applied.resource_version)),
            ("/metadata/finalizers".into(), json!(finalizers)),
        ];
        let fields = child
            .kind
            .fields()
            .iter()
            .map(|field| (format!("/{field}"), child.content[field].clone()));
        let patch = setting(metadata.into_iter().chain(fields));
        let written =
            self.api(child.kind).patch(&child.name, &PatchParams::default(), &patch).await?;
        self.remember(child.kind, &written);
        Ok(())
    }

    fn remember(&mut self, kind: ChildKind, written: &DynamicObject) -> Arc<ObservedChild> {
        let object = self.ctx.children[&kind].remember(written);
        self.observed.put(object.clone());
        object
    }
}
