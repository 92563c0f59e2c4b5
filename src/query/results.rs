//! Runs a query, and turns its ids back into terms.

use std::ops::ControlFlow;

use oxiri::Iri;
use oxrdf::{Quad, Triple, Variable};
use rustc_hash::FxHashSet;
use siphasher::sip128::SipHasher13;
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use spargebra::term::{
    GraphNamePattern, GroundQuadPattern, NamedNodePattern, QuadPattern, TriplePattern,
};
use valise_rdf::terms;
use valise_store::quads::ids::{self, Kind, UNBOUND};
use valise_system::budget;

use crate::batch::{Batch, Flow, Sink, Stop, finished};
use crate::context::Context;
use crate::plan::{Need, Plan};
use crate::template::{QuadChanges, Template};
use crate::terms::LocalTerms;
use crate::{Dataset, QueryError, Result, Row};

/// To drop duplicates, a graph remembers its latest triples, in about this share of the memory limit.
const SEEN_MEMORY_DIVISOR: u64 = 4;
const SEEN_TRIPLE_BYTES: u64 = 64;

pub enum Results<'a> {
    Boolean(bool),
    Solutions(Solutions<'a>),
    Graph(Triples<'a>),
}

/// The solutions of a query, which runs when they are visited.
pub struct Solutions<'a> {
    variables: Vec<Variable>,
    source: Source<'a>,
}

enum Source<'a> {
    Query(Box<Planned<'a>>),
    Rows(Vec<Row>),
}

/// The triples of a query, which runs when they are visited.
pub struct Triples<'a> {
    planned: Box<Planned<'a>>,
    /// `DESCRIBE` has none.
    template: Option<Template>,
    may_repeat: bool,
}

struct Planned<'a> {
    dataset: Dataset<'a>,
    locals: LocalTerms,
    plan: Plan,
    is_explained: bool,
}

/// Plans a query. Its `FROM` clauses must already be part of the dataset.
pub fn execute<'a>(query: &Query, dataset: Dataset<'a>) -> Result<Results<'a>> {
    let (planned, variables, template) = plan_query(query, dataset, false)?;
    Ok(match query {
        Query::Select { .. } => Results::Solutions(Solutions {
            variables,
            source: Source::Query(planned),
        }),
        Query::Ask { .. } => Results::Boolean(matches!(
            planned.run(&planned.context(), &mut |_| Err(Stop::Enough))?,
            ControlFlow::Break(())
        )),
        Query::Construct {
            template: triples,
            pattern,
            ..
        } => Results::Graph(Triples {
            planned,
            template,
            may_repeat: !copies_one_pattern(triples, pattern),
        }),
        Query::Describe { .. } => Results::Graph(Triples {
            planned,
            template,
            may_repeat: false,
        }),
    })
}

/// Runs a query, and returns its plan with the rows and the time of each step.
pub fn explain(query: &Query, dataset: Dataset<'_>) -> Result<Solutions<'static>> {
    let (planned, ..) = plan_query(query, dataset, true)?;
    let (context, is_ask) = (planned.context(), matches!(query, Query::Ask { .. }));
    let _ = planned.run(&context, &mut |_| {
        if is_ask { Err(Stop::Enough) } else { Ok(()) }
    })?;
    let (variables, rows) = crate::explain::table(&context, &planned.plan);
    Ok(Solutions {
        variables,
        source: Source::Rows(rows),
    })
}

/// Returns the changes that a `DELETE … INSERT … WHERE` makes.
pub fn delete_insert(
    (delete, insert): (&[GroundQuadPattern], &[QuadPattern]),
    pattern: &GraphPattern,
    base: Option<&Iri<String>>,
    dataset: Dataset<'_>,
) -> Result<QuadChanges> {
    let (mut template, mut changes) = (Template::default(), QuadChanges::default());
    delete
        .iter()
        .for_each(|quad| template.add_ground_quad(quad.clone()));
    insert
        .iter()
        .for_each(|quad| template.add_quad(quad.clone()));
    let planned = Planned::new(
        dataset,
        pattern,
        base,
        &template.variables,
        need_of(&template),
        false,
    )?;
    planned.each_row(|row| {
        for (number, quad) in template.fill(&row).enumerate() {
            budget::tick()?;
            if number < delete.len() {
                &mut changes.deleted
            } else {
                &mut changes.inserted
            }
            .extend(quad);
        }
        Ok::<_, QueryError>(ControlFlow::Continue(()))
    })?;
    Ok(changes)
}

/// Visits the triples of the default graph or, `with_names`, those of each listed graph.
pub fn for_each_quad<E: From<QueryError>>(
    dataset: Dataset<'_>,
    with_names: bool,
    mut visit: impl FnMut(Quad) -> Result<(), E>,
) -> Result<(), E> {
    let [subject, predicate, object, graph] = ["s", "p", "o", "g"].map(Variable::new_unchecked);
    let (subject, predicate, object) = (
        subject.into(),
        NamedNodePattern::from(predicate),
        object.into(),
    );
    let triple = TriplePattern {
        subject,
        predicate,
        object,
    };
    let mut pattern = GraphPattern::Bgp {
        patterns: vec![triple.clone()],
    };
    let mut graph_name = GraphNamePattern::DefaultGraph;
    if with_names {
        graph_name = graph.clone().into();
        pattern = GraphPattern::Graph {
            name: graph.into(),
            inner: Box::new(pattern),
        };
    }
    // Under a slice, the order is the same in every run.
    let (pattern, mut template) = (
        GraphPattern::Slice {
            inner: Box::new(pattern),
            start: 0,
            length: None,
        },
        Template::default(),
    );
    template.add_quad(QuadPattern {
        subject: triple.subject,
        predicate: triple.predicate,
        object: triple.object,
        graph_name,
    });
    let planned = Planned::new(
        dataset,
        &pattern,
        None,
        &template.variables,
        Need::All,
        false,
    )?;
    planned.each_row(|row| {
        template
            .fill(&row)
            .flatten()
            .try_for_each(&mut visit)
            .map(ControlFlow::Continue)
    })
}

fn plan_query<'a>(
    query: &Query,
    dataset: Dataset<'a>,
    is_explained: bool,
) -> Result<(Box<Planned<'a>>, Vec<Variable>, Option<Template>)> {
    let (Query::Select {
        pattern, base_iri, ..
    }
    | Query::Construct {
        pattern, base_iri, ..
    }
    | Query::Describe {
        pattern, base_iri, ..
    }
    | Query::Ask {
        pattern, base_iri, ..
    }) = query;
    let (variables, need, template) = match query {
        Query::Select { .. } => (projection(pattern), Need::All, None),
        Query::Describe { .. } => (projection(pattern), Need::Distinct, None),
        Query::Ask { .. } => (Vec::new(), Need::Any, None),
        Query::Construct {
            template: triples, ..
        } => {
            let mut template = Template::default();
            triples
                .iter()
                .for_each(|triple| template.add_triple(triple));
            (
                template.variables.clone(),
                need_of(&template),
                Some(template),
            )
        }
    };
    Ok((
        Planned::new(
            dataset,
            pattern,
            base_iri.as_ref(),
            &variables,
            need,
            is_explained,
        )?,
        variables,
        template,
    ))
}

fn need_of(template: &Template) -> Need {
    if template.has_blank_nodes() {
        Need::All
    } else {
        Need::Distinct
    }
}

fn projection(pattern: &GraphPattern) -> Vec<Variable> {
    match pattern {
        GraphPattern::Project { variables, .. } => variables.clone(),
        GraphPattern::Slice { inner, .. }
        | GraphPattern::Distinct { inner }
        | GraphPattern::Reduced { inner } => projection(inner),
        other => crate::parse::walk::in_scope(other).into_iter().collect(),
    }
}

/// Returns whether a `CONSTRUCT` gives back the matches of one triple pattern, which are distinct.
fn copies_one_pattern(template: &[TriplePattern], pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Project { inner, .. }
        | GraphPattern::Slice { inner, .. }
        | GraphPattern::Filter { inner, .. } => copies_one_pattern(template, inner),
        GraphPattern::Bgp { patterns } => patterns.len() == 1 && patterns == template,
        _ => false,
    }
}

impl<'a> Planned<'a> {
    fn new(
        dataset: Dataset<'a>,
        pattern: &GraphPattern,
        base: Option<&Iri<String>>,
        outputs: &[Variable],
        need: Need,
        is_explained: bool,
    ) -> Result<Box<Self>> {
        let locals = LocalTerms::default();
        let plan = Plan::new(
            &Context::new(dataset.snapshot, &dataset.graphs, &locals).explained(is_explained),
            pattern,
            base,
            outputs,
            need,
        )?;
        Ok(Box::new(Self {
            dataset,
            locals,
            plan,
            is_explained,
        }))
    }

    fn context(&self) -> Context<'_> {
        Context::new(self.dataset.snapshot, &self.dataset.graphs, &self.locals)
            .explained(self.is_explained)
    }

    /// Returns whether the sink stopped the query.
    fn run(&self, context: &Context<'_>, sink: Sink<'_>) -> Result<ControlFlow<()>> {
        let flow = context.stream(&self.plan.pipeline, Batch::of_len(1), sink);
        let outcome = if flow.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        };
        finished(flow).and(context.terms.check()).map(|()| outcome)
    }

    fn each_row<E: From<QueryError>>(
        &self,
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let (context, mut failure) = (self.context(), None);
        let _ = self.run(&context, &mut |batch| {
            let columns = batch.columns_of(&self.plan.outputs);
            (0..batch.len).try_for_each(|row| {
                let terms = columns
                    .iter()
                    .zip(0..)
                    .map(|(ids, lane)| context.terms.term(ids[row], lane))
                    .collect();
                budget::tick()?;
                context.terms.check()?;
                as_flow(visit(terms), &mut failure)
            })
        })?;
        failure.map_or(Ok(()), Err)
    }
}

/// Stops the query if the visitor has failed or has had enough.
fn as_flow<E>(outcome: Result<ControlFlow<()>, E>, failure: &mut Option<E>) -> Flow {
    match outcome.map_err(|error| *failure = Some(error)) {
        Ok(ControlFlow::Continue(())) => Ok(()),
        _ => Err(Stop::Enough),
    }
}

impl Solutions<'_> {
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn for_each<E: From<QueryError>>(
        self,
        mut visit: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        self.until_break(|row| visit(row).map(ControlFlow::Continue))
    }

    pub fn until_break<E: From<QueryError>>(
        self,
        mut visit: impl FnMut(Row) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        match self.source {
            Source::Query(planned) => planned.each_row(visit),
            Source::Rows(rows) => {
                let mut failure = None;
                finished(
                    rows.into_iter()
                        .try_for_each(|row| as_flow(visit(row), &mut failure)),
                )?;
                failure.map_or(Ok(()), Err)
            }
        }
    }
}

impl Triples<'_> {
    pub fn for_each<E: From<QueryError>>(
        self,
        mut visit: impl FnMut(Triple) -> Result<(), E>,
    ) -> Result<(), E> {
        self.until_break(|triple| visit(triple).map(ControlFlow::Continue))
    }

    pub fn until_break<E: From<QueryError>>(
        self,
        mut visit: impl FnMut(Triple) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let Some(template) = &self.template else {
            return self.describe(visit);
        };
        let capacity = budget::memory_limit().map_or(u64::MAX, |limit| {
            limit / SEEN_MEMORY_DIVISOR / SEEN_TRIPLE_BYTES
        });
        // With a random key, no one can craft a triple that hides another.
        let (hasher, mut seen, mut bytes) = (
            SipHasher13::new_with_keys(fastrand::u64(..), fastrand::u64(..)),
            FxHashSet::default(),
            Vec::new(),
        );
        let mut is_new = |triple: &Triple| {
            if seen.len() as u64 >= capacity {
                seen.clear();
            }
            bytes.clear();
            for term in terms::parts(triple.as_ref()) {
                terms::encode(term, &mut bytes);
                bytes.extend(bytes.len().to_le_bytes());
            }
            seen.insert(hasher.hash(&bytes).as_u128())
        };
        self.planned.each_row(|row| {
            for triple in template.fill(&row).flatten().map(Triple::from) {
                budget::tick().map_err(QueryError::from)?;
                if (!self.may_repeat || is_new(&triple)) && visit(triple)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Visits the triples about each resource found, and about the blank nodes that those lead to.
    fn describe<E: From<QueryError>>(
        &self,
        mut visit: impl FnMut(Triple) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let (planned, context, mut failure) = (&self.planned, self.planned.context(), None);
        let (graphs, mut seen) = (&context.graphs.default, FxHashSet::default());
        let _ = planned.run(&context, &mut |batch| {
            let found = planned
                .plan
                .outputs
                .iter()
                .flat_map(|var| batch.column(*var).unwrap_or_default());
            let mut subjects = Vec::from_iter(
                found
                    .filter(|id| **id != UNBOUND)
                    .map(|id| context.terms.canonical(*id)),
            );
            subjects.reverse();
            while let Some(subject) = subjects.pop() {
                let Some(snapshot) = context.terms.snapshot.filter(|_| seen.insert(subject)) else {
                    continue;
                };
                for quad in snapshot.quads(graphs, [Some(subject), None, None], 3)? {
                    let terms = quad?.terms;
                    subjects
                        .extend(Some(terms[2]).filter(|object| ids::kind(*object) == Kind::Blank));
                    budget::tick()?;
                    as_flow(visit(snapshot.triple(terms)?), &mut failure)?;
                }
            }
            Ok(())
        })?;
        failure.map_or(Ok(()), Err)
    }
}
