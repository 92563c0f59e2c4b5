//! Turns what a source says of access into a resource's own permissions on the drive.

use std::collections::BTreeSet;

use valise_drive::{Access, GrantedRight, Grantee, Permissions, SourcePermissions};

/// Whether anyone may read, or every user write.
pub fn is_public(access: &Access) -> bool {
    access.grants().contains_key(&Grantee::Public)
}

/// The access of something with these permissions, in a folder with the access `inherited`.
pub fn sum(inherited: &Access, own: Option<&Permissions>) -> Access {
    own.map_or_else(|| inherited.clone(), |own| inherited.with(own))
}

/// The rights that `access` gives and `other` does not.
pub fn beyond(access: &Access, other: &Access) -> BTreeSet<GrantedRight> {
    &GrantedRight::all_in(access) - &GrantedRight::all_in(other)
}

/// Every user and marked group that a source names.
pub fn names(source: &SourcePermissions) -> BTreeSet<String> {
    let of_access = source.access.as_ref().map(standalone);
    let both = source.own.iter().chain(&of_access);
    both.flat_map(Permissions::names).collect()
}

pub fn revoke(source: &mut SourcePermissions, grantee: &Grantee) {
    source.own.iter_mut().for_each(|own| own.revoke(grantee));
    if let Some(access) = &mut source.access {
        let mut rest = standalone(access);
        rest.revoke(grantee);
        *access = Access {
            write_only: std::mem::take(&mut access.write_only),
            ..Access::OWNER_ONLY.with(&rest)
        };
    }
}

/// What gives a resource just the access that it has at its source, in a folder with `inherited`.
pub fn own_in(source: &SourcePermissions, inherited: &Access) -> Option<Permissions> {
    let Some(wanted) = &source.access else {
        return source.own.clone();
    };
    if sum(inherited, source.own.as_ref()) == *wanted {
        let says_something =
            |own: &Permissions| own.private || !own.grants().is_empty() || wanted != inherited;
        return source.own.clone().filter(says_something);
    }
    match source.own.as_ref().is_some_and(|own| own.private) {
        true => Some(standalone(wanted)),
        false => Permissions::for_access(wanted, inherited),
    }
}

/// Permissions that give this access in any folder.
fn standalone(access: &Access) -> Permissions {
    Permissions {
        private: true,
        mode: Some(access.mode),
        group: access.group.clone(),
        readers: access.readers.clone(),
        writers: access.writers.clone(),
    }
}
