//! Rewrites what Virtuoso accepts beyond SPARQL, and its users' scripts rely on, as SPARQL. Two
//! standard forms that the parser refuses are rewritten here too.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::tokens::Tokens;
use crate::functions::LIKE;

const AGGREGATES: [&str; 7] = [
    "COUNT",
    "SUM",
    "AVG",
    "MIN",
    "MAX",
    "SAMPLE",
    "GROUP_CONCAT",
];

/// A query's tokens, and the changes to make to its text.
struct Rewriter<'a> {
    text: &'a str,
    tokens: Vec<Range<usize>>,
    /// For each bracket, the number of the token that matches it. Any other token has its own.
    partners: Vec<usize>,
    /// Byte ranges, and the text that replaces each.
    edits: Vec<(Range<usize>, String)>,
}

/// One column of a `SELECT`, as token numbers.
struct Column {
    tokens: Range<usize>,
    /// The token of the variable that names it.
    name: Option<usize>,
}

/// Returns `None` if the text has none of the habits. Line numbers stay as they are.
pub fn standardize(text: &str) -> Result<Option<String>, String> {
    let mut rewriter = Rewriter::of(text);
    for at in 0..rewriter.tokens.len() {
        if rewriter.is(at, "SELECT") {
            rewriter.select(at + 1);
        } else if rewriter.is(at, "OPTION") && rewriter.is(at + 1, "(") {
            rewriter.transitive(at)?;
        } else if rewriter.is(at, "LIKE") {
            rewriter.like(at);
        } else if rewriter.is(at, "INSERT") || rewriter.is(at, "DELETE") {
            rewriter.graph_target(at);
        } else if rewriter.is(at, "true") || rewriter.is(at, "false") {
            rewriter.lower_case(at);
        }
    }
    rewriter
        .edits
        .sort_by_key(|(range, _)| (range.start, range.end));
    let (mut standard, mut copied) = (String::new(), 0);
    for (range, replacement) in &rewriter.edits {
        // An edit within a range that was replaced is dropped.
        if let Some(kept) = text.get(copied..range.start) {
            let line_ends = text[range.clone()].matches('\n');
            standard.extend([kept, replacement].into_iter().chain(line_ends));
            copied = range.end;
        }
    }
    Ok((!rewriter.edits.is_empty()).then(|| standard + &text[copied..]))
}

impl<'a> Rewriter<'a> {
    fn of(text: &'a str) -> Self {
        let mut rewriter = Self {
            text,
            tokens: Vec::new(),
            partners: Vec::new(),
            edits: Vec::new(),
        };
        let (mut tokens, mut open) = (Tokens::of(text), Vec::new());
        while let Some(token) = tokens.next() {
            let at = rewriter.tokens.len();
            rewriter.tokens.push(tokens.last.clone());
            rewriter.partners.push(at);
            match token {
                "(" | "{" => open.push(at),
                ")" | "}" => open
                    .pop()
                    .into_iter()
                    .for_each(|opening| rewriter.partners.swap(opening, at)),
                _ => {}
            }
        }
        rewriter
    }

    fn word(&self, at: usize) -> &'a str {
        self.tokens
            .get(at)
            .map_or("", |range| &self.text[range.clone()])
    }

    fn is(&self, at: usize, keyword: &str) -> bool {
        self.word(at).eq_ignore_ascii_case(keyword)
    }

    fn is_variable(&self, at: usize) -> bool {
        self.word(at).starts_with(['?', '$'])
    }

    fn insert(&mut self, byte: usize, text: impl Into<String>) {
        self.edits.push((byte..byte, text.into()));
    }

    fn replace(&mut self, tokens: Range<usize>, text: impl Into<String>) {
        self.edits.push((
            self.tokens[tokens.start].start..self.tokens[tokens.end - 1].end,
            text.into(),
        ));
    }

    /// Returns the token after the term, call or bracket that starts here.
    fn after_operand(&self, at: usize) -> Option<usize> {
        let is_call = !self.is_variable(at) && !self.is(at, "(") && self.is(at + 1, "(");
        Some(self.partners.get(at + usize::from(is_call))?.max(&at) + 1)
    }

    /// Handles commas, columns without brackets or a name, and an implied `GROUP BY`.
    fn select(&mut self, mut at: usize) -> Option<()> {
        at += usize::from(self.is(at, "DISTINCT") || self.is(at, "REDUCED"));
        let mut columns = Vec::new();
        while !["WHERE", "FROM", "{"]
            .iter()
            .any(|keyword| self.is(at, keyword))
        {
            let column = self.column(at)?;
            at = column
                .name
                .map_or(0, |name| name + 1)
                .max(column.tokens.end);
            if self.is(at, ",") {
                self.replace(at..at + 1, " ");
                at += 1;
            }
            columns.push(column);
        }
        let opening =
            (at..self.tokens.len()).find(|at| self.is(*at, "{") || self.is(*at, "SELECT"))?;
        let closing = self.partners[opening];
        let is_implied = !self.is(closing + 1, "GROUP")
            && columns.iter().any(|column| self.has_aggregate(column));
        let (mut keys, mut computed) = (String::new(), FxHashSet::default());
        for (number, column) in columns.iter().enumerate() {
            let Range { start, end } = column.tokens;
            let name = column.name.map_or_else(
                || format!("?callret_{number}"),
                |name| self.word(name).to_owned(),
            );
            let is_standard = column.name.is_some_and(|name| name < end);
            let whole = start..column.name.map_or(0, |name| name + 1).max(end);
            let variables = self.variables_in(
                start
                    ..column
                        .name
                        .filter(|name| *name > start)
                        .unwrap_or(end)
                        .min(end),
            );
            let (reused, others): (Vec<_>, Vec<_>) = variables
                .into_iter()
                .partition(|bytes| computed.contains(&self.text[bytes.start + 1..bytes.end]));
            computed.extend(
                column
                    .name
                    .filter(|name| *name > start)
                    .map(|name| &self.word(name)[1..]),
            );
            if is_implied && !self.has_aggregate(column) && reused.is_empty() && !others.is_empty()
            {
                let expression = Vec::from_iter((start..end).map(|at| self.spaced(at))).concat();
                keys += &if is_standard {
                    format!(" {expression}")
                } else {
                    format!(" ({expression} AS {name})")
                };
                self.replace(whole, format!(" {name} "));
            } else if !is_standard {
                self.insert(self.tokens[start].start, "(");
                let ending = column
                    .name
                    .map_or(format!(" AS {name})"), |_| ")".to_owned());
                self.insert(self.tokens[whole.end - 1].end, ending);
            }
            // With aggregates, the parser lets a column read an earlier one only within `COALESCE`.
            for bytes in reused {
                self.edits
                    .push((bytes.clone(), format!("COALESCE({})", &self.text[bytes])));
            }
        }
        if !keys.is_empty() {
            self.insert(self.tokens[closing].end, format!(" GROUP BY{keys} "));
        }
        Some(())
    }

    /// Returns the byte ranges of the variables that stand for their values in an expression.
    fn variables_in(&self, tokens: Range<usize>) -> Vec<Range<usize>> {
        let (mut variables, mut at) = (Vec::new(), tokens.start);
        while at < tokens.end {
            let (word, start) = (self.word(at), self.tokens[at].start);
            for (offset, _) in word
                .match_indices(['?', '$'])
                .filter(|_| !word.starts_with(['"', '\'', '<']))
            {
                let name = &word[offset + 1..];
                let length = name
                    .find(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_')
                    .unwrap_or(name.len());
                variables.push(start + offset..start + offset + 1 + length);
            }
            let is_opaque = word == "{"
                || (word == "(" && self.word(at - 1).to_ascii_uppercase().ends_with("BOUND"));
            at = if is_opaque { self.partners[at] } else { at } + 1;
        }
        variables
    }

    fn lower_case(&mut self, at: usize) {
        if self.word(at).contains(char::is_uppercase) {
            self.replace(at..at + 1, self.word(at).to_ascii_lowercase());
        }
    }

    /// Returns a token with the space, if any, that precedes it, but without comments.
    fn spaced(&self, at: usize) -> String {
        let is_apart = self.tokens[at - 1].end < self.tokens[at].start;
        format!("{}{}", if is_apart { " " } else { "" }, self.word(at))
    }

    fn column(&self, start: usize) -> Option<Column> {
        let end = self.after_operand(start)?;
        let name = match self.word(start) {
            _ if self.is(end, "AS") && self.is_variable(end + 1) => Some(end + 1),
            _ if self.is_variable(start) => Some(start),
            "(" if end > start + 3 && self.is(end - 3, "AS") => Some(end - 2),
            _ => None,
        };
        let column = Column {
            tokens: start..end,
            name,
        };
        let is_call = !self.is(start, "(") && end > start + 1;
        (name.is_some() || is_call || self.has_aggregate(&column)).then_some(column)
    }

    fn has_aggregate(&self, column: &Column) -> bool {
        let mut at = column.tokens.start;
        while at < column.tokens.end {
            let name = self
                .word(at)
                .rsplit(|c: char| "+-*/=<>!&|".contains(c))
                .next()
                .unwrap_or_default();
            if self.is(at + 1, "(")
                && AGGREGATES
                    .iter()
                    .any(|aggregate| name.eq_ignore_ascii_case(aggregate))
            {
                return true;
            }
            at = if self.is(at, "{") {
                self.partners[at]
            } else {
                at
            } + 1;
        }
        false
    }

    /// Turns `a LIKE b` and `a NOT LIKE b` into calls.
    fn like(&mut self, at: usize) -> Option<()> {
        let keyword = at - usize::from(self.is(at.checked_sub(1)?, "NOT"));
        let last = keyword.checked_sub(1)?;
        let first = match self.partners[last] {
            opening if opening < last && self.ends_with_name(opening.checked_sub(1)?) => {
                opening - 1
            }
            opening => opening.min(last),
        };
        let end = self.after_operand(at + 1)?;
        // An operator may be part of the same token.
        let word = self.word(first);
        let offset = word
            .rfind(['&', '|', '!'])
            .filter(|_| !word.starts_with(['"', '\'', '<']))
            .map_or(0, |at| at + 1);
        self.insert(
            self.tokens[first].start + offset,
            format!("{}<{LIKE}>(", if keyword < at { "!" } else { "" }),
        );
        self.replace(keyword..at + 1, ",");
        self.insert(self.tokens[end - 1].end, ")");
        Some(())
    }

    /// Turns `OPTION (TRANSITIVE)` after a triple pattern, or after a subquery of one, into a path.
    fn transitive(&mut self, at: usize) -> Result<(), String> {
        let (closing, mut mark, mut is_transitive, mut ends) =
            (self.partners[at + 1], "+", false, Vec::new());
        let mut option = at + 2;
        while option < closing {
            let end = self.after_operand(option).unwrap_or(closing);
            let argument = if end > option + 1 {
                self.word(option + 2)
            } else {
                ""
            };
            match (self.word(option).to_ascii_lowercase().as_str(), argument) {
                ("transitive", _) => is_transitive = true,
                ("t_min", "0") => mark = "*",
                ("t_in" | "t_out", variable) => ends.push(variable),
                ("t_min", "1") | ("t_distinct" | ",", _) => {}
                (name, _) => {
                    return Err(format!(
                        "OPTION takes TRANSITIVE, t_distinct, t_in, t_out, and t_min of 0 or 1; write a property path in place of this {name}"
                    ));
                }
            }
            option = end;
        }
        let is_subquery = self.is(at.wrapping_sub(1), "}");
        let after_object = (0..at)
            .rfind(|at| !is_subquery || !(self.is(*at, "}") || self.is(*at, ".")))
            .map_or(0, |at| at + 1);
        let [before, subject, property, object] =
            [4, 3, 2, 1].map(|back| self.word(after_object.wrapping_sub(back)));
        let is_pair = before == "{"
            && ends.len() == 2
            && ends.contains(&subject)
            && ends.contains(&object.trim_end_matches('.'));
        let is_property = property == "a"
            || (property.contains([':', '<']) && !property.starts_with(['"', '\'']));
        if !is_transitive
            || closing <= at + 1
            || !is_property
            || (is_subquery && !is_pair)
            || self.is(closing + 1, ",")
        {
            return Err("OPTION (TRANSITIVE) must follow one triple pattern with a constant property; otherwise write a property path".to_owned());
        }
        self.insert(self.tokens[after_object - 2].end, mark);
        self.replace(at..closing + 1, " ");
        Ok(())
    }

    fn ends_with_name(&self, at: usize) -> bool {
        self.word(at)
            .ends_with(|c: char| c.is_alphanumeric() || c == '>')
    }

    /// Handles `INSERT INTO GRAPH <g> { … }` and `DELETE FROM GRAPH <g> { … }`, with or without `WHERE`.
    fn graph_target(&mut self, verb: usize) -> Option<()> {
        let preposition = verb + 1 + usize::from(self.is(verb + 1, "DATA"));
        let prepositions: &[&str] = if self.is(verb, "INSERT") {
            &["INTO", "IN"]
        } else {
            &["FROM"]
        };
        prepositions
            .iter()
            .find(|word| self.is(preposition, word))?;
        let graph = preposition + 1 + usize::from(self.is(preposition + 1, "GRAPH"));
        let closing = *self
            .partners
            .get(graph + 1)
            .filter(|_| self.is(graph + 1, "{"))?;
        let mut next = closing + 1;
        let has_pattern = self.is(next, "WHERE") || self.is(next, "FROM") || self.is(next, "USING");
        self.replace(
            verb + 1..graph,
            if has_pattern {
                "{ GRAPH "
            } else {
                "DATA { GRAPH "
            },
        );
        self.insert(self.tokens[closing].end, " }");
        while self.is(next, "FROM") {
            self.replace(next..next + 1, "USING");
            next += 2 + usize::from(self.is(next + 1, "NAMED"));
        }
        Some(())
    }
}
