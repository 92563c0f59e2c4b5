//! The query behind "Query this" on a file's page.

use std::collections::BTreeSet;
use std::fmt::Write;

use oxrdf::{Literal, NamedNode, Variable};
use valise_rdf::outcome::Column;

/// The query travels in a URL.
const MAX_COLUMNS: usize = 60;

/// Returns a query with a variable for each column of the first table, or else one for all triples.
pub fn sample_query(file: &NamedNode, columns: &[Column]) -> String {
    let Some(first) = columns.first() else {
        return format!(
            "SELECT ?subject ?property ?value\nFROM {file}\nWHERE {{ ?subject ?property ?value }}"
        );
    };
    let split = |column: &Column| {
        column
            .property
            .rfind(['#', '/', ':'])
            .map_or(0, |at| at + 1)
    };
    let namespace = &first.property[..split(first)];
    let (mut taken, mut selected, mut patterns) = (
        BTreeSet::from(["row".to_owned()]),
        String::new(),
        String::new(),
    );
    for column in columns
        .iter()
        .take_while(|column| column.sheet == first.sheet)
        .take(MAX_COLUMNS)
    {
        let words = column
            .name
            .split(|c: char| !c.is_alphanumeric() || Variable::new(c).is_err())
            .filter(|word| !word.is_empty());
        let mut variable = Vec::from_iter(words).join("_");
        while variable.is_empty() || !taken.insert(variable.clone()) {
            variable.push('_');
        }
        // A prefixed name cannot start or end with every character that a column's name can.
        let is_plain = |name: &&str| {
            !name.contains('~') && !name.starts_with(['-', '.']) && !name.ends_with('.')
        };
        let property = column
            .property
            .strip_prefix(namespace)
            .filter(is_plain)
            .map_or_else(
                || format!("<{}>", column.property),
                |name| format!(":{name}"),
            );
        write!(selected, " ?{variable}")
            .and(writeln!(
                patterns,
                "  OPTIONAL {{ ?row {property} ?{variable} }}"
            ))
            .unwrap_or_default();
    }
    let rows = match &first.sheet {
        Some(sheet) => format!("?row valise:inSheet {}", Literal::from(sheet.as_str())),
        None => "{ SELECT DISTINCT ?row { ?row ?column ?cell } }".to_owned(),
    };
    format!(
        "PREFIX : <{namespace}>\nSELECT{selected}\nFROM {file}\nWHERE {{\n  {rows}\n{patterns}}}"
    )
}
