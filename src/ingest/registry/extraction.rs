//! The configured extractors, with the limits under which they run.

use std::sync::Arc;

use super::Registry;
use crate::worker::{Confinement, WorkerSettings, Workers};

#[derive(Clone, Debug)]
pub struct Extraction {
    /// The registry from the config file, before administrators' overrides.
    pub registry: Arc<Registry>,
    pub limits: WorkerSettings,
}

impl Extraction {
    pub fn workers(&self) -> Workers {
        if self.registry.has_a_program() {
            Confinement::warn_if_unavailable(self.limits.allow_unconfined_programs);
        }
        Workers::new(self.limits.clone())
    }
}
