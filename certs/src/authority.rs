//! A certificate authority, and the serving certificates that it signs.

use std::time::Duration;

use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use time::OffsetDateTime;

use crate::{
    Error,
    serving::{Pair, later},
};

/// Certificates are backdated by this, for an API server whose clock is behind ours.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

#[derive(Clone, PartialEq, Eq)]
pub struct Authority {
    pub certificate: String,
    pub key: String,
    issued: Timestamp,
    pub expires: Timestamp,
}

impl Authority {
    pub fn generate(now: Timestamp, lifetime: Duration) -> Result<Self, Error> {
        let name = format!("tenure-ca@{}", now.as_millisecond());
        let mut params = params(&name, &[], now, later(now, lifetime))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Self::parse(params.self_signed(&key)?.pem(), key.serialize_pem())
    }

    pub fn parse(mut certificate: String, key: String) -> Result<Self, Error> {
        let pair = Pair::parse(certificate.as_bytes(), key.as_bytes())?;
        Issuer::from_ca_cert_pem(&certificate, KeyPair::from_pem(&key)?)?;
        // Bundles are made by joining these.
        if !certificate.ends_with('\n') {
            certificate.push('\n');
        }
        Ok(Self {
            certificate,
            key,
            issued: later(pair.not_before, CLOCK_SKEW),
            expires: pair.expires,
        })
    }

    /// Two thirds into its life, or into `lifetime` if that has since been set shorter.
    pub fn rotates_at(&self, lifetime: Duration) -> Timestamp {
        let own = Duration::try_from(self.expires.duration_since(self.issued)).unwrap_or_default();
        later(self.issued, own.min(lifetime) / 3 * 2)
    }

    /// A serving certificate that does not outlive this CA.
    pub fn issue(
        &self,
        dns_names: &[String],
        now: Timestamp,
        lifetime: Duration,
    ) -> Result<Pair, Error> {
        let expires = later(now, lifetime).min(self.expires);
        let mut params = params("tenure-webhook", dns_names, now, expires)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &issuer)?;
        Pair::parse(certificate.pem().as_bytes(), key.serialize_pem().as_bytes())
    }
}

fn params(
    name: &str,
    dns_names: &[String],
    now: Timestamp,
    expires: Timestamp,
) -> Result<CertificateParams, Error> {
    let date = |at: Timestamp| {
        OffsetDateTime::from_unix_timestamp(at.as_second())
            .map_err(|error| Error::unusable("lifetime", error))
    };
    let mut params = CertificateParams::new(dns_names)?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date(now)? - CLOCK_SKEW;
    params.not_after = date(expires)?;
    Ok(params)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const DAY: Duration = Duration::from_secs(86_400);

    pub fn day(n: u32) -> Timestamp {
        later(Timestamp::constant(1_800_000_000, 0), DAY * n)
    }

    pub fn authority(born: u32, days: u32) -> Authority {
        Authority::generate(day(born), DAY * days).unwrap()
    }

    #[test]
    fn a_ca_rotates_at_two_thirds_of_the_shorter_lifetime() {
        let ca = authority(0, 90);
        assert_eq!(ca.expires, day(90));
        assert_eq!(ca.rotates_at(DAY * 90), day(60));
        assert_eq!(ca.rotates_at(DAY * 900), day(60));
        assert_eq!(ca.rotates_at(DAY * 9), day(6));
    }

    #[test]
    fn a_leaf_never_outlives_its_ca() {
        let ca = authority(0, 90);
        let expiry = |at| ca.issue(&["a.svc".into()], at, DAY * 30).unwrap().expires;
        assert_eq!(expiry(day(1)), day(31));
        assert_eq!(expiry(day(80)), day(90));
    }

    #[test]
    fn a_key_of_another_ca_is_refused() {
        let (one, other) = (authority(0, 1), authority(0, 1));
        assert!(Authority::parse(one.certificate.clone(), one.key).is_ok());
        let error = Authority::parse(one.certificate, other.key).err().unwrap();
        assert!(error.to_string().contains("KeyMismatch"), "{error}");
    }
}
