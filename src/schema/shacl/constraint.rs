//! The constraints of SHACL Core, and the tests that need only one term.

use std::cmp::Ordering;

use oxrdf::{LiteralRef, NamedNodeRef};
use rustc_hash::FxHashSet;
use valise_query::{Regex, compare_terms};
use valise_rdf::lint::is_ill_typed;
use valise_rdf::outcome::counted;
use valise_rdf::terms::TermView;

use super::ShapeId;
use crate::graph::{Graph, Id};

const MAX_SHOWN_CHOICES: usize = 8;

pub enum Constraint<'a> {
    Term(TermTest<'a>),
    MinCount(usize),
    MaxCount(usize),
    UniqueLang,
    HasValue(Id),
    Equals(Id),
    Disjoint(Id),
    LessThan {
        property: Id,
        or_equal: bool,
    },
    /// The properties that are allowed.
    Closed(FxHashSet<Id>),
    Property(ShapeId),
    Logic(Logic, Vec<ShapeId>),
    /// A bound on the values that conform to `shape`, and to none of `siblings`.
    Qualified {
        shape: ShapeId,
        siblings: Vec<ShapeId>,
        count: usize,
        is_minimum: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Logic {
    Node,
    Not,
    And,
    Or,
    Xone,
}

pub enum TermTest<'a> {
    /// A class, and its subclasses in the data.
    Class(Id, FxHashSet<Id>),
    Datatype(Id),
    /// The name of a kind, such as `BlankNodeOrIRI`.
    NodeKind(&'a str),
    /// A limit, the side of it on which values must lie, and whether they may equal it.
    Bound(Id, Ordering, bool),
    MinLength(usize),
    MaxLength(usize),
    Pattern(Id, Box<Regex>),
    LanguageIn(Vec<&'a str>),
    /// The choices, sorted.
    In(Vec<Id>),
}

impl Constraint<'_> {
    /// Returns the shapes that it refers to.
    pub fn shapes(&self) -> Vec<ShapeId> {
        match self {
            Self::Property(shape) => vec![*shape],
            Self::Logic(_, shapes) => shapes.clone(),
            Self::Qualified {
                shape, siblings, ..
            } => [&[*shape], &siblings[..]].concat(),
            _ => Vec::new(),
        }
    }
}

impl TermTest<'_> {
    pub fn passes(&self, data: &Graph<'_>, value: Id) -> Result<bool, String> {
        let terms = data.terms;
        let text = || terms.iri(value).or_else(|| Some(terms.literal(value)?.0));
        let length = || Some(text()?.chars().count());
        Ok(match self {
            Self::Class(_, classes) => data.types(value).any(|class| classes.contains(&class)),
            Self::Datatype(wanted) => terms.literal(value).is_some_and(|(text, datatype)| {
                Some(datatype) == terms.iri(*wanted)
                    && !is_ill_typed(LiteralRef::new_typed_literal(
                        text,
                        NamedNodeRef::new_unchecked(datatype),
                    ))
            }),
            Self::NodeKind(kind) => kind.contains(match terms.view(value) {
                TermView::Iri(_) => "IRI",
                TermView::Blank(_) => "BlankNode",
                TermView::Triple(_) => "TripleTerm",
                _ => "Literal",
            }),
            Self::Bound(limit, side, is_inclusive) => {
                compare_terms(terms.encoded(value), terms.encoded(*limit))
                    .is_some_and(|order| order == *side || (*is_inclusive && order.is_eq()))
            }
            Self::MinLength(least) => length().is_some_and(|length| length >= *least),
            Self::MaxLength(most) => length().is_some_and(|length| length <= *most),
            Self::Pattern(_, regex) => text()
                .map_or(Ok(false), |text| regex.is_match(text))
                .map_err(|error| error.to_string())?,
            Self::LanguageIn(ranges) => {
                matches!(terms.view(value), TermView::Tagged { tag, .. } if ranges.iter().any(|range| is_in_range(tag, range)))
            }
            Self::In(choices) => choices.binary_search(&value).is_ok(),
        })
    }

    pub fn component(&self) -> &'static str {
        match self {
            Self::Class(..) => "Class",
            Self::Datatype(_) => "Datatype",
            Self::NodeKind(_) => "NodeKind",
            Self::Bound(_, Ordering::Less, true) => "MaxInclusive",
            Self::Bound(_, Ordering::Less, false) => "MaxExclusive",
            Self::Bound(_, _, true) => "MinInclusive",
            Self::Bound(_, _, false) => "MinExclusive",
            Self::MinLength(_) => "MinLength",
            Self::MaxLength(_) => "MaxLength",
            Self::Pattern(..) => "Pattern",
            Self::LanguageIn(_) => "LanguageIn",
            Self::In(_) => "In",
        }
    }

    /// Says what is wrong with a value that fails.
    pub fn problem(&self, data: &Graph<'_>, value: Id) -> String {
        let show = |id: &Id| data.terms.show(*id);
        match self {
            Self::Class(class, _) => format!("does not have the type {} in this file", show(class)),
            Self::Datatype(datatype)
                if data.terms.literal(value).map(|(_, own)| own) == data.terms.iri(*datatype) =>
            {
                format!("is not a valid {}", show(datatype))
            }
            Self::Datatype(datatype) => format!("does not have the datatype {}", show(datatype)),
            Self::NodeKind(kind) => format!("is not of the kind sh:{kind}"),
            Self::Bound(limit, side, is_inclusive) => {
                let relation = match (side.is_lt(), is_inclusive) {
                    (true, true) => "at most",
                    (true, false) => "less than",
                    (false, true) => "at least",
                    (false, false) => "more than",
                };
                format!("is not {relation} {}", show(limit))
            }
            Self::MinLength(least) => format!(
                "is not a text of at least {}",
                counted(*least as u64, "character")
            ),
            Self::MaxLength(most) => format!(
                "is not a text of at most {}",
                counted(*most as u64, "character")
            ),
            Self::Pattern(pattern, _) => format!("does not match {}", show(pattern)),
            Self::LanguageIn(ranges) => format!(
                "is not in one of the languages {}",
                ranges[..ranges.len().min(MAX_SHOWN_CHOICES)].join(", ")
            ),
            Self::In(choices) if choices.len() > MAX_SHOWN_CHOICES => {
                format!("is not one of the {} allowed values", choices.len())
            }
            Self::In(choices) => format!(
                "is not one of {}",
                Vec::from_iter(choices.iter().map(show)).join(", ")
            ),
        }
    }
}

fn is_in_range(tag: &str, range: &str) -> bool {
    let rest = tag
        .split_at_checked(range.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(range));
    range == "*" || rest.is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with('-'))
}
