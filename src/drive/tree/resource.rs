//! Files and folders as rows of the catalog.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::catalog::Writer;
use crate::sql::{Params, Row, json_column, params};
use crate::{
    Access, Caller, Content, Counter, DrivePath, Location, Permissions, Position, Reader, Result,
};

/// A resource's id, which is stable across moves and never reused.
pub type ResourceId = u64;

#[derive(Clone, Debug)]
pub struct Resource {
    pub id: ResourceId,
    pub parent: Option<ResourceId>,
    pub path: DrivePath,
    /// The name as the client spelled it.
    pub name: String,
    /// The file's content, or `None` for a folder.
    pub content: Option<Content>,
    pub creator: Option<String>,
    pub created: i64,
    pub modified: i64,
    /// When the content actually arrived at this path. Unlike `modified`, clients cannot set it.
    pub saved: i64,
    /// The latest date that a client may associate with other content at this path.
    pub(crate) earlier_date: Option<i64>,
    /// The user who stored the content.
    pub author: Option<String>,
    /// The user who last wrote, moved or copied the resource.
    pub(crate) placed_by: Option<String>,
    /// The path of the bounded token with which it was written or placed, if it was.
    pub(crate) bound: Option<DrivePath>,
    /// The key of the file's revisions, or `None` once another file has taken them over.
    pub(crate) lineage: Option<u64>,
    /// Whether the path matches one of the policy's scratch file patterns.
    pub scratch: bool,
    pub tags: Tags,
    /// The nearest resource at or above this one that has its own permissions.
    pub root: ResourceId,
    /// The resource's own permissions, or `None` if it only inherits.
    pub permissions: Option<Permissions>,
    /// The effective access, which is that of `root`. A deleted resource keeps its last access.
    pub access: Access,
    /// The position of the last change to the row.
    pub position: Position,
    /// The position of the last change that moved it, changed its `root` or set its permissions.
    pub access_position: Position,
    /// The position of the last change to its properties.
    pub properties_position: Position,
    /// The position of the last upload, even one of identical bytes.
    pub stored: Position,
    /// When the resource was deleted. The row is kept for the history and for followers.
    pub deleted: Option<i64>,
    pub(crate) deleted_by: Option<String>,
    /// Whether this is the deleted row left behind by a move to another home.
    pub(crate) moved_away: bool,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Tags(pub Vec<String>);
json_column!(Tags);

/// Those who brought a file's content. What it refers to on the drive is read with their rights.
#[derive(Clone, Default)]
pub struct Uploaders {
    pub names: Vec<String>,
    bound: Option<DrivePath>,
}

impl Uploaders {
    pub fn of(caller: &Caller) -> Self {
        Self {
            names: Vec::from_iter(caller.name().map(Into::into)),
            bound: caller.bounds().path.clone(),
        }
    }

    /// Returns whether they may all read a file. If there are none, it must be public.
    pub fn may_read(&self, file: &Resource, reader: &Reader<'_>) -> Result<bool> {
        let mut is_readable = self
            .bound
            .as_ref()
            .is_none_or(|bound| bound.contains(&file.path))
            && (!self.names.is_empty() || file.readable_by(&Caller::Anonymous));
        for name in &self.names {
            is_readable &= match name.starts_with(crate::SPACES) {
                // A command writes to a space in the space's name.
                true => file.path.owner() == Some(name),
                false => {
                    file.readable_by(&reader.user(name)?.map_or(Caller::Anonymous, Caller::User))
                }
            };
        }
        Ok(is_readable)
    }
}

impl Resource {
    pub(crate) fn new(
        id: ResourceId,
        location: Location,
        parent: &Self,
        creator: Option<&str>,
        now: i64,
    ) -> Self {
        Self {
            id,
            parent: Some(parent.id),
            path: location.path,
            name: location.name,
            content: None,
            creator: creator.map(str::to_owned),
            created: now,
            modified: now,
            saved: now,
            author: creator.map(str::to_owned),
            lineage: Some(id),
            scratch: false,
            tags: Tags::default(),
            root: parent.root,
            permissions: None,
            access: parent.access.clone(),
            placed_by: creator.map(str::to_owned),
            bound: None,
            earlier_date: None,
            stored: 0,
            deleted_by: None,
            moved_away: false,
            position: 0,
            access_position: 0,
            properties_position: 0,
            deleted: None,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.content.is_none()
    }

    pub fn size(&self) -> u64 {
        self.content.as_ref().map_or(0, |content| content.size)
    }

    /// Returns the users who brought the content here: its author, and whoever placed it last.
    pub fn uploaders(&self) -> Uploaders {
        let mut names = Vec::from_iter(self.author.iter().chain(&self.placed_by).cloned());
        names.dedup();
        Uploaders {
            names,
            bound: self.bound.clone(),
        }
    }

    /// Returns whether the resource blocks the grants of its ancestors.
    pub fn is_private(&self) -> bool {
        self.permissions.as_ref().is_some_and(|own| own.private)
    }

    /// Moves the row to a new location, where its own permissions add to those of the new parent.
    pub(crate) fn place(&mut self, location: Location, parent: &Self) {
        if let Some(content) = &mut self.content
            && location.path.extension() != self.path.extension()
        {
            content.declared_type = None;
        }
        self.path = location.path;
        self.name = location.name;
        self.parent = Some(parent.id);
        self.set_permissions(self.permissions.clone(), parent);
    }

    pub(crate) fn set_permissions(&mut self, own: Option<Permissions>, parent: &Self) {
        self.root = if own.is_some() { self.id } else { parent.root };
        self.access =
            (own.as_ref()).map_or_else(|| parent.access.clone(), |own| parent.access.with(own));
        self.permissions = own;
    }

    pub(crate) fn make_private(&mut self, parent: &Self) {
        let mut own = self.permissions.take().unwrap_or_default();
        own.make_private();
        self.set_permissions(Some(own), parent);
    }

    /// In a space, "private" admits the managers and whoever brought the resource.
    pub(crate) fn admit_bringer(&mut self, caller: &Caller, parent: &Self) {
        if let Some(name) = caller.name()
            && self.path.is_in_space()
            && self.is_private()
            && !self.access.allows_read(caller, &self.path)
        {
            let mut own = self.permissions.take().unwrap_or_default();
            own.writers.insert(name.to_owned());
            self.set_permissions(Some(own), parent);
        }
    }

    pub(super) fn from_row(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            parent: row.get(1)?,
            path: row.get(2)?,
            name: row.get(3)?,
            content: Content::from_row(row, [4, 5, 6, 27, 28])?,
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
            properties_position: row.get(18)?,
            deleted: row.get(19)?,
            permissions: row.get(20)?,
            access: row.get(21)?,
            placed_by: row.get(22)?,
            deleted_by: row.get(23)?,
            moved_away: row.get(24)?,
            stored: row.get(25)?,
            earlier_date: row.get(26)?,
            bound: row.get(29)?,
        })
    }
}

pub(super) fn select(condition: &str) -> String {
    format!(
        "SELECT r.id, r.parent, r.path, r.name, r.blob, r.size, r.declared_type, r.creator,
                r.created, r.modified, r.saved, r.author, r.lineage, r.scratch, r.tags, r.root,
                r.position, r.access_position, r.annotated, r.deleted,
                r.permissions, COALESCE(r.access, root.access), r.placed_by, r.deleted_by,
                r.moved_away, r.stored, r.earlier_date, r.tag, r.patches, r.bound
         FROM resources r LEFT JOIN resources root ON root.id = r.root WHERE {condition}"
    )
}

/// Lookups without permission checks. The checked ones are in the `access` module.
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

    /// Finds a resource by id, even if it is deleted.
    pub(crate) fn row(&self, id: ResourceId) -> Result<Option<Resource>> {
        static SQL: LazyLock<String> = LazyLock::new(|| select("r.id = ?1"));
        self.one(&SQL, [id], Resource::from_row)
    }

    pub fn children(&self, folder: &Resource) -> Result<Vec<Resource>> {
        self.resources(
            "r.parent = ?1 AND r.deleted IS NULL ORDER BY r.path",
            [folder.id],
        )
    }

    /// Returns the resources at those of the paths that exist, in no order.
    pub fn find_all(&self, paths: &[DrivePath]) -> Result<Vec<Resource>> {
        let keys = Vec::from_iter(paths.iter().map(DrivePath::as_str));
        self.all_by_keys(
            &select("r.path IN (keys) AND r.deleted IS NULL"),
            &keys,
            Resource::from_row,
        )
    }

    /// Returns all descendants of a path, each folder before its contents.
    pub fn descendants(&self, path: &DrivePath) -> Result<Vec<Resource>> {
        let condition = "r.path > ?1 AND r.path < ?2 AND r.deleted IS NULL ORDER BY r.path";
        self.resources(condition, path.range_beneath())
    }

    /// Returns the descendants that have their own permissions, each folder before its contents.
    pub(crate) fn permission_roots_beneath(&self, path: &DrivePath) -> Result<Vec<Resource>> {
        let condition = "r.path > ?1 AND r.path < ?2 AND r.permissions IS NOT NULL ORDER BY r.path";
        let mut roots = self.resources(condition, path.range_beneath())?;
        // Filtering in SQL would let the planner choose the index of all paths.
        roots.retain(|root| root.deleted.is_none());
        Ok(roots)
    }

    pub(crate) fn any_beneath(
        &self,
        path: &DrivePath,
        is_wanted: impl Fn(&Resource) -> bool,
    ) -> Result<bool> {
        let (sql, mut found) = (
            select("r.path > ?1 AND r.path < ?2 AND r.deleted IS NULL"),
            false,
        );
        self.sql
            .query(&sql, &path.range_beneath().values(), &mut |row| {
                found = is_wanted(&Resource::from_row(row)?);
                Ok(match found {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                })
            })?;
        Ok(found)
    }

    /// Returns the first `limit` folders beneath a path, in path order.
    pub fn folders_beneath(&self, path: &DrivePath, limit: u32) -> Result<Vec<Resource>> {
        let condition = "r.path > ?1 AND r.path < ?2 AND r.deleted IS NULL AND r.blob IS NULL
                         ORDER BY r.path LIMIT ?3";
        let (low, high) = path.range_beneath();
        self.resources(condition, params![low, high, limit])
    }

    pub fn count_descendants(&self, path: &DrivePath) -> Result<u64> {
        let sql =
            "SELECT COUNT(*) FROM resources WHERE path > ?1 AND path < ?2 AND deleted IS NULL";
        Ok(self
            .one(sql, path.range_beneath(), |row| row.get(0))?
            .unwrap_or(0))
    }

    /// Visits the resources changed after `position`, including deleted ones. `None` visits all.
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

    pub(crate) fn resources(&self, condition: &str, values: impl Params) -> Result<Vec<Resource>> {
        self.all(&select(condition), values, Resource::from_row)
    }
}

impl Writer<'_> {
    /// Returns a new, unstored folder that inherits its access. Set `content` to make it a file.
    pub fn new_resource(
        &self,
        location: Location,
        parent: &Resource,
        creator: Option<&str>,
    ) -> Result<Resource> {
        let id = self.advance(Counter::Resource)?;
        self.unstored.set(Some(id));
        Ok(Resource::new(id, location, parent, creator, self.now))
    }

    /// Inserts or updates a row, as part of the change at `position`.
    pub fn store(&self, resource: &mut Resource, position: Position) -> Result<()> {
        let earlier = match self.unstored.get() == Some(resource.id) {
            true => None,
            false => self.row(resource.id)?,
        };
        self.store_over(earlier.as_ref(), resource, position)
    }

    /// Like [`Self::store`], given what the row holds now.
    pub(crate) fn store_over(
        &self,
        earlier: Option<&Resource>,
        resource: &mut Resource,
        position: Position,
    ) -> Result<()> {
        resource.position = position;
        match resource.deleted {
            None => resource.scratch = self.scratch.matches(&resource.path, resource.is_folder()),
            Some(_) if resource.scratch => self.schedule_history_trim(&resource.path),
            Some(_) => {}
        }
        self.unstored
            .update(|id| id.filter(|id| *id != resource.id));
        self.track_usage(earlier, resource);
        self.touch_as(resource.id, earlier);
        let content = resource.content.as_ref();
        let has_own_access = resource.permissions.is_some() || resource.deleted.is_some();
        self.submit(
            "INSERT INTO resources (id, parent, path, name, blob, size, declared_type, creator,
                 created, modified, saved, author, lineage, scratch, tags, root, position,
                 access_position, annotated, deleted, permissions, access, placed_by,
                 deleted_by, moved_away, stored, earlier_date, tag, patches, bound)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17,
                 ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29, ?30)
             ON CONFLICT (id) DO UPDATE SET (parent, path, name, blob, size, declared_type, creator,
                 created, modified, saved, author, lineage, scratch, tags, root, position,
                 access_position, annotated, deleted, permissions, access, placed_by,
                 deleted_by, moved_away, stored, earlier_date, tag, patches, bound)
                 = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18,
                 ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29, ?30)",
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
                resource.properties_position,
                resource.deleted,
                resource.permissions,
                has_own_access.then_some(&resource.access),
                resource.placed_by,
                resource.deleted_by,
                resource.moved_away,
                resource.stored,
                resource.earlier_date,
                content.and_then(|content| content.tag.as_ref()),
                content.map_or(0, |content| content.patches),
                resource.bound.as_ref().map(DrivePath::as_str),
            ],
        )
    }
}
