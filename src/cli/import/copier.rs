//! Brings one file or folder onto the drive, unless it is there already.

use std::collections::HashSet;

use anyhow::{bail, ensure};

use super::Item;
use super::summary::Summary;
use crate::cli::manifest::Details;
use crate::cli::place::operator_for;
use crate::drive::{
    Access, Action, Drive, DriveError, DrivePath, Edit, Grantee, Location, NewFile, Permissions,
    Resource,
};

pub struct Copier<'a> {
    drive: &'a Drive,
    top: Location,
    top_is_new: bool,
    taken: HashSet<DrivePath>,
}

impl<'a> Copier<'a> {
    /// Makes the folders down to `top`.
    pub fn new(drive: &'a Drive, top: &Location) -> anyhow::Result<Self> {
        let copier = Self {
            drive,
            top: top.clone(),
            top_is_new: drive.read(|reader| reader.find(&top.path))?.is_none(),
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
    pub fn copy(&mut self, item: Item<'_>, summary: &mut Summary) -> anyhow::Result<()> {
        let origin = item.origin.clone();
        let Err(error) = self.try_copy(item, summary) else {
            return Ok(());
        };
        if let Some(DriveError::DiskFull | DriveError::Catalog(_) | DriveError::Away(..)) =
            error.downcast_ref()
        {
            return Err(error);
        }
        summary.faults.push(format!("{origin}: {error:#}"));
        Ok(())
    }

    fn try_copy(&mut self, item: Item<'_>, summary: &mut Summary) -> anyhow::Result<()> {
        let mut names = item.relative.split('/').filter(|name| !name.is_empty());
        let location = names.try_fold(self.top.clone(), |above, name| above.path.child(name))?;
        let path = &location.path;
        ensure!(
            self.taken.insert(path.clone()),
            "another has the same name, spelt otherwise in Unicode"
        );
        let (present, present_details) = self.drive.read(|reader| {
            let present = reader.find(path)?;
            let details = present
                .as_ref()
                .map(|it| Details::of(it, reader))
                .transpose()?;
            Ok((present, details.unwrap_or_default()))
        })?;
        let mut details = item.details;
        if let Some(effective) = item.effective_permissions {
            details.permissions = self.own_permissions(effective, path, present.as_ref())?;
        }
        self.drop_strangers(&mut details, path, summary)?;

        let mut edits = details.edits(&present_details);
        let modified = item.modified.map(Edit::Modified);
        let is_other_time = |it: &Resource| Some(it.modified) != item.modified && !it.is_folder();
        edits.extend(
            modified
                .clone()
                .filter(|_| present.as_ref().is_none_or(is_other_time)),
        );
        let Some(content) = item.content else {
            return self.folder(&location, edits);
        };
        if let Some(present) = present.filter(|it| content.is_in(it)) {
            self.edit(path, &edits)?;
            summary.unchanged.push(present.id);
            return Ok(());
        }
        edits.extend(modified);
        let file = NewFile {
            blob: self.drive.upload(content.open()?)?,
            declared_type: details.content_type,
            edits,
        };
        let written = (self.drive).put(Action::plain(&operator_for(path)), &location, file)?;
        summary.copied.push(written.resource.id);
        Ok(())
    }

    /// A destination that was there before keeps its permissions, for the sake of what it holds.
    fn own_permissions(
        &self,
        effective: Access,
        path: &DrivePath,
        present: Option<&Resource>,
    ) -> anyhow::Result<Option<Permissions>> {
        let parent = path.parent().unwrap_or_default();
        let parent = self.drive.read(|reader| reader.find(&parent))?;
        let has_them = present
            .or(parent.as_ref())
            .is_some_and(|it| it.access == effective);
        let is_kept = *path == self.top.path && !self.top_is_new;
        let parent = parent.filter(|_| !has_them && !is_kept);
        Ok(parent.and_then(|parent| Permissions::giving(&effective, &parent.access)))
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
        for grantee in permissions.names().collect::<Vec<_>>() {
            match self.drive.read(|reader| reader.check_grantee(&grantee)) {
                Err(DriveError::Invalid(cause)) => {
                    permissions.withdraw(&Grantee::Named(grantee.clone()));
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
