//! Orders classes so that Python can inherit as the schema does.

use std::cmp::Reverse;

use oxrdf::vocab::rdfs;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_rdf::vocab::owl;

use crate::graph::{Graph, Id, reachable};
use crate::ontology::{Ontology, datatype_of};

#[derive(Default)]
pub struct Hierarchy {
    /// Each class comes after its parents.
    pub order: Vec<Id>,
    places: FxHashMap<Id, usize>,
    /// The parents, without those that would close a cycle.
    parents: FxHashMap<Id, Vec<Id>>,
    /// The ancestors of each class that has several parents.
    joins: Vec<FxHashSet<Id>>,
}

impl Hierarchy {
    pub fn of(ontology: &Ontology, schema: &Graph<'_>) -> Self {
        let terms = schema.terms;
        let is_class = |class: &Id| {
            let is_narrow = |iri| iri != rdfs::RESOURCE.as_str() && iri != owl::THING.as_str();
            terms.iri(*class).is_some_and(is_narrow) && datatype_of(schema, *class).is_none()
        };
        let parents = |class: Id| {
            ontology
                .classes
                .get(&class)
                .into_iter()
                .flat_map(|class| &class.parents)
                .copied()
                .filter(is_class)
        };
        let used = ontology
            .properties
            .values()
            .flat_map(|property| property.domains.iter().chain(&property.ranges));
        let used = used.chain(
            ontology
                .classes
                .values()
                .flat_map(|class| &class.restrictions)
                .map(|restriction| &restriction.range),
        );
        let mut stack = Vec::from_iter(
            ontology
                .classes
                .keys()
                .chain(used.flatten())
                .copied()
                .filter(is_class)
                .map(|class| (class, false)),
        );
        stack.sort_by_key(|(class, _)| Reverse(terms.iri(*class)));

        let (mut hierarchy, mut seen) = (Self::default(), FxHashSet::default());
        while let Some((class, has_parents_done)) = stack.pop() {
            if has_parents_done {
                let earlier =
                    FxHashSet::from_iter(parents(class).filter(|parent| hierarchy.has(*parent)));
                hierarchy.parents.insert(class, Vec::from_iter(earlier));
                if hierarchy.parents[&class].len() > 1 {
                    hierarchy.joins.push(hierarchy.ancestors(class));
                }
                hierarchy.places.insert(class, hierarchy.order.len());
                hierarchy.order.push(class);
            } else if seen.insert(class) {
                stack.push((class, true));
                let first = stack.len();
                stack.extend(parents(class).map(|parent| (parent, false)));
                stack[first..].sort_by_key(|(parent, _)| Reverse(terms.iri(*parent)));
            }
        }
        hierarchy
    }

    pub fn has(&self, class: Id) -> bool {
        self.places.contains_key(&class)
    }

    /// Returns a class and all that it inherits from.
    pub fn ancestors(&self, class: Id) -> FxHashSet<Id> {
        reachable([class], |class| {
            self.parents.get(&class).into_iter().flatten().copied()
        })
    }

    /// With several parents, all ancestors are listed in one order. Python can then always resolve methods.
    pub fn bases(&self, class: Id) -> Vec<Id> {
        match self.parents.get(&class).map_or(&[][..], Vec::as_slice) {
            parents @ ([] | [_]) => parents.to_vec(),
            _ => {
                let mut all = Vec::from_iter(
                    self.ancestors(class)
                        .into_iter()
                        .filter(|ancestor| *ancestor != class),
                );
                all.sort_by_key(|ancestor| Reverse(self.places[ancestor]));
                all
            }
        }
    }

    /// `earlier` must not come after `class` in the order.
    pub fn share_a_descendant(&self, class: Id, earlier: Id) -> bool {
        self.ancestors(class).contains(&earlier)
            || self
                .joins
                .iter()
                .any(|join| join.contains(&class) && join.contains(&earlier))
    }
}
