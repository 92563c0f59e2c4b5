//! The index's record of one resource, and the fingerprints that show whether it is current.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use valise_drive::{BlobId, DrivePath, Resource, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_rdf::outcome::Outcome;
use valise_store::quads::{GraphFamily, GraphId, Snapshot};

use crate::IndexerError;
use crate::bodies::BodySource;
use crate::contexts::DriveContext;
use crate::sidecars::Sidecar;

/// The record of one resource. It is committed in the same transaction as the graphs it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexEntry {
    /// The fingerprint of the catalog row that was indexed.
    pub stamp: Fingerprint,
    pub path: DrivePath,
    /// The permission root at the time. Sharing changes it, and leaves the entry as it is.
    pub root: ResourceId,
    /// The fingerprints of the recipe's common part, and of the extractors that had a say.
    pub recipe: Fingerprint,
    pub readers: Fingerprint,
    /// The media type by which the extractors were chosen, unless the file was fetched.
    pub named_type: Option<String>,
    /// The fingerprint of the resource's IRI, or `None` until its content has been read once.
    pub iri: Option<Fingerprint>,
    /// The graph that describes the resource. It also holds the extracted triples, unless `data` is
    /// set.
    pub description: GraphId,
    /// The graph that names the creator, if that is not the owner. It is separate so that it can be
    /// hidden from anonymous visitors.
    pub credit: Option<GraphId>,
    /// Whether the content has a subject or an object that is a tag or lies in another user's home.
    pub has_foreign_iris: bool,
    /// Whether the content is listed under a graph name that the file's properties set.
    pub has_custom_name: bool,
    /// The loaded graphs, for RDF in a sink and for fetched files.
    pub data: Option<SinkData>,
    /// The result of reading the content, or `None` for a folder.
    pub outcome: Option<Outcome>,
    /// The extraction's fingerprint, kept when it produced no triples.
    pub empty_extraction: Option<Fingerprint>,
    /// The source of the file's body, if it has running text.
    pub body: Option<BodySource>,
    /// The blob, while it waits for OCR.
    pub awaits_ocr: Option<BlobId>,
    pub sidecar: Option<Sidecar>,
    /// The number of triples that the content produced.
    pub triples: u64,
    /// While a large file loads, the stamp of the row that `description` and `outcome` describe.
    /// `data` then still belongs to the previous content, and `stamp` matches no row.
    pub pending: Option<Fingerprint>,
}

/// The graphs that a file loaded as data, and what they were loaded from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkData {
    pub family: GraphFamily,
    /// The fingerprints of the content's version, and of how it was parsed.
    pub version: Fingerprint,
    pub method: Fingerprint,
    /// The fingerprint of all in the row that `method` depends on.
    pub setting: Fingerprint,
    /// Whether the graphs were changed in place since they were loaded.
    pub is_patched: bool,
    /// The JSON-LD contexts on the drive that the load looked for.
    pub contexts: Vec<DriveContext>,
    /// Whether the IRIs in the data may depend on the file's path.
    pub uses_base: bool,
}

impl SinkData {
    /// Returns data that no later job will reuse.
    pub fn of(family: GraphFamily) -> Self {
        Self {
            family,
            version: <_>::default(),
            method: <_>::default(),
            setting: <_>::default(),
            is_patched: false,
            contexts: Vec::new(),
            uses_base: true,
        }
    }
}

impl IndexEntry {
    pub fn is_folder(&self) -> bool {
        self.outcome.is_none()
    }

    pub fn contexts(&self) -> &[DriveContext] {
        self.data.as_ref().map_or(&[], |data| &data.contexts)
    }

    /// Returns whether it is a data file whose graphs lack some of its statements.
    pub fn is_incomplete(&self) -> bool {
        self.data.is_some() && self.outcome.as_ref().is_some_and(Outcome::is_incomplete)
    }

    pub fn read(snapshot: &Snapshot, id: ResourceId) -> Result<Option<Self>, IndexerError> {
        Ok(snapshot.record(id)?.map(postcard::from_bytes).transpose()?)
    }

    /// Returns whether reading was interrupted, in which case the next start tries again.
    pub fn was_interrupted(&self) -> bool {
        self.outcome
            .as_ref()
            .is_some_and(|outcome| outcome.interrupted)
    }

    pub fn graphs(&self) -> RoaringBitmap {
        let mut graphs =
            (self.data.as_ref()).map_or_else(<_>::default, |data| data.family.graphs());
        graphs |= self.description_graphs();
        graphs
    }

    pub fn description_graphs(&self) -> RoaringBitmap {
        self.sidecar_graphs()
            .chain(self.credit)
            .chain([self.description])
            .collect()
    }

    pub fn sidecar_graphs(&self) -> impl Iterator<Item = GraphId> {
        self.sidecar.iter().flat_map(Sidecar::graphs)
    }

    /// Returns the graphs that hold the triples from the content.
    pub fn content_graphs(&self) -> RoaringBitmap {
        (self.data.as_ref()).map_or_else(|| [self.description].into(), |data| data.family.graphs())
    }

    /// Returns the graphs that are listed under a name other than the resource's IRI.
    pub fn custom_named_graphs(&self) -> RoaringBitmap {
        match &self.data {
            Some(data) if self.has_custom_name => data.family.graphs(),
            Some(data) => data.family.named.clone(),
            None if self.has_custom_name => self.description_graphs(),
            None => RoaringBitmap::new(),
        }
    }

    /// Returns whether the outcome, even a pending one, belongs to the row with this stamp.
    pub fn describes(&self, stamp: Fingerprint) -> bool {
        self.pending.unwrap_or(self.stamp) == stamp
    }
}

/// A 128-bit BLAKE3 hash of a value in postcard's format, which is the same on every machine and in
/// every release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(value: impl Serialize) -> Self {
        let bytes = postcard::to_stdvec(&value).expect("it has no sequence of unknown length");
        Self(u128::from_le_bytes(
            blake3::hash(&bytes).as_bytes().as_chunks().0[0],
        ))
    }

    /// Fingerprints every field of a row that its graphs depend on. Permissions are not included.
    pub fn stamp(resource: &Resource, base: &BaseUrl) -> Self {
        let Resource {
            path,
            content,
            creator,
            created,
            modified,
            tags,
            properties_position,
            stored,
            ..
        } = resource;
        Self::of((
            base.as_str(),
            path,
            content
                .as_ref()
                .map(|content| (content.identity(), content.patches)),
            creator,
            created,
            modified,
            tags,
            properties_position,
            // Uploading the same bytes again may have repaired a damaged blob.
            stored,
        ))
    }

    /// Fingerprints the fields of a row that decide how its content is read.
    pub fn setting(resource: &Resource, base: &BaseUrl) -> Self {
        let declared_type = resource
            .content
            .as_ref()
            .map(|content| &content.declared_type);
        Self::of((
            base.as_str(),
            &resource.path,
            declared_type,
            resource.properties_position,
        ))
    }

    pub fn to_u64(self) -> u64 {
        self.0 as u64
    }

    pub fn to_hex(self) -> String {
        format!("{:032x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored fingerprints decide what is read again, so no upgrade of Rust or a crate may change them.
    #[test]
    fn a_fingerprint_is_the_hash_of_known_bytes() {
        let hash = blake3::hash(b"\x01a\xac\x02\x01\x01\x00");
        let expected = u128::from_le_bytes(hash.as_bytes().as_chunks().0[0]);
        assert_eq!(
            Fingerprint::of(("a", 300_u64, Some(true), None::<u8>)),
            Fingerprint(expected)
        );
    }
}
