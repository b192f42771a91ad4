//! `-f` on what a real repository holds, and on files that cannot be read.

use serde_json::json;
use tempfile::TempDir;
use tenure_tests::{items, text};

use super::*;

const ACME: &str =
    "apiVersion: tenure.dev/v1alpha1\nkind: PlatformTenant\nmetadata: {name: acme}\n";

fn write(dir: &TempDir, name: &str, bytes: impl AsRef<[u8]>) -> String {
    let path = dir.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

#[test]
fn a_repository_is_checked_for_its_manifests_alone() {
    let (plugin, dir) = (Plugin::offline(), tempfile::tempdir().unwrap());
    let patch = format!("{ACME}spec: {{quota: {{hard: {{pods: 9}}}}}}");
    let template = ACME.replace("{name: acme}", "\n  name: {{ .Values.name }}\n{{- end }}");
    let patches = "patches: [{path: more.yaml}, {path: ops.yaml, target: {kind: PlatformTenant}}]\n\
        patchesStrategicMerge: [../older.yaml]";
    let skipped = [
        (".github/workflows/ci.yml", "on: push\njobs: {}", "NotAManifest"),
        ("chart/Chart.yaml", "apiVersion: v2\nname: tenants", "NotAManifest"),
        ("chart/templates/tenant.yaml", &template, "HelmTemplate"),
        ("chart/values.yaml", "name: acme", "NotAManifest"),
        ("older.yaml", &patch, "KustomizePatch"),
        ("package.json", r#"{"name": "docs"}"#, "NotAManifest"),
        ("prod/kustomization.yaml", patches, "NotAManifest"),
        ("prod/more.yaml", &patch, "KustomizePatch"),
        ("prod/ops.yaml", "- {op: remove, path: /spec/quota}", "KustomizePatch"),
    ];
    let expected = skipped
        .map(|(name, text, reason)| json!({"file": write(&dir, name, text), "reason": reason}));
    write(&dir, "base/acme.yaml", ACME);
    write(&dir, ".git/rr-cache/acme.yaml", ACME);
    let all = format!("validate -R -f {}", dir.path().display());
    plugin.run(&all).exits(0).says("No problems in 1 object; 9 files skipped.");
    assert_eq!(plugin.run(format!("{all} -o json")).json()["skippedFiles"], json!(expected));

    let values = dir.path().join("chart/values.yaml").display().to_string();
    (plugin.run(format!("{all} -f {values} --exclude values.yaml")).exits(1))
        .says(r#"apiVersion: "" is missing"#);
    plugin.run(format!("validate -f {}/chart", dir.path().display())).exits(2).says("2 files");

    write(&dir, "drafts/new/b.yaml", "kind: PlatformTenant\nmetadata: {name: b}");
    plugin.run(&all).exits(1).says("drafts/new/b.yaml:1").says("write tenure.dev/v1alpha1");
    plugin.run(format!("{all} --exclude drafts")).exits(0).says("10 files skipped");
    plugin.run(format!("{all} --exclude [a")).exits(2).says("--exclude").says("invalid range");
}

#[test]
fn aliases_have_one_limit_for_all_documents_and_files() {
    let (plugin, dir) = (Plugin::offline(), tempfile::tempdir().unwrap());
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let levels: String = (1..=4).map(level).collect();
    let document =
        format!("---\napiVersion: v1\nkind: ConfigMap\na0: &a0 [x,x,x,x,x,x,x,x,x]\n{levels}");
    let refusal = "aliases repeat more than 1000000 values";
    plugin.feed("validate", &document).exits(0);
    plugin.feed("validate", document.repeat(30)).exits(1).says("STDIN:").says(refusal);
    for i in 10..24 {
        write(&dir, &format!("{i}.yaml"), &document);
    }
    let report =
        plugin.run(format!("validate -o json -f {}", dir.path().display())).exits(1).json();
    let [problem] = items(&report["problems"]) else { panic!("{report:#}") };
    assert!(text(&problem["file"]).ends_with("23.yaml"), "{problem}");
    assert!(text(&problem["message"]).contains(refusal), "{problem}");
}

#[test]
fn a_byte_of_another_encoding_is_named_with_its_place() {
    let (plugin, dir) = (Plugin::offline(), tempfile::tempdir().unwrap());
    let remedy = "another encoding, such as Windows-1252; save it as UTF-8";
    let bad = write(&dir, "bad.yaml", [ACME.as_bytes(), b"# caf\xe9\n"].concat());
    (plugin.run(["validate", "-f", &bad]).exits(1))
        .says("bad.yaml:4: document 1")
        .says("is not valid UTF-8 at line 4, column 6")
        .says(remedy);

    let good = write(&dir, "good.yaml", ACME);
    let with_config = |bytes: &[u8]| {
        plugin.run(["validate", "-f", &good, "--config", &write(&dir, "tenure.conf", bytes)])
    };
    (with_config(b"{\n\"name\": \"caf\xe9\"}").exits(2))
        .says("tenure.conf is not valid UTF-8 at line 2, column 13")
        .says(remedy);
    with_config(b"{").exits(2).says("tenure.conf");
    // As PowerShell's > saves it.
    with_config(b"\xff\xfe{\0}\0").exits(0);
    with_config(b"\xef\xbb\xbf{}").exits(0);
}
