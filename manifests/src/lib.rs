//! The files that are generated from the Rust types: the CRDs, the rules of two policies and two pages of the manual.

mod reasons;
mod reference;

use std::path::{Path, PathBuf};

use tenure_shared::{api, policy};

/// Each file's path in the checkout, and what it should hold.
pub fn generated() -> anyhow::Result<Vec<(PathBuf, String)>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let crds = api::crds();
    let mut files = vec![
        (root.join("docs/api.md"), reference::page(&crds)),
        (root.join("docs/reasons.md"), reasons::page()),
    ];
    let chart_file = |name: &str, yaml: String| {
        let text = format!("# Generated from shared/src by `make generate`.\n{yaml}");
        (root.join(format!("manifests/chart/files/{name}.yaml")), text)
    };
    for crd in &crds {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
        files.push(chart_file(&format!("crds/{plural}"), serde_saphyr::to_string(crd)?));
    }
    let variables = serde_saphyr::to_string(&api::profile_policy_variables())?;
    files.push(chart_file("profile-amounts", variables));
    files.push(chart_file("rules", serde_saphyr::to_string(&policy::admission::policy())?));
    Ok(files)
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_files_have_not_drifted() {
        for (path, expected) in super::generated().unwrap() {
            let committed = std::fs::read_to_string(&path).unwrap_or_default();
            assert!(committed == expected, "{} is out of date; run make generate", path.display());
        }
    }
}
