//! The byte encoding of RDF terms, as workers send them and the index stores them.
//!
//! A term is a tag followed by its text, so a literal keeps its exact lexical form.

use std::borrow::Cow;

use oxrdf::vocab::xsd;
use oxrdf::{
    BaseDirection, BlankNode, GraphName, GraphNameRef, Literal, NamedNode, NamedNodeRef,
    NamedOrBlankNode, Quad, QuadRef, Term, TermRef, Triple, TripleRef,
};

pub const IRI: u8 = 0;
pub const BLANK: u8 = 1;
/// A language-tagged string, encoded as its tag (`ar` or `ar--rtl`), a space and the text.
pub const TAGGED: u8 = 2;
/// A typed literal, encoded as the datatype, a space and the text.
const TYPED: u8 = 3;
/// The first of the tags that stand for [`COMMON_TYPES`].
const COMMON: u8 = 4;
pub const STRING: u8 = COMMON;
pub const INTEGER: u8 = COMMON + 1;
pub const DECIMAL: u8 = COMMON + 2;
pub const BOOLEAN: u8 = COMMON + 4;
pub const DATE: u8 = COMMON + 5;
pub const DATE_TIME: u8 = COMMON + 6;
/// A triple term, encoded as its three terms, each prefixed with its length.
pub const TRIPLE: u8 = 32;
/// The limit on triple terms within triple terms, which are read recursively.
const MAX_NESTING: usize = 32;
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

/// The parts of an encoded term.
#[derive(Clone, Copy)]
pub enum TermView<'a> {
    Iri(&'a str),
    Blank(&'a str),
    String(&'a str),
    /// The tag is a language, perhaps followed by `--` and a direction.
    Tagged {
        text: &'a str,
        tag: &'a str,
    },
    Typed {
        text: &'a str,
        datatype: &'a str,
    },
    Triple([&'a [u8]; 3]),
}

impl<'a> TermView<'a> {
    /// Returns `None` if the bytes are not an encoded term.
    #[inline]
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        let (&tag, rest) = bytes.split_first()?;
        if tag == TRIPLE {
            let mut parts = length_prefixed(rest);
            return Some(Self::Triple([parts.next()?, parts.next()?, parts.next()?]));
        }
        let text = match rest.is_ascii() {
            // SAFETY: ASCII is UTF-8. On short texts, this test is several times faster.
            true => unsafe { str::from_utf8_unchecked(rest) },
            false => str::from_utf8(rest).ok()?,
        };
        let qualified = || {
            let space = rest.iter().position(|byte| *byte == b' ')?;
            Some((&text[..space], &text[space + 1..]))
        };
        match tag {
            IRI => Some(Self::Iri(text)),
            BLANK => Some(Self::Blank(text)),
            STRING => Some(Self::String(text)),
            TAGGED => qualified().map(|(tag, text)| Self::Tagged { text, tag }),
            TYPED => qualified().map(|(datatype, text)| Self::Typed { text, datatype }),
            _ => {
                let datatype = COMMON_TYPES.get(usize::from(tag - COMMON))?.as_str();
                Some(Self::Typed { text, datatype })
            }
        }
    }

    pub fn encode(self, bytes: &mut Vec<u8>) {
        let (tag, qualifier, text) = match self {
            Self::Iri(text) => (IRI, None, text),
            Self::Blank(text) => (BLANK, None, text),
            Self::String(text) => (STRING, None, text),
            Self::Tagged { text, tag } => (TAGGED, Some(tag), text),
            Self::Typed { text, datatype } => {
                match (COMMON..)
                    .zip(COMMON_TYPES)
                    .find(|(_, common)| common.as_str() == datatype)
                {
                    Some((tag, _)) => (tag, None, text),
                    None => (TYPED, Some(datatype), text),
                }
            }
            Self::Triple(parts) => {
                bytes.push(TRIPLE);
                for part in parts {
                    push_with_length(bytes, |bytes| bytes.extend_from_slice(part));
                }
                return;
            }
        };
        bytes.push(tag);
        if let Some(qualifier) = qualifier {
            bytes.extend_from_slice(qualifier.as_bytes());
            bytes.push(b' ');
        }
        bytes.extend_from_slice(text.as_bytes());
    }
}

pub fn encode(term: TermRef<'_>, bytes: &mut Vec<u8>) {
    match term {
        TermRef::NamedNode(node) => TermView::Iri(node.as_str()).encode(bytes),
        TermRef::BlankNode(node) => TermView::Blank(node.as_str()).encode(bytes),
        TermRef::Literal(literal) => {
            let (text, datatype) = (literal.value(), literal.datatype().as_str());
            match (literal.language(), literal.direction()) {
                (None, _) => TermView::Typed { text, datatype }.encode(bytes),
                (Some(tag), None) => TermView::Tagged { text, tag }.encode(bytes),
                (Some(language), Some(direction)) => {
                    let tag = &format!("{language}--{direction}");
                    TermView::Tagged { text, tag }.encode(bytes)
                }
            }
        }
        TermRef::Triple(triple) => {
            bytes.push(TRIPLE);
            for part in parts(triple.as_ref()) {
                push_with_length(bytes, |bytes| encode(part, bytes));
            }
        }
    }
}

/// Returns the subject, predicate and object.
pub fn parts(triple: TripleRef<'_>) -> [TermRef<'_>; 3] {
    [
        triple.subject.into(),
        triple.predicate.into(),
        triple.object,
    ]
}

/// Returns the triple terms in an object, the outermost first.
pub fn nested(object: &Term) -> impl Iterator<Item = &Triple> {
    fn as_triple(term: &Term) -> Option<&Triple> {
        if let Term::Triple(triple) = term {
            Some(triple)
        } else {
            None
        }
    }
    std::iter::successors(as_triple(object), |triple| as_triple(&triple.object))
}

pub fn check_nesting(object: &Term) -> Result<(), String> {
    match nested(object).nth(MAX_NESTING) {
        Some(_) => Err(format!(
            "triple terms are limited to {MAX_NESTING} levels of nesting"
        )),
        None => Ok(()),
    }
}

/// Returns the term within all of an object's triple terms, or else the object itself.
pub fn innermost(mut object: &mut Term) -> &mut Term {
    while let Term::Triple(triple) = object {
        object = &mut triple.object;
    }
    object
}

/// Appends an encoded term, after passing it, or each term within a triple term, through `write`.
pub fn map_parts(term: &[u8], bytes: &mut Vec<u8>, write: &mut impl FnMut(&[u8], &mut Vec<u8>)) {
    let [TRIPLE, parts @ ..] = term else {
        return write(term, bytes);
    };
    bytes.push(TRIPLE);
    for part in length_prefixed(parts) {
        push_with_length(bytes, |bytes| map_parts(part, bytes, write));
    }
}

fn length_prefixed(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let term;
        (term, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(term)
    })
}

fn push_with_length(bytes: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = bytes.len();
    bytes.extend_from_slice(&[0; 4]);
    write(bytes);
    let length = u32::try_from(bytes.len() - start - 4).expect("a term is under 4 GiB");
    bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Returns the IRI of an encoded term, or `None` for any other kind of term.
pub fn iri(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes.strip_prefix(&[IRI])?).ok()
}

/// Returns `None` if the bytes were not written by [`encode`].
pub fn decode(bytes: &[u8]) -> Option<Term> {
    Some(match TermView::of(bytes)? {
        TermView::Iri(text) => NamedNode::new_unchecked(text).into(),
        TermView::Blank(text) => BlankNode::new_unchecked(text).into(),
        TermView::String(text) => Literal::new_simple_literal(text).into(),
        TermView::Tagged { text, tag } => {
            let directional = |language, direction| {
                Literal::new_directional_language_tagged_literal_unchecked(
                    text, language, direction,
                )
            };
            match tag.split_once("--") {
                Some((language, "ltr")) => directional(language, BaseDirection::Ltr),
                Some((language, "rtl")) => directional(language, BaseDirection::Rtl),
                _ => Literal::new_language_tagged_literal_unchecked(text, tag),
            }
            .into()
        }
        TermView::Typed { text, datatype } => {
            Literal::new_typed_literal(text, NamedNode::new_unchecked(datatype)).into()
        }
        TermView::Triple(parts) => {
            let [subject, predicate, object] = parts.map(decode);
            Triple::from_terms(subject?, predicate?, object?)
                .ok()?
                .into()
        }
    })
}

/// Returns a term's IRI, blank node label or lexical form, or a triple term as N-Triples writes it.
pub fn text(term: &Term) -> Cow<'_, str> {
    match term {
        Term::NamedNode(node) => node.as_str().into(),
        Term::BlankNode(node) => node.as_str().into(),
        Term::Literal(literal) => literal.value().into(),
        Term::Triple(_) => term.to_string().into(),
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
        for term in parts(triple) {
            self.push_term(|bytes| encode(term, bytes));
        }
    }

    pub fn push_encoded(&mut self, terms: [&[u8]; 3]) {
        for term in terms {
            self.push_term(|bytes| bytes.extend_from_slice(term));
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
        length_prefixed(&self.0)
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
        fn mentions(term: &[u8], prefix: &[u8]) -> bool {
            match term {
                [IRI | TYPED | GRAPH, iri @ ..] => iri.starts_with(prefix),
                [TRIPLE, parts @ ..] => length_prefixed(parts).any(|part| mentions(part, prefix)),
                _ => false,
            }
        }
        self.terms().any(|term| mentions(term, prefix.as_bytes()))
    }

    /// Returns a copy in which IRIs that start with `from`, datatypes too, start with `to` instead.
    pub fn rebased(&self, from: &str, to: &str) -> Self {
        let mut rebased = Self::default();
        let mut rebase = |part: &[u8], bytes: &mut Vec<u8>| match part {
            [kind @ (IRI | TYPED | GRAPH), iri @ ..] if iri.starts_with(from.as_bytes()) => {
                bytes.push(*kind);
                bytes.extend_from_slice(to.as_bytes());
                bytes.extend_from_slice(&iri[from.len()..]);
            }
            _ => bytes.extend_from_slice(part),
        };
        for term in self.terms() {
            rebased.push_term(|bytes| map_parts(term, bytes, &mut rebase));
        }
        rebased
    }

    fn push_term(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        push_with_length(&mut self.0, write);
    }
}

/// Replaces the label of each blank node in a quad with `new(label)`.
pub fn relabel(quad: &mut Quad, mut new: impl FnMut(&str) -> String) {
    if let NamedOrBlankNode::BlankNode(node) = &mut quad.subject {
        *node = BlankNode::new_unchecked(new(node.as_str()));
    }
    relabel_term(&mut quad.object, &mut new);
    if let GraphName::BlankNode(node) = &mut quad.graph_name {
        *node = BlankNode::new_unchecked(new(node.as_str()));
    }
}

pub fn relabel_term(mut term: &mut Term, new: &mut impl FnMut(&str) -> String) {
    while let Term::Triple(triple) = term {
        if let NamedOrBlankNode::BlankNode(node) = &mut triple.subject {
            *node = BlankNode::new_unchecked(new(node.as_str()));
        }
        term = &mut triple.object;
    }
    if let Term::BlankNode(node) = term {
        *node = BlankNode::new_unchecked(new(node.as_str()));
    }
}
