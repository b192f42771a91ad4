//! The chart's `storage` values.

use serde::Deserialize;

use crate::providers::ProviderLimits;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StorageConfig {
    pub endpoint: String,
    /// Empty: the same as `endpoint`, as for the next two.
    pub tenant_endpoint: String,
    pub iam_endpoint: String,
    pub sts_endpoint: String,
    pub region: String,
    pub path_style: bool,
    pub bucket_prefix: String,
    pub credentials: StorageCredentials,
    #[serde(default)]
    pub iam_policy: IamPolicy,
    /// The ARN of the policy that bounds each IAM user. Empty: none.
    #[serde(default)]
    pub permissions_boundary: String,
    pub sts_role_arn: String,
    pub sts_duration_seconds: u32,
    /// Leaves `AWS_ENDPOINT_URL`, which redirects every AWS service, out of `tenure-storage`.
    #[serde(default)]
    pub omit_generic_endpoint: bool,
    /// How long a result of the isolation check lasts. 0 turns the check off.
    #[serde(default = "a_day")]
    pub isolation_check_seconds: u32,
    #[serde(default)]
    pub require_isolation: bool,
    #[serde(flatten)]
    pub pace: ProviderLimits,
}

fn a_day() -> u32 {
    86_400
}

impl StorageConfig {
    pub fn is_aws(&self) -> bool {
        self.endpoint.contains(".amazonaws.")
    }

    /// The second field of an ARN. Other stores take any region's name, and know only `aws`.
    pub fn partition(&self) -> &'static str {
        let by_region = [("cn-", "aws-cn"), ("us-gov-", "aws-us-gov"), ("eusc-", "aws-eusc")];
        let found = by_region.into_iter().find(|(prefix, _)| self.region.starts_with(prefix));
        found.filter(|_| self.is_aws()).map_or("aws", |(_, partition)| partition)
    }

    /// AWS has one IAM for each partition, which takes signatures for one region alone.
    pub fn iam_region(&self) -> &str {
        match self.iam_endpoint.trim_end_matches('/').rsplit("//").next() {
            Some("iam.amazonaws.com") => "us-east-1",
            Some("iam.cn-north-1.amazonaws.com.cn") => "cn-north-1",
            Some("iam.us-gov.amazonaws.com") => "us-gov-west-1",
            _ => &self.region,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StorageCredentials {
    Iam,
    Sts,
    None,
    /// Users made through Ceph RGW's admin API.
    Rgw,
}

/// How an IAM user is given its policy. SeaweedFS widens inline policies; Ceph RGW has no others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IamPolicy {
    #[default]
    Managed,
    Inline,
}

#[cfg(test)]
mod tests {
    use crate::fixtures::storage_config;

    #[test]
    fn as_aws_documents_the_region_gives_the_partition_and_iam_has_one_region_in_each() {
        for (region, domain, iam, partition, iam_region) in [
            ("eu-west-1", "com", "iam.amazonaws.com/", "aws", "us-east-1"),
            ("cn-northwest-1", "com.cn", "iam.cn-north-1.amazonaws.com.cn", "aws-cn", "cn-north-1"),
            ("us-gov-east-1", "com", "iam.us-gov.amazonaws.com", "aws-us-gov", "us-gov-west-1"),
        ] {
            let mut aws =
                storage_config(&format!("https://s3.{region}.amazonaws.{domain}"), region);
            aws.iam_endpoint = format!("https://{iam}");
            assert_eq!((aws.partition(), aws.iam_region()), (partition, iam_region));
            let other = storage_config("https://s3.example", region);
            assert_eq!((other.partition(), other.iam_region()), ("aws", region));
        }
    }
}
