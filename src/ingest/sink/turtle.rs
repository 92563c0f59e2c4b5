//! Reads N-Triples, N-Quads, Turtle and TriG in batches of statements. A batch with an error is
//! bisected down to one statement, which yields all of its triples or none.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use oxrdf::{GraphName, Quad};
use oxrdfio::{RdfFormat, RdfParser};
use valise_rdf::outcome::Place;

use super::collector::Collector;
use super::error::{LoadError, Position, Result, Stop};
use super::hints;
use super::splitter::{End, Statements};

const BATCH_BYTES: usize = 64 << 10;
/// A longer statement is streamed, so its triples cannot be withdrawn after an error.
const LONGEST_HELD: usize = 4 << 20;

struct Document<'i, 'a> {
    intake: &'i mut Collector<'a>,
    format: RdfFormat,
    base: String,
    /// The prefix declarations so far, on one line.
    prefixes: String,
    block: Block,
    /// The start of the text that has not been parsed yet.
    position: Position,
}

enum Block {
    None,
    Graph(GraphName),
    /// A graph with an invalid name, which makes its statements invalid too.
    Nameless(Place),
}

pub(super) fn read(text: impl Read, format: RdfFormat, intake: &mut Collector<'_>) -> Result {
    let mut statements = Statements::new(BufReader::with_capacity(BATCH_BYTES, text), format);
    let mut document = Document {
        base: intake.iri.to_owned(),
        intake,
        format,
        prefixes: String::new(),
        block: Block::None,
        position: Position::START,
    };
    // Each statement in `text` lies between two of `bounds`.
    let (mut text, mut bounds) = (Vec::new(), vec![0]);
    loop {
        let start = text.len();
        let mut end = statements.read(&mut text, LONGEST_HELD)?;
        if !matches!(end, End::Open | End::Unfinished) {
            bounds.push(text.len());
        }
        if end == End::Statement && text.len() < BATCH_BYTES + 4 * document.prefixes.len() {
            continue;
        }
        document.take(&text, &bounds)?;
        let mut last = &text[start..];
        if end == End::Unfinished {
            end = document.stream(mem::take(&mut last), &mut statements)?;
        }
        match (end, &document.block) {
            (End::Open, _) => document.open_graph(last)?,
            (End::Close, _) => {
                (document.block, document.position) = (Block::None, document.position.after(b"}"));
            }
            (End::File, Block::None) => return Ok(()),
            (End::File, _) => {
                let fault = LoadError::new("the file ends inside a graph; was it cut short?");
                return document.intake.reject(fault.at(document.position.place));
            }
            _ => {}
        }
        text.clear();
        bounds.truncate(1);
    }
}

impl Document<'_, '_> {
    fn take(&mut self, text: &[u8], bounds: &[usize]) -> Result {
        let [first, .., last] = bounds else {
            return Ok(());
        };
        let body = &text[*first..*last];
        match (self.collect(body, false), bounds.len()) {
            (Ok(quads), _) => (quads.into_iter()).try_for_each(|it| self.intake.accept(it))?,
            (Err(Stop::LoadError(fault)), 2) => self.take_bad(body, fault)?,
            (Err(Stop::LoadError(_)), count) => {
                self.take(text, &bounds[..=count / 2])?;
                return self.take(text, &bounds[count / 2..]);
            }
            (Err(other), _) => return Err(other),
        }
        self.position = self.position.after(body);
        Ok(())
    }

    fn take_bad(&mut self, statement: &[u8], mut fault: LoadError) -> Result {
        if self.is_at_language_tag(statement, &fault)
            && let Ok(quads) = self.collect(statement, true)
        {
            return quads.into_iter().try_for_each(|quad| {
                let verdict = self.intake.accept_unchecked(quad)?;
                verdict.or_else(|it| {
                    self.intake
                        .reject(it.at(fault.place.unwrap_or(self.position.place)))
                })
            });
        }
        if let Some(hint) = hints::for_statement(statement, self.format) {
            fault.cause = format!("{}; {hint}", fault.cause);
        }
        self.intake.reject(fault)
    }

    /// Returns whether the error is at a language tag. The grammar allows tags that BCP 47 does
    /// not, such as Wikipedia's `zh-classical`.
    fn is_at_language_tag(&self, statement: &[u8], fault: &LoadError) -> bool {
        let (mut position, mut passed) = (self.position, 0);
        memchr::memchr_iter(b'@', statement).any(|at| {
            position = position.after(&statement[mem::replace(&mut passed, at + 1)..=at]);
            fault.place == Some(position.place)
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
                    .try_for_each(|it| self.intake.accept(it))?;
                Block::Graph(name)
            }
            Err(Stop::LoadError(fault)) => {
                let place = fault.place.unwrap_or(after.place);
                self.intake.reject(fault)?;
                Block::Nameless(place)
            }
            Err(other) => return Err(other),
        };
        self.position = after;
        Ok(())
    }

    /// Streams the long statement that begins with `start`, and returns what ended it.
    fn stream(&mut self, start: &[u8], statements: &mut Statements<impl BufRead>) -> Result<End> {
        let mut rest = Rest {
            statements,
            piece: io::Cursor::default(),
            end: End::Unfinished,
            position: self.position.after(start),
        };
        match self.parse(start.chain(&mut rest), false, |intake, it| {
            intake.accept(it)
        }) {
            Err(Stop::LoadError(fault)) => self.intake.reject(fault)?,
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
            Block::Graph(GraphName::DefaultGraph) | Block::Nameless(_) => {
                (format!("{}{{\n", self.prefixes), "}")
            }
            Block::Graph(name) => (format!("{}{name} {{\n", self.prefixes), "}"),
        };
        let parser = RdfParser::from_format(self.format).with_base_iri(&self.base);
        let parser = parser.map_err(io::Error::other)?;
        let parser = if unchecked { parser.lenient() } else { parser };
        let mut quads = parser.for_reader(opening.as_bytes().chain(body).chain(closing.as_bytes()));
        for quad in &mut quads {
            let quad = quad.map_err(|error| self.placed(error.into()))?;
            if let Block::Nameless(place) = self.block {
                return Err(LoadError::new("it lies in a graph with a bad name")
                    .at(place)
                    .into());
            }
            found(self.intake, quad)?;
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
    fn placed(&self, mut stop: Stop) -> Stop {
        if let Stop::LoadError(LoadError {
            place: Some(place), ..
        }) = &mut stop
        {
            let start = self.position.place;
            *place = match place.line {
                ..=1 => start,
                2 => Place {
                    column: start.column + place.column - 1,
                    ..start
                },
                line => Place {
                    line: start.line + line - 2,
                    ..*place
                },
            };
        }
        stop
    }
}

/// Reads the remainder of a long statement.
struct Rest<'s, R> {
    statements: &'s mut Statements<R>,
    piece: io::Cursor<Vec<u8>>,
    end: End,
    position: Position,
}

impl<R: BufRead> Read for Rest<'_, R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() && self.end == End::Unfinished {
            let mut piece = Vec::new();
            self.end = self.statements.read(&mut piece, BATCH_BYTES)?;
            self.position = self.position.after(&piece);
            self.piece = io::Cursor::new(piece);
        }
        self.piece.read(bytes)
    }
}
