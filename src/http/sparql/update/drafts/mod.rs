//! The files that an update or a Graph Store request changes. They are rewritten in full and
//! committed together.

mod draft;
mod target;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Instant;

use http::StatusCode;
use oxrdf::{GraphName as QuadGraph, NamedNode, Quad, Triple};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use spargebra::algebra::GraphTarget;
use valise_drive::{DrivePath, Resource, WriteAction};
use valise_ingest::address::GraphName;
use valise_query::TextSearch;
use valise_rdf::outcome::{Status, counted};
use valise_rdf::terms::Triples;
use valise_store::quads::{GraphId, GraphSet, Overlay};

pub use target::Target;

use super::Store;
use crate::exchange::{HttpError, Result};
use crate::sparql::evaluate::dataset::{GraphResolver, GraphUse};
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use draft::Draft;

const MAX_FILES: usize = 1_000;
const MAX_FILES_LISTED: usize = 10;

pub struct Drafts<'a> {
    snapshot: &'a QuerySnapshot<'a>,
    overlay: Overlay<'a>,
    files: BTreeMap<DrivePath, Draft>,
    targets: FxHashMap<String, Target>,
}

pub struct Committed {
    /// A line for the client about each changed file.
    pub report: String,
    pub written: Vec<Resource>,
    is_loading: bool,
}

impl Committed {
    pub fn status(&self, when_done: StatusCode) -> StatusCode {
        match self.is_loading {
            true => StatusCode::ACCEPTED,
            false => when_done,
        }
    }
}

impl<'a> Drafts<'a> {
    pub fn new(snapshot: &'a QuerySnapshot<'a>) -> Self {
        Self {
            snapshot,
            overlay: Overlay::new(&snapshot.view.snapshot),
            files: BTreeMap::new(),
            targets: FxHashMap::default(),
        }
    }

    /// Resolves a graph name, or `None` for the default graph, and rejects it if the caller may not
    /// write it.
    pub fn target(&mut self, name: Option<&str>) -> Result<Target> {
        if let Some(known) = name.and_then(|name| self.targets.get(name)) {
            return Ok(known.clone());
        }
        let target = Target::of(name, self.snapshot.ctx)?;
        let is_full = self.files.len() == MAX_FILES;
        if let Entry::Vacant(entry) = self.files.entry(target.path.clone()) {
            if is_full {
                return Err(HttpError::bad_request(format!(
                    "a request is limited to {MAX_FILES} files; put a dump of many graphs in a sink"
                )));
            }
            entry.insert(Draft::open(&target, self.snapshot, &mut self.overlay)?);
        }
        let name = name.unwrap_or_default();
        if target.part.is_some() && !self.can_name_graphs(&target) {
            return Err(target::not_writable(
                name,
                "the syntax of its file has no named graphs",
            ));
        }
        self.targets.insert(name.to_owned(), target.clone());
        Ok(target)
    }

    pub fn can_name_graphs(&self, target: &Target) -> bool {
        self.files[&target.path].format.supports_datasets()
    }

    pub fn exists(&self, target: &Target) -> Result<bool> {
        let draft = &self.files[&target.path];
        let has_file = !draft.is_dropped && (draft.present.is_some() || draft.is_changed);
        Ok(match (&target.part, target.is_external) {
            (None, _) | (_, true) => has_file,
            _ => !self.own_graphs(target)?.is_empty(),
        })
    }

    /// Appends triples, which need not fit in memory. Later operations do not see them.
    pub fn append(&mut self, target: &Target, triples: &Triples) -> Result<()> {
        let ctx = self.snapshot.ctx;
        let draft = self.draft(target);
        draft.require_complete()?;
        Ok(draft.append(triples, ctx)?)
    }

    /// Clears or drops a graph, and returns whether it existed.
    pub fn empty(&mut self, target: &Target, drop: bool) -> Result<bool> {
        let mut others = RoaringBitmap::new();
        for graph in self.other_graphs(target)? {
            others.extend((self.overlay.size(graph)? > 0).then_some(graph));
        }
        self.reject_if_in_other_files(&others, target)?;
        if !self.exists(target)? {
            return Ok(false);
        }
        let (is_file, mut graphs) = (
            target.part.is_none() || target.is_external,
            self.own_graphs(target)?,
        );
        let draft = self.draft(target);
        if is_file && draft.incomplete.take().is_some() {
            graphs.clone_from(&draft.graphs);
        }
        draft.require_complete()?;
        (draft.is_changed, draft.is_dropped) = (true, drop && is_file);
        graphs.iter().for_each(|graph| self.overlay.clear(graph));
        Ok(true)
    }

    pub fn commit(self) -> Result<Committed> {
        let (ctx, mut rewrites) = (self.snapshot.ctx, Vec::new());
        let state = &ctx.state;
        for draft in self.files.into_values() {
            rewrites.extend(draft.into_rewrite(ctx, &self.overlay)?);
        }
        let deleted = rewrites.iter().filter(|rewrite| rewrite.file.is_none());
        let iri = |path| state.base.iri_of_path(path, false);
        let mut lines: Vec<_> = deleted
            .map(|rewrite| format!("Deleted {}.", iri(&rewrite.location.path)))
            .collect();
        let written = match rewrites.is_empty() {
            true => Vec::new(),
            false => state
                .drive
                .rewrite(WriteAction::plain(&ctx.caller), rewrites)?,
        };
        let (deadline, mut is_loading) =
            (Instant::now() + ctx.preferences().wait_for_load(), false);
        for file in &written {
            let (iri, wait) = (
                state.base.iri(file),
                deadline.saturating_duration_since(Instant::now()),
            );
            lines.push(
                match state.indexer.await_load(file.id, file.position, wait)? {
                    Some((outcome, _)) if outcome.status == Status::Failed => {
                        let cause = outcome.message.unwrap_or_default();
                        return Err(HttpError::internal(format!(
                            "{iri} is stored, but did not load: {cause}"
                        )));
                    }
                    Some((_, count)) => format!("{iri} now holds {}.", counted(count, "triple")),
                    None => {
                        is_loading = true;
                        format!("{iri} is stored, and still loading.")
                    }
                },
            );
        }
        if is_loading {
            state
                .drive
                .mark_deferred(&Vec::from_iter(written.iter().map(|file| file.position)))?;
        }
        if lines.is_empty() {
            lines.push("Nothing was changed.".to_owned());
        }
        Ok(Committed {
            report: lines.join("\n"),
            written,
            is_loading,
        })
    }

    fn draft(&mut self, target: &Target) -> &mut Draft {
        self.files
            .get_mut(&target.path)
            .expect("a target comes with its draft")
    }

    fn target_of(&mut self, quad: Quad) -> Result<(Target, Triple)> {
        let target = match &quad.graph_name {
            QuadGraph::NamedNode(name) => self.target(Some(name.as_str()))?,
            QuadGraph::DefaultGraph => self.target(None)?,
            QuadGraph::BlankNode(_) => {
                return Err(HttpError::bad_request("a graph's name must be an IRI"));
            }
        };
        self.draft(&target).require_complete()?;
        Ok((target, quad.into()))
    }

    /// Returns the target's graphs that are in its own file.
    fn own_graphs(&self, target: &Target) -> Result<RoaringBitmap> {
        let all = &self.files[&target.path].graphs;
        Ok(match &target.part {
            Some(name) => self.overlay.graphs_named(name.as_str())? & all,
            None => all.clone(),
        })
    }

    /// Returns the graphs that other readable files have under the target's name.
    fn other_graphs(&self, target: &Target) -> Result<RoaringBitmap> {
        let Some(name) = target.part.as_ref().filter(|_| target.is_external) else {
            return Ok(RoaringBitmap::new());
        };
        let named = self.overlay.graphs_named(name.as_str())? & &self.snapshot.view.readable;
        Ok(named - &self.files[&target.path].graphs - &self.snapshot.view.trust_filter.excluded)
    }

    fn reject_if_in_other_files(&self, others: &RoaringBitmap, target: &Target) -> Result<()> {
        let Some(name) = target.part.as_ref().filter(|_| !others.is_empty()) else {
            return Ok(());
        };
        let state = &self.snapshot.ctx.state;
        let paths = state.indexer.files_of(others);
        let named = paths.iter().take(MAX_FILES_LISTED);
        let mut files: Vec<_> = named
            .map(|path| state.base.iri_of_path(path, false).to_string())
            .collect();
        files.extend(
            (paths.len() > MAX_FILES_LISTED)
                .then(|| format!("and {} more", paths.len() - MAX_FILES_LISTED)),
        );
        Err(HttpError::conflict(format!(
            "nothing was changed, as {name} would keep those triples from {}; change each file by \
             its own IRI",
            files.join(", ")
        )))
    }

    fn graph_for_insertion(&mut self, target: &Target) -> Result<GraphId> {
        let Some(name) = &target.part else {
            return Ok(self.draft(target).main);
        };
        if let Some(graph) = self.own_graphs(target)?.min() {
            return Ok(graph);
        }
        let graph = self.overlay.new_graph(NamedNode::clone(name));
        self.draft(target).graphs.insert(graph);
        Ok(graph)
    }
}

impl GraphResolver for Drafts<'_> {
    fn overlay(&self) -> &Overlay<'_> {
        &self.overlay
    }

    fn named(&self, name: &str) -> Result<RoaringBitmap> {
        let name = self.snapshot.resolve(name);
        let mut graphs = self.snapshot.graphs(&name)?;
        match &name {
            GraphName::Given(name) => {
                graphs |= self.overlay.graphs_named(name)? & self.overlay.new_graphs()
            }
            GraphName::Resource(path) => {
                let beneath = self.files.iter().filter(|(file, _)| path.contains(file));
                beneath.for_each(|(_, draft)| graphs |= &draft.graphs);
            }
            GraphName::Description(_) => {}
        }
        Ok(graphs)
    }

    fn hits(&self, text_search: &TextSearch) -> Result<roaring::RoaringTreemap> {
        self.snapshot.read_only().hits(text_search)
    }

    fn listed(&self) -> RoaringBitmap {
        self.overlay.new_graphs() | &self.snapshot.view.readable
    }

    fn apply_trust(
        &self,
        graphs: RoaringBitmap,
        names: &[String],
        usage: GraphUse,
    ) -> Result<GraphSet> {
        self.snapshot.apply_trust(graphs, names, usage)
    }
}

impl Store for Drafts<'_> {
    fn insert(&mut self, quad: Quad) -> Result<()> {
        valise_rdf::terms::check_nesting(&quad.object).map_err(HttpError::bad_request)?;
        let (target, triple) = self.target_of(quad)?;
        let graph = self.graph_for_insertion(&target)?;
        let is_new = self.overlay.insert(graph, &triple)?;
        let draft = self.draft(&target);
        (draft.is_changed, draft.is_dropped) = (draft.is_changed || is_new, false);
        Ok(())
    }

    fn remove(&mut self, quad: Quad) -> Result<()> {
        let (target, triple) = self.target_of(quad)?;
        let others = self
            .overlay
            .stored_holders(&triple, &self.other_graphs(&target)?)?;
        self.reject_if_in_other_files(&others, &target)?;
        let was_there = self.overlay.remove(&self.own_graphs(&target)?, &triple)?;
        self.draft(&target).is_changed |= was_there;
        Ok(())
    }

    /// Succeeds even if the graph exists. Queries do not list empty graphs, so clients cannot know
    /// whether it does.
    fn create(&mut self, name: &str) -> Result<()> {
        let target = self.target(Some(name))?;
        let draft = self.draft(&target);
        (draft.is_changed, draft.is_dropped) = (draft.is_changed || draft.present.is_none(), false);
        Ok(())
    }

    fn clear(&mut self, target: &GraphTarget, drop: bool) -> Result<bool> {
        let target = match target {
            GraphTarget::NamedNode(name) => self.target(Some(name.as_str()))?,
            GraphTarget::DefaultGraph => self.target(None)?,
            GraphTarget::NamedGraphs | GraphTarget::AllGraphs => {
                return Err(HttpError::forbidden(format!(
                    "{target} includes every file's description, and cannot be written; name a \
                     graph, or delete the files"
                )));
            }
        };
        self.empty(&target, drop)
    }
}
