//! The conditions on a write. The drive tests them inside the write's transaction.

use headers::{ETag, HeaderMapExt, IfMatch, IfNoneMatch, IfUnmodifiedSince};

use super::{Target, live};
use crate::drive::{self, DrivePath, Reader};
use crate::exchange::{Refusal, Result};

pub struct Conditions<'a> {
    path: &'a DrivePath,
    if_match: Option<IfMatch>,
    if_none_match: Option<IfNoneMatch>,
    if_unmodified_since: Option<IfUnmodifiedSince>,
}

impl<'a> Conditions<'a> {
    pub fn of(target: &'a Target<'_>) -> Result<Self> {
        let headers = &target.call.head.headers;
        let malformed =
            |_| Refusal::bad("If-Match and If-None-Match take quoted entity tags, or *");
        Ok(Self {
            path: &target.location.path,
            if_match: headers.typed_try_get().map_err(malformed)?,
            if_none_match: headers.typed_try_get().map_err(malformed)?,
            if_unmodified_since: headers.typed_get(),
        })
    }

    pub fn hold(&self, reader: &Reader<'_>) -> drive::Result<bool> {
        let resource = reader.find(self.path)?;
        let tag = resource
            .as_ref()
            .and_then(|it| live::etag(it).parse::<ETag>().ok());
        let unchanged = match (&self.if_match, &self.if_unmodified_since, &resource) {
            (Some(wanted), ..) => tag
                .as_ref()
                .is_some_and(|tag| wanted.precondition_passes(tag)),
            (None, Some(since), Some(it)) => {
                since.precondition_passes(live::system_time(it.modified))
            }
            _ => true,
        };
        let unwanted = self.if_none_match.as_ref().zip(tag.as_ref());
        Ok(unchanged && unwanted.is_none_or(|(unwanted, tag)| unwanted.precondition_passes(tag)))
    }
}
