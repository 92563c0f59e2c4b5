//! Brings files and folders onto the drive, one at a time, each as its plan says.

use std::collections::{HashMap, HashSet};
use std::io;

use anyhow::{bail, ensure};
use valise_drive::{
    Access, Drive, DriveError, DrivePath, Grantee, ImportRecord, ImportWrite, NewBlob, NewFile,
    Reader, Resource, ScratchMatcher, WriteAction,
};

use super::permissions::{self, beyond, is_public};
use super::plan::{Conflict, Existing, Plan, Planner};
use super::summary::Summary;
use super::survey::{Entry, Survey};
use super::{Content, Options};
use crate::cli::place::operator_for;

/// How many records of unchanged files share a transaction.
const RECORDS_PER_TRANSACTION: usize = 1_000;

pub struct Copier<'a> {
    drive: &'a Drive,
    top: &'a DrivePath,
    options: Options,
    survey: Survey,
    summary: &'a mut Summary,
    scratch: ScratchMatcher,
    /// The folders as this run has left them, or as a dry run would have.
    folders: HashMap<DrivePath, Folder>,
    /// Folders that are not on the drive, and whose contents are skipped.
    missing: HashSet<DrivePath>,
    /// The paths that this run has made private, or that a dry run would have.
    closed: HashSet<DrivePath>,
    /// For each name that the source grants to, whether the drive knows it.
    grantees: HashMap<String, bool>,
    unwritten: Vec<(DrivePath, ImportRecord)>,
}

#[derive(Clone)]
struct Folder {
    access: Access,
    /// Whether `--public` would have made it public.
    is_held_back: bool,
}

/// How a source's content compares with that on the drive.
enum Comparison {
    Same,
    /// Holds the content if it had to be fetched for the comparison.
    Differs(Option<NewBlob>),
}

impl<'a> Copier<'a> {
    pub fn new(
        drive: &'a Drive,
        top: &'a DrivePath,
        options: Options,
        survey: Survey,
        summary: &'a mut Summary,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            scratch: ScratchMatcher::of(&drive.read(|reader| reader.policy())?),
            drive,
            top,
            options,
            survey,
            summary,
            folders: HashMap::new(),
            missing: HashSet::new(),
            closed: HashSet::new(),
            grantees: HashMap::new(),
            unwritten: Vec::new(),
        })
    }

    /// Copies one entry. Only an error that would fail every later entry too is returned.
    pub fn copy(&mut self, mut entry: Entry<'_>) -> anyhow::Result<()> {
        let path = entry.location.path.clone();
        let is_skipped = self.missing.contains(&path.parent().unwrap_or_default());
        let copied = match is_skipped {
            true => Ok(()),
            false => (self.drop_unknown_grantees(&mut entry)).and_then(|()| self.try_copy(&entry)),
        };
        if entry.item.content.is_none() && !self.folders.contains_key(&path) {
            self.missing.insert(path.clone());
        }
        match copied.map_err(anyhow::Error::downcast::<Conflict>) {
            Ok(()) => {}
            Err(Ok(conflict)) => self.summary.add_conflict(&entry, conflict),
            Err(Err(error)) => match error.downcast_ref() {
                Some(
                    DriveError::DiskFull | DriveError::Catalog(_) | DriveError::Unavailable(..),
                ) => {
                    return Err(error);
                }
                _ => (self.summary.errors).push(format!("{}: {error:#}", entry.item.origin)),
            },
        }
        match self.unwritten.len() < RECORDS_PER_TRANSACTION {
            true => Ok(()),
            false => self.write_records(),
        }
    }

    pub fn write_records(&mut self) -> anyhow::Result<()> {
        let records = std::mem::take(&mut self.unwritten);
        if !self.options.dry_run && !records.is_empty() {
            self.drive.record_imports(&records)?;
        }
        Ok(())
    }

    fn try_copy(&mut self, entry: &Entry<'_>) -> anyhow::Result<()> {
        let (path, content) = (&entry.location.path, entry.item.content.as_deref());
        let parent = self.parent_of(path)?;
        let existing = (self.drive).read(|reader| Existing::read(path, &entry.item, reader))?;
        let planner = Planner {
            entry,
            inherited: &parent.access,
            is_top: path == self.top,
            options: self.options,
            survey: &self.survey,
        };
        let mut comparison = Comparison::Differs(None);
        let plan = match &existing {
            None => self.plan_new(&planner)?,
            Some(existing) => {
                let is_folder = existing.resource.is_folder();
                match content {
                    Some(_) if is_folder => bail!(DriveError::IsFolder(path.clone())),
                    Some(content) => comparison = self.compare(entry, content, existing)?,
                    None => {
                        ensure!(is_folder, DriveError::IsFile(path.clone()));
                        // Its contents are copied even if the folder itself is in conflict.
                        let folder = Folder::of(entry, planner.access(existing), &parent, None);
                        self.folders.insert(path.clone(), folder);
                        if entry.is_implied && !existing.was_held_back() {
                            return Ok(());
                        }
                    }
                }
                let differs = !is_folder && !matches!(comparison, Comparison::Same);
                let holds_files = is_folder
                    && existing.record.is_none()
                    && self.drive.read(|reader| reader.holds_files(path))?;
                planner.update(existing, differs, holds_files)?
            }
        };
        let mut access = planner.given(&plan.permissions);
        let opens_folder = existing.as_ref().is_some_and(|existing| {
            let is_ours = existing.resource.is_folder() && existing.record.is_some();
            is_ours && !beyond(&access, &planner.access(existing)).is_empty()
        });
        let blocker = |reader: &Reader<'_>| match opens_folder {
            true => self.exposed_descendant(path, reader),
            false => Ok(None),
        };
        if let Some(inner) = self.drive.read(blocker)? {
            bail!(Conflict::Opens(inner));
        }

        let Plan {
            permissions,
            edits,
            mut record,
            withheld,
        } = plan;
        record.validator = content.and_then(Content::validator);
        let old = existing.as_ref().map(|existing| &existing.resource);
        let incoming = match (content, comparison) {
            (Some(content), Comparison::Differs(fetched)) => Some((content, fetched)),
            _ => None,
        };
        let is_copied = incoming.is_some();
        let is_as_wanted = old.is_some_and(|old| old.permissions == permissions);
        let is_private = permissions.as_ref().is_some_and(|own| own.private);
        let standing = Folder::of(entry, access.clone(), &parent, Some(&record));
        let (mut id, caller) = (old.map(|old| old.id), operator_for(path));
        if is_as_wanted && !is_copied && edits.is_empty() {
            if existing
                .as_ref()
                .and_then(|existing| existing.record.as_ref())
                != Some(&record)
            {
                self.unwritten.push((path.clone(), record));
            }
        } else if self.options.dry_run {
            if let Some((content, _)) = incoming {
                self.check_dry_run(entry, content)?;
            }
        } else {
            let precondition = |reader: &Reader<'_>| {
                Ok(is_unchanged(reader, path, old, &parent.access)? && blocker(reader)?.is_none())
            };
            let action = WriteAction {
                precondition: &precondition,
                ..WriteAction::plain(&caller)
            };
            let file = incoming.map(|(content, fetched)| self.file(entry, content, fetched));
            let write = ImportWrite {
                file: file.transpose()?,
                permissions,
                edits,
            };
            let stored = match self.drive.import(action, &entry.location, write, record) {
                Err(DriveError::PreconditionFailed) => bail!(Conflict::Meanwhile),
                other => other?,
            };
            (id, access) = (Some(stored.id), stored.access);
        }

        let is_scratch = self.scratch.matches(path, content.is_none());
        let summary = &mut *self.summary;
        if content.is_some() {
            summary.add_file(id, is_copied, is_scratch.then_some(path));
            summary.held_back += u64::from(standing.is_held_back && !is_scratch);
        }
        if is_public(&access) && (is_copied || !entry.was_public) && !is_scratch {
            summary.add_published(path, content.is_some());
        }
        summary.note_withheld(&withheld);
        if is_private && !is_as_wanted && old.is_some() {
            self.closed.insert(path.clone());
        }
        if content.is_none() {
            self.survey.withhold(path, withheld);
            (self.folders).insert(path.clone(), Folder { access, ..standing });
        }
        Ok(())
    }

    fn plan_new(&self, planner: &Planner<'_>) -> anyhow::Result<Plan> {
        let path = &planner.entry.location.path;
        if let Some(user) = path.owner().filter(|_| path.is_home()) {
            let (kind, name) = user
                .strip_prefix(valise_drive::SPACES)
                .map_or(("user", user), |space| ("space", space));
            bail!("there is no {kind} {name}; run `valise {kind} add {name}`");
        }
        let (is_gone, is_name_private) = (self.drive)
            .read(|reader| Ok((reader.has_lost_import(path)?, reader.is_name_private(path)?)))?;
        if is_gone && !self.options.overwrite && !planner.entry.is_implied {
            bail!(Conflict::Gone);
        }
        Ok(planner.create(is_name_private))
    }

    fn parent_of(&self, path: &DrivePath) -> anyhow::Result<Folder> {
        let parent = path.parent().unwrap_or_default();
        if let Some(folder) = self.folders.get(&parent) {
            return Ok(folder.clone());
        }
        let found = self.drive.read(|reader| reader.find(&parent))?;
        Ok(Folder {
            access: found.ok_or(DriveError::NotFound(parent))?.access,
            is_held_back: false,
        })
    }

    fn compare(
        &self,
        entry: &Entry<'_>,
        content: &dyn Content,
        existing: &Existing,
    ) -> anyhow::Result<Comparison> {
        let (file, size) = (&existing.resource, content.size());
        if size.is_some_and(|size| size != file.size()) {
            return Ok(Comparison::Differs(None));
        }
        let is_dated_alike = size.is_some() && entry.item.modified == Some(file.modified);
        if content.is_remote() && existing.looks_imported && is_dated_alike {
            return Ok(Comparison::Same);
        }
        let (validator, mut fetched) = (content.validator(), None);
        let blob = match &existing.record {
            Some(record) if validator.is_some() && record.validator == validator => {
                record.blob.clone()
            }
            _ if content.is_remote() && !self.options.dry_run => {
                let blob = fetched.insert(self.drive.upload(content.open()?)?);
                Some(blob.id.clone())
            }
            _ => {
                let mut hasher = blake3::Hasher::new();
                io::copy(&mut content.open()?, &mut hasher)?;
                Some(hasher.finalize().to_hex().parse()?)
            }
        };
        let stored = file
            .content
            .as_ref()
            .map(|stored| (&stored.blob, stored.patches));
        Ok(match blob.as_ref().map(|blob| (blob, 0)) == stored {
            true => Comparison::Same,
            false => Comparison::Differs(fetched),
        })
    }

    fn file(
        &self,
        entry: &Entry<'_>,
        content: &dyn Content,
        fetched: Option<NewBlob>,
    ) -> anyhow::Result<NewFile> {
        let blob = match fetched {
            Some(blob) => blob,
            None => self.drive.upload(content.open()?)?,
        };
        Ok(NewFile {
            declared_type: entry.item.details.content_type.clone(),
            ..NewFile::of(blob)
        })
    }

    /// Returns the errors that a dry run can foresee, such as a lock or an unreadable file.
    fn check_dry_run(&self, entry: &Entry<'_>, content: &dyn Content) -> anyhow::Result<()> {
        if !content.is_remote() {
            content.open()?;
        }
        let caller = operator_for(&entry.location.path);
        match (self.drive).check_put(WriteAction::plain(&caller), &entry.location) {
            Ok(_) | Err(DriveError::NoParent(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Finds a descendant that a new grant on a folder would expose, though the source does not.
    fn exposed_descendant(
        &self,
        folder: &DrivePath,
        reader: &Reader<'_>,
    ) -> valise_drive::Result<Option<DrivePath>> {
        let mut closed = HashSet::new();
        for inner in reader.descendants(folder)? {
            let path = &inner.path;
            if inner.is_private() || self.closed.contains(path) || closed.contains(&inner.parent) {
                closed.insert(Some(inner.id));
                continue;
            }
            let blob = inner
                .content
                .and_then(|content| (content.patches == 0).then_some(content.blob));
            let is_as_imported = reader.import_record(path)?.is_some_and(|record| {
                let is_forced = self.options.overwrite;
                record.blob == blob && (is_forced || record.permissions == inner.permissions)
            });
            if !(inner.scratch || is_as_imported && self.survey.inherits_at_source(path)) {
                return Ok(Some(inner.path));
            }
        }
        Ok(None)
    }

    /// Drops grants to unknown names, which would otherwise go to whoever takes the name later.
    fn drop_unknown_grantees(&mut self, entry: &mut Entry<'_>) -> anyhow::Result<()> {
        for name in permissions::names(&entry.item.permissions) {
            if !self.grantees.contains_key(&name) {
                let checked = self.drive.read(|reader| reader.check_grantee(&name));
                self.grantees.insert(name.clone(), checked.is_ok());
                match checked {
                    Err(DriveError::Invalid(cause)) => self.summary.errors.push(format!(
                        "{}: not shared with {name}, and nor is anything else: {cause}",
                        entry.location.path
                    )),
                    other => other?,
                }
            }
            if !self.grantees[&name] {
                permissions::revoke(&mut entry.item.permissions, &Grantee::Named(name));
            }
        }
        Ok(())
    }
}

impl Folder {
    /// Works out the access of a folder, or of a file.
    fn of(entry: &Entry<'_>, access: Access, parent: &Self, record: Option<&ImportRecord>) -> Self {
        let would_be_public = match &entry.item.permissions.access {
            Some(at_source) => is_public(at_source),
            None if record.is_some_and(|record| record.asked.own.is_some()) => {
                is_public(&parent.access)
            }
            None => parent.is_held_back && access == parent.access,
        };
        Self {
            is_held_back: would_be_public && !is_public(&access),
            access,
        }
    }
}

/// Whether the drive is still as it was when the plan for a path was made.
fn is_unchanged(
    reader: &Reader<'_>,
    path: &DrivePath,
    seen: Option<&Resource>,
    inherited: &Access,
) -> valise_drive::Result<bool> {
    let version = |resource: &Resource| (resource.id, resource.position);
    let parent = reader.find(&path.parent().unwrap_or_default())?;
    Ok(
        reader.find(path)?.as_ref().map(version) == seen.map(version)
            && parent.is_some_and(|parent| parent.access.grants() == inherited.grants()),
    )
}
