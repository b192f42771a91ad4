//! Each stated limit, just under and just over, and reviews that no API server would send.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use tenure_tests::{Options, Sandbox, block_on, private, shared, text, unique};

use crate::objects::*;

const MEMORY_CAP: u64 = 256 << 20;
const MAX_BODY: usize = 4 << 20;

#[test]
fn lists_are_bounded_exactly() {
    let with =
        |spec| shared().kubectl.feed("create --dry-run=server", tenant(&unique("limit"), spec));
    let owners = |count| json!({"owners": (0..count).map(|i| json!({"kind": "User", "name": format!("u{i}")})).collect::<Vec<_>>()});
    let buckets = |count| json!({"storage": {"buckets": (0..count).map(|i| json!({"name": format!("b{i}")})).collect::<Vec<_>>()}});
    with(owners(256)).allowed();
    with(owners(257)).denied("must have at most 256 items");
    with(buckets(32)).allowed();
    with(buckets(33)).denied("must have at most 32 items");
}

#[test]
fn the_webhook_survives_anything_under_a_memory_cap() {
    let sandbox = private(Options::default());
    for component in ["webhook", "controller"] {
        let pid = std::fs::read_to_string(sandbox.dir().join(format!("{component}.pid"))).unwrap();
        let capped = Command::new("prlimit")
            .args(["--pid", pid.trim(), &format!("--data={MEMORY_CAP}")])
            .status();
        assert!(capped.unwrap().success());
    }
    requests_are_bounded(&sandbox);
    slow_clients_are_cut_off(&sandbox);
    a_malformed_object_is_denied_with_its_uid(&sandbox);
    any_review_is_answered(&sandbox);
    an_allowlist_is_bounded(&sandbox);
    ready_tenant(&sandbox.kubectl, "survivor", json!({}));
}

fn review(object: Value) -> Value {
    let kind = json!({"group": "tenure.dev", "version": "v1alpha1", "kind": "PlatformTenant"});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {"uid": "the-uid", "kind": kind, "operation": "CREATE", "object": object}})
}

fn requests_are_bounded(sandbox: &Sandbox) {
    let padded = |padding: &str| {
        review(tenant("padded", json!({"x": "PADDING"})))
            .to_string()
            .replace("\"PADDING\"", padding)
    };
    let sized = |bytes: usize| padded(&format!("\"{}\"", "a".repeat(bytes - padded("\"\"").len())));
    // The review itself is four levels deep.
    let nested = |depth: usize| padded(&("[".repeat(depth - 4) + &"]".repeat(depth - 4)));
    let dense = |values: usize| padded(&format!("[{}]", vec![r#"{"a":0}"#; values / 2].join(",")));
    for (body, status, says) in [
        (sized(MAX_BODY), 200, "\"allowed\":true"),
        (nested(127), 200, "\"allowed\":true"),
        (nested(128), 400, "recursion limit exceeded"),
        (dense(49_950), 200, "\"allowed\":true"),
        (dense(50_000), 413, "over 50000 JSON values"),
        ("<xml/>".into(), 400, "not an AdmissionReview"),
        ("{}".into(), 400, "request.uid is missing"),
    ] {
        for path in ["/mutate", "/validate"] {
            let (answered, answer) = sandbox.post_to_webhook(path, body.clone()).unwrap();
            assert!(
                answered == status && answer.contains(says),
                "{path}, expecting {says}: {answered} {answer}"
            );
        }
    }
    // Announced and not sent: the refusal does not wait for it.
    let (status, answer) = announce(sandbox, MAX_BODY + 1);
    assert!(status == 413 && answer.contains("over 4194304 bytes"), "{status} {answer}");

    let heavy = dense(49_950);
    std::thread::scope(|scope| {
        let posts =
            [(); 16].map(|()| scope.spawn(|| sandbox.post_to_webhook("/mutate", heavy.clone())));
        // Those that wait too long for their turn are refused, and may be cut off while they send.
        let answers: Vec<_> = posts
            .into_iter()
            .filter_map(|post| post.join().unwrap().ok())
            .map(|(status, _)| status)
            .collect();
        assert!(
            answers.contains(&200) && answers.iter().all(|status| [200, 408].contains(status)),
            "{answers:?}"
        );
    });
}

/// Promises a body and sends none of it.
fn announce(sandbox: &Sandbox, length: usize) -> (u16, String) {
    let (client, url) = sandbox.webhook_client().unwrap();
    let never = http_body_util::StreamBody::new(futures::stream::pending::<
        std::io::Result<hyper::body::Frame<bytes::Bytes>>,
    >());
    let request = client
        .post(url + "/validate")
        .header("content-length", length)
        .body(reqwest::Body::wrap(never));
    block_on(async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

fn slow_clients_are_cut_off(sandbox: &Sandbox) {
    let mut half_a_handshake =
        TcpStream::connect((Ipv4Addr::LOCALHOST, sandbox.addresses.webhook_port)).unwrap();
    half_a_handshake.write_all(&[0x16]).unwrap();
    let (status, answer) = announce(sandbox, 100);
    assert!(status == 408 && answer.contains("within 5s"), "{status} {answer}");
    half_a_handshake.set_read_timeout(Some(std::time::Duration::from_secs(100))).unwrap();
    assert_eq!(half_a_handshake.read(&mut [0]).unwrap(), 0);
}

fn answer(sandbox: &Sandbox, path: &str, review: &Value) -> Value {
    let (status, body) = sandbox.post_to_webhook(path, review.to_string()).unwrap();
    assert_eq!(status, 200, "{body}");
    let response = serde_json::from_str::<Value>(&body).unwrap()["response"].take();
    assert_eq!(response["uid"], "the-uid");
    response
}

fn a_malformed_object_is_denied_with_its_uid(sandbox: &Sandbox) {
    for path in ["/mutate", "/validate"] {
        for (object, says) in [
            (
                tenant("bad", json!({"owners": [{"kind": "User", "name": 7}]})),
                r#"spec.owners[0].name: "7" cannot be read"#,
            ),
            (json!({"metadata": {"name": ["bad"]}}), "request.object.metadata.name"),
        ] {
            let response = answer(sandbox, path, &review(object));
            assert!(
                response["allowed"] == false && text(&response["status"]["message"]).contains(says),
                "{response}"
            );
        }
        assert_eq!(answer(sandbox, path, &review(tenant("good", json!({}))))["allowed"], true);
    }
}

fn any_review_is_answered(sandbox: &Sandbox) {
    let key = "slug|namespace|targetNamespace|profile|quota|hard|limitRange|limits|type|max|cpu|owners|adopt|tls|mode|unseal|name|rules|subjects|verbs";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<f64>().prop_map(Value::from),
        "Container|Namespace|[a-zé/?#%. -]{0,8}".prop_map(Value::from)
    ];
    let value = leaf.prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(key, inner, 0..4).prop_map(|map| json!(map)),
        ]
    });
    let object = prop::option::weighted(
        0.8,
        ("|openbao-operator-tenant-secrets-reader|[a-z/?%]{1,6}", value),
    );
    let kind = prop::sample::select(vec![
        ("tenure.dev", "PlatformTenant"),
        ("tenure.dev", "NamespaceTenant"),
        ("openbao.org", "OpenBaoTenant"),
        ("openbao.org", "OpenBaoCluster"),
        ("rbac.authorization.k8s.io", "Role"),
    ]);
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        cases: 200,
        failure_persistence: None,
        ..Config::default()
    };
    let run = TestRunner::new(config).run(&(kind, object.clone(), object, any::<bool>()), |((group, kind), new, old, mutate)| {
        let object = |parts: Option<(String, Value)>| {
            json!(parts.map(|(name, value)| json!({"metadata": {"name": name, "namespace": name}, "spec": value, "rules": value})))
        };
        let mut review = review(object(new));
        review["request"]["oldObject"] = object(old);
        review["request"]["kind"] = json!({"group": group, "version": "v1alpha1", "kind": kind});
        let response = answer(sandbox, if mutate { "/mutate" } else { "/validate" }, &review);
        prop_assert!(response["allowed"] == true || response["status"]["message"].is_string());
        Ok(())
    });
    run.unwrap();
}

fn an_allowlist_is_bounded(sandbox: &Sandbox) {
    let admin = &sandbox.kubectl;
    let name = ready_tenant(admin, "long-list", json!({}));
    let (object, inside) = (format!("pt {name}"), admin.in_namespace(&format!("tenant-{name}")));
    // Each cluster also has four derived names, on the other list.
    let pulling = |name: &str, count: usize| {
        let secrets: Vec<_> = (0..count).map(|i| json!({"name": format!("{name}-{i}")})).collect();
        let verification =
            json!({"enabled": true, "failurePolicy": "Block", "imagePullSecrets": secrets});
        crate::operators::cluster(name, json!({"imageVerification": verification}))
    };
    let reads = |role: &Value| role["rules"][0]["resourceNames"].as_array().map(Vec::len);
    let reader = "role openbao-operator-tenant-secrets-reader";

    inside
        .feed("create --dry-run=server", pulling("over", 97))
        .warned("it names 101 Secrets, and the limit is 100");
    inside
        .feed(
            "create",
            list((0..6).map(|i| pulling(&format!("a{i}"), if i < 5 { 96 } else { 20 }))),
        )
        .allowed();
    inside.wait_until(reader, "500 names", |role| reads(role) == Some(500));
    admin.wait_ready(&object);

    inside.apply(pulling("b", 1));
    let full = admin.wait_condition(&object, "SecretAccessReady", "False", "WorkloadFailed");
    assert_eq!(full["message"], "OpenBaoCluster/b: the allowlist would exceed 500 Secrets");
    inside.run("delete openbaocluster a0");
    inside.wait_until(reader, "room for b", |role| reads(role) == Some(405));
}
