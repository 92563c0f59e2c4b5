//! One caller's view of the index, taken once it reflects the writes that came before.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use super::entry::{Entry, Fingerprint};
use super::ledger::{Ledger, Node, Stale};
use super::{Indexer, IndexerError, wording};
use crate::address::GraphName;
use crate::drive::{Caller, DrivePath, Position, Resource, ResourceId};
use crate::graph::{Family, GraphId, Snapshot};
use crate::outcome::Outcome;
use crate::text::{Edition, Key};

/// How old a write may be and still be waited for, unless the request says otherwise.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// How much a request reads, besides the graphs that it names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Named,
    /// The bodies of the files that it names.
    NamedBodies,
    Everything,
    /// Every graph, and every body.
    Search,
}

impl Reach {
    pub fn everything_if(condition: bool) -> Self {
        if condition {
            Self::Everything
        } else {
            Self::Named
        }
    }
}

/// What a request is going to read.
pub struct Scope<'a> {
    caller: &'a Caller,
    names: &'a [GraphName],
    reach: Reach,
    /// Whether any is a name that files give.
    has_given_names: bool,
    /// For each named path, whether what lies beneath it is read too.
    paths: FxHashMap<&'a DrivePath, bool>,
}

pub struct View {
    pub snapshot: Snapshot,
    pub texts: Arc<Edition>,
    /// The readable files, for [`Reach::Search`], in the order of their descriptions.
    pub files: Vec<Holding>,
    pub readable: RoaringBitmap,
    /// What is readable of each of the scope's names.
    pub named: Vec<RoaringBitmap>,
    /// How many writes in scope it does not reflect.
    pub pending: usize,
    /// How many of those have lost their graphs for now, through a move or a rebuild.
    pub missing: usize,
}

/// Where the indexes keep a file.
pub struct Holding {
    pub description: GraphId,
    /// The main graph of what it loaded.
    pub data: Option<GraphId>,
    pub body: Option<Key>,
}

/// What a view holds of a file in a sink.
pub struct Loaded {
    pub family: Family,
    pub outcome: Outcome,
}

impl<'a> Scope<'a> {
    pub fn new(caller: &'a Caller, names: &'a [GraphName], reach: Reach) -> Self {
        let mut paths = FxHashMap::default();
        for name in names {
            if let GraphName::Resource(path) | GraphName::Description(path) = name {
                *paths.entry(path).or_default() |= matches!(name, GraphName::Resource(_));
            }
        }
        Self {
            caller,
            names,
            reach,
            has_given_names: names.iter().any(|it| matches!(it, GraphName::Given(_))),
            paths,
        }
    }

    fn covers(&self, node: &Node) -> bool {
        matches!(self.reach, Reach::Everything | Reach::Search)
            || (self.has_given_names && node.may_give_names)
            || self.paths.contains_key(&node.path)
            || node
                .path
                .ancestors()
                .any(|above| self.paths.get(&above) == Some(&true))
    }
}

impl Indexer {
    /// Blocks for up to `wait`.
    pub fn view(&self, scope: &Scope<'_>, wait: Duration) -> Result<View, IndexerError> {
        let started = Instant::now();
        let mut ledger = self.current_ledger()?;
        let asked_at = ledger.position;
        loop {
            let now = Instant::now();
            let deadline = |(written_at, missing): (Instant, bool)| match missing {
                true => started + wait,
                false => written_at.min(started) + wait,
            };
            let until = ledger
                .awaited(scope, asked_at)
                .map(deadline)
                .find(|until| *until > now);
            let Some(until) = until else { break };
            let searches = usize::from(matches!(scope.reach, Reach::NamedBodies | Reach::Search));
            if self.searching.fetch_add(searches, Ordering::SeqCst) + searches > 0 {
                let _ = self.wording.try_send(wording::Order::Wake);
            }
            self.await_progress(&mut ledger, until);
            self.searching.fetch_sub(searches, Ordering::SeqCst);
        }
        let mut readable = ledger.shelves.readable(scope.caller);
        for (node, stale) in ledger.stale_nodes() {
            if let Some(entry) = node
                .entry
                .as_ref()
                .filter(|_| ledger.hides(node, stale, scope.caller))
            {
                let mut hidden = entry.graphs();
                if entry.pending == Some(node.stamp) {
                    hidden.remove(entry.description);
                }
                readable -= hidden;
            }
        }
        // Opened under the lock, so that no graph in these sets has been swept from it.
        // The words come first, so that they lack no literal that it has.
        let (texts, snapshot) = (self.texts.edition(), self.index.snapshot()?);
        let named = scope.names.iter().map(|name| {
            let graphs = match name {
                GraphName::Given(name) => snapshot.graphs_named(name)?,
                GraphName::Resource(path) | GraphName::Description(path) => {
                    ledger.named(name, path)
                }
            };
            Ok(graphs & &readable)
        });
        Ok(View {
            named: named.collect::<Result<_, IndexerError>>()?,
            snapshot,
            texts,
            files: match scope.reach {
                Reach::Search => ledger.holdings(&readable),
                _ => Vec::new(),
            },
            readable,
            pending: ledger.awaited(scope, asked_at).count(),
            missing: ledger
                .awaited(scope, asked_at)
                .filter(|(_, missing)| *missing)
                .count(),
        })
    }

    /// `None` unless the view has the file's data, and that is of the file as it is.
    pub fn loaded(&self, view: &View, file: &Resource) -> Result<Option<Loaded>, IndexerError> {
        let entry = Entry::read(&view.snapshot, file.id)?;
        let current = entry.filter(|it| it.stamp == Fingerprint::stamp(file, &self.base));
        let loaded = current.and_then(|it| it.data.zip(it.outcome));
        let loaded = loaded.filter(|(data, _)| view.readable.contains(data.family.main));
        Ok(loaded.map(|(data, outcome)| Loaded {
            family: data.family,
            outcome,
        }))
    }

    /// What queries are told of the file as it is; `None` if nothing yet.
    pub fn outcome(&self, file: &Resource) -> Option<Outcome> {
        let ledger = self.ledger.lock();
        let entry = ledger.nodes.get(&file.id)?.entry.as_ref();
        let entry = entry.filter(|it| it.tells_of(Fingerprint::stamp(file, &self.base)));
        entry?.outcome.clone()
    }

    /// The files that these graphs come from, in order.
    pub fn files_of(&self, graphs: &RoaringBitmap) -> Vec<DrivePath> {
        let ledger = self.ledger.lock();
        let holds = |entry: &Entry| !entry.graphs().is_disjoint(graphs);
        let nodes = (ledger.nodes.values()).filter(|it| it.entry.as_ref().is_some_and(holds));
        let mut paths: Vec<_> = nodes.map(|node| node.path.clone()).collect();
        paths.sort();
        paths
    }

    /// Waits until a file in a sink is indexed as of `position`, and tells what it loaded. `None`
    /// if that takes longer than `wait`, or the file is no longer RDF in a sink.
    pub fn await_load(
        &self,
        id: ResourceId,
        position: Position,
        wait: Duration,
    ) -> Result<Option<(Outcome, u64)>, IndexerError> {
        let mut ledger = self.current_ledger()?;
        let until = Instant::now() + wait;
        while ledger.stale.get(&id).is_some_and(|it| it.since <= position) {
            if Instant::now() >= until {
                return Ok(None);
            }
            self.await_progress(&mut ledger, until);
        }
        let entry = ledger.nodes.get(&id).and_then(|node| node.entry.as_ref());
        let loaded = entry.filter(|entry| entry.data.is_some());
        Ok(loaded.and_then(|entry| Some((entry.outcome.clone()?, entry.triples))))
    }
}

impl Ledger {
    fn stale_nodes(&self) -> impl Iterator<Item = (&Node, &Stale)> {
        self.stale
            .iter()
            .filter_map(|(id, stale)| Some((self.nodes.get(id)?, stale)))
    }

    /// What a request that came at `position` should see, and cannot yet: since when each
    /// has been waiting, and whether it is missing rather than new.
    fn awaited(
        &self,
        scope: &Scope<'_>,
        position: Position,
    ) -> impl Iterator<Item = (Instant, bool)> {
        let awaited = self.stale_nodes().filter(move |(node, stale)| {
            let out_of_sight = node.entry.is_some() && self.hides(node, stale, scope.caller);
            (stale.since <= position || stale.missing || out_of_sight)
                && scope.covers(node)
                && self.shelves.is_readable(node, scope.caller)
        });
        let reads_bodies = matches!(scope.reach, Reach::NamedBodies | Reach::Search);
        let unread = self.bodies.unread.iter().take_while(move |_| reads_bodies);
        let unread = unread.filter(|(id, _)| {
            let node = self.nodes.get(id).filter(|_| !self.stale.contains_key(id));
            node.is_some_and(|it| scope.covers(it) && self.shelves.is_readable(it, scope.caller))
        });
        (awaited.map(|(_, it)| (it.written_at, it.missing)))
            .chain(unread.map(|(_, it)| (it.since, it.missing)))
    }

    fn holdings(&self, readable: &RoaringBitmap) -> Vec<Holding> {
        let files = self.nodes.values().filter(|node| !node.is_folder);
        let holdings = files
            .filter_map(|node| node.entry.as_ref())
            .map(|entry| Holding {
                description: entry.description,
                data: entry.data.as_ref().map(|it| it.family.main),
                body: entry.body.as_ref().map(|it| it.key),
            });
        let mut holdings = Vec::from_iter(holdings);
        holdings.sort_unstable_by_key(|it| it.description);
        holdings.retain(|it| readable.contains(it.description));
        holdings
    }

    fn named(&self, name: &GraphName, path: &DrivePath) -> RoaringBitmap {
        let node = self.by_path.get(path).and_then(|id| self.nodes.get(id));
        node.map(|node| self.shelves.named(name, node))
            .unwrap_or_default()
    }
}
