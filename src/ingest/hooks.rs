//! Hooks the properties of sinks, mappings and query folders into the drive's writes.

use valise_drive::{
    Caller, Edit, Position, PropertyHooks, PropertyName, Reader, Resource, Result, Writer,
};

use crate::registry::folder_mapping;
use crate::sink::{SinkOptions, SinkProperty};
use crate::{published, query_folder};

/// The hooks that every writable drive is opened with.
pub struct IngestHooks;

impl PropertyHooks for IngestHooks {
    fn check_edit(
        &self,
        reader: &Reader<'_>,
        caller: &Caller,
        resource: &Resource,
        edit: &Edit,
    ) -> Result<()> {
        query_folder::check_edit(reader, caller, resource, edit)?;
        if let Edit::Set(property) = edit {
            SinkOptions::check_contexts(property, caller)?;
        }
        folder_mapping::check_edit(caller, resource, edit)
    }

    fn invalidates_files(&self, name: &PropertyName) -> bool {
        SinkProperty::named(name).is_some()
    }

    fn is_metadata(&self, name: &PropertyName) -> bool {
        published::predicate(name).is_some() && !published::is_reserved(name)
    }

    fn before_commit(&self, writer: &Writer<'_>, since: Position) -> Result<()> {
        folder_mapping::update_mappings(writer, since)
    }
}
