//! The CAs that the replicas share, and when they change. No I/O.
//!
//! # Stored format
//!
//! An `Opaque` Secret. Every release must read what earlier ones wrote, and leaves other keys alone.
//!
//! | Key | Holds |
//! |---|---|
//! | `ca.crt`, `ca.key` | the CA that signs: PEM, with a PKCS #8 key |
//! | `next.crt`, `next.key` | its successor, trusted but not yet signing |
//! | `previous.crt` | PEM certificates that no longer sign but are still trusted |
//! | `previous.until` | when they stop being trusted: RFC 3339 |

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::{Error, authority::Authority, serving::later};

/// How long a replaced CA stays trusted: ample for a slow replica, or a rolling upgrade, to move on.
const OVERLAP: Duration = Duration::from_secs(3600);

#[derive(Clone, PartialEq, Eq)]
pub struct Keyring {
    pub previous: Option<Previous>,
    pub current: Authority,
    pub next: Option<Authority>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Previous {
    certificates: String,
    until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Make a successor, so that its trust can be published.
    Stage,
    /// Start signing with the successor.
    Promote,
    /// Stop trusting the CAs that were replaced.
    Retire,
}

impl Keyring {
    /// Starts afresh. Whatever is `published` stays trusted for a while, because running replicas
    /// may be serving from it: the Secret was lost, or the TLS mode has changed.
    pub fn start(current: Authority, published: &[&[u8]], now: Timestamp) -> Self {
        let mut bundles: Vec<_> = published
            .iter()
            .filter_map(|bundle| str::from_utf8(bundle).ok())
            .filter(|bundle| bundle.contains("BEGIN CERTIFICATE"))
            .map(|bundle| format!("{}\n", bundle.trim_end()))
            .collect();
        bundles.sort();
        bundles.dedup();
        let previous = (!bundles.is_empty())
            .then(|| Previous { certificates: bundles.concat(), until: later(now, OVERLAP) });
        Self { previous, current, next: None }
    }

    /// What the API server is to trust. Oldest first, so that a promotion leaves it as it is.
    pub fn bundle(&self) -> String {
        let previous = self.previous.as_ref().map_or("", |p| &p.certificates);
        let next = self.next.as_ref().map_or("", |next| &next.certificate);
        [previous, &self.current.certificate, next].concat()
    }

    /// `settled`: the bundle has been published long enough for every API server to have seen it.
    pub fn due(&self, now: Timestamp, lifetime: Duration, settled: bool) -> Option<Change> {
        let expired = |ca: &Authority| ca.expires <= now;
        match &self.next {
            Some(next) if expired(next) => Some(Change::Stage),
            // An expired CA serves nobody, so there is nothing to wait for.
            Some(_) if settled || expired(&self.current) => Some(Change::Promote),
            None if self.current.rotates_at(lifetime) <= now => Some(Change::Stage),
            _ => (self.previous.as_ref()?.until <= now).then_some(Change::Retire),
        }
    }

    /// The times at which `due` may change by the clock alone.
    pub fn deadlines(&self, lifetime: Duration) -> impl Iterator<Item = Timestamp> {
        [self.current.rotates_at(lifetime), self.current.expires]
            .into_iter()
            .chain(self.previous.as_ref().map(|previous| previous.until))
    }

    pub fn after(
        mut self,
        change: Change,
        now: Timestamp,
        lifetime: Duration,
    ) -> Result<Self, Error> {
        match change {
            Change::Stage => self.next = Some(Authority::generate(now, lifetime)?),
            Change::Promote => {
                if let Some(next) = self.next.take() {
                    let old = std::mem::replace(&mut self.current, next);
                    let replaced = Previous {
                        certificates: old.certificate,
                        until: later(now, OVERLAP).min(old.expires),
                    };
                    // A replica may still serve from the CA before, if that went only just now.
                    self.previous = (self.previous.into_iter().chain([replaced]))
                        .filter(|previous| now < previous.until)
                        .reduce(|older, newer| Previous {
                            certificates: older.certificates + &newer.certificates,
                            until: older.until.max(newer.until),
                        });
                }
            }
            Change::Retire => self.previous = None,
        }
        Ok(self)
    }

    /// `None` for a Secret that holds no CA yet. A damaged `next` or `previous` is passed over,
    /// since neither is needed to go on serving.
    pub fn decode(data: &BTreeMap<String, String>) -> Result<Option<Self>, Error> {
        let authority = |name: &str| {
            let certificate = data.get(&format!("{name}.crt"))?.clone();
            let key = data.get(&format!("{name}.key")).cloned();
            Some(Authority::parse(certificate, key.unwrap_or_default()))
        };
        let previous = || {
            Some(Previous {
                certificates: format!("{}\n", data.get("previous.crt")?.trim_end()),
                until: data.get("previous.until")?.trim().parse().ok()?,
            })
        };
        Ok(authority("ca").transpose()?.map(|current| Self {
            previous: previous(),
            current,
            next: authority("next").and_then(Result::ok),
        }))
    }

    /// Every key of the format; `None` for one that is to be absent.
    pub fn encode(&self) -> [(&'static str, Option<String>); 6] {
        let (next, previous) = (self.next.as_ref(), self.previous.as_ref());
        [
            ("ca.crt", Some(self.current.certificate.clone())),
            ("ca.key", Some(self.current.key.clone())),
            ("next.crt", next.map(|ca| ca.certificate.clone())),
            ("next.key", next.map(|ca| ca.key.clone())),
            ("previous.crt", previous.map(|p| p.certificates.clone())),
            ("previous.until", previous.map(|p| p.until.to_string())),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authority::tests::{DAY, authority, day};

    const LIFE: Duration = Duration::from_secs(90 * 86_400);

    fn fresh() -> Keyring {
        Keyring::start(authority(0, 90), &[], day(0))
    }

    fn stored(keyring: &Keyring) -> BTreeMap<String, String> {
        let present = |(key, value): (&str, Option<String>)| Some((key.to_owned(), value?));
        keyring.encode().into_iter().filter_map(present).collect()
    }

    #[test]
    fn trust_comes_before_use_and_outlasts_it() {
        let first = fresh();
        assert_eq!(first.due(day(59), LIFE, true), None);
        assert_eq!(first.due(day(60), LIFE, true), Some(Change::Stage));

        let staged = first.clone().after(Change::Stage, day(60), LIFE).unwrap();
        assert!(staged.current == first.current);
        assert_eq!(staged.due(day(61), LIFE, false), None);
        assert_eq!(staged.due(day(61), LIFE, true), Some(Change::Promote));

        let promoted = staged.clone().after(Change::Promote, day(61), LIFE).unwrap();
        assert!(Some(&promoted.current) == staged.next.as_ref());
        assert_eq!(promoted.bundle(), staged.bundle());
        assert_eq!(promoted.due(day(61), LIFE, true), None);
        let end = later(day(61), OVERLAP);
        assert!(promoted.deadlines(LIFE).any(|at| at == end));
        assert_eq!(promoted.due(end, LIFE, true), Some(Change::Retire));

        let retired = promoted.after(Change::Retire, end, LIFE).unwrap();
        assert_eq!(retired.bundle(), retired.current.certificate);
        assert_eq!(retired.due(end, LIFE, true), None);
    }

    #[test]
    fn two_quick_rotations_keep_both_replaced_cas_trusted() {
        let rotate = |keyring: Keyring, at| {
            let staged = keyring.after(Change::Stage, at, LIFE).unwrap();
            staged.after(Change::Promote, at, LIFE).unwrap()
        };
        let trusted = |keyring: &Keyring| keyring.bundle().matches("BEGIN").count();
        let once = rotate(fresh(), day(1));
        assert_eq!(trusted(&rotate(once.clone(), day(1))), 3);
        assert_eq!(trusted(&rotate(once, day(2))), 2);
    }

    #[test]
    fn a_cluster_that_slept_past_every_expiry_recovers_without_waiting() {
        let mut keyring = fresh().after(Change::Stage, day(60), LIFE).unwrap();
        let mut changes = Vec::new();
        while let Some(change) = keyring.due(day(500), LIFE, false) {
            keyring = keyring.after(change, day(500), LIFE).unwrap();
            changes.push(change);
        }
        assert_eq!(changes, [Change::Stage, Change::Promote]);
        assert_eq!(keyring.current.expires, day(590));
        assert_eq!(keyring.bundle(), keyring.current.certificate);
    }

    #[test]
    fn a_fresh_start_keeps_what_is_published_once_and_drops_placeholders() {
        let (old, new) = (authority(0, 90), authority(1, 90));
        let published = old.certificate.trim_end().as_bytes();
        let keyring = Keyring::start(new.clone(), &[published, b"", b"\n", published], day(1));
        assert_eq!(keyring.bundle(), old.certificate + &new.certificate);
        assert_eq!(keyring.due(day(2), LIFE, true), Some(Change::Retire));
    }

    #[test]
    fn the_stored_form_round_trips_under_its_documented_keys() {
        let published = authority(0, 9).certificate;
        let keyring = Keyring::start(authority(1, 9), &[published.as_bytes()], day(1));
        let keyring = keyring.after(Change::Stage, day(1), DAY).unwrap();
        let data = stored(&keyring);
        assert_eq!(
            data.keys().cloned().collect::<Vec<_>>().join(" "),
            "ca.crt ca.key next.crt next.key previous.crt previous.until"
        );
        assert_eq!(data["previous.until"], "2027-01-16T09:00:00Z");
        assert!(Keyring::decode(&data).unwrap() == Some(keyring));
    }

    #[test]
    fn only_damage_to_the_signing_ca_is_an_error() {
        let keyring = fresh();
        let mut data = stored(&keyring);
        data.insert("next.crt".into(), "junk".into());
        data.insert("previous.crt".into(), "junk".into());
        assert!(Keyring::decode(&data).unwrap() == Some(keyring));
        data.remove("ca.key");
        assert!(Keyring::decode(&data).is_err());
        assert!(Keyring::decode(&BTreeMap::new()).unwrap().is_none());
    }
}
