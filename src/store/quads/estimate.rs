//! Estimates for the query planner, from the counts in each block. They leave out what the caller
//! may not read, so that a plan tells nothing of it.

use super::graph_set::Visibility;
use super::keys::{GRAPH, KeyOrder};
use super::scan::Pattern;
use super::select::Access;
use super::{GraphId, GraphSet, Result, Snapshot};

/// The rows that are tested in a block of which only a part may be visible.
const SAMPLE_ROWS: usize = 4;
/// Counting also stops after this multiple of `enough` rows that are not visible.
const HIDDEN_FACTOR: f64 = 16.0;

#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub rows: f64,
    /// The number of distinct ids in the first column that follows the known ones.
    pub distinct: f64,
}

impl Snapshot {
    /// Estimates the matches of a pattern. Counting stops once it reaches `enough` rows.
    pub fn estimate(
        &self,
        graphs: &GraphSet,
        pattern: Pattern<'_>,
        order: KeyOrder,
        enough: f64,
    ) -> Result<Estimate> {
        let depth = pattern.terms.iter().flatten().count() + 1;
        let (mut estimate, mut walked) = (Estimate::default(), 0.0);
        self.each_block(order, &pattern.key_ranges(order, None), |block, rows| {
            let (column, count) = (block.columns[GRAPH], rows.len() as f64);
            let bounds = column.bounds().filter(|(min, max)| min == max);
            let visible = match bounds.map(|bounds| graphs.visibility(bounds)) {
                Some(Visibility::None) => 0.0,
                Some(_) => count,
                None => {
                    let sample = rows
                        .clone()
                        .step_by(rows.len().div_ceil(SAMPLE_ROWS).max(1));
                    let is_visible = |row: &usize| graphs.ids.contains(column.get(*row) as GraphId);
                    count * sample.clone().filter(is_visible).count() as f64
                        / sample.len().max(1) as f64
                }
            };
            let changes = match rows.len() < block.len() && depth < 4 {
                true => {
                    let ids = block.columns[depth - 1];
                    rows.skip(1)
                        .filter(|row| ids.get(*row) != ids.get(row - 1))
                        .count()
                }
                false => block.distinct(depth) - 1,
            };
            estimate.rows += visible;
            estimate.distinct += (changes as f64).min(visible);
            walked += count;
            Ok(estimate.rows < enough && walked < enough * HIDDEN_FACTOR)
        })?;
        if walked >= enough * HIDDEN_FACTOR {
            let size = self.size_of(graphs)?.map_or(enough, |size| size as f64);
            estimate.rows = estimate.rows.max(size.min(enough));
        }
        estimate.distinct = (estimate.distinct + 1.0).min(estimate.rows);
        Ok(estimate)
    }

    /// Counts exactly what [`Self::estimate`] estimates. A sample depends a little on the hidden rows
    /// around it, so a plan that is shown is made from these counts.
    pub fn count(
        &self,
        graphs: &GraphSet,
        pattern: Pattern<'_>,
        order: KeyOrder,
    ) -> Result<Estimate> {
        let position = order.positions()[pattern.terms.iter().flatten().count().min(2)];
        let access = Access {
            order,
            wanted: [0, 1, 2, 3].map(|at| at == position),
            depth: 3,
        };
        let (mut scan, mut last) = (self.scan(graphs, pattern, access)?, None);
        let mut counts = Estimate::default();
        while let Some(matches) = scan.next_batch()? {
            let ids = matches.columns[position].iter();
            counts.rows += matches.len as f64;
            counts.distinct += ids.filter(|id| last.replace(**id) != Some(**id)).count() as f64;
        }
        Ok(counts)
    }
}
