//! Reviews sent straight to a webhook over TLS, as fast as it answers.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tenure_tests::block_on;
use tenure_tests::ca::{self, Ca};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::admission::with_defaults;
use crate::figures::Figures;
use crate::install::Install;
use crate::noop::Noop;
use crate::{CONCURRENCY, alternate, usage};

const ROUNDS: usize = 5;
const SPELL: Duration = Duration::from_secs(1);

/// `size` names the fleet that the install holds.
pub fn measure(figures: &mut Figures, install: &Install, size: &str) -> Result<()> {
    let (sandbox, noop) = (&install.sandbox, Noop::start(&install.sandbox)?);
    let tenant = install.tenant("reviewed");
    let reviews = [
        ("/mutate", review(&tenant)),
        ("/validate", review(&with_defaults(tenant.clone(), "reviewed"))),
    ];
    let sides = [
        ("tenure", &**sandbox.webhook(), sandbox.addresses.webhook_port, sandbox.webhook_ca()?),
        ("noop", &noop.process, noop.port, Ca::sandbox().pem()),
    ];
    for round in 0..ROUNDS {
        install.wait_idle()?;
        for (side, process, port, ca) in alternate(round, sides.each_ref()) {
            let (tls, host) = (Arc::new(ca::trusting(ca)?), sandbox.webhook_host());
            let (cpu, started) = (usage::cpu_seconds(process)?, Instant::now());
            let connections = (0..CONCURRENCY).map(|_| send(tls.clone(), &host, *port, &reviews));
            let count: f64 = block_on(try_join_all(connections))?.iter().sum();
            let (seconds, cpu) = (started.elapsed(), usage::cpu_seconds(process)? - cpu);
            figures
                .record(&format!("reviews.{size}.{side}_per_s"), count / seconds.as_secs_f64())?;
            figures.record(&format!("reviews.{size}.{side}_cpu_us"), cpu / count * 1e6)?;
        }
    }
    Ok(())
}

fn review(tenant: &Value) -> Bytes {
    let kind = json!({"group": "tenure.dev", "version": "v1alpha1", "kind": "PlatformTenant"});
    let resource =
        json!({"group": "tenure.dev", "version": "v1alpha1", "resource": "platformtenants"});
    let request = json!({
        "uid": "705ab4f5-6393-11e8-b7cc-42010a800002",
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "name": tenant["metadata"]["name"],
        "operation": "CREATE",
        "userInfo": {"username": "admin", "groups": ["system:masters", "system:authenticated"]},
        "object": tenant,
        "oldObject": null,
        "dryRun": false,
        "options": {"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"},
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    review.to_string().into()
}

/// Keeps one connection busy for a [`SPELL`]. Gives the number of reviews, all of them allowed.
async fn send(
    tls: Arc<rustls::ClientConfig>,
    host: &str,
    port: u16,
    reviews: &[(&str, Bytes)],
) -> Result<f64> {
    let (started, mut count) = (Instant::now(), 0.0);
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    stream.set_nodelay(true)?;
    let stream = TlsConnector::from(tls).connect(host.to_owned().try_into()?, stream).await?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let requests = async {
        for (path, body) in reviews.iter().cycle().take_while(|_| started.elapsed() < SPELL) {
            let request = http::Request::post(*path).header("host", host);
            sender.ready().await?;
            let answer = sender.send_request(request.body(Full::new(body.clone()))?).await?;
            let answer = answer.into_body().collect().await?.to_bytes();
            let answer = std::str::from_utf8(&answer)?;
            ensure!(answer.contains(r#""allowed":true"#), "the webhook answered {answer}");
            count += 1.0;
        }
        Ok(count)
    };
    // Both in one task, which keeps the client from taking the CPU that the webhook needs.
    tokio::select! {
        count = requests => count,
        ended = connection => anyhow::bail!("the webhook closed the connection: {ended:?}"),
    }
}
