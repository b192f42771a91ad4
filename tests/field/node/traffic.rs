//! Steady admission requests, which reach the webhook through its Service.

use std::time::Duration;

use kube::api::{Api, PostParams};
use tenure_shared::api::PlatformTenant;
use tenure_tests::{block_on, runtime};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

const PACE: Duration = Duration::from_millis(200);

/// Has the API server admit tenants all through `change`, and asserts that none failed.
pub fn assert_admitted_through(client: kube::Client, what: &str, change: impl FnOnce()) {
    let done = CancellationToken::new();
    let stop = done.clone();
    let requests = AbortOnDropHandle::new(runtime().spawn(async move {
        let (api, probe) = (Api::all(client), PlatformTenant::new("traffic", Default::default()));
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        let (mut admitted, mut failures) = (0, Vec::new());
        while !stop.is_cancelled() {
            match api.create(&dry_run, &probe).await {
                // Only the webhook fills this in.
                Ok(tenant) if tenant.spec.namespace.is_some() => admitted += 1,
                other => failures.push(format!("{}: {other:?}", jiff::Timestamp::now())),
            }
            tokio::time::sleep(PACE).await;
        }
        (admitted, failures)
    }));
    change();
    done.cancel();
    let (admitted, failures) = block_on(requests).unwrap();
    assert!(failures.is_empty(), "requests failed through {what}: {failures:#?}");
    assert!(admitted >= 10, "only {admitted} requests were made through {what}");
    eprintln!("All {admitted} requests were admitted through {what}");
}
