//! `If-Match` and `If-None-Match`. A tag of `None` means that the resource does not exist.

use headers::{ETag, HeaderMapExt, IfMatch, IfNoneMatch};
use http::HeaderMap;

use super::{HttpError, Result};

pub struct EtagConditions {
    if_match: Option<IfMatch>,
    if_none_match: Option<IfNoneMatch>,
}

impl EtagConditions {
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let malformed =
            |_| HttpError::bad_request("If-Match and If-None-Match take quoted entity tags, or *");
        Ok(Self {
            if_match: headers.typed_try_get().map_err(malformed)?,
            if_none_match: headers.typed_try_get().map_err(malformed)?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.if_match.is_none() && self.if_none_match.is_none()
    }

    /// Returns whether `If-Match` passes, or `None` if the request has no such header.
    pub fn passes_if_match(&self, tag: Option<&str>) -> Option<bool> {
        let if_match = self.if_match.as_ref()?;
        Some(parsed(tag).is_some_and(|tag| if_match.precondition_passes(&tag)))
    }

    pub fn fails_if_none_match(&self, tag: Option<&str>) -> bool {
        let both = self.if_none_match.as_ref().zip(parsed(tag));
        both.is_some_and(|(if_none_match, tag)| !if_none_match.precondition_passes(&tag))
    }
}

fn parsed(tag: Option<&str>) -> Option<ETag> {
    tag?.parse().ok()
}
