//! Judges a table's cell by its text. A column has one type, so a single stray cell makes all the others text,
//! and it is the stray one that a report must name.

use std::cmp::Ordering;

use oxrdf::{LiteralRef, NamedNodeRef};
use valise_query::compare_terms;
use valise_rdf::lint::is_ill_typed;
use valise_rdf::terms;
use valise_rdf::vocab::XSD_NAMESPACE;

use super::constraint::TermTest;
use crate::graph::{Id, Terms};

/// Returns whether the cell passes when its text is read as the datatype that the test expects.
pub fn passes(test: &TermTest<'_>, terms: &Terms, cell: Id) -> bool {
    let compare = |other: &Id| {
        let mut read = Vec::new();
        terms::encode(
            read_as(terms, cell, terms.literal(*other)?.1)?.into(),
            &mut read,
        );
        compare_terms(&read, terms.encoded(*other))
    };
    match test {
        TermTest::Datatype(wanted) => terms
            .iri(*wanted)
            .and_then(|wanted| read_as(terms, cell, wanted))
            .is_some(),
        TermTest::Bound(limit, side, is_inclusive) => {
            compare(limit).is_some_and(|order| order == *side || (*is_inclusive && order.is_eq()))
        }
        TermTest::In(choices) => choices
            .iter()
            .any(|choice| compare(choice) == Some(Ordering::Equal)),
        _ => false,
    }
}

fn read_as<'a>(terms: &'a Terms, cell: Id, datatype: &'a str) -> Option<LiteralRef<'a>> {
    let read = LiteralRef::new_typed_literal(
        terms.literal(cell)?.0,
        NamedNodeRef::new_unchecked(datatype),
    );
    (datatype.starts_with(XSD_NAMESPACE) && !is_ill_typed(read)).then_some(read)
}
