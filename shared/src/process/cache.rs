//! A cache of one resource, fed by a watch.
//!
//! Unlike a reflector store it keeps a small projection of each object, so one that cannot be
//! decoded harms no other; it reports what a relist added or removed; it tells an absent CRD from a
//! failed read; and it takes in the results of our own writes, so that they are not made twice.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::TryStreamExt;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::watcher::{self, Event},
};
use parking_lot::{Mutex, RwLock};
use prometheus::IntCounterVec;
use tokio::{sync::watch, time::Instant};

use super::watched::Watched;

const PAGE_SIZE: u32 = 250;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3);
/// A watch that reconnects says nothing, so this long without an error counts as recovery.
const RECOVERED_AFTER: Duration = Duration::from_secs(45);
const DEAD_AFTER: Duration = Duration::from_secs(120);

static ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    prometheus::register_int_counter_vec!(
        "tenure_watch_errors_total",
        "Failed lists and watches.",
        &["resource"]
    )
    .expect("metric names are unique")
});

pub trait Cacheable: Send + Sync + 'static {
    /// The keys that [`Cache::indexed`] finds this under.
    fn index_keys(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Namespace and name.
type Id = (Box<str>, Box<str>);
type Projection<V> = Box<dyn Fn(&DynamicObject) -> V + Send + Sync>;

pub struct Cache<V> {
    pub resource: ApiResource,
    namespace: Option<String>,
    selection: watcher::Config,
    /// Another project's CRD, which may come and go.
    optional: bool,
    project: Projection<V>,
    store: RwLock<Store<V>>,
    synced: watch::Sender<bool>,
    health: Arc<Health>,
}

struct Store<V> {
    entries: BTreeMap<Id, (u64, Arc<V>)>,
    index: BTreeSet<(String, Id)>,
    /// The newest version that the watch has delivered.
    watched_to: u64,
}

impl<V: Cacheable> Cache<V> {
    pub fn new(
        resource: ApiResource,
        project: impl Fn(&DynamicObject) -> V + Send + Sync + 'static,
    ) -> Self {
        Self {
            selection: watcher::Config::default().page_size(PAGE_SIZE),
            namespace: None,
            optional: false,
            project: Box::new(project),
            store: RwLock::new(Store {
                entries: BTreeMap::new(),
                index: BTreeSet::new(),
                watched_to: 0,
            }),
            synced: watch::Sender::new(false),
            health: Arc::new(Health {
                resource: resource.plural.clone(),
                failing: Mutex::new(None),
            }),
            resource,
        }
    }

    pub fn with_label(self, label: &str) -> Self {
        Self { selection: self.selection.labels(label), ..self }
    }

    pub fn with_name(self, name: &str) -> Self {
        Self { selection: self.selection.fields(&format!("metadata.name={name}")), ..self }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// While the CRD is absent the cache is synced and empty.
    pub fn optional(self, optional: bool) -> Self {
        Self { optional, ..self }
    }

    pub(super) fn is_optional(&self) -> bool {
        self.optional
    }

    /// Until this is true, an empty answer means nothing.
    pub fn is_synced(&self) -> bool {
        *self.synced.borrow()
    }

    pub async fn synced(&self) {
        let _ = self.synced.subscribe().wait_for(|synced| *synced).await;
    }

    /// The namespace is empty for a cluster-scoped object.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<V>> {
        self.store
            .read()
            .entries
            .get(&(namespace.into(), name.into()))
            .map(|(_, value)| value.clone())
    }

    pub fn all(&self) -> Vec<Arc<V>> {
        self.store.read().entries.values().map(|(_, value)| value.clone()).collect()
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<V>> {
        let store = self.store.read();
        let from = store.entries.range((namespace.into(), "".into())..);
        from.take_while(|(id, _)| &*id.0 == namespace)
            .map(|(_, (_, value))| value.clone())
            .collect()
    }

    pub fn indexed(&self, key: &str) -> Vec<Arc<V>> {
        let store = self.store.read();
        let from = store.index.range((key.to_owned(), Id::default())..);
        from.take_while(|(found, _)| found == key)
            .map(|(_, id)| store.entries[id].1.clone())
            .collect()
    }

    /// Projects an object that was read live, leaving the cache as it is.
    pub fn project(&self, object: &DynamicObject) -> V {
        (self.project)(object)
    }

    /// Takes in an object that a write returned. Its echo from the watch is then not a change.
    pub fn remember(&self, object: &DynamicObject) -> Arc<V> {
        let (id, version) = identify(object);
        let value = Arc::new(self.project(object));
        let mut store = self.store.write();
        // If the watch is past this write, it may have delivered the object's deletion too.
        if version > store.watched_to
            && store.entries.get(&id).is_none_or(|(have, _)| *have < version)
        {
            store.set(id, Some((version, value.clone())));
        }
        value
    }

    pub(super) fn health(&self) -> Arc<Health> {
        self.health.clone()
    }

    pub(super) async fn follow(
        self: Arc<Self>,
        client: Client,
        changed: impl Fn(Option<&V>, Option<&V>),
    ) -> anyhow::Result<()> {
        let api = match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource),
            None => Api::<Watched>::all_with(client.clone(), &self.resource),
        };
        let mut delay = Duration::ZERO;
        'from_the_start: loop {
            let mut events = pin!(watcher::watcher(api.clone(), self.selection.clone()));
            let mut listed = BTreeSet::new();
            loop {
                let error = match events.try_next().await {
                    Ok(Some(event)) => {
                        if !matches!(event, Event::Init) {
                            delay = Duration::ZERO;
                        }
                        self.take(event, &mut listed, &changed);
                        continue;
                    }
                    Ok(None) => return Ok(()),
                    Err(error) => error,
                };
                let unserved = self.optional && has_code(&error, 404);
                let was_empty = self.is_synced() && self.store.read().entries.is_empty();
                if unserved && (was_empty || super::is_absent(&client, &self.resource).await) {
                    listed.clear();
                    self.take(Event::InitDone, &mut listed, &changed);
                } else if !has_code(&error, 410) {
                    tracing::warn!(resource = self.resource.plural, %error, "watch failed");
                    ERRORS.with_label_values(&[&self.resource.plural]).inc();
                    self.health.failed();
                    if unserved {
                        self.synced.send_replace(false);
                    }
                }
                delay = (delay * 2).clamp(Duration::from_millis(100), MAX_RETRY_DELAY);
                tokio::time::sleep(delay).await;
                if unserved {
                    continue 'from_the_start;
                }
            }
        }
    }

    fn take(
        &self,
        event: Event<Watched>,
        listed: &mut BTreeSet<Id>,
        changed: &impl Fn(Option<&V>, Option<&V>),
    ) {
        let (Watched(object), exists, is_listing) = match event {
            Event::Apply(object) => (object, true, false),
            Event::Delete(object) => (object, false, false),
            Event::InitApply(object) => (object, true, true),
            Event::Init => {
                // Versions go back when etcd is restored, so a list outranks what is known so far.
                let mut store = self.store.write();
                store.watched_to = 0;
                store.entries.values_mut().for_each(|(version, _)| *version = 0);
                return listed.clear();
            }
            Event::InitDone => {
                let listed = std::mem::take(listed);
                let mut store = self.store.write();
                // An entry with a version was written by us since the list began.
                let unlisted = store
                    .entries
                    .iter()
                    .filter(|(id, (version, _))| *version == 0 && !listed.contains(*id));
                let gone: Vec<_> = unlisted.map(|(id, _)| id.clone()).collect();
                let gone: Vec<_> = gone.into_iter().filter_map(|id| store.set(id, None)).collect();
                drop(store);
                self.synced.send_replace(true);
                *self.health.failing.lock() = None;
                return gone.iter().for_each(|old| changed(Some(old), None));
            }
        };
        let (id, version) = identify(&object);
        if is_listing {
            listed.insert(id.clone());
        }
        let new = exists.then(|| Arc::new(self.project(&object)));
        let mut store = self.store.write();
        store.watched_to = store.watched_to.max(version);
        let have = store.entries.get(&id).map_or(0, |(have, _)| *have);
        if have > version || (have == version && version != 0 && exists) {
            return;
        }
        let old = store.set(id, new.clone().map(|new| (version, new)));
        drop(store);
        changed(old.as_deref(), new.as_deref());
    }
}

impl<V: Cacheable> Store<V> {
    fn set(&mut self, id: Id, new: Option<(u64, Arc<V>)>) -> Option<Arc<V>> {
        let old = self.entries.remove(&id).map(|(_, old)| old);
        for key in old.iter().flat_map(|old| old.index_keys()) {
            self.index.remove(&(key, id.clone()));
        }
        if let Some((version, value)) = new {
            self.index.extend(value.index_keys().into_iter().map(|key| (key, id.clone())));
            self.entries.insert(id, (version, value));
        }
        old
    }
}

/// A version that is not a number reads as 0, and then the watch alone is believed.
fn identify(object: &DynamicObject) -> (Id, u64) {
    let meta = &object.metadata;
    let text = |field: &Option<String>| field.as_deref().unwrap_or_default().into();
    let version = meta.resource_version.as_ref().and_then(|version| version.parse().ok());
    ((text(&meta.namespace), text(&meta.name)), version.unwrap_or(0))
}

fn has_code(error: &watcher::Error, code: u16) -> bool {
    use watcher::Error::*;
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            super::answered(error, code)
        }
        WatchError(status) => status.code == code,
        NoResourceVersion => false,
    }
}

/// Whether a watch has been failing for so long that the process must not look healthy.
pub(super) struct Health {
    pub resource: String,
    /// The first and the last of an unbroken run of errors.
    failing: Mutex<Option<(Instant, Instant)>>,
}

impl Health {
    fn run_of_errors(&self) -> Option<(Instant, Instant)> {
        self.failing.lock().filter(|(_, last)| last.elapsed() < RECOVERED_AFTER)
    }

    fn failed(&self) {
        let first = self.run_of_errors().map_or_else(Instant::now, |(first, _)| first);
        *self.failing.lock() = Some((first, Instant::now()));
    }

    pub fn is_dead(&self) -> bool {
        self.run_of_errors().is_some_and(|(first, last)| last - first >= DEAD_AFTER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    impl Cacheable for String {}

    fn object(name: &str, version: u64) -> Watched {
        let mut object = fixtures::object("", name, version.to_string().into());
        object.metadata.resource_version = Some(version.to_string());
        Watched(object)
    }

    fn cache() -> Cache<String> {
        let resource = crate::tenant::TenantKind::PlatformTenant.api_resource();
        Cache::new(resource, |object| object.data["spec"].as_str().unwrap().to_owned())
    }

    /// The changes that the events cause.
    fn feed(
        cache: &Cache<String>,
        events: impl IntoIterator<Item = Event<Watched>>,
    ) -> Vec<String> {
        let (changes, mut listed) = (Mutex::new(Vec::new()), BTreeSet::new());
        let note = |old: Option<&String>, new: Option<&String>| {
            changes.lock().push(format!("{}>{}", old.map_or("", |v| v), new.map_or("", |v| v)));
        };
        events.into_iter().for_each(|event| cache.take(event, &mut listed, &note));
        changes.into_inner()
    }

    #[test]
    fn our_own_write_is_neither_undone_nor_echoed() {
        let cache = cache();
        cache.remember(&object("a", 5).0);
        let events = [4, 5, 6].map(|version| Event::Apply(object("a", version)));
        assert_eq!(feed(&cache, events), ["5>6"]);
    }

    #[test]
    fn a_late_reply_does_not_revive_a_deleted_object() {
        let cache = cache();
        feed(&cache, [Event::Apply(object("a", 5)), Event::Delete(object("a", 6))]);
        cache.remember(&object("a", 5).0);
        assert_eq!(cache.get("", "a"), None);
    }

    #[test]
    fn a_relist_reports_what_went_and_outranks_newer_versions() {
        let cache = cache();
        feed(&cache, [Event::Apply(object("a", 8)), Event::Apply(object("b", 9))]);
        assert!(!cache.is_synced());
        assert_eq!(
            feed(&cache, [Event::Init, Event::InitApply(object("a", 2)), Event::InitDone]),
            ["8>2", "9>"]
        );
        assert!(cache.is_synced());
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_keeps_failing_is_dead_until_it_recovers() {
        let health = cache().health();
        for _ in 0..DEAD_AFTER.as_secs() {
            health.failed();
            assert!(!health.is_dead());
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        health.failed();
        assert!(health.is_dead());
        tokio::time::advance(RECOVERED_AFTER).await;
        assert!(!health.is_dead());
    }
}
