//! No quota grows past the budget, whatever races and wherever the controller dies.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenure_tests::harness::Private;
use tenure_tests::kubectl::{condition, is_ready};
use tenure_tests::proxy::{After, Entry, Faults, Proxy, System};
use tenure_tests::sandbox::Stage;
use tenure_tests::{Options, Process, Site, eventually, items, private, text};

use super::{Team, ledger, request, run_pods};

/// Kills the controller once a write has been stored, and before it can know.
struct KillAtEachWrite {
    sandbox: Weak<Private>,
    kills: AtomicUsize,
}

impl Faults for KillAtEachWrite {
    fn after(&self, entry: &Entry) -> After {
        let Some(sandbox) = self.sandbox.upgrade().filter(|_| entry.succeeded) else {
            return After::Reply;
        };
        sandbox.controller().kill();
        self.kills.fetch_add(1, Ordering::SeqCst);
        After::LoseReply
    }
}

/// Starts the controller again each time that it has been killed, until `is_done`.
#[track_caller]
fn run_until(sandbox: &Private, what: &str, is_done: impl Fn() -> bool) {
    let (controller, deadline) = (sandbox.controller(), Instant::now() + Duration::from_secs(900));
    while !is_done() {
        assert!(Instant::now() < deadline, "waited for {what}");
        Process::start(controller).unwrap();
        eventually(what, || {
            anyhow::ensure!(!controller.is_running() || is_done(), "the controller writes nothing");
            Ok(())
        });
    }
}

#[test]
fn fifty_racing_requests_resizes_and_a_lowered_budget_never_let_a_quota_grow_past_it() {
    let site = Site::temporary("budget").unwrap();
    let policy = site.write("audit-policy.yaml", ledger::AUDIT_POLICY).unwrap();
    let apiserver_flags = vec![format!("--audit-policy-file={}", policy.display())];
    let options = Options { apiserver_flags, stage: Stage::Installed, ..Options::default() };
    let (sandbox, proxy) = (Arc::new(private(options)), Proxy::new(&site));
    let apiserver = proxy.http(System::Kubernetes, sandbox.cluster().url()).unwrap();
    sandbox.controller().set_apiserver_url(&apiserver);
    sandbox.release().start().unwrap();
    let admin = &sandbox.kubectl;
    let limits = json!({"namespaceRequests": {"max": 100, "maxQuotaPercent": 60}});
    let entry =
        |percent| json!({"additionalNamespaces": [{"name": "prod", "quotaPercent": percent}]});
    let team = Team::ready(admin, "raced", limits, entry(20));
    run_pods(&team.inside("prod"), 4);

    // The worst that a race can do is to get every request past admission.
    let unjudged = json!({"webhooks": [{"name": "requests.tenure.dev", "$patch": "delete"}]});
    admin.run(["patch", "validatingwebhookconfiguration", "tenure", "-p", &unjudged.to_string()]);
    eventually("the webhook to be skipped", || {
        team.owner
            .feed("create --dry-run=server", request("all", json!({"quotaPercent": 100})))
            .result()
    });
    let killer = Arc::new(KillAtEachWrite { sandbox: Arc::downgrade(&sandbox), kills: 0.into() });
    proxy.inject(killer.clone());
    let share = |pods: u32| json!({"quotaPercent": 10, "quota": {"hard": {"pods": pods}}});
    std::thread::scope(|threads| {
        for i in 0..50 {
            let (owner, request) = (&team.owner, request(&format!("r{i}"), share(2)));
            threads.spawn(move || owner.apply(request));
        }
    });
    let requests = || items(&team.owner.get("namespacerequests")["items"]).to_vec();
    let served = || Vec::from_iter(requests().into_iter().filter(is_ready));
    let is_settled = || {
        let is_told = |it: &Value| is_ready(it) || condition(it, "Ready")["reason"] == "OverBudget";
        let tenant = admin.get(&team.object);
        let is_current = !condition(&tenant, "Ready").is_null();
        is_current && tenant["status"]["grants"].is_null() && requests().iter().all(is_told)
    };
    run_until(&sandbox, "an answer to every request", is_settled);
    let first = served();
    assert_eq!(first.len(), 6, "60% of the budget is six shares");

    // One grows into what another frees, as a third is destroyed. The budget drops between a
    // grant and its write.
    let name = |i: usize| format!("namespacerequest {}", text(&first[i]["metadata"]["name"]));
    sandbox.controller().kill();
    team.owner.patch(name(0), json!({"spec": share(3)})).allowed();
    team.owner.patch(name(1), json!({"spec": share(1)})).allowed();
    team.owner.run(format!("delete {} --wait=false", name(2)));
    team.try_edit(entry(30)).allowed();
    run_until(&sandbox, "a grant", || !admin.get(&team.object)["status"]["grants"].is_null());
    let budget =
        |pods, gpus| json!({"quota": {"hard": {"pods": pods, "requests.nvidia.com/gpu": gpus}}});
    team.try_edit(budget(10, 10)).allowed();
    run_until(&sandbox, "the lower budget", is_settled);
    assert!(served().len() < 6);

    team.try_edit(budget(20, 10)).allowed();
    run_until(&sandbox, "the budget to be shared out again", || {
        let listed = items(&admin.get(&team.object)["status"]["namespaces"]).to_vec();
        let pods = listed.iter().map(|it| text(&it["quota"]["hard"]["pods"]).parse().unwrap_or(0));
        pods.sum::<u32>() == 20 && is_settled() && served().len() == 6
    });
    team.expect_pods("prod", 6);

    let growths = ledger::check(&ledger::stored_objects(sandbox.dir()).unwrap()).unwrap();
    let kills = killer.kills.load(Ordering::SeqCst);
    println!("{growths} quotas grew, and the controller was killed {kills} times");
    assert!(
        growths >= 10 && kills >= 100,
        "{growths} growths and {kills} kills are too few to tell"
    );
}
