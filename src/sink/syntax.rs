use std::fmt;
use std::io::{BufReader, Read};
use std::path::Path;

use oxrdfio::{JsonLdProfileSet, RdfFormat};
use quick_xml::NsReader;
use quick_xml::events::Event;
use quick_xml::name::{Namespace, ResolveResult};
use serde::{Deserialize, Serialize};

use super::xml_text::{PROLOGUE_BYTES, xml_text};
use crate::drive::DrivePath;
use crate::vocab::RDF_NAMESPACE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Syntax {
    Turtle,
    NTriples,
    RdfXml,
    JsonLd,
    TriG,
    NQuads,
}

impl Syntax {
    /// The syntax in which a file is loaded; `None` if it is not RDF in a sink.
    pub fn in_sink(path: &DrivePath, declared_type: Option<&str>, content: &Path) -> Option<Self> {
        if !super::holds(path) {
            return None;
        }
        declared_type
            .and_then(Self::from_media_type)
            .or_else(|| match path.extension()?.as_str() {
                "ttl" | "n3" => Some(Self::Turtle),
                "nt" => Some(Self::NTriples),
                "rdf" | "rdfs" | "owl" => Some(Self::RdfXml),
                "jsonld" => Some(Self::JsonLd),
                "trig" => Some(Self::TriG),
                "nq" => Some(Self::NQuads),
                "xml" => has_rdf_root(content).then_some(Self::RdfXml),
                _ => None,
            })
    }

    fn from_media_type(media_type: &str) -> Option<Self> {
        match media_type
            .split(';')
            .next()?
            .trim()
            .to_ascii_lowercase()
            .as_str()
        {
            "text/turtle" | "application/turtle" | "application/x-turtle" => Some(Self::Turtle),
            "text/n3" | "text/rdf+n3" => Some(Self::Turtle),
            "application/n-triples" => Some(Self::NTriples),
            "application/rdf+xml" => Some(Self::RdfXml),
            "application/ld+json" => Some(Self::JsonLd),
            "application/trig" => Some(Self::TriG),
            "application/n-quads" => Some(Self::NQuads),
            _ => None,
        }
    }

    pub fn format(self) -> RdfFormat {
        match self {
            Self::Turtle => RdfFormat::Turtle,
            Self::NTriples => RdfFormat::NTriples,
            Self::RdfXml => RdfFormat::RdfXml,
            Self::JsonLd => RdfFormat::JsonLd {
                profile: JsonLdProfileSet::empty(),
            },
            Self::TriG => RdfFormat::TriG,
            Self::NQuads => RdfFormat::NQuads,
        }
    }

    pub fn media_type(self) -> &'static str {
        self.format().media_type()
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.format().name())
    }
}

fn has_rdf_root(content: &Path) -> bool {
    let Ok(text) = xml_text(content) else {
        return false;
    };
    let mut reader = NsReader::from_reader(BufReader::new(text.take(PROLOGUE_BYTES)));
    let mut buffer = Vec::new();
    loop {
        match reader.read_resolved_event_into(&mut buffer) {
            Ok((namespace, Event::Start(root) | Event::Empty(root))) => {
                // Ontologies often spell the namespace as an entity, which is not expanded here.
                let in_rdf = namespace == ResolveResult::Bound(Namespace(RDF_NAMESPACE));
                return root.name().into_inner() == "rdf:RDF"
                    || (in_rdf && root.local_name().into_inner() == "RDF");
            }
            Ok((_, Event::Eof)) | Err(_) => return false,
            Ok(_) => buffer.clear(),
        }
    }
}
