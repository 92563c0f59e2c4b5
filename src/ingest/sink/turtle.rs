//! Reads N-Triples, N-Quads, Turtle and TriG in batches of statements. A batch with an error is
//! bisected down to one statement, which yields all of its triples or none.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use oxrdf::{GraphName, Quad};
use oxrdfio::{RdfFormat, RdfParser};
use valise_rdf::outcome::TextPosition;

use super::collector::Collector;
use super::error::{LoadError, PositionTracker, ReadError, Result};
use super::hints;
use super::splitter::{StatementSplitter, Terminator};

const BATCH_BYTES: usize = 64 << 10;
/// A longer statement is streamed, so its triples cannot be withdrawn after an error.
const MAX_BUFFERED_BYTES: usize = 4 << 20;

struct Document<'i, 'a> {
    collector: &'i mut Collector<'a>,
    format: RdfFormat,
    base: String,
    /// The prefix declarations so far, on one line.
    prefixes: String,
    block: Block,
    /// The start of the text that has not been parsed yet.
    position: PositionTracker,
}

enum Block {
    None,
    Graph(GraphName),
    /// A graph with an invalid name, which makes its statements invalid too.
    BadName(TextPosition),
}

pub(super) fn read(text: impl Read, format: RdfFormat, collector: &mut Collector<'_>) -> Result {
    let mut statements =
        StatementSplitter::new(BufReader::with_capacity(BATCH_BYTES, text), format);
    let mut document = Document {
        base: collector.iri.to_owned(),
        collector,
        format,
        prefixes: String::new(),
        block: Block::None,
        position: PositionTracker::START,
    };
    // Each statement in `text` lies between two of `bounds`.
    let (mut text, mut bounds) = (Vec::new(), vec![0]);
    loop {
        let start = text.len();
        let mut end = match statements.read(&mut text, MAX_BUFFERED_BYTES) {
            Ok(end) => end,
            Err(error) => return document.load_batch(&text, &bounds).and(Err(error.into())),
        };
        if !matches!(end, Terminator::Open | Terminator::Unfinished) {
            bounds.push(text.len());
        }
        if end == Terminator::Statement && text.len() < BATCH_BYTES + 4 * document.prefixes.len() {
            continue;
        }
        document.load_batch(&text, &bounds)?;
        let mut last = &text[start..];
        if end == Terminator::Unfinished {
            end = document.stream(mem::take(&mut last), &mut statements)?;
        }
        match (end, &document.block) {
            (Terminator::Open, _) => document.open_graph(last)?,
            (Terminator::Close, _) => {
                (document.block, document.position) = (Block::None, document.position.after(b"}"));
            }
            (Terminator::File, Block::None) => return Ok(()),
            (Terminator::File, _) => {
                let error = LoadError::new("the file ends inside a graph; was it cut short?");
                return document.collector.reject(error.at(document.position.place));
            }
            _ => {}
        }
        text.clear();
        bounds.truncate(1);
    }
}

impl Document<'_, '_> {
    fn load_batch(&mut self, text: &[u8], bounds: &[usize]) -> Result {
        let [first, .., last] = bounds else {
            return Ok(());
        };
        let body = &text[*first..*last];
        match (self.collect(body, false), bounds.len()) {
            (Ok(quads), _) => {
                (quads.into_iter()).try_for_each(|quad| self.collector.accept(quad))?
            }
            (Err(ReadError::LoadError(error)), 2) => self.load_bad_statement(body, error)?,
            (Err(ReadError::LoadError(_)), count) => {
                self.load_batch(text, &bounds[..=count / 2])?;
                return self.load_batch(text, &bounds[count / 2..]);
            }
            (Err(other), _) => return Err(other),
        }
        self.position = self.position.after(body);
        Ok(())
    }

    fn load_bad_statement(&mut self, statement: &[u8], mut error: LoadError) -> Result {
        if self.is_at_language_tag(statement, &error)
            && let Ok(quads) = self.collect(statement, true)
        {
            return quads.into_iter().try_for_each(|quad| {
                let result = self.collector.accept_unchecked(quad)?;
                result.or_else(|invalid| {
                    self.collector
                        .reject(invalid.at(error.place.unwrap_or(self.position.place)))
                })
            });
        }
        if let Some(hint) = hints::for_statement(statement, self.format) {
            error.cause = format!("{}; {hint}", error.cause);
        }
        self.collector.reject(error)
    }

    /// Returns whether the error is at a language tag. The grammar allows tags that BCP 47 does
    /// not, such as Wikipedia's `zh-classical`.
    fn is_at_language_tag(&self, statement: &[u8], error: &LoadError) -> bool {
        let (mut position, mut passed) = (self.position, 0);
        memchr::memchr_iter(b'@', statement).any(|at| {
            position = position.after(&statement[mem::replace(&mut passed, at + 1)..=at]);
            error.place == Some(position.place)
        })
    }

    /// Enters a TriG graph. Its name is found by parsing the header with a probe triple.
    fn open_graph(&mut self, header: &[u8]) -> Result {
        let probe = [header, b"{<a:><a:><a:>}"].concat();
        let after = self.position.after(header).after(b"{");
        self.block = match self.collect(&probe, false) {
            Ok(mut quads) => {
                let name = quads.pop().map(|quad| quad.graph_name).unwrap_or_default();
                quads
                    .into_iter()
                    .try_for_each(|quad| self.collector.accept(quad))?;
                Block::Graph(name)
            }
            Err(ReadError::LoadError(error)) => {
                let place = error.place.unwrap_or(after.place);
                self.collector.reject(error)?;
                Block::BadName(place)
            }
            Err(other) => return Err(other),
        };
        self.position = after;
        Ok(())
    }

    /// Streams the long statement that begins with `start`, and returns what ended it.
    fn stream(
        &mut self,
        start: &[u8],
        statements: &mut StatementSplitter<impl BufRead>,
    ) -> Result<Terminator> {
        let mut rest = StatementTail {
            statements,
            piece: io::Cursor::default(),
            end: Terminator::Unfinished,
            position: self.position.after(start),
        };
        match self.parse(start.chain(&mut rest), false, |collector, quad| {
            collector.accept(quad)
        }) {
            Err(ReadError::LoadError(error)) => self.collector.reject(error)?,
            other => other?,
        }
        io::copy(&mut rest, &mut io::sink())?;
        self.position = rest.position;
        Ok(rest.end)
    }

    fn collect(&mut self, body: &[u8], unchecked: bool) -> Result<Vec<Quad>> {
        let mut quads = Vec::new();
        self.parse(body, unchecked, |_, quad| {
            quads.push(quad);
            Ok(())
        })?;
        Ok(quads)
    }

    /// Parses text that starts at `self.position`, with the prefixes, base and graph in effect
    /// there.
    fn parse(
        &mut self,
        body: impl Read,
        unchecked: bool,
        mut found: impl FnMut(&mut Collector<'_>, Quad) -> Result,
    ) -> Result {
        let (opening, closing) = match &self.block {
            Block::None => (format!("{}\n", self.prefixes), ""),
            Block::Graph(GraphName::DefaultGraph) | Block::BadName(_) => {
                (format!("{}{{\n", self.prefixes), "}")
            }
            Block::Graph(name) => (format!("{}{name} {{\n", self.prefixes), "}"),
        };
        let parser = RdfParser::from_format(self.format).with_base_iri(&self.base);
        let parser = parser.map_err(io::Error::other)?;
        let parser = if unchecked { parser.lenient() } else { parser };
        let mut quads = parser.for_reader(opening.as_bytes().chain(body).chain(closing.as_bytes()));
        for quad in &mut quads {
            let quad = quad.map_err(|error| self.locate(error.into()))?;
            if let Block::BadName(place) = self.block {
                return Err(
                    LoadError::new("the statement is in a graph with an invalid name")
                        .at(place)
                        .into(),
                );
            }
            found(self.collector, quad)?;
        }
        self.prefixes.clear();
        for (prefix, iri) in quads.prefixes() {
            write!(self.prefixes, "@prefix {prefix}: <{iri}> . ").unwrap_or_default();
        }
        if let Some(base) = quads.base_iri() {
            base.clone_into(&mut self.base);
        }
        Ok(())
    }

    /// Translates an error's position to the file. The parser saw one generated line before the
    /// body.
    fn locate(&self, mut error: ReadError) -> ReadError {
        if let ReadError::LoadError(LoadError {
            place: Some(place), ..
        }) = &mut error
        {
            let start = self.position.place;
            *place = match place.line {
                ..=1 => start,
                2 => TextPosition {
                    column: start.column + place.column - 1,
                    ..start
                },
                line => TextPosition {
                    line: start.line + line - 2,
                    ..*place
                },
            };
        }
        error
    }
}

/// Reads the remainder of a long statement.
struct StatementTail<'s, R> {
    statements: &'s mut StatementSplitter<R>,
    piece: io::Cursor<Vec<u8>>,
    end: Terminator,
    position: PositionTracker,
}

impl<R: BufRead> Read for StatementTail<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() && self.end == Terminator::Unfinished {
            let mut piece = Vec::new();
            self.end = self.statements.read(&mut piece, BATCH_BYTES)?;
            self.position = self.position.after(&piece);
            self.piece = io::Cursor::new(piece);
        }
        self.piece.read(bytes)
    }
}
