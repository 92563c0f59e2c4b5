//! The pending new content of one file that a request changes.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};

use http::StatusCode;
use oxrdf::{BlankNode, GraphName, NamedNode, Quad};
use oxrdfio::RdfFormat;
use roaring::RoaringBitmap;
use tempfile::SpooledTempFile;
use valise_drive::{DriveError, Location, NewBlob, NewFile, Resource, Rewrite, WriteAction};
use valise_ingest::sink::{Compression, RdfWriter, SinkOptions, Syntax};
use valise_ingest::worker::frames::{self, WorkerMessage};
use valise_rdf::outcome::Status;
use valise_rdf::terms::{Triples, relabel};
use valise_store::quads::{GraphId, Overlay};

use super::target::{self, Target};
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate::snapshot::QuerySnapshot;

const SPOOL_IN_MEMORY: usize = 64 << 10;

pub struct Draft {
    location: Location,
    /// The missing parent folder, which must be created first.
    folder: Option<Location>,
    pub iri: NamedNode,
    pub present: Option<Resource>,
    syntax: Syntax,
    pub format: RdfFormat,
    pub main: GraphId,
    /// All the file's graphs, including `main` and those that exist only in the overlay.
    pub graphs: RoaringBitmap,
    label_prefix: String,
    /// Set if the index lacks some of the file's content, which rewriting the file would lose.
    pub incomplete: Option<HttpError>,
    /// Appended triples, which may be too many for the overlay.
    spool: Option<SpooledTempFile>,
    pub is_changed: bool,
    /// Whether the file is deleted if it ends up empty.
    pub is_dropped: bool,
}

impl Draft {
    pub fn open(
        target: &Target,
        snapshot: &QuerySnapshot<'_>,
        overlay: &mut Overlay<'_>,
    ) -> Result<Self> {
        let (ctx, path) = (snapshot.ctx, &target.path);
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
        let syntax = syntax.filter(|syntax| syntax.format().is_some());
        let mut syntax =
            syntax.ok_or_else(|| target::not_writable(iri.as_str(), "it is not RDF"))?;

        let loaded = present
            .as_ref()
            .map(|file| state.indexer.loaded(&snapshot.view, file));
        let loaded = loaded.transpose()?;
        let incomplete = match &loaded {
            Some(None) => Some(format!(
                "{iri} has changed meanwhile, or is still loading; try again"
            )),
            Some(Some(loaded))
                if matches!(loaded.outcome.status, Status::Failed | Status::Partial) =>
            {
                let cause = loaded.outcome.message.as_deref().unwrap_or_default();
                Some(format!(
                    "{iri} did not load completely ({cause}); fix or replace it first"
                ))
            }
            _ => None,
        };
        let stored = present.as_ref().and_then(|file| file.content.as_ref());
        let incomplete = match stored.map(|content| state.drive.local_blob(&content.blob)) {
            Some(Err(damage @ DriveError::Damaged { .. })) => {
                Some(format!("{}; upload it again first", damage.in_file(path)))
            }
            Some(Err(error)) => return Err(error.into()),
            _ => incomplete,
        };
        let loaded = loaded.flatten();
        if syntax == Syntax::XmlOrTurtle {
            let found = loaded.as_ref().map(|loaded| &loaded.outcome.media_type);
            syntax = found
                .and_then(|media_type| Syntax::from_media_type(media_type))
                .unwrap_or(syntax);
        }
        let family = loaded.map(|loaded| loaded.family).unwrap_or_else(|| {
            let name = options
                .graph
                .map_or_else(|| iri.clone(), NamedNode::new_unchecked);
            valise_store::quads::GraphFamily::of(overlay.new_graph(name))
        });
        Ok(Self {
            location,
            folder,
            iri,
            present,
            syntax,
            format: syntax.format().unwrap_or(RdfFormat::Turtle),
            main: family.main,
            graphs: family.graphs(),
            label_prefix: family.label_prefix(),
            incomplete: incomplete.map(HttpError::conflict),
            spool: None,
            is_changed: false,
            is_dropped: false,
        })
    }

    pub fn require_complete(&self) -> Result<()> {
        self.incomplete.clone().map_or(Ok(()), Err)
    }

    pub fn append(&mut self, triples: &Triples, ctx: &RequestContext) -> io::Result<()> {
        let new = || tempfile::spooled_tempfile_in(SPOOL_IN_MEMORY, ctx.state.drive.spool_folder());
        (self.is_changed, self.is_dropped) = (true, false);
        frames::write_triples(self.spool.get_or_insert_with(new), triples)
    }

    /// Returns the rewrite to commit, or `None` if nothing changed.
    pub fn into_rewrite(
        mut self,
        ctx: &RequestContext,
        overlay: &Overlay<'_>,
    ) -> Result<Option<Rewrite>> {
        let sizes = self.graphs.iter().map(|graph| overlay.size(graph));
        let is_deleted = self.is_dropped && sizes.sum::<Result<u64, _>>()? == 0;
        if !self.is_changed || (is_deleted && self.present.is_none()) {
            return Ok(None);
        }
        let blob = (!is_deleted)
            .then(|| self.write(ctx, overlay))
            .transpose()?;
        let name_implies_syntax = Syntax::of_name(self.location.path.name()) == Some(self.syntax);
        let declared_type = (!name_implies_syntax).then(|| self.syntax.media_type().to_owned());
        Ok(Some(Rewrite {
            location: self.location,
            expected: self.present.and_then(|file| file.content),
            file: blob.map(|blob| NewFile {
                declared_type,
                ..NewFile::of(blob)
            }),
            folder: self.folder,
        }))
    }

    fn write(&mut self, ctx: &RequestContext, overlay: &Overlay<'_>) -> Result<NewBlob> {
        let (state, spool) = (&ctx.state, self.spool.take());
        let unwritable = |cause: &dyn std::fmt::Display| {
            let message = format!(
                "{} cannot hold that, and nothing was changed: {cause}",
                self.iri
            );
            HttpError::new(StatusCode::UNPROCESSABLE_ENTITY, message)
        };
        let output = BufWriter::new(state.drive.begin_upload()?);
        let mut writer = RdfWriter::new(output, self.format, self.iri.clone());
        self.each_quad(overlay, spool, |quad| {
            writer
                .write(quad)
                .map_err(|error| match error.raw_os_error() {
                    Some(_) => error.into(),
                    None => unwritable(&error),
                })
        })?;
        let mut blob = writer
            .finish()?
            .into_inner()
            .map_err(io::Error::from)?
            .finish()?;
        if let Some((compression, _)) = Compression::in_name(self.location.path.name()) {
            let mut compressed = state.drive.begin_upload()?;
            compression.compress(File::open(blob.path())?, &mut compressed)?;
            blob = compressed.finish()?;
        }
        // RDF/XML cannot express every graph, and a graph's name may be reserved.
        let checked = (state.indexer).check(&self.location.path, &blob, self.syntax)?;
        match checked.outcome.status {
            Status::Failed | Status::Partial => Err(unwritable(
                &checked.outcome.message.as_deref().unwrap_or_default(),
            )),
            _ => Ok(blob),
        }
    }

    fn each_quad(
        &self,
        overlay: &Overlay<'_>,
        spool: Option<SpooledTempFile>,
        mut visit: impl FnMut(Quad) -> Result<()>,
    ) -> Result<()> {
        for graph in &self.graphs {
            let name = match graph == self.main {
                true => GraphName::DefaultGraph,
                false => overlay.name(graph)?.into(),
            };
            overlay.for_each_triple(graph, |triple| {
                let mut quad = triple.in_graph(name.clone());
                // Without this, blank node labels would grow with every write.
                relabel(&mut quad, |label| {
                    label
                        .strip_prefix(&self.label_prefix)
                        .unwrap_or(label)
                        .into()
                });
                visit(quad)
            })?;
        }
        let Some(mut spool) = spool else {
            return Ok(());
        };
        spool.rewind()?;
        let (mut spool, fresh) = (BufReader::new(spool), BlankNode::default());
        while !io::BufRead::fill_buf(&mut spool)?.is_empty()
            && let WorkerMessage::Triples(triples) = WorkerMessage::read(&mut spool)?
        {
            for mut quad in triples.quads() {
                relabel(&mut quad, |label| format!("{:.12}_{label}", fresh.as_str()));
                visit(quad)?;
            }
        }
        Ok(())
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
