//! Administrators' overrides of the extractor registry, keyed by extractor name.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use valise_drive::sql::json_column;
use valise_drive::{Drive, Reader, Result};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RegistryOverrides {
    pub switched_off: BTreeSet<String>,
    /// The order in which entries are tried. Unlisted entries come last.
    pub order: Vec<String>,
}
json_column!(RegistryOverrides);

pub fn read_overrides(reader: &Reader<'_>) -> Result<RegistryOverrides> {
    let found = reader.one("SELECT adjustments FROM adjustments", (), |row| row.get(0))?;
    Ok(found.unwrap_or_default())
}

/// Updates the overrides. The files that a change concerns are then indexed again.
pub fn update_overrides(drive: &Drive, change: impl FnOnce(&mut RegistryOverrides)) -> Result<()> {
    drive.write(|writer| {
        let old = read_overrides(writer)?;
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            writer.execute("DELETE FROM adjustments", ())?;
            writer.execute("INSERT INTO adjustments VALUES (?1)", [new])?;
        }
        Ok(())
    })
}
