//! Tells apart the files in a query folder that have one name.

use std::collections::HashSet;

use valise_drive::{DrivePath, Resource, Result};

use super::RESULTS;

/// Gives each file a name of its own, in NFC, and sorts them by it. The oldest keeps a name, and each other
/// gets a suffix that depends only on that file. Case is ignored, as macOS and Windows do.
pub fn make_distinct(files: &mut [Resource], folder: &DrivePath) -> Result<()> {
    files.sort_unstable_by_key(|file| file.id);
    let (mut taken, mut twins) = (HashSet::from([RESULTS.to_owned()]), Vec::new());
    for file in files.iter_mut() {
        file.name = file.path.name().to_owned();
        if !taken.insert(file.name.to_lowercase()) {
            twins.push(file);
        }
    }
    for file in twins {
        let hash = blake3::hash(&file.id.to_le_bytes()).to_hex();
        for digits in 4..hash.len() {
            file.name = folder
                .child_with_suffix(file.path.name(), &hash[..digits], false)?
                .name;
            if taken.insert(file.name.to_lowercase()) {
                break;
            }
        }
    }
    files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(())
}
