//! A resource's own permissions, and the effective access that they give together with inherited
//! ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::mode::Class;
use super::{GROUP_MARK, Grantee, Mode, Rights};
use crate::sql::json_column;

/// The permissions that an owner has set on one resource. They include nothing inherited.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Whether the resource blocks the grants of its ancestors.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub private: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The group to which the mode's middle three digits apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Users who may read, and groups prefixed with [`GROUP_MARK`].
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub readers: BTreeSet<String>,
    /// Users and groups who may both read and write.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub writers: BTreeSet<String>,
}
json_column!(Permissions);

/// The effective access to a resource: its own grants and all that it inherits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub readers: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub writers: BTreeSet<String>,
    /// Groups that an ancestor's mode allows to write but not to read.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub write_only: BTreeSet<String>,
}
json_column!(Access);

impl Permissions {
    /// Returns permissions that admit only the owner.
    pub fn private() -> Self {
        Self {
            private: true,
            mode: Some(Mode::PRIVATE),
            ..Self::default()
        }
    }

    pub fn public() -> Self {
        Self {
            mode: Some(Mode::PUBLIC),
            ..Self::default()
        }
    }

    /// Returns the permissions that give a resource exactly the access `wanted` in a folder whose
    /// access is `inherited`. They are private if `wanted` grants nothing or lacks an inherited
    /// grant.
    pub fn for_access(wanted: &Access, inherited: &Access) -> Option<Self> {
        let (grants, above) = (wanted.grants(), inherited.grants());
        let is_among = |grants: &BTreeMap<_, Rights>, grantee, rights| {
            grants
                .get(grantee)
                .is_some_and(|held| held.includes(rights))
        };
        let keeps_all = (above.iter()).all(|(who, rights)| is_among(&grants, who, *rights));
        let mut own = Self {
            private: grants.is_empty() || !keeps_all,
            mode: Some(wanted.mode),
            group: wanted.group.clone(),
            readers: wanted.readers.clone(),
            writers: wanted.writers.clone(),
        };
        if !own.private {
            // A copy of an inherited grant would remain after the original is revoked.
            let copied = grants
                .iter()
                .filter(|(who, rights)| is_among(&above, who, **rights));
            copied.for_each(|(who, _)| own.revoke(who));
        }
        own.simplified(inherited)
    }

    pub fn grants(&self) -> BTreeMap<Grantee, Rights> {
        Access::OWNER_ONLY.with(self).grants()
    }

    /// Blocks inherited grants and clears the grants of the mode. Named readers and writers stay.
    pub(crate) fn make_private(&mut self) {
        (self.private, self.mode) = (true, self.mode.map(Mode::owner_only));
    }

    /// Sets the mode. Its group bits are bound to the resource's current group, even if the
    /// resource moves later.
    pub(crate) fn set_mode(&mut self, mode: Mode, present: &Access) {
        self.mode = Some(mode);
        self.private |= mode.grants_nothing();
        if self.group.is_none() && mode.rights(Class::Group) != Rights::NONE {
            self.group.clone_from(&present.group);
        }
    }

    pub(super) fn make_public(&mut self, inherited: &Access) {
        let mode = self.mode.unwrap_or(inherited.mode.owner_only());
        self.mode = Some(mode.adding(Class::Others, Rights::READ));
    }

    pub fn revoke(&mut self, grantee: &Grantee) {
        let mut classes = Vec::new();
        match grantee {
            Grantee::Public => {
                classes.push(Class::Others);
                // With no group, the group bits only repeat those of others.
                classes.extend(self.group.is_none().then_some(Class::Group));
            }
            Grantee::Named(name) => {
                self.readers.remove(name);
                self.writers.remove(name);
                let is_named = |group: &mut String| name.strip_prefix(GROUP_MARK) == Some(group);
                classes.extend(self.group.take_if(is_named).map(|_| Class::Group));
            }
        }
        for class in classes {
            self.mode = self.mode.map(|mode| mode.with(class, Rights::NONE));
        }
    }

    /// Returns the permissions of a copy, which keeps the private flag but no grant.
    pub(crate) fn without_grants(&self) -> Option<Self> {
        self.private.then(Self::private)
    }

    /// Drops a redundant mode. Returns `None` if nothing is left, so that undoing a grant leaves no
    /// trace.
    pub(super) fn simplified(mut self, inherited: &Access) -> Option<Self> {
        let owner = inherited.mode.rights(Class::Owner);
        let is_redundant =
            |mode: &mut Mode| mode.grants_nothing() && mode.rights(Class::Owner) == owner;
        if !self.private {
            self.mode.take_if(is_redundant);
        }
        (self != Self::default()).then_some(self)
    }

    /// Returns every user and group named here, groups prefixed with [`GROUP_MARK`].
    pub fn names(&self) -> impl Iterator<Item = String> {
        let group = self.group.as_deref().map(group_grantee_name);
        self.readers.union(&self.writers).cloned().chain(group)
    }
}

impl Access {
    pub const OWNER_ONLY: Self = Self {
        mode: Mode::PRIVATE,
        group: None,
        readers: BTreeSet::new(),
        writers: BTreeSet::new(),
        write_only: BTreeSet::new(),
    };

    /// Returns the access of a resource with the permissions `own` in a folder with this access.
    pub fn with(&self, own: &Permissions) -> Self {
        let mut sum = match own.private {
            false => self.clone(),
            true => Self {
                mode: self.mode.owner_only(),
                group: self.group.clone(),
                ..Self::OWNER_ONLY
            },
        };
        let mut group_rights = sum.mode.rights(Class::Group);
        if own.group.is_some() && own.group != sum.group {
            // A mode applies to only one group, so the inherited group becomes a named grant.
            let earlier = std::mem::replace(&mut sum.group, own.group.clone());
            let earlier = earlier.as_deref().map(group_grantee_name);
            match std::mem::take(&mut group_rights) {
                Rights::NONE => {}
                Rights::READ => sum.readers.extend(earlier),
                Rights::ALL => sum.writers.extend(earlier),
                _ => sum.write_only.extend(earlier),
            }
        }
        let mut mode = own.mode.unwrap_or(sum.mode.owner_only());
        if own.group != sum.group {
            // The resource's own group bits were not meant for a group that it only inherits.
            mode = mode.with(Class::Group, Rights::NONE);
        }
        let public_rights = sum.mode.rights(Class::Others);
        sum.mode = (mode.adding(Class::Group, group_rights)).adding(Class::Others, public_rights);
        sum.readers.extend(own.readers.iter().cloned());
        sum.writers.extend(own.writers.iter().cloned());
        sum
    }

    pub fn grants(&self) -> BTreeMap<Grantee, Rights> {
        let mode_grants = [
            Some((Grantee::Public, self.mode.rights(Class::Others))),
            (self.group.as_deref()).map(|group| {
                (
                    Grantee::Named(group_grantee_name(group)),
                    self.mode.rights(Class::Group),
                )
            }),
        ];
        let named = self
            .named()
            .map(|(name, rights)| (Grantee::Named(name.to_owned()), rights));
        let mut grants = BTreeMap::<_, Rights>::new();
        for (grantee, rights) in mode_grants.into_iter().flatten().chain(named) {
            if rights != Rights::NONE {
                let held = grants.entry(grantee).or_default();
                *held = *held | rights;
            }
        }
        grants
    }

    /// Returns the grants to named users and groups, without those of the mode.
    pub(super) fn named(&self) -> impl Iterator<Item = (&str, Rights)> {
        let lists = [
            (&self.readers, Rights::READ),
            (&self.writers, Rights::ALL),
            (&self.write_only, Rights::WRITE_ONLY),
        ];
        (lists.into_iter())
            .flat_map(|(names, rights)| names.iter().map(move |name| (name.as_str(), rights)))
    }

    /// Removes a user, or a group prefixed with [`GROUP_MARK`].
    pub(crate) fn forget(&mut self, name: &str) {
        for names in [&mut self.readers, &mut self.writers, &mut self.write_only] {
            names.remove(name);
        }
        self.group
            .take_if(|group| group_grantee_name(group) == name);
    }

    pub fn is_public(&self) -> bool {
        self.mode.rights(Class::Others).read
    }

    /// Returns whether this access lets anyone read whom `other` does not.
    pub fn has_readers_beyond(&self, other: &Self) -> bool {
        let known = other.grants();
        let is_new = |(grantee, rights): (Grantee, Rights)| {
            rights.read && !known.get(&grantee).is_some_and(|held| held.read)
        };
        !other.is_public() && self.grants().into_iter().any(is_new)
    }
}

fn group_grantee_name(group: &str) -> String {
    format!("{GROUP_MARK}{group}")
}
