//! Waiting out a store that is only eventually consistent.
//!
//! AWS can answer as if a new bucket, tag, policy or key did not exist yet. Soon after Tenure has
//! written one, such an answer is no fault. A restart forgets this, and the fault then shows until
//! the next try.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use tenure_shared::{plan::Failure, reason::Reason};
use tokio::time::Instant;

use super::store::Keys;
use crate::providers::job::Job;

pub const BUCKET: Duration = Duration::from_secs(20);
pub const KEY: Duration = Duration::from_secs(60);
pub const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Settling {
    until: Mutex<HashMap<String, Instant>>,
    /// By user, the key that replaces the one in its Secret once the store accepts it.
    next_keys: Mutex<HashMap<String, Keys>>,
}

impl Settling {
    pub fn begin(&self, subject: &str, lasts: Duration) {
        let (mut until, now) = (self.until.lock(), Instant::now());
        until.retain(|_, end| *end > now);
        until.insert(subject.into(), now + lasts);
    }

    pub fn end(&self, subject: &str) {
        self.until.lock().remove(subject);
        self.take_next_key(subject);
    }

    pub fn covers(&self, subject: &str) -> bool {
        self.until.lock().get(subject).is_some_and(|end| *end > Instant::now())
    }

    /// Turns a refusal about something new into a wait.
    pub fn excuse(&self, subject: &str, failure: Failure) -> Failure {
        if may_pass(&failure) && self.covers(subject) { waiting(failure.message) } else { failure }
    }

    pub fn keep_next_key(&self, user: &str, keys: Keys) {
        self.next_keys.lock().insert(user.into(), keys);
    }

    pub fn take_next_key(&self, user: &str) -> Option<Keys> {
        self.next_keys.lock().remove(user)
    }
}

/// Whether a store that has yet to catch up could answer so.
pub fn may_pass(failure: &Failure) -> bool {
    [Reason::KeysNotWorking, Reason::ProviderError].contains(&failure.reason)
}

/// The subject that stands for one tenant's bucket.
pub fn bucket(job: &Job, name: &str) -> String {
    format!("{}/{name}", job.tenant.uid)
}

/// It travels as a failure, so that it ends a run in the same way, and is reported as progress.
pub fn waiting(message: impl Into<String>) -> Failure {
    Failure::transient(Reason::Provisioning, message)
}

pub fn is_waiting(failure: &Failure) -> bool {
    failure.reason == Reason::Provisioning
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_refusal_soon_after_a_write_is_waited_out() {
        let settling = Settling::default();
        let waits =
            |subject, reason| is_waiting(&settling.excuse(subject, Failure::transient(reason, "")));
        settling.begin("new", KEY);
        assert!(waits("new", Reason::KeysNotWorking));
        assert!(
            !waits("new", Reason::ProviderUnavailable) && !waits("old", Reason::KeysNotWorking)
        );
        tokio::time::advance(KEY).await;
        assert!(!waits("new", Reason::KeysNotWorking));
    }
}
