//! Quads as keys, in the five orders in which they are stored.

use super::{GraphId, Result, TermId};

pub const GRAPH_BYTES: usize = size_of::<GraphId>();
/// A quad's four ids, arranged in one [`KeyOrder`].
pub type Key = [u64; 4];
/// The positions in a quad.
pub const SUBJECT: usize = 0;
pub const PREDICATE: usize = 1;
pub const OBJECT: usize = 2;
pub const GRAPH: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quad {
    /// Subject, predicate, object.
    pub terms: [TermId; 3],
    pub graph: GraphId,
}

/// The order of the ids in a key. With the graph last, the copies of a triple are adjacent, so a
/// union is deduplicated by skipping them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyOrder {
    Gspo,
    Spog,
    Psog,
    Posg,
    Ospg,
}

impl KeyOrder {
    /// `Gspo` is written first, because a sweep finds a graph's quads through it.
    pub const ALL: [Self; 5] = [Self::Gspo, Self::Spog, Self::Psog, Self::Posg, Self::Ospg];

    /// Returns the position in a quad of each column of a key.
    #[inline]
    pub fn positions(self) -> [usize; 4] {
        match self {
            Self::Gspo => [GRAPH, SUBJECT, PREDICATE, OBJECT],
            Self::Spog => [SUBJECT, PREDICATE, OBJECT, GRAPH],
            Self::Psog => [PREDICATE, SUBJECT, OBJECT, GRAPH],
            Self::Posg => [PREDICATE, OBJECT, SUBJECT, GRAPH],
            Self::Ospg => [OBJECT, SUBJECT, PREDICATE, GRAPH],
        }
    }

    /// Returns the orders whose keys start with the known ones of subject, predicate and object.
    /// Those that start with the predicate come first, as their blocks are the most compact.
    pub fn starting_with(known: [bool; 3]) -> impl Iterator<Item = Self> {
        let count = known.iter().filter(|is_known| **is_known).count();
        let orders = [Self::Psog, Self::Posg, Self::Spog, Self::Ospg].into_iter();
        orders.filter(move |order| order.positions()[..count].iter().all(|at| known[*at]))
    }

    pub fn for_known(known: [bool; 3]) -> Self {
        match known {
            [false, false, false] => Self::Spog,
            _ => Self::starting_with(known).next().unwrap_or(Self::Spog),
        }
    }

    #[inline]
    pub fn key(self, quad: Quad) -> Key {
        let ([s, p, o], g) = (quad.terms, quad.graph.into());
        match self {
            Self::Gspo => [g, s, p, o],
            Self::Spog => [s, p, o, g],
            Self::Psog => [p, s, o, g],
            Self::Posg => [p, o, s, g],
            Self::Ospg => [o, s, p, g],
        }
    }

    #[inline]
    pub fn quad(self, key: Key) -> Quad {
        let ((Self::Gspo, [g, s, p, o])
        | (Self::Spog, [s, p, o, g])
        | (Self::Psog, [p, s, o, g])
        | (Self::Posg, [p, o, s, g])
        | (Self::Ospg, [o, s, p, g])) = (self, key);
        Quad {
            terms: [s, p, o],
            graph: g as GraphId,
        }
    }
}

/// Visits the sorted, distinct keys of the quads in each order.
pub fn in_every_order(
    quads: Vec<Quad>,
    mut visit: impl FnMut(KeyOrder, &[Key]) -> Result<()>,
) -> Result<()> {
    use KeyOrder::*;
    let mut keys = Vec::from_iter(quads.into_iter().map(|quad| Spog.key(quad)));
    keys.sort_unstable_by_key(sortable);
    keys.dedup();
    visit(Spog, &keys)?;
    // Each order follows from another by a stable sort on one column, which is much faster.
    let reorder = |keys: &mut [Key], from: KeyOrder, to: KeyOrder| {
        keys.iter_mut()
            .for_each(|key| *key = to.key(from.quad(*key)));
        keys.sort_by_key(|key| key[0]);
    };
    for order in [Gspo, Psog] {
        let mut copy = keys.clone();
        reorder(&mut copy, Spog, order);
        visit(order, &copy)?;
    }
    for (from, to) in [(Spog, Ospg), (Ospg, Posg)] {
        reorder(&mut keys, from, to);
        visit(to, &keys)?;
    }
    Ok(())
}

/// Returns a value that sorts like the key but compares faster.
#[inline]
pub fn sortable(key: &Key) -> (u128, u128) {
    let pair = |high: u64, low: u64| u128::from(high) << 64 | u128::from(low);
    (pair(key[0], key[1]), pair(key[2], key[3]))
}

/// Returns the smallest and largest keys that start with these ids.
#[inline]
pub fn prefix_range(leading: impl IntoIterator<Item = u64>) -> (Key, Key) {
    let (mut min, mut max) = ([0; 4], [u64::MAX; 4]);
    for (column, id) in leading.into_iter().enumerate() {
        (min[column], max[column]) = (id, id);
    }
    (min, max)
}
