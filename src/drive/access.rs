//! Looking resources up on a caller's behalf. A refusal never tells whether a resource exists.

use super::{Caller, DriveError, DrivePath, Reader, Resource, Result};

/// Who writes, with which locks, and on what condition. All are checked inside the write's transaction.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    pub caller: &'a Caller,
    pub lock_tokens: &'a [String],
    pub precondition: &'a dyn Fn(&Reader<'_>) -> Result<bool>,
}

impl<'a> Action<'a> {
    pub fn plain(caller: &'a Caller) -> Self {
        Self {
            caller,
            lock_tokens: &[],
            precondition: &|_| Ok(true),
        }
    }

    pub(super) fn check_precondition(&self, reader: &Reader<'_>) -> Result<()> {
        match (self.precondition)(reader)? {
            true => Ok(()),
            false => Err(DriveError::PreconditionFailed),
        }
    }
}

pub(super) fn denied(verb: &'static str, path: &DrivePath) -> DriveError {
    DriveError::Denied {
        verb,
        path: path.clone(),
    }
}

impl Reader<'_> {
    pub fn readable(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        match self.find(path)? {
            Some(resource) if resource.readable_by(caller) => Ok(resource),
            _ => Err(self.unseen(caller, path)?),
        }
    }

    pub(super) fn writable(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        match self.find(path)? {
            Some(resource) if resource.writable_by(caller) => Ok(resource),
            Some(resource) if resource.readable_by(caller) => Err(denied("write", path)),
            _ => Err(self.unseen(caller, path)?),
        }
    }

    /// The error for a path that is missing or unreadable. It depends only on folders that the
    /// caller can see anyway.
    pub(super) fn unseen(&self, caller: &Caller, path: &DrivePath) -> Result<DriveError> {
        let mut in_view = caller.acts_for(path.owner());
        if caller.user().is_some() {
            in_view |= path.owner().is_none();
            for above in path.ancestors().filter(|above| above.owner().is_some()) {
                in_view = in_view || self.find(&above)?.is_some_and(|it| it.readable_by(caller));
            }
        }
        Ok(if in_view {
            DriveError::NotFound(path.clone())
        } else {
            denied("read", path)
        })
    }

    /// The folder that holds `path`, if the caller may add names to it and remove them.
    pub(super) fn writable_parent(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        for (distance, above) in path.ancestors().enumerate() {
            let Some(nearest) = self.find(&above)? else {
                continue;
            };
            return if !nearest.writable_by(caller) {
                Err(denied("write", path))
            } else if !nearest.is_folder() {
                Err(DriveError::IsFile(nearest.path))
            } else if distance > 0 {
                Err(DriveError::NoParent(path.parent().unwrap_or_default()))
            } else {
                Ok(nearest)
            };
        }
        Err(denied("write", path))
    }

    /// The resource and all beneath it, if the caller may take them away.
    pub(super) fn removable(&self, caller: &Caller, path: &DrivePath) -> Result<Vec<Resource>> {
        let missing = || DriveError::NotFound(path.clone());
        self.writable_parent(caller, path)
            .map_err(|error| match error {
                DriveError::NoParent(_) | DriveError::IsFile(_) => missing(),
                other => other,
            })?;
        let mut tree = vec![self.find(path)?.ok_or_else(missing)?];
        tree.extend(self.descendants(path)?);
        match tree.iter().all(|resource| resource.writable_by(caller)) {
            true => Ok(tree),
            false => Err(denied("remove all that is at", path)),
        }
    }

    pub(super) fn nearest_above(&self, path: &DrivePath) -> Result<Option<Resource>> {
        let mut above = path.ancestors();
        above.find_map(|it| self.find(&it).transpose()).transpose()
    }

    pub(super) fn parent_of(&self, resource: &Resource) -> Result<Resource> {
        let path = resource.path.parent().unwrap_or_default();
        self.find(&path)?.ok_or(DriveError::NoParent(path))
    }
}
