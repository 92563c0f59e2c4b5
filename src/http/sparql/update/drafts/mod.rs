//! The files that an update or a Graph Store request changes, which are committed together.

mod commit;
mod draft;
mod new_content;
mod shared_names;
mod target;

use std::collections::{BTreeMap, BTreeSet};

use oxrdf::{BlankNode, GraphName as QuadGraph, NamedNode, Quad, Triple};
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use spargebra::algebra::GraphTarget;
use valise_drive::{DriveError, DrivePath};
use valise_ingest::address::GraphName;
use valise_query::TextSearch;
use valise_rdf::terms::{Triples, relabel};
use valise_store::quads::{GraphId, GraphSet, Overlay};
use valise_system::budget;

pub use commit::Committed;
pub use target::{Naming, Target};

use super::Store;
use crate::exchange::{HttpError, Result};
use crate::sparql::evaluate::dataset::{GraphResolver, GraphUse};
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use draft::Draft;

/// Up to this many bytes of a request's body are held in memory, so that they can become patches.
const MAX_PATCHED_BODY_BYTES: usize = 4 << 20;

pub struct Drafts<'a> {
    pub snapshot: &'a QuerySnapshot<'a>,
    default_graphs: &'a [String],
    overlay: Overlay<'a>,
    files: BTreeMap<DrivePath, Draft>,
    targets: FxHashMap<String, Target>,
    /// For each external name, the file that takes its insertions.
    chosen_files: FxHashMap<NamedNode, DrivePath>,
    /// Other people's graphs that keep what the request removes.
    still_seen: RoaringBitmap,
    /// The size of the body so far, and the prefix that keeps its blank nodes apart from the files'.
    body: (usize, String),
    has_read: bool,
    /// The named graphs from which triples were removed through a file's IRI. An insertion puts
    /// them back there.
    former_graphs: FxHashMap<(DrivePath, Triple), Vec<GraphId>>,
    /// Set if the request failed only because of other writes, to these files.
    pub conflicts: Option<BTreeSet<DrivePath>>,
}

impl<'a> Drafts<'a> {
    pub fn new(snapshot: &'a QuerySnapshot<'a>, default_graphs: &'a [String]) -> Self {
        Self {
            snapshot,
            default_graphs,
            overlay: Overlay::new(&snapshot.view.snapshot),
            files: BTreeMap::new(),
            targets: FxHashMap::default(),
            chosen_files: FxHashMap::default(),
            still_seen: RoaringBitmap::new(),
            body: (0, new_label_prefix()),
            has_read: false,
            former_graphs: FxHashMap::default(),
            conflicts: None,
        }
    }

    /// Resolves a graph name, or `None` for the default graph, and rejects it if the caller may not
    /// write it.
    pub fn target(&mut self, name: Option<&str>) -> Result<Target> {
        if let Some(known) = self.targets.get(name.unwrap_or_default()) {
            return Ok(known.clone());
        }
        let (target, name) = (
            Target::of(name, self.default_graphs, self.snapshot.ctx)?,
            name.unwrap_or_default(),
        );
        self.open(&target.path)?;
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
        let has_file = !draft.is_dropped
            && (draft.present.is_some()
                || draft.is_rewritten
                || !draft.graphs.is_disjoint(&self.overlay.changed_graphs()));
        Ok(match (target.naming, &target.part) {
            (Naming::Default, _) => true,
            (Naming::External, Some(name)) => has_file || !self.callers_graphs(name)?.is_empty(),
            (_, None) => has_file,
            _ => !self.graphs_in_file(target)?.is_empty(),
        })
    }

    /// Keeps the blank nodes of the quads that are appended next apart from those before them.
    pub fn begin_document(&mut self) {
        self.body.1 = new_label_prefix();
    }

    /// Adds quads from a request's body, which need not fit in memory. One without a graph name goes to
    /// the target itself.
    pub fn append(&mut self, target: &Target, quads: Vec<Quad>) -> Result<()> {
        let (target, ctx) = (self.for_insertion(target)?, self.snapshot.ctx);
        let (own, mut encoded) = (self.graph_for_insertion(&target)?, Triples::default());
        let own = if own == self.draft(&target).main {
            QuadGraph::DefaultGraph
        } else {
            self.overlay.name(own)?.into()
        };
        for mut quad in quads {
            relabel(&mut quad, |label| [&self.body.1, label].concat());
            if quad.graph_name.is_default_graph() {
                quad.graph_name.clone_from(&own);
            }
            encoded.push_quad(quad.as_ref());
        }
        self.body.0 += encoded.size();
        let (is_large, draft) = (self.body.0 > MAX_PATCHED_BODY_BYTES, self.draft(&target));
        if is_large || draft.is_rewritten {
            return Ok(draft.append(&encoded, ctx)?);
        }
        for quad in encoded.quads() {
            let part = if let QuadGraph::NamedNode(name) = &quad.graph_name {
                Some(name.clone())
            } else {
                None
            };
            let graph = self.graph_for_insertion(&Target {
                part,
                ..target.clone()
            })?;
            self.overlay.insert(graph, &quad.into())?;
        }
        Ok(())
    }

    /// Clears or drops a graph, and returns whether it existed.
    pub fn empty(&mut self, target: &Target, drop: bool) -> Result<bool> {
        let existed = self.exists(target)?;
        match (target.naming, &target.part) {
            (Naming::External, Some(name)) => {
                return Ok(self.empty_external(target, name, drop)? || existed);
            }
            (Naming::Default, _) => self.reject_if_other_data_remains(target)?,
            _ => {}
        }
        if existed {
            self.empty_in_file(target, target.part.is_none(), drop)?;
        }
        Ok(existed)
    }

    /// With `is_whole`, the target is all that the file is for, so it may replace one that did not load.
    fn empty_in_file(&mut self, target: &Target, is_whole: bool, drop: bool) -> Result<()> {
        let mut graphs = self.graphs_in_file(target)?;
        // MOVE copies only what has loaded, and then drops the file.
        let may_lose_rest = is_whole && !self.has_read;
        let draft = self.draft(target);
        if may_lose_rest && draft.incomplete.take().is_some() {
            graphs.clone_from(&draft.graphs);
        }
        draft.require_complete()?;
        draft.is_replaced |= is_whole;
        draft.is_rewritten |= draft.present.is_some();
        draft.is_dropped = drop && (is_whole || target.naming == Naming::External);
        graphs.iter().for_each(|graph| self.overlay.clear(graph));
        Ok(())
    }

    fn open(&mut self, path: &DrivePath) -> Result<&mut Draft> {
        if !self.files.contains_key(path) {
            budget::check()?;
            let draft = Draft::open(path, self.snapshot, &mut self.overlay)?;
            let draft = draft.ok_or_else(|| self.conflict(Some(path.clone())))?;
            self.files.insert(path.clone(), draft);
        }
        Ok(self.files.get_mut(path).expect("it was just inserted"))
    }

    /// Returns an error that has the request run again, after the writes to `files`.
    fn conflict(&mut self, files: impl IntoIterator<Item = DrivePath>) -> HttpError {
        self.conflicts.get_or_insert_default().extend(files);
        DriveError::ConcurrentChange(DrivePath::default()).into()
    }

    fn draft(&mut self, target: &Target) -> &mut Draft {
        self.files
            .get_mut(&target.path)
            .expect("a target comes with its draft")
    }

    fn target_of(&mut self, graph: &QuadGraph) -> Result<Target> {
        match graph {
            QuadGraph::NamedNode(name) => self.target(Some(name.as_str())),
            QuadGraph::DefaultGraph => self.target(None),
            QuadGraph::BlankNode(_) => Err(HttpError::bad_request("a graph's name must be an IRI")),
        }
    }

    fn graphs_in_file(&self, target: &Target) -> Result<RoaringBitmap> {
        let all = &self.files[&target.path].graphs;
        Ok(match &target.part {
            Some(name) => self.overlay.graphs_named(name.as_str())? & all,
            None => all.clone(),
        })
    }

    fn graph_for_insertion(&mut self, target: &Target) -> Result<GraphId> {
        let draft = self.draft(target);
        draft.require_complete()?;
        draft.is_dropped = false;
        draft.tells_readers |= target.naming != Naming::File;
        let Some(name) = &target.part else {
            return Ok(draft.main);
        };
        if let Some(graph) = self.graphs_in_file(target)?.min() {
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
        let target = self.target_of(&quad.graph_name)?;
        let target = self.for_insertion(&target)?;
        let (graph, key) = (
            self.graph_for_insertion(&target)?,
            (target.path, quad.into()),
        );
        let former = target
            .part
            .is_none()
            .then(|| self.former_graphs.remove(&key));
        for graph in former.flatten().unwrap_or_else(|| vec![graph]) {
            self.overlay.insert(graph, &key.1)?;
        }
        Ok(())
    }

    fn note_reading(&mut self) {
        self.has_read = true;
        self.former_graphs.clear();
    }

    fn remove(&mut self, quad: Quad) -> Result<()> {
        let (target, triple) = (self.target_of(&quad.graph_name)?, quad.into());
        self.draft(&target).require_complete()?;
        let graphs = match (target.naming, &target.part) {
            (Naming::External, Some(name)) => self.open_holders(name, &triple)?,
            (Naming::Default, _) => self
                .reject_if_it_remains(&target, &triple)
                .and(self.graphs_in_file(&target))?,
            _ => self.graphs_in_file(&target)?,
        };
        let holders = self.overlay.remove(&graphs, &triple)?;
        if target.part.is_none()
            && holders
                .iter()
                .any(|graph| graph != self.files[&target.path].main)
        {
            self.former_graphs
                .insert((target.path, triple), holders.iter().collect());
        }
        Ok(())
    }

    /// Succeeds even if the graph exists. Queries do not list empty graphs, so clients cannot know
    /// whether it does.
    fn create(&mut self, name: &str) -> Result<()> {
        let target = self.target(Some(name))?;
        let target = self.for_insertion(&target)?;
        let draft = self.draft(&target);
        (draft.is_rewritten, draft.is_dropped) =
            (draft.is_rewritten || draft.present.is_none(), false);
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

fn new_label_prefix() -> String {
    format!("{:.12}_", BlankNode::default().as_str())
}
