//! Finding, creating, marking and configuring a bucket.

use std::sync::atomic::Ordering;

use aws_sdk_s3::types::{
    BucketVersioningStatus, CreateBucketConfiguration, PublicAccessBlockConfiguration, Tag,
    Tagging, VersioningConfiguration,
};
use tenure_shared::{
    config::StorageConfig, mark::Mark, names, plan::Failure, reason::Reason, record::StorageRecord,
};

use super::{
    calls::{ask, call},
    decision::{Found, Tags},
    interceptors::CloseConnection,
    store::Store,
};

impl Store {
    pub async fn find(&self, bucket: &str, record: &StorageRecord) -> Result<Found, Failure> {
        let listed = |names: &[String]| names.iter().any(|name| name == bucket);
        let mut expected = vec!["NoSuchBucket", "NoSuchTagSet"];
        // For a bucket that may be ours, a refusal leaves its state unknown.
        if !listed(&record.buckets) && !listed(&record.creating) {
            expected.extend(["AccessDenied", "PermanentRedirect"]);
        }
        let request = self.s3.get_bucket_tagging().bucket(bucket).send();
        let tags: Tags = match ask("GetBucketTagging", bucket, &expected, request).await? {
            Ok(found) => found.tag_set.into_iter().map(|tag| (tag.key, tag.value)).collect(),
            // MinIO says this of a bucket that does not exist, too.
            Err("NoSuchTagSet") if self.exists(bucket).await? => Tags::new(),
            Err("NoSuchBucket" | "NoSuchTagSet") => return Ok(Found::Absent),
            Err(_) => return Ok(Found::Forbidden),
        };
        if tags.is_empty() && listed(&record.creating) && self.versions(bucket, 1).await?.is_empty()
        {
            return Ok(Found::Unfinished);
        }
        Ok(Found::Present(tags))
    }

    async fn exists(&self, bucket: &str) -> Result<bool, Failure> {
        let request = self.s3.head_bucket().bucket(bucket).send();
        Ok(ask("HeadBucket", bucket, &["NotFound"], request).await?.is_ok())
    }

    /// False also if that cannot be told. It serves only to word a message.
    pub async fn has_object_lock(&self, bucket: &str) -> bool {
        let request = self.s3.get_object_lock_configuration().bucket(bucket).send();
        let none = ["ObjectLockConfigurationNotFoundError"];
        matches!(ask("GetObjectLockConfiguration", bucket, &none, request).await, Ok(Ok(_)))
    }

    /// False if somebody else was quicker.
    pub async fn create(&self, bucket: &str, config: &StorageConfig) -> Result<bool, Failure> {
        // AWS needs the region named, but for its first; other stores read it as something else.
        let needs_location = config.is_aws() && config.region != "us-east-1";
        let location = needs_location.then(|| {
            let region = config.region.as_str().into();
            CreateBucketConfiguration::builder().location_constraint(region).build()
        });
        let request = self.s3.create_bucket().set_create_bucket_configuration(location);
        let exists = ["BucketAlreadyExists", "BucketAlreadyOwnedByYou"];
        Ok(ask("CreateBucket", bucket, &exists, request.bucket(bucket).send()).await?.is_ok())
    }

    /// The call replaces every tag, so `tags` are those that the bucket has.
    pub async fn mark(&self, bucket: &str, mut tags: Tags, mark: &Mark) -> Result<(), Failure> {
        tags.insert(names::OWNER.into(), mark.to_string());
        let tags =
            tags.into_iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
        let tagging = tags
            .collect::<Result<_, _>>()
            .and_then(|tags| Tagging::builder().set_tag_set(Some(tags)).build())
            .map_err(|error| Failure::transient(Reason::ProviderError, error.to_string()))?;
        let request = self.s3.put_bucket_tagging().bucket(bucket).tagging(tagging);
        call("PutBucketTagging", bucket, request.send()).await.map(drop)
    }

    /// Whoever may write an object to Ceph may make it public in the same call.
    ///
    /// Only this one flag is set: with all four, Ceph 18 refuses plain writes. Keys that may not
    /// read the setting are no fault, since AWS sets it by default.
    pub async fn ignore_public_acls(&self, bucket: &str) -> Result<(), Failure> {
        if self.lacks_public_access_block.load(Ordering::Relaxed) {
            return Ok(());
        }
        let request = self.s3.get_public_access_block().bucket(bucket);
        // If there is none, Ceph sends more than its Content-Length says.
        let request = request.customize().interceptor(CloseConnection).send();
        let expected = ["NoSuchPublicAccessBlockConfiguration", "NotImplemented", "AccessDenied"];
        let found = match ask("GetPublicAccessBlock", bucket, &expected, request).await? {
            Ok(found) => found.public_access_block_configuration,
            Err("NoSuchPublicAccessBlockConfiguration") => None,
            Err(code) => {
                self.lacks_public_access_block.store(code == "NotImplemented", Ordering::Relaxed);
                return Ok(());
            }
        };
        let mut block = found.unwrap_or_else(|| PublicAccessBlockConfiguration::builder().build());
        if block.ignore_public_acls.replace(true) == Some(true) {
            return Ok(());
        }
        let request = self.s3.put_public_access_block().public_access_block_configuration(block);
        call("PutPublicAccessBlock", bucket, request.bucket(bucket).send()).await.map(drop)
    }

    pub async fn set_versioning(&self, bucket: &str, wanted: bool) -> Result<(), Failure> {
        let request = self.s3.get_bucket_versioning().bucket(bucket).send();
        let found = ask("GetBucketVersioning", bucket, &["NotImplemented"], request).await?;
        let status = found.ok().and_then(|found| found.status);
        let status = match (wanted, status == Some(BucketVersioningStatus::Enabled)) {
            (true, false) => BucketVersioningStatus::Enabled,
            (false, true) => BucketVersioningStatus::Suspended,
            _ => return Ok(()),
        };
        let versioning = VersioningConfiguration::builder().status(status).build();
        let request = self.s3.put_bucket_versioning().versioning_configuration(versioning);
        call("PutBucketVersioning", bucket, request.bucket(bucket).send()).await.map(drop)
    }
}
