//! A file that a property names, such as a folder's query or its shapes. It is read with the rights of
//! the owner of the property's resource, so that a copy in another home cannot use a private one.

use valise_drive::{Caller, Credential, DriveError, DrivePath, Reader, Resource, Result};

pub fn find(reader: &Reader<'_>, holder: &DrivePath, path: &DrivePath) -> Result<Option<Resource>> {
    let Some(file) = reader.find(path)?.filter(|file| !file.is_folder()) else {
        return Ok(None);
    };
    if path.owner() == holder.owner() {
        return Ok(Some(file));
    }
    let owner = reader
        .user(holder.owner().unwrap_or_default())?
        .map_or(Caller::Anonymous, Caller::User);
    Ok(Some(file).filter(|file| file.readable_by(&owner)))
}

/// Checks that the caller may name the file, and that it could be used.
pub fn check(
    reader: &Reader<'_>,
    caller: &Caller,
    holder: &Resource,
    path: &DrivePath,
) -> Result<()> {
    // An import may bring the property before the file.
    let is_command = caller
        .user()
        .is_some_and(|user| matches!(user.credential, Credential::CommandLine));
    match is_command || find(reader, &holder.path, &reader.readable(caller, path)?.path)?.is_some()
    {
        true => Ok(()),
        false => Err(DriveError::Invalid(format!(
            "{path} must be a file in the same home or space, or one that its owner may read"
        ))),
    }
}
