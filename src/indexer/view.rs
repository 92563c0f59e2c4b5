//! One caller's view of the index, opened after waiting for earlier writes to be indexed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use valise_drive::{Caller, DrivePath, Position, Property, Resource, ResourceId};
use valise_ingest::address::GraphName;
use valise_ingest::sink::Changes;
use valise_rdf::outcome::Outcome;
use valise_store::quads::{GraphFamily, GraphId, GraphSet, Snapshot};
use valise_store::text::TextSnapshot;

use crate::cataloguing::Record;
use crate::entry::{Fingerprint, IndexEntry, SinkData};
use crate::file_table::FileTable;
use crate::freshness::{Lag, RequiredWrites, WaitPolicy};
use crate::tracker::{Node, Stale, Tracker};
use crate::trust::{ForeignSubjectFilter, NamedGraphs, TrustFilter};
use crate::{Indexer, IndexerError};

/// An update that would have to apply more patches than this waits for the index instead.
const MAX_LACKING_PATCHES: u64 = 32;

/// How much a request reads, besides the graphs that it names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadExtent {
    Named,
    /// Also the bodies of the named files.
    NamedBodies,
    Everything,
    /// Every graph and every body.
    Search,
}

impl ReadExtent {
    pub fn everything_if(condition: bool) -> Self {
        if condition {
            Self::Everything
        } else {
            Self::Named
        }
    }

    pub(crate) fn has_bodies(self) -> bool {
        matches!(self, Self::NamedBodies | Self::Search)
    }
}

/// What a request is going to read.
pub struct Scope<'a> {
    pub(crate) caller: &'a Caller,
    names: &'a [GraphName],
    pub(crate) extent: ReadExtent,
    /// Whether any of the names is a custom graph name rather than a path.
    has_custom_names: bool,
    /// For each named path, whether the resources beneath it are read too.
    paths: FxHashMap<&'a DrivePath, bool>,
    /// Whether the request is a write that must know which of the caller's files have a graph.
    reads_own_graphs: bool,
    /// Says of a file whether the request need not wait for its patches.
    skips_patches: &'a dyn Fn(&DrivePath) -> bool,
}

/// A consistent snapshot of both indexes, with the graphs that one caller may read.
pub struct View {
    pub snapshot: Snapshot,
    pub texts: Arc<TextSnapshot>,
    /// All files, readable or not. It is only filled for [`ReadExtent::Search`].
    pub(crate) files: FileTable,
    /// The number of readable files. It is only filled with `files`.
    pub(crate) readable_files: usize,
    pub readable: RoaringBitmap,
    /// The readable graphs in the caller's home. It is only filled if every write was required.
    pub own: RoaringBitmap,
    /// The readable graphs of the data files that did not load completely.
    pub incomplete: RoaringBitmap,
    /// The readable graphs for each of the scope's names.
    pub named: Vec<RoaringBitmap>,
    /// For each of the scope's names, whether it refers to a single file rather than a union.
    pub is_one_file: Vec<bool>,
    pub trust_filter: TrustFilter,
    pub lag: Lag,
}

impl View {
    pub fn default_graph(&self) -> GraphSet {
        (self.trust_filter).union(self.readable.clone(), &RoaringBitmap::new())
    }
}

/// The graphs and outcome of a loaded file in a view.
pub struct LoadedFile {
    pub family: GraphFamily,
    pub outcome: Outcome,
}

impl<'a> Scope<'a> {
    pub fn new(caller: &'a Caller, names: &'a [GraphName], extent: ReadExtent) -> Self {
        let mut paths = FxHashMap::default();
        for name in names {
            if let GraphName::Resource(path) | GraphName::Description(path) = name {
                *paths.entry(path).or_default() |= matches!(name, GraphName::Resource(_));
            }
        }
        Self {
            caller,
            names,
            extent,
            has_custom_names: names.iter().any(|name| matches!(name, GraphName::Given(_))),
            paths,
            reads_own_graphs: false,
            skips_patches: &|_| false,
        }
    }

    pub fn with_own_graphs(self, reads_own_graphs: bool) -> Self {
        Self {
            reads_own_graphs,
            ..self
        }
    }

    pub fn without_patches(self, skips_patches: &'a dyn Fn(&DrivePath) -> bool) -> Self {
        Self {
            skips_patches,
            ..self
        }
    }

    pub(crate) fn does_without_patches(&self, node: &Node) -> bool {
        node.is_patched && node.entry.is_some() && (self.skips_patches)(&node.path)
    }

    pub(crate) fn covers(&self, node: &Node) -> bool {
        self.paths.contains_key(&node.path) || self.covers_data(node)
    }

    /// Returns whether the request reads only the file's description, and that already shows it as
    /// loading.
    pub(crate) fn sees_only_load_status(&self, node: &Node) -> bool {
        let is_described = |entry: &IndexEntry| entry.pending == Some(node.stamp);
        node.entry.as_deref().is_some_and(is_described) && !self.covers_data(node)
    }

    fn covers_data(&self, node: &Node) -> bool {
        self.covers_graphs_of(&node.path, node.may_name_graphs)
    }

    /// Returns whether the request may read the graphs of a file.
    pub fn covers_graphs_of(&self, file: &DrivePath, may_name_graphs: bool) -> bool {
        let is_own = || file.owner() == self.caller.name();
        let is_named = |path: &DrivePath| self.paths.get(path) == Some(&true);
        matches!(self.extent, ReadExtent::Everything | ReadExtent::Search)
            || (may_name_graphs && (self.has_custom_names || (self.reads_own_graphs && is_own())))
            || is_named(file)
            || file.ancestors().any(|above| is_named(&above))
    }
}

impl Indexer {
    /// Opens a view, after blocking for as long as `policy` says.
    pub fn view(&self, scope: &Scope<'_>, policy: WaitPolicy) -> Result<View, IndexerError> {
        let (tracker, caller, lag) = self.await_writes(scope, policy)?;
        let mut readable = match &caller {
            Caller::Link(opened) if !opened.link.upload_only => {
                let all_at = |path: &DrivePath| {
                    let node = tracker.node_at(path);
                    node.map(|node| {
                        node.map(|node| tracker.graph_sets.all_of(&node))
                            .unwrap_or_default()
                    })
                };
                let mut linked = all_at(&opened.link.path)?;
                for private in opened.private_beneath.iter() {
                    linked -= all_at(private)?;
                }
                tracker
                    .graph_sets
                    .readable_with(&Caller::Anonymous, &linked)
            }
            _ => tracker.graph_sets.readable(&caller),
        };
        if let Some(bound) = &caller.bounds().path {
            readable = tracker
                .node_at(bound)?
                .map(|node| tracker.graph_sets.within(readable, &node))
                .unwrap_or_default();
        }
        for (node, stale) in tracker.stale_nodes() {
            // The sidecar may be gone, or have other readers by now.
            for graph in node.entry.iter().flat_map(|entry| entry.sidecar_graphs()) {
                readable.remove(graph);
            }
            if let Some(entry) = node
                .entry
                .as_ref()
                .filter(|_| tracker.hides(node, stale, &caller))
            {
                let mut hidden = entry.graphs();
                if entry.pending == Some(node.stamp) {
                    hidden.remove(entry.description);
                }
                readable -= hidden;
            }
        }
        // The snapshots are opened under the lock, so that no graph in these sets has been swept.
        // The full-text snapshot is opened first, so that it is never ahead of the quad snapshot.
        let (texts, snapshot) = (self.texts.snapshot(), self.index.snapshot()?);
        let (mut named, mut is_one_file) = (Vec::new(), Vec::new());
        for name in scope.names {
            let (graphs, is_one) = match name {
                GraphName::Given(name) => {
                    (snapshot.graphs_named(name)?, self.base.is_reserved(name))
                }
                GraphName::Resource(path) | GraphName::Description(path) => {
                    match tracker.node_at(path)? {
                        Some(node) => (
                            tracker.graph_sets.named(name, &node),
                            !node.is_folder || matches!(name, GraphName::Description(_)),
                        ),
                        None => (RoaringBitmap::new(), true),
                    }
                }
            };
            named.push(graphs & &readable);
            is_one_file.push(is_one);
        }
        let (files, readable_files) = match scope.extent {
            ReadExtent::Search => (
                tracker.inventory.files.clone(),
                readable.intersection_len(&tracker.inventory.of_files) as usize,
            ),
            _ => (FileTable::default(), 0),
        };
        let (graph_sets, user) = (&tracker.graph_sets, caller.name().unwrap_or_default());
        let custom_named = &graph_sets.custom_named & &readable;
        let foreign_subjects = Arc::new(ForeignSubjectFilter {
            base: self.base.clone(),
            by_owner: graph_sets.foreign_subject_graphs(&caller),
            untrusted: graph_sets.untrusted(&caller),
        });
        let named_graphs = NamedGraphs {
            trusted: &custom_named - &foreign_subjects.untrusted,
            untrusted: &custom_named & &foreign_subjects.untrusted,
            name_changes: graph_sets.name_changes,
        };
        let incomplete = &graph_sets.incomplete & &readable;
        let own = match policy.required {
            RequiredWrites::All => graph_sets.of_home(user) & &readable,
            _ => RoaringBitmap::new(),
        };
        drop(tracker);
        Ok(View {
            own,
            incomplete,
            trust_filter: TrustFilter {
                excluded: self.name_conflicts.find(user, named_graphs, &snapshot)?,
                custom_named,
                foreign_subjects,
            },
            named,
            is_one_file,
            snapshot,
            texts,
            files,
            readable_files,
            readable,
            lag,
        })
    }

    /// Returns a file's loaded data, if it is readable in the view and matches the file's current
    /// state.
    pub fn loaded(&self, view: &View, file: &Resource) -> Result<Option<LoadedFile>, IndexerError> {
        let entry = IndexEntry::read(&view.snapshot, file.id)?;
        let current = entry.filter(|entry| entry.stamp == Fingerprint::stamp(file, &self.base));
        let loaded = current.and_then(|entry| entry.data.zip(entry.outcome));
        let loaded = loaded.filter(|(data, _)| view.readable.contains(data.family.main));
        Ok(loaded.map(|(data, outcome)| LoadedFile {
            family: data.family,
            outcome,
        }))
    }

    /// Like [`Self::loaded`], but the view may lack a few patches, which are then returned too.
    pub fn loaded_with_patches(
        &self,
        view: &View,
        file: &Resource,
    ) -> Result<Option<(LoadedFile, Changes)>, IndexerError> {
        let loaded = IndexEntry::read(&view.snapshot, file.id)?
            .and_then(|entry| entry.data.zip(entry.outcome));
        let is_usable = |(data, outcome): &(SinkData, Outcome)| {
            data.setting == Fingerprint::setting(file, &self.base)
                && view.readable.contains(data.family.main)
                && !outcome.is_incomplete()
        };
        let (Some((data, outcome)), Some(content)) = (loaded.filter(is_usable), &file.content)
        else {
            return Ok(self
                .loaded(view, file)?
                .map(|loaded| (loaded, Changes::default())));
        };
        let is_loaded = |version: &str| Fingerprint::of(version) == data.version;
        let changes = match is_loaded(content.version()) {
            true => Some(Changes::default()),
            false => {
                let changes = self.drive.read(|reader| {
                    Changes::read(reader, content.version(), MAX_LACKING_PATCHES, is_loaded)
                })?;
                changes.filter(|changes| changes.were_made_at(self.base.iri(file).as_str()))
            }
        };
        Ok(changes.map(|changes| {
            (
                LoadedFile {
                    family: data.family,
                    outcome,
                },
                changes,
            )
        }))
    }

    /// Returns a resource's fields. Extracted values are missing if the view lacks its description.
    pub fn record(
        &self,
        view: &View,
        resource: Resource,
        properties: Vec<Property>,
    ) -> Result<Record, IndexerError> {
        let entry = IndexEntry::read(&view.snapshot, resource.id)?;
        let graphs = entry
            .map(|entry| entry.description_graphs())
            .unwrap_or_default()
            & &view.readable;
        Record::read(resource, properties, &view.snapshot, &graphs, &self.base)
    }

    /// Returns the outcome for the file's current state, or `None` if it is not indexed yet.
    pub fn outcome(&self, file: &Resource) -> Result<Option<Outcome>, IndexerError> {
        let entry = self.tracker.lock().entry(file.id)?;
        let entry = entry.filter(|entry| entry.describes(Fingerprint::stamp(file, &self.base)));
        Ok(entry.and_then(|entry| entry.outcome))
    }

    /// Returns the sorted paths of the files that these graphs come from, and that still have them.
    pub fn files_of(&self, graphs: &RoaringBitmap) -> Result<Vec<DrivePath>, IndexerError> {
        let snapshot = self.index.snapshot()?;
        let families = graphs.iter().map(|graph| snapshot.main_graph(graph));
        let mut paths = Vec::new();
        for main in families.collect::<Result<RoaringBitmap, _>>()? {
            paths.extend(self.file_with_family(main)?);
        }
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Returns those of the graphs that were loaded as data.
    pub fn data_among(&self, graphs: &RoaringBitmap) -> RoaringBitmap {
        &self.tracker.lock().graph_sets.data & graphs
    }

    /// Returns the file of a graph, or `None` if the graph has been replaced since the view was opened.
    pub fn file_of(&self, view: &View, graph: GraphId) -> Result<Option<DrivePath>, IndexerError> {
        self.file_with_family(view.snapshot.main_graph(graph)?)
    }

    fn file_with_family(&self, main: GraphId) -> Result<Option<DrivePath>, IndexerError> {
        let tracker = self.tracker.lock();
        let node = tracker
            .inventory
            .owner_of(main)
            .map_or(Ok(None), |id| tracker.node(id))?;
        Ok(node.map(|node| node.path.clone()))
    }

    /// Waits until a sink file is indexed as of `position`, and returns its outcome and triple
    /// count. Returns `None` if that takes longer than `wait`, or if the file is no longer loaded
    /// as data.
    pub fn await_load(
        &self,
        id: ResourceId,
        position: Position,
        wait: Duration,
    ) -> Result<Option<(Outcome, u64)>, IndexerError> {
        let mut tracker = self.current_tracker()?;
        let until = Instant::now() + wait;
        while tracker
            .stale
            .get(&id)
            .is_some_and(|stale| stale.since <= position)
        {
            if Instant::now() >= until {
                return Ok(None);
            }
            self.await_progress(&mut tracker, until);
        }
        let loaded = tracker.entry(id)?.filter(|entry| entry.data.is_some());
        Ok(loaded.and_then(|entry| Some((entry.outcome?, entry.triples))))
    }
}

impl Tracker {
    fn stale_nodes(&self) -> impl Iterator<Item = (&Node, &Stale)> {
        self.stale
            .iter()
            .filter_map(|(id, stale)| Some((self.active.get(id)?, stale)))
    }
}
