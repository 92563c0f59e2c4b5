//! SHACL Core. `read` turns a shapes graph into [`Shape`]s, `validate` checks nodes against them, and
//! `recursion` settles the shapes that refer to themselves.

mod cells;
mod constraint;
mod path;
mod read;
mod recursion;
mod validate;

use valise_rdf::validation::{Path, row_number};
use valise_rdf::vocab::valise;

use crate::findings::Findings;
use crate::graph::{Graph, Id};
use constraint::Constraint;
use validate::Validator;

/// An index into the list of shapes.
type ShapeId = usize;

#[derive(Default)]
struct Shape<'a> {
    node: Id,
    path: Option<Path<Id>>,
    severity: Option<&'a str>,
    messages: Vec<Id>,
    targets: Vec<Target>,
    constraints: Vec<Constraint<'a>>,
}

enum Target {
    Node(Id),
    Class(Id),
    SubjectsOf(Id),
    ObjectsOf(Id),
}

/// `Err` says why the shapes cannot be used.
pub fn validate(
    schema: &Graph<'_>,
    data: &Graph<'_>,
    findings: &mut Findings<'_>,
) -> Result<(), String> {
    let shapes = read::shapes(schema, data)?;
    let mut validator = Validator::new(&shapes, data);
    for (number, shape) in shapes.iter().enumerate() {
        let mut nodes = Vec::from_iter(shape.targets.iter().flat_map(|target| target.nodes(data)));
        nodes.sort_unstable();
        nodes.dedup();
        let row = data.terms.id(valise::ROW);
        validator.is_on_rows = shape
            .targets
            .iter()
            .any(|target| matches!(target, Target::Class(class) if *class == row));
        for node in nodes {
            findings.count_focus_node();
            validator.report(number, node, findings)?;
        }
    }
    Ok(())
}

impl Target {
    fn nodes(&self, data: &Graph<'_>) -> Vec<Id> {
        let ends = |property: &Id, position: usize| {
            data.with_predicate(*property)
                .iter()
                .map(|triple| triple[position])
                .collect()
        };
        match self {
            Self::Node(node) => vec![*node],
            // A row has no type, and may lack any column.
            Self::Class(class) if *class == data.terms.id(valise::ROW) => {
                let subjects = data
                    .triples()
                    .chunk_by(|a, b| a[0] == b[0])
                    .map(|triples| triples[0][0]);
                subjects
                    .filter(|subject| row_number(data.terms.encoded(*subject)).is_some())
                    .collect()
            }
            Self::Class(class) => data.instances(*class),
            Self::SubjectsOf(property) => ends(property, 0),
            Self::ObjectsOf(property) => ends(property, 2),
        }
    }
}
