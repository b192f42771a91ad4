//! The two make-believe tenants of a check. Each gets a bucket and keys as a real one does.

use std::sync::Arc;

use tenure_shared::{
    config::{StorageConfig, StorageCredentials},
    digest::digest,
    mark::Mark,
    plan::Failure,
    reason::Reason,
    record::StorageRecord,
    tenant::{TenantKey, TenantKind},
};
use tokio::time::{Instant, sleep};

use crate::providers::storage::{
    calls::ask,
    decision::{Found, Tags},
    iam::IamUser,
    interceptors::CloseConnection,
    keys,
    rgw::RgwAdmin,
    settling,
    store::{Keys, Store},
    tenant_store::{TenantStore, rgw_owner},
    user,
};

/// Every key that a check writes. Nothing else is ever deleted from its buckets.
pub const OBJECTS: [&str; 3] = ["private", "copied", "public"];

pub struct Subject<'a> {
    config: &'a StorageConfig,
    store: TenantStore,
    rgw: Option<Arc<RgwAdmin>>,
    mark: Mark,
    bucket: String,
}

/// A subject that has been made.
pub struct Party<'a> {
    pub bucket: &'a str,
    pub as_tenant: Store,
}

impl<'a> Subject<'a> {
    pub async fn open(
        config: &'a StorageConfig,
        store: &Store,
        rgw: Option<Arc<RgwAdmin>>,
        installation: &str,
        side: char,
    ) -> Result<Self, Failure> {
        // No tenant's slug has two hyphens in a row.
        let slug = format!("check--{side}");
        let kind = TenantKind::PlatformTenant;
        let tenant = TenantKey { kind, namespace: String::new(), name: slug.clone() };
        let mark = Mark { installation: installation.into(), tenant, slug, retained: false };
        let store = TenantStore::open(store, rgw.clone(), &mark).await?;
        let bucket = bucket_name(&config.bucket_prefix, installation, side);
        Ok(Self { config, store, rgw, mark, bucket })
    }

    pub async fn create(&self) -> Result<Party<'_>, Failure> {
        let Self { store, bucket, .. } = self;
        if !store.create(bucket, self.config).await? {
            return Err(self.taken());
        }
        until_settled(|| store.mark(bucket, Tags::new(), &self.mark)).await?;
        until_settled(|| store.ignore_public_acls(bucket)).await?;
        let mut as_tenant = store.with_keys(&self.issue_keys().await?);
        // MinIO drops a connection after some refusals, and the next attempt would fail on it.
        let unpooled = as_tenant.s3.config().to_builder().interceptor(CloseConnection);
        as_tenant.s3 = aws_sdk_s3::Client::from_conf(unpooled.build());
        until_settled(|| async {
            let refusal = keys::refusal(&as_tenant, bucket).await?;
            refusal.map_or(Ok(()), |code| Err(keys::not_working(code)))
        })
        .await?;
        Ok(Party { bucket, as_tenant })
    }

    async fn issue_keys(&self) -> Result<Keys, Failure> {
        let (name, buckets) = (user::name(&self.mark), [self.bucket.clone()]);
        if let Some(admin) = &self.rgw {
            self.store.admit_tenant(&self.bucket, true).await?;
            admin.create_user(&name, &self.mark.to_string(), false).await?;
            return admin.create_key(&name, &[]).await;
        }
        if self.config.credentials == StorageCredentials::Sts {
            let policy = keys::session_policy(self.config, &buckets);
            return Ok(keys::assume_role(&self.store, self.config, &name, &policy).await?.0);
        }
        let user = IamUser::new(&self.store, self.config, name);
        user.grant(&buckets, &mut StorageRecord::default()).await?;
        user.create_key().await
    }

    /// Removes the keys and the bucket, if they exist.
    pub async fn remove(&self) -> Result<(), Failure> {
        let (Self { store, bucket, .. }, name) = (self, user::name(&self.mark));
        let mut record = StorageRecord { creating: vec![bucket.clone()], ..Default::default() };
        if let Some(admin) = &self.rgw {
            admin.delete_user(&name).await?;
        } else if self.config.credentials == StorageCredentials::Iam {
            let user = IamUser::new(store, self.config, name);
            user.prepare(std::slice::from_ref(bucket), &mut record).await?;
            user.delete(&record).await?;
        }
        match store.find(bucket, &record).await? {
            Found::Absent => return Ok(()),
            Found::Unfinished => {}
            found if found.mark().as_ref() == Some(&self.mark) => {}
            _ => return Err(self.taken()),
        }
        store.take_over(bucket).await?;
        let gone = ["NoSuchBucket", "NoSuchKey", "NoSuchUpload"];
        for upload in store.uploads(bucket).await?.into_iter().filter(|it| !it.leaves_bucket()) {
            let request = store.s3.abort_multipart_upload().bucket(bucket).key(upload.key);
            let request = request.set_upload_id(upload.id).send();
            let _ = ask("AbortMultipartUpload", bucket, &gone, request).await?;
        }
        // A store that isolates has stored a key with `..` as it is, in the intruder's own bucket.
        let is_ours = |key: &str| OBJECTS.iter().any(|it| key.rsplit('/').next() == Some(it));
        for object in store.objects(bucket).await?.into_iter().filter(|it| is_ours(&it.key)) {
            let request = store.s3.delete_object().bucket(bucket).key(object.key).send();
            let _ = ask("DeleteObject", bucket, &gone, request).await?;
        }
        let request = store.s3.delete_bucket().bucket(bucket).send();
        ask("DeleteBucket", bucket, &gone, request).await.map(drop)
    }

    /// Undoes [`open`](Self::open).
    pub async fn close(&self) -> Result<(), Failure> {
        match &self.rgw {
            Some(admin) => admin.delete_user(&rgw_owner(&self.mark)).await,
            None => Ok(()),
        }
    }

    fn taken(&self) -> Failure {
        let message = format!(
            "bucket {} exists and is not the check's own; remove it, or change storage.bucketPrefix",
            self.bucket
        );
        Failure::needs_admin(Reason::NotOwned, message)
    }
}

/// The same at every check. With no `--`, it is no tenant's.
fn bucket_name(prefix: &str, installation: &str, side: char) -> String {
    let name = format!("tenure-check-{}{side}", digest(installation, 8));
    let excess = (prefix.len() + name.len()).saturating_sub(63).min(name.len() - 1);
    format!("{prefix}{}", name[excess..].trim_start_matches('-'))
}

/// No tenant waits for this task, so it can wait for the store in place.
async fn until_settled<F>(step: impl Fn() -> F) -> Result<(), Failure>
where
    F: Future<Output = Result<(), Failure>>,
{
    let deadline = Instant::now() + settling::KEY;
    loop {
        match step().await {
            Err(it) if settling::may_pass(&it) && Instant::now() < deadline => {
                sleep(settling::RETRY).await;
            }
            done => return done,
        }
    }
}

#[cfg(test)]
mod tests {
    use tenure_shared::names;

    use super::*;

    #[test]
    fn the_buckets_of_a_check_have_valid_names_under_any_prefix() {
        for length in 0..=58 {
            let prefix = "p".repeat(length.max(1) - 1) + &"-"[..usize::from(length > 1)];
            let [a, b] = ['a', 'b'].map(|side| bucket_name(&prefix, "prod", side));
            assert!(names::is_bucket(&a) && !a.contains("--") && a != b, "{a}");
        }
    }
}
