//! Decides what to do at one path, from the source, the drive and the record of the last import.

use std::collections::BTreeSet;

use valise_drive::{
    Access, DrivePath, Edit, GrantedRight, Grantee, ImportRecord, Permissions, Reader, Resource,
    SourcePermissions, annotations_digest,
};

use super::permissions::{self, beyond, is_public, own_in, sum};
use super::survey::{Entry, Survey};
use super::{Item, Options};
use crate::cli::manifest::Details;

/// What is on the drive at a path.
pub struct Existing {
    pub resource: Resource,
    details: Details,
    pub record: Option<ImportRecord>,
    /// Whether it has no import record, but is consistent with an earlier import of this item.
    pub looks_imported: bool,
}

pub struct Planner<'a> {
    pub entry: &'a Entry<'a>,
    /// The access of the parent folder.
    pub inherited: &'a Access,
    pub is_top: bool,
    pub options: Options,
    pub survey: &'a Survey,
}

pub struct Plan {
    /// The permissions to set on the resource itself.
    pub permissions: Option<Permissions>,
    pub edits: Vec<Edit>,
    pub record: ImportRecord,
    /// The rights that the source grants, but that were revoked on the drive and so are not given.
    pub withheld: BTreeSet<GrantedRight>,
}

/// Why a path is left as it is.
#[derive(Debug, thiserror::Error)]
pub enum Conflict {
    #[error("it was deleted or moved away on the drive")]
    Gone,
    #[error("it was edited on the drive")]
    Content,
    #[error("its tags or properties were changed on the drive")]
    Annotations,
    #[error("its permissions were changed on the drive")]
    Permissions,
    #[error("it differs from the source, and is not known to have come from an import")]
    Foreign,
    #[error("the access of {0} was revoked on the drive")]
    Revoked(Grantee),
    #[error("it changed on the drive while the import ran")]
    Meanwhile,
    #[error("it is public, and the change would be too; give --public")]
    Public,
    #[error(
        "sharing it as the source does would also open {0}, which is not as the source has it; \
         move that away, or use `valise share`"
    )]
    Opens(DrivePath),
}

impl Conflict {
    pub fn yields_to_overwrite(&self) -> bool {
        !matches!(self, Self::Public | Self::Opens(_))
    }
}

impl Existing {
    pub fn read(
        path: &DrivePath,
        item: &Item<'_>,
        reader: &Reader<'_>,
    ) -> valise_drive::Result<Option<Self>> {
        let Some(resource) = reader.find(path)? else {
            return Ok(None);
        };
        let (details, record) = (Details::of(&resource, reader)?, reader.import_record(path)?);
        Ok(Some(Self {
            looks_imported: record.is_none()
                && details.content_type == item.details.content_type
                && reader.looks_imported(&resource)?,
            resource,
            details,
            record,
        }))
    }

    /// Whether an import made it private only because it landed in a public folder.
    pub fn was_held_back(&self) -> bool {
        let asked = self.record.as_ref().map(|record| &record.asked);
        asked.is_some_and(|asked| asked.access.is_none() && asked.own.is_some())
    }

    fn annotations(&self) -> String {
        annotations_digest(&self.details.tags, &self.details.properties)
    }

    /// Returns the conflict if it was changed on the drive since the last import.
    fn edited(&self, record: &ImportRecord) -> Option<Conflict> {
        let content = self.resource.content.as_ref();
        if content.map(|content| (&content.blob, content.patches))
            != record.blob.as_ref().map(|blob| (blob, 0))
        {
            Some(Conflict::Content)
        } else if self.resource.permissions != record.permissions {
            Some(Conflict::Permissions)
        } else {
            (self.annotations() != record.annotations).then_some(Conflict::Annotations)
        }
    }

    /// Whether an edit would replace a value, and not just add one.
    fn is_overwritten_by(&self, edit: &Edit) -> bool {
        match edit {
            Edit::Tags(_) => !self.details.tags.is_empty(),
            Edit::Set(new) => (self.details.properties.iter()).any(|old| old.name == new.name),
            _ => false,
        }
    }
}

impl Planner<'_> {
    pub fn create(&self, is_name_private: bool) -> Plan {
        let (item, asked) = (&self.entry.item, self.asked(None));
        let mut given = asked.clone();
        let lacking = (asked.access.as_ref()).map(|access| beyond(access, self.inherited));
        let mut withheld = &self.revoked() & &lacking.unwrap_or_default();
        (withheld.iter()).for_each(|right| permissions::revoke(&mut given, &right.grantee()));
        let mut permissions = own_in(&given, self.inherited);
        if is_name_private && !permissions.iter().any(|own| own.private) {
            permissions = Some(Permissions::private());
            withheld.extend(asked.access.iter().flat_map(GrantedRight::all_in));
        }
        let mut edits = item.details.edits(&Details::default());
        edits.extend(item.modified.map(Edit::Modified));
        Plan {
            permissions,
            edits,
            record: ImportRecord {
                asked,
                rights: withheld.clone(),
                ..ImportRecord::default()
            },
            withheld,
        }
    }

    /// Plans for an existing resource. `holds_files` is set for a folder with files and no record.
    pub fn update(
        &self,
        existing: &Existing,
        has_new_content: bool,
        holds_files: bool,
    ) -> Result<Plan, Conflict> {
        let (item, resource) = (&self.entry.item, &existing.resource);
        let asked = self.asked(Some(existing));
        let keeps_permissions = self.keeps_permissions(existing, &asked, holds_files);
        let permissions = match keeps_permissions {
            true => resource.permissions.clone(),
            false => self.permissions(existing, &asked),
        };
        let mut edits = item.details.edits(&existing.details);
        let annotates = (edits.iter()).any(|edit| matches!(edit, Edit::Tags(_) | Edit::Set(_)));
        let reshares = permissions != resource.permissions;

        let (before, after) = (self.access(existing), self.given(&permissions));
        let (gained, revoked) = (beyond(&after, &before), self.revoked());
        let edited = (existing.record.as_ref()).and_then(|record| existing.edited(record));
        if !self.options.overwrite && (has_new_content || annotates || reshares) {
            if let Some(conflict) = edited {
                return Err(conflict);
            }
            let is_newer = item.modified.is_some_and(|time| time > resource.saved);
            let is_foreign = (has_new_content && !(existing.looks_imported && is_newer))
                || (reshares && !resource.is_folder())
                || edits.iter().any(|edit| existing.is_overwritten_by(edit));
            if existing.record.is_none() && is_foreign {
                return Err(Conflict::Foreign);
            }
            if let Some(right) = gained.intersection(&revoked).next() {
                return Err(Conflict::Revoked(right.grantee()));
            }
        }
        let shows_more = has_new_content || annotates || gained.iter().any(GrantedRight::is_public);
        if !self.options.public && is_public(&after) && shows_more {
            return Err(Conflict::Public);
        }

        let is_other_time = !resource.is_folder() && item.modified != Some(resource.modified);
        if has_new_content || is_other_time {
            edits.extend(item.modified.map(Edit::Modified));
        }
        let mut record = ImportRecord {
            blob: (resource.content.as_ref()).map(|content| content.blob.clone()),
            validator: None,
            asked,
            permissions: permissions.clone(),
            annotations: existing.annotations(),
            rights: &revoked | &GrantedRight::all_in(&after),
            keeps_permissions,
        };
        if let Some(last) = existing.record.as_ref().filter(|_| !self.options.overwrite) {
            // A change made on the drive must still count as one next time, unless the source now agrees.
            if self.own_for(&record.asked) != permissions {
                record.permissions.clone_from(&last.permissions);
            }
            let of_source = annotations_digest(&item.details.tags, &item.details.properties);
            if of_source != record.annotations {
                record.annotations.clone_from(&last.annotations);
            }
            if edited.is_some() {
                edits.clear();
            }
        }
        Ok(Plan {
            permissions,
            edits,
            record,
            withheld: BTreeSet::new(),
        })
    }

    /// Computes access from the parent's planned access, which a dry run has not stored.
    pub fn access(&self, existing: &Existing) -> Access {
        self.given(&existing.resource.permissions)
    }

    pub fn given(&self, own: &Option<Permissions>) -> Access {
        sum(self.inherited, own.as_ref())
    }

    fn revoked(&self) -> BTreeSet<GrantedRight> {
        match self.options.overwrite {
            true => BTreeSet::new(),
            false => self.survey.revoked_at(&self.entry.location.path),
        }
    }

    /// Returns the source's permissions, without public access unless `--public` is given.
    fn asked(&self, existing: Option<&Existing>) -> SourcePermissions {
        let mut asked = self.entry.item.permissions.clone();
        let (publishes, lands_in_public) = (self.options.public, is_public(self.inherited));
        if asked.access.is_some() {
            if !publishes && !existing.is_some_and(|existing| is_public(&self.access(existing))) {
                permissions::revoke(&mut asked, &Grantee::Public);
            }
            return asked;
        }
        let is_held_back = match existing {
            None => lands_in_public && !publishes,
            Some(existing) => existing.was_held_back() && !(lands_in_public && publishes),
        };
        asked.own = is_held_back.then(Permissions::private);
        asked
    }

    fn own_for(&self, asked: &SourcePermissions) -> Option<Permissions> {
        let mut own = own_in(asked, self.inherited);
        if self.entry.location.path.is_home() {
            own.get_or_insert_with(Permissions::private).private = true;
        }
        own
    }

    /// The source's permissions apply when they have changed, or when the drive's have.
    fn permissions(&self, existing: &Existing, asked: &SourcePermissions) -> Option<Permissions> {
        let (current, wanted) = (&existing.resource.permissions, self.own_for(asked));
        let grants_the_same = self.given(&wanted).grants() == self.access(existing).grants();
        let applies = match &existing.record {
            _ if asked.access.is_none() => existing.was_held_back() && asked.own.is_none(),
            _ if self.options.overwrite => true,
            Some(record) if record.permissions == *current => record.asked != *asked,
            Some(_) => !grants_the_same,
            None => {
                let is_private = wanted.as_ref().is_some_and(|own| own.private);
                !grants_the_same || (existing.resource.is_folder() && is_private)
            }
        };
        let is_published_by_hand = asked.access.is_none() && grants_the_same;
        match applies && !is_published_by_hand {
            true => wanted,
            false => current.clone(),
        }
    }

    /// Whether an existing folder keeps its permissions, because someone set them or its files rely on them.
    fn keeps_permissions(
        &self,
        existing: &Existing,
        asked: &SourcePermissions,
        holds_files: bool,
    ) -> bool {
        let folder = &existing.resource;
        if let Some(record) = &existing.record {
            return record.keeps_permissions;
        }
        let (before, after) = (self.access(existing), self.given(&self.own_for(asked)));
        let is_unset = match folder.path.is_home() {
            true => before.grants().is_empty(),
            false => folder.permissions.is_none(),
        };
        let only_adds = beyond(&before, &after).is_empty() && before.grants() != after.grants();
        let is_free = is_unset && !holds_files && (only_adds || !self.is_top);
        let agrees = !self.is_top && self.own_for(asked) == folder.permissions;
        folder.is_folder() && !is_free && !agrees
    }
}
