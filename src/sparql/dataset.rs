//! Works out which graphs a query names, and turns those names into sets of physical graphs.

use roaring::RoaringBitmap;
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use spargebra::term::NamedNodePattern;

use super::protocol::Request;
use super::walk;
use crate::address::GraphName;
use crate::exchange::Call;
use crate::graph::{Dataset, constant_graph};
use crate::indexer::View;

/// An index into [`Names::ours`]; `None` for a name that is not this server's.
type Name = Option<usize>;

#[derive(Default)]
pub struct Names {
    pub ours: Vec<GraphName>,
    /// `FROM` and `FROM NAMED`, unless the request gives neither.
    from: Option<(Vec<Name>, Vec<Name>)>,
    /// Those in `GRAPH <name>`.
    constants: Vec<Name>,
    reads_unnamed: bool,
}

impl Names {
    /// Leaves stand-ins for the constants in the query, since to the evaluator a constant is the
    /// same as a bound variable, and to us it is not.
    pub fn take_from(query: &mut Query, request: &Request, call: &Call) -> Self {
        let mut ours = Vec::new();
        let mut name = |text: &str| {
            ours.push(call.site.base.graph_name(text, call.host())?);
            Some(ours.len() - 1)
        };
        let from = if request.default_graphs.len() + request.named_graphs.len() > 0 {
            let mut all = |texts: &[String]| texts.iter().map(|text| name(text)).collect();
            Some((all(&request.default_graphs), all(&request.named_graphs)))
        } else {
            query.dataset().map(|dataset| {
                let default = dataset
                    .default
                    .iter()
                    .map(|iri| name(iri.as_str()))
                    .collect();
                (
                    default,
                    dataset
                        .named
                        .iter()
                        .flatten()
                        .map(|iri| name(iri.as_str()))
                        .collect(),
                )
            })
        };
        let mut constants = Vec::new();
        let mut reads_unnamed = matches!(query, Query::Describe { .. });
        walk::each_pattern(query, &mut |pattern, in_graph| match pattern {
            GraphPattern::Graph {
                name: NamedNodePattern::NamedNode(iri),
                ..
            } => {
                constants.push(name(iri.as_str()));
                *iri = constant_graph(constants.len() - 1);
            }
            GraphPattern::Graph { .. } => reads_unnamed = true,
            GraphPattern::Bgp { patterns } => reads_unnamed |= !in_graph && !patterns.is_empty(),
            GraphPattern::Path { .. } => reads_unnamed |= !in_graph,
            _ => {}
        });
        Self {
            ours,
            from,
            constants,
            reads_unnamed,
        }
    }

    pub fn reads_everything(&self) -> bool {
        self.reads_unnamed && self.from.is_none()
    }

    /// `view` was taken for [`Names::ours`].
    pub fn dataset<'a>(&self, view: &'a View) -> Dataset<'a> {
        let graphs = |name: &Name| {
            name.map(|index| view.named[index].clone())
                .unwrap_or_default()
        };
        let union = |names: &[Name]| roaring::MultiOps::union(names.iter().map(graphs));
        let (default, listed) = match &self.from {
            Some((default, named)) => (union(default), union(named)),
            None => (view.readable.clone(), view.readable.clone()),
        };
        let within_listed = |set: RoaringBitmap| match set.is_subset(&listed) {
            true => set,
            false => RoaringBitmap::new(),
        };
        let constants: Vec<_> = self
            .constants
            .iter()
            .map(graphs)
            .map(within_listed)
            .collect();
        Dataset::new(&view.snapshot, default, listed, constants)
    }
}
