//! What each write did to each resource, and what one caller may be told of that.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::catalog::Writer;
use super::sql::{json_column, params};
use super::{
    Caller, Content, Counter, Drive, DrivePath, Permissions, Reader, Resource, ResourceId, Result,
};

/// A resource before or after a write.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub path: DrivePath,
    /// `None` for a folder.
    pub content: Option<Content>,
    permissions: Permissions,
}
json_column!(State);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Cause {
    Write,
    /// The permissions of a folder above it changed.
    Inheritance,
    Indexing,
}
json_column!(Cause);

/// The resources that a transaction is changing, as they were before it.
#[derive(Default)]
pub(super) struct Touched {
    ids: HashSet<ResourceId>,
    in_order: Vec<(ResourceId, Cause, Option<State>)>,
    /// Folders whose heirs had these permissions.
    testators: BTreeMap<ResourceId, Permissions>,
}

/// An event as one caller sees it.
pub struct Change {
    pub id: u64,
    pub time: i64,
    pub kind: Kind,
    /// Each is `None` if the caller could not see the resource then.
    pub earlier: Option<State>,
    pub later: Option<State>,
    /// Whether the caller may still learn what it held.
    pub is_readable: bool,
    /// The resource as it is now, if it is there and readable.
    pub present: Option<Resource>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Created,
    Updated,
    Moved,
    Edited,
    Deleted,
    Indexed,
}

struct Event {
    id: u64,
    time: i64,
    resource: ResourceId,
    cause: Cause,
    earlier: Option<State>,
    later: Option<State>,
}

impl State {
    fn of(resource: Resource) -> Option<Self> {
        (!resource.scratch).then_some(Self {
            path: resource.path,
            content: resource.content,
            permissions: resource.permissions,
        })
    }
}

impl Drive {
    /// Tells the feed that a load which it may have called pending is at its end.
    pub fn note_indexed(&self, id: ResourceId) -> Result<()> {
        self.catalog
            .write(|writer| writer.touch(id, Cause::Indexing))
    }
}

impl Reader<'_> {
    /// What the caller sees of the next `limit` events, and the id of the last of those.
    pub fn changes(&self, caller: &Caller, since: u64, limit: u64) -> Result<(Vec<Change>, u64)> {
        let sql = "SELECT id, time, resource, cause, earlier, later FROM events
                   WHERE id > ?1 ORDER BY id LIMIT ?2";
        let events = self.all(sql, [since, limit], |row| {
            Ok(Event {
                id: row.get(0)?,
                time: row.get(1)?,
                resource: row.get(2)?,
                cause: row.get(3)?,
                earlier: row.get(4)?,
                later: row.get(5)?,
            })
        })?;
        let last = events.last().map_or(since, |event| event.id);
        let seen = events.into_iter().map(|event| self.as_seen(event, caller));
        let seen: Result<_> = seen.filter_map(Result::transpose).collect();
        Ok((seen?, last))
    }

    /// The caller must have had the right then, and have it now. Only that a path is gone is told
    /// whatever has happened since, or a mirror would keep the file for ever.
    fn as_seen(&self, event: Event, caller: &Caller) -> Result<Option<Change>> {
        let was_seen = |it: &State| it.permissions.let_read(caller, it.path.owner());
        let is_withdrawn = event.later.as_ref().is_some_and(|it| !was_seen(it));
        let (earlier, later) = (event.earlier.filter(was_seen), event.later.filter(was_seen));
        let Some(path) = later.as_ref().or(earlier.as_ref()).map(|it| &it.path) else {
            return Ok(None);
        };
        let row = self.resources("r.id = ?1", [event.resource])?.pop();
        let is_readable = match &row {
            Some(row) => self.is_still_readable(row, caller)?,
            None => caller.acts_for(path.owner()),
        };
        let kind = match (&earlier, &later) {
            (Some(_), None) => Kind::Deleted,
            (Some(old), Some(new)) if old.path != new.path => match is_readable {
                true => Kind::Moved,
                false => Kind::Deleted,
            },
            _ if !is_readable => return Ok(None),
            (Some(old), Some(new)) => match event.cause {
                Cause::Inheritance => return Ok(None),
                Cause::Indexing => Kind::Indexed,
                Cause::Write if old.content == new.content => Kind::Edited,
                Cause::Write => Kind::Updated,
            },
            (None, _) => Kind::Created,
        };
        Ok(Some(Change {
            id: event.id,
            time: event.time,
            kind,
            earlier,
            later: later.filter(|_| kind != Kind::Deleted),
            is_readable: is_readable && !is_withdrawn,
            present: row.filter(|it| is_readable && it.deleted.is_none() && !it.scratch),
        }))
    }

    /// What is deleted keeps its last permissions, so the folder that it was in must agree.
    fn is_still_readable(&self, row: &Resource, caller: &Caller) -> Result<bool> {
        let owner = row.path.owner();
        if !row.permissions.let_read(caller, owner) {
            return Ok(false);
        }
        if row.deleted.is_none() || caller.acts_for(owner) {
            return Ok(true);
        }
        Ok((self.nearest_above(&row.path)?).is_some_and(|it| it.readable_by(caller)))
    }
}

impl Writer<'_> {
    /// To be called before a row is changed.
    pub(super) fn touch(&self, id: ResourceId, cause: Cause) -> Result<()> {
        let mut touched = self.touched.borrow_mut();
        if touched.ids.insert(id) {
            let earlier = self.find_by_id(id)?.and_then(State::of);
            touched.in_order.push((id, cause, earlier));
        }
        Ok(())
    }

    /// To be called before a resource's permissions are changed.
    pub(super) fn touch_heirs(&self, top: &Resource) -> Result<()> {
        self.touch(top.id, Cause::Write)?;
        if top.is_folder() {
            let testators = &mut self.touched.borrow_mut().testators;
            testators.entry(top.id).or_insert(top.permissions.clone());
        }
        Ok(())
    }

    /// Comes last in a transaction, so that only its net effect counts.
    pub(super) fn record_events(&self) -> Result<()> {
        let touched = self.touched.take();
        if touched.in_order.is_empty() {
            return Ok(());
        }
        let mut id = self.counter(Counter::Event)?;
        for (resource, cause, earlier) in touched.in_order {
            let later = self.find_by_id(resource)?.and_then(State::of);
            if earlier.is_some() || later.is_some() {
                id += 1;
                self.execute(
                    "INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                    params![id, self.now, resource, cause, earlier, later],
                )?;
            }
        }
        for (top, earlier) in touched.testators {
            if let Some(top) = self.find_by_id(top)? {
                id += self.record_inheritance(&top, &earlier, id)?;
            }
        }
        self.set_counter(Counter::Event, id)
    }

    /// In one statement, since heirs may be many. Returns how many events it added after `last`.
    fn record_inheritance(&self, top: &Resource, earlier: &Permissions, last: u64) -> Result<u64> {
        let state = |permissions| {
            format!(
                r#"'{{"path":' || json_quote(path) || ',"permissions":' || {permissions} || ',"content":'
                   || COALESCE('{{"blob":"' || blob || '","size":' || size
                       || ',"declared_type":' || json_quote(declared_type) || '}}', 'null') || '}}'"#
            )
        };
        let sql = format!(
            "INSERT INTO events SELECT ?1 + row_number() OVER (ORDER BY path), ?2, id, ?3, {}, {}
             FROM resources
             WHERE path > ?6 AND path < ?7 AND deleted IS NULL AND root = ?8 AND NOT scratch",
            state("?4"),
            state("?5"),
        );
        let (cause, (low, high)) = (Cause::Inheritance, top.path.range_beneath());
        let values = params![
            last,
            self.now,
            cause,
            earlier,
            top.permissions,
            low,
            high,
            top.root
        ];
        self.execute(&sql, values)
    }

    pub(super) fn trim_events(&self) -> Result<()> {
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
