//! A request's preconditions. The drive checks them inside the write's transaction.

use http::header::IF_UNMODIFIED_SINCE;
use valise_drive::{Content, DrivePath, Reader};
use valise_ingest::address;

use super::if_header::{self, ConditionList, ConditionState};
use super::{Target, dates};
use crate::exchange::{EtagConditions, HttpError, Result};

const MAX_LISTS: usize = 1_000;

pub struct Conditions<'a> {
    target: &'a Target<'a>,
    tags: EtagConditions,
    if_unmodified_since: Option<i64>,
    lists: Vec<ConditionList<'a>>,
}

impl<'a> Conditions<'a> {
    pub fn of(target: &'a Target<'_>) -> Result<Self> {
        let headers = &target.ctx.head.headers;
        let mut lists = Vec::new();
        for line in headers.get_all("if") {
            let parsed = str::from_utf8(line.as_bytes())
                .ok()
                .and_then(if_header::parse);
            lists.extend(
                parsed.ok_or_else(|| HttpError::bad_request("the If header is malformed"))?,
            );
        }
        if lists.len() > MAX_LISTS {
            return Err(HttpError::bad_request(format!(
                "an If header is limited to {MAX_LISTS} lists"
            )));
        }
        Ok(Self {
            target,
            tags: EtagConditions::of(headers)?,
            if_unmodified_since: dates::in_header(target.ctx, &IF_UNMODIFIED_SINCE),
            lists,
        })
    }

    /// Returns the submitted lock tokens. A token counts wherever it appears in the `If` header.
    pub fn lock_tokens(&self) -> Vec<String> {
        let conditions = self.lists.iter().flat_map(|list| &list.conditions);
        let tokens = conditions.filter_map(|condition| match condition.state {
            ConditionState::LockToken(token) if token != "DAV:no-lock" => Some(token.to_owned()),
            _ => None,
        });
        tokens.collect()
    }

    pub fn hold(&self, reader: &Reader<'_>) -> valise_drive::Result<bool> {
        Ok(self.http_conditions_hold(reader)? && self.if_header_holds(reader)?)
    }

    pub fn if_header_holds(&self, reader: &Reader<'_>) -> valise_drive::Result<bool> {
        for list in &self.lists {
            if self.list_holds(list, reader)? {
                return Ok(true);
            }
        }
        Ok(self.lists.is_empty())
    }

    fn http_conditions_hold(&self, reader: &Reader<'_>) -> valise_drive::Result<bool> {
        let caller = self.target.caller();
        let resource = reader.find_as(caller, &self.target.location.path)?;
        // A folder has no entity tag but must match `*`. The same goes for a file that the caller
        // may not read, whose tag would let them guess at its content.
        let tag = resource
            .as_ref()
            .map(|found| found.content.as_ref().filter(|_| found.readable_by(caller)))
            .map(|content| content.map_or("\"\"".to_owned(), Content::etag));
        let unchanged = self
            .tags
            .passes_if_match(tag.as_deref())
            .unwrap_or_else(|| {
                let both = self.if_unmodified_since.zip(resource);
                both.is_none_or(|(date, found)| found.is_unchanged_since(date))
            });
        Ok(unchanged && !self.tags.fails_if_none_match(tag.as_deref()))
    }

    fn list_holds(
        &self,
        list: &ConditionList<'_>,
        reader: &Reader<'_>,
    ) -> valise_drive::Result<bool> {
        let (own, caller) = (&self.target.location.path, self.target.caller());
        let (path, destination) = match list.resource {
            Some(url) => (self.path_of(url), None),
            // Editors send the lock token of the file that they overwrite without its URL.
            None => (
                Some(own.clone()),
                self.target
                    .ctx
                    .header("destination")
                    .and_then(|url| self.path_of(url)),
            ),
        };
        let resource = path
            .as_ref()
            .map(|path| reader.find(path))
            .transpose()?
            .flatten();
        let content = resource
            .filter(|resource| resource.readable_by(caller))
            .and_then(|resource| resource.content);
        let tag = content.as_ref().map(Content::etag);
        let mut locks = Vec::new();
        for path in path.iter().chain(&destination) {
            locks.extend(reader.locks_on(path)?);
            // Adding or removing a name needs the folder's lock token, which is also sent without a
            // URL.
            if list.resource.is_none() {
                locks.extend(reader.locks_on(&path.parent().unwrap_or_default())?);
            }
        }
        Ok(list.conditions.iter().all(|condition| {
            let matches = match condition.state {
                ConditionState::LockToken(token) => locks.iter().any(|lock| lock.token == token),
                ConditionState::Etag(wanted) => {
                    tag.as_deref() == Some(wanted.trim_start_matches("W/"))
                }
            };
            matches != condition.negated
        }))
    }

    fn path_of(&self, url: &str) -> Option<DrivePath> {
        let ctx = self.target.ctx;
        Some(
            address::decode_path(ctx.state.base.local_part(url, ctx.host())?)
                .ok()?
                .path,
        )
    }
}
