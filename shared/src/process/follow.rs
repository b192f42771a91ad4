//! Keeps a cache current: list, watch, and after any failure start again with a list.
//!
//! A cache is synced only while a watch is open that continues a complete list. A watch that merely
//! resumed after a failure would count as synced while it was still catching up.

use std::{
    convert::Infallible,
    sync::{Arc, LazyLock},
    time::Duration,
};

use kube::Client;
use prometheus::IntCounterVec;
use tokio::time::{Instant, sleep, timeout};

use super::{CALL_TIMEOUT, Cache, Cacheable, answered, collection::Change, is_absent};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3);
/// Where the list works and the watch does not, each retry costs the API server a whole list.
const MAX_RELIST_DELAY: Duration = Duration::from_secs(30);
/// A watch that ends sooner than this, with no event, has not worked.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

static ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    prometheus::register_int_counter_vec!(
        "tenure_watch_errors_total",
        "Failed lists and watches.",
        &["resource"]
    )
    .expect("metric names are unique")
});

pub(super) async fn follow<V: Cacheable>(
    cache: Arc<Cache<V>>,
    client: Client,
    changed: impl Fn(Option<&V>, Option<&V>),
) -> anyhow::Result<()> {
    let mut follower = Follower { cache, client, changed, delay: Duration::ZERO };
    let mut was_served = false;
    loop {
        let (error, max_delay) = match follower.list().await {
            Err(error) => (error, MAX_RETRY_DELAY),
            Ok(version) => {
                was_served = true;
                let Err(error) = follower.watch(version).await;
                (error, MAX_RELIST_DELAY)
            }
        };
        follower.failed(&error, was_served).await;
        follower.delay = (follower.delay * 2).clamp(FIRST_RETRY_DELAY, max_delay);
        sleep(follower.delay).await;
    }
}

struct Follower<V, F> {
    cache: Arc<Cache<V>>,
    client: Client,
    changed: F,
    delay: Duration,
}

impl<V: Cacheable, F: Fn(Option<&V>, Option<&V>)> Follower<V, F> {
    async fn list(&self) -> kube::Result<String> {
        let Self { cache, client, changed, .. } = self;
        let mut relist = cache.begin_list();
        let version = cache.source.for_each(client, |it| relist.take(&it, changed)).await?;
        relist.finish(changed);
        Ok(version)
    }

    async fn watch(&mut self, mut version: String) -> kube::Result<Infallible> {
        let Self { cache, client, changed, delay } = self;
        loop {
            let mut watch = cache.source.watch(client, &version).await?;
            cache.set_synced(true);
            cache.health().recovered();
            let (opened, mut has_delivered) = (Instant::now(), false);
            while let Some(change) = watch.next_change().await? {
                match &change {
                    Change::Applied(object) => cache.take(object, true, changed),
                    Change::Deleted(object) => cache.take(object, false, changed),
                    Change::Bookmark(_) => {}
                }
                let (Change::Applied(it) | Change::Deleted(it) | Change::Bookmark(it)) = change;
                version = it.metadata.resource_version.unwrap_or(version);
                (*delay, has_delivered) = (Duration::ZERO, true);
            }
            if !has_delivered && opened.elapsed() < SHORTEST_WATCH {
                return Err(kube::Error::Service("the watch ended as soon as it began".into()));
            }
            *delay = Duration::ZERO;
        }
    }

    async fn failed(&self, error: &kube::Error, was_served: bool) {
        let Self { cache, client, changed, .. } = self;
        // One of Tenure's own CRDs that is deleted is known to be empty too. Tenants of the other
        // kinds must still be let go, or an uninstall would hang.
        let may_be_absent = answered(error, 404) && (cache.is_optional() || was_served);
        let mut absent = may_be_absent && cache.is_synced() && cache.is_empty();
        cache.set_synced(absent);
        if may_be_absent && !absent {
            absent = timeout(CALL_TIMEOUT, is_absent(client, &cache.resource)).await == Ok(true);
        }
        if absent {
            cache.begin_list().finish(changed);
            cache.set_synced(true);
        }
        // 410 only says that the version is too old to watch from.
        let is_routine = answered(error, 410) || (absent && cache.is_optional());
        if !is_routine {
            tracing::warn!(resource = cache.resource.plural, %error, "watch failed");
            ERRORS.with_label_values(&[&cache.resource.plural]).inc();
            cache.health().failed();
        }
    }
}

#[cfg(test)]
mod tests;
