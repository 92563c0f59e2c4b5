//! Finds the quads that match one pattern, or many, within a set of graphs.

use std::ops::{Range, RangeInclusive};
use std::{iter, mem, vec};

use valise_system::budget;

use super::cursor::Cursor;
use super::keys::{Key, KeyOrder, Quad, SUBJECT, prefix_range, sortable};
use super::select::{Access, Matches, Selector};
use super::{GraphId, GraphSet, Result, Snapshot, TermId};

/// A scan returns few rows at first, in case those are enough, and then batches of this size.
pub const BATCH_ROWS: usize = 4_096;
const FIRST_BATCH_ROWS: usize = 128;
/// A larger graph set is never read one graph at a time.
const FEW_GRAPHS: u64 = 4_096;
const FEW_TRIPLES: u64 = 200_000;
/// The time to read a quad by its graph, and to find a graph, in skipped rows of a block.
const COST_BY_GRAPH: u64 = 8;
const COST_OF_GRAPH: u64 = 256;

/// The quads to scan for.
#[derive(Clone, Copy, Default)]
pub struct Pattern<'a> {
    /// Subject, predicate and object; `None` matches anything.
    pub terms: [Option<TermId>; 3],
    /// Ascending ranges for the first column that follows the known ones.
    pub ranges: Option<&'a [RangeInclusive<TermId>]>,
}

pub struct Scan<'a> {
    selector: Selector<'a>,
    cursor: Cursor<'a>,
    source: Source<'a>,
    /// The next row of the cursor's block, if a range or a key is being read.
    row: Option<usize>,
    batch_rows: usize,
}

enum Source<'a> {
    /// The remaining ranges, the current one last.
    Ranges(Vec<(Key, Key)>),
    Keys {
        keys: &'a [[TermId; 3]],
        known: usize,
        next: usize,
        graph: Option<GraphId>,
    },
    /// Visible quads that were read graph by graph, each with the number of its range or key.
    Sorted(vec::IntoIter<(Key, u32)>),
}

impl Pattern<'_> {
    pub(super) fn key_ranges(&self, order: KeyOrder, graph: Option<GraphId>) -> Vec<(Key, Key)> {
        let known = order
            .positions()
            .into_iter()
            .skip(usize::from(graph.is_some()));
        let known = known.map_while(|position| *self.terms.get(position)?);
        let prefix = Vec::from_iter(graph.map(u64::from).into_iter().chain(known));
        let Some(ranges) = self.ranges else {
            return vec![prefix_range(prefix)];
        };
        let bounds = |id: &TermId| prefix_range(prefix.iter().chain([id]).copied());
        (ranges
            .iter()
            .map(|ids| (bounds(ids.start()).0, bounds(ids.end()).1)))
        .collect()
    }
}

impl Snapshot {
    /// Returns the matches in key order.
    pub fn scan<'a>(
        &'a self,
        graphs: &'a GraphSet,
        pattern: Pattern<'_>,
        access: Access,
    ) -> Result<Scan<'a>> {
        let graph = graphs.only.filter(|_| access.order == KeyOrder::Spog);
        let access = if graph.is_some() {
            within_one_graph(access)
        } else {
            access
        };
        let mut ranges = pattern.key_ranges(access.order, graph);
        let is_narrow = graph.is_some() || pattern.terms[SUBJECT].is_some();
        if !is_narrow && self.is_faster_by_graph(graphs, access.order, &ranges)? {
            return self.scan_by_graph(graphs, access, |key| {
                let number = ranges.partition_point(|(_, end)| end < key);
                ranges
                    .get(number)
                    .is_some_and(|(start, _)| start <= key)
                    .then_some(0)
            });
        }
        ranges.reverse();
        Ok(Scan::new(self, graphs, access, Source::Ranges(ranges)))
    }

    /// Returns the matches of each key. A key has the ids of the order's first `known` columns, and
    /// the keys are sorted and distinct.
    pub fn lookup<'a>(
        &'a self,
        graphs: &'a GraphSet,
        keys: &'a [[TermId; 3]],
        known: usize,
        mut access: Access,
    ) -> Result<Scan<'a>> {
        let graph = graphs.only.filter(|_| access.order == KeyOrder::Spog);
        let has_subject = access.order.positions()[..known].contains(&SUBJECT);
        if let Some(only) = graphs.only.filter(|_| !has_subject)
            && self.size(only)? * COST_BY_GRAPH <= COST_OF_GRAPH * (4 + keys.len() as u64)
            && let (Some(first), Some(last)) = (keys.first(), keys.last())
            && let [first, last] =
                [first, last].map(|key| prefix_range(key[..known].iter().copied()))
            && self.is_faster_by_graph(graphs, access.order, &[(first.0, last.1)])?
        {
            let number_of = |found: &Key| {
                keys.binary_search_by(|key| key[..known].cmp(&found[..known]))
                    .ok()
            };
            return Ok(self
                .scan_by_graph(graphs, access, number_of)?
                .with_full_batches());
        }
        if graph.is_some() {
            access = within_one_graph(access);
        }
        let scan = Scan::new(
            self,
            graphs,
            access,
            Source::Keys {
                keys,
                known,
                next: 0,
                graph,
            },
        );
        Ok(scan.with_full_batches())
    }

    /// Returns the matches one at a time. With a `depth` of 3, each has one of its graphs.
    pub fn quads<'a>(
        &'a self,
        graphs: &'a GraphSet,
        terms: [Option<TermId>; 3],
        depth: usize,
    ) -> Result<impl Iterator<Item = Result<Quad>> + use<'a>> {
        let order = KeyOrder::for_known(terms.map(|term| term.is_some()));
        let access = Access {
            order,
            wanted: [true; 4],
            depth,
        };
        let pattern = Pattern {
            terms,
            ranges: None,
        };
        Ok(self.scan(graphs, pattern, access)?.into_quads())
    }

    pub(super) fn cursor(&self, order: KeyOrder) -> Cursor<'_> {
        Cursor::new(self.tables.quads(order), &self.txn)
    }

    /// Returns the number of triples in a set, unless it has many graphs.
    pub(super) fn size_of(&self, graphs: &GraphSet) -> Result<Option<u64>> {
        if graphs.size.get().is_some() || graphs.ids.len() > FEW_GRAPHS {
            return Ok(graphs.size.get().copied());
        }
        let size = graphs
            .ids
            .iter()
            .map(|graph| self.size(graph))
            .sum::<Result<u64>>()?;
        Ok(Some(*graphs.size.get_or_init(|| size)))
    }

    /// Returns whether far fewer quads are visible than lie in the ranges.
    fn is_faster_by_graph(
        &self,
        graphs: &GraphSet,
        order: KeyOrder,
        ranges: &[(Key, Key)],
    ) -> Result<bool> {
        let holds_more_than = |rows: u64| {
            let mut counted = 0;
            self.each_block(order, ranges, |_, within| {
                counted += within.len() as u64;
                Ok(counted <= rows)
            })?;
            Ok(counted > rows)
        };
        let finding = graphs.ids.len() * COST_OF_GRAPH;
        if graphs.ids.len() > FEW_GRAPHS
            || (graphs.size.get().is_none() && !holds_more_than(finding)?)
        {
            return Ok(false);
        }
        match self.size_of(graphs)? {
            Some(size @ ..=FEW_TRIPLES) => holds_more_than(finding + size * COST_BY_GRAPH),
            _ => Ok(false),
        }
    }

    /// Visits the blocks of some ranges, each with its rows within them, while `visit` returns `true`.
    pub(super) fn each_block(
        &self,
        order: KeyOrder,
        ranges: &[(Key, Key)],
        mut visit: impl FnMut(&super::block::Block<'_>, Range<usize>) -> Result<bool>,
    ) -> Result<()> {
        let mut cursor = self.cursor(order);
        for (start, end) in ranges {
            cursor.seek(start)?;
            let mut first = cursor.block.rows_starting_with(start, 0).start;
            while cursor.has_block() {
                budget::tick()?;
                let (rows, is_last) = rows_until(&cursor, mem::take(&mut first), end);
                if !visit(&cursor.block, rows)? {
                    return Ok(());
                } else if is_last {
                    break;
                }
                cursor.next_block()?;
            }
        }
        Ok(())
    }

    /// Reads all of each graph, and keeps the quads for whose key `number_of` returns a number.
    fn scan_by_graph<'a>(
        &'a self,
        graphs: &'a GraphSet,
        access: Access,
        number_of: impl Fn(&Key) -> Option<usize>,
    ) -> Result<Scan<'a>> {
        let ranges = Vec::from_iter(graphs.ids.iter().map(|graph| prefix_range([graph.into()])));
        let mut found = Vec::new();
        self.each_block(KeyOrder::Gspo, &ranges, |block, rows| {
            for quad in rows.map(|row| KeyOrder::Gspo.quad(block.key(row))) {
                let key = access.order.key(quad);
                if let Some(number) = number_of(&key)
                    && graphs.admits(&quad, self)?
                {
                    found.push((key, number as u32));
                }
            }
            Ok(true)
        })?;
        found.sort_unstable_by_key(|(key, _)| sortable(key));
        Ok(Scan::new(
            self,
            graphs,
            access,
            Source::Sorted(found.into_iter()),
        ))
    }
}

fn within_one_graph(access: Access) -> Access {
    Access {
        order: KeyOrder::Gspo,
        depth: (access.depth + 1).min(4),
        ..access
    }
}

/// Returns the rows of the cursor's block from `first` to the key `end`, and whether `end` is there.
fn rows_until(cursor: &Cursor<'_>, first: usize, end: &Key) -> (Range<usize>, bool) {
    match sortable(&cursor.last) >= sortable(end) {
        true => (first..cursor.block.rows_starting_with(end, first).end, true),
        false => (first..cursor.block.len(), false),
    }
}

impl<'a> Scan<'a> {
    fn new(
        snapshot: &'a Snapshot,
        graphs: &'a GraphSet,
        access: Access,
        source: Source<'a>,
    ) -> Self {
        Self {
            selector: Selector::new(snapshot, graphs, access),
            cursor: snapshot.cursor(access.order),
            source,
            row: None,
            batch_rows: FIRST_BATCH_ROWS,
        }
    }

    fn with_full_batches(self) -> Self {
        Self {
            batch_rows: BATCH_ROWS,
            ..self
        }
    }

    /// Returns the next matches, or `None` at the end.
    pub fn next_batch(&mut self) -> Result<Option<Matches>> {
        let Self {
            selector,
            cursor,
            row,
            batch_rows,
            ..
        } = self;
        match &mut self.source {
            Source::Ranges(ranges) => {
                while selector.matches.len < *batch_rows
                    && read_block(ranges, cursor, row, selector)?
                {}
            }
            Source::Keys {
                keys,
                known,
                next,
                graph,
            } => {
                let (skipped, length) = (
                    usize::from(graph.is_some()),
                    *known + usize::from(graph.is_some()),
                );
                while selector.matches.keys.len() < *batch_rows && *next < keys.len() {
                    let mut start = [graph.map_or(0, u64::from), 0, 0, 0];
                    start[skipped..skipped + 3].copy_from_slice(&keys[*next]);
                    let (count, is_done) = read_key(&start, length, cursor, row, selector)?;
                    selector
                        .matches
                        .keys
                        .extend(iter::repeat_n(*next as u32, count));
                    *next = if cursor.has_block() {
                        *next + usize::from(is_done)
                    } else {
                        keys.len()
                    };
                }
                selector.leave(&cursor.block);
            }
            Source::Sorted(quads) => {
                while selector.matches.len < *batch_rows
                    && let Some((key, number)) = quads.next()
                {
                    if selector.push(key) {
                        selector.matches.keys.push(number);
                    }
                }
            }
        }
        // Batches have exact sizes, so that they tell nothing of the hidden rows in a block.
        let matches = selector.matches.take(*batch_rows);
        *batch_rows = (*batch_rows * 4).min(BATCH_ROWS);
        Ok(Some(matches).filter(|matches| matches.len > 0))
    }

    /// Returns the matches one at a time. All four columns must be wanted.
    pub(super) fn into_quads(mut self) -> impl Iterator<Item = Result<Quad>> + use<'a> {
        let (mut matches, mut rows) = (Matches::default(), 0..0);
        iter::from_fn(move || {
            if rows.is_empty() {
                matches = match self.next_batch().transpose()? {
                    Ok(matches) => matches,
                    Err(error) => return Some(Err(error)),
                };
                rows = 0..matches.len;
            }
            let row = rows.next()?;
            Some(Ok(
                KeyOrder::Spog.quad(matches.columns.each_ref().map(|ids| ids[row]))
            ))
        })
    }
}

/// Selects one block's rows that start with the first `length` ids of `start`, whose other ids are
/// zero. Returns their number, and whether there are no more. `row` is where the last key ended.
#[inline(always)]
fn read_key(
    start: &Key,
    length: usize,
    cursor: &mut Cursor<'_>,
    row: &mut Option<usize>,
    selector: &mut Selector<'_>,
) -> Result<(usize, bool)> {
    if row.is_none() || sortable(start) > sortable(&cursor.last) {
        budget::tick()?;
        selector.leave(&cursor.block);
        cursor.seek(start)?;
        *row = Some(0);
    }
    let rows = cursor
        .block
        .rows_starting_with(&start[..length], row.unwrap_or(0));
    let (end, count) = (rows.end, selector.select(&cursor.block, rows)?);
    if end < cursor.block.len() || (count > 0 && selector.access.depth <= length) {
        (*row, selector.last) = (Some(end), None);
        return Ok((count, true));
    }
    budget::tick()?;
    selector.leave(&cursor.block);
    skip_block(cursor, selector)?;
    *row = Some(0);
    Ok((count, false))
}

/// Moves to the next block that has more than duplicates of the last key selected.
fn skip_block(cursor: &mut Cursor<'_>, selector: &Selector<'_>) -> Result<bool> {
    let depth = selector.access.depth;
    match selector.last {
        Some(last)
            if depth < 4
                && cursor.block.distinct(depth) == 1
                && last[..depth] == cursor.last[..depth] =>
        {
            cursor.seek(&prefix_range(last[..depth].iter().copied()).1)
        }
        _ => cursor.next_block(),
    }
}

/// Reads the next block of the last range into the selector's matches. Returns `false` at the end.
fn read_block(
    ranges: &mut Vec<(Key, Key)>,
    cursor: &mut Cursor<'_>,
    row: &mut Option<usize>,
    selector: &mut Selector<'_>,
) -> Result<bool> {
    let Some(&(start, end)) = ranges.last() else {
        return Ok(false);
    };
    budget::tick()?;
    let first = match row.replace(0) {
        Some(first) => first,
        None => {
            cursor.seek(&start)?;
            cursor.block.rows_starting_with(&start, 0).start
        }
    };
    if !cursor.has_block() {
        return Ok(false);
    }
    let (rows, is_last) = rows_until(cursor, first, &end);
    selector.select(&cursor.block, rows)?;
    selector.leave(&cursor.block);
    if is_last {
        *row = None;
        ranges.pop();
    } else {
        skip_block(cursor, selector)?;
    }
    Ok(true)
}
