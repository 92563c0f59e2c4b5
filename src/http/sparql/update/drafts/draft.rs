//! The pending new content of one file that a request changes.

use std::io;

use oxrdf::{GraphName, NamedNode};
use oxrdfio::RdfFormat;
use roaring::RoaringBitmap;
use tempfile::SpooledTempFile;
use valise_drive::{DriveError, DrivePath, Location, Resource, WriteAction};
use valise_ingest::sink::{Changes, SinkOptions, Syntax};
use valise_ingest::worker::frames;
use valise_rdf::terms::{Triples, relabel};
use valise_store::quads::{GraphFamily, GraphId, Overlay};

use super::target;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate::snapshot::QuerySnapshot;

const SPOOL_IN_MEMORY: usize = 64 << 10;

pub struct Draft {
    pub location: Location,
    /// The missing parent folder, which must be created first.
    pub folder: Option<Location>,
    pub iri: NamedNode,
    pub present: Option<Resource>,
    pub options: SinkOptions,
    pub syntax: Syntax,
    pub format: RdfFormat,
    /// Whether the content is a zip archive, whatever its name says.
    pub is_archive: bool,
    pub main: GraphId,
    /// All the file's graphs, including `main` and those that exist only in the overlay.
    pub graphs: RoaringBitmap,
    pub label_prefix: String,
    /// Set if the index lacks some of the file's content, which writing the file would lose.
    pub incomplete: Option<HttpError>,
    /// Appended triples, which may be too many for the overlay.
    pub spool: Option<SpooledTempFile>,
    /// Whether the file must be written whole, even if the overlay has no change to it.
    pub is_rewritten: bool,
    /// Whether nothing of the old content remains.
    pub is_replaced: bool,
    /// Whether the file is deleted if it ends up empty.
    pub is_dropped: bool,
    /// Whether the request inserted under a name that does not show who can read it.
    pub tells_readers: bool,
}

impl Draft {
    /// Returns `None` if the snapshot lacks the file's last change, and a later one would not.
    pub fn open(
        path: &DrivePath,
        snapshot: &QuerySnapshot<'_>,
        overlay: &mut Overlay<'_>,
    ) -> Result<Option<Self>> {
        let ctx = snapshot.ctx;
        let state = &ctx.state;
        let iri = state.base.iri_of_path(path, false);
        let location = path.parent().unwrap_or_default().child(path.name())?;
        let folder = check_writable(ctx, &location, &iri)?;
        let (present, options) = state.drive.read(|reader| {
            let present = reader
                .find(path)?
                .map(|_| reader.readable(&ctx.caller, path));
            Ok((present.transpose()?, SinkOptions::of(path, reader)?))
        })?;
        let syntax = syntax_of(ctx, &location, present.as_ref())?;
        let why_not = match syntax {
            Some(Syntax::Json) => "JSON-LD can be written only if its name ends in .jsonld",
            _ => "it is not RDF",
        };
        let syntax = syntax.filter(|syntax| syntax.format().is_some());
        let mut syntax = syntax.ok_or_else(|| target::not_writable(iri.as_str(), why_not))?;

        let loaded = present
            .as_ref()
            .map(|file| state.indexer.loaded_with_patches(&snapshot.view, file));
        let (loaded, lacking) = loaded.transpose()?.map(Option::unzip).unzip();
        let is_behind = |file: &Resource| {
            file.position > snapshot.view.lag.asked_at || !snapshot.was_taken_for(path)
        };
        let incomplete = match &loaded {
            Some(None) if present.as_ref().is_some_and(is_behind) => return Ok(None),
            Some(None) => Some(format!("{iri} is not loaded as RDF; replace it first")),
            Some(Some(loaded)) if loaded.outcome.is_incomplete() => {
                let cause = loaded.outcome.message.as_deref().unwrap_or_default();
                Some(format!(
                    "{iri} did not load completely ({cause}); fix or replace it first"
                ))
            }
            Some(Some(loaded)) if loaded.outcome.skipped > 0 => Some(format!(
                "{iri} holds more than was loaded ({}); fix or replace it first",
                loaded.outcome.warnings.join("; ")
            )),
            _ => None,
        };
        let loaded = loaded.flatten();
        if syntax == Syntax::XmlOrTurtle {
            let found = loaded.as_ref().map(|loaded| &loaded.outcome.media_type);
            syntax = found
                .and_then(|media_type| Syntax::from_media_type(media_type))
                .unwrap_or(syntax);
        }
        let is_archive = loaded
            .as_ref()
            .is_some_and(|loaded| loaded.outcome.media_type == Syntax::Zip.media_type());
        let family = loaded.map(|loaded| loaded.family).unwrap_or_else(|| {
            let name = options
                .graph
                .as_ref()
                .map_or_else(|| iri.clone(), NamedNode::new_unchecked);
            GraphFamily::of(overlay.new_graph(name))
        });
        let mut draft = Self {
            location,
            folder,
            iri,
            present,
            options,
            syntax,
            format: syntax.format().unwrap_or(RdfFormat::Turtle),
            is_archive,
            main: family.main,
            graphs: family.graphs(),
            label_prefix: family.label_prefix(),
            incomplete: incomplete.map(HttpError::conflict),
            spool: None,
            is_rewritten: false,
            is_replaced: false,
            is_dropped: false,
            tells_readers: false,
        };
        draft.replay(lacking.flatten().unwrap_or_default(), overlay)?;
        Ok(Some(draft))
    }

    /// Applies to the overlay the patches that the snapshot lacks.
    fn replay(&mut self, changes: Changes, overlay: &mut Overlay<'_>) -> Result<()> {
        let (added, removed) = (
            changes.added.into_iter().map(|quad| (quad, true)),
            changes.removed.into_iter().map(|quad| (quad, false)),
        );
        let mut changed = RoaringBitmap::new();
        for (mut quad, is_added) in added.chain(removed) {
            relabel(&mut quad, |label| [&self.label_prefix, label].concat());
            let graph = match &quad.graph_name {
                GraphName::NamedNode(name) => {
                    let known = (overlay.graphs_named(name.as_str())? & &self.graphs)
                        .iter()
                        .find(|graph| *graph != self.main);
                    known.unwrap_or_else(|| overlay.new_graph(name.clone()))
                }
                _ => self.main,
            };
            self.graphs.insert(graph);
            changed.insert(graph);
            match is_added {
                true => overlay.insert(graph, &quad.into()).map(drop)?,
                false => overlay.remove(&[graph].into(), &quad.into()).map(drop)?,
            }
        }
        changed
            .iter()
            .for_each(|graph| overlay.accept_changes(graph));
        Ok(())
    }

    pub fn require_complete(&self) -> Result<()> {
        self.incomplete.clone().map_or(Ok(()), Err)
    }

    pub fn append(&mut self, triples: &Triples, ctx: &RequestContext) -> io::Result<()> {
        let new = || tempfile::spooled_tempfile_in(SPOOL_IN_MEMORY, ctx.state.drive.spool_folder());
        self.is_rewritten = true;
        frames::write_triples(self.spool.get_or_insert_with(new), triples)
    }

    /// Returns the number of triples, without those in the spool.
    pub fn size(&self, overlay: &Overlay<'_>) -> Result<u64> {
        Ok(self
            .graphs
            .iter()
            .map(|graph| overlay.size(graph))
            .sum::<Result<_, _>>()?)
    }
}

/// Checks that the caller may write the file. Returns the parent folder if it must be created
/// first.
fn check_writable(
    ctx: &RequestContext,
    location: &Location,
    iri: &NamedNode,
) -> Result<Option<Location>> {
    let graphs = target::graphs_folder(ctx.caller.name().unwrap_or_default())?;
    match ctx
        .state
        .drive
        .check_put(WriteAction::plain(&ctx.caller), location)
    {
        Ok(put_check) if put_check.scratch => {
            Err(target::not_writable(iri.as_str(), "it is a scratch name"))
        }
        Ok(_) => Ok(None),
        Err(DriveError::NoParent(missing)) if missing == graphs.path => Ok(Some(graphs)),
        Err(DriveError::IsFolder(_)) => Err(target::is_a_folder(iri.as_str())),
        Err(other) => Err(other.into()),
    }
}

/// Returns the file's syntax. A new file whose name implies no format is Turtle.
fn syntax_of(
    ctx: &RequestContext,
    location: &Location,
    present: Option<&Resource>,
) -> Result<Option<Syntax>> {
    let (path, name) = (&location.path, location.path.name());
    Ok(match present.and_then(|file| file.content.as_ref()) {
        Some(content) if content.size > 0 => Syntax::of_stored(&ctx.state.drive, path, content)?
            .filter(|_| valise_ingest::sink::is_in_sink(path)),
        _ => Syntax::of_name(name).or_else(|| {
            let is_unknown =
                valise_extractors::media_type(name, None) == "application/octet-stream";
            is_unknown.then_some(Syntax::Turtle)
        }),
    })
}
