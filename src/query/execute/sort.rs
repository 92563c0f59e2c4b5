//! `ORDER BY`. With a limit, each thread keeps only its first solutions.

use std::cmp::Ordering;

use valise_store::quads::ids::{self, MANTISSA_BITS, UNBOUND, ZONE_BITS};
use valise_store::quads::{BATCH_ROWS, TermId};
use valise_system::budget;

use crate::Result;
use crate::batch::{Batch, gather, rows_where};
use crate::context::Context;
use crate::expression::order_of_inline;
use crate::functions::SortKey as Place;
use crate::plan::{Pipeline, SortKey};

/// The budget is checked between sorts of this many items.
const UNINTERRUPTED_ITEMS: usize = 1 << 16;
/// A thread drops its later solutions once it has this many more than the limit.
const SPARE_ROWS: usize = BATCH_ROWS / 8;

#[derive(Default)]
struct Best {
    rows: Batch,
    /// The first key of the last solution that may still be among the first.
    cutoff: Option<TermId>,
}

impl<'a> Context<'a> {
    pub(super) fn sort(
        &self,
        input: &Pipeline,
        seed: Batch,
        keys: &[SortKey],
        limit: Option<usize>,
    ) -> Result<Batch> {
        let limit = limit.unwrap_or(usize::MAX).max(1);
        let add = |context: &Context<'_>, best: &mut Best, batch: Batch| {
            best.rows.append(match best.cutoff {
                Some(cutoff) => context.not_after(&batch, keys[0], cutoff),
                None => batch,
            });
            if best.rows.len / 2 >= limit.saturating_add(SPARE_ROWS) {
                best.rows = context.first(&best.rows, keys, limit)?;
                best.cutoff = Some(best.rows.get(keys[0].variable, limit - 1));
            }
            Ok(())
        };
        let mut all = Batch::default();
        self.fold(input, seed, add)?
            .into_iter()
            .for_each(|best| all.append(best.rows));
        self.first(&all, keys, limit)
    }

    /// Compares two terms as `ORDER BY` does.
    #[inline]
    pub(super) fn order(&self, a: TermId, b: TermId) -> Ordering {
        order_of_inline(a, b).unwrap_or_else(|| self.place(a, 0).cmp(&self.place(b, 1)))
    }

    #[inline]
    fn place(&self, id: TermId, lane: u32) -> Place<'a> {
        Place::of(self.terms.value(id, lane))
    }

    fn not_after(&self, batch: &Batch, key: SortKey, cutoff: TermId) -> Batch {
        let (ids, last) = (batch.ids(key.variable), self.place(cutoff, 1));
        let after = if key.is_descending {
            Ordering::Less
        } else {
            Ordering::Greater
        };
        let order =
            |id| order_of_inline(id, cutoff).unwrap_or_else(|| self.place(id, 0).cmp(&last));
        batch.rows(&rows_where(batch.len, |row| order(ids[row]) != after))
    }

    fn first(&self, batch: &Batch, keys: &[SortKey], limit: usize) -> Result<Batch> {
        let mut rows = Vec::from_iter(0..batch.len as u32);
        self.arrange(batch, &mut rows, keys, limit)?;
        self.terms.check()?;
        Ok(batch.rows(&rows[..limit.min(batch.len)]))
    }

    /// Puts the first `limit` rows in order. A later key is read only for rows that tie in the earlier.
    fn arrange(
        &self,
        batch: &Batch,
        rows: &mut [u32],
        keys: &[SortKey],
        limit: usize,
    ) -> Result<()> {
        budget::tick()?;
        let Some((key, later)) = keys.split_first().filter(|_| rows.len() > 1) else {
            // Ties go by id, so that successive pages agree however the threads shared the work.
            let ids = |row: u32| {
                batch
                    .variables()
                    .map(move |var| batch.get(var, row as usize))
            };
            return sort_first(rows, limit, &|a, b| ids(*a).cmp(ids(*b)));
        };
        let ranks = self.ranks(
            batch
                .column(key.variable)
                .map_or_else(|| vec![UNBOUND; rows.len()], |ids| gather(ids, rows)),
        )?;
        let ranks = ranks
            .into_iter()
            .map(|rank| if key.is_descending { !rank } else { rank });
        let mut ranked = Vec::from_iter(ranks.zip(rows.iter().copied()));
        if limit < ranked.len() {
            let last = ranked
                .select_nth_unstable_by_key(limit - 1, |(rank, _)| *rank)
                .1
                .0;
            ranked.retain(|(rank, _)| *rank <= last);
        }
        sort_first(&mut ranked, usize::MAX, &|a, b| a.0.cmp(&b.0))?;
        rows.iter_mut()
            .zip(&ranked)
            .for_each(|(row, (_, sorted))| *row = *sorted);
        let mut start = 0;
        for ties in ranked.chunk_by(|a, b| a.0 == b.0) {
            if ties.len() > 1 {
                self.arrange(
                    batch,
                    &mut rows[start..start + ties.len()],
                    later,
                    limit - start,
                )?;
            }
            start += ties.len();
        }
        Ok(())
    }

    /// Replaces ids with numbers that sort as their terms do.
    fn ranks(&self, mut ids: Vec<TermId>) -> Result<Vec<u64>> {
        let mut bound = ids.iter().copied().filter(|id| *id != UNBOUND);
        let first = bound.next().unwrap_or(ids::INTEGER << ids::TAG_SHIFT);
        let (class_shift, shift) = match ids::tag(first) {
            ids::INTEGER | ids::DATE => (ids::TAG_SHIFT, 0),
            ids::DECIMAL => (MANTISSA_BITS, 0),
            ids::DATE_TIME => (ids::TAG_SHIFT, ZONE_BITS),
            _ => (0, 0),
        };
        if bound.all(|id| id >> class_shift == first >> class_shift) {
            return Ok(ids.into_iter().map(|id| id >> shift).collect());
        }
        // In the order of their ids, the terms are next to each other in the dictionary.
        let mut by_id = Vec::from_iter(ids.iter().copied().zip(0_u32..));
        sort_first(&mut by_id, usize::MAX, &|a, b| a.0.cmp(&b.0))?;
        let mut places = Vec::new();
        for copies in by_id.chunk_by(|a, b| a.0 == b.0) {
            budget::tick()?;
            places.push((self.place(copies[0].0, 0), copies));
        }
        let mut sorted = Vec::from_iter(&places);
        sort_first(&mut sorted, usize::MAX, &|a, b| a.0.cmp(&b.0))?;
        for (rank, ties) in sorted.chunk_by(|a, b| a.0 == b.0).enumerate() {
            ties.iter()
                .flat_map(|(_, copies)| *copies)
                .for_each(|(_, row)| ids[*row as usize] = rank as u64);
        }
        Ok(ids)
    }
}

/// Sorts at least the first `count` items, in steps between which the budget is checked.
fn sort_first<T>(items: &mut [T], count: usize, order: &impl Fn(&T, &T) -> Ordering) -> Result<()> {
    if items.len() <= UNINTERRUPTED_ITEMS {
        items.sort_unstable_by(order);
        return Ok(());
    }
    budget::check()?;
    let middle = items.len() / 2;
    let (low, _, high) = items.select_nth_unstable_by(middle, order);
    sort_first(low, count, order)?;
    if count > middle {
        sort_first(high, count - middle, order)
    } else {
        Ok(())
    }
}
