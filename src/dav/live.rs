//! The properties that the server keeps or computes itself.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;

use super::xml::{DAV, Xml};
use crate::drive::{Content, Edit, PropertyName, Resource};
use crate::exchange::{Refusal, Result};

const VIRTUOSO: &str = "http://www.openlinksw.com/virtuoso/webdav/1.0/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Live {
    ResourceType,
    DisplayName,
    CreationDate,
    LastModified,
    ContentLength,
    ContentType,
    Etag,
    Permissions,
    Tags,
}

/// What `allprop` gives. Windows fails on a large listing, so the others must be asked for.
pub const STANDARD: &[(&str, Live)] = &[
    ("resourcetype", Live::ResourceType),
    ("displayname", Live::DisplayName),
    ("creationdate", Live::CreationDate),
    ("getlastmodified", Live::LastModified),
    ("getcontentlength", Live::ContentLength),
    ("getcontenttype", Live::ContentType),
    ("getetag", Live::Etag),
];
/// Virtuoso's, which it also answers to in `DAV:`.
const SHARING: &[(&str, Live)] = &[
    ("virtpermissions", Live::Permissions),
    ("virtpublictags", Live::Tags),
];

impl Live {
    pub fn named(name: &PropertyName) -> Option<Self> {
        let tables = match name.namespace.as_str() {
            DAV => [STANDARD, SHARING].concat(),
            VIRTUOSO => SHARING.to_vec(),
            _ => return None,
        };
        tables
            .into_iter()
            .find(|(it, _)| *it == name.name)
            .map(|(_, live)| live)
    }

    /// The content of the property's element; `None` if this resource has no such property.
    pub fn value(self, resource: &Resource) -> Option<Xml> {
        let mut xml = Xml::fragment();
        let content = resource.content.as_ref();
        match self {
            Self::ResourceType if resource.is_folder() => xml.dav_empty("collection"),
            Self::ResourceType => {}
            Self::DisplayName => xml.text(&resource.name),
            Self::CreationDate => xml.text(&timestamp(resource.created).to_string()),
            Self::LastModified => {
                let printer = DateTimePrinter::new();
                xml.text(
                    &printer
                        .timestamp_to_rfc9110_string(&timestamp(resource.modified))
                        .ok()?,
                );
            }
            Self::ContentLength => xml.text(&content?.size.to_string()),
            Self::ContentType => xml.text(&content_type(resource, content?)),
            Self::Etag => xml.text(&etag(resource)),
            Self::Permissions => xml.text(&resource.permissions.mode.to_string()),
            Self::Tags => xml.text(&resource.tags.0.join(",")),
        }
        Some(xml)
    }

    /// What setting it to `value` means, or removing it.
    pub fn edit(self, value: Option<&str>) -> Result<Edit> {
        Ok(match self {
            Self::Permissions => Edit::Mode(value.map(str::parse).transpose()?),
            Self::Tags => Edit::Tags(list(value.unwrap_or_default())),
            _ => {
                return Err(Refusal::new(
                    http::StatusCode::FORBIDDEN,
                    "the server keeps this property",
                ));
            }
        })
    }
}

/// Items between commas, each once.
fn list(text: &str) -> Vec<String> {
    use unicode_normalization::UnicodeNormalization;
    let mut seen = std::collections::HashSet::new();
    let items = text
        .split(',')
        .map(|item| item.trim().nfc().collect::<String>());
    items
        .filter(|item| !item.is_empty() && seen.insert(item.clone()))
        .collect()
}

/// A file's follows its content alone, so that it stays put through all else.
pub fn etag(resource: &Resource) -> String {
    match &resource.content {
        Some(content) => format!("\"{}\"", &content.blob.as_str()[..32]),
        None => format!("\"{}-{}\"", resource.id, resource.position),
    }
}

/// As it was declared, with its charset, unless that said nothing.
pub fn content_type(resource: &Resource, content: &Content) -> String {
    let declared = content.declared_type.as_deref();
    let media_type = valise_extractors::media_type(resource.path.name(), declared);
    let informative = declared.filter(|it| it.to_ascii_lowercase().starts_with(&media_type));
    informative.map_or(media_type, str::to_owned)
}

pub fn system_time(seconds: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or(0))
}

fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or_default()
}
