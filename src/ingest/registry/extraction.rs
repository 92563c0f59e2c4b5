//! The operator's extractors, with the limits under which they run.

use std::sync::Arc;

use super::Registry;
use crate::worker::{Confinement, WorkerSettings, Workers};

#[derive(Clone, Debug)]
pub struct Extraction {
    /// As the config file has it, before administrators' adjustments.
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
