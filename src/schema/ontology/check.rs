//! Finds the domains, ranges and cardinalities that data breaks. The data is taken to be complete,
//! except that a node with no type may be of any class.

use std::cell::RefCell;
use std::rc::Rc;

use oxrdf::vocab::{rdf, rdfs, xsd};
use oxrdf::{LiteralRef, NamedNodeRef};
use rustc_hash::{FxHashMap, FxHashSet};
use valise_rdf::lint::is_ill_typed;
use valise_rdf::outcome::counted;
use valise_rdf::validation::Path;
use valise_rdf::vocab::{XSD_NAMESPACE, owl, sh};

use super::{Choice, Ontology, Restriction, datatype_of, schema_org_datatype};
use crate::findings::{Breach, Findings};
use crate::graph::{Graph, Id, reachable};

const MAX_TYPO_DISTANCE: usize = 2;

struct Checker<'a> {
    ontology: &'a Ontology,
    schema: &'a Graph<'a>,
    data: &'a Graph<'a>,
    /// For each set of stated types, all the classes that follow.
    widened: RefCell<FxHashMap<Vec<Id>, Rc<FxHashSet<Id>>>>,
}

impl Ontology {
    pub fn check(
        &self,
        schema: &Graph<'_>,
        data: &Graph<'_>,
        findings: &mut Findings<'_>,
    ) -> Result<(), String> {
        if self.classes.is_empty() && self.properties.is_empty() {
            return Err("it defines no class and no property in RDFS or OWL".to_owned());
        }
        let checker = Checker {
            ontology: self,
            schema,
            data,
            widened: RefCell::default(),
        };
        let mut lineages = FxHashMap::default();
        for about in data.triples().chunk_by(|a, b| a[0] == b[0]) {
            let (subject, classes) = (about[0][0], checker.classes(about[0][0]));
            // The values of each property, with those of its subproperties.
            let mut values = FxHashMap::<Id, Vec<Id>>::default();
            let mut is_covered = classes.iter().any(|class| self.classes.contains_key(class));
            for triples in about.chunk_by(|a, b| a[1] == b[1]) {
                let (stated, objects) = (triples[0][1], triples.iter().map(|triple| triple[2]));
                values.entry(stated).or_default().extend(objects.clone());
                for (id, property) in lineages
                    .entry(stated)
                    .or_insert_with(|| {
                        checker.warn_of_typo(subject, stated, findings);
                        self.lineage(stated)
                    })
                    .iter()
                {
                    is_covered = true;
                    values.entry(*id).or_default().extend(objects.clone());
                    for domain in property
                        .domains
                        .iter()
                        .filter(|domain| !checker.fits(subject, domain))
                    {
                        add(findings, subject, stated, None, "Class", || {
                            format!("is only for {}, which this is not", checker.show(domain))
                        });
                    }
                    for range in &property.ranges {
                        checker.check_range(subject, stated, objects.clone(), range, findings);
                    }
                    for object in objects.clone().filter(|object| {
                        property.is_link == Some(data.terms.literal(*object).is_some())
                    }) {
                        let problem = if property.is_link == Some(true) {
                            "is a literal, and must be a resource"
                        } else {
                            "must be a literal"
                        };
                        add(findings, subject, stated, Some(object), "NodeKind", || {
                            problem.to_owned()
                        });
                    }
                }
            }
            for (property, values) in &mut values {
                values.sort_unstable();
                values.dedup();
                if self
                    .properties
                    .get(property)
                    .is_some_and(|property| property.is_functional)
                {
                    checker.check_restriction(
                        subject,
                        &Restriction {
                            property: *property,
                            max: Some(1),
                            ..Restriction::default()
                        },
                        values,
                        findings,
                    );
                }
            }
            for restriction in classes
                .iter()
                .filter_map(|class| self.classes.get(class))
                .flat_map(|class| &class.restrictions)
            {
                checker.check_restriction(
                    subject,
                    restriction,
                    values.get(&restriction.property).map_or(&[], Vec::as_slice),
                    findings,
                );
            }
            if is_covered {
                findings.count_focus_node();
            }
        }
        Ok(())
    }
}

impl Checker<'_> {
    /// A misspelt property would otherwise pass, as the schema says nothing of it.
    fn warn_of_typo(&self, subject: Id, property: Id, findings: &mut Findings<'_>) {
        let (terms, written) = (
            self.data.terms,
            self.data.terms.iri(property).unwrap_or_default(),
        );
        let (namespace, name) =
            written.split_at(written.rfind(['#', '/', ':']).map_or(0, |end| end + 1));
        if !self.schema.about(property).is_empty() || !self.schema.leading_to(property).is_empty() {
            return;
        }
        let distances = self.ontology.properties.keys().filter_map(|known| {
            let known_name = terms
                .iri(*known)?
                .strip_prefix(namespace)
                .filter(|known| known.len().abs_diff(name.len()) <= MAX_TYPO_DISTANCE)?;
            Some((strsim::osa_distance(name, known_name), *known))
        });
        if let Some((distance, nearest)) = distances.min()
            && distance <= MAX_TYPO_DISTANCE.min(name.len() / 3)
        {
            let breach = Breach {
                focus: subject,
                path: Some(&Path::Property(property)),
                value: None,
                shape: nearest,
                component: "Closed",
                severity: Some(sh::WARNING.as_str()),
                messages: &[],
            };
            findings.add(&breach, || {
                format!("is not in the schema, which has {}", terms.show(nearest))
            });
        }
    }

    fn check_restriction(
        &self,
        subject: Id,
        restriction: &Restriction,
        values: &[Id],
        findings: &mut Findings<'_>,
    ) {
        let Restriction {
            property,
            min,
            max,
            counted: kind,
            range,
            ..
        } = restriction;
        self.check_range(subject, *property, values.iter().copied(), range, findings);
        let possible = Vec::from_iter(values.iter().filter(|value| self.fits(**value, kind)));
        let is_certain = |value: &&&Id| {
            kind.is_empty()
                || self.data.terms.literal(***value).is_some()
                || !self.classes(***value).is_empty()
        };
        let certain = possible.iter().filter(is_certain).count();
        let amount = |count: usize| match kind.is_empty() {
            true => counted(count as u64, "value"),
            false => format!("{} of {}", counted(count as u64, "value"), self.show(kind)),
        };
        if possible.len() < *min {
            add(findings, subject, *property, None, "MinCount", || {
                format!("has {}, and needs at least {min}", amount(possible.len()))
            });
        } else if let Some(max) = max.filter(|max| certain > *max) {
            add(findings, subject, *property, None, "MaxCount", || {
                format!("has {}, and may have at most {max}", amount(certain))
            });
        }
    }

    fn check_range(
        &self,
        subject: Id,
        property: Id,
        values: impl Iterator<Item = Id>,
        range: &Choice,
        findings: &mut Findings<'_>,
    ) {
        for value in values.filter(|value| !self.fits(*value, range)) {
            let component = if datatype_of(self.schema, range[0]).is_some() {
                "Datatype"
            } else {
                "Class"
            };
            add(findings, subject, property, Some(value), component, || {
                format!("is not in its range, {}", self.show(range))
            });
        }
    }

    fn fits(&self, node: Id, choice: &Choice) -> bool {
        let (terms, classes) = (self.data.terms, self.classes(node));
        let fits = |range: &Id| match (terms.literal(node), datatype_of(self.schema, *range)) {
            (Some((text, _)), Some(wanted))
                if terms.iri(*range).and_then(schema_org_datatype).is_some() =>
            {
                reads_as(text, wanted)
            }
            (Some((text, datatype)), Some(wanted)) => has_value_in(text, datatype, wanted),
            (Some((_, datatype)), None) => terms.iri(*range) == Some(datatype),
            (None, Some(_)) => terms
                .iri(*range)
                .is_some_and(|iri| iri.ends_with("://schema.org/URL")),
            (None, None) => classes.is_empty() || classes.contains(range),
        };
        choice.is_empty() || choice.iter().any(fits)
    }

    fn classes(&self, node: Id) -> Rc<FxHashSet<Id>> {
        let is_telling = |class: &Id| {
            ![owl::THING, owl::NAMED_INDIVIDUAL]
                .iter()
                .any(|any| self.data.terms.iri(*class) == Some(any.as_str()))
        };
        let (mut cache, stated) = (
            self.widened.borrow_mut(),
            self.data.types(node).filter(is_telling).collect(),
        );
        Rc::clone(cache.entry(stated).or_insert_with_key(|stated| {
            // The data may have subclasses of its own.
            let local = reachable(stated.iter().copied(), |class| {
                self.data.values(class, rdfs::SUB_CLASS_OF)
            });
            self.ontology.widened(local).into()
        }))
    }

    fn show(&self, choice: &Choice) -> String {
        Vec::from_iter(
            choice
                .iter()
                .take(8)
                .map(|member| self.data.terms.show(*member)),
        )
        .join(" or ")
    }
}

/// schema.org's values are mostly plain strings, and its dates are any of ISO 8601's forms.
fn reads_as(text: &str, wanted: &str) -> bool {
    let starts_with_digits = |count| {
        text.get(..count)
            .is_some_and(|start: &str| start.bytes().all(|byte| byte.is_ascii_digit()))
    };
    match wanted.strip_prefix(XSD_NAMESPACE).unwrap_or_default() {
        "string" | "anyURI" => true,
        "date" | "dateTime" => starts_with_digits(4),
        "time" => starts_with_digits(2),
        _ => has_value_in(&text.to_lowercase(), wanted, wanted),
    }
}

/// An integer of any type is also a decimal, and an integer of any other type whose bounds it keeps.
fn has_value_in(text: &str, datatype: &str, wanted: &str) -> bool {
    let is_integer = |datatype: &str| {
        let name = datatype
            .strip_prefix(XSD_NAMESPACE)
            .unwrap_or_default()
            .to_lowercase();
        ["integer", "long", "int", "short", "byte"]
            .iter()
            .any(|end| name.ends_with(end))
    };
    let is_related = datatype == wanted
        || wanted == rdfs::LITERAL.as_str()
        || (is_integer(datatype) && (is_integer(wanted) || wanted == xsd::DECIMAL.as_str()))
        || (datatype == rdf::DIR_LANG_STRING.as_str() && wanted == rdf::LANG_STRING.as_str());
    is_related
        && !is_ill_typed(LiteralRef::new_typed_literal(
            text,
            NamedNodeRef::new_unchecked(wanted),
        ))
}

fn add(
    findings: &mut Findings<'_>,
    focus: Id,
    property: Id,
    value: Option<Id>,
    component: &'static str,
    problem: impl FnOnce() -> String,
) {
    let path = Path::Property(property);
    findings.add(
        &Breach {
            focus,
            path: Some(&path),
            value,
            shape: property,
            component,
            severity: None,
            messages: &[],
        },
        problem,
    );
}
