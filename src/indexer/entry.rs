//! What the index holds for one resource, and the fingerprints that tell whether it is current.

use std::hash::{Hash, Hasher};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use valise_drive::{Resource, ResourceId};
use valise_ingest::address::BaseUrl;
use valise_rdf::outcome::Outcome;
use valise_store::quads::{Family, GraphId, Snapshot};

use crate::IndexerError;
use crate::bodies::BodySource;

/// Commits together with the graphs that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexEntry {
    /// Of the catalog's row, as it was read.
    pub stamp: Fingerprint,
    /// Of the programs and limits with which it was read.
    pub recipe: Fingerprint,
    /// `None` until its content has been read once.
    pub iri: Option<Fingerprint>,
    /// With what was extracted, unless there is `data`.
    pub description: GraphId,
    /// Names its creator, if that is not its owner. It is kept apart from visitors.
    pub credit: Option<GraphId>,
    /// Whether its content speaks of a tag, or of another home than its own.
    pub has_foreign_subjects: bool,
    /// Whether its content is listed under a name that its properties give.
    pub has_custom_name: bool,
    /// For RDF in a sink.
    pub data: Option<SinkData>,
    /// `None` for a folder.
    pub outcome: Option<Outcome>,
    /// Of the extraction, if that gave no triples.
    pub empty_extraction: Option<Fingerprint>,
    /// If it has running text.
    pub body: Option<BodySource>,
    /// How many its content gave.
    pub triples: u64,
    /// While a large file loads, the stamp of the row that `description` and `outcome` tell of.
    /// `data` is then still the earlier content's, and `stamp` matches no row.
    pub pending: Option<Fingerprint>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SinkData {
    pub family: Family,
    /// Of the content and its syntax.
    pub source: Fingerprint,
    /// Whether its IRIs may depend on where the file is.
    pub uses_base: bool,
}

impl IndexEntry {
    pub fn read(snapshot: &Snapshot, id: ResourceId) -> Result<Option<Self>, IndexerError> {
        Ok(snapshot.record(id)?.map(postcard::from_bytes).transpose()?)
    }

    /// Reading it came to no verdict, so the next start tries again.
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
        self.credit.into_iter().chain([self.description]).collect()
    }

    /// Those that hold what its content gave.
    pub fn content_graphs(&self) -> RoaringBitmap {
        (self.data.as_ref()).map_or_else(|| [self.description].into(), |data| data.family.graphs())
    }

    /// Those that are not listed under its own IRI.
    pub fn custom_named_graphs(&self) -> RoaringBitmap {
        match &self.data {
            Some(data) if self.has_custom_name => data.family.graphs(),
            Some(data) => data.family.named.clone(),
            None if self.has_custom_name => self.description_graphs(),
            None => RoaringBitmap::new(),
        }
    }

    /// Whether its outcome, be it only "pending", is that of the row with this stamp.
    pub fn describes(&self, stamp: Fingerprint) -> bool {
        self.pending.unwrap_or(self.stamp) == stamp
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = Blake3(blake3::Hasher::new());
        value.hash(&mut hasher);
        Self(u128::from_le_bytes(
            hasher.0.finalize().as_bytes().as_chunks().0[0],
        ))
    }

    /// Of all in a row that its graphs depend on. Permissions are not among that.
    pub fn stamp(resource: &Resource, base: &BaseUrl) -> Self {
        let Resource {
            path,
            content,
            creator,
            created,
            modified,
            tags,
            annotated,
            stored,
            ..
        } = resource;
        Self::of((
            base.as_str(),
            path,
            content,
            creator,
            created,
            modified,
            tags,
            annotated,
            // Uploading the same bytes again may have mended a damaged blob.
            stored,
        ))
    }

    pub fn to_u64(self) -> u64 {
        self.0 as u64
    }

    pub fn to_hex(self) -> String {
        format!("{:032x}", self.0)
    }
}

struct Blake3(blake3::Hasher);

impl Hasher for Blake3 {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(self.0.finalize().as_bytes().as_chunks().0[0])
    }
}
