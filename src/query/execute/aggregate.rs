//! The aggregate functions. An error in an argument leaves the result unbound, except in `COUNT`
//! and `SAMPLE`.

use std::cmp::Ordering;

use valise_store::quads::TermId;
use valise_store::quads::ids::{Inline, UNBOUND};
use valise_system::budget;

use crate::Result;
use crate::context::Context;
use crate::expression::HARD;
use crate::functions::{Arithmetic, Exact, Number, Value};
use crate::plan::AggregateKind;
use crate::terms::Identity;

/// Stands for the minimum or maximum of no values.
const NOTHING_YET: TermId = HARD;

/// One aggregate's state for each group.
pub enum Accumulator {
    Counts {
        counts: Vec<u64>,
        counts_rows: bool,
    },
    Sums {
        sums: Vec<Sum>,
        is_average: bool,
    },
    /// The ids that come first in this direction.
    Extremes(Vec<TermId>, Ordering),
    Samples(Vec<TermId>),
    /// The texts so far, each with a separator after every part, and the separator.
    Texts(Vec<Option<String>>, String),
}

#[derive(Clone, Default)]
pub struct Sum {
    /// The sum of the inline numbers that have one scale, without its decimal point.
    mantissa: i128,
    /// That scale, if they are decimals.
    scale: Option<u32>,
    /// The sum of all other numbers.
    rest: Option<Number>,
    count: u64,
    has_failed: bool,
}

impl Accumulator {
    pub fn new(function: &AggregateKind) -> Self {
        match function {
            AggregateKind::CountRows | AggregateKind::Count => Self::Counts {
                counts: Vec::new(),
                counts_rows: *function == AggregateKind::CountRows,
            },
            AggregateKind::Sum | AggregateKind::Average => Self::Sums {
                sums: Vec::new(),
                is_average: *function == AggregateKind::Average,
            },
            AggregateKind::Min => Self::Extremes(Vec::new(), Ordering::Less),
            AggregateKind::Max => Self::Extremes(Vec::new(), Ordering::Greater),
            AggregateKind::Sample => Self::Samples(Vec::new()),
            AggregateKind::Concat(separator) => Self::Texts(Vec::new(), separator.clone()),
        }
    }

    /// Returns whether a computed argument needs no id.
    pub fn takes_values(&self) -> bool {
        matches!(self, Self::Sums { .. } | Self::Texts(..))
    }

    /// Adds each id to its group. `compute` returns the value of a row whose id is [`HARD`].
    pub fn add<'a: 'v, 'v>(
        &mut self,
        context: &Context<'a>,
        groups: &[u32],
        group_count: usize,
        ids: &[TermId],
        compute: impl Fn(usize) -> Option<Value<'v>>,
    ) -> Result<()> {
        self.grow(group_count);
        let rows = groups
            .iter()
            .map(|group| *group as usize)
            .zip(ids.iter().copied());
        let value = |row: usize| -> Result<_> {
            budget::tick()?;
            Ok(if ids[row] == HARD {
                compute(row)
            } else {
                context.terms.value(ids[row], 0)
            })
        };
        match self {
            Self::Counts {
                counts,
                counts_rows,
            } => match (&mut counts[..], *counts_rows) {
                ([only], true) => *only += groups.len() as u64,
                ([only], false) => *only += ids.iter().filter(|id| **id != UNBOUND).count() as u64,
                (_, true) => groups.iter().for_each(|group| counts[*group as usize] += 1),
                (_, false) => {
                    rows.for_each(|(group, id)| counts[group] += u64::from(id != UNBOUND))
                }
            },
            Self::Sums { sums, .. } => {
                for (row, (group, id)) in rows.enumerate() {
                    let sum = &mut sums[group];
                    match Inline::of(id) {
                        Some(Inline::Integer(value)) if sum.scale.is_none() => {
                            sum.mantissa += i128::from(value)
                        }
                        Some(Inline::Decimal { mantissa, scale })
                            if sum.scale == Some(scale) || sum.count == 0 =>
                        {
                            (sum.mantissa, sum.scale) =
                                (sum.mantissa + i128::from(mantissa), Some(scale));
                        }
                        _ => sum.add(value(row)?.and_then(|value| value.number())),
                    }
                    sum.count += 1;
                }
            }
            Self::Extremes(best, direction) => {
                for (group, id) in rows {
                    let old = best[group];
                    // Of two spellings of one value, the same is chosen whichever comes first.
                    let is_better = || context.order(id, old).then(id.cmp(&old)) == *direction;
                    if old == NOTHING_YET || id == UNBOUND || (old != UNBOUND && is_better()) {
                        best[group] = id;
                    }
                }
            }
            Self::Samples(samples) => {
                rows.for_each(|(group, id)| samples[group] = samples[group].max(id))
            }
            Self::Texts(texts, separator) => {
                for (row, (group, _)) in rows.enumerate() {
                    match (
                        &mut texts[group],
                        value(row)?.and_then(Value::into_lexical_form),
                    ) {
                        (Some(text), Some(part)) => text.extend([&*part, separator]),
                        (text, _) => *text = None,
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds another thread's state. `groups` has the number here of each of its groups.
    pub fn merge(
        &mut self,
        context: &Context<'_>,
        other: Self,
        groups: &[u32],
        group_count: usize,
    ) -> Result<()> {
        self.grow(group_count);
        let places = groups.iter().map(|group| *group as usize);
        match (self, other) {
            (Self::Counts { counts, .. }, Self::Counts { counts: others, .. }) => places
                .zip(others)
                .for_each(|(group, count)| counts[group] += count),
            (Self::Sums { sums, .. }, Self::Sums { sums: others, .. }) => {
                places.zip(others).for_each(|(group, other)| {
                    sums[group].add(other.total());
                    sums[group].count += other.count;
                })
            }
            (own, Self::Extremes(ids, _) | Self::Samples(ids)) => {
                own.add(context, groups, group_count, &ids, |_| None)?
            }
            // One thread makes all the texts, so that their order is the same in every run.
            _ => {}
        }
        Ok(())
    }

    pub fn finish(mut self, context: &Context<'_>, group_count: usize) -> Result<Vec<TermId>> {
        self.grow(group_count);
        let id = |value: Option<Value<'_>>| -> Result<TermId> {
            budget::tick()?;
            Ok(value.map_or(UNBOUND, |value| {
                context.terms.id_of_value(&value, Identity::Private)
            }))
        };
        match self {
            Self::Counts { counts, .. } => Ok(counts
                .into_iter()
                .map(|count| Inline::Integer(count as i64).id().unwrap_or(UNBOUND))
                .collect()),
            Self::Sums { sums, is_average } => {
                let result = |sum: &Sum| match is_average && sum.count > 0 {
                    true => sum
                        .total()?
                        .apply(Arithmetic::Divide, &(sum.count as i64).into()),
                    false => sum.total(),
                };
                sums.iter()
                    .map(|sum| id(result(sum).map(Value::Number)))
                    .collect()
            }
            Self::Extremes(ids, _) | Self::Samples(ids) => Ok(ids
                .into_iter()
                .map(|id| if id == NOTHING_YET { UNBOUND } else { id })
                .collect()),
            Self::Texts(texts, separator) => {
                let whole = |text: &Option<String>| {
                    id(text.as_deref().map(|text| {
                        Value::String(text.strip_suffix(&*separator).unwrap_or(text).into())
                    }))
                };
                texts.iter().map(whole).collect()
            }
        }
    }

    fn grow(&mut self, count: usize) {
        match self {
            Self::Counts { counts, .. } => counts.resize(count, 0),
            Self::Sums { sums, .. } => sums.resize_with(count, Sum::default),
            Self::Extremes(ids, _) => ids.resize(count, NOTHING_YET),
            Self::Samples(ids) => ids.resize(count, UNBOUND),
            Self::Texts(texts, _) => texts.resize(count, Some(String::new())),
        }
    }
}

impl Sum {
    fn add(&mut self, number: Option<Number>) {
        self.has_failed |= number.is_none();
        self.rest = match (self.rest.take(), number) {
            (Some(rest), Some(number)) => rest.apply(Arithmetic::Add, &number),
            (rest, number) => rest.or(number),
        };
    }

    fn total(&self) -> Option<Number> {
        let inline = match self.scale {
            Some(scale) => Number::Decimal(Exact::Small(self.mantissa, scale)),
            None => Number::Integer(Exact::Small(self.mantissa, 0)),
        };
        match &self.rest {
            _ if self.has_failed => None,
            Some(rest) => rest.apply(Arithmetic::Add, &inline),
            None => Some(inline),
        }
    }
}
