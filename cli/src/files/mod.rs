//! Manifests from `-f`: read as kubectl reads them, and checked against the CRDs' schemas.

mod documents;
mod schema;

use std::{
    collections::BTreeMap,
    fmt,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenure_shared::{
    api::{API_VERSION, GROUP},
    violation::{Reason, Violation},
};
use walkdir::WalkDir;

use crate::{
    args::Files,
    reference::{Kind, Reference},
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Source {
    pub file: String,
    /// Where the document starts, or where it stops making sense.
    pub line: u64,
    /// From 1. Empty documents do not count.
    pub document: usize,
    /// Its place in a List, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<usize>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: document {}", self.file, self.line, self.document)?;
        self.item.map_or(Ok(()), |item| write!(f, ", item {item}"))
    }
}

/// A problem or a warning, with its place.
#[derive(Debug, Serialize)]
pub struct Remark {
    #[serde(flatten)]
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    pub message: String,
    #[serde(flatten)]
    pub violation: Option<Violation>,
}

impl Remark {
    pub fn new(source: &Source, object: Option<&Reference>, message: impl Into<String>) -> Self {
        let object = object.filter(|object| !object.name.is_empty()).map(Reference::to_string);
        Self { source: source.clone(), object, message: message.into(), violation: None }
    }

    pub fn violated(source: &Source, object: Option<&Reference>, violation: Violation) -> Self {
        let remark = Self::new(source, object, violation.to_string());
        Self { violation: Some(violation), ..remark }
    }

    pub fn place(&self) -> String {
        let object = self.object.as_ref().map(|object| format!(", {object}"));
        format!("{}{}", self.source, object.unwrap_or_default())
    }
}

#[derive(Debug)]
pub struct Manifest {
    pub source: Source,
    pub reference: Reference,
    /// As it was written, with its nulls.
    pub written: Value,
    /// As the API server would read it.
    pub object: DynamicObject,
    pub fits_schema: bool,
}

#[derive(Debug, Default)]
pub struct Input {
    /// In the order in which kubectl would apply them.
    pub manifests: Vec<Manifest>,
    pub problems: Vec<Remark>,
    /// How many objects are Tenure's, and how many of other kinds.
    pub ours: usize,
    pub others: usize,
    first_seen: BTreeMap<Reference, Source>,
}

/// Where an object goes that names no namespace.
#[derive(Clone, Copy, Default)]
pub struct Placement<'a> {
    /// `-n`. As in kubectl, an object that names another is a mistake.
    pub chosen: Option<&'a str>,
    /// The context's, if there is a cluster.
    pub default: &'a str,
}

impl Input {
    pub fn read(files: &Files, placement: Placement) -> Result<Self> {
        let mut input = Self::default();
        for path in &files.paths {
            for file in files_in(path, files.recursive)? {
                let name =
                    if is_stdin(&file) { "STDIN".into() } else { file.display().to_string() };
                let bytes = bytes_of(&file).with_context(|| format!("cannot read {name}"))?;
                input.add(&name, &bytes, placement);
            }
        }
        ensure!(
            input.ours + input.others + input.problems.len() > 0,
            "the files hold no objects; a directory is read for .yaml, .yml and .json, and with -R to any depth"
        );
        Ok(input)
    }

    pub fn add(&mut self, file: &str, bytes: &[u8], placement: Placement) {
        for (source, document) in documents::parse(file, bytes) {
            match document.map(|written| (kind_of(&written), written)) {
                Err(why) => self.problems.push(Remark::new(&source, None, why)),
                Ok((Err(wrong), _)) => self.problems.push(Remark::violated(&source, None, *wrong)),
                Ok((Ok(Some(kind)), written)) => self.add_object(source, kind, written, placement),
                Ok((Ok(None), _)) => self.others += 1,
            }
        }
    }

    fn add_object(&mut self, source: Source, kind: Kind, mut written: Value, placement: Placement) {
        let (mut stored, mut violations) = schema::check(kind, &written);
        let field = |name| stored["metadata"][name].as_str().unwrap_or_default().to_owned();
        let mut reference = Reference { kind, namespace: String::new(), name: field("name") };
        if kind.is_namespaced() {
            let named = Some(field("namespace")).filter(|named| !named.is_empty());
            let default = placement.chosen.unwrap_or(placement.default);
            reference.namespace = named.unwrap_or_else(|| default.into());
            if placement.chosen.is_some_and(|chosen| chosen != reference.namespace) {
                violations.push(Violation::new(
                    Reason::InvalidNamespace,
                    "metadata.namespace",
                    &reference.namespace,
                    format!("differs from -n {default}"),
                    "leave one of them out",
                ));
            }
        }
        for object in [&mut written, &mut stored] {
            if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
                metadata.remove("namespace");
                if !reference.namespace.is_empty() {
                    metadata.insert("namespace".into(), reference.namespace.clone().into());
                }
            }
        }

        let is_placed = !kind.is_namespaced() || !reference.namespace.is_empty();
        let earlier = self.first_seen.get(&reference).filter(|_| is_placed);
        if let Some(earlier) = earlier.filter(|_| kind != Kind::Namespace) {
            violations.push(Violation::new(
                Reason::Duplicate,
                "metadata.name",
                &reference.name,
                format!("is also in {earlier}"),
                "keep one, since the later would replace the earlier",
            ));
        }
        let fits_schema = violations.is_empty();
        let remark = |violation| Remark::violated(&source, Some(&reference), violation);
        self.problems.extend(violations.into_iter().map(remark));
        *(if kind == Kind::Namespace { &mut self.others } else { &mut self.ours }) += 1;
        match DynamicObject::deserialize(stored) {
            Ok(object) if !reference.name.is_empty() => {
                self.first_seen.entry(reference.clone()).or_insert_with(|| source.clone());
                self.manifests.push(Manifest { source, reference, written, object, fits_schema });
            }
            Err(error) if fits_schema && kind != Kind::Namespace => {
                let why = format!("metadata cannot be read ({error}); correct it");
                self.problems.push(Remark::new(&source, Some(&reference), why));
            }
            _ => {}
        }
    }
}

/// `None` for another project's kind. What only looks like ours is a mistake, and is not skipped.
fn kind_of(object: &Value) -> Result<Option<Kind>, Box<Violation>> {
    let [version, name] =
        ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    let wrong = |field, value, rule, remedy: String| {
        Err(Box::new(Violation::new(Reason::InvalidField, field, value, rule, remedy)))
    };
    let group = version.split('/').next().unwrap_or_default().to_lowercase();
    let is_tenant_like = ["tenant", "tenantprofile", "namespacerequest"]
        .iter()
        .any(|it| name.to_lowercase().ends_with(it));
    let looks_ours = strsim::osa_distance(&group, GROUP) <= 2
        || (is_tenant_like && group.split('.').any(|word| word == "tenure"));
    let named = Kind::ALL.into_iter().find(|kind| kind.api_resource().kind == name);
    match named.map(|kind| (kind, kind.api_resource().api_version)) {
        Some((kind, expected)) if expected == version => Ok(Some(kind)),
        Some((_, expected)) if looks_ours || !version.contains('/') => {
            wrong("apiVersion", version, "does not serve this kind", format!("write {expected}"))
        }
        _ if looks_ours => {
            let remedy = "use PlatformTenant, NamespaceTenant, TenantProfile or NamespaceRequest";
            wrong("kind", name, "is not one of Tenure's kinds", remedy.into())
        }
        _ if version.is_empty() => {
            wrong("apiVersion", "", "is missing", format!("add one, such as {API_VERSION}"))
        }
        _ if name.is_empty() => wrong("kind", "", "is missing", "add it".into()),
        _ => Ok(None),
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn files_in(path: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let depth = if recursive { usize::MAX } else { 1 };
    let mut files = Vec::new();
    for entry in WalkDir::new(path).max_depth(depth).sort_by_file_name() {
        let file = entry.map_err(|error| anyhow!("{error}"))?.into_path();
        let ending = file.extension().unwrap_or_default();
        if ["yaml", "yml", "json"].iter().any(|known| ending == *known) && !file.is_dir() {
            files.push(file);
        }
    }
    Ok(files)
}

fn bytes_of(file: &Path) -> std::io::Result<Vec<u8>> {
    if !is_stdin(file) {
        return std::fs::read(file);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map(|_| bytes)
}

#[cfg(test)]
mod tests;
