//! Every decision on who may read or write, now or in the past.

use std::ops::Range;

use super::mode::Class;
use super::{Access, Caller, GROUP_MARK, Rights};
use crate::policy::is_lock_file;
use crate::{DrivePath, Position, Reader, Resource, Result, User};

impl Access {
    /// `owner` is `None` for the folders above the homes, which every user may list.
    pub fn allows_read(&self, caller: &Caller, owner: Option<&str>) -> bool {
        self.rights_now(caller, owner).read
    }

    pub fn allows_write(&self, caller: &Caller, owner: Option<&str>) -> bool {
        self.rights_now(caller, owner).write
    }

    /// Whether the user reads by a grant to their name or to a group of theirs.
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

    /// It holds for another's scratch file too, which must not keep its folder from being removed.
    pub fn writable_by(&self, caller: &Caller) -> bool {
        self.access.allows_write(caller, self.path.owner())
    }

    /// Whether it is a scratch file that does not exist for this caller.
    pub fn is_hidden_from(&self, caller: &Caller) -> bool {
        self.scratch
            && !can_see_scratch(caller, &self.path, &self.access, self.placed_by.as_deref())
    }

    /// Whether the caller may set its permissions, and see who is named in them.
    pub fn is_managed_by(&self, caller: &Caller) -> bool {
        self.path.owner().is_some() && caller.acts_for(self.path.owner())
    }

    /// Whether the caller may see those parts of its past that they could read at the time.
    pub(crate) fn history_visible_to(&self, caller: &Caller) -> bool {
        caller.acts_for(self.path.owner())
            || self.access.rights_now(caller, self.path.owner()) == Rights::ALL
    }
}

/// A scratch file may hold a draft. Only an editor's lock file is of use to other writers.
pub fn can_see_scratch(
    caller: &Caller,
    path: &DrivePath,
    access: &Access,
    placed_by: Option<&str>,
) -> bool {
    caller.acts_for(path.owner())
        || (placed_by.is_some() && placed_by == caller.name())
        || (is_lock_file(path.name()) && access.allows_write(caller, path.owner()))
}

/// A caller, with the groups that they were in at each point of the log.
pub struct PastAccess<'a> {
    caller: &'a Caller,
    memberships: Vec<(String, Range<Position>)>,
}

impl PastAccess<'_> {
    pub fn could_read(&self, access: &Access, path: &DrivePath, position: Position) -> bool {
        self.reads_by(access, path, |period| period.contains(&position))
    }

    /// Likewise, by the groups of that time or of any earlier one.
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

    /// Like [`Resource::readable_by`]. Every home comes with `Public/`, so that folder would tell
    /// a visitor who has an account; it shows only once it holds something public.
    pub fn shows(&self, resource: &Resource, caller: &Caller) -> Result<bool> {
        if !resource.readable_by(caller) {
            return Ok(false);
        }
        if caller.user().is_some() || !resource.is_folder() || !resource.path.is_public_folder() {
            return Ok(true);
        }
        self.any_beneath(&resource.path, |inner| inner.readable_by(caller))
    }
}
