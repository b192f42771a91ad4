//! Manifests from `-f`: read as kubectl reads them, and checked against the CRDs' schemas.

mod aliases;
mod directory;
mod documents;
mod likeness;
mod schema;
pub mod text;

use std::{collections::BTreeMap, fmt, io::Read, path::Path};

use anyhow::{Context, Result, ensure};
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenure_shared::{
    api::API_VERSION,
    tenant::TenantKind,
    violation::{Reason, Violation},
};

use self::{aliases::AliasBudget, documents::Document};
use crate::{
    args::Files,
    output::count,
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

/// What the CRD's schema refuses of a PlatformTenant, unknown fields included.
pub fn check_tenant_schema(manifest: &Value) -> Vec<Violation> {
    schema::check(Kind::Tenant(TenantKind::PlatformTenant), manifest).1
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

/// A file in a directory that is not taken for a manifest.
#[derive(Debug, Serialize)]
pub struct SkippedFile {
    file: String,
    reason: SkipReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum SkipReason {
    Excluded,
    KustomizePatch,
    HelmTemplate,
    NotAManifest,
}

#[derive(Debug, Default)]
pub struct Input {
    /// In the order in which kubectl would apply them.
    pub manifests: Vec<Manifest>,
    pub problems: Vec<Remark>,
    /// How many objects are Tenure's, and how many of other kinds.
    pub ours: usize,
    pub others: usize,
    pub skipped_files: Vec<SkippedFile>,
    /// Other projects' objects, which only `import` reads.
    pub foreign: Vec<(Source, Value)>,
    first_seen: BTreeMap<Reference, Source>,
    aliases: AliasBudget,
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
            // What is named is meant as a manifest, so it is never skipped.
            if is_stdin(path) || !path.is_dir() {
                input.add(&name_of(path), &bytes_of(path)?, placement);
                continue;
            }
            for (file, reason) in directory::list(path, files)? {
                let reason = match reason {
                    None => input.add_found(&file, &bytes_of(&file)?, placement),
                    reason => reason,
                };
                let skipped = reason.map(|reason| SkippedFile { file: name_of(&file), reason });
                input.skipped_files.extend(skipped);
            }
        }
        let skipped = match input.skipped_files.len() {
            0 => String::new(),
            files => format!(" ({} skipped)", count(files, "file")),
        };
        ensure!(
            input.ours + input.others + input.problems.len() > 0,
            "the files hold no objects{skipped}; a directory is read for .yaml, .yml and .json, and with -R to any depth"
        );
        Ok(input)
    }

    pub fn add(&mut self, file: &str, bytes: &[u8], placement: Placement) {
        let (text, fault) = text::decode(bytes);
        if let Some(documents) = self.parse(file, &text) {
            self.add_documents(file, documents, fault, placement);
        }
    }

    /// As [`Input::add`], for a file that a directory brings. Gives the reason if it is skipped.
    fn add_found(&mut self, file: &Path, bytes: &[u8], placement: Placement) -> Option<SkipReason> {
        let (name, (text, fault)) = (name_of(file), text::decode(bytes));
        if directory::is_helm_template(file, &text) {
            return Some(SkipReason::HelmTemplate);
        }
        let documents = self.parse(&name, &text)?;
        if !likeness::is_manifest(&text, &documents) {
            return Some(SkipReason::NotAManifest);
        }
        self.add_documents(&name, documents, fault, placement);
        None
    }

    /// `None` if the file is refused.
    fn parse(&mut self, file: &str, text: &str) -> Option<Vec<Document>> {
        if let Err((source, why)) = self.aliases.charge(file, text) {
            self.problems.push(Remark::new(&source, None, why));
            return None;
        }
        Some(documents::parse(file, text))
    }

    fn add_documents(
        &mut self,
        file: &str,
        documents: Vec<Document>,
        fault: Option<text::Undecodable>,
        placement: Placement,
    ) {
        if let Some(fault) = fault {
            let within = documents.iter().rfind(|(source, _)| source.line <= fault.line);
            let document = within.map_or(1, |(source, _)| source.document);
            let source = Source { file: file.into(), line: fault.line, document, item: None };
            return self.problems.push(Remark::new(&source, None, format!("the file {fault}")));
        }
        for (source, document) in documents {
            let document = document.and_then(documents::as_object);
            match document.map(|written| (kind_of(&written), written)) {
                Err(why) => self.problems.push(Remark::new(&source, None, why)),
                Ok((Err(wrong), _)) => self.problems.push(Remark::violated(&source, None, *wrong)),
                Ok((Ok(Some(kind)), written)) => self.add_object(source, kind, written, placement),
                Ok((Ok(None), written)) => {
                    self.others += 1;
                    self.foreign.push((source, written));
                }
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
    let looks_ours = likeness::is_our_group(version)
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

fn name_of(file: &Path) -> String {
    if is_stdin(file) { "STDIN".into() } else { file.display().to_string() }
}

fn bytes_of(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match is_stdin(file) {
        true => std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => std::fs::read(file),
    };
    read.with_context(|| format!("cannot read {}", name_of(file)))
}

#[cfg(test)]
mod tests;
