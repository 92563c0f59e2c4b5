//! Tells apart the files in a query folder that have one name.

use std::collections::{HashMap, HashSet};

use valise_drive::{DrivePath, Resource, Result};

use super::RESULTS;

/// Gives each file a name of its own, in NFC, and sorts them by it. All that share a name get a suffix that
/// depends only on the file. If one kept the name, it could pass to another, which a sync client may not notice.
pub fn make_distinct(files: &mut [Resource], folder: &DrivePath) -> Result<()> {
    // Case is ignored, as macOS and Windows do.
    let mut counts = HashMap::from([(RESULTS.to_owned(), 1)]);
    for file in files.iter_mut() {
        file.name = file.path.name().to_owned();
        *counts.entry(file.name.to_lowercase()).or_default() += 1;
    }
    let mut taken: HashSet<_> = counts.keys().cloned().collect();
    files.sort_unstable_by_key(|file| file.id);
    for file in files
        .iter_mut()
        .filter(|file| counts[&file.name.to_lowercase()] > 1)
    {
        let hash = blake3::hash(&file.id.to_le_bytes()).to_hex();
        for digits in 6..hash.len() {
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
