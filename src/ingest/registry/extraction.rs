//! The configured extractors, with the limits under which they run.

use std::sync::Arc;

use super::Registry;
use crate::worker::{Confinement, WorkerPool, WorkerSettings};

#[derive(Clone, Debug)]
pub struct ExtractionConfig {
    /// The registry from the config file, before administrators' overrides.
    pub registry: Arc<Registry>,
    pub limits: WorkerSettings,
}

impl ExtractionConfig {
    pub fn workers(&self) -> WorkerPool {
        if self.registry.has_program() {
            Confinement::warn_if_unavailable(self.limits.allow_unconfined_programs);
        }
        WorkerPool::new(self.limits.clone())
    }
}
