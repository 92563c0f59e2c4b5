//! Filters the recorded events down to what one caller may see.

use serde::Serialize;

use super::events::Cause;
use crate::access::PastAccess;
use crate::{Caller, Position, Reader, Resource, ResourceId, ResourceState, Result};

/// An event as one caller sees it.
pub struct FeedChange {
    pub id: u64,
    pub time: i64,
    pub kind: EventKind,
    /// Whether the caller joined or left a group. No events list the access that this gave or took.
    pub is_membership_change: bool,
    /// The states before and after. Each is `None` if the caller could not see the resource then.
    pub earlier: Option<ResourceState>,
    pub later: Option<ResourceState>,
    /// Whether the caller may read the content of both states, by the same rules as in the history.
    pub has_readable_contents: bool,
    /// The resource as it is now, if it exists and is readable.
    pub present: Option<Resource>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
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
    earlier: Option<ResourceState>,
    later: Option<ResourceState>,
    /// The log position, or `None` for events from before membership history was recorded.
    position: Option<Position>,
}

impl Reader<'_> {
    /// Reads up to `limit` events after `since`. Returns those that the caller may see, and the id
    /// of the last event read.
    pub fn changes(
        &self,
        caller: &Caller,
        since: u64,
        limit: u64,
    ) -> Result<(Vec<FeedChange>, u64)> {
        let sql = "SELECT id, time, resource, cause, earlier, later, position FROM events
                   WHERE id > ?1 ORDER BY id LIMIT ?2";
        let events = self.all(sql, [since, limit], |row| {
            Ok(Event {
                id: row.get(0)?,
                time: row.get(1)?,
                resource: row.get(2)?,
                cause: row.get(3)?,
                earlier: row.get(4)?,
                later: row.get(5)?,
                position: row.get(6)?,
            })
        })?;
        let last = events.last().map_or(since, |event| event.id);
        let caller = &self.reload_caller(caller)?;
        let past = self.past_access(caller)?;
        let seen = events
            .into_iter()
            .map(|event| self.visible_change(event, caller, &past));
        let seen: Result<_> = seen.filter_map(Result::transpose).collect();
        Ok((seen?, last))
    }

    /// Returns the caller's view of an event. The caller must have had read access then and still
    /// have it. A path's removal is reported regardless of later changes, or a mirror would keep
    /// the file forever.
    fn visible_change(
        &self,
        event: Event,
        caller: &Caller,
        past: &PastAccess<'_>,
    ) -> Result<Option<FeedChange>> {
        let readable_with_current_groups =
            |state: &ResourceState| state.access.allows_read(caller, &state.path);
        let could_read = |state: &ResourceState| match event.position {
            Some(position) => past.could_read(&state.access, &state.path, position),
            None => readable_with_current_groups(state),
        };
        let mut states = event.later.iter().chain(&event.earlier);
        if !states.any(|state| could_read(state) || readable_with_current_groups(state)) {
            return Ok(None);
        }
        let row = self.row(event.resource)?;
        let is_readable = match &row {
            Some(row) => self.is_still_readable(row, caller)?,
            None => {
                (event.later.iter().chain(&event.earlier)).all(|state| caller.owns(&state.path))
            }
        };
        let present = row
            .as_ref()
            .filter(|row| is_readable && row.deleted.is_none() && !row.scratch);
        let was_seen = |state: &ResourceState| {
            // A new group member sees what the group can read, under its current name. A returning
            // member also sees what happened to the names that they knew.
            let is_known = || {
                event.position.is_some_and(|position| {
                    past.could_read_at_or_before(&state.access, &state.path, position)
                })
            };
            let is_opened = readable_with_current_groups(state)
                && (present.is_some_and(|row| row.path == state.path) || is_known());
            let reveals_user =
                caller.user().is_none() && state.path.is_public_folder() && !is_readable;
            (could_read(state) || is_opened) && !reveals_user
        };
        let is_withdrawn = event.later.as_ref().is_some_and(|state| !was_seen(state));
        let (earlier, later) = (event.earlier.filter(was_seen), event.later.filter(was_seen));
        let kind = match (&earlier, &later) {
            (None, None) => return Ok(None),
            (Some(_), None) => EventKind::Deleted,
            (Some(old), Some(new)) if old.path != new.path => match is_readable {
                true => EventKind::Moved,
                false => EventKind::Deleted,
            },
            _ if !is_readable => return Ok(None),
            (Some(old), Some(new)) => match event.cause {
                Cause::Inheritance => return Ok(None),
                Cause::Regrouping if new.path.owner() != caller.name() => return Ok(None),
                Cause::Regrouping => EventKind::Edited,
                Cause::Indexing => EventKind::Indexed,
                Cause::Write if old.content == new.content => EventKind::Edited,
                Cause::Write => EventKind::Updated,
            },
            (None, _) => EventKind::Created,
        };
        let sees_history = match &row {
            Some(row) if row.deleted.is_some() => self.history_visible_at(caller, &row.path)?,
            Some(row) => row.history_visible_to(caller),
            None => false,
        };
        let may_read = |state: &ResourceState| {
            let is_present = present.is_some_and(|row| row.content == state.content);
            let is_in_history = sees_history && event.position.is_some() && could_read(state);
            is_present || is_in_history || caller.owns(&state.path)
        };
        Ok(Some(FeedChange {
            id: event.id,
            time: event.time,
            kind,
            is_membership_change: event.cause == Cause::Regrouping,
            has_readable_contents: is_readable
                && !is_withdrawn
                && earlier.iter().chain(&later).all(may_read),
            earlier,
            later: later.filter(|_| kind != EventKind::Deleted),
            present: present.cloned(),
        }))
    }

    /// Returns whether the caller may read a resource now. A deleted row keeps its last access, so
    /// its nearest existing ancestor must be readable too.
    fn is_still_readable(&self, row: &Resource, caller: &Caller) -> Result<bool> {
        if !row.access.allows_read(caller, &row.path) {
            return Ok(false);
        }
        match row.deleted {
            None => Ok(row.scratch || self.is_visible_to(row, caller)?),
            Some(_) if caller.owns(&row.path) => Ok(true),
            Some(_) => (self.nearest_ancestor(&row.path)?)
                .map_or(Ok(false), |folder| self.is_visible_to(&folder, caller)),
        }
    }
}
