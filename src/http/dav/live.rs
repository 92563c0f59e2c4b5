//! WebDAV's live properties, which the server maintains or computes itself.

use http::StatusCode;
use valise_drive::{
    Checksums, Content, DrivePath, Edit, Lock, PropertyName, Reader, Resource, parse_comma_list,
};
use valise_ingest::sink::VIRTUOSO;
use valise_rdf::vocab::valise;

use super::xml::{DAV, Xml};
use super::{Target, dates, lock, sync};
use crate::exchange::{HttpError, Result};

const OWNCLOUD: &str = "http://owncloud.org/ns";
const MICROSOFT: &str = "urn:schemas-microsoft-com:";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LiveProperty {
    ResourceType,
    DisplayName,
    CreationDate,
    LastModified,
    ContentLength,
    ContentType,
    Etag,
    SupportedLock,
    LockDiscovery,
    QuotaAvailable,
    QuotaUsed,
    SyncToken,
    SupportedReports,
    UnixModified,
    Win32Created,
    Win32Modified,
    Permissions,
    Owner,
    Group,
    Readers,
    Writers,
    Tags,
    Scratch,
    Checksums,
}

/// The properties that `allprop` returns. Windows fails on a large listing, so the others must be
/// requested by name.
pub const STANDARD: &[(&str, LiveProperty)] = &[
    ("resourcetype", LiveProperty::ResourceType),
    ("displayname", LiveProperty::DisplayName),
    ("creationdate", LiveProperty::CreationDate),
    ("getlastmodified", LiveProperty::LastModified),
    ("getcontentlength", LiveProperty::ContentLength),
    ("getcontenttype", LiveProperty::ContentType),
    ("getetag", LiveProperty::Etag),
    ("supportedlock", LiveProperty::SupportedLock),
    ("lockdiscovery", LiveProperty::LockDiscovery),
];

impl LiveProperty {
    pub fn named(name: &PropertyName) -> Option<Self> {
        Some(match (name.namespace.as_str(), name.name.as_str()) {
            (DAV, "quota-available-bytes") => Self::QuotaAvailable,
            (DAV, "quota-used-bytes") => Self::QuotaUsed,
            (DAV, "sync-token") => Self::SyncToken,
            (DAV, "supported-report-set") => Self::SupportedReports,
            // This is ownCloud's property, which rclone uses to set the modification time.
            (DAV, "lastmodified") => Self::UnixModified,
            (MICROSOFT, "Win32CreationTime") => Self::Win32Created,
            (MICROSOFT, "Win32LastModifiedTime") => Self::Win32Modified,
            (DAV | VIRTUOSO, "virtpermissions") => Self::Permissions,
            (DAV | VIRTUOSO, "virtowneruid") => Self::Owner,
            (DAV | VIRTUOSO, "virtownergid") => Self::Group,
            (DAV | VIRTUOSO, "virtpublictags") => Self::Tags,
            (valise::NAMESPACE, "readers") => Self::Readers,
            (valise::NAMESPACE, "writers") => Self::Writers,
            (OWNCLOUD, "checksums") => Self::Checksums,
            (valise::NAMESPACE, "scratch") => Self::Scratch,
            (DAV, name) => STANDARD.iter().find(|(known, _)| *known == name)?.1,
            _ => return None,
        })
    }

    /// Returns the content of the property's element, or `None` if the resource has no such
    /// property for this caller.
    pub fn value(
        self,
        resource: &Resource,
        nearby_locks: &[Lock],
        target: &Target<'_>,
        reader: &Reader<'_>,
    ) -> valise_drive::Result<Option<Xml>> {
        let (mut xml, caller) = (Xml::fragment(), target.caller());
        match self {
            Self::ResourceType if resource.is_folder() => xml.dav_empty("collection"),
            Self::ResourceType => {}
            Self::SupportedLock => lock::write_supported(&mut xml),
            // Callers with only read access may not see who is editing a file.
            Self::LockDiscovery if resource.writable_by(caller) && !target.is_through_link() => {
                for lock in nearby_locks
                    .iter()
                    .filter(|lock| lock.covers(&resource.path))
                {
                    lock::write_active(&mut xml, lock, &target.ctx.state.base);
                }
            }
            Self::LockDiscovery => {}
            Self::SupportedReports | Self::SyncToken if reader.query_of(resource)?.is_some() => {
                return Ok(None);
            }
            Self::SupportedReports if resource.is_folder() => {
                xml.dav("supported-report", |xml| {
                    xml.dav("report", |xml| xml.dav_empty("sync-collection"))
                });
            }
            Self::SyncToken if resource.is_folder() => xml.text(&sync::token(resource, reader)?),
            Self::QuotaAvailable | Self::QuotaUsed => {
                // A mount of the whole server shows the caller's own quota.
                let owner = resource
                    .path
                    .owner()
                    .filter(|_| resource.writable_by(caller));
                let Some(user) =
                    owner.or(caller.name().filter(|_| resource.path.owner().is_none()))
                else {
                    return Ok(None);
                };
                let usage = reader.usage(user)?;
                let available = target
                    .drive()
                    .free_space()?
                    .min(usage.available_bytes().unwrap_or(u64::MAX));
                xml.text(
                    &if self == Self::QuotaUsed {
                        usage.used
                    } else {
                        available
                    }
                    .to_string(),
                );
            }
            Self::Group | Self::Readers | Self::Writers if !caller.owns(&resource.path) => {
                return Ok(None);
            }
            _ => match self.text(resource) {
                Some(text) => xml.text(&text),
                None => return Ok(None),
            },
        }
        Ok(Some(xml))
    }

    fn text(self, resource: &Resource) -> Option<String> {
        let (content, access) = (resource.content.as_ref(), &resource.access);
        Some(match self {
            Self::DisplayName => resource.name.clone(),
            Self::CreationDate => dates::timestamp(resource.created).to_string(),
            Self::Win32Created => dates::to_http(resource.created)?,
            Self::LastModified | Self::Win32Modified => dates::to_http(resource.modified)?,
            Self::UnixModified => resource.modified.to_string(),
            Self::ContentLength => content?.if_written()?.size.to_string(),
            Self::ContentType => content_type(&resource.path, content?),
            Self::Etag => content?.etag(),
            Self::Permissions => access.mode.to_string(),
            Self::Owner => resource.path.owner()?.to_owned(),
            Self::Group => access.group.clone().unwrap_or_default(),
            Self::Readers => Vec::from_iter(access.readers.clone()).join(","),
            Self::Writers => Vec::from_iter(access.writers.clone()).join(","),
            Self::Scratch => resource.scratch.to_string(),
            Self::Tags => resource.tags.0.join(","),
            _ => return None,
        })
    }

    /// Returns the edit that sets the property to `value`, or removes it if `value` is `None`.
    /// Returns `None` if nothing would change.
    pub fn edit(self, value: Option<&str>, path: &DrivePath) -> Result<Option<Edit>> {
        let text = value.unwrap_or_default().trim();
        let forbidden = |why: &str| Err(HttpError::new(StatusCode::FORBIDDEN, why));
        Ok(Some(match self {
            Self::Permissions if value.is_none() => Edit::Permissions(None),
            Self::Permissions => Edit::Mode(text.parse()?),
            Self::Owner if Some(text) == path.owner() => return Ok(None),
            Self::Owner => {
                return forbidden(
                    "everything in a home folder belongs to its user; move it to change the owner",
                );
            }
            Self::Group => Edit::Group(parse_comma_list(text.trim_start_matches('@')).pop()),
            Self::Readers => Edit::Readers(parse_comma_list(text).into_iter().collect()),
            Self::Writers => Edit::Writers(parse_comma_list(text).into_iter().collect()),
            // rclone resends checksums with a new modification time, because ownCloud would
            // otherwise drop them.
            Self::Checksums => return Ok(None),
            Self::Tags => Edit::Tags(parse_comma_list(text)),
            Self::Win32Created | Self::Win32Modified | Self::UnixModified if value.is_none() => {
                return Ok(None);
            }
            Self::Win32Created => Edit::Created(dates::from_http(text)?),
            Self::Win32Modified => Edit::Modified(dates::from_http(text)?),
            // ownCloud accepts both forms.
            Self::UnixModified => {
                Edit::Modified(dates::from_http(text).or_else(|_| dates::from_unix(text))?)
            }
            _ => return forbidden("this property is read-only"),
        }))
    }
}

/// The content of `oc:checksums`, as ownCloud writes it and rclone reads it.
pub fn checksums(sums: &Checksums) -> Xml {
    let (mut xml, Checksums { sha256, sha1, md5 }) = (Xml::fragment(), sums);
    xml.element(OWNCLOUD, "checksum", |xml| {
        xml.text(&format!("SHA1:{sha1} MD5:{md5} SHA256:{sha256}"))
    });
    xml
}

/// Returns the declared content type with its charset, or the detected type if the declaration is
/// missing or uninformative.
pub fn content_type(path: &DrivePath, content: &Content) -> String {
    let declared = content.declared_type.as_deref();
    let media_type = valise_extractors::media_type(path.name(), declared);
    let informative =
        declared.filter(|declared| declared.to_ascii_lowercase().starts_with(&media_type));
    informative.map_or(media_type, str::to_owned)
}
