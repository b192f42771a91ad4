//! Whether a spec would be admitted, and whether its author may ask for it.

use std::sync::Arc;

use axum::{Json, extract::Path};
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use kubectl_tenure::{OrCannot, check_tenant_schema, merge_patch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenure_lifecycle::{check_storable, manifest, parse_name};
use tenure_shared::{
    api::{Part, PlatformTenantSpec},
    process,
    reason::Reason,
    rules::{self, Facts},
    tenant::{Tenant, TenantKind},
};

use super::{
    current::{Current, Live, key},
    wire::Named,
};
use crate::{
    problem::{Code, Problem, Result, Violation},
    rbac::{Caller, on_tenant},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    #[schemars(with = "PlatformTenantSpec")]
    spec: Value,
    /// True for a tenant that is to be new.
    #[serde(default)]
    create: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    violations: Vec<Violation>,
}

pub async fn check(
    caller: Caller,
    Path(Named { name }): Path<Named>,
    Json(Check { spec, create }): Json<Check>,
) -> Result<Json<Checked>> {
    let checked = match create {
        true => of_creation(&caller, &name, &spec).await,
        false => {
            let current = Current::to_change(&caller, &parse_name(&name)?, &["patch"]).await?;
            of_update(&caller, &current, &spec).await
        }
    };
    match checked {
        Err(problem) if problem.violations.is_empty() => Err(problem),
        checked => Ok(Json(Checked {
            violations: checked.err().map(|it| it.violations).unwrap_or_default(),
        })),
    }
}

pub async fn of_creation(caller: &Caller, name: &str, spec: &Value) -> Result<()> {
    caller.must_on(name, &["create"]).await?;
    parse_name(name)?;
    match create(caller, &read(caller, name, spec)?).await {
        Err(problem) if problem.code == Code::Conflict => {
            let why = format!("{name:?} is the name of another tenant; choose another");
            Err(Problem::invalid([Violation::new("name", Reason::NameTaken, why)]))
        }
        checked => checked,
    }
}

pub async fn of_update(caller: &Caller, current: &Current, spec: &Value) -> Result<()> {
    let name = &current.name;
    let Some(live) = &current.live else { return of_creation(caller, name, spec).await };
    check_adoption(caller, &read(caller, name, spec)?, current.tenant()).await?;
    let (api, params) = (caller.cluster().api_of(&key(name)), PatchParams::default().dry_run());
    api.patch(name, &params, &Patch::Merge(patch(live, spec))).await.or_cannot("try the change")?;
    Ok(())
}

pub fn patch(live: &Live, spec: &Value) -> Value {
    json!({"spec": merge_patch(&live.spec, spec)})
}

/// Fails as a `Conflict` if nothing is wrong but that the name is taken.
pub async fn create(caller: &Caller, tenant: &DynamicObject) -> Result<()> {
    check_adoption(caller, tenant, None).await?;
    let api = caller.cluster().api(&TenantKind::PlatformTenant.api_resource(), "");
    let params = PostParams { dry_run: true, field_manager: None };
    api.create(&params, tenant).await.or_cannot("try to create it")?;
    Ok(())
}

pub async fn of_deletion(caller: &Caller, name: &str) -> Result<()> {
    let api = caller.cluster().api_of(&key(name));
    api.delete(name, &process::only(None).dry_run()).await.or_cannot("try the deletion")?;
    Ok(())
}

/// A dry run would drop an unknown field, where the worker's apply is refused for it.
fn read(caller: &Caller, name: &str, spec: &Value) -> Result<DynamicObject> {
    check_storable("spec", spec)?;
    let manifest = manifest(&caller.portal.flags.registry_name, name, spec);
    let mut violations =
        Vec::from_iter(check_tenant_schema(&manifest).into_iter().map(Violation::from));
    if spec.is_null() {
        violations.push(Violation::new(
            "spec",
            Reason::Unreadable,
            "is null; give {} for the defaults",
        ));
    }
    match serde_json::from_value(manifest) {
        Ok(object) if violations.is_empty() => Ok(object),
        _ => Err(Problem::invalid(violations)),
    }
}

/// The webhook sees only the portal's account and the worker's, and both may adopt.
async fn check_adoption(
    caller: &Caller,
    object: &DynamicObject,
    old: Option<&Tenant>,
) -> Result<()> {
    let portal = &caller.portal;
    let mut tenant = Tenant::read(&portal.config, TenantKind::PlatformTenant, object);
    if let Some(old) = old {
        // The webhook keeps the slug of a spec that leaves it out.
        tenant.slug.clone_from(&old.slug);
        tenant.name_others(&portal.config);
    }
    let mut others = Vec::new();
    for name in
        Vec::from_iter(tenant.listed_namespaces().filter(|_| tenant.adopts(Part::Namespace)))
    {
        others.extend(process::read_namespace(&portal.client, name).await?.map(Arc::new));
    }
    let facts = Facts { others: &others, ..Facts::default() };
    match rules::needs_adopt(&portal.config, caller.name(), old, &tenant, facts) {
        Some(refusal) if !caller.may(on_tenant("adopt", &tenant.key.name)).await? => {
            Err(Problem::invalid([refusal]))
        }
        _ => Ok(()),
    }
}
