//! Detects terms that a well-known vocabulary does not define, and misspelt namespaces.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use strsim::osa_distance;

use crate::vocab::RDF_NAMESPACE;

/// This vocabulary gains terms every few months, so only likely typos are reported for it.
const SCHEMA_ORG: &str = "http://schema.org/";
const SECURE_SCHEMA_ORG: &str = "https://schema.org/";
const MAX_TYPO_DISTANCE: usize = 2;
/// Longer terms are not checked, because edit distance costs the product of the lengths.
const MAX_TERM_BYTES: usize = 200;

struct Vocabulary {
    namespace: &'static str,
    names: BTreeSet<&'static str>,
}

static VOCABULARIES: LazyLock<Vec<Vocabulary>> = LazyLock::new(|| {
    let mut all = Vec::<Vocabulary>::new();
    for line in include_str!("terms.txt").lines() {
        match all.last_mut() {
            _ if line.starts_with('#') => {}
            Some(last) if line.starts_with(' ') => last.names.extend(line.split_whitespace()),
            _ => all.push(Vocabulary {
                namespace: line,
                names: BTreeSet::new(),
            }),
        }
    }
    all
});

/// Returns a warning if a property, class or datatype IRI looks wrong.
pub fn check_term(term: &str) -> Option<String> {
    if term.len() > MAX_TERM_BYTES {
        return None;
    }
    // schema.org publishes its terms under both schemes.
    let secure = term.strip_prefix(SECURE_SCHEMA_ORG);
    let mut own = (VOCABULARIES.iter()).filter_map(|vocabulary| {
        Some((
            vocabulary,
            term.strip_prefix(vocabulary.namespace)
                .or(secure.filter(|_| vocabulary.namespace == SCHEMA_ORG))?,
        ))
    });
    if let Some((vocabulary, name)) = own.next() {
        let (nearest, namespace) = (vocabulary.suggest(name)?, &term[..term.len() - name.len()]);
        return Some(format!(
            "<{term}> is not defined in its vocabulary; the nearest term is <{namespace}{nearest}>"
        ));
    }
    VOCABULARIES.iter().find_map(|vocabulary| {
        let (written, meant) = (vocabulary.misspelt_namespace(term)?, vocabulary.namespace);
        Some(format!(
            "the namespace <{written}> is a near miss of <{meant}>"
        ))
    })
}

impl Vocabulary {
    /// Returns the defined name nearest to `name`, or `None` if `name` is acceptable.
    fn suggest(&self, name: &str) -> Option<&'static str> {
        let is_member = self.namespace == RDF_NAMESPACE
            && (name.strip_prefix('_')).is_some_and(|number| number.parse::<u64>().is_ok());
        if is_member || self.names.contains(name) {
            return None;
        }
        let lower = name.to_lowercase();
        let distances = self.names.iter().map(|known| {
            let distance = osa_distance(&lower, &known.to_lowercase());
            (distance, osa_distance(name, known), *known)
        });
        let (distance, _, nearest) = distances.min()?;
        (self.namespace != SCHEMA_ORG || distance <= MAX_TYPO_DISTANCE).then_some(nearest)
    }

    /// Returns the namespace part of `term` if it looks like a misspelling of this namespace.
    fn misspelt_namespace<'t>(&self, term: &'t str) -> Option<&'t str> {
        let (written, name) = term.split_at(term.rfind(['#', '/'])? + 1);
        let (ours, theirs) = (
            normalize_namespace(self.namespace),
            normalize_namespace(written),
        );
        if ours == theirs
            || (self.names.contains(name) && osa_distance(&ours, &theirs) <= MAX_TYPO_DISTANCE)
        {
            return Some(written);
        }
        let without_separator = &self.namespace[..self.namespace.len() - 1];
        (self.names.contains(term.strip_prefix(without_separator)?))
            .then(|| &term[..without_separator.len()])
    }
}

/// Removes the parts that people get wrong: the scheme, `www.`, the final `#` or `/`, and case.
fn normalize_namespace(namespace: &str) -> String {
    let address = namespace
        .split_once("://")
        .map_or(namespace, |parts| parts.1);
    let address = address.strip_prefix("www.").unwrap_or(address);
    address.trim_end_matches(['#', '/']).to_lowercase()
}
