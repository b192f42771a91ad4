//! `describe`: one tenant as a tree across Kubernetes, Keycloak, S3 and PostgreSQL.
//!
//! The providers' branches come from the tenant's status: only the controller holds their credentials.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use tenure_shared::{
    api::{Part, SECRET_ACCESS_READY},
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{
        adoption,
        children::{ChildKind, ObservedChild},
        status,
    },
    providers,
    reason::Reason,
    tenant::Tenant,
    violation::some_of,
};

use crate::{
    cluster::Cluster,
    contents::{self, items, text},
    get::{self, Row},
    output::{BAD, BOLD, Exit, GOOD, PLAIN, Page, Report, WARY, phase_style},
    quota::Use,
    reference::Reference,
    remedy,
};

#[derive(Serialize)]
pub struct Description {
    #[serde(flatten)]
    row: Row,
    #[serde(skip)]
    title: String,
    tree: Vec<Node>,
    blockers: Vec<Blocker>,
    unknown: Vec<String>,
}

#[derive(Default, Serialize)]
struct Node {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<bool>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

#[derive(Debug, Serialize)]
pub struct Blocker {
    pub condition: String,
    pub reason: String,
    pub message: String,
    pub remedy: Option<String>,
}

pub async fn run(cluster: &Cluster, name: &str) -> Result<Description> {
    let key = Reference::given(cluster, name)?.tenant()?;
    let tenant = cluster.tenant(&Config::default(), &key).await?;
    let mut unknown = Vec::new();
    let namespace = cluster.find_namespace(get::target(&tenant)).await;
    let namespace = namespace.map_err(|error| unknown.push(format!("{error:#}"))).ok();
    let mut quota = namespace.is_some().then(Vec::new);
    let held = namespace.flatten().filter(|namespace| {
        namespace.mark().is_some_and(|mark| mark.tenant == key && !mark.retained)
    });
    let mut objects = Vec::new();
    // Other people's bindings let them in, whatever the spec says.
    let is_shown = |(child, _): &(ObservedChild, Value)| {
        child.marked || (key.is_platform() && child.kind == ChildKind::RoleBinding)
    };
    for (namespace, kind) in held.iter().flat_map(|held| ChildKind::ALL.map(|kind| (held, kind))) {
        match contents::objects(cluster, kind, &namespace.name).await {
            Ok(listed) => objects.extend(listed.into_iter().filter(is_shown)),
            Err(error) => {
                unknown.push(format!("{error:#}"));
                quota.take_if(|_| kind == ChildKind::ResourceQuota);
            }
        }
    }
    if let Some(uses) = &mut quota {
        let quotas = objects.iter().filter(|(child, _)| child.kind == ChildKind::ResourceQuota);
        uses.extend(quotas.flat_map(|(_, fields)| Use::of(fields)));
    }
    Ok(Description {
        row: Row::new(&tenant, quota),
        title: key.to_string(),
        tree: tree(&tenant, held.as_ref(), &objects),
        blockers: blockers(&tenant),
        unknown,
    })
}

/// Each distinct cause once, the one that `Ready` names first.
pub fn blockers(tenant: &Tenant) -> Vec<Blocker> {
    let blocker = |condition: &str, reason: &str, message: &str| Blocker {
        condition: condition.into(),
        reason: reason.into(),
        message: message.into(),
        remedy: remedy::of(tenant, reason),
    };
    let mut found = Vec::new();
    if !get::is_observed(tenant) {
        let message = format!("the controller has not seen generation {}", tenant.generation);
        found.push(blocker("Ready", remedy::NOT_OBSERVED, &message));
    }
    let summary = status::summary(&tenant.status);
    for condition in summary.into_iter().chain(&tenant.status.conditions) {
        let follows = [Reason::WaitingForNamespace, Reason::Removed, Reason::Retained]
            .iter()
            .any(|it| condition.reason == *it);
        // `Ready` names the part that a purge waits for.
        let awaits_turn = condition.reason == Reason::Purging && Some(condition) != summary;
        let is_told = found.iter().any(|told| told.message == condition.message);
        if condition.status != "True" && !follows && !awaits_turn && !is_told {
            found.push(blocker(&condition.type_, &condition.reason, &condition.message));
        }
    }
    found
}

fn leaf(name: impl Into<String>) -> Node {
    Node { name: name.into(), ..Node::default() }
}

fn branch(name: impl Into<String>, children: impl IntoIterator<Item = Node>) -> Node {
    Node { children: children.into_iter().collect(), ..leaf(name) }
}

fn tree(
    tenant: &Tenant,
    held: Option<&NamespaceState>,
    objects: &[(ObservedChild, Value)],
) -> Vec<Node> {
    let with_condition = |condition: &str, node: Node| match tenant.status.condition(condition) {
        Some(it) => Node { ready: Some(it.status == "True"), reason: it.reason.clone(), ..node },
        None => node,
    };
    let (own, foreign): (Vec<_>, Vec<_>) = objects.iter().partition(|(child, _)| child.marked);
    let (access, boundary): (Vec<_>, Vec<_>) =
        own.into_iter().partition(|(child, _)| child.operator().is_some());
    let foreign = foreign.into_iter().map(|(child, fields)| {
        leaf(format!("Not Tenure's: {}", adoption::describe_binding(&child.name, fields)))
    });

    let level = held.map(|held| held.pod_security().map_or("not enforced", |it| it.as_str()));
    let found = held.and_then(|held| held.annotations.get(names::FOUND_WHEN_CLAIMED));
    let inside = (level.map(|level| leaf(format!("Pod Security: {level}"))).into_iter())
        .chain(boundary.into_iter().map(|(child, fields)| object(child, fields)))
        .chain(foreign)
        .chain(found.map(|found| leaf(format!("When claimed: {found}"))));
    let roles = access.into_iter().filter(|(child, _)| child.kind == ChildKind::Role);
    let roles = roles.map(|(child, fields)| object(child, fields));
    let mut nodes = vec![
        with_condition(
            Part::Namespace.condition(),
            branch(format!("Namespace {}", get::target(tenant)), inside),
        ),
        with_condition(SECRET_ACCESS_READY, branch("Operator access", roles)),
    ];
    if tenant.key.is_platform() {
        nodes.extend(providers::all().map(|(part, provider)| {
            let lines = provider.describe(tenant).into_iter().map(leaf);
            with_condition(part.condition(), branch(part.to_string(), lines))
        }));
        nodes.extend(deletion(tenant));
    }
    nodes
}

fn object(child: &ObservedChild, fields: &Value) -> Node {
    let name = format!("{} {}", child.kind, child.name);
    let listing = |name: &str, entries: Vec<String>, none: &str| match entries.is_empty() {
        true => leaf(format!("{name}{none}")),
        false => branch(name, entries.into_iter().map(leaf)),
    };
    match child.kind {
        ChildKind::ResourceQuota => {
            listing(&name, Use::of(fields).iter().map(Use::to_string).collect(), ": empty")
        }
        ChildKind::LimitRange => listing(
            &name,
            items(&fields["spec"]["limits"]).iter().flat_map(limit).collect(),
            ": empty",
        ),
        ChildKind::NetworkPolicy => leaf(name),
        ChildKind::Role => {
            let secrets = contents::secret_names(fields).into_iter();
            listing(&name, secrets.map(|secret| format!("Secret {secret}")).collect(), "")
        }
        ChildKind::RoleBinding => {
            let subjects =
                Some(some_of(contents::subjects(fields), ", ")).filter(|s| !s.is_empty());
            let role = text(&fields["roleRef"]["name"]);
            leaf(format!("{name}: {role} for {}", subjects.as_deref().unwrap_or("nobody")))
        }
    }
}

fn limit(entry: &Value) -> Vec<String> {
    let bound = |(name, amounts): (&String, &Value)| {
        let amounts = amounts.as_object()?.iter().map(|(key, it)| format!("{key} {}", text(it)));
        Some(format!("{} {name}: {}", text(&entry["type"]), some_of(amounts, ", ")))
    };
    entry.as_object().into_iter().flatten().filter_map(bound).collect()
}

fn deletion(tenant: &Tenant) -> Option<Node> {
    let spec = tenant.spec.as_ref().ok()?;
    let mut line = format!("Deletion policy: {}", spec.deletion_policy());
    line.extend(spec.deletion_protection.then_some(", protected"));
    line.extend(tenant.status.deletion.map(|stage| format!("; {stage}")));
    line.extend(tenant.status.purge_after.as_ref().map(|time| format!(", purge after {}", time.0)));
    Some(leaf(line))
}

fn draw(page: &mut Page, margin: &str, nodes: &[Node]) {
    for (i, node) in nodes.iter().enumerate() {
        let (fork, trunk) =
            if i + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let (style, reason) = match node.ready {
            Some(ready) => (if ready { GOOD } else { BAD }, format!(" ({})", node.reason)),
            None => (PLAIN, String::new()),
        };
        page.styled(&format!("{margin}{fork}"), style, &node.name, reason);
        draw(page, &format!("{margin}{trunk}"), &node.children);
    }
}

impl Report for Description {
    fn write(&self, page: &mut Page) {
        let Row { phase, profile, .. } = &self.row;
        let profile = profile.as_ref().map(|name| format!(", profile {name}")).unwrap_or_default();
        page.styled("", phase_style(*phase).bold(), format!("{}: {phase}", self.title), profile);
        draw(page, "", &self.tree);
        for Blocker { reason, message, remedy, .. } in &self.blockers {
            page.line("");
            page.styled("", WARY, format!("Blocked by {reason}: "), message);
            remedy.iter().for_each(|remedy| page.styled("", BOLD, "Remedy: ", remedy));
        }
        page.unknown("", &self.unknown);
    }

    fn exit(&self) -> Exit {
        if self.unknown.is_empty() { Exit::Clean } else { Exit::Failed }
    }
}
