//! A work queue: one run at a time for each key, news before bulk, and backoff for each key.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Somebody just changed this one.
    News,
    /// A roll-out, retry or resync, which a new tenant should not wait behind.
    Bulk,
}

/// When a key runs again, unless something pushes it sooner. The least is the soonest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    Backoff,
    After(Duration),
    OnChange,
}

pub struct Queue {
    state: Mutex<State>,
    wake: Notify,
    max_backoff: Duration,
}

#[derive(Default)]
struct State {
    /// By urgency. An entry counts only while `due` agrees with it.
    lines: [VecDeque<String>; 2],
    due: HashMap<String, Urgency>,
    /// With what was pushed meanwhile.
    running: HashMap<String, Option<Urgency>>,
    timers: BTreeSet<(Instant, String)>,
    timer_of: HashMap<String, Instant>,
    failures: HashMap<String, u32>,
}

impl Queue {
    pub fn new(max_backoff: Duration) -> Self {
        Self { state: Mutex::default(), wake: Notify::new(), max_backoff }
    }

    pub fn push(&self, key: &str, urgency: Urgency) {
        self.state.lock().push(key, urgency);
        self.wake.notify_one();
    }

    /// For when the cause of its failures may be gone: its backoff starts over.
    pub fn push_afresh(&self, key: &str, urgency: Urgency) {
        self.state.lock().failures.remove(key);
        self.push(key, urgency);
    }

    /// The next key, which nobody else gets until [`Self::done`].
    pub async fn take(&self) -> String {
        loop {
            let next_timer = match self.state.lock().take() {
                Ok(key) => {
                    // Another worker takes over what is left, and the watch on the timers.
                    self.wake.notify_one();
                    return key;
                }
                Err(next_timer) => next_timer,
            };
            match next_timer {
                Some(at) => drop(tokio::time::timeout_at(at, self.wake.notified()).await),
                None => self.wake.notified().await,
            }
        }
    }

    pub fn done(&self, key: String, next: Next) {
        let mut state = self.state.lock();
        let failures = state.failures.remove(&key).unwrap_or(0);
        let delay = match next {
            Next::OnChange => None,
            Next::After(delay) => Some(delay),
            Next::Backoff => {
                state.failures.insert(key.clone(), failures.saturating_add(1));
                Some(jittered((FIRST_BACKOFF * (1 << failures.min(16))).min(self.max_backoff)))
            }
        };
        if let Some(urgency) = state.running.remove(&key).flatten() {
            state.push(&key, urgency);
        } else if let Some(at) = delay.and_then(|delay| Instant::now().checked_add(delay)) {
            state.timers.insert((at, key.clone()));
            state.timer_of.insert(key, at);
        }
        self.wake.notify_one();
    }

    /// How many runs in a row have ended in [`Next::Backoff`].
    pub fn failures(&self, key: &str) -> u32 {
        self.state.lock().failures.get(key).copied().unwrap_or(0)
    }

    pub fn depth(&self) -> usize {
        self.state.lock().due.len()
    }
}

/// Within a quarter either way, so that a fleet spreads out.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(rand::random_range(0.75..1.25))
}

impl State {
    fn push(&mut self, key: &str, urgency: Urgency) {
        if let Some(pushed) = self.running.get_mut(key) {
            *pushed = Some(pushed.map_or(urgency, |earlier| earlier.min(urgency)));
        } else if self.due.get(key).is_none_or(|queued| urgency < *queued) {
            self.due.insert(key.into(), urgency);
            self.lines[urgency as usize].push_back(key.into());
            if let Some((key, at)) = self.timer_of.remove_entry(key) {
                self.timers.remove(&(at, key));
            }
        }
    }

    /// A key, or else when the next timer fires.
    fn take(&mut self) -> Result<String, Option<Instant>> {
        let now = Instant::now();
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.push(&key, Urgency::Bulk);
        }
        for urgency in [Urgency::News, Urgency::Bulk] {
            while let Some(key) = self.lines[urgency as usize].pop_front() {
                if self.due.get(&key) == Some(&urgency) {
                    self.due.remove(&key);
                    self.running.insert(key.clone(), None);
                    return Ok(key);
                }
            }
        }
        Err(self.timers.first().map(|(at, _)| *at))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn drain(queue: &Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.take().now_or_never()).collect()
    }

    #[tokio::test]
    async fn news_overtakes_bulk_and_no_key_runs_twice_at_once() {
        let queue = Queue::new(Duration::from_secs(1));
        ["a", "b", "a"].into_iter().for_each(|key| queue.push(key, Urgency::Bulk));
        ["c", "b"].into_iter().for_each(|key| queue.push(key, Urgency::News));
        assert_eq!(drain(&queue), ["c", "b", "a"]);

        queue.push("a", Urgency::News);
        assert_eq!(drain(&queue), [""; 0]);
        queue.done("a".into(), Next::OnChange);
        assert_eq!(drain(&queue), ["a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn backoff_grows_to_its_limit_and_a_success_resets_it() {
        let queue = Queue::new(Duration::from_secs(8));
        queue.push("a", Urgency::News);
        let mut waits = Vec::new();
        for _ in 0..12 {
            let started = Instant::now();
            let key = queue.take().await;
            waits.push(started.elapsed().as_millis());
            queue.done(key, Next::Backoff);
        }
        assert!(
            (75..=126).contains(&waits[1]) && (6000..=10_001).contains(&waits[11]),
            "{waits:?}"
        );
        queue.done(queue.take().await, Next::OnChange);
        assert_eq!(queue.failures("a"), 0);
    }
}
