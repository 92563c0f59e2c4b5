//! The folder backend of the blob store, on a local or shared file system.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use valise_system::disk;

use super::{BlobId, ListVisitor, MARKER, Result};
use crate::DriveError;

pub struct Folder {
    pub root: PathBuf,
    /// Whether the operator configured this folder, in which case it may be unmounted.
    pub is_external: bool,
}

impl Folder {
    /// Returns the path for a name. Fails if an external folder lacks its marker, so that an
    /// unmounted disk is not mistaken for missing files.
    pub fn path(&self, name: &str) -> Result<PathBuf> {
        if self.is_external && name != MARKER && !self.root.join(MARKER).exists() {
            return Err(DriveError::Unavailable(
                "blob folder",
                format!("{} is not mounted", self.root.display()),
            ));
        }
        Ok(self.root.join(name))
    }

    /// Opens a file, or returns `None` if it does not exist.
    pub fn open(&self, name: &str) -> Result<Option<File>> {
        match File::open(self.path(name)?) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    /// Hard-links `file` into the store. Fails if the name is taken or the disk has no hard links.
    pub fn link(&self, name: &str, file: &Path) -> Result<()> {
        self.create_entry(name, |path| fs::hard_link(file, path))
    }

    /// Like [`Self::link`], but the entry may not survive a power cut.
    pub fn link_unsynced(&self, name: &str, file: &Path) -> Result<()> {
        Ok(fs::hard_link(file, self.place_for(name)?)?)
    }

    pub fn is_linked(&self, name: &str, file: &Path) -> bool {
        let inode = |path: &Path| fs::metadata(path).map(|metadata| metadata.ino()).ok();
        inode(&self.root.join(name)).is_some_and(|existing| Some(existing) == inode(file))
    }

    /// Syncs the blobs that match their hashes, and returns the others.
    pub fn sync_intact(&self, blobs: &[BlobId]) -> Result<Vec<BlobId>> {
        disk::write_back(&self.root);
        let (mut broken, mut folders) = (Vec::new(), BTreeSet::new());
        for blob in blobs {
            let path = self.path(&blob.name())?;
            match BlobId::of_file(&path).is_ok_and(|found| found == *blob)
                && disk::sync(&path).is_ok()
            {
                true => folders.extend(path.parent().map(Path::to_owned)),
                false => broken.push(blob.clone()),
            }
        }
        folders.iter().try_for_each(|folder| disk::sync(folder))?;
        Ok(broken)
    }

    /// Moves a synced file into the store from the same disk.
    pub fn put(&self, name: &str, file: &Path) -> Result<()> {
        self.create_entry(name, |path| fs::rename(file, path))
    }

    /// Calls `put` to create the entry, then syncs its folder.
    fn create_entry(&self, name: &str, put: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let path = self.place_for(name)?;
        put(&path)?;
        Ok(disk::sync(path.parent().unwrap_or(&self.root))?)
    }

    /// Returns the path for a name, whose folder is created if needed.
    fn place_for(&self, name: &str) -> Result<PathBuf> {
        let path = self.path(name)?;
        let folder = path.parent().unwrap_or(&self.root);
        if !folder.is_dir() {
            fs::create_dir_all(folder)?;
            disk::sync(&self.root)?;
        }
        Ok(path)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.path(name)?) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub fn list(&self, visit: ListVisitor<'_>) -> Result<()> {
        for entry in walkdir::WalkDir::new(&self.root) {
            // Files may be removed concurrently.
            let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_file()) else {
                continue;
            };
            let modified = || entry.metadata().ok()?.modified().ok();
            let name = entry
                .path()
                .strip_prefix(&self.root)
                .ok()
                .and_then(Path::to_str);
            visit(name.unwrap_or_default(), &|| {
                modified().unwrap_or_else(SystemTime::now)
            })?;
        }
        Ok(())
    }
}
