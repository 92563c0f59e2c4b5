//! Reserved names through which a rewritten query refers to graph sets, joins and text hits.

use oxrdf::{NamedNode, Term};
use roaring::RoaringTreemap;

/// What a name in a rewritten query stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Placeholder {
    /// The graphs of the dataset's `constants[number]`.
    Graph(usize),
    /// A property whose subjects are the rows of the join with this number.
    Rows(usize),
    /// A property that links a row to its value in this column.
    Column(usize),
    /// A property that links itself to each of the numbered [`Hits`] that the active graph
    /// contains.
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

/// The terms that a full-text search found, before permissions are applied.
pub enum Hits {
    /// A graph contains such a hit if the literal is an object in it.
    Literals(RoaringTreemap),
    /// A graph contains such a hit if it states the file's `valise:status`.
    Files(RoaringTreemap),
}
