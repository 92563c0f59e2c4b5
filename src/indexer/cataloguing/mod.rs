//! Cataloguing: the fields that people edit on a file's page or in a spreadsheet.

mod dates;
mod reformatted;
pub mod sheet;

use std::collections::BTreeSet;

use oxrdf::{NamedNodeRef, Term};
use roaring::RoaringBitmap;
use valise_drive::{Edit, Property, PropertyName, Resource, parse_comma_list};
use valise_ingest::address::BaseUrl;
use valise_ingest::published;
use valise_rdf::vocab::{dc, exif, schema};
use valise_store::quads::Snapshot;

use crate::IndexerError;

const MAX_VALUE_BYTES: usize = 64 << 10;
const DC_NAMESPACE: &str = "http://purl.org/dc/elements/1.1/";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Title,
    Description,
    Creator,
    Date,
    Rights,
    Tags,
    /// Any other published property.
    Other(PropertyName),
}

/// A file or folder with the values of its fields, whether extracted or set.
pub struct Record {
    pub resource: Resource,
    properties: Vec<Property>,
    described: Vec<(Field, Vec<String>)>,
}

impl Field {
    pub const STANDARD: [Self; 6] = [
        Self::Title,
        Self::Description,
        Self::Creator,
        Self::Date,
        Self::Rights,
        Self::Tags,
    ];

    /// Returns its name in forms, flags and column headings.
    pub fn name(&self) -> String {
        match self {
            Self::Title => "title".to_owned(),
            Self::Description => "description".to_owned(),
            Self::Creator => "creator".to_owned(),
            Self::Date => "date".to_owned(),
            Self::Rights => "rights".to_owned(),
            Self::Tags => "tags".to_owned(),
            Self::Other(name) => published::predicate(name)
                .map(|iri| iri.into_string())
                .unwrap_or_default(),
        }
    }

    /// Parses a standard name, a prefixed name such as `dc:subject`, or an IRI.
    pub fn named(text: &str) -> Option<Self> {
        if let Some(field) = Self::STANDARD
            .into_iter()
            .find(|field| field.name().eq_ignore_ascii_case(text))
        {
            return Some(field);
        }
        let (prefix, rest) = text.split_once(':')?;
        let known = valise_rdf::vocab::PREFIXES
            .iter()
            .find(|(known, _)| *known == prefix);
        let iri = match known {
            Some((_, namespace)) => format!("{namespace}{rest}"),
            None if rest.starts_with("//") || prefix == "urn" => text.to_owned(),
            None => return None,
        };
        let (namespace, name) = iri.split_at(iri.rfind(['/', '#', ':'])? + 1);
        let is_xml_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "._-".contains(c));
        Self::of(&PropertyName {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
        .filter(|_| is_xml_name)
    }

    /// Returns the field of a property, unless it is not published, or controls the server.
    fn of(name: &PropertyName) -> Option<Self> {
        let standard = Self::STANDARD
            .into_iter()
            .find(|field| field.property().as_ref() == Some(name));
        let is_ours =
            name.namespace == valise_rdf::vocab::valise::NAMESPACE || published::is_reserved(name);
        standard.or_else(|| {
            published::predicate(name)
                .filter(|_| !is_ours)
                .map(|_| Self::Other(name.clone()))
        })
    }

    fn property(&self) -> Option<PropertyName> {
        match self {
            Self::Tags => None,
            Self::Other(name) => Some(name.clone()),
            standard => Some(PropertyName {
                namespace: DC_NAMESPACE.to_owned(),
                name: standard.name(),
            }),
        }
    }

    /// `http://example.org/ns` and `http://example.org/ns#` are two spellings of one namespace.
    fn find_among<'a>(&self, properties: &'a [Property]) -> Option<&'a Property> {
        let predicate = published::predicate(&self.property()?);
        properties
            .iter()
            .find(|property| published::predicate(&property.name) == predicate)
    }

    /// Returns the text that has been set on it, as opposed to extracted.
    pub fn text_among(&self, properties: &[Property]) -> Option<String> {
        Some(tidy(
            &published::texts(self.find_among(properties)?)?.join("; "),
        ))
    }

    /// Returns the terms that give its value. The first that a file has counts.
    fn sources(&self) -> &'static [NamedNodeRef<'static>] {
        match self {
            Self::Title => &[dc::TITLE],
            Self::Description => &[dc::DESCRIPTION],
            Self::Creator => &[dc::CREATOR],
            Self::Date => &[dc::DATE, exif::DATE_TIME_ORIGINAL, schema::DATE_CREATED],
            Self::Rights => &[dc::RIGHTS],
            Self::Tags | Self::Other(_) => &[],
        }
    }

    /// Returns the edit that changes the field from the text `was` to `text`, or `None` if they mean the
    /// same. Tags that someone else has added meanwhile stay.
    pub fn edit(
        &self,
        properties: &[Property],
        was: &str,
        text: &str,
    ) -> Result<Option<Edit>, String> {
        if tidy(text) == tidy(was) {
            return Ok(None);
        }
        Ok(match self.replace(self.find_among(properties), text)? {
            Edit::Tags(new) => {
                let only_in = |one: &[String], other: &[String]| {
                    Vec::from_iter(one.iter().filter(|tag| !other.contains(tag)).cloned())
                };
                let old = parse_comma_list(was);
                let (add, remove) = (only_in(&new, &old), only_in(&old, &new));
                (add.len() + remove.len() > 0).then_some(Edit::ChangeTags { add, remove })
            }
            edit => Some(edit),
        })
    }

    /// Returns the edit that gives the field this text. An empty one hides an extracted value.
    pub fn set(&self, text: &str) -> Result<Edit, String> {
        self.replace(None, text)
    }

    /// Like [`Self::set`], but keeps the name and the language of a property, and a list stays a list.
    fn replace(&self, old: Option<&Property>, text: &str) -> Result<Edit, String> {
        let text = &tidy(text);
        if text.len() > MAX_VALUE_BYTES {
            return Err(format!(
                "the {} is longer than the limit of {} KiB",
                self.name(),
                MAX_VALUE_BYTES >> 10
            ));
        }
        if text.contains(|c: char| {
            (c.is_control() && !"\n\t".contains(c)) || "\u{fffe}\u{ffff}".contains(c)
        }) {
            return Err(format!("the {} has a control character", self.name()));
        }
        let Some(name) = old.map(|old| old.name.clone()).or_else(|| self.property()) else {
            return Ok(Edit::Tags(parse_comma_list(text)));
        };
        let old = old.and_then(published::values).unwrap_or_default();
        let language = old.first().and_then(|value| value.language());
        if old.len() > 1
            && !text.is_empty()
            && old
                .iter()
                .any(|value| value.value().contains(';') || value.language() != language)
        {
            return Err(format!(
                "the {} is a list with semicolons or several languages; change it by PROPPATCH, or empty it first",
                self.name()
            ));
        }
        let values = match self {
            _ if *self == Self::Creator || old.len() > 1 => text
                .split(';')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect(),
            Self::Date if !text.is_empty() => vec![dates::normalize(text)?],
            _ => vec![text.clone()],
        };
        Ok(Edit::Set(published::property(&name, &values, language)))
    }
}

impl Record {
    /// `graphs` must be the resource's own description.
    pub fn read(
        resource: Resource,
        properties: Vec<Property>,
        snapshot: &Snapshot,
        graphs: &RoaringBitmap,
        base: &BaseUrl,
    ) -> Result<Self, IndexerError> {
        let (iri, mut described) = (base.iri(&resource), Vec::new());
        for field in Field::STANDARD {
            for source in field.sources() {
                let mut values = snapshot.objects(graphs, iri.as_ref(), *source)?;
                let is_untagged = |value: &Term| matches!(value, Term::Literal(literal) if literal.language().is_none());
                // Translations would make one cell of several titles.
                if field != Field::Creator && values.iter().any(is_untagged) {
                    values.retain(is_untagged);
                }
                let texts = BTreeSet::from_iter(
                    values
                        .iter()
                        .filter(|value| value.is_literal())
                        .map(|value| valise_rdf::terms::text(value).into_owned()),
                );
                if !texts.is_empty() {
                    described.push((field, Vec::from_iter(texts)));
                    break;
                }
            }
        }
        Ok(Self {
            resource,
            properties,
            described,
        })
    }

    pub fn text(&self, field: &Field) -> String {
        let described = || {
            self.described
                .iter()
                .find(|(known, _)| known == field)
                .map(|(_, values)| values.clone())
        };
        match field {
            Field::Tags => self.resource.tags.0.join(", "),
            _ => field
                .text_among(&self.properties)
                .unwrap_or_else(|| tidy(&described().unwrap_or_default().join("; "))),
        }
    }

    /// Returns the fields beyond the standard ones that are set on it.
    pub fn other_fields(&self) -> impl Iterator<Item = Field> {
        let fields = self
            .properties
            .iter()
            .filter(|property| published::texts(property).is_some())
            .filter_map(|property| Field::of(&property.name));
        fields.filter(|field| matches!(field, Field::Other(_)))
    }

    pub fn edit(&self, field: &Field, text: &str) -> Result<Option<Edit>, String> {
        field.edit(&self.properties, &self.text(field), text)
    }
}

/// Browsers and spreadsheets change line ends and outer spaces without being asked.
fn tidy(text: &str) -> String {
    text.trim().replace("\r\n", "\n").replace('\r', "\n")
}
