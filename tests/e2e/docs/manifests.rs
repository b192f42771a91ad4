//! A `yaml` block is chart values if it begins with `# values.yaml`, and otherwise whole manifests.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tenure_tests::plugin::Plugin;
use tenure_tests::{chart, shared, text};

use super::*;
use crate::objects::ready_tenant;

const VALUES: &str = "# values.yaml\n";
/// The tests' clusters have no CRD for these, so they only have to be YAML.
const FOREIGN: [&str; 2] = ["CephObjectStoreUser", "Application"];

#[test]
fn the_chart_takes_each_example_of_values() {
    tenure_tests::harness::take_turn();
    check_each(blocks("yaml").filter(|block| block.text.starts_with(VALUES)), |block| {
        let values: Value = serde_saphyr::from_str(&block.text)?;
        chart::render("tenure", "tenure-system", &values)?.result().map(drop)
    });
}

#[test]
fn each_manifest_is_valid() {
    // One is wrong on purpose, and its page's transcript shows the refusal.
    let is_checked =
        |block: &&Block| !block.text.starts_with(VALUES) && !block.text.contains("versoning");
    let checker = Checker::new();
    check_each(blocks("yaml").filter(is_checked), |block| checker.check(&block.text));

    let misspelt =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "date": {}});
    for wrong in [misspelt, crate::objects::tenant("acme", json!({"onwers": []}))] {
        let refusal = checker.check(&wrong.to_string()).unwrap_err().to_string();
        assert!(refusal.contains("date") || refusal.contains("onwers"), "{refusal}");
    }
}

pub struct Checker {
    namespace: String,
}

impl Checker {
    pub fn new() -> Self {
        let admin = &shared().kubectl;
        let namespace = format!("tenant-{}", ready_tenant(admin, "manual", json!({})));
        admin.wait_until(&format!("-n {namespace} serviceaccount default"), "to exist", |_| true);
        Self { namespace }
    }

    /// Tenure's kinds must pass `kubectl tenure validate`, and Kubernetes' own a dry run in a tenant.
    pub fn check(&self, manifests: &str) -> Result<()> {
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(manifests)?;
        if objects.iter().all(|it| text(&it["apiVersion"]).starts_with("tenure.dev/")) {
            let run = Plugin::offline().feed("validate", manifests);
            ensure!(run.code == 0, "{}", run.text());
            return Ok(());
        }
        objects.retain(|it| !FOREIGN.contains(&text(&it["kind"])));
        for mut object in objects {
            let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
                bail!("this is a fragment: show a whole manifest")
            };
            metadata.remove("namespace");
            let inside = shared().kubectl.in_namespace(&self.namespace);
            let tried = inside.feed("create --dry-run=server", object);
            // Pod Security only warns of a Deployment whose pods it will refuse.
            ensure!(tried.success && tried.stderr.is_empty(), "{}", tried.stderr);
        }
        Ok(())
    }
}
