//! What plain files cannot say of themselves. `export` writes it beside them, and `import` reads it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::drive::{self, Edit, Permissions, Property, Reader, Resource};

pub const NAME: &str = ".valise-manifest.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// By the path from the manifest's folder, which is itself the empty path.
    pub resources: BTreeMap<String, Details>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// Its own; left out if it inherits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Permissions>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub properties: Vec<Property>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creator: Option<String>,
    /// Seconds since 1970.
    pub created: Option<i64>,
}

impl Manifest {
    pub fn new() -> Self {
        Self {
            format: FORMAT,
            resources: BTreeMap::new(),
        }
    }

    /// An empty one if the folder has none.
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join(NAME);
        if !path.is_file() {
            return Ok(Self::new());
        }
        let read = || {
            let manifest: Self =
                serde_json::from_str(fs::read_to_string(&path)?.trim_start_matches('\u{feff}'))?;
            ensure!(manifest.format <= FORMAT, "it is from a newer Valise");
            for property in manifest
                .resources
                .values()
                .flat_map(|details| &details.properties)
            {
                check(property).with_context(|| format!("the property {}", property.name.name))?;
            }
            Ok(manifest)
        };
        read().with_context(|| format!("cannot read the manifest {}", path.display()))
    }

    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(folder.join(NAME))?);
        serde_json::to_writer_pretty(&mut file, self)?;
        writeln!(file)?;
        file.flush()
    }
}

/// Its XML goes into listings as it is.
pub fn check(property: &Property) -> anyhow::Result<()> {
    let document = roxmltree::Document::parse(&property.xml)?;
    let (root, name) = (document.root_element(), &property.name);
    let tag = root.tag_name();
    let named = tag.name() == name.name && tag.namespace().unwrap_or_default() == name.namespace;
    ensure!(
        named && root.range() == (0..property.xml.len()),
        "its XML is not one element of that name"
    );
    Ok(())
}

impl Details {
    pub fn of(resource: &Resource, reader: &Reader<'_>) -> drive::Result<Self> {
        Ok(Self {
            permissions: resource.permissions.clone(),
            tags: resource.tags.0.clone(),
            properties: reader.properties(resource.id)?,
            content_type: resource
                .content
                .as_ref()
                .and_then(|content| content.declared_type.clone()),
            creator: resource.creator.clone(),
            created: Some(resource.created),
        })
    }

    /// What it takes to give these to a resource that has `present`. Nothing is taken away.
    pub fn edits(&self, present: &Self) -> Vec<Edit> {
        let permissions = self
            .permissions
            .clone()
            .filter(|_| self.permissions != present.permissions);
        let tags = Some(self.tags.clone()).filter(|tags| !tags.is_empty() && *tags != present.tags);
        let creator = self
            .creator
            .clone()
            .filter(|_| self.creator != present.creator);
        let created = self.created.filter(|_| self.created != present.created);
        let properties = self
            .properties
            .iter()
            .filter(|it| !present.properties.contains(it));
        let single = [
            permissions.map(|it| Edit::Permissions(Some(it))),
            tags.map(Edit::Tags),
            creator.map(Edit::Creator),
            created.map(Edit::Created),
        ];
        single
            .into_iter()
            .flatten()
            .chain(properties.cloned().map(Edit::Set))
            .collect()
    }
}
