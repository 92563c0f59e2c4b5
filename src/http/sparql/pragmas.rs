//! Virtuoso's `DEFINE` lines and `FROM … OPTION`. A pragma is ignored only if it cannot change the
//! result.

use std::ops::Range;

use valise_query::parse::tokens::{self, Prologue, Tokens};

use crate::exchange::{HttpError, Result};
use crate::sparql::fetch::options::GetOptions;
use crate::sparql::protocol::Request;

/// These tune Virtuoso's own engine, or request behaviour that is always on.
const IGNORED_PRAGMAS: &[&str] = &[
    "input:grab-intermediate",
    "sql:big-data-const",
    "sql:log-enable",
    "sql:select-option",
    "sql:signal-void-variables",
    "sql:signal-unconnected-variables",
    "sql:table-option",
];

const UPDATE_VERBS: &[&str] = &[
    "ADD", "CLEAR", "COPY", "CREATE", "DELETE", "DROP", "INSERT", "LOAD", "MOVE", "WITH",
];

/// A pragma's name and one of its values.
pub struct Pragma<'a> {
    /// The name, in lower case.
    pub name: String,
    value: &'a str,
    prologue: &'a Prologue,
}

/// Applies the pragmas, and replaces them with spaces so that syntax errors keep their positions.
/// Returns whether the text after them is an update.
pub fn take(request: &mut Request, base: &str) -> Result<bool> {
    let mut text = std::mem::take(&mut request.text);
    let (mut tokens, mut prologue) = (Tokens::of(&text), Prologue::new(base));
    let (mut defined, mut taken, mut is_update) = (Vec::new(), Vec::new(), false);
    while let Some(keyword) = tokens.next() {
        let start = tokens.last.start;
        if keyword.eq_ignore_ascii_case("DEFINE") {
            let name = tokens.next().unwrap_or_default();
            loop {
                let missing_value =
                    || HttpError::bad_request(format!("DEFINE {name} needs a value"));
                defined.push((name, tokens.next().ok_or_else(missing_value)?));
                if !tokens.take_if(",") {
                    break;
                }
            }
            taken.push(start..tokens.last.end);
        } else if !prologue.declare(keyword, &mut tokens) {
            is_update = UPDATE_VERBS.contains(&keyword.to_ascii_uppercase().as_str());
            break;
        }
    }
    // The base applies to all relative IRIs, wherever it is defined.
    defined.sort_by_key(|(name, _)| !name.to_ascii_lowercase().starts_with("input:grab-base"));
    for (name, value) in defined {
        define(request, &Pragma::new(name, value, &prologue))?;
    }
    if !is_update && !request.is_update {
        take_options(tokens, &prologue, request, &mut taken)?;
    }
    for range in taken {
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        let blanks: String = text[range.clone()].bytes().map(blank).collect();
        text.replace_range(range, &blanks);
    }
    request.text = text;
    Ok(is_update)
}

fn define(request: &mut Request, pragma: &Pragma<'_>) -> Result<()> {
    match pragma.name.as_str() {
        "input:default-graph-uri" => request.default_graphs.push(pragma.iri(None)?),
        "input:named-graph-uri" => request.named_graphs.push(pragma.iri(None)?),
        "input:inference" => request.take_ontology(pragma.iri(None)?)?,
        "output:format" => request.take_format(pragma.text()),
        known if IGNORED_PRAGMAS.contains(&known) => {}
        known if known.starts_with("input:grab-") => {
            request.fetch_options.grab_options.take(pragma)?
        }
        _ => request.fetch_options.get_options.take(pragma)?,
    }
    Ok(())
}

/// Applies each `FROM … OPTION`. Also removes a trailing `;`, which scripts for Virtuoso's console
/// have.
fn take_options(
    mut tokens: Tokens<'_>,
    prologue: &Prologue,
    request: &mut Request,
    taken: &mut Vec<Range<usize>>,
) -> Result<()> {
    let mut last = "";
    while let Some(word) = tokens.next() {
        last = word;
        if !word.eq_ignore_ascii_case("FROM") {
            continue;
        }
        tokens.take_if("NAMED");
        let graph = Pragma::new("FROM", tokens.next().unwrap_or_default(), prologue);
        if !tokens.take_if("OPTION") {
            continue;
        }
        let (start, mut get_options) =
            (tokens.last.start, request.fetch_options.get_options.clone());
        let malformed =
            || HttpError::bad_request("OPTION must be followed by (name value, name value, …)");
        let mut has_more = tokens.take_if("(");
        while has_more {
            let (name, value) = tokens.next().zip(tokens.next()).ok_or_else(malformed)?;
            GetOptions::take(&mut get_options, &Pragma::new(name, value, prologue))?;
            has_more = tokens.take_if(",");
        }
        if !tokens.take_if(")") {
            return Err(malformed());
        }
        request
            .fetch_options
            .options
            .insert(graph.iri(None)?, get_options);
        taken.push(start..tokens.last.end);
    }
    taken.extend((last == ";").then_some(tokens.last));
    Ok(())
}

impl<'a> Pragma<'a> {
    fn new(name: &str, value: &'a str, prologue: &'a Prologue) -> Self {
        Self {
            name: name.to_ascii_lowercase(),
            value,
            prologue,
        }
    }

    pub fn text(&self) -> &'a str {
        self.value.trim_matches(['"', '\'', '<', '>'])
    }

    /// Reads the value as an IRI, a string or a prefixed name. A relative IRI is resolved against
    /// `base`, or else against the query's base.
    pub fn iri(&self, base: Option<&str>) -> Result<String> {
        let iri = match self.text() == self.value {
            true => self.prologue.expand(self.value),
            false => tokens::resolved(base.unwrap_or(&self.prologue.base), self.text()),
        };
        let valid = iri.filter(|iri| oxiri::Iri::parse(iri.as_str()).is_ok());
        valid.ok_or_else(|| self.expects("an IRI, or a name with a declared prefix"))
    }

    pub fn number(&self) -> Result<u64> {
        self.text()
            .parse()
            .map_err(|_| self.expects("a whole number"))
    }

    pub fn expects(&self, what: &str) -> HttpError {
        HttpError::bad_request(format!("{} takes {what}, not {}", self.name, self.value))
    }

    pub fn unknown(&self) -> HttpError {
        HttpError::bad_request(format!("{} is not a supported pragma", self.name))
    }
}
