//! A folder tree on this machine, as something to import.

use std::fs::Metadata;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use valise_drive::Property;
use valise_extractors::encoding::decode_stream;
use valise_ingest::sink::{Compression, SinkProperty, Syntax};
use walkdir::WalkDir;

use super::boundary::Boundary;
use super::manifests::Manifests;
use super::summary::Summary;
use super::{Content, Item, is_recent};
use crate::cli::manifest;

struct LocalFile {
    path: PathBuf,
    metadata: Metadata,
    /// Whether its times were too recent, when they were read, to stand for its content.
    is_fresh: bool,
    boundary: Rc<Boundary>,
}

struct Walk<'s> {
    top: &'s Path,
    boundary: Rc<Boundary>,
    manifests: Manifests,
    summary: &'s mut Summary,
}

pub fn items<'a>(
    source: &Path,
    data: &Path,
    follows_links: bool,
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
    let mut walk = Walk {
        top,
        boundary: Rc::new(Boundary::new(source, top, data, follows_links)?),
        manifests: Manifests::above(source, top)?,
        summary,
    };
    let tree = WalkDir::new(source).follow_links(true).sort_by_file_name();
    let (mut entries, mut items) = (tree.into_iter(), Vec::new());
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                if !error.path().is_some_and(|path| walk.skips_link(path)) {
                    walk.summary.errors.push(describe(&error));
                }
                continue;
            }
        };
        let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
        let may_lead_elsewhere = is_folder || entry.path_is_symlink();
        if walk.manifests.is_manifest(path)
            || may_lead_elsewhere && (walk.skips_link(path) || walk.boundary.is_data(path))
        {
            if is_folder {
                entries.skip_current_dir();
            }
            continue;
        }
        if is_folder {
            walk.read_manifest_in(path)?;
        }
        match walk.item(path) {
            Ok(item) => items.push(item),
            Err(error) => (walk.summary.errors).push(format!("{}: {error:#}", path.display())),
        }
    }
    Ok(items)
}

fn describe(error: &walkdir::Error) -> String {
    match (error.path(), error.io_error()) {
        (Some(path), Some(cause)) if path.is_symlink() => {
            format!("{}: the link cannot be followed: {cause}", path.display())
        }
        (Some(path), Some(cause)) => format!("{}: {cause}", path.display()),
        _ => error.to_string(),
    }
}

impl Walk<'_> {
    /// Whether it is a link out of the tree, which the summary then names.
    fn skips_link(&mut self, path: &Path) -> bool {
        let Some(target) = self.boundary.target_outside(path) else {
            return false;
        };
        self.summary.notes.insert(format!(
            "{}: left out, as it is a link to {}, outside the tree; --follow-links takes it",
            path.display(),
            target.display()
        ));
        true
    }

    fn read_manifest_in(&mut self, folder: &Path) -> anyhow::Result<()> {
        let path = folder.join(manifest::NAME);
        if path.is_file() && self.manifests.is_manifest(&path) && !self.skips_link(&path) {
            self.manifests.add(&path, self.boundary.open(&path))?;
        }
        Ok(())
    }

    fn item<'a>(&mut self, path: &Path) -> anyhow::Result<Item<'a>> {
        let relative = (path.strip_prefix(self.top)?.to_str()).context("its name is not UTF-8")?;
        let metadata = path.metadata()?;
        ensure!(
            metadata.is_dir() || metadata.is_file(),
            "it is neither a file nor a folder"
        );
        let (mut details, permissions) = self.manifests.describe(path);
        if metadata.is_file()
            && let Some(graph) = self.graph_beside(path)?
        {
            details.properties.retain(|known| known.name != graph.name);
            details.properties.push(graph);
        }
        let file = LocalFile {
            path: path.to_owned(),
            is_fresh: is_recent(metadata.ctime()),
            metadata,
            boundary: Rc::clone(&self.boundary),
        };
        Ok(Item {
            origin: path.display().to_string(),
            relative: relative.to_owned(),
            modified: Some(file.metadata.mtime()),
            details,
            permissions,
            content: file.metadata.is_file().then(|| Box::new(file) as _),
        })
    }

    /// Virtuoso's bulk loader takes the graph of `a.nt.gz` from `a.nt.graph`, else from `global.graph`.
    fn graph_beside(&mut self, path: &Path) -> anyhow::Result<Option<Property>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if Syntax::of_name(&name).is_none() {
            return Ok(None);
        }
        let unpacked = Compression::in_name(&name).map_or(&*name, |(_, name)| name);
        let beside =
            [&*name, unpacked, "global"].map(|stem| path.with_file_name(format!("{stem}.graph")));
        let Some(file) = (beside.iter()).find(|file| file.is_file() && !self.skips_link(file))
        else {
            return Ok(None);
        };
        let text = io::read_to_string(decode_stream(self.boundary.open(file)?, None)?)?;
        let graph = oxrdf::NamedNode::new(text.trim())
            .with_context(|| format!("{} holds no IRI", file.display()))?;
        Ok(Some(SinkProperty::Graph.with_value(graph.as_str())))
    }
}

impl Content for LocalFile {
    fn size(&self) -> Option<u64> {
        Some(self.metadata.len())
    }

    /// Uses the inode change time, which no program can set back.
    fn validator(&self) -> Option<String> {
        let file = &self.metadata;
        let (inode, size, changed) = (file.ino(), file.len(), file.ctime());
        (!self.is_fresh).then(|| format!("{inode} {size} {changed}.{}", file.ctime_nsec()))
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn open(&self) -> anyhow::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.boundary.open(&self.path)?))
    }
}
