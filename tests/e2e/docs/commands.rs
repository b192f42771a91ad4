//! An `sh` block is for the reader's own cluster, so it is run with no program on its PATH. Each
//! command that it would have run is then put to that program's own parser.

use std::collections::HashSet;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tenure_tests::plugin;
use tenure_tests::release::merge;
use tenure_tests::{Program, tools};

use super::manifests::Checker;
use super::*;
use crate::objects::manifest;

/// Notes each command in a file of its own, since those of a pipeline run at once. A manifest on
/// its standard input is its last word.
const PRELUDE: &str = r#"
command_not_found_handle() {
  local input=
  [[ "$*" == *' -f -' ]] && IFS= read -rd '' input || true
  printf '%s\0' "$@" ${input:+"$input"} >"commands/$BASHPID"
}
target/debug/sandbox() { command_not_found_handle sandbox "$@"; }
"#;

/// Of these, only the shell syntax around them is checked.
const UNCHECKED: [&str; 15] = [
    "apt-get",
    "base64",
    "cat",
    "curl",
    "docker",
    "git",
    "grep",
    "ln",
    "mkdir",
    "radosgw-admin",
    "sandbox",
    "skopeo",
    "sleep",
    "velero",
    "xargs",
];

#[test]
fn each_command_has_words_that_its_program_knows() {
    let (checker, mut checked) = (Checker::new(), HashSet::new());
    let mut check_script = |script: &str| {
        let mut new = commands_of(script)?.into_iter().filter(|it| checked.insert(it.clone()));
        new.try_for_each(|words| check(&checker, &words).with_context(|| words.join(" ")))
    };
    check_each(blocks("sh"), |block| check_script(&block.text));

    for (wrong, named) in [
        ("kubectl get pods --all-namespace", "--all-namespace"),
        ("kubectl tenure descibe acme | cat", "unrecognized subcommand"),
        (r#"kubectl patch platformtenant acme -p '{"spec": {"suspend": true}}'"#, "UnknownField"),
        ("helm upgrade tenure manifests/chart --value x", "unknown flag"),
        ("make dwon", "no such target"),
        ("if true; then", "syntax error"),
    ] {
        let error = format!("{:#}", check_script(wrong).unwrap_err());
        assert!(error.contains(named), "{wrong}: {error}");
    }
}

fn commands_of(script: &str) -> Result<Vec<Vec<String>>> {
    let dir = tempfile::tempdir()?;
    for folder in ["commands", "overlay", ".sandbox"] {
        std::fs::create_dir(dir.path().join(folder))?;
    }
    symlink("/dev/null", dir.path().join(".sandbox/env"))?;
    let bash = Program::new("/bin/bash").current_dir(dir.path()).env("PATH", dir.path());
    bash.args(["-ec", &format!("{PRELUDE}{script}\nwait")]).run()?;
    let read = |file: std::io::Result<std::fs::DirEntry>| {
        Ok(std::fs::read_to_string(file?.path())?
            .split_terminator('\0')
            .map(String::from)
            .collect())
    };
    dir.path().join("commands").read_dir()?.map(read).collect()
}

fn check(checker: &Checker, words: &[String]) -> Result<()> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    // Each of these parses all of its arguments before it prints its help.
    let parse = |program: Program, args: &[&str]| program.args(args).arg("--help").run().map(drop);
    match words[..] {
        ["kubectl", .., "-f", "-", manifests] => {
            checker.check(manifests)?;
            parse(plugin::kubectl(), &words[1..words.len() - 1])
        }
        ["kubectl", ref args @ ..] => {
            patched(args)?.map_or(Ok(()), |object| checker.check(&object.to_string()))?;
            parse(plugin::kubectl(), args)
        }
        ["helm", ref args @ ..] => parse(Program::new(tools::HELM.bin("helm")?), args),
        ["cargo", ref args @ ..] => parse(Program::new(env!("CARGO")), args),
        [ours, ref args @ ..] if ours.starts_with("tenure-") => {
            parse(Program::new(tools::built(ours)?), args)
        }
        // With no input, it compiles its filter and prints nothing.
        ["jq", ref args @ ..] => {
            let args = args.iter().filter(|arg| !arg.is_empty());
            Program::new(tools::JQ.bin("jq")?).args(args).run().map(drop)
        }
        ["make", ref args @ ..] => {
            let makefile = std::fs::read_to_string(in_repository("Makefile"))?;
            let is_known = |it: &&str| it.contains('=') || makefile.contains(&format!("\n{it}:"));
            ensure!(args.iter().all(is_known), "no such target");
            Ok(())
        }
        [program, ..] if UNCHECKED.contains(&program) => Ok(()),
        _ => bail!("this test does not know that program"),
    }
}

/// A bare object of Tenure's with the command's patch merged in, if it has one.
fn patched(args: &[&str]) -> Result<Option<Value>> {
    let after = |word| args.iter().skip_while(|arg| **arg != word).nth(1);
    let kinds = ["PlatformTenant", "NamespaceTenant", "TenantProfile"];
    let kind = kinds.into_iter().find(|kind| after("patch") == Some(&&*kind.to_lowercase()));
    let Some((kind, patch)) = kind.zip(after("-p")) else { return Ok(None) };
    let mut object = manifest(kind, "acme", json!({}));
    merge(&mut object, &serde_json::from_str(patch)?);
    Ok(Some(object))
}
