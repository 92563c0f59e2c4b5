//! The byte encoding of RDF terms, as workers send them and the index stores them.
//!
//! A term is a tag followed by its text, so a literal keeps its exact lexical form.

use oxrdf::vocab::xsd;
use oxrdf::{
    BlankNode, GraphName, GraphNameRef, Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Quad,
    QuadRef, Term, TermRef, Triple, TripleRef,
};

pub const IRI: u8 = 0;
pub const BLANK: u8 = 1;
/// A language-tagged string, encoded as the language, a space and the text.
pub const TAGGED: u8 = 2;
/// A typed literal, encoded as the datatype, a space and the text.
const TYPED: u8 = 3;
/// The first of the tags that stand for [`COMMON_TYPES`].
const COMMON: u8 = 4;
pub const STRING: u8 = COMMON;
pub const INTEGER: u8 = COMMON + 1;
pub const DATE: u8 = COMMON + 5;
pub const DATE_TIME: u8 = COMMON + 6;
/// Marks the name of the graph that the next triple belongs to.
const GRAPH: u8 = u8::MAX;
const COMMON_TYPES: [NamedNodeRef<'_>; 7] = [
    xsd::STRING,
    xsd::INTEGER,
    xsd::DECIMAL,
    xsd::DOUBLE,
    xsd::BOOLEAN,
    xsd::DATE,
    xsd::DATE_TIME,
];

pub fn encode(term: TermRef<'_>, bytes: &mut Vec<u8>) {
    let (tag, qualifier, text) = match term {
        TermRef::NamedNode(node) => (IRI, None, node.as_str()),
        TermRef::BlankNode(node) => (BLANK, None, node.as_str()),
        TermRef::Literal(literal) => {
            let common = (COMMON..)
                .zip(COMMON_TYPES)
                .find(|(_, datatype)| *datatype == literal.datatype());
            match (literal.language(), common) {
                (Some(language), _) => (TAGGED, Some(language), literal.value()),
                (None, Some((tag, _))) => (tag, None, literal.value()),
                (None, None) => (TYPED, Some(literal.datatype().as_str()), literal.value()),
            }
        }
    };
    bytes.push(tag);
    if let Some(qualifier) = qualifier {
        bytes.extend_from_slice(qualifier.as_bytes());
        bytes.push(b' ');
    }
    bytes.extend_from_slice(text.as_bytes());
}

/// Returns the IRI of an encoded term, or `None` for any other kind of term.
pub fn iri(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes.strip_prefix(&[IRI])?).ok()
}

/// Returns `None` if the bytes were not written by [`encode`].
pub fn decode(bytes: &[u8]) -> Option<Term> {
    let (&tag, text) = bytes.split_first()?;
    let text = str::from_utf8(text).ok()?;
    Some(match tag {
        IRI => NamedNode::new_unchecked(text).into(),
        BLANK => BlankNode::new_unchecked(text).into(),
        TAGGED => {
            let (language, text) = text.split_once(' ')?;
            Literal::new_language_tagged_literal_unchecked(text, language).into()
        }
        TYPED => {
            let (datatype, text) = text.split_once(' ')?;
            Literal::new_typed_literal(text, NamedNode::new_unchecked(datatype)).into()
        }
        STRING => Literal::new_simple_literal(text).into(),
        _ => Literal::new_typed_literal(text, *COMMON_TYPES.get(usize::from(tag - COMMON))?).into(),
    })
}

/// Returns a term's IRI, blank node label or lexical form.
pub fn text(term: &Term) -> &str {
    match term {
        Term::NamedNode(node) => node.as_str(),
        Term::BlankNode(node) => node.as_str(),
        Term::Literal(literal) => literal.value(),
    }
}

/// Returns the text of an encoded literal, unless it has a common number, date or boolean type.
pub fn searchable_text(bytes: &[u8]) -> Option<&str> {
    let text = || str::from_utf8(&bytes[1..]).ok();
    match *bytes.first()? {
        STRING => text(),
        TAGGED | TYPED => Some(text()?.split_once(' ')?.1),
        _ => None,
    }
}

/// A buffer of encoded triples. Each term is prefixed with its length.
#[derive(Clone, Default)]
pub struct Triples(Vec<u8>);

/// One triple borrowed from [`Triples`].
pub struct EncodedTriple<'a> {
    /// Subject, predicate and object.
    pub terms: [&'a [u8]; 3],
    /// The graph's IRI, if the file puts the triple in a named graph.
    pub graph: Option<&'a [u8]>,
}

impl Triples {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, triple: TripleRef<'_>) {
        for term in [
            triple.subject.into(),
            triple.predicate.into(),
            triple.object,
        ] {
            self.push_term(|bytes| encode(term, bytes));
        }
    }

    /// Appends a quad. Its graph name is dropped unless it is an IRI.
    pub fn push_quad(&mut self, quad: QuadRef<'_>) {
        if let GraphNameRef::NamedNode(name) = quad.graph_name {
            self.push_term(|bytes| {
                bytes.push(GRAPH);
                bytes.extend_from_slice(name.as_str().as_bytes());
            });
        }
        self.push(quad.into());
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    fn terms(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let (length, after) = rest.split_first_chunk()?;
            let term;
            (term, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some(term)
        })
    }

    pub fn encoded(&self) -> impl Iterator<Item = EncodedTriple<'_>> {
        let mut terms = self.terms();
        std::iter::from_fn(move || {
            let (graph, subject) = match terms.next()? {
                [GRAPH, name @ ..] => (Some(name), terms.next()?),
                subject => (None, subject),
            };
            let terms = [subject, terms.next()?, terms.next()?];
            Some(EncodedTriple { terms, graph })
        })
    }

    pub fn quads(&self) -> impl Iterator<Item = Quad> {
        self.encoded().map_while(|EncodedTriple { terms, graph }| {
            let [subject, predicate, object] = terms.map(decode);
            let graph = match graph {
                Some(name) => NamedNode::new_unchecked(str::from_utf8(name).ok()?).into(),
                None => GraphName::DefaultGraph,
            };
            let triple = Triple::from_terms(subject?, predicate?, object?).ok()?;
            Some(triple.in_graph(graph))
        })
    }

    pub fn decoded(&self) -> impl Iterator<Item = Triple> {
        self.quads().map(Triple::from)
    }

    /// Returns whether any IRI, including datatypes and graph names, starts with `prefix`.
    pub fn mentions(&self, prefix: &str) -> bool {
        self.terms().any(
            |term| matches!(term, [IRI | TYPED | GRAPH, iri @ ..] if iri.starts_with(prefix.as_bytes())),
        )
    }

    /// Returns a copy in which IRIs that start with `from`, datatypes too, start with `to` instead.
    pub fn rebased(&self, from: &str, to: &str) -> Self {
        let mut rebased = Self::default();
        for term in self.terms() {
            rebased.push_term(|bytes| match term {
                [kind @ (IRI | TYPED | GRAPH), iri @ ..] if iri.starts_with(from.as_bytes()) => {
                    bytes.push(*kind);
                    bytes.extend_from_slice(to.as_bytes());
                    bytes.extend_from_slice(&iri[from.len()..]);
                }
                _ => bytes.extend_from_slice(term),
            });
        }
        rebased
    }

    fn push_term(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.0.len();
        self.0.extend_from_slice(&[0; 4]);
        write(&mut self.0);
        let length = u32::try_from(self.0.len() - start - 4).expect("a term is under 4 GiB");
        self.0[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
}

/// Replaces the label of each blank node in a quad with `new(label)`.
pub fn relabel(quad: &mut Quad, mut new: impl FnMut(&str) -> String) {
    let mut relabel = |node: &mut BlankNode| *node = BlankNode::new_unchecked(new(node.as_str()));
    if let NamedOrBlankNode::BlankNode(node) = &mut quad.subject {
        relabel(node);
    }
    if let Term::BlankNode(node) = &mut quad.object {
        relabel(node);
    }
    if let GraphName::BlankNode(node) = &mut quad.graph_name {
        relabel(node);
    }
}
