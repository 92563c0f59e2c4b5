//! SPARQL Update. Each operation sees the effects of earlier ones, and all commit together.

pub mod drafts;
pub mod transaction;
mod turn;

use http::StatusCode;
use oxrdf::{BlankNode, GraphName, NamedNode, Quad, Variable};
use rustc_hash::FxHashMap;
use spargebra::algebra::{GraphPattern, GraphTarget};
use spargebra::term::{self, GraphNamePattern, QuadPattern, TriplePattern};
use spargebra::{GraphUpdateOperation as Operation, Update};
use valise_indexer::ReadExtent;
use valise_query::ServiceResults;
use valise_rdf::terms::relabel;
use valise_system::budget;

use super::evaluate::dataset::{DatasetNames, GraphResolver};
use super::evaluate::occurrences;
use super::evaluate::snapshot::write_wait_policy;
use super::federation;
use super::fetch::documents;
use super::protocol::Request;
use super::results::output::Output;
use crate::exchange::{HttpError, RequestContext, Result};
use transaction::Footprint;

/// Graphs that an update can change.
pub trait Store: GraphResolver {
    fn insert(&mut self, quad: Quad) -> Result<()>;
    fn remove(&mut self, quad: Quad) -> Result<()>;
    fn create(&mut self, name: &str) -> Result<()>;
    /// Notes that graphs have been read, so that what is dropped later may be meant to live on.
    fn note_reading(&mut self) {}
    /// Clears or drops a graph, and returns whether it existed.
    fn clear(&mut self, target: &GraphTarget, drop: bool) -> Result<bool>;
}

/// An update, with the names that each operation reads.
pub struct UpdatePlan {
    update: Update,
    reads: Vec<Option<DatasetNames>>,
}

pub fn run(
    ctx: &RequestContext,
    mut update: Update,
    request: &Request,
    output: &mut Output,
) -> Result<()> {
    output.wait_policy = write_wait_policy(ctx, request.timeout);
    let fetch_options = &request.fetch_options;
    if fetch_options.grab_options.is_requested() {
        return Err(HttpError::bad_request(
            "input:grab- pragmas work only in a query, not in an update",
        ));
    }
    let (plan, mut lines) = output.within_limits(ctx, request.timeout, |output| {
        let lines = documents::fetch_loads(ctx, &mut update, &fetch_options.get_options, output)?;
        let plan = UpdatePlan::of(update, request)?;
        if fetch_options.is_requested()
            && (lines.is_empty() || fetch_options.get_options.uri.is_none())
        {
            let names = plan.reads.iter().flatten().flat_map(DatasetNames::all);
            documents::fetch_graphs(ctx, names, fetch_options, output)?;
        }
        Ok((plan, lines))
    })?;
    let (written, has_unknown_targets) = plan.targets();
    let reads = plan.reads.iter().flatten();
    let footprint = Footprint {
        read: reads.clone().flat_map(DatasetNames::all).collect(),
        needs_index: reads.clone().any(DatasetNames::searches_text),
        extent: reads
            .map(DatasetNames::extent)
            .fold(ReadExtent::Named, ReadExtent::max),
        written,
        has_unknown_targets,
        removes: !plan.only_inserts(),
        default_graphs: if request.has_using_graphs {
            &[]
        } else {
            &request.default_graphs
        },
    };
    let ((), committed) = transaction::run(ctx, &footprint, output, |drafts, output| {
        output.within_limits(ctx, request.timeout, |output| {
            plan.apply(drafts, |pattern, names, graphs| {
                federation::run_services(ctx, pattern, names, graphs, output)
            })
        })
    })?;
    let (status, report) = committed.report(ctx, StatusCode::OK)?;
    if lines.is_empty() || !plan.update.operations.is_empty() {
        lines.push(report);
    }
    output.set_text(status, &lines.join("\n"));
    Ok(())
}

impl UpdatePlan {
    pub fn of(mut update: Update, request: &Request) -> Result<Self> {
        let has_parameters = request.default_graphs.len() + request.named_graphs.len() > 0;
        let reads = update
            .operations
            .iter_mut()
            .map(|operation| match operation {
                Operation::DeleteInsert { using: Some(_), .. }
                    if has_parameters && request.is_update =>
                {
                    Err(HttpError::bad_request(
                        "an update with USING or WITH takes no graphs as parameters",
                    ))
                }
                Operation::DeleteInsert { using, pattern, .. } => {
                    DatasetNames::of(pattern, using.as_ref(), request).map(Some)
                }
                Operation::Load {
                    source,
                    destination,
                    ..
                } => {
                    let names;
                    (*operation, names) = load_as_insert(source.clone(), destination)?;
                    Ok(Some(names))
                }
                _ => Ok(None),
            });
        let reads = reads.collect::<Result<_>>()?;
        Ok(Self { update, reads })
    }

    /// Applies the operations to `store`. `run_services` runs the `SERVICE` clauses in a pattern.
    pub fn apply<S: Store>(
        &self,
        store: &mut S,
        mut run_services: impl FnMut(&mut GraphPattern, &DatasetNames, &S) -> Result<ServiceResults>,
    ) -> Result<()> {
        for (operation, reads) in self.update.operations.iter().zip(&self.reads) {
            match (operation, reads) {
                (Operation::InsertData { data }, _) => {
                    let mut fresh = FxHashMap::<String, BlankNode>::default();
                    for quad in data.iter().cloned() {
                        budget::tick()?;
                        let graph = graph_name(&quad.graph_name);
                        let mut quad = Quad::new(quad.subject, quad.predicate, quad.object, graph);
                        relabel(&mut quad, |label| {
                            fresh.entry(label.into()).or_default().as_str().into()
                        });
                        store.insert(quad)?;
                    }
                }
                (Operation::DeleteData { data }, _) => {
                    for quad in data.iter().cloned() {
                        budget::tick()?;
                        let graph = graph_name(&quad.graph_name);
                        store.remove(Quad::new(
                            quad.subject,
                            quad.predicate,
                            quad.object,
                            graph,
                        ))?;
                    }
                }
                (
                    Operation::DeleteInsert {
                        delete,
                        insert,
                        pattern,
                        ..
                    },
                    Some(reads),
                ) => {
                    let mut pattern = pattern.clone();
                    occurrences::expand(&mut pattern, store.view())?;
                    let service_results = run_services(&mut pattern, reads, store)?;
                    let dataset = reads.dataset(store)?.with_services(service_results);
                    let base = self.update.base_iri.as_ref();
                    let changes =
                        valise_query::delete_insert((delete, insert), &pattern, base, dataset)?;
                    store.note_reading();
                    for quad in changes.deleted {
                        budget::tick()?;
                        store.remove(quad)?;
                    }
                    for quad in changes.inserted {
                        budget::tick()?;
                        store.insert(quad)?;
                    }
                }
                (Operation::Create { graph, .. }, _) => store.create(graph.as_str())?,
                (Operation::Clear { silent, graph } | Operation::Drop { silent, graph }, _) => {
                    let drop = matches!(operation, Operation::Drop { .. });
                    if !store.clear(graph, drop)? && !silent {
                        let message = format!("there is no {graph}, and nothing was changed");
                        return Err(HttpError::new(StatusCode::NOT_FOUND, message));
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn only_inserts(&self) -> bool {
        self.update
            .operations
            .iter()
            .all(|operation| match operation {
                Operation::InsertData { .. } | Operation::Create { .. } => true,
                Operation::DeleteInsert { delete, .. } => delete.is_empty(),
                _ => false,
            })
    }

    /// Returns the graphs that the update writes, with `None` for the default graph, and whether
    /// any is a variable.
    fn targets(&self) -> (Vec<Option<&str>>, bool) {
        fn named(name: &term::GraphName) -> Option<&str> {
            match name {
                term::GraphName::NamedNode(name) => Some(name.as_str()),
                term::GraphName::DefaultGraph => None,
            }
        }
        let (mut targets, mut has_variables) = (Vec::new(), false);
        for operation in &self.update.operations {
            match operation {
                Operation::InsertData { data } => {
                    targets.extend(data.iter().map(|quad| named(&quad.graph_name)))
                }
                Operation::DeleteData { data } => {
                    targets.extend(data.iter().map(|quad| named(&quad.graph_name)))
                }
                Operation::DeleteInsert { delete, insert, .. } => {
                    let deleted = delete.iter().map(|quad| &quad.graph_name);
                    for name in deleted.chain(insert.iter().map(|quad| &quad.graph_name)) {
                        match name {
                            GraphNamePattern::NamedNode(name) => targets.push(Some(name.as_str())),
                            GraphNamePattern::DefaultGraph => targets.push(None),
                            GraphNamePattern::Variable(_) => has_variables = true,
                        }
                    }
                }
                Operation::Create { graph, .. }
                | Operation::Clear {
                    graph: GraphTarget::NamedNode(graph),
                    ..
                }
                | Operation::Drop {
                    graph: GraphTarget::NamedNode(graph),
                    ..
                } => {
                    targets.push(Some(graph.as_str()));
                }
                Operation::Clear {
                    graph: GraphTarget::DefaultGraph,
                    ..
                }
                | Operation::Drop {
                    graph: GraphTarget::DefaultGraph,
                    ..
                } => targets.push(None),
                _ => {}
            }
        }
        targets.sort_unstable();
        targets.dedup();
        (targets, has_variables)
    }
}

/// Rewrites a `LOAD` of a local graph as an `INSERT … WHERE`.
fn load_as_insert(
    source: NamedNode,
    destination: &term::GraphName,
) -> Result<(Operation, DatasetNames)> {
    let [subject, predicate, object] = ["s", "p", "o"].map(Variable::new_unchecked);
    let any = TriplePattern {
        subject: subject.into(),
        predicate: predicate.into(),
        object: object.into(),
    };
    let mut pattern = Box::new(GraphPattern::Graph {
        name: source.into(),
        inner: Box::new(GraphPattern::Bgp {
            patterns: vec![any.clone()],
        }),
    });
    let names = DatasetNames::of(&mut pattern, None, &Request::default())?;
    let insert = vec![QuadPattern {
        subject: any.subject,
        predicate: any.predicate,
        object: any.object,
        graph_name: destination.clone().into(),
    }];
    let operation = Operation::DeleteInsert {
        delete: Vec::new(),
        insert,
        using: None,
        pattern,
    };
    Ok((operation, names))
}

fn graph_name(name: &term::GraphName) -> GraphName {
    match name {
        term::GraphName::NamedNode(name) => name.clone().into(),
        term::GraphName::DefaultGraph => GraphName::DefaultGraph,
    }
}
