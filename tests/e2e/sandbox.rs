//! The sandbox itself: what the other tests rely on.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::ensure;
use tenure_tests::sandbox::Stage;
use tenure_tests::{Options, Program, Site, eventually, private};

#[test]
fn the_control_plane_enforces_rbac_audits_writes_and_survives_a_restart() {
    let sandbox = private(Options { stage: Stage::Cluster, ..Options::default() });
    let admin = &sandbox.kubectl;
    admin.run("create namespace team-a");
    admin.run("-n team-a create rolebinding alice --clusterrole=edit --user=alice");
    let alice = admin.as_user("alice");
    eventually("the binding to work", || alice.try_run("-n team-a create configmap kept"));
    alice.attempt("-n default create configmap refused").denied("forbidden");
    eventually("the refusal to be audited", || {
        let writes = sandbox.audit();
        let refused = |w: &&tenure_tests::audit::Write| w.resource == "configmaps" && w.code == 403;
        ensure!(writes.iter().filter(refused).count() > 0, "{writes:?}");
        Ok(())
    });

    sandbox.cluster().restart_apiserver().unwrap();
    assert!(admin.exists("-n team-a configmap kept"));
    admin.run("delete namespace team-a --wait=false");
    admin.wait_gone("namespace team-a");
}

#[test]
fn sites_never_share_a_port() {
    let sites = [(); 3].map(|()| Site::temporary("ports").unwrap());
    let ports = (0..120).map(|n| sites[n % 3].port().unwrap());
    assert_eq!(ports.collect::<std::collections::BTreeSet<_>>().len(), 120);
}

/// Runs this same test in a second process, which starts a service and is then killed.
#[test]
fn no_process_outlives_a_killed_test() {
    const ROLE: &str = "TENURE_TEST_VICTIM";
    if std::env::var_os(ROLE).is_some() {
        let site = Site::temporary("victim").unwrap();
        let service = site.spawn("idle", Program::new("sleep").arg("600")).unwrap();
        println!("\npid={}", service.pid().unwrap());
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args(["no_process_outlives_a_killed_test", "--nocapture"])
        .env(ROLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = BufReader::new(victim.stdout.take().unwrap())
        .lines()
        .find_map(|line| Some(line.ok()?.strip_prefix("pid=")?.to_owned()))
        .unwrap();
    // Empty for a zombie too, which an init that does not reap would leave.
    let running = || std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|c| !c.is_empty());
    eventually("the service to start", || {
        ensure!(running(), "{pid} does not run");
        Ok(())
    });

    victim.kill().unwrap();
    victim.wait().unwrap();
    eventually("the service to end", || {
        ensure!(!running(), "{pid} still runs");
        Ok(())
    });
}
