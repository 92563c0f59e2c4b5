//! The mapping that a folder names in a property. Changing it makes the files below stale.

use std::collections::BTreeMap;

use valise_drive::sql::{Row, params};
use valise_drive::{
    BlobId, Caller, DriveError, DrivePath, Edit, Location, Property, PropertyName, Reader,
    Resource, ResourceId, Result, Writer,
};

use crate::sink::NAMESPACE;

const NAME: &str = "mapping";

/// A folder's mapping, as its property names it.
#[derive(PartialEq)]
pub struct FolderMapping {
    pub name: String,
    /// The mapping file's content, or `None` if the file does not exist.
    pub blob: Option<BlobId>,
    file: Option<ResourceId>,
}

/// Returns the property that makes `file` the mapping of its folder.
pub fn mapping_property(file: &str) -> Property {
    Property::from_text(NAMESPACE, NAME, file)
}

/// Checks that only the owner sets a mapping, and that it names a query in the folder.
pub fn check_edit(caller: &Caller, resource: &Resource, edit: &Edit) -> Result<()> {
    let is_mapping = |name: &PropertyName| name.namespace == NAMESPACE && name.name == NAME;
    match edit {
        _ if !edit.property_name().is_some_and(is_mapping) => Ok(()),
        _ if !resource.is_managed_by(caller) => Err(DriveError::Denied {
            verb: "set the mapping of",
            path: resource.path.clone(),
        }),
        Edit::Set(property) => named_file(resource, property).map(drop),
        _ => Ok(()),
    }
}

/// Returns the name in a mapping property and the path that it resolves to. The path must be inside
/// the folder, so that a copy of the folder cannot reveal the content of a file elsewhere.
fn named_file(folder: &Resource, property: &Property) -> Result<(String, DrivePath)> {
    let name = property.text();
    let path = Location::from_names(folder.path.names().chain(name.split('/')));
    let path = path.ok().map(|location| location.path);
    match path.filter(|path| folder.is_folder() && path.extension().as_deref() == Some("rq")) {
        Some(path) => Ok((name, path)),
        None => Err(DriveError::Invalid(
            "a mapping must be set on a folder, and name a .rq file in that folder".to_owned(),
        )),
    }
}

/// Returns the mapping of the nearest ancestor folder that has one.
pub fn mapping_of(reader: &Reader<'_>, file: &DrivePath) -> Result<Option<FolderMapping>> {
    let sql = "SELECT m.name, m.blob, m.file FROM resources r JOIN mappings m ON m.folder = r.id
               WHERE r.path = ?1 AND r.deleted IS NULL";
    let found = file
        .ancestors()
        .map(|folder| reader.one(sql, [folder.as_str()], FolderMapping::from_row));
    found.filter_map(Result::transpose).next().transpose()
}

impl FolderMapping {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            name: row.get(0)?,
            blob: row.get(1)?,
            file: row.get(2)?,
        })
    }
}

/// Updates the table `mappings`, and marks the files as stale whose mapping has changed.
pub fn update_mappings(writer: &Writer<'_>) -> Result<()> {
    let sql = "SELECT name, blob, file, folder FROM mappings";
    let known = writer.all(sql, (), |row| {
        Ok((row.get(3)?, FolderMapping::from_row(row)?))
    })?;
    let mut known: BTreeMap<ResourceId, _> = known.into_iter().collect();
    let sql = "SELECT resource, xml FROM properties WHERE name = 'mapping' AND namespace = ?1";
    for (id, xml) in writer.all(sql, [NAMESPACE], |row| {
        Ok((row.get(0)?, row.get::<String>(1)?))
    })? {
        let Some(folder) = writer.find_by_id(id)? else {
            continue;
        };
        let name = PropertyName {
            namespace: NAMESPACE.to_owned(),
            name: NAME.to_owned(),
        };
        let Ok((name, path)) = named_file(&folder, &Property { name, xml }) else {
            continue;
        };
        let file = writer.find(&path)?;
        let mapping = FolderMapping {
            name,
            file: file.as_ref().map(|file| file.id),
            blob: file
                .and_then(|file| file.content)
                .map(|content| content.blob),
        };
        if known.remove(&id).as_ref() != Some(&mapping) {
            writer.execute(
                "INSERT INTO mappings (folder, name, blob, file) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (folder) DO UPDATE SET name = ?2, blob = ?3, file = ?4",
                params![
                    id,
                    mapping.name,
                    mapping.blob.as_ref().map(BlobId::as_str),
                    mapping.file
                ],
            )?;
            writer.invalidate_files_in(&folder)?;
        }
    }
    for id in known.into_keys() {
        writer.execute("DELETE FROM mappings WHERE folder = ?1", [id])?;
        if let Some(folder) = writer.find_by_id(id)? {
            writer.invalidate_files_in(&folder)?;
        }
    }
    Ok(())
}
