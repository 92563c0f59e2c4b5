//! Runs a write as if no other ran at the same time. It works on a snapshot, and is run again if
//! another changed a file that it read or wrote.

use std::collections::BTreeSet;
use std::time::Instant;

use http::StatusCode;
use http::header::RETRY_AFTER;
use valise_drive::{DrivePath, Reader, WriteAction};
use valise_indexer::{DEFAULT_WAIT, ReadExtent, Scope, WaitPolicy};
use valise_ingest::address::GraphName;
use valise_ingest::sink;

use super::drafts::{Committed, Drafts, Naming, Target};
use super::turn::Turn;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate::snapshot::{QuerySnapshot, WriteScope};
use crate::sparql::results::output::Output;

/// What a write reads and writes, as far as that is known before it runs.
pub struct Footprint<'a> {
    pub read: Vec<&'a str>,
    pub extent: ReadExtent,
    /// The graphs that it writes, with `None` for the default graph.
    pub written: Vec<Option<&'a str>>,
    pub has_unknown_targets: bool,
    pub removes: bool,
    /// Whether it reads something that only the index has, such as a search or an ETag.
    pub needs_index: bool,
    /// The graphs that the request gives as its default graph.
    pub default_graphs: &'a [String],
}

pub fn run<T>(
    ctx: &RequestContext,
    footprint: &Footprint<'_>,
    output: &mut Output,
    mut apply: impl FnMut(&mut Drafts<'_>, &mut Output) -> Result<T>,
) -> Result<(T, Committed)> {
    let deadline = Instant::now() + output.wait_policy.limit;
    let targets = footprint
        .written
        .iter()
        .map(|name| Target::of(*name, footprint.default_graphs, ctx));
    let targets: Vec<_> = targets.collect::<Result<_>>()?;
    let is_named = |naming| {
        footprint.has_unknown_targets || targets.iter().any(|target| target.naming == naming)
    };
    let reads_own_graphs =
        footprint.removes && (is_named(Naming::External) || is_named(Naming::Default));
    let read = Vec::from_iter(
        footprint
            .read
            .iter()
            .map(|name| ctx.state.base.graph_name(name, ctx.host())),
    );
    let (mut files, warnings) = (
        BTreeSet::from_iter(targets.iter().map(|target| target.path.clone())),
        output.warnings.len(),
    );
    // The overlay can stand in for the index, except for descriptions and searches.
    let is_data = |name: &GraphName| {
        matches!(name, GraphName::Given(_))
            || matches!(name, GraphName::Resource(path) if sink::is_in_sink(path))
    };
    let may_replay =
        !footprint.needs_index && footprint.extent == ReadExtent::Named && read.iter().all(is_data);
    let mut replayed = if may_replay {
        files.clone()
    } else {
        BTreeSet::new()
    };
    let read = Scope::new(&ctx.caller, &read, footprint.extent).with_own_graphs(reads_own_graphs);
    loop {
        // No one may hold up the writes to a file that they cannot write.
        let writable = files
            .iter()
            .filter(|path| may_write(ctx, path))
            .cloned()
            .collect();
        let turn = Turn::take(writable, deadline)
            .filter(|_| Instant::now() < deadline)
            .ok_or_else(too_busy)?;
        if is_named(Naming::External) && !reads_own_graphs {
            // A file that has just arrived may be the place for an insertion, but need not be.
            let own = Scope::new(&ctx.caller, &[], ReadExtent::Named)
                .with_own_graphs(true)
                .without_patches(&|_| true);
            ctx.state
                .indexer
                .view(&own, WaitPolicy::for_recent(DEFAULT_WAIT))?;
        }
        let iris = Vec::from_iter(
            files
                .iter()
                .map(|path| ctx.state.base.iri_of_path(path, false)),
        );
        let names = (footprint.read.iter().copied()).chain(iris.iter().map(|iri| iri.as_str()));
        let write = WriteScope {
            reads_own_graphs,
            replayed: std::mem::take(&mut replayed),
        };
        let snapshot = QuerySnapshot::take_for_write(ctx, names, footprint.extent, write, output)?;
        let mut drafts = Drafts::new(&snapshot, footprint.default_graphs);
        // An unwritable graph is rejected even if nothing matches.
        let opened = footprint
            .written
            .iter()
            .try_for_each(|name| drafts.target(*name).map(drop));
        let result = opened
            .and_then(|()| apply(&mut drafts, output))
            .and_then(|value| {
                let position = snapshot.view.lag.asked_at;
                Ok((
                    value,
                    drafts.commit(|reader| changed_by_updates(reader, &read, ctx, position))?,
                ))
            });
        match (result, drafts.conflicts) {
            (Err(_), Some(conflicts)) => files.extend(conflicts),
            (result, _) => return result,
        }
        drop(turn);
        output.warnings.truncate(warnings);
    }
}

/// Returns the files in a scope that other updates have changed since `position`. An upload reads
/// nothing, so it can always count as later than this write.
fn changed_by_updates(
    reader: &Reader<'_>,
    scope: &Scope<'_>,
    ctx: &RequestContext,
    position: u64,
) -> valise_drive::Result<Vec<DrivePath>> {
    let mut changed = Vec::new();
    reader.each_changed(Some(position), |file| {
        let is_updated = |content: &valise_drive::Content| {
            file.deleted.is_some() || (content.tag.is_some() && file.stored > position)
        };
        if file.content.as_ref().is_some_and(is_updated)
            && sink::is_in_sink(&file.path)
            && file.readable_by(&ctx.caller)
            && scope.covers_graphs_of(&file.path, true)
        {
            changed.push(file.path);
        }
    })?;
    Ok(changed)
}

fn may_write(ctx: &RequestContext, path: &DrivePath) -> bool {
    let may_put = |location| {
        ctx.state
            .drive
            .check_put(WriteAction::plain(&ctx.caller), &location)
            .is_ok()
    };
    (path.owner() == ctx.caller.name()
        && ctx.caller.reaches(path)
        && !ctx.caller.bounds().read_only)
        || path
            .parent()
            .unwrap_or_default()
            .child(path.name())
            .is_ok_and(may_put)
}

fn too_busy() -> HttpError {
    let message = "nothing was changed, as other writes kept these graphs busy until the time limit; try again";
    HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message).with(RETRY_AFTER, "1")
}
