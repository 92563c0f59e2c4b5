//! Records the effect of each write on each resource, for the change feed.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::catalog::Writer;
use crate::sql::{json_column, params};
use crate::{Access, Content, Counter, Drive, DrivePath, Resource, ResourceId, Result};

/// The state of a resource before or after a write.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ResourceState {
    pub path: DrivePath,
    /// The file's content, or `None` for a folder.
    pub content: Option<Content>,
    #[serde(rename = "permissions")]
    pub(crate) access: Access,
}
json_column!(ResourceState);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    Write,
    /// The permissions of an ancestor changed.
    Inheritance,
    Indexing,
    /// The resource is a home whose user joined or left a group.
    Regrouping,
}
json_column!(Cause);

/// The resources that a transaction is changing, with their states before it.
#[derive(Default)]
pub(crate) struct TouchedResources {
    ids: HashSet<ResourceId>,
    in_order: Vec<(ResourceId, Cause, Option<ResourceState>)>,
}

impl ResourceState {
    fn of(resource: Resource) -> Option<Self> {
        (!resource.scratch).then_some(Self {
            path: resource.path,
            content: resource.content,
            access: resource.access,
        })
    }
}

impl Drive {
    /// Records a feed event for the end of a load that the feed may have reported as pending.
    pub fn record_indexed(&self, id: ResourceId) -> Result<()> {
        self.catalog
            .write(|writer| writer.touch(id, Cause::Indexing))
    }
}

impl Writer<'_> {
    /// Saves a resource's current state for the feed. Call it before changing the row.
    pub(crate) fn touch(&self, id: ResourceId, cause: Cause) -> Result<()> {
        let mut touched = self.touched.borrow_mut();
        if touched.ids.insert(id) {
            let earlier = self.find_by_id(id)?.and_then(ResourceState::of);
            touched.in_order.push((id, cause, earlier));
        }
        Ok(())
    }

    /// Like [`Self::touch`], given the row as it was, if there was one.
    pub(crate) fn touch_as(&self, id: ResourceId, earlier: Option<&Resource>) {
        let mut touched = self.touched.borrow_mut();
        if touched.ids.insert(id) {
            let earlier = earlier.filter(|row| row.deleted.is_none()).cloned();
            (touched.in_order).push((id, Cause::Write, earlier.and_then(ResourceState::of)));
        }
    }

    /// Inserts the events for the touched resources. It runs at the end of a transaction, so that
    /// only the net effect counts.
    pub(crate) fn record_events(&self) -> Result<()> {
        let touched = self.touched.take();
        if touched.in_order.is_empty() {
            return Ok(());
        }
        let (mut id, position) = (
            self.counter(Counter::Event)?,
            self.counter(Counter::Position)?,
        );
        for (resource, cause, earlier) in touched.in_order {
            let later = self.find_by_id(resource)?.and_then(ResourceState::of);
            if earlier.is_some() || later.is_some() {
                id += 1;
                self.submit(
                    "INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                    params![id, self.now, resource, cause, earlier, later, position],
                )?;
            }
        }
        self.set_counter(Counter::Event, id)
    }

    /// Records an event for each descendant that inherited the old access of `folder`. There may be
    /// many, so it uses one statement.
    pub(crate) fn record_inheritance(&self, folder: &Resource, later: &Access) -> Result<()> {
        // A follower must receive a folder's event before those of its contents.
        self.record_events()?;
        let last = self.counter(Counter::Event)?;
        let state = |permissions| {
            format!(
                r#"'{{"path":' || json_quote(path) || ',"permissions":' || {permissions} || ',"content":'
                   || COALESCE('{{"blob":"' || blob || '","size":' || size
                       || ',"declared_type":' || json_quote(declared_type)
                       || ',"tag":' || json_quote(tag) || ',"patches":' || patches || '}}', 'null') || '}}'"#
            )
        };
        let sql = format!(
            "INSERT INTO events SELECT ?1 + row_number() OVER (ORDER BY path), ?2, id, ?3, {}, {}, ?9
             FROM resources
             WHERE path > ?6 AND path < ?7 AND deleted IS NULL AND root = ?8 AND NOT scratch",
            state("?4"),
            state("?5"),
        );
        let (cause, (low, high)) = (Cause::Inheritance, folder.path.range_beneath());
        let values = params![
            last,
            self.now,
            cause,
            folder.access,
            later,
            low,
            high,
            folder.root,
            self.counter(Counter::Position)?,
        ];
        self.set_counter(Counter::Event, last + self.execute(&sql, values)?)
    }

    pub(crate) fn trim_events(&self) -> Result<()> {
        let sql = "SELECT id - 1 FROM events WHERE time >= ?1 ORDER BY id LIMIT 1";
        let cutoff = self.now - self.policy.changes_seconds;
        let last_old = self.one(sql, [cutoff], |row| row.get(0))?;
        let last_old = last_old.unwrap_or(self.counter(Counter::Event)?);
        if self.execute("DELETE FROM events WHERE id <= ?1", [last_old])? > 0 {
            self.set_counter(Counter::EventsTrimmed, last_old)?;
        }
        Ok(())
    }
}
