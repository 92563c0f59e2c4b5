//! Finds files by their graphs and bodies, without reading records. A clone is cheap, and later changes leave it alone.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::sync::Arc;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use valise_drive::ResourceId;
use valise_store::quads::GraphId;
use valise_store::text::Key;

use crate::entry::IndexEntry;

/// Graphs that differ only in this many low bits share a chunk.
const CHUNK_BITS: u32 = 9;
const BODY_CHUNKS: Key = 1_021;

/// Files and folders are identified by their description graphs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileTable {
    /// In order of description.
    rows: Chunks<Vec<FileRow>>,
    /// The main graph of each other family, in order, with its description.
    families: Chunks<Vec<(GraphId, GraphId)>>,
    bodies: Chunks<BTreeSet<(Key, GraphId)>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileRow {
    pub id: ResourceId,
    pub description: GraphId,
    pub is_folder: bool,
    /// The main graph of the file's loaded data.
    pub data: Option<GraphId>,
    pub sidecar: Option<[GraphId; 2]>,
    body: Option<NonZero<Key>>,
}

/// A change copies only the chunk that it touches, and only while a clone shares it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Chunks<T>(Arc<BTreeMap<u32, Arc<T>>>);

impl<T: Clone + Default> Chunks<T>
where
    for<'a> &'a T: IntoIterator,
{
    fn get(&self, number: u32) -> Option<&T> {
        self.0.get(&number).map(Arc::as_ref)
    }

    fn change(&mut self, number: u32, change: impl FnOnce(&mut T)) {
        let chunks = Arc::make_mut(&mut self.0);
        let chunk = Arc::make_mut(chunks.entry(number).or_default());
        change(chunk);
        if (&*chunk).into_iter().next().is_none() {
            chunks.remove(&number);
        }
    }
}

impl FileRow {
    pub fn body(&self) -> Option<Key> {
        self.body.map(NonZero::get)
    }
}

impl FileTable {
    pub fn get(&self, description: GraphId) -> Option<&FileRow> {
        let chunk = self.rows.get(description >> CHUNK_BITS)?;
        Some(&chunk[place(chunk, description).ok()?])
    }

    /// Returns the row that has the family with this main graph.
    pub fn of_family(&self, main: GraphId) -> Option<&FileRow> {
        let other = self.families.get(main >> CHUNK_BITS).and_then(|chunk| {
            Some(
                chunk[chunk
                    .binary_search_by_key(&main, |(graph, _)| *graph)
                    .ok()?]
                .1,
            )
        });
        self.get(other.unwrap_or(main))
    }

    /// Returns the descriptions of the files that have a body.
    pub fn with_body(&self, key: Key) -> impl Iterator<Item = GraphId> {
        let chunk = self.bodies.get(body_chunk(key)).into_iter();
        chunk
            .flat_map(move |chunk| chunk.range((key, 0)..=(key, GraphId::MAX)))
            .map(|(_, description)| *description)
    }

    pub fn iter(&self) -> impl Iterator<Item = &FileRow> {
        self.rows.0.values().flat_map(|chunk| chunk.iter())
    }

    /// Returns the rows whose description is among these graphs.
    pub fn among<'a>(&'a self, graphs: &'a RoaringBitmap) -> impl Iterator<Item = &'a FileRow> {
        let mut last = (u32::MAX, None);
        graphs.iter().filter_map(move |graph| {
            if last.0 != graph >> CHUNK_BITS {
                last = (graph >> CHUNK_BITS, self.rows.get(graph >> CHUNK_BITS));
            }
            last.1
                .and_then(|chunk| Some(&chunk[place(chunk, graph).ok()?]))
        })
    }

    pub fn insert(&mut self, id: ResourceId, entry: &IndexEntry) {
        let description = entry.description;
        let row = FileRow {
            id,
            description,
            is_folder: entry.is_folder(),
            data: entry.data.as_ref().map(|data| data.family.main),
            sidecar: entry.sidecar.as_ref().map(|sidecar| sidecar.graphs()),
            body: entry.body.as_ref().and_then(|body| NonZero::new(body.key)),
        };
        self.rows.change(description >> CHUNK_BITS, |chunk| {
            let place = place(chunk, description);
            set(chunk, place, Some(row));
        });
        self.set_families(entry, Some(description));
        if let Some(key) = row.body() {
            self.bodies.change(body_chunk(key), |chunk| {
                _ = chunk.insert((key, description))
            });
        }
    }

    pub fn remove(&mut self, entry: &IndexEntry) {
        let description = entry.description;
        if let Some(key) = self.get(description).and_then(FileRow::body) {
            self.bodies.change(body_chunk(key), |chunk| {
                _ = chunk.remove(&(key, description))
            });
        }
        self.set_families(entry, None);
        self.rows.change(description >> CHUNK_BITS, |chunk| {
            let place = place(chunk, description);
            set(chunk, place, None);
        });
    }

    fn set_families(&mut self, entry: &IndexEntry, description: Option<GraphId>) {
        let data = entry.data.as_ref().map(|data| data.family.main);
        for main in entry.sidecar_graphs().chain(entry.credit).chain(data) {
            self.families.change(main >> CHUNK_BITS, |chunk| {
                let place = chunk.binary_search_by_key(&main, |(graph, _)| *graph);
                set(
                    chunk,
                    place,
                    description.map(|description| (main, description)),
                );
            });
        }
    }
}

fn body_chunk(key: Key) -> u32 {
    (key % BODY_CHUNKS) as u32
}

fn place(chunk: &[FileRow], description: GraphId) -> Result<usize, usize> {
    // In a chunk without gaps, the low bits are the place.
    let guess = description as usize % (1 << CHUNK_BITS);
    match chunk.get(guess) {
        Some(row) if row.description == description => Ok(guess),
        _ => chunk.binary_search_by_key(&description, |row| row.description),
    }
}

/// Replaces, inserts or removes the item at the place that a binary search gave.
fn set<T>(chunk: &mut Vec<T>, place: Result<usize, usize>, item: Option<T>) {
    match (place, item) {
        (Ok(place), Some(item)) => chunk[place] = item,
        (Err(place), Some(item)) => chunk.insert(place, item),
        (Ok(place), None) => drop(chunk.remove(place)),
        (Err(_), None) => {}
    }
    if chunk.len() < chunk.capacity() / 4 {
        chunk.shrink_to_fit();
    }
}
