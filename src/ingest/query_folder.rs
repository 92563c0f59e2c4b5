//! The property `query`, which makes a folder list what a stored query or a search finds.

use valise_drive::{Caller, DriveError, DrivePath, Edit, Reader, Resource, Result, query_property};

use crate::{address, named_file};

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
    match Source::parse(property.trim())? {
        Source::File(path, _) => named_file::check(reader, caller, folder, &path),
        Source::Search(_) => Ok(()),
    }
}
