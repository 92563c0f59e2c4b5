//! Writes a Python module of typed classes. `runtime.py` is its start.

mod hierarchy;
mod names;

use std::collections::BTreeMap;
use std::fmt::Write;

use oxrdf::vocab::rdfs;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_rdf::vocab::{XSD_NAMESPACE, sh};

use crate::graph::{ABSENT, Graph, Id, reachable};
use crate::ontology::{Ontology, Restriction, datatype_of, schema_org_datatype};
use hierarchy::Hierarchy;
use names::{Names, quoted};

/// The class that all others extend. It has the properties that have no domain.
const BASE: Id = ABSENT;

struct Writer<'a> {
    ontology: &'a Ontology,
    schema: &'a Graph<'a>,
    class_names: FxHashMap<Id, String>,
}

pub fn module(name: &str, ontology: &Ontology, schema: &Graph<'_>) -> Result<String, String> {
    let hierarchy = Hierarchy::of(ontology, schema);
    if hierarchy.order.is_empty() {
        return Err("it defines no class in RDFS, OWL or SHACL".to_owned());
    }
    let (mut names, iri) = (Names::default(), |id| {
        schema.terms.iri(id).unwrap_or_default()
    });
    let mut class_names = FxHashMap::from_iter(
        hierarchy
            .order
            .iter()
            .map(|class| (*class, names.for_class(iri(*class)))),
    );
    class_names.insert(BASE, "Resource".to_owned());
    let (writer, mut attributes) = (
        Writer {
            ontology,
            schema,
            class_names,
        },
        attributes(ontology, &hierarchy),
    );

    let mut code = format!(
        "# Made by `valise codegen` from {}. Run that again instead of editing this file.\n",
        quoted(name)
    );
    code += include_str!("runtime.py");
    // For each property, the classes that have it as an attribute.
    let mut holders = FxHashMap::<Id, Vec<Id>>::default();
    for class in [BASE].into_iter().chain(hierarchy.order.iter().copied()) {
        let bases = Vec::from_iter(
            hierarchy
                .bases(class)
                .iter()
                .map(|base| writer.class_names[base].as_str()),
        )
        .join(", ");
        if class == BASE {
            code += "\n\nclass Resource(_Node):\n    \"\"\"Anything. It has the properties that the schema gives no domain.\"\"\"\n";
        } else {
            let bases = if bases.is_empty() { "Resource" } else { &bases };
            let description = writer
                .description([class])
                .map(|text| format!("    {text}\n\n"))
                .unwrap_or_default();
            let _ = write!(
                code,
                "\n\nclass {}({bases}):\n{description}    TYPE = rdflib.URIRef({})\n",
                writer.class_names[&class],
                quoted(iri(class))
            );
        }
        let mut own = Vec::from_iter(attributes.remove(&class).unwrap_or_default());
        own.sort_by_key(|(property, _)| iri(*property));
        for (property, restrictions) in own {
            let holders = holders.entry(property).or_default();
            // An inherited attribute keeps its type, as an override with another would not be sound.
            if holders
                .iter()
                .any(|holder| *holder == BASE || hierarchy.ancestors(class).contains(holder))
            {
                continue;
            }
            holders.push(class);
            let (annotation, value) = writer.attribute(property, &restrictions);
            let name = names.for_attribute(iri(property), class, &value, |other| {
                other == BASE || hierarchy.share_a_descendant(class, other)
            });
            let _ = write!(code, "\n    {name}: {annotation} = {value}\n");
            let described = restrictions
                .iter()
                .map(|restriction| restriction.node)
                .chain([property]);
            code.extend(
                writer
                    .description(described)
                    .map(|text| format!("    {text}\n")),
            );
        }
    }
    Ok(code)
}

/// Returns for each class its properties, with what it demands of them.
fn attributes<'a>(
    ontology: &'a Ontology,
    hierarchy: &Hierarchy,
) -> FxHashMap<Id, BTreeMap<Id, Vec<&'a Restriction>>> {
    let mut all = FxHashMap::<Id, BTreeMap<Id, Vec<&Restriction>>>::default();
    let mut restricted = FxHashSet::default();
    for (id, class) in &ontology.classes {
        for restriction in &class.restrictions {
            restricted.insert(restriction.property);
            all.entry(*id)
                .or_default()
                .entry(restriction.property)
                .or_default()
                .push(restriction);
        }
    }
    for property in ontology.properties.keys() {
        let lineage = ontology.lineage(*property);
        let domains = lineage
            .iter()
            .map(|(_, property)| &property.domains)
            .find(|domains| !domains.is_empty());
        let mut classes = Vec::from_iter(
            domains
                .into_iter()
                .flatten()
                .flatten()
                .copied()
                .filter(|class| hierarchy.has(*class)),
        );
        classes.extend((classes.is_empty() && !restricted.contains(property)).then_some(BASE));
        let equivalents = |class| {
            ontology
                .classes
                .get(&class)
                .into_iter()
                .flat_map(|class| &class.equivalents)
                .copied()
        };
        for class in reachable(classes, equivalents) {
            all.entry(class).or_default().entry(*property).or_default();
        }
    }
    all
}

impl Writer<'_> {
    /// Returns an attribute's annotation and its value.
    fn attribute(&self, property: Id, restrictions: &[&Restriction]) -> (String, String) {
        let lineage = self.ontology.lineage(property);
        let declared = lineage
            .iter()
            .find_map(|(_, property)| property.ranges.first());
        let counts_all = |restriction: &&&Restriction| {
            restriction.counted.is_empty() || declared == Some(&restriction.counted)
        };
        let is_single = lineage.iter().any(|(_, property)| property.is_functional)
            || restrictions
                .iter()
                .filter(counts_all)
                .any(|restriction| restriction.max.is_some_and(|max| max <= 1));
        let descriptor = match (
            is_single,
            restrictions.iter().any(|restriction| restriction.min > 0),
        ) {
            (true, true) => "One",
            (true, false) => "Maybe",
            (false, _) => "Many",
        };
        let range = restrictions
            .iter()
            .map(|restriction| &restriction.range)
            .find(|range| !range.is_empty())
            .or(declared);
        let mut kinds = Vec::from_iter(range.into_iter().flatten().map(|range| self.kind(*range)));
        kinds.sort();
        kinds.dedup();
        if kinds.is_empty() {
            let is_link = restrictions
                .iter()
                .map(|restriction| restriction.is_link)
                .chain(lineage.iter().map(|(_, property)| property.is_link))
                .flatten()
                .next();
            kinds.extend((is_link != Some(false)).then(|| self.link(BASE)));
            kinds.extend((is_link != Some(true)).then(any_literal));
        }
        let (mut types, converters): (Vec<_>, Vec<_>) = kinds.into_iter().unzip();
        types.dedup();
        let iri = quoted(self.schema.terms.iri(property).unwrap_or_default());
        (
            format!("{descriptor}[{}]", types.join(" | ")),
            format!("{descriptor}({iri}, {})", converters.join(", ")),
        )
    }

    /// Returns a range's Python type, and its converter.
    fn kind(&self, range: Id) -> (String, String) {
        let Some(datatype) = datatype_of(self.schema, range) else {
            return self.link(range);
        };
        let python = match datatype.strip_prefix(XSD_NAMESPACE).unwrap_or_default() {
            "string" | "normalizedString" | "token" | "language" | "anyURI" => "str",
            "boolean" => "bool",
            "decimal" => "decimal.Decimal",
            "double" | "float" => "float",
            "date" => "datetime.date",
            "dateTime" => "datetime.datetime",
            "time" => "datetime.time",
            "long" | "int" | "short" | "byte" | "integer" => "int",
            name if name.starts_with("unsigned") || name.ends_with("Integer") => "int",
            _ => return any_literal(),
        };
        let converter = match self.schema.terms.iri(range).and_then(schema_org_datatype) {
            Some(url) if url.ends_with("anyURI") => "_Url()".to_owned(),
            Some(_) => format!("_SchemaOrgValue({python}, {})", quoted(datatype)),
            None => format!("_Value({python}, {})", quoted(datatype)),
        };
        (python.to_owned(), converter)
    }

    fn link(&self, class: Id) -> (String, String) {
        let name = self
            .class_names
            .get(&class)
            .unwrap_or(&self.class_names[&BASE]);
        (name.clone(), format!("_Link(lambda: {name})"))
    }

    /// Returns a docstring from the first of the nodes that is described, in English if there is a choice.
    fn description(&self, nodes: impl IntoIterator<Item = Id>) -> Option<String> {
        let (schema, terms) = (self.schema, self.schema.terms);
        let described = |node| {
            schema
                .values(node, sh::DESCRIPTION)
                .chain(schema.values(node, rdfs::COMMENT))
                .min_by_key(|text| terms.is_foreign(*text))
        };
        let (text, _) = terms.literal(nodes.into_iter().find_map(described)?)?;
        Some(format!(
            "\"\"{}\"\"",
            quoted(&Vec::from_iter(text.split_whitespace()).join(" "))
        ))
    }
}

fn any_literal() -> (String, String) {
    ("rdflib.Literal".to_owned(), "_AnyLiteral()".to_owned())
}
