//! Both binaries, listening where their Deployments say, under each IPv6 setting of a host.
//! The node's kernel has no IPv6 at all, which is the remaining case.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use tenure_tests::ca::{http_client, http_get};
use tenure_tests::sandbox::Stage;
use tenure_tests::{Options, Sandbox, block_on, items, private, text};

use crate::network_namespace::isolated;

const IPV4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const IPV6: IpAddr = IpAddr::V6(Ipv6Addr::LOCALHOST);
const PORTS: [u16; 3] = [8443, 8080, 8081];

#[test]
fn both_deployments_serve_each_family_that_the_host_has() {
    isolated(|| Ok(()), serve_under_each_setting);
}

fn serve_under_each_setting() {
    let [port, webhook, controller] = PORTS;
    let values = serde_json::json!({
        "webhook": {"port": port, "metricsPort": webhook, "drainSeconds": 0},
        "controller": {"metricsPort": controller},
    });
    let sandbox = private(Options { values, stage: Stage::Installed, ..Options::default() });
    keep_the_deployments_addresses(&sandbox);
    // These belong to the network namespace.
    let set = |name, value| std::fs::write(format!("/proc/sys/net/ipv6/{name}"), value).unwrap();
    for (only_ipv6, no_ipv6, families) in
        [("0", "0", &[IPV4, IPV6][..]), ("1", "0", &[IPV4, IPV6]), ("0", "1", &[IPV4])]
    {
        eprintln!("bindv6only={only_ipv6}, disable_ipv6={no_ipv6}");
        set("bindv6only", only_ipv6);
        set("conf/all/disable_ipv6", no_ipv6);
        sandbox.release().replicas().for_each(|replica| replica.launch().unwrap());
        families.iter().for_each(|&address| assert_served_at(&sandbox, address));
        sandbox.release().replicas().for_each(|replica| replica.stop().unwrap());
    }
}

/// The sandbox would move them to IPv4's loopback.
fn keep_the_deployments_addresses(sandbox: &Sandbox) {
    for (name, replica) in [("webhook", sandbox.webhook()), ("controller", sandbox.controller())] {
        let deployment = sandbox.kubectl.get(format!("-n tenure-system deployment tenure-{name}"));
        let args = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
        let addresses = args.iter().map(text).filter(|arg| arg.contains("-addr="));
        replica.set_args(&addresses.collect::<Vec<_>>());
    }
}

fn assert_served_at(sandbox: &Sandbox, address: IpAddr) {
    let [admission, webhook, controller] = PORTS.map(|port| SocketAddr::new(address, port));
    for (replica, probes) in [(sandbox.webhook(), webhook), (sandbox.controller(), controller)] {
        // Once it is ready over IPv4, a refusal over IPv6 is final.
        replica
            .wait_until(|| http_get(&format!("http://{IPV4}:{}/readyz", probes.port())))
            .unwrap();
        assert_eq!(http_get(&format!("http://{probes}/readyz")).unwrap(), "ok\n");
    }
    let host = sandbox.webhook_host();
    let client = http_client(&sandbox.webhook_ca().unwrap()).unwrap().resolve(&host, admission);
    let url = format!("https://{host}:{}/validate", admission.port());
    let answer = block_on(async { client.build()?.get(url).send().await }).unwrap();
    assert_eq!(answer.status(), http::StatusCode::METHOD_NOT_ALLOWED, "at {admission}");
}
