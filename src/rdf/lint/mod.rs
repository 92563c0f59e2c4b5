//! Warns about RDF that is valid but probably not what its author meant. No warning stops a load.

mod literals;
mod vocabularies;

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNodeRef, TermRef, TripleRef};
use rustc_hash::FxHashMap;

pub use literals::is_ill_typed;
pub use vocabularies::check_term;

const MAX_WARNINGS: usize = 20;
/// The size of the cache that saves checking the same term or language tag twice.
const MAX_CACHED_CHECKS: usize = 10_000;
const MAX_QUOTE_CHARS: usize = 120;
/// The properties whose objects are also checked as vocabulary terms.
const TERM_VALUED_PROPERTIES: [NamedNodeRef<'_>; 5] = [
    rdf::TYPE,
    rdfs::DOMAIN,
    rdfs::RANGE,
    rdfs::SUB_CLASS_OF,
    rdfs::SUB_PROPERTY_OF,
];

#[derive(Default)]
pub struct Lint {
    warnings: Vec<Warning>,
    /// The number of findings dropped because the list of warnings was full.
    unlisted: u64,
    cache: FxHashMap<String, Option<String>>,
}

struct Warning {
    message: String,
    /// The first triple that caused the warning.
    example: String,
    count: u64,
}

impl Lint {
    pub fn check(&mut self, triple: TripleRef<'_>) {
        self.check_cached(triple.predicate.as_str(), vocabularies::check_term, triple);
        match triple.object {
            TermRef::NamedNode(term) if TERM_VALUED_PROPERTIES.contains(&triple.predicate) => {
                self.check_cached(term.as_str(), vocabularies::check_term, triple);
            }
            TermRef::Literal(literal) => match literal.language() {
                Some(tag) => self.check_cached(tag, literals::check_language_tag, triple),
                None if literals::is_ill_typed(literal) => {
                    let message = format!("a literal is not a valid {}", literal.datatype());
                    self.warn(message, triple);
                }
                None => self.check_cached(
                    literal.datatype().as_str(),
                    vocabularies::check_term,
                    triple,
                ),
            },
            _ => {}
        }
    }

    pub fn warn(&mut self, message: String, triple: TripleRef<'_>) {
        if let Some(known) = self
            .warnings
            .iter_mut()
            .find(|warning| warning.message == message)
        {
            known.count += 1;
        } else if self.warnings.len() == MAX_WARNINGS {
            self.unlisted += 1;
        } else {
            let terms = [
                triple.subject.into(),
                triple.predicate.into(),
                triple.object,
            ];
            let example = terms.map(|term: TermRef<'_>| truncate(&term.to_string()));
            self.warnings.push(Warning {
                message,
                example: example.join(" "),
                count: 1,
            });
        }
    }

    pub fn into_warnings(self) -> Vec<String> {
        let listed = self
            .warnings
            .into_iter()
            .map(|warning| match warning.count {
                1 => format!("{}, in {}", warning.message, warning.example),
                count => format!(
                    "{}, {count} times, first in {}",
                    warning.message, warning.example
                ),
            });
        let more = Some(self.unlisted).filter(|count| *count > 0);
        listed
            .chain(more.map(|count| format!("{count} more findings are not listed")))
            .collect()
    }

    /// Runs `check` on a term or language tag, with caching. No tag is also an IRI, so both share
    /// one cache.
    fn check_cached(
        &mut self,
        text: &str,
        check: fn(&str) -> Option<String>,
        triple: TripleRef<'_>,
    ) {
        let warning = self.cache.get(text).cloned().unwrap_or_else(|| {
            if self.cache.len() == MAX_CACHED_CHECKS {
                self.cache.clear();
            }
            let warning = check(text);
            self.cache.insert(text.to_owned(), warning.clone());
            warning
        });
        if let Some(message) = warning {
            self.warn(message, triple);
        }
    }
}

fn truncate(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
