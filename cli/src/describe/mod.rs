//! `describe`: one tenant as a tree across Kubernetes, Keycloak, S3 and PostgreSQL.
//!
//! The providers' branches come from the tenant's status: only the controller holds their credentials.

mod events;
mod fleet_policy;
mod tree;

use anyhow::Result;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tenure_shared::{
    api::OBJECTS_READY,
    plan::{
        children::{ChildKind, ObservedChild},
        status,
    },
    reason::Reason,
    suspension,
    tenant::Tenant,
};

use self::{
    events::Notice,
    tree::{Inside, Node, Tree},
};
use crate::{
    cluster::{CONCURRENCY, Cluster, is_forbidden},
    contents,
    find::{self, Found},
    get::{self, Row},
    output::{BOLD, Exit, Gaps, PLAIN, Page, Report, WARY, phase_style},
    quota::Use,
    remedy,
    requests::{self, RequestState},
    shares::{self, Share},
};

#[derive(Serialize)]
pub struct Description {
    #[serde(flatten)]
    row: Row,
    #[serde(skip)]
    title: String,
    tree: Vec<Node>,
    blockers: Vec<Blocker>,
    /// `None` if they were not read, as are `events`.
    requests: Option<Vec<RequestState>>,
    events: Option<Vec<Notice>>,
    unknown: Gaps,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Blocker {
    pub condition: String,
    pub reason: String,
    pub message: String,
    pub remedy: Option<String>,
}

/// What a page shows of a tenant beside its status.
pub struct Overview {
    pub shares: Vec<Share>,
    /// Of all its namespaces together. `None` if it could not be read.
    pub budget: Option<Vec<Use>>,
    pub blockers: Vec<Blocker>,
    pub unknown: Vec<String>,
}

impl Overview {
    pub async fn read(cluster: &Cluster, found: &Found) -> Self {
        let mut gaps = Gaps::default();
        // What lies in a namespace that the tenant does not hold is not its own.
        let shares = match found.tenant.status.namespace {
            Some(_) => Share::read_each(cluster, &found.tenant, &mut gaps).await,
            None => Vec::new(),
        };
        let (budget, blockers) = (shares::total(&found.tenant, &shares), blockers_as_told(found));
        Self { shares, budget, blockers, unknown: gaps.into_told() }
    }
}

fn blockers_as_told(found: &Found) -> Vec<Blocker> {
    let mut blockers = blockers(&found.tenant);
    for remedy in blockers.iter_mut().filter(|_| found.is_summary).flat_map(|it| &mut it.remedy) {
        remedy.insert_str(0, "this takes an admin; ");
    }
    blockers
}

pub async fn run(cluster: &Cluster, name: Option<&str>) -> Result<Description> {
    let found @ Found { tenant, is_summary } = &find::one(cluster, name).await?;
    let mut unknown = Gaps::default();
    let namespaces = read_namespaces(cluster, found, &mut unknown).await;
    let profile_contents = match tenant.status.condition(OBJECTS_READY).filter(|_| !is_summary) {
        None => None,
        Some(_) => {
            Some(read_profile_contents(cluster, &namespaces).await.unwrap_or_else(|error| {
                match is_forbidden(&error) {
                    true => unknown
                        .expected(format!("which of the profile's objects are there: {error:#}")),
                    false => unknown.failed(&error),
                }
                Vec::new()
            }))
        }
    };
    let (requests, events) = read_home(cluster, found, &mut unknown).await;
    let row = Row::new(tenant, namespaces.iter().map(|it| it.share.clone()).collect());
    let tree = Tree {
        tenant,
        is_summary: *is_summary,
        namespaces: &namespaces,
        profile_contents: profile_contents.as_deref(),
        total: row.quota.as_deref(),
        requests: requests.as_deref().unwrap_or_default(),
    };
    let tree = tree.nodes();
    let (title, blockers) = (tenant.key.to_string(), blockers_as_told(found));
    Ok(Description { row, title, tree, blockers, requests, events, unknown })
}

async fn read_namespaces(cluster: &Cluster, found: &Found, gaps: &mut Gaps) -> Vec<Inside> {
    let bare = |share| Inside { share, held: None, rules: None, objects: Vec::new() };
    if found.is_summary {
        let shares = stream::iter(Share::read_each(cluster, &found.tenant, gaps).await);
        // Where a member may not read the namespace, its share has said so.
        let reads = shares.map(async |share: Share| {
            let state = cluster.find_namespace(&share.namespace).await.ok().flatten();
            Inside { rules: state.as_ref().and_then(fleet_policy::rules), ..bare(share) }
        });
        return reads.buffered(CONCURRENCY).collect().await;
    }
    let mut namespaces: Vec<_> = Share::all(&found.tenant).into_iter().map(bare).collect();
    let reads = stream::iter(&mut namespaces).map(|it| read_inside(cluster, &found.tenant, it));
    let errors = reads.buffered(CONCURRENCY).concat().await;
    errors.iter().for_each(|error| gaps.failed(error));
    namespaces
}

async fn read_profile_contents(cluster: &Cluster, namespaces: &[Inside]) -> Result<Vec<String>> {
    let (config, mut all) = (cluster.config().await?, Vec::new());
    for held in namespaces.iter().filter_map(|it| it.held.as_ref()) {
        let place = if namespaces.len() > 1 { format!(" in {}", held.name) } else { String::new() };
        let found = fleet_policy::objects(cluster, &config, &held.name).await?;
        all.extend(found.into_iter().map(|it| it + &place));
    }
    Ok(all)
}

/// Gives what could not be read.
async fn read_inside(
    cluster: &Cluster,
    tenant: &Tenant,
    inside: &mut Inside,
) -> Vec<anyhow::Error> {
    let (Inside { share, held, rules, objects }, key) = (inside, &tenant.key);
    *held = match cluster.find_namespace(&share.namespace).await {
        Ok(state) => {
            state.filter(|it| it.mark().is_some_and(|mark| mark.tenant == *key && !mark.retained))
        }
        Err(error) => return vec![error],
    };
    (share.quota, *rules) = (Some(Vec::new()), held.as_ref().and_then(fleet_policy::rules));
    // Other people's bindings let them in, whatever the spec says.
    let is_shown = |(child, _): &(ObservedChild, Value)| {
        child.marked || (key.is_platform() && child.kind == ChildKind::RoleBinding)
    };
    let mut errors = Vec::new();
    for kind in ChildKind::ALL.into_iter().filter(|_| held.is_some()) {
        match contents::objects(cluster, kind, &share.namespace).await {
            Ok(listed) => objects.extend(listed.into_iter().filter(is_shown)),
            Err(error) => {
                errors.push(error);
                share.quota.take_if(|_| kind == ChildKind::ResourceQuota);
            }
        }
    }
    if let Some(uses) = &mut share.quota {
        let quotas = objects.iter().filter(|(child, _)| child.kind == ChildKind::ResourceQuota);
        uses.extend(quotas.flat_map(|(_, fields)| Use::of(fields)));
    }
    errors
}

/// The requests, and the Events that concern members. An admin has a plain tenant's in `default`.
async fn read_home(
    cluster: &Cluster,
    Found { tenant, is_summary }: &Found,
    gaps: &mut Gaps,
) -> (Option<Vec<RequestState>>, Option<Vec<Notice>>) {
    // What lies in a namespace that the tenant does not hold is not its own.
    if !tenant.key.is_platform() || tenant.status.namespace.is_none() {
        return (None, None);
    }
    let home = get::target(tenant);
    let mut miss = |what: &str, error: anyhow::Error, is_optional: bool| match is_optional
        && is_forbidden(&error)
    {
        true => gaps.expected(format!("the {what} in {home}, where you may not list them")),
        false => gaps.failed(&error),
    };
    let requests =
        requests::list(cluster, home).await.map_err(|it| miss("requests", it, *is_summary)).ok();
    let events = match *is_summary || shares::is_team(tenant) {
        true => {
            events::recent(cluster, tenant, home).await.map_err(|it| miss("Events", it, true)).ok()
        }
        false => None,
    };
    (requests.map(|all| all.iter().map(|it| RequestState::of(it)).collect()), events)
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
        let is_notice = suspension::is_notice(&condition.reason);
        // `Ready` names the part that a purge waits for.
        let awaits_turn = condition.reason == Reason::Purging && Some(condition) != summary;
        let is_told = found.iter().any(|told| told.message == condition.message);
        if condition.status != "True" && !follows && !is_notice && !awaits_turn && !is_told {
            found.push(blocker(&condition.type_, &condition.reason, &condition.message));
        }
    }
    found
}

impl Report for Description {
    fn write(&self, page: &mut Page) {
        let Row { phase, profile, .. } = &self.row;
        let profile = profile.as_ref().map(|name| format!(", profile {name}")).unwrap_or_default();
        page.styled("", phase_style(*phase).bold(), format!("{}: {phase}", self.title), profile);
        tree::draw(page, "", &self.tree);
        for Blocker { reason, message, remedy, .. } in &self.blockers {
            page.line("");
            page.message("", WARY, format!("Blocked by {reason}: "), message);
            remedy.iter().for_each(|remedy| page.styled("", BOLD, "Remedy: ", remedy));
        }
        if let Some(events) = self.events.as_ref().filter(|events| !events.is_empty()) {
            page.line("");
            page.styled("", BOLD, "Recent Events:", "");
            let now = Timestamp::now();
            for Notice { time, type_, reason, object, message } in events {
                page.row([
                    (PLAIN, format!("  {}", get::age_at(now, *time))),
                    (if type_ == "Warning" { WARY } else { PLAIN }, reason.clone()),
                    (PLAIN, object.clone()),
                    (PLAIN, message.replace('\n', " ")),
                ]);
            }
        }
        self.unknown.write(page);
    }

    fn exit(&self) -> Exit {
        self.unknown.exit()
    }
}
