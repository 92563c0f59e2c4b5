//! The rows that a transaction has fetched ahead. They stay valid until it writes to their tables, since a reader has a
//! snapshot and a writer excludes all others.

use std::sync::Arc;

use tokio_postgres::Row;

use super::Value;

pub(super) struct Query {
    pub sql: String,
    pub values: Vec<Value<'static>>,
}

#[derive(Default)]
pub(super) struct Prefetched {
    /// The queries of a rehearsal, while one runs.
    pub wanted: Option<Vec<Query>>,
    pub answers: Vec<(Query, Arc<[Row]>)>,
}

impl Prefetched {
    /// Returns the rows of a query, unless it has to be run.
    pub fn answer(&mut self, sql: &str, values: &[Value<'_>]) -> Option<Arc<[Row]>> {
        let is_same = |query: &Query| query.sql == sql && query.values == values;
        if let Some((_, rows)) = self.answers.iter().find(|(query, _)| is_same(query)) {
            return Some(Arc::clone(rows));
        }
        let wanted = self.wanted.as_mut()?;
        if !wanted.iter().any(is_same) {
            wanted.push(Query {
                sql: sql.to_owned(),
                values: values.iter().map(Value::to_static).collect(),
            });
        }
        Some(Arc::default())
    }

    /// Forgets what a statement may change. A deletion can cascade to any table.
    pub fn invalidate(&mut self, statement: &str) {
        let rest = statement
            .strip_prefix("INSERT INTO ")
            .or(statement.strip_prefix("UPDATE "));
        match rest.and_then(|rest| rest.split([' ', '(', '\n']).next()) {
            Some(table) => self.answers.retain(|(query, _)| !query.sql.contains(table)),
            None => self.answers.clear(),
        }
    }
}
