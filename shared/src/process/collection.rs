//! Lists and watches that hold one object at a time, and never wait for ever.
//!
//! kube's own decode a page whole, put no deadline on a list, and do not tell when a watch is open.

use std::{
    future::Future,
    io,
    pin::{Pin, pin},
    time::Duration,
};

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::{
    Client, Error, Resource,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, WatchParams},
    core::{Request, Status},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{CALL_TIMEOUT, list_items::ListItems, watched::Decoder};
use crate::field_mask::FieldMask;

const PAGE_SIZE: u32 = 250;
/// The API server is asked to end each watch after this, so a longer silence is a lost connection.
const WATCH_SECONDS: u32 = 60;
/// For a watch to open, and to end once its time is up.
const WATCH_TIMEOUT: Duration = Duration::from_secs(10);

/// The objects of one resource, in one namespace or in all.
pub struct Collection {
    pub(super) request: Request,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub(super) decoder: Decoder,
}

pub(super) enum Change {
    Applied(DynamicObject),
    Deleted(DynamicObject),
    /// Nothing has changed up to this object's version.
    Bookmark(DynamicObject),
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: Option<String>,
}

impl Collection {
    /// An empty namespace means cluster-scoped, or all namespaces.
    pub fn new(resource: &ApiResource, namespace: &str) -> Self {
        let namespace = Some(namespace).filter(|name| !name.is_empty());
        Self {
            request: Request::new(DynamicObject::url_path(resource, namespace)),
            labels: None,
            fields: None,
            decoder: Decoder::new(FieldMask::whole(), usize::MAX),
        }
    }

    /// Decodes nothing of an object but its metadata.
    pub fn metadata_only(self) -> Self {
        Self { decoder: Decoder::new(FieldMask::default(), usize::MAX), ..self }
    }

    /// Lists them live, and keeps only what `project` makes of each.
    pub async fn list<V>(
        &self,
        client: &Client,
        project: impl Fn(&DynamicObject) -> V,
    ) -> kube::Result<Vec<V>> {
        let mut all = Vec::new();
        self.for_each(client, |object| all.push(project(&object))).await?;
        Ok(all)
    }

    /// The answer holds the whole object, and is not decoded.
    pub async fn delete(
        &self,
        client: &Client,
        name: &str,
        params: &DeleteParams,
    ) -> kube::Result<()> {
        let request = self.request.delete(name, params).map_err(Error::BuildRequest)?;
        client.request::<IgnoredAny>(request).await.map(drop)
    }

    /// Gives the version of the list, which a watch can start from.
    pub(super) async fn for_each(
        &self,
        client: &Client,
        mut take: impl FnMut(DynamicObject),
    ) -> kube::Result<String> {
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            limit: Some(PAGE_SIZE),
            ..ListParams::default()
        };
        loop {
            let request = self.request.list(&params).map_err(Error::BuildRequest)?;
            let mut body = pin!(within(CALL_TIMEOUT, client.request_stream(request)).await??);
            let mut items = ListItems::default();
            loop {
                let text = within(CALL_TIMEOUT, body.fill_buf()).await?;
                let text = text.map_err(|error| Error::Service(error.into()))?;
                let length = text.len();
                if length == 0 {
                    break;
                }
                for item in items.feed(text) {
                    take(self.decoder.decode(&item).map_err(Error::SerdeError)?);
                }
                body.consume_unpin(length);
            }
            // A page that was cut short fails here.
            let Page { metadata } =
                serde_json::from_slice(items.rest()).map_err(Error::SerdeError)?;
            params.continue_token = metadata.r#continue.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version);
            }
        }
    }

    /// Returns once the API server has accepted the watch.
    pub(super) async fn watch(&self, client: &Client, version: &str) -> kube::Result<Watch<'_>> {
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let request = self.request.watch(&params, version).map_err(Error::BuildRequest)?;
        let body = within(WATCH_TIMEOUT, client.request_stream(request)).await??;
        Ok(Watch { body: Box::pin(body), decoder: &self.decoder })
    }
}

pub(super) struct Watch<'a> {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    decoder: &'a Decoder,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watch<'_> {
    /// `None` once the watch has ended or its connection has broken. Either can be resumed.
    pub async fn next_change(&mut self) -> kube::Result<Option<Change>> {
        let mut line = Vec::new();
        let silence = Duration::from_secs(WATCH_SECONDS.into()) + WATCH_TIMEOUT;
        let read = within(silence, self.body.read_until(b'\n', &mut line)).await?;
        if read.is_err() || !line.ends_with(b"\n") {
            return Ok(None);
        }
        let event: Event = serde_json::from_slice(&line).map_err(Error::SerdeError)?;
        let json = event.object.get().as_bytes();
        let change = match event.r#type {
            "ADDED" | "MODIFIED" => Change::Applied,
            "DELETED" => Change::Deleted,
            "BOOKMARK" => Change::Bookmark,
            _ => {
                let status = serde_json::from_slice::<Box<Status>>(json);
                return Err(status.map_or_else(Error::SerdeError, Error::Api));
            }
        };
        Ok(Some(change(self.decoder.decode(json).map_err(Error::SerdeError)?)))
    }
}

async fn within<T>(limit: Duration, answer: impl Future<Output = T>) -> kube::Result<T> {
    tokio::time::timeout(limit, answer).await.map_err(|_| {
        let why = format!("the API server was silent for {limit:?}");
        Error::Service(io::Error::new(io::ErrorKind::TimedOut, why).into())
    })
}
