//! The readable files, as a search narrows them down.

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
const NEIGHBOURS: usize = 16;

pub struct Files<'a> {
    pub view: &'a View,
    readable: Rc<GraphSet>,
    /// For what is said of a thing, in whichever file.
    pub union: Rc<GraphSet>,
    /// The descriptions of those that are kept.
    kept: Rc<GraphSet>,
    /// In the order of the view's.
    pub all: Vec<File>,
    numbers: Numbers,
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

/// Finds a file's place in the view by one of its graphs.
struct Numbers {
    /// They rise. A hash table would cost a miss of the processor's cache for each triple.
    descriptions: Vec<GraphId>,
    /// Scans mostly meet files in this order too.
    last: Cell<usize>,
    /// For each main graph of data.
    of_data: FxHashMap<GraphId, usize>,
}

impl Numbers {
    fn of(&self, graph: GraphId) -> Option<usize> {
        let near = self.descriptions.iter().enumerate().skip(self.last.get());
        let found = near
            .take(NEIGHBOURS)
            .find(|it| *it.1 == graph)
            .map(|it| it.0);
        let found = found.or_else(|| self.descriptions.binary_search(&graph).ok());
        (found.inspect(|it| self.last.set(*it))).or_else(|| self.of_data.get(&graph).copied())
    }
}

impl<'a> Files<'a> {
    pub fn of(view: &'a View) -> Result<Self> {
        let numbered = view.files.iter().enumerate();
        let numbers = Numbers {
            descriptions: view.files.iter().map(|it| it.description).collect(),
            last: Cell::new(0),
            of_data: numbered
                .filter_map(|(number, it)| Some((it.data?, number)))
                .collect(),
        };
        let mut files = Self {
            view,
            readable: Rc::new(view.readable.clone().into()),
            union: Rc::new(view.default_graph()),
            kept: Rc::new(RoaringBitmap::from_iter(&numbers.descriptions).into()),
            all: vec![File::default(); view.files.len()],
            numbers,
        };
        view.snapshot
            .each_use(&files.kept, valise::STATUS, |subject, _, graph| {
                if let Some(number) = files.numbers.of(graph) {
                    let file = &mut files.all[number];
                    (file.subject, file.is_kept) = (Some(subject), true);
                }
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
        let kept = self.kept().map(|it| self.numbers.descriptions[it]);
        self.kept = Rc::new(RoaringBitmap::from_iter(kept).into());
    }

    /// Those whose description has anything of these classes.
    pub fn keep_holding(&mut self, classes: &[NamedNodeRef<'_>]) -> Result<()> {
        let (classes, mut holding) = (self.ids(classes)?, Vec::new());
        self.view
            .snapshot
            .each_mention(&self.kept, classes, |_, graph| {
                holding.extend(self.numbers.of(graph));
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

    /// Each value that a kept file has for a property, with that file. Equal values come together.
    pub fn values(&self, property: NamedNodeRef<'_>) -> Result<Vec<(TermId, usize)>> {
        let mut values = Vec::new();
        self.view
            .snapshot
            .each_use(&self.kept, property, |subject, value, graph| {
                let number = self.numbers.of(graph);
                let own = number.filter(|it| self.all[*it].subject == Some(subject));
                values.extend(own.map(|number| (value, number)));
            })?;
        // A few graphs are read one by one, and not in the order of values.
        values.sort_by_key(|it| it.0);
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
            let bodies = FxHashSet::from_iter(view.texts.bodies(phrase)?);
            let mut scores = vec![0; self.all.len()];
            for (number, holding) in view.files.iter().enumerate() {
                if holding.body.is_some_and(|it| bodies.contains(&it)) {
                    (scores[number], self.all[number].is_body_hit) = (IN_BODY, true);
                }
            }
            snapshot.each_mention(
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
