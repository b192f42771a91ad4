//! Finding the buckets that bear a mark, and that nothing in the cluster names.

use tenure_shared::{
    api::{Kept, Part},
    mark::Mark,
    names,
    plan::Failure,
    providers::storage::prefix_of,
    record::StorageRecord,
};

use super::{calls::ask, rgw::RgwAdmin, store::Store};
use crate::providers::provider::IsKnown;

impl Store {
    pub async fn survey(
        &self,
        rgw: Option<&RgwAdmin>,
        prefix: &str,
        is_known: &IsKnown<'_>,
    ) -> Result<Vec<(Mark, Kept)>, Failure> {
        let mut marked = Vec::new();
        let names = match rgw {
            Some(rgw) => rgw.bucket_names().await?,
            None => self.bucket_names().await?,
        };
        for bucket in names {
            if !is_tenures_name(prefix, &bucket) || is_known(&bucket) {
                continue;
            }
            let found = match rgw {
                Some(rgw) => rgw.find(&bucket).await?,
                None => self.find(&bucket, &StorageRecord::default()).await?,
            };
            // Tags that were copied to a bucket of another name do not make it a tenant's.
            let mark = found.mark().filter(|mark| prefix_of(&bucket, &mark.slug).is_some());
            marked.extend(mark.map(|mark| (mark, Kept::new(Part::Storage, bucket))));
        }
        Ok(marked)
    }

    pub async fn bucket_names(&self) -> Result<Vec<String>, Failure> {
        let (mut names, mut token) = (Vec::new(), None);
        loop {
            let request = self.s3.list_buckets().max_buckets(1000).set_continuation_token(token);
            let page = ask("ListBuckets", "the account", &["AccessDenied"], request.send()).await?;
            let Ok(page) = page else {
                tracing::info!("retained buckets are not looked for without s3:ListAllMyBuckets");
                return Ok(Vec::new());
            };
            names.extend(page.buckets.into_iter().flatten().filter_map(|bucket| bucket.name));
            token = page.continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(names);
            }
        }
    }
}

fn is_tenures_name(prefix: &str, bucket: &str) -> bool {
    let parts = bucket.strip_prefix(prefix).and_then(|rest| rest.split_once("--"));
    parts.is_some_and(|(slug, name)| {
        names::is_slug(slug) && names::is_dns_label(name) && !name.contains("--")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_buckets_that_tenure_could_have_named_are_read() {
        assert!(is_tenures_name("eu-", "eu-acme-prod--data"));
        for other in ["acme--data", "eu-acme-data", "eu-a--data", "eu-acme--a--b", "eu-acme--a.b"] {
            assert!(!is_tenures_name("eu-", other), "{other}");
        }
    }
}
