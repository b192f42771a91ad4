//! Flags, chart values and CRD fields of each release are still there.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenure_tests::release::merge;
use tenure_tests::{ca::Ca, chart, in_repository, items, text};

use crate::fixtures::{RELEASES, assert_flags_kept, assert_kept, parse, read};

#[test]
fn every_flag_is_still_offered() {
    RELEASES.iter().for_each(|release| assert_flags_kept(release, "flags.txt"));
}

#[test]
fn every_chart_default_is_unchanged() {
    let today = std::fs::read_to_string(in_repository("manifests/chart/values.yaml")).unwrap();
    let today = serde_saphyr::from_str(&today).unwrap();
    for release in RELEASES {
        assert_kept(&parse(release, "chart/defaults.yaml"), &today, "values");
    }
}

/// The schema refuses a key that it does not know, so a value that has gone fails the rendering.
#[test]
fn every_chart_value_still_renders() {
    for release in RELEASES {
        let mut values: Value = parse(release, "chart/every-value.yaml");
        // The modes exclude each other's values.
        for tls in [
            json!({"mode": "certManager"}),
            json!({"mode": "secret", "caBundle": Ca::sandbox().pem()}),
            json!({"mode": "managed", "caBundle": "", "secretName": ""}),
        ] {
            merge(&mut values["webhook"]["tls"], &tls);
            let rendered = chart::render("tenure", "tenure-system", &values).unwrap();
            assert!(rendered.allowed().stdout.contains("grafana-operator"), "{tls}");
        }
    }
}

/// Each field's path, with its type, `required`, `=VALUE` for each of an enum, and its default.
fn describe(path: String, schema: &Value, required: bool, all: &mut BTreeMap<String, Vec<String>>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required = items(&schema["required"]).contains(&json!(name));
        describe(format!("{path}.{name}"), field, required, all);
    }
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[key].is_object() {
            describe(format!("{path}{step}"), &schema[key], false, all);
        }
    }
    let mut facts = vec![schema["type"].as_str().unwrap_or("any").to_owned()];
    facts.extend(required.then(|| "required".into()));
    facts.extend(items(&schema["enum"]).iter().map(|value| format!("={}", text(value))));
    facts.extend(schema.get("default").map(|default| format!("default:{default}")));
    all.insert(path, facts);
}

#[test]
fn every_crd_field_keeps_its_path_type_values_and_default() {
    let mut today = BTreeMap::new();
    for crd in tenure_shared::api::crds() {
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        for version in items(&spec["versions"]).iter().filter(|it| it["served"] == true) {
            let root = format!("{}/{}", text(&names["plural"]), text(&version["name"]));
            describe(root.clone(), &version["schema"]["openAPIV3Schema"], false, &mut today);
            let aliases = items(&names["shortNames"]).iter().chain(items(&names["categories"]));
            let facts = [&spec["scope"], &names["kind"]].into_iter().chain(aliases);
            today.insert(root, facts.map(|it| text(it).to_owned()).collect());
        }
    }
    for release in RELEASES {
        let listed = read(release, "crd-fields.txt");
        let released: BTreeMap<_, _> = listed.lines().filter_map(|it| it.split_once(' ')).collect();
        for (path, facts) in &released {
            let kept = today.get(*path).unwrap_or_else(|| panic!("{path} has gone"));
            for fact in facts.split(' ').filter(|fact| *fact != "required") {
                assert!(kept.iter().any(|it| it == fact), "{path} has lost {fact}: {kept:?}");
            }
        }
        // A released manifest cannot give a field that its object has come to require.
        for (path, _) in today.iter().filter(|(_, facts)| facts.contains(&"required".into())) {
            let is_new_object = !released.contains_key(path.rsplit_once('.').unwrap().0);
            let was = released.get(path.as_str()).is_some_and(|it| it.contains("required"));
            assert!(was || is_new_object, "{path} has become required");
        }
    }
}
