//! The user that holds a tenant's key, in IAM or in Ceph RGW.

use tenure_shared::{mark::Mark, plan::Failure};

use super::{iam::IamUser, rgw::RgwAdmin, store::Keys};
use tenure_shared::digest::digest;

/// SeaweedFS keeps neither tags nor paths, so the mark is in the name, as a digest.
pub fn name(mark: &Mark) -> String {
    format!("tenure-{}-{}", mark.slug, digest(&mark.to_string(), 16))
}

pub enum User<'a> {
    Iam(IamUser<'a>),
    Rgw { admin: &'a RgwAdmin, uid: String },
}

impl User<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Iam(user) => &user.name,
            Self::Rgw { uid, .. } => uid,
        }
    }

    /// The id of each key, and whether it is active.
    pub async fn keys(&self) -> Result<Vec<(String, bool)>, Failure> {
        match self {
            Self::Iam(user) => user.keys().await,
            Self::Rgw { admin, uid } => {
                let keys = admin.user(uid).await?.unwrap_or_default().keys.into_iter();
                Ok(keys.map(|key| (key.access_key, key.active != Some(false))).collect())
            }
        }
    }

    /// `known` are the ids of all that it has.
    pub async fn create_key(&self, known: &[&str]) -> Result<Keys, Failure> {
        match self {
            Self::Iam(user) => user.create_key().await,
            Self::Rgw { admin, uid } => admin.create_key(uid, known).await,
        }
    }

    pub async fn delete_key(&self, id: &str) -> Result<(), Failure> {
        match self {
            Self::Iam(user) => user.delete_key(id).await,
            Self::Rgw { admin, uid } => admin.delete_key(uid, id).await,
        }
    }

    pub async fn delete_all_keys(&self) -> Result<(), Failure> {
        for (id, _) in self.keys().await? {
            self.delete_key(&id).await?;
        }
        self.confirm_only_key(None).await
    }

    /// Fails if a key that was being deleted has made another, which no RGW key can.
    pub async fn confirm_only_key(&self, id: Option<&str>) -> Result<(), Failure> {
        match self {
            Self::Iam(user) => user.confirm_only_key(id).await,
            Self::Rgw { .. } => Ok(()),
        }
    }
}
