use std::fmt::Display;
use std::io;

use oxrdf::{BlankNode, NamedNode, NamedNodeRef, NamedOrBlankNode, TermRef, TripleRef};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

use super::{Column, MAX_DEPTH, TableOptions};
use crate::encoding::Guess;
use crate::error::Error;

const MAX_WARNINGS: usize = 12;
const ROW_MARK: &str = "_tablerow";
/// The characters that CSVW escapes in a column name, which are those that URI templates escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Why a conversion ends early.
pub(super) enum ConvertError {
    Invalid {
        cause: String,
        position: Option<(u64, u64)>,
    },
    Emit(io::Error),
}

impl ConvertError {
    pub fn new(cause: impl Display) -> Self {
        Self::Invalid {
            cause: cause.to_string(),
            position: None,
        }
    }

    pub fn too_deep() -> Self {
        Self::new(format!(
            "it nests deeper than the limit of {MAX_DEPTH} levels"
        ))
    }

    pub fn at(line: u64, column: u64, cause: impl Display) -> Self {
        Self::Invalid {
            cause: cause.to_string(),
            position: Some((line, column)),
        }
    }
}

impl<E: Into<Error>> From<E> for ConvertError {
    fn from(error: E) -> Self {
        Self::new(error.into())
    }
}

pub(super) struct Output<'a> {
    pub file: NamedNodeRef<'a>,
    pub media_type: &'a str,
    /// The `charset` of the `Content-Type` that the file came with.
    pub declared_charset: Option<&'a str>,
    pub tables: TableOptions<'a>,
    pub columns: Vec<Column>,
    emit: &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
    blank_nodes: u64,
    warnings: Vec<String>,
    omitted_warnings: u64,
}

impl<'a> Output<'a> {
    pub fn new(
        file: NamedNodeRef<'a>,
        media_type: &'a str,
        declared_charset: Option<&'a str>,
        tables: TableOptions<'a>,
        emit: &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
    ) -> Self {
        Self {
            file,
            media_type,
            declared_charset,
            tables,
            columns: Vec::new(),
            emit,
            blank_nodes: 0,
            warnings: Vec::new(),
            omitted_warnings: 0,
        }
    }

    pub fn add<'t>(
        &mut self,
        subject: &'t NamedOrBlankNode,
        predicate: impl Into<NamedNodeRef<'t>>,
        object: impl Into<TermRef<'t>>,
    ) -> Result<(), ConvertError> {
        (self.emit)(TripleRef::new(subject, predicate, object)).map_err(ConvertError::Emit)
    }

    pub fn blank_node(&mut self) -> NamedOrBlankNode {
        self.blank_nodes += 1;
        BlankNode::new_unchecked(format!("n{}", self.blank_nodes)).into()
    }

    /// Returns a blank node whose label has the row's number, so that messages can name the row.
    pub fn row_node(&mut self, number: u64) -> NamedOrBlankNode {
        self.blank_nodes += 1;
        BlankNode::new_unchecked(format!("n{}{ROW_MARK}{number}", self.blank_nodes)).into()
    }

    /// Reports something that was skipped, or read in a way that the author may not expect.
    pub fn warn(&mut self, warning: impl Display) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning.to_string());
        } else {
            self.omitted_warnings += 1;
        }
    }

    /// A guess can be wrong, and it garbles a UTF-8 file that has one stray byte.
    pub fn warn_of_guess(&mut self, guess: Option<Guess>) {
        if let Some(Guess { encoding, line }) = guess {
            self.warn(format_args!(
                "line {line} is not UTF-8, so the whole file was read as {encoding}"
            ));
        }
    }

    pub fn warnings(&self) -> Option<String> {
        let warnings = self.warnings.join("; ");
        match self.omitted_warnings {
            _ if warnings.is_empty() => None,
            0 => Some(warnings),
            more => Some(format!("{warnings}; and {more} more")),
        }
    }
}

/// Builds a property IRI from a name in the file, which may be any text.
pub(super) fn property(namespace: &str, name: &str) -> NamedNode {
    let name: String = name.nfc().collect();
    NamedNode::new_unchecked(format!(
        "{namespace}{}",
        utf8_percent_encode(&name, RESERVED)
    ))
}

/// Returns the number that an editor shows for a table's row, given the label of its blank node.
pub fn row_number(label: &str) -> Option<u64> {
    label.rsplit_once(ROW_MARK)?.1.parse().ok()
}
