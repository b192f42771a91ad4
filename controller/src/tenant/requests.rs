//! The plan's writes to NamespaceRequests.

use jiff::Timestamp;
use tenure_shared::{
    plan::{
        Failure, ObservedRequests,
        requests::{RequestEdit, RequestWrite, RequestsPlan},
        status,
    },
    rules,
};

use crate::runtime::{context::Context, events, queue::Next};

/// Does it, and brings `observed` up to date.
pub async fn write(ctx: &Context, observed: &mut ObservedRequests, write: &RequestWrite) {
    let request = &write.request;
    let written = ctx.writer().edit_request(write).await;
    let written = written.map(|written| ctx.requests.remember(&written)).map_err(|error| {
        Failure::kubernetes(format_args!("write NamespaceRequest {}", request.name), &error)
    });
    if let (Ok(_), RequestEdit::SetStatus(new)) = (&written, &write.edit)
        && let Some(news) = status::news(&request.status, new, request.deleted.is_some())
    {
        events::publish_for_request(ctx, request, news.is_warning, news.reason, news.message).await;
    }
    observed.note(write, written);
}

/// For the requests in a namespace that is no tenant's home.
pub async fn turn_away(ctx: &Context, namespace: &str) -> Next {
    let why = rules::not_in_home(namespace, ctx.namespace(namespace).as_deref());
    let mut observed =
        ObservedRequests { all: ctx.requests.in_namespace(namespace), ..Default::default() };
    loop {
        let planned = RequestsPlan::unserved(&observed, &why, Timestamp::now());
        if planned.writes.is_empty() {
            return if observed.failure().is_some() { Next::Backoff } else { Next::OnChange };
        }
        for next in &planned.writes {
            write(ctx, &mut observed, next).await;
        }
    }
}
