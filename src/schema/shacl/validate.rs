//! Checks one node against one shape.

use rustc_hash::FxHashMap;
use valise_query::compare_terms;
use valise_rdf::outcome::counted;
use valise_rdf::terms::TermView;
use valise_rdf::validation::Path;
use valise_rdf::vocab::{schema, valise};

use super::constraint::{Constraint, Logic};
use super::recursion::Cycles;
use super::{Shape, ShapeId, cells, path};
use crate::findings::{Breach, Findings};
use crate::graph::{Graph, Id};

const MAX_NESTING: usize = 100;

pub(super) struct Validator<'a> {
    shapes: &'a [Shape<'a>],
    data: &'a Graph<'a>,
    pub cycles: Cycles,
    /// Whether a node conforms to a shape that refers to other shapes.
    pub known: FxHashMap<(ShapeId, Id), bool>,
    /// The checks that are under way.
    stack: Vec<(ShapeId, Id)>,
    /// Whether the current shape's targets are a table's rows.
    pub is_on_rows: bool,
}

/// Receives the breaches of one shape by one node.
struct Check<'c, 'f> {
    shape: &'c Shape<'c>,
    focus: Id,
    /// `None` if only the verdict is wanted.
    findings: Option<&'c mut Findings<'f>>,
    conforms: bool,
}

impl Check<'_, '_> {
    fn fail(
        &mut self,
        component: &'static str,
        value: Option<Id>,
        problem: impl FnOnce() -> String,
    ) {
        self.fail_at(self.shape.path.as_ref(), component, value, problem);
    }

    fn fail_at(
        &mut self,
        path: Option<&Path<Id>>,
        component: &'static str,
        value: Option<Id>,
        problem: impl FnOnce() -> String,
    ) {
        self.conforms = false;
        if let Some(findings) = &mut self.findings {
            let Shape {
                node,
                severity,
                messages,
                ..
            } = self.shape;
            findings.add(
                &Breach {
                    focus: self.focus,
                    path,
                    value,
                    shape: *node,
                    component,
                    severity: *severity,
                    messages,
                },
                problem,
            );
        }
    }
}

impl<'a> Validator<'a> {
    pub fn new(shapes: &'a [Shape<'a>], data: &'a Graph<'a>) -> Self {
        Self {
            shapes,
            data,
            cycles: Cycles::among(shapes),
            known: FxHashMap::default(),
            stack: Vec::new(),
            is_on_rows: false,
        }
    }

    pub fn report(
        &mut self,
        shape: ShapeId,
        focus: Id,
        findings: &mut Findings<'_>,
    ) -> Result<bool, String> {
        match self.stack.contains(&(shape, focus)) {
            true => Ok(true),
            false => self.check(shape, focus, Some(findings)),
        }
    }

    pub fn check(
        &mut self,
        number: ShapeId,
        focus: Id,
        findings: Option<&mut Findings<'_>>,
    ) -> Result<bool, String> {
        if self.stack.len() == MAX_NESTING {
            return Err(format!("its shapes nest more than {MAX_NESTING} deep"));
        }
        self.stack.push((number, focus));
        let shape = &self.shapes[number];
        let followed = shape
            .path
            .as_ref()
            .map(|path| path::follow(self.data, path, &[focus], false));
        let mut check = Check {
            shape,
            focus,
            findings,
            conforms: true,
        };
        for constraint in &shape.constraints {
            self.apply(
                constraint,
                followed.as_deref().unwrap_or(&[focus]),
                &mut check,
            )?;
            if !check.conforms && check.findings.is_none() {
                break;
            }
        }
        self.stack.pop();
        Ok(check.conforms)
    }

    fn conforms(&mut self, shape: ShapeId, node: Id) -> Result<bool, String> {
        if self.cycles.includes(shape) {
            return self.conforms_in_cycle(shape, node, self.stack.last().copied());
        } else if self.shapes[shape]
            .constraints
            .iter()
            .all(|constraint| !matches!(constraint, Constraint::Property(_)))
        {
            return self.check(shape, node, None);
        } else if let Some(known) = self.known.get(&(shape, node)) {
            return Ok(*known);
        }
        let conforms = self.check(shape, node, None)?;
        self.known.insert((shape, node), conforms);
        Ok(conforms)
    }

    fn count_conforming(&mut self, shapes: &[ShapeId], node: Id) -> Result<usize, String> {
        shapes
            .iter()
            .map(|shape| self.conforms(*shape, node).map(usize::from))
            .sum()
    }

    /// `values` are sorted.
    fn apply(
        &mut self,
        constraint: &Constraint<'_>,
        values: &[Id],
        check: &mut Check<'_, '_>,
    ) -> Result<(), String> {
        let (data, terms, focus) = (self.data, self.data.terms, check.focus);
        let (amount, each) = (
            |count: usize| counted(count as u64, "value"),
            values.iter().copied(),
        );
        match constraint {
            Constraint::Term(test) => {
                for value in each {
                    if !(test.passes(data, value)?
                        || (self.is_on_rows && cells::passes(test, terms, value)))
                    {
                        check.fail(test.component(), Some(value), || test.problem(data, value));
                    }
                }
            }
            Constraint::MinCount(1) if values.is_empty() => {
                check.fail("MinCount", None, || "is missing".to_owned())
            }
            Constraint::MinCount(least) if values.len() < *least => {
                check.fail("MinCount", None, || {
                    format!("has {}, and needs at least {least}", amount(values.len()))
                })
            }
            Constraint::MaxCount(most) if values.len() > *most => {
                check.fail("MaxCount", None, || {
                    format!("has {}, and may have at most {most}", amount(values.len()))
                })
            }
            Constraint::HasValue(wanted) if !values.contains(wanted) => {
                check.fail("HasValue", None, || {
                    format!("lacks the value {}", terms.show(*wanted))
                })
            }
            Constraint::MinCount(_) | Constraint::MaxCount(_) | Constraint::HasValue(_) => {}
            Constraint::UniqueLang => {
                let mut tags = Vec::from_iter(each.filter_map(|value| {
                    if let TermView::Tagged { tag, .. } = terms.view(value) {
                        Some(tag)
                    } else {
                        None
                    }
                }));
                tags.sort_unstable();
                for same in tags.chunk_by(|a, b| a == b).filter(|same| same.len() > 1) {
                    check.fail("UniqueLang", None, || {
                        format!("has {} in the language {}", amount(same.len()), same[0])
                    });
                }
            }
            Constraint::Equals(property) => {
                let extra = each.filter(|value| !data.has([focus, *property, *value]));
                for value in extra.chain(
                    data.objects(focus, *property)
                        .filter(|other| values.binary_search(other).is_err()),
                ) {
                    check.fail("Equals", Some(value), || {
                        format!("is not shared with {}", terms.show(*property))
                    });
                }
            }
            Constraint::Disjoint(property) => {
                for value in each.filter(|value| data.has([focus, *property, *value])) {
                    check.fail("Disjoint", Some(value), || {
                        format!("is also a value of {}", terms.show(*property))
                    });
                }
            }
            Constraint::LessThan { property, or_equal } => {
                let (component, relation) = if *or_equal {
                    ("LessThanOrEquals", "at most")
                } else {
                    ("LessThan", "less than")
                };
                for (value, other) in each.flat_map(|value| {
                    data.objects(focus, *property)
                        .map(move |other| (value, other))
                }) {
                    if !compare_terms(terms.encoded(value), terms.encoded(other))
                        .is_some_and(|order| order.is_lt() || (*or_equal && order.is_eq()))
                    {
                        check.fail(component, Some(value), || {
                            format!(
                                "is not {relation} its {}, {}",
                                terms.show(*property),
                                terms.show(other)
                            )
                        });
                    }
                }
            }
            Constraint::Closed(allowed) => {
                // These say where a row is in its workbook, and are no columns.
                let is_place = |property| {
                    self.is_on_rows
                        && [valise::IN_SHEET, schema::POSITION]
                            .iter()
                            .any(|place| terms.iri(property) == Some(place.as_str()))
                };
                for [_, property, value] in each
                    .flat_map(|value| data.about(value))
                    .filter(|triple| !allowed.contains(&triple[1]) && !is_place(triple[1]))
                {
                    check.fail_at(
                        Some(&Path::Property(*property)),
                        "Closed",
                        Some(*value),
                        || "is not allowed, as the shape is closed".to_owned(),
                    );
                }
            }
            Constraint::Property(shape) => {
                for value in each {
                    check.conforms &= match &mut check.findings {
                        Some(findings) => self.report(*shape, value, findings)?,
                        None => self.conforms(*shape, value)?,
                    };
                }
            }
            Constraint::Logic(logic, shapes) => {
                for value in each {
                    self.apply_logic(*logic, shapes, value, check)?;
                }
            }
            Constraint::Qualified {
                shape,
                siblings,
                count,
                is_minimum,
            } => {
                let mut found = 0;
                for value in each {
                    found += usize::from(
                        self.conforms(*shape, value)?
                            && self.count_conforming(siblings, value)? == 0,
                    );
                }
                let (is_met, component, bound) = match is_minimum {
                    true => (found >= *count, "QualifiedMinCount", "needs at least"),
                    false => (found <= *count, "QualifiedMaxCount", "may have at most"),
                };
                if !is_met {
                    check.fail(component, None, || {
                        format!(
                            "has {} of {}, and {bound} {count}",
                            amount(found),
                            self.name(*shape)
                        )
                    });
                }
            }
        }
        Ok(())
    }

    fn apply_logic(
        &mut self,
        logic: Logic,
        shapes: &[ShapeId],
        value: Id,
        check: &mut Check<'_, '_>,
    ) -> Result<(), String> {
        let count = self.count_conforming(shapes, value)?;
        let (is_met, component) = match logic {
            Logic::Node => (count == 1, "Node"),
            Logic::Not => (count == 0, "Not"),
            Logic::And => (count == shapes.len(), "And"),
            Logic::Or => (count > 0, "Or"),
            Logic::Xone => (count == 1, "Xone"),
        };
        if !is_met {
            check.fail(component, Some(value), || match logic {
                Logic::Node => format!(
                    "does not conform to {}{}",
                    self.name(shapes[0]),
                    self.first_cause(shapes[0], value)
                ),
                Logic::Not => format!("conforms to {}, and must not", self.name(shapes[0])),
                _ => format!(
                    "conforms to {count} of the {} in sh:{}",
                    counted(shapes.len() as u64, "shape"),
                    component.to_lowercase()
                ),
            });
        }
        Ok(())
    }

    /// SHACL's report does not say why a value fails a nested shape, but its author needs to know.
    fn first_cause(&mut self, shape: ShapeId, node: Id) -> String {
        let (mut progress, depth) = (|| {}, self.stack.len());
        let mut findings = Findings::new(self.data, "", 1, &mut progress);
        if depth < MAX_NESTING / 10 {
            self.report(shape, node, &mut findings).unwrap_or_default();
            self.stack.truncate(depth);
        }
        findings
            .finish()
            .findings
            .first()
            .map(|first| format!(" [{}]", first.text))
            .unwrap_or_default()
    }

    fn name(&self, shape: ShapeId) -> String {
        let node = self.shapes[shape].node;
        self.data
            .terms
            .iri(node)
            .map_or("the nested shape".to_owned(), |_| {
                self.data.terms.show(node)
            })
    }
}
