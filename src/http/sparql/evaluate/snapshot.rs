//! A request's snapshot of the index, with the graph names that it uses resolved.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use roaring::{RoaringBitmap, RoaringTreemap};
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::DrivePath;
use valise_indexer::{
    DEFAULT_WAIT, ReadExtent, RequiredWrites, Scope, StatementReader, View, WaitPolicy, search,
};
use valise_ingest::address::GraphName;
use valise_query::TextSearch;
use valise_rdf::outcome::counted;
use valise_store::quads::{GraphSet, Overlay};

use super::dataset::{GraphResolver, GraphUse};
use crate::exchange::{Handling, HttpError, RequestContext, Result};
use crate::sparql::results::output::Output;

/// How many graphs or files a warning names.
const MAX_LISTED_NAMES: usize = 3;

pub struct QuerySnapshot<'a> {
    pub ctx: &'a RequestContext,
    pub view: View,
    /// Each name's index in the view.
    names: FxHashMap<GraphName, usize>,
    replayed: BTreeSet<DrivePath>,
    gaps: Arc<Mutex<Gaps>>,
}

/// How a write's snapshot differs from a query's.
#[derive(Default)]
pub struct WriteScope {
    /// Whether it waits for all the caller's data files.
    pub reads_own_graphs: bool,
    /// The files whose patches it does not wait for, since the write applies them itself.
    pub replayed: BTreeSet<DrivePath>,
}

/// What a request's graphs lack.
#[derive(Default)]
pub struct Gaps {
    /// The graph names under which untrusted files' data was excluded.
    excluded_names: BTreeSet<String>,
    /// The files that did not load completely.
    incomplete_files: BTreeSet<String>,
}

impl Gaps {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let kinds = [
            (
                "left out: data from files that are not shared with you by name, under",
                &self.excluded_names,
            ),
            (
                "the result may lack data, as these files did not load completely:",
                &self.incomplete_files,
            ),
        ];
        kinds
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(text, names)| {
                let listed =
                    Vec::from_iter(names.iter().take(MAX_LISTED_NAMES).map(String::as_str))
                        .join(", ");
                format!(
                    "{text} {listed}{}",
                    if names.len() > MAX_LISTED_NAMES {
                        ", and more"
                    } else {
                        ""
                    }
                )
            })
    }
}

/// The graphs of a snapshot, with an empty overlay.
pub struct ReadOnlyGraphs<'a> {
    snapshot: &'a QuerySnapshot<'a>,
    overlay: Overlay<'a>,
}

impl<'a> QuerySnapshot<'a> {
    pub fn take<'n>(
        ctx: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        extent: ReadExtent,
        output: &mut Output,
    ) -> Result<Self> {
        Self::take_for_write(ctx, names, extent, WriteScope::default(), output)
    }

    pub fn take_for_write<'n>(
        ctx: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        extent: ReadExtent,
        write: WriteScope,
        output: &mut Output,
    ) -> Result<Self> {
        let snapshot = Self::take_with_policy(ctx, names, extent, write, output.wait_policy)?
            .report_gaps_to(output);
        require_fresh(&snapshot.view, output.wait_policy)?;
        if snapshot.view.lag.pending > 0 {
            output.add_header("valise-pending", snapshot.view.lag.pending.to_string());
        }
        Ok(snapshot)
    }

    /// Takes a snapshot even if the index lags, for callers such as pages that report the lag
    /// themselves.
    pub(crate) fn take_allowing_lag<'n>(
        ctx: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        extent: ReadExtent,
    ) -> Result<Self> {
        Self::take_with_policy(
            ctx,
            names,
            extent,
            WriteScope::default(),
            WaitPolicy::for_recent(recent(ctx)),
        )
    }

    fn take_with_policy<'n>(
        ctx: &'a RequestContext,
        names: impl IntoIterator<Item = &'n str>,
        extent: ReadExtent,
        write: WriteScope,
        wait_policy: WaitPolicy,
    ) -> Result<Self> {
        let names = (names.into_iter()).map(|name| ctx.state.base.graph_name(name, ctx.host()));
        let names = Vec::from_iter(FxHashSet::from_iter(names));
        let is_replayed = |file: &DrivePath| write.replayed.contains(file);
        let scope = Scope::new(&ctx.caller, &names, extent).with_own_graphs(write.reads_own_graphs);
        let view = ctx
            .state
            .indexer
            .view(&scope.without_patches(&is_replayed), wait_policy)?;
        let names = names.into_iter().zip(0..).collect();
        Ok(Self {
            ctx,
            view,
            names,
            replayed: write.replayed,
            gaps: Arc::default(),
        })
    }

    /// Makes the response warn about what the graphs that it reads lack.
    pub(crate) fn report_gaps_to(self, output: &Output) -> Self {
        Self {
            gaps: Arc::clone(&output.gaps),
            ..self
        }
    }

    /// Restricts readable `graphs` to what the trust rules admit. A file that is named in `names`
    /// is included in full.
    pub(crate) fn apply_trust(
        &self,
        graphs: RoaringBitmap,
        names: &[String],
        usage: GraphUse,
    ) -> Result<GraphSet> {
        let (trust_filter, mut whole) = (&self.view.trust_filter, RoaringBitmap::new());
        for name in names.iter().map(|name| self.resolve(name)) {
            if self
                .names
                .get(&name)
                .is_some_and(|index| self.view.is_one_file[*index])
            {
                whole |= self.graphs(&name)?;
            }
        }
        let mut incomplete = &self.view.incomplete & &graphs;
        let excluded = (&trust_filter.excluded & &graphs) - &whole;
        let set = match usage {
            GraphUse::None => return Ok(RoaringBitmap::new().into()),
            GraphUse::Union => trust_filter.union(graphs, &whole),
            GraphUse::Listing => trust_filter.listing(graphs, &whole),
        };
        let (state, mut gaps) = (&self.ctx.state, self.gaps.lock());
        for graph in excluded.iter().take(MAX_LISTED_NAMES + 1) {
            gaps.excluded_names
                .insert(self.view.snapshot.name(graph)?.to_string());
        }
        incomplete -= excluded;
        for graph in incomplete.iter().take(MAX_LISTED_NAMES + 1) {
            let file = state
                .indexer
                .file_of(&self.view, graph)?
                .map(|path| state.base.iri_of_path(&path, false));
            gaps.incomplete_files.insert(
                file.map_or_else(|| self.view.snapshot.name(graph), Ok)?
                    .to_string(),
            );
        }
        Ok(set)
    }

    /// Returns whether the snapshot waited for this file.
    pub fn was_taken_for(&self, file: &DrivePath) -> bool {
        self.names.contains_key(&GraphName::Resource(file.clone())) && !self.replayed.contains(file)
    }

    pub fn resolve(&self, name: &str) -> GraphName {
        self.ctx.state.base.graph_name(name, self.ctx.host())
    }

    /// Returns the graphs of a name. A file's or folder's name must have been passed when the
    /// snapshot was taken.
    pub(crate) fn graphs(&self, name: &GraphName) -> Result<RoaringBitmap> {
        Ok(match (self.names.get(name), name) {
            (Some(index), _) => self.view.named[*index].clone(),
            (None, GraphName::Given(name)) => {
                self.view.snapshot.graphs_named(name)? & &self.view.readable
            }
            (None, _) => RoaringBitmap::new(),
        })
    }

    /// Returns a reader over the named graphs. Files' names must have been passed when the snapshot
    /// was taken.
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

    pub fn read_only(&'a self) -> ReadOnlyGraphs<'a> {
        ReadOnlyGraphs {
            snapshot: self,
            overlay: Overlay::new(&self.view.snapshot),
        }
    }
}

impl GraphResolver for ReadOnlyGraphs<'_> {
    fn overlay(&self) -> &Overlay<'_> {
        &self.overlay
    }

    fn named(&self, name: &str) -> Result<RoaringBitmap> {
        self.snapshot.graphs(&self.snapshot.resolve(name))
    }

    fn hits(&self, text_search: &TextSearch) -> Result<RoaringTreemap> {
        let (view, query) = (&self.snapshot.view, &text_search.query()?);
        Ok(match text_search.searches_files {
            true => search::files(view, query, &self.snapshot.ctx.state.base)?,
            false => search::literals(view, query)?,
        })
    }

    fn view(&self) -> Option<&View> {
        Some(&self.snapshot.view)
    }

    fn listed(&self) -> RoaringBitmap {
        self.snapshot.view.readable.clone()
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

/// Returns a view that reflects earlier writes, under the same wait policy as a query.
pub fn fresh_view(ctx: &RequestContext, scope: &Scope<'_>) -> Result<View> {
    let wait_policy = query_wait_policy(ctx, None);
    let view = ctx.state.indexer.view(scope, wait_policy)?;
    require_fresh(&view, wait_policy).map(|()| view)
}

/// Returns the wait policy for a query. `timeout` can only shorten the server's limit.
pub fn query_wait_policy(ctx: &RequestContext, timeout: Option<Duration>) -> WaitPolicy {
    let limit = ctx.state.query.query_timeout;
    match ctx.preferences().handling {
        Some(Handling::Lenient) => WaitPolicy::for_recent(recent(ctx)),
        _ => WaitPolicy {
            recent: recent(ctx),
            required: RequiredWrites::Own,
            limit: timeout.map_or(limit, |timeout| timeout.min(limit)),
        },
    }
}

/// Returns the wait policy for a write. A write stores what it reads, so no preference lets it use
/// a stale index.
pub fn write_wait_policy(ctx: &RequestContext, timeout: Option<Duration>) -> WaitPolicy {
    let limit = ctx.state.query.query_timeout;
    WaitPolicy {
        recent: Duration::ZERO,
        required: RequiredWrites::All,
        limit: timeout.map_or(limit, |timeout| timeout.min(limit)),
    }
}

fn recent(ctx: &RequestContext) -> Duration {
    let max = ctx.state.query.query_timeout.max(DEFAULT_WAIT);
    (ctx.preferences().wait).map_or(DEFAULT_WAIT, |wait| wait.min(max))
}

fn require_fresh(view: &View, wait_policy: WaitPolicy) -> Result<()> {
    let lenient = "try again, or send \"Prefer: handling=lenient\" for a result without them";
    let (overdue, missing) = (view.lag.overdue as u64, view.lag.missing);
    let message = match wait_policy.required {
        RequiredWrites::All if overdue > 0 => format!(
            "nothing was changed, as the index still lacks {} that this would read; try again",
            counted(overdue, "file")
        ),
        RequiredWrites::Own if missing > 0 => {
            format!("the graphs of {missing} resources are being rebuilt or moved; {lenient}")
        }
        RequiredWrites::Own if overdue > 0 => format!(
            "the index still lacks your writes to {}; {lenient}",
            counted(overdue, "file")
        ),
        _ => return Ok(()),
    };
    Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, message).with(RETRY_AFTER, "5"))
}
