//! Which CA a replica serves from. Each replica signs its own leaf and never stores it. No I/O.

use jiff::Timestamp;

use crate::{authority::Authority, keyring::Keyring};

/// Whether to start serving from the keyring's current CA, its bundle being published.
///
/// Rotation has already waited for the trust to settle. A keyring started afresh beside running
/// replicas has not, which is why each replica also waits for itself.
pub fn should_switch(
    serving_from: Option<&Authority>,
    keyring: &Keyring,
    settled: bool,
    now: Timestamp,
) -> bool {
    match serving_from {
        Some(ca) if *ca == keyring.current => false,
        Some(ca) => {
            let still_works = now < ca.expires && keyring.bundle().contains(&ca.certificate);
            settled || !still_works
        }
        // With no earlier CA, no other replica is taking requests that this one could fail.
        None => settled || keyring.previous.is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authority::tests::{authority, day};

    #[test]
    fn the_first_ca_is_used_at_once_and_then_kept() {
        let keyring = Keyring::start(authority(0, 9), &[], day(0));
        assert!(should_switch(None, &keyring, false, day(0)));
        assert!(!should_switch(Some(&keyring.current), &keyring, true, day(0)));
    }

    #[test]
    fn a_replacement_ca_waits_until_its_trust_has_settled() {
        let old = authority(0, 9);
        let keyring = Keyring::start(authority(1, 9), &[old.certificate.as_bytes()], day(1));
        for serving_from in [None, Some(&old)] {
            assert!(!should_switch(serving_from, &keyring, false, day(1)));
            assert!(should_switch(serving_from, &keyring, true, day(1)));
        }
    }

    #[test]
    fn an_expired_or_untrusted_ca_is_left_without_waiting() {
        let old = authority(0, 2);
        let keyring = Keyring::start(authority(1, 9), &[old.certificate.as_bytes()], day(1));
        assert!(should_switch(Some(&old), &keyring, false, day(2)));
        assert!(should_switch(Some(&authority(0, 9)), &keyring, false, day(1)));
    }
}
