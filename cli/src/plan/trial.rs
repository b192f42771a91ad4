//! The dry run of one manifest, sent as `kubectl apply` would send it.

use anyhow::Result;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tenure_shared::{process, reason::Reason};

use super::merge::{self, LAST_APPLIED};
use crate::{
    cluster::{Cluster, OrCannot},
    contents::Contents,
    files::Manifest,
    reference::Kind,
};

pub enum Method {
    ClientSide,
    ServerSide { manager: String, force: bool },
}

/// One manifest, tried against the cluster as it is now.
#[derive(Default)]
pub struct Trial {
    pub live: Option<DynamicObject>,
    /// The manifest merged over `live`, before any webhook.
    pub sent: Value,
    /// What the API server would store, or its refusal.
    pub answer: Option<Result<DynamicObject, Refusal>>,
    /// For a request: the quotas of its home, whose use it may not take.
    pub home: Contents,
}

pub struct Refusal {
    pub message: String,
    /// Empty unless Tenure's own webhook refused.
    pub reasons: Vec<Reason>,
    /// What the API server did not find, as a resource and a name.
    pub missing: Option<(String, String)>,
}

impl From<kube::Error> for Refusal {
    fn from(error: kube::Error) -> Self {
        let reasons = process::denial_reasons(&error);
        let kube::Error::Api(status) = error else {
            return Self { message: error.to_string(), reasons, missing: None };
        };
        let missing = status.details.filter(|_| status.code == 404).map(|it| (it.kind, it.name));
        Self { message: status.message, reasons, missing }
    }
}

impl Trial {
    pub async fn run(cluster: &Cluster, manifest: &Manifest, method: &Method) -> Result<Self> {
        let Manifest { reference, written, object, .. } = manifest;
        if reference.kind == Kind::Namespace {
            return Ok(Self::default());
        }
        let api = cluster.api(&reference.kind.api_resource(), &reference.namespace);
        let name = &reference.name;
        let live = api.get_opt(name).await.or_cannot(format_args!("read {reference}"))?;
        let mut sent = json!(live);
        let last_applied = sent["metadata"]["annotations"][LAST_APPLIED].as_str();
        let last_applied = serde_json::from_str(last_applied.unwrap_or("null")).unwrap_or_default();
        // kubectl always sends annotations, so a file with none does not clear the live ones.
        let mut written = written.clone();
        json_patch::merge(&mut written, &json!({"metadata": {"annotations": {}}}));
        let patch = merge::patch(&last_applied, &written);
        json_patch::merge(&mut sent, &patch);

        let answer = match (method, &live) {
            (Method::ServerSide { manager, force }, _) => {
                let params = PatchParams { force: *force, ..PatchParams::apply(manager).dry_run() };
                api.patch(name, &params, &Patch::Apply(object)).await
            }
            (_, Some(_)) => {
                api.patch(name, &PatchParams::default().dry_run(), &Patch::Merge(patch)).await
            }
            (_, None) => {
                // As an export has it. kubectl apply leaves it out of a create.
                let mut object = object.clone();
                object.metadata.resource_version = None;
                api.create(&PostParams { dry_run: true, field_manager: None }, &object).await
            }
        };
        let is_verdict = |error: &_| {
            [400, 403, 404, 409, 422].map(|code| process::answered(error, code)).contains(&true)
        };
        let answer = match answer {
            Err(error) if !is_verdict(&error) => {
                return Err(error).or_cannot(format_args!("make a dry run of {reference}"));
            }
            answer => answer.map_err(Refusal::from),
        };
        let home = match reference.kind {
            Kind::Request => Contents::read_quotas(cluster, &reference.namespace).await?,
            _ => Contents::default(),
        };
        Ok(Self { live, sent, answer: Some(answer), home })
    }
}
