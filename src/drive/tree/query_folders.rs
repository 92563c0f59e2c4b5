//! A query folder holds nothing. Higher layers list in it what the query in its property finds.

use crate::{DriveError, PropertyName, Reader, Resource, Result};

pub fn query_property() -> PropertyName {
    PropertyName {
        namespace: "urn:valise:".to_owned(),
        name: "query".to_owned(),
    }
}

impl Reader<'_> {
    /// Returns the value of the property `query`, if this is a query folder.
    pub fn query_of(&self, folder: &Resource) -> Result<Option<String>> {
        if !folder.is_folder() || folder.properties_position == 0 {
            return Ok(None);
        }
        let (name, properties) = (query_property(), self.properties(folder.id)?);
        match properties.iter().find(|property| property.name == name) {
            // The property must never hide files.
            Some(property) if self.is_empty(folder)? => Ok(Some(property.text().trim().to_owned())),
            _ => Ok(None),
        }
    }

    pub fn is_empty(&self, folder: &Resource) -> Result<bool> {
        Ok(!self.exists(
            "SELECT 1 FROM resources WHERE parent = ?1 AND deleted IS NULL LIMIT 1",
            [folder.id],
        )?)
    }

    pub fn check_not_query_folder(&self, folder: &Resource) -> Result<()> {
        match self.query_of(folder)? {
            Some(_) => Err(DriveError::Forbidden(format!(
                "{} is a query folder, which only shows files that are stored elsewhere; change them there",
                folder.name
            ))),
            None => Ok(()),
        }
    }
}
