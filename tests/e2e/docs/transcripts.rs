//! Every `console` block, run as it is written in a sandbox like that of `make up`.
//!
//! Such a block is commands after `$ `, each with its output. A command goes on in the lines that
//! begin with four spaces. A `yaml` block that starts with `# NAME` is saved as that file.

use std::path::Path;

use regex::Regex;
use tenure_tests::kubectl::secret_value;
use tenure_tests::plugin::{Plugin, path};
use tenure_tests::providers::S3;
use tenure_tests::{Options, Program, Sandbox, harness, private};

use super::*;

/// Those that list every tenant come before those that make some.
const ORDER: [&str; 8] = [
    "README.md",
    "docs/usage.md",
    "docs/cli.md",
    "docs/getting-started.md",
    "docs/fleet-policy.md",
    "docs/suspension.md",
    "docs/teams.md",
    "docs/deletion.md",
];

#[test]
fn each_transcript_prints_what_its_page_shows() {
    let pages = ORDER.map(Page::at);
    let listed = pages.iter().flat_map(|page| page.blocks("console"));
    assert_eq!(listed.count(), blocks("console").count(), "a page is missing from ORDER");
    let providers = harness::providers();
    if providers.keycloak_or_skip().is_none() {
        return;
    }
    let mut values = harness::tour_values();
    values["usage"]["intervalSeconds"] = 5.into();
    let sandbox = private(Options { providers: Some(providers), values, ..Options::default() });
    sandbox.measure_databases().unwrap();
    for examples in ["tenants", "full", "team"] {
        let examples = in_repository("manifests/examples").join(examples);
        sandbox.kubectl.run(["apply", "-f", &examples.to_string_lossy()]);
    }
    let plugin = Plugin::of(&sandbox);
    plugin.awaits("doctor", "4 tenants Ready");
    plugin.awaits("doctor", "PROBLEM isolation");
    plugin.awaits("get initech", "(0%)");
    await_size(&sandbox, "globex", "storageBytes", 0);
    ["globex", "hooli"].into_iter().for_each(|it| await_size(&sandbox, it, "databaseBytes", 1));

    let dir = tempfile::tempdir().unwrap();
    let shell = shell(&sandbox, dir.path());
    let mut differences = String::new();
    for page in pages {
        std::fs::write(dir.path().join(".exported"), "").unwrap();
        if page.path == "docs/usage.md" {
            fill_bucket(&sandbox);
        }
        for block in &page.blocks {
            match (&*block.language, block.text.strip_prefix("# ")) {
                ("yaml", Some(named)) => {
                    let file = dir.path().join(named.lines().next().unwrap());
                    std::fs::write(file, &block.text).unwrap();
                }
                ("console", _) => differences += &run(&shell, block),
                _ => {}
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

fn shell(sandbox: &Sandbox, dir: &Path) -> Program {
    std::os::unix::fs::symlink(in_repository("manifests"), dir.join("manifests")).unwrap();
    let shell = Program::new("sh")
        .current_dir(dir)
        .env("PATH", path())
        .env("HOME", dir)
        .env("KUBECONFIG", sandbox.dir().join("kubeconfig"))
        .env("SANDBOX_CA", sandbox.cluster().site().ca_file());
    sandbox.providers().env().into_iter().fold(shell, |shell, (k, v)| shell.env(k, v))
}

/// Gives what each command printed that the page does not show.
fn run(shell: &Program, block: &Block) -> String {
    let mut differences = String::new();
    for step in block.text.strip_prefix("$ ").expect("a command comes first").split("\n$ ") {
        let ends = step.match_indices('\n').find(|(at, _)| !step[*at..].starts_with("\n    "));
        let (command, shown) = step.split_at(ends.map_or(step.len(), |(at, _)| at));
        let script = format!("exec 2>&1; . ./.exported; {command}; export -p > .exported");
        let output = shell.command().arg("-c").arg(script).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        if steady(&printed) != steady(shown) {
            differences += &format!("{}: `{command}` printed:\n{printed}\n", block.place);
        }
    }
    differences
}

/// The page on usage begins with 5 MiB in a bucket.
fn fill_bucket(sandbox: &Sandbox) {
    let secret = sandbox.kubectl.get("-n tenant-globex secret tenure-storage");
    let keys = secret["data"].as_object().unwrap().keys();
    let values = keys.map(|key| (key.clone(), secret_value(&secret, key).unwrap()));
    let s3 = S3::from_secret(&values.collect()).unwrap();
    s3.put("globex--uploads", "data", &"x".repeat(5 << 20)).unwrap();
    await_size(sandbox, "globex", "storageBytes", 5 << 20);
}

fn await_size(sandbox: &Sandbox, tenant: &str, field: &str, at_least: u64) {
    sandbox.kubectl.wait_until(&format!("platformtenant {tenant}"), field, |tenant| {
        tenant["status"]["usage"][field].as_u64().is_some_and(|bytes| bytes >= at_least)
    });
}

/// Without what differs from run to run: ports, ids, dates, ages, an empty database's size, and so
/// the columns' widths. The tests' API server also has fewer components, and so fewer bindings.
fn steady(output: &str) -> Vec<String> {
    let varying = [
        r"127\.0\.0\.1:\d+|[0-9a-f-]{36}|\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\dZ)?)?",
        r"\b\d+[sm]( |$)|\b7(\.\d+Mi|\d{6})\b|\d+ bindings",
    ];
    let varying = Regex::new(&varying.join("|")).unwrap();
    let line = |line: &str| {
        varying.replace_all(line, "* ").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    output.trim().lines().map(line).collect()
}
