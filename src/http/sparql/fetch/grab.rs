//! Follows links for a query in rounds, until it finds no new ones or reaches a limit.

use std::ops::ControlFlow;

use oxrdf::{NamedNode, Term, Variable};
use rustc_hash::FxHashSet;
use spargebra::Query;
use spargebra::algebra::{GraphPattern, QueryDataset};
use spargebra::term::TriplePattern;
use valise_outbound::sponger::TargetGraph;
use valise_query::parse::{tokens, walk};
use valise_query::{Results, ServiceResults};
use valise_system::budget;

use super::documents::{self, PendingFetch};
use super::options::FetchOptions;
use super::relax;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate;
use crate::sparql::evaluate::dataset::DatasetNames;
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use crate::sparql::protocol::Request;
use crate::sparql::results::output::Output;

struct LinkFollower<'a> {
    ctx: &'a RequestContext,
    fetch_options: &'a FetchOptions,
    /// The IRIs of the documents seen so far.
    seen: FxHashSet<String>,
    /// How many more documents may be fetched.
    remaining: usize,
    /// The graphs of the documents fetched so far.
    graphs: Vec<String>,
}

/// Follows the query's links, and returns the graphs to add to its dataset.
pub fn follow_links(
    ctx: &RequestContext,
    mut query: Query,
    request: &Request,
    output: &mut Output,
) -> Result<Vec<String>> {
    let grab_options = &request.fetch_options.grab_options;
    if let Some(name) = grab_options
        .destination
        .as_deref()
        .filter(|name| ctx.is_local_iri(name))
    {
        return Err(documents::reserved(name));
    }
    let mut relaxed = relax::relax(std::mem::take(walk::pattern_of(&mut query)));
    let mut variables = grab_options.variables.clone();
    let in_scope = walk::in_scope(&relaxed.pattern);
    if let Some(unused) = variables
        .iter()
        .find(|variable| !in_scope.contains(variable))
    {
        return Err(HttpError::bad_request(format!(
            "input:grab-var names {unused}, which the query does not bind"
        )));
    }
    let mut links = grab_options.iris.clone();
    if grab_options.all {
        variables.extend(
            in_scope
                .into_iter()
                .filter(|variable| relaxed.variables.contains(variable)),
        );
        links.extend(relaxed.constants.into_iter().map(NamedNode::into_string));
    }
    let names = DatasetNames::of(&mut relaxed.pattern, query.dataset(), request)?;
    let mut follower = LinkFollower {
        ctx,
        fetch_options: &request.fetch_options,
        seen: names.all().map(|name| document(name).to_owned()).collect(),
        remaining: grab_options.limit(),
        graphs: Vec::new(),
    };
    links.retain(|link| grab_options.iris.contains(link) || follower.can_fetch(link));
    links = Vec::from_iter(links.iter().filter_map(|link| follower.first_visit(link)));
    let mut unread = Vec::from_iter(names.all().map(str::to_owned));
    for depth in 0.. {
        let exceeds_limit = links.len() > follower.remaining;
        unread.extend(follower.take(links, output)?);
        if exceeds_limit || budget::time_left().is_some_and(|left| left.is_zero()) {
            output.warnings.push(match exceeds_limit {
                true => format!(
                    "links were left unfollowed at the limit of {} documents (input:grab-limit)",
                    grab_options.limit()
                ),
                false => "links were left unfollowed at the query's time limit".to_owned(),
            });
            break;
        }
        links = follower.see_also(&std::mem::take(&mut unread))?;
        let names = names.clone().with(&follower.graphs);
        follower.select(relaxed.pattern.clone(), &variables, &names, &mut links)?;
        if links.is_empty() {
            break;
        } else if depth == grab_options.depth && depth > 0 {
            (output.warnings).push(format!(
                "links were left unfollowed at a depth of {depth} (input:grab-depth)"
            ));
            break;
        }
    }
    Ok(follower.graphs)
}

impl LinkFollower<'_> {
    fn can_fetch(&self, iri: &str) -> bool {
        let ctx = self.ctx;
        match ctx.is_local_iri(iri) {
            true => documents::require_readable(ctx, document(iri)).is_ok(),
            false => ctx.state.sponger.locate(iri).is_ok(),
        }
    }

    /// Marks the IRI's document as seen, and returns it if it is new.
    fn first_visit(&mut self, iri: &str) -> Option<String> {
        let document = document(iri).to_owned();
        self.seen.insert(document.clone()).then_some(document)
    }

    /// Fetches as many documents as the limit allows, and returns their graphs.
    fn take(&mut self, mut documents: Vec<String>, output: &mut Output) -> Result<Vec<String>> {
        documents.truncate(self.remaining);
        self.remaining -= documents.len();
        let FetchOptions {
            get_options,
            grab_options,
            ..
        } = self.fetch_options;
        let (mut graphs, mut fetches) = (Vec::new(), Vec::new());
        for iri in documents {
            if self.ctx.is_local_iri(&iri) {
                graphs.push(iri);
                continue;
            }
            let graph = (grab_options.destination.clone())
                .map_or_else(|| TargetGraph::Whole(iri.clone()), TargetGraph::Part);
            graphs.extend(graph.name().map(str::to_owned));
            fetches.push(PendingFetch {
                is_required: grab_options.iris.iter().any(|named| document(named) == iri),
                sponge_request: get_options.sponge_request(&iri, graph),
            });
        }
        documents::fetch(self.ctx, fetches, output)?;
        graphs.dedup();
        self.graphs.extend(graphs.clone());
        Ok(graphs)
    }

    fn see_also(&mut self, graphs: &[String]) -> Result<Vec<String>> {
        let [subject, link] = ["subject", "link"].map(Variable::new_unchecked);
        let from = QueryDataset {
            default: graphs.iter().map(NamedNode::new_unchecked).collect(),
            named: Some(Vec::new()),
        };
        let mut links = Vec::new();
        for property in &self.fetch_options.grab_options.see_also {
            let mut pattern = GraphPattern::Bgp {
                patterns: vec![TriplePattern {
                    subject: subject.clone().into(),
                    predicate: property.clone().into(),
                    object: link.clone().into(),
                }],
            };
            let names = DatasetNames::of(&mut pattern, Some(&from), &Request::default())?;
            self.select(pattern, std::slice::from_ref(&link), &names, &mut links)?;
        }
        Ok(links)
    }

    /// Adds the new documents among the variables' values to `links`, stopping once they exceed the
    /// limit.
    fn select(
        &mut self,
        pattern: GraphPattern,
        variables: &[Variable],
        names: &DatasetNames,
        links: &mut Vec<String>,
    ) -> Result<()> {
        if variables.is_empty() {
            return Ok(());
        }
        let snapshot = QuerySnapshot::take_allowing_lag(self.ctx, names.all(), names.extent())?;
        let (graphs, base) = (snapshot.read_only(), &self.fetch_options.grab_options.base);
        let query = evaluate::select_distinct(variables, pattern);
        let Results::Solutions(rows) =
            evaluate::execute(&query, names, &graphs, ServiceResults::default())?
        else {
            return Ok(());
        };
        rows.until_break(|row| {
            for value in row.iter().flatten() {
                let iri = match (value, base) {
                    (Term::NamedNode(iri), _) => Some(iri.as_str().to_owned()),
                    (Term::Literal(link), Some(base)) => tokens::resolved(base, link.value()),
                    _ => None,
                };
                links.extend(
                    iri.and_then(|iri| self.first_visit(&iri))
                        .filter(|iri| self.can_fetch(iri)),
                );
            }
            Ok(if links.len() > self.remaining {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })
    }
}

fn document(iri: &str) -> &str {
    iri.split('#').next().unwrap_or_default()
}
