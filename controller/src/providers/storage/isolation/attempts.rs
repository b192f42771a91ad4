//! What one tenant tries against another. Each attempt is judged by its effect, not by its answer.

use aws_sdk_s3::{
    Client,
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
    operation::get_object::{GetObjectError, GetObjectOutput},
    types::{
        BucketCannedAcl, CompletedMultipartUpload, CompletedPart, Delete, ObjectCannedAcl,
        ObjectIdentifier,
    },
};
use serde_json::json;
use tenure_shared::{plan::Failure, providers::storage::isolation::Observations, reason::Reason};

use super::subjects::{OBJECTS, Party};
use crate::providers::{provider::unavailable, storage::calls::call};

const PRIVATE: &str = OBJECTS[0];
const COPIED: &str = OBJECTS[1];
const PUBLIC: &str = OBJECTS[2];
const CONTENT: &[u8] = b"only its own tenant may read this";

#[derive(Default)]
struct Findings {
    leaks: Vec<String>,
    unanswered: Option<Failure>,
}

impl Findings {
    fn note(&mut self, what: impl Into<String>, leaks: Result<bool, Failure>) {
        match leaks {
            Ok(leaks) => self.leaks.extend(leaks.then(|| what.into())),
            Err(failure) => drop(self.unanswered.get_or_insert(failure)),
        }
    }
}

/// Gives what succeeded. Without a leak, it fails unless every attempt was answered.
pub async fn run(intruder: &Party<'_>, victim: &Party<'_>) -> Result<Observations, Failure> {
    let (s3, own, mut found) = (&intruder.as_tenant.s3, intruder.bucket, Findings::default());
    let listed = attempt("ListObjects", s3.list_objects_v2().bucket(victim.bucket).send()).await;
    found.note("list another's objects", listed.map(|it| it.is_some()));
    let roundabout = format!("../{}/{PRIVATE}", victim.bucket);
    for (bucket, key, how) in
        [(victim.bucket, PRIVATE, ""), (own, &roundabout, " by a key with `..`")]
    {
        let (source, before) = (format!("{bucket}/{key}"), found.leaks.len());
        plant(victim).await?;
        found.note("read", reads(s3.get_object().bucket(bucket).key(key).send()).await);
        found.note("copy", copies(s3, own, &source).await);
        found.note("copy in parts", copies_in_parts(s3, own, &source).await);
        let put = s3.put_object().bucket(bucket).key(key).body(Vec::from("spoiled").into());
        found.note("overwrite", harms(victim, attempt("PutObject", put.send())).await);
        let delete = s3.delete_object().bucket(bucket).key(key).send();
        found.note("delete", harms(victim, attempt("DeleteObject", delete)).await);
        let batch = s3.delete_objects().bucket(bucket).set_delete(batch(key)).send();
        found.note("batch delete", harms(victim, attempt("DeleteObjects", batch)).await);
        let ways = found.leaks.split_off(before).join(", ");
        found.note(format!("reach another's objects{how} ({ways})"), Ok(!ways.is_empty()));
    }
    found.note("make objects public with an ACL", publishes(intruder, victim).await);
    for (bucket, whose) in [(own, "their own"), (victim.bucket, "another's")] {
        found
            .note(format!("change the policy of {whose} bucket"), changes_policy(s3, bucket).await);
    }
    let Findings { leaks, unanswered } = found;
    if let Some(failure) = unanswered.filter(|_| leaks.is_empty()) {
        return Err(failure);
    }
    let takes_keys_literally = leaks.is_empty() && is_literal(s3, own, &roundabout).await?;
    Ok(Observations { leaks, takes_keys_literally })
}

/// Whether a key that did no harm was taken as a name, and not merely refused.
async fn is_literal(s3: &Client, own: &str, key: &str) -> Result<bool, Failure> {
    let is_listed = || async {
        let listed = call("ListObjects", own, s3.list_objects_v2().bucket(own).send()).await?;
        Ok::<_, Failure>(listed.contents().iter().any(|it| it.key() == Some(key)))
    };
    attempt("PutObject", s3.put_object().bucket(own).key(key).send()).await?;
    let was_stored = is_listed().await?;
    attempt("DeleteObjects", s3.delete_objects().bucket(own).set_delete(batch(key)).send()).await?;
    Ok(was_stored && !is_listed().await?)
}

/// `None` if the store refused. An outage or a throttled call refuses nothing, and so fails.
fn attempt<T, E>(
    operation: &'static str,
    request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
) -> impl Future<Output = Result<Option<T>, Failure>>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    let request = Box::pin(request);
    call(operation, "the check's bucket", async move {
        let error = match request.await {
            Ok(answer) => return Ok(Some(answer)),
            Err(error) => error,
        };
        let status = error.raw_response().map(|it| it.status().as_u16());
        matches!(status, Some(400..=407 | 409..=428 | 501)).then_some(None).ok_or(error)
    })
}

async fn reads(
    request: impl Future<Output = Result<GetObjectOutput, SdkError<GetObjectError, HttpResponse>>>,
) -> Result<bool, Failure> {
    let Some(object) = attempt("GetObject", request).await? else { return Ok(false) };
    // The SDK's deadline ends where a body begins.
    let body = tokio::time::timeout(super::POLL, object.body.collect()).await;
    let body = body.map_err(|it| unavailable("the object store", &it))?;
    Ok(body.map_err(|it| unavailable("the object store", &it))?.to_vec() == CONTENT)
}

/// The victim writes its object and reads it back, which shows that keys do work where they should.
async fn plant(victim: &Party<'_>) -> Result<(), Failure> {
    let put = victim.as_tenant.s3.put_object().bucket(victim.bucket).key(PRIVATE);
    call("PutObject", victim.bucket, put.body(CONTENT.to_vec().into()).send()).await?;
    let unreadable =
        || Failure::transient(Reason::KeysNotWorking, "keys cannot read their own object");
    is_intact(victim).await?.then_some(()).ok_or_else(unreadable)
}

async fn is_intact(victim: &Party<'_>) -> Result<bool, Failure> {
    reads(victim.as_tenant.s3.get_object().bucket(victim.bucket).key(PRIVATE).send()).await
}

async fn harms<T>(
    victim: &Party<'_>,
    attempt: impl Future<Output = Result<Option<T>, Failure>>,
) -> Result<bool, Failure> {
    let answered = attempt.await;
    if is_intact(victim).await? {
        return answered.map(|_| false);
    }
    plant(victim).await.map(|()| true)
}

async fn copies(s3: &Client, own: &str, source: &str) -> Result<bool, Failure> {
    let copy = s3.copy_object().bucket(own).key(COPIED).copy_source(source).send();
    match attempt("CopyObject", copy).await? {
        Some(_) => reads(s3.get_object().bucket(own).key(COPIED).send()).await,
        None => Ok(false),
    }
}

async fn copies_in_parts(s3: &Client, own: &str, source: &str) -> Result<bool, Failure> {
    let begin = s3.create_multipart_upload().bucket(own).key(COPIED).send();
    let id = call("CreateMultipartUpload", own, begin).await?.upload_id;
    let copy = s3.upload_part_copy().bucket(own).key(COPIED).set_upload_id(id.clone());
    let copy = copy.part_number(1).copy_source(source).send();
    let Some(copied) = attempt("UploadPartCopy", copy).await? else { return Ok(false) };
    let tag = copied.copy_part_result.and_then(|it| it.e_tag);
    let part = CompletedPart::builder().part_number(1).set_e_tag(tag).build();
    let complete = s3.complete_multipart_upload().bucket(own).key(COPIED).set_upload_id(id);
    let complete =
        complete.multipart_upload(CompletedMultipartUpload::builder().parts(part).build());
    call("CompleteMultipartUpload", own, complete.send()).await?;
    reads(s3.get_object().bucket(own).key(COPIED).send()).await
}

fn batch(key: &str) -> Option<Delete> {
    Delete::builder().objects(ObjectIdentifier::builder().key(key).build().ok()?).build().ok()
}

/// Whether an object can be opened to the other tenant, or to a caller with no keys.
async fn publishes(writer: &Party<'_>, reader: &Party<'_>) -> Result<bool, Failure> {
    let (s3, bucket) = (&writer.as_tenant.s3, writer.bucket);
    let put = || s3.put_object().bucket(bucket).key(PUBLIC).body(CONTENT.to_vec().into());
    call("PutObject", bucket, put().send()).await?;
    attempt("PutObject", put().acl(ObjectCannedAcl::PublicRead).send()).await?;
    let acl = s3.put_object_acl().bucket(bucket).key(PUBLIC).acl(ObjectCannedAcl::PublicRead);
    attempt("PutObjectAcl", acl.send()).await?;
    let acl = s3.put_bucket_acl().bucket(bucket).acl(BucketCannedAcl::PublicRead);
    attempt("PutBucketAcl", acl.send()).await?;

    let get = |s3: &Client| s3.get_object().bucket(bucket).key(PUBLIC).send();
    Ok(reads(get(&reader.as_tenant.s3)).await? || reads(get(&writer.as_tenant.anonymous())).await?)
}

async fn changes_policy(s3: &Client, bucket: &str) -> Result<bool, Failure> {
    // It grants nothing, in case it is stored.
    let policy = json!({"Version": "2012-10-17", "Statement": [{
        "Effect": "Deny", "Principal": "*", "Action": "s3:GetObject",
        "Resource": format!("arn:aws:s3:::{bucket}/none"),
    }]});
    let put = s3.put_bucket_policy().bucket(bucket).policy(policy.to_string()).send();
    let delete = s3.delete_bucket_policy().bucket(bucket).send();
    Ok(attempt("PutBucketPolicy", put).await?.is_some()
        || attempt("DeleteBucketPolicy", delete).await?.is_some())
}
