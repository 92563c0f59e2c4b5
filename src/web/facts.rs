//! What the graphs say of something, in words for people.

use std::collections::BTreeMap;
use std::rc::Rc;

use oxrdf::vocab::rdfs;
use oxrdf::{NamedNodeRef, Term, TermRef, Triple};
use roaring::RoaringBitmap;

use super::links::{Link, Links};
use crate::address::META;
use crate::exchange::Result;
use crate::graph::{GraphId, GraphSet, Snapshot};
use crate::sparql::Sight;
use crate::terms;
use crate::vocab::{dc, foaf, ical, schema, skos, vcard};

/// The first that something has is what it is called.
const LABELS: [NamedNodeRef<'_>; 8] = [
    rdfs::LABEL,
    skos::PREF_LABEL,
    dc::TITLE,
    schema::NAME,
    foaf::NAME,
    vcard::FN,
    ical::SUMMARY,
    oxrdf::vocab::rdf::VALUE,
];

pub struct Facts<'a> {
    snapshot: &'a Snapshot,
    graphs: Rc<GraphSet>,
    links: Links,
}

/// A property, with its values.
pub struct Row {
    pub property: Link,
    pub values: Vec<Link>,
}

impl<'a> Facts<'a> {
    /// The graphs must be readable in that sight.
    pub fn within(sight: &'a Sight<'_>, graphs: RoaringBitmap) -> Self {
        Self {
            snapshot: &sight.view.snapshot,
            graphs: Rc::new(graphs.into()),
            links: Links::of(&sight.call.site.base),
        }
    }

    pub fn readable(sight: &'a Sight<'_>) -> Self {
        Self::within(sight, sight.view.readable.clone())
    }

    /// In a resource's own description, whatever other files claim of it.
    pub fn describing(sight: &'a Sight<'_>, iri: &str) -> Result<Self> {
        Ok(Self::within(
            sight,
            sight.graphs(&sight.resolve(&format!("{iri}{META}")))?,
        ))
    }

    pub fn matching(
        &self,
        pattern: [Option<TermRef<'_>>; 3],
        most: usize,
    ) -> Result<Vec<(Triple, GraphId)>> {
        Ok(self.snapshot.statements(&self.graphs, pattern, most)?)
    }

    pub fn text<'t>(
        &self,
        subject: impl Into<TermRef<'t>>,
        property: NamedNodeRef<'_>,
    ) -> Result<Option<String>> {
        let found = self.matching([Some(subject.into()), Some(property.into()), None], 1)?;
        Ok(found
            .first()
            .map(|(it, _)| terms::text(&it.object).to_owned()))
    }

    pub fn label(&self, term: &Term) -> Result<Option<String>> {
        let mut labels = LABELS.iter().filter(|_| !term.is_literal());
        labels
            .find_map(|it| self.text(term, *it).transpose())
            .transpose()
    }

    /// Under its label, if it has one.
    pub fn link(&self, term: &Term) -> Result<Link> {
        let link = self.links.term(term);
        Ok(match self.label(term)? {
            Some(text) if !text.trim().is_empty() => Link { text, ..link },
            _ => link,
        })
    }

    /// Groups values by their property, in the order of its name.
    pub fn rows(&self, values: impl IntoIterator<Item = (oxrdf::NamedNode, Link)>) -> Vec<Row> {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (property, value) in values {
            rows.entry((in_words(property.as_str()), property))
                .or_default()
                .push(value);
        }
        let rows = rows.into_iter().map(|((text, iri), values)| Row {
            property: Link::new(text, self.links.about(iri.as_str()))
                .noted(super::links::short(iri.as_str())),
            values,
        });
        rows.collect()
    }
}

/// `exif:dateTimeOriginal` as "Date time original".
fn in_words(iri: &str) -> String {
    let name = iri
        .trim_end_matches(['/', '#'])
        .rsplit(['/', '#', ':'])
        .next()
        .unwrap_or(iri);
    let (mut words, mut last) = (String::new(), ' ');
    for character in percent_encoding::percent_decode_str(name)
        .decode_utf8_lossy()
        .chars()
    {
        match character {
            _ if words.is_empty() => words.extend(character.to_uppercase()),
            '_' | '-' => words.push(' '),
            _ if character.is_uppercase() && last.is_lowercase() => {
                words.push(' ');
                words.extend(character.to_lowercase());
            }
            _ => words.push(character),
        }
        last = character;
    }
    words
}
