//! The load options that are set by properties of a file and of the sink folders above it.

use oxrdf::NamedNode;
use serde::{Deserialize, Serialize};
use valise_drive::{Caller, DriveError, DrivePath, Property, Reader};
use valise_extractors::TableOptions;

use super::properties::sink_properties;
use super::{FetchRecord, SinkProperty, Syntax};
use crate::address::{self, BaseUrl};

#[derive(Default)]
pub struct SinkOptions {
    /// The name for the triples that the file puts in no named graph.
    pub graph: Option<String>,
    pub no_extraction: bool,
    /// The fetch record, if any. A fetched file is loaded even outside a sink.
    pub fetched: Option<FetchRecord>,
    skip_errors: bool,
    pub renames: Vec<(String, String)>,
    tables: TableSettings,
    /// The URLs of JSON-LD contexts, each with the file on the drive to read in its place.
    pub contexts: Vec<(String, DrivePath)>,
}

/// What a load does about a syntax error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum OnError {
    Stop,
    /// It skips the statement, and the file counts as partial.
    Skip,
    /// It reads all that it can, and the file counts as failed.
    Salvage,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct TableSettings {
    /// The value of `columnTypes`, if it is set.
    pub are_typed: Option<bool>,
    pub namespace: Option<String>,
    /// What follows the media type that the file came with, which may name a charset.
    pub type_parameters: String,
}

/// A JSON-LD context that a file refers to.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Context {
    pub url: String,
    /// Its final URL and its text, or `None` if the built-in stand-in must do.
    pub document: Option<(String, String)>,
}

impl TableSettings {
    pub fn options(&self) -> TableOptions<'_> {
        TableOptions {
            are_typed: self.are_typed != Some(false),
            namespace: self.namespace.as_deref(),
        }
    }

    pub fn with_declared_type(self, declared_type: Option<&str>) -> Self {
        let parameters = declared_type.and_then(|declared| declared.split_once(';'));
        Self {
            type_parameters: parameters.unwrap_or_default().1.to_owned(),
            ..self
        }
    }
}

/// The settings that a worker needs to load a file.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct LoadSettings {
    pub syntax: Syntax,
    pub on_error: OnError,
    /// Graph name prefixes, each with its replacement.
    pub renames: Vec<(String, String)>,
    /// The server whose graph names are reserved, if any.
    pub server: Option<BaseUrl>,
    pub tables: TableSettings,
    /// Whether JSON is converted as a tree even if it has a JSON-LD context.
    pub is_generic: bool,
    /// The JSON-LD contexts found so far, or `None` if the caller cannot look for any.
    pub contexts: Option<Vec<Context>>,
}

impl LoadSettings {
    pub fn plain(syntax: Syntax) -> Self {
        Self {
            syntax,
            on_error: OnError::Stop,
            renames: Vec::new(),
            server: None,
            tables: TableSettings::default(),
            is_generic: false,
            contexts: None,
        }
    }
}

impl SinkOptions {
    /// Reads each option from the file, or else from the nearest folder in the sink that sets it.
    pub fn of(file: &DrivePath, reader: &Reader<'_>) -> valise_drive::Result<Self> {
        let mut options = Self::default();
        let mut nearest_first = vec![file.clone()];
        nearest_first.extend(file.ancestors().take_while(super::is_sink));
        for path in nearest_first.iter().rev() {
            for (property, value) in sink_properties(reader, path)? {
                // PROPPATCH rejects invalid values, but a manifest can contain one, which is
                // ignored.
                if property != SinkProperty::Fetch || path == file {
                    let _ = options.set(property, &value);
                }
            }
        }
        match &options.fetched {
            Some(record) => drop(
                options
                    .graph
                    .get_or_insert_with(|| record.requested.clone()),
            ),
            None if !super::is_in_sink(file) => options = Self::default(),
            None => {}
        }
        Ok(options)
    }

    /// Returns the base for relative IRIs in the file.
    pub fn base_iri(&self, file: &DrivePath, server: &BaseUrl) -> NamedNode {
        // A reserved source is ignored, or the file could name graphs as if it were another local
        // file.
        match self
            .fetched
            .as_ref()
            .filter(|record| !server.is_reserved(&record.source))
        {
            Some(record) => NamedNode::new_unchecked(&record.source),
            None => server.iri_of_path(file, false),
        }
    }

    /// Checks that a property's value is valid. `Err` says why it is not.
    pub fn check(property: &Property, base: &BaseUrl) -> Result<(), String> {
        let mut options = Self::default();
        if let Some(which) = SinkProperty::named(&property.name) {
            options.set(which, &property.text())?;
        }
        options.check_graph(base)
    }

    /// A context is read with each uploader's rights, so naming another's file could reveal it.
    pub fn check_contexts(property: &Property, caller: &Caller) -> valise_drive::Result<()> {
        let mut options = Self::default();
        if SinkProperty::named(&property.name) == Some(SinkProperty::Contexts) {
            // An invalid value is refused by `check`.
            let _ = options.set(SinkProperty::Contexts, &property.text());
        }
        let mut paths = options.contexts.iter().map(|(_, path)| path);
        match paths.all(|path| caller.owns(path)) {
            true => Ok(()),
            false => Err(DriveError::Invalid(
                "the copy of a context must be in your own home".to_owned(),
            )),
        }
    }

    pub fn check_graph(&self, base: &BaseUrl) -> Result<(), String> {
        match &self.graph {
            Some(name) if base.is_reserved(name) => Err(format!(
                "rdf_graph is <{name}>, and names under {base} and urn:dav: are the server's own"
            )),
            _ => Ok(()),
        }
    }

    pub fn tables(&self, declared_type: Option<&str>) -> TableSettings {
        self.tables.clone().with_declared_type(declared_type)
    }

    /// Returns the settings for loading a stored file.
    pub fn load_settings(
        &self,
        syntax: Syntax,
        declared_type: Option<&str>,
        server: &BaseUrl,
    ) -> LoadSettings {
        LoadSettings {
            syntax,
            on_error: if self.skip_errors {
                OnError::Skip
            } else {
                OnError::Salvage
            },
            renames: self.renames.clone(),
            server: Some(server.clone()),
            tables: self.tables(declared_type.filter(|_| syntax.is_converted())),
            is_generic: false,
            contexts: Some(Vec::new()),
        }
    }

    fn set(&mut self, property: SinkProperty, value: &str) -> Result<(), String> {
        let is_on = || match value.to_ascii_lowercase().as_str() {
            "on" | "true" | "yes" | "1" => Ok(true),
            "off" | "false" | "no" | "0" => Ok(false),
            _ => Err(format!("the value must be on or off, not {value:?}")),
        };
        let iri = |text: &str| match NamedNode::new(text) {
            Ok(iri) => Ok(iri.into_string()),
            Err(error) => Err(format!("{text:?} is not an absolute IRI: {error}")),
        };
        match property {
            SinkProperty::Graph if value.is_empty() => self.graph = None,
            SinkProperty::Graph => self.graph = Some(iri(value)?),
            SinkProperty::Sponger => self.no_extraction = !is_on()?,
            SinkProperty::Fetch => self.fetched = FetchRecord::parse(value),
            SinkProperty::SkipErrors => self.skip_errors = is_on()?,
            SinkProperty::ColumnTypes => self.tables.are_typed = Some(is_on()?),
            SinkProperty::Columns if value.is_empty() => self.tables.namespace = None,
            // A name must be valid after it, which it is not after a port.
            SinkProperty::Columns => {
                self.tables.namespace = Some(iri(&format!("{value}%20a")).and(iri(value))?)
            }
            SinkProperty::Contexts => {
                let words: Vec<_> = value.split_whitespace().collect();
                let wrong = || {
                    "the value must be pairs: a context's URL, then a path such as /DAV/home/demo/context.jsonld".to_owned()
                };
                let (pairs, []) = words.as_chunks() else {
                    return Err(wrong());
                };
                let path = |text: &str| {
                    address::decode_path(text)
                        .ok()
                        .map(|file| file.path)
                        .filter(|path| path.owner().is_some())
                };
                let pairs = pairs
                    .iter()
                    .map(|[url, file]| Ok((iri(url)?, path(file).ok_or_else(wrong)?)));
                self.contexts = pairs.collect::<Result<_, String>>()?;
            }
            SinkProperty::RenameGraphs => {
                let words: Vec<_> = value.split_whitespace().collect();
                let (pairs, []) = words.as_chunks() else {
                    return Err("the value must be pairs of IRI prefixes: old, then new".into());
                };
                let pairs = pairs.iter().map(|[old, new]| Ok((iri(old)?, iri(new)?)));
                self.renames = pairs.collect::<Result<_, String>>()?;
            }
        }
        Ok(())
    }
}
