//! Stores the drafts in one transaction, and tells the client what changed.

use std::time::Instant;

use http::StatusCode;
use rustc_hash::FxHashMap;
use valise_drive::{DriveError, DrivePath, NewContent, Reader, Resource, WriteAction};
use valise_rdf::outcome::{Status, counted};

use super::{Drafts, shared_names};
use crate::exchange::{HttpError, RequestContext, Result};

pub struct Committed {
    pub written: Vec<Resource>,
    deleted: Vec<DrivePath>,
    details: FxHashMap<DrivePath, Details>,
    /// Other people's files that keep what was removed.
    still_seen: Vec<DrivePath>,
}

struct Details {
    /// The number of triples, if it is known without waiting for the file to load.
    triples: Option<u64>,
    tells_readers: bool,
}

impl Drafts<'_> {
    /// Commits, unless `changed_meanwhile` finds files that make what the request read out of date.
    pub fn commit(
        &mut self,
        changed_meanwhile: impl FnOnce(&Reader<'_>) -> valise_drive::Result<Vec<DrivePath>>,
    ) -> Result<Committed> {
        let (ctx, changed) = (self.snapshot.ctx, self.overlay.changed_graphs());
        let (mut rewrites, mut deleted, mut details, mut estimated) =
            (Vec::new(), Vec::new(), FxHashMap::default(), Vec::new());
        for (path, mut draft) in std::mem::take(&mut self.files) {
            let Some(rewrite) = draft.rewrite(ctx, &self.overlay, &changed)? else {
                continue;
            };
            let is_patched = matches!(rewrite.new, NewContent::Patched(_));
            let triples = is_patched.then(|| draft.size(&self.overlay)).transpose()?;
            deleted.extend(matches!(rewrite.new, NewContent::Deleted).then(|| path.clone()));
            estimated.extend(
                rewrite
                    .expected
                    .clone()
                    .filter(|content| is_patched && content.patches > 0),
            );
            details.insert(
                path,
                Details {
                    triples,
                    tells_readers: draft.tells_readers,
                },
            );
            rewrites.push(rewrite);
        }
        let mut outdated = Vec::new();
        let validate = |reader: &Reader<'_>| {
            outdated = changed_meanwhile(reader)?;
            outdated.first().map_or(Ok(()), |path| {
                Err(DriveError::ConcurrentChange(path.clone()))
            })
        };
        let written = (!rewrites.is_empty()).then(|| {
            ctx.state
                .drive
                .rewrite(WriteAction::plain(&ctx.caller), rewrites, validate)
        });
        let written = match written.unwrap_or(Ok(Vec::new())) {
            Err(DriveError::ConcurrentChange(path)) => {
                return Err(self.conflict(outdated.into_iter().chain([path])));
            }
            // The quota counted estimates, which are too high after removals.
            Err(DriveError::OverQuota(_)) if !estimated.is_empty() => {
                estimated
                    .iter()
                    .try_for_each(|content| ctx.state.indexer.write_out(content).map(drop))?;
                return Err(self.conflict(None));
            }
            written => written?,
        };
        let still_seen =
            (!self.still_seen.is_empty()).then(|| ctx.state.indexer.files_of(&self.still_seen));
        Ok(Committed {
            written,
            deleted,
            details,
            still_seen: still_seen.transpose()?.unwrap_or_default(),
        })
    }
}

impl Committed {
    /// Returns the status, and a line about each file. It waits for those that must be loaded again.
    pub fn report(
        &self,
        ctx: &RequestContext,
        when_done: StatusCode,
    ) -> Result<(StatusCode, String)> {
        let (state, deadline) = (
            &ctx.state,
            Instant::now() + ctx.preferences().wait_for_load(),
        );
        let deleted = self
            .deleted
            .iter()
            .map(|path| format!("Deleted {}.", state.base.iri_of_path(path, false)));
        let (mut lines, mut loading) = (Vec::from_iter(deleted), Vec::new());
        for file in &self.written {
            let (iri, details) = (state.base.iri(file), &self.details[&file.path]);
            let wait = deadline.saturating_duration_since(Instant::now());
            let triples = match details.triples {
                None => match state.indexer.await_load(file.id, file.position, wait)? {
                    Some((outcome, _)) if outcome.status == Status::Failed => {
                        return Err(HttpError::internal(format!(
                            "{iri} is stored, but did not load: {}",
                            outcome.message.unwrap_or_default()
                        )));
                    }
                    loaded => loaded.map(|(_, count)| count),
                },
                known => known,
            };
            let readers = details
                .tells_readers
                .then(|| format!(" It is readable by {}.", file.describe_readers(&ctx.caller)));
            let condition = triples.map_or("is stored, and still loading".to_owned(), |count| {
                format!("now holds {}", counted(count, "triple"))
            });
            lines.push(format!("{iri} {condition}.{}", readers.unwrap_or_default()));
            loading.extend(triples.is_none().then_some(file.position));
        }
        if lines.is_empty() {
            lines.push("Nothing was changed.".to_owned());
        }
        if !self.still_seen.is_empty() {
            lines.push(format!(
                "You still see such triples from other people's files: {}.",
                shared_names::list_files(ctx, &self.still_seen)
            ));
        }
        if loading.is_empty() {
            return Ok((when_done, lines.join("\n")));
        }
        state.drive.mark_deferred(&loading)?;
        Ok((StatusCode::ACCEPTED, lines.join("\n")))
    }
}
