//! Spaces: homes that belong to no one person. Their managers have an owner's rights.

use super::users::check_name;
use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::{
    AuditAction, Caller, Drive, DriveError, DrivePath, Grant, Link, Reader, Result, SPACES,
    SharingChange,
};

pub struct Space {
    /// Its name as an owner, such as `spaces/lab`.
    pub owner: String,
    pub path: DrivePath,
    pub managers: Vec<String>,
}

#[derive(Default)]
pub struct NewSpace {
    pub readers: Vec<String>,
    pub writers: Vec<String>,
    pub managers: Vec<String>,
    pub quota: Option<u64>,
}

/// Returns a space's name as an owner.
pub fn space_owner(name: &str) -> String {
    format!("{SPACES}{name}")
}

impl Drive {
    /// Adds a space, with an `rdf_sink/`. `caller` is named in the audit trail.
    pub fn add_space(&self, caller: &Caller, name: &str, new: NewSpace) -> Result<()> {
        check_name(name)?;
        let owner = &space_owner(name);
        self.write(|writer| {
            if let Some(twin) = writer.case_twin(owner)? {
                let state = if writer.is_space(&twin)? {
                    "already exists"
                } else {
                    "was removed, and its files are kept"
                };
                return Err(DriveError::Invalid(format!(
                    "/DAV/{twin}/ {state}; choose another name"
                )));
            }
            let quota = new
                .quota
                .map(|quota| i64::try_from(quota).unwrap_or(i64::MAX));
            writer.execute(
                "INSERT INTO users (name, admin, quota) VALUES (?1, FALSE, ?2)",
                crate::params![owner, quota],
            )?;
            writer.execute("INSERT INTO spaces VALUES (?1)", [owner])?;
            writer.make_folder_of_spaces(owner)?;
            let home = writer.make_home(owner)?;
            new.managers
                .iter()
                .try_for_each(|user| writer.join_group(user, owner))?;
            let change = SharingChange {
                read: new.readers,
                write: new.writers,
                ..SharingChange::default()
            };
            writer.audit(
                caller,
                AuditAction::Created,
                &home,
                Some(&change.to_string()),
            )?;
            let position = writer.log(ChangeKind::Shared, caller, &home)?;
            writer.change_sharing(home, &change, position).map(drop)
        })
    }

    /// Makes `users` the only managers of a space. Returns the links of former managers, which end.
    pub fn set_managers(&self, caller: &Caller, name: &str, users: &[String]) -> Result<Vec<Link>> {
        let owner = &space_owner(name);
        self.write(|writer| {
            writer.require_owner(owner)?;
            let (former, mut ended) = (
                writer.members(owner)?,
                writer.links_within(&DrivePath::home_of(owner)?)?,
            );
            ended.retain(|link| former.contains(&link.creator) && !users.contains(&link.creator));
            ended
                .iter()
                .try_for_each(|link| writer.revoke_link(caller, link))?;
            writer.replace_managers(owner, users)?;
            let detail = format!("managers: {}", users.join(", "));
            writer.audit(
                caller,
                AuditAction::Shared,
                &writer.home(owner)?,
                Some(&detail),
            )?;
            Ok(ended)
        })
    }

    /// Ends all access to a space but that of administrators, and returns the grants that it revoked.
    /// Its files are kept, and its name stays reserved.
    pub fn remove_space(&self, name: &str) -> Result<Vec<Grant>> {
        let owner = &space_owner(name);
        self.write(|writer| {
            writer.require_owner(owner)?;
            writer.execute("DELETE FROM spaces WHERE name = ?1", [owner])?;
            writer.replace_managers(owner, &[])?;
            writer.close_home(owner)
        })
    }
}

impl Reader<'_> {
    pub fn spaces(&self) -> Result<Vec<Space>> {
        let owners: Vec<String> = self.all("SELECT name FROM spaces ORDER BY name", (), |row| {
            row.get(0)
        })?;
        let space = |owner: String| {
            Ok(Space {
                path: DrivePath::home_of(&owner)?,
                managers: self.members(&owner)?,
                owner,
            })
        };
        owners.into_iter().map(space).collect()
    }

    /// Fails unless there is such a user or space.
    pub fn require_owner(&self, owner: &str) -> Result<()> {
        match owner.strip_prefix(SPACES) {
            None => self.require_user(owner).map(drop),
            Some(_) if self.is_space(owner)? => Ok(()),
            Some(name) => Err(DriveError::Invalid(format!("there is no space {name:?}"))),
        }
    }

    fn is_space(&self, owner: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM spaces WHERE name = ?1", [owner])
    }
}

impl Writer<'_> {
    fn replace_managers(&self, owner: &str, users: &[String]) -> Result<()> {
        for leaving in self
            .members(owner)?
            .iter()
            .filter(|user| !users.contains(user))
        {
            self.leave_group(leaving, owner)?;
        }
        users
            .iter()
            .try_for_each(|user| self.join_group(user, owner))
    }

    fn make_folder_of_spaces(&self, owner: &str) -> Result<()> {
        let path = DrivePath::home_of(owner)?.parent().unwrap_or_default();
        if self.find(&path)?.is_some() {
            return Ok(());
        }
        let top = path.parent().unwrap_or_default();
        let top = self.find(&top)?.ok_or(DriveError::NoParent(top))?;
        let mut folder = self.new_resource(top.path.child(path.name())?, &top, None)?;
        let position = self.log(ChangeKind::Written, &Caller::operator(owner), &folder)?;
        self.store(&mut folder, position)
    }
}
