//! One page of the feed. A change is held back until it is indexed, so that its status is known.

use std::collections::BTreeSet;

use http::StatusCode;
use rustc_hash::FxHashSet;
use serde::Serialize;
use valise_drive::{Counter, EventKind, FeedChange, ResourceState};
use valise_indexer::ListingError;
use valise_ingest::{address, sink};
use valise_rdf::outcome::Status;

use crate::exchange::{HttpError, RequestContext, Result};

/// How many events are read at a time.
const BATCH_SIZE: u64 = 256;
/// The size limit on the triples listed for one version of a file. A page also ends once its
/// triples exceed it.
const TRIPLES_MIB: usize = 16;

#[derive(Serialize)]
pub struct Page {
    pub changes: Vec<ChangeEntry>,
    /// The `since` value for the next request.
    pub next: u64,
    /// Whether more events are already available after `next`.
    more: bool,
    #[serde(skip)]
    triple_bytes: usize,
}

#[derive(Serialize)]
pub struct ChangeEntry {
    pub id: u64,
    time: String,
    kind: EventKind,
    path: String,
    iri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    regrouped: bool,
    status: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(flatten)]
    difference: Option<TripleDiff>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum TripleDiff {
    Listed {
        added: Vec<String>,
        removed: Vec<String>,
    },
    Omitted {
        omitted: String,
    },
}

impl Page {
    pub fn after(since: u64) -> Self {
        Self {
            changes: Vec::new(),
            next: since,
            more: false,
            triple_bytes: 0,
        }
    }

    /// Adds the available changes. Returns whether it stopped at a change that is not indexed yet.
    pub fn fill(&mut self, ctx: &RequestContext, limit: usize, with_triples: bool) -> Result<bool> {
        loop {
            let (kept, (changes, last)) = ctx.state.drive.read(|reader| {
                let kept =
                    reader.counter(Counter::EventsTrimmed)?..=reader.counter(Counter::Event)?;
                Ok((kept, reader.changes(&ctx.caller, self.next, BATCH_SIZE)?))
            })?;
            if !kept.contains(&self.next) {
                return Err(HttpError::new(
                    StatusCode::GONE,
                    format!(
                        "the changes after {} are not on record; get a new cursor with since=now, \
                         then read the files again",
                        self.next
                    ),
                ));
            }
            self.more = true;
            for change in changes {
                if self.changes.len() == limit || self.triple_bytes > TRIPLES_MIB << 20 {
                    return Ok(false);
                }
                let Some(mut entry) = ChangeEntry::of(&change, ctx)? else {
                    return Ok(true);
                };
                if with_triples {
                    entry.difference = difference(&change, ctx)?;
                }
                if let Some(TripleDiff::Listed { added, removed }) = &entry.difference {
                    self.triple_bytes +=
                        added.iter().chain(removed).map(String::len).sum::<usize>();
                }
                self.next = entry.id;
                self.changes.push(entry);
            }
            (self.next, self.more) = (last, last < *kept.end());
            if !self.more {
                return Ok(false);
            }
        }
    }
}

impl ChangeEntry {
    /// Returns `None` if the change is not indexed yet.
    fn of(change: &FeedChange, ctx: &RequestContext) -> Result<Option<Self>> {
        let (state, Some(resource)) = (
            &ctx.state,
            change.later.as_ref().or(change.earlier.as_ref()),
        ) else {
            return Ok(None);
        };
        let file = change
            .later
            .as_ref()
            .filter(|version| version.content.is_some());
        let present = change.present.as_ref().filter(|present| {
            present.content == resource.content
                && sink::is_in_sink(&present.path) == sink::is_in_sink(&resource.path)
        });
        let (status, message) = match (file, present) {
            (None, _) => (None, None),
            (Some(_), None) => (Some("superseded"), None),
            (Some(_), Some(present)) => match state.indexer.outcome(present)? {
                Some(outcome)
                    if outcome.status != Status::Pending || change.kind != EventKind::Indexed =>
                {
                    (Some(outcome.status.as_str()), outcome.message)
                }
                _ => return Ok(None),
            },
        };
        let path = |resource: &ResourceState| {
            let slash = if resource.content.is_none() { "/" } else { "" };
            format!("{}{slash}", address::encode_path(resource.path.names()))
        };
        Ok(Some(Self {
            id: change.id,
            time: jiff::Timestamp::from_second(change.time)
                .unwrap_or_default()
                .to_string(),
            kind: change.kind,
            path: path(resource),
            iri: format!("{}{}", state.base, path(resource)),
            from: change
                .earlier
                .as_ref()
                .filter(|_| change.kind == EventKind::Moved)
                .map(path),
            regrouped: change.is_membership_change,
            status,
            message,
            difference: None,
        }))
    }
}

/// Returns the triples that a change added and removed. Unless a patch lists them, both versions
/// are read again, because the index holds only the newest.
fn difference(change: &FeedChange, ctx: &RequestContext) -> Result<Option<TripleDiff>> {
    let versions = [&change.earlier, &change.later];
    let versions = versions.map(|version| {
        version
            .as_ref()
            .and_then(|version| Some((&version.path, version.content.as_ref()?)))
    });
    let omitted = |why: &str| {
        Ok(Some(TripleDiff::Omitted {
            omitted: why.to_owned(),
        }))
    };
    if versions
        .iter()
        .flatten()
        .any(|(_, content)| content.is_erased())
    {
        return omitted("a version of it was erased");
    }
    if versions[0] == versions[1] {
        return Ok(None);
    }
    if !change.has_readable_contents {
        return omitted("you may not read a version of it; fetch the file as it is now");
    }
    if let [Some((path, earlier)), Some((same_path, later))] = versions
        && path == same_path
        && let Some(patch) = ctx.state.indexer.patch_between(path, earlier, later)?
    {
        let [added, removed] = [patch.added, patch.removed].map(|text| {
            BTreeSet::from_iter(text.lines().map(Into::into))
                .into_iter()
                .collect()
        });
        return Ok(Some(TripleDiff::Listed { added, removed }));
    }
    let [earlier, later] = versions.map(|version| match version {
        Some((path, content)) => {
            ctx.state
                .indexer
                .list_quads(path, content, &ctx.caller, TRIPLES_MIB << 20)
        }
        None => Ok(FxHashSet::default()),
    });
    let only_in = |one: &FxHashSet<String>, other| {
        let mut lines: Vec<_> = one.difference(other).cloned().collect();
        lines.sort_unstable();
        lines
    };
    match earlier.and_then(|earlier| Ok((earlier, later?))) {
        Ok((earlier, later)) => Ok(Some(TripleDiff::Listed {
            added: only_in(&later, &earlier),
            removed: only_in(&earlier, &later),
        })),
        Err(ListingError::TooMany) => {
            omitted(&format!("it has more than {TRIPLES_MIB} MiB of triples"))
        }
        Err(ListingError::Unreadable) => {
            omitted("a version of it is no longer kept, or cannot be read")
        }
        Err(ListingError::Failed(error)) => Err(error.into()),
    }
}
