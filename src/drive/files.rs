//! Creating and replacing single files and folders.

use super::access::denied;
use super::log::ChangeKind;
use super::{Action, Content, Drive, DriveError, Location, NewBlob, Reader, Resource, Result};

pub struct NewFile {
    pub blob: NewBlob,
    pub declared_type: Option<String>,
}

pub struct Written {
    pub resource: Resource,
    /// Whether something was at that path before.
    pub replaced: bool,
}

enum Slot {
    Occupied(Resource),
    Vacant { parent: Resource },
}

impl Drive {
    /// Makes the checks of [`Drive::put`], so that an upload can be refused before it is sent.
    pub fn check_put(&self, action: Action<'_>, location: &Location) -> Result<()> {
        self.read(|reader| reader.slot_for_file(action, location).map(drop))
    }

    pub fn put(&self, action: Action<'_>, location: &Location, file: NewFile) -> Result<Written> {
        self.write(|writer| {
            let (before, mut resource) = match writer.slot_for_file(action, location)? {
                Slot::Occupied(old) => (Some(old.clone()), old),
                Slot::Vacant { parent } => (
                    None,
                    writer.new_resource(location.clone(), &parent, action.caller.name())?,
                ),
            };
            resource.modified = writer.now;
            resource.content = Some(Content {
                blob: file.blob.id.clone(),
                size: file.blob.size,
                declared_type: file.declared_type,
            });
            let position = writer.log(
                ChangeKind::Written,
                action.caller,
                before.as_ref(),
                &resource,
            )?;
            writer.store(&mut resource, position)?;
            self.blobs.keep(file.blob)?;
            Ok(Written {
                resource,
                replaced: before.is_some(),
            })
        })
    }

    pub fn make_folder(&self, action: Action<'_>, location: &Location) -> Result<Resource> {
        self.write(|writer| {
            let existing = writer.find(&location.path)?;
            // Clients make each folder on the way down, and expect to hear that it is there.
            if existing
                .as_ref()
                .is_some_and(|it| it.readable_by(action.caller))
            {
                return Err(DriveError::Exists(location.path.clone()));
            }
            let parent = writer.writable_parent(action.caller, &location.path)?;
            if existing.is_some() {
                return Err(denied("write", &location.path));
            }
            action.check_precondition(writer)?;
            let mut folder =
                writer.new_resource(location.clone(), &parent, action.caller.name())?;
            let position = writer.log(ChangeKind::Written, action.caller, None, &folder)?;
            writer.store(&mut folder, position)?;
            Ok(folder)
        })
    }
}

impl Reader<'_> {
    fn slot_for_file(&self, action: Action<'_>, location: &Location) -> Result<Slot> {
        let (caller, path) = (action.caller, &location.path);
        let slot = match self.find(path)? {
            Some(old) if !old.writable_by(caller) => return Err(denied("write", path)),
            Some(old) if old.is_folder() => return Err(DriveError::IsFolder(path.clone())),
            Some(old) => Slot::Occupied(old),
            None => Slot::Vacant {
                parent: self.writable_parent(caller, path)?,
            },
        };
        action.check_precondition(self)?;
        Ok(slot)
    }
}
