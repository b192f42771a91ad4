//! The README's tour, and the pages on getting started, fleet policy, suspension and teams, run as they are written.
//!
//! A `console` block is commands after `$ `, each with its output. A command goes on in the lines
//! that begin with four spaces. A `yaml` block that starts with `# NAME` is saved as that file.

use regex::Regex;
use serde_json::json;
use tenure_tests::{Options, harness, in_repository, private};

use super::*;

#[test]
fn the_tour_and_the_first_steps_print_what_the_docs_show() {
    let providers = harness::providers();
    if providers.keycloak_or_skip().is_none() {
        return;
    }
    // As `make up` leaves it.
    let mut values = harness::fleet_values();
    values["storage"] = json!({"isolationCheckSeconds": 86400});
    let sandbox = private(Options { providers: Some(providers), values, ..Options::default() });
    for examples in ["tenants", "full", "team"] {
        let examples = in_repository("manifests/examples").join(examples);
        sandbox.kubectl.run(["apply", "-f", &examples.to_string_lossy()]);
    }
    Plugin::of(&sandbox).awaits("doctor", "4 tenants Ready");
    Plugin::of(&sandbox).awaits("doctor", "PROBLEM isolation");
    Plugin::of(&sandbox).awaits("get initech", "(0%)");

    let dir = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(in_repository("manifests"), dir.path().join("manifests")).unwrap();
    let shell = Program::new("sh")
        .current_dir(dir.path())
        .env("PATH", path())
        .env("HOME", dir.path())
        .env("KUBECONFIG", sandbox.dir().join("kubeconfig"))
        .env("SANDBOX_CA", sandbox.cluster().site().ca_file());
    let shell = sandbox.providers().env().into_iter().fold(shell, |shell, (k, v)| shell.env(k, v));
    std::fs::write(dir.path().join(".exported"), "").unwrap();
    let mut differences = String::new();
    for page in [
        "README.md",
        "docs/getting-started.md",
        "docs/fleet-policy.md",
        "docs/suspension.md",
        "docs/teams.md",
    ] {
        let text = std::fs::read_to_string(in_repository(page)).unwrap();
        let mut commands = 0;
        for block in text.split("```").skip(1).step_by(2) {
            if let Some(file) = block.strip_prefix("yaml\n# ") {
                std::fs::write(dir.path().join(file.lines().next().unwrap()), format!("# {file}"))
                    .unwrap();
            }
            for step in
                block.strip_prefix("console").into_iter().flat_map(|it| it.split("\n$ ").skip(1))
            {
                let ends =
                    step.match_indices('\n').find(|(at, _)| !step[*at..].starts_with("\n    "));
                let (command, shown) = step.split_at(ends.map_or(step.len(), |(at, _)| at));
                let script = format!("exec 2>&1; . ./.exported; {command}; export -p > .exported");
                let output = shell.command().arg("-c").arg(script).output().unwrap();
                let printed = String::from_utf8(output.stdout).unwrap();
                if steady(&printed) != steady(shown) {
                    differences += &format!("{page}: `{command}` printed:\n{printed}\n");
                }
                commands += 1;
            }
        }
        assert!(commands >= 3, "{page} has lost its commands");
    }
    assert!(differences.is_empty(), "{differences}");
}

/// Without what differs from run to run: ports, ids, dates, ages and so the columns' widths.
/// The tests' API server also has fewer components, and so fewer bindings.
fn steady(output: &str) -> Vec<String> {
    let varying = r"127\.0\.0\.1:\d+|[0-9a-f-]{36}|\d{4}-\d\d-\d\d( \d\d:\d\d)?|\d+[sm]$|^ +\d+[sm] |\d+ bindings";
    let varying = Regex::new(varying).unwrap();
    let line = |line: &str| {
        varying.replace_all(line, "*").split_whitespace().collect::<Vec<_>>().join(" ")
    };
    output.trim().lines().map(line).collect()
}
