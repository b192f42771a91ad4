//! What a bucket holds, by the first page. There is thus no position to lose in a crash.

use aws_sdk_s3::types::EncodingType;
use tenure_shared::plan::Failure;

use super::{calls::call, interceptors::LegalXml, object_key, store::Store};

/// A version of an object, a delete marker or an unfinished upload.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub key: String,
    pub id: Option<String>,
}

impl Entry {
    fn read(key: Option<String>, id: Option<String>, how: &Option<EncodingType>) -> Option<Self> {
        Some(Self { key: object_key::read(key, *how == Some(EncodingType::Url))?, id })
    }

    /// SeaweedFS makes a path of the id too.
    pub fn leaves_bucket(&self) -> bool {
        self.id.iter().chain([&self.key]).any(|text| object_key::leaves_bucket(text))
    }
}

/// Those of `versions` whose keys the store has garbled, under the keys that `objects` give them.
pub fn ungarbled(versions: &[Entry], objects: &[Entry]) -> Vec<Entry> {
    let mut found = Vec::new();
    for Entry { key, .. } in objects.iter().filter(|it| !object_key::fits_xml(&it.key)) {
        let garbled = object_key::garbled(key);
        let same = versions.iter().filter(|it| it.key == garbled && it.key != *key);
        found.extend(same.map(|it| Entry { key: key.clone(), id: it.id.clone() }));
    }
    found
}

// Each asks for encoded keys, since a key may hold characters that XML cannot.
impl Store {
    pub async fn versions(&self, bucket: &str, size: i32) -> Result<Vec<Entry>, Failure> {
        let request = self.s3.list_object_versions().encoding_type(EncodingType::Url);
        let request =
            request.bucket(bucket).max_keys(size).customize().interceptor(LegalXml).send();
        let listed = call("ListObjectVersions", bucket, request).await?;
        let versions = listed.versions.into_iter().flatten().map(|v| (v.key, v.version_id));
        let markers = listed.delete_markers.into_iter().flatten().map(|m| (m.key, m.version_id));
        let entry = |(key, id)| Entry::read(key, id, &listed.encoding_type);
        Ok(versions.chain(markers).filter_map(entry).collect())
    }

    /// The current objects. SeaweedFS encodes these keys, and follows no loop to find them.
    pub async fn objects(&self, bucket: &str) -> Result<Vec<Entry>, Failure> {
        let request = self.s3.list_objects_v2().encoding_type(EncodingType::Url).bucket(bucket);
        let listed =
            call("ListObjects", bucket, request.customize().interceptor(LegalXml).send()).await?;
        let objects = listed.contents.into_iter().flatten();
        Ok(objects.filter_map(|it| Entry::read(it.key, None, &listed.encoding_type)).collect())
    }

    pub async fn uploads(&self, bucket: &str) -> Result<Vec<Entry>, Failure> {
        let request = self.s3.list_multipart_uploads().encoding_type(EncodingType::Url);
        let request =
            request.bucket(bucket).max_uploads(100).customize().interceptor(LegalXml).send();
        let listed = call("ListMultipartUploads", bucket, request).await?;
        let uploads = listed.uploads.into_iter().flatten();
        Ok(uploads
            .filter_map(|it| Entry::read(it.key, it.upload_id, &listed.encoding_type))
            .collect())
    }
}
