//! What one request sees of the index, under the names that it uses.

use http::StatusCode;
use http::header::RETRY_AFTER;
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dataset::Graphs;
use super::matching::Matching;
use super::output::Output;
use crate::address::GraphName;
use crate::exchange::{Call, Handling, Refusal, Result};
use crate::graph::{Hits, Overlay};
use crate::indexer::{DEFAULT_WAIT, Reach, Scope, View};

pub struct Sight<'a> {
    pub call: &'a Call,
    pub view: View,
    /// The place of each name in the view.
    names: FxHashMap<GraphName, usize>,
}

/// A sight with nothing changed in it.
pub struct Unchanged<'a> {
    sight: &'a Sight<'a>,
    overlay: Overlay<'a>,
}

impl<'a> Sight<'a> {
    pub fn take<'n>(
        call: &'a Call,
        names: impl IntoIterator<Item = &'n str>,
        reach: Reach,
        output: &mut Output,
    ) -> Result<Self> {
        let sight = Self::take_as_it_is(call, names, reach)?;
        refuse_if_missing(call, &sight.view)?;
        if sight.view.pending > 0 {
            output.add_header("valise-pending", sight.view.pending.to_string());
        }
        Ok(sight)
    }

    /// For a page, which says itself what is lacking.
    pub(super) fn take_as_it_is<'n>(
        call: &'a Call,
        names: impl IntoIterator<Item = &'n str>,
        reach: Reach,
    ) -> Result<Self> {
        let names = (names.into_iter()).map(|name| call.site.base.graph_name(name, call.host()));
        let names = Vec::from_iter(FxHashSet::from_iter(names));
        let view = await_view(call, &Scope::new(&call.caller, &names, reach))?;
        let names = names.into_iter().zip(0..).collect();
        Ok(Self { call, view, names })
    }

    pub fn resolve(&self, name: &str) -> GraphName {
        self.call.site.base.graph_name(name, self.call.host())
    }

    /// A name of a file or a folder must be among those that it was taken for.
    pub fn graphs(&self, name: &GraphName) -> Result<RoaringBitmap> {
        Ok(match (self.names.get(name), name) {
            (Some(place), _) => self.view.named[*place].clone(),
            (None, GraphName::Given(name)) => {
                self.view.snapshot.graphs_named(name)? & &self.view.readable
            }
            (None, _) => RoaringBitmap::new(),
        })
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
}

/// A view that reflects earlier writes, as far as the request is willing to wait for them.
pub fn fresh_view(call: &Call, scope: &Scope<'_>) -> Result<View> {
    let view = await_view(call, scope)?;
    refuse_if_missing(call, &view).map(|()| view)
}

fn await_view(call: &Call, scope: &Scope<'_>) -> Result<View> {
    let wait = call.preferences().wait.map_or(DEFAULT_WAIT, |it| {
        it.min(call.site.query.query_timeout.max(DEFAULT_WAIT))
    });
    Ok(call.site.indexer.view(scope, wait)?)
}

fn refuse_if_missing(call: &Call, view: &View) -> Result<()> {
    if view.missing > 0 && call.preferences().handling != Some(Handling::Lenient) {
        let message = format!(
            "the graphs of {} resources are being rebuilt or moved; try again, or send \
             \"Prefer: handling=lenient\" for an answer without them",
            view.missing
        );
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message).with(RETRY_AFTER, "5"));
    }
    Ok(())
}
