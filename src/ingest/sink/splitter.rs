//! Splits N-Triples, N-Quads, Turtle and TriG into statements, so that a single bad one can be
//! skipped. The parsers' own recovery also loses the next statement, and forgets the current graph.
//!
//! Text is split only where a statement certainly ends. Missing a boundary does no harm.

use std::io::{self, BufRead};

use oxrdfio::RdfFormat;

/// What ends a piece of text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Statement,
    /// A brace that opens a graph. It is not included in the text.
    Open,
    /// A brace that closes a graph. It is not included in the text.
    Close,
    File,
    /// The length limit was reached before the statement ended.
    Unfinished,
}

pub(super) struct Statements<R> {
    input: R,
    scanner: Scanner,
}

struct Scanner {
    format: RdfFormat,
    state: State,
    in_graph: bool,
    past_first_iri: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Start,
    /// A comment between statements is a piece of its own.
    LoneComment,
    Plain,
    Escape,
    Dot,
    Comment,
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

/// Why the scanner stopped. Except for `End`, the text so far decides whether the statement ends.
enum Halt {
    End(End),
    /// The first IRI ended, which ends a `PREFIX` or `BASE` since those have no dot.
    FirstIri,
    /// A line ended inside an IRI or a short string.
    Broken,
}

impl<R: BufRead> Statements<R> {
    pub fn new(input: R, format: RdfFormat) -> Self {
        let scanner = Scanner {
            format,
            state: State::Start,
            in_graph: false,
            past_first_iri: false,
        };
        Self { input, scanner }
    }

    /// Appends the next piece, or about `limit` bytes of it.
    pub fn read(&mut self, text: &mut Vec<u8>, limit: usize) -> io::Result<End> {
        let start = text.len();
        while text.len() - start < limit {
            let bytes = self.input.fill_buf()?;
            if bytes.is_empty() {
                return Ok(End::File);
            }
            let (length, halt) = self.scanner.scan(bytes);
            let is_brace = matches!(halt, Some(Halt::End(End::Open | End::Close)));
            text.extend_from_slice(&bytes[..length - usize::from(is_brace)]);
            self.input.consume(length);
            let end = match halt {
                Some(Halt::End(end)) => end,
                Some(Halt::FirstIri) if is_directive(&text[start..]) => End::Statement,
                Some(Halt::Broken) if text.trim_ascii_end().ends_with(b".") => End::Statement,
                _ => continue,
            };
            (self.scanner.state, self.scanner.past_first_iri) = (State::Start, false);
            return Ok(end);
        }
        Ok(End::Unfinished)
    }
}

impl Scanner {
    /// Scans up to the next possible end of a statement, and returns how many bytes it consumed.
    fn scan(&mut self, bytes: &[u8]) -> (usize, Option<Halt>) {
        if let RdfFormat::NTriples | RdfFormat::NQuads = self.format {
            return match memchr::memchr2(b'\n', b'\r', bytes) {
                Some(at) => (at + 1, Some(Halt::End(End::Statement))),
                None => (bytes.len(), None),
            };
        }
        for (at, &byte) in bytes.iter().enumerate() {
            // Any other byte after a dot may continue a name or a number.
            if self.state == State::Dot && (byte.is_ascii_whitespace() || b"<#[(@{".contains(&byte))
            {
                return (at, Some(Halt::End(End::Statement)));
            }
            if let Some(halt) = self.step(byte) {
                return (at + 1, Some(halt));
            }
        }
        (bytes.len(), None)
    }

    #[inline]
    fn step(&mut self, byte: u8) -> Option<Halt> {
        let text = |quote, long, escaped, quotes| State::Text {
            quote,
            long,
            escaped,
            quotes,
        };
        let (state, halt) = match (self.state, byte) {
            (State::Start, b' ' | b'\t' | b'\n' | b'\r') => return None,
            (State::Start, b'#') => (State::LoneComment, None),
            (State::LoneComment, b'\n' | b'\r') => return Some(Halt::End(End::Statement)),
            (State::Comment, b'\n' | b'\r') | (State::Escape, _) => (State::Plain, None),
            (State::Iri, b'>') => {
                let is_first = !std::mem::replace(&mut self.past_first_iri, true);
                (State::Plain, is_first.then_some(Halt::FirstIri))
            }
            (
                State::Iri | State::Text { long: false, .. } | State::Opening(_, 1),
                b'\n' | b'\r',
            ) => (State::Plain, Some(Halt::Broken)),
            (State::Iri | State::Comment | State::LoneComment, _) => return None,
            (State::Opening(quote, 1), _) if byte == quote => (State::Opening(quote, 2), None),
            (State::Opening(quote, 1), _) => (text(quote, false, byte == b'\\', 0), None),
            (State::Opening(quote, _), _) if byte == quote => (text(quote, true, false, 0), None),
            (
                State::Text {
                    quote,
                    long,
                    escaped,
                    quotes,
                },
                _,
            ) => match byte == quote && !escaped {
                true if !long || quotes == 2 => (State::Plain, None),
                true => (text(quote, long, false, quotes + 1), None),
                false => (text(quote, long, byte == b'\\' && !escaped, 0), None),
            },
            (_, b'.') => (State::Dot, None),
            (_, b'<') => (State::Iri, None),
            (_, b'#') => (State::Comment, None),
            (_, b'\\') => (State::Escape, None),
            (_, b'"' | b'\'') => (State::Opening(byte, 1), None),
            (_, b'{' | b'}')
                if self.format == RdfFormat::TriG && self.in_graph == (byte == b'}') =>
            {
                self.in_graph = !self.in_graph;
                return Some(Halt::End(if self.in_graph {
                    End::Open
                } else {
                    End::Close
                }));
            }
            _ => (State::Plain, None),
        };
        self.state = state;
        halt
    }
}

/// Returns whether the text starts with `PREFIX` or `BASE`.
pub(super) fn is_directive(text: &[u8]) -> bool {
    let mut words = (text.trim_ascii_start()).split(|it| it.is_ascii_whitespace() || *it == b'<');
    let first = words.next().unwrap_or_default();
    first.eq_ignore_ascii_case(b"prefix") || first.eq_ignore_ascii_case(b"base")
}
