//! Lists a folder of any size, a page at a time.

use super::resource::select;
use crate::{Reader, Resource, ResourceId, Result};

impl Reader<'_> {
    /// Returns the ids of a folder's children, in no order.
    pub fn child_ids(&self, folder: &Resource) -> Result<Vec<ResourceId>> {
        let sql = "SELECT id FROM resources WHERE parent = ?1 AND deleted IS NULL";
        self.all(sql, [folder.id], |row| row.get(0))
    }

    /// Returns the ids of a folder's descendants, each folder before its contents.
    pub fn descendant_ids(&self, folder: &Resource) -> Result<Vec<ResourceId>> {
        let sql = "SELECT id FROM resources WHERE path > ?1 AND path < ?2 AND deleted IS NULL ORDER BY path";
        self.all(sql, folder.path.range_beneath(), |row| row.get(0))
    }

    /// Returns those of the resources that are still beneath `folder`, in path order.
    pub fn still_beneath(&self, folder: &Resource, ids: &[ResourceId]) -> Result<Vec<Resource>> {
        let mut found = self.all_by_keys(
            &select("r.id IN (keys) AND r.deleted IS NULL"),
            ids,
            Resource::from_row,
        )?;
        found.retain(|resource| folder.path.contains(&resource.path));
        found.sort_unstable_by(|one, other| one.path.as_str().cmp(other.path.as_str()));
        Ok(found)
    }
}
