//! Turns a draft into a patch, or where that cannot be, into a whole new file.

use std::io::{self, BufRead, BufReader, Seek};

use http::StatusCode;
use oxrdf::{GraphName, Quad, Triple};
use oxrdfio::RdfFormat;
use roaring::RoaringBitmap;
use tempfile::SpooledTempFile;
use valise_drive::{Content, DriveError, LocalBlob, NewBlob, NewContent, NewFile, Rewrite};
use valise_indexer::NewUpload;
use valise_ingest::sink::{self, Heading, Patch, Syntax};
use valise_ingest::worker::frames::WorkerMessage;
use valise_rdf::terms::relabel;
use valise_store::quads::{GraphId, Overlay};

use super::draft::Draft;
use crate::exchange::{Handling, HttpError, RequestContext, Result};

/// A patch may be half as large as its file, within these bounds.
const PATCH_BYTES: (u64, u64) = (64 << 10, 16 << 20);
/// Patches are written out once they are as large as their file, within these bounds.
const CHAIN_BYTES: (u64, u64) = (1 << 20, 32 << 20);

type Write<'a> = &'a mut dyn FnMut(Quad) -> Result<()>;

impl Draft {
    /// Returns the rewrite to commit, or `None` if nothing changed.
    pub fn rewrite(
        &mut self,
        ctx: &RequestContext,
        overlay: &Overlay<'_>,
        changed: &RoaringBitmap,
    ) -> Result<Option<Rewrite>> {
        let (changed, mut old) = (
            &self.graphs & changed,
            self.present.as_ref().and_then(|file| file.content.clone()),
        );
        let is_empty = self.spool.is_none() && self.size(overlay)? == 0;
        let is_absent = old.is_none() && is_empty && (self.is_dropped || !self.is_rewritten);
        let is_deleted = self.is_dropped && is_empty;
        if is_absent || (changed.is_empty() && !self.is_rewritten) {
            return Ok(None);
        } else if !is_deleted {
            self.check_shapes(ctx, overlay)?;
        }
        let new = if is_deleted {
            NewContent::Deleted
        } else if let Some(old) = &mut old
            && let Some(patch) = self.patch(ctx, old, overlay, &changed)?
        {
            if old.patches == 0 {
                self.intact_blob(ctx, old)?;
            } else if ctx.state.drive.read(|reader| reader.patch_bytes(old))?
                > old.size.clamp(CHAIN_BYTES.0, CHAIN_BYTES.1)
            {
                *old = ctx
                    .state
                    .indexer
                    .write_out(old)
                    .map_err(|error| error.in_file(&self.location.path))?;
            }
            NewContent::Patched(patch.to_new())
        } else {
            NewContent::Updated(self.whole_file(ctx, old.as_ref(), overlay)?)
        };
        Ok(Some(Rewrite {
            location: self.location.clone(),
            expected: old,
            new,
            folder: self.folder.take(),
        }))
    }

    /// Returns a patch, if there is no doubt that it can be written out later.
    fn patch(
        &self,
        ctx: &RequestContext,
        old: &Content,
        overlay: &Overlay<'_>,
        changed: &RoaringBitmap,
    ) -> Result<Option<Patch>> {
        // These two syntaxes cannot be written back as surely as they can be read.
        let is_delicate = matches!(self.format, RdfFormat::RdfXml | RdfFormat::JsonLd { .. });
        let is_unusual = old.size == 0
            || self.is_archive
            || self.options.fetched.is_some()
            || (is_delicate && old.tag.is_none());
        if self.is_rewritten || is_unusual || !changed.is_disjoint(overlay.cleared_graphs()) {
            return Ok(None);
        }
        let (mut patch, mut to_check) = (
            Patch::new(self.iri.as_str(), self.syntax, &self.options.renames),
            Vec::new(),
        );
        for graph in changed {
            let name = self.graph_name(overlay, graph)?;
            if !self.loads_as_it_is(ctx, &name) {
                return Ok(None);
            }
            let added = overlay.added(graph).map(|triple| (triple, true));
            for (triple, is_added) in
                added.chain(overlay.removed(graph).map(|triple| (triple, false)))
            {
                let (mut quad, mut has_loose_label) =
                    (Triple::in_graph(triple?, name.clone()), false);
                relabel(&mut quad, |label| {
                    let own = label.strip_prefix(&self.label_prefix);
                    has_loose_label |= is_delicate || own.is_some_and(sink::is_generated_label);
                    sink::stable_label(own.unwrap_or(label))
                });
                patch.push(&quad, is_added);
                if has_loose_label
                    || sink::check_terms(&quad).is_err()
                    || patch.size() > (old.size / 2).clamp(PATCH_BYTES.0, PATCH_BYTES.1)
                {
                    return Ok(None);
                }
                to_check.extend((is_added && is_delicate).then_some(quad));
            }
        }
        if !to_check.is_empty() {
            self.serialize(ctx, &Heading::default(), |write| {
                to_check.into_iter().try_for_each(write)
            })?;
        }
        Ok(Some(patch))
    }

    /// Returns whether a load would neither rename nor refuse a graph.
    fn loads_as_it_is(&self, ctx: &RequestContext, name: &GraphName) -> bool {
        let GraphName::NamedNode(name) = name else {
            return true;
        };
        let is_own = name.as_str().split('#').next() == Some(self.iri.as_str());
        (is_own || !ctx.state.base.is_reserved(name.as_str()))
            && sink::written_name(&self.options.renames, name.as_str()).is_some()
    }

    fn whole_file(
        &mut self,
        ctx: &RequestContext,
        old: Option<&Content>,
        overlay: &Overlay<'_>,
    ) -> Result<NewFile> {
        let heading = old
            .filter(|old| old.size > 0 && !self.is_archive)
            .map(|old| {
                Ok(Heading::of(
                    &self.intact_blob(ctx, old)?,
                    self.iri.as_str(),
                    self.syntax,
                    ctx.state.indexer.workers(),
                )?)
            });
        // A damaged or unreadable file can still be replaced.
        let heading = heading
            .filter(|heading: &Result<_>| heading.is_ok() || !self.is_replaced)
            .transpose()?;
        let mut spool = self.spool.take();
        let blob = self.serialize(ctx, &heading.unwrap_or_default(), |write| {
            self.each_quad(overlay, spool.as_mut(), write)
        })?;
        let name_implies_syntax = Syntax::of_name(self.location.path.name()) == Some(self.syntax);
        Ok(NewFile {
            declared_type: (!name_implies_syntax).then(|| self.syntax.media_type().to_owned()),
            ..NewFile::of(blob)
        })
    }

    /// Refuses new content that does not satisfy the file's shapes, unless the request is lenient.
    fn check_shapes(&mut self, ctx: &RequestContext, overlay: &Overlay<'_>) -> Result<()> {
        let check = ctx
            .state
            .indexer
            .pipeline()
            .shapes_check(&self.location.path)?;
        let Some(mut check) =
            check.filter(|_| ctx.preferences().handling != Some(Handling::Lenient))
        else {
            return Ok(());
        };
        let mut spool = self.spool.take();
        self.each_quad(overlay, spool.as_mut(), &mut |quad| {
            Ok(check
                .triples
                .add(|triples| triples.push(quad.as_ref().into()))?)
        })?;
        self.spool = spool;
        match check.run(self.iri.as_ref())? {
            report if report.is_valid() => Ok(()),
            report => Err(HttpError::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                format!(
                    "Nothing was changed. In {} after this change, {}",
                    self.iri,
                    report.text()
                ),
            )),
        }
    }

    fn each_quad(
        &self,
        overlay: &Overlay<'_>,
        spool: Option<&mut SpooledTempFile>,
        write: Write<'_>,
    ) -> Result<()> {
        for graph in &self.graphs {
            let name = self.graph_name(overlay, graph)?;
            overlay.for_each_triple(graph, |triple| {
                let mut quad = triple.in_graph(name.clone());
                // Without this, blank node labels would grow with every write.
                relabel(&mut quad, |label| {
                    label
                        .strip_prefix(&self.label_prefix)
                        .unwrap_or(label)
                        .into()
                });
                write(quad)
            })?;
        }
        if let Some(mut spool) = spool.map(BufReader::new) {
            spool.rewind()?;
            while !spool.fill_buf()?.is_empty()
                && let WorkerMessage::Triples(triples) = WorkerMessage::read(&mut spool)?
            {
                triples.quads().try_for_each(&mut *write)?;
            }
        }
        Ok(())
    }

    /// Writes quads in the file's syntax, and checks that they load again.
    fn serialize(
        &self,
        ctx: &RequestContext,
        heading: &Heading,
        each_quad: impl FnOnce(Write<'_>) -> Result<()>,
    ) -> Result<NewBlob> {
        let unwritable = |cause: &dyn std::fmt::Display| {
            let message = format!(
                "{} cannot hold that, and nothing was changed: {cause}",
                self.iri
            );
            HttpError::new(StatusCode::UNPROCESSABLE_ENTITY, message)
        };
        let explain = |error: io::Error| match error.raw_os_error() {
            Some(_) => error.into(),
            None => unwritable(&error),
        };
        let blob = sink::serialize(
            &ctx.state.drive,
            self.iri.as_str(),
            self.syntax,
            heading,
            &self.options.renames,
            |write| each_quad(&mut |quad| write(quad).map_err(explain)),
        )?;
        // RDF/XML cannot express every graph, and a graph's name may be reserved.
        let upload = NewUpload {
            path: &self.location.path,
            blob: &blob,
            syntax: self.syntax,
            declared_type: None,
            caller: &ctx.caller,
        };
        let outcome = ctx.state.indexer.check(&upload)?.outcome.clone();
        match outcome.is_incomplete() {
            true => Err(unwritable(&outcome.message.unwrap_or_default())),
            false => Ok(blob),
        }
    }

    fn graph_name(&self, overlay: &Overlay<'_>, graph: GraphId) -> Result<GraphName> {
        Ok(match graph == self.main {
            true => GraphName::DefaultGraph,
            false => overlay.name(graph)?.into(),
        })
    }

    fn intact_blob(&self, ctx: &RequestContext, content: &Content) -> Result<LocalBlob> {
        ctx.state
            .drive
            .local_blob(&content.blob)
            .map_err(|error| match error {
                DriveError::Damaged { .. } => HttpError::conflict(format!(
                    "{}; upload it again first",
                    error.in_file(&self.location.path)
                )),
                other => other.into(),
            })
    }
}
