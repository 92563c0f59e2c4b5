//! Migrates permissions from storage format 5 and earlier, where a resource's permissions replaced
//! those of its ancestors, to additive grants that give the same access.

use super::Permissions;
use crate::catalog::Catalog;
use crate::sql::params;
use crate::{Counter, Result};

impl Catalog {
    pub(crate) fn convert_permissions(&self) -> Result<()> {
        if self.read(|reader| reader.counter(Counter::UnconvertedPermissions))? == 0 {
            return Ok(());
        }
        self.write(|writer| {
            // Another node may have converted them in the meantime.
            if writer.counter(Counter::UnconvertedPermissions)? == 0 {
                return Ok(());
            }
            // The SQL migration has saved the old permissions as each row's access.
            for row in writer.resources("r.permissions IS NOT NULL", ())? {
                let parent = writer.row(row.parent.unwrap_or_default())?;
                let own = match parent.filter(|parent| parent.path.owner() == row.path.owner()) {
                    Some(parent) => Permissions::for_access(&row.access, &parent.access),
                    None => row.permissions.map(|own| Permissions {
                        private: true,
                        ..own
                    }),
                };
                // The row stays a permission root even if it grants nothing, so its descendants
                // need no update.
                let sql = "UPDATE resources SET permissions = ?2 WHERE id = ?1";
                writer.execute(sql, params![row.id, own.unwrap_or_default()])?;
            }
            writer.recount_deleted_bytes()?;
            writer.set_counter(Counter::UnconvertedPermissions, 0)
        })
    }
}
