//! SPARQL Update. Each operation sees what those before it did, and all commit together.

use http::StatusCode;
use oxrdf::{BlankNode, GraphName, Quad};
use rustc_hash::FxHashMap;
use spareval::DeleteInsertQuad;
use spargebra::algebra::GraphTarget;
use spargebra::term::{self, GraphNamePattern};
use spargebra::{GraphUpdateOperation as Operation, Update};

use super::dataset::{Graphs, Names};
use super::drafts::Drafts;
use super::evaluate;
use super::output::Output;
use super::protocol::{Request, fetches_nothing};
use super::sight::Sight;
use crate::budget;
use crate::exchange::{Call, Refusal, Result};
use crate::indexer::Reach;
use crate::terms::relabel;

/// Graphs that an update can change.
pub trait Store: Graphs {
    fn insert(&mut self, quad: Quad) -> Result<()>;
    fn remove(&mut self, quad: Quad) -> Result<()>;
    fn create(&mut self, name: &str) -> Result<()>;
    /// Returns whether there was such a graph.
    fn clear(&mut self, target: &GraphTarget, drop: bool) -> Result<bool>;
}

/// An update, with the names that each operation reads.
pub struct Plan {
    update: Update,
    reads: Vec<Option<Names>>,
}

pub fn run(call: &Call, update: Update, request: &Request, output: &mut Output) -> Result<()> {
    let plan = Plan::of(update, request)?;
    let (targets, has_unknown_targets) = plan.targets();
    let reads = plan.reads.iter().flatten();
    let names = reads
        .clone()
        .flat_map(Names::all)
        .chain(targets.iter().flatten().copied());
    let reach = reads
        .map(Names::reach)
        .fold(Reach::everything_if(has_unknown_targets), Reach::max);
    let sight = Sight::take(call, names, reach, output)?;
    let mut drafts = Drafts::new(&sight);
    // What may not be written is refused even where nothing matches.
    for name in targets {
        drafts.target(name)?;
    }
    output.within_limits(call, request.timeout, |_| plan.apply(&mut drafts))?;
    let committed = drafts.commit()?;
    output.say(committed.status(StatusCode::OK), &committed.report);
    Ok(())
}

impl Plan {
    pub fn of(mut update: Update, request: &Request) -> Result<Self> {
        let has_parameters = request.default_graphs.len() + request.named_graphs.len() > 0;
        let reads = update
            .operations
            .iter_mut()
            .map(|operation| match operation {
                Operation::DeleteInsert { using: Some(_), .. }
                    if has_parameters && request.is_update =>
                {
                    Err(Refusal::bad(
                        "an update with USING or WITH takes no graphs as parameters",
                    ))
                }
                Operation::DeleteInsert { using, pattern, .. } => {
                    Ok(Some(Names::take_from(pattern, using.as_ref(), request)))
                }
                _ => Ok(None),
            });
        let reads = reads.collect::<Result<_>>()?;
        Ok(Self { update, reads })
    }

    pub fn apply(&self, store: &mut impl Store) -> Result<()> {
        for (operation, reads) in self.update.operations.iter().zip(&self.reads) {
            match (operation, reads) {
                (Operation::InsertData { data }, _) => {
                    let mut fresh = FxHashMap::<String, BlankNode>::default();
                    for quad in data.iter().cloned() {
                        budget::tick();
                        let graph = graph_name(&quad.graph_name);
                        let mut quad = Quad::new(quad.subject, quad.predicate, quad.object, graph);
                        relabel(&mut quad, |it| {
                            fresh.entry(it.into()).or_default().as_str().into()
                        });
                        store.insert(quad)?;
                    }
                }
                (Operation::DeleteData { data }, _) => {
                    for quad in data.iter().cloned() {
                        budget::tick();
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
                    let (evaluator, base) = (evaluate::evaluator(), self.update.base_iri.clone());
                    let (delete, insert) = (delete.clone(), insert.clone());
                    let prepared =
                        evaluator.prepare_delete_insert(delete, insert, base, None, pattern);
                    let changes = prepared.execute(reads.dataset(store)?)?;
                    apply_changes(changes.collect::<Result<_, _>>()?, store)?;
                }
                (Operation::Create { graph, .. }, _) => store.create(graph.as_str())?,
                (Operation::Clear { silent, graph } | Operation::Drop { silent, graph }, _) => {
                    let drop = matches!(operation, Operation::Drop { .. });
                    if !store.clear(graph, drop)? && !silent {
                        let message = format!("there is no {graph}, and nothing was changed");
                        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
                    }
                }
                (Operation::Load { silent: false, .. }, _) => return Err(fetches_nothing("LOAD")),
                _ => {}
            }
        }
        Ok(())
    }

    /// The graphs that it names for writing, with `None` for the default graph, and whether it
    /// leaves any to a variable.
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
                    targets.extend(data.iter().map(|it| named(&it.graph_name)))
                }
                Operation::DeleteData { data } => {
                    targets.extend(data.iter().map(|it| named(&it.graph_name)))
                }
                Operation::DeleteInsert { delete, insert, .. } => {
                    let deleted = delete.iter().map(|it| &it.graph_name);
                    for name in deleted.chain(insert.iter().map(|it| &it.graph_name)) {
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
                _ => {}
            }
        }
        targets.dedup();
        (targets, has_variables)
    }
}

/// The evaluator gives them row by row, but every removal must come before any insertion.
fn apply_changes(changes: Vec<DeleteInsertQuad>, store: &mut impl Store) -> Result<()> {
    let (removals, insertions): (Vec<_>, Vec<_>) =
        (changes.into_iter()).partition(|it| matches!(it, DeleteInsertQuad::Delete(_)));
    removals
        .into_iter()
        .chain(insertions)
        .try_for_each(|change| {
            budget::tick();
            match change {
                DeleteInsertQuad::Delete(quad) => store.remove(quad),
                DeleteInsertQuad::Insert(quad) => store.insert(quad),
            }
        })
}

fn graph_name(name: &term::GraphName) -> GraphName {
    match name {
        term::GraphName::NamedNode(name) => name.clone().into(),
        term::GraphName::DefaultGraph => GraphName::DefaultGraph,
    }
}
