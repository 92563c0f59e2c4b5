//! Granting and revoking access, and propagating the change to descendants.

use super::{GROUP_MARK, Grant, Grantee, Permissions, Rights, WriteAction};
use crate::catalog::Writer;
use crate::changes::events::Cause;
use crate::changes::log::ChangeKind;
use crate::sql::params;
use crate::{AuditAction, Drive, DriveError, DrivePath, Link, Position, Reader, Resource, Result};

/// A requested change to a resource's sharing. The fields apply in the order listed.
#[derive(Default, PartialEq)]
pub struct SharingChange {
    /// Whether to clear the resource's own permissions.
    pub inherit: bool,
    /// Sets the private flag. `true` also revokes every grant on the resource and its descendants.
    pub private: Option<bool>,
    /// The grantees to revoke from the resource and its descendants.
    pub revoke: Vec<Grantee>,
    pub public: bool,
    pub read: Vec<String>,
    pub write: Vec<String>,
}

pub struct SharingOutcome {
    pub resource: Resource,
    pub withdrawn: Vec<Grant>,
    pub ended_links: Vec<Link>,
    /// One message for each grant through which a revoked grantee still has access.
    pub remaining: Vec<String>,
}

impl std::fmt::Display for SharingChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let flags = [
            (self.inherit, "inherits only"),
            (
                self.private == Some(true),
                "all access, by making it private",
            ),
            (self.private == Some(false), "no longer private"),
            (self.public, "anyone may read"),
        ];
        let parts = (flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, words)| (*words).to_owned()))
        .chain(self.revoke.iter().map(|who| format!("no grant to {who}")))
        .chain(self.read.iter().map(|who| format!("{who} may read")))
        .chain(
            self.write
                .iter()
                .map(|who| format!("{who} may read and write")),
        );
        f.write_str(&Vec::from_iter(parts).join("; "))
    }
}

impl SharingChange {
    fn audit_action(&self) -> AuditAction {
        match self.public
            || self.private == Some(false)
            || !self.read.is_empty()
            || !self.write.is_empty()
        {
            true => AuditAction::Shared,
            false => AuditAction::Revoked,
        }
    }

    fn withdraw_from(&self, permissions: &mut Permissions) {
        if self.private == Some(true) {
            *permissions = permissions.without_grants().unwrap_or_default();
        }
        (self.revoke.iter()).for_each(|grantee| permissions.revoke(grantee));
    }

    fn applied_to(&self, resource: &Resource, parent: &Resource) -> Option<Permissions> {
        let mut own = match self.private {
            Some(true) => Permissions::private(),
            _ if self.inherit => Permissions::default(),
            _ => resource.permissions.clone().unwrap_or_default(),
        };
        own.private = self.private.unwrap_or(own.private);
        self.withdraw_from(&mut own);
        if self.public {
            own.make_public(&parent.access);
        }
        for name in self.read.iter().chain(&self.write) {
            own.revoke(&Grantee::Named(name.clone()));
        }
        own.readers.extend(
            self.read
                .iter()
                .filter(|name| !self.write.contains(name))
                .cloned(),
        );
        own.writers.extend(self.write.iter().cloned());
        // A home has nothing to inherit from.
        own.private |= resource.path.is_home();
        own.simplified(&parent.access)
    }
}

impl Drive {
    /// Applies a sharing change. Grants are revoked even if others still give the same access.
    pub fn share_resource(
        &self,
        action: WriteAction<'_>,
        path: &DrivePath,
        change: &SharingChange,
    ) -> Result<SharingOutcome> {
        self.write_as(action, |writer, WriteAction { caller, .. }| {
            let resource = writer.managed(caller, path)?;
            caller.check_may_share()?;
            let position = writer.log(ChangeKind::Shared, caller, &resource)?;
            writer.audit(
                caller,
                change.audit_action(),
                &resource,
                Some(&change.to_string()),
            )?;
            writer.change_sharing(resource, change, position)
        })
    }
}

impl Writer<'_> {
    pub(crate) fn change_sharing(
        &self,
        before: Resource,
        change: &SharingChange,
        position: Position,
    ) -> Result<SharingOutcome> {
        let mut granted = change.read.iter().chain(&change.write);
        granted.try_for_each(|name| self.check_grantee(name))?;
        let (parent, mut resource) = (self.parent_of(&before)?, before.clone());
        resource.set_permissions(change.applied_to(&before, &parent), &parent);
        let mut withdrawn = lost_grants(&before, &resource);
        self.store_access(&before, &mut resource, position)?;
        if change.private == Some(true) || change.revoke.contains(&Grantee::Public) {
            self.record_unpublished(&resource.path)?;
        }
        withdrawn.extend(
            self.recompute_access_beneath(&resource, position, |own| change.withdraw_from(own))?,
        );

        let ended_links = match change.private {
            Some(true) => self.links_within(&resource.path)?,
            _ if change.inherit => self.links_on(&resource)?,
            _ => Vec::new(),
        };
        ended_links
            .iter()
            .try_for_each(|link| self.end_links(link.resource))?;
        let mut remaining = Vec::new();
        for grantee in &change.revoke {
            let lost = withdrawn.iter().filter(|grant| grant.grantee == *grantee);
            let lost = lost.fold(Rights::NONE, |all, grant| all | grant.rights);
            remaining.extend(self.remaining_access(&resource, grantee, lost)?);
        }
        Ok(SharingOutcome {
            resource,
            withdrawn,
            ended_links,
            remaining,
        })
    }

    /// Stores a resource whose permissions may have changed, and records feed events for the
    /// descendants that inherit them.
    pub(crate) fn store_access(
        &self,
        before: &Resource,
        resource: &mut Resource,
        position: Position,
    ) -> Result<()> {
        let is_changed = resource.access != before.access;
        if is_changed || resource.permissions != before.permissions {
            resource.access_position = position;
        }
        self.store(resource, position)?;
        if !resource.is_folder() {
            return Ok(());
        }
        if is_changed {
            self.record_inheritance(before, &resource.access)?;
        }
        if resource.root != before.root {
            let (low, high) = resource.path.range_beneath();
            self.execute(
                "UPDATE resources SET root = ?4, position = ?5, access_position = ?5
                 WHERE path > ?1 AND path < ?2 AND deleted IS NULL AND root = ?3",
                params![low, high, before.root, resource.root, position],
            )?;
        }
        Ok(())
    }

    /// Recomputes the access of each descendant that has its own permissions, after applying
    /// `withdraw` to them. Returns the grants that were removed.
    pub(crate) fn recompute_access_beneath(
        &self,
        folder: &Resource,
        position: Position,
        revoke: impl Fn(&mut Permissions),
    ) -> Result<Vec<Grant>> {
        let mut withdrawn = Vec::new();
        for before in self.permission_roots_beneath(&folder.path)? {
            let (parent, mut resource) = (self.parent_of(&before)?, before.clone());
            let mut own = before.permissions.clone();
            own.iter_mut().for_each(&revoke);
            let is_edited = own != before.permissions;
            if is_edited {
                own = own.and_then(|own| own.simplified(&parent.access));
            }
            resource.set_permissions(own, &parent);
            if is_edited || resource.access != before.access {
                let cause = if is_edited {
                    Cause::Write
                } else {
                    Cause::Inheritance
                };
                self.touch(resource.id, cause)?;
                withdrawn.extend(lost_grants(&before, &resource));
                self.store_access(&before, &mut resource, position)?;
            }
        }
        // Otherwise, restoring a deleted file would bring back a revoked grant.
        let deleted =
            "r.path > ?1 AND r.path < ?2 AND r.permissions IS NOT NULL AND r.deleted IS NOT NULL";
        for row in self.resources(deleted, folder.path.range_beneath())? {
            let mut own = row.permissions.clone();
            own.iter_mut().for_each(&revoke);
            if own != row.permissions {
                let own = own.and_then(|own| own.simplified(&row.access));
                let sql = "UPDATE resources SET permissions = ?2 WHERE id = ?1";
                self.execute(sql, params![row.id, own])?;
            }
        }
        Ok(withdrawn)
    }
}

impl Reader<'_> {
    /// Describes each way in which a grantee still has access after losing the rights `lost`.
    fn remaining_access(
        &self,
        resource: &Resource,
        grantee: &Grantee,
        lost: Rights,
    ) -> Result<Vec<String>> {
        let mut identities = vec![grantee.clone()];
        if let Grantee::Named(name) = grantee {
            if lost == Rights::NONE {
                self.check_grantee(name)?;
            }
            if let Some(user) = self.user(name)? {
                if user.admin
                    || resource
                        .path
                        .owner()
                        .is_some_and(|owner| user.stands_for(owner))
                {
                    let role = if user.admin {
                        "an administrator"
                    } else if resource.path.is_in_space() {
                        "a manager"
                    } else {
                        "the owner"
                    };
                    return Ok(vec![format!("{name} still has access, as {role}")]);
                }
                let groups = user.groups.iter();
                identities
                    .extend(groups.map(|group| Grantee::Named(format!("{GROUP_MARK}{group}"))));
            }
        }
        let report = self.sharing(resource)?;
        // Revoking a writer of a public resource is complete even though they can still read it.
        let is_public_too =
            |grant: &Grant| grant.grantee == Grantee::Public && (grant.rights.write || !lost.write);
        let above = (report.grants.iter())
            .filter(|grant| identities.contains(&grant.grantee) || is_public_too(grant));
        let beneath = report
            .beneath
            .iter()
            .filter(|grant| identities.contains(&grant.grantee));
        let sentence = |grant| format!("{grantee} still has access, by the grant on {grant}");
        Ok(above.chain(beneath).map(sentence).collect())
    }

    /// Fails if the user, or the group prefixed with [`GROUP_MARK`], does not exist. A grant to a
    /// misspelt name would go to whoever takes that name later.
    pub fn check_grantee(&self, name: &str) -> Result<()> {
        let Some(group) = name.strip_prefix(GROUP_MARK) else {
            return self.require_user(name).map(drop);
        };
        match self.exists("SELECT 1 FROM user_groups WHERE name = ?1", [group])? {
            true => Ok(()),
            false => Err(DriveError::Invalid(format!("there is no group {group:?}"))),
        }
    }
}

/// Returns the grants of `before` that `after` lacks or has reduced.
fn lost_grants(before: &Resource, after: &Resource) -> Vec<Grant> {
    let kept = Vec::from_iter(after.own_grants());
    let is_kept = |old: &Grant| {
        (kept.iter()).any(|new| new.grantee == old.grantee && new.rights.includes(old.rights))
    };
    before.own_grants().filter(|old| !is_kept(old)).collect()
}
