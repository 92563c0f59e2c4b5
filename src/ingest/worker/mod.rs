//! Child processes that read users' files, so that a crash or a hang costs only one file's
//! metadata. Each worker is another instance of this binary, and runs one task at a time.

mod child;
mod confinement;
mod fd_passing;
pub mod frames;
mod links;
mod mapping;
mod mapping_query;
mod pool;
mod previews;
mod run_task;
mod sandbox;
mod scans;
mod settings;
mod spawn;
mod thumbnails;
mod validation;

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use valise_rdf::outcome::Outcome;
use valise_schema::Rules;

pub use child::serve_tasks;
pub use confinement::Confinement;
pub use links::{LinkSearch, Links, has_links, leads_to_rdf};
pub use mapping::parse as parse_mapping;
pub use mapping_query::Mapping;
pub use pool::WorkerPool;
pub use previews::Preview;
pub use settings::WorkerSettings;
pub use spawn::child_command;
pub(crate) use thumbnails::has_own_thumbnail;
pub use validation::{Validation, read_schema};

use crate::sink::{LoadSettings, Syntax, TableSettings};

/// The hidden subcommand that a worker runs.
pub const COMMAND: &str = "worker";
/// The hidden subcommand that starts an external program.
pub const CONFINE_COMMAND: &str = "confine";

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    /// The file's path. The worker receives an open descriptor, and never learns the path.
    #[serde(skip)]
    pub content: PathBuf,
    /// The file's IRI.
    pub iri: String,
    kind: TaskKind,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    /// Extracts metadata. `media_type` comes from the name and the upload, and the content may
    /// override it.
    Extract {
        media_type: String,
        /// The type that a site served the file with, which may name a charset.
        served_type: Option<String>,
        switched_off: Vec<String>,
    },
    Map {
        media_type: String,
        mapping: Mapping,
        in_sink: bool,
        tables: TableSettings,
    },
    /// Parses the RDF that a program writes about a file of this type.
    ReadOutput {
        media_type: String,
        syntax: Syntax,
    },
    Load(LoadSettings),
    /// Like `Load`, with the triples discarded.
    Check(LoadSettings),
    /// Returns the file's text, in UTF-8, instead of triples.
    Text {
        media_type: String,
        switched_off: Vec<String>,
    },
    /// Returns the bytes of a preview instead of triples.
    Derive {
        media_type: String,
        product: Preview,
    },
    /// Returns [`Links`] instead of triples.
    Links(LinkSearch),
    /// Returns a [`crate::sink::Heading`] instead of triples.
    Heading(Syntax),
    /// Checks the triples that a [`Validation`] has spooled.
    Validate {
        rules: Vec<Rules>,
        max_findings: usize,
    },
}

impl TaskKind {
    pub fn media_type(&self) -> &str {
        match self {
            Self::Extract { media_type, .. }
            | Self::Map { media_type, .. }
            | Self::Text { media_type, .. }
            | Self::Derive { media_type, .. }
            | Self::Links(LinkSearch { media_type, .. })
            | Self::ReadOutput { media_type, .. } => media_type,
            Self::Load(loading) | Self::Check(loading) => loading.syntax.media_type(),
            Self::Heading(syntax) => syntax.media_type(),
            Self::Validate { .. } => "",
        }
    }

    /// Returns whether the task loads data, which may be of any size, rather than bounded metadata.
    fn is_load(&self) -> bool {
        matches!(
            self,
            Self::Load(_)
                | Self::Check(_)
                | Self::Map { in_sink: true, .. }
                | Self::Validate { .. }
        )
    }
}

impl Task {
    pub fn new(content: &Path, iri: &str, kind: TaskKind) -> Self {
        Self {
            content: content.into(),
            iri: iri.to_owned(),
            kind,
        }
    }

    /// Opens the file. `Err` is the outcome to record if that fails.
    pub fn open(&self) -> Result<File, Box<Outcome>> {
        File::open(&self.content).map_err(|error| {
            let message = format!("the file could not be read: {error}");
            Outcome::interrupted(self.media_type(), message).into()
        })
    }

    pub fn media_type(&self) -> &str {
        self.kind.media_type()
    }
}
