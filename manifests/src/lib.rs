//! The files that are generated from the Rust types: the CRDs and two pages of the manual.

mod reasons;
mod reference;

use std::path::{Path, PathBuf};

use tenure_shared::api;

/// Each file's path in the checkout, and what it should hold.
pub fn generated() -> anyhow::Result<Vec<(PathBuf, String)>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let crds = api::crds();
    let mut files = vec![
        (root.join("docs/api.md"), reference::page(&crds)),
        (root.join("docs/reasons.md"), reasons::page()),
    ];
    for crd in &crds {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap_or_default();
        let yaml = format!(
            "# Generated from shared/src/api by `make generate`.\n{}",
            serde_saphyr::to_string(crd)?
        );
        files.push((root.join(format!("manifests/chart/files/crds/{plural}.yaml")), yaml));
    }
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
