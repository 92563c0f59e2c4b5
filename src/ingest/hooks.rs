//! Hooks the properties of sinks, mappings, shapes and query folders into the drive's writes.

use valise_drive::sql::params;
use valise_drive::{
    Caller, Edit, Position, PropertyHooks, PropertyName, Reader, Resource, Result, Writer,
    query_property,
};

use crate::registry::folder_mapping;
use crate::sink::{NAMESPACE, SinkOptions, SinkProperty};
use crate::{published, query_folder, shapes};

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
        shapes::check_edit(reader, caller, resource, edit)?;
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

    fn acts_for_owner(&self, name: &PropertyName) -> bool {
        *name == query_property() || shapes::is_property(name)
    }

    /// A mapping or a shapes file can be saved, moved, deleted and restored in so many ways that it is
    /// simplest to check at the end of each write.
    fn before_commit(&self, writer: &Writer<'_>, since: Position) -> Result<()> {
        let concerned = "SELECT 1 FROM resources r WHERE r.position > ?1 AND (lower(r.name) LIKE '%.rq'
            OR EXISTS (SELECT 1 FROM mappings WHERE folder = r.id OR file = r.id)
            OR EXISTS (SELECT 1 FROM shapes WHERE holder = r.id OR file = r.id OR path = r.path)
            OR EXISTS (SELECT 1 FROM properties WHERE resource = r.id AND namespace = ?2 AND name IN ('mapping', 'shapes')))";
        match writer.exists(concerned, params![since, NAMESPACE])? {
            true => folder_mapping::update_mappings(writer).and_then(|()| shapes::update(writer)),
            false => Ok(()),
        }
    }
}
