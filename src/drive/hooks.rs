//! Hooks through which a higher layer validates and reacts to its own properties, inside the
//! transaction that changes them.

use crate::{Caller, Edit, Position, PropertyName, Reader, Resource, Result, Writer};

pub trait PropertyHooks: Send + Sync {
    /// Validates an edit. An error rejects it and every other edit in the request.
    fn check_edit(
        &self,
        reader: &Reader<'_>,
        caller: &Caller,
        resource: &Resource,
        edit: &Edit,
    ) -> Result<()>;

    /// Returns whether changing this property on a folder marks every file beneath it as changed.
    fn invalidates_files(&self, name: &PropertyName) -> bool;

    /// Returns whether a property is metadata that people keep, whose edits go into the history.
    fn is_metadata(&self, name: &PropertyName) -> bool;

    /// Returns whether a property names a file that is read with the rights of the resource's owner.
    fn acts_for_owner(&self, name: &PropertyName) -> bool;

    /// Runs at the end of each write. The write's changes are those after `since`.
    fn before_commit(&self, writer: &Writer<'_>, since: Position) -> Result<()>;
}

/// Hooks that do nothing, for a catalog that is only copied or checked.
pub(crate) struct NoHooks;

impl PropertyHooks for NoHooks {
    fn check_edit(&self, _: &Reader<'_>, _: &Caller, _: &Resource, _: &Edit) -> Result<()> {
        Ok(())
    }

    fn invalidates_files(&self, _: &PropertyName) -> bool {
        false
    }

    fn is_metadata(&self, _: &PropertyName) -> bool {
        false
    }

    fn acts_for_owner(&self, _: &PropertyName) -> bool {
        false
    }

    fn before_commit(&self, _: &Writer<'_>, _: Position) -> Result<()> {
        Ok(())
    }
}
