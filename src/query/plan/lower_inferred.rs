//! Turns a triple pattern into the union of the stored patterns that entail it. They scan the same graphs
//! as the pattern would, so no conclusion rests on a triple that the caller cannot read.

use std::mem;
use std::sync::Arc;

use oxrdf::vocab::rdf;
use valise_store::quads::TermId;

use super::block::{ActiveGraph, AtomKind, Block, ModifierKind, Path, Slot};
use super::lower::Lowering;
use super::ontology::{CLASS_LINKS, Ontology, Role};
use crate::Result;
use crate::batch::Batch;
use crate::expression::{Expr, Operator};
use crate::functions::Function;

/// Up to this many properties each get a scan, whose size is known. More are joined as a table.
const MAX_SEPARATE_SCANS: usize = 16;

impl Lowering<'_, '_> {
    /// Returns the block for a triple pattern, with inference if the dataset has an ontology.
    pub fn entailed(&mut self, slots: [Slot; 3]) -> Result<Block> {
        let Some(ontology) = self.ontology.clone() else {
            return Ok(self.scan(slots));
        };
        let ([subject, predicate, object], rdf_type) =
            (slots, self.context.terms.id_of_term(rdf::TYPE.into()));
        let properties = match predicate {
            Slot::Constant(property) => vec![property],
            Slot::Variable(_) => ontology
                .widened_properties()
                .into_iter()
                .chain([rdf_type])
                .collect(),
        };
        // Each role, with a property that its triples count for.
        let (mut implied, mut closures, mut typed) = (Vec::new(), Vec::new(), Vec::new());
        for property in properties {
            for role in ontology.narrower([Role::of(property)])? {
                match role {
                    _ if role.property == rdf_type => typed.push((role, property)),
                    _ if ontology.transitive.contains(&role.property) => {
                        closures.push((role, property))
                    }
                    _ if role != Role::of(property) => implied.push((role, property)),
                    _ => {}
                }
            }
        }
        let mut branches =
            Vec::from_iter((predicate != Slot::Constant(rdf_type)).then(|| self.scan(slots)));
        if implied.is_empty() && closures.is_empty() && typed.is_empty() {
            return Ok(branches.remove(0));
        }
        branches.extend(match predicate {
            Slot::Constant(_) => self.scan_roles(
                [subject, object],
                Vec::from_iter(implied.iter().map(|(role, _)| *role)),
            ),
            Slot::Variable(_) => self.scan_table([subject, object], predicate, &implied),
        });
        typed.append(&mut closures);
        typed.sort_unstable();
        typed.dedup();
        for group in typed.chunk_by(|a, b| a.0 == b.0) {
            let role = group[0].0;
            let block = match role.property == rdf_type {
                true if role.is_inverse => self.typed(&ontology, [object, subject], rdf_type)?,
                true => self.typed(&ontology, [subject, object], rdf_type)?,
                false => self.closure(&ontology, [subject, object], role)?,
            };
            branches.push(block.join(one_of(
                predicate,
                group.iter().map(|(_, property)| *property).collect(),
            )));
        }
        let variables = slots
            .iter()
            .filter_map(|slot| slot.variable())
            .chain(self.graph.variable)
            .collect();
        Ok(AtomKind::Set(Box::new(union(branches)), variables).into())
    }

    /// Returns the chains of a transitive role.
    fn closure(&mut self, ontology: &Ontology, ends: [Slot; 2], role: Role) -> Result<Block> {
        let edge_ends = [(); 2].map(|()| self.variables.hidden());
        let edge =
            union(self.scan_roles(edge_ends.map(Slot::Variable), ontology.narrower([role])?));
        let text = "a transitive property".to_owned();
        Ok(AtomKind::Path(Box::new(Path {
            ends,
            edge,
            edge_ends,
            nodes: None,
            repeats: true,
            graph: self.graph.variable,
            text,
        }))
        .into())
    }

    /// Returns the pairs of a resource and one of its classes.
    fn typed(
        &mut self,
        ontology: &Ontology,
        [subject, class]: [Slot; 2],
        rdf_type: TermId,
    ) -> Result<Block> {
        let stated = ontology.narrower([Role::of(rdf_type)])?;
        let [direct, other] = [(); 2].map(|()| Slot::Variable(self.variables.hidden()));
        if let Slot::Constant(class) = class {
            let classes = ontology.subclasses(self.context, class)?;
            let domains = ontology
                .domains
                .iter()
                .filter(|(_, class)| classes.binary_search(class).is_ok());
            let mut branches = self.scan_roles(
                [subject, other],
                ontology.narrower(domains.map(|(role, _)| *role))?,
            );
            branches.push(match classes[..] {
                [only] => union(self.scan_roles([subject, Slot::Constant(only)], stated)),
                _ => {
                    one_of(direct, classes).join(union(self.scan_roles([subject, direct], stated)))
                }
            });
            return Ok(union(branches));
        }
        let mut domains = Vec::new();
        for (role, class) in &ontology.domains {
            domains.extend(
                ontology
                    .narrower([*role])?
                    .into_iter()
                    .map(|role| (role, *class)),
            );
        }
        let [own, inherited] = [class, direct].map(|class| {
            let mut branches = self.scan_roles([subject, class], stated.clone());
            branches.extend(self.scan_table([subject, other], class, &domains));
            union(branches)
        });
        Ok(union(vec![
            own,
            inherited.join(self.superclasses(ontology, [direct, class])),
        ]))
    }

    fn superclasses(&mut self, ontology: &Ontology, ends: [Slot; 2]) -> Block {
        let edge_ends = [(); 2].map(|()| self.variables.hidden());
        let outer = mem::replace(
            &mut self.graph,
            ActiveGraph {
                graphs: Arc::clone(&ontology.graphs),
                variable: None,
            },
        );
        let links = CLASS_LINKS.map(|(link, is_inverse)| Role {
            property: self.context.terms.id_of_term(link.into()),
            is_inverse,
        });
        let edge = union(self.scan_roles(edge_ends.map(Slot::Variable), links.into()));
        self.graph = outer;
        let text = "superclasses".to_owned();
        AtomKind::Path(Box::new(Path {
            ends,
            edge,
            edge_ends,
            nodes: None,
            repeats: true,
            graph: None,
            text,
        }))
        .into()
    }

    /// Returns blocks that together have the stored triples of these roles.
    fn scan_roles(&mut self, ends: [Slot; 2], roles: Vec<Role>) -> Vec<Block> {
        if roles.len() > MAX_SEPARATE_SCANS {
            let unused = Slot::Variable(self.variables.hidden());
            return self.scan_table(
                ends,
                unused,
                &Vec::from_iter(roles.into_iter().map(|role| (role, role.property))),
            );
        }
        roles
            .into_iter()
            .map(|role| self.scan_role(ends, Slot::Constant(role.property), role.is_inverse))
            .collect()
    }

    /// Like [`Self::scan_roles`], and binds `value` to the term that is paired with each role.
    fn scan_table(&mut self, ends: [Slot; 2], value: Slot, rows: &[(Role, TermId)]) -> Vec<Block> {
        let mut blocks = Vec::new();
        for is_inverse in [false, true] {
            let rows = rows
                .iter()
                .filter(|(role, _)| role.is_inverse == is_inverse);
            let (properties, values): (Vec<_>, Vec<_>) =
                rows.map(|(role, value)| (role.property, *value)).unzip();
            if let Some(value) = value.variable().filter(|_| !values.is_empty()) {
                let property = self.variables.hidden();
                let table = Batch::of_len(values.len())
                    .with(property, properties)
                    .with(value, values);
                blocks.push(
                    self.scan_role(ends, Slot::Variable(property), is_inverse)
                        .join(AtomKind::Values(table).into()),
                );
            }
        }
        blocks
    }

    fn scan_role(&mut self, [from, to]: [Slot; 2], property: Slot, is_inverse: bool) -> Block {
        if !is_inverse {
            return self.scan([from, property, to]);
        }
        let inverse = self.graph.graphs.inverse();
        let forward = mem::replace(&mut self.graph.graphs, inverse);
        let mut block = self.scan([to, property, from]);
        self.graph.graphs = forward;
        // Only an IRI or a blank node can become a subject.
        let subject = match from {
            Slot::Variable(var) => Expr::Variable(var),
            Slot::Constant(id) => Expr::Constant(
                id,
                self.context
                    .terms
                    .value(id, 0)
                    .map(|value| Box::new(value.to_static())),
            ),
        };
        let tests = [Function::IsIri, Function::IsBlank]
            .map(|test| Expr::Apply(Operator::Call(test), vec![subject.clone()]));
        block.modify(ModifierKind::Filter(Expr::Apply(Operator::Or, tests.into())).into());
        block
    }
}

/// Binds a variable to each of the terms. A constant is known to be among them.
fn one_of(slot: Slot, terms: Vec<TermId>) -> Block {
    match slot {
        Slot::Variable(var) => AtomKind::Values(Batch::of_len(terms.len()).with(var, terms)).into(),
        Slot::Constant(_) => Block::default(),
    }
}

fn union(mut branches: Vec<Block>) -> Block {
    match branches.len() {
        1 => branches.remove(0),
        _ => Block::union(branches),
    }
}
