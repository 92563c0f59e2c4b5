//! Groups of users.

use super::users::check_name;
use crate::access::GROUP_MARK;
use crate::catalog::Writer;
use crate::changes::events::Cause;
use crate::changes::log::ChangeKind;
use crate::sql::params;
use crate::{Caller, Counter, Drive, DriveError, DrivePath, Grantee, Reader, Result};

pub struct Group {
    pub name: String,
    pub members: Vec<String>,
}

impl Drive {
    /// Adds users to a group, creating the group if needed.
    pub fn add_to_group(&self, group: &str, users: &[String]) -> Result<()> {
        check_name(group)?;
        self.write(|writer| {
            writer.make_group(group)?;
            users
                .iter()
                .try_for_each(|user| writer.join_group(user, group))
        })
    }

    pub fn remove_from_group(&self, group: &str, users: &[String]) -> Result<()> {
        self.write(|writer| {
            writer.check_grantee(&format!("{GROUP_MARK}{group}"))?;
            users
                .iter()
                .try_for_each(|user| writer.leave_group(user, group))
        })
    }

    /// Removes a group and its grants, which would otherwise pass to a new group of the same name.
    pub fn remove_group(&self, group: &str) -> Result<()> {
        let name = format!("{GROUP_MARK}{group}");
        self.write(|writer| {
            writer.check_grantee(&name)?;
            let top = DrivePath::default();
            let top = writer.find(&top)?.ok_or(DriveError::NotFound(top))?;
            let position = writer.log(ChangeKind::Shared, &Caller::Anonymous, &top)?;
            let grantee = Grantee::Named(name.clone());
            writer.recompute_access_beneath(&top, position, |own| own.revoke(&grantee))?;
            writer.remove_from_deleted_access(&name)?;
            // Record the events before the members leave, so that the feed reports what they lost.
            writer.record_events()?;
            for user in writer.members(group)? {
                writer.leave_group(&user, group)?;
            }
            (writer.execute("DELETE FROM user_groups WHERE name = ?1", [group])).map(drop)
        })
    }
}

impl Reader<'_> {
    pub fn groups(&self) -> Result<Vec<Group>> {
        let names: Vec<String> =
            self.all("SELECT name FROM user_groups ORDER BY name", (), |row| {
                row.get(0)
            })?;
        names
            .into_iter()
            .map(|name| {
                Ok(Group {
                    members: self.members(&name)?,
                    name,
                })
            })
            .collect()
    }

    pub(super) fn members(&self, group: &str) -> Result<Vec<String>> {
        self.all(
            "SELECT member FROM memberships WHERE user_group = ?1 AND ended IS NULL ORDER BY member",
            [group],
            |row| row.get(0),
        )
    }
}

impl Writer<'_> {
    pub(super) fn make_group(&self, group: &str) -> Result<()> {
        self.execute(
            "INSERT INTO user_groups VALUES (?1) ON CONFLICT DO NOTHING",
            [group],
        )
        .map(drop)
    }

    pub(super) fn join_group(&self, user: &str, group: &str) -> Result<()> {
        if !self.require_user(user)?.is_in(group) {
            let sql = "INSERT INTO memberships VALUES (?1, ?2, ?3, NULL)";
            self.execute(
                sql,
                params![user, group, self.record_membership_change(user)?],
            )?;
        }
        Ok(())
    }

    pub(crate) fn leave_group(&self, user: &str, group: &str) -> Result<()> {
        let sql = "UPDATE memberships SET ended = ?3
                   WHERE member = ?1 AND user_group = ?2 AND ended IS NULL";
        match self.execute(
            sql,
            params![user, group, self.record_membership_change(user)?],
        )? {
            0 => Err(DriveError::Invalid(format!(
                "{user} is not in the group {group}"
            ))),
            _ => Ok(()),
        }
    }

    /// Removes a group from the access of deleted resources, which would otherwise count as having
    /// been readable by a new group of the same name.
    fn remove_from_deleted_access(&self, name: &str) -> Result<()> {
        let naming = "r.deleted IS NOT NULL AND r.access LIKE ?1";
        let group = name.trim_start_matches(GROUP_MARK);
        for mut row in self.resources(naming, [format!("%{group}\"%")])? {
            row.access.forget(name);
            let sql = "UPDATE resources SET access = ?2 WHERE id = ?1";
            self.execute(sql, params![row.id, row.access])?;
        }
        Ok(())
    }

    /// Records that a user's groups changed, and returns the position from which the change
    /// applies.
    fn record_membership_change(&self, user: &str) -> Result<u64> {
        let position = self.advance(Counter::Position)?;
        self.execute(
            "UPDATE users SET regrouped = ?2 WHERE name = ?1",
            params![user, position],
        )?;
        if let Some(home) = self.find(&DrivePath::home_of(user)?)? {
            self.touch(home.id, Cause::Regrouping)?;
        }
        Ok(position)
    }
}
