//! A folder tree on this machine, as something to import.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use encoding_rs_io::DecodeReaderBytes;
use walkdir::WalkDir;

use super::summary::Summary;
use super::{Content, Item};
use crate::cli::manifest::{self, Manifest};
use crate::drive::{BlobId, Resource};
use crate::sink::SinkProperty;
use crate::sink::{Packing, Syntax};

struct LocalFile(PathBuf, Metadata);

pub fn items<'a>(
    source: &Path,
    data: &Path,
    summary: &mut Summary,
) -> anyhow::Result<Vec<Item<'a>>> {
    let is_folder = source
        .metadata()
        .with_context(|| format!("cannot read {}", source.display()))?
        .is_dir();
    let top = if is_folder {
        source
    } else {
        source.parent().unwrap_or(source)
    };
    let mut manifest = Manifest::read(top)?;
    // The data directory may well lie in what is imported.
    let data = data.canonicalize()?;
    let walk = WalkDir::new(source)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let walk = walk.filter_entry(|entry| {
        let is_data =
            entry.file_type().is_dir() && entry.path().canonicalize().is_ok_and(|it| it == data);
        !is_data && entry.path() != top.join(manifest::NAME)
    });
    let mut items = Vec::new();
    for entry in walk {
        let item = entry.map_err(anyhow::Error::from).and_then(|entry| {
            let path = entry.path();
            item(path, top, &mut manifest).with_context(|| path.display().to_string())
        });
        match item {
            Ok(item) => items.push(item),
            Err(error) => summary.faults.push(format!("{error:#}")),
        }
    }
    Ok(items)
}

fn item<'a>(path: &Path, top: &Path, manifest: &mut Manifest) -> anyhow::Result<Item<'a>> {
    let relative = path
        .strip_prefix(top)?
        .to_str()
        .context("its name is not UTF-8")?;
    let metadata = path.metadata()?;
    ensure!(
        metadata.is_dir() || metadata.is_file(),
        "it is neither a file nor a folder"
    );
    let mut details = manifest.resources.remove(relative).unwrap_or_default();
    if metadata.is_file()
        && let Some(graph) = graph_beside(path)?
    {
        details.properties.retain(|it| it.name != graph.name);
        details.properties.push(graph);
    }
    Ok(Item {
        origin: path.display().to_string(),
        relative: relative.to_owned(),
        modified: Some(metadata.mtime().max(0)),
        details,
        effective_permissions: None,
        content: (metadata.is_file()).then(|| Box::new(LocalFile(path.to_owned(), metadata)) as _),
    })
}

/// Virtuoso's bulk loader takes the graph of `a.nt.gz` from `a.nt.graph`, else from `global.graph`.
fn graph_beside(path: &Path) -> anyhow::Result<Option<crate::drive::Property>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if Syntax::of_name(&name).is_none() {
        return Ok(None);
    }
    let unpacked = Packing::in_name(&name).map_or(&*name, |(_, name)| name);
    let beside = [&*name, unpacked, "global"].map(|it| path.with_file_name(format!("{it}.graph")));
    let Some(file) = beside.iter().find(|it| it.is_file()) else {
        return Ok(None);
    };
    let text = io::read_to_string(DecodeReaderBytes::new(File::open(file)?))?;
    let graph = oxrdf::NamedNode::new(text.trim_start_matches('\u{feff}').trim())
        .with_context(|| format!("{} holds no IRI", file.display()))?;
    Ok(Some(SinkProperty::Graph.with_value(graph.as_str())))
}

impl Content for LocalFile {
    /// The times settle it only if the source has not been touched since it was copied.
    fn is_in(&self, present: &Resource) -> bool {
        let Self(path, metadata) = self;
        let Some(content) = present
            .content
            .as_ref()
            .filter(|it| it.size == metadata.len())
        else {
            return false;
        };
        (present.modified == metadata.mtime() && metadata.ctime() < present.saved)
            || BlobId::of_file(path).is_ok_and(|blob| blob == content.blob)
    }

    fn open(&self) -> anyhow::Result<Box<dyn Read + '_>> {
        Ok(Box::new(File::open(&self.0)?))
    }
}
