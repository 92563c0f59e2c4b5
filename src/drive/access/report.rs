//! Reports to an owner who has access to a resource, and through which grants.

use super::mode::Class;
use super::{Access, Caller, Grant, Grantee, Rights};
use crate::{DrivePath, Link, Reader, Resource, Result};

pub struct SharingReport {
    /// The grants that apply to the resource, its own first.
    pub grants: Vec<Grant>,
    /// The nearest private resource at or above this one, unless that is the home itself.
    pub private_at: Option<DrivePath>,
    /// The grants set on a folder's descendants.
    pub beneath: Vec<Grant>,
    /// The private descendants of a folder, which its grants do not reach.
    pub private_beneath: Vec<DrivePath>,
    /// The links on its descendants and on itself, and those that reach it from above.
    pub links: Vec<Link>,
}

impl Reader<'_> {
    pub fn sharing(&self, resource: &Resource) -> Result<SharingReport> {
        let beneath = self.permission_roots_beneath(&resource.path)?;
        let private = beneath.iter().filter(|inner| inner.is_private());
        let mut report = SharingReport {
            grants: Vec::new(),
            private_at: None,
            beneath: beneath.iter().flat_map(Resource::own_grants).collect(),
            private_beneath: private.map(|inner| inner.path.clone()).collect(),
            links: self.links_within(&resource.path)?,
        };
        let paths = [resource.path.clone()]
            .into_iter()
            .chain(resource.path.ancestors());
        for path in paths.take_while(|path| path.owner().is_some()) {
            let Some(holder) = self.find(&path)? else {
                continue;
            };
            report.grants.extend(holder.own_grants());
            if holder.id != resource.id {
                report.links.extend(
                    self.links_on(&holder)?
                        .into_iter()
                        .filter(|link| !link.upload_only),
                );
            }
            if holder.is_private() {
                report.private_at = Some(path).filter(|path| !path.is_home());
                break;
            }
        }
        Ok(report)
    }
}

impl Resource {
    pub fn own_grants(&self) -> impl Iterator<Item = Grant> {
        let grants = self.permissions.iter().flat_map(|own| own.grants());
        grants.map(|(grantee, rights)| Grant {
            path: self.path.clone(),
            is_folder: self.is_folder(),
            grantee,
            rights,
        })
    }

    /// Names whoever has an owner's rights.
    fn describe_owner(&self) -> String {
        let owner = self.path.owner().unwrap_or_default();
        match owner.strip_prefix(crate::SPACES) {
            Some(space) => format!("the managers of {space}"),
            None => owner.to_owned(),
        }
    }

    /// Describes who may read. Only callers who manage the resource see the names.
    pub fn describe_readers(&self, caller: &Caller) -> String {
        let owner = &self.describe_owner();
        match self.access.is_public() {
            _ if self.scratch => self.describe_scratch_users(),
            true => "anyone".to_owned(),
            false if self.is_managed_by(caller) => self.access.who(owner, Rights::READ),
            false if self.path.is_in_space() => {
                format!("{owner}, those with whom they share it, and administrators")
            }
            false => format!("{owner}, those with whom {owner} shares it, and administrators"),
        }
    }

    pub fn describe_writers(&self) -> String {
        match self.access.mode.rights(Class::Others).write {
            _ if self.scratch => self.describe_scratch_users(),
            true => "every user".to_owned(),
            false => (self.access).who(&self.describe_owner(), Rights::WRITE_ONLY),
        }
    }

    fn describe_scratch_users(&self) -> String {
        let owner = self.describe_owner();
        format!("{owner}, its creator and administrators, since it has the name of a scratch file")
    }
}

impl Access {
    fn who(&self, owner: &str, right: Rights) -> String {
        let owner = (
            Grantee::Named(owner.to_owned()),
            self.mode.rights(Class::Owner),
        );
        let holders = [owner].into_iter().chain(self.grants());
        let names = holders.filter_map(|(who, held)| held.includes(right).then(|| who.to_string()));
        Vec::from_iter(names.chain(["administrators".to_owned()])).join(", ")
    }
}
