//! Fills in the templates of `CONSTRUCT`, `DELETE` and `INSERT`.

use oxrdf::{BlankNode, GraphName, Quad, Term, Triple, Variable};
use rustc_hash::FxHashMap;
use spargebra::term::{
    GraphNamePattern, GroundQuadPattern, GroundTermPattern, QuadPattern, TermPattern, TriplePattern,
};

/// What one operation of an update does. The deletions come first.
#[derive(Default)]
pub struct QuadChanges {
    pub deleted: Vec<Quad>,
    pub inserted: Vec<Quad>,
}

#[derive(Default)]
pub struct Template {
    quads: Vec<(Part, Option<Part>)>,
    /// The variables that a solution must have, in this order.
    pub variables: Vec<Variable>,
    columns: FxHashMap<Variable, usize>,
    blank_nodes: FxHashMap<BlankNode, usize>,
}

enum Part {
    Constant(Term),
    Column(usize),
    /// A blank node that is new in each solution.
    Fresh(usize),
    Triple(Box<[Part; 3]>),
}

impl Template {
    pub fn add_triple(&mut self, triple: &TriplePattern) {
        let triple = self.triple(triple);
        self.quads.push((triple, None));
    }

    pub fn add_quad(
        &mut self,
        QuadPattern {
            subject,
            predicate,
            object,
            graph_name,
        }: QuadPattern,
    ) {
        let triple = self.triple(&TriplePattern {
            subject,
            predicate,
            object,
        });
        let graph = match graph_name {
            GraphNamePattern::NamedNode(name) => Some(self.part(&name.into())),
            GraphNamePattern::Variable(name) => Some(self.part(&name.into())),
            GraphNamePattern::DefaultGraph => None,
        };
        self.quads.push((triple, graph));
    }

    pub fn add_ground_quad(
        &mut self,
        GroundQuadPattern {
            subject,
            predicate,
            object,
            graph_name,
        }: GroundQuadPattern,
    ) {
        self.add_quad(QuadPattern {
            subject: term_pattern(subject),
            predicate,
            object: term_pattern(object),
            graph_name,
        });
    }

    /// Returns whether each solution makes new blank nodes.
    pub fn has_blank_nodes(&self) -> bool {
        !self.blank_nodes.is_empty()
    }

    /// Returns each quad of the template, or `None` where the solution does not make a valid one.
    pub fn fill(&self, solution: &[Option<Term>]) -> impl Iterator<Item = Option<Quad>> {
        let fresh = Vec::from_iter(self.blank_nodes.iter().map(|_| BlankNode::default()));
        self.quads.iter().map(move |(triple, graph)| {
            let graph = match graph.as_ref().map(|graph| graph.fill(solution, &fresh)) {
                Some(Some(Term::NamedNode(name))) => name.into(),
                Some(_) => return None,
                None => GraphName::DefaultGraph,
            };
            match triple.fill(solution, &fresh)? {
                Term::Triple(triple) => Some(triple.in_graph(graph)),
                _ => None,
            }
        })
    }

    fn triple(&mut self, triple: &TriplePattern) -> Part {
        Part::Triple(Box::new(
            [
                &triple.subject,
                &triple.predicate.clone().into(),
                &triple.object,
            ]
            .map(|term| self.part(term)),
        ))
    }

    fn part(&mut self, term: &TermPattern) -> Part {
        match term {
            TermPattern::NamedNode(iri) => Part::Constant(iri.clone().into()),
            TermPattern::Literal(literal) => Part::Constant(literal.clone().into()),
            TermPattern::Triple(triple) => self.triple(triple),
            TermPattern::BlankNode(node) => {
                let next = self.blank_nodes.len();
                Part::Fresh(*self.blank_nodes.entry(node.clone()).or_insert(next))
            }
            TermPattern::Variable(variable) => {
                Part::Column(*self.columns.entry(variable.clone()).or_insert_with(|| {
                    self.variables.push(variable.clone());
                    self.variables.len() - 1
                }))
            }
        }
    }
}

impl Part {
    fn fill(&self, solution: &[Option<Term>], fresh: &[BlankNode]) -> Option<Term> {
        match self {
            Self::Constant(term) => Some(term.clone()),
            Self::Column(column) => solution[*column].clone(),
            Self::Fresh(number) => Some(fresh[*number].clone().into()),
            Self::Triple(parts) => {
                let [subject, predicate, object] =
                    parts.each_ref().map(|part| part.fill(solution, fresh));
                Triple::from_terms(subject?, predicate?, object?)
                    .ok()
                    .map(Term::from)
            }
        }
    }
}

fn term_pattern(term: GroundTermPattern) -> TermPattern {
    match term {
        GroundTermPattern::NamedNode(iri) => iri.into(),
        GroundTermPattern::Literal(literal) => literal.into(),
        GroundTermPattern::Variable(variable) => variable.into(),
        GroundTermPattern::Triple(triple) => TriplePattern {
            subject: term_pattern(triple.subject),
            predicate: triple.predicate,
            object: term_pattern(triple.object),
        }
        .into(),
    }
}
