//! Reads the shapes that have targets, and those that they refer to. What would not be checked is an error.

use std::cmp::Ordering;

use oxrdf::NamedNodeRef;
use oxrdf::vocab::rdfs;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_query::Regex;
use valise_rdf::lint::check_term;
use valise_rdf::vocab::{owl, sh};

use super::constraint::{Constraint, Logic, TermTest};
use super::{Shape, ShapeId, Target, path};
use crate::graph::{Graph, Id};

const NODE_KINDS: [&str; 6] = [
    "IRI",
    "BlankNode",
    "Literal",
    "BlankNodeOrIRI",
    "BlankNodeOrLiteral",
    "IRIOrLiteral",
];
/// The properties that define targets, components or semantics beyond SHACL Core.
const EXTENSIONS: [&str; 3] = ["target", "parameter", "entailment"];

struct ShapeReader<'a, 'g> {
    schema: &'g Graph<'a>,
    data: &'g Graph<'a>,
    nodes: Vec<Id>,
    numbers: FxHashMap<Id, ShapeId>,
}

pub(super) fn shapes<'a>(schema: &Graph<'a>, data: &Graph<'a>) -> Result<Vec<Shape<'a>>, String> {
    let mut reader = ShapeReader {
        schema,
        data,
        nodes: Vec::new(),
        numbers: FxHashMap::default(),
    };
    let mut targets = reader.targets()?;
    if targets.is_empty() {
        return Err("it has no shape with a target, such as sh:targetClass".to_owned());
    }
    let mut shapes = Vec::new();
    while let Some(node) = reader.nodes.get(shapes.len()).copied() {
        let shape = reader.shape(node).map_err(|cause| {
            let name = schema
                .terms
                .iri(node)
                .map(|_| node)
                .or(schema.value(node, sh::PATH));
            format!(
                "in the shape for {}, {cause}",
                schema.terms.show(name.unwrap_or(node))
            )
        })?;
        shapes.push(Shape {
            targets: targets
                .remove(&node)
                .filter(|_| !reader.is_deactivated(node))
                .unwrap_or_default(),
            ..shape
        });
    }
    Ok(shapes)
}

impl<'a> ShapeReader<'a, '_> {
    fn targets(&mut self) -> Result<FxHashMap<Id, Vec<Target>>, String> {
        let (schema, mut typos, mut found) = (self.schema, FxHashMap::default(), Vec::new());
        for [shape, property, value] in schema.triples().iter().copied() {
            let Some(name) = self.name(property) else {
                continue;
            };
            if let Some(typo) = typos
                .entry(property)
                .or_insert_with(|| schema.terms.iri(property).and_then(check_term))
                && schema.about(shape).iter().any(|other| {
                    other[1] != property && self.name(other[1]).or(self.name(other[2])).is_some()
                })
            {
                // On a shape, a misspelt term would switch a check off unnoticed.
                return Err(typo.clone());
            }
            found.push((
                shape,
                match name {
                    "targetNode" => Target::Node(value),
                    "targetClass" => Target::Class(value),
                    "targetSubjectsOf" => Target::SubjectsOf(value),
                    "targetObjectsOf" => Target::ObjectsOf(value),
                    _ if EXTENSIONS.contains(&name) && !self.is_deactivated(shape) => {
                        return Err(beyond_core(name));
                    }
                    _ => continue,
                },
            ));
        }
        let [shapes, classes] = [
            [sh::NODE_SHAPE, sh::PROPERTY_SHAPE],
            [rdfs::CLASS, owl::CLASS],
        ]
        .map(|types| {
            FxHashSet::from_iter(
                types
                    .into_iter()
                    .flat_map(|class| schema.instances(schema.terms.id(class))),
            )
        });
        found.extend(
            shapes
                .intersection(&classes)
                .map(|shape| (*shape, Target::Class(*shape))),
        );
        found.sort_by_key(|(shape, _)| *shape);
        let mut targets = FxHashMap::<Id, Vec<Target>>::default();
        for (shape, target) in found {
            self.number(shape);
            targets.entry(shape).or_default().push(target);
        }
        Ok(targets)
    }

    /// Returns a shape's number, and has it read if it is new.
    fn number(&mut self, node: Id) -> ShapeId {
        *self.numbers.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    fn shape(&mut self, node: Id) -> Result<Shape<'a>, String> {
        let (schema, mut shape) = (
            self.schema,
            Shape {
                node,
                ..Shape::default()
            },
        );
        if self.is_deactivated(node) {
            return Ok(shape);
        }
        shape.path = schema
            .value(node, sh::PATH)
            .map(|path| path::read(schema, path))
            .transpose()?;
        shape.severity = schema
            .value(node, sh::SEVERITY)
            .and_then(|severity| schema.terms.iri(severity));
        shape.messages = schema.values(node, sh::MESSAGE).collect();
        for [_, property, value] in schema.about(node) {
            if let Some(name) = self.name(*property) {
                shape
                    .constraints
                    .extend(self.constraint(node, name, *value)?);
            }
        }
        Ok(shape)
    }

    fn constraint(
        &mut self,
        shape: Id,
        name: &str,
        value: Id,
    ) -> Result<Option<Constraint<'a>>, String> {
        let (schema, terms) = (self.schema, self.schema.terms);
        let wrong = |wanted: &str| format!("sh:{name} takes {wanted}, not {}", terms.show(value));
        let count = || terms.count(value).ok_or_else(|| wrong("a whole number"));
        let iri = || {
            terms
                .iri(value)
                .map(|_| value)
                .ok_or_else(|| wrong("an IRI"))
        };
        let list = || schema.list(value).ok_or_else(|| wrong("a list"));
        let bound = |side, is_inclusive| {
            let limit = terms.literal(value).ok_or_else(|| wrong("a literal"));
            limit.map(|_| Constraint::Term(TermTest::Bound(value, side, is_inclusive)))
        };
        let mut logic = |logic, members: Vec<Id>| {
            Constraint::Logic(
                logic,
                members
                    .into_iter()
                    .map(|member| self.number(member))
                    .collect(),
            )
        };
        Ok(Some(match name {
            "node" => logic(Logic::Node, vec![value]),
            "not" => logic(Logic::Not, vec![value]),
            "and" => logic(Logic::And, list()?),
            "or" => logic(Logic::Or, list()?),
            "xone" => logic(Logic::Xone, list()?),
            "class" => Constraint::Term(TermTest::Class(iri()?, self.data.subclasses(value))),
            "datatype" => Constraint::Term(TermTest::Datatype(iri()?)),
            "nodeKind" => {
                let kind = self.name(value).filter(|kind| NODE_KINDS.contains(kind));
                Constraint::Term(TermTest::NodeKind(
                    kind.ok_or_else(|| wrong("a kind such as sh:IRI"))?,
                ))
            }
            "minInclusive" | "minExclusive" => bound(Ordering::Greater, name == "minInclusive")?,
            "maxInclusive" | "maxExclusive" => bound(Ordering::Less, name == "maxInclusive")?,
            "minLength" => Constraint::Term(TermTest::MinLength(count()?)),
            "maxLength" => Constraint::Term(TermTest::MaxLength(count()?)),
            "pattern" => {
                let (pattern, _) = terms.literal(value).ok_or_else(|| wrong("a text"))?;
                let (flags, _) = schema
                    .value(shape, sh::FLAGS)
                    .and_then(|flags| terms.literal(flags))
                    .unwrap_or_default();
                let regex = Regex::new(pattern, flags)
                    .map_err(|cause| format!("{}: {cause}", wrong("a regular expression")))?;
                Constraint::Term(TermTest::Pattern(value, regex.into()))
            }
            "languageIn" => {
                let ranges = list()?
                    .into_iter()
                    .map(|range| Some(terms.literal(range)?.0));
                Constraint::Term(TermTest::LanguageIn(
                    ranges
                        .collect::<Option<_>>()
                        .ok_or_else(|| wrong("a list of texts"))?,
                ))
            }
            "in" => {
                let mut choices = list()?;
                choices.sort_unstable();
                Constraint::Term(TermTest::In(choices))
            }
            "minCount" | "maxCount" if schema.value(shape, sh::PATH).is_none() => {
                return Err(format!("sh:{name} needs a sh:path"));
            }
            "minCount" => Constraint::MinCount(count()?),
            "maxCount" => Constraint::MaxCount(count()?),
            "uniqueLang" if self.is_true(shape, sh::UNIQUE_LANG) => Constraint::UniqueLang,
            "hasValue" => Constraint::HasValue(value),
            "equals" => Constraint::Equals(iri()?),
            "disjoint" => Constraint::Disjoint(iri()?),
            "lessThan" | "lessThanOrEquals" => Constraint::LessThan {
                property: iri()?,
                or_equal: name != "lessThan",
            },
            "closed" if self.is_true(shape, sh::CLOSED) => {
                let ignored = schema
                    .value(shape, sh::IGNORED_PROPERTIES)
                    .map_or(Some(Vec::new()), |list| schema.list(list));
                let declared = schema
                    .values(shape, sh::PROPERTY)
                    .filter_map(|property| schema.value(property, sh::PATH));
                Constraint::Closed(
                    declared
                        .chain(ignored.ok_or("sh:ignoredProperties takes a list")?)
                        .collect(),
                )
            }
            "property"
                if schema.value(value, sh::PATH).is_none() && !self.is_deactivated(value) =>
            {
                return Err(wrong("a shape with a sh:path"));
            }
            "property" => Constraint::Property(self.number(value)),
            "qualifiedMinCount" | "qualifiedMaxCount" => {
                return Ok(self.qualified(shape, count()?, name == "qualifiedMinCount"));
            }
            "sparql" | "js" | "expression" if !self.is_deactivated(value) => {
                return Err(beyond_core(name));
            }
            _ => return Ok(None),
        }))
    }

    fn qualified(&mut self, node: Id, count: usize, is_minimum: bool) -> Option<Constraint<'a>> {
        let (schema, are_disjoint) = (
            self.schema,
            self.is_true(node, sh::QUALIFIED_VALUE_SHAPES_DISJOINT),
        );
        let shape = schema.value(node, sh::QUALIFIED_VALUE_SHAPE)?;
        let parents = schema
            .subjects(schema.terms.id(sh::PROPERTY), node)
            .filter(|_| are_disjoint);
        let siblings = (parents.flat_map(|parent| schema.values(parent, sh::PROPERTY)))
            .flat_map(|property| schema.values(property, sh::QUALIFIED_VALUE_SHAPE))
            .filter(|sibling| *sibling != shape);
        let siblings = siblings.map(|sibling| self.number(sibling)).collect();
        Some(Constraint::Qualified {
            shape: self.number(shape),
            siblings,
            count,
            is_minimum,
        })
    }

    /// Returns a term's name in SHACL's namespace.
    fn name(&self, term: Id) -> Option<&'a str> {
        self.schema.terms.iri(term)?.strip_prefix(sh::NAMESPACE)
    }

    fn is_true(&self, node: Id, property: NamedNodeRef<'_>) -> bool {
        self.schema
            .values(node, property)
            .any(|value| matches!(self.schema.terms.literal(value), Some(("true", _))))
    }

    fn is_deactivated(&self, node: Id) -> bool {
        self.is_true(node, sh::DEACTIVATED)
    }
}

fn beyond_core(name: &str) -> String {
    format!(
        "sh:{name} is beyond SHACL Core, and would not be checked; remove it, or add sh:deactivated true"
    )
}
