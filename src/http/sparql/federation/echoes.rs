//! Restores the spelling of the values that were sent to an endpoint. Many stores return a literal
//! in their own form, such as `1` for `true`, and the row would then be lost in the join.

use oxrdf::Term;
use oxsdatatypes::{DateTime, Decimal};
use rustc_hash::{FxHashMap, FxHashSet};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// The terms that were sent for one variable.
#[derive(Default)]
pub struct SentTerms<'a> {
    exact: FxHashSet<&'a Term>,
    by_value: FxHashMap<Value, &'a Term>,
}

#[derive(PartialEq, Eq, Hash)]
enum Value {
    Number(Decimal),
    Time(DateTime),
}

impl<'a> SentTerms<'a> {
    pub fn of(terms: impl Iterator<Item = &'a Term>) -> Self {
        let mut sent = Self::default();
        for (term, value) in terms.filter_map(|term| Some((term, value_of(term)?))) {
            sent.exact.insert(term);
            sent.by_value.entry(value).or_insert(term);
        }
        sent
    }

    pub fn restore(&self, received: &mut Term) {
        if !self.exact.contains(received)
            && let Some(sent) = value_of(received).and_then(|value| self.by_value.get(&value))
        {
            received.clone_from(sent);
        }
    }
}

/// Booleans count as numbers, because Virtuoso stores them as integers.
fn value_of(term: &Term) -> Option<Value> {
    let Term::Literal(literal) = term else {
        return None;
    };
    let (text, datatype) = (literal.value(), literal.datatype());
    let number = match datatype.as_str().strip_prefix(XSD)? {
        "dateTime" => return text.parse().ok().map(Value::Time),
        "boolean" => Decimal::from(i64::from(matches!(text, "true" | "1"))),
        "double" | "float" => text.parse::<f64>().ok()?.to_string().parse().ok()?,
        "decimal" | "integer" | "long" | "int" | "short" | "byte" => text.parse().ok()?,
        name if name.starts_with("unsigned") || name.ends_with("Integer") => text.parse().ok()?,
        _ => return None,
    };
    Some(Value::Number(number))
}
