//! Valise: a network drive that you can query. `docs/architecture.md` explains how its parts fit.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    valise_system::memory::set_malloc_thresholds();
    cli::run().unwrap_or_else(|error| {
        eprintln!("valise: {error:#}");
        ExitCode::FAILURE
    })
}
