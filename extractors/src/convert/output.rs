use std::fmt::Display;
use std::io;

use oxrdf::{BlankNode, NamedNode, NamedNodeRef, NamedOrBlankNode, TermRef, TripleRef};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

use super::DEEPEST;
use crate::error::Error;

const MOST_NOTES: usize = 5;
/// What a URI template escapes, and so what CSVW does in a column's name.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Why a conversion ends early.
pub(super) enum Stop {
    Fault {
        cause: String,
        place: Option<(u64, u64)>,
    },
    Emit(io::Error),
}

impl Stop {
    pub fn because(cause: impl Display) -> Self {
        Self::Fault {
            cause: cause.to_string(),
            place: None,
        }
    }

    pub fn too_deep() -> Self {
        Self::because(format!(
            "it nests deeper than the limit of {DEEPEST} levels"
        ))
    }

    pub fn at(line: u64, column: u64, cause: impl Display) -> Self {
        Self::Fault {
            cause: cause.to_string(),
            place: Some((line, column)),
        }
    }
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::because(error.into())
    }
}

pub(super) struct Output<'a> {
    pub file: NamedNodeRef<'a>,
    pub media_type: &'a str,
    /// The `charset` of the `Content-Type` that the file came with.
    pub declared_charset: Option<&'a str>,
    emit: &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
    blank_nodes: u64,
    notes: Vec<String>,
    notes_left_out: u64,
}

impl<'a> Output<'a> {
    pub fn new(
        file: NamedNodeRef<'a>,
        media_type: &'a str,
        declared_charset: Option<&'a str>,
        emit: &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
    ) -> Self {
        Self {
            file,
            media_type,
            declared_charset,
            emit,
            blank_nodes: 0,
            notes: Vec::new(),
            notes_left_out: 0,
        }
    }

    pub fn add<'t>(
        &mut self,
        subject: &'t NamedOrBlankNode,
        predicate: impl Into<NamedNodeRef<'t>>,
        object: impl Into<TermRef<'t>>,
    ) -> Result<(), Stop> {
        (self.emit)(TripleRef::new(subject, predicate, object)).map_err(Stop::Emit)
    }

    pub fn blank_node(&mut self) -> NamedOrBlankNode {
        self.blank_nodes += 1;
        BlankNode::new_unchecked(format!("n{}", self.blank_nodes)).into()
    }

    /// Tells of something that was passed over, or read in a way that its author may not expect.
    pub fn note(&mut self, note: impl Display) {
        if self.notes.len() < MOST_NOTES {
            self.notes.push(note.to_string());
        } else {
            self.notes_left_out += 1;
        }
    }

    pub fn notes(&self) -> Option<String> {
        let notes = self.notes.join("; ");
        match self.notes_left_out {
            _ if notes.is_empty() => None,
            0 => Some(notes),
            more => Some(format!("{notes}; and {more} more")),
        }
    }
}

/// The property for a name that a file gives, which may be any text.
pub(super) fn property(namespace: &str, name: &str) -> NamedNode {
    let name: String = name.nfc().collect();
    NamedNode::new_unchecked(format!(
        "{namespace}{}",
        utf8_percent_encode(&name, RESERVED)
    ))
}
