//! The property `shapes`, which names the SHACL file that a file, or all files in a folder, must satisfy.

use std::collections::BTreeMap;

use valise_drive::sql::params;
use valise_drive::{
    Caller, DriveError, DrivePath, Edit, Property, PropertyName, Reader, Resource, ResourceId,
    Result, Writer,
};

use crate::sink::NAMESPACE;
use crate::{address, named_file};

pub const NAME: &str = "shapes";

pub fn is_property(name: &PropertyName) -> bool {
    name.namespace == NAMESPACE && name.name == NAME
}

/// A relative path is not accepted, as it would name another file once the folder is moved.
pub fn path_in(property: &Property) -> Result<DrivePath> {
    match property.text() {
        text if text.starts_with("/DAV/") => Ok(address::decode_path(&text)?.path),
        _ => Err(DriveError::Invalid(
            "shapes takes the path of a SHACL file, starting with /DAV/".to_owned(),
        )),
    }
}

pub fn check_edit(
    reader: &Reader<'_>,
    caller: &Caller,
    resource: &Resource,
    edit: &Edit,
) -> Result<()> {
    match edit {
        _ if !edit.property_name().is_some_and(is_property) => Ok(()),
        _ if !resource.is_managed_by(caller) => Err(DriveError::Denied {
            verb: "set the shapes of",
            path: resource.path.clone(),
        }),
        Edit::Set(property) => named_file::check(reader, caller, resource, &path_in(property)?),
        _ => Ok(()),
    }
}

/// Returns the paths of the shapes that a file must satisfy, each with its file if that can be used. Those of all
/// folders above count, so that no writer can escape a folder's shapes by bringing a subfolder with others.
pub fn of_file(
    reader: &Reader<'_>,
    file: &DrivePath,
) -> Result<Vec<(DrivePath, Option<Resource>)>> {
    let holders = Vec::from_iter(file.ancestors().chain([file.clone()]));
    let sql = "SELECT s.path FROM resources r JOIN shapes s ON s.holder = r.id WHERE r.path IN (keys) AND r.deleted IS NULL";
    let mut paths: Vec<DrivePath> = reader.all_by_keys(
        sql,
        &Vec::from_iter(holders.iter().map(DrivePath::as_str)),
        |row| row.get(0),
    )?;
    paths.sort();
    paths.dedup();
    paths.retain(|path| path != file);
    paths
        .into_iter()
        .map(|path| Ok((path.clone(), named_file::find(reader, file, &path)?)))
        .collect()
}

/// Updates the table `shapes`, and marks the files as stale whose shapes have changed.
pub fn update(writer: &Writer<'_>) -> Result<()> {
    type Named = (DrivePath, Option<ResourceId>, Option<String>);
    let known = writer.all(
        "SELECT holder, path, file, version FROM shapes",
        (),
        |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?, row.get(3)?))),
    )?;
    let mut known = BTreeMap::<ResourceId, Named>::from_iter(known);
    let sql = "SELECT resource, xml FROM properties WHERE name = 'shapes' AND namespace = ?1";
    for (id, xml) in writer.all(sql, [NAMESPACE], |row| {
        Ok((row.get(0)?, row.get::<String>(1)?))
    })? {
        let property = Property {
            xml,
            ..Property::from_text(NAMESPACE, NAME, "")
        };
        let (Some(holder), Ok(path)) = (writer.find_by_id(id)?, path_in(&property)) else {
            continue;
        };
        let file = named_file::find(writer, &holder.path, &path)?;
        let version = file
            .as_ref()
            .and_then(|file| Some(file.content.as_ref()?.version().to_owned()));
        let named = (path, file.map(|file| file.id), version);
        if known.remove(&id).as_ref() != Some(&named) {
            writer.execute(
                "INSERT INTO shapes (holder, path, file, version) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (holder) DO UPDATE SET path = ?2, file = ?3, version = ?4",
                params![id, named.0.as_str(), named.1, named.2],
            )?;
            writer.invalidate_files_in(&holder)?;
        }
    }
    for id in known.into_keys() {
        writer.execute("DELETE FROM shapes WHERE holder = ?1", [id])?;
        writer
            .find_by_id(id)?
            .map_or(Ok(()), |holder| writer.invalidate_files_in(&holder))?;
    }
    Ok(())
}
