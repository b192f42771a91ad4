//! Emptying and deleting a bucket, one page at a time. No other module destroys what a store holds.

use aws_sdk_s3::{
    config::http::HttpResponse,
    error::{ProvideErrorMetadata, SdkError},
    types::{Delete, ObjectIdentifier},
};
use tenure_shared::{plan::Failure, reason::Reason, violation::shorten};

use super::{
    calls::ask,
    listing::{Entry, ungarbled},
    object_key,
    store::Store,
};
use crate::runtime::removal::Removal;

/// Half of what S3 allows, so that a slow store deletes a page within the timeout.
const PAGE: i32 = 500;
/// How stores say that an object must stay. MinIO uses the second for a lock.
const REFUSALS: [&str; 2] = ["AccessDenied", "InvalidRequest"];
/// SeaweedFS's answer about some keys that it has itself listed.
const INTERNAL: &str = "InternalError";

pub enum Progress {
    Gone,
    /// This many versions or uploads went, and there may be more.
    Deleted(usize),
}

/// The purge of one bucket.
pub struct Purge<'a> {
    pub store: &'a Store,
    pub removal: &'a Removal<'a>,
    pub bucket: &'a str,
    /// Whether a key with `..` is known to reach no other tenant's object.
    pub sends_any_key: bool,
}

impl Purge<'_> {
    pub async fn advance(&self) -> Result<Progress, Failure> {
        let objects = self.store.objects(self.bucket).await?;
        let (versions, stuck) = match self.delete_loops(&objects).await? {
            None => self.delete_page(&objects).await?,
            stuck => (0, stuck),
        };
        if stuck.is_none() && versions >= PAGE as usize {
            return Ok(Progress::Deleted(versions));
        }
        let deleted = versions + self.abort_uploads().await?;
        // Even past an object that is stuck: the store that cannot delete such a key, SeaweedFS,
        // deletes the bucket with all that it holds.
        let request = self.store.s3.delete_bucket().bucket(self.bucket).send();
        let answer = self.destroy("DeleteBucket", &["NoSuchBucket", "BucketNotEmpty"], request);
        let obstacle = match (answer.await?, stuck) {
            (Ok(_) | Err("NoSuchBucket"), _) => return Ok(Progress::Gone),
            (_, None) if deleted > 0 => return Ok(Progress::Deleted(deleted)),
            (_, None) => "it lists nothing, yet is not empty; stop whatever writes to it".into(),
            // Not quoted, since it may name another tenant's object.
            (_, Some(stuck)) if self.must_not_send(&stuck) => {
                "a key leads out of it through `..`; remove the bucket with the store's own tools"
                    .into()
            }
            (_, Some(stuck)) => format!(
                "object {:?} does not go; stop whatever writes it, or remove it with the store's \
                 own tools",
                shorten(&stuck.key, 200)
            ),
        };
        Err(self.blocked(&obstacle))
    }

    fn must_not_send(&self, entry: &Entry) -> bool {
        !self.sends_any_key && entry.leaves_bucket()
    }

    /// Gives one that is still there, in which case versions must not be listed. A page of those
    /// is shorter than `objects`, so its listing ends before any loop that lies further on.
    async fn delete_loops(&self, objects: &[Entry]) -> Result<Option<Entry>, Failure> {
        let is_loop = |object: &Entry| object_key::is_loop(&object.key);
        let loops: Vec<_> = objects.iter().filter(|it| is_loop(it)).cloned().collect();
        if loops.is_empty() {
            return Ok(None);
        }
        self.delete(&loops).await?;
        Ok(self.store.objects(self.bucket).await?.into_iter().find(is_loop))
    }

    /// Gives the page's length, and its entry that the next page would begin with, if any.
    async fn delete_page(&self, objects: &[Entry]) -> Result<(usize, Option<Entry>), Failure> {
        let page = self.store.versions(self.bucket, PAGE).await?;
        if page.is_empty() {
            return Ok((0, None));
        }
        self.delete(&[&page[..], &ungarbled(&page, objects)].concat()).await?;
        let next = self.store.versions(self.bucket, 1).await?;
        Ok((page.len(), next.into_iter().find(|it| page.contains(it) || self.must_not_send(it))))
    }

    /// Fails if the store refuses one. Whether the others went, only a listing tells.
    async fn delete(&self, versions: &[Entry]) -> Result<(), Failure> {
        let inside = versions.iter().filter(|version| !self.must_not_send(version));
        let (batch, mut singly): (Vec<_>, Vec<_>) =
            inside.partition(|version| object_key::fits_xml(&version.key));
        if !batch.is_empty() && !self.delete_batch(&batch).await? {
            singly.extend(batch);
        }
        for Entry { key, id } in singly {
            let request = self.store.s3.delete_object().key(object_key::padded(key));
            let request = request.bucket(self.bucket).set_version_id(id.clone());
            let request = request.customize().mutate_request(object_key::unpad).send();
            match self
                .destroy("DeleteObject", &[REFUSALS[0], REFUSALS[1], INTERNAL], request)
                .await?
            {
                Ok(_) | Err(INTERNAL) => {}
                Err(code) => return Err(self.refused(key, code, "").await),
            }
        }
        Ok(())
    }

    /// False if the store does not take the request, as those that insist on Content-MD5 do not.
    async fn delete_batch(&self, batch: &[&Entry]) -> Result<bool, Failure> {
        let identify = |version: &&Entry| {
            ObjectIdentifier::builder().key(&version.key).set_version_id(version.id.clone()).build()
        };
        let objects = batch.iter().map(identify).collect::<Result<_, _>>();
        let delete = objects
            .and_then(|objects| Delete::builder().set_objects(Some(objects)).quiet(true).build())
            .map_err(|error| Failure::transient(Reason::ProviderError, error.to_string()))?;
        let request = self.store.s3.delete_objects().bucket(self.bucket).delete(delete).send();
        let untaken = ["MissingContentMD5", "InvalidRequest", "MalformedXML", "NotImplemented"];
        let Ok(answer) = self.destroy("DeleteObjects", &untaken, request).await? else {
            return Ok(false);
        };
        // The answer is 200 even when no key could be deleted.
        let errors = answer.errors().iter().filter(|error| error.code() != Some(INTERNAL));
        let Some(error) = errors.min_by_key(|error| error.key()) else { return Ok(true) };
        let [key, code, why] =
            [error.key(), error.code(), error.message()].map(Option::unwrap_or_default);
        Err(self.refused(key, code, why).await)
    }

    /// Gives how many went. Stores delete a bucket with those that did not.
    async fn abort_uploads(&self) -> Result<usize, Failure> {
        let mut aborted = 0;
        let uploads = self.store.uploads(self.bucket).await?;
        for Entry { key, id } in uploads.into_iter().filter(|upload| !self.must_not_send(upload)) {
            let request = self.store.s3.abort_multipart_upload().bucket(self.bucket);
            let request = request.key(object_key::padded(&key)).set_upload_id(id);
            let request = request.customize().mutate_request(object_key::unpad).send();
            let answer = self.destroy("AbortMultipartUpload", &["NoSuchUpload", INTERNAL], request);
            aborted += usize::from(answer.await?.is_ok());
        }
        Ok(aborted)
    }

    /// The clients hold their keys and never retry, so `request` is one request.
    fn destroy<T, E>(
        &self,
        operation: &'static str,
        expected: &[&'static str],
        request: impl Future<Output = Result<T, SdkError<E, HttpResponse>>>,
    ) -> impl Future<Output = Result<Result<T, &'static str>, Failure>>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let request = ask(operation, self.bucket, expected, request);
        async { self.removal.send(request).await? }
    }

    async fn refused(&self, key: &str, code: &str, why: &str) -> Failure {
        let says_lock = ["lock", "worm"].iter().any(|word| why.to_lowercase().contains(word));
        let remedy = match REFUSALS.contains(&code) {
            true if says_lock || self.store.has_object_lock(self.bucket).await => {
                "lift any lock or legal hold"
            }
            true => "check the bucket's policy and Tenure's rights",
            false => "see the store's log",
        };
        let (key, answer) = (shorten(key, 200), format!("{code}: {why}"));
        let answer = answer.trim_end_matches([':', ' ']);
        self.blocked(&format!("object {key:?} cannot be deleted ({answer}); {remedy}"))
    }

    fn blocked(&self, why: &str) -> Failure {
        let bucket = self.bucket;
        let message =
            format!("bucket {bucket} cannot be emptied: {why}, or set deletionPolicy to Retain");
        Failure::needs_admin(Reason::DeletionBlocked, message)
    }
}
