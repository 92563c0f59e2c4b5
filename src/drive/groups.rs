//! Groups of users.

use super::catalog::Writer;
use super::permissions::GROUP_MARK;
use super::sql::params;
use super::users::check_name;
use super::{Counter, Drive, DriveError, Permissions, Reader, Result};

pub struct Group {
    pub name: String,
    pub members: Vec<String>,
}

impl Drive {
    /// Creates the group if it is new.
    pub fn add_to_group(&self, group: &str, users: &[String]) -> Result<()> {
        check_name(group)?;
        self.write(|writer| {
            writer.execute(
                "INSERT INTO user_groups VALUES (?1) ON CONFLICT DO NOTHING",
                [group],
            )?;
            users.iter().try_for_each(|user| {
                writer.known_user(user)?;
                writer.execute(
                    "INSERT INTO members VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                    [user, group],
                )?;
                writer.regroup(user)
            })
        })
    }

    pub fn remove_from_group(&self, group: &str, users: &[String]) -> Result<()> {
        self.write(|writer| {
            writer.check_grantee(&format!("{GROUP_MARK}{group}"))?;
            users.iter().try_for_each(|user| {
                let sql = "DELETE FROM members WHERE member = ?1 AND user_group = ?2";
                match writer.execute(sql, [user, group])? {
                    0 => Err(DriveError::Invalid(format!(
                        "{user} is not in the group {group}"
                    ))),
                    _ => writer.regroup(user),
                }
            })
        })
    }

    /// What was granted to it goes too, or a new group of the same name would get that.
    pub fn remove_group(&self, group: &str) -> Result<()> {
        let grantee = format!("{GROUP_MARK}{group}");
        self.write(|writer| {
            writer.check_grantee(&grantee)?;
            writer
                .members(group)?
                .iter()
                .try_for_each(|user| writer.regroup(user))?;
            writer.execute("DELETE FROM user_groups WHERE name = ?1", [group])?;
            let position = writer.advance(Counter::Position)?;
            let naming = "COALESCE(r.last_permissions, r.permissions) LIKE ?1";
            for mut resource in writer.resources(naming, [format!("%{group}\"%")])? {
                resource.permissions.revoke(&grantee);
                // What was deleted together is known by its position.
                let position = if resource.deleted.is_some() {
                    resource.position
                } else {
                    position
                };
                writer.store(&mut resource, position)?;
            }
            Ok(())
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

    /// A user, or a group after its mark.
    pub fn check_grantee(&self, grantee: &str) -> Result<()> {
        let Some(group) = grantee.strip_prefix(GROUP_MARK) else {
            return self.known_user(grantee).map(drop);
        };
        match self.exists("SELECT 1 FROM user_groups WHERE name = ?1", [group])? {
            true => Ok(()),
            false => Err(DriveError::Invalid(format!("there is no group {group:?}"))),
        }
    }

    /// A misspelt name would wait for whoever takes it later.
    pub(super) fn check_new_grantees(&self, old: &Permissions, new: &Permissions) -> Result<()> {
        let old: Vec<_> = old.grantees().collect();
        new.grantees()
            .filter(|it| !old.contains(it))
            .try_for_each(|it| self.check_grantee(&it))
    }

    fn members(&self, group: &str) -> Result<Vec<String>> {
        self.all(
            "SELECT member FROM members WHERE user_group = ?1 ORDER BY member",
            [group],
            |row| row.get(0),
        )
    }
}

impl Writer<'_> {
    fn regroup(&self, user: &str) -> Result<()> {
        let position = self.advance(Counter::Position)?;
        self.execute(
            "UPDATE users SET regrouped = ?2 WHERE name = ?1",
            params![user, position],
        )?;
        Ok(())
    }
}
