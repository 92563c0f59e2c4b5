//! Links: grants to whoever holds a secret, for reading a file or folder, or for handing in files.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::{Caller, WriteAction};
use crate::accounts::tokens::hash;
use crate::catalog::Writer;
use crate::sql::{Params, params};
use crate::{
    AuditAction, Counter, Drive, DriveError, DrivePath, NewFile, Password, Reader, Resource,
    ResourceId, Result, now, random_secret,
};

const MAX_LINKS_PER_RESOURCE: usize = 1_000;
/// After this many files of one name, the next gets a random number.
const MAX_NUMBERED: u32 = 100;

#[derive(Clone, Debug)]
pub struct Link {
    pub id: u64,
    pub resource: ResourceId,
    pub path: DrivePath,
    pub is_folder: bool,
    pub creator: String,
    pub created: i64,
    pub expires: Option<i64>,
    pub password_hash: Option<String>,
    pub upload_only: bool,
    pub used: Option<i64>,
}

/// A valid link in the hands of a visitor.
#[derive(Clone, Debug)]
pub struct OpenedLink {
    pub link: Link,
    /// The visitor's address, for the audit trail.
    pub client: String,
    /// What is marked private beneath the link, and so not given by it.
    pub private_beneath: Arc<HashSet<DrivePath>>,
}

#[derive(Default)]
pub struct NewLink {
    pub lifetime: Option<Duration>,
    pub password: Option<Password>,
    pub upload_only: bool,
}

impl Link {
    /// Describes what it gives, such as `link 3 may read, with a password`.
    pub fn permission(&self) -> String {
        let right = if self.upload_only {
            "add files"
        } else {
            "read"
        };
        let password = self
            .password_hash
            .as_ref()
            .map_or("", |_| ", with a password");
        let until = self
            .expires
            .and_then(|time| jiff::Timestamp::from_second(time).ok());
        let until = until.map(|time| time.strftime(", until %F %R UTC").to_string());
        format!(
            "link {} may {right}{password}{}",
            self.id,
            until.unwrap_or_default()
        )
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}: {}",
            self.path,
            if self.is_folder { "/" } else { "" },
            self.permission()
        )
    }
}

impl Drive {
    /// Creates a link, and returns it with its secret. Only the secret's hash is stored.
    pub fn add_link(
        &self,
        caller: &Caller,
        path: &DrivePath,
        new: &NewLink,
    ) -> Result<(Link, String)> {
        let secret = random_secret()?;
        self.write_as(
            WriteAction::plain(caller),
            |writer, WriteAction { caller, .. }| {
                let resource = writer.managed(caller, path)?;
                caller.check_may_share()?;
                if new.upload_only {
                    writer.check_not_query_folder(&resource)?;
                }
                let refusal = if new.upload_only && !resource.is_folder() {
                    Some("only a folder can have a link for handing in files".to_owned())
                } else if resource.scratch {
                    Some(format!(
                        "{path} has the name of a scratch file, so it cannot be shared"
                    ))
                } else {
                    (writer.links_on(&resource)?.len() >= MAX_LINKS_PER_RESOURCE).then(|| {
                        format!("a file or folder is limited to {MAX_LINKS_PER_RESOURCE} links")
                    })
                };
                if let Some(why) = refusal {
                    return Err(DriveError::Invalid(why));
                }
                let link = Link {
                    id: writer.advance(Counter::Link)?,
                    resource: resource.id,
                    path: path.clone(),
                    is_folder: resource.is_folder(),
                    creator: caller.name().unwrap_or_default().to_owned(),
                    created: writer.now,
                    expires: new
                        .lifetime
                        .map(|lifetime| writer.now + lifetime.as_secs().cast_signed()),
                    password_hash: new.password.as_ref().map(|password| password.hash.clone()),
                    upload_only: new.upload_only,
                    used: None,
                };
                writer.execute(
                    "INSERT INTO links VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, NULL)",
                    params![
                        link.id,
                        hash(&secret),
                        link.resource,
                        link.creator,
                        link.created,
                        link.expires,
                        link.password_hash,
                        link.upload_only
                    ],
                )?;
                writer.audit(
                    caller,
                    AuditAction::Shared,
                    &resource,
                    Some(&link.permission()),
                )?;
                Ok((link, secret))
            },
        )
    }

    pub fn revoke_link(&self, caller: &Caller, id: u64) -> Result<Link> {
        self.write_as(
            WriteAction::plain(caller),
            |writer, WriteAction { caller, .. }| {
                let link = writer.link(id)?.filter(|link| caller.owns(&link.path));
                let link = link.ok_or(DriveError::NoSuchRow("link", id))?;
                writer.revoke_link(caller, &link)?;
                Ok(link)
            },
        )
    }

    /// Records in the audit trail that a visitor has read through a link.
    pub fn record_link_use(
        &self,
        caller: &Caller,
        action: AuditAction,
        resource: &Resource,
    ) -> Result<()> {
        self.catalog.write(|writer| {
            writer.mark_link_used(caller)?;
            writer.audit(caller, action, resource, None)
        })
    }

    /// Adds a file to the folder of an upload-only link. If its name is taken, it gets a number, and
    /// nothing tells the visitor so.
    pub fn hand_in(&self, caller: &Caller, name: &str, file: NewFile) -> Result<Resource> {
        self.with_staged(file, |writer, file| {
            writer.act(WriteAction::plain(caller), |writer, action| {
                let Caller::Link(OpenedLink { link, .. }) = action.caller else {
                    return Err(DriveError::Forbidden("this needs a link".to_owned()));
                };
                writer.mark_link_used(action.caller)?;
                let mut location = link.path.child(name)?;
                for number in 2.. {
                    match writer.find(&location.path)? {
                        None => break,
                        Some(_) if number > MAX_NUMBERED => {
                            location =
                                link.path
                                    .child_with_suffix(name, &random_secret()?[..8], false)?
                        }
                        Some(_) => {
                            location =
                                link.path
                                    .child_with_suffix(name, &number.to_string(), false)?
                        }
                    }
                }
                Ok(self.put_within(writer, action, &location, file)?.resource)
            })
        })
    }
}

impl Reader<'_> {
    /// Returns the link with this secret, unless it has ended. Its password is not checked.
    pub fn open_link(&self, secret: &str, client: String) -> Result<Option<OpenedLink>> {
        self.link_with_secret(secret)?
            .map_or(Ok(None), |link| self.opened(link, client))
    }

    pub fn link_with_secret(&self, secret: &str) -> Result<Option<Link>> {
        Ok(self
            .links("l.hash = ?2", params![now(), hash(secret)])?
            .pop())
    }

    pub(super) fn reopen_link(&self, earlier: &OpenedLink) -> Result<OpenedLink> {
        let link = self.link(earlier.link.id)?;
        let opened = link.map_or(Ok(None), |link| self.opened(link, earlier.client.clone()))?;
        opened.ok_or_else(|| DriveError::Forbidden("this link has ended".to_owned()))
    }

    /// Returns the links on a path and beneath it.
    pub fn links_within(&self, path: &DrivePath) -> Result<Vec<Link>> {
        let (low, high) = path.range_beneath();
        self.links(
            "(r.path = ?2 OR (r.path > ?3 AND r.path < ?4))",
            params![now(), path.as_str(), low, high],
        )
    }

    /// Returns a sentence on who can read what is handed in through a link.
    pub fn describe_receivers(&self, caller: &Caller, link: &Link) -> Result<String> {
        let folder = self.managed(caller, &link.path)?;
        let links = self.sharing(&folder)?.links.into_iter();
        let reading = links.filter(|other| !other.upload_only && other.path.contains(&link.path));
        let others = String::from_iter(reading.map(|other| format!(", and by link {}", other.id)));
        Ok(format!(
            "What is handed in can be read by {}{others}.",
            folder.describe_readers(caller)
        ))
    }

    pub(super) fn links_on(&self, resource: &Resource) -> Result<Vec<Link>> {
        self.links("l.resource = ?2", params![now(), resource.id])
    }

    fn link(&self, id: u64) -> Result<Option<Link>> {
        Ok(self.links("l.id = ?2", params![now(), id])?.pop())
    }

    fn opened(&self, link: Link, client: String) -> Result<Option<OpenedLink>> {
        // Whoever broke into an account may have made links.
        if self.exists(
            "SELECT 1 FROM users WHERE name = ?1 AND suspended",
            [&link.creator],
        )? {
            return Ok(None);
        }
        let roots = self.permission_roots_beneath(&link.path)?.into_iter();
        let private_beneath = roots.filter(Resource::is_private).map(|root| root.path);
        Ok(Some(OpenedLink {
            private_beneath: Arc::new(private_beneath.collect()),
            link,
            client,
        }))
    }

    /// Returns the links that meet a condition, and have not expired at the time `?1`.
    fn links(&self, condition: &str, values: impl Params) -> Result<Vec<Link>> {
        // `CROSS` makes SQLite start from the links, where it would read every path to save the sort.
        let sql = format!(
            "SELECT l.id, l.resource, r.path, r.blob IS NULL, l.creator, l.created, l.expires, l.password_hash, l.upload_only, l.used
             FROM links l CROSS JOIN resources r
             WHERE r.id = l.resource AND r.deleted IS NULL AND (l.expires IS NULL OR l.expires > ?1) AND {condition} ORDER BY r.path, l.id"
        );
        self.all(&sql, values, |row| {
            Ok(Link {
                id: row.get(0)?,
                resource: row.get(1)?,
                path: row.get(2)?,
                is_folder: row.get(3)?,
                creator: row.get(4)?,
                created: row.get(5)?,
                expires: row.get(6)?,
                password_hash: row.get(7)?,
                upload_only: row.get(8)?,
                used: row.get(9)?,
            })
        })
    }
}

impl Writer<'_> {
    pub(crate) fn revoke_link(&self, caller: &Caller, link: &Link) -> Result<()> {
        self.execute("DELETE FROM links WHERE id = ?1", [link.id])?;
        let resource = self.managed(caller, &link.path)?;
        self.audit(
            caller,
            AuditAction::Revoked,
            &resource,
            Some(&link.permission()),
        )
    }

    pub(crate) fn end_links(&self, resource: ResourceId) -> Result<()> {
        self.execute("DELETE FROM links WHERE resource = ?1", [resource])
            .map(drop)
    }

    /// Gives a file the links of the one that it replaces, in place of its own. A link is as good as
    /// public, so it does not pass to a newcomer that is private.
    pub(crate) fn pass_links(
        &self,
        old: &Resource,
        new: &Resource,
        is_newcomer_private: bool,
    ) -> Result<()> {
        self.end_links(new.id)?;
        match is_newcomer_private && !old.is_private() {
            true => self.end_links(old.id),
            false => self
                .execute(
                    "UPDATE links SET resource = ?2 WHERE resource = ?1",
                    [old.id, new.id],
                )
                .map(drop),
        }
    }

    fn mark_link_used(&self, caller: &Caller) -> Result<()> {
        let Caller::Link(opened) = caller else {
            return Ok(());
        };
        self.execute(
            "UPDATE links SET used = ?2 WHERE id = ?1",
            params![opened.link.id, self.now],
        )
        .map(drop)
    }
}
