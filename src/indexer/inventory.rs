//! The few bytes that are kept in memory for each index entry: enough to find its resource from a
//! graph, and to search without reading records.

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use valise_drive::{DrivePath, ResourceId};
use valise_rdf::outcome::Status;
use valise_store::quads::GraphId;

use crate::entry::IndexEntry;
use crate::file_table::FileTable;

/// Entries are identified by their description graphs.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory {
    pub files: FileTable,
    /// The entries that are not folders.
    pub of_files: RoaringBitmap,
    /// The entries whose description is listed under a name that the file chose.
    renamed: FxHashMap<DrivePath, Vec<GraphId>>,
    pub failed: RoaringBitmap,
    pub awaiting_ocr: RoaringBitmap,
    /// The entries that each start makes again: they were interrupted, or rest on other files.
    pub unsettled: RoaringBitmap,
    pub len: u64,
    pub triples: u64,
}

impl Inventory {
    pub fn add(&mut self, id: ResourceId, entry: &IndexEntry) {
        let description = entry.description;
        self.files.insert(id, entry);
        self.of_files
            .extend((!entry.is_folder()).then_some(description));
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
        self.files.remove(entry);
        if let Some(descriptions) = self.renamed.get_mut(&entry.path) {
            descriptions.retain(|description| *description != entry.description);
            if descriptions.is_empty() {
                self.renamed.remove(&entry.path);
            }
        }
        for set in [
            &mut self.of_files,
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
        Some(self.files.of_family(main)?.id)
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
