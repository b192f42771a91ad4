//! Sandboxes for tests: one that most share, and private ones for those that disrupt things.

use std::cell::RefCell;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Once, Weak};

use anyhow::{Result, ensure};
use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use crate::providers::Providers;
use crate::{Options, Sandbox, Site, in_repository};

/// The sandbox that tests share, started on first use. A test here uses [`unique`] names, and
/// stops, upgrades or deletes nothing that is not its own.
pub fn shared() -> &'static Sandbox {
    static SHARED: LazyLock<Result<Sandbox>> = LazyLock::new(|| {
        if switch("TENURE_REUSE")? {
            return Sandbox::join(&in_repository(".sandbox"));
        }
        start_shared("shared", json!({}))
    });
    in_use(&SHARED)
}

/// Like [`shared`], for the few tests that wait for a provider's resync. At this pace, the tenants
/// that all other tests leave behind would keep a core busy.
pub fn resyncing() -> &'static Sandbox {
    static RESYNCING: LazyLock<Result<Sandbox>> =
        LazyLock::new(|| start_shared("resyncing", resync_every(4)));
    in_use(&RESYNCING)
}

/// Chart values that set each provider's resync.
pub fn resync_every(seconds: u32) -> Value {
    for_each_provider(json!({"resyncSeconds": seconds}))
}

/// Chart values that give every provider these settings.
pub fn for_each_provider(settings: Value) -> Value {
    json!({"identity": settings, "storage": settings, "database": settings})
}

fn start_shared(name: &str, mut values: Value) -> Result<Sandbox> {
    values["maxConcurrentDeletions"] = 10_000.into();
    let providers = wants_providers()?.then(providers);
    start(&Site::temporary(name)?, Options { values, providers, ..Options::default() })
}

/// A sandbox for tests, at a site of the caller's.
pub fn start(site: &Arc<Site>, mut options: Options) -> Result<Sandbox> {
    // Nothing restarts a controller that a busy machine has cost its Lease.
    options.lease_seconds.get_or_insert(300);
    Sandbox::start(site, options)
}

fn in_use(outcome: &'static Result<Sandbox>) -> &'static Sandbox {
    let sandbox = started("the shared sandbox", outcome);
    show_logs_on_failure(sandbox.dir());
    sandbox
}

/// The providers of the shared sandbox, which a private one may use too if it leaves them running.
pub fn providers() -> Arc<Providers> {
    static PROVIDERS: LazyLock<Result<Arc<Providers>>> = LazyLock::new(|| {
        ensure!(wants_providers()?, "TENURE_NO_PROVIDERS is set");
        Providers::start(&Site::temporary("providers")?).map(Arc::new)
    });
    started("the providers", &PROVIDERS).clone()
}

/// A failed start is remembered, so that each later test fails at once and says why.
fn started<'a, T>(what: &str, outcome: &'a Result<T>) -> &'a T {
    let outcome = outcome.as_ref();
    outcome.unwrap_or_else(|error| panic!("{what} did not start: {error:#}"))
}

/// A sandbox for one test, which dereferences to [`Sandbox`].
pub struct Private {
    sandbox: Sandbox,
    _turn: Arc<Turn>,
}

/// Starts a sandbox of the test's own, waiting while more tests hold one than there are cores.
#[track_caller]
pub fn private(options: Options) -> Private {
    let turn = Turn::take();
    let site = Site::temporary("private").expect("make a folder for the sandbox");
    eprintln!("Logs are in {}", site.dir().display());
    show_logs_on_failure(site.dir());
    match start(&site, options) {
        Ok(sandbox) => Private { sandbox, _turn: turn },
        Err(error) => panic!("the sandbox did not start: {error:#}"),
    }
}

impl Deref for Private {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// One for each test, not each sandbox: tests that waited for their second would deadlock.
struct Turn;

static TURNS_TAKEN: Mutex<usize> = Mutex::new(0);
static TURN_ENDED: Condvar = Condvar::new();

impl Turn {
    fn take() -> Arc<Self> {
        thread_local!(static HELD: RefCell<Weak<Turn>> = RefCell::default());
        HELD.with_borrow(Weak::upgrade).unwrap_or_else(|| {
            let limit = std::thread::available_parallelism().map_or(2, usize::from) + 1;
            let mut taken = TURNS_TAKEN.lock();
            TURN_ENDED.wait_while(&mut taken, |taken| *taken >= limit);
            *taken += 1;
            let turn = Arc::new(Self);
            HELD.set(Arc::downgrade(&turn));
            turn
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *TURNS_TAKEN.lock() -= 1;
        TURN_ENDED.notify_one();
    }
}

/// `prefix` with a random ending: a valid slug that no other test or earlier run has used.
pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:06x}", rand::random::<u32>() >> 8)
}

/// False if the developer asked for a quicker start.
pub fn wants_providers() -> Result<bool> {
    Ok(!switch("TENURE_NO_PROVIDERS")?)
}

/// A developer's shortcut. CI takes none.
fn switch(name: &str) -> Result<bool> {
    let set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    ensure!(!(set(name) && set("CI")), "{name} is refused in CI: unset it");
    Ok(set(name))
}

/// Makes a panic on this thread print the end of our binaries' logs in `dir`.
pub fn show_logs_on_failure(dir: &Path) {
    thread_local!(static DIRS: RefCell<Vec<PathBuf>> = RefCell::default());
    static HOOK: Once = Once::new();
    DIRS.with_borrow_mut(|dirs| {
        dirs.retain(|known| known != dir);
        dirs.push(dir.into());
    });
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            for dir in DIRS.take() {
                for log in ["webhook.log", "controller.log"].map(|name| dir.join(name)) {
                    let tail = crate::process::tail(&log, 20);
                    eprintln!("--- the end of {}\n{tail}", log.display());
                }
            }
            report(panic);
        }));
    });
}
