//! A tenant's IAM user, its policy and its keys.
//!
//! SeaweedFS keeps neither tags nor paths, so the mark is in the names: the user's ends in a digest
//! of it, and a policy's is the user's and a digest of the document. A changed policy is thus a new
//! one, attached before the old is taken away, and running workloads never lose access.

use aws_sdk_iam::types::{AttachedPolicy, PolicyScopeType, StatusType};
use serde_json::Value;
use tenure_shared::{config::IamPolicy, plan::Failure, reason::Reason};

use super::{
    policy,
    store::{Keys, Store, ask, call},
};
use crate::providers::{digest::digest, job::Job, ownership::PartOwner};

const ABSENT: &[&str] = &["NoSuchEntity"];
const IN_USE: &str = "DeleteConflict";
const INLINE_POLICY: &str = "tenure";

pub struct User<'a> {
    iam: &'a aws_sdk_iam::Client,
    name: String,
    kind: IamPolicy,
    owner: PartOwner,
}

impl<'a> User<'a> {
    pub fn of(store: &'a Store, job: &Job, kind: IamPolicy) -> Self {
        let mark = &job.mark;
        let name = format!("tenure-{}-{}", mark.slug, digest(&mark.to_string(), 16));
        Self { iam: &store.iam, name, kind, owner: PartOwner::of(job) }
    }

    /// Creates the user if need be, and gives it `document`. Returns the managed policy's name;
    /// `settled` is what the last call that finished returned.
    pub async fn grant(
        &self,
        document: &Value,
        settled: Option<&str>,
    ) -> Result<Option<String>, Failure> {
        if !self.exists().await? {
            let request = self.iam.create_user().user_name(&self.name);
            call("CreateUser", &self.name, request.send()).await?;
        }
        match self.kind {
            IamPolicy::Managed => self.attach(document, settled).await.map(Some),
            IamPolicy::Inline => self.embed(document).await.map(|()| None),
        }
    }

    /// Deletes the keys first, then the user, which ends any key made meanwhile, then the rest.
    pub async fn delete(&self) -> Result<(), Failure> {
        if self.exists().await? {
            self.delete_keys_but(&self.keys().await?, None).await?;
            if self.kind == IamPolicy::Managed {
                self.detach_all_but(&self.attached().await?, None).await?;
            } else {
                let request = self.iam.delete_user_policy().policy_name(INLINE_POLICY);
                let request = request.user_name(&self.name).send();
                let _ = ask("DeleteUserPolicy", &self.name, ABSENT, request).await?;
            }
            let request = self.iam.delete_user().user_name(&self.name);
            let _ = ask("DeleteUser", &self.name, ABSENT, request.send()).await?;
        }
        if self.kind == IamPolicy::Managed {
            for (_, arn) in self.policies().await? {
                self.delete_policy(&arn).await?;
            }
        }
        Ok(())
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

    pub async fn delete_keys_but(
        &self,
        keys: &[(String, bool)],
        keep: Option<&str>,
    ) -> Result<(), Failure> {
        for (id, _) in keys.iter().filter(|(id, _)| Some(id.as_str()) != keep) {
            let request = self.iam.delete_access_key().user_name(&self.name).access_key_id(id);
            let _ = ask("DeleteAccessKey", &self.name, ABSENT, request.send()).await?;
        }
        Ok(())
    }

    /// Fails, with the user deleted, if it has any key but `id`. SeaweedFS lets a key make others
    /// whatever the policy says, so one that is being deleted could always stay a step ahead.
    pub async fn confirm_only_key(&self, id: Option<&str>) -> Result<(), Failure> {
        if self.keys().await?.iter().all(|(other, _)| Some(other.as_str()) == id) {
            return Ok(());
        }
        self.delete().await?;
        let message =
            format!("IAM user {} was given a key meanwhile, so it is made again", self.name);
        Err(Failure::transient(Reason::KeysNotWorking, message))
    }

    async fn exists(&self) -> Result<bool, Failure> {
        let request = self.iam.get_user().user_name(&self.name);
        Ok(ask("GetUser", &self.name, ABSENT, request.send()).await?.is_ok())
    }

    async fn embed(&self, document: &Value) -> Result<(), Failure> {
        let request = self.iam.get_user_policy().user_name(&self.name).policy_name(INLINE_POLICY);
        let stored = ask("GetUserPolicy", &self.name, ABSENT, request.send()).await?;
        if !stored.is_ok_and(|stored| policy::is_stored_as(document, &stored.policy_document)) {
            let request = self.iam.put_user_policy().policy_document(document.to_string());
            let request = request.user_name(&self.name).policy_name(INLINE_POLICY);
            call("PutUserPolicy", &self.name, request.send()).await?;
        }
        Ok(())
    }

    async fn attach(&self, document: &Value, settled: Option<&str>) -> Result<String, Failure> {
        let name = format!("{}-{}", self.name, digest(&document.to_string(), 12));
        let mut attached = self.attached().await?;
        if let [only] = &attached[..]
            && settled == Some(&name)
            && only.policy_name() == settled
            && self.matches(only.policy_arn().unwrap_or_default(), document).await?
        {
            return Ok(name);
        }

        let mut stale = self.policies().await?;
        let mut arn = stale.extract_if(.., |(found, _)| *found == name).next().map(|(_, arn)| arn);
        if let Some(edited) = &arn
            && !self.matches(edited, document).await?
        {
            self.detach_all_but(&std::mem::take(&mut attached), None).await?;
            self.delete_policy(edited).await?;
            arn = None;
        }
        let arn = match arn {
            Some(arn) => arn,
            None => self.create_policy(&name, document).await?,
        };
        if !attached.iter().any(|policy| policy.policy_arn() == Some(&arn)) {
            let request = self.iam.attach_user_policy().user_name(&self.name).policy_arn(&arn);
            call("AttachUserPolicy", &self.name, request.send()).await?;
        }
        self.detach_all_but(&attached, Some(&arn)).await?;
        for (_, arn) in stale {
            self.delete_policy(&arn).await?;
        }
        Ok(name)
    }

    async fn attached(&self) -> Result<Vec<AttachedPolicy>, Failure> {
        let request = self.iam.list_attached_user_policies().user_name(&self.name);
        let listed = call("ListAttachedUserPolicies", &self.name, request.send()).await?;
        Ok(listed.attached_policies.unwrap_or_default())
    }

    async fn detach_all_but(
        &self,
        attached: &[AttachedPolicy],
        keep: Option<&str>,
    ) -> Result<(), Failure> {
        for policy in attached.iter().filter(|policy| policy.policy_arn() != keep) {
            let request = self.iam.detach_user_policy().set_policy_arn(policy.policy_arn.clone());
            let request = request.user_name(&self.name).send();
            let _ = ask("DetachUserPolicy", &self.name, ABSENT, request).await?;
        }
        Ok(())
    }

    /// The name and ARN of each policy made for this user, attached or left by a crash.
    async fn policies(&self) -> Result<Vec<(String, String)>, Failure> {
        let (prefix, mut ours, mut marker) = (format!("{}-", self.name), Vec::new(), None);
        loop {
            let request = self.iam.list_policies().scope(PolicyScopeType::Local).set_marker(marker);
            let page = call("ListPolicies", &self.name, request.send()).await?;
            let policies = page.policies.into_iter().flatten();
            let policies = policies.filter_map(|policy| policy.policy_name.zip(policy.arn));
            ours.extend(policies.filter(|(name, _)| name.starts_with(&prefix)));
            marker = page.marker.filter(|_| page.is_truncated);
            if marker.is_none() {
                return Ok(ours);
            }
        }
    }

    async fn matches(&self, arn: &str, document: &Value) -> Result<bool, Failure> {
        let policy = call("GetPolicy", arn, self.iam.get_policy().policy_arn(arn).send()).await?;
        let version = policy.policy.and_then(|policy| policy.default_version_id);
        let request = self.iam.get_policy_version().policy_arn(arn).set_version_id(version);
        let version = call("GetPolicyVersion", arn, request.send()).await?.policy_version;
        let stored = version.and_then(|version| version.document).unwrap_or_default();
        Ok(policy::is_stored_as(document, &stored))
    }

    async fn create_policy(&self, name: &str, document: &Value) -> Result<String, Failure> {
        let request = self.iam.create_policy().policy_document(document.to_string());
        let created = call("CreatePolicy", name, request.policy_name(name).send()).await?;
        let arn = created.policy.and_then(|policy| policy.arn);
        arn.ok_or_else(|| Failure::transient(Reason::ProviderError, "IAM returned no policy"))
    }

    async fn delete_policy(&self, arn: &str) -> Result<(), Failure> {
        // An edit by hand adds a version, and AWS deletes no policy that has several.
        let request = self.iam.list_policy_versions().policy_arn(arn);
        let Ok(listed) = ask("ListPolicyVersions", arn, ABSENT, request.send()).await? else {
            return Ok(());
        };
        for version in listed.versions().iter().filter(|version| !version.is_default_version) {
            let request =
                self.iam.delete_policy_version().set_version_id(version.version_id.clone());
            call("DeletePolicyVersion", arn, request.policy_arn(arn).send()).await?;
        }
        let request = self.iam.delete_policy().policy_arn(arn);
        let answer = ask("DeletePolicy", arn, &[ABSENT[0], IN_USE], request.send()).await?;
        if !matches!(answer, Err(IN_USE)) || self.owner.accepts_loss {
            return Ok(());
        }
        // The name is the user's mark, so this is how a renamed one shows.
        let message = format!(
            "IAM user {} has been renamed, or its policy {arn} is attached to another, so keys \
             that Tenure cannot delete may still work; undo that, or leave them as they are with: {}",
            self.name,
            self.owner.consent()
        );
        Err(Failure::needs_admin(Reason::OwnershipLost, message))
    }
}
