//! Whether a tenant is suspended, how a namespace records that, and what it does to a pod.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    apps::v1::{DaemonSet, ReplicaSet, StatefulSet},
    batch::v1::{CronJob, Job},
    core::v1::ReplicationController,
};
use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject},
};
use serde_json::Value;

use crate::{
    api::{PlatformTenantSpec, stored_names},
    config::Config,
    names,
    namespace::NamespaceState,
    reason::Reason,
    tenant::Tenant,
};

/// How long before `suspendAt` the owners are warned, each with the words for it.
pub const NOTICES: [(SignedDuration, &str); 2] =
    [(SignedDuration::from_hours(24), "a day"), (SignedDuration::from_hours(7 * 24), "seven days")];

/// The longest that a pod is given to stop. Its author could otherwise ask for years.
pub const MAX_GRACE_SECONDS: u32 = 120;

impl PlatformTenantSpec {
    pub fn is_suspended(&self, now: Timestamp) -> bool {
        self.suspended || self.suspend_at.as_ref().is_some_and(|at| at.0 <= now)
    }

    /// When a tenant that is not suspended will be.
    pub fn suspension_due(&self, now: Timestamp) -> Option<Timestamp> {
        self.suspend_at.as_ref().map(|at| at.0).filter(|_| !self.is_suspended(now))
    }
}

impl Tenant {
    pub fn is_suspended(&self, now: Timestamp) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.is_suspended(now))
    }
}

/// The words of the latest of the [`NOTICES`] that has come.
pub fn notice(due: Timestamp, now: Timestamp) -> Option<&'static str> {
    NOTICES.iter().find(|(ahead, _)| due.duration_since(now) <= *ahead).map(|(_, words)| *words)
}

/// Whether a `Suspended` condition of this reason only tells of what is to come.
pub fn is_notice(reason: &str) -> bool {
    matches!(Reason::parse(reason), Some(Reason::SuspensionScheduled | Reason::SuspensionSoon))
}

/// For an author who may not expect what a `suspendAt` in the past does.
pub fn warning(old: Option<&Tenant>, new: &Tenant, now: Timestamp) -> Option<String> {
    let spec = new.spec.as_ref().ok().filter(|spec| !spec.suspended)?;
    let past = spec.suspend_at.as_ref().map(|at| at.0).filter(|at| *at <= now)?;
    let was = old.and_then(|old| old.spec.as_ref().ok());
    was.is_none_or(|was| was.suspended || was.suspend_at != spec.suspend_at).then(|| {
        format!("spec.suspendAt: {past} has passed, so the tenant is suspended; remove it, or move it, to let it run")
    })
}

/// The ValidatingAdmissionPolicy that refuses Pods and Jobs in a suspended namespace.
pub fn ban_policy(config: &Config) -> String {
    format!("{}-suspension", config.name)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SuspensionStage {
    /// Whoever writes a workload there is warned.
    Soon,
    /// Pods are refused, and the controller may delete them.
    Suspended,
    /// Pods are admitted again, and the controller may wake the workloads.
    Resuming,
}

stored_names!(SuspensionStage { Soon = "soon", Suspended = "suspended", Resuming = "resuming" });

impl NamespaceState {
    pub fn suspension(&self) -> Option<SuspensionStage> {
        let label = self.labels.get(names::SUSPENSION)?;
        SuspensionStage::VARIANTS.iter().copied().find(|stage| stage.as_str() == label)
    }

    pub fn suspension_time(&self) -> Option<Timestamp> {
        self.annotations.get(names::SUSPENSION_TIME)?.parse().ok()
    }
}

/// A pod that runs, or is about to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunningPod {
    pub name: String,
    pub uid: String,
    /// The kind of its controller. Without one, nothing makes it again.
    pub controller: Option<String>,
    /// The volumes whose contents go with it.
    pub scratch_volumes: Vec<String>,
    pub node: Option<String>,
    pub terminating: bool,
    /// How long it asks to be given, or has been given, to stop.
    pub grace_seconds: u32,
}

impl RunningPod {
    /// `None` for a pod that has ended, or was deleted before any node had it.
    pub fn read(pod: &DynamicObject) -> Option<Self> {
        let (meta, spec) = (&pod.metadata, &pod.data["spec"]);
        let (terminating, node) = (meta.deletion_timestamp.is_some(), spec["nodeName"].as_str());
        let has_ended =
            matches!(pod.data["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        if has_ended || (terminating && node.is_none()) {
            return None;
        }
        let asked = spec["terminationGracePeriodSeconds"].as_i64();
        let grace = meta.deletion_grace_period_seconds.or(asked).unwrap_or(30);
        let is_scratch = |it: &&Value| it.get("emptyDir").or(it.get("ephemeral")).is_some();
        let scratch = spec["volumes"].as_array().into_iter().flatten().filter(is_scratch);
        let controller = pod.owner_references().iter().find(|it| it.controller == Some(true));
        Some(Self {
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
            controller: controller.map(|it| it.kind.clone()),
            scratch_volumes: scratch.filter_map(|it| Some(it["name"].as_str()?.into())).collect(),
            node: node.map(String::from),
            terminating,
            grace_seconds: grace.max(0).try_into().unwrap_or(u32::MAX),
        })
    }

    /// The grace period to delete it with, unless it is going soon enough. With 0 the API server
    /// would forget it before its node had stopped it.
    pub fn deletion_grace(&self) -> Option<u32> {
        (!self.terminating || self.grace_seconds > MAX_GRACE_SECONDS)
            .then(|| self.grace_seconds.clamp(1, MAX_GRACE_SECONDS))
    }

    /// What a resume would not bring back, as words.
    pub fn losses(&self) -> Vec<String> {
        let whole = match self.controller.as_deref() {
            None => Some("is lost, since no controller makes it again"),
            Some("Job") => Some("loses its work, and counts as a failure of its Job"),
            Some(_) => None,
        };
        let volumes = self.scratch_volumes.iter();
        let volumes = volumes.map(|name| format!("loses the contents of volume {name}"));
        whole.map(String::from).into_iter().chain(volumes).collect()
    }
}

/// The kinds whose controllers wait longer each time that a Pod or a Job is refused.
pub fn kinds_to_wake() -> [ApiResource; 6] {
    [
        ApiResource::erase::<ReplicaSet>(&()),
        ApiResource::erase::<StatefulSet>(&()),
        ApiResource::erase::<DaemonSet>(&()),
        ApiResource::erase::<ReplicationController>(&()),
        ApiResource::erase::<Job>(&()),
        ApiResource::erase::<CronJob>(&()),
    ]
}

/// Whether one of those wants to run something, and has not been woken for the resume at `time`.
pub fn needs_waking(workload: &DynamicObject, time: &str) -> bool {
    let (spec, status) = (&workload.data["spec"], &workload.data["status"]);
    let has_ended = status["conditions"].as_array().into_iter().flatten().any(|it| {
        it["status"] == "True" && matches!(it["type"].as_str(), Some("Complete" | "Failed"))
    });
    spec["replicas"] != 0
        && spec["suspend"] != true
        && !has_ended
        && workload.annotations().get(names::RESUMED_AT).is_none_or(|woken| woken != time)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::platform_tenant;

    fn object(patch: Value) -> DynamicObject {
        let mut object = json!({"metadata": {"name": "a"}, "spec": {"nodeName": "n"}});
        json_patch::merge(&mut object, &patch);
        serde_json::from_value(object).unwrap()
    }

    #[test]
    fn a_date_suspends_from_its_very_second_and_gives_two_notices() {
        let due: Timestamp = "2027-03-01T00:00:00Z".parse().unwrap();
        let tenant = platform_tenant("acme", json!({"suspendAt": "2027-03-01T01:00:00+01:00"}));
        let before = |seconds| due - SignedDuration::from_secs(seconds);
        assert_eq!([1, 0].map(|it| tenant.is_suspended(before(it))), [false, true]);
        assert_eq!(
            [604_801, 604_800, 86_401, 86_400].map(|it| notice(due, before(it))),
            [None, Some("seven days"), Some("seven days"), Some("a day")]
        );
    }

    #[test]
    fn a_date_that_has_passed_draws_a_warning_when_it_begins_to_count() {
        let tenant = |spec| platform_tenant("acme", spec);
        let (past, now) = ("2020-01-01T00:00:00Z", "2027-01-01T00:00:00Z".parse().unwrap());
        let ended = tenant(json!({"suspendAt": past}));
        let warns = |old: Value, new: &Tenant| warning(Some(&tenant(old)), new, now).is_some();
        assert!(warning(None, &ended, now).unwrap().contains("2020-01-01T00:00:00Z has passed"));
        assert!(warns(json!({}), &ended));
        assert!(warns(json!({"suspended": true, "suspendAt": past}), &ended));
        assert!(!warns(json!({"suspendAt": past}), &ended));
        assert!(!warns(json!({}), &tenant(json!({"suspendAt": "2028-01-01T00:00:00Z"}))));
    }

    #[test]
    fn no_pod_can_ask_for_longer_than_the_limit_or_vanish_before_it_stops() {
        let grace = |patch| RunningPod::read(&object(patch)).unwrap().deletion_grace();
        let asking = |seconds: i64| json!({"spec": {"terminationGracePeriodSeconds": seconds}});
        assert_eq!([-1, 0, 45, i64::MAX].map(|it| grace(asking(it))), [1, 1, 45, 120].map(Some));
        let given = |seconds: i64| {
            json!({"metadata": {
                "deletionTimestamp": "2027-01-01T00:00:00Z", "deletionGracePeriodSeconds": seconds,
            }})
        };
        assert_eq!([120, 121].map(|it| grace(given(it))), [None, Some(120)]);
    }

    #[test]
    fn a_pod_that_has_ended_is_left_with_its_logs() {
        let runs = |phase| RunningPod::read(&object(json!({"status": {"phase": phase}}))).is_some();
        let phases = ["Pending", "Running", "Unknown", "Succeeded", "Failed"];
        assert_eq!(phases.map(runs), [true, true, true, false, false]);
    }

    #[test]
    fn losses_are_bare_pods_a_jobs_work_and_scratch_volumes() {
        let losses = |kind: Option<&str>, volumes| {
            let owner = json!({"apiVersion": "v1", "kind": kind, "name": "o", "uid": "", "controller": true});
            let owners = Vec::from_iter(kind.map(|_| owner));
            let pod =
                json!({"metadata": {"ownerReferences": owners}, "spec": {"volumes": volumes}});
            RunningPod::read(&object(pod)).unwrap().losses().join("; ")
        };
        let kept = json!([{"name": "data", "persistentVolumeClaim": {}}]);
        assert_eq!(losses(Some("StatefulSet"), kept), "");
        assert!(losses(None, json!([])).starts_with("is lost"));
        assert!(losses(Some("Job"), json!([])).ends_with("a failure of its Job"));
        let scratch = json!([{"name": "a", "emptyDir": {}}, {"name": "b", "ephemeral": {}}]);
        assert_eq!(
            losses(Some("ReplicaSet"), scratch),
            "loses the contents of volume a; loses the contents of volume b"
        );
    }

    #[test]
    fn only_a_workload_that_wants_pods_is_woken_and_only_once() {
        let woken = |time| json!({"metadata": {"annotations": {names::RESUMED_AT: time}}});
        for (patch, is_needed) in [
            (json!({"spec": {"replicas": 2}}), true),
            (json!({"spec": {"replicas": 0}}), false),
            (json!({"spec": {"suspend": true}}), false),
            (json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}), false),
            (woken("earlier"), true),
            (woken("now"), false),
        ] {
            assert_eq!(needs_waking(&object(patch.clone()), "now"), is_needed, "{patch}");
        }
    }
}
