//! Creating and replacing single files and folders.

use std::time::Duration;

use crate::access::denied;
use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::{
    AuditAction, Content, Drive, DriveError, DrivePath, Edit, Location, NewBlob, Property, Reader,
    Resource, Result, WriteAction,
};

pub struct NewFile {
    pub blob: NewBlob,
    pub declared_type: Option<String>,
    /// The edits to apply in the same transaction.
    pub edits: Vec<Edit>,
}

impl NewFile {
    pub fn of(blob: NewBlob) -> Self {
        Self {
            blob,
            declared_type: None,
            edits: Vec::new(),
        }
    }

    pub(crate) fn content(&self) -> Content {
        Content {
            blob: self.blob.id.clone(),
            size: self.blob.size,
            declared_type: self.declared_type.clone(),
            tag: None,
            patches: 0,
        }
    }
}

pub struct WriteOutcome {
    pub resource: Resource,
    /// Whether a resource existed at the path before.
    pub replaced: bool,
    /// Whether the content that it replaced is in the history.
    pub kept_earlier: bool,
    /// Whether the drive made the resource private, to keep it from gaining new readers.
    pub made_private: bool,
}

/// What is known about an upload before its content arrives.
pub struct PutCheck {
    /// The largest size that the home's quota allows, or `None` if there is no quota.
    pub available_bytes: Option<u64>,
    pub scratch: bool,
}

/// Whether the content that a write replaces goes into the history.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OldVersion {
    Kept,
    Dropped,
}

enum Slot {
    Occupied(Resource),
    /// Nothing that the caller can see is there. `hidden` is any scratch file of another user at
    /// the path, which is deleted rather than overwritten.
    Vacant {
        parent: Resource,
        hidden: Vec<Resource>,
    },
}

impl Drive {
    /// Runs the checks of [`Drive::put`], so that an upload can be rejected before it is sent.
    pub fn check_put(&self, action: WriteAction<'_>, location: &Location) -> Result<PutCheck> {
        action.caller.check_not_read_only()?;
        self.read(|reader| {
            reader.prefetch(|| (reader.rehearse_slot(&location.path), reader.policy()))?;
            let freed = match reader.slot_for_file(action, location)? {
                Slot::Occupied(old) => old.size(),
                Slot::Vacant { .. } => 0,
            };
            let available_bytes = reader
                .usage(location.path.owner().unwrap_or_default())?
                .available_bytes();
            let scratch =
                crate::policy::ScratchMatcher::of(&reader.policy()?).matches(&location.path, false);
            Ok(PutCheck {
                available_bytes: available_bytes.map(|available_bytes| available_bytes + freed),
                scratch,
            })
        })
    }

    /// Returns the row and the properties that [`Drive::put`] would leave, as far as the caller may know them.
    pub fn preview_put(
        &self,
        action: WriteAction<'_>,
        location: &Location,
        file: &NewFile,
    ) -> Result<(Resource, Vec<Property>)> {
        self.read(|reader| {
            let now = jiff::Timestamp::now().as_second();
            let new = |parent: &Resource| {
                (
                    Resource::new(0, location.clone(), parent, action.caller.name(), now),
                    Vec::new(),
                )
            };
            let (mut resource, properties) = match reader.slot_for_file(action, location)? {
                Slot::Occupied(old) if old.readable_by(action.caller) => {
                    (old.clone(), reader.properties(old.id)?)
                }
                Slot::Occupied(old) => new(&old),
                Slot::Vacant { parent, .. } => new(&parent),
            };
            (resource.content, resource.modified) = (Some(file.content()), now);
            Ok((resource, properties))
        })
    }

    pub fn put(
        &self,
        action: WriteAction<'_>,
        location: &Location,
        file: NewFile,
    ) -> Result<WriteOutcome> {
        self.with_staged(file, |writer, file| {
            let path = &location.path;
            writer.prefetch(|| {
                let earlier = (
                    writer.latest_date_at(path),
                    writer.last_departure(path),
                    writer.was_deleted_private(path),
                );
                (
                    writer.reload_caller(action.caller),
                    writer.rehearse_slot(path),
                    earlier,
                )
            })?;
            writer.act(action, |writer, action| {
                self.put_within(writer, action, location, file)
            })
        })
    }

    /// Runs a write that stores `file`.
    pub(crate) fn with_staged<T>(
        &self,
        mut file: NewFile,
        write: impl FnOnce(&Writer<'_>, NewFile) -> Result<T>,
    ) -> Result<T> {
        self.stage_blob(&mut file.blob)?;
        let blob = file.blob.id.clone();
        let written = self.write(|writer| write(writer, file));
        if written.is_err() && !self.blobs.is_bucket() {
            // Free a rejected upload's space now. If this fails, the collector does it later.
            self.collect_blobs(&[blob], Duration::ZERO)
                .unwrap_or_default();
        }
        written
    }

    pub(crate) fn put_within(
        &self,
        writer: &Writer<'_>,
        action: WriteAction<'_>,
        location: &Location,
        file: NewFile,
    ) -> Result<WriteOutcome> {
        self.put_as(
            writer,
            action,
            location,
            file.content(),
            file,
            OldVersion::Kept,
        )
    }

    pub(crate) fn put_as(
        &self,
        writer: &Writer<'_>,
        action: WriteAction<'_>,
        location: &Location,
        content: Content,
        file: NewFile,
        old_version: OldVersion,
    ) -> Result<WriteOutcome> {
        let written = writer.put_content(action, location, content, &file.edits, old_version)?;
        // Check before committing the blob, so that a rejected one takes no space.
        writer.enforce_quotas()?;
        if file.blob.size > 0 && self.free_space()? == 0 {
            return Err(DriveError::DiskFull);
        }
        self.commit_blob(writer, file.blob).map(|()| written)
    }

    pub(crate) fn commit_blob(&self, writer: &Writer<'_>, blob: NewBlob) -> Result<()> {
        if let Some(sums) = &blob.checksums {
            writer.store_checksums(&blob.id, sums)?;
        }
        match self.blobs.needs_journal(&blob) {
            true => writer.add_to_journal(&blob),
            false => self.blobs.commit(blob),
        }
    }

    pub fn make_folder(
        &self,
        action: WriteAction<'_>,
        location: &Location,
    ) -> Result<WriteOutcome> {
        self.write_as(action, |writer, action| {
            writer.make_folder(action, location)
        })
    }
}

impl Writer<'_> {
    pub(crate) fn make_folder(
        &self,
        action: WriteAction<'_>,
        location: &Location,
    ) -> Result<WriteOutcome> {
        let existing = self.find(&location.path)?;
        // Clients create each ancestor in turn, and expect "exists" rather than "denied".
        if existing.is_some() && self.listable(action.caller, &location.path).is_ok() {
            return Err(DriveError::Exists(location.path.clone()));
        }
        let parent = self.writable_parent(action.caller, &location.path)?;
        if existing.is_some() {
            return Err(denied("write", &location.path));
        }
        action.check_precondition(self)?;
        self.check_unlocked(action, &parent.path)?;
        let mut folder = self.new_resource(location.clone(), &parent, action.caller.name())?;
        let position = self.log(ChangeKind::Written, action.caller, &folder)?;
        let made_private =
            self.store_at_new_path(&mut folder, &parent, None, action.caller, position)?;
        self.audit(action.caller, AuditAction::Created, &folder, None)?;
        Ok(WriteOutcome {
            resource: folder,
            replaced: false,
            kept_earlier: false,
            made_private,
        })
    }

    pub(crate) fn put_content(
        &self,
        action: WriteAction<'_>,
        location: &Location,
        content: Content,
        edits: &[Edit],
        old_version: OldVersion,
    ) -> Result<WriteOutcome> {
        let caller = action.caller;
        let mut slot = self.slot_for_file(action, location)?;
        let mut file = match &slot {
            Slot::Occupied(old) => Resource {
                earlier_date: Some(old.latest_date()),
                ..old.clone()
            },
            Slot::Vacant { parent, .. } => {
                self.new_resource(location.clone(), parent, caller.name())?
            }
        };
        let position = self.log(ChangeKind::Written, caller, &file)?;
        (file.content, file.author) = (Some(content), caller.name().map(str::to_owned));
        (file.modified, file.saved, file.stored) = (self.now, self.now, position);
        file.placed_by.clone_from(&file.author);
        file.bound.clone_from(&caller.bounds().path);
        let (mut made_private, mut kept_earlier) = (false, false);
        match &mut slot {
            Slot::Occupied(old) => {
                // The content is unchanged, so the dates that identified it remain valid.
                if old.content == file.content {
                    (file.earlier_date, file.modified) = (old.earlier_date, old.modified);
                    file.set_modified(self.now);
                }
                self.store(&mut file, position)?;
                if old_version == OldVersion::Kept {
                    kept_earlier = self.keep_revision(old, &file, &old.access, position)?;
                }
            }
            Slot::Vacant { parent, hidden } => {
                self.remove(hidden, caller, position)?;
                made_private = self.store_at_new_path(&mut file, parent, None, caller, position)?;
            }
        }
        // A series of updates is one entry, as it is one version.
        if old_version == OldVersion::Kept {
            let is_new = matches!(slot, Slot::Vacant { .. });
            self.audit(
                caller,
                if is_new {
                    AuditAction::Created
                } else {
                    AuditAction::Wrote
                },
                &file,
                None,
            )?;
        }
        if !edits.is_empty() {
            self.apply_edits(caller, &mut file, edits, position)?;
        }
        Ok(WriteOutcome {
            resource: file,
            replaced: matches!(slot, Slot::Occupied(_)),
            kept_earlier,
            made_private,
        })
    }
}

impl Reader<'_> {
    /// Runs the queries that checking an upload usually takes, for [`Self::prefetch`].
    fn rehearse_slot(&self, path: &DrivePath) -> impl Sized {
        let parent = path.parent().unwrap_or_default();
        let rows = [path, &parent].map(|path| (self.find(path), self.locks_on(path)));
        (rows, self.usage(path.owner().unwrap_or_default()))
    }

    fn slot_for_file(&self, action: WriteAction<'_>, location: &Location) -> Result<Slot> {
        let (caller, path) = (action.caller, &location.path);
        let slot = match self.find_as(caller, path)? {
            Some(old) if !old.writable_by(caller) => return Err(denied("write", path)),
            Some(old) if old.is_folder() => return Err(DriveError::IsFolder(path.clone())),
            Some(old) => Slot::Occupied(old),
            None => Slot::Vacant {
                parent: self.writable_parent(caller, path)?,
                hidden: match self.find(path)? {
                    Some(old) => self
                        .check_unlocked(action, path)
                        .and(self.writable_tree(caller, old))?,
                    None => Vec::new(),
                },
            },
        };
        action.check_precondition(self)?;
        let (Slot::Occupied(changed)
        | Slot::Vacant {
            parent: changed, ..
        }) = &slot;
        self.check_unlocked(action, &changed.path)?;
        Ok(slot)
    }
}
