//! An XMP sidecar describes the photo beside it. Its triples are a graph of the photo's own, which only
//! those who may read both files see. The photo's values that it replaces are in another, which only the
//! photo's other readers see.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use valise_drive::{DrivePath, Position, Reader, Resource, ResourceId};
use valise_extractors::geometry;
use valise_extractors::vocab::valise;
use valise_rdf::terms::Triples;
use valise_rdf::vocab::schema;
use valise_store::quads::GraphId;

use crate::IndexerError;
use crate::job::JobContext;
use crate::source::{Source, TripleReceiver};

pub const MEDIA_TYPE: &str = "application/x-xmp";
/// The extensions of the files that may have one, in lower or in upper case.
const DESCRIBED: &str = "arw avi avif bmp cr2 cr3 dng gif heic heif jp2 jpeg jpg mkv mov mp4 nef orf pef png psd raf rw2 tif tiff webp";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sidecar {
    pub graph: GraphId,
    /// The graph of the photo's own values for the same properties.
    pub replaced: GraphId,
    /// The sidecar's row and the position of its last change, which covers a change of its root.
    pub version: (ResourceId, Position),
    pub root: ResourceId,
}

/// The triples for the two graphs of a [`Sidecar`].
#[derive(Default)]
pub struct SidecarTriples {
    pub added: Triples,
    pub replaced: Triples,
}

impl Sidecar {
    pub fn graphs(&self) -> [GraphId; 2] {
        [self.graph, self.replaced]
    }
}

impl SidecarTriples {
    /// Takes from a photo's triples those that the sidecar replaces.
    pub fn replacing(added: Triples, own: &mut Triples) -> Self {
        let (mut kept, mut replaced) = (Triples::default(), Triples::default());
        let properties = FxHashSet::from_iter(
            added
                .decoded()
                .map(|triple| (triple.subject, triple.predicate)),
        );
        for triple in own.decoded() {
            let is_replaced =
                properties.contains(&(triple.subject.clone(), triple.predicate.clone()));
            Triples::push(
                if is_replaced {
                    &mut replaced
                } else {
                    &mut kept
                },
                triple.as_ref(),
            );
        }
        *own = kept;
        Self { added, replaced }
    }
}

pub fn is_sidecar(path: &DrivePath) -> bool {
    path.name().ends_with(".xmp") || path.name().ends_with(".XMP")
}

fn extensions() -> impl Iterator<Item = String> {
    DESCRIBED
        .split(' ')
        .flat_map(|extension| [extension.to_owned(), extension.to_uppercase()])
}

fn beside(path: &DrivePath, names: impl IntoIterator<Item = String>) -> Vec<DrivePath> {
    let folder = path.parent().unwrap_or_default();
    names
        .into_iter()
        .filter_map(|name| Some(folder.child(&name).ok()?.path))
        .collect()
}

/// Returns where a file's sidecar may lie. The first that exists counts.
pub fn places_for(photo: &DrivePath) -> Vec<DrivePath> {
    let is_described = |extension: &str| {
        let is_one_case =
            !extension.contains(char::is_lowercase) || !extension.contains(char::is_uppercase);
        is_one_case
            && DESCRIBED
                .split(' ')
                .any(|known| known.eq_ignore_ascii_case(extension))
    };
    match photo.name().rsplit_once('.') {
        Some((stem, extension)) if is_described(extension) => beside(
            photo,
            [photo.name(), stem]
                .into_iter()
                .flat_map(|start| [format!("{start}.xmp"), format!("{start}.XMP")]),
        ),
        _ => Vec::new(),
    }
}

/// Returns the paths of the files that a sidecar may describe.
pub fn described_by(sidecar: &DrivePath) -> Vec<DrivePath> {
    let (start, _) = sidecar.name().rsplit_once('.').unwrap_or_default();
    beside(
        sidecar,
        extensions()
            .map(|extension| format!("{start}.{extension}"))
            .chain([start.to_owned()]),
    )
}

pub fn find(reader: &Reader<'_>, photo: &Resource) -> valise_drive::Result<Option<Resource>> {
    for path in places_for(&photo.path)
        .iter()
        .filter(|_| !photo.is_folder())
    {
        if let Some(file) = reader
            .find(path)?
            .filter(|file| !file.is_folder() && !file.scratch)
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

impl TripleReceiver for Triples {
    type Error = IndexerError;

    fn push(&mut self, triples: Triples, _: f64) -> Result<(), IndexerError> {
        self.append(&triples);
        Ok(())
    }

    fn discard(&mut self) {
        *self = Self::default();
    }
}

impl JobContext<'_> {
    /// Returns what a sidecar says of this file.
    pub fn read_sidecar(&self, file: &Resource) -> Result<(Sidecar, Triples), IndexerError> {
        let (mut all, mut triples) = (Triples::default(), Triples::default());
        if let Some(content) = &file.content {
            let mut source =
                Source::new(&self.indexer.pipeline, &file.path, content, <_>::default())?;
            source.iri.clone_from(&self.iri);
            let (outcome, _) = source.extract(self.job.recipe.common, None, &mut all)?;
            // These two are about the sidecar itself.
            let is_about_photo = |triple: &oxrdf::Triple| {
                [self.iri.clone(), geometry::node(self.iri.as_ref())]
                    .map(Into::into)
                    .contains(&triple.subject)
                    && ![schema::DATE_MODIFIED, valise::GENERATOR]
                        .contains(&triple.predicate.as_ref())
            };
            for triple in all
                .decoded()
                .filter(|triple| outcome.media_type == MEDIA_TYPE && is_about_photo(triple))
            {
                Triples::push(&mut triples, triple.as_ref());
            }
        }
        let sidecar = Sidecar {
            graph: self.indexer.index.new_graph(),
            replaced: self.indexer.index.new_graph(),
            version: (file.id, file.position),
            root: file.root,
        };
        Ok((
            sidecar,
            self.published.remove_overridden(self.iri.as_ref(), triples),
        ))
    }
}
