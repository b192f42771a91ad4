//! A work queue: one run at a time for each key, two priorities, and backoff for each key.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    hash::Hash,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Somebody just changed this one.
    High,
    /// A roll-out, retry or resync, which a new tenant should not wait behind.
    Low,
}

/// When a key runs again, unless something pushes it sooner. The least is the soonest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Next {
    Backoff,
    After(Duration),
    OnChange,
}

pub struct Queue<K> {
    state: Mutex<State<K>>,
    wake: Notify,
    max_backoff: Duration,
}

struct State<K> {
    /// By priority. An entry counts only while `due` agrees with it.
    lines: [VecDeque<K>; 2],
    due: HashMap<K, Priority>,
    /// With what was pushed meanwhile.
    running: HashMap<K, Option<Priority>>,
    timers: BTreeSet<(Instant, K)>,
    timer_of: HashMap<K, Instant>,
    failures: HashMap<K, u32>,
}

impl<K: Clone + Hash + Ord> Queue<K> {
    pub fn new(max_backoff: Duration) -> Self {
        let state = State {
            lines: Default::default(),
            due: HashMap::new(),
            running: HashMap::new(),
            timers: BTreeSet::new(),
            timer_of: HashMap::new(),
            failures: HashMap::new(),
        };
        Self { state: Mutex::new(state), wake: Notify::new(), max_backoff }
    }

    pub fn push(&self, key: K, priority: Priority) {
        self.state.lock().push(key, priority);
        self.wake.notify_one();
    }

    /// For when the cause of its failures may be gone: its backoff starts over.
    pub fn push_afresh(&self, key: K, priority: Priority) {
        self.state.lock().failures.remove(&key);
        self.push(key, priority);
    }

    /// The next key, which nobody else gets until [`Self::done`].
    pub async fn take(&self) -> K {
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

    pub fn done(&self, key: K, next: Next) {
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
        if let Some(priority) = state.running.remove(&key).flatten() {
            state.push(key, priority);
        } else if let Some(at) = delay.and_then(|delay| Instant::now().checked_add(delay)) {
            state.timers.insert((at, key.clone()));
            state.timer_of.insert(key, at);
        }
        self.wake.notify_one();
    }

    /// How many runs in a row have ended in [`Next::Backoff`].
    pub fn failures(&self, key: &K) -> u32 {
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

impl<K: Clone + Hash + Ord> State<K> {
    fn push(&mut self, key: K, priority: Priority) {
        if let Some(pushed) = self.running.get_mut(&key) {
            *pushed = Some(pushed.map_or(priority, |earlier| earlier.min(priority)));
        } else if self.due.get(&key).is_none_or(|queued| priority < *queued) {
            self.due.insert(key.clone(), priority);
            self.lines[priority as usize].push_back(key.clone());
            if let Some((key, at)) = self.timer_of.remove_entry(&key) {
                self.timers.remove(&(at, key));
            }
        }
    }

    /// A key, or else when the next timer fires.
    fn take(&mut self) -> Result<K, Option<Instant>> {
        let now = Instant::now();
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.push(key, Priority::Low);
        }
        for priority in [Priority::High, Priority::Low] {
            while let Some(key) = self.lines[priority as usize].pop_front() {
                if self.due.get(&key) == Some(&priority) {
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

    fn drain(queue: &Queue<&'static str>) -> Vec<&'static str> {
        std::iter::from_fn(|| queue.take().now_or_never()).collect()
    }

    #[tokio::test]
    async fn high_priority_overtakes_low_and_no_key_runs_twice_at_once() {
        let queue = Queue::new(Duration::from_secs(1));
        ["a", "b", "a"].into_iter().for_each(|key| queue.push(key, Priority::Low));
        ["c", "b"].into_iter().for_each(|key| queue.push(key, Priority::High));
        assert_eq!(drain(&queue), ["c", "b", "a"]);

        queue.push("a", Priority::High);
        assert_eq!(drain(&queue), [""; 0]);
        queue.done("a", Next::OnChange);
        assert_eq!(drain(&queue), ["a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn backoff_grows_to_its_limit_and_a_success_resets_it() {
        let queue = Queue::new(Duration::from_secs(8));
        queue.push("a", Priority::High);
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
        assert_eq!(queue.failures(&"a"), 0);
    }
}
