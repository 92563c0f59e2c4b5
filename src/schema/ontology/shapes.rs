//! Reads node shapes as classes, and their property shapes as restrictions.

use valise_rdf::vocab::sh;

use super::{Choice, Ontology, Restriction};
use crate::graph::{Graph, Id};

/// How far `sh:node` and `sh:or` are followed to find a range.
const MAX_NESTING: usize = 4;

impl Ontology {
    pub fn add_shapes(&mut self, schema: &Graph<'_>) {
        let terms = schema.terms;
        let mut shapes = schema.instances(terms.id(sh::NODE_SHAPE));
        shapes.extend(
            schema
                .with_property(sh::TARGET_CLASS)
                .map(|triple| triple[0]),
        );
        shapes.sort_unstable();
        shapes.dedup();
        shapes.retain(|shape| !describes_values(schema, *shape));
        for shape in shapes {
            for id in classes_of(schema, shape) {
                let class = self.classes.entry(id).or_default();
                let inherited = schema
                    .values(shape, sh::NODE)
                    .flat_map(|parent| classes_of(schema, parent));
                class.parents.extend(inherited);
                class.restrictions.extend(
                    schema
                        .values(shape, sh::PROPERTY)
                        .filter_map(|node| restriction(schema, node)),
                );
            }
        }
    }
}

/// A named shape with no target class stands for a class of its own.
fn classes_of(schema: &Graph<'_>, shape: Id) -> Vec<Id> {
    let mut classes = Vec::from_iter(schema.values(shape, sh::TARGET_CLASS));
    classes.extend(classes.is_empty().then_some(shape));
    classes.retain(|class| schema.terms.iri(*class).is_some());
    classes
}

fn restriction(schema: &Graph<'_>, node: Id) -> Option<Restriction> {
    let terms = schema.terms;
    let count = |name| terms.count(schema.value(node, name)?);
    let kind = schema
        .value(node, sh::NODE_KIND)
        .and_then(|kind| terms.iri(kind)?.strip_prefix(sh::NAMESPACE));
    Some(Restriction {
        property: schema
            .value(node, sh::PATH)
            .filter(|path| terms.iri(*path).is_some())?,
        min: count(sh::MIN_COUNT).unwrap_or(0),
        max: count(sh::MAX_COUNT),
        counted: Vec::new(),
        range: range(schema, node, MAX_NESTING).unwrap_or_default(),
        is_link: kind
            .filter(|kind| !kind.ends_with("OrLiteral"))
            .map(|kind| kind != "Literal"),
        node,
    })
}

/// Such a shape names a kind of value, such as a mail address, and is no class.
fn describes_values(schema: &Graph<'_>, shape: Id) -> bool {
    let has = |property| schema.value(shape, property).is_some();
    !has(sh::TARGET_CLASS)
        && !has(sh::PROPERTY)
        && [sh::DATATYPE, sh::CLASS, sh::OR].into_iter().any(has)
}

fn range(schema: &Graph<'_>, shape: Id, levels_left: usize) -> Option<Choice> {
    let inner = |shape| range(schema, shape, levels_left.checked_sub(1)?);
    let stated = schema
        .value(shape, sh::DATATYPE)
        .or(schema.value(shape, sh::CLASS));
    let nested = || match schema.value(shape, sh::NODE)? {
        nested if describes_values(schema, nested) => inner(nested),
        nested => Some(classes_of(schema, nested)).filter(|classes| !classes.is_empty()),
    };
    let alternatives = || {
        let members = schema.list(schema.value(shape, sh::OR)?)?;
        Some(
            members
                .into_iter()
                .map(inner)
                .collect::<Option<Vec<_>>>()?
                .concat(),
        )
    };
    stated
        .map(|range| vec![range])
        .or_else(nested)
        .or_else(alternatives)
}
