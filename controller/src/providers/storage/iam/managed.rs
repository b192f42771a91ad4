//! A user's managed policy.
//!
//! Its name is the user's and a digest of the document. A changed policy is thus a new one,
//! attached before the old is taken away, and running workloads never lose access. The tenant's
//! record names each before it is made, so the account's policies are never listed.

use std::collections::BTreeSet;

use serde_json::Value;
use tenure_shared::{digest::digest, plan::Failure, reason::Reason, record::StorageRecord};

use crate::providers::storage::{
    calls::{ask, call},
    policy,
};

const ABSENT: &str = "NoSuchEntity";
const IN_USE: &str = "DeleteConflict";

pub fn name(user: &str, document: &Value) -> String {
    format!("{user}-{}", digest(&document.to_string(), 12))
}

pub struct ManagedPolicies<'a> {
    pub iam: &'a aws_sdk_iam::Client,
    pub user: &'a str,
    pub account: String,
}

impl ManagedPolicies<'_> {
    /// Leaves the user with this policy and no other. True if the user's rights changed.
    pub async fn set(&self, document: &Value, record: &mut StorageRecord) -> Result<bool, Failure> {
        let name = name(self.user, document);
        let (arn, mut attached) = (self.arn(&name), self.attached().await?);
        let stored = self.document(&arn).await?;
        let is_intact = stored.as_ref().is_some_and(|it| policy::is_stored_as(document, it));
        let is_in_force = is_intact && attached.contains(&arn);
        if !is_intact {
            if stored.is_some() {
                self.detach(&arn).await?;
                self.delete(&arn).await?;
            }
            let request = self.iam.create_policy().policy_document(document.to_string());
            call("CreatePolicy", &name, request.policy_name(&name).send()).await?;
        }
        if !is_in_force {
            let request = self.iam.attach_user_policy().user_name(self.user).policy_arn(&arn);
            call("AttachUserPolicy", self.user, request.send()).await?;
        }
        attached.retain(|other| *other != arn);
        self.delete_all_but(&attached, record, Some(&arn)).await?;
        record.iam_policies.clear();
        (record.iam_policy, record.iam_account) = (Some(name), Some(self.account.clone()));
        Ok(!is_in_force)
    }

    /// The ARNs of the user's policies, whoever made them.
    pub async fn attached(&self) -> Result<Vec<String>, Failure> {
        let request = self.iam.list_attached_user_policies().user_name(self.user);
        let listed = call("ListAttachedUserPolicies", self.user, request.send()).await?;
        Ok(listed.attached_policies.into_iter().flatten().flat_map(|it| it.policy_arn).collect())
    }

    pub async fn delete_all(
        &self,
        attached: &[String],
        record: &StorageRecord,
    ) -> Result<(), Failure> {
        self.delete_all_but(attached, record, None).await
    }

    /// Detaches all of `attached`, and deletes only what was made for this user.
    async fn delete_all_but(
        &self,
        attached: &[String],
        record: &StorageRecord,
        keep: Option<&String>,
    ) -> Result<(), Failure> {
        for arn in attached {
            self.detach(arn).await?;
        }
        let recorded = record.iam_policy.iter().chain(&record.iam_policies).map(|it| self.arn(it));
        let ours = self.arn(&format!("{}-", self.user));
        for arn in recorded.chain(attached.to_vec()).collect::<BTreeSet<_>>() {
            if arn.starts_with(&ours) && Some(&arn) != keep {
                self.delete(&arn).await?;
            }
        }
        Ok(())
    }

    fn arn(&self, name: &str) -> String {
        format!("{}:policy/{name}", self.account)
    }

    async fn document(&self, arn: &str) -> Result<Option<String>, Failure> {
        let request = self.iam.get_policy().policy_arn(arn).send();
        let Ok(found) = ask("GetPolicy", arn, &[ABSENT], request).await? else { return Ok(None) };
        let version = found.policy.and_then(|policy| policy.default_version_id);
        let request = self.iam.get_policy_version().policy_arn(arn).set_version_id(version);
        let version = call("GetPolicyVersion", arn, request.send()).await?.policy_version;
        Ok(Some(version.and_then(|version| version.document).unwrap_or_default()))
    }

    async fn detach(&self, arn: &str) -> Result<(), Failure> {
        let request = self.iam.detach_user_policy().policy_arn(arn).user_name(self.user);
        ask("DetachUserPolicy", self.user, &[ABSENT], request.send()).await.map(drop)
    }

    async fn delete(&self, arn: &str) -> Result<(), Failure> {
        // An edit by hand adds a version, and AWS deletes no policy that has several.
        let request = self.iam.list_policy_versions().policy_arn(arn);
        let Ok(listed) = ask("ListPolicyVersions", arn, &[ABSENT], request.send()).await? else {
            return Ok(());
        };
        for version in listed.versions().iter().filter(|version| !version.is_default_version) {
            let request =
                self.iam.delete_policy_version().set_version_id(version.version_id.clone());
            call("DeletePolicyVersion", arn, request.policy_arn(arn).send()).await?;
        }
        let request = self.iam.delete_policy().policy_arn(arn);
        let answer = ask("DeletePolicy", arn, &[ABSENT, IN_USE], request.send()).await?;
        if !matches!(answer, Err(IN_USE)) {
            return Ok(());
        }
        // The name is the user's mark, so this is how a renamed one shows.
        let message = format!(
            "IAM user {} has been renamed, or its policy {arn} is attached to another, so keys \
             that Tenure cannot delete may still work; undo that",
            self.user
        );
        Err(Failure::needs_admin(Reason::OwnershipLost, message))
    }
}
