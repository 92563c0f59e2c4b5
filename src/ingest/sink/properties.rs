//! The properties that control a load. Changing one on a folder makes the files below stale.

use valise_drive::{DrivePath, Property, PropertyName, Reader, Result};

/// The namespace of Valise's own properties.
pub const NAMESPACE: &str = "urn:valise:";
pub const VIRTUOSO: &str = "http://www.openlinksw.com/virtuoso/webdav/1.0/";
/// Virtuoso's namespace for sink properties. It looks like a prefix, but is the whole namespace.
const VIRT: &str = "virt";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SinkProperty {
    Graph,
    Sponger,
    SkipErrors,
    RenameGraphs,
    ColumnTypes,
    Columns,
    Contexts,
    /// A [`super::FetchRecord`], which only the server sets.
    Fetch,
}

/// The namespace and name of each property, in the order of [`SinkProperty`].
const NAMES: [(SinkProperty, &str, &str); 8] = [
    (SinkProperty::Graph, VIRT, "rdf_graph"),
    (SinkProperty::Sponger, VIRT, "rdf_sponger"),
    (SinkProperty::SkipErrors, NAMESPACE, "skipErrors"),
    (SinkProperty::RenameGraphs, NAMESPACE, "renameGraphs"),
    (SinkProperty::ColumnTypes, NAMESPACE, "columnTypes"),
    (SinkProperty::Columns, NAMESPACE, "columns"),
    (SinkProperty::Contexts, NAMESPACE, "contexts"),
    (SinkProperty::Fetch, NAMESPACE, "fetch"),
];

impl SinkProperty {
    pub fn named(name: &PropertyName) -> Option<Self> {
        let namespace = match name.namespace.as_str() {
            VIRTUOSO => VIRT,
            other => other,
        };
        let found = NAMES
            .iter()
            .find(|known| (known.1, known.2) == (namespace, name.name.as_str()));
        found.map(|known| known.0)
    }

    pub fn with_value(self, value: &str) -> Property {
        let (_, namespace, name) = NAMES[self as usize];
        Property::from_text(namespace, name, value)
    }
}

/// Returns the sink properties set on the resource itself, each with its text.
pub fn sink_properties(
    reader: &Reader<'_>,
    path: &DrivePath,
) -> Result<Vec<(SinkProperty, String)>> {
    let sql = "SELECT id FROM resources WHERE path = ?1 AND deleted IS NULL";
    let id = reader.one(sql, [path.as_str()], |row| row.get(0))?;
    let all = id.map_or(Ok(Vec::new()), |id| reader.properties(id))?;
    let ours = |property: &Property| Some((SinkProperty::named(&property.name)?, property.text()));
    Ok(all.iter().filter_map(ours).collect())
}
