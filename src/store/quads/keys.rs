//! Quads as keys, in the four orders in which they are stored.

use super::{GraphId, TermId};

pub const GRAPH_BYTES: usize = size_of::<GraphId>();
/// A quad's four ids, arranged in one [`KeyOrder`].
pub type Key = [u64; 4];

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
    Spog,
    Posg,
    Ospg,
    Gspo,
}

impl KeyOrder {
    /// `Gspo` is written first, because a sweep finds a graph's quads through it.
    pub const ALL: [Self; 4] = [Self::Gspo, Self::Spog, Self::Posg, Self::Ospg];
    pub const GRAPH_LAST: [Self; 3] = [Self::Spog, Self::Posg, Self::Ospg];

    /// Returns the triple positions (0 subject, 1 predicate, 2 object) in key order.
    pub fn places(self) -> [usize; 3] {
        match self {
            Self::Spog | Self::Gspo => [0, 1, 2],
            Self::Posg => [1, 2, 0],
            Self::Ospg => [2, 0, 1],
        }
    }

    /// Returns the order whose keys start with the known ones of subject, predicate and object.
    pub fn for_bound(known: [bool; 3]) -> Self {
        match known {
            [_, false, true] => Self::Ospg,
            [false, true, _] => Self::Posg,
            _ => Self::Spog,
        }
    }

    #[inline]
    pub fn key(self, quad: Quad) -> Key {
        let ([s, p, o], g) = (quad.terms, quad.graph.into());
        match self {
            Self::Spog => [s, p, o, g],
            Self::Posg => [p, o, s, g],
            Self::Ospg => [o, s, p, g],
            Self::Gspo => [g, s, p, o],
        }
    }

    #[inline]
    pub fn quad(self, key: Key) -> Quad {
        let ((Self::Spog, [s, p, o, g])
        | (Self::Posg, [p, o, s, g])
        | (Self::Ospg, [o, s, p, g])
        | (Self::Gspo, [g, s, p, o])) = (self, key);
        Quad {
            terms: [s, p, o],
            graph: g as GraphId,
        }
    }

    /// Returns the quads' keys, sorted and deduplicated.
    pub fn sorted_keys(self, quads: &[Quad]) -> Vec<Key> {
        let mut keys: Vec<_> = quads.iter().map(|&quad| self.key(quad)).collect();
        keys.sort_unstable_by_key(sortable);
        keys.dedup();
        keys
    }
}

/// Returns a value that sorts like the key but compares faster.
#[inline]
pub fn sortable(key: &Key) -> (u128, u128) {
    let pair = |high: u64, low: u64| u128::from(high) << 64 | u128::from(low);
    (pair(key[0], key[1]), pair(key[2], key[3]))
}

/// Returns the smallest and largest keys that start with these ids.
pub fn prefix_range(leading: impl IntoIterator<Item = u64>) -> (Key, Key) {
    let (mut min, mut max) = ([0; 4], [u64::MAX; 4]);
    for (column, id) in leading.into_iter().enumerate() {
        (min[column], max[column]) = (id, id);
    }
    (min, max)
}
