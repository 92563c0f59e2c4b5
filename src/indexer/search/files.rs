//! The candidates of a search: the readable files, narrowed down by each condition in turn.

use std::cell::Cell;
use std::rc::Rc;

use oxrdf::NamedNodeRef;
use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use valise_rdf::vocab::valise;
use valise_store::quads::{GraphId, GraphSet, IndexError, TermId};
use valise_store::text::Key;

use super::Result;
use crate::View;
use crate::file_table::FileRow;

const NEIGHBOURS: usize = 16;

pub struct Candidates<'a> {
    pub view: &'a View,
    pub readable: Rc<GraphSet>,
    /// The default graph, for looking up statements from any file.
    pub union: Rc<GraphSet>,
    /// The description graphs of the remaining candidates.
    kept: Rc<GraphSet>,
    /// The files that the search began with, sorted by description graph.
    pub files: Vec<IndexedFile>,
    /// One entry for each of `files`, in the same order.
    pub all: Vec<Candidate>,
    numbers: GraphToFile,
}

/// A file's readable graphs in the quad index, and its key in the full-text index.
pub struct IndexedFile {
    pub description: GraphId,
    /// The main graph of the file's loaded data.
    pub data: Option<GraphId>,
    pub sidecar: Option<GraphId>,
    pub body: Option<Key>,
}

impl IndexedFile {
    /// Returns the readable files, in order of description graph.
    pub fn all(view: &View) -> impl Iterator<Item = Self> {
        Self::among(view, &view.readable)
    }

    /// Returns the files whose descriptions are among these readable graphs.
    pub fn among<'a>(view: &'a View, graphs: &'a RoaringBitmap) -> impl Iterator<Item = Self> {
        let of_row = |row: &FileRow| Self {
            description: row.description,
            data: row.data,
            sidecar: row
                .sidecar
                .into_iter()
                .flatten()
                .find(|graph| view.readable.contains(*graph)),
            body: row.body(),
        };
        view.files
            .among(graphs)
            .filter(|row| !row.is_folder)
            .map(of_row)
    }

    pub fn descriptions(&self) -> impl Iterator<Item = GraphId> + use<> {
        self.sidecar.into_iter().chain([self.description])
    }
}

#[derive(Clone, Default)]
pub struct Candidate {
    /// The file's IRI.
    pub subject: Option<TermId>,
    pub is_kept: bool,
    pub score: f32,
    pub is_body_hit: bool,
    /// A literal that matched, other than the file's name or title.
    pub matched_literal: Option<TermId>,
}

/// Maps a graph to the index of its file.
struct GraphToFile {
    /// The description graphs, sorted. A hash table would cost a CPU cache miss for each triple.
    descriptions: Vec<GraphId>,
    /// The last index found. Scans usually meet files in order, so the next is likely to be near.
    last: Cell<usize>,
    /// The file index for the main graph of each loaded file, and for each graph from a sidecar.
    others: FxHashMap<GraphId, usize>,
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
            .or_else(|| self.others.get(&graph).copied())
    }
}

impl<'a> Candidates<'a> {
    pub fn of(view: &'a View, files: impl IntoIterator<Item = IndexedFile>) -> Result<Self> {
        let files = Vec::from_iter(files);
        let numbered = files.iter().enumerate();
        let numbers = GraphToFile {
            descriptions: files.iter().map(|file| file.description).collect(),
            last: Cell::new(0),
            others: numbered
                .flat_map(|(number, file)| {
                    file.data
                        .into_iter()
                        .chain(file.sidecar)
                        .map(move |graph| (graph, number))
                })
                .collect(),
        };
        let mut files = Self {
            view,
            readable: Rc::new(view.readable.clone().into()),
            union: Rc::new(view.default_graph()),
            kept: Rc::new(
                RoaringBitmap::from_iter(files.iter().flat_map(IndexedFile::descriptions)).into(),
            ),
            all: vec![Candidate::default(); files.len()],
            files,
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
        let kept = self
            .kept()
            .flat_map(|number| self.files[number].descriptions());
        self.kept = Rc::new(RoaringBitmap::from_iter(kept).into());
    }

    /// Returns the index of the file that a graph belongs to, unless that is a folder's graph.
    pub fn number_of(&self, graph: GraphId) -> std::result::Result<Option<usize>, IndexError> {
        Ok(match self.numbers.of(graph) {
            None => self.numbers.of(self.view.snapshot.family_of(graph)?),
            known => known,
        })
    }

    pub fn ids(&self, iris: &[NamedNodeRef<'_>]) -> Result<Vec<TermId>> {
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
}
