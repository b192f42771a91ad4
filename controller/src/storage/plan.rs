//! What to do about one bucket.

use std::collections::BTreeMap;

use tenure_shared::{names, plan::reasons, record::StorageRecord};

use crate::{provisioning::claim::Claim, step::Failure};

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Absent,
    /// Another account's, where all accounts share one set of names.
    Forbidden,
    /// Recorded as being created, and still without a tag or an object: ours, after a crash.
    Unfinished,
    Present(Tags),
}

impl Found {
    /// Its tags, if it is the tenant's.
    pub fn owned(self, claim: &Claim) -> Option<Tags> {
        match self {
            Self::Unfinished => Some(Tags::new()),
            Self::Present(tags) => claim.owns(mark(&tags)).then_some(tags),
            Self::Absent | Self::Forbidden => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Create,
    /// Add our mark to these tags.
    Mark(Tags),
    Keep,
}

fn mark(tags: &Tags) -> Option<&str> {
    tags.get(names::OWNER).map(String::as_str)
}

pub fn decide(
    claim: &Claim,
    record: &StorageRecord,
    bucket: &str,
    found: Found,
) -> Result<Action, Failure> {
    let provisioned = record.buckets.iter().any(|name| name == bucket);
    match found {
        Found::Present(tags) if claim.owns(mark(&tags)) => Ok(Action::Keep),
        Found::Present(tags) => {
            // A bucket has no id, so one without our mark cannot be told from a replacement.
            if provisioned && mark(&tags).is_none() {
                claim.check_loss(&format!(
                    "bucket {bucket} has been replaced, or has lost its tag {}={}",
                    names::OWNER,
                    claim.mark
                ))?;
            }
            claim.check(&format!("bucket {bucket}"), mark(&tags))?;
            Ok(Action::Mark(tags))
        }
        Found::Unfinished => Ok(Action::Mark(Tags::new())),
        Found::Absent if provisioned => {
            claim.check_loss(&format!("bucket {bucket} has vanished")).map(|()| Action::Create)
        }
        Found::Absent => Ok(Action::Create),
        Found::Forbidden => Err(taken(bucket)),
    }
}

pub fn taken(bucket: &str) -> Failure {
    let message = format!(
        "bucket {bucket} is another account's, or closed to Tenure; choose another name, \
         or set storage.bucketPrefix"
    );
    Failure::needs_admin(reasons::NOT_OWNED, message)
}

#[cfg(test)]
mod tests {
    use tenure_shared::api::Part;

    use super::*;
    use crate::provisioning::claim::fixtures::*;

    fn tags(mark: Option<&str>) -> Tags {
        mark.map(|mark| (names::OWNER.into(), mark.into())).into_iter().collect()
    }

    #[test]
    fn a_bucket_is_neither_taken_nor_replaced_unasked() {
        let marked = |mark| Found::Present(tags(mark));
        let (new, old) = (false, true);
        for (found, provisioned, adopts, accepts, expected) in [
            (Found::Absent, new, false, false, Ok(Action::Create)),
            (Found::Absent, old, true, false, Err("ResourceLost")),
            (Found::Absent, old, false, true, Ok(Action::Create)),
            (Found::Unfinished, new, false, false, Ok(Action::Mark(tags(None)))),
            (Found::Forbidden, new, true, true, Err("NotOwned")),
            (marked(Some(OURS)), new, false, false, Ok(Action::Keep)),
            (marked(None), new, false, false, Err("NotOwned")),
            (marked(None), new, true, false, Ok(Action::Mark(tags(None)))),
            (marked(None), old, true, false, Err("ResourceLost")),
            (marked(None), old, false, true, Err("NotOwned")),
            (marked(Some(RETAINED)), new, false, false, Err("NotOwned")),
            (marked(Some(RETAINED)), old, true, false, Ok(Action::Mark(tags(Some(RETAINED))))),
            (marked(Some(FOREIGN)), old, true, true, Err("NotOwned")),
        ] {
            let buckets = if provisioned { vec!["b".into()] } else { vec![] };
            let record = StorageRecord { buckets, ..StorageRecord::default() };
            let claim = claim(Part::Storage, adopts, accepts);
            let decided = decide(&claim, &record, "b", found.clone()).map_err(|f| f.reason);
            assert_eq!(decided, expected, "{found:?} {provisioned} {adopts} {accepts}");
        }
    }
}
