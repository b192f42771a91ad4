//! The workspace's files, which `make web` builds into `web/dist`.

use axum::response::{IntoResponse, Response};
use http::{Uri, header};
use rust_embed::Embed;

use crate::problem::{Code, Result};

const INDEX: &str = "index.html";
const MISSING: &str = "this binary was built without its pages; run `make web`, and build it again";

#[derive(Embed)]
#[folder = "web/dist"]
#[allow_missing = true]
struct Pages;

pub fn warn_if_missing() {
    if Pages::get(INDEX).is_none() {
        tracing::warn!("{MISSING}");
    }
}

/// The workspace has its own routes, so any path that is not a file gives its first page.
pub async fn serve(uri: Uri) -> Result<Response> {
    let path = uri.path().trim_start_matches('/');
    // Their names hold a hash of their contents.
    let (file, caching) = match path.starts_with("assets/") {
        true => {
            let file =
                Pages::get(path).ok_or_else(|| Code::NotFound.because("there is no such file"));
            (file?, "public, max-age=31536000, immutable")
        }
        false => {
            let file = Pages::get(path).or_else(|| Pages::get(INDEX));
            (file.ok_or_else(|| Code::Unavailable.because(MISSING))?, "no-cache")
        }
    };
    let kind = file.metadata.mimetype().to_owned();
    Ok(([(header::CONTENT_TYPE, &*kind), (header::CACHE_CONTROL, caching)], file.data)
        .into_response())
}
