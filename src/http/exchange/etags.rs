//! `If-Match` and `If-None-Match`. A tag of `None` stands for what does not exist.

use headers::{ETag, HeaderMapExt, IfMatch, IfNoneMatch};
use http::HeaderMap;

use super::{HttpError, Result};

pub struct TagConditions {
    wanted: Option<IfMatch>,
    unwanted: Option<IfNoneMatch>,
}

impl TagConditions {
    pub fn of(headers: &HeaderMap) -> Result<Self> {
        let malformed =
            |_| HttpError::bad("If-Match and If-None-Match take quoted entity tags, or *");
        Ok(Self {
            wanted: headers.typed_try_get().map_err(malformed)?,
            unwanted: headers.typed_try_get().map_err(malformed)?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_none() && self.unwanted.is_none()
    }

    /// `None` if the request has no `If-Match`.
    pub fn is_wanted(&self, tag: Option<&str>) -> Option<bool> {
        let wanted = self.wanted.as_ref()?;
        Some(parsed(tag).is_some_and(|tag| wanted.precondition_passes(&tag)))
    }

    pub fn is_unwanted(&self, tag: Option<&str>) -> bool {
        let both = self.unwanted.as_ref().zip(parsed(tag));
        both.is_some_and(|(unwanted, tag)| !unwanted.precondition_passes(&tag))
    }
}

fn parsed(tag: Option<&str>) -> Option<ETag> {
    tag?.parse().ok()
}
