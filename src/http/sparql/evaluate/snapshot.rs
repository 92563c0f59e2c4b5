//! What one request sees of the index, under the names that it uses.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_indexer::{
    DEFAULT_WAIT, ReadExtent, Required, Scope, StatementReader, View, WaitPolicy,
};
use valise_ingest::address::GraphName;
use valise_rdf::outcome::counted;
use valise_store::quads::{GraphSet, Hits, Overlay};

use super::dataset::{Graphs, Use};
use crate::exchange::{Handling, HttpError, RequestContext, Result};
use crate::sparql::results::output::Output;
use crate::sparql::rewrite::full_text::Matching;

/// How many graphs are named in the warning that they were left out.
const MOST_CONTESTED: usize = 3;

pub struct QuerySnapshot<'a> {
    pub call: &'a RequestContext,
    pub view: View,
    /// The place of each name in the view.
    names: FxHashMap<GraphName, usize>,
    contested: Contested,
}

/// The names under which strangers' graphs were left out of what a request has read.
pub type Contested = Arc<Mutex<BTreeSet<String>>>;

/// A sight with nothing changed in it.
pub struct Unchanged<'a> {
    sight: &'a QuerySnapshot<'a>,
    overlay: Overlay<'a>,
}

impl<'a> QuerySnapshot<'a> {
    pub fn take<'n>(
        call: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        reach: ReadExtent,
        output: &mut Output,
    ) -> Result<Self> {
        let sight = Self::take_within(call, names, reach, output.patience)?.warning(output);
        require_fresh(&sight.view, output.patience)?;
        if sight.view.lag.pending > 0 {
            output.add_header("valise-pending", sight.view.lag.pending.to_string());
        }
        Ok(sight)
    }

    /// Gives recent writes time to land, for a write that cannot tell beforehand which files it
    /// changes. It is refused later if one of those is not in the index as it is.
    pub fn await_recent_writes(call: &'a RequestContext) -> Result<()> {
        Self::take_as_it_is(call, [], ReadExtent::Everything).map(drop)
    }

    /// For a page, which says itself what is lacking.
    pub(crate) fn take_as_it_is<'n>(
        call: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        reach: ReadExtent,
    ) -> Result<Self> {
        Self::take_within(call, names, reach, WaitPolicy::for_recent(recent(call)))
    }

    fn take_within<'n>(
        call: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        reach: ReadExtent,
        patience: WaitPolicy,
    ) -> Result<Self> {
        let names = (names.into_iter()).map(|name| call.site.base.graph_name(name, call.host()));
        let names = Vec::from_iter(FxHashSet::from_iter(names));
        let view = call
            .site
            .indexer
            .view(&Scope::new(&call.caller, &names, reach), patience)?;
        let names = names.into_iter().zip(0..).collect();
        Ok(Self {
            call,
            view,
            names,
            contested: Contested::default(),
        })
    }

    /// Has the answer say what is left out of it.
    pub(crate) fn warning(self, output: &Output) -> Self {
        let contested = Arc::clone(&output.contested);
        Self { contested, ..self }
    }

    /// What counts of readable graphs. Of a file that is among the names, all does.
    pub(crate) fn screened(
        &self,
        graphs: RoaringBitmap,
        names: &[String],
        usage: Use,
    ) -> Result<GraphSet> {
        let (strangers, mut whole) = (&self.view.strangers, RoaringBitmap::new());
        for name in names.iter().map(|name| self.resolve(name)) {
            if self
                .names
                .get(&name)
                .is_some_and(|place| self.view.is_one_file[*place])
            {
                whole |= self.graphs(&name)?;
            }
        }
        let left_out = (&strangers.left_out & &graphs) - &whole;
        let set = match usage {
            Use::None => return Ok(RoaringBitmap::new().into()),
            Use::Union => strangers.union(graphs, &whole),
            Use::Listing => strangers.listing(graphs, &whole),
        };
        for graph in left_out.iter().take(MOST_CONTESTED) {
            let name = self.view.snapshot.name(graph)?.to_string();
            self.contested.lock().insert(name);
        }
        Ok(set)
    }

    pub fn resolve(&self, name: &str) -> GraphName {
        self.call.site.base.graph_name(name, self.call.host())
    }

    /// A name of a file or a folder must be among those that it was taken for.
    pub(crate) fn graphs(&self, name: &GraphName) -> Result<RoaringBitmap> {
        Ok(match (self.names.get(name), name) {
            (Some(place), _) => self.view.named[*place].clone(),
            (None, GraphName::Given(name)) => {
                self.view.snapshot.graphs_named(name)? & &self.view.readable
            }
            (None, _) => RoaringBitmap::new(),
        })
    }

    /// Reads the graphs of some names. Those of files must be among the names that it was taken for.
    pub fn read<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<StatementReader<'_>> {
        let mut graphs = RoaringBitmap::new();
        for name in names {
            graphs |= self.graphs(&self.resolve(name))?;
        }
        Ok(self.view.read(graphs))
    }

    pub fn unchanged(&'a self) -> Unchanged<'a> {
        Unchanged {
            sight: self,
            overlay: Overlay::new(&self.view.snapshot),
        }
    }
}

impl Graphs for Unchanged<'_> {
    fn overlay(&self) -> &Overlay<'_> {
        &self.overlay
    }

    fn named(&self, name: &str) -> Result<RoaringBitmap> {
        self.sight.graphs(&self.sight.resolve(name))
    }

    fn hits(&self, matching: &Matching) -> Result<Hits> {
        matching.hits(&self.sight.view)
    }

    fn listed(&self) -> RoaringBitmap {
        self.sight.view.readable.clone()
    }

    fn screened(&self, graphs: RoaringBitmap, names: &[String], usage: Use) -> Result<GraphSet> {
        self.sight.screened(graphs, names, usage)
    }
}

/// A view that reflects earlier writes, as a query's does.
pub fn fresh_view(call: &RequestContext, scope: &Scope<'_>) -> Result<View> {
    let patience = patience_of(call, None);
    let view = call.site.indexer.view(scope, patience)?;
    require_fresh(&view, patience).map(|()| view)
}

/// That of a query. `timeout` can only shorten the server's limit.
pub fn patience_of(call: &RequestContext, timeout: Option<Duration>) -> WaitPolicy {
    let limit = call.site.query.query_timeout;
    match call.preferences().handling {
        Some(Handling::Lenient) => WaitPolicy::for_recent(recent(call)),
        _ => WaitPolicy {
            recent: recent(call),
            required: Required::Own,
            limit: timeout.map_or(limit, |timeout| timeout.min(limit)),
        },
    }
}

/// A write would store what it has read, so no preference lets it go ahead early.
pub fn patience_of_write(call: &RequestContext, timeout: Option<Duration>) -> WaitPolicy {
    let limit = call.site.query.query_timeout;
    WaitPolicy {
        recent: Duration::ZERO,
        required: Required::All,
        limit: timeout.map_or(limit, |timeout| timeout.min(limit)),
    }
}

fn recent(call: &RequestContext) -> Duration {
    let longest = call.site.query.query_timeout.max(DEFAULT_WAIT);
    (call.preferences().wait).map_or(DEFAULT_WAIT, |wait| wait.min(longest))
}

fn require_fresh(view: &View, patience: WaitPolicy) -> Result<()> {
    let lenient = "try again, or send \"Prefer: handling=lenient\" for an answer without them";
    let (overdue, missing) = (view.lag.overdue as u64, view.lag.missing);
    let message = match patience.required {
        Required::All if overdue > 0 => format!(
            "nothing was changed, as the index still lacks {} that this would read; try again",
            counted(overdue, "file")
        ),
        Required::Own if missing > 0 => {
            format!("the graphs of {missing} resources are being rebuilt or moved; {lenient}")
        }
        Required::Own if overdue > 0 => format!(
            "the index still lacks your writes to {}; {lenient}",
            counted(overdue, "file")
        ),
        _ => return Ok(()),
    };
    Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message).with(RETRY_AFTER, "5"))
}
