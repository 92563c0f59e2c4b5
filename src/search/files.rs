//! The readable files, as a search narrows them down.

use std::rc::Rc;

use oxrdf::vocab::rdfs;
use oxrdf::{NamedNodeRef, Term};
use roaring::{RoaringBitmap, RoaringTreemap};
use rustc_hash::FxHashMap;

use super::Result;
use crate::graph::{GraphId, GraphSet, TermId};
use crate::indexer::View;
use crate::text::{Query, Snippet};
use crate::vocab::{dc, sioc, valise};

/// The server's own remarks, which many files share and none holds.
const UNSEARCHED: [NamedNodeRef<'_>; 6] = [
    valise::STATUS,
    valise::MESSAGE,
    valise::ERROR,
    valise::WARNING,
    dc::FORMAT,
    sioc::NAME,
];
const NAMES: [NamedNodeRef<'_>; 2] = [rdfs::LABEL, dc::TITLE];
/// What a phrase adds to a file's score, by where it is.
const IN_NAME: u16 = 4;
const IN_LITERAL: u16 = 2;
const IN_BODY: u16 = 1;

pub struct Files<'a> {
    pub view: &'a View,
    pub readable: Rc<GraphSet>,
    descriptions: Rc<GraphSet>,
    /// In the order of the view's.
    pub all: Vec<File>,
    /// For each description, and each main graph of data.
    numbers: FxHashMap<GraphId, usize>,
}

#[derive(Clone, Default)]
pub struct File {
    /// Its IRI.
    pub subject: Option<TermId>,
    pub is_kept: bool,
    pub score: u16,
    is_body_hit: bool,
    /// A literal that matched, other than its name or title.
    witness: Option<TermId>,
}

impl<'a> Files<'a> {
    pub fn of(view: &'a View) -> Result<Self> {
        let mut numbers = FxHashMap::default();
        numbers.reserve(view.files.len());
        for (number, holding) in view.files.iter().enumerate() {
            numbers.insert(holding.description, number);
            numbers.extend(holding.data.map(|graph| (graph, number)));
        }
        let descriptions = RoaringBitmap::from_iter(view.files.iter().map(|it| it.description));
        let mut files = Self {
            view,
            readable: Rc::new(view.readable.clone().into()),
            descriptions: Rc::new(descriptions.into()),
            all: vec![File::default(); view.files.len()],
            numbers,
        };
        view.snapshot
            .each_use(&files.descriptions, valise::STATUS, |subject, _, graph| {
                let file = &mut files.all[files.numbers[&graph]];
                (file.subject, file.is_kept) = (Some(subject), true);
            })?;
        Ok(files)
    }

    pub fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.all.len()).filter(|it| self.all[*it].is_kept)
    }

    pub fn keep_only(&mut self, numbers: impl IntoIterator<Item = usize>) {
        let mut is_named = vec![false; self.all.len()];
        numbers.into_iter().for_each(|it| is_named[it] = true);
        self.all
            .iter_mut()
            .zip(is_named)
            .for_each(|(file, is_named)| file.is_kept &= is_named);
    }

    /// Those whose description has anything of these classes.
    pub fn keep_holding(&mut self, classes: &[NamedNodeRef<'_>]) -> Result<()> {
        let (classes, mut holding) = (self.ids(classes)?, Vec::new());
        self.view
            .snapshot
            .each_mention(&self.descriptions, classes, |_, graph| {
                holding.push(self.numbers[&graph]);
                Ok(())
            })?;
        self.keep_only(holding);
        Ok(())
    }

    fn ids(&self, iris: &[NamedNodeRef<'_>]) -> Result<Vec<TermId>> {
        let ids = iris
            .iter()
            .map(|it| self.view.snapshot.term_id((*it).into()));
        Ok(ids
            .filter_map(|it| it.transpose())
            .collect::<std::result::Result<_, _>>()?)
    }

    /// Each value that kept files have for a property, with those files.
    pub fn values(&self, property: NamedNodeRef<'_>) -> Result<Vec<(TermId, Vec<usize>)>> {
        let mut values = Vec::<(TermId, Vec<usize>)>::new();
        self.view
            .snapshot
            .each_use(&self.descriptions, property, |subject, value, graph| {
                let number = self.numbers[&graph];
                match values.last_mut() {
                    _ if !self.all[number].is_kept || self.all[number].subject != Some(subject) => {
                    }
                    Some((last, files)) if *last == value => files.push(number),
                    _ => values.push((value, vec![number])),
                }
            })?;
        Ok(values)
    }

    /// Each phrase may lie in another part of the file.
    pub fn keep_matching(&mut self, query: &Query) -> Result<()> {
        let (view, snapshot) = (self.view, &self.view.snapshot);
        let (unsearched, names) = (self.ids(&UNSEARCHED)?, self.ids(&NAMES)?);
        let mut matches = Vec::new();
        for (phrase, literals) in query
            .phrases
            .iter()
            .zip(super::literals_by_phrase(view, query)?)
        {
            let (mut scores, bodies) = (vec![0; self.all.len()], view.texts.bodies(phrase)?);
            for (number, holding) in view.files.iter().enumerate() {
                if holding
                    .body
                    .is_some_and(|it| bodies.binary_search(&it).is_ok())
                {
                    (scores[number], self.all[number].is_body_hit) = (IN_BODY, true);
                }
            }
            snapshot.each_mention(
                &self.readable,
                literals,
                |[subject, property, literal], graph| {
                    let number = match self.numbers.get(&graph) {
                        None => self.numbers.get(&snapshot.family_of(graph)?),
                        known => known,
                    };
                    let Some(&number) = number else { return Ok(()) };
                    let file = &mut self.all[number];
                    if file.subject == Some(subject) && names.contains(&property) {
                        scores[number] = IN_NAME;
                    } else if view.files[number].description != graph
                        || !unsearched.contains(&property)
                    {
                        scores[number] = IN_LITERAL.max(scores[number]);
                        file.witness.get_or_insert(literal);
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
        self.keep_only(query.combine(&matches).into_iter().map(|it| it as usize));
        Ok(())
    }

    pub fn snippet(&self, number: usize, query: &Query) -> Result<Option<Snippet>> {
        let (file, view) = (&self.all[number], self.view);
        let text = match (
            view.files[number].body.filter(|_| file.is_body_hit),
            file.witness,
        ) {
            (Some(key), _) => view.texts.body(key)?.map(|it| it.text),
            (_, Some(id)) if let Term::Literal(it) = view.snapshot.term(id)? => {
                Some(it.value().to_owned())
            }
            _ => None,
        };
        Ok(text.and_then(|it| query.snippet(&it)))
    }
}
