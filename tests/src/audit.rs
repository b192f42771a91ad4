//! The API server's own record of who wrote what.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::text;

pub(crate) const FILE: &str = "audit.jsonl";

const CREDENTIAL: &str = "authentication.kubernetes.io/credential-id";

pub(crate) const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  resources: [{group: authorization.k8s.io}, {group: authentication.k8s.io}]
- level: None
  verbs: [deletecollection]
  users: [system:serviceaccount:kube-system:namespace-controller]
# A deletion says in its body that it is a dry run.
- level: Request
  verbs: [delete, deletecollection]
- level: Metadata
  verbs: [create, update, patch]
";

/// An attempt to write, whether or not it succeeded or changed anything.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// Who was authenticated, even if they impersonated another.
    pub user: String,
    /// The id of their token, which tells two replicas apart.
    pub credential: String,
    pub verb: String,
    /// Such as `platformtenants` or `platformtenants/status`.
    pub resource: String,
    /// For a Namespace, its own name.
    pub namespace: String,
    pub name: String,
    pub code: u64,
    pub dry_run: bool,
}

/// Every write to the cluster whose files are in `dir`, oldest first.
pub fn writes(dir: &Path) -> Result<Vec<Write>> {
    let log = std::fs::read(dir.join(FILE))?;
    // The last line may be half written.
    let events = log.split(|&byte| byte == b'\n');
    let events = events.filter_map(|line| serde_json::from_slice(line).ok());
    Ok(events.map(|event| parse(&event)).collect())
}

fn parse(event: &Value) -> Write {
    let object = &event["objectRef"];
    let resource = text(&object["resource"]);
    Write {
        user: text(&event["user"]["username"]).into(),
        credential: text(&event["user"]["extra"][CREDENTIAL][0]).into(),
        verb: text(&event["verb"]).into(),
        resource: match object["subresource"].as_str() {
            Some(subresource) => format!("{resource}/{subresource}"),
            None => resource.into(),
        },
        namespace: text(&object["namespace"]).into(),
        name: text(&object["name"]).into(),
        code: event["responseStatus"]["code"].as_u64().unwrap_or(0),
        dry_run: text(&event["requestURI"]).contains("dryRun=All")
            || event["requestObject"]["dryRun"][0] == "All",
    }
}
