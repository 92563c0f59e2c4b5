//! Filters evaluated inside a join. Common ones are decided from ids or stored bytes. Other
//! filters, and values that a fast path cannot handle, go to the general evaluator.

use std::cmp::Ordering;

use memchr::memmem::Finder;
use oxrdf::vocab::xsd;
use oxrdf::{TermRef, Variable};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};
use valise_rdf::terms;

use super::column;
use crate::quads::{Result, Snapshot, TermId, ids};

pub struct JoinFilter {
    expression: Expression,
    general: sparopt::algebra::Expression,
    variables: Vec<Variable>,
}

pub(super) struct PreparedFilter<'a> {
    snapshot: &'a Snapshot,
    fast_path: FastPath,
    evaluator: QueryEvaluator,
    general: sparopt::algebra::Expression,
    columns: Vec<(Variable, usize)>,
}

enum FastPath {
    None,
    Not(Box<Self>),
    /// `||` if the flag is `true`, `&&` if it is `false`. The flag is the value that
    /// short-circuits.
    Chain(bool, Vec<Self>),
    /// Tests a column for equality with an IRI. `None` stands for an IRI that is not in the index.
    Is(usize, Option<TermId>),
    Compares(usize, fn(Ordering) -> bool, TermId),
    Text {
        column: usize,
        /// Whether the variable is wrapped in `STR`, which also accepts an IRI.
        accepts_iri: bool,
        holds: fn(&Finder<'_>, &[u8]) -> bool,
        wanted: Box<Finder<'static>>,
    },
}

impl JoinFilter {
    /// The expression must depend only on `variables`, and be cheap to prepare.
    pub fn new(expression: Expression, variables: Vec<Variable>) -> Option<Self> {
        let filter = GraphPattern::Filter {
            expr: expression.clone(),
            inner: Box::default(),
        };
        match (&filter).into() {
            sparopt::algebra::GraphPattern::Filter {
                expression: general,
                ..
            } => Some(Self {
                expression,
                general,
                variables,
            }),
            _ => None,
        }
    }

    pub(super) fn prepare<'a>(
        &self,
        variables: &[&Variable],
        snapshot: &'a Snapshot,
    ) -> Result<PreparedFilter<'a>> {
        let columns =
            (self.variables.iter()).map(|variable| (variable.clone(), column(variables, variable)));
        Ok(PreparedFilter {
            snapshot,
            fast_path: FastPath::of(&self.expression, variables, snapshot)?,
            evaluator: QueryEvaluator::new(),
            general: self.general.clone(),
            columns: columns.collect(),
        })
    }
}

impl PreparedFilter<'_> {
    pub fn can_run(&self, is_bound: impl Fn(usize) -> bool) -> bool {
        self.columns.iter().all(|(_, column)| is_bound(*column))
    }

    #[inline]
    pub fn passes(&self, row: &[TermId]) -> Result<bool> {
        match self.fast_path.try_evaluate(row, self.snapshot)? {
            Some(result) => Ok(result),
            None => self.evaluate(row),
        }
    }

    fn evaluate(&self, row: &[TermId]) -> Result<bool> {
        let values = (self.columns.iter())
            .map(|(variable, column)| Ok((variable, self.snapshot.term(row[*column])?)));
        let values = values.collect::<Result<Vec<_>>>()?;
        let result =
            (self.evaluator).evaluate_effective_boolean_value_expression(&self.general, values);
        Ok(result == Some(true))
    }
}

impl FastPath {
    fn of(expression: &Expression, variables: &[&Variable], snapshot: &Snapshot) -> Result<Self> {
        use Expression::*;
        let of = |operand: &Expression| Self::of(operand, variables, snapshot);
        let compare = |a: &Expression, b: &Expression, holds, mirrored| match (a, b) {
            (Variable(variable), constant) => {
                Self::compare(column(variables, variable), holds, constant, snapshot)
            }
            (constant, Variable(variable)) => {
                Self::compare(column(variables, variable), mirrored, constant, snapshot)
            }
            _ => Ok(Self::None),
        };
        Ok(match expression {
            Not(inner) => Self::Not(Box::new(of(inner)?)),
            Or(a, b) => Self::Chain(true, vec![of(a)?, of(b)?]),
            And(a, b) => Self::Chain(false, vec![of(a)?, of(b)?]),
            In(a, list) => {
                let equal = |b: &Expression| of(&Equal(a.clone(), Box::new(b.clone())));
                match list.is_empty() {
                    true => Self::None,
                    false => Self::Chain(true, list.iter().map(equal).collect::<Result<_>>()?),
                }
            }
            Equal(a, b) | SameTerm(a, b)
                if let (Variable(variable), NamedNode(iri))
                | (NamedNode(iri), Variable(variable)) = (&**a, &**b) =>
            {
                Self::Is(column(variables, variable), snapshot.term_id(iri.into())?)
            }
            Equal(a, b) => compare(
                a,
                b,
                Ordering::is_eq as fn(_) -> _,
                Ordering::is_eq as fn(_) -> _,
            )?,
            Less(a, b) => compare(a, b, Ordering::is_lt, Ordering::is_gt)?,
            LessOrEqual(a, b) => compare(a, b, Ordering::is_le, Ordering::is_ge)?,
            Greater(a, b) => compare(a, b, Ordering::is_gt, Ordering::is_lt)?,
            GreaterOrEqual(a, b) => compare(a, b, Ordering::is_ge, Ordering::is_le)?,
            FunctionCall(function, arguments) => {
                Self::text(function, arguments, variables).unwrap_or(Self::None)
            }
            _ => Self::None,
        })
    }

    fn compare(
        column: usize,
        holds: fn(Ordering) -> bool,
        constant: &Expression,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        let Expression::Literal(constant) = constant else {
            return Ok(Self::None);
        };
        let id = snapshot.term_id(TermRef::from(constant))?;
        Ok(id.map_or(Self::None, |id| Self::Compares(column, holds, id)))
    }

    fn text(
        function: &Function,
        arguments: &[Expression],
        variables: &[&Variable],
    ) -> Option<Self> {
        let holds: fn(&Finder<'_>, &[u8]) -> bool = match function {
            Function::Contains => |wanted, text| wanted.find(text).is_some(),
            Function::StrStarts => |wanted, text| text.starts_with(wanted.needle()),
            Function::StrEnds => |wanted, text| text.ends_with(wanted.needle()),
            _ => return None,
        };
        let [text, Expression::Literal(wanted)] = arguments else {
            return None;
        };
        let (text, accepts_iri) = match text {
            Expression::FunctionCall(Function::Str, within) => (within.first()?, true),
            text => (text, false),
        };
        match (text, wanted.datatype()) {
            (Expression::Variable(variable), xsd::STRING) => Some(Self::Text {
                column: column(variables, variable),
                accepts_iri,
                holds,
                wanted: Box::new(Finder::new(wanted.value()).into_owned()),
            }),
            _ => None,
        }
    }

    /// Returns `None` if the fast path cannot decide, which includes every case in which SPARQL
    /// raises an error.
    fn try_evaluate(&self, row: &[TermId], snapshot: &Snapshot) -> Result<Option<bool>> {
        Ok(match self {
            Self::None => None,
            Self::Not(inner) => inner.try_evaluate(row, snapshot)?.map(|value| !value),
            Self::Chain(short_circuit, parts) => {
                let mut result = Some(!short_circuit);
                for part in parts {
                    match part.try_evaluate(row, snapshot)? {
                        Some(value) if value == *short_circuit => return Ok(Some(value)),
                        Some(_) => {}
                        None => result = None,
                    }
                }
                result
            }
            Self::Is(column, id) => Some(Some(row[*column]) == *id),
            Self::Compares(column, holds, id) => ids::compare(row[*column], *id).map(holds),
            Self::Text {
                column,
                accepts_iri,
                holds,
                wanted,
            } => match snapshot.encoded(row[*column])? {
                Some([terms::STRING, text @ ..]) => Some(holds(wanted, text)),
                Some([terms::IRI, text @ ..]) if *accepts_iri => Some(holds(wanted, text)),
                Some([terms::TAGGED, tagged @ ..]) => {
                    memchr::memchr(b' ', tagged).map(|space| holds(wanted, &tagged[space + 1..]))
                }
                _ => None,
            },
        })
    }
}
