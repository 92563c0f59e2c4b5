//! The query editor that `/sparql` shows to a browser.

use askama::Template;
use valise_rdf::{syntax_error, vocab};

use super::Form;
use super::card::Card;
use super::layout::{Layout, with_status};
use super::links::{self, Link};
use super::result_views::{self, Chart};
use super::saved_queries;
use crate::exchange::{RequestContext, Result};
use crate::sparql::hints::{Hint, Role};
use crate::sparql::{self, Table};

const MAX_ROWS: usize = 500;
const MAX_URL_BYTES: usize = 7_000;
const TABLE_FORMATS: &[(&str, &str, &str)] = &[
    ("Spreadsheet", "spreadsheet", "csv"),
    ("CSV", "csv", "csv"),
    ("JSON", "json", "json"),
    ("XML", "xml", "xml"),
];
const GRAPH_FORMATS: &[(&str, &str, &str)] = &[
    ("Turtle", "turtle", "ttl"),
    ("N-Triples", "ntriples", "nt"),
    ("JSON-LD", "jsonld", "jsonld"),
    ("Spreadsheet", "spreadsheet", "csv"),
];
/// The values of `should-sponge`, with their labels.
const SPONGE_CHOICES: &[(&str, &str)] = &[
    ("", "Only what is here"),
    ("soft", "Fetch the graphs in FROM that are missing or old"),
    ("replace", "Fetch the graphs in FROM again"),
    ("grab-all", "Also follow the links that the query finds"),
    ("grab-seealso", "Also follow seeAlso links"),
    ("grab-everything", "Follow all those, up to 500 documents"),
];
const EXAMPLES: &[(&str, &str)] = &[
    (
        "Newest files",
        "SELECT ?file ?modified ?title {\n  ?file a sioc:Item ; dcterms:modified ?modified .\n  OPTIONAL { ?file dc:title ?title }\n}\nORDER BY DESC(?modified)\nLIMIT 50",
    ),
    (
        "Space by format",
        "SELECT ?format (COUNT(*) AS ?files) (SUM(?size) AS ?bytes) {\n  ?file a sioc:Item ; dc:format ?format ; dcterms:extent ?size .\n}\nGROUP BY ?format\nORDER BY DESC(?bytes)",
    ),
    (
        "Authors",
        "SELECT ?author (COUNT(*) AS ?files) {\n  ?file a sioc:Item ; dc:creator ?author .\n}\nGROUP BY ?author\nORDER BY DESC(?files)",
    ),
    (
        "Photos with a place",
        "SELECT ?photo ?camera ?lat ?long {\n  ?photo exif:model ?camera ; geo:lat ?lat ; geo:long ?long .\n}",
    ),
    (
        "Events",
        "SELECT ?start ?summary ?event {\n  ?event a ical:Vevent ; ical:dtstart ?start ; ical:summary ?summary .\n}\nORDER BY DESC(?start)\nLIMIT 100",
    ),
    (
        "Files with a word",
        "SELECT ?file {\n  ?file valise:matches \"report* OR note*\" .\n}",
    ),
    (
        "What failed",
        "SELECT ?file ?status ?message {\n  ?file valise:status ?status ; valise:message ?message .\n  FILTER (?status IN (\"failed\", \"partial\"))\n}",
    ),
    (
        "Largest graphs",
        "SELECT ?file ?triples {\n  ?file valise:triples ?triples .\n}\nORDER BY DESC(?triples)\nLIMIT 20",
    ),
];

#[derive(Template)]
#[template(path = "query.html")]
struct Editor<'a> {
    layout: &'a Layout,
    text: &'a str,
    examples: Vec<Link>,
    saved: Vec<Link>,
    /// The address of the saved query that is being edited, and its name if saving replaces it.
    opened: &'a str,
    own_name: String,
    /// The prefixes that need no declaration, in JSON.
    prefixes: String,
    sponging: &'a str,
    consent: Option<String>,
    error: Option<QueryError>,
    result: Option<QueryResult>,
}

struct QueryError {
    message: String,
    line: usize,
    /// The line with the error, split at the error's column.
    excerpt: Option<(String, String)>,
    /// The error's offset in UTF-16 code units, as a text area counts them.
    offset: usize,
}

struct QueryResult {
    columns: Vec<String>,
    rows: Vec<Vec<Link>>,
    has_more: bool,
    warnings: Vec<String>,
    hints: Vec<String>,
    charts: Vec<Chart>,
    files: Vec<Card>,
    downloads: Vec<Link>,
    /// The query's URL, for sharing. It is `None` if proxies would refuse it as too long.
    address: Option<String>,
    formats: &'static [(&'static str, &'static str, &'static str)],
}

/// `posted` holds a query that is too long for a URL.
pub async fn show(ctx: RequestContext, posted: Option<Form>) -> Result {
    let fields = posted.unwrap_or_else(|| Form::from_url(&ctx));
    match fields.get("query").trim().is_empty() {
        true => sparql::run_on_query_thread(ctx, move |ctx| page(ctx, &fields, None)).await,
        false => {
            sparql::preview(ctx, fields.clone(), MAX_ROWS, move |ctx, result| {
                page(ctx, &fields, Some(result))
            })
            .await
        }
    }
}

fn page(ctx: &RequestContext, fields: &Form, result: Option<Result<(Table, usize)>>) -> Result {
    let pending = result.iter().flatten().map(|result| result.1).sum();
    let layout = &Layout::of(ctx)?.with_pending(pending);
    let address = fields.get("open");
    let opened = (!address.is_empty())
        .then(|| saved_queries::open(ctx, address))
        .transpose();
    // A query that has been run does not depend on the file that it came from.
    let opened = opened.or_else(|error| {
        if result.is_some() {
            Ok(None)
        } else {
            Err(error.for_caller(&ctx.caller))
        }
    })?;
    let prefixes = vocab::PREFIXES
        .iter()
        .chain(vocab::FUNCTION_PREFIXES)
        .map(|(prefix, iri)| ((*prefix).to_owned(), (*iri).into()));
    let mut page = Editor {
        layout,
        text: match &opened {
            _ if result.is_some() => fields.get("query"),
            Some(opened) => &opened.text,
            None => EXAMPLES[0].1,
        },
        saved: saved_queries::list(ctx, address)?,
        opened: address,
        own_name: opened
            .as_ref()
            .and_then(|opened| opened.own_name.clone())
            .unwrap_or_default(),
        prefixes: serde_json::Value::Object(prefixes.collect()).to_string(),
        examples: EXAMPLES
            .iter()
            .map(|(name, text)| Link::new(*name, layout.links.query(text)))
            .collect(),
        sponging: fields.get("should-sponge"),
        consent: ctx.consent(),
        error: None,
        result: None,
    };
    match result {
        Some(Err(error)) => {
            page.error = Some(locate_error(error.message, page.text));
            return Ok(with_status(layout.render(&page)?, error.status));
        }
        Some(Ok((table, _))) => {
            let download = |(name, format, extension): &(&str, &str, &str)| {
                Link::new(*name, fields.clone().and("format", format).query())
                    .with_note(format!("result.{extension}"))
            };
            let cells = |row: &Vec<Option<_>>| {
                row.iter()
                    .map(|cell| {
                        cell.as_ref()
                            .map(|term| layout.links.term(term))
                            .unwrap_or_default()
                    })
                    .collect()
            };
            let shared = fields
                .clone()
                .without("consent")
                .without("open")
                .without_value("should-sponge", "");
            let formats = if table.is_graph {
                GRAPH_FORMATS
            } else {
                TABLE_FORMATS
            };
            page.result = Some(QueryResult {
                rows: table.rows.iter().map(cells).collect(),
                has_more: table.has_more,
                hints: table.hints.iter().map(sentence).collect(),
                charts: if table.is_graph || fields.has("explain") {
                    Vec::new()
                } else {
                    result_views::charts(&table, &layout.links)
                },
                files: result_views::files(&table, &layout.links),
                formats,
                downloads: formats.iter().map(download).collect(),
                address: Some(format!("{}/sparql{}", ctx.state.base, shared.query()))
                    .filter(|url| url.len() <= MAX_URL_BYTES),
                warnings: table.warnings,
                columns: table.columns,
            });
        }
        None => {}
    }
    layout.render(&page)
}

fn sentence(Hint { role, iri, nearest }: &Hint) -> String {
    let show = |iri: &str| {
        Some(links::short(iri))
            .filter(|short| short != iri)
            .unwrap_or_else(|| format!("<{iri}>"))
    };
    let absent = match role {
        Role::Graph => format!("There is no graph {} that you may read.", show(iri)),
        Role::Property => format!(
            "The property {} occurs in nothing that you may read.",
            show(iri)
        ),
        Role::Class => format!(
            "The class {} occurs in nothing that you may read.",
            show(iri)
        ),
        Role::Resource => format!("The IRI {} occurs in nothing that you may read.", show(iri)),
    };
    absent
        + &nearest
            .as_ref()
            .map(|nearest| format!(" The nearest is {}.", show(nearest)))
            .unwrap_or_default()
}

fn locate_error(message: String, query: &str) -> QueryError {
    let (line, column) = syntax_error::position_in(&message).unwrap_or_default();
    let excerpt = line
        .checked_sub(1)
        .and_then(|index| query.lines().nth(index))
        .map(|text| {
            let at = text
                .char_indices()
                .nth(column.saturating_sub(1))
                .map_or(text.len(), |character| character.0);
            (text[..at].to_owned(), text[at..].to_owned())
        });
    let units = |text: &str| text.encode_utf16().count();
    let above = query
        .lines()
        .take(line.saturating_sub(1))
        .map(|line| units(line) + 1);
    let offset = above
        .chain(excerpt.as_ref().map(|excerpt| units(&excerpt.0)))
        .sum();
    QueryError {
        message,
        line,
        excerpt,
        offset,
    }
}
