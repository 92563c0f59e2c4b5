//! Brings one file or folder onto the drive, unless it is there already.

use std::collections::HashSet;
use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::summary::Summary;
use crate::cli::manifest::{Details, Manifest};
use crate::cli::place::operator_for;
use crate::drive::{
    Action, BlobId, Drive, DriveError, DrivePath, Edit, Location, NewBlob, NewFile, Resource,
};

pub struct Copier<'a> {
    drive: &'a Drive,
    manifest: Manifest,
    top: Location,
    taken: HashSet<DrivePath>,
}

impl<'a> Copier<'a> {
    /// Makes the folders down to `top`.
    pub fn new(drive: &'a Drive, manifest: Manifest, top: &Location) -> anyhow::Result<Self> {
        let copier = Self {
            drive,
            manifest,
            top: top.clone(),
            taken: HashSet::new(),
        };
        let mut folder = Location::default();
        for name in top.path.names() {
            folder = folder.path.child(name)?;
            copier.folder(&folder, Vec::new())?;
        }
        Ok(copier)
    }

    /// `Err` only where going on is pointless.
    pub fn copy(
        &mut self,
        source: &Path,
        relative: &Path,
        summary: &mut Summary,
    ) -> anyhow::Result<()> {
        let Err(error) = self.try_copy(source, relative, summary) else {
            return Ok(());
        };
        if let Some(DriveError::DiskFull | DriveError::Catalog(_)) = error.downcast_ref() {
            return Err(error);
        }
        summary
            .faults
            .push(format!("{}: {error:#}", source.display()));
        Ok(())
    }

    fn try_copy(
        &mut self,
        source: &Path,
        relative: &Path,
        summary: &mut Summary,
    ) -> anyhow::Result<()> {
        let relative = relative.to_str().context("its name is not UTF-8")?;
        let mut names = relative.split('/').filter(|name| !name.is_empty());
        let location = names.try_fold(self.top.clone(), |above, name| above.path.child(name))?;
        ensure!(
            self.taken.insert(location.path.clone()),
            "another has the same name, spelt otherwise in Unicode"
        );
        let metadata = source.metadata()?;
        let mut details = self.manifest.resources.remove(relative).unwrap_or_default();
        self.drop_strangers(&mut details, &location.path, summary)?;

        let (present, present_details) = self.drive.read(|reader| {
            let present = reader.find(&location.path)?;
            let details = present
                .as_ref()
                .map(|it| Details::of(it, reader))
                .transpose()?;
            Ok((present, details.unwrap_or_default()))
        })?;
        let mut edits = details.edits(&present_details);
        let modified = metadata.mtime().max(0);
        if present
            .as_ref()
            .is_none_or(|it| it.modified != modified && !it.is_folder())
        {
            edits.push(Edit::Modified(modified));
        }
        if metadata.is_dir() {
            return self.folder(&location, edits);
        }
        ensure!(metadata.is_file(), "it is neither a file nor a folder");
        if let Some(present) = present.filter(|it| is_same(it, source, &metadata)) {
            self.edit(&present.path, &edits)?;
            summary.unchanged.push(present.id);
            return Ok(());
        }
        edits.push(Edit::Modified(modified));
        let file = NewFile {
            blob: self.upload(source)?,
            declared_type: details.content_type,
            edits,
        };
        let written = self.drive.put(
            Action::plain(&operator_for(&location.path)),
            &location,
            file,
        )?;
        summary.copied.push(written.resource.id);
        Ok(())
    }

    fn folder(&self, location: &Location, edits: Vec<Edit>) -> anyhow::Result<()> {
        let path = &location.path;
        match (self.drive.read(|reader| reader.find(path))?, path.owner()) {
            (Some(present), _) => ensure!(present.is_folder(), DriveError::IsFile(path.clone())),
            (None, Some(user)) if path.is_home() => {
                bail!("there is no user {user}; run `valise user add {user}`")
            }
            (None, _) => drop(
                self.drive
                    .make_folder(Action::plain(&operator_for(path)), location)?,
            ),
        }
        if path.owner().is_some() {
            self.edit(path, &edits)
        } else {
            Ok(())
        }
    }

    fn edit(&self, path: &DrivePath, edits: &[Edit]) -> anyhow::Result<()> {
        if !edits.is_empty() {
            self.drive
                .edit(Action::plain(&operator_for(path)), path, edits)?;
        }
        Ok(())
    }

    fn upload(&self, source: &Path) -> anyhow::Result<NewBlob> {
        let (mut file, mut upload) = (
            BufReader::with_capacity(1 << 20, File::open(source)?),
            self.drive.begin_upload()?,
        );
        while let bytes @ [_, ..] = file.fill_buf()? {
            let length = bytes.len();
            upload.append(bytes)?;
            file.consume(length);
        }
        Ok(upload.finish()?)
    }

    /// A grant to a name that is unknown here would wait for whoever takes it later.
    fn drop_strangers(
        &self,
        details: &mut Details,
        path: &DrivePath,
        summary: &mut Summary,
    ) -> anyhow::Result<()> {
        let Some(permissions) = &mut details.permissions else {
            return Ok(());
        };
        for grantee in permissions.grantees().collect::<Vec<_>>() {
            match self.drive.read(|reader| reader.check_grantee(&grantee)) {
                Err(DriveError::Invalid(cause)) => {
                    permissions.revoke(&grantee);
                    summary
                        .faults
                        .push(format!("{path}: not shared with {grantee}: {cause}"));
                }
                other => other?,
            }
        }
        Ok(())
    }
}

/// The times settle it only if the source has not been touched since it was copied.
fn is_same(present: &Resource, source: &Path, metadata: &Metadata) -> bool {
    let Some(content) = present
        .content
        .as_ref()
        .filter(|it| it.size == metadata.len())
    else {
        return false;
    };
    (present.modified == metadata.mtime() && metadata.ctime() < present.saved)
        || BlobId::of_file(source).is_ok_and(|blob| blob == content.blob)
}
