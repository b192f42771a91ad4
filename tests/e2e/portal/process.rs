//! The portal as a process: its limits, its metrics, its stop, and life without a registry.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::ensure;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tenure_tests::{eventually, text};

use super::client::call;
use super::world_alone;

#[test]
fn it_limits_each_person_stops_gracefully_and_is_read_only_without_a_registry() {
    let Some(world) = world_alone() else { return };
    let (portal, admin, other) = (&world.portal, world.admin(), &world.tenants.other);
    let page = call("GET", &format!("{}/tenants/{other}", world.url), &[], &Value::Null);
    assert!(
        page.text.contains("<script")
            && page.header("content-security-policy").contains("default-src 'self'"),
        "{page:?}"
    );
    let metrics = portal.metrics().unwrap();
    assert!(
        metrics.count(
            r#"tenure_portal_request_duration_seconds_count{code="200",route="/api/v1/status"}"#
        ) > 0.0
    );
    assert_eq!(metrics.get(r#"tenure_portal_service_up{service="temporal"}"#), Some(1.0));
    assert!(world.worker.metrics().unwrap().get("tenure_lifecycle_retries_total").is_some());
    let (token, url) =
        (world.access_token(&world.people.admin).unwrap(), world.registry.url_at(1).unwrap());
    let password = url::Url::parse(&url).unwrap().password().unwrap().to_owned();
    for told in [portal.log(), world.worker.log(), metrics.0] {
        assert!(
            [&*password, &world.clients.secret, "eyJ"].iter().all(|secret| !told.contains(secret))
        );
    }

    portal.stop().unwrap();
    portal.set_args(&["--registry-url=", "--requests-per-minute=6", "--drain-seconds=3"]);
    portal.start().unwrap();
    portal.set_args(&[] as &[&str]);
    assert!(text(&admin.view(other)["readOnly"]).contains("no registry"));
    let person = json!({"account": world.people.outsider.username, "role": "Member"});
    admin
        .post("/tenants", json!({"name": "unwritten", "spec": {}}))
        .refused("ReadOnly", "no registry");
    admin.post(&format!("/tenants/{other}/people"), person).refused("ReadOnly", "no registry");

    let hasty = world.client(&world.people.outsider);
    hasty.get("/me").expect(200);
    let limited = (0..100).map(|_| hasty.get("/me")).find(|answer| answer.status != 200).unwrap();
    assert_eq!(limited.header("retry-after"), "5");
    limited.refused("TooManyRequests", "6 requests a minute");
    admin.get("/me").expect(200);

    // Half a request is in flight when the stop begins.
    let mut stream = TcpStream::connect(("127.0.0.1", portal.listen_port())).unwrap();
    write!(stream, "GET /api/v1/status HTTP/1.1\r\nhost: portal\r\nauthorization: Bearer {token}\r\ncontent-length: 2\r\n\r\n{{").unwrap();
    portal.signal(Signal::SIGTERM);
    eventually("the portal to be unready", || {
        ensure!(portal.probe("/readyz").is_err());
        Ok(())
    });
    let mut answer = String::new();
    stream.write_all(b"}").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("NotConfigured"), "{answer}");
    assert!(
        eventually("the portal to exit", || portal.exit_status().ok_or(anyhow::anyhow!("it runs")))
            .success()
    );
    portal.start().unwrap();
}
