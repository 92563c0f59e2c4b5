//! Editing a resource's permissions, tags, times and free-form properties.

use std::collections::{BTreeSet, HashMap, HashSet};

use quick_xml::escape::escape;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::resource::Tags;
use crate::access::denied;
use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::sql::params;
use crate::{
    AuditAction, Caller, Counter, Drive, DriveError, DrivePath, Mode, Permissions, Position,
    Reader, Resource, ResourceId, Result, WriteAction,
};

/// The size limit of one resource's properties. A listing includes them all for each resource.
const MAX_PROPERTIES_MIB: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PropertyName {
    pub namespace: String,
    pub name: String,
}

/// A free-form (dead) property, stored as the client sent it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Property {
    #[serde(flatten)]
    pub name: PropertyName,
    pub xml: String,
}

impl Property {
    pub fn from_text(namespace: &str, name: &str, text: &str) -> Self {
        Self {
            xml: format!(
                "<{name} xmlns=\"{}\">{}</{name}>",
                escape(namespace),
                escape(text)
            ),
            name: PropertyName {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            },
        }
    }

    /// Returns the texts of a list's items, or else the property's own text.
    pub fn texts(&self) -> Vec<String> {
        let document = roxmltree::Document::parse(&self.xml).ok();
        let nodes = document
            .iter()
            .flat_map(|document| document.descendants().filter(|node| node.is_text()));
        let texts = nodes.filter_map(|node| node.text()).map(str::trim);
        texts
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// Returns the property's text, trimmed.
    pub fn text(&self) -> String {
        let document = roxmltree::Document::parse(&self.xml).ok();
        let text = document
            .as_ref()
            .and_then(|document| document.root_element().text());
        text.unwrap_or_default().trim().to_owned()
    }
}

#[derive(Clone)]
pub enum Edit {
    /// Replaces the resource's own permissions. `None` makes it inherit again.
    Permissions(Option<Permissions>),
    /// Sets the mode. One that grants nothing to the group or others makes the resource private.
    Mode(Mode),
    Group(Option<String>),
    Readers(BTreeSet<String>),
    Writers(BTreeSet<String>),
    Tags(Vec<String>),
    /// Adds and removes tags, and leaves any others.
    ChangeTags {
        add: Vec<String>,
        remove: Vec<String>,
    },
    Creator(String),
    Created(i64),
    Modified(i64),
    Set(Property),
    Remove(PropertyName),
}

impl Edit {
    /// Returns the name of the free-form property that this edit sets or removes.
    pub fn property_name(&self) -> Option<&PropertyName> {
        match self {
            Self::Set(Property { name, .. }) | Self::Remove(name) => Some(name),
            _ => None,
        }
    }

    pub fn changes_permissions(&self) -> bool {
        use Edit::*;
        matches!(
            self,
            Permissions(_) | Mode(_) | Group(_) | Readers(_) | Writers(_)
        )
    }
}

impl Drive {
    /// Applies all the edits in order, or none.
    pub fn edit(
        &self,
        action: WriteAction<'_>,
        path: &DrivePath,
        edits: &[Edit],
    ) -> Result<Resource> {
        self.write_as(action, |writer, action| {
            let resource = writer.editable(action, path, edits)?;
            Ok(writer.edit(action.caller, resource, edits)?.0)
        })
    }

    /// Edits many resources in one transaction, which is one entry in the history. Returns for each
    /// whether its tags or published properties changed, or why it may not be edited.
    pub fn edit_many(
        &self,
        caller: &Caller,
        edits: &[(DrivePath, Vec<Edit>)],
    ) -> Result<Vec<Result<bool>>> {
        self.write_as(WriteAction::plain(caller), |writer, action| {
            let mut outcomes = Vec::new();
            for (path, edits) in edits {
                outcomes.push(match writer.editable(action, path, edits) {
                    Ok(resource) => Ok(writer.edit(action.caller, resource, edits)?.1),
                    Err(error) if error.is_internal() => return Err(error),
                    Err(refusal) => Err(refusal),
                });
            }
            Ok(outcomes)
        })
    }
}

impl Reader<'_> {
    pub fn properties(&self, resource: ResourceId) -> Result<Vec<Property>> {
        let mut found = self.properties_of(&[resource])?;
        Ok(found.remove(&resource).unwrap_or_default())
    }

    /// Returns the properties of several resources, omitting those that have none.
    pub fn properties_of(
        &self,
        resources: &[ResourceId],
    ) -> Result<HashMap<ResourceId, Vec<Property>>> {
        let sql = "SELECT resource, namespace, name, xml FROM properties WHERE resource IN (keys)
                   ORDER BY resource, namespace, name";
        let mut found = HashMap::<_, Vec<_>>::new();
        self.all_by_keys(sql, resources, |row| {
            let name = PropertyName {
                namespace: row.get(1)?,
                name: row.get(2)?,
            };
            let xml = row.get(3)?;
            let known = found.entry(row.get(0)?).or_default();
            known.push(Property { name, xml });
            Ok(())
        })?;
        Ok(found)
    }

    pub fn editable(
        &self,
        action: WriteAction<'_>,
        path: &DrivePath,
        edits: &[Edit],
    ) -> Result<Resource> {
        let caller = action.caller;
        let resource = match self.find_as(caller, path)? {
            Some(resource)
                if resource.is_managed_by(caller)
                    || resource.readable_by(caller)
                    || resource.writable_by(caller) =>
            {
                resource
            }
            _ => return Err(self.not_found_or_denied(caller, path)?),
        };
        // An owner who has removed their own rights can still restore them, and no lock keeps an
        // owner from revoking access.
        let only_access = resource.is_managed_by(caller)
            && !edits.is_empty()
            && edits.iter().all(Edit::changes_permissions);
        if !only_access && !resource.writable_by(caller) {
            return Err(denied("write", path));
        }
        action.check_precondition(self)?;
        if !only_access {
            self.check_unlocked(action, path)?;
        }
        Ok(resource)
    }
}

/// Splits a comma-separated list of names or tags into distinct, trimmed items in NFC.
pub fn parse_comma_list(text: &str) -> Vec<String> {
    let mut seen = HashSet::new();
    let items = text
        .split(',')
        .map(|item| item.trim().nfc().collect::<String>());
    items
        .filter(|item| !item.is_empty() && seen.insert(item.clone()))
        .collect()
}

impl Writer<'_> {
    /// Applies edits and keeps them in the history. Also returns whether there was anything to keep.
    pub(crate) fn edit(
        &self,
        caller: &Caller,
        mut resource: Resource,
        edits: &[Edit],
    ) -> Result<(Resource, bool)> {
        let position = self.log(ChangeKind::Edited, caller, &resource)?;
        let (before, properties) = (resource.clone(), self.properties(resource.id)?);
        self.apply_edits(caller, &mut resource, edits, position)?;
        let is_kept = self.keep_edit(caller, &before, &properties, &resource)?;
        Ok((resource, is_kept))
    }

    pub(crate) fn apply_edits(
        &self,
        caller: &Caller,
        resource: &mut Resource,
        edits: &[Edit],
        position: Position,
    ) -> Result<()> {
        if edits.iter().any(Edit::changes_permissions) {
            if !resource.is_managed_by(caller) {
                return Err(denied("set the permissions of", &resource.path));
            }
            caller.check_may_share()?;
        }
        (edits.iter()).try_for_each(|edit| self.hooks.check_edit(self, caller, resource, edit))?;
        let before = resource.clone();
        edits
            .iter()
            .try_for_each(|edit| self.apply(edit, resource, position))?;
        if resource.properties_position == position {
            self.check_properties_size(resource.id)?;
        }
        // Like public access, a link ends when its resource is closed to others.
        let closes = |edit: &Edit| {
            matches!(edit, Edit::Permissions(None))
                || matches!(edit, Edit::Mode(mode) if mode.grants_nothing())
        };
        if edits.iter().any(closes) {
            self.end_links(resource.id)?;
        }
        if resource.permissions == before.permissions {
            self.store(resource, position)?;
            if resource.is_private() && edits.iter().any(Edit::changes_permissions) {
                self.record_unpublished(&resource.path)?;
            }
        } else {
            let known = Vec::from_iter(before.permissions.iter().flat_map(Permissions::names));
            (resource.permissions.iter().flat_map(Permissions::names))
                .filter(|name| !known.contains(name))
                .try_for_each(|name| self.check_grantee(&name))?;
            self.relabel_change(position, ChangeKind::Shared)?;
            let state = resource.is_private().then(|| "private".to_owned());
            let state = Vec::from_iter(
                state
                    .into_iter()
                    .chain(resource.own_grants().map(|grant| grant.permission())),
            );
            let state = if state.is_empty() {
                "inherits only".to_owned()
            } else {
                state.join("; ")
            };
            self.audit(caller, AuditAction::Shared, resource, Some(&state))?;
            self.store_access(&before, resource, position)?;
            self.recompute_access_beneath(resource, position, |_| {})?;
        }
        let mut names = edits.iter().filter_map(Edit::property_name);
        if resource.is_folder() && names.any(|name| self.hooks.invalidates_files(name)) {
            self.invalidate_files_in(resource)?;
        }
        Ok(())
    }

    /// Marks a file, or the files beneath a folder, as changed, so that followers of the log read them again.
    pub fn invalidate_files_in(&self, resource: &Resource) -> Result<()> {
        let (sql, position) = (
            "UPDATE resources SET annotated = ?1, position = ?1 WHERE",
            self.counter(Counter::Position)?,
        );
        let (low, high) = resource.path.range_beneath();
        match resource.is_folder() {
            true => self.execute(
                &format!("{sql} path > ?2 AND path < ?3 AND deleted IS NULL AND blob IS NOT NULL"),
                params![position, low, high],
            ),
            false => self.execute(&format!("{sql} id = ?2"), params![position, resource.id]),
        }
        .map(drop)
    }

    fn apply(&self, edit: &Edit, resource: &mut Resource, position: Position) -> Result<()> {
        let mut own = resource.permissions.clone().unwrap_or_default();
        match edit {
            Edit::Permissions(whole) => own = whole.clone().unwrap_or_default(),
            Edit::Mode(mode) => own.set_mode(*mode, &resource.access),
            Edit::Group(group) => own.group.clone_from(group),
            Edit::Readers(names) => own.readers.clone_from(names),
            Edit::Writers(names) => own.writers.clone_from(names),
            Edit::Tags(tags) => resource.tags = Tags(tags.clone()),
            Edit::ChangeTags { add, remove } => {
                let tags = &mut resource.tags.0;
                tags.retain(|tag| !remove.contains(tag));
                let new = Vec::from_iter(add.iter().filter(|tag| !tags.contains(tag)).cloned());
                tags.extend(new);
            }
            Edit::Creator(name) => resource.creator = Some(name.clone()),
            Edit::Created(time) => resource.created = *time,
            Edit::Modified(time) => resource.set_modified(*time),
            Edit::Set(Property { name, xml }) => {
                resource.properties_position = position;
                self.execute(
                    "INSERT INTO properties (resource, namespace, name, xml) VALUES (?1, ?2, ?3, ?4)
                     ON CONFLICT (resource, namespace, name) DO UPDATE SET xml = ?4",
                    params![resource.id, name.namespace, name.name, xml],
                )?;
            }
            Edit::Remove(name) => {
                resource.properties_position = position;
                self.execute(
                    "DELETE FROM properties WHERE resource = ?1 AND namespace = ?2 AND name = ?3",
                    params![resource.id, name.namespace, name.name],
                )?;
            }
        }
        if edit.changes_permissions() {
            // Removing the last name from a list must leave no empty permissions behind.
            let own = Some(own).filter(|own| *own != Permissions::default());
            let own = own.or(resource.path.is_home().then(Permissions::private));
            resource.set_permissions(own, &self.parent_of(resource)?);
        }
        Ok(())
    }

    fn check_properties_size(&self, resource: ResourceId) -> Result<()> {
        let sql = "SELECT COALESCE(SUM(octet_length(xml)), 0) FROM properties WHERE resource = ?1";
        match self
            .one(sql, [resource], |row| row.get(0))?
            .unwrap_or(0_u64)
            > MAX_PROPERTIES_MIB << 20
        {
            true => Err(DriveError::Invalid(format!(
                "a resource's properties are limited to {MAX_PROPERTIES_MIB} MiB"
            ))),
            false => Ok(()),
        }
    }

    /// Copies properties. On a conflict, the destination's value is kept.
    pub(crate) fn copy_properties(&self, from: ResourceId, to: ResourceId) -> Result<()> {
        self.execute(&format!("{COPY_PROPERTIES} DO NOTHING"), [from, to])
            .map(drop)
    }

    /// Copies properties. On a conflict, the destination's value is replaced.
    pub(crate) fn overlay_properties(&self, from: ResourceId, to: ResourceId) -> Result<()> {
        self.execute(
            &format!("{COPY_PROPERTIES} DO UPDATE SET xml = excluded.xml"),
            [from, to],
        )
        .map(drop)
    }
}

const COPY_PROPERTIES: &str = "INSERT INTO properties (resource, namespace, name, xml)
    SELECT ?2, namespace, name, xml FROM properties WHERE resource = ?1
    ON CONFLICT (resource, namespace, name)";
