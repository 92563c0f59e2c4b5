//! Reads node shapes as classes, and their property shapes as restrictions.

use valise_rdf::vocab::sh;

use super::{Choice, Ontology, Restriction};
use crate::graph::{Graph, Id};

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
    let alternatives = || {
        let members = schema.list(schema.value(node, sh::OR)?)?;
        Some(
            members
                .into_iter()
                .map(|member| range(schema, member))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        )
    };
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
        range: range(schema, node)
            .or_else(alternatives)
            .unwrap_or_default(),
        is_link: kind
            .filter(|kind| !kind.ends_with("OrLiteral"))
            .map(|kind| kind != "Literal"),
        node,
    })
}

fn range(schema: &Graph<'_>, shape: Id) -> Option<Choice> {
    let stated = schema
        .value(shape, sh::DATATYPE)
        .or(schema.value(shape, sh::CLASS));
    let nested = || {
        Some(classes_of(schema, schema.value(shape, sh::NODE)?))
            .filter(|classes| !classes.is_empty())
    };
    stated.map(|range| vec![range]).or_else(nested)
}
