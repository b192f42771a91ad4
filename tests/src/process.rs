//! Supervised processes.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
pub use nix::sys::signal::Signal;
use nix::sys::signal::{kill, killpg};
use nix::unistd::{Pid, Uid};
use parking_lot::Mutex;

use crate::{Site, wait_for};

const NOBODY: u32 = 65534;

/// A command line that can be run many times. Of our environment it inherits only `PATH` and
/// Go's tuning, so the user's kubeconfig, cloud credentials and proxy settings never reach it.
#[derive(Clone, Debug)]
pub struct Program {
    path: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    dir: Option<PathBuf>,
    unprivileged: bool,
    stop_signal: Signal,
}

impl Program {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            args: Vec::new(),
            env: Vec::new(),
            dir: None,
            unprivileged: false,
            stop_signal: Signal::SIGTERM,
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Adds `NAME=VALUE` as one argument.
    pub fn flag(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut flag = OsString::from(format!("{name}="));
        flag.push(value);
        self.arg(flag)
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    pub fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Runs as `nobody` if we are root.
    pub fn unprivileged(mut self) -> Self {
        self.unprivileged = true;
        self
    }

    /// What [`Process::stop`] sends in place of SIGTERM.
    pub fn stop_signal(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    pub fn command(&self) -> Command {
        let inherited = |name| std::env::var_os(name).map(|value| (name, value));
        let mut command = Command::new(&self.path);
        command
            .args(&self.args)
            .stdin(Stdio::null())
            .env_clear()
            .envs(inherited("PATH"))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .envs(self.env.iter().cloned())
            .envs(["GOGC", "GOMAXPROCS"].into_iter().filter_map(inherited));
        if self.unprivileged && Uid::effective().is_root() {
            command.uid(NOBODY).gid(NOBODY).current_dir("/");
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }

    /// Runs to the end. Gives the standard output, or an error with all that was printed.
    pub fn run(&self) -> Result<String> {
        let name = self.path.display();
        let output = self.command().output();
        let output = output.with_context(|| format!("run {name}"))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{name} failed: {stderr}{stdout}");
        Ok(stdout.into_owned())
    }
}

/// Makes a file or folder the property of whoever runs a [`Program::unprivileged`].
pub fn hand_over(path: &Path) -> Result<()> {
    if Uid::effective().is_root() {
        std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY))?;
    }
    Ok(())
}

/// A program in a process group of its own. It is never restarted unasked, so a crash shows.
/// Dropping it kills it.
pub struct Process {
    site: Arc<Site>,
    name: String,
    program: Mutex<Program>,
    child: Mutex<Option<Child>>,
    exit: Mutex<Option<ExitStatus>>,
}

impl Process {
    /// A process that has not been started.
    pub fn new(site: &Arc<Site>, name: &str, program: Program) -> Self {
        Self {
            site: site.clone(),
            name: name.into(),
            program: Mutex::new(program),
            child: Mutex::default(),
            exit: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets what the next start runs.
    pub fn set_program(&self, program: Program) {
        *self.program.lock() = program;
    }

    /// Starts it, unless it is running. The log is appended to.
    pub fn start(&self) -> Result<()> {
        let mut slot = self.child.lock();
        self.reap(&mut slot);
        if slot.is_some() {
            return Ok(());
        }
        let mut options = File::options();
        let log = options.create(true).append(true).open(self.file("log"))?;
        let mut command = self.program.lock().command();
        let child = command
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(0)
            .spawn()
            .with_context(|| format!("start {}", self.name))?;
        let pid = slot.insert(child).id();
        *self.exit.lock() = None;
        Ok(fs::write(self.file("pid"), format!("{pid}\n"))?)
    }

    /// Its id, while it runs.
    pub fn pid(&self) -> Option<u32> {
        let mut slot = self.child.lock();
        self.reap(&mut slot);
        slot.as_ref().map(Child::id)
    }

    pub fn is_running(&self) -> bool {
        self.pid().is_some()
    }

    /// How it ended, if it has since the last start.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.pid();
        *self.exit.lock()
    }

    /// Signals it, if it runs. SIGSTOP and SIGCONT make a stall.
    pub fn signal(&self, signal: Signal) {
        if let Some(child) = self.child.lock().as_ref() {
            let _ = kill(pid_of(child), signal);
        }
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(&self) -> Result<()> {
        let signal = self.program.lock().stop_signal;
        self.signal(signal);
        wait_for(&format!("{} to stop", self.name), || {
            ensure!(!self.is_running(), "still running after {signal}");
            Ok(())
        })
    }

    /// Ends it and its children at once, as a crash would.
    pub fn kill(&self) {
        let mut slot = self.child.lock();
        if let Some(child) = slot.as_mut() {
            let _ = killpg(pid_of(child), Signal::SIGKILL);
            let _ = child.wait();
        }
        self.reap(&mut slot);
    }

    pub fn restart(&self) -> Result<()> {
        self.stop()?;
        self.start()
    }

    /// Waits for `probe` to succeed. Fails at once, with the end of the log, if the process ends.
    pub fn wait_until<T>(&self, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
        let name = &self.name;
        let outcome = wait_for(&format!("{name} to be ready"), || {
            self.is_running().then(&mut probe).transpose()
        });
        match outcome {
            Ok(Some(value)) => Ok(value),
            Ok(None) => bail!("{name} has ended. Its log:\n{}", self.log_tail(30)),
            Err(error) => bail!("{error:#}. Its log:\n{}", self.log_tail(30)),
        }
    }

    /// All that it has printed, over all its runs.
    pub fn log(&self) -> String {
        read_log(&self.file("log"))
    }

    pub fn log_tail(&self, lines: usize) -> String {
        tail(&self.file("log"), lines)
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.site.dir().join(format!("{}.{extension}", self.name))
    }

    /// Until it is reaped an id cannot be reused, so the pid file goes at the same moment.
    fn reap(&self, slot: &mut Option<Child>) {
        if let Some(Ok(Some(status))) = slot.as_mut().map(Child::try_wait) {
            *slot = None;
            *self.exit.lock() = Some(status);
            let _ = fs::remove_file(self.file("pid"));
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

pub(crate) fn tail(path: &Path, lines: usize) -> String {
    let log = read_log(path);
    let all: Vec<_> = log.lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}
