//! Two webhook replicas and the CA that they share.

use anyhow::ensure;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::json;
use tenure_tests::kubectl::secret_value;
use tenure_tests::{Options, Sandbox, eventually, items, private};

use super::CONFIGURATIONS;
use super::traffic::{Traffic, served};

const SECRET: &str = "-n tenure-system secret tenure-ca";

#[test]
fn replicas_share_one_ca_and_no_rotation_or_restart_fails_a_request() {
    let sandbox = private(Options {
        webhooks: 2,
        webhook_args: vec!["--certificate-lifetime=45".into()],
        ..Options::default()
    });
    let (k, replicas) = (&sandbox.kubectl, &sandbox.release().webhooks);

    // The harness started both at once.
    let first = all_serve_from_a_ca_other_than(&sandbox, &[]);
    assert_eq!(sandbox.webhook_ca().unwrap(), first);
    let bundle = &k.get([CONFIGURATIONS[0], "tenure"])["webhooks"][0]["clientConfig"]["caBundle"];
    for kind in CONFIGURATIONS {
        for webhook in items(&k.get([kind, "tenure"])["webhooks"]) {
            assert_eq!(&webhook["clientConfig"]["caBundle"], bundle, "{}", webhook["name"]);
        }
    }
    let writes = || {
        let writes = sandbox.tenure_writes().into_iter();
        writes.filter(|write| write.user == sandbox.account("webhook")).collect::<Vec<_>>()
    };
    let converged = writes();

    let traffic = Traffic::start(&sandbox);
    let leaf = || served(&sandbox, replicas[0].listen_port(), &first);
    let old_leaf = leaf().unwrap();
    replicas[1].restart().unwrap();
    traffic.survived("a restart");
    eventually("a new leaf", || {
        ensure!(leaf()? != old_leaf, "the leaf is the same");
        Ok(())
    });
    traffic.survived("a leaf's renewal");
    replicas[0].restart().unwrap();
    traffic.survived("the other restart");
    assert_eq!(writes(), converged, "neither a restart nor a renewal needs a write");

    // The replicas take up this successor, find it old, and go through a rotation of their own.
    let (old_certificate, old_key) = ca_two_thirds_through_its_life();
    let successor = json!({"stringData": {"next.crt": old_certificate, "next.key": old_key}});
    k.patch(SECRET, successor).allowed();
    let rotated = all_serve_from_a_ca_other_than(&sandbox, &[&first, &old_certificate]);
    traffic.survived("the CA's rotation");
    assert_eq!(sandbox.webhook_ca().unwrap(), [&*first, &old_certificate, &rotated].concat());

    k.run(format!("delete {SECRET}"));
    let fresh = all_serve_from_a_ca_other_than(&sandbox, &[&rotated]);
    traffic.survived("the loss of the Secret");

    k.patch(SECRET, json!({"data": {"previous.crt": null, "previous.until": null}})).allowed();
    eventually("the replaced CAs to lose their trust", || {
        ensure!(sandbox.webhook_ca()? == fresh, "more is trusted");
        Ok(())
    });
    traffic.survived("the end of the overlap");
}

/// Gives the CA, once it alone verifies every replica.
fn all_serve_from_a_ca_other_than(sandbox: &Sandbox, earlier: &[&str]) -> String {
    eventually("every replica to serve from the Secret's CA", || {
        let ca = secret_value(&sandbox.kubectl.try_get(SECRET)?, "ca.crt")?;
        ensure!(!earlier.contains(&ca.as_str()), "the CA has not changed");
        for replica in &sandbox.release().webhooks {
            served(sandbox, replica.listen_port(), &ca)?;
        }
        Ok(ca)
    })
}

fn ca_two_thirds_through_its_life() -> (String, String) {
    let year = i32::from(jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).year());
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_before = rcgen::date_time_ymd(year - 10, 1, 1);
    params.not_after = rcgen::date_time_ymd(year + 2, 1, 1);
    let key = KeyPair::generate().unwrap();
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}
