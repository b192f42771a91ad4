//! The real kubectl, as a test uses it.
//!
//! A `try_` method returns an error; its plain twin fails the test. Those that read, wait or set
//! things up spare the process where they can; all that give an [`CommandResult`] run it.

use std::io::{BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Deserializer, Value};

use crate::direct::Direct;
use crate::{Program, eventually, items, text, tools};

/// Arguments: a list, or a line in which spaces separate, except within 'single quotes'.
pub trait Args {
    fn words(self) -> Vec<String>;
}

impl Args for &str {
    fn words(self) -> Vec<String> {
        let mut quoted = false;
        self.split(|c: char| {
            quoted ^= c == '\'';
            c.is_whitespace() && !quoted
        })
        .filter(|word| !word.is_empty())
        .map(|word| word.replace('\'', ""))
        .collect()
    }
}

impl Args for String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl Args for &String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<const N: usize> Args for [&str; N] {
    fn words(self) -> Vec<String> {
        self.map(String::from).into()
    }
}

/// What a command printed, and whether it succeeded.
#[derive(Clone, Debug)]
#[must_use]
pub struct CommandResult {
    pub command: String,
    pub success: bool,
    pub stdout: String,
    /// Warnings and errors.
    pub stderr: String,
}

impl CommandResult {
    pub(crate) fn of(program: &Program, args: Vec<String>, input: &str) -> Self {
        let run = || -> std::io::Result<_> {
            let mut command = program.command();
            let mut child = command
                .args(&args)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            let stdin = child.stdin.take();
            std::thread::scope(|scope| {
                // It may print before it has read everything, or exit without reading.
                scope.spawn(move || stdin.map(|mut pipe| pipe.write_all(input.as_bytes())));
                child.wait_with_output()
            })
        };
        let command = args.join(" ");
        let output = run().unwrap_or_else(|error| panic!("cannot run `{command}`: {error}"));
        Self {
            command,
            success: output.status.success(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    pub fn result(self) -> Result<String> {
        let (command, stderr) = (self.command, self.stderr);
        ensure!(self.success, "`{command}` failed: {}", stderr.trim_end());
        Ok(self.stdout)
    }

    /// Asserts success.
    #[track_caller]
    pub fn allowed(&self) -> &Self {
        assert!(self.success, "`{}` failed: {}", self.command, self.stderr);
        self
    }

    /// Asserts failure, with `reason` in the message. Chain calls to expect several.
    #[track_caller]
    pub fn denied(&self, reason: &str) -> &Self {
        let (command, stdout) = (&self.command, &self.stdout);
        assert!(
            !self.success,
            "`{command}` should be denied with {reason:?}, but printed: {stdout}"
        );
        self.says(reason)
    }

    /// Asserts success, with `warning` among the warnings.
    #[track_caller]
    pub fn warned(&self, warning: &str) -> &Self {
        self.allowed().says(warning)
    }

    #[track_caller]
    fn says(&self, expected: &str) -> &Self {
        let (command, stderr) = (&self.command, &self.stderr);
        assert!(
            stderr.contains(expected),
            "`{command}` should say {expected:?}, but said: {stderr}"
        );
        self
    }
}

/// kubectl for one cluster and one identity. An `object` is written as on its command line:
/// `"platformtenant acme"` or `"-n tenant-acme secret/tenure-storage"`.
#[derive(Clone)]
pub struct Kubectl {
    program: Program,
    direct: Direct,
}

impl Kubectl {
    pub fn new(kubeconfig: &Path) -> Result<Self> {
        let program = Program::new(tools::KUBECTL.bin("kubectl")?)
            .env("KUBECONFIG", kubeconfig)
            .env("HOME", kubeconfig.with_file_name("home"))
            // A short-lived process need not spend time collecting garbage.
            .env("GOGC", "off");
        Ok(Self { program, direct: Direct::new(kubeconfig) })
    }

    pub fn as_user(&self, user: &str) -> Self {
        self.with("--as", user)
    }

    /// As `user`, a member of `group`.
    pub fn as_member(&self, user: &str, group: &str) -> Self {
        self.as_user(user).with("--as-group", group)
    }

    pub fn as_service_account(&self, namespace: &str, name: &str) -> Self {
        self.as_user(&format!("system:serviceaccount:{namespace}:{name}"))
    }

    /// With a bearer token in place of the admin's.
    pub fn with_token(&self, token: &str) -> Self {
        self.with("--token", token)
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        self.with("--namespace", namespace)
    }

    fn with(&self, flag: &'static str, value: &str) -> Self {
        Self {
            program: self.program.clone().flag(flag, value),
            direct: self.direct.with(flag, value),
        }
    }

    /// Runs a command that may be denied.
    pub fn attempt(&self, args: impl Args) -> CommandResult {
        CommandResult::of(&self.program, args.words(), "")
    }

    /// Runs `kubectl ARGS -f -` on YAML or JSON: `feed("apply --dry-run=server", manifest)`.
    pub fn feed(&self, args: impl Args, manifest: impl ToString) -> CommandResult {
        let args = [args.words(), "-f -".words()].concat();
        CommandResult::of(&self.program, args, &manifest.to_string())
    }

    pub fn try_run(&self, args: impl Args) -> Result<String> {
        self.attempt(args).result()
    }

    #[track_caller]
    pub fn run(&self, args: impl Args) -> String {
        self.attempt(args).allowed().stdout.clone()
    }

    /// For setting things up. To see what kubectl prints, use [`Self::feed`].
    pub fn try_apply(&self, manifest: impl ToString) -> Result<String> {
        let manifest = manifest.to_string();
        match self.direct.apply(&manifest) {
            Some(rest) => self.feed("apply", rest).result(),
            None => Ok(String::new()),
        }
    }

    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        if let Some(rest) = self.direct.apply(&manifest.to_string()) {
            self.feed("apply", rest).allowed();
        }
    }

    /// Attempts `kubectl replace`. It reads the version before it writes, so it is repeated if a
    /// controller wrote in between.
    #[track_caller]
    pub fn replace(&self, manifest: impl ToString) -> CommandResult {
        let manifest = manifest.to_string();
        eventually("a replace without a conflict", || {
            let result = self.feed("replace", &manifest);
            ensure!(!result.stderr.contains("the object has been modified"), "{}", result.stderr);
            Ok(result)
        })
    }

    /// Attempts a JSON merge patch.
    pub fn patch(&self, object: impl Args, patch: Value) -> CommandResult {
        let flags = ["--type=merge", "-p", &patch.to_string()].words();
        let args = ["patch".words(), object.words(), flags].concat();
        CommandResult::of(&self.program, args, "")
    }

    /// An object or a list, as JSON. `None` only if the server said that it does not exist.
    pub fn find(&self, object: impl Args) -> Result<Option<Value>> {
        let object = object.words();
        let found = self.direct.read(&object);
        let found = found.unwrap_or_else(|| self.read("get --ignore-not-found -o json", object))?;
        Ok(found.filter(|found| found["kind"] != "List" || !items(&found["items"]).is_empty()))
    }

    pub fn try_get(&self, object: impl Args) -> Result<Value> {
        let object = object.words();
        let found = self.direct.read(&object);
        let found = found.unwrap_or_else(|| self.read("get -o json", object.clone()))?;
        found.with_context(|| format!("NotFound: {} was not found", object.join(" ")))
    }

    #[track_caller]
    pub fn get(&self, object: impl Args) -> Value {
        match self.try_get(object) {
            Ok(value) => value,
            Err(error) => panic!("{error:#}"),
        }
    }

    fn read(&self, command: &str, object: Vec<String>) -> Result<Option<Value>> {
        let args = [command.words(), object].concat();
        let json = CommandResult::of(&self.program, args, "").result()?;
        let json = Some(json).filter(|json| !json.is_empty());
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    #[track_caller]
    pub fn exists(&self, object: impl Args) -> bool {
        self.find(object).expect("a definite answer").is_some()
    }

    /// `kubectl auth can-i`: `can("get secret/x -n team-a")`.
    #[track_caller]
    pub fn can(&self, request: impl Args) -> bool {
        let request = request.words();
        if let Some(answer) = self.direct.can(&request) {
            return answer.expect("an access review");
        }
        let args = ["auth can-i".words(), request].concat();
        let outcome = CommandResult::of(&self.program, args, "");
        assert!(outcome.success || outcome.stdout.starts_with("no"), "{outcome:?}");
        outcome.success
    }

    /// Waits until `object` exists and satisfies `test`, and gives it.
    #[track_caller]
    pub fn wait_until(&self, object: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{object}: {what}"), || {
            let met = self.direct.watch(&object.words(), |seen| !seen.is_null() && test(seen));
            met.unwrap_or_else(|| self.watch(object, &test))
        })
    }

    /// One process follows the object for a while, where polling would start dozens.
    fn watch(&self, object: &str, test: impl Fn(&Value) -> bool) -> Result<Value> {
        let mut command = self.program.command();
        command.args("get --watch --request-timeout=20s -o json".words()).args(object.words());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdout = BufReader::new(child.stdout.take().context("no output")?);
        let mut last = Value::Null;
        let mut versions = Deserializer::from_reader(stdout).into_iter().map_while(Result::ok);
        let met = versions.any(|version| {
            last = version;
            test(&last)
        });
        child.kill()?;
        let stderr = child.wait_with_output()?.stderr;
        ensure!(met, "last seen: {last:#} {}", String::from_utf8_lossy(&stderr));
        Ok(last)
    }

    /// Waits for a condition of the current generation, and gives it. `reason` may be `"*"`.
    #[track_caller]
    pub fn wait_condition(&self, object: &str, kind: &str, status: &str, reason: &str) -> Value {
        let found = self.wait_until(object, &format!("{kind}={status}/{reason}"), |found| {
            let seen = condition(found, kind);
            seen["status"] == status && (reason == "*" || seen["reason"] == reason)
        });
        condition(&found, kind).clone()
    }

    /// Waits until the current generation is `Ready`, and gives the object.
    #[track_caller]
    pub fn wait_ready(&self, object: &str) -> Value {
        self.wait_until(object, "Ready", is_ready)
    }

    #[track_caller]
    pub fn wait_gone(&self, object: &str) {
        eventually(&format!("{object} to be gone"), || {
            // Only to pass the time: it is the read that decides.
            if self.direct.watch(&object.words(), Value::is_null).is_none() {
                let _ = self.attempt(format!("wait --for=delete --timeout=20s {object}"));
            }
            let found = self.find(object)?.unwrap_or_default();
            ensure!(found.is_null(), "last seen: {found:#}");
            Ok(())
        });
    }
}

/// An object's condition, or null if it lacks one or it describes an older generation.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let generation = &object["metadata"]["generation"];
    let current = |seen: &Value| seen.get("observedGeneration").is_none_or(|g| g == generation);
    let mut conditions = items(&object["status"]["conditions"]).iter();
    conditions.find(|seen| seen["type"] == kind && current(seen)).unwrap_or(&Value::Null)
}

pub fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}

/// One key of a Secret, decoded.
pub fn secret_value(secret: &Value, key: &str) -> Result<String> {
    let encoded = secret["data"].get(key);
    let encoded = encoded.with_context(|| format!("the Secret has no key {key}"))?;
    Ok(String::from_utf8(BASE64_STANDARD.decode(text(encoded))?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_a_word_together() {
        assert_eq!(
            "get  x -o=jsonpath='{.a} {.b}' ''".words(),
            ["get", "x", "-o=jsonpath={.a} {.b}", ""]
        );
    }
}
