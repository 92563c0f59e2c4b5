//! Names by which a rewritten query asks the dataset for more than quads.

use oxrdf::{NamedNode, Term};
use roaring::RoaringTreemap;

/// What a name in a rewritten query stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Placeholder {
    /// The graphs of the dataset's `constants[number]`.
    Graph(usize),
    /// A property that has each row of that join as a subject.
    Rows(usize),
    /// A property that leads from a row to its value in that column.
    Column(usize),
    /// A property that leads from itself to each of those [`Hits`] that the active graph has.
    Hits(usize),
}

impl Placeholder {
    /// No IRI starts with a space, so a query can neither write nor compute such a name.
    pub fn name(self) -> NamedNode {
        NamedNode::new_unchecked(match self {
            Self::Graph(number) => format!(" graph {number}"),
            Self::Rows(number) => format!(" rows {number}"),
            Self::Column(number) => format!(" column {number}"),
            Self::Hits(number) => format!(" hits {number}"),
        })
    }

    pub(super) fn of(term: &Term) -> Option<Self> {
        let Term::NamedNode(name) = term else {
            return None;
        };
        let (kind, number) = name.as_str().strip_prefix(' ')?.split_once(' ')?;
        let kind = match kind {
            "graph" => Self::Graph,
            "rows" => Self::Rows,
            "hits" => Self::Hits,
            "column" => Self::Column,
            _ => return None,
        };
        number.parse().ok().map(kind)
    }
}

/// The terms that a search for words found, be they readable or not.
pub enum Hits {
    /// A graph has one if that is an object there.
    Literals(RoaringTreemap),
    /// A graph has one if it gives that file's status.
    Files(RoaringTreemap),
}
