//! Finds the manifest that describes each local path. The source of an import may be an export, a
//! part of one, or a folder that holds several.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use valise_drive::SourcePermissions;

use crate::cli::manifest::{Details, Manifest, NAME};

/// The manifests of the folders that the walk is in, outermost first.
#[derive(Default)]
pub struct Manifests(Vec<Scope>);

struct Scope {
    /// A folder, as the walk spells it.
    folder: PathBuf,
    /// The folder's path in the manifest.
    prefix: PathBuf,
    manifest: Manifest,
}

impl Manifests {
    /// Starts with the manifest of the export that `source` lies in, if any. `top` is `source`, or
    /// its folder if it is a file.
    pub fn above(source: &Path, top: &Path) -> anyhow::Result<Self> {
        let real_top = Path::new(".").join(top).canonicalize()?;
        let owner = source.metadata()?.uid();
        for folder in real_top.ancestors().skip(usize::from(source == top)) {
            let path = folder.join(NAME);
            // A manifest that another account left in a folder such as /tmp must grant nothing.
            if !(path.symlink_metadata()).is_ok_and(|file| file.is_file() && file.uid() == owner) {
                continue;
            }
            return Ok(Self(vec![Scope {
                folder: top.to_owned(),
                prefix: real_top.strip_prefix(folder)?.to_owned(),
                manifest: read(&path, File::open(&path).map_err(Into::into))?,
            }]));
        }
        Ok(Self::default())
    }

    /// Applies the manifest at `path` to its folder and everything in that.
    pub fn add(&mut self, path: &Path, file: anyhow::Result<File>) -> anyhow::Result<()> {
        let folder = path.parent().unwrap_or(path);
        self.0.retain(|scope| folder.starts_with(&scope.folder));
        self.0.push(Scope {
            folder: folder.to_owned(),
            prefix: PathBuf::new(),
            manifest: read(path, file)?,
        });
        Ok(())
    }

    /// Whether `path` has a manifest's name, and is not a file that was exported under that name.
    pub fn is_manifest(&self, path: &Path) -> bool {
        let is_listed =
            |(manifest, key): (&Manifest, String)| manifest.resources.contains_key(&key);
        path.ends_with(NAME) && !self.locate(path).is_some_and(is_listed)
    }

    pub fn describe(&self, path: &Path) -> (Details, SourcePermissions) {
        let Some((manifest, key)) = self.locate(path) else {
            return Default::default();
        };
        let details = manifest.resources.get(&key).cloned().unwrap_or_default();
        (details, manifest.permissions_at(&key))
    }

    fn locate(&self, path: &Path) -> Option<(&Manifest, String)> {
        self.0.iter().rev().find_map(|scope| {
            let relative = path.strip_prefix(&scope.folder).ok()?;
            let key = PathBuf::from_iter(scope.prefix.iter().chain(relative));
            Some((&scope.manifest, key.to_str()?.to_owned()))
        })
    }
}

fn read(path: &Path, file: anyhow::Result<File>) -> anyhow::Result<Manifest> {
    file.and_then(Manifest::read)
        .with_context(|| format!("cannot read the manifest {}", path.display()))
}
