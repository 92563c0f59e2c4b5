//! Child processes that read users' files, so that a crash or a hang costs one file its metadata
//! and nothing else. Each is this binary again, and does one task at a time.

mod child;
pub mod frames;
mod handover;
mod pool;
mod sandbox;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use child::serve_tasks;
pub use pool::Workers;

use crate::sink::Syntax;

/// The hidden subcommand that a worker runs.
pub const COMMAND: &str = "worker";

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    /// The worker is handed the open file, and never learns where it is.
    #[serde(skip)]
    content: PathBuf,
    /// The file's IRI.
    iri: String,
    kind: TaskKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TaskKind {
    /// `media_type` is what the name and the upload suggest; the content may say otherwise.
    Extract {
        media_type: String,
    },
    Load(Syntax),
    /// Like `Load`, with the triples discarded.
    Check(Syntax),
}

impl Task {
    pub fn new(content: &Path, iri: &str, kind: TaskKind) -> Self {
        Self {
            content: content.into(),
            iri: iri.to_owned(),
            kind,
        }
    }

    fn media_type(&self) -> &str {
        match &self.kind {
            TaskKind::Extract { media_type } => media_type,
            TaskKind::Load(syntax) | TaskKind::Check(syntax) => syntax.media_type(),
        }
    }
}
