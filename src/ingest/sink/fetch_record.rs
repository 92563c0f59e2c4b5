//! Records where a fetched file came from, in a property so that the record moves with the file.

use serde::{Deserialize, Serialize};
use valise_drive::{BlobId, DrivePath, Edit, Property, Reader, Resource, Result};

use super::SinkProperty;

/// The record is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FetchRecord {
    /// The IRI that was requested.
    pub requested: String,
    /// The base IRI of the content.
    pub source: String,
    pub method: String,
    /// When the site last sent or confirmed the content.
    pub fetched: i64,
    pub expires: i64,
    /// The content that this record describes. The file may since have been replaced by hand.
    pub blob: Option<BlobId>,
    /// The response headers that affect caching.
    pub headers: Vec<(String, String)>,
    /// The URL that those headers came from, if there was a redirect.
    pub redirected_to: Option<String>,
    /// Why the last refresh failed.
    pub error: Option<String>,
    /// The RDF documents that it links to, which are stored in files of their own.
    pub linked: Vec<String>,
    /// The GRDDL transformations that it names.
    pub transformations: Vec<String>,
    /// Whether the file is only stored and described, without reading its content.
    pub is_unread: bool,
}

impl FetchRecord {
    pub fn among(properties: &[Property]) -> Option<Self> {
        let is_fetch =
            |property: &&Property| SinkProperty::named(&property.name) == Some(SinkProperty::Fetch);
        Self::parse(&properties.iter().find(is_fetch)?.text())
    }

    pub fn parse(json: &str) -> Option<Self> {
        let is_iri = |text: &str| oxiri::Iri::parse(text).is_ok();
        let record: Self = serde_json::from_str(json).ok()?;
        (is_iri(&record.requested) && is_iri(&record.source)).then_some(record)
    }

    pub fn to_edit(&self) -> Edit {
        let json = serde_json::to_string(self).expect("it is plain data");
        // XML cannot contain these two characters, and JSON does not escape them.
        let json = json.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        Edit::Set(SinkProperty::Fetch.with_value(&json))
    }
}

/// Finds the fetched file at this path, with or without an extension.
pub fn fetched_file(
    reader: &Reader<'_>,
    stem: &DrivePath,
) -> Result<Option<(Resource, FetchRecord)>> {
    let sql = "SELECT id FROM resources WHERE path >= ?1 AND path < ?1 || '/'
               AND (path = ?1 OR path > ?1 || '.') AND deleted IS NULL AND blob IS NOT NULL";
    for id in reader.all(sql, [stem.as_str()], |row| row.get(0))? {
        if let Some(record) = FetchRecord::among(&reader.properties(id)?) {
            return Ok(reader.find_by_id(id)?.map(|file| (file, record)));
        }
    }
    Ok(None)
}
