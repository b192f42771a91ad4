//! Which tests run at one time.
//!
//! `make test` starts them all at once, since the test harness knows only alphabetical order. They
//! then queue here, so that the long ones begin first and the short ones fill the gaps.

use std::cell::RefCell;

use parking_lot::{Condvar, Mutex};

/// These take the longest, so they do not queue. They still count: their tenants resync every few
/// seconds, so the longer a crowd drags them out, the more they cost.
const FIRST: [&str; 7] = [
    "recovery::sweep::",
    "recovery::retain_sweep::",
    "recovery::chaos::",
    "recovery::outage::",
    "install::leader::",
    "install::lifecycle::",
    "stores::ceph::",
];

/// Tests with a control plane of their own.
pub(crate) static PRIVATE: Line = Line::new(2);
/// Tests in a sandbox that others use too.
pub(crate) static SHARED: Line = Line::new(2);
/// A start keeps a core busy, and a crowd of them would make running tests miss their deadlines.
pub(crate) static STARTS: Line = Line::new(0);

/// Lets in as many as there are cores, and `extra` more.
pub(crate) struct Line {
    extra: usize,
    taken: Mutex<usize>,
    ended: Condvar,
}

pub(crate) struct Turn(&'static Line);

impl Line {
    const fn new(extra: usize) -> Self {
        Self { extra, taken: Mutex::new(0), ended: Condvar::new() }
    }

    pub fn take(&'static self) -> Turn {
        let limit = std::thread::available_parallelism().map_or(2, usize::from) + self.extra;
        let mut taken = self.taken.lock();
        self.ended.wait_while(&mut taken, |taken| *taken >= limit);
        *taken += 1;
        Turn(self)
    }

    /// Takes a turn at once, even if that is one too many.
    pub fn cut_in(&'static self) -> Turn {
        *self.taken.lock() += 1;
        Turn(self)
    }

    /// Takes a turn until the calling test ends. A test takes only one, in whichever line it joins
    /// first, and its own threads take none: tests that waited for a second would deadlock.
    pub fn join(&'static self) {
        thread_local!(static HELD: RefCell<Option<Turn>> = const { RefCell::new(None) });
        let thread = std::thread::current();
        let Some(test) = thread.name() else { return };
        let is_first = FIRST.iter().any(|first| test.starts_with(first));
        HELD.with_borrow_mut(|held| {
            held.get_or_insert_with(|| if is_first { self.cut_in() } else { self.take() });
        });
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.0.taken.lock() -= 1;
        self.0.ended.notify_one();
    }
}
