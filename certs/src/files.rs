//! A certificate that someone else renews. The files are polled by path, since a Secret volume
//! changes by a symlink swap, which a watch on the files themselves never sees.

use std::{path::Path, time::Duration};

use jiff::Timestamp;

use crate::{Error, ServingCertificate, serving::Pair};

const POLL: Duration = Duration::from_secs(1);

pub async fn follow(dir: &Path, serving: &ServingCertificate) {
    let mut loaded = None;
    let mut complaint = None;
    loop {
        let outcome = reload(dir, serving, &mut loaded, Timestamp::now()).await;
        let problem = outcome.err().map(|error| error.to_string());
        if let Some(error) = &problem
            && problem != complaint
        {
            tracing::warn!(%error, dir = %dir.display(), "ignoring the certificate files");
        }
        complaint = problem;
        tokio::time::sleep(POLL).await;
    }
}

/// A swap between the two reads gives a mismatched pair, which the next poll puts right.
async fn reload(
    dir: &Path,
    serving: &ServingCertificate,
    loaded: &mut Option<Vec<u8>>,
    now: Timestamp,
) -> Result<(), Error> {
    let chain = read(dir, "tls.crt").await?;
    if loaded.as_ref() == Some(&chain) {
        return Ok(());
    }
    let pair = Pair::parse(&chain, &read(dir, "tls.key").await?)?;
    if !(pair.not_before..pair.expires).contains(&now) {
        let problem = format!("it is valid only from {} to {}", pair.not_before, pair.expires);
        return Err(Error::unusable("certificate", problem));
    }
    serving.serve(pair);
    *loaded = Some(chain);
    Ok(())
}

async fn read(dir: &Path, name: &str) -> Result<Vec<u8>, Error> {
    let path = dir.join(name);
    tokio::fs::read(&path).await.map_err(|source| Error::Read { path, source })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authority::tests::{authority, day};

    #[tokio::test]
    async fn a_broken_pair_leaves_the_last_good_one_in_service() {
        let dir = tempfile::tempdir().unwrap();
        let (serving, mut loaded) = (ServingCertificate::new(), None);
        let mut load = async |certificate: &str, key: &str| {
            std::fs::write(dir.path().join("tls.crt"), certificate).unwrap();
            std::fs::write(dir.path().join("tls.key"), key).unwrap();
            reload(dir.path(), &serving, &mut loaded, day(5)).await
        };
        let served = || serving.current().unwrap().cert.clone();
        let (old, new) = (authority(0, 9), authority(4, 9));
        let (expired, early) = (authority(0, 4), authority(6, 9));

        load(&old.certificate, &old.key).await.unwrap();
        let good = served();
        for (certificate, key, reason) in [
            ("", &*new.key, "no PEM certificate"),
            (&new.certificate[..200], &new.key, "unusable certificate"),
            (&new.certificate, "junk", "no PEM private key"),
            (&new.certificate, &old.key, "KeyMismatch"),
            (&expired.certificate, &expired.key, "valid only from"),
            (&early.certificate, &early.key, "valid only from"),
        ] {
            let error = load(certificate, key).await.unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
            assert_eq!(served(), good);
        }
        load(&new.certificate, &new.key).await.unwrap();
        assert_ne!(served(), good);
    }
}
