//! An import as manifests to apply, with all that a person must know in comments.

use std::io::IsTerminal;

use anyhow::Result;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::Value;
use tenure_shared::{
    api::{PlatformTenant, TenantProfile},
    violation::{shorten, some_of},
};

use super::fields::Omission;
use crate::{
    args::Format,
    output::{self, Exit, count},
};

#[derive(Debug, Default, Serialize)]
pub struct Import {
    pub profiles: Vec<TenantProfile>,
    pub tenants: Vec<ImportedTenant>,
    /// What holds for all of them.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportedTenant {
    /// Its name in the other product.
    pub source: String,
    pub manifest: PlatformTenant,
    /// What must be settled before the manifest is applied.
    pub problems: Vec<String>,
    pub not_carried_over: Vec<Omission>,
    /// What was decided, and what behaves differently.
    pub notes: Vec<String>,
}

impl ImportedTenant {
    fn losses(&self) -> impl Iterator<Item = String> {
        let problems = self.problems.iter().map(|it| format!("PROBLEM: {it}"));
        problems.chain(self.not_carried_over.iter().map(|Omission { field, value, reason }| {
            format!("not carried over: {field}: {}; {reason}", shorten(&value.to_string(), 300))
        }))
    }
}

impl Import {
    pub fn show(&self, format: Option<Format>) -> Result<Exit> {
        if let Some(format) = format {
            output::print(&encode(format, self)?)?;
            return Ok(self.exit());
        }
        output::print(&self.manifests()?)?;
        // In a file or a pipe, nobody has seen the comments yet.
        for tenant in self.tenants.iter().filter(|_| !std::io::stdout().is_terminal()) {
            for loss in tenant.losses() {
                output::notice(one_line(&format!("{}: {loss}", tenant.source)));
            }
        }
        let total = |of: fn(&ImportedTenant) -> usize| self.tenants.iter().map(of).sum();
        output::notice(format!(
            "{} and {}, with {} not carried over and {}; read the comments before you apply them",
            count(self.tenants.len(), "tenant"),
            count(self.profiles.len(), "profile"),
            count(total(|it| it.not_carried_over.len()), "setting"),
            count(total(|it| it.problems.len()), "problem"),
        ));
        Ok(self.exit())
    }

    pub fn exit(&self) -> Exit {
        if self.tenants.iter().all(|it| it.problems.is_empty()) { Exit::Clean } else { Exit::Found }
    }

    /// Profiles come first, as a first apply needs them.
    pub fn manifests(&self) -> Result<String> {
        let mut documents = Vec::new();
        for profile in &self.profiles {
            let name = Some(profile.name_any());
            let users = self.tenants.iter().filter(|it| it.manifest.spec.profile == name);
            let users = some_of(users.map(|it| it.manifest.name_any()), ", ");
            let heading = comment(&format!("The policy of {users}."));
            documents.push(heading + &encode(Format::Yaml, profile)?);
        }
        for tenant in &self.tenants {
            let lines = [format!("From the Capsule Tenant {}.", tenant.source)].into_iter();
            let lines = lines
                .chain(tenant.losses())
                .chain(tenant.notes.iter().map(|it| format!("note: {it}")));
            let heading: String = lines.map(|line| comment(&line)).collect();
            documents.push(heading + &encode(Format::Yaml, &tenant.manifest)?);
        }
        let heading: String = self.notes.iter().map(|it| comment(it)).collect();
        Ok(heading + &documents.join("---\n"))
    }
}

/// What ends a line for some YAML parser, is refused by one, or drives a terminal.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn one_line(text: &str) -> String {
    text.replace(is_unsafe, " ")
}

/// Wrapped, with later lines indented.
fn comment(text: &str) -> String {
    let (mut lines, mut line) = (String::new(), String::from("#"));
    for word in one_line(text).split_whitespace() {
        if line.len() + word.len() >= 110 && line.len() > 3 {
            lines += &(std::mem::replace(&mut line, "#  ".into()) + "\n");
        }
        line += &format!(" {word}");
    }
    lines + &line + "\n"
}

/// Data with an unsafe character is written as JSON, which is YAML too and can escape them all.
fn encode(format: Format, data: &impl Serialize) -> Result<String> {
    fn is_plain(value: &Value) -> bool {
        match value {
            Value::String(text) => !text.contains(is_unsafe),
            Value::Array(items) => items.iter().all(is_plain),
            Value::Object(map) => {
                map.iter().all(|(key, it)| !key.contains(is_unsafe) && is_plain(it))
            }
            _ => true,
        }
    }
    if is_plain(&serde_json::to_value(data)?) {
        return output::encode(format, data);
    }
    let escape = |c: char| match is_unsafe(c) && c != '\n' {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.into(),
    };
    Ok(output::encode(Format::Json, data)?.chars().map(escape).collect())
}
