//! A total order for `ORDER BY`. The evaluator's order is not total over mixed datatypes, which
//! makes its sort panic. So each row's keys are computed once, as strings that sort in the desired
//! order.

use std::mem;
use std::sync::LazyLock;

use oxrdf::vocab::xsd;
use oxrdf::{Literal, NamedNode, Term, Variable};
use oxsdatatypes::{Date, DateTime, DayTimeDuration, Decimal, Double, Float, YearMonthDuration};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern, OrderExpression};

use crate::sparql::parse::walk;

/// The leading space keeps this from clashing with any IRI or variable in a query.
const SORT_KEY: &str = " sort key";

static EPOCHS: LazyLock<[DateTime; 2]> = LazyLock::new(|| {
    ["1970-01-01T00:00:00Z", "1970-01-01T00:00:00"].map(|text| text.parse().expect("it is a time"))
});

pub fn add_function(evaluator: QueryEvaluator) -> QueryEvaluator {
    let name = NamedNode::new_unchecked(SORT_KEY);
    evaluator.with_custom_function(name, |terms| match terms.first()? {
        Term::Literal(literal) => Some(Literal::from(sort_key(literal)).into()),
        other => Some(other.clone()),
    })
}

pub fn make_total(pattern: &mut GraphPattern) {
    let mut count = 0;
    walk::each_pattern(pattern, &mut |pattern, _| {
        let GraphPattern::OrderBy { inner, expression } = pattern else {
            return;
        };
        for OrderExpression::Asc(key) | OrderExpression::Desc(key) in expression {
            count += 1;
            let variable = Variable::new_unchecked(format!("{SORT_KEY} {count}"));
            let value = mem::replace(key, variable.clone().into());
            let function = Function::Custom(NamedNode::new_unchecked(SORT_KEY));
            let expression = Expression::FunctionCall(function, vec![value]);
            **inner = GraphPattern::Extend {
                inner: mem::take(inner),
                variable,
                expression,
            };
        }
    });
}

/// Returns a key that orders numbers first, then dates and times, times of day, durations, years
/// and text. A time without a zone counts as UTC.
fn sort_key(literal: &Literal) -> String {
    by_value(literal).unwrap_or_else(|| {
        let kind = literal
            .language()
            .unwrap_or_else(|| match literal.datatype() {
                xsd::STRING => "",
                other => other.as_str(),
            });
        format!("9{}\0{kind}", literal.value())
    })
}

fn by_value(literal: &Literal) -> Option<String> {
    let text = literal.value();
    // Two times can be subtracted only if both have a zone or neither has.
    let since_epoch = |moment: DateTime| {
        let since = EPOCHS.iter().find_map(|epoch| moment.checked_sub(*epoch));
        Some(since?.as_seconds())
    };
    let (class, value) = match literal.datatype() {
        // The evaluator has already converted every integer subtype to `xsd:integer`.
        xsd::INTEGER | xsd::DECIMAL => {
            let exact = text.parse::<Decimal>().ok()?;
            return Some(number(text.parse().ok()?, Some(exact)));
        }
        xsd::DOUBLE => return Some(floating(text.parse().ok()?)),
        xsd::FLOAT => return Some(floating(text.parse::<Float>().ok()?.into())),
        xsd::DATE_TIME => (2, since_epoch(text.parse().ok()?)?),
        xsd::DATE => (2, since_epoch(text.parse::<Date>().ok()?.try_into().ok()?)?),
        xsd::TIME => (3, since_epoch(format!("1970-01-01T{text}").parse().ok()?)?),
        xsd::DAY_TIME_DURATION => (4, text.parse::<DayTimeDuration>().ok()?.as_seconds()),
        xsd::YEAR_MONTH_DURATION => {
            let duration: YearMonthDuration = text.parse().ok()?;
            (5, (duration.years() * 12 + duration.months()).into())
        }
        xsd::G_YEAR => (6, text.parse().ok()?),
        _ => return None,
    };
    Some(format!("{class}{}", sortable(value)))
}

fn floating(value: Double) -> String {
    number(value.into(), value.try_into().ok())
}

/// Returns a number's key. The exact value breaks ties between numbers that round to the same
/// double.
fn number(rounded: f64, exact: Option<Decimal>) -> String {
    let bits = (rounded + 0.0).to_bits();
    let ordered = if bits >> 63 == 1 {
        !bits
    } else {
        bits | 1 << 63
    };
    format!("1{ordered:016x}{}", exact.map(sortable).unwrap_or_default())
}

fn sortable(value: Decimal) -> String {
    format!(
        "{:032x}",
        u128::from_be_bytes(value.to_be_bytes()) ^ 1 << 127
    )
}
