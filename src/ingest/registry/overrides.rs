//! What administrators have changed of the extractor registry, by the extractors' names.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use valise_drive::sql::json_column;
use valise_drive::{Counter, Drive, Reader, Result};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RegistryOverrides {
    pub switched_off: BTreeSet<String>,
    /// Those that it does not name come last.
    pub order: Vec<String>,
}
json_column!(RegistryOverrides);

pub fn adjustments(reader: &Reader<'_>) -> Result<RegistryOverrides> {
    let found = reader.one("SELECT adjustments FROM adjustments", (), |row| row.get(0))?;
    Ok(found.unwrap_or_default())
}

/// If anything changes, every file is read again.
pub fn adjust(drive: &Drive, change: impl FnOnce(&mut RegistryOverrides)) -> Result<()> {
    drive.write(|writer| {
        let old = adjustments(writer)?;
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            writer.execute("DELETE FROM adjustments", ())?;
            writer.execute("INSERT INTO adjustments VALUES (?1)", [new])?;
            writer.advance(Counter::RebuildsAsked)?;
        }
        Ok(())
    })
}
