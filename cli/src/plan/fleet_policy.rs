//! What a change of rules would refuse of all that exists, and which objects would be refused.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
    discovery,
};
use serde_json::{Value, json};
use tenure_shared::{
    api::RuleAction,
    config::Config,
    names,
    namespace::NamespaceState,
    plan::forecast::NamespaceForecast,
    policy::{
        admission,
        rules::{Rule, action},
    },
};

use super::Entry;
use crate::cluster::{Cluster, OrCannot};

/// A sentence for each thing in the namespace that `after` objects to, and `before` did not.
pub async fn broken_rules(
    cluster: &Cluster,
    config: &Config,
    before: &NamespaceState,
    after: &NamespaceState,
) -> Result<Vec<String>> {
    let Some(new) = action(&after.labels) else { return Ok(Vec::new()) };
    let absent = NamespaceState::default();
    // What only drew a warning is news once it is refused.
    let before = if action(&before.labels) == Some(RuleAction::Warn) && new == RuleAction::Deny {
        &absent
    } else {
        before
    };
    let is_new = |rule: &&Rule| {
        rule.stored(&after.annotations)
            .is_some_and(|it| Some(it) != rule.stored(&before.annotations))
    };
    let mut resources = Vec::new();
    for resource in Rule::VARIANTS.iter().filter(is_new).flat_map(|rule| rule.resources()) {
        if !resources.contains(&resource) {
            resources.push(resource);
        }
    }

    let verb = if new == RuleAction::Deny { "refuse" } else { "warn of" };
    let (mut told, mut warnings) = (BTreeSet::new(), Vec::new());
    for resource in served(cluster, resources).await? {
        for object in
            cluster.list(&resource, &after.name, "").await?.iter().filter(|it| is_running(it))
        {
            let anew = as_created(config, after, &resource, object);
            let judge = |namespace| {
                admission::violations(
                    namespace,
                    config.fills_node_selector,
                    &resource.plural,
                    &anew,
                    None,
                )
                .map_err(|error| {
                    anyhow!("cannot judge {} {}: {error}", resource.kind, object.name_any())
                })
            };
            let (had, is_owned) = (judge(before)?, !object.owner_references().is_empty());
            for sentence in judge(after)?.into_iter().filter(|it| !had.contains(it)) {
                // A pod repeats its template, but for what was injected. Owners are listed first.
                let gist = sentence.replace("spec.jobTemplate.", "").replace("spec.template.", "");
                if told.insert(gist) || !is_owned {
                    warnings.push(format!(
                        "the rules would {verb} {} {}: {sentence}",
                        resource.kind,
                        object.name_any()
                    ));
                }
            }
        }
    }
    Ok(warnings)
}

/// Gateway API's kinds may be absent, or have another version.
async fn served(cluster: &Cluster, resources: Vec<ApiResource>) -> Result<Vec<ApiResource>> {
    let (gateway, mut served): (Vec<_>, Vec<_>) =
        resources.into_iter().partition(|it| it.group.starts_with("gateway."));
    let Some(first) = gateway.first() else { return Ok(served) };
    let group = match discovery::group(&cluster.client, &first.group).await {
        Err(kube::Error::Discovery(_)) => return Ok(served),
        group => group.or_cannot("discover the Gateway API")?,
    };
    let all = group.resources_by_stability().into_iter().map(|(resource, _)| resource);
    served.extend(all.filter(|it| gateway.iter().any(|wanted| wanted.plural == it.plural)));
    Ok(served)
}

/// False for history: a finished pod or Job, or the ReplicaSet of an earlier rollout.
fn is_running(object: &DynamicObject) -> bool {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let is_spent = spec["replicas"] == 0 && !object.owner_references().is_empty();
    !is_spent
        && status["phase"] != "Succeeded"
        && status["phase"] != "Failed"
        && status["completionTime"].is_null()
}

/// As admission would see it if it were made again. A pod's node was the scheduler's choice.
fn as_created(
    config: &Config,
    namespace: &NamespaceState,
    resource: &ApiResource,
    object: &DynamicObject,
) -> Value {
    let mut anew =
        json!({"metadata": {"annotations": object.annotations()}, "spec": object.data["spec"]});
    if resource.kind == "Pod" {
        json_patch::merge(&mut anew, &json!({"spec": {"nodeName": null}}));
        let filled = Rule::NodeSelector
            .stored(&namespace.annotations)
            .filter(|_| config.fills_node_selector);
        for (key, value) in filled.into_iter().flatten().filter_map(|pair| pair.split_once('=')) {
            if anew["spec"]["nodeSelector"][key].is_null() {
                anew["spec"]["nodeSelector"][key] = value.into();
            }
        }
    }
    anew
}

/// Tries each object that would be written, without Tenure's marks and under another name, so that
/// no guard answers first. `namespace` is where to try them.
pub async fn try_objects(
    cluster: &Cluster,
    config: &Config,
    namespace: &str,
    forecast: &NamespaceForecast,
    entry: &mut Entry,
) {
    const NAME: &str = "tenure-dry-run";
    for ((kind, name), manifest) in &forecast.profile_objects {
        let (kind, Some(mut manifest)) = (&config.object_kinds[*kind], manifest.clone()) else {
            continue;
        };
        let unmarked = json!({"metadata": {"name": NAME, "namespace": namespace, "labels": {names::INSTALLATION_LABEL: null}}});
        json_patch::merge(&mut manifest, &unmarked);
        let params = PatchParams::apply("kubectl-tenure").validation_strict().dry_run();
        let tried = cluster
            .api(&kind.api_resource(), namespace)
            .patch(NAME, &params, &Patch::Apply(manifest))
            .await;
        let object = format!("{} {name}", kind.kind);
        match tried {
            Ok(_) => {}
            Err(kube::Error::Api(status)) => {
                let why = status.message.replace(NAME, name);
                // A 403 may be about the user, or about a quota that has no room for a second copy.
                match status.code {
                    400 | 404 | 422 | 500 => {
                        entry.warnings.push(format!("the API server would refuse {object}: {why}"));
                    }
                    _ => entry.unknown.push(format!("whether {object} is valid: {why}")),
                }
            }
            Err(error) => entry.unknown.push(format!("whether {object} is valid: {error}")),
        }
    }
}
