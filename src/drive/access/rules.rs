//! The rules that decide who may read or write a resource, now or in the past.

use std::ops::Range;

use super::mode::Class;
use super::{Access, Caller, GROUP_MARK, Rights};
use crate::policy::is_lock_file;
use crate::{DrivePath, Position, Reader, Resource, Result, User};

impl Access {
    /// Returns whether the caller may read. `owner` is `None` for the folders above the homes,
    /// which every user may list.
    pub fn allows_read(&self, caller: &Caller, owner: Option<&str>) -> bool {
        self.rights_now(caller, owner).read
    }

    pub fn allows_write(&self, caller: &Caller, owner: Option<&str>) -> bool {
        self.rights_now(caller, owner).write
    }

    /// Returns whether the user may read through a grant to them or to one of their groups.
    pub fn is_shared_with(&self, user: &User) -> bool {
        self.granted_to(user, |group| user.is_in(group)).read
    }

    fn rights_now(&self, caller: &Caller, owner: Option<&str>) -> Rights {
        let is_member = |group: &str| caller.user().is_some_and(|user| user.is_in(group));
        self.rights(caller, owner, is_member)
    }

    fn rights(
        &self,
        caller: &Caller,
        owner: Option<&str>,
        is_member: impl Fn(&str) -> bool,
    ) -> Rights {
        let public_rights = self.mode.rights(Class::Others);
        // Anonymous callers never write, since every change has an author.
        let Some(user) = caller.user() else {
            return Rights::new(public_rights.read, false);
        };
        let as_owner = match owner {
            None => return Rights::READ,
            Some(_) if user.admin => return Rights::ALL,
            Some(owner) if owner == user.name => self.mode.rights(Class::Owner),
            Some(_) => Rights::NONE,
        };
        as_owner | public_rights | self.granted_to(user, is_member)
    }

    fn granted_to(&self, user: &User, is_member: impl Fn(&str) -> bool) -> Rights {
        let group_rights = match &self.group {
            Some(group) if is_member(group) => self.mode.rights(Class::Group),
            _ => Rights::NONE,
        };
        let matches_user = |name: &str| {
            name.strip_prefix(GROUP_MARK)
                .map_or(name == user.name, &is_member)
        };
        let named = self.named().filter(|(name, _)| matches_user(name));
        named.fold(group_rights, |held, (_, rights)| held | rights)
    }
}

impl Resource {
    pub fn readable_by(&self, caller: &Caller) -> bool {
        self.access.allows_read(caller, self.path.owner()) && !self.is_hidden_from(caller)
    }

    /// Returns whether the caller may write. This ignores whether a scratch file is hidden, so that
    /// another user's scratch file cannot block the removal of its folder.
    pub fn writable_by(&self, caller: &Caller) -> bool {
        self.access.allows_write(caller, self.path.owner())
    }

    /// Returns whether this is a scratch file that the caller must not see.
    pub fn is_hidden_from(&self, caller: &Caller) -> bool {
        self.scratch
            && !can_see_scratch(caller, &self.path, &self.access, self.placed_by.as_deref())
    }

    /// Returns whether the caller may set the permissions and see who is named in them.
    pub fn is_managed_by(&self, caller: &Caller) -> bool {
        self.path.owner().is_some() && caller.is_owner_or_admin(self.path.owner())
    }

    /// Returns whether the caller may see the history. Each version must also have been readable to
    /// the caller at the time.
    pub(crate) fn history_visible_to(&self, caller: &Caller) -> bool {
        caller.is_owner_or_admin(self.path.owner())
            || self.access.rights_now(caller, self.path.owner()) == Rights::ALL
    }
}

/// Returns whether the caller may see a scratch file. It may hold a draft, so other writers see
/// only editors' lock files.
pub fn can_see_scratch(
    caller: &Caller,
    path: &DrivePath,
    access: &Access,
    placed_by: Option<&str>,
) -> bool {
    caller.is_owner_or_admin(path.owner())
        || (placed_by.is_some() && placed_by == caller.name())
        || (is_lock_file(path.name()) && access.allows_write(caller, path.owner()))
}

/// A caller's group memberships over time, for checking access at earlier log positions.
pub struct PastAccess<'a> {
    caller: &'a Caller,
    memberships: Vec<(String, Range<Position>)>,
}

impl PastAccess<'_> {
    pub fn could_read(&self, access: &Access, path: &DrivePath, position: Position) -> bool {
        self.reads_by(access, path, |period| period.contains(&position))
    }

    /// Like [`Self::could_read`], but also counts memberships that had ended by `position`.
    pub fn could_read_at_or_before(
        &self,
        access: &Access,
        path: &DrivePath,
        position: Position,
    ) -> bool {
        self.reads_by(access, path, |period| period.start <= position)
    }

    fn reads_by(
        &self,
        access: &Access,
        path: &DrivePath,
        counts: impl Fn(&Range<Position>) -> bool,
    ) -> bool {
        let was_member = |name: &str| {
            (self.memberships.iter()).any(|(group, period)| group == name && counts(period))
        };
        access.rights(self.caller, path.owner(), was_member).read
    }
}

impl Reader<'_> {
    pub(crate) fn past_access<'a>(&self, caller: &'a Caller) -> Result<PastAccess<'a>> {
        let sql = "SELECT user_group, joined, ended FROM memberships WHERE member = ?1";
        let memberships = self.all(sql, [caller.name()], |row| {
            let ended = row.get::<Option<Position>>(2)?.unwrap_or(Position::MAX);
            Ok((row.get(0)?, row.get(1)?..ended))
        })?;
        Ok(PastAccess {
            caller,
            memberships,
        })
    }

    /// Like [`Resource::readable_by`], but hides `Public/` from anonymous callers until it holds
    /// something public. Every home has that folder, so it would reveal which accounts exist.
    pub fn is_visible_to(&self, resource: &Resource, caller: &Caller) -> Result<bool> {
        if !resource.readable_by(caller) {
            return Ok(false);
        }
        if caller.user().is_some() || !resource.is_folder() || !resource.path.is_public_folder() {
            return Ok(true);
        }
        self.any_beneath(&resource.path, |inner| inner.readable_by(caller))
    }
}
