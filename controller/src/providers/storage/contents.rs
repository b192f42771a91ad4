//! What `tenure-storage` holds.

use std::collections::BTreeMap;

use tenure_shared::config::StorageConfig;

use super::store::{KEY_ID, Keys, SECRET_KEY, or_endpoint};
use crate::providers::secret::Data;

pub const TOKEN: &str = "AWS_SESSION_TOKEN";

pub fn of(
    config: &StorageConfig,
    ca: Option<&str>,
    buckets: &[String],
    keys: Option<&Keys>,
) -> BTreeMap<String, String> {
    let endpoint = or_endpoint(&config.tenant_endpoint, config);
    let mut buckets = buckets.to_vec();
    buckets.sort();
    let mut data = Data::from([
        ("AWS_ENDPOINT_URL_S3", endpoint.into()),
        ("AWS_REGION", config.region.clone()),
        ("AWS_DEFAULT_REGION", config.region.clone()),
        ("BUCKET_NAMES", buckets.join(",")),
    ]);
    if !config.omit_generic_endpoint {
        data.insert("AWS_ENDPOINT_URL", endpoint.into());
    }
    data.extend(ca.map(|pem| ("ca.crt", format!("{pem}\n"))));
    if let Some(Keys { id, secret, token }) = keys {
        data.extend([(KEY_ID, id.clone()), (SECRET_KEY, secret.clone())]);
        data.extend(token.clone().map(|token| (TOKEN, token)));
    }
    let by_name = buckets.into_iter().map(|bucket| {
        let name = bucket.rsplit("--").next().unwrap_or_default();
        (format!("S3_BUCKET_{}", name.to_uppercase().replace('-', "_")), bucket)
    });
    data.into_iter().map(|(key, value)| (key.into(), value)).chain(by_name).collect()
}
