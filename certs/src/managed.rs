//! One replica's part in keeping the shared CA. There is no leader: every replica runs the same
//! pass, and the first to write wins.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use jiff::Timestamp;
use tokio::time::{Instant, timeout};

use crate::{
    Error, ServingCertificate,
    authority::Authority,
    keyring::Keyring,
    leaf,
    serving::{later, report_expiry},
    store::Store,
};

/// Time for every API server's informer to see a new `caBundle`. That takes well under a second.
const SETTLE: Duration = Duration::from_secs(10);
/// Bounds the harm of a stalled watch or a jump of the clock.
const RESYNC: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);
const PASS_TIMEOUT: Duration = Duration::from_secs(20);
/// Keeps a fight over `caBundle`, with an injector or another install, from flooding the API server.
const PAUSE: Duration = Duration::from_millis(50);

pub struct Replica {
    store: Store,
    signer: Signer,
    ca_lifetime: Duration,
    /// The bundle on every webhook, and since when this replica has seen it there unbroken.
    published: Option<(String, Instant)>,
}

struct Signer {
    serving: ServingCertificate,
    dns_names: Vec<String>,
    lifetime: Duration,
    /// The CA of the certificate in service, and when to renew that certificate.
    issued: Option<(Authority, Timestamp)>,
}

impl Replica {
    pub fn new(
        store: Store,
        serving: ServingCertificate,
        dns_names: Vec<String>,
        certificate_lifetime: Duration,
        ca_lifetime: Duration,
    ) -> Self {
        Self {
            store,
            signer: Signer { serving, dns_names, lifetime: certificate_lifetime, issued: None },
            ca_lifetime,
            published: None,
        }
    }

    pub async fn run(mut self) {
        let mut changes = pin!(self.store.changes().ready_chunks(64));
        loop {
            let outcome = timeout(PASS_TIMEOUT, self.pass()).await;
            let wait = match outcome.unwrap_or(Err(Error::Timeout)) {
                Ok(wait) => wait,
                Err(error) if error.is_conflict() => Duration::ZERO,
                Err(error) => {
                    tracing::warn!(%error, "cannot maintain the certificate; retrying");
                    RETRY
                }
            };
            tokio::time::sleep(PAUSE).await;
            let _ = timeout(wait, changes.next()).await;
        }
    }

    /// Makes what changes are due, and says how long nothing more will be.
    async fn pass(&mut self) -> Result<Duration, Error> {
        // First, since it needs no API server.
        self.signer.renew(Timestamp::now())?;

        // In this order: if another replica publishes a keyring newer than the one read here,
        // these configurations are stale too, and writing them fails.
        let configurations = self.store.configurations().await?;
        let secret = self.store.secret().await?;
        let now = Timestamp::now();

        let stored = Keyring::decode(&secret.data).unwrap_or_else(|error| {
            tracing::warn!(%error, "the CA Secret is damaged; replacing the CA");
            None
        });
        let Some(keyring) = stored else {
            let bundles = configurations.iter().flat_map(|found| &found.bundles);
            let published: Vec<_> = bundles.map(|(_, bundle)| bundle.as_slice()).collect();
            let ca = Authority::generate(now, self.ca_lifetime)?;
            let keyring = Keyring::start(ca, &published, now);
            self.store.save(&secret, &keyring).await?;
            tracing::info!(expires = %keyring.current.expires, "created a CA");
            return Ok(Duration::ZERO);
        };

        let bundle = keyring.bundle();
        self.published.take_if(|(seen, _)| *seen != bundle);
        for configuration in configurations.iter().filter(|c| !c.trusts_exactly(&bundle)) {
            self.published = None;
            self.store.publish(configuration, &bundle).await?;
            tracing::info!("published caBundle");
        }
        let (_, since) = self.published.get_or_insert((bundle, Instant::now()));
        let settle = SETTLE.min(self.ca_lifetime / 10);
        let unsettled_for = settle.checked_sub(since.elapsed());
        let settled = unsettled_for.is_none();

        if let Some(change) = keyring.due(now, self.ca_lifetime, settled) {
            let keyring = keyring.after(change, now, self.ca_lifetime)?;
            self.store.save(&secret, &keyring).await?;
            tracing::info!(?change, "rotating the CA");
            return Ok(Duration::ZERO);
        }
        // Again, so that a renewal that fell due during this pass is not slept through.
        self.signer.renew(now)?;
        let serving_from = self.signer.issued.as_ref().map(|(ca, _)| ca);
        if leaf::should_switch(serving_from, &keyring, settled, now) {
            self.signer.sign(keyring.current.clone(), now)?;
        }

        Ok(keyring
            .deadlines(self.ca_lifetime)
            .chain(self.signer.issued.as_ref().map(|(_, renew_at)| *renew_at))
            .filter_map(|at| Duration::try_from(at.duration_since(now)).ok())
            .chain(unsettled_for)
            .fold(RESYNC, Duration::min))
    }
}

impl Signer {
    fn renew(&mut self, now: Timestamp) -> Result<(), Error> {
        match &self.issued {
            Some((ca, renew_at)) if (*renew_at..ca.expires).contains(&now) => {
                self.sign(ca.clone(), now)
            }
            _ => Ok(()),
        }
    }

    fn sign(&mut self, ca: Authority, now: Timestamp) -> Result<(), Error> {
        let pair = ca.issue(&self.dns_names, now, self.lifetime)?;
        report_expiry("ca", ca.expires);
        self.serving.serve(pair);
        self.issued = Some((ca, later(now, self.lifetime / 3 * 2)));
        Ok(())
    }
}
