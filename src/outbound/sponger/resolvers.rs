//! Turns IRIs such as `doi:10.1000/182` into URLs, by the operator's templates.

use std::collections::BTreeMap;

use anyhow::ensure;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use valise_ingest::address;

const BUILT_IN: (&str, &str) = ("doi:", "https://doi.org/{id}");
/// The characters that would change an IRI's meaning inside a URL's path or query.
const SPECIAL: &AsciiSet = &CONTROLS.add(b'?').add(b'&').add(b'+').add(b'\\');

/// URL templates, keyed by the lowercase IRI prefix that they apply to.
#[derive(Clone, Debug)]
pub struct Resolvers(BTreeMap<String, String>);

impl Default for Resolvers {
    fn default() -> Self {
        Self([(BUILT_IN.0.to_owned(), BUILT_IN.1.to_owned())].into())
    }
}

impl Resolvers {
    pub fn new(written: BTreeMap<String, String>) -> anyhow::Result<Self> {
        let mut resolvers = Self::default();
        for (start, template) in written {
            ensure!(
                address::has_fixed_host(&template)
                    && (template.contains("{id}") || template.contains("{iri}")),
                "the resolver for {start} must be a URL with {{id}} or {{iri}} after its host"
            );
            let colon = if start.contains(':') { "" } else { ":" };
            (resolvers.0).insert(start.to_ascii_lowercase() + colon, template);
        }
        Ok(resolvers)
    }

    /// Returns the URL for an IRI, or `None` if no template applies. The longest prefix wins.
    pub fn resolve(&self, iri: &str) -> Option<String> {
        let fits = |start: &str| {
            (iri.get(..start.len())).is_some_and(|head| head.eq_ignore_ascii_case(start))
        };
        let (start, template) = self.0.iter().rev().find(|(start, _)| fits(start))?;
        let encoded = |text| utf8_percent_encode(text, SPECIAL).to_string();
        let url = template.replace("{id}", &encoded(&iri[start.len()..]));
        Some(url.replace("{iri}", &encoded(iri)))
    }
}
