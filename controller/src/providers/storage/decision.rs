//! What to do about one bucket.

use std::collections::BTreeMap;

use tenure_shared::{
    api::Part,
    mark::Mark,
    names,
    plan::{Failure, Goal},
    reason::Reason,
    record::{self, StorageRecord},
};

use super::settling::is_waiting;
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
    pub fn mark(&self) -> Option<Mark> {
        let Self::Present(tags) = self else { return None };
        mark(tags).and_then(Mark::parse)
    }
}

#[derive(Debug, PartialEq)]
pub enum BucketAction {
    Create,
    /// Add our mark to these tags.
    Mark(Tags),
    Keep,
}

pub fn mark(tags: &Tags) -> Option<&str> {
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

/// Its tags, if a teardown is to purge or retain it.
pub fn at_teardown(
    owner: &PartOwner,
    goal: Goal,
    record: &StorageRecord,
    bucket: &str,
    found: Found,
) -> Result<Option<Tags>, Failure> {
    let is_recorded = record.buckets.iter().any(|name| name == bucket);
    Ok(match found {
        Found::Present(tags) => {
            let what = format!("bucket {bucket}");
            owner.tears_down(goal, &what, is_recorded, mark(&tags))?.then_some(tags)
        }
        Found::Unfinished => Some(Tags::new()),
        Found::Absent | Found::Forbidden => None,
    })
}

/// Fails if a recorded bucket was made for another slug.
pub fn check_slug(slug: &str, bucket: &str, found: &Found) -> Result<(), Failure> {
    let Some(other) = found.mark().filter(|mark| mark.slug != slug) else { return Ok(()) };
    let message = format!(
        "annotation {} names bucket {bucket}, which was made for the slug {:?}; take it out of \
         that record",
        record::annotation(Part::Storage),
        other.slug
    );
    Err(Failure::needs_admin(Reason::InvalidRecord, message))
}

/// Fails with all of `problems`, under the reason of the first.
pub fn report(mut problems: Vec<Failure>) -> Result<(), Failure> {
    // One that is only being waited out must not hide a real one.
    problems.sort_by_key(is_waiting);
    let all = problems
        .into_iter()
        .reduce(|first, next| Failure { message: format!("{first}. Also, {next}"), ..first });
    all.map_or(Ok(()), Err)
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
    fn a_teardown_takes_what_is_marked_or_recorded_and_names_what_is_recorded_and_not_ours() {
        let (purge, retain, lost) = (Goal::Purge, Goal::Retain, Err("OwnershipLost"));
        let another_slugs = "v1/prod/PlatformTenant//acme/other/retained";
        for (goal, mark, recorded, adopts, accepts, expected) in [
            (purge, Some(OURS), false, false, false, Ok(true)),
            (purge, None, false, true, false, Ok(false)),
            (purge, None, true, true, false, lost),
            (retain, Some(FOREIGN), true, true, false, lost),
            (purge, None, true, true, true, Ok(false)),
            (purge, Some(RETAINED), true, true, false, Ok(true)),
            (purge, Some(RETAINED), true, false, false, lost),
            (purge, Some(RETAINED), false, true, false, Ok(false)),
            (purge, Some(another_slugs), true, true, false, lost),
            (retain, Some(RETAINED), true, false, false, Ok(true)),
        ] {
            let buckets = if recorded { vec!["b".into()] } else { vec![] };
            let record = StorageRecord { buckets, ..StorageRecord::default() };
            let owner = owner(Part::Storage, adopts, accepts);
            let decide = |found| at_teardown(&owner, goal, &record, "b", found);
            let taken = decide(Found::Present(tags(mark))).map(|tags| tags.is_some());
            let case = format!("{goal:?} {mark:?} {recorded} {adopts} {accepts}");
            assert_eq!(taken.map_err(|f| f.reason.as_str()), expected, "{case}");
            assert_eq!(decide(Found::Absent), Ok(None));
        }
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
