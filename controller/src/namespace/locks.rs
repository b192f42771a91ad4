//! One reconcile at a time for each namespace, so that claims never race inside the process.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct NamespaceLocks {
    locked: Mutex<BTreeSet<String>>,
    unlocked: Notify,
}

pub struct NamespaceLock<'a> {
    locks: &'a NamespaceLocks,
    names: BTreeSet<String>,
}

impl NamespaceLocks {
    /// Takes all of them at once or none, so two tenants cannot deadlock.
    pub async fn lock(&self, names: BTreeSet<String>) -> NamespaceLock<'_> {
        loop {
            // Made before the check, so that an unlock just after it is not missed.
            let unlocked = self.unlocked.notified();
            if self.try_lock(&names) {
                return NamespaceLock { locks: self, names };
            }
            unlocked.await;
        }
    }

    fn try_lock(&self, names: &BTreeSet<String>) -> bool {
        let mut locked = self.locked.lock();
        let is_free = locked.is_disjoint(names);
        if is_free {
            locked.extend(names.iter().cloned());
        }
        is_free
    }
}

impl Drop for NamespaceLock<'_> {
    fn drop(&mut self) {
        self.locks.locked.lock().retain(|name| !self.names.contains(name));
        self.locks.unlocked.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_namespace_has_one_holder_and_holds_up_no_other() {
        let locks = NamespaceLocks::default();
        let lock =
            |names: &[&str]| Box::pin(locks.lock(names.iter().map(|it| it.to_string()).collect()));
        let first = lock(&["a", "b"]).now_or_never().unwrap();
        let mut second = lock(&["b", "c"]);
        assert!((&mut second).now_or_never().is_none());
        assert!(lock(&["c"]).now_or_never().is_some());
        drop(first);
        assert!(second.now_or_never().is_some());
    }
}
