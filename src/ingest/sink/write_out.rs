//! Writes an RDF file: from any quads, or from its blob and its patches.

use std::fs::File;
use std::io::{self, BufWriter};

use oxrdf::{GraphName, NamedNode, Quad};
use oxrdfio::RdfFormat;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use valise_drive::{Content, Drive, DriveError, NewBlob, Result};
use valise_rdf::terms::relabel;

use super::write::RdfWriter;
use super::{Changes, Compression, Heading, LoadSettings, Syntax, stable_label, written_name};
use crate::worker::{Task, TaskKind, WorkerPool};

/// Readers of one version wait for the first, and do not repeat its work. A version's first digit
/// chooses the lock.
static WRITING_OUT: [Mutex<()>; 16] = [const { Mutex::new(()) }; 16];

/// Writes the quads that `each_quad` gives, in the syntax and the compression of the file at `iri`.
pub fn serialize<E: From<DriveError> + From<io::Error>>(
    drive: &Drive,
    iri: &str,
    syntax: Syntax,
    heading: &Heading,
    renames: &[(String, String)],
    each_quad: impl FnOnce(&mut dyn FnMut(Quad) -> io::Result<()>) -> Result<(), E>,
) -> Result<NewBlob, E> {
    let (output, format) = (
        BufWriter::with_capacity(256 << 10, drive.begin_upload()?),
        syntax.format().unwrap_or(RdfFormat::Turtle),
    );
    let mut writer = RdfWriter::new(output, format, NamedNode::new_unchecked(iri), heading)?;
    each_quad(&mut |mut quad| {
        relabel(&mut quad, stable_label);
        if let GraphName::NamedNode(name) = &mut quad.graph_name
            && !renames.is_empty()
            && let Some(written) = written_name(renames, name.as_str())
        {
            *name = NamedNode::new_unchecked(written);
        }
        writer.write(quad)
    })?;
    let plain = writer
        .finish()?
        .into_inner()
        .map_err(io::Error::from)?
        .finish()?;
    let Some((compression, _)) = Compression::in_name(iri) else {
        return Ok(plain);
    };
    let mut compressed = drive.begin_upload()?;
    compression.compress(File::open(plain.path())?, &mut compressed)?;
    Ok(compressed.finish()?)
}

/// Returns content whose blob has all its bytes. If it has patches, they are written out first.
pub fn write_out(drive: &Drive, workers: &WorkerPool, content: &Content) -> Result<Content> {
    if content.patches == 0 {
        return Ok(content.clone());
    }
    let first_digit = content
        .version()
        .chars()
        .next()
        .and_then(|digit| digit.to_digit(16));
    let _turn = WRITING_OUT[first_digit.unwrap_or(0) as usize].lock();
    if let Some(written) = drive.read(|reader| reader.written_out(content))? {
        return Ok(written);
    }
    let mut left = content.patches;
    let is_start = |_: &str| {
        left -= 1;
        left == 0
    };
    let changes =
        drive.read(|reader| Changes::read(reader, content.version(), content.patches, is_start))?;
    let Changes {
        newest,
        added,
        removed,
        ..
    } = changes.ok_or_else(DriveError::missing)?;
    let syntax = Syntax::from_media_type(&newest.media_type).ok_or_else(DriveError::damaged)?;
    let (base, iri) = (drive.local_blob(&content.blob)?, &newest.iri);
    let settings = LoadSettings {
        renames: newest.renames.clone(),
        ..LoadSettings::plain(syntax)
    };
    let blob = serialize(
        drive,
        iri,
        syntax,
        &Heading::of(&base, iri, syntax, workers)?,
        &newest.renames,
        |write| {
            let changed = FxHashSet::from_iter(added.iter().chain(&removed));
            let outcome = workers.run(
                &Task::new(&base, iri, TaskKind::Load(settings)),
                |triples| {
                    triples
                        .quads()
                        .filter(|quad| !changed.contains(quad))
                        .try_for_each(&mut *write)
                },
            )?;
            if outcome.is_incomplete() {
                let cause = format!(
                    "its updates could not be written out: {}",
                    outcome.message.unwrap_or_default()
                );
                return Err(DriveError::Damaged { file: None, cause });
            }
            Ok(added.iter().cloned().try_for_each(write)?)
        },
    )?;
    drive.store_written_out(content, blob)
}
