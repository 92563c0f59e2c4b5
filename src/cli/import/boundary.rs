//! Keeps an import from reading outside the tree that it was given.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;

pub struct Boundary {
    /// What the user named, which may itself be a link.
    source: PathBuf,
    /// `None` if links may lead anywhere.
    tree: Option<PathBuf>,
    /// The data directory may well lie in what is imported.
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

    /// Where a path leads, if that is out of the tree.
    pub fn way_out(&self, path: &Path) -> Option<PathBuf> {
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
