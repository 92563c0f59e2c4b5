//! Full-text search in queries: `?literal bif:contains "words"` and `?file valise:matches "words"`.

use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};
use valise_rdf::vocab::valise;
use valise_store::text::{Dialect, Query};

use crate::parse::walk;
use crate::{QueryError, Result};

pub(crate) const CONTAINS: &str = "bif:contains";

#[derive(Clone, PartialEq)]
pub struct TextSearch {
    /// Whether it finds files rather than literals.
    pub searches_files: bool,
    words: String,
}

impl TextSearch {
    /// Returns the distinct searches in a pattern, or an error if one is malformed.
    pub fn all_in(pattern: &mut GraphPattern) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        walk::each_pattern(pattern, &mut |pattern, _| {
            if let GraphPattern::Bgp { patterns } = pattern {
                found.extend(
                    patterns
                        .iter()
                        .filter_map(|triple| Self::of(triple).transpose()),
                );
            }
        });
        let mut searches = Vec::new();
        for search in found {
            let search = search?;
            search.query()?;
            searches.extend((!searches.contains(&search)).then_some(search));
        }
        Ok(searches)
    }

    /// Returns `None` if the pattern is not a text search.
    pub(crate) fn of(pattern: &TriplePattern) -> Result<Option<Self>> {
        let NamedNodePattern::NamedNode(property) = &pattern.predicate else {
            return Ok(None);
        };
        let (searches_files, name) = (*property == valise::MATCHES, property.as_str());
        match &pattern.object {
            TermPattern::Literal(words) if searches_files || name == CONTAINS => Ok(Some(Self {
                searches_files,
                words: words.value().to_owned(),
            })),
            _ if searches_files || name == CONTAINS => Err(QueryError::Invalid(format!(
                "{name} takes its words as a string"
            ))),
            // Treated as an ordinary property, it would silently match nothing.
            _ if name.starts_with("bif:") => Err(QueryError::Unsupported(format!(
                "{name} is not supported; use FILTER"
            ))),
            _ => Ok(None),
        }
    }

    pub fn query(&self) -> Result<Query> {
        parse_words(
            &self.words,
            if self.searches_files {
                Dialect::SearchBox
            } else {
                Dialect::Virtuoso
            },
        )
    }
}

pub(crate) fn parse_words(words: &str, dialect: Dialect) -> Result<Query> {
    Query::parse(words, dialect).map_err(|cause| {
        let words = oxrdf::LiteralRef::new_simple_literal(words);
        QueryError::Invalid(format!("cannot search for {words}: {cause}"))
    })
}
