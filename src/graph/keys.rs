//! Quads as keys, in the four orders in which they are kept.

use super::{GraphId, TermId};

pub const TERM_BYTES: usize = 8;
pub const TRIPLE_BYTES: usize = 3 * TERM_BYTES;
pub const GRAPH_BYTES: usize = 4;
pub type Key = [u8; TRIPLE_BYTES + GRAPH_BYTES];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quad {
    /// Subject, predicate, object.
    pub terms: [TermId; 3],
    pub graph: GraphId,
}

/// With the graph last, the copies of a triple are neighbours, and a union is made a set by
/// skipping them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Spog,
    Posg,
    Ospg,
    Gspo,
}

impl Order {
    /// A sweep finds a graph's quads by the first, so that is written first.
    pub const ALL: [Self; 4] = [Self::Gspo, Self::Spog, Self::Posg, Self::Ospg];
    pub const GRAPH_LAST: [Self; 3] = [Self::Spog, Self::Posg, Self::Ospg];

    /// Which of subject, predicate and object comes first, second and third.
    pub fn places(self) -> [usize; 3] {
        match self {
            Self::Spog | Self::Gspo => [0, 1, 2],
            Self::Posg => [1, 2, 0],
            Self::Ospg => [2, 0, 1],
        }
    }

    pub fn key(self, quad: Quad) -> Key {
        let mut key = [0; _];
        let (terms_at, graph_at) = self.offsets();
        key[graph_at..][..GRAPH_BYTES].copy_from_slice(&quad.graph.to_be_bytes());
        for (slot, place) in key[terms_at..]
            .chunks_exact_mut(TERM_BYTES)
            .zip(self.places())
        {
            slot.copy_from_slice(&quad.terms[place].to_be_bytes());
        }
        key
    }

    pub fn quad(self, key: &Key) -> Quad {
        let (terms_at, graph_at) = self.offsets();
        let mut terms = [0; 3];
        for (bytes, place) in key[terms_at..].as_chunks().0.iter().zip(self.places()) {
            terms[place] = TermId::from_be_bytes(*bytes);
        }
        Quad {
            terms,
            graph: GraphId::from_be_bytes(key[graph_at..].as_chunks().0[0]),
        }
    }

    /// Each once.
    pub fn sorted_keys(self, quads: &[Quad]) -> Vec<Key> {
        let mut keys: Vec<_> = quads.iter().map(|&quad| self.key(quad)).collect();
        keys.sort_unstable_by_key(sortable);
        keys.dedup();
        keys
    }

    fn offsets(self) -> (usize, usize) {
        if self == Self::Gspo {
            (GRAPH_BYTES, 0)
        } else {
            (0, TRIPLE_BYTES)
        }
    }
}

/// Numbers that sort as the key does, and compare faster.
pub fn sortable(key: &Key) -> (u128, u128) {
    let (first, last) = (key.first_chunk(), key.last_chunk());
    let number = |bytes: Option<&[u8; 16]>| u128::from_be_bytes(*bytes.unwrap_or(&[0; 16]));
    (number(first), number(last))
}
