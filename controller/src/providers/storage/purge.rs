//! Emptying and deleting a bucket, one page at a time.

use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use percent_encoding::percent_decode_str;
use tenure_shared::{plan::Failure, reason::Reason};

use super::store::{Store, ask, call};

/// Half of what S3 allows, so that a slow store deletes a page within the timeout.
const PAGE: i32 = 500;

/// A version of an object, or a delete marker.
#[derive(Clone, PartialEq)]
pub struct Version {
    key: String,
    id: Option<String>,
}

pub enum Purge {
    Gone,
    /// This many versions or uploads went, and there may be more.
    Deleted(usize),
}

impl Store {
    /// Always takes the first page, so there is no position to lose in a crash.
    pub async fn purge(&self, bucket: &str) -> Result<Purge, Failure> {
        let page = self.page(bucket, PAGE).await?;
        if let Some(first) = page.first() {
            self.delete(bucket, &page).await?;
            if self.page(bucket, 1).await?.first() == Some(first) {
                return Err(blocked(bucket, &format!("object {:?} does not go", first.key)));
            }
            if page.len() >= PAGE as usize {
                return Ok(Purge::Deleted(page.len()));
            }
        }
        let deleted = page.len() + self.abort_uploads(bucket).await?;
        let request = self.s3.delete_bucket().bucket(bucket).send();
        match ask("DeleteBucket", bucket, &["NoSuchBucket", "BucketNotEmpty"], request).await? {
            Err("BucketNotEmpty") if deleted > 0 => Ok(Purge::Deleted(deleted)),
            Err("BucketNotEmpty") => Err(blocked(bucket, "it lists nothing, yet is not empty")),
            _ => Ok(Purge::Gone),
        }
    }

    pub async fn page(&self, bucket: &str, size: i32) -> Result<Vec<Version>, Failure> {
        // A key may hold characters that XML cannot.
        let request = self.s3.list_object_versions().encoding_type("url".into()).max_keys(size);
        let listed = call("ListObjectVersions", bucket, request.bucket(bucket).send()).await?;
        let encoded = listed.encoding_type.is_some_and(|encoding| encoding.as_str() == "url");
        let versions = listed.versions.into_iter().flatten().map(|v| (v.key, v.version_id));
        let markers = listed.delete_markers.into_iter().flatten().map(|m| (m.key, m.version_id));
        let version = |(key, id): (Option<String>, _)| {
            Some(Version { key: if encoded { decode(&key?) } else { key? }, id })
        };
        Ok(versions.chain(markers).filter_map(version).collect())
    }

    async fn delete(&self, bucket: &str, page: &[Version]) -> Result<(), Failure> {
        let (mut singly, batch): (Vec<_>, Vec<_>) =
            page.iter().partition(|version| version.key.contains(char::is_control));
        if !batch.is_empty() && !self.delete_batch(bucket, &batch).await? {
            singly.extend(batch);
        }
        for Version { key, id } in singly {
            let request = self.s3.delete_object().key(key).set_version_id(id.clone());
            call("DeleteObject", bucket, request.bucket(bucket).send()).await?;
        }
        Ok(())
    }

    /// False if the store does not take the request, as those that insist on Content-MD5 do not.
    async fn delete_batch(&self, bucket: &str, batch: &[&Version]) -> Result<bool, Failure> {
        let identify = |version: &&Version| {
            ObjectIdentifier::builder().key(&version.key).set_version_id(version.id.clone()).build()
        };
        let objects = batch.iter().map(identify).collect::<Result<_, _>>();
        let delete = objects
            .and_then(|objects| Delete::builder().set_objects(Some(objects)).quiet(true).build())
            .map_err(|error| Failure::transient(Reason::ProviderError, error.to_string()))?;
        let request = self.s3.delete_objects().bucket(bucket).delete(delete).send();
        let refused = ["MissingContentMD5", "InvalidRequest", "MalformedXML", "NotImplemented"];
        let Ok(answer) = ask("DeleteObjects", bucket, &refused, request).await? else {
            return Ok(false);
        };
        // The answer is 200 even when no key could be deleted.
        match answer.errors().iter().min_by_key(|error| error.key()) {
            None => Ok(true),
            Some(error) => {
                let [key, code, why] =
                    [error.key(), error.code(), error.message()].map(Option::unwrap_or_default);
                Err(blocked(bucket, &format!("object {key:?} cannot be deleted ({code}: {why})")))
            }
        }
    }

    async fn abort_uploads(&self, bucket: &str) -> Result<usize, Failure> {
        let request = self.s3.list_multipart_uploads().bucket(bucket).max_uploads(100);
        let listed = call("ListMultipartUploads", bucket, request.send()).await?;
        for upload in listed.uploads() {
            let request = self.s3.abort_multipart_upload().bucket(bucket);
            let request =
                request.set_key(upload.key.clone()).set_upload_id(upload.upload_id.clone());
            let _ = ask("AbortMultipartUpload", bucket, &["NoSuchUpload"], request.send()).await?;
        }
        Ok(listed.uploads().len())
    }
}

fn decode(key: &str) -> String {
    percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned()
}

fn blocked(bucket: &str, why: &str) -> Failure {
    let message = format!(
        "bucket {bucket} cannot be emptied: {why}; lift any lock or legal hold and stop other \
         writers, or set deletionPolicy to Retain"
    );
    Failure::needs_admin(Reason::DeletionBlocked, message)
}
