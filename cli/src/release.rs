//! `release`: every tenant goes, and all that it owns stays.
//!
//! No PlatformTenant is deleted except at a version that says `Retain`. A running controller does
//! the rest. Without one, the part that lies in Kubernetes is done here, by the controller's plan, so an
//! interrupted release can be run again.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use futures::{StreamExt, stream};
use jiff::SignedDuration;
use kube::api::{DeleteParams, Preconditions};
use serde_json::json;
use tenure_shared::{
    api::{DeletionStage, Part},
    config::Config,
    names,
    namespace::NamespaceState,
    plan::{
        NamespaceAction, ObjectWrite, ObservedNamespace, Task,
        children::{ChildKind, ObservedChild},
        deletion, plan_retention,
        requests::{RequestEdit, RequestWrite},
        status,
    },
    process::{self, unless_gone},
    reason::Reason,
    rules,
    tenant::Tenant,
    violation::some_of,
};

use crate::{
    cluster::{CONCURRENCY, Cluster, OrCannot},
    consent::{self, Results},
    contents, copies, profile_contents, reclaim,
    reference::Reference,
    requests, retained,
};

const POLL: Duration = Duration::from_millis(500);
/// A Lease is briefly free while a standby takes over.
const HANDOVER: Duration = Duration::from_secs(5);
/// How often a write is tried that meets a conflict.
const ATTEMPTS: usize = 10;

pub async fn run(cluster: &Cluster, yes: bool, timeout: SignedDuration) -> Result<Results> {
    ensure!(
        cluster.chosen_namespace.is_none(),
        "release takes every tenant of the install, so it takes no -n; see --tenure-namespace"
    );
    let config = cluster.config().await?;
    let tenants = cluster.tenants(&config).await?;
    let protected = tenants.iter().filter(|tenant| rules::check_delete(tenant).is_some());
    let protected = some_of(protected.map(|tenant| &tenant.key), ", ");
    ensure!(
        protected.is_empty(),
        "nothing was changed, because spec.deletionProtection is set on {protected}; set it to false first"
    );
    let mut results = Results::default();
    if tenants.is_empty() {
        results.notes.push("there are no tenants, so Tenure can be uninstalled".into());
    } else if !yes {
        results.is_preview = true;
        for tenant in &tenants {
            results.add(&tenant.key, Ok("would be deleted, and all that it owns retained".into()));
        }
        results
            .notes
            .push("owners and operators would lose their access; to go ahead, add --yes".into());
    } else {
        let release = Release { cluster, config: &config };
        release.delete_all(&tenants).await?;
        release.await_all(tenants, timeout.unsigned_abs(), &mut results).await?;
    }
    Ok(results)
}

struct Release<'a> {
    cluster: &'a Cluster,
    config: &'a Config,
}

impl Release<'_> {
    /// All are made safe before any is deleted, so a refusal leaves every tenant in service.
    async fn delete_all(&self, tenants: &[Tenant]) -> Result<()> {
        let at_risk = tenants.iter().filter(|tenant| deletion::destroys(tenant));
        let retained = stream::iter(at_risk).map(|tenant| self.keep(tenant));
        let retained: Vec<_> = retained.buffered(CONCURRENCY).collect().await;
        if let Some(error) = retained.into_iter().find_map(Result::err) {
            bail!("no tenant was deleted: {error:#}; kubectl tenure doctor checks the webhook");
        }
        let deleted = stream::iter(tenants).map(|tenant| self.delete(tenant));
        deleted.buffered(CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn keep(&self, tenant: &Tenant) -> Result<()> {
        let tenant = consent::set_retain(self.cluster, tenant, false).await?;
        reclaim::keep_database(self.cluster, self.config, &tenant).await
    }

    async fn delete(&self, tenant: &Tenant) -> Result<()> {
        let key = &tenant.key;
        // Each status write makes a new version, and so a conflict.
        for _ in 0..ATTEMPTS {
            let Some(live) = self.cluster.find_tenant(self.config, key).await? else {
                return Ok(());
            };
            ensure!(
                !deletion::destroys(&live),
                "{key} was set back to Delete; pause whatever applies it"
            );
            if key.is_platform() && !live.has_consent(names::RETAIN_NOW) {
                let at_once = json!({"metadata": {"annotations": {names::RETAIN_NOW: live.uid}}});
                match consent::edit(self.cluster, &live, at_once).await {
                    Err(error) if live.deleted.is_none() => return Err(error),
                    // One that is deleted already may have just gone.
                    _ => continue,
                }
            }
            if live.deleted.is_some() {
                return Ok(());
            }
            let as_seen = Preconditions {
                uid: Some(live.uid),
                resource_version: Some(live.resource_version),
            };
            let params = DeleteParams::default().preconditions(as_seen);
            match self.cluster.api_of(key).delete(&key.name, &params).await {
                Err(error) if process::answered(&error, 409) => {}
                deleted => return unless_gone(deleted).or_cannot(format_args!("delete {key}")),
            }
        }
        bail!("{key} keeps changing; pause whatever applies it, and release again")
    }

    async fn await_all(
        &self,
        mut awaited: Vec<Tenant>,
        timeout: Duration,
        results: &mut Results,
    ) -> Result<()> {
        let (start, mut lease, mut renewed) = (Instant::now(), None, Instant::now());
        let mut newcomers = BTreeSet::new();
        loop {
            // By the Lease's changes and not its time, since this machine's clock may be off.
            let now = self.cluster.lease(self.config).await?;
            if now != lease {
                (lease, renewed) = (now, Instant::now());
            }
            let term = lease.as_ref().map_or(Duration::ZERO, |lease| lease.term.unsigned_abs());
            let is_down = renewed.elapsed() > term + HANDOVER;
            let mut left = self.cluster.tenants(self.config).await?;
            for gone in awaited.iter().filter(|tenant| !left.iter().any(|it| it.uid == tenant.uid))
            {
                results.add(&gone.key, Ok(outcome(gone).into()));
            }
            newcomers.extend(left.extract_if(.., |it| it.deleted.is_none()).map(|it| it.key));
            // Whatever applies the tenants may have put Delete back before the controller looked.
            for tenant in left.iter().filter(|tenant| deletion::destroys(tenant)) {
                self.keep(tenant).await?;
            }
            // The controller keeps a namespaced tenant for as long as it has workloads.
            let (by_hand, rest): (Vec<_>, Vec<_>) = left.into_iter().partition(|it| {
                is_down || (!it.key.is_platform() && reason(it) == Reason::WorkloadsRemain.as_str())
            });
            let let_go = stream::iter(&by_hand).map(|tenant| self.let_go(tenant));
            let outcomes: Vec<_> = let_go.buffered(CONCURRENCY).collect().await;
            by_hand
                .iter()
                .zip(outcomes)
                .for_each(|(tenant, outcome)| results.add(&tenant.key, outcome));
            awaited = rest;
            if awaited.is_empty() || start.elapsed() > timeout {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        for key in newcomers {
            results.add(
                key,
                Err(anyhow!(
                    "it was created meanwhile; pause whatever applies it, and release again"
                )),
            );
        }
        for tenant in awaited {
            let why = status::summary(&tenant.status).map_or("it has no status", |it| &it.message);
            let remedy = "release again once that is fixed, or with the controller scaled to 0";
            results
                .add(&tenant.key, Err(anyhow!("still there after {timeout:?}: {why}; {remedy}")));
        }
        Ok(())
    }

    /// Withdraws access, marks the namespaces as retained, leaves a record, and takes the finalizers off.
    async fn let_go(&self, tenant: &Tenant) -> Result<String> {
        reclaim::keep_database(self.cluster, self.config, tenant).await?;
        let marked = self.cluster.marked_namespaces(self.config, tenant).await?;
        for name in &marked {
            self.leave_namespace(tenant, name).await?;
        }
        if tenant.key.is_platform() && marked.contains(&tenant.target) {
            self.free_requests(tenant).await?;
        }
        retained::record_by_hand(self.cluster, self.config, tenant).await?;
        let finalizers = self.remove_finalizer(tenant).await?;
        ensure!(
            finalizers.is_empty(),
            "Tenure has let go, but {} still holds it",
            finalizers.join(", ")
        );

        let parts = Part::PROVIDED
            .into_iter()
            .filter(|part| tenant.key.is_platform() && tenant.has_record(*part));
        Ok(match some_of(parts.map(Part::key), ", ") {
            parts if parts.is_empty() => outcome(tenant).into(),
            parts => format!(
                "{}. With no controller, its credentials still work ({parts}); revoke them at the provider",
                outcome(tenant)
            ),
        })
    }

    /// With no controller, Tenure's finalizer would keep a request, and so its home, from ever going.
    async fn free_requests(&self, tenant: &Tenant) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let mut held = requests::list(self.cluster, &tenant.target).await?;
            held.retain(|request| request.has_finalizer());
            if held.is_empty() {
                return Ok(());
            }
            for request in held {
                let what = format!("remove the finalizer of {}", Reference::from(&*request));
                let write = RequestWrite { request, edit: RequestEdit::RemoveFinalizer };
                match consent::writer(self.cluster).edit_request(&write).await {
                    Err(error) if process::answered(&error, 409) => {}
                    written => unless_gone(written).or_cannot(what)?,
                }
            }
        }
        bail!("its NamespaceRequests keep changing; release again")
    }

    /// Gives the finalizers of others that remain.
    async fn remove_finalizer(&self, tenant: &Tenant) -> Result<Vec<String>> {
        for _ in 0..ATTEMPTS {
            let live = self.cluster.find_tenant(self.config, &tenant.key).await?;
            let Some(live) = live.filter(|live| live.uid == tenant.uid) else {
                return Ok(Vec::new());
            };
            match consent::writer(self.cluster).remove_finalizer(&live).await {
                Err(error) if process::answered(&error, 409) => continue,
                removed => unless_gone(removed).or_cannot("remove the finalizer")?,
            }
            return Ok(live.foreign_finalizers());
        }
        bail!("it keeps changing; release again")
    }

    /// A running controller writes the same objects, so each round plans from a fresh read.
    async fn leave_namespace(&self, tenant: &Tenant, name: &str) -> Result<()> {
        let mut held = None;
        for _ in 0..ATTEMPTS {
            let state = self.cluster.find_namespace(name).await?;
            let is_held = state.as_ref().is_some_and(|it| rules::holds(self.config, tenant, it));
            let retained = tenant.mark(self.config).as_retained();
            if is_held {
                held = state;
            } else if held.is_none() || state.and_then(|it| it.mark()) != Some(retained) {
                return Ok(());
            }
            // Until the mark changed, a controller could put access back. That is withdrawn too.
            let mut observed =
                ObservedNamespace { state: held.clone().map(Into::into), ..Default::default() };
            for kind in [ChildKind::RoleBinding, ChildKind::Role] {
                let objects = contents::objects(self.cluster, kind, name).await?;
                observed.objects.extend(objects.into_iter().map(|(object, _)| object.into()));
            }
            if held.as_ref().is_some_and(|it| it.origin().is_some()) {
                observed.secrets = copies::read(self.cluster, name, copies::credentials()).await?;
            }
            observed
                .secrets
                .extend(profile_contents::read_secrets(self.cluster, self.config, name).await?);
            observed.account = profile_contents::read_account(self.cluster, self.config, name)
                .await?
                .map(Into::into);
            let mut steps = plan_retention(self.config, tenant, name, &observed).steps;
            steps.retain(|step| is_held || step.task != Task::Release);
            let (Some(state), false) = (&held, steps.is_empty()) else { return Ok(()) };
            for step in steps {
                self.carry_out(state, step.action).await?;
            }
        }
        bail!("namespace {name} keeps changing, or access to it keeps coming back; release again")
    }

    /// A conflict is no error: the next round reads again.
    async fn carry_out(&self, namespace: &NamespaceState, action: NamespaceAction) -> Result<()> {
        let beyond_us =
            || anyhow!("namespace {} needs a step that only the controller takes", namespace.name);
        let (written, what) = match &action {
            NamespaceAction::Edit(edit) => (
                consent::writer(self.cluster).edit_namespace(namespace, edit).await.map(drop),
                format!("mark namespace {} as retained", namespace.name),
            ),
            NamespaceAction::Write(writes) => {
                let [ObjectWrite::Delete(object)] = &writes[..] else { return Err(beyond_us()) };
                let ObservedChild { kind, name, .. } = object;
                let role = format!("{}-restore", self.config.name);
                let what = format!("delete {kind} {name}, which takes the ClusterRole {role}");
                (consent::writer(self.cluster).delete_child(object).await, what)
            }
            NamespaceAction::DeleteSecret(copy) => (
                consent::writer(self.cluster).delete_secret(copy).await,
                format!("delete Secret {} in namespace {}", copy.name, namespace.name),
            ),
            NamespaceAction::SetPullSecrets(account, names) => (
                consent::writer(self.cluster).set_pull_secrets(account, names).await.map(drop),
                format!("edit ServiceAccount default in namespace {}", namespace.name),
            ),
            _ => return Err(beyond_us()),
        };
        match written {
            Err(error) if process::answered(&error, 409) => Ok(()),
            written => written.or_cannot(what),
        }
    }
}

fn outcome(tenant: &Tenant) -> &'static str {
    match (tenant.key.is_platform(), tenant.status.deletion) {
        (true, Some(DeletionStage::Purging)) => {
            "released; its purge had begun, and what that destroyed is gone"
        }
        _ => "released; all that it owns is retained",
    }
}

fn reason(tenant: &Tenant) -> &str {
    status::summary(&tenant.status).map_or("", |summary| &summary.reason)
}
