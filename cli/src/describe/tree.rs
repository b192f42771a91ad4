//! What was read of a tenant, as a tree.

use serde::Serialize;
use serde_json::Value;
use tenure_shared::{
    api::{
        Credential, OBJECTS_READY, Origin, Part, Phase, RoleGrant, SECRET_ACCESS_READY, SUSPENDED,
    },
    names,
    namespace::NamespaceState,
    plan::{
        adoption,
        children::{ChildKind, ObservedChild},
        deletion,
    },
    providers,
    tenant::Tenant,
    violation::some_of,
};

use crate::{
    contents::{self, items, text},
    output::{BAD, GOOD, PLAIN, Page},
    quota::Use,
    requests::RequestState,
    shares::{self, Share},
};

#[derive(Default, Serialize)]
pub struct Node {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ready: Option<bool>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reason: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
    /// `name` is the message of a condition, and may have several lines.
    #[serde(skip)]
    is_message: bool,
}

/// One namespace, with what was read there. A member reads only its share.
pub struct Inside {
    pub share: Share,
    pub held: Option<NamespaceState>,
    /// A title and its lines.
    pub rules: Option<(String, Vec<String>)>,
    pub objects: Vec<(ObservedChild, Value)>,
}

pub struct Tree<'a> {
    pub tenant: &'a Tenant,
    pub is_summary: bool,
    /// Home first.
    pub namespaces: &'a [Inside],
    /// The profile's objects and shared Secrets. `None` if it has none.
    pub profile_contents: Option<&'a [String]>,
    pub total: Option<&'a [Use]>,
    pub requests: &'a [RequestState],
}

fn leaf(name: impl Into<String>) -> Node {
    Node { name: name.into(), ..Node::default() }
}

fn branch(name: impl Into<String>, children: impl IntoIterator<Item = Node>) -> Node {
    Node { children: children.into_iter().collect(), ..leaf(name) }
}

fn listing(name: &str, entries: Vec<String>, none: &str) -> Node {
    match entries.is_empty() {
        true => leaf(format!("{name}{none}")),
        false => branch(name, entries.into_iter().map(leaf)),
    }
}

fn uses(name: &str, uses: &[Use], none: &str) -> Node {
    listing(name, uses.iter().map(Use::to_string).collect(), none)
}

impl Tree<'_> {
    pub fn nodes(&self) -> Vec<Node> {
        let Self { tenant, namespaces, .. } = *self;
        let mut nodes = Vec::new();
        let boundary = match namespaces {
            [home] if !shares::is_team(tenant) => {
                branch(format!("Namespace {}", home.share.namespace), self.contents(home))
            }
            _ => {
                nodes.push(match self.total {
                    Some(total) => uses("Budget", total, ": no limits"),
                    None => leaf("Budget: unknown"),
                });
                branch("Namespaces", namespaces.iter().map(|it| self.namespace(it)))
            }
        };
        nodes.push(self.with_condition(Part::Namespace.condition(), boundary));
        nodes.extend(self.profile_contents.map(|all| {
            self.with_condition(OBJECTS_READY, listing("From the profile", all.into(), ""))
        }));
        let requests = self.requests.iter().map(request).collect();
        let grants = tenant.spec.iter().flat_map(|spec| &spec.access).map(grant).collect();
        let lists: [(_, Vec<_>); 2] = [("Requests", requests), ("Access", grants)];
        let lists = lists.into_iter().filter(|(_, entries)| !entries.is_empty());
        nodes.extend(lists.map(|(name, entries)| branch(name, entries)));
        if !self.is_summary {
            let roles = namespaces.iter().flat_map(|it| self.operator_roles(it));
            nodes.push(self.with_condition(SECRET_ACCESS_READY, branch("Operator access", roles)));
        }
        if tenant.key.is_platform() {
            // A summary has no condition to say that a part is not asked for.
            let none = match tenant.status.phase {
                _ if !self.is_summary => "",
                Some(Phase::Ready) => ": none",
                Some(Phase::Suspended) => ": none is in service, and any data is kept",
                _ => ": none is in service",
            };
            nodes.extend(providers::all().map(|(part, provider)| {
                let node = listing(&part.to_string(), provider.describe(tenant), none);
                self.with_condition(part.condition(), node)
            }));
            let suspension = tenant.status.condition(SUSPENDED);
            nodes.extend(suspension.map(|it| Node {
                is_message: true,
                ..leaf(format!("{}: {}", it.reason, it.message))
            }));
            nodes.extend(deletion(tenant));
        }
        nodes
    }

    fn with_condition(&self, condition: &str, node: Node) -> Node {
        match self.tenant.status.condition(condition) {
            Some(it) => {
                Node { ready: Some(it.status == "True"), reason: it.reason.clone(), ..node }
            }
            None => node,
        }
    }

    /// One of a team's.
    fn namespace(&self, inside: &Inside) -> Node {
        let Share { name, namespace, origin, left, reason, .. } = &inside.share;
        let made_by = match origin {
            Origin::Home => "home".into(),
            Origin::Spec => format!("entry {name}"),
            Origin::Request => format!("request {name}"),
        };
        let title = match left {
            true => format!("{namespace}: left by {made_by}, and still counted"),
            false => format!("{namespace}: {made_by}"),
        };
        let credentials = some_of(self.credentials(&inside.share), ", ");
        let credentials =
            (!credentials.is_empty()).then(|| leaf(format!("Credentials: {credentials}")));
        Node {
            ready: reason.as_ref().map(|_| false),
            reason: reason.clone().unwrap_or_default(),
            ..branch(title, self.contents(inside).into_iter().chain(credentials))
        }
    }

    fn credentials(&self, share: &Share) -> &[Credential] {
        let mut entries = self.tenant.spec.iter().flat_map(|spec| &spec.additional_namespaces);
        let asked = match share.origin {
            _ if share.left => None,
            Origin::Home => None,
            Origin::Spec => entries.find(|it| it.name == share.name).map(|it| &it.credentials),
            Origin::Request => {
                self.requests.iter().find(|it| it.name == share.name).map(|it| &it.credentials)
            }
        };
        asked.map_or(&[], Vec::as_slice)
    }

    fn contents(&self, Inside { share, held, rules, objects }: &Inside) -> Vec<Node> {
        let level = match held {
            Some(held) => Some(held.pod_security().map_or("not enforced", |it| it.as_str())),
            None => {
                self.tenant.status.pod_security.filter(|_| self.is_summary).map(|it| it.as_str())
            }
        };
        let name = format!("{} {}", ChildKind::ResourceQuota, names::QUOTA);
        let quota = match &share.quota {
            Some(read) => self.is_summary.then(|| uses(&name, read, ": empty")),
            None if self.is_summary || shares::is_team(self.tenant) => {
                let limits = share.hard.iter().map(|(key, it)| Use::new(key, None, it.clone()));
                Some(uses(&name, &Vec::from_iter(limits), ": unknown"))
            }
            None => None,
        };
        let boundary = objects.iter().filter(|(it, _)| it.marked && it.operator().is_none());
        let foreign = objects.iter().filter(|(it, _)| !it.marked).map(|(child, fields)| {
            leaf(format!("Not Tenure's: {}", adoption::describe_binding(&child.name, fields)))
        });
        let found = held.as_ref().and_then(|held| held.annotations.get(names::FOUND_WHEN_CLAIMED));
        (level.map(|level| leaf(format!("Pod Security: {level}"))).into_iter())
            .chain(rules.iter().map(|(title, lines)| listing(title, lines.clone(), "")))
            .chain(quota)
            .chain(boundary.map(|(child, fields)| object(child, fields)))
            .chain(foreign)
            .chain(found.map(|found| leaf(format!("When claimed: {found}"))))
            .collect()
    }

    fn operator_roles(&self, inside: &Inside) -> Vec<Node> {
        let is_role = |child: &ObservedChild| {
            child.marked && child.kind == ChildKind::Role && child.operator().is_some()
        };
        let roles = inside.objects.iter().filter(|(child, _)| is_role(child));
        let mut roles: Vec<_> = roles.map(|(child, fields)| object(child, fields)).collect();
        for role in roles.iter_mut().filter(|_| shares::is_team(self.tenant)) {
            role.name += &format!(" in {}", inside.share.namespace);
        }
        roles
    }
}

fn request(state: &RequestState) -> Node {
    let RequestState { name, phase, reason, message, remedy, .. } = state;
    let is_ready = phase.is_ready();
    let details = [Some(message.clone()), remedy.as_ref().map(|it| format!("Remedy: {it}"))];
    let details = details.into_iter().flatten().filter(|_| !is_ready);
    let details = details.map(|text| Node { is_message: true, ..leaf(text) });
    Node {
        ready: Some(is_ready),
        reason: reason.clone(),
        ..branch(format!("{name}: {phase}"), details)
    }
}

fn grant(RoleGrant { subject, role, namespaces }: &RoleGrant) -> Node {
    let within = subject.namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
    let (kind, name, places) = (subject.kind, &subject.name, namespaces.join(", "));
    leaf(format!("{role} in {places} for {kind} {within}{name}"))
}

fn object(child: &ObservedChild, fields: &Value) -> Node {
    let name = format!("{} {}", child.kind, child.name);
    match child.kind {
        ChildKind::ResourceQuota => uses(&name, &Use::of(fields), ": empty"),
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
    let fate = if deletion::destroys(tenant) { "purge" } else { "retention" };
    line.extend(
        tenant.status.purge_after.as_ref().map(|time| format!(", {fate} after {}", time.0)),
    );
    Some(leaf(line))
}

pub fn draw(page: &mut Page, margin: &str, nodes: &[Node]) {
    for (i, node) in nodes.iter().enumerate() {
        let (fork, trunk) =
            if i + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let (style, reason) = match node.ready {
            Some(ready) => (if ready { GOOD } else { BAD }, format!(" ({})", node.reason)),
            None => (PLAIN, String::new()),
        };
        match node.is_message {
            true => page.message(&format!("{margin}{fork}"), style, "", &node.name),
            false => page.styled(&format!("{margin}{fork}"), style, &node.name, reason),
        }
        draw(page, &format!("{margin}{trunk}"), &node.children);
    }
}
