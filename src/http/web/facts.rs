//! Turns RDF statements into labelled rows and links for display.

use std::collections::BTreeMap;

use oxrdf::vocab::{rdf, rdfs, xsd};
use oxrdf::{NamedNodeRef, Term, TermRef, Triple};
use valise_extractors::vocab::valise;
use valise_indexer::{StatementReader, TriplePattern};
use valise_ingest::address::META;
use valise_rdf::terms;
use valise_rdf::vocab::{dc, foaf, geo, ical, schema, skos, vcard};

use super::links::{Link, Links};
use super::{agenda, contacts, values};
use crate::exchange::Result;
use crate::sparql::QuerySnapshot;

/// The properties that label a resource, in order of preference.
const LABEL_PROPERTIES: [NamedNodeRef<'_>; 9] = [
    rdfs::LABEL,
    skos::PREF_LABEL,
    dc::TITLE,
    schema::NAME,
    foaf::NAME,
    vcard::FN,
    ical::SUMMARY,
    ical::CN,
    rdf::VALUE,
];

const LEADING_PROPERTIES: [NamedNodeRef<'_>; 14] = [
    rdfs::LABEL,
    dc::TITLE,
    dc::CREATOR,
    dc::DESCRIPTION,
    dc::SUBJECT,
    ical::SUMMARY,
    ical::DTSTART,
    ical::DTEND,
    ical::RRULE,
    ical::LOCATION,
    vcard::FN,
    vcard::HAS_TELEPHONE,
    vcard::HAS_EMAIL,
    vcard::HAS_ADDRESS,
];
/// Labels for the properties whose local name is unclear.
const PROPERTY_LABELS: &[(&str, &str)] = &[
    ("geo:lat", "Position"),
    ("geo:long", "Longitude"),
    ("geo:alt", "Altitude"),
    ("exif:make", "Camera make"),
    ("exif:model", "Camera model"),
    ("exif:dateTimeOriginal", "Date taken"),
    ("exif:isoSpeedRatings", "ISO speed"),
    ("schema:sha256", "SHA-256"),
    ("dcterms:hasPart", "Contains"),
    ("dcterms:extent", "Size in bytes"),
    ("ical:dtstart", "Start"),
    ("ical:dtend", "End"),
    ("ical:dtstamp", "Saved"),
    ("ical:rrule", "Repeats"),
    ("ical:rdate", "Also on"),
    ("ical:exdate", "Not on"),
    ("ical:recurrenceId", "In place of"),
    ("ical:tzid", "Time zone"),
    ("ical:uid", "Identifier"),
    ("ical:transp", "Shown as"),
    ("ical:class", "Visibility"),
    ("ical:sequence", "Revision"),
    ("ical:component", "Reminder"),
    ("ical:cn", "Name"),
    ("ical:calAddress", "Email"),
    ("ical:partstat", "Reply"),
    ("ical:cutype", "Kind"),
    ("ical:rsvp", "Reply wanted"),
    ("valise:timeZone", "Repeats in the zone"),
    ("vcard:fn", "Full name"),
    ("vcard:bday", "Birthday"),
    ("vcard:tz", "Time zone"),
    ("vcard:rev", "Revised"),
    ("vcard:hasUID", "Identifier"),
    ("vcard:hasURL", "Web page"),
];

pub struct Facts<'a> {
    pub statements: StatementReader<'a>,
    links: Links,
}

/// A property, with its values.
pub struct Row {
    pub property: Link,
    pub values: Vec<Link>,
}

impl<'a> Facts<'a> {
    pub fn within(snapshot: &QuerySnapshot<'_>, statements: StatementReader<'a>) -> Self {
        let links = Links::of(&snapshot.ctx.state.base);
        Self { statements, links }
    }

    pub fn readable(snapshot: &'a QuerySnapshot<'_>) -> Self {
        Self::within(snapshot, snapshot.view.read_all())
    }

    /// Reads only the resource's own description, ignoring what other files say about it.
    pub fn describing(snapshot: &'a QuerySnapshot<'_>, iri: &str) -> Result<Self> {
        let description = format!("{iri}{META}");
        Ok(Self::within(
            snapshot,
            snapshot.read([description.as_str()])?,
        ))
    }

    pub fn matching(&self, pattern: TriplePattern<'_>, limit: usize) -> Result<Vec<Triple>> {
        Ok(self.statements.matching(pattern, limit)?)
    }

    pub fn text<'t>(
        &self,
        subject: impl Into<TermRef<'t>>,
        property: NamedNodeRef<'_>,
    ) -> Result<Option<String>> {
        let found = self.matching([Some(subject.into()), Some(property.into()), None], 1)?;
        Ok(found
            .first()
            .map(|triple| terms::text(&triple.object).into_owned()))
    }

    pub fn label(&self, term: &Term) -> Result<Option<String>> {
        let mut labels = LABEL_PROPERTIES.iter();
        labels
            .find_map(|property| self.text(term, *property).transpose())
            .transpose()
    }

    /// Returns a link to a term, with its label as the text if it has one.
    pub fn link(&self, term: &Term) -> Result<Link> {
        let mut link = self.links.term(term);
        match term {
            Term::Literal(literal) if literal.datatype() == xsd::DATE_TIME => {
                link.text = link.text.replace('T', " ")
            }
            Term::Literal(_) => {}
            _ => {
                link.text = self
                    .label(term)?
                    .filter(|label| !label.trim().is_empty())
                    .unwrap_or(link.text);
                link.note = self.text(term, schema::VALUE)?.unwrap_or_default();
            }
        }
        Ok(link)
    }

    /// Returns the link for a statement's object, in words where it is a code or a part of its subject.
    /// Returns `None` if another statement's link shows it.
    pub fn value(&self, triple: &Triple) -> Result<Option<Link>> {
        let (property, object, subject) = (
            triple.predicate.as_ref(),
            &triple.object,
            triple.subject.as_ref(),
        );
        let degrees = |property| {
            Result::<_>::Ok(
                self.text(subject, property)?
                    .and_then(|text| text.parse::<f64>().ok()),
            )
        };
        let joined = |properties: &[NamedNodeRef<'_>]| {
            let parts = properties
                .iter()
                .filter_map(|property| self.text(object, *property).transpose());
            Result::<_>::Ok(
                Some(parts.collect::<Result<Vec<_>>>()?.join(" ")).filter(|text| !text.is_empty()),
            )
        };
        let mut link = self.link(object)?;
        let words = match property {
            geo::LAT | geo::LONG
                if let Some((latitude, longitude)) =
                    degrees(geo::LAT)?.zip(degrees(geo::LONG)?) =>
            {
                let (text, map) = values::position(latitude, longitude);
                return Ok((property == geo::LAT)
                    .then(|| Link::new(text, map).with_note("on OpenStreetMap")));
            }
            // The address itself is shown, with this node's label.
            valise::MAILBOX => return Ok(None),
            vcard::HAS_TELEPHONE | vcard::HAS_ADDRESS | vcard::HAS_EMAIL | ical::CAL_ADDRESS
                if let Some(detail) = contacts::detail_of(self, triple)? =>
            {
                return Ok(Some(detail));
            }
            ical::RRULE => Some(format!(
                "{} ({})",
                agenda::describe_rule(&link.text),
                link.text
            )),
            vcard::HAS_NAME => joined(&[
                vcard::HONORIFIC_PREFIX,
                vcard::GIVEN_NAME,
                vcard::ADDITIONAL_NAME,
                vcard::FAMILY_NAME,
                vcard::HONORIFIC_SUFFIX,
            ])?,
            ical::COMPONENT => joined(&[ical::ACTION, ical::TRIGGER])?,
            ical::ATTENDEE
            | ical::ORGANIZER
            | schema::SENDER
            | schema::TO_RECIPIENT
            | schema::CC_RECIPIENT
            | schema::BCC_RECIPIENT => {
                link.note = joined(&[ical::PARTSTAT])?
                    .unwrap_or_default()
                    .to_lowercase()
                    .replace('-', " ");
                let address = joined(&[ical::CAL_ADDRESS, vcard::HAS_EMAIL])?
                    .map(|iri| iri.replace("mailto:", ""));
                self.label(object)?.or(address)
            }
            _ => values::in_words(property, &link.text),
        };
        Ok(Some(Link {
            text: words.unwrap_or(link.text),
            ..link
        }))
    }

    /// Groups values by property. The leading properties come first, and the rest are sorted by
    /// label.
    pub fn rows(&self, values: impl IntoIterator<Item = (oxrdf::NamedNode, Link)>) -> Vec<Row> {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (property, value) in values {
            let rank = LEADING_PROPERTIES
                .iter()
                .position(|first| *first == property)
                .unwrap_or(usize::MAX);
            rows.entry((rank, property_label(property.as_str()), property))
                .or_default()
                .push(value);
        }
        let rows = rows.into_iter().map(|((_, text, iri), values)| Row {
            property: Link::new(text, self.links.about(iri.as_str()))
                .with_note(super::links::short(iri.as_str())),
            values,
        });
        rows.collect()
    }
}

/// Returns a readable label for a property, such as "Number of pages" for `schema:numberOfPages`.
pub fn property_label(iri: &str) -> String {
    let short = super::links::short(iri);
    if let Some((_, words)) = PROPERTY_LABELS.iter().find(|label| label.0 == short) {
        return (*words).to_owned();
    }
    let name = iri
        .trim_end_matches(['/', '#'])
        .rsplit(['/', '#', ':'])
        .next()
        .unwrap_or(iri);
    let name = name
        .strip_prefix("has")
        .filter(|rest| short.starts_with("vcard:") && !rest.is_empty())
        .unwrap_or(name);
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
