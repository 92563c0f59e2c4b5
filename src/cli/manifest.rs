//! What plain files cannot say of themselves. `export` writes it beside them, and `import` reads it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use valise_drive::{Access, Edit, Permissions, Property, Reader, Resource, SourcePermissions};
use valise_extractors::encoding::{UTF_8, decode_stream};

pub const NAME: &str = ".valise-manifest.json";
const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// Keyed by the path relative to the manifest's folder, which is itself the empty path.
    pub resources: BTreeMap<String, Details>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// The permissions set on the resource itself, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Permissions>,
    /// The effective access. Only the top has it, since the folders above it are not exported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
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

    pub fn read(file: File) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let text = &io::read_to_string(decode_stream(file, UTF_8)?)?;
        let format = serde_json::from_str::<Head>(text)?.format;
        ensure!(format <= FORMAT, "it is from a newer Valise");
        let mut manifest: Self = serde_json::from_str(text)?;
        for property in (manifest.resources.values()).flat_map(|details| &details.properties) {
            check(property).with_context(|| format!("the property {}", property.name.name))?;
        }
        if format < 2 {
            manifest.convert_permissions()?;
        }
        Ok(manifest)
    }

    /// In format 1, a resource's permissions replaced all those above it, and so were its access.
    fn convert_permissions(&mut self) -> anyhow::Result<()> {
        let paths = Vec::from_iter(self.resources.keys().cloned());
        for path in paths {
            let Some(whole) = &self.resources[&path].permissions else {
                continue;
            };
            let access: Access = serde_json::from_value(serde_json::to_value(whole)?)?;
            let above = parent(&path).and_then(|above| self.permissions_at(above).access);
            let own = Permissions::for_access(&access, &above.unwrap_or(Access::OWNER_ONLY));
            let details = self.resources.entry(path).or_default();
            (details.permissions, details.access) = (own, Some(access));
        }
        Ok(())
    }

    /// A path that it does not list inherits, like one that has nothing of its own.
    pub fn permissions_at(&self, path: &str) -> SourcePermissions {
        let details = self.resources.get(path);
        let own = details.and_then(|details| details.permissions.clone());
        let access = details
            .and_then(|details| details.access.clone())
            .or_else(|| {
                let above = parent(path).and_then(|above| self.permissions_at(above).access);
                match &own {
                    Some(own) => Some(above.unwrap_or(Access::OWNER_ONLY).with(own)),
                    None => above,
                }
            });
        SourcePermissions { own, access }
    }

    pub fn write(&self, file: File) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        serde_json::to_writer_pretty(&mut file, self)?;
        writeln!(file)?;
        file.flush()
    }
}

fn parent(path: &str) -> Option<&str> {
    (!path.is_empty()).then(|| path.rsplit_once('/').map_or("", |(above, _)| above))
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
    pub fn of(resource: &Resource, reader: &Reader<'_>) -> valise_drive::Result<Self> {
        Ok(Self {
            permissions: resource.permissions.clone(),
            access: None,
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

    /// Returns the edits that give these details, except permissions, to a resource with `present`.
    /// Nothing is taken away.
    pub fn edits(&self, present: &Self) -> Vec<Edit> {
        let tags = Some(self.tags.clone()).filter(|tags| !tags.is_empty() && *tags != present.tags);
        let creator = self
            .creator
            .clone()
            .filter(|_| self.creator != present.creator);
        let created = self.created.filter(|_| self.created != present.created);
        let properties = self
            .properties
            .iter()
            .filter(|property| !present.properties.contains(property));
        let single = [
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
