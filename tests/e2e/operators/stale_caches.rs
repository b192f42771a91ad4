//! A cache that cannot follow its resource counts as unknown, until it recovers by itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tenure_tests::proxy::{Before, Call, Faults, NoFaults, Proxy, System};
use tenure_tests::replica::Replica;
use tenure_tests::sandbox::Stage;
use tenure_tests::{Options, Sandbox, Site, private, unique};

use super::*;
use crate::objects::*;

/// Watches of the resource are refused. After a 410, the list that follows is never answered.
struct Unwatchable {
    resource: &'static str,
    status: u16,
    is_met: AtomicBool,
}

impl Faults for Unwatchable {
    fn before(&self, call: &Call) -> Before {
        if !call.operation.ends_with(&format!("/{}", self.resource)) {
            return Before::Pass;
        }
        match (call.is_watch(), self.status) {
            (true, status) => {
                self.is_met.store(true, Ordering::SeqCst);
                Before::Refuse(status)
            }
            (false, 410) if self.is_met.load(Ordering::SeqCst) => {
                Before::Stall(Duration::from_secs(3600))
            }
            (false, _) => Before::Pass,
        }
    }
}

/// The way from one of our binaries to the API server.
struct Link(Proxy);

impl Link {
    fn new(sandbox: &Sandbox, replica: &Replica) -> Self {
        let proxy = Proxy::new(&Site::temporary("proxy").unwrap());
        replica
            .set_apiserver_url(&proxy.http(System::Kubernetes, sandbox.cluster().url()).unwrap());
        Self(proxy)
    }

    fn refuse(&self, resource: &'static str, status: u16) {
        let fault = Arc::new(Unwatchable { resource, status, is_met: AtomicBool::new(false) });
        self.0.inject(fault.clone());
        self.0.break_connections();
        eventually("a watch to be refused", || {
            ensure!(fault.is_met.load(Ordering::SeqCst), "none was");
            Ok(())
        });
    }

    fn repair(&self) {
        self.0.inject(Arc::new(NoFaults));
        self.0.break_connections();
    }
}

#[test]
fn a_cache_that_cannot_follow_counts_as_unknown() {
    let sandbox = private(Options { stage: Stage::Installed, ..Options::default() });
    let controller = Link::new(&sandbox, sandbox.controller());
    let webhook = Link::new(&sandbox, sandbox.webhook());
    sandbox.release().start().unwrap();

    unknown_workloads_leave_access_as_it_is(&sandbox, &controller);
    with_unknown_profiles_access_is_only_taken_away(&sandbox, &controller);
    the_webhook_admits_nothing_by_a_stale_cache(&sandbox, &webhook);
}

fn unknown_workloads_leave_access_as_it_is(sandbox: &Sandbox, link: &Link) {
    let (home, _) = onboarded(&sandbox.kubectl, "stale");
    let inside = sandbox.kubectl.in_namespace(&home);
    inside.apply(reading("vault", "first"));
    expect_can(&operator(&sandbox.kubectl, &home), "get secret/first", true);

    for (status, had, wanted) in [(403, "first", "second"), (410, "second", "third")] {
        link.refuse("openbaoclusters", status);
        inside.apply(reading("vault", wanted));
        inside.run(format!("annotate nt home --overwrite wake={status}"));
        let unknown =
            inside.wait_condition("nt home", "SecretAccessReady", "False", "WorkloadsUnknown");
        assert!(text(&unknown["message"]).contains("openbaoclusters"), "{unknown}");
        expect_allowlist(&inside, READER, &[had]);

        link.repair();
        expect_allowlist(&inside, READER, &[wanted]);
        inside.wait_ready("nt home");
    }
}

fn owned_by(users: &[&str]) -> Value {
    json!({"owners": users.iter().map(|name| json!({"kind": "User", "name": name})).collect::<Vec<_>>()})
}

fn with_unknown_profiles_access_is_only_taken_away(sandbox: &Sandbox, link: &Link) {
    let admin = &sandbox.kubectl;
    let name = ready_tenant(admin, "stale", owned_by(&["alice", "carol"]));
    let user = |user| admin.as_user(user).in_namespace(&format!("tenant-{name}"));

    link.refuse("tenantprofiles", 500);
    admin.patch(format!("pt {name}"), json!({"spec": owned_by(&["bob", "carol"])})).allowed();
    expect_can(&user("alice"), "get secrets", false);
    eventually("the controller to say what it waits for", || {
        assert!(!user("bob").can("get secrets"), "bob was let in by a stale profile");
        let log = sandbox.controller().log();
        let says =
            |line: &str| line.contains(&name) && line.contains("cannot watch tenantprofiles");
        ensure!(log.lines().any(says), "it has not");
        Ok(())
    });
    assert!(!user("bob").can("get secrets") && user("carol").can("get secrets"));

    link.repair();
    expect_can(&user("bob"), "get secrets", true);
}

fn the_webhook_admits_nothing_by_a_stale_cache(sandbox: &Sandbox, link: &Link) {
    let admin = &sandbox.kubectl;
    let try_out = |spec| admin.feed("create --dry-run=server", tenant(&unique("new"), spec));
    admin.apply(profile("brief", json!({})));
    try_out(json!({"profile": "brief"})).allowed();

    link.refuse("tenantprofiles", 410);
    admin.run("delete tenantprofile brief");
    try_out(json!({"profile": "brief"})).denied("ProfileNotFound");
    let name = ready_tenant(admin, "stale", owned_by(&["alice", "carol"]));

    link.refuse("platformtenants", 403);
    try_out(json!({})).denied("try again").denied("cannot watch platformtenants");
    admin.patch(format!("pt {name}"), json!({"spec": owned_by(&["carol"])})).allowed();

    link.repair();
    eventually("new tenants to be admitted", || try_out(json!({})).result());
}
