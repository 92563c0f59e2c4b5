//! Child processes that read users' files, so that a crash or a hang costs one file its metadata
//! and nothing else. Each is this binary again, and does one task at a time.

mod child;
mod confinement;
pub mod frames;
mod handover;
mod mapping;
mod perform;
mod pool;
mod sandbox;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use child::serve_tasks;
pub use confinement::Confinement;
pub use pool::Workers;

use crate::registry::Mapping;
use crate::sink::Syntax;

/// The hidden subcommand that a worker runs.
pub const COMMAND: &str = "worker";
/// The hidden subcommand that starts an outside program.
pub const CONFINE_COMMAND: &str = "confine";

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    /// The worker is handed the open file, and never learns where it is.
    #[serde(skip)]
    pub content: PathBuf,
    /// The file's IRI.
    pub iri: String,
    kind: TaskKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TaskKind {
    /// `media_type` is what the name and the upload suggest; the content may say otherwise.
    Extract {
        media_type: String,
        switched_off: Vec<String>,
    },
    Map {
        media_type: String,
        mapping: Mapping,
        in_sink: bool,
    },
    /// Parses the Turtle that a program writes about a file of this type.
    ReadOutput {
        media_type: String,
    },
    Load(Syntax),
    /// Like `Load`, with the triples discarded.
    Check(Syntax),
}

impl TaskKind {
    /// Data may be of any size, where metadata is bounded.
    fn is_load(&self) -> bool {
        matches!(
            self,
            Self::Load(_) | Self::Check(_) | Self::Map { in_sink: true, .. }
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

    pub fn media_type(&self) -> &str {
        match &self.kind {
            TaskKind::Extract { media_type, .. }
            | TaskKind::Map { media_type, .. }
            | TaskKind::ReadOutput { media_type } => media_type,
            TaskKind::Load(syntax) | TaskKind::Check(syntax) => syntax.media_type(),
        }
    }
}
