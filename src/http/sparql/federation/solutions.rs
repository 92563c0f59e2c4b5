//! Passes the rows that endpoints returned to the evaluator.

use std::sync::Arc;

use oxiri::Iri;
use oxrdf::{NamedNode, Term, Variable};
use spareval::{DefaultServiceHandler, QueryEvaluationError, QuerySolutionIter};
use spargebra::algebra::GraphPattern;
use spargebra::term::TriplePattern;

pub type Row = Vec<Option<Term>>;

#[derive(Clone, Default)]
pub struct ServiceResults(Vec<Arc<Table>>);

struct Table {
    name: NamedNode,
    columns: Arc<[Variable]>,
    rows: Vec<Row>,
}

impl ServiceResults {
    /// Stores rows, and returns a pattern that reads them.
    pub(super) fn add(&mut self, columns: Vec<Variable>, rows: Vec<Row>) -> GraphPattern {
        // The leading space keeps this from clashing with any name in a query.
        let name = NamedNode::new_unchecked(format!(" service {}", self.0.len()));
        // This pattern is never run. It shows the optimiser which columns can be join keys.
        let (mut bound, mut perhaps_bound) = (Vec::new(), Vec::new());
        for (number, column) in columns.iter().enumerate() {
            let list = match rows.iter().all(|row| row[number].is_some()) {
                true => &mut bound,
                false => &mut perhaps_bound,
            };
            list.push(TriplePattern {
                subject: name.clone().into(),
                predicate: name.clone().into(),
                object: column.clone().into(),
            });
        }
        let shape = GraphPattern::LeftJoin {
            left: Box::new(GraphPattern::Bgp { patterns: bound }),
            right: Box::new(GraphPattern::Bgp {
                patterns: perhaps_bound,
            }),
            expression: None,
        };
        self.0.push(Arc::new(Table {
            name: name.clone(),
            columns: columns.into(),
            rows,
        }));
        GraphPattern::Service {
            name: name.into(),
            inner: Box::new(shape),
            silent: false,
        }
    }

    pub(super) fn has(&self, name: &NamedNode) -> bool {
        name.as_str().starts_with(' ') && self.0.iter().any(|table| table.name == *name)
    }
}

impl DefaultServiceHandler for ServiceResults {
    type Error = QueryEvaluationError;

    fn handle(
        &self,
        name: &NamedNode,
        _: &GraphPattern,
        _: Option<&Iri<String>>,
    ) -> Result<QuerySolutionIter<'static>, Self::Error> {
        let table = self.0.iter().find(|table| table.name == *name).cloned();
        let table = table.ok_or_else(|| QueryEvaluationError::UnsupportedService(name.clone()))?;
        let columns = Arc::clone(&table.columns);
        let rows = (0..table.rows.len()).map(move |index| Ok(table.rows[index].clone()));
        Ok(QuerySolutionIter::from_tuples(columns, rows))
    }
}
