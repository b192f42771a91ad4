//! Asking the API server what somebody else may do.

use k8s_openapi::api::{
    authentication::v1::UserInfo,
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, api::PostParams};

use crate::api::GROUP;

pub async fn may(
    client: &Client,
    user: &UserInfo,
    action: ResourceAttributes,
) -> kube::Result<bool> {
    let UserInfo { username, groups, uid, extra } = user.clone();
    let spec = SubjectAccessReviewSpec {
        user: username,
        groups,
        uid,
        extra,
        resource_attributes: Some(action),
        non_resource_attributes: None,
    };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let answer = Api::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}

/// A verb on one PlatformTenant, or with no name on all.
pub fn on_tenant(verb: &str, name: Option<&str>) -> ResourceAttributes {
    ResourceAttributes {
        group: Some(GROUP.into()),
        resource: Some("platformtenants".into()),
        name: name.map(String::from),
        verb: Some(verb.into()),
        ..Default::default()
    }
}
