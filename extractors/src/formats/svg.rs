//! SVG: its title and size, and the RDF that editors such as Inkscape put in `metadata`.

use oxrdf::Literal;

use super::{Descriptor, Extractor};
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::Input;
use crate::vocab::{dc, dcterms, exif, schema};
use crate::xml::{self, Element};
use crate::{Limits, value};

const MEDIA_TYPE: &str = "image/svg+xml";

/// The absolute units of CSS, in pixels.
const UNITS: &[(&str, f64)] = &[
    ("px", 1.0),
    ("in", 96.0),
    ("cm", 96.0 / 2.54),
    ("mm", 96.0 / 25.4),
    ("pt", 96.0 / 72.0),
    ("pc", 16.0),
    ("", 1.0),
];

pub(super) struct Svg;

impl Extractor for Svg {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "svg",
            version: 2,
            media_types: &[MEDIA_TYPE],
        }
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        let may_embed = matches!(named, Some("text/html" | "text/markdown"));
        (xml::root_name(head)? == "svg" && !may_embed).then_some(MEDIA_TYPE)
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let root = Element::document(input, &["title", "desc", "metadata"], limits, facts)?;
        if root.local_name() != "svg" {
            return Err(Error::Malformed(format!(
                "not SVG: its root is <{}>",
                root.local_name()
            )));
        }
        let mut file = facts.file();
        file.add_text(
            dc::TITLE,
            root.children_named("title").map(Element::text_content),
        );
        file.add_text(
            dc::DESCRIPTION,
            root.children_named("desc").map(Element::text_content),
        );
        file.add_text(
            dc::LANGUAGE,
            root.attribute("lang").and_then(value::language_tag),
        );
        let view_box: Vec<_> = root
            .attribute("viewBox")
            .unwrap_or_default()
            .split([' ', ',', '\t', '\n'])
            .filter(|number| !number.is_empty())
            .collect();
        for (predicate, name, index) in [(exif::WIDTH, "width", 2), (exif::HEIGHT, "height", 3)] {
            let length = root
                .attribute(name)
                .and_then(pixels)
                .or_else(|| pixels(view_box.get(index)?));
            file.add(predicate, length.map(Literal::from));
        }
        let rdf = root
            .children_named("metadata")
            .filter_map(|metadata| metadata.child("xmpmeta").unwrap_or(metadata).child("RDF"));
        for work in rdf
            .flat_map(|rdf| &rdf.children)
            .filter(|work| work.local_name() != "License")
        {
            describe_work(work, &mut file);
        }
        Ok(())
    }
}

fn pixels(length: &str) -> Option<u64> {
    let (number, scale) = UNITS
        .iter()
        .find_map(|(unit, scale)| Some((length.trim().strip_suffix(unit)?, scale)))?;
    let pixels = (number.trim().parse::<f64>().ok()? * scale).round();
    (1.0..1e15).contains(&pixels).then_some(pixels as u64)
}

fn describe_work(work: &Element, file: &mut Node<'_, '_>) {
    let all = |name| work.children_named(name).flat_map(leaves);
    for term in [
        dc::TITLE,
        dc::DESCRIPTION,
        dc::CREATOR,
        dc::CONTRIBUTOR,
        dc::PUBLISHER,
        dc::RIGHTS,
        dc::SUBJECT,
        dc::COVERAGE,
    ] {
        file.add_text(term, all(&term.as_str()[dc::NAMESPACE.len()..]));
    }
    file.add_date(schema::DATE_CREATED, all("date").next());
    let licences = work
        .children_named("license")
        .filter_map(|licence| value::iri(licence.attribute("resource")?));
    file.add(dcterms::LICENSE, licences);
}

/// Returns the text of the leaf elements, as a value may be wrapped in a list or an agent.
fn leaves(element: &Element) -> Vec<&str> {
    if element.children.is_empty() {
        vec![&element.text]
    } else {
        element.children.iter().flat_map(leaves).collect()
    }
}
