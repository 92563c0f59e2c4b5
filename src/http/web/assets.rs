//! The style sheet, the scripts and the icon, which are embedded in the binary.

use std::sync::LazyLock;

use http::StatusCode;
use http::header::CACHE_CONTROL;

use crate::exchange::{self, HttpError, RequestContext, Result, WithHeader};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const ASSETS: [(&str, &str, &str); 8] = [
    (
        "valise.css",
        "text/css; charset=utf-8",
        include_str!("../assets/valise.css"),
    ),
    ("valise.js", SCRIPT, include_str!("../assets/valise.js")),
    ("page.js", SCRIPT, include_str!("../assets/page.js")),
    ("editor.js", SCRIPT, include_str!("../assets/editor.js")),
    (
        "completion.js",
        SCRIPT,
        include_str!("../assets/completion.js"),
    ),
    ("forms.js", SCRIPT, include_str!("../assets/forms.js")),
    ("uploads.js", SCRIPT, include_str!("../assets/uploads.js")),
    (
        "valise.svg",
        "image/svg+xml",
        include_str!("../assets/valise.svg"),
    ),
];

/// Returns an asset's path. It includes a hash of the content, so browsers may cache it forever.
pub fn path(name: &str) -> String {
    static VERSION: LazyLock<u32> =
        LazyLock::new(|| crc32fast::hash(ASSETS.map(|asset| asset.2).concat().as_bytes()));
    format!("/assets/{:x}/{name}", *VERSION)
}

pub fn serve(ctx: &RequestContext) -> Result {
    let found = ASSETS
        .iter()
        .find(|asset| Some(asset.0) == ctx.path().rsplit('/').next());
    let (_, media_type, text) =
        found.ok_or_else(|| HttpError::new(StatusCode::NOT_FOUND, "no such asset"))?;
    let response = exchange::content(StatusCode::OK, media_type, *text);
    Ok(response.with(CACHE_CONTROL, "max-age=31536000, immutable"))
}
