//! Preserves the source text of each `SERVICE` pattern, so that it is sent as written. The parser's
//! serializer moves filters, and other stores take hints from the order of patterns.

use std::fmt::Write;

use oxrdf::LiteralRef;
use spargebra::algebra::{Expression, GraphPattern};

use super::tokens::{Prologue, Tokens};

/// A `SERVICE` pattern's text, including its braces, and the declarations that it needs.
pub struct ServiceText {
    pub prologue: String,
    pub group: String,
}

/// Returns the query with each outermost `SERVICE` carrying its own text in a filter, or `None` if
/// it has no `SERVICE`. The text must be a valid query.
pub fn marked(text: &str, base: &str) -> Option<String> {
    let (mut tokens, mut prologue) = (Tokens::of(text), Prologue::new(base));
    let (mut marked, mut copied) = (String::new(), 0);
    while let Some(word) = tokens.next() {
        let (keyword, variable) = word.split_at(word.rfind(['?', '$']).unwrap_or(word.len()));
        let is_service = |word: &str| {
            word.rsplit('.')
                .next()
                .is_some_and(|word| word.eq_ignore_ascii_case("SERVICE"))
        };
        if prologue.declare(word, &mut tokens) || !(is_service(word) || is_service(keyword)) {
            continue;
        }
        if is_service(word) || variable.is_empty() {
            tokens.take_if("SILENT");
            tokens.next();
        }
        if !tokens.take_if("{") {
            continue;
        }
        let (start, mut depth) = (tokens.last.start, 1);
        while depth > 0 {
            depth +=
                i32::from(tokens.next()? == "{") - i32::from(&text[tokens.last.clone()] == "}");
        }
        let group = &text[start..tokens.last.end];
        let declared = declarations(&prologue, group);
        let [declared, quoted] = [&declared, group].map(LiteralRef::new_simple_literal);
        let before = &text[copied..start];
        write!(
            marked,
            "{before}{{ {group} FILTER(COALESCE({declared}, {quoted})) }}"
        )
        .ok()?;
        copied = tokens.last.end;
    }
    (copied > 0).then(|| marked + &text[copied..])
}

fn declarations(prologue: &Prologue, group: &str) -> String {
    let prefixes = prologue
        .used_in(group)
        .into_iter()
        .map(|(prefix, iri)| format!("PREFIX {prefix} <{iri}>\n"));
    format!("BASE <{}>\n{}", prologue.base, String::from_iter(prefixes))
}

impl ServiceText {
    /// Extracts the text from the body of a `SERVICE` that [`marked`] rewrote.
    pub fn of(inner: &GraphPattern) -> Option<Self> {
        let GraphPattern::Filter {
            expr: Expression::Coalesce(texts),
            ..
        } = inner
        else {
            return None;
        };
        let [Expression::Literal(prologue), Expression::Literal(group)] = &texts[..] else {
            return None;
        };
        Some(Self {
            prologue: prologue.value().to_owned(),
            group: group.value().to_owned(),
        })
    }
}
