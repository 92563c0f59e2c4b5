//! The candidates of a search: the readable files, narrowed down by each condition in turn.

use std::cell::Cell;
use std::rc::Rc;

use oxrdf::vocab::rdfs;
use oxrdf::{NamedNodeRef, Term};
use roaring::{RoaringBitmap, RoaringTreemap};
use rustc_hash::{FxHashMap, FxHashSet};
use valise_rdf::vocab::{dc, sioc, valise};
use valise_store::quads::{GraphId, GraphSet, TermId};
use valise_store::text::{Query, Snippet};

use super::Result;
use crate::View;

/// Properties that the server generates. Their values are common to many files and are not part of
/// their content.
const UNSEARCHED: [NamedNodeRef<'_>; 6] = [
    valise::STATUS,
    valise::MESSAGE,
    valise::ERROR,
    valise::WARNING,
    dc::FORMAT,
    sioc::NAME,
];
const NAMES: [NamedNodeRef<'_>; 2] = [rdfs::LABEL, dc::TITLE];
/// The score that a phrase adds to a file, depending on where it is found.
const IN_NAME: u16 = 4;
const IN_LITERAL: u16 = 2;
const IN_BODY: u16 = 1;
const NEIGHBOURS: usize = 16;

pub struct Candidates<'a> {
    pub view: &'a View,
    readable: Rc<GraphSet>,
    /// The default graph, for looking up statements from any file.
    pub union: Rc<GraphSet>,
    /// The description graphs of the remaining candidates.
    kept: Rc<GraphSet>,
    /// One entry for each of the view's files, in the same order.
    pub all: Vec<Candidate>,
    numbers: GraphToFile,
}

#[derive(Clone, Default)]
pub struct Candidate {
    /// The file's IRI.
    pub subject: Option<TermId>,
    pub is_kept: bool,
    pub score: u16,
    is_body_hit: bool,
    /// A literal that matched, other than the file's name or title.
    matched_literal: Option<TermId>,
}

/// Maps a graph to the index of its file in the view.
struct GraphToFile {
    /// The description graphs, sorted. A hash table would cost a CPU cache miss for each triple.
    descriptions: Vec<GraphId>,
    /// The last index found. Scans usually meet files in order, so the next is likely to be near.
    last: Cell<usize>,
    /// The file index for the main graph of each loaded file.
    of_data: FxHashMap<GraphId, usize>,
}

impl GraphToFile {
    fn of(&self, graph: GraphId) -> Option<usize> {
        let near = self.descriptions.iter().enumerate().skip(self.last.get());
        let found = near
            .take(NEIGHBOURS)
            .find(|(_, description)| **description == graph)
            .map(|(number, _)| number);
        let found = found.or_else(|| self.descriptions.binary_search(&graph).ok());
        (found.inspect(|number| self.last.set(*number)))
            .or_else(|| self.of_data.get(&graph).copied())
    }
}

impl<'a> Candidates<'a> {
    pub fn of(view: &'a View) -> Result<Self> {
        let numbered = view.files.iter().enumerate();
        let numbers = GraphToFile {
            descriptions: view.files.iter().map(|file| file.description).collect(),
            last: Cell::new(0),
            of_data: numbered
                .filter_map(|(number, file)| Some((file.data?, number)))
                .collect(),
        };
        let mut files = Self {
            view,
            readable: Rc::new(view.readable.clone().into()),
            union: Rc::new(view.default_graph()),
            kept: Rc::new(RoaringBitmap::from_iter(&numbers.descriptions).into()),
            all: vec![Candidate::default(); view.files.len()],
            numbers,
        };
        view.snapshot.for_each_with_property(
            &files.kept,
            valise::STATUS,
            |subject, _, graph| {
                if let Some(number) = files.numbers.of(graph) {
                    let file = &mut files.all[number];
                    (file.subject, file.is_kept) = (Some(subject), true);
                }
            },
        )?;
        Ok(files)
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|number| self.all[*number].is_kept)
    }

    pub fn keep_only(&mut self, numbers: impl IntoIterator<Item = usize>) {
        let mut is_named = vec![false; self.all.len()];
        numbers
            .into_iter()
            .for_each(|number| is_named[number] = true);
        self.all
            .iter_mut()
            .zip(is_named)
            .for_each(|(file, is_named)| file.is_kept &= is_named);
        let kept = self.kept().map(|number| self.numbers.descriptions[number]);
        self.kept = Rc::new(RoaringBitmap::from_iter(kept).into());
    }

    /// Keeps the files whose description mentions one of these classes.
    pub fn keep_with_class(&mut self, classes: &[NamedNodeRef<'_>]) -> Result<()> {
        let (classes, mut matching) = (self.ids(classes)?, Vec::new());
        self.view
            .snapshot
            .for_each_with_object(&self.kept, classes, |_, graph| {
                matching.extend(self.numbers.of(graph));
                Ok(())
            })?;
        self.keep_only(matching);
        Ok(())
    }

    fn ids(&self, iris: &[NamedNodeRef<'_>]) -> Result<Vec<TermId>> {
        let ids = iris
            .iter()
            .map(|iri| self.view.snapshot.term_id((*iri).into()));
        Ok(ids
            .filter_map(|id| id.transpose())
            .collect::<std::result::Result<_, _>>()?)
    }

    /// Returns each value that a remaining file has for a property, with the file's index. Equal
    /// values are adjacent.
    pub fn values(&self, property: NamedNodeRef<'_>) -> Result<Vec<(TermId, usize)>> {
        let mut values = Vec::new();
        self.view.snapshot.for_each_with_property(
            &self.kept,
            property,
            |subject, value, graph| {
                let number = self.numbers.of(graph);
                let own = number.filter(|number| self.all[*number].subject == Some(subject));
                values.extend(own.map(|number| (value, number)));
            },
        )?;
        // A small set of graphs is scanned one graph at a time, not in value order.
        values.sort_by_key(|(value, _)| *value);
        Ok(values)
    }

    /// Keeps the files that match the query, and scores them. Each phrase may match in a different
    /// part of the file.
    pub fn keep_matching(&mut self, query: &Query) -> Result<()> {
        let (view, snapshot) = (self.view, &self.view.snapshot);
        let (unsearched, names) = (self.ids(&UNSEARCHED)?, self.ids(&NAMES)?);
        let mut matches = Vec::new();
        for (phrase, literals) in query
            .phrases
            .iter()
            .zip(super::literals_by_phrase(view, query)?)
        {
            let bodies = FxHashSet::from_iter(view.texts.bodies(phrase)?);
            let mut scores = vec![0; self.all.len()];
            for (number, file) in view.files.iter().enumerate() {
                if file.body.is_some_and(|key| bodies.contains(&key)) {
                    (scores[number], self.all[number].is_body_hit) = (IN_BODY, true);
                }
            }
            snapshot.for_each_with_object(
                &self.readable,
                literals,
                |[subject, property, literal], graph| {
                    let number = match self.numbers.of(graph) {
                        None => self.numbers.of(snapshot.family_of(graph)?),
                        known => known,
                    };
                    let Some(number) = number else { return Ok(()) };
                    let file = &mut self.all[number];
                    if file.subject == Some(subject) && names.contains(&property) {
                        scores[number] = IN_NAME;
                    } else if view.files[number].description != graph
                        || !unsearched.contains(&property)
                    {
                        scores[number] = IN_LITERAL.max(scores[number]);
                        file.matched_literal.get_or_insert(literal);
                    }
                    Ok(())
                },
            )?;
            self.all
                .iter_mut()
                .zip(&scores)
                .for_each(|(file, score)| file.score += score);
            let having = (0..).zip(scores).filter(|(_, score)| *score > 0);
            matches.push(RoaringTreemap::from_iter(having.map(|(number, _)| number)));
        }
        self.keep_only(
            query
                .combine(&matches)
                .into_iter()
                .map(|number| number as usize),
        );
        Ok(())
    }

    pub fn snippet(&self, number: usize, query: &Query) -> Result<Option<Snippet>> {
        let (file, view) = (&self.all[number], self.view);
        let text = match (
            view.files[number].body.filter(|_| file.is_body_hit),
            file.matched_literal,
        ) {
            (Some(key), _) => view.texts.body(key)?.map(|body| body.text),
            (_, Some(id)) if let Term::Literal(literal) = view.snapshot.term(id)? => {
                Some(literal.value().to_owned())
            }
            _ => None,
        };
        Ok(text.and_then(|text| query.snippet(&text)))
    }
}
