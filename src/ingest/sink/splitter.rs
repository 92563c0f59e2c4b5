//! Splits N-Triples, N-Quads, Turtle and TriG into statements, so that a single bad one can be
//! skipped. The parsers' own recovery also loses the next statement, and forgets the current graph.
//!
//! Text is split only where a statement certainly ends. Missing a boundary does no harm.

use std::io::{self, BufRead};

use oxrdfio::RdfFormat;

/// What ends a piece of text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Terminator {
    Statement,
    /// A brace that opens a graph. It is not included in the text.
    Open,
    /// A brace that closes a graph. It is not included in the text.
    Close,
    File,
    /// The length limit was reached before the statement ended.
    Unfinished,
}

pub(super) struct StatementSplitter<R> {
    input: R,
    scanner: Scanner,
}

struct Scanner {
    format: RdfFormat,
    state: ScanState,
    in_graph: bool,
    past_first_iri: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScanState {
    Start,
    /// A comment between statements is a piece of its own.
    LoneComment,
    Plain,
    Escape,
    Dot,
    Comment,
    /// After a `{` outside a graph, which opens one unless it starts `{|`.
    Brace,
    /// After a `|`, which may start `|}`.
    Bar,
    /// After a `<`, which opens an IRI unless it starts `<<`.
    Angle,
    Iri,
    /// At the start of a string, with the quote character and how many of it have been seen.
    Opening(u8, u8),
    /// Inside a string. `quotes` counts consecutive quotes, three of which close a long string.
    Text {
        quote: u8,
        long: bool,
        escaped: bool,
        quotes: u8,
    },
}

/// Why the scanner stopped. Except for `Terminator`, the text so far decides whether the statement ends.
enum Boundary {
    Terminator(Terminator),
    /// The first IRI ended, which ends a `PREFIX` or `BASE` since those have no dot.
    FirstIri,
    /// A line ended inside an IRI or a short string.
    Broken,
}

impl<R: BufRead> StatementSplitter<R> {
    pub fn new(input: R, format: RdfFormat) -> Self {
        let scanner = Scanner {
            format,
            state: ScanState::Start,
            in_graph: false,
            past_first_iri: false,
        };
        Self { input, scanner }
    }

    /// Appends the next piece, or about `limit` bytes of it.
    pub fn read(&mut self, text: &mut Vec<u8>, limit: usize) -> io::Result<Terminator> {
        let start = text.len();
        while text.len() - start < limit || self.scanner.state == ScanState::Brace {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                return Ok(Terminator::File);
            }
            let (length, boundary) = self.scanner.scan(bytes);
            text.extend_from_slice(&bytes[..length]);
            if let Some(Boundary::Terminator(Terminator::Open | Terminator::Close)) = boundary {
                text.pop();
            }
            self.input.consume(length);
            let end = match boundary {
                Some(Boundary::Terminator(end)) => end,
                Some(Boundary::FirstIri) if is_directive(&text[start..]) => Terminator::Statement,
                Some(Boundary::Broken) if text.trim_ascii_end().ends_with(b".") => {
                    Terminator::Statement
                }
                _ => continue,
            };
            (self.scanner.state, self.scanner.past_first_iri) = (ScanState::Start, false);
            return Ok(end);
        }
        Ok(Terminator::Unfinished)
    }
}

impl Scanner {
    /// Scans up to the next possible end of a statement, and returns how many bytes it consumed.
    fn scan(&mut self, bytes: &[u8]) -> (usize, Option<Boundary>) {
        if let RdfFormat::NTriples | RdfFormat::NQuads = self.format {
            return match memchr::memchr2(b'\n', b'\r', bytes) {
                Some(at) => (at + 1, Some(Boundary::Terminator(Terminator::Statement))),
                None => (bytes.len(), None),
            };
        }
        for (at, &byte) in bytes.iter().enumerate() {
            // Any other byte after a dot may continue a name or a number.
            if self.state == ScanState::Dot
                && (byte.is_ascii_whitespace() || b"<#[(@{".contains(&byte))
            {
                return (at, Some(Boundary::Terminator(Terminator::Statement)));
            }
            if self.state == ScanState::Brace && byte != b'|' {
                self.in_graph = true;
                return (at, Some(Boundary::Terminator(Terminator::Open)));
            }
            if let Some(boundary) = self.step(byte) {
                return (at + 1, Some(boundary));
            }
        }
        (bytes.len(), None)
    }

    #[inline]
    fn step(&mut self, byte: u8) -> Option<Boundary> {
        let text = |quote, long, escaped, quotes| ScanState::Text {
            quote,
            long,
            escaped,
            quotes,
        };
        let (state, boundary) = match (self.state, byte) {
            (ScanState::Start, b' ' | b'\t' | b'\n' | b'\r') => return None,
            (ScanState::Start, b'#') => (ScanState::LoneComment, None),
            (ScanState::LoneComment, b'\n' | b'\r') => {
                return Some(Boundary::Terminator(Terminator::Statement));
            }
            (ScanState::Comment, b'\n' | b'\r') | (ScanState::Escape, _) => {
                (ScanState::Plain, None)
            }
            (ScanState::Angle, b'<') | (ScanState::Bar, b'}') | (ScanState::Brace, _) => {
                (ScanState::Plain, None)
            }
            (ScanState::Iri | ScanState::Angle, b'>') => {
                let is_first = !std::mem::replace(&mut self.past_first_iri, true);
                (ScanState::Plain, is_first.then_some(Boundary::FirstIri))
            }
            (
                ScanState::Iri | ScanState::Text { long: false, .. } | ScanState::Opening(_, 1),
                b'\n' | b'\r',
            ) => (ScanState::Plain, Some(Boundary::Broken)),
            (ScanState::Angle, _) => (ScanState::Iri, None),
            (ScanState::Iri | ScanState::Comment | ScanState::LoneComment, _) => return None,
            (ScanState::Opening(quote, 1), _) if byte == quote => {
                (ScanState::Opening(quote, 2), None)
            }
            (ScanState::Opening(quote, 1), _) => (text(quote, false, byte == b'\\', 0), None),
            (ScanState::Opening(quote, _), _) if byte == quote => {
                (text(quote, true, false, 0), None)
            }
            (
                ScanState::Text {
                    quote,
                    long,
                    escaped,
                    quotes,
                },
                _,
            ) => match byte == quote && !escaped {
                true if !long || quotes == 2 => (ScanState::Plain, None),
                true => (text(quote, long, false, quotes + 1), None),
                false => (text(quote, long, byte == b'\\' && !escaped, 0), None),
            },
            (_, b'.') => (ScanState::Dot, None),
            (_, b'<') => (ScanState::Angle, None),
            (_, b'|') => (ScanState::Bar, None),
            (_, b'#') => (ScanState::Comment, None),
            (_, b'\\') => (ScanState::Escape, None),
            (_, b'"' | b'\'') => (ScanState::Opening(byte, 1), None),
            (_, b'{') if self.format == RdfFormat::TriG && !self.in_graph => {
                (ScanState::Brace, None)
            }
            (_, b'}') if self.in_graph => {
                self.in_graph = false;
                return Some(Boundary::Terminator(Terminator::Close));
            }
            _ => (ScanState::Plain, None),
        };
        self.state = state;
        boundary
    }
}

/// Returns whether the text starts with `PREFIX` or `BASE`.
pub(super) fn is_directive(text: &[u8]) -> bool {
    let mut words =
        (text.trim_ascii_start()).split(|byte| byte.is_ascii_whitespace() || *byte == b'<');
    let first = words.next().unwrap_or_default();
    first.eq_ignore_ascii_case(b"prefix") || first.eq_ignore_ascii_case(b"base")
}
