//! Resource lookups with permission checks. An access error never reveals whether a resource
//! exists.

use super::Caller;
use crate::{DriveError, DrivePath, Reader, Resource, Result};

pub fn denied(verb: &'static str, path: &DrivePath) -> DriveError {
    DriveError::Denied {
        verb,
        path: path.clone(),
    }
}

impl Reader<'_> {
    /// Returns the resource at `path`, if the caller may read it.
    pub fn readable(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        match self.find(path)? {
            Some(resource) if self.is_visible_to(&resource, caller)? => Ok(resource),
            _ => Err(self.not_found_or_denied(caller, path)?),
        }
    }

    /// Like [`Self::find`], but hides other users' scratch files. It checks no other permission.
    pub fn find_as(&self, caller: &Caller, path: &DrivePath) -> Result<Option<Resource>> {
        Ok(self
            .find(path)?
            .filter(|found| !found.is_hidden_from(caller)))
    }

    pub(crate) fn writable(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        match self.find_as(caller, path)? {
            Some(resource) if resource.writable_by(caller) => Ok(resource),
            Some(resource) if resource.readable_by(caller) => Err(denied("write", path)),
            _ => Err(self.not_found_or_denied(caller, path)?),
        }
    }

    /// Returns the resource at `path`, if the caller may share it.
    pub fn managed(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        match self.find(path)? {
            Some(found) if found.is_managed_by(caller) => Ok(found),
            Some(found) if found.readable_by(caller) => Err(denied("set the permissions of", path)),
            _ => Err(self.not_found_or_denied(caller, path)?),
        }
    }

    /// Returns the error for a missing or unreadable path. The choice depends only on folders that
    /// the caller can read anyway.
    pub(crate) fn not_found_or_denied(
        &self,
        caller: &Caller,
        path: &DrivePath,
    ) -> Result<DriveError> {
        let mut may_know = caller.owns(path);
        if !matches!(caller, Caller::Anonymous) {
            may_know |= path.owner().is_none();
            for above in path.ancestors().filter(|above| above.owner().is_some()) {
                may_know = may_know
                    || self
                        .find(&above)?
                        .is_some_and(|folder| folder.readable_by(caller));
            }
        }
        Ok(if may_know {
            DriveError::NotFound(path.clone())
        } else {
            denied("read", path)
        })
    }

    /// Returns the parent folder of `path`, if the caller may add and remove its entries.
    pub(crate) fn writable_parent(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        for (distance, above) in path.ancestors().enumerate() {
            let Some(nearest) = self.find_as(caller, &above)? else {
                continue;
            };
            return if !nearest.writable_by(caller) {
                Err(denied("write", path))
            } else if !nearest.is_folder() {
                Err(DriveError::IsFile(nearest.path))
            } else if distance > 0 {
                Err(DriveError::NoParent(path.parent().unwrap_or_default()))
            } else {
                self.check_not_query_folder(&nearest).map(|()| nearest)
            };
        }
        Err(denied("write", path))
    }

    /// Returns the resource and its descendants, if the caller may delete or move them.
    pub(crate) fn removable(&self, caller: &Caller, path: &DrivePath) -> Result<Vec<Resource>> {
        let missing = || DriveError::NotFound(path.clone());
        self.writable_parent(caller, path)
            .map_err(|error| match error {
                DriveError::NoParent(_) | DriveError::IsFile(_) => missing(),
                other => other,
            })?;
        self.writable_tree(caller, self.find_as(caller, path)?.ok_or_else(missing)?)
    }

    /// Returns `top` and its descendants, if the caller may write them all.
    pub(crate) fn writable_tree(&self, caller: &Caller, top: Resource) -> Result<Vec<Resource>> {
        let path = &top.path.clone();
        let mut tree = vec![top];
        tree.extend(self.descendants(path)?);
        match tree.iter().all(|resource| resource.writable_by(caller)) {
            true => Ok(tree),
            false => Err(denied("remove everything in", path)),
        }
    }

    pub fn nearest_ancestor(&self, path: &DrivePath) -> Result<Option<Resource>> {
        let mut above = path.ancestors();
        above
            .find_map(|ancestor| self.find(&ancestor).transpose())
            .transpose()
    }

    pub(crate) fn parent_of(&self, resource: &Resource) -> Result<Resource> {
        let path = resource.path.parent().unwrap_or_default();
        self.find(&path)?.ok_or(DriveError::NoParent(path))
    }
}
