//! What to do about one bucket.

use std::collections::BTreeMap;

use tenure_shared::{names, plan::Failure, reason::Reason, record::StorageRecord};

use crate::providers::ownership::PartOwner;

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
    pub fn owned(self, owner: &PartOwner) -> Option<Tags> {
        match self {
            Self::Unfinished => Some(Tags::new()),
            Self::Present(tags) => owner.owns(mark(&tags)).then_some(tags),
            Self::Absent | Self::Forbidden => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum BucketAction {
    Create,
    /// Add our mark to these tags.
    Mark(Tags),
    Keep,
}

fn mark(tags: &Tags) -> Option<&str> {
    tags.get(names::OWNER).map(String::as_str)
}

pub fn decide(
    owner: &PartOwner,
    record: &StorageRecord,
    bucket: &str,
    found: Found,
) -> Result<BucketAction, Failure> {
    let provisioned = record.buckets.iter().any(|name| name == bucket);
    match found {
        Found::Present(tags) if owner.owns(mark(&tags)) => Ok(BucketAction::Keep),
        Found::Present(tags) => {
            // A bucket has no id, so one without our mark cannot be told from a replacement.
            if provisioned && mark(&tags).is_none() {
                owner.check_loss(&format!(
                    "bucket {bucket} has been replaced, or has lost its tag {}={}",
                    names::OWNER,
                    owner.mark
                ))?;
            }
            owner.check(&format!("bucket {bucket}"), mark(&tags))?;
            Ok(BucketAction::Mark(tags))
        }
        Found::Unfinished => Ok(BucketAction::Mark(Tags::new())),
        Found::Absent if provisioned => owner
            .check_loss(&format!("bucket {bucket} has vanished"))
            .map(|()| BucketAction::Create),
        Found::Absent => Ok(BucketAction::Create),
        Found::Forbidden => Err(taken(bucket)),
    }
}

pub fn taken(bucket: &str) -> Failure {
    let message = format!(
        "bucket {bucket} is another account's, or closed to Tenure; choose another name, \
         or set storage.bucketPrefix"
    );
    Failure::needs_admin(Reason::NotOwned, message)
}

#[cfg(test)]
mod tests {
    use tenure_shared::api::Part;

    use super::*;
    use crate::providers::ownership::fixtures::*;

    fn tags(mark: Option<&str>) -> Tags {
        mark.map(|mark| (names::OWNER.into(), mark.into())).into_iter().collect()
    }

    #[test]
    fn a_bucket_is_neither_taken_nor_replaced_unasked() {
        let marked = |mark| Found::Present(tags(mark));
        let (new, old) = (false, true);
        for (found, provisioned, adopts, accepts, expected) in [
            (Found::Absent, new, false, false, Ok(BucketAction::Create)),
            (Found::Absent, old, true, false, Err("ResourceLost")),
            (Found::Absent, old, false, true, Ok(BucketAction::Create)),
            (Found::Unfinished, new, false, false, Ok(BucketAction::Mark(tags(None)))),
            (Found::Forbidden, new, true, true, Err("NotOwned")),
            (marked(Some(OURS)), new, false, false, Ok(BucketAction::Keep)),
            (marked(None), new, false, false, Err("NotOwned")),
            (marked(None), new, true, false, Ok(BucketAction::Mark(tags(None)))),
            (marked(None), old, true, false, Err("ResourceLost")),
            (marked(None), old, false, true, Err("NotOwned")),
            (marked(Some(RETAINED)), new, false, false, Err("NotOwned")),
            (
                marked(Some(RETAINED)),
                old,
                true,
                false,
                Ok(BucketAction::Mark(tags(Some(RETAINED)))),
            ),
            (marked(Some(FOREIGN)), old, true, true, Err("NotOwned")),
        ] {
            let buckets = if provisioned { vec!["b".into()] } else { vec![] };
            let record = StorageRecord { buckets, ..StorageRecord::default() };
            let owner = owner(Part::Storage, adopts, accepts);
            let decided =
                decide(&owner, &record, "b", found.clone()).map_err(|f| f.reason.as_str());
            assert_eq!(decided, expected, "{found:?} {provisioned} {adopts} {accepts}");
        }
    }
}
