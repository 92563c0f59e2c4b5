//! One caller's view of the index, taken once it reflects the writes that came before.

use std::time::{Duration, Instant};

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;

use super::entry::{Entry, Fingerprint};
use super::ledger::{Ledger, Node, Stale};
use super::{Indexer, IndexerError};
use crate::address::GraphName;
use crate::drive::{Caller, DrivePath, Position, Resource, ResourceId};
use crate::graph::{Family, Snapshot};
use crate::outcome::Outcome;
use crate::sink;

/// How old a write may be and still be waited for, unless the request says otherwise.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// What a request is going to read.
pub struct Scope<'a> {
    caller: &'a Caller,
    names: &'a [GraphName],
    everything: bool,
    /// Any file in a sink may bring a name that files give.
    every_sink: bool,
    /// For each named path, whether what lies beneath it is read too.
    paths: FxHashMap<&'a DrivePath, bool>,
}

pub struct View {
    pub snapshot: Snapshot,
    pub readable: RoaringBitmap,
    /// What is readable of each of the scope's names.
    pub named: Vec<RoaringBitmap>,
    /// How many writes in scope it does not reflect.
    pub pending: usize,
    /// How many of those have lost their graphs for now, through a move or a rebuild.
    pub missing: usize,
}

/// What a view holds of a file in a sink.
pub struct Loaded {
    pub family: Family,
    pub outcome: Outcome,
}

impl<'a> Scope<'a> {
    /// With `everything`, it also reads graphs that it does not name.
    pub fn new(caller: &'a Caller, names: &'a [GraphName], everything: bool) -> Self {
        let mut paths = FxHashMap::default();
        for name in names {
            if let GraphName::Resource(path) | GraphName::Description(path) = name {
                *paths.entry(path).or_default() |= matches!(name, GraphName::Resource(_));
            }
        }
        Self {
            caller,
            names,
            everything,
            every_sink: names.iter().any(|it| matches!(it, GraphName::Given(_))),
            paths,
        }
    }

    fn covers(&self, node: &Node) -> bool {
        self.everything
            || (self.every_sink && sink::holds(&node.path))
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
        let mut ledger = self.ledger.lock();
        self.catch_up(&mut ledger)?;
        let asked_at = ledger.position;
        loop {
            let now = Instant::now();
            let deadline = |stale: &Stale| match stale.missing {
                true => started + wait,
                false => stale.written_at.min(started) + wait,
            };
            let until = ledger
                .awaited(scope, asked_at)
                .map(deadline)
                .find(|until| *until > now);
            let Some(until) = until else { break };
            self.await_progress(&mut ledger, until);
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
        let snapshot = self.index.snapshot()?;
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
            readable,
            pending: ledger.awaited(scope, asked_at).count(),
            missing: ledger
                .awaited(scope, asked_at)
                .filter(|stale| stale.missing)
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
        let mut ledger = self.ledger.lock();
        self.catch_up(&mut ledger)?;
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

    /// What a request that came at `position` should see, and cannot yet.
    fn awaited(&self, scope: &Scope<'_>, position: Position) -> impl Iterator<Item = &Stale> {
        let awaited = self.stale_nodes().filter(move |(node, stale)| {
            let out_of_sight = node.entry.is_some() && self.hides(node, stale, scope.caller);
            (stale.since <= position || stale.missing || out_of_sight)
                && scope.covers(node)
                && self.shelves.is_readable(node, scope.caller)
        });
        awaited.map(|(_, stale)| stale)
    }

    fn named(&self, name: &GraphName, path: &DrivePath) -> RoaringBitmap {
        let node = self.by_path.get(path).and_then(|id| self.nodes.get(id));
        node.map(|node| self.shelves.named(name, node))
            .unwrap_or_default()
    }
}
