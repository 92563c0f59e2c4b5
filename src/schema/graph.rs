//! Graphs in memory, whose terms are numbered in the order in which they came.

use std::cell::OnceCell;
use std::hash::BuildHasher;

use hashbrown::HashTable;
use oxrdf::NamedNodeRef;
use oxrdf::vocab::{rdf, rdfs, xsd};
use rustc_hash::{FxBuildHasher, FxHashSet};
use valise_rdf::terms::{self, TermView, Triples};
use valise_rdf::vocab;

pub type Id = u32;
/// Stands for a term that no graph has.
pub const ABSENT: Id = Id::MAX;
const MAX_SHOWN_CHARS: usize = 100;

#[derive(Default)]
pub struct Terms {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    ids: HashTable<(u32, Id)>,
}

#[derive(Default)]
pub struct GraphBuilder(Vec<[Id; 3]>);

pub struct Graph<'a> {
    pub terms: &'a Terms,
    /// The triples grouped by subject, by predicate and by object. Each group is sorted by predicate.
    by_subject: Groups,
    by_predicate: OnceCell<Groups>,
    by_object: OnceCell<Groups>,
    rdf_type: Id,
}

struct Groups {
    triples: Vec<[Id; 3]>,
    starts: Vec<u32>,
}

impl Terms {
    pub fn encoded(&self, id: Id) -> &[u8] {
        let start = id
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous as usize]);
        &self.bytes[start..self.ends[id as usize]]
    }

    pub fn id<'n>(&self, iri: impl Into<NamedNodeRef<'n>>) -> Id {
        self.find(&[&[terms::IRI], iri.into().as_str().as_bytes()].concat())
            .unwrap_or(ABSENT)
    }

    pub fn view(&self, id: Id) -> TermView<'_> {
        TermView::of(self.encoded(id)).unwrap_or(TermView::Blank(""))
    }

    pub fn iri(&self, id: Id) -> Option<&str> {
        terms::iri(self.encoded(id))
    }

    /// Returns a literal's lexical form and datatype.
    pub fn literal(&self, id: Id) -> Option<(&str, &str)> {
        match self.view(id) {
            TermView::String(text) => Some((text, xsd::STRING.as_str())),
            TermView::Tagged { text, tag } if tag.contains("--") => {
                Some((text, rdf::DIR_LANG_STRING.as_str()))
            }
            TermView::Tagged { text, .. } => Some((text, rdf::LANG_STRING.as_str())),
            TermView::Typed { text, datatype } => Some((text, datatype)),
            _ => None,
        }
    }

    /// Returns whether a text is tagged with another language than that of the messages around it.
    pub fn is_foreign(&self, text: Id) -> bool {
        matches!(self.view(text), TermView::Tagged { tag, .. } if !tag.starts_with("en"))
    }

    pub fn count(&self, id: Id) -> Option<usize> {
        self.literal(id)?.0.parse().ok()
    }

    /// Returns a short form for messages.
    pub fn show(&self, id: Id) -> String {
        let quoted = |text: &str| match text.char_indices().nth(MAX_SHOWN_CHARS) {
            Some((end, _)) => format!("{:?}…", &text[..end]),
            None => format!("{text:?}"),
        };
        match self.view(id) {
            TermView::Iri(iri) => show_iri(iri),
            TermView::Blank(_) => "a blank node".to_owned(),
            TermView::Triple(_) => "a triple term".to_owned(),
            TermView::String(text) => quoted(text),
            TermView::Tagged { text, tag } => format!("{}@{tag}", quoted(text)),
            TermView::Typed { text, datatype } => {
                format!("{}^^{}", quoted(text), show_iri(datatype))
            }
        }
    }

    fn find(&self, term: &[u8]) -> Option<Id> {
        let hash = short_hash(term);
        Some(
            self.ids
                .find(spread(hash), |(known, id)| {
                    *known == hash && self.encoded(*id) == term
                })?
                .1,
        )
    }

    fn insert(&mut self, term: &[u8]) -> Id {
        self.find(term).unwrap_or_else(|| {
            let (hash, id) = (short_hash(term), self.ends.len() as Id);
            self.bytes.extend_from_slice(term);
            self.ends.push(self.bytes.len());
            self.ids
                .insert_unique(spread(hash), (hash, id), |(hash, _)| spread(*hash));
            id
        })
    }
}

/// The table keeps this beside each id, so that it can grow without reading the terms again.
fn short_hash(term: &[u8]) -> u32 {
    FxBuildHasher.hash_one(term) as u32
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

pub fn show_iri(iri: &str) -> String {
    let iri = &iri[..iri.floor_char_boundary(4 * MAX_SHOWN_CHARS)];
    vocab::abbreviate(iri).unwrap_or_else(|| format!("<{iri}>"))
}

impl GraphBuilder {
    /// `label_prefix` keeps these blank nodes apart from those of other graphs.
    pub fn add(&mut self, terms: &mut Terms, triples: &Triples, label_prefix: &str) {
        for triple in triples.encoded() {
            self.0.push(triple.terms.map(|term| match term {
                [terms::BLANK, label @ ..] if !label_prefix.is_empty() => {
                    terms.insert(&[&[terms::BLANK], label_prefix.as_bytes(), label].concat())
                }
                _ => terms.insert(term),
            }));
        }
    }

    pub fn finish(mut self, terms: &Terms) -> Graph<'_> {
        self.0.sort_unstable();
        self.0.dedup();
        Graph {
            terms,
            by_subject: Groups::of(self.0, 0),
            by_predicate: OnceCell::new(),
            by_object: OnceCell::new(),
            rdf_type: terms.id(rdf::TYPE),
        }
    }
}

impl Groups {
    /// `triples` are sorted by their term at `position`.
    fn of(triples: Vec<[Id; 3]>, position: usize) -> Self {
        let mut starts = Vec::new();
        for (triple, row) in triples.iter().zip(0..) {
            starts.resize(starts.len().max(triple[position] as usize + 1), row);
        }
        starts.push(triples.len() as u32);
        Self { triples, starts }
    }

    fn regrouped(&self, position: usize) -> Self {
        let mut triples = self.triples.clone();
        triples.sort_unstable_by_key(|triple| (triple[position], triple[1], triple[0], triple[2]));
        Self::of(triples, position)
    }

    fn group(&self, id: Id) -> &[[Id; 3]] {
        match self.starts.get(id as usize..id as usize + 2) {
            Some([start, end]) => &self.triples[*start as usize..*end as usize],
            _ => &[],
        }
    }

    fn with_predicate(&self, id: Id, predicate: Id) -> &[[Id; 3]] {
        let group = self.group(id);
        let rest = &group[group.partition_point(|triple| triple[1] < predicate)..];
        &rest[..rest.partition_point(|triple| triple[1] == predicate)]
    }
}

impl Graph<'_> {
    pub fn triples(&self) -> &[[Id; 3]] {
        &self.by_subject.triples
    }

    pub fn about(&self, subject: Id) -> &[[Id; 3]] {
        self.by_subject.group(subject)
    }

    pub fn leading_to(&self, object: Id) -> &[[Id; 3]] {
        self.objects_first().group(object)
    }

    pub fn with_predicate(&self, predicate: Id) -> &[[Id; 3]] {
        self.by_predicate
            .get_or_init(|| self.by_subject.regrouped(1))
            .group(predicate)
    }

    pub fn with_property<'n>(
        &self,
        iri: impl Into<NamedNodeRef<'n>>,
    ) -> impl Iterator<Item = [Id; 3]> {
        self.with_predicate(self.terms.id(iri)).iter().copied()
    }

    pub fn objects(&self, subject: Id, predicate: Id) -> impl Iterator<Item = Id> + Clone {
        self.by_subject
            .with_predicate(subject, predicate)
            .iter()
            .map(|triple| triple[2])
    }

    pub fn subjects(&self, predicate: Id, object: Id) -> impl Iterator<Item = Id> {
        self.objects_first()
            .with_predicate(object, predicate)
            .iter()
            .map(|triple| triple[0])
    }

    pub fn has(&self, triple: [Id; 3]) -> bool {
        self.about(triple[0]).binary_search(&triple).is_ok()
    }

    pub fn values(
        &self,
        subject: Id,
        property: NamedNodeRef<'_>,
    ) -> impl Iterator<Item = Id> + use<'_> {
        self.by_subject
            .with_predicate(subject, self.terms.id(property))
            .iter()
            .map(|triple| triple[2])
    }

    pub fn value(&self, subject: Id, property: NamedNodeRef<'_>) -> Option<Id> {
        self.values(subject, property).next()
    }

    pub fn types(&self, node: Id) -> impl Iterator<Item = Id> + Clone {
        self.objects(node, self.rdf_type)
    }

    /// Returns a class with all its subclasses.
    pub fn subclasses(&self, class: Id) -> FxHashSet<Id> {
        let link = self.terms.id(rdfs::SUB_CLASS_OF);
        reachable([class], |class| {
            Vec::from_iter(
                (link != ABSENT)
                    .then(|| self.subjects(link, class))
                    .into_iter()
                    .flatten(),
            )
        })
    }

    pub fn instances(&self, class: Id) -> Vec<Id> {
        let classes = self.subclasses(class);
        classes
            .into_iter()
            .flat_map(|class| self.subjects(self.rdf_type, class))
            .collect()
    }

    /// Returns the members of an RDF list, or `None` if it is malformed or has no end.
    pub fn list(&self, mut node: Id) -> Option<Vec<Id>> {
        let mut members = Vec::new();
        while node != self.terms.id(rdf::NIL) {
            members.push(self.value(node, rdf::FIRST)?);
            node = self
                .value(node, rdf::REST)
                .filter(|_| members.len() <= self.triples().len())?;
        }
        Some(members)
    }

    fn objects_first(&self) -> &Groups {
        self.by_object.get_or_init(|| self.by_subject.regrouped(2))
    }
}

/// Returns `starts`, and all that `next` leads to from them.
pub fn reachable<Next: IntoIterator<Item = Id>>(
    starts: impl IntoIterator<Item = Id>,
    next: impl Fn(Id) -> Next,
) -> FxHashSet<Id> {
    let (mut found, mut remaining) = (FxHashSet::default(), Vec::from_iter(starts));
    while let Some(node) = remaining.pop() {
        if found.insert(node) {
            remaining.extend(next(node));
        }
    }
    found
}
