//! Follows links for a query, round by round, until it finds no new ones or reaches a limit.

use oxrdf::{NamedNode, Term, Variable};
use rustc_hash::FxHashSet;
use spareval::QueryResults;
use spargebra::Query;
use spargebra::algebra::{GraphPattern, QueryDataset};
use spargebra::term::TriplePattern;
use valise_outbound::sponger::Graph;
use valise_system::budget;

use super::documents::{self, Want};
use super::options::Fetching;
use super::relax;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate;
use crate::sparql::evaluate::dataset::Names;
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use crate::sparql::federation::Answers;
use crate::sparql::parse::{tokens, walk};
use crate::sparql::protocol::Request;
use crate::sparql::results::output::Output;

struct Grab<'a> {
    call: &'a RequestContext,
    fetching: &'a Fetching,
    /// Documents, by their IRIs.
    seen: FxHashSet<String>,
    /// How many more may be taken.
    room: usize,
    /// The graphs of those that were.
    graphs: Vec<String>,
}

/// Returns the graphs that the query's dataset gains.
pub fn follow_links(
    call: &RequestContext,
    mut query: Query,
    request: &Request,
    output: &mut Output,
) -> Result<Vec<String>> {
    let grabbing = &request.fetching.grabbing;
    if let Some(name) = grabbing.destination.as_deref().filter(|it| call.is_own(it)) {
        return Err(documents::reserved(name));
    }
    let mut relaxed = relax::relax(std::mem::take(walk::pattern_of(&mut query)));
    let mut variables = grabbing.variables.clone();
    let in_scope = walk::in_scope(&relaxed.pattern);
    if let Some(unused) = variables.iter().find(|it| !in_scope.contains(it)) {
        return Err(HttpError::bad(format!(
            "input:grab-var names {unused}, which the query does not bind"
        )));
    }
    let mut links = grabbing.iris.clone();
    if grabbing.all {
        variables.extend(
            in_scope
                .into_iter()
                .filter(|it| relaxed.variables.contains(it)),
        );
        links.extend(relaxed.constants.into_iter().map(NamedNode::into_string));
    }
    let names = Names::take_from(&mut relaxed.pattern, query.dataset(), request);
    let mut grab = Grab {
        call,
        fetching: &request.fetching,
        seen: names.all().map(|it| document(it).to_owned()).collect(),
        room: grabbing.limit(),
        graphs: Vec::new(),
    };
    links.retain(|it| grabbing.iris.contains(it) || grab.can_take(it));
    links = Vec::from_iter(links.iter().filter_map(|it| grab.note(it)));
    let mut unread = Vec::from_iter(names.all().map(str::to_owned));
    for depth in 0.. {
        let passes_limit = links.len() > grab.room;
        unread.extend(grab.take(links, output)?);
        if passes_limit || budget::time_left().is_some_and(|it| it.is_zero()) {
            output.warnings.push(match passes_limit {
                true => format!(
                    "links were left unfollowed at the limit of {} documents (input:grab-limit)",
                    grabbing.limit()
                ),
                false => "links were left unfollowed at the query's time limit".to_owned(),
            });
            break;
        }
        links = grab.see_also(&std::mem::take(&mut unread))?;
        let names = names.clone().with(&grab.graphs);
        grab.select(relaxed.pattern.clone(), &variables, &names, &mut links)?;
        if links.is_empty() {
            break;
        } else if depth == grabbing.depth && depth > 0 {
            (output.warnings).push(format!(
                "links were left unfollowed at a depth of {depth} (input:grab-depth)"
            ));
            break;
        }
    }
    Ok(grab.graphs)
}

impl Grab<'_> {
    fn can_take(&self, iri: &str) -> bool {
        let call = self.call;
        match call.is_own(iri) {
            true => documents::require_readable(call, document(iri)).is_ok(),
            false => call.site.sponger.locate(iri).is_ok(),
        }
    }

    /// The IRI's document, if that is new.
    fn note(&mut self, iri: &str) -> Option<String> {
        let document = document(iri).to_owned();
        self.seen.insert(document.clone()).then_some(document)
    }

    /// Takes as many as there is room for, and returns their graphs.
    fn take(&mut self, mut documents: Vec<String>, output: &mut Output) -> Result<Vec<String>> {
        documents.truncate(self.room);
        self.room -= documents.len();
        let Fetching {
            getting, grabbing, ..
        } = self.fetching;
        let (mut graphs, mut wants) = (Vec::new(), Vec::new());
        for iri in documents {
            if self.call.is_own(&iri) {
                graphs.push(iri);
                continue;
            }
            let graph = (grabbing.destination.clone())
                .map_or_else(|| Graph::Whole(iri.clone()), Graph::Part);
            graphs.extend(graph.name().map(str::to_owned));
            wants.push(Want {
                is_needed: grabbing.iris.iter().any(|it| document(it) == iri),
                wish: getting.wish(&iri, graph),
            });
        }
        documents::fetch(self.call, wants, output)?;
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
        for property in &self.fetching.grabbing.see_also {
            let mut pattern = GraphPattern::Bgp {
                patterns: vec![TriplePattern {
                    subject: subject.clone().into(),
                    predicate: property.clone().into(),
                    object: link.clone().into(),
                }],
            };
            let names = Names::take_from(&mut pattern, Some(&from), &Request::default());
            self.select(pattern, std::slice::from_ref(&link), &names, &mut links)?;
        }
        Ok(links)
    }

    /// Adds the new documents among the variables' values, up to one more than there is room for.
    fn select(
        &mut self,
        pattern: GraphPattern,
        variables: &[Variable],
        names: &Names,
        links: &mut Vec<String>,
    ) -> Result<()> {
        if variables.is_empty() {
            return Ok(());
        }
        let sight = QuerySnapshot::take_as_it_is(self.call, names.all(), names.reach())?;
        let (graphs, base) = (sight.unchanged(), &self.fetching.grabbing.base);
        let query = evaluate::select(pattern);
        let QueryResults::Solutions(rows) =
            evaluate::execute(query, names, &graphs, Answers::default())?
        else {
            return Ok(());
        };
        for row in rows {
            budget::tick();
            let row = row?;
            for value in variables.iter().filter_map(|it| row.get(it)) {
                let iri = match (value, base) {
                    (Term::NamedNode(iri), _) => Some(iri.as_str().to_owned()),
                    (Term::Literal(link), Some(base)) => tokens::resolved(base, link.value()),
                    _ => None,
                };
                links.extend(
                    iri.and_then(|it| self.note(&it))
                        .filter(|it| self.can_take(it)),
                );
            }
            if links.len() > self.room {
                break;
            }
        }
        Ok(())
    }
}

fn document(iri: &str) -> &str {
    iri.split('#').next().unwrap_or_default()
}
