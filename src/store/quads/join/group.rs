//! Groups the rows of a join by term id, and computes counts, sums and averages.

use std::rc::Rc;

use oxrdf::{Term, Variable};
use oxsdatatypes::{Decimal, Double, Float, Integer};
use rustc_hash::{FxHashMap, FxHashSet};
use spareval::ExpressionTerm;

use super::executor::Executor;
use super::{Row, column};
use crate::quads::dataset::Value;
use crate::quads::{Result, Snapshot, TermId, ids};

pub struct Grouping {
    pub keys: Vec<Variable>,
    /// The aggregates, each paired with the variable that receives its value.
    pub aggregates: Vec<(Variable, Aggregate)>,
}

pub enum Aggregate {
    Count,
    CountDistinct(Variable),
    Sum(Variable),
    Average(Variable),
}

#[derive(Clone)]
enum Accumulator {
    /// Needs no state, because every group counts its rows.
    Count,
    Distinct(usize, FxHashSet<TermId>),
    /// The sum is `None` after an overflow or a non-numeric value.
    Sum(usize, Option<Number>),
}

#[derive(Clone, Copy)]
enum Number {
    Integer(Integer),
    Decimal(Decimal),
    Float(Float),
    Double(Double),
}

impl Grouping {
    pub(super) fn columns(&self) -> impl Iterator<Item = (&Variable, bool)> {
        let may_fail =
            |aggregate: &Aggregate| matches!(aggregate, Aggregate::Sum(_) | Aggregate::Average(_));
        let aggregates =
            (self.aggregates.iter()).map(move |(name, aggregate)| (name, may_fail(aggregate)));
        self.keys.iter().map(|key| (key, false)).chain(aggregates)
    }

    pub(super) fn run(
        &self,
        steps: Executor<'_>,
        variables: &[&Variable],
        snapshot: &Snapshot,
    ) -> Result<Vec<Row>> {
        let key_columns: Vec<_> = self.keys.iter().map(|key| column(variables, key)).collect();
        let fresh = self
            .aggregates
            .iter()
            .map(|(_, aggregate)| match aggregate {
                Aggregate::Count => Accumulator::Count,
                Aggregate::CountDistinct(of) => {
                    Accumulator::Distinct(column(variables, of), <_>::default())
                }
                Aggregate::Sum(of) | Aggregate::Average(of) => {
                    Accumulator::Sum(column(variables, of), Some(Number::Integer(0.into())))
                }
            });
        let fresh = (0, Vec::from_iter(fresh));
        let mut groups = FxHashMap::<Box<[TermId]>, (i64, Vec<Accumulator>)>::default();
        if key_columns.is_empty() {
            groups.insert([].into(), fresh.clone());
        }
        let mut key = vec![0; key_columns.len()];
        steps.try_for_each(|row| {
            for (id, column) in key.iter_mut().zip(&key_columns) {
                *id = row[*column];
            }
            let (count, accumulators) = match groups.get_mut(key.as_slice()) {
                Some(group) => group,
                None => groups.entry(key.as_slice().into()).or_insert(fresh.clone()),
            };
            *count += 1;
            accumulators
                .iter_mut()
                .try_for_each(|accumulator| accumulator.add(row, snapshot))
        })?;

        let rows = groups.into_iter().map(|(key, (count, accumulators))| {
            let results =
                (self.aggregates.iter().zip(accumulators)).map(|((_, aggregate), accumulator)| {
                    let number = match (aggregate, accumulator) {
                        (_, Accumulator::Count) => Number::Integer(count.into()),
                        (_, Accumulator::Distinct(_, seen)) => {
                            Number::Integer((seen.len() as i64).into())
                        }
                        (Aggregate::Average(_), Accumulator::Sum(_, sum)) if count > 0 => {
                            sum?.divided(count)?
                        }
                        (_, Accumulator::Sum(_, sum)) => sum?,
                    };
                    Some(Value::of_computed(number.into(), snapshot))
                });
            let keys = key.iter().map(|id| Ok(Some(Value::Stored(*id))));
            keys.chain(results.map(Option::transpose))
                .collect::<Result<Rc<_>>>()
        });
        rows.collect()
    }
}

impl Accumulator {
    #[inline]
    fn add(&mut self, row: &[TermId], snapshot: &Snapshot) -> Result<()> {
        match self {
            Self::Count | Self::Sum(_, None) => {}
            Self::Distinct(column, seen) => drop(seen.insert(row[*column])),
            Self::Sum(column, sum) => {
                let number = match ids::integer(row[*column]) {
                    Some(integer) => Some(Number::Integer(integer.into())),
                    None => Number::of(snapshot.term(row[*column])?),
                };
                *sum = sum.zip(number).and_then(|(sum, number)| sum.plus(number));
            }
        }
        Ok(())
    }
}

impl Number {
    fn of(term: Term) -> Option<Self> {
        match term.into() {
            ExpressionTerm::IntegerLiteral(number) => Some(Self::Integer(number)),
            ExpressionTerm::DecimalLiteral(number) => Some(Self::Decimal(number)),
            ExpressionTerm::FloatLiteral(number) => Some(Self::Float(number)),
            ExpressionTerm::DoubleLiteral(number) => Some(Self::Double(number)),
            _ => None,
        }
    }

    /// Adds two numbers, promoting them to the wider type.
    fn plus(self, other: Self) -> Option<Self> {
        use Number::*;
        Some(match (self, other) {
            (Integer(a), Integer(b)) => Integer(a.checked_add(b)?),
            (Decimal(a), Integer(b)) | (Integer(b), Decimal(a)) => Decimal(a.checked_add(b)?),
            (Decimal(a), Decimal(b)) => Decimal(a.checked_add(b)?),
            (Float(a), Integer(b)) | (Integer(b), Float(a)) => Float(a + b.into()),
            (Float(a), Decimal(b)) | (Decimal(b), Float(a)) => Float(a + b.into()),
            (Float(a), Float(b)) => Float(a + b),
            (Double(a), Integer(b)) | (Integer(b), Double(a)) => Double(a + b.into()),
            (Double(a), Decimal(b)) | (Decimal(b), Double(a)) => Double(a + b.into()),
            (Double(a), Float(b)) | (Float(b), Double(a)) => Double(a + b.into()),
            (Double(a), Double(b)) => Double(a + b),
        })
    }

    fn divided(self, count: i64) -> Option<Self> {
        let count = Integer::from(count);
        Some(match self {
            Self::Integer(sum) => Self::Decimal(Decimal::from(sum).checked_div(count)?),
            Self::Decimal(sum) => Self::Decimal(sum.checked_div(count)?),
            Self::Float(sum) => Self::Float(sum / count.into()),
            Self::Double(sum) => Self::Double(sum / count.into()),
        })
    }
}

impl From<Number> for ExpressionTerm {
    fn from(number: Number) -> Self {
        match number {
            Number::Integer(number) => Self::IntegerLiteral(number),
            Number::Decimal(number) => Self::DecimalLiteral(number),
            Number::Float(number) => Self::FloatLiteral(number),
            Number::Double(number) => Self::DoubleLiteral(number),
        }
    }
}
