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
