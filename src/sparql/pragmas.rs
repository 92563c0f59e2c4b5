//! Virtuoso's `DEFINE` lines. None is passed over unless it cannot change the answer.

use std::ops::Range;

use super::guard::token_length;
use super::protocol::{Request, fetches_nothing};
use crate::exchange::{Refusal, Result};

/// These tune Virtuoso's own engine.
const WITHOUT_EFFECT: &[&str] = &[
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

/// Carries out the pragmas, and leaves spaces in their place so that errors keep their position.
/// Returns whether what follows them is an update.
pub fn take(request: &mut Request) -> Result<bool> {
    let mut at = 0;
    while let Some(keyword) = next_word(&request.text, &mut at) {
        let word_count = match request.text[keyword.clone()].to_ascii_uppercase().as_str() {
            "BASE" => 1,
            "PREFIX" => 2,
            "DEFINE" => {
                define(request, &mut at)?;
                let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
                let blanks: String = request.text[keyword.start..at].bytes().map(blank).collect();
                request.text.replace_range(keyword.start..at, &blanks);
                0
            }
            other => return Ok(UPDATE_VERBS.contains(&other)),
        };
        for _ in 0..word_count {
            next_word(&request.text, &mut at);
        }
    }
    Ok(false)
}

fn define(request: &mut Request, at: &mut usize) -> Result<()> {
    let word = |at: &mut usize| next_word(&request.text, at).map(|it| &request.text[it]);
    let (name, mut values) = (word(at).unwrap_or_default().to_owned(), Vec::new());
    loop {
        let lacking = || Refusal::bad(format!("DEFINE {name} needs a value"));
        let value = word(at).ok_or_else(lacking)?;
        values.push(value.trim_matches(['"', '\'', '<', '>']).to_owned());
        let mut after_comma = *at;
        if word(&mut after_comma) != Some(",") {
            break;
        }
        *at = after_comma;
    }
    match name.to_ascii_lowercase().as_str() {
        "input:default-graph-uri" => request.default_graphs.extend(values),
        "input:named-graph-uri" => request.named_graphs.extend(values),
        "output:format" => values.iter().for_each(|it| request.take_format(it)),
        known if WITHOUT_EFFECT.contains(&known) => {}
        known if known.starts_with("get:") || known.starts_with("input:grab-") => {
            return Err(fetches_nothing(&format!("DEFINE {name}")));
        }
        _ => {
            return Err(Refusal::bad(format!(
                "DEFINE {name} is not a pragma that Valise knows"
            )));
        }
    }
    Ok(())
}

/// A string, an IRI, a comma, or what lies between such things and spaces.
fn next_word(text: &str, at: &mut usize) -> Option<Range<usize>> {
    loop {
        let rest = text[*at..].trim_start();
        let start = text.len() - rest.len();
        let ends_word = |c: char| c.is_whitespace() || "\"'<#,{".contains(c);
        *at = start
            + match rest.find(ends_word).unwrap_or(rest.len()) {
                0 if rest.is_empty() => return None,
                0 => token_length(rest),
                length => length,
            };
        if !rest.starts_with('#') {
            return Some(start..*at);
        }
    }
}
