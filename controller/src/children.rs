//! Carries out planned changes to the objects inside a namespace.
//!
//! Every write has a precondition, so it lands only on the object that was seen, or on none.

use std::sync::Arc;

use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};
use tenure_shared::{
    names,
    plan::children::{Change, Child, ChildKind, ObservedChild},
    process,
};

use crate::{context::Context, step::Failure};

/// As the resourceVersion of a server-side apply: it creates an absent object, and conflicts with
/// any that exists. So no read is needed to keep off a stranger's namesake.
pub const ONLY_IF_ABSENT: &str = "1";

/// Stops at the first failure: later changes may rely on earlier ones.
pub async fn apply(
    ctx: &Context,
    namespace: &str,
    changes: Vec<Change<'_>>,
) -> Result<(), Failure> {
    let writer = Writer { ctx, namespace };
    for change in changes {
        match change {
            Change::Create(child) => writer.create_or_reclaim(child).await?,
            other => writer.write(other).await?,
        }
    }
    Ok(())
}

struct Writer<'a> {
    ctx: &'a Context,
    namespace: &'a str,
}

impl Writer<'_> {
    fn api(&self, kind: ChildKind) -> Api<DynamicObject> {
        process::api(&self.ctx.client, &kind.api_resource(), self.namespace)
    }

    async fn write(&self, change: Change<'_>) -> Result<(), Failure> {
        let (result, verb, kind, name) = match change {
            Change::Create(child) => {
                (self.put(child, None).await.map(drop), "create", child.kind, &child.name)
            }
            Change::Update(child, seen) => {
                (self.update(child, seen).await, "update", child.kind, &child.name)
            }
            Change::Delete(seen) => (self.delete(seen).await, "delete", seen.kind, &seen.name),
        };
        result.map_err(|error| Failure::kubernetes(format_args!("{verb} {kind} {name}"), &error))
    }

    /// The cache holds only labelled objects, so one may exist that it does not show.
    async fn create_or_reclaim(&self, child: &Child) -> Result<(), Failure> {
        let Child { kind, name, .. } = child;
        let failed = |error| Failure::kubernetes(format_args!("create {kind} {name}"), &error);
        let conflict = match self.put(child, None).await {
            Err(error) if process::answered(&error, 409) => error,
            other => return other.map(drop).map_err(failed),
        };
        let seen =
            self.api(*kind).get_opt(name).await.map_err(failed)?.ok_or_else(|| failed(conflict))?;
        let seen = ObservedChild::read(*kind, &seen);
        if !seen.marked {
            let message = format!(
                "{kind} {name} exists in namespace {} and is not Tenure's; delete or rename it",
                self.namespace
            );
            return Err(Failure::needs_admin("NameTaken", message));
        }
        for change in Change::between(child, &seen, false) {
            self.write(change).await?;
        }
        Ok(())
    }

    async fn put(
        &self,
        child: &Child,
        over: Option<&ObservedChild>,
    ) -> kube::Result<Arc<ObservedChild>> {
        let mut object = child.manifest(self.namespace);
        object["metadata"]["resourceVersion"] =
            over.map_or(ONLY_IF_ABSENT, |seen| &seen.resource_version).into();
        if let Some(seen) = over {
            object["metadata"]["uid"] = seen.uid.clone().into();
        }
        let params = PatchParams::apply(names::FIELD_MANAGER).force();
        let written =
            self.api(child.kind).patch(&child.name, &params, &Patch::Apply(object)).await?;
        Ok(self.ctx.children[&child.kind].remember(&written))
    }

    async fn update(&self, child: &Child, seen: &ObservedChild) -> kube::Result<()> {
        let applied = self.put(child, Some(seen)).await?;
        if child.matches(&applied) {
            return Ok(());
        }
        // Even a forced apply leaves what another manager added, such as a quota key.
        let fields = child
            .kind
            .fields()
            .iter()
            .map(|field| (format!("/{field}"), child.content[field].clone()));
        self.overwrite(&applied, child.pinned, fields).await
    }

    async fn delete(&self, seen: &ObservedChild) -> kube::Result<()> {
        let only_this = process::only(Some(seen.uid.clone()));
        let deleted = async {
            if seen.is_pinned() {
                self.overwrite(seen, false, []).await?;
            }
            if !seen.terminating {
                self.api(seen.kind).delete(&seen.name, &only_this).await?;
            }
            Ok(())
        };
        process::unless_gone(deleted.await)
    }

    async fn overwrite(
        &self,
        seen: &ObservedChild,
        pinned: bool,
        fields: impl IntoIterator<Item = (String, Value)>,
    ) -> kube::Result<()> {
        let finalizers = if pinned { seen.finalizers.clone() } else { seen.unpinned_finalizers() };
        let metadata = [
            ("/metadata/resourceVersion".into(), json!(seen.resource_version)),
            ("/metadata/finalizers".into(), json!(finalizers)),
        ];
        let patch = setting(metadata.into_iter().chain(fields));
        let written =
            self.api(seen.kind).patch(&seen.name, &PatchParams::default(), &patch).await?;
        self.ctx.children[&seen.kind].remember(&written);
        Ok(())
    }
}

/// A JSON Patch that sets each pointer to its value, whole.
pub fn setting(fields: impl IntoIterator<Item = (String, Value)>) -> Patch<()> {
    let operation = |(path, value): (String, Value)| {
        let path = path.parse().expect("the pointers are our own");
        json_patch::PatchOperation::Add(json_patch::AddOperation { path, value })
    };
    Patch::Json(json_patch::Patch(fields.into_iter().map(operation).collect()))
}
