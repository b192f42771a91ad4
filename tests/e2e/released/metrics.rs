//! Each released metric is still served, with its type and labels.

use anyhow::{Result, ensure};
use serde_json::json;
use tenure_tests::metrics::Metrics;
use tenure_tests::{Program, Site, eventually, shared, tools, unique};

use crate::fixtures::{RELEASES, read};
use crate::objects::{ready_tenant, tenant};

/// Expects the lines `SOURCE NAME TYPE LABEL...` of one source.
fn expect_served(source: &str, scrape: impl Fn() -> Result<Metrics>) {
    for release in RELEASES {
        let listed = read(release, "metrics.txt");
        let lines = listed.lines().map(|line| line.split(' ').collect::<Vec<_>>());
        let lines: Vec<_> = lines.filter(|words| words[0] == source).collect();
        assert!(!lines.is_empty(), "{release} lists nothing for {source}");
        eventually(&format!("the metrics of {source}"), || {
            let Metrics(served) = scrape()?;
            lines.iter().try_for_each(|words| check(&served, words[1], words[2], &words[3..]))
        });
    }
}

fn check(served: &str, name: &str, kind: &str, labels: &[&str]) -> Result<()> {
    ensure!(served.contains(&format!("# TYPE {name} {kind}\n")), "there is no {kind} {name}");
    let name = if kind == "histogram" { format!("{name}_count") } else { name.into() };
    let series = served.lines().find(|line| line.split(['{', ' ']).next() == Some(&name));
    let series = series.unwrap_or_default();
    for label in labels {
        let has = |before| series.contains(&format!("{before}{label}=\""));
        ensure!(has('{') || has(','), "{name} has lost the label {label}: {series}");
    }
    Ok(())
}

#[test]
fn both_binaries_serve_every_released_metric() {
    let sandbox = shared();
    let storage = json!({"buckets": [{"name": "data"}]});
    // A stranger's bucket makes a step fail, and so brings out the errors' series.
    let blocked = unique("blocked");
    sandbox.providers().store().admin().create_bucket(&format!("{blocked}--data")).unwrap();
    sandbox.kubectl.apply(tenant(&blocked, json!({"storage": storage})));
    ready_tenant(
        &sandbox.kubectl,
        "measured",
        json!({"storage": storage, "database": {"enabled": true}}),
    );

    expect_served("controller", || Ok(sandbox.controller_metrics()));
    expect_served("webhook", || Ok(sandbox.webhook_metrics()));
    sandbox.kubectl.run(format!("delete platformtenant {blocked} --wait=false"));
}

#[test]
fn both_binaries_count_failed_watches_when_cut_off() {
    let site = Site::temporary("cut-off").unwrap();
    // The port is ours, and nothing listens on it.
    let server = format!("http://127.0.0.1:{}", site.port().unwrap());
    let kubeconfig = json!({
        "current-context": "none",
        "contexts": [{"name": "none", "context": {"cluster": "none"}}],
        "clusters": [{"name": "none", "cluster": {"server": server}}],
    });
    let kubeconfig = site.write("kubeconfig", kubeconfig.to_string()).unwrap();
    let config = site.write("config.json", "{}").unwrap();
    for (name, args) in [("controller", None), ("webhook", Some("--listen-addr=127.0.0.1:0"))] {
        let address = format!("127.0.0.1:{}", site.port().unwrap());
        let program = Program::new(tools::built(&format!("tenure-{name}")).unwrap())
            .flag("--config", &config)
            .flag("--metrics-addr", &address)
            .args(args)
            .env("KUBECONFIG", &kubeconfig);
        let _process = site.spawn(name, program).unwrap();
        expect_served("cut-off", || Metrics::scrape(&format!("http://{address}/metrics")));
    }
}
