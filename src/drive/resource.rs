//! Files and folders as rows of the catalog.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::catalog::Writer;
use super::events::Cause;
use super::sql::{Params, Row, json_column, params};
use super::{BlobId, Caller, Counter, DrivePath, Location, Permissions, Position, Reader, Result};

/// Stays with a resource through moves, and is never used again.
pub type ResourceId = u64;

#[derive(Clone, Debug)]
pub struct Resource {
    pub id: ResourceId,
    pub parent: Option<ResourceId>,
    pub path: DrivePath,
    /// As it was uploaded.
    pub name: String,
    /// `None` for a folder.
    pub content: Option<Content>,
    pub creator: Option<String>,
    pub created: i64,
    pub modified: i64,
    /// When its content really came, whatever the client said of `modified`.
    pub saved: i64,
    /// Who stored its content.
    pub author: Option<String>,
    /// Names its revisions. `None` once another file has taken them over.
    pub(super) lineage: Option<u64>,
    pub scratch: bool,
    pub tags: Tags,
    /// The nearest resource at or above this one that has permissions of its own.
    pub root: ResourceId,
    /// Those of `root`.
    pub permissions: Permissions,
    /// Read only for scratch, whose readers they narrow.
    folder_permissions: Option<Box<Permissions>>,
    /// The last change that touched it.
    pub position: Position,
    /// The last change that moved it, gave it another root, or set its own permissions.
    pub access_position: Position,
    /// The last change to its properties.
    pub annotated: Position,
    pub deleted: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    pub blob: BlobId,
    pub size: u64,
    /// The media type that the upload gave.
    pub declared_type: Option<String>,
}

impl Content {
    /// In quotes. It follows the bytes alone, so that it stays put through all else.
    pub fn etag(&self) -> String {
        format!("\"{}\"", &self.blob.as_str()[..32])
    }
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Tags(pub Vec<String>);
json_column!(Tags);

impl Resource {
    pub fn is_folder(&self) -> bool {
        self.content.is_none()
    }

    pub fn size(&self) -> u64 {
        self.content.as_ref().map_or(0, |content| content.size)
    }

    pub fn own_permissions(&self) -> Option<&Permissions> {
        (self.root == self.id).then_some(&self.permissions)
    }

    pub fn readable_by(&self, caller: &Caller) -> bool {
        let owner = self.path.owner();
        self.permissions.let_read(caller, owner)
            && self
                .folder_permissions
                .as_ref()
                .is_none_or(|it| it.let_write(caller, owner))
    }

    pub fn writable_by(&self, caller: &Caller) -> bool {
        self.permissions.let_write(caller, self.path.owner())
    }

    /// Puts it at another place, keeping its own permissions or taking the new folder's.
    pub(super) fn place(&mut self, location: Location, parent: &Self) {
        if let Some(content) = &mut self.content
            && location.path.extension() != self.path.extension()
        {
            content.declared_type = None;
        }
        self.path = location.path;
        self.name = location.name;
        self.parent = Some(parent.id);
        if self.own_permissions().is_none() {
            self.set_permissions(None, parent);
        }
    }

    pub(super) fn set_permissions(&mut self, own: Option<Permissions>, parent: &Self) {
        self.root = if own.is_some() { self.id } else { parent.root };
        self.permissions = own.unwrap_or_else(|| parent.permissions.clone());
    }

    fn from_row(row: &Row<'_>) -> Result<Self> {
        let (size, declared_type) = (row.get(5)?, row.get(6)?);
        let blob: Option<String> = row.get(4)?;
        Ok(Self {
            id: row.get(0)?,
            parent: row.get(1)?,
            path: row.get(2)?,
            name: row.get(3)?,
            content: blob.map(|blob| Content {
                blob: BlobId(blob),
                size,
                declared_type,
            }),
            creator: row.get(7)?,
            created: row.get(8)?,
            modified: row.get(9)?,
            saved: row.get(10)?,
            author: row.get(11)?,
            lineage: row.get(12)?,
            scratch: row.get(13)?,
            tags: row.get(14)?,
            root: row.get(15)?,
            position: row.get(16)?,
            access_position: row.get(17)?,
            annotated: row.get(18)?,
            deleted: row.get(19)?,
            permissions: row.get(20)?,
            folder_permissions: row.get::<Option<_>>(21)?.map(Box::new),
        })
    }
}

fn select(condition: &str) -> String {
    format!(
        "SELECT r.id, r.parent, r.path, r.name, r.blob, r.size, r.declared_type, r.creator,
                r.created, r.modified, r.saved, r.author, r.lineage, r.scratch, r.tags, r.root,
                r.position, r.access_position, r.annotated, r.deleted,
                COALESCE(r.last_permissions, root.permissions),
                CASE WHEN r.scratch THEN
                    (SELECT above.permissions FROM resources folder
                     JOIN resources above ON above.id = folder.root WHERE folder.id = r.parent)
                END
         FROM resources r LEFT JOIN resources root ON root.id = r.root WHERE {condition}"
    )
}

/// None of these checks permissions; `access` does.
impl Reader<'_> {
    pub fn find(&self, path: &DrivePath) -> Result<Option<Resource>> {
        static SQL: LazyLock<String> =
            LazyLock::new(|| select("r.path = ?1 AND r.deleted IS NULL"));
        self.one(&SQL, [path.as_str()], Resource::from_row)
    }

    pub fn find_by_id(&self, id: ResourceId) -> Result<Option<Resource>> {
        static SQL: LazyLock<String> = LazyLock::new(|| select("r.id = ?1 AND r.deleted IS NULL"));
        self.one(&SQL, [id], Resource::from_row)
    }

    pub fn children(&self, folder: &Resource) -> Result<Vec<Resource>> {
        self.resources(
            "r.parent = ?1 AND r.deleted IS NULL ORDER BY r.path",
            [folder.id],
        )
    }

    /// All that lies beneath a path, each folder before what it holds.
    pub fn descendants(&self, path: &DrivePath) -> Result<Vec<Resource>> {
        let condition = "r.path > ?1 AND r.path < ?2 AND r.deleted IS NULL ORDER BY r.path";
        self.resources(condition, path.range_beneath())
    }

    /// The first of the folders beneath a path.
    pub fn folders_beneath(&self, path: &DrivePath, most: u32) -> Result<Vec<Resource>> {
        let condition = "r.path > ?1 AND r.path < ?2 AND r.deleted IS NULL AND r.blob IS NULL
                         ORDER BY r.path LIMIT ?3";
        let (low, high) = path.range_beneath();
        self.resources(condition, params![low, high, most])
    }

    pub fn count_descendants(&self, path: &DrivePath) -> Result<u64> {
        let sql =
            "SELECT COUNT(*) FROM resources WHERE path > ?1 AND path < ?2 AND deleted IS NULL";
        Ok(self
            .one(sql, path.range_beneath(), |row| row.get(0))?
            .unwrap_or(0))
    }

    /// Visits what was touched after `position`, deleted resources too; with `None`, everything.
    pub fn each_changed(
        &self,
        position: Option<Position>,
        mut visit: impl FnMut(Resource),
    ) -> Result<()> {
        let first = position.map_or(0, |position| position + 1);
        self.each(
            &select("r.position >= ?1 ORDER BY r.position"),
            [first],
            |row| {
                visit(Resource::from_row(row)?);
                Ok(())
            },
        )
    }

    pub(super) fn resources(&self, condition: &str, values: impl Params) -> Result<Vec<Resource>> {
        self.all(&select(condition), values, Resource::from_row)
    }
}

impl Writer<'_> {
    /// A new, inheriting folder; give it content to make it a file. It is not stored yet.
    pub fn new_resource(
        &self,
        location: Location,
        parent: &Resource,
        creator: Option<&str>,
    ) -> Result<Resource> {
        let id = self.advance(Counter::Resource)?;
        Ok(Resource {
            id,
            parent: Some(parent.id),
            path: location.path,
            name: location.name,
            content: None,
            creator: creator.map(str::to_owned),
            created: self.now,
            modified: self.now,
            saved: self.now,
            author: creator.map(str::to_owned),
            lineage: Some(id),
            scratch: false,
            tags: Tags::default(),
            root: parent.root,
            permissions: parent.permissions.clone(),
            folder_permissions: None,
            position: 0,
            access_position: 0,
            annotated: 0,
            deleted: None,
        })
    }

    /// Inserts or updates the row, as touched by the change at `position`.
    pub fn store(&self, resource: &mut Resource, position: Position) -> Result<()> {
        resource.position = position;
        resource.scratch = self.scratch.matches(&resource.path, resource.is_folder());
        self.account_for(resource)?;
        self.touch(resource.id, Cause::Write)?;
        let content = resource.content.as_ref();
        self.execute(
            "INSERT INTO resources (id, parent, path, name, blob, size, declared_type, creator,
                 created, modified, saved, author, lineage, scratch, tags, root, position,
                 access_position, annotated, deleted, permissions, last_permissions)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17,
                 ?18, ?19, ?20, ?21, ?22)
             ON CONFLICT (id) DO UPDATE SET (parent, path, name, blob, size, declared_type, creator,
                 created, modified, saved, author, lineage, scratch, tags, root, position,
                 access_position, annotated, deleted, permissions, last_permissions)
                 = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18,
                 ?19, ?20, ?21, ?22)",
            params![
                resource.id,
                resource.parent,
                resource.path.as_str(),
                resource.name,
                content.map(|content| content.blob.as_str()),
                resource.size(),
                content.and_then(|content| content.declared_type.as_ref()),
                resource.creator,
                resource.created,
                resource.modified,
                resource.saved,
                resource.author,
                resource.lineage,
                resource.scratch,
                resource.tags,
                resource.root,
                resource.position,
                resource.access_position,
                resource.annotated,
                resource.deleted,
                resource.own_permissions(),
                resource.deleted.map(|_| &resource.permissions),
            ],
        )?;
        Ok(())
    }
}
