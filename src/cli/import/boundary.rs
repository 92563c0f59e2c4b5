//! Keeps an import from reading outside the tree that it was given.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;

pub struct Boundary {
    /// The resolved path that the user gave, which may itself have been a link.
    source: PathBuf,
    /// The folder that links must stay within, or `None` with `--follow-links`.
    tree: Option<PathBuf>,
    /// The data directory, which is skipped if it lies in the imported tree.
    data: PathBuf,
}

impl Boundary {
    pub fn new(source: &Path, top: &Path, data: &Path, follows_links: bool) -> io::Result<Self> {
        let tree = Path::new(".").join(top).canonicalize()?;
        Ok(Self {
            source: source.canonicalize()?,
            tree: (!follows_links).then_some(tree),
            data: data.canonicalize()?,
        })
    }

    /// Returns the target of a path that resolves to a place outside the tree.
    pub fn target_outside(&self, path: &Path) -> Option<PathBuf> {
        path.canonicalize().ok().filter(|real| !self.holds(real))
    }

    pub fn is_data(&self, path: &Path) -> bool {
        // Files may be imported from a folder in it, if they are asked for by name.
        (self.source == self.data || !self.source.starts_with(&self.data))
            && (path.canonicalize()).is_ok_and(|real| real.starts_with(&self.data))
    }

    /// Checks what it has opened, since a file may have been replaced by a link after it was listed.
    pub fn open(&self, path: &Path) -> anyhow::Result<File> {
        let (file, real) = (File::open(path)?, path.canonicalize()?);
        let (opened, checked) = (file.metadata()?, real.symlink_metadata()?);
        ensure!(
            self.holds(&real) && (opened.dev(), opened.ino()) == (checked.dev(), checked.ino()),
            "it was replaced while the import ran"
        );
        Ok(file)
    }

    fn holds(&self, real: &Path) -> bool {
        real == self.source || self.tree.as_ref().is_none_or(|tree| real.starts_with(tree))
    }
}
