use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    fixtures::{input, manifest, seeded},
    validate::validate,
};

const HEAD: &str =
    "apiVersion: tenure.dev/v1alpha1\nkind: PlatformTenant\nmetadata: {name: acme}\n";

fn complaints(text: impl AsRef<[u8]>) -> String {
    let problems = input(text).problems;
    problems.iter().map(|it| format!("{}: {}\n", it.place(), it.message)).collect()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let spec = json!({"displayName": "Açme", "quota": {"hard": {"pods": 40, "cpu": 0.5}}});
    let expected = manifest("PlatformTenant", "acme", spec);
    let clean =
        format!("{HEAD}spec:\n  displayName: Açme\n  quota:\n    hard: {{pods: 40, cpu: 0.5}}\n");
    let other = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        clean.clone(),
        clean.replace('\n', "\r\n"),
        clean.replace("40", "40.0"),
        format!("\u{feff}{clean}"),
        format!("---\n# nothing\n---\n---\n{clean}  storage:\n---\n"),
        format!("{other}---\n{clean}status: {{phase: Ready}}\n"),
        format!("\u{feff}{expected:#}").replace("  ", "\t"),
        json!({"apiVersion": "v1", "kind": "List", "items": [expected]}).to_string(),
    ];
    for bytes in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        let read = input(&bytes);
        assert!(read.problems.is_empty(), "{:?}", read.problems);
        let objects: Vec<_> = read.manifests.iter().map(|it| json!(it.object)).collect();
        assert_eq!(objects, std::slice::from_ref(&expected), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_mistake_is_named_with_its_place_and_remedy() {
    assert_eq!(
        complaints(format!("apiVersion: v1\nkind: Pod\n---\n{HEAD}spec: {{displayname: A}}")),
        "t.yaml:4: document 2, PlatformTenant acme: spec.displayname: \"displayname\" is not a field \
         of a PlatformTenant; write displayName (UnknownField)\n"
    );
    for (text, expected) in [
        (
            format!("{HEAD}spec: {{owners: [{{kind: Group}}]}}"),
            "spec.owners[0].name: \"\" is missing",
        ),
        (format!("{HEAD}spec: {{displayName: no}}"), "put it in quotes"),
        (format!("{HEAD}spec: {{podSecurity: strict}}"), "use one of unmanaged, privileged"),
        (format!("{HEAD}spec: {{namespaceMetadata: {{labels: {{a.b/c: 1}}}}}}"), "labels[a.b/c]"),
        (format!("{HEAD}owners: []"), "check its indentation"),
        (format!("{HEAD}spec: {{}}\nspec: {{}}"), "t.yaml:5: document 1: is not valid YAML"),
        (HEAD.replace("v1alpha1", "v1"), "write tenure.dev/v1alpha1"),
        (HEAD.replace("tenure.dev", "tenrue.dev"), "write tenure.dev/v1alpha1"),
        (HEAD.replace("tenure.dev", "tenure"), "write tenure.dev/v1alpha1"),
        (HEAD.replace("tenure.dev", "platform.tenure.dev"), "write tenure.dev/v1alpha1"),
        (format!("{HEAD}spec: {{storage: {{bukets: }}}}"), "write buckets"),
        (HEAD.replace("PlatformTenant", "Platformtenant"), "not one of Tenure's kinds"),
        (HEAD.replace("{name: acme}", "{}"), "metadata.name: \"\" is missing"),
        (HEAD.replace("acme", "acme, uid: 1"), "metadata cannot be read"),
        ("kind: List\nitmes: []".into(), "put them under items"),
        ("- 1".into(), "is not a map of fields"),
    ] {
        let said = complaints(&text);
        assert!(said.contains(expected), "{text}\ngave: {said}");
    }
}

#[test]
fn a_profile_answers_to_its_rules() {
    let profile = |pods| {
        let spec = json!({"quota": {"hard": {"pods": pods}}, "quotaCeiling": {"pods": "1k"}});
        complaints(manifest("TenantProfile", "p", spec).to_string())
    };
    assert_eq!(profile(1000), "");
    let said = r#"spec.quota.hard[pods]: "1001" is above its quotaCeiling of 1k"#;
    assert!(profile(1001).contains(said), "{}", profile(1001));
}

#[test]
fn a_syntax_error_does_not_quote_a_secret() {
    let said = complaints("kind: Secret\nstringData:\n  password: hunter2\n bad: [");
    assert!(said.contains("t.yaml:4") && !said.contains("hunter2"), "{said}");
}

#[test]
fn in_a_directory_only_what_is_not_meant_as_a_manifest_is_skipped() {
    let found = |bytes: &[u8]| {
        let mut input = Input::default();
        let skipped = input.add_found(Path::new("t.yaml"), bytes, Placement::default());
        (skipped, !input.problems.is_empty())
    };
    for other in [
        &b""[..],
        b"- {op: add, path: /x, value: {kind: PlatformTenant}}",
        b"kind: Kustomization\nresources: [a.yaml]",
        b"tenants: [{kind: PlatformTenant}]\ndomain: tenure.dev",
        b"{\n  // A comment\n  \"compilerOptions\": [}",
        b"name: caf\xe9",
    ] {
        assert_eq!(
            found(other),
            (Some(SkipReason::NotAManifest), false),
            "{}",
            other.escape_ascii()
        );
        assert!(other.is_empty() || !input(other).problems.is_empty(), "{}", other.escape_ascii());
    }
    assert_eq!(found(HEAD.as_bytes()), (None, false));
    for mistaken in [
        "kind: PlatformTenant".into(),
        "Kind: platformtenat".into(),
        "apiversion: tenure.dev/v1alpha1".into(),
        "metadata: {name: acme}\nspec: {}".into(),
        "kind: Deployment\nmetadata: {name: app}".into(),
        "kind: PlatformTenant\n  spec: [".into(),
        "kind: List\nitmes: []".into(),
        HEAD.replace(": ", ":"),
        HEAD.replace("{name: acme}", "\n  name: {{ name }}"),
        HEAD.chars().flat_map(|c| [c, '\0']).collect(),
        format!("{HEAD}---\nowners: []"),
        format!("a: [\n---\n{HEAD}"),
        json!([manifest("PlatformTenant", "acme", json!({}))]).to_string(),
    ] {
        assert_eq!(found(mistaken.as_bytes()), (None, true), "{mistaken}");
    }
}

#[test]
fn a_fleet_may_share_its_anchors_and_a_long_text_counts_by_its_length() {
    let fleet = |anchored: &str, tenants| {
        let item = "- {<<: *shared, metadata: {name: a}}\n";
        format!("kind: List\nshared: &shared {anchored}\nitems:\n{}", item.repeat(tenants))
    };
    let charge = |text: String| AliasBudget::default().charge("t.yaml", &text);
    let hundred = format!("{{a: [{}]}}", "x,".repeat(97));
    assert_eq!(charge(fleet(&hundred, 10_000)), Ok(()));
    assert_eq!(charge(fleet(&hundred, 10_001)).unwrap_err().0.line, 10_004);
    let long = format!("{{a: {}}}", "x".repeat(64_000));
    assert!(charge(fleet(&long, 1000)).unwrap_err().1.contains("aliases repeat more than"));
    // The parser alone allows 10,000 merge keys.
    let read = input(fleet("{apiVersion: v1, kind: Pod}", 10_001));
    assert_eq!((read.others, read.problems.len()), (10_001, 0));
}

#[test]
fn bytes_that_cannot_be_decoded_are_placed_in_any_encoding() {
    let two = format!("{HEAD}---\n{HEAD}# é");
    for mark in ["", "\u{feff}"] {
        let said = complaints([mark.as_bytes(), two.as_bytes(), b"\xe9"].concat());
        let expected = "t.yaml:8: document 2: the file is not valid UTF-8 at line 8, column 4";
        assert!(said.starts_with(expected), "{said}");
    }
    let said = complaints(b"\xff\xfe#\0\x00\xd8\n\0");
    assert!(said.contains("not valid UTF-16LE at line 1, column 2"), "{said}");
}

fn any_value() -> impl Strategy<Value = Value> {
    let words =
        ["spec", "quota", "hard", "pods", "limitRange", "limits", "type", "Container", "max"];
    let word = prop::sample::select([&words[..], &["name", "owners", "1Gi", "é"]].concat());
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        word.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(5, 24, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((word.clone(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damaged_text_is_placed_within_the_file(at in 0..HEAD.len(), junk in any::<[u8; 2]>()) {
        let bytes = [&HEAD.as_bytes()[..at], &junk, &HEAD.as_bytes()[at..]].concat();
        let found = validate(input(bytes), None);
        prop_assert!(found.checked + found.skipped + found.problems.len() > 0);
        prop_assert!(found.problems.iter().all(|problem| problem.source.line <= 6));
    }

    #[test]
    fn any_spec_is_judged_and_each_problem_names_a_field(
        kind in prop::sample::select(&["PlatformTenant", "NamespaceTenant", "TenantProfile"][..]),
        spec in any_value(),
    ) {
        let found = validate(input(manifest(kind, "acme", spec).to_string()), None);
        prop_assert_eq!(found.checked, 1);
        for problem in found.problems {
            prop_assert!(problem.violation.is_some_and(|it| it.field.starts_with("spec")));
        }
    }
}
