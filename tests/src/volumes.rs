//! ConfigMap and Secret volumes, laid out and updated as a kubelet does it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{Kubectl, items, text};

type Files = BTreeMap<String, Vec<u8>>;

/// Writes each mount of a pod's first container below `root`.
pub fn materialise(kubectl: &Kubectl, pod: &Value, root: &Path) -> Result<()> {
    for mount in items(&pod["containers"][0]["volumeMounts"]) {
        let name = &mount["name"];
        let volume = items(&pod["volumes"]).iter().find(|v| v["name"] == *name);
        let volume = volume.with_context(|| format!("no volume {name}"))?;
        let folder = root.join(text(&mount["mountPath"]).trim_start_matches('/'));
        swap_in(&folder, &read(kubectl, volume)?)?;
    }
    Ok(())
}

fn read(kubectl: &Kubectl, volume: &Value) -> Result<Files> {
    let mut files = Files::new();
    for source in items(&volume["projected"]["sources"]) {
        files.extend(read(kubectl, source)?);
    }
    for kind in ["configMap", "secret"] {
        let Some(source) = volume.get(kind) else {
            continue;
        };
        let name = text(source.get("secretName").unwrap_or(&source["name"]));
        let object = match kubectl.find([kind, name])? {
            Some(object) => object,
            None if source["optional"] == true => continue,
            None => bail!("the {kind} {name} does not exist, so the pod would not start"),
        };
        for (key, value) in object["data"].as_object().into_iter().flatten() {
            let chosen = items(&source["items"]);
            let path = match chosen.iter().find(|item| item["key"] == *key) {
                Some(item) => text(&item["path"]),
                None if chosen.is_empty() => key,
                None => continue,
            };
            let content = match kind {
                "secret" => BASE64_STANDARD.decode(text(value))?,
                _ => text(value).into(),
            };
            files.insert(path.into(), content);
        }
    }
    Ok(files)
}

/// Each file is a link through `..data`, so that one rename changes them all.
fn swap_in(folder: &Path, files: &Files) -> Result<()> {
    let version = format!("..{}", jiff::Timestamp::now().as_nanosecond());
    fs::create_dir_all(folder.join(&version))?;
    for (name, content) in files {
        fs::write(folder.join(&version).join(name), content)?;
    }
    let (data, next) = (folder.join("..data"), folder.join("..data_tmp"));
    let previous = fs::read_link(&data);
    symlink(&version, &next)?;
    fs::rename(next, data)?;
    for name in files.keys().filter(|name| !folder.join(name).is_symlink()) {
        symlink(Path::new("..data").join(name), folder.join(name))?;
    }
    if let Ok(previous) = previous {
        fs::remove_dir_all(folder.join(previous))?;
    }
    Ok(())
}
