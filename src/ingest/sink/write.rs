//! Serializes an RDF file in a sink when it is rewritten.

use std::io::{self, Write};

use oxrdf::vocab::rdf;
use oxrdf::{GraphName, NamedNode, NamedOrBlankNode, Quad, Term};
use oxrdfio::{RdfFormat, RdfSerializer, WriterQuadSerializer};
use valise_rdf::{vocab, xml};

use super::Heading;

pub(super) struct RdfWriter<W: Write> {
    serializer: WriterQuadSerializer<WithComments<W>>,
    format: RdfFormat,
    /// The file's IRI.
    iri: NamedNode,
}

/// Puts comments after the XML declaration, which is the first thing to end with `>`.
struct WithComments<W> {
    output: W,
    comments: String,
}

impl<W: Write> Write for WithComments<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = (!self.comments.is_empty()).then(|| memchr::memchr(b'>', bytes));
        let Some(end) = end.flatten() else {
            return self.output.write(bytes);
        };
        self.output.write_all(&bytes[..=end])?;
        write!(
            self.output,
            "\n{}",
            std::mem::take(&mut self.comments).trim_end()
        )
        .map(|()| end + 1)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl<W: Write> RdfWriter<W> {
    pub fn new(
        mut output: W,
        format: RdfFormat,
        iri: NamedNode,
        heading: &Heading,
    ) -> io::Result<Self> {
        let (is_xml, mut comments) = (format == RdfFormat::RdfXml, heading.comments.clone());
        if !is_xml {
            output.write_all(std::mem::take(&mut comments).as_bytes())?;
        }
        let mut serializer = match heading.prefixes.is_empty() {
            true => vocab::serializer(format),
            false => RdfSerializer::from_format(format),
        };
        for (name, namespace) in &heading.prefixes {
            match namespace
                .strip_prefix(iri.as_str())
                .filter(|rest| rest.starts_with('#'))
            {
                // The serializer takes only absolute IRIs, which would not follow a move.
                Some(own) if !is_xml => writeln!(output, "@prefix {name}: <{own}> .")?,
                _ => {
                    serializer = serializer
                        .with_prefix(name, namespace)
                        .map_err(io::Error::other)?
                }
            }
        }
        Ok(Self {
            serializer: serializer.for_writer(WithComments { output, comments }),
            format,
            iri,
        })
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
                let (base, path) = self.iri.as_str().split_once("/DAV/")?;
                let name = node.as_str().strip_prefix(base)?.strip_prefix("/tag/")?;
                let up = "../".repeat(path.matches('/').count() + 1);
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
        Ok(self.serializer.finish()?.output)
    }
}
