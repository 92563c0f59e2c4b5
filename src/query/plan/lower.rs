//! Turns the parser's algebra into blocks.

use std::cell::LazyCell;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use oxiri::Iri;
use oxrdf::{Term, Variable};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, GraphPattern, OrderExpression,
};
use spargebra::term::NamedNodePattern;
use valise_store::quads::ids::UNBOUND;
use valise_system::budget;

use super::block::{
    ActiveGraph, Aggregate, AggregateKind, AtomKind, Block, Modifier, ModifierKind, Operation,
    SortKey,
};
use super::ontology::Ontology;
use super::variables::Variables;
use crate::batch::{Batch, Var};
use crate::context::Context;
use crate::expression::Expr;
use crate::functions::{self, Value};
use crate::parse::walk;
use crate::terms::Identity;
use crate::{QueryError, Result};

pub struct Lowering<'c, 'a> {
    pub context: &'c Context<'a>,
    pub variables: Variables,
    pub graph: ActiveGraph,
    pub ontology: Option<Rc<Ontology>>,
    pub base: Option<Arc<Iri<String>>>,
    pub now: LazyCell<Value<'static>>,
    /// The modifiers that the expressions compiled so far need before them.
    pub hoisted: Vec<Modifier>,
    /// The variable that identifies a solution for `BNODE("text")`, throughout a series of `BIND`s.
    pub solution: Option<Var>,
}

impl<'c, 'a> Lowering<'c, 'a> {
    pub fn new(context: &'c Context<'a>, base: Option<&Iri<String>>) -> Result<Self> {
        let ontology = context
            .graphs
            .ontology
            .as_ref()
            .map(|graphs| Ontology::read(context, graphs));
        Ok(Self {
            context,
            ontology: ontology.transpose()?.map(Rc::new),
            variables: Variables::default(),
            graph: ActiveGraph {
                graphs: Arc::clone(&context.graphs.default),
                variable: None,
            },
            base: base.cloned().map(Arc::new),
            now: LazyCell::new(functions::now),
            hoisted: Vec::new(),
            solution: None,
        })
    }

    pub fn pattern(&mut self, pattern: &GraphPattern) -> Result<Block> {
        budget::tick()?;
        let block = match pattern {
            GraphPattern::Bgp { patterns } => patterns
                .iter()
                .try_fold(Block::default(), |block, triple| self.triple(block, triple))?,
            GraphPattern::Path {
                subject,
                path,
                object,
            } => self.path_between(subject, path, object)?,
            GraphPattern::Join { left, right } => self.pattern(left)?.join(self.pattern(right)?),
            GraphPattern::Union { .. } => self.union(pattern)?,
            GraphPattern::LeftJoin {
                left,
                right,
                expression,
            } => {
                let (left, right) = (self.pattern(left)?, self.pattern(right)?);
                let conditions = expression
                    .as_ref()
                    .map(|condition| self.conditions(condition))
                    .transpose()?;
                self.modified(
                    left,
                    [
                        ModifierKind::Optional(Box::new(right), conditions.unwrap_or_default())
                            .into(),
                    ],
                )
            }
            GraphPattern::Lateral { left, right } => {
                let (left, right) = (self.pattern(left)?, self.pattern(right)?);
                self.modified(left, [ModifierKind::Lateral(Box::new(right)).into()])
            }
            GraphPattern::Minus { left, right } => self.minus(left, right)?,
            GraphPattern::Filter { expr, inner } => {
                let (inner, conditions) = (self.pattern(inner)?, self.conditions(expr)?);
                self.modified(inner, conditions)
            }
            GraphPattern::Extend {
                inner,
                variable,
                expression,
            } => {
                let var = self.variables.named(variable.as_str());
                // An aggregate binds its column directly, so that the planner can join on it.
                if let Expression::Variable(result) = expression
                    && is_aggregate_in(result, inner)
                    && self.variables.define(result.as_str(), var) == var
                {
                    return self.pattern(inner);
                }
                let (inner, var) = (
                    self.pattern(inner)?,
                    self.variables.binding(variable.as_str()),
                );
                return self.bind(inner, var, expression);
            }
            GraphPattern::Graph { name, inner } => self.in_graph(name, inner)?,
            GraphPattern::Values {
                variables,
                bindings,
            } => {
                let rows = bindings
                    .iter()
                    .map(|row| row.iter().map(|term| term.clone().map(Term::from)));
                self.values(variables, rows)?
            }
            GraphPattern::Service { name, .. } => self.service(name)?,
            GraphPattern::Project { inner, variables } => {
                self.variables.enter(variables);
                let block = self.pattern(inner)?;
                self.variables.leave();
                block
            }
            GraphPattern::Reduced { inner } | GraphPattern::Distinct { inner } => {
                self.distinct(inner)?
            }
            GraphPattern::OrderBy { inner, expression } => self.sort(inner, expression)?,
            GraphPattern::Slice {
                inner,
                start,
                length,
            } => {
                let mut inner = self.pattern(inner)?;
                if let Some((_, Operation::Sort { limit, .. })) = inner.as_subquery() {
                    *limit = length.map(|length| start.saturating_add(length));
                }
                inner.subquery(Operation::Slice {
                    start: *start,
                    length: *length,
                })
            }
            GraphPattern::Group {
                inner,
                variables,
                aggregates,
            } => self.group(inner, variables, aggregates)?,
        };
        self.solution = None;
        Ok(self.for_each_graph(block))
    }

    /// Within `GRAPH ?g`, makes a subquery run once for each graph.
    fn for_each_graph(&self, mut block: Block) -> Block {
        match self.graph.variable {
            Some(graph) if block.as_subquery().is_some() => {
                block.uses.mentioned.insert(graph);
                block.atoms[0].uses.mentioned.insert(graph);
                self.modified(
                    Block::default(),
                    [ModifierKind::Lateral(Box::new(block)).into()],
                )
            }
            _ => block,
        }
    }

    pub fn modified(
        &self,
        mut block: Block,
        modifiers: impl IntoIterator<Item = Modifier>,
    ) -> Block {
        for modifier in modifiers {
            if self
                .graph
                .variable
                .is_some_and(|graph| modifier.reads.contains(&graph))
            {
                block = self.binding_graph(block);
            }
            block.modify(modifier);
        }
        block
    }

    /// Within `GRAPH ?g`, makes every solution belong to a graph.
    fn binding_graph(&self, mut block: Block) -> Block {
        if let Some(graph) = self
            .graph
            .variable
            .filter(|graph| !block.uses.certain.contains(graph))
        {
            block.push(AtomKind::Graphs(graph).into());
        }
        block
    }

    fn union(&mut self, mut pattern: &GraphPattern) -> Result<Block> {
        let mut branches = Vec::new();
        while let GraphPattern::Union { left, right } = pattern {
            branches.push(&**right);
            pattern = left;
        }
        branches.push(pattern);
        let branches = branches
            .into_iter()
            .rev()
            .map(|branch| self.pattern(branch));
        Ok(Block::union(branches.collect::<Result<Vec<_>>>()?))
    }

    fn minus(&mut self, left: &GraphPattern, right: &GraphPattern) -> Result<Block> {
        let (left, right, graph) = (
            self.pattern(left)?,
            self.pattern(right)?,
            self.graph.variable,
        );
        let mut minus = Modifier::from(ModifierKind::Minus(
            Box::new(self.binding_graph(right)),
            graph,
        ));
        minus
            .reads
            .retain(|var| left.uses.possible.contains(var) || Some(*var) == graph);
        let shares_any = minus.reads.iter().any(|var| Some(*var) != graph);
        Ok(self.modified(left, shares_any.then_some(minus)))
    }

    fn bind(&mut self, inner: Block, var: Var, expression: &Expression) -> Result<Block> {
        let expr = self.expression(expression)?;
        let mut modifiers = mem::take(&mut self.hoisted);
        // As a table, a constant can start a join.
        if let Expr::Constant(id, Some(_)) = expr {
            return Ok(inner.join(AtomKind::Values(Batch::of_len(1).with(var, vec![id])).into()));
        }
        modifiers.push(self.written_as(ModifierKind::Bind(var, expr), expression));
        Ok(self.modified(inner, modifiers))
    }

    fn in_graph(&mut self, name: &NamedNodePattern, inner: &GraphPattern) -> Result<Block> {
        let graphs = self.context.graphs;
        let active = match name {
            NamedNodePattern::Variable(_) => ActiveGraph {
                graphs: Arc::clone(&graphs.listed),
                variable: Some(self.variables.hidden()),
            },
            NamedNodePattern::NamedNode(name) => {
                let listed = || self.context.graphs_named(name.as_str()).map(Arc::new);
                ActiveGraph {
                    graphs: graphs
                        .constants
                        .get(name.as_str())
                        .cloned()
                        .map_or_else(listed, Ok)?,
                    variable: None,
                }
            }
        };
        let outer = mem::replace(&mut self.graph, active);
        let block = self.pattern(inner)?;
        let block = self.binding_graph(block);
        let active = mem::replace(&mut self.graph, outer);
        Ok(match (name, active.variable) {
            (NamedNodePattern::Variable(name), Some(hidden)) => {
                block.join(AtomKind::Alias(hidden, self.variables.binding(name.as_str())).into())
            }
            _ if self.context.any_has_triples(&active.graphs)? => block,
            _ => block.join(AtomKind::Values(Batch::default()).into()),
        })
    }

    fn values<Row>(
        &mut self,
        variables: &[Variable],
        rows: impl Iterator<Item = Row>,
    ) -> Result<Block>
    where
        Row: Iterator<Item = Option<Term>>,
    {
        let (mut columns, mut batch) = (vec![Vec::new(); variables.len()], Batch::default());
        for row in rows {
            budget::tick()?;
            let ids = row.map(|term| {
                term.map_or(UNBOUND, |term| self.context.terms.id_of_term(term.as_ref()))
            });
            columns
                .iter_mut()
                .zip(ids)
                .for_each(|(column, id)| column.push(id));
            batch.len += 1;
        }
        for (variable, ids) in variables.iter().zip(columns) {
            batch.set(self.variables.binding(variable.as_str()), ids);
        }
        Ok(AtomKind::Values(batch).into())
    }

    fn service(&mut self, name: &NamedNodePattern) -> Result<Block> {
        let table = match name {
            NamedNodePattern::NamedNode(name) => self.context.graphs.services.get(name),
            NamedNodePattern::Variable(_) => None,
        };
        let table = table
            .ok_or_else(|| QueryError::Invalid(format!("SERVICE {name} cannot be used here")))?;
        self.values(
            &table.columns,
            table.rows.iter().map(|row| row.iter().cloned()),
        )
    }

    fn distinct(&mut self, inner: &GraphPattern) -> Result<Block> {
        let (mut block, variables) = (self.pattern(inner)?, self.in_scope(inner));
        match block.as_subquery() {
            // Sorting fewer solutions is faster, and lets a limit apply to the sort.
            Some((input, Operation::Sort { keys, limit: None }))
                if keys.iter().all(|key| variables.contains(&key.variable)) =>
            {
                let sort = Operation::Sort {
                    keys: mem::take(keys),
                    limit: None,
                };
                Ok(mem::take(input)
                    .subquery(Operation::Distinct(variables))
                    .subquery(sort))
            }
            _ => Ok(block.subquery(Operation::Distinct(variables))),
        }
    }

    fn sort(&mut self, inner: &GraphPattern, order: &[OrderExpression]) -> Result<Block> {
        let (mut block, mut keys) = (self.pattern(inner)?, Vec::new());
        for key in order {
            let (OrderExpression::Asc(expression) | OrderExpression::Desc(expression)) = key;
            let variable = match expression {
                Expression::Variable(variable) => self.variables.named(variable.as_str()),
                _ => {
                    let hidden = self.variables.hidden();
                    block = self.bind(block, hidden, expression)?;
                    hidden
                }
            };
            keys.push(SortKey {
                variable,
                is_descending: matches!(key, OrderExpression::Desc(_)),
            });
        }
        Ok(block.subquery(Operation::Sort { keys, limit: None }))
    }

    fn group(
        &mut self,
        inner: &GraphPattern,
        keys: &[Variable],
        aggregates: &[(Variable, AggregateExpression)],
    ) -> Result<Block> {
        let outputs = Vec::from_iter(
            aggregates
                .iter()
                .map(|(name, _)| self.variables.binding(name.as_str())),
        );
        self.variables.enter(keys);
        let block = self.pattern(inner)?;
        let aggregates = (aggregates.iter().zip(outputs))
            .map(|((_, aggregate), output)| self.aggregate(output, aggregate, inner));
        let aggregates = aggregates.collect::<Result<_>>()?;
        let mut keys = Vec::from_iter(keys.iter().map(|key| self.variables.named(key.as_str())));
        keys.sort_unstable();
        keys.dedup();
        self.variables.leave();
        let hoisted = mem::take(&mut self.hoisted);
        Ok(self
            .modified(block, hoisted)
            .subquery(Operation::Group(keys, aggregates)))
    }

    fn aggregate(
        &mut self,
        variable: Var,
        aggregate: &AggregateExpression,
        inner: &GraphPattern,
    ) -> Result<Aggregate> {
        let (function, arguments, is_distinct) = match aggregate {
            AggregateExpression::CountSolutions { distinct } => {
                let variables = if *distinct {
                    self.in_scope(inner)
                } else {
                    Vec::new()
                };
                (
                    AggregateKind::CountRows,
                    variables.into_iter().map(Expr::Variable).collect(),
                    *distinct,
                )
            }
            AggregateExpression::FunctionCall {
                name,
                expr,
                distinct,
            } => {
                let function = match name {
                    AggregateFunction::Count => AggregateKind::Count,
                    AggregateFunction::Sum => AggregateKind::Sum,
                    AggregateFunction::Avg => AggregateKind::Average,
                    AggregateFunction::Min => AggregateKind::Min,
                    AggregateFunction::Max => AggregateKind::Max,
                    AggregateFunction::Sample => AggregateKind::Sample,
                    AggregateFunction::GroupConcat { separator } => {
                        AggregateKind::Concat(separator.as_deref().unwrap_or(" ").to_owned())
                    }
                    AggregateFunction::Custom(name) => {
                        return Err(QueryError::Invalid(format!(
                            "the aggregate {name} is not supported"
                        )));
                    }
                };
                let is_distinct = *distinct && !function.ignores_duplicates();
                (function, vec![self.expression(expr)?], is_distinct)
            }
        };
        Ok(Aggregate {
            variable,
            function,
            arguments,
            is_distinct,
            identity: Identity::Private,
        })
    }

    fn in_scope(&mut self, pattern: &GraphPattern) -> Vec<Var> {
        let mut variables = Vec::from_iter(
            walk::in_scope(pattern)
                .iter()
                .map(|name| self.variables.named(name.as_str())),
        );
        variables.sort_unstable();
        variables
    }
}

fn is_aggregate_in(variable: &Variable, pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Extend { inner, .. } | GraphPattern::Filter { inner, .. } => {
            is_aggregate_in(variable, inner)
        }
        GraphPattern::Group { aggregates, .. } => {
            aggregates.iter().any(|(result, _)| result == variable)
        }
        _ => false,
    }
}

impl AggregateKind {
    pub fn ignores_duplicates(&self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::Sample)
    }
}
