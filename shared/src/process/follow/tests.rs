//! A cache against a scripted API server, on a paused clock.

use std::io;

use axum::{
    Router,
    body::Body,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::*;
use crate::tenant::TenantKind;

#[derive(Clone)]
enum Answer {
    Whole(String),
    /// The headers and this text, and then nothing.
    Open(String),
    Refuse(u16),
    Never,
}

struct Script {
    list: Answer,
    watch: Answer,
    calls: Vec<String>,
}

struct Rig {
    cache: Arc<Cache<Name>>,
    script: Arc<Mutex<Script>>,
}

struct Name(String);

impl Cacheable for Name {}

fn object(name: &str, version: u64) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": version.to_string()}})
}

fn page(name: &str) -> String {
    json!({"items": [object(name, 1)], "metadata": {"resourceVersion": "1"}}).to_string()
}

fn event(kind: &str, object: Value) -> String {
    format!("{}\n", json!({"type": kind, "object": object}))
}

fn error_event(code: u16) -> Answer {
    Answer::Whole(event("ERROR", json!({"kind": "Status", "code": code})))
}

async fn answer(script: Arc<Mutex<Script>>, uri: Uri) -> Response {
    let answer = {
        let mut script = script.lock();
        script.calls.push(uri.to_string());
        match uri.query() {
            None => Answer::Whole(json!({"groups": []}).to_string()),
            Some(query) if query.contains("watch=true") => script.watch.clone(),
            Some(query) if query.contains("continue=") => Answer::Whole(page("second")),
            Some(_) => script.list.clone(),
        }
    };
    match answer {
        Answer::Whole(text) => text.into_response(),
        Answer::Open(text) => {
            let text = stream::iter([io::Result::Ok(text)]).chain(stream::pending());
            Body::from_stream(text).into_response()
        }
        Answer::Refuse(code) => StatusCode::from_u16(code).unwrap().into_response(),
        Answer::Never => std::future::pending().await,
    }
}

impl Rig {
    fn start(list: Answer, watch: Answer) -> Self {
        let script = Arc::new(Mutex::new(Script { list, watch, calls: Vec::new() }));
        let served = script.clone();
        let server = Router::new().fallback(move |uri: Uri| answer(served.clone(), uri));
        let cache = Arc::new(Cache::new(TenantKind::PlatformTenant.api_resource(), |object| {
            Name(object.metadata.name.clone().unwrap())
        }));
        tokio::spawn(follow(cache.clone(), Client::new(server, "default"), |_, _| {}));
        Self { cache, script }
    }

    async fn synced() -> Self {
        let rig = Self::start(Answer::Whole(page("old")), Answer::Open(String::new()));
        rig.until("the first list", Cache::is_synced).await;
        rig
    }

    fn answer(&self, list: Answer, watch: Answer) {
        let mut script = self.script.lock();
        (script.list, script.watch) = (list, watch);
    }

    async fn until(&self, what: &str, holds: impl Fn(&Cache<Name>) -> bool) {
        assert!(self.ever(holds).await, "waited in vain for {what}");
    }

    /// Whether it comes to hold within five minutes.
    async fn ever(&self, holds: impl Fn(&Cache<Name>) -> bool) -> bool {
        for _ in 0..6000 {
            if holds(&self.cache) {
                return true;
            }
            sleep(Duration::from_millis(50)).await;
        }
        false
    }

    fn names(&self) -> Vec<String> {
        self.cache.all().iter().map(|name| name.0.clone()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_cache_is_unknown_through_each_fault_and_then_recovers() {
    let (list, open) = (Answer::Whole(page("old")), Answer::Open(String::new()));
    let half = page("old")[..30].to_owned();
    for (fault, list, watch) in [
        ("a forbidden watch", list.clone(), Answer::Refuse(403)),
        ("a failing watch", list.clone(), Answer::Refuse(500)),
        ("a watch that never opens", list, Answer::Never),
        ("a list that never answers", Answer::Never, open.clone()),
        ("a list that stops halfway", Answer::Open(half.clone()), open.clone()),
        ("a list that is cut short", Answer::Whole(half), open.clone()),
        ("a failing list", Answer::Refuse(500), open.clone()),
    ] {
        let rig = Rig::synced().await;
        rig.answer(list, watch);
        // The watch that is open has gone silent.
        rig.until(fault, |cache| !cache.is_synced()).await;
        assert!(!rig.cache.health().is_dead(), "{fault}");
        assert!(!rig.ever(Cache::is_synced).await, "synced in spite of {fault}");
        assert!(rig.cache.health().is_dead(), "{fault}");
        assert_eq!(rig.names(), ["old"], "{fault}");

        rig.answer(Answer::Whole(page("new")), open.clone());
        rig.until(fault, Cache::is_synced).await;
        assert_eq!(rig.names(), ["new"], "{fault}");
        assert!(!rig.cache.health().is_dead(), "{fault}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_opens_and_fails_is_retried_slowly() {
    for watch in [error_event(410), error_event(500), Answer::Whole(String::new())] {
        let rig = Rig::start(Answer::Whole(page("a")), watch);
        assert!(!rig.ever(Cache::is_synced).await);
        let calls = rig.script.lock().calls.len();
        assert!((20..50).contains(&calls), "{calls} calls");
    }
}

#[tokio::test(start_paused = true)]
async fn every_page_is_read_and_a_watch_resumes_where_it_ended() {
    let first = json!({
        "items": [object("first", 1), object("gone", 1)],
        "metadata": {"resourceVersion": "1", "continue": "more"},
    });
    let events = [
        event("ADDED", object("added", 2)),
        event("DELETED", object("gone", 3)),
        event("BOOKMARK", json!({"metadata": {"resourceVersion": "4"}})),
        r#"{"type": "ADDED", "obj"#.into(),
    ];
    let rig = Rig::start(Answer::Whole(first.to_string()), Answer::Whole(events.concat()));
    while rig.script.lock().calls.len() < 4 {
        tokio::task::yield_now().await;
    }
    assert!(rig.cache.is_synced());
    assert_eq!(rig.names(), ["added", "first", "second"]);
    let resumed = rig.script.lock().calls[3].clone();
    assert!(resumed.ends_with("resourceVersion=4"), "{resumed}");
}

#[tokio::test(start_paused = true)]
async fn a_required_crd_is_awaited_at_first_and_known_to_be_empty_once_deleted() {
    let never_served = Rig::start(Answer::Refuse(404), Answer::Refuse(404));
    assert!(!never_served.ever(Cache::is_synced).await);

    let rig = Rig::synced().await;
    rig.answer(Answer::Refuse(404), Answer::Refuse(404));
    rig.until("it to be empty", |cache| cache.is_synced() && cache.is_empty()).await;
    rig.until("the process to be unhealthy", |cache| cache.health().is_dead()).await;
}
