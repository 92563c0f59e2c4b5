//! XMP, the RDF/XML packet that PDFs and pictures carry.

use ::xml::name::OwnedName;
use oxrdf::Literal;

use crate::date_value::DateValue;
use crate::error::Result;
use crate::xml::Element;
use crate::{Limits, encoding, value};

pub(crate) const AUX: &str = "http://ns.adobe.com/exif/1.0/aux/";
pub(crate) const BASIC: &str = "http://ns.adobe.com/xap/1.0/";
pub(crate) const DC: &str = crate::vocab::dc::NAMESPACE;
pub(crate) const EXIF: &str = "http://ns.adobe.com/exif/1.0/";
pub(crate) const EXIF_EX: &str = "http://cipa.jp/exif/1.0/";
pub(crate) const IPTC: &str = "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/";
pub(crate) const PDF: &str = "http://ns.adobe.com/pdf/1.3/";
pub(crate) const PHOTOSHOP: &str = "http://ns.adobe.com/photoshop/1.0/";
pub(crate) const TIFF: &str = "http://ns.adobe.com/tiff/1.0/";

/// The values of a packet's top-level properties, in the order written.
///
/// Structures are left out: they describe other things, such as the files placed in this one.
#[derive(Default)]
pub(crate) struct Xmp(Vec<Value>);

struct Value {
    property: OwnedName,
    text: String,
    language: Option<String>,
}

impl Xmp {
    pub fn parse(packet: &[u8], limits: &Limits) -> Result<Self> {
        // Writers copy strings in legacy encodings into the packet unchanged, including NULs.
        let document = value::clean(&encoding::decode(packet, None).text);
        let limit = limits.expanded_size(packet.len() as u64);
        let mut xmp = Self::default();
        let Some(rdf) = Element::find(document.as_bytes(), "RDF", None, limit)? else {
            return Ok(xmp);
        };
        for description in &rdf.children {
            for attribute in &description.attributes {
                xmp.push(&attribute.name, &attribute.value, None);
            }
            for property in &description.children {
                let items = property
                    .children
                    .iter()
                    .flat_map(|list| list.children_named("li"));
                for item in [property].into_iter().chain(items) {
                    xmp.push(&property.name, &item.text, item.attribute("lang"));
                }
            }
        }
        Ok(xmp)
    }

    pub fn all(&self, namespace: &str, name: &str) -> Vec<&str> {
        self.values(namespace, name)
            .map(|value| value.text.as_str())
            .collect()
    }

    pub fn first(&self, namespace: &str, name: &str) -> Option<&str> {
        self.values(namespace, name)
            .next()
            .map(|value| value.text.as_str())
    }

    pub fn date_value(&self, namespace: &str, name: &str) -> Option<DateValue> {
        self.first(namespace, name).and_then(DateValue::parse)
    }

    /// Returns the alternative of a text that has no language tag.
    pub fn default_text(&self, namespace: &str, name: &str) -> Option<&str> {
        let value = self
            .values(namespace, name)
            .find(|value| value.language.is_none())?;
        Some(&value.text)
    }

    /// Returns the alternatives of a text that have a language tag.
    pub fn translations(&self, namespace: &str, name: &str) -> Vec<Literal> {
        let tagged = self
            .values(namespace, name)
            .filter(|value| value.language.is_some());
        tagged
            .filter_map(|value| value::text_in(&value.text, value.language.as_deref()))
            .collect()
    }

    fn values(&self, namespace: &str, name: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |Value { property, .. }| {
            property.local_name == name && property.namespace.as_deref() == Some(namespace)
        })
    }

    fn push(&mut self, property: &OwnedName, text: &str, language: Option<&str>) {
        if !text.trim().is_empty() {
            self.0.push(Value {
                property: property.clone(),
                text: text.trim().to_owned(),
                language: language.and_then(value::language_tag),
            });
        }
    }
}
