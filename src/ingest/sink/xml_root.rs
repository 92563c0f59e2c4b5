//! Inspects the root element of an XML file.

use std::io::{BufReader, Read};

use quick_xml::NsReader;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{Namespace, ResolveResult};
use valise_rdf::vocab::RDF_NAMESPACE;

use super::xml_text::{PROLOGUE_BYTES, xml_text};

pub(super) fn has_rdf_root(content: impl Read) -> bool {
    root(content).is_some_and(|(reader, root)| {
        let (namespace, name) = reader.resolver().resolve_element(root.name());
        // Ontologies often spell the namespace as an entity, which is not expanded here.
        let in_rdf = namespace == ResolveResult::Bound(Namespace(RDF_NAMESPACE));
        root.name().into_inner() == "rdf:RDF" || (in_rdf && name.into_inner() == "RDF")
    })
}

pub fn root_attribute(content: impl Read, namespace: &str, name: &str) -> Option<String> {
    let (reader, root) = root(content)?;
    let attribute = root.attributes().flatten().find(|attribute| {
        let found = reader.resolver().resolve_attribute(attribute.key);
        found.0 == ResolveResult::Bound(Namespace(namespace)) && found.1.into_inner() == name
    })?;
    Some(
        quick_xml::escape::unescape(&attribute.value)
            .ok()?
            .into_owned(),
    )
}

fn root(content: impl Read) -> Option<(NsReader<impl std::io::BufRead>, BytesStart<'static>)> {
    let text = xml_text(content).ok()?.take(PROLOGUE_BYTES);
    let (mut reader, mut buffer) = (NsReader::from_reader(BufReader::new(text)), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(root) | Event::Empty(root) => return Some((reader, root.into_owned())),
            Event::Eof => return None,
            _ => buffer.clear(),
        }
    }
}
