//! The CA Secret of each release opens whole, at every point of a rotation.
//!
//! A fixture holds only the Secret's shape. Keys are made here, without the crate's own generator,
//! so that a change to that cannot hide a change to the reader.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::Value;

use crate::{
    authority::Authority,
    keyring::{Change, Keyring},
};

const SHAPES: &[&str] = &[include_str!("../../tests/fixtures/51367e6/ca-secret.json")];
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// A certificate and its key, as PEM.
fn authority(shape: &Value, now: Timestamp) -> (String, String) {
    assert_eq!(shape["curve"], "P-384");
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params.not_before = time::OffsetDateTime::from_unix_timestamp(now.as_second()).unwrap();
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

fn labels(pem: &str) -> Vec<&str> {
    pem.lines().filter_map(|line| line.strip_prefix("-----BEGIN ")?.strip_suffix("-----")).collect()
}

fn secret(shape: &Value, now: Timestamp) -> BTreeMap<String, String> {
    let mut made = BTreeMap::new();
    let entry = |(key, shape): (&String, &Value)| {
        if let Some(text) = shape.as_str() {
            return (key.clone(), text.to_owned());
        }
        let (name, ending) = key.split_once('.').unwrap();
        let pair = made.entry(name.to_owned()).or_insert_with(|| authority(shape, now));
        let blocks = shape["pem"].as_array().unwrap();
        let mut pem = if ending == "key" { pair.1.clone() } else { pair.0.clone() };
        pem.extend(blocks[1..].iter().map(|_| authority(shape, now).0));
        assert_eq!(labels(&pem), *blocks, "{key}");
        (key.clone(), pem)
    };
    shape.as_object().unwrap().iter().map(entry).collect()
}

#[test]
fn a_released_secret_opens_whole_and_its_rotation_goes_on() {
    let now = Timestamp::now();
    for shapes in SHAPES {
        let shapes: BTreeMap<String, Value> = serde_json::from_str(shapes).unwrap();
        assert_eq!(Vec::from_iter(shapes.keys()), ["promoted", "staged", "staged-again", "steady"]);
        for (moment, shape) in shapes {
            let data = secret(&shape["data"], now);
            let keyring = Keyring::decode(&data).unwrap().unwrap();
            let present = |(key, value): (&str, Option<String>)| Some((key.to_owned(), value?));
            let rewritten: BTreeMap<_, _> =
                keyring.encode().into_iter().filter_map(present).collect();
            assert!(rewritten == data, "{moment} is not written back as it was");

            let trusted = ["previous.crt", "ca.crt", "next.crt"].map(|key| data.get(key).cloned());
            assert_eq!(keyring.bundle(), String::from_iter(trusted.into_iter().flatten()));
            keyring.current.issue(&["webhook.svc".into()], now, CENTURY).unwrap();

            let until = data.get("previous.until").map(|until| until.parse().unwrap());
            let expected = match data.contains_key("next.crt") {
                true => Some(Change::Promote),
                false => until.map(|_| Change::Retire),
            };
            assert_eq!(keyring.due(until.unwrap_or(now), CENTURY, true), expected, "{moment}");
        }
    }
}

/// After a rollback, the release has to read what today's code made.
#[test]
fn a_new_ca_is_stored_in_the_released_form() {
    let made = Authority::generate(Timestamp::now(), CENTURY).unwrap();
    for shapes in SHAPES {
        let released = &serde_json::from_str::<Value>(shapes).unwrap()["steady"]["data"];
        for (key, pem) in [("ca.crt", &made.certificate), ("ca.key", &made.key)] {
            assert_eq!(labels(pem), *released[key]["pem"].as_array().unwrap());
        }
    }
}
