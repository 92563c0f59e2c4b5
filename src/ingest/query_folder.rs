//! The property `query`, which makes a folder list what a stored query or a search finds.

use valise_drive::{
    Caller, Credential, DriveError, DrivePath, Edit, Reader, Resource, Result, query_property,
};

use crate::address;

/// What the property names, with the query string of its address.
pub enum Source<'a> {
    File(DrivePath, &'a str),
    Search(&'a str),
}

impl<'a> Source<'a> {
    /// A relative path is not accepted, as it would name another file once the folder is moved.
    pub fn parse(text: &'a str) -> Result<Self> {
        let (path, parameters) = text.split_once('?').unwrap_or((text, ""));
        match address::decode_path(path)?.path {
            _ if text.contains('#') => Err(DriveError::Invalid("a folder's query is an address, so write a # in it as %23".to_owned())),
            _ if path == "/search" => Ok(Self::Search(parameters)),
            file if path.starts_with("/DAV/") && file.extension().as_deref() == Some("rq") => Ok(Self::File(file, parameters)),
            _ => Err(DriveError::Invalid("a folder's query is the path of a .rq file, starting with /DAV/, or an address that starts with /search?".to_owned())),
        }
    }
}

pub fn check_edit(
    reader: &Reader<'_>,
    caller: &Caller,
    folder: &Resource,
    edit: &Edit,
) -> Result<()> {
    let property = match edit {
        _ if edit.property_name() != Some(&query_property()) => return Ok(()),
        _ if !folder.is_managed_by(caller) => {
            return Err(DriveError::Denied {
                verb: "set the query of",
                path: folder.path.clone(),
            });
        }
        Edit::Set(property) => property.text(),
        _ => return Ok(()),
    };
    if !folder.is_folder() || folder.path.is_home() || !reader.is_empty(folder)? {
        return Err(DriveError::Invalid(
            "a query can be set only on an empty folder".to_owned(),
        ));
    }
    // An import may bring the folder before its query.
    let is_command = caller
        .user()
        .is_some_and(|user| matches!(user.credential, Credential::CommandLine));
    match Source::parse(property.trim())? {
        Source::File(path, _) if !is_command => match query_file(reader, folder, &reader.readable(caller, &path)?.path)? {
            Some(_) => Ok(()),
            None => Err(DriveError::Invalid("the query must be a file in the folder's own home or space, or one that its owner may read".to_owned())),
        },
        _ => Ok(()),
    }
}

/// Returns a folder's stored query, if the folder's owner may read it. So a copy of the folder in another
/// home cannot run a private one.
pub fn query_file(
    reader: &Reader<'_>,
    folder: &Resource,
    path: &DrivePath,
) -> Result<Option<Resource>> {
    let owner = reader
        .user(folder.path.owner().unwrap_or_default())?
        .map_or(Caller::Anonymous, Caller::User);
    let is_usable = |file: &Resource| {
        !file.is_folder() && (path.owner() == folder.path.owner() || file.readable_by(&owner))
    };
    Ok(reader.find(path)?.filter(is_usable))
}
