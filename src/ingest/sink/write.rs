//! Serializes an RDF file in a sink when it is rewritten.

use std::io::{self, Write};

use oxrdf::vocab::rdf;
use oxrdf::{GraphName, NamedNode, NamedOrBlankNode, Quad, Term};
use oxrdfio::{RdfFormat, WriterQuadSerializer};
use valise_rdf::{vocab, xml};

pub struct RdfWriter<W: Write> {
    serializer: WriterQuadSerializer<W>,
    format: RdfFormat,
    /// The file's IRI.
    iri: NamedNode,
}

impl<W: Write> RdfWriter<W> {
    pub fn new(output: W, format: RdfFormat, iri: NamedNode) -> Self {
        Self {
            serializer: vocab::serializer(format).for_writer(output),
            format,
            iri,
        }
    }

    /// Writes a quad. Where the syntax allows, the file's own IRIs are written as relative, so that
    /// they survive a move. So are tag IRIs, so that they follow the base URL. The serializer would
    /// do this only under a declared base, which would pin them.
    pub fn write(&mut self, mut quad: Quad) -> io::Result<()> {
        xml::check_writable(&quad, self.format)?;
        let is_terse = matches!(self.format, RdfFormat::Turtle | RdfFormat::TriG);
        let has_base = !matches!(self.format, RdfFormat::NTriples | RdfFormat::NQuads);
        let shorten = |node: &mut NamedNode| {
            let rest = node.as_str().strip_prefix(self.iri.as_str());
            let own = rest.filter(|rest| rest.is_empty() || rest.starts_with('#'));
            let tag = || {
                let (base, path) = self.iri.as_str().split_once("/DAV/home/")?;
                let name = node.as_str().strip_prefix(base)?.strip_prefix("/tag/")?;
                let up = "../".repeat(path.matches('/').count() + 2);
                Some(format!("{up}tag/{name}"))
                    .filter(|_| !name.contains('/') && !name.starts_with('.'))
            };
            if let Some(short) = own.map(str::to_owned).or_else(tag).filter(|_| has_base) {
                *node = NamedNode::new_unchecked(short);
            }
        };
        let mut parts = (&mut quad.subject, &mut quad.predicate, &mut quad.object);
        loop {
            let (subject, predicate, object) = parts;
            // RDF/XML writes a class as an element, whose namespace cannot be relative.
            let is_element = self.format == RdfFormat::RdfXml && *predicate == rdf::TYPE;
            if let NamedOrBlankNode::NamedNode(node) = subject {
                shorten(node);
            }
            if is_terse {
                shorten(predicate);
            }
            match object {
                Term::Triple(triple) => {
                    parts = (
                        &mut triple.subject,
                        &mut triple.predicate,
                        &mut triple.object,
                    )
                }
                Term::NamedNode(node) if !is_element => break shorten(node),
                _ => break,
            }
        }
        if let GraphName::NamedNode(node) = &mut quad.graph_name {
            shorten(node);
        }
        self.serializer.serialize_quad(&quad)
    }

    pub fn finish(self) -> io::Result<W> {
        self.serializer.finish()
    }
}
