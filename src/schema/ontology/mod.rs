//! The classes and properties of a schema, with their domains, ranges and cardinalities.

mod check;
mod shapes;

use std::collections::BTreeMap;

use oxrdf::NamedNodeRef;
use oxrdf::vocab::{rdf, rdfs, xsd};
use rustc_hash::FxHashSet;
use valise_rdf::vocab::owl;

use crate::graph::{Graph, Id, reachable};

/// Classes or datatypes, of which a value must have one.
pub type Choice = Vec<Id>;

#[derive(Default)]
pub struct Ontology {
    pub classes: BTreeMap<Id, Class>,
    pub properties: BTreeMap<Id, Property>,
}

#[derive(Default)]
pub struct Class {
    pub parents: Vec<Id>,
    pub equivalents: Vec<Id>,
    pub restrictions: Vec<Restriction>,
}

#[derive(Default)]
pub struct Property {
    pub parents: Vec<Id>,
    pub domains: Vec<Choice>,
    pub ranges: Vec<Choice>,
    pub is_functional: bool,
    /// Whether its values are resources, or literals, if the schema says so.
    pub is_link: Option<bool>,
}

/// What a class demands of one property.
#[derive(Default)]
pub struct Restriction {
    pub property: Id,
    pub min: usize,
    pub max: Option<usize>,
    /// If it is not empty, only such values count towards `min` and `max`.
    pub counted: Choice,
    /// If it is not empty, all values must be such.
    pub range: Choice,
    pub is_link: Option<bool>,
    /// The node that states it.
    pub node: Id,
}

impl Ontology {
    pub fn read(schema: &Graph<'_>) -> Self {
        let (mut ontology, terms) = (Self::default(), schema.terms);
        let members = |class: NamedNodeRef<'_>| {
            schema
                .instances(terms.id(class))
                .into_iter()
                .filter(|member| terms.iri(*member).is_some())
        };
        for class in members(rdfs::CLASS).chain(members(owl::CLASS)) {
            ontology.classes.entry(class).or_default();
        }
        let kinds = [
            (rdf::PROPERTY, None),
            (owl::ANNOTATION_PROPERTY, None),
            (owl::OBJECT_PROPERTY, Some(true)),
            (owl::DATATYPE_PROPERTY, Some(false)),
        ];
        for (kind, is_link) in kinds {
            members(kind).for_each(|property| ontology.property(property).is_link = is_link);
        }
        members(owl::FUNCTIONAL_PROPERTY)
            .for_each(|property| ontology.property(property).is_functional = true);
        let named = |property: NamedNodeRef<'static>| {
            schema
                .with_property(property)
                .filter(|triple| terms.iri(triple[0]).is_some())
        };
        for [property, _, parent] in named(rdfs::SUB_PROPERTY_OF) {
            ontology.property(property).parents.push(parent);
            if terms.iri(parent).is_some() {
                ontology.property(parent);
            }
        }
        for [property, _, domain] in named(rdfs::DOMAIN) {
            ontology
                .property(property)
                .domains
                .extend(choice(schema, domain));
        }
        for [property, _, range] in named(rdfs::RANGE) {
            ontology
                .property(property)
                .ranges
                .extend(choice(schema, range));
        }
        ontology.read_schema_org_choices(schema);
        for [class, link, other] in named(rdfs::SUB_CLASS_OF).chain(named(owl::EQUIVALENT_CLASS)) {
            if link == terms.id(owl::EQUIVALENT_CLASS) && terms.iri(other).is_some() {
                ontology
                    .classes
                    .entry(class)
                    .or_default()
                    .equivalents
                    .push(other);
                ontology
                    .classes
                    .entry(other)
                    .or_default()
                    .equivalents
                    .push(class);
                continue;
            }
            let parts = schema
                .value(other, owl::INTERSECTION_OF)
                .and_then(|list| schema.list(list));
            for part in parts
                .filter(|_| terms.iri(other).is_none())
                .unwrap_or(vec![other])
            {
                let own = ontology.classes.entry(class).or_default();
                match terms.iri(part) {
                    Some(_) => own.parents.push(part),
                    None => own.restrictions.extend(restriction(schema, part)),
                }
            }
        }
        ontology
    }

    /// Returns the classes, with all their superclasses and equivalents.
    pub fn widened(&self, classes: impl IntoIterator<Item = Id>) -> FxHashSet<Id> {
        reachable(classes, |class| {
            self.classes
                .get(&class)
                .into_iter()
                .flat_map(|class| class.parents.iter().chain(&class.equivalents))
                .copied()
        })
    }

    /// Returns a property and its superproperties, the property first.
    pub fn lineage(&self, property: Id) -> Vec<(Id, &Property)> {
        let all = reachable([property], |property| {
            self.properties
                .get(&property)
                .into_iter()
                .flat_map(|property| &property.parents)
                .copied()
        });
        let mut known = Vec::from_iter(
            all.into_iter()
                .filter_map(|id| Some((id, self.properties.get(&id)?))),
        );
        known.sort_by_key(|(id, _)| (*id != property, *id));
        known
    }

    fn property(&mut self, id: Id) -> &mut Property {
        self.properties.entry(id).or_default()
    }

    /// Several values of `schema:domainIncludes` or `schema:rangeIncludes` are alternatives.
    fn read_schema_org_choices(&mut self, schema: &Graph<'_>) {
        for (scheme, name) in [
            ("http", "domain"),
            ("https", "domain"),
            ("http", "range"),
            ("https", "range"),
        ] {
            let link = schema.terms.id(NamedNodeRef::new_unchecked(&format!(
                "{scheme}://schema.org/{name}Includes"
            )));
            for triples in schema.with_predicate(link).chunk_by(|a, b| a[0] == b[0]) {
                let property = self.property(triples[0][0]);
                let choices = if name == "domain" {
                    &mut property.domains
                } else {
                    &mut property.ranges
                };
                choices.push(triples.iter().map(|triple| triple[2]).collect());
            }
        }
    }
}

/// Reads a class, a datatype or a union of them. Returns `None` if anything would do, or for another expression.
fn choice(schema: &Graph<'_>, node: Id) -> Option<Choice> {
    let terms = schema.terms;
    let members = match terms.iri(node) {
        Some(_) => vec![node],
        None => match schema.value(node, owl::UNION_OF) {
            Some(list) => schema.list(list)?,
            None => vec![schema.value(node, owl::ON_DATATYPE)?],
        },
    };
    let is_narrow = |member: &Id| {
        terms
            .iri(*member)
            .is_some_and(|iri| iri != rdfs::RESOURCE.as_str() && iri != owl::THING.as_str())
    };
    (!members.is_empty() && members.iter().all(is_narrow)).then_some(members)
}

fn restriction(schema: &Graph<'_>, node: Id) -> Option<Restriction> {
    let count = |names: [NamedNodeRef<'_>; 4]| {
        names
            .into_iter()
            .find_map(|name| schema.terms.count(schema.value(node, name)?))
    };
    let some = schema.value(node, owl::SOME_VALUES_FROM);
    let counted = some
        .or(schema.value(node, owl::ON_CLASS))
        .or(schema.value(node, owl::ON_DATA_RANGE));
    let counted = counted.map(|class| choice(schema, class));
    let max = count([
        owl::CARDINALITY,
        owl::QUALIFIED_CARDINALITY,
        owl::MAX_CARDINALITY,
        owl::MAX_QUALIFIED_CARDINALITY,
    ]);
    Some(Restriction {
        property: schema
            .value(node, owl::ON_PROPERTY)
            .filter(|property| schema.terms.iri(*property).is_some())?,
        min: count([
            owl::CARDINALITY,
            owl::QUALIFIED_CARDINALITY,
            owl::MIN_CARDINALITY,
            owl::MIN_QUALIFIED_CARDINALITY,
        ])
        .unwrap_or(some.is_some().into()),
        // Without knowing which values count, no number of them is too many.
        max: max.filter(|_| counted != Some(None)),
        counted: counted.flatten().unwrap_or_default(),
        range: schema
            .value(node, owl::ALL_VALUES_FROM)
            .and_then(|range| choice(schema, range))
            .unwrap_or_default(),
        is_link: None,
        node,
    })
}

/// Returns the datatype that a range stands for, or `None` if it is a class. `rdfs:Literal` admits any.
pub fn datatype_of<'a>(schema: &Graph<'a>, range: Id) -> Option<&'a str> {
    let iri = schema.terms.iri(range)?;
    let is_datatype = iri.starts_with(valise_rdf::vocab::XSD_NAMESPACE)
        || [rdfs::LITERAL, rdf::LANG_STRING, rdf::XML_LITERAL, rdf::HTML]
            .iter()
            .any(|known| known.as_str() == iri)
        || schema
            .types(range)
            .any(|class| class == schema.terms.id(rdfs::DATATYPE));
    schema_org_datatype(iri).or(is_datatype.then_some(iri))
}

/// Returns the XSD datatype that is nearest to one of schema.org's.
pub fn schema_org_datatype(iri: &str) -> Option<&'static str> {
    let name = iri
        .strip_prefix("http://schema.org/")
        .or(iri.strip_prefix("https://schema.org/"))?;
    let nearest = match name {
        "Text" => xsd::STRING,
        "URL" => xsd::ANY_URI,
        "Number" | "Float" => xsd::DOUBLE,
        "Integer" => xsd::INTEGER,
        "Boolean" => xsd::BOOLEAN,
        "Date" => xsd::DATE,
        "DateTime" => xsd::DATE_TIME,
        "Time" => xsd::TIME,
        _ => return None,
    };
    Some(nearest.as_str())
}
