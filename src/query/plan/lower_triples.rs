//! Turns triple patterns, paths and text searches into atoms.

use std::collections::BTreeSet;

use oxrdf::TermRef;
use spargebra::algebra::PropertyPathExpression as PathExpression;
use spargebra::term::{TermPattern, TriplePattern};
use valise_rdf::vocab::valise;
use valise_store::quads::{Access, GRAPH, GraphId, KeyOrder, OBJECT, SUBJECT};
use valise_system::budget;

use super::block::{AtomKind, Block, ModifierKind, Path, Scan, Slot};
use super::lower::Lowering;
use crate::batch::{Batch, Var};
use crate::expression::{Expr, Operator};
use crate::{QueryError, Result, TextSearch};

impl Lowering<'_, '_> {
    pub fn triple(&mut self, mut block: Block, triple: &TriplePattern) -> Result<Block> {
        budget::tick()?;
        if let Some(search) = TextSearch::of(triple)? {
            let subject = self.slot(&triple.subject, &mut block);
            block.push(AtomKind::Values(self.hits(&search, subject)?).into());
            return Ok(block);
        }
        let slots = self.slots(triple, &mut block);
        Ok(block.join(self.entailed(slots)?))
    }

    pub fn path_between(
        &mut self,
        subject: &TermPattern,
        path: &PathExpression,
        object: &TermPattern,
    ) -> Result<Block> {
        let mut block = Block::default();
        let ends = [subject, object].map(|end| self.slot(end, &mut block));
        Ok(block.join(self.path(ends, path)?))
    }

    fn slots(&mut self, triple: &TriplePattern, block: &mut Block) -> [Slot; 3] {
        [
            &triple.subject,
            &triple.predicate.clone().into(),
            &triple.object,
        ]
        .map(|term| self.slot(term, block))
    }

    /// Adds to `block` what it takes to match a triple term.
    fn slot(&mut self, term: &TermPattern, block: &mut Block) -> Slot {
        match term {
            TermPattern::NamedNode(iri) => self.constant_slot(iri.as_ref().into()),
            TermPattern::Literal(literal) => self.constant_slot(literal.as_ref().into()),
            TermPattern::Variable(variable) => {
                Slot::Variable(self.variables.binding(variable.as_str()))
            }
            TermPattern::BlankNode(node) => {
                Slot::Variable(self.variables.binding(&node.to_string()))
            }
            TermPattern::Triple(triple) => {
                let (parts, var) = (self.slots(triple, block), self.variables.hidden());
                block.push(AtomKind::TripleTerm(var, parts).into());
                Slot::Variable(var)
            }
        }
    }

    fn constant_slot(&self, term: TermRef<'_>) -> Slot {
        Slot::Constant(self.context.terms.id_of_term(term))
    }

    pub fn scan(&mut self, mut slots: [Slot; 3]) -> Block {
        let mut block = Block::default();
        for position in 1..3 {
            if let Some(var) = slots[position]
                .variable()
                .filter(|_| slots[..position].contains(&slots[position]))
            {
                let twin = self.variables.hidden();
                slots[position] = Slot::Variable(twin);
                block.push(AtomKind::Alias(var, twin).into());
            }
        }
        block.push(
            AtomKind::Scan(Scan {
                slots,
                graph: self.graph.clone(),
                ranges: None,
            })
            .into(),
        );
        block
    }

    fn path(&mut self, [from, to]: [Slot; 2], path: &PathExpression) -> Result<Block> {
        budget::tick()?;
        Ok(match path {
            PathExpression::NamedNode(property) => {
                self.entailed([from, self.constant_slot(property.as_ref().into()), to])?
            }
            PathExpression::Reverse(path) => self.path([to, from], path)?,
            PathExpression::Sequence(first, second) => {
                let middle = Slot::Variable(self.variables.hidden());
                self.path([from, middle], first)?
                    .join(self.path([middle, to], second)?)
            }
            PathExpression::Alternative(a, b) => {
                Block::union([self.path([from, to], a)?, self.path([from, to], b)?])
            }
            _ => {
                let edge_ends = [(); 2].map(|()| self.variables.hidden());
                let edge = self.edge(edge_ends.map(Slot::Variable), path)?;
                let path = Path {
                    ends: [from, to],
                    edge,
                    edge_ends,
                    nodes: may_be_empty(path).then(|| self.nodes()),
                    repeats: matches!(
                        path,
                        PathExpression::ZeroOrMore(_) | PathExpression::OneOrMore(_)
                    ),
                    graph: self.graph.variable,
                    text: if self.context.is_explained {
                        path.to_string()
                    } else {
                        String::new()
                    },
                };
                AtomKind::Path(Box::new(path)).into()
            }
        })
    }

    fn edge(&mut self, [from, to]: [Slot; 2], path: &PathExpression) -> Result<Block> {
        match path {
            PathExpression::ZeroOrMore(inner)
            | PathExpression::OneOrMore(inner)
            | PathExpression::ZeroOrOne(inner) => self.path([from, to], inner),
            PathExpression::NegatedPropertySet(properties) => {
                let property = self.variables.hidden();
                let mut iris = Vec::from_iter(
                    properties
                        .iter()
                        .map(|iri| self.context.terms.id_of_term(iri.as_ref().into())),
                );
                iris.sort_unstable();
                let is_listed = Expr::Apply(Operator::InIris(iris), vec![Expr::Variable(property)]);
                let mut block = self.entailed([from, Slot::Variable(property), to])?;
                block.modify(
                    ModifierKind::Filter(Expr::Apply(Operator::Not, vec![is_listed])).into(),
                );
                Ok(block)
            }
            _ => self.path([from, to], path),
        }
    }

    fn nodes(&mut self) -> (Block, Var) {
        let variables = [(); 3].map(|()| self.variables.hidden());
        let [node, property, other] = variables.map(Slot::Variable);
        (
            Block::union([
                self.scan([node, property, other]),
                self.scan([other, property, node]),
            ]),
            variables[0],
        )
    }

    /// Returns the hits of a search that occur in the active graph.
    fn hits(&self, search: &TextSearch, subject: Slot) -> Result<Batch> {
        let found = self
            .context
            .graphs
            .hits
            .iter()
            .find(|(known, _)| known == search);
        let Some(((_, hits), snapshot)) = found.zip(self.context.terms.snapshot) else {
            return Err(QueryError::Invalid(
                "a full-text search cannot be used here".to_owned(),
            ));
        };
        let status = self.context.terms.id_of_term(valise::STATUS.into());
        let (order, position, known) = if search.searches_files {
            (KeyOrder::Psog, SUBJECT, 2)
        } else {
            (KeyOrder::Ospg, OBJECT, 1)
        };
        let hits = hits
            .iter()
            .filter(|hit| subject.constant().is_none_or(|wanted| wanted == *hit));
        let keys = Vec::from_iter(hits.map(|hit| {
            if search.searches_files {
                [status, hit, 0]
            } else {
                [hit, 0, 0]
            }
        }));
        let depth = self.graph.variable.map_or(known, |_| 4);
        let mut scan = snapshot.lookup(
            &self.graph.graphs,
            &keys,
            known,
            Access {
                order,
                wanted: [true; 4],
                depth,
            },
        )?;
        let mut rows = BTreeSet::new();
        while let Some(matches) = scan.next_batch()? {
            for (hit, graph) in matches.columns[position]
                .iter()
                .zip(&matches.columns[GRAPH])
            {
                let name = self
                    .graph
                    .variable
                    .map(|_| self.context.graph_name(*graph as GraphId))
                    .transpose()?;
                rows.insert([*hit, name.unwrap_or_default()]);
            }
        }
        let mut batch = Batch::of_len(rows.len());
        for (column, var) in [subject.variable(), self.graph.variable]
            .into_iter()
            .enumerate()
        {
            var.into_iter()
                .for_each(|var| batch.set(var, rows.iter().map(|row| row[column]).collect()));
        }
        Ok(batch)
    }
}

fn may_be_empty(path: &PathExpression) -> bool {
    match path {
        PathExpression::ZeroOrMore(_) | PathExpression::ZeroOrOne(_) => true,
        PathExpression::NamedNode(_) | PathExpression::NegatedPropertySet(_) => false,
        PathExpression::Reverse(inner) | PathExpression::OneOrMore(inner) => may_be_empty(inner),
        PathExpression::Sequence(a, b) => may_be_empty(a) && may_be_empty(b),
        PathExpression::Alternative(a, b) => may_be_empty(a) || may_be_empty(b),
    }
}
