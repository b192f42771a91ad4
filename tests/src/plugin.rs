//! Runs `kubectl tenure` through the real kubectl.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use anyhow::ensure;
use serde_json::Value;

use crate::kubectl::Args;
use crate::{Program, Sandbox, eventually, tools};

/// `kubectl tenure`. kubectl takes no flag before a plugin's name, so `Kubectl` cannot serve.
pub struct Plugin(pub Program);

/// What one run printed, and its exit code.
#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A PATH with kubectl and the plugin.
pub fn path() -> OsString {
    let ours = [tools::built("kubectl-tenure"), tools::KUBECTL.bin("kubectl")];
    let ours = ours.map(|program| program.unwrap().with_file_name(""));
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&inherited))).unwrap()
}

pub fn kubectl() -> Program {
    Program::new(tools::KUBECTL.bin("kubectl").unwrap()).env("PATH", path())
}

impl Plugin {
    pub fn with(kubeconfig: &Path) -> Self {
        Self(kubectl().env("KUBECONFIG", kubeconfig).arg("tenure"))
    }

    pub fn of(sandbox: &Sandbox) -> Self {
        Self::with(&sandbox.dir().join("kubeconfig"))
    }

    /// With no cluster to reach.
    pub fn offline() -> Self {
        Self::with(Path::new("/nonexistent/kubeconfig"))
    }

    pub fn run(&self, args: impl Args) -> Run {
        self.with_input(args.words(), "")
    }

    /// Runs `kubectl tenure ARGS -f -`.
    pub fn feed(&self, args: impl Args, manifest: impl ToString) -> Run {
        self.with_input([args.words(), "-f -".words()].concat(), &manifest.to_string())
    }

    pub fn with_input(&self, args: Vec<String>, input: &str) -> Run {
        let mut command = self.0.command();
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Runs it until it says `expected`.
    #[track_caller]
    pub fn awaits(&self, args: &str, expected: &str) -> Run {
        eventually(&format!("{args} to say {expected:?}"), || {
            let run = self.run(args);
            ensure!(run.text().contains(expected), "{}", run.text());
            Ok(run)
        })
    }
}

impl Run {
    /// Both streams, with each run of spaces as one.
    pub fn text(&self) -> String {
        let lines = self.stdout.lines().chain(self.stderr.lines());
        lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n").collect()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "it said:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(&self, expected: impl AsRef<str>) -> &Self {
        let (expected, said) = (expected.as_ref(), self.text());
        assert!(said.contains(expected), "it should say {expected:?}, but said:\n{said}");
        self
    }

    #[track_caller]
    pub fn omits(&self, unwanted: impl AsRef<str>) -> &Self {
        let (unwanted, said) = (unwanted.as_ref(), self.text());
        assert!(!said.contains(unwanted), "it should not say {unwanted:?}, but said:\n{said}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{}", self.text()))
    }
}
