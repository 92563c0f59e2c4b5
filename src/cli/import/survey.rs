//! Gives each item its place on the drive, and notes who had access there before the import began
//! to change that.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::ensure;
use valise_drive::{Drive, DrivePath, GrantedRight, Location, Reader};

use super::Item;
use super::permissions::{beyond, is_public};
use super::plan::Conflict;
use super::summary::Summary;

/// The start of the year 1 and the last day of 9999, between which the drive keeps times.
const EARLIEST: i64 = -62_135_596_800;
const LATEST: i64 = 253_402_207_200;

/// An item at its place.
pub struct Entry<'a> {
    pub item: Item<'a>,
    pub location: Location,
    /// Whether it is a parent folder of the destination, and so not part of the source.
    pub is_implied: bool,
    pub was_public: bool,
    /// Whether it exists on the drive and is private only at the source.
    turns_private: bool,
}

#[derive(Default)]
pub struct Survey {
    /// The rights that were taken away on the drive, at the paths where they were.
    revoked: HashMap<DrivePath, BTreeSet<GrantedRight>>,
    /// The paths that the source has, and does not call private.
    inheriting: HashSet<DrivePath>,
}

impl Survey {
    /// Returns the entries in the order in which to copy them.
    pub fn take<'a>(
        drive: &Drive,
        top: &Location,
        items: Vec<Item<'a>>,
        overwrites: bool,
        summary: &mut Summary,
    ) -> anyhow::Result<(Self, Vec<Entry<'a>>)> {
        let (mut survey, mut entries) = (Self::default(), place(top, items, summary)?);
        // Children come first, since a right revoked from a file counts for its folder too.
        for entry in entries.iter_mut().rev() {
            drive.read(|reader| survey.look_at(entry, reader))?;
        }
        // Parent folders are not created for a source that was deleted on the drive.
        if let Some(first) = entries.iter().position(|entry| !entry.is_implied)
            && !overwrites
            && drive.read(|reader| {
                let path = &entries[first].location.path;
                Ok(reader.find(path)?.is_none() && reader.has_lost_import(path)?)
            })?
        {
            summary.add_conflict(&entries[first], Conflict::Gone);
            entries.clear();
        }
        // What turns private must do so before a folder above it is opened further.
        entries.sort_by_key(|entry| !entry.turns_private);
        Ok((survey, entries))
    }

    /// Returns the rights that were revoked at this path or above it.
    pub fn revoked_at(&self, path: &DrivePath) -> BTreeSet<GrantedRight> {
        let paths = path.ancestors().chain([path.clone()]);
        let sets = paths.filter_map(|path| self.revoked.get(&path));
        sets.flatten().cloned().collect()
    }

    /// Keeps rights from being granted on a folder or beneath it.
    pub fn withhold(&mut self, path: &DrivePath, rights: impl IntoIterator<Item = GrantedRight>) {
        let mut rights = rights.into_iter().peekable();
        if rights.peek().is_some() {
            let known = self.revoked.entry(path.clone()).or_default();
            known.extend(rights);
        }
    }

    pub fn inherits_at_source(&self, path: &DrivePath) -> bool {
        self.inheriting.contains(path)
    }

    fn look_at(&mut self, entry: &mut Entry<'_>, reader: &Reader<'_>) -> valise_drive::Result<()> {
        let (path, source) = (&entry.location.path, &entry.item.permissions);
        let is_private = source.own.as_ref().is_some_and(|own| own.private);
        if !is_private {
            self.inheriting.insert(path.clone());
        }
        let from_beneath = self.revoked.remove(path).unwrap_or_default();
        let Some(existing) = reader.find(path)? else {
            return Ok(());
        };
        entry.was_public = is_public(&existing.access);
        entry.turns_private = is_private && !existing.is_private() && !path.is_home();

        let lacking = (source.access.as_ref()).map(|access| beyond(access, &existing.access));
        let lacking = lacking.unwrap_or_default();
        let mut revoked = match reader.import_record(path)? {
            Some(record) => {
                // Revoked public access counts even where the source grants it only further down.
                let lost = &record.rights - &GrantedRight::all_in(&existing.access);
                let counts = |right: &GrantedRight| right.is_public() || lacking.contains(right);
                lost.into_iter().filter(counts).collect()
            }
            // An import that kept no record gave its files all that the source grants.
            None if !existing.is_folder() => lacking.clone(),
            None => BTreeSet::new(),
        };
        // Where a folder never had the source's grant, its children got copies, which show a revocation.
        revoked.extend(&from_beneath & &lacking);
        if let Some(parent) = path.parent().filter(|_| !entry.is_implied) {
            self.withhold(&parent, revoked.iter().cloned());
        }
        self.withhold(path, revoked);
        Ok(())
    }
}

/// Each folder comes before what it holds, from the homes down.
fn place<'a>(
    top: &Location,
    items: Vec<Item<'a>>,
    summary: &mut Summary,
) -> anyhow::Result<Vec<Entry<'a>>> {
    let entry = |item, location, is_implied| Entry {
        item,
        location,
        is_implied,
        was_public: false,
        turns_private: false,
    };
    let has_top = items.first().is_some_and(|item| item.relative.is_empty());
    let (mut entries, mut folder) = (Vec::new(), Location::default());
    for name in top.path.names() {
        folder = folder.path.child(name)?;
        if folder.path != top.path || !has_top {
            let item = Item {
                origin: folder.path.to_string(),
                ..Item::default()
            };
            entries.push(entry(item, folder.clone(), true));
        }
    }
    let (mut taken, mut failed) = (HashSet::new(), HashSet::new());
    for mut item in items {
        let above = item.relative.rsplit_once('/').map(|(above, _)| above);
        if above.is_some_and(|above| failed.contains(above)) {
            failed.insert(item.relative);
            continue;
        }
        for time in item.modified.iter_mut().chain(&mut item.details.created) {
            *time = (*time).clamp(EARLIEST, LATEST);
        }
        match locate(top, &item, &mut taken) {
            Ok(location) => entries.push(entry(item, location, false)),
            Err(error) => {
                summary.errors.push(format!("{}: {error:#}", item.origin));
                failed.insert(item.relative);
            }
        }
    }
    entries.retain(|entry| entry.location.path.owner().is_some() || entry.item.content.is_some());
    Ok(entries)
}

fn locate(
    top: &Location,
    item: &Item<'_>,
    taken: &mut HashSet<DrivePath>,
) -> anyhow::Result<Location> {
    let mut names = item.relative.split('/').filter(|name| !name.is_empty());
    let location = names.try_fold(top.clone(), |above, name| above.path.child(name))?;
    ensure!(
        taken.insert(location.path.clone()),
        "another has the same name, spelt otherwise in Unicode"
    );
    Ok(location)
}
