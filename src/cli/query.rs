//! `valise query` sends a query or an update to a running server.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

use anyhow::Context;
use clap::Args;
use oxrdf::Term;
use unicode_width::UnicodeWidthStr;
use valise_extractors::encoding::decode_stream;
use valise_rdf::outcome::counted;

use super::escape_controls;
use super::remote::{self, Credentials, Remote};

/// The number of rows used to set the column widths. Later rows are streamed.
const ROWS_MEASURED: usize = 1_000;
const TSV: &str = "text/tab-separated-values";

#[derive(Args)]
pub struct Query {
    /// A query or an update; @FILE reads it from a file, and - from standard input
    query: String,
    /// The server's base URL
    #[arg(
        long,
        env = "VALISE_SERVER",
        value_name = "URL",
        default_value = "http://localhost:8890"
    )]
    server: String,
    /// Print the server's response unchanged: csv, tsv, json, xml, turtle, ntriples or a media type
    #[arg(long)]
    format: Option<String>,
    /// Run the query, and print its plan with the rows and the time of each step
    #[arg(long)]
    explain: bool,
    /// Also find what follows from the ontology in this graph
    #[arg(long, value_name = "IRI")]
    inference: Option<String>,
    #[command(flatten)]
    credentials: Credentials,
}

impl Query {
    pub fn run(self) -> anyhow::Result<()> {
        let text = match self.query.strip_prefix('@') {
            Some(path) => std::fs::File::open(path)
                .and_then(|file| io::read_to_string(decode_stream(file, None)?))
                .with_context(|| format!("cannot read {path}"))?,
            None if self.query == "-" => io::read_to_string(decode_stream(io::stdin(), None)?)?,
            None => self.query,
        };
        let (remote, path) = Remote::connect(&self.server, self.credentials)?;
        let endpoint = format!(
            "{}/sparql",
            path.trim_end_matches('/').trim_end_matches("/sparql")
        );
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", &text)
            .extend_pairs(self.format.iter().map(|format| ("format", format)))
            .extend_pairs(self.inference.iter().map(|graph| ("inference", graph)))
            .extend_pairs(self.explain.then_some(("explain", "true")))
            .finish();
        let headers = [
            ("content-type", "application/x-www-form-urlencoded"),
            ("accept", &format!("{TSV}, text/turtle")),
        ];
        let mut response = remote.send("POST", &endpoint, &headers, Some(&form))?;
        anyhow::ensure!(
            response.status().is_success(),
            "{} answered {}",
            remote.url(&endpoint),
            response.status()
        );
        if let count @ 1.. = remote::pending(&response) {
            eprintln!(
                "valise: the result omits {} not yet indexed",
                counted(count, "write")
            );
        }
        for warning in response.headers().get_all("valise-warning") {
            let text = String::from_utf8_lossy(warning.as_bytes());
            eprintln!("valise: {}", escape_controls(&text));
        }
        let (body, mut out) = (response.body_mut(), BufWriter::new(io::stdout().lock()));
        let printed = match body.mime_type() {
            Some(TSV) if self.format.is_none() => {
                print_table(BufReader::new(body.as_reader()), &mut out)
            }
            _ => io::copy(&mut body.as_reader(), &mut out)
                .map(drop)
                .map_err(Into::into),
        };
        printed.context("the result is incomplete")?;
        Ok(out.flush()?)
    }
}

fn print_table(tsv: impl BufRead, out: &mut impl Write) -> anyhow::Result<()> {
    let mut lines = tsv.lines();
    let head = lines.next().transpose()?.unwrap_or_default();
    if let "true" | "false" = head.as_str() {
        return Ok(writeln!(out, "{head}")?);
    }
    let head: Vec<_> = head
        .split('\t')
        .map(|variable| variable.trim_start_matches('?').to_owned())
        .collect();
    let mut rows = lines.map(|line| io::Result::Ok(line?.split('\t').map(cell).collect()));
    let first: Vec<Vec<_>> = rows
        .by_ref()
        .take(ROWS_MEASURED)
        .collect::<Result<_, _>>()?;
    let width = |column: usize| {
        first
            .iter()
            .chain([&head])
            .filter_map(|row| Some(row.get(column)?.width()))
            .max()
    };
    let widths: Vec<_> = (0..head.len()).filter_map(width).collect();
    let mut print = |row: &[String]| {
        let padded = row.iter().zip(&widths).map(|(cell, width)| {
            format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())))
        });
        writeln!(out, "{}", Vec::from_iter(padded).join("  ").trim_end())
    };
    print(&head)?;
    print(&Vec::from_iter(
        widths.iter().map(|width| "-".repeat(*width)),
    ))?;
    let mut count = 0;
    for row in first.into_iter().map(Ok).chain(rows) {
        print(&row?)?;
        count += 1;
    }
    Ok(writeln!(out, "({})", counted(count, "row"))?)
}

/// Formats a TSV term for display. One that does not parse, such as an empty cell or a literal with
/// an unusual language tag, is shown unchanged.
fn cell(term: &str) -> String {
    escape_controls(&match term.parse() {
        Ok(Term::NamedNode(iri)) => iri.into_string(),
        Ok(Term::Literal(literal)) => match literal.language() {
            Some(tag) => format!("{} @{tag}", literal.value()),
            None => literal.value().to_owned(),
        },
        Ok(Term::BlankNode(_) | Term::Triple(_)) | Err(_) => term.to_owned(),
    })
}
