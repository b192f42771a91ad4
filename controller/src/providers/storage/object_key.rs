//! Which of the names that tenants give their objects can be sent back to a store, and how.

use aws_sdk_s3::config::http::HttpRequest;
use percent_encoding::percent_decode_str;

/// Whether `key`, read as a path, climbs above its bucket. SeaweedFS reads it so, as may a proxy,
/// and a request with Tenure's rights would then reach another tenant's object.
pub fn leaves_bucket(key: &str) -> bool {
    let climbs = |separators: &[char]| {
        let step = |depth: usize, segment| match segment {
            ".." => depth.checked_sub(1),
            "" | "." => Some(depth),
            _ => Some(depth + 1),
        };
        key.split(separators).try_fold(0, step).is_none()
    };
    climbs(&['/']) || climbs(&['/', '\\'])
}

/// Whether `key` is a folder called `.` or `..`. SeaweedFS 4.18 follows it when it lists versions,
/// into other buckets or round and round until it crashes.
pub fn is_loop(key: &str) -> bool {
    let folder = key.strip_suffix('/').and_then(|path| path.rsplit('/').next());
    matches!(folder, Some("." | ".."))
}

/// The SDK builds no URL for a key of white space alone, which stores take. So it is given this,
/// and [`unpad`] corrects the request before it is signed.
pub fn padded(key: &str) -> String {
    format!("{key}_")
}

pub fn unpad(request: &mut HttpRequest) {
    let uri = request.uri().replacen("_?", "?", 1);
    // What was a URL still is one.
    let _ = request.set_uri(uri);
}

/// Whether a request's body can carry `key` unchanged. A URL can carry any.
pub fn fits_xml(key: &str) -> bool {
    !key.contains(|c: char| c.is_control() || is_illegal_in_xml(c))
}

/// `key` as a store lists it if it ignores `encoding-type`.
pub fn garbled(key: &str) -> String {
    key.replace(is_illegal_in_xml, "\u{fffd}")
}

fn is_illegal_in_xml(c: char) -> bool {
    matches!(c, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}')
}

/// A key from a listing, which says whether the store has encoded it.
pub fn read(listed: Option<String>, is_encoded: bool) -> Option<String> {
    let key = listed.filter(|key| !key.is_empty())?;
    Some(match is_encoded {
        true => percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned(),
        false => key,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_leaves_its_bucket_if_any_reading_of_it_does() {
        for key in ["..", "../b/k", "/../b", "a//../../b", "./../b", "..\\b", "a\\b/../../c"] {
            assert!(leaves_bucket(key), "{key}");
        }
        for key in ["a/../b", "a/..", "./", "/", "...", "..a/b", "a../b", "%2e%2e/b"] {
            assert!(!leaves_bucket(key), "{key}");
        }
    }

    #[test]
    fn only_a_folder_named_by_dots_is_a_loop() {
        assert_eq!(
            ["./", "a/../", "..", "../a/", "a../"].map(is_loop),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn a_key_is_decoded_only_if_the_store_has_encoded_it() {
        let read = |is_encoded| read(Some("a+scan%10.jpg".into()), is_encoded).unwrap();
        assert_eq!([read(false), read(true)], ["a+scan%10.jpg", "a scan\u{10}.jpg"]);
        assert_eq!([read(false), read(true)].map(|key| fits_xml(&key)), [true, false]);
    }
}
