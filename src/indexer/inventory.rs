//! The few bytes that are kept in memory for each index entry: enough to find its resource from a
//! graph, and to search without reading records.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use valise_drive::{DrivePath, ResourceId};
use valise_rdf::outcome::Status;
use valise_store::quads::GraphId;
use valise_store::text::Key;

use crate::entry::IndexEntry;

/// Description graphs that differ only in this many low bits share a chunk.
const CHUNK_BITS: u32 = 9;

/// Entries are identified by their description graphs.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    pub files: FileTable,
    /// The description for the main graph of each entry's other families.
    descriptions: FxHashMap<GraphId, GraphId>,
    /// The entries whose description is listed under a name that the file chose.
    renamed: FxHashMap<DrivePath, Vec<GraphId>>,
    pub failed: RoaringBitmap,
    pub awaiting_ocr: RoaringBitmap,
    /// The entries that each start makes again: they were interrupted, or rest on other files.
    pub unsettled: RoaringBitmap,
    pub len: u64,
    pub triples: u64,
}

/// The files and folders, in order of description. A clone is cheap, and later changes leave it alone.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FileTable(BTreeMap<u32, Arc<Vec<FileRow>>>);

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

impl FileRow {
    pub fn body(&self) -> Option<Key> {
        self.body.map(NonZero::get)
    }
}

impl FileTable {
    pub fn get(&self, description: GraphId) -> Option<&FileRow> {
        let chunk = self.0.get(&(description >> CHUNK_BITS))?;
        Some(&chunk[place(chunk, description).ok()?])
    }

    pub fn iter(&self) -> impl Iterator<Item = &FileRow> {
        self.0.values().flat_map(|chunk| chunk.iter())
    }

    /// Returns the rows whose description is among these graphs.
    pub fn among<'a>(&'a self, graphs: &'a RoaringBitmap) -> impl Iterator<Item = &'a FileRow> {
        self.0.iter().flat_map(|(number, chunk)| {
            let first = number << CHUNK_BITS;
            let graphs = graphs.range(first..first + (1 << CHUNK_BITS));
            graphs.filter_map(|graph| Some(&chunk[place(chunk, graph).ok()?]))
        })
    }

    fn insert(&mut self, row: FileRow) {
        let chunk = Arc::make_mut(self.0.entry(row.description >> CHUNK_BITS).or_default());
        match place(chunk, row.description) {
            Ok(place) => chunk[place] = row,
            Err(place) => chunk.insert(place, row),
        }
    }

    fn remove(&mut self, description: GraphId) {
        let number = description >> CHUNK_BITS;
        let Some(chunk) = self.0.get_mut(&number).map(Arc::make_mut) else {
            return;
        };
        if let Ok(place) = place(chunk, description) {
            chunk.remove(place);
        }
        match chunk.len() {
            0 => drop(self.0.remove(&number)),
            len if len < chunk.capacity() / 4 => chunk.shrink_to_fit(),
            _ => {}
        }
    }
}

fn place(chunk: &[FileRow], description: GraphId) -> Result<usize, usize> {
    // In a chunk without gaps, the low bits are the place.
    let guess = description as usize % (1 << CHUNK_BITS);
    match chunk.get(guess) {
        Some(row) if row.description == description => Ok(guess),
        _ => chunk.binary_search_by_key(&description, |row| row.description),
    }
}

impl Inventory {
    pub fn add(&mut self, id: ResourceId, entry: &IndexEntry) {
        let description = entry.description;
        self.files.insert(FileRow {
            id,
            description,
            is_folder: entry.is_folder(),
            data: entry.data.as_ref().map(|data| data.family.main),
            sidecar: entry.sidecar.as_ref().map(|sidecar| sidecar.graphs()),
            body: entry.body.as_ref().and_then(|body| NonZero::new(body.key)),
        });
        self.descriptions
            .extend(other_families(entry).map(|main| (main, description)));
        if entry.has_custom_name && entry.data.is_none() {
            self.renamed
                .entry(entry.path.clone())
                .or_default()
                .push(description);
        }
        let has_failed = entry
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.status == Status::Failed);
        let is_unsettled = entry.was_interrupted() || !entry.contexts().is_empty();
        self.failed.extend(has_failed.then_some(description));
        self.awaiting_ocr
            .extend(entry.awaits_ocr.is_some().then_some(description));
        self.unsettled.extend(is_unsettled.then_some(description));
        self.len += 1;
        self.triples += entry.triples;
    }

    pub fn remove(&mut self, entry: &IndexEntry) {
        self.files.remove(entry.description);
        other_families(entry).for_each(|main| _ = self.descriptions.remove(&main));
        if let Some(descriptions) = self.renamed.get_mut(&entry.path) {
            descriptions.retain(|description| *description != entry.description);
            if descriptions.is_empty() {
                self.renamed.remove(&entry.path);
            }
        }
        for set in [
            &mut self.failed,
            &mut self.awaiting_ocr,
            &mut self.unsettled,
        ] {
            set.remove(entry.description);
        }
        self.len -= 1;
        self.triples -= entry.triples;
    }

    pub fn has(&self, entry: &IndexEntry) -> bool {
        self.files.get(entry.description).is_some()
    }

    /// Returns the resource that has the family with this main graph.
    pub fn owner_of(&self, main: GraphId) -> Option<ResourceId> {
        Some(
            self.files
                .get(*self.descriptions.get(&main).unwrap_or(&main))?
                .id,
        )
    }

    pub fn ids(&self, descriptions: &RoaringBitmap) -> Vec<ResourceId> {
        descriptions
            .iter()
            .filter_map(|graph| self.owner_of(graph))
            .collect()
    }

    /// Returns the resources that were indexed at a path, under a graph name of their choice.
    pub fn renamed_at(&self, path: &DrivePath) -> impl Iterator<Item = ResourceId> {
        self.renamed
            .get(path)
            .into_iter()
            .flatten()
            .filter_map(|graph| self.owner_of(*graph))
    }
}

fn other_families(entry: &IndexEntry) -> impl Iterator<Item = GraphId> {
    let data = entry.data.as_ref().map(|data| data.family.main);
    entry.sidecar_graphs().chain(entry.credit).chain(data)
}
