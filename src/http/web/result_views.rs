//! The views of a query's rows beside the table: a bar chart, and thumbnails of the files in them.

use std::collections::BTreeSet;

use oxrdf::Term;
use oxrdf::vocab::xsd;
use valise_indexer::search::FileType;
use valise_ingest::registry::thumbnails;
use valise_rdf::vocab::XSD_NAMESPACE;

use super::card::Card;
use super::links::{Link, Links};
use crate::sparql::Table;

/// The bars of one column of numbers.
pub struct Chart {
    pub column: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub labels: Vec<Link>,
    pub value: String,
    /// Where it starts and how long it is, in percent of the chart's width.
    pub start: f64,
    pub length: f64,
}

/// Returns a chart for each column of numbers. The other columns are the labels, or else the first is.
pub fn charts(table: &Table, links: &Links) -> Vec<Chart> {
    let is_numeric = |column: &usize| {
        let mut cells = table
            .rows
            .iter()
            .filter_map(|row| row[*column].as_ref())
            .peekable();
        cells.peek().is_some() && cells.all(|cell| number(cell).is_some())
    };
    let (mut numeric, mut labels): (Vec<_>, Vec<_>) =
        (0..table.columns.len()).partition(is_numeric);
    if labels.is_empty() && !numeric.is_empty() {
        labels.push(numeric.remove(0));
    }
    let chart = |column: usize| {
        let value = |row: &[Option<Term>]| row[column].as_ref().and_then(number).unwrap_or(0.0);
        let (low, high) = table.rows.iter().fold((0_f64, 0_f64), |(low, high), row| {
            (low.min(value(row)), high.max(value(row)))
        });
        let percent =
            |amount: f64| (10_000.0 * amount / (high - low).max(f64::MIN_POSITIVE)).round() / 100.0;
        let bars = table.rows.iter().map(|row| Bar {
            labels: labels
                .iter()
                .filter_map(|label| Some(links.term(row[*label].as_ref()?)))
                .collect(),
            value: row[column]
                .as_ref()
                .map(|term| links.term(term).text)
                .unwrap_or_default(),
            start: percent(value(row).min(0.0) - low),
            length: percent(value(row).abs()),
        });
        Chart {
            column: table.columns[column].clone(),
            bars: bars.collect(),
        }
    };
    numeric.into_iter().map(chart).collect()
}

/// Returns the files that any cell names, each once.
pub fn files(table: &Table, links: &Links) -> Vec<Card> {
    let mut seen = BTreeSet::new();
    let card = |cell: &Term| {
        let Term::NamedNode(iri) = cell else {
            return None;
        };
        let (path, _) = links
            .resource(iri.as_str())
            .filter(|(path, is_folder)| !is_folder && seen.insert(path.clone()))?;
        let media_type = valise_extractors::media_type(path.name(), None);
        Some(Card {
            kind: FileType::of(&media_type)
                .next()
                .map_or("", |kind| kind.name),
            thumbnail: thumbnails::check(&media_type)
                .is_ok()
                .then(|| links.path(&path, false) + "?thumbnail"),
            ..Card::bare(links, &path, false)
        })
    };
    table
        .rows
        .iter()
        .flatten()
        .flatten()
        .filter_map(card)
        .collect()
}

fn number(term: &Term) -> Option<f64> {
    let Term::Literal(literal) = term else {
        return None;
    };
    let is_numeric = literal.datatype().as_str().starts_with(XSD_NAMESPACE)
        && ![xsd::STRING, xsd::G_YEAR, xsd::BOOLEAN].contains(&literal.datatype());
    literal
        .value()
        .parse()
        .ok()
        .filter(|number: &f64| is_numeric && number.is_finite())
}
