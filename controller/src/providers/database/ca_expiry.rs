//! The end of the CA that tenants are handed under `verify-full`.
//!
//! Tenure's own logins outlive it, since rustls ignores a root's dates. libpq does not.

use jiff::{SignedDuration, Timestamp};
use x509_parser::pem::Pem;

/// CloudNativePG renews its CA this long before the end, so no sooner is there one to copy.
const NOTICE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// When the last certificate in `pem` expires. A renewed CA may be listed beside the old one.
pub fn end_of(pem: &str) -> Option<Timestamp> {
    let end = |block: Pem| {
        Timestamp::from_second(block.parse_x509().ok()?.validity().not_after.timestamp()).ok()
    };
    Pem::iter_from_buffer(pem.as_bytes()).map_while(Result::ok).filter_map(end).max()
}

pub fn is_near(end: Timestamp, now: Timestamp) -> bool {
    end.duration_since(now) <= NOTICE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_is_near_from_seven_days_before_it() {
        let now = Timestamp::UNIX_EPOCH;
        let near = |hours| is_near(now + SignedDuration::from_hours(hours), now);
        assert_eq!([169, 168, -1].map(near), [false, true, true]);
    }
}
