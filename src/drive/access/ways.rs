//! The ways to what is shared. A user can list the folders above anything that they may read, and
//! sees in them only the next step, so that one mount of `/DAV/` leads to it all.

use std::collections::HashSet;

use super::{Access, Caller};
use crate::tree::resource::Tags;
use crate::{DrivePath, Reader, Resource, Result};

impl Reader<'_> {
    /// Like [`Self::readable`], but also finds a folder that leads to something readable. Only the
    /// name of such a folder is told.
    pub fn listable(&self, caller: &Caller, path: &DrivePath) -> Result<Resource> {
        match self.find(path)? {
            Some(found) if self.is_visible_to(&found, caller)? => Ok(found),
            Some(found) if !self.ways(caller, &found)?.is_empty() => self.name_only(found),
            _ => Err(self.not_found_or_denied(caller, path)?),
        }
    }

    /// Keeps those of a folder's descendants that the caller may read, or that lead to such.
    pub fn visible_among(
        &self,
        caller: &Caller,
        folder: &Resource,
        beneath: Vec<Resource>,
    ) -> Result<Vec<Resource>> {
        let is_closed = |inner: &Resource| inner.is_folder() && !inner.readable_by(caller);
        let ways = match beneath.iter().any(is_closed) || !folder.readable_by(caller) {
            true => self.ways(caller, folder)?,
            false => HashSet::new(),
        };
        let mut visible = Vec::new();
        for inner in beneath {
            let is_way = ways.contains(&inner.path);
            match inner.readable_by(caller) {
                // Every home has a `Public/`, which is of no interest to others while it is empty.
                true if inner.path.is_public_folder()
                    && !is_way
                    && !self.shows_home_of(&inner, caller)? => {}
                true => visible.push(inner),
                false if is_way => visible.push(self.name_only(inner)?),
                false => {}
            }
        }
        Ok(visible)
    }

    /// Returns the topmost files and folders that are shared with the caller, in others' homes and in
    /// spaces.
    pub fn shared_with(&self, caller: &Caller) -> Result<Vec<Resource>> {
        let mut tops = Vec::<Resource>::new();
        let mut seen = HashSet::new();
        for root in self.readable_roots(caller, &DrivePath::default())? {
            let is_own = root.path.owner() == caller.name();
            if !is_own && !root.path.ancestors().any(|above| seen.contains(&above)) {
                seen.insert(root.path.clone());
                tops.push(root);
            }
        }
        Ok(tops)
    }

    fn shows_home_of(&self, public_folder: &Resource, caller: &Caller) -> Result<bool> {
        Ok(self.parent_of(public_folder)?.readable_by(caller))
    }

    /// Returns the paths beneath a folder that are readable permission roots or lie above one.
    /// Visitors get none, since a client that is not challenged never signs in.
    fn ways(&self, caller: &Caller, folder: &Resource) -> Result<HashSet<DrivePath>> {
        let mut ways = HashSet::new();
        if caller.user().is_none() || !folder.is_folder() {
            return Ok(ways);
        }
        for root in self.readable_roots(caller, &folder.path)? {
            let upwards = std::iter::successors(Some(root.path), DrivePath::parent);
            ways.extend(upwards.take_while(|path| *path != folder.path));
        }
        Ok(ways)
    }

    /// Returns the places beneath a folder at which the caller's reading may begin.
    fn readable_roots(&self, caller: &Caller, folder: &DrivePath) -> Result<Vec<Resource>> {
        let bound = caller
            .bounds()
            .path
            .as_ref()
            .filter(|bound| folder.contains(bound) && *bound != folder);
        let bound = bound.map(|path| self.find(path)).transpose()?.flatten();
        let mut roots = Vec::new();
        for root in bound
            .into_iter()
            .chain(self.permission_roots_beneath(folder)?)
        {
            let is_bare = || match root.path.is_public_folder()
                && caller.bounds().path.as_ref() != Some(&root.path)
            {
                true => self
                    .any_beneath(&root.path, |inner| inner.readable_by(caller))
                    .map(|any| !any),
                false => Ok(false),
            };
            if root.path.owner().is_some() && root.readable_by(caller) && !is_bare()? {
                roots.push(root);
            }
        }
        Ok(roots)
    }

    fn name_only(&self, folder: Resource) -> Result<Resource> {
        let time = self.drive_created()?.unwrap_or_default();
        Ok(Resource {
            creator: None,
            author: None,
            created: time,
            modified: time,
            tags: Tags::default(),
            permissions: None,
            access: Access {
                mode: super::Mode::NONE,
                ..Access::OWNER_ONLY
            },
            ..folder
        })
    }
}
