//! The rules that decide who may read or write a resource, now or in the past.

use std::ops::Range;

use super::mode::Class;
use super::{Access, Caller, GROUP_MARK, Rights};
use crate::policy::is_lock_file;
use crate::{DrivePath, OpenedLink, Position, Reader, Resource, Result, SPACES, User};

impl Access {
    /// Returns whether the caller may read a path that has this access.
    pub fn allows_read(&self, caller: &Caller, path: &DrivePath) -> bool {
        self.rights_now(caller, path).read
    }

    pub fn allows_write(&self, caller: &Caller, path: &DrivePath) -> bool {
        self.rights_now(caller, path).write
    }

    /// Like [`Self::allows_read`], for many paths of one owner at once. The result must still be
    /// limited to the paths that the caller [reaches](Caller::reaches).
    pub fn allows_read_in_home(&self, caller: &Caller, owner: Option<&str>) -> bool {
        self.unbounded_rights(caller, owner, |group| {
            caller.user().is_some_and(|user| user.is_in(group))
        })
        .read
    }

    /// Returns whether the user may read through a grant to them or to one of their groups.
    pub fn is_shared_with(&self, user: &User) -> bool {
        self.granted_to(user, |group| user.is_in(group)).read
    }

    fn rights_now(&self, caller: &Caller, path: &DrivePath) -> Rights {
        let is_member = |group: &str| caller.user().is_some_and(|user| user.is_in(group));
        self.rights(caller, path, is_member)
    }

    fn rights(
        &self,
        caller: &Caller,
        path: &DrivePath,
        is_member: impl Fn(&str) -> bool,
    ) -> Rights {
        match caller {
            Caller::Link(opened) => opened.rights(path),
            _ if path.owner().is_some() && !caller.reaches(path) => Rights::NONE,
            _ => {
                let held = self.unbounded_rights(caller, path.owner(), is_member);
                Rights::new(held.read, held.write && !caller.bounds().read_only)
            }
        }
    }

    /// `owner` is `None` for the folders above the homes, which every user may list.
    fn unbounded_rights(
        &self,
        caller: &Caller,
        owner: Option<&str>,
        is_member: impl Fn(&str) -> bool,
    ) -> Rights {
        let public_rights = match caller {
            Caller::Link(_) => Rights::NONE,
            _ => self.mode.rights(Class::Others),
        };
        // Anonymous callers never write, since every change has an author.
        let Some(user) = caller.user() else {
            return Rights::new(public_rights.read, false);
        };
        let as_owner = match owner {
            None => return Rights::READ,
            Some(_) if user.admin => return Rights::ALL,
            Some(owner)
                if owner == user.name || (owner.starts_with(SPACES) && is_member(owner)) =>
            {
                self.mode.rights(Class::Owner)
            }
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
        self.access.allows_read(caller, &self.path) && !self.is_hidden_from(caller)
    }

    /// Returns whether the caller may write. This ignores whether a scratch file is hidden, so that
    /// another user's scratch file cannot block the removal of its folder.
    pub fn writable_by(&self, caller: &Caller) -> bool {
        self.access.allows_write(caller, &self.path)
    }

    /// Returns whether this is a scratch file that the caller must not see.
    pub fn is_hidden_from(&self, caller: &Caller) -> bool {
        self.scratch
            && !can_see_scratch(caller, &self.path, &self.access, self.placed_by.as_deref())
    }

    /// Returns whether the caller may set the permissions and see who is named in them.
    pub fn is_managed_by(&self, caller: &Caller) -> bool {
        self.path.owner().is_some() && caller.owns(&self.path)
    }

    /// Returns whether the caller may see the history. Each version must also have been readable to
    /// the caller at the time.
    pub(crate) fn history_visible_to(&self, caller: &Caller) -> bool {
        // A read-only token reads all that its user could.
        let is_member = |group: &str| caller.user().is_some_and(|user| user.is_in(group));
        caller.owns(&self.path)
            || (caller.reaches(&self.path)
                && self
                    .access
                    .unbounded_rights(caller, self.path.owner(), is_member)
                    == Rights::ALL)
    }
}

impl OpenedLink {
    /// A link gives reading of all beneath it that is not private, or else adding to its folder.
    fn rights(&self, path: &DrivePath) -> Rights {
        let link = &self.link;
        match link.upload_only {
            true => Rights::new(false, *path == link.path),
            false => {
                let is_private = |path: DrivePath| self.private_beneath.contains(&path);
                let is_cut_off = || is_private(path.clone()) || path.ancestors().any(is_private);
                Rights::new(link.path.contains(path) && !is_cut_off(), false)
            }
        }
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
    caller.owns(path)
        || (placed_by.is_some() && placed_by == caller.name())
        || (is_lock_file(path.name()) && access.allows_write(caller, path))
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
        access.rights(self.caller, path, was_member).read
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
        let is_anonymous = matches!(caller, Caller::Anonymous);
        if !is_anonymous || !resource.is_folder() || !resource.path.is_public_folder() {
            return Ok(true);
        }
        self.any_beneath(&resource.path, |inner| inner.readable_by(caller))
    }
}
