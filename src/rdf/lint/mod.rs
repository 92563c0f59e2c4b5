//! Warns about RDF that is valid but probably not what its author meant. No warning stops a load.

mod literals;
mod vocabularies;

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNodeRef, TermRef, TripleRef};
use rustc_hash::FxHashMap;

const MOST_WARNINGS: usize = 20;
/// The size of the cache that saves checking the same term or language tag twice.
const MOST_VERDICTS: usize = 10_000;
const LONGEST_QUOTE: usize = 120;
/// The properties whose objects are also checked as vocabulary terms.
const POINTING_AT_TERMS: [NamedNodeRef<'_>; 5] = [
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
    verdicts: FxHashMap<String, Option<String>>,
}

struct Warning {
    fault: String,
    /// The first triple that caused the warning.
    example: String,
    count: u64,
}

impl Lint {
    pub fn check(&mut self, triple: TripleRef<'_>) {
        self.judge(triple.predicate.as_str(), vocabularies::fault, triple);
        match triple.object {
            TermRef::NamedNode(term) if POINTING_AT_TERMS.contains(&triple.predicate) => {
                self.judge(term.as_str(), vocabularies::fault, triple);
            }
            TermRef::Literal(literal) => match literal.language() {
                Some(tag) => self.judge(tag, literals::fault_of_tag, triple),
                None if literals::is_ill_typed(literal) => {
                    let fault = format!("a literal is not a valid {}", literal.datatype());
                    self.warn(fault, triple);
                }
                None => self.judge(literal.datatype().as_str(), vocabularies::fault, triple),
            },
            _ => {}
        }
    }

    pub fn warn(&mut self, fault: String, triple: TripleRef<'_>) {
        if let Some(known) = self.warnings.iter_mut().find(|it| it.fault == fault) {
            known.count += 1;
        } else if self.warnings.len() == MOST_WARNINGS {
            self.unlisted += 1;
        } else {
            let terms = [
                triple.subject.into(),
                triple.predicate.into(),
                triple.object,
            ];
            let example = terms.map(|term: TermRef<'_>| shortened(&term.to_string()));
            self.warnings.push(Warning {
                fault,
                example: example.join(" "),
                count: 1,
            });
        }
    }

    pub fn into_warnings(self) -> Vec<String> {
        let listed = self.warnings.into_iter().map(|it| match it.count {
            1 => format!("{}, in {}", it.fault, it.example),
            count => format!("{}, {count} times, first in {}", it.fault, it.example),
        });
        let more = Some(self.unlisted).filter(|count| *count > 0);
        listed
            .chain(more.map(|count| format!("{count} more findings are not listed")))
            .collect()
    }

    /// Runs `check` on a term or language tag, with caching. No tag is also an IRI, so both share
    /// one cache.
    fn judge(&mut self, text: &str, fault: fn(&str) -> Option<String>, triple: TripleRef<'_>) {
        let verdict = self.verdicts.get(text).cloned().unwrap_or_else(|| {
            if self.verdicts.len() == MOST_VERDICTS {
                self.verdicts.clear();
            }
            let verdict = fault(text);
            self.verdicts.insert(text.to_owned(), verdict.clone());
            verdict
        });
        if let Some(fault) = verdict {
            self.warn(fault, triple);
        }
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
