//! Reads another endpoint's results.
//!
//! `sparesults` stops at the first invalid term. That would lose every answer in which Virtuoso
//! has a blank node, and all rows of a store with one bad IRI.

pub mod json;
pub mod xml;

use std::error::Error;

use oxrdf::{BaseDirection, BlankNode, Literal, NamedNode, NamedOrBlankNode, Term, Triple};
use valise_system::budget::BudgetExceeded;

use crate::exchange::HttpError;

const MAX_TRIPLE_DEPTH: usize = 32;

/// Terms by name: the variables of a row, or the parts of a triple term.
pub type RawRow = Vec<(String, RawTerm)>;
pub type Visit<'a> = &'a mut dyn FnMut(RawRow) -> Result<(), HttpError>;

/// A term as the endpoint wrote it, before any validation.
#[derive(Default)]
pub struct RawTerm {
    kind: String,
    value: String,
    language: Option<String>,
    direction: Option<String>,
    datatype: Option<String>,
    parts: RawRow,
}

pub enum ReadError {
    Malformed(String),
    /// The response answers an ASK query.
    Boolean,
    /// The visitor failed, or the query's budget is spent.
    Stopped(HttpError),
}

impl From<BudgetExceeded> for ReadError {
    fn from(error: BudgetExceeded) -> Self {
        Self::Stopped(error.into())
    }
}

fn malformed(cause: impl ToString) -> ReadError {
    ReadError::Malformed(cause.to_string())
}

fn check_depth(depth: usize) -> Result<(), ReadError> {
    match depth > MAX_TRIPLE_DEPTH {
        true => Err(malformed("triple terms are nested too deeply")),
        false => Ok(()),
    }
}

impl RawTerm {
    /// Validates the term. A blank node keeps its label, valid or not, for the caller to replace.
    pub fn to_term(&self) -> Result<Term, Box<dyn Error>> {
        Ok(match self.kind.as_str() {
            "uri" => iri(&self.value)?.into(),
            "bnode" => BlankNode::new_unchecked(self.value.clone()).into(),
            "literal" | "typed-literal" => self.to_literal()?.into(),
            "triple" => self.to_triple()?.into(),
            other => return Err(format!("{other:?} is not a kind of term").into()),
        })
    }

    fn to_literal(&self) -> Result<Literal, Box<dyn Error>> {
        let value = self.value.clone();
        let Some(tag) = self.language.as_deref().filter(|tag| !tag.is_empty()) else {
            return Ok(match &self.datatype {
                Some(datatype) => Literal::new_typed_literal(value, iri(datatype)?),
                None => Literal::new_simple_literal(value),
            });
        };
        let direction = match self.direction.as_deref() {
            None => None,
            Some("ltr") => Some(BaseDirection::Ltr),
            Some("rtl") => Some(BaseDirection::Rtl),
            Some(other) => return Err(format!("{other:?} is not a base direction").into()),
        };
        let tag = tag.to_owned();
        let literal = match direction {
            Some(direction) => {
                Literal::new_directional_language_tagged_literal(value, tag.clone(), direction)
            }
            None => Literal::new_language_tagged_literal(value, tag.clone()),
        };
        Ok(literal.map_err(|_| format!("{tag:?} is not a language tag"))?)
    }

    fn to_triple(&self) -> Result<Triple, Box<dyn Error>> {
        let part = |name: &str| -> Result<Term, Box<dyn Error>> {
            let found = self.parts.iter().find(|part| part.0 == name);
            found.ok_or(format!("a triple has no {name}"))?.1.to_term()
        };
        Ok(Triple::new(
            NamedOrBlankNode::try_from(part("subject")?)?,
            NamedNode::try_from(part("predicate")?)?,
            part("object")?,
        ))
    }
}

fn iri(text: &str) -> Result<NamedNode, String> {
    NamedNode::new(text.to_owned()).map_err(|_| format!("{text:?} is not an IRI"))
}
