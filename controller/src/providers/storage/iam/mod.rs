//! A tenant's IAM user, its policy and its keys.

mod managed;

use aws_sdk_iam::types::{StatusType, User as Found};
use aws_smithy_xml::decode::{Document, try_data};
use serde_json::Value;
use tenure_shared::{
    config::{IamPolicy, StorageConfig},
    plan::Failure,
    reason::Reason,
    record::StorageRecord,
};

use self::managed::ManagedPolicies;
use super::{
    calls::{ask, call},
    policy,
    store::{Keys, Store},
};

const ABSENT: &[&str] = &["NoSuchEntity"];
const INLINE_POLICY: &str = "tenure";

pub struct IamUser<'a> {
    iam: &'a aws_sdk_iam::Client,
    config: &'a StorageConfig,
    pub name: String,
}

impl<'a> IamUser<'a> {
    pub fn new(store: &'a Store, config: &'a StorageConfig, name: String) -> Self {
        Self { iam: &store.iam, config, name }
    }

    /// Notes what [`grant`](Self::grant) may make. The record must be saved before that is called.
    pub async fn prepare(
        &self,
        buckets: &[String],
        record: &mut StorageRecord,
    ) -> Result<(), Failure> {
        if !record.iam_user {
            // A store with no IAM fails here, and so the tenant is not held to have a user there.
            self.find().await?;
            record.iam_user = true;
        }
        let name =
            managed::name(&self.name, &policy::for_buckets(self.config.partition(), buckets));
        let is_known = record.iam_policy.iter().chain(&record.iam_policies).any(|it| *it == name);
        if self.config.iam_policy == IamPolicy::Managed && !is_known {
            record.iam_policies.push(name);
        }
        Ok(())
    }

    /// Creates the user if need be, and lets it reach `buckets` alone. True if that changed it.
    pub async fn grant(
        &self,
        buckets: &[String],
        record: &mut StorageRecord,
    ) -> Result<bool, Failure> {
        let boundary = Some(&self.config.permissions_boundary).filter(|arn| !arn.is_empty());
        let user = match self.find().await? {
            Some(user) => Some(user),
            None => {
                let request = self.iam.create_user().set_permissions_boundary(boundary.cloned());
                call("CreateUser", &self.name, request.user_name(&self.name).send()).await?.user
            }
        };
        let bounded_by =
            user.as_ref().and_then(|it| it.permissions_boundary()?.permissions_boundary_arn());
        if let Some(boundary) = boundary.filter(|wanted| bounded_by != Some(wanted)) {
            let request = self.iam.put_user_permissions_boundary().permissions_boundary(boundary);
            let request = request.user_name(&self.name).send();
            call("PutUserPermissionsBoundary", &self.name, request).await?;
        }
        let document = policy::for_buckets(self.config.partition(), buckets);
        match self.config.iam_policy {
            IamPolicy::Managed => self.managed(account(user.as_ref())).set(&document, record).await,
            IamPolicy::Inline => self.embed(&document).await,
        }
    }

    /// Deletes the keys first, and the user last, which ends any key made meanwhile.
    pub async fn delete(&self, record: &StorageRecord) -> Result<(), Failure> {
        let is_managed = self.config.iam_policy == IamPolicy::Managed;
        let Some(user) = self.find().await? else {
            // If it was renamed, its policy is still attached, and that shows.
            return match record.iam_account.clone().filter(|_| is_managed) {
                Some(account) => self.managed(account).delete_all(&[], record).await,
                None => Ok(()),
            };
        };
        for (id, _) in self.keys().await? {
            self.delete_key(&id).await?;
        }
        if is_managed {
            let policies = self.managed(account(Some(&user)));
            policies.delete_all(&policies.attached().await?, record).await?;
        } else {
            let request = self.iam.delete_user_policy().policy_name(INLINE_POLICY);
            let request = request.user_name(&self.name).send();
            let _ = ask("DeleteUserPolicy", &self.name, ABSENT, request).await?;
        }
        let request = self.iam.delete_user().user_name(&self.name);
        ask("DeleteUser", &self.name, ABSENT, request.send()).await.map(drop)
    }

    /// The id of each key, and whether it is active.
    pub async fn keys(&self) -> Result<Vec<(String, bool)>, Failure> {
        let request = self.iam.list_access_keys().user_name(&self.name);
        let keys = call("ListAccessKeys", &self.name, request.send()).await?.access_key_metadata;
        let keys =
            keys.into_iter().map(|k| (k.access_key_id, k.status == Some(StatusType::Active)));
        Ok(keys.filter_map(|(id, active)| Some((id?, active))).collect())
    }

    pub async fn create_key(&self) -> Result<Keys, Failure> {
        let request = self.iam.create_access_key().user_name(&self.name);
        let key = call("CreateAccessKey", &self.name, request.send()).await?.access_key;
        let key =
            key.ok_or_else(|| Failure::transient(Reason::ProviderError, "IAM returned no key"))?;
        Ok(Keys { id: key.access_key_id, secret: key.secret_access_key, token: None })
    }

    pub async fn delete_key(&self, id: &str) -> Result<(), Failure> {
        let request = self.iam.delete_access_key().user_name(&self.name).access_key_id(id);
        ask("DeleteAccessKey", &self.name, ABSENT, request.send()).await.map(drop)
    }

    /// Fails, with the user deleted, if it has any key but `id`. SeaweedFS lets a key make others
    /// whatever the policy says, so one that is being deleted could always stay a step ahead.
    pub async fn confirm_only_key(&self, id: Option<&str>) -> Result<(), Failure> {
        if self.keys().await?.iter().all(|(other, _)| Some(other.as_str()) == id) {
            return Ok(());
        }
        self.delete(&StorageRecord::default()).await?;
        let message =
            format!("IAM user {} was given a key meanwhile, so it is made again", self.name);
        Err(Failure::transient(Reason::KeysNotWorking, message))
    }

    async fn find(&self) -> Result<Option<Found>, Failure> {
        let request = self.iam.get_user().user_name(&self.name);
        Ok(ask("GetUser", &self.name, ABSENT, request.send()).await?.ok().and_then(|it| it.user))
    }

    fn managed(&self, account: String) -> ManagedPolicies<'_> {
        ManagedPolicies { iam: self.iam, user: &self.name, account }
    }

    async fn embed(&self, document: &Value) -> Result<bool, Failure> {
        let request = self.iam.get_user_policy().user_name(&self.name).policy_name(INLINE_POLICY);
        let request = async {
            let error = match request.send().await {
                Ok(stored) => return Ok(stored.policy_document),
                Err(error) => error,
            };
            // Ceph puts ResponseMetadata before the result, and the SDK refuses such an answer.
            let answer = error.raw_response().filter(|it| it.status().is_success());
            answer.and_then(|it| policy_document(it.body().bytes()?)).ok_or(error)
        };
        let stored = ask("GetUserPolicy", &self.name, ABSENT, request).await?;
        if stored.is_ok_and(|stored| policy::is_stored_as(document, &stored)) {
            return Ok(false);
        }
        let request = self.iam.put_user_policy().policy_document(document.to_string());
        let request = request.user_name(&self.name).policy_name(INLINE_POLICY);
        call("PutUserPolicy", &self.name, request.send()).await.map(|_| true)
    }
}

fn policy_document(answer: &[u8]) -> Option<String> {
    let mut xml = Document::try_from(answer).ok()?;
    while !xml.next_start_element()?.matches("PolicyDocument") {}
    try_data(&mut xml).ok().map(Into::into)
}

/// How the ARNs in the user's account begin. SeaweedFS gives a user none, and has no accounts.
fn account(user: Option<&Found>) -> String {
    user.and_then(|it| it.arn.split_once(":user/")).map_or("arn:aws:iam::", |(it, _)| it).into()
}
