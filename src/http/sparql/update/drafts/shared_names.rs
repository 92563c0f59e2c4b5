//! Writes to the default graph and to external names, under which several files can have triples.

use std::collections::BTreeSet;

use http::StatusCode;
use oxrdf::{NamedNode, Triple};
use roaring::RoaringBitmap;
use valise_drive::{DrivePath, Resource};
use valise_ingest::address::GraphName;
use valise_ingest::sink;

use super::{Drafts, Naming, Target};
use crate::exchange::{HttpError, RequestContext, Result};

const MAX_FILES_LISTED: usize = 10;

impl Drafts<'_> {
    /// Returns the target in the file that takes its insertions.
    pub fn for_insertion(&mut self, target: &Target) -> Result<Target> {
        let (Naming::External, Some(name)) = (target.naming, &target.part) else {
            return Ok(target.clone());
        };
        if !self.chosen_files.contains_key(name) {
            let path = self.choose_file(name, &target.path)?;
            self.chosen_files
                .insert(name.clone(), path.unwrap_or_else(|| target.path.clone()));
        }
        Ok(Target {
            path: self.chosen_files[name].clone(),
            ..target.clone()
        })
    }

    /// Returns the graphs in the caller's home that have this name, stored or new.
    pub(super) fn callers_graphs(&self, name: &NamedNode) -> Result<RoaringBitmap> {
        Ok(
            (self.overlay.graphs_named(name.as_str())? & &self.snapshot.view.own)
                | self.overlay.changes().graphs_named(name.as_str()),
        )
    }

    /// Opens the caller's files that have a triple under a name. Returns the graphs to remove it from.
    pub(super) fn open_holders(
        &mut self,
        name: &NamedNode,
        triple: &Triple,
    ) -> Result<RoaringBitmap> {
        let (view, named) = (
            &self.snapshot.view,
            self.overlay.graphs_named(name.as_str())?,
        );
        let holders = self.overlay.stored_holders(triple, &named)? & &view.readable;
        self.still_seen |= &holders - &view.own - &view.trust_filter.excluded;
        for path in self.open_for_removal(&(holders & &view.own))? {
            self.files[&path].require_complete()?;
        }
        self.callers_graphs(name)
    }

    /// Empties the caller's graphs of a name, and returns whether the caller could see any there.
    pub(super) fn empty_external(
        &mut self,
        target: &Target,
        name: &NamedNode,
        drop: bool,
    ) -> Result<bool> {
        let view = &self.snapshot.view;
        let named = self.overlay.graphs_named(name.as_str())? & &view.readable;
        self.still_seen |= self.with_triples(&named - &view.own)?;
        let mut paths = self.open_for_removal(&self.with_triples(&named & &view.own)?)?;
        paths.extend(
            self.chosen_files
                .get(name)
                .into_iter()
                .chain([&target.path])
                .cloned(),
        );
        for path in paths {
            let in_file = Target {
                path,
                ..target.clone()
            };
            let is_whole = in_file.path == target.path || !self.can_name_graphs(&in_file);
            self.empty_in_file(&in_file, is_whole, drop)?;
        }
        Ok(!named.is_empty())
    }

    pub(super) fn reject_if_it_remains(&mut self, target: &Target, triple: &Triple) -> Result<()> {
        let holders = self
            .overlay
            .stored_holders(triple, &self.snapshot.view.readable)?;
        self.reject_if_callers(holders - &self.files[&target.path].graphs)
    }

    /// Descriptions and extracted metadata do not count, or no default graph could ever be cleared.
    pub(super) fn reject_if_other_data_remains(&mut self, target: &Target) -> Result<()> {
        let data = self
            .snapshot
            .ctx
            .state
            .indexer
            .data_among(&self.snapshot.view.own);
        self.reject_if_callers(self.with_triples(data - &self.files[&target.path].graphs)?)
    }

    fn reject_if_callers(&mut self, remaining: RoaringBitmap) -> Result<()> {
        let (ctx, own) = (self.snapshot.ctx, &self.snapshot.view.own);
        self.still_seen |= &remaining - own;
        match remaining & own {
            own if own.is_empty() => Ok(()),
            own => Err(would_remain(
                ctx,
                &ctx.state.indexer.files_of(&own)?,
                "change each file by its own IRI",
            )),
        }
    }

    /// Chooses among the caller's files that already have the name, unless they differ in their readers.
    fn choose_file(
        &mut self,
        name: &NamedNode,
        dedicated: &DrivePath,
    ) -> Result<Option<DrivePath>> {
        let ctx = self.snapshot.ctx;
        let mut paths = self.files_of(
            &(self
                .snapshot
                .graphs(&GraphName::Given(name.as_str().to_owned()))?
                & &self.snapshot.view.own),
        )?;
        paths.retain(|path| !is_sponged(path));
        if paths.is_empty() || paths.contains(dedicated) {
            return Ok(None);
        }
        let files = ctx.state.drive.read(|reader| {
            paths
                .iter()
                .filter_map(|path| reader.find(path).transpose())
                .collect::<Result<Vec<_>, _>>()
        })?;
        if BTreeSet::from_iter(files.iter().map(|file| file.describe_readers(&ctx.caller))).len()
            > 1
        {
            return Ok(None);
        }
        // Otherwise a colleague could draw the caller's insertions into a folder that they share.
        let is_callers = |file: &Resource| {
            file.uploaders()
                .names
                .iter()
                .all(|user| Some(user.as_str()) == ctx.caller.name())
        };
        for file in files.into_iter().filter(is_callers) {
            match self
                .open(&file.path)
                .map(|draft| draft.incomplete.is_none())
            {
                Ok(true) => return Ok(Some(file.path)),
                Err(error) if error.status != StatusCode::FORBIDDEN => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    fn open_for_removal(&mut self, graphs: &RoaringBitmap) -> Result<BTreeSet<DrivePath>> {
        let (paths, mut unwritable) = (self.files_of(graphs)?, Vec::new());
        for path in &paths {
            match (!is_sponged(path)).then(|| self.open(path).map(drop)) {
                Some(Ok(())) => {}
                Some(Err(error)) if error.status != StatusCode::FORBIDDEN => return Err(error),
                _ => unwritable.push(path.clone()),
            }
        }
        match unwritable.is_empty() {
            true => Ok(paths),
            false => Err(would_remain(
                self.snapshot.ctx,
                &unwritable,
                "change or delete each file itself",
            )),
        }
    }

    fn files_of(&mut self, graphs: &RoaringBitmap) -> Result<BTreeSet<DrivePath>> {
        let snapshot = self.snapshot;
        let file_of = |graph| {
            snapshot
                .ctx
                .state
                .indexer
                .file_of(&snapshot.view, graph)?
                .ok_or_else(|| self.conflict(None))
        };
        graphs.iter().map(file_of).collect()
    }

    fn with_triples(&self, graphs: RoaringBitmap) -> Result<RoaringBitmap> {
        let mut filled = RoaringBitmap::new();
        for graph in graphs {
            filled.extend((self.overlay.size(graph)? > 0).then_some(graph));
        }
        Ok(filled)
    }
}

/// Lists the first few files, for a message.
pub(super) fn list_files(ctx: &RequestContext, paths: &[DrivePath]) -> String {
    let listed = paths
        .iter()
        .take(MAX_FILES_LISTED)
        .map(|path| ctx.state.base.iri_of_path(path, false).to_string());
    let more = (paths.len() > MAX_FILES_LISTED)
        .then(|| format!("and {} more", paths.len() - MAX_FILES_LISTED));
    Vec::from_iter(listed.chain(more)).join(", ")
}

fn would_remain(ctx: &RequestContext, paths: &[DrivePath], advice: &str) -> HttpError {
    HttpError::conflict(format!(
        "nothing was changed, as the graph would keep those triples from {}; {advice}",
        list_files(ctx, paths)
    ))
}

fn is_sponged(path: &DrivePath) -> bool {
    path.names_in_home().next() == Some(sink::SPONGED)
}
