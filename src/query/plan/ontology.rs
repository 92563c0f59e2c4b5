//! The axioms that inference uses. Those on properties are few, and are read whole. The class
//! hierarchy may be large, and is read as far as a query needs it.

use std::sync::Arc;

use oxrdf::NamedNodeRef;
use oxrdf::vocab::{rdf, rdfs};
use rustc_hash::{FxHashMap, FxHashSet};
use valise_rdf::terms;
use valise_rdf::vocab::owl;
use valise_store::quads::ids::{self, Kind};
use valise_store::quads::{Access, GraphSet, KeyOrder, OBJECT, SUBJECT, TermId};
use valise_system::budget;

use crate::Result;
use crate::context::Context;

/// The properties that lead from a class to a wider one, each with whether it is read backwards.
pub const CLASS_LINKS: [(NamedNodeRef<'_>, bool); 3] = [
    (rdfs::SUB_CLASS_OF, false),
    (owl::EQUIVALENT_CLASS, false),
    (owl::EQUIVALENT_CLASS, true),
];

/// A property, read from subject to object or the other way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Role {
    pub property: TermId,
    pub is_inverse: bool,
}

pub struct Ontology {
    pub graphs: Arc<GraphSet>,
    /// For each role, the roles whose triples directly count as its own.
    narrower: FxHashMap<Role, Vec<Role>>,
    pub transitive: FxHashSet<TermId>,
    /// Each role with a class that its subjects have. A range is the domain of the inverse.
    pub domains: Vec<(Role, TermId)>,
}

impl Role {
    pub fn of(property: TermId) -> Self {
        Self {
            property,
            is_inverse: false,
        }
    }

    fn inverse(self) -> Self {
        Self {
            is_inverse: !self.is_inverse,
            ..self
        }
    }
}

impl Ontology {
    /// Returns whether the graphs state anything that inference would use.
    pub fn has_axioms(context: &Context<'_>, graphs: &GraphSet) -> Result<bool> {
        let id = |iri: NamedNodeRef<'_>| Some(context.terms.id_of_term(iri.into()));
        let links = [
            rdfs::SUB_CLASS_OF,
            rdfs::SUB_PROPERTY_OF,
            rdfs::DOMAIN,
            rdfs::RANGE,
            owl::EQUIVALENT_CLASS,
            owl::EQUIVALENT_PROPERTY,
            owl::INVERSE_OF,
        ];
        let kinds = [owl::SYMMETRIC_PROPERTY, owl::TRANSITIVE_PROPERTY]
            .map(|kind| [None, id(rdf::TYPE), id(kind)]);
        for pattern in links
            .map(|link| [None, id(link), None])
            .into_iter()
            .chain(kinds)
        {
            if has_match(context, graphs, pattern)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn read(context: &Context<'_>, graphs: &Arc<GraphSet>) -> Result<Self> {
        let id = |iri: NamedNodeRef<'_>| context.terms.id_of_term(iri.into());
        let pairs = |property| -> Result<Vec<[Role; 2]>> {
            Ok(matching(context, graphs, id(property), None)?
                .into_iter()
                .map(|pair| pair.map(Role::of))
                .collect())
        };
        let members = |class| -> Result<Vec<TermId>> {
            Ok(matching(context, graphs, id(rdf::TYPE), Some(id(class)))?
                .into_iter()
                .map(|[member, _]| member)
                .collect())
        };
        let [subclass, subproperty, same_class, same_property] = [
            rdfs::SUB_CLASS_OF,
            rdfs::SUB_PROPERTY_OF,
            owl::EQUIVALENT_CLASS,
            owl::EQUIVALENT_PROPERTY,
        ]
        .map(id);

        let mut inclusions = pairs(rdfs::SUB_PROPERTY_OF)?;
        inclusions.extend(
            [[same_class, subclass], [same_property, subproperty]].map(|pair| pair.map(Role::of)),
        );
        let mut equivalences = pairs(owl::EQUIVALENT_PROPERTY)?;
        equivalences.extend(
            pairs(owl::INVERSE_OF)?
                .into_iter()
                .map(|[a, b]| [a, b.inverse()]),
        );
        let symmetric = members(owl::SYMMETRIC_PROPERTY)?
            .into_iter()
            .chain([same_class, same_property]);
        equivalences.extend(symmetric.map(Role::of).map(|role| [role, role.inverse()]));
        inclusions.extend(equivalences.into_iter().flat_map(|[a, b]| [[a, b], [b, a]]));
        let mut narrower = FxHashMap::<Role, Vec<Role>>::default();
        for [narrow, wide] in inclusions {
            narrower.entry(wide).or_default().push(narrow);
            narrower
                .entry(wide.inverse())
                .or_default()
                .push(narrow.inverse());
        }

        let domains = pairs(rdfs::DOMAIN)?
            .into_iter()
            .map(|[role, class]| (role, class.property));
        let ranges = pairs(rdfs::RANGE)?
            .into_iter()
            .map(|[role, class]| (role.inverse(), class.property));
        Ok(Self {
            graphs: Arc::clone(graphs),
            narrower,
            transitive: members(owl::TRANSITIVE_PROPERTY)?
                .into_iter()
                .chain([subclass, subproperty])
                .collect(),
            domains: domains.chain(ranges).collect(),
        })
    }

    /// Returns the properties that may have more triples than are stored for them, sorted.
    pub fn widened_properties(&self) -> Vec<TermId> {
        let wide = self.narrower.keys().map(|role| role.property);
        // An axiom may have a blank node for a property, but a triple may not.
        let is_iri = |property: &TermId| ids::kind(*property) == Kind::Iri;
        sorted(
            wide.chain(self.transitive.iter().copied())
                .filter(is_iri)
                .collect(),
        )
    }

    /// Returns the roles whose triples count as those of any of `roles`, themselves included, sorted.
    pub fn narrower(&self, roles: impl IntoIterator<Item = Role>) -> Result<Vec<Role>> {
        let (mut found, mut remaining) = (FxHashSet::default(), Vec::from_iter(roles));
        while let Some(role) = remaining.pop() {
            budget::tick()?;
            if found.insert(role) {
                remaining.extend(self.narrower.get(&role).into_iter().flatten());
            }
        }
        Ok(sorted(found))
    }

    /// Returns a class with all its subclasses, sorted.
    pub fn subclasses(&self, context: &Context<'_>, class: TermId) -> Result<Vec<TermId>> {
        let mut links = Vec::new();
        for (link, is_inverse) in CLASS_LINKS {
            let link = context.terms.id_of_term(link.into());
            if has_match(context, &self.graphs, [None, Some(link), None])? {
                links.push((link, is_inverse));
            }
        }
        let (mut found, mut level) = (FxHashSet::from_iter([class]), vec![class]);
        while !level.is_empty() {
            level.sort_unstable();
            let mut next = Vec::new();
            for &(link, is_inverse) in &links {
                next.extend(self.linked_to(context, link, is_inverse, &level)?);
            }
            next.retain(|class| found.insert(*class));
            level = next;
        }
        Ok(sorted(found))
    }

    /// Returns the subjects that have one of the sorted `ends` as their object, or the other way round.
    fn linked_to(
        &self,
        context: &Context<'_>,
        property: TermId,
        is_inverse: bool,
        ends: &[TermId],
    ) -> Result<Vec<TermId>> {
        budget::tick()?;
        let (order, wanted) = if is_inverse {
            (KeyOrder::Psog, OBJECT)
        } else {
            (KeyOrder::Posg, SUBJECT)
        };
        let added = context
            .added([None, Some(property), None], &self.graphs)
            .into_iter();
        let added = added
            .map(|(triple, _)| terms::parts(triple).map(|term| context.terms.id_of_term(term)));
        let mut found = Vec::from_iter(
            added
                .filter(|ids| ends.binary_search(&ids[OBJECT - wanted]).is_ok())
                .map(|ids| ids[wanted]),
        );
        if let Some(snapshot) = context.terms.snapshot {
            let keys = Vec::from_iter(ends.iter().map(|end| [property, *end, 0]));
            let access = Access {
                order,
                wanted: [0, 1, 2, 3].map(|position| position == wanted),
                depth: 3,
            };
            let mut scan = snapshot.lookup(&self.graphs, &keys, 2, access)?;
            while let Some(matches) = scan.next_batch()? {
                found.extend(&matches.columns[wanted]);
            }
        }
        Ok(found)
    }
}

fn has_match(
    context: &Context<'_>,
    graphs: &GraphSet,
    pattern: [Option<TermId>; 3],
) -> Result<bool> {
    let stored = context
        .terms
        .snapshot
        .map(|snapshot| snapshot.quads(graphs, pattern, 3))
        .transpose()?;
    Ok(stored.into_iter().flatten().next().transpose()?.is_some()
        || !context.added(pattern, graphs).is_empty())
}

/// Returns the subject and object of each triple with this property, and this object if one is given.
fn matching(
    context: &Context<'_>,
    graphs: &GraphSet,
    property: TermId,
    object: Option<TermId>,
) -> Result<Vec<[TermId; 2]>> {
    let pattern = [None, Some(property), object];
    let added = context.added(pattern, graphs).into_iter();
    let mut pairs = Vec::from_iter(added.map(|(triple, _)| {
        [triple.subject.into(), triple.object].map(|term| context.terms.id_of_term(term))
    }));
    if let Some(snapshot) = context.terms.snapshot {
        for quad in snapshot.quads(graphs, pattern, 3)? {
            let [subject, _, object] = quad?.terms;
            pairs.push([subject, object]);
        }
    }
    Ok(pairs)
}

fn sorted<T: Ord>(set: FxHashSet<T>) -> Vec<T> {
    let mut all = Vec::from_iter(set);
    all.sort_unstable();
    all
}
