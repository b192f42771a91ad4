//! The files that a directory offers, and those that their place marks as no manifests.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use glob::{MatchOptions, Pattern};
use serde_json::Value;
use walkdir::WalkDir;

use super::{SkipReason, aliases::AliasBudget, documents, text};
use crate::{args::Files, contents::items};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// In the order in which kubectl would apply them, each with the reason not to read it.
pub fn list(root: &Path, flags: &Files) -> Result<Vec<(PathBuf, Option<SkipReason>)>> {
    let depth = if flags.recursive { usize::MAX } else { 1 };
    let walk = WalkDir::new(root).max_depth(depth).sort_by_file_name().into_iter();
    let is_excluded = |path: &Path| is_excluded(&flags.exclude, root, path);
    let (mut files, mut patches, mut budget) = (vec![], BTreeSet::new(), AliasBudget::default());
    for entry in walk.filter_entry(|it| it.depth() == 0 || it.file_name() != ".git") {
        let file = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) if error.path().is_some_and(is_excluded) => continue,
            Err(error) => bail!("{error}"),
        };
        if KUSTOMIZATIONS.iter().any(|name| file.ends_with(name)) {
            patches.extend(patches_of(&file, &mut budget));
        }
        let ending = file.extension().unwrap_or_default();
        if ["yaml", "yml", "json"].iter().any(|known| ending == *known) && !file.is_dir() {
            files.push(file);
        }
    }
    let reason = |file: &Path| match is_excluded(file) {
        true => Some(SkipReason::Excluded),
        false => (file.canonicalize().is_ok_and(|it| patches.contains(&it)))
            .then_some(SkipReason::KustomizePatch),
    };
    Ok(files.iter().map(|file| (file.clone(), reason(file))).collect())
}

/// A glob may match the file or a directory above it: by name, from `root`, or as it is printed.
fn is_excluded(globs: &[Pattern], root: &Path, path: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    path.ancestors().take_while(|it| *it != root).any(|it| {
        let name = it.file_name().map(Path::new);
        let spellings = [name, it.strip_prefix(root).ok(), it.strip_prefix(".").ok(), Some(it)];
        let matches = |path| globs.iter().any(|glob| glob.matches_path_with(path, options));
        spellings.into_iter().flatten().any(matches)
    })
}

/// A strategic-merge patch looks like a whole object, so only its kustomization can tell. One that
/// cannot be read names none, and its patches are then checked as manifests.
fn patches_of(kustomization: &Path, budget: &mut AliasBudget) -> Vec<PathBuf> {
    let bytes = std::fs::read(kustomization).unwrap_or_default();
    let (text, _) = text::decode(&bytes);
    let read = budget.charge("", &text).map(|()| documents::parse("", &text)).unwrap_or_default();
    let fields = read.iter().filter_map(|(_, document)| document.as_ref().ok());
    let lists = ["patches", "patchesStrategicMerge", "patchesJson6902"];
    let entries = fields.flat_map(|it| lists.iter().flat_map(|list| items(&it[list])));
    let paths = entries.filter_map(|entry: &Value| entry.as_str().or(entry["path"].as_str()));
    paths.filter_map(|path| kustomization.parent()?.join(path).canonicalize().ok()).collect()
}

/// A chart's file with no template action is a manifest like any other.
pub fn is_helm_template(file: &Path, text: &str) -> bool {
    let is_templates =
        |dir: &Path| dir.ends_with("templates") && dir.with_file_name("Chart.yaml").is_file();
    text.contains("{{")
        && std::path::absolute(file).is_ok_and(|it| it.ancestors().any(is_templates))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_matches_a_name_or_a_path_and_covers_what_is_below() {
        let excludes = |root: &str, glob: &str| {
            let file = Path::new(root).join("apps/old/a.yaml");
            is_excluded(&[crate::args::glob(glob).unwrap()], Path::new(root), &file)
        };
        for root in [".", "repo", "./repo/", "/srv/repo"] {
            for glob in ["a.yaml", "*.yaml", "old", "old/", "./apps/old", "apps/**", "**/old/*"] {
                assert!(excludes(root, glob), "{root} {glob}");
            }
            for glob in ["ol", "apps/*.yaml", "old/a.yaml", "*.json", "repo"] {
                assert!(!excludes(root, glob), "{root} {glob}");
            }
        }
        assert!(excludes("./repo", "repo/apps") && excludes("/srv/repo", "/srv/repo/apps"));
    }
}
