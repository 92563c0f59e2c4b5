//! Erasing: removing files with their history, or one version, for good. This makes them unreachable,
//! and [`Drive::finish_erasing`] then removes their bytes.

use std::collections::{BTreeSet, HashSet};

use crate::access::denied;
use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::sql::params;
use crate::tree::resource::Tags;
use crate::{
    AuditAction, BackupRecord, BlobId, Caller, Content, Counter, Drive, DriveError, DrivePath,
    Position, Resource, ResourceId, ResourceState, Result, WriteAction,
};

pub struct Erasure {
    pub position: Position,
    /// The number of files, deleted ones included, and of earlier revisions.
    pub files: u64,
    pub revisions: u64,
    /// The caller's other files that hold the same content, now or in their history.
    pub also_held_by: BTreeSet<DrivePath>,
    /// Whether a move between homes has left its content in a home that is not the caller's.
    pub is_in_other_home: bool,
    /// The backups, none of which is changed. Only administrators are told their folders.
    pub backups: Vec<BackupRecord>,
}

/// What one erasure has removed so far.
#[derive(Default)]
struct Removed {
    resources: HashSet<ResourceId>,
    blobs: HashSet<BlobId>,
    /// Each file's creator and time of creation, which a move to another home keeps.
    origins: HashSet<(Option<String>, i64)>,
    files: u64,
    revisions: u64,
}

impl Erasure {
    /// Returns sentences that say what was erased, and where its content may still be.
    pub fn describe(&self) -> Vec<String> {
        let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let mut lines = vec![match (self.files, self.revisions) {
            (0, revisions @ 1..) => format!("Erased {}.", counted(revisions, "earlier version")),
            (files, 0) => format!("Erased {}.", counted(files, "file")),
            (files, revisions) => format!(
                "Erased {} and {}.",
                counted(files, "file"),
                counted(revisions, "earlier version")
            ),
        }];
        lines.extend(
            self.also_held_by
                .iter()
                .map(|path| format!("The same content is still in {path}, or in its history.")),
        );
        lines.extend(self.is_in_other_home.then(|| "It was moved from or to another home, which still has the same content. That home's owner or an administrator can erase it there.".to_owned()));
        lines.extend(self.backups.iter().map(|backup| {
            let time = jiff::Timestamp::from_second(backup.time).unwrap_or_default().strftime("%F %R UTC");
            let place = backup.destination.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default();
            format!("The backup of {time}{place} still holds what was stored by then, until it is made again.")
        }));
        if self.backups.is_empty() {
            lines.push("Valise has made no backup of this drive.".to_owned());
        }
        lines
    }
}

impl Drive {
    /// Says what an erasure cannot reach in this drive's storage.
    pub fn erasure_caveat(&self) -> Option<&'static str> {
        (self.is_multi_node() || self.blobs.is_bucket()).then_some(
            "Any other node removes it from its own index. PostgreSQL and S3 may keep it in their own logs, free space or object versions.",
        )
    }

    /// Erases what is and was at and beneath a path, or only one of its versions. A home itself stays.
    pub fn erase(
        &self,
        action: WriteAction<'_>,
        path: &DrivePath,
        version: Option<u64>,
    ) -> Result<Erasure> {
        self.write_as(action, |writer, action| {
            let caller = action.caller;
            if path.owner().is_none() || !caller.owns(path) {
                return Err(denied("erase", path));
            }
            action.check_precondition(writer)?;
            let mut removed = Removed::default();
            let (subject, position) = match version {
                Some(id) => writer.erase_version(caller, path, id, &mut removed)?,
                None => writer.erase_tree(caller, path, &mut removed)?,
            };
            let detail = version.map(|id| format!("version {id}"));
            writer.audit(caller, AuditAction::Erased, &subject, detail.as_deref())?;
            writer.set_counter(Counter::Erased, position)?;
            let also_held_by = writer.remove_traces(caller, path, &mut removed)?;
            let mut backups = writer.backups()?;
            if !caller.owns(&DrivePath::default()) {
                backups = Vec::from_iter(backups.pop().map(|last| BackupRecord {
                    destination: None,
                    ..last
                }));
            }
            Ok(Erasure {
                position,
                files: removed.files,
                revisions: removed.revisions,
                is_in_other_home: writer.is_in_other_home(caller, &removed)?,
                also_held_by,
                backups,
            })
        })
    }
}

impl Writer<'_> {
    fn erase_tree(
        &self,
        caller: &Caller,
        path: &DrivePath,
        removed: &mut Removed,
    ) -> Result<(Resource, Position)> {
        let (low, high) = path.range_beneath();
        let rows = |state: &str| {
            let condition = format!(
                "r.deleted IS {state} AND r.path >= ?1 AND r.path < ?3 AND (r.path = ?1 OR r.path > ?2) ORDER BY r.path"
            );
            self.resources(&condition, [path.as_str(), &low, &high])
        };
        let (live, deleted) = (rows("NULL")?, rows("NOT NULL")?);
        let subject = live
            .first()
            .or(deleted.iter().find(|row| row.lineage.is_some()));
        let subject = subject
            .cloned()
            .ok_or_else(|| DriveError::NotFound(path.clone()))?;
        let position = self.log(ChangeKind::Deleted, caller, &subject)?;
        let tops = match live.first() {
            Some(home) if path.is_home() => self.children(home)?,
            top => Vec::from_iter(top.cloned()),
        };
        for top in tops {
            let beneath = self.descendants(&top.path)?;
            self.remove(
                &mut Vec::from_iter([top].into_iter().chain(beneath)),
                caller,
                position,
            )?;
        }
        self.drop_locks(path)?;
        // This also writes the events that name the content, which are then found with the others.
        self.record_events()?;
        rows("NOT NULL")?
            .into_iter()
            .try_for_each(|row| self.strip(row, removed))?;
        Ok((subject, position))
    }

    fn erase_version(
        &self,
        caller: &Caller,
        path: &DrivePath,
        id: u64,
        removed: &mut Removed,
    ) -> Result<(Resource, Position)> {
        let version = self.version(caller, path, Some(id))?;
        let position = self.advance(Counter::Position)?;
        let Some(top) = version.deleted else {
            self.execute("DELETE FROM revisions WHERE id = ?1", [id])?;
            removed
                .blobs
                .extend(version.content.map(|content| content.blob));
            removed.revisions += 1;
            return Ok((self.managed(caller, path)?, position));
        };
        let (low, high) = path.range_beneath();
        let mut folders = HashSet::from([Some(top.id)]);
        // All that was in a deleted folder goes with it, even if it was deleted earlier.
        for row in self.resources(
            "r.deleted IS NOT NULL AND r.path > ?1 AND r.path < ?2 ORDER BY r.path",
            [low, high],
        )? {
            if folders.contains(&row.parent) {
                folders.insert(Some(row.id));
                self.strip(row, removed)?;
            }
        }
        self.strip(top.clone(), removed)?;
        Ok((top, position))
    }

    /// Takes all but its name from a deleted row, which stays so that followers see the deletion.
    fn strip(&self, mut row: Resource, removed: &mut Removed) -> Result<()> {
        let revisions = self.all(
            "SELECT blob FROM revisions WHERE lineage = ?1",
            [row.lineage],
            |row| row.get::<BlobId>(0),
        )?;
        removed.revisions += revisions.len() as u64;
        removed.files += u64::from(row.content.is_some() && !row.scratch);
        removed.blobs.extend(
            revisions
                .into_iter()
                .chain(row.content.take().map(|content| content.blob)),
        );
        removed.resources.insert(row.id);
        removed.origins.insert((row.creator.clone(), row.created));
        self.execute(
            "DELETE FROM revisions WHERE lineage = ?1",
            [row.lineage.take()],
        )?;
        for table in ["properties", "edits", "links", "rewrites"] {
            self.execute(
                &format!("DELETE FROM {table} WHERE resource = ?1"),
                [row.id],
            )?;
        }
        row.tags = Tags::default();
        let position = row.position;
        self.store(&mut row, position)
    }

    /// Removes what else the catalog knows of the removed content, and returns the caller's files that
    /// still hold some of it. Naming other users' files would tell the caller what they have.
    fn remove_traces(
        &self,
        caller: &Caller,
        path: &DrivePath,
        removed: &mut Removed,
    ) -> Result<BTreeSet<DrivePath>> {
        let (mut holders, mut gone) = (BTreeSet::new(), HashSet::new());
        let empty: BlobId = BlobId(blake3::hash(b"").to_string());
        for blob in removed
            .blobs
            .clone()
            .into_iter()
            .filter(|blob| *blob != empty)
        {
            // An editor's backups and drafts of the file lie among the deleted.
            for row in self.resources(
                "r.blob = ?1 AND r.deleted IS NOT NULL AND r.scratch",
                [blob.as_str()],
            )? {
                if row.path.owner() == path.owner() {
                    self.strip(row, removed)?;
                }
            }
            let references = self.references_to(&blob)?;
            if references.is_empty() {
                self.drop_contexts_of(&blob)?;
                self.execute("DELETE FROM damaged_blobs WHERE blob = ?1", [blob.as_str()])?;
                gone.insert(blob);
            }
            holders.extend(
                references
                    .into_iter()
                    .map(|reference| reference.path)
                    .filter(|path| caller.owns(path)),
            );
        }
        self.trim_contexts()?;
        self.drop_unneeded_patches(path.owner().unwrap_or_default())?;
        self.blank_events(&removed.resources, &gone)?;
        Ok(holders)
    }

    fn is_in_other_home(&self, caller: &Caller, removed: &Removed) -> Result<bool> {
        let is_same_file = |row: &Resource| {
            !caller.owns(&row.path)
                && removed
                    .origins
                    .contains(&(row.creator.clone(), row.created))
        };
        for blob in &removed.blobs {
            if self
                .resources("r.blob = ?1", [blob.as_str()])?
                .iter()
                .any(is_same_file)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the feed's events name content that does not exist, so that it omits their triples.
    fn blank_events(&self, resources: &HashSet<ResourceId>, blobs: &HashSet<BlobId>) -> Result<()> {
        let mut changed = Vec::new();
        self.each(
            "SELECT id, resource, earlier, later FROM events",
            (),
            |row| {
                let (is_erased, mut is_changed) = (resources.contains(&row.get(1)?), false);
                let mut states: [Option<ResourceState>; 2] = [row.get(2)?, row.get(3)?];
                for content in states
                    .iter_mut()
                    .flatten()
                    .filter_map(|state| state.content.as_mut())
                {
                    if is_erased || blobs.contains(&content.blob) {
                        (*content, is_changed) = (Content::erased(), true);
                    }
                }
                changed.extend(is_changed.then_some((row.get::<u64>(0)?, states)));
                Ok(())
            },
        )?;
        for (id, [earlier, later]) in changed {
            self.execute(
                "UPDATE events SET earlier = ?2, later = ?3 WHERE id = ?1",
                params![id, earlier, later],
            )?;
        }
        Ok(())
    }
}
