//! Records what each import wrote, so that the next one can distinguish changes at the source from
//! changes on the drive.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::sql::{json_column, params};
use crate::{
    Access, BlobId, Drive, DrivePath, Edit, Grantee, Location, NewFile, Permissions, Property,
    Reader, Resource, Result, WriteAction, now,
};

/// The state in which an import left one path.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImportRecord {
    /// The file's blob, or `None` for a folder.
    pub blob: Option<BlobId>,
    /// The source's validator. While it stays the same, the source has the same content.
    pub validator: Option<String>,
    /// The permissions that the import intended to set.
    pub asked: SourcePermissions,
    /// The resource's own permissions on the drive.
    pub permissions: Option<Permissions>,
    /// The [`annotations_digest`] of the resource's tags and properties on the drive.
    pub annotations: String,
    /// The rights seen on the resource. Any that it now lacks was revoked on the drive.
    pub rights: BTreeSet<GrantedRight>,
    /// Whether this is a folder that already existed, whose permissions imports leave alone.
    pub keeps_permissions: bool,
}
json_column!(ImportRecord);

/// A resource's permissions at the import's source.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourcePermissions {
    pub own: Option<Permissions>,
    /// The effective access at the source, or `None` if the source does not report it.
    pub access: Option<Access>,
}

/// One grantee's right to read, or to write.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GrantedRight {
    /// The user or group, or `None` for the public.
    name: Option<String>,
    write: bool,
}

/// The write that an import makes at one path. With no `file`, a vacant path gets a folder.
pub struct ImportWrite {
    pub file: Option<NewFile>,
    /// The resource's new permissions.
    pub permissions: Option<Permissions>,
    pub edits: Vec<Edit>,
}

impl GrantedRight {
    pub fn all_in(access: &Access) -> BTreeSet<Self> {
        let mut all = BTreeSet::new();
        for (grantee, rights) in access.grants() {
            let name = match grantee {
                Grantee::Public => None,
                Grantee::Named(name) => Some(name),
            };
            for (is_held, write) in [(rights.read, false), (rights.write, true)] {
                let name = name.clone();
                all.extend(is_held.then_some(Self { name, write }));
            }
        }
        all
    }

    pub fn grantee(&self) -> Grantee {
        self.name.clone().map_or(Grantee::Public, Grantee::Named)
    }

    pub fn is_public(&self) -> bool {
        self.name.is_none()
    }
}

pub fn annotations_digest(tags: &[String], properties: &[Property]) -> String {
    // The two databases may sort names differently.
    let properties = BTreeSet::from_iter(properties.iter().map(|property| &property.xml));
    let json = serde_json::to_vec(&(tags, properties)).expect("plain data always serializes");
    blake3::hash(&json).to_hex()[..32].to_owned()
}

impl Drive {
    /// Stores content, permissions and the record in one transaction, so that the resource is never
    /// visible with other permissions. The record is completed from the resulting resource.
    pub fn import(
        &self,
        action: WriteAction<'_>,
        location: &Location,
        mut write: ImportWrite,
        mut record: ImportRecord,
    ) -> Result<Resource> {
        if let Some(file) = &mut write.file {
            self.stage_blob(&mut file.blob)?;
        }
        let blob = write.file.as_ref().map(|file| file.blob.id.clone());
        let imported = self.write_as(action, |writer, action| {
            let present = writer.find(&location.path)?;
            let is_new = present.is_none();
            let mut resource = match (write.file, present) {
                (Some(file), _) => self.put_within(writer, action, location, file)?.resource,
                (None, None) => writer.make_folder(action, location)?.resource,
                (None, Some(mut present)) => {
                    action.check_precondition(writer)?;
                    if !write.edits.is_empty() {
                        writer.check_unlocked(action, &present.path)?;
                    }
                    present.position = writer.log(ChangeKind::Edited, action.caller, &present)?;
                    present
                }
            };
            // A reused private name stays private, and gets none of the import's grants.
            if is_new && resource.is_private() && !write.permissions.iter().any(|own| own.private) {
                write.permissions = Some(Permissions::private());
            }
            if write.permissions != resource.permissions {
                write.edits.push(Edit::Permissions(write.permissions));
            }
            let position = resource.position;
            writer.apply_edits(action.caller, &mut resource, &write.edits, position)?;

            record.blob = (resource.content.as_ref()).map(|content| content.blob.clone());
            record.permissions.clone_from(&resource.permissions);
            record.annotations =
                annotations_digest(&resource.tags.0, &writer.properties(resource.id)?);
            record.rights.extend(GrantedRight::all_in(&resource.access));
            writer.record_import(&resource.path, &record)?;
            Ok(resource)
        });
        if imported.is_err() && !self.blobs.is_bucket() {
            // Free a rejected upload's space now. If this fails, the collector does it later.
            self.collect_blobs(blob.as_slice(), Duration::ZERO)
                .unwrap_or_default();
        }
        imported
    }

    /// Stores the records of resources that an import found already up to date.
    pub fn record_imports(&self, records: &[(DrivePath, ImportRecord)]) -> Result<()> {
        self.catalog.write(|writer| {
            (records.iter()).try_for_each(|(path, record)| writer.record_import(path, record))
        })
    }
}

impl Writer<'_> {
    /// Records that the owner chose not to publish a resource. Its permissions alone cannot show
    /// that to a later import, if the last one had already kept it private.
    pub(crate) fn record_unpublished(&self, path: &DrivePath) -> Result<()> {
        let Some(mut record) = self.import_record(path)? else {
            return Ok(());
        };
        record.rights.insert(GrantedRight {
            name: None,
            write: false,
        });
        if record.asked.access.is_none() {
            record.asked.own = None;
        }
        self.record_import(path, &record)
    }

    fn record_import(&self, path: &DrivePath, record: &ImportRecord) -> Result<()> {
        let sql =
            "INSERT INTO imports VALUES (?1, ?2) ON CONFLICT (path) DO UPDATE SET record = ?2";
        self.execute(sql, params![path.as_str(), *record]).map(drop)
    }
}

impl Reader<'_> {
    pub fn import_record(&self, path: &DrivePath) -> Result<Option<ImportRecord>> {
        let sql = "SELECT record FROM imports WHERE path = ?1";
        self.one(sql, [path.as_str()], |row| row.get(0))
    }

    /// Returns whether a file looks like the result of an import from before records were kept:
    /// stored by the owner with an earlier date, replacing nothing, and unchanged since records
    /// began.
    pub fn looks_imported(&self, file: &Resource) -> Result<bool> {
        Ok(file.modified < file.saved
            && file.earlier_date.is_none()
            && file.author.as_deref() == file.path.owner()
            && file.position <= self.before_imports("position")?)
    }

    /// Returns whether a possibly imported resource was deleted or moved from a vacant path.
    pub fn has_lost_import(&self, path: &DrivePath) -> Result<bool> {
        let sql = "SELECT 1 FROM imports WHERE path = ?1
                   UNION ALL SELECT 1 FROM departures WHERE path = ?1 AND resource <= ?2
                   UNION ALL SELECT 1 FROM resources
                       WHERE path = ?1 AND deleted IS NOT NULL AND id <= ?2";
        let last_unrecorded = self.before_imports("resource")?;
        self.exists(sql, params![path.as_str(), last_unrecorded])
    }

    /// Returns whether the last resource deleted at a vacant path was private and is still in the
    /// history.
    pub fn is_name_private(&self, path: &DrivePath) -> Result<bool> {
        let newest = "r.path = ?1 AND r.deleted > ?2 ORDER BY r.position DESC LIMIT 1";
        let since = now() - self.policy()?.history_seconds;
        let rows = self.resources(newest, params![path.as_str(), since])?;
        Ok(rows.iter().any(Resource::is_private))
    }

    pub fn holds_files(&self, folder: &DrivePath) -> Result<bool> {
        self.any_beneath(folder, |inner| !inner.is_folder())
    }

    /// Returns the value that a counter had when imports began to be recorded.
    fn before_imports(&self, counter: &str) -> Result<u64> {
        let sql = "SELECT value FROM counters WHERE name = ?1";
        let name = format!("before_imports_{counter}");
        Ok(self.one(sql, [name], |row| row.get(0))?.unwrap_or(0))
    }
}
