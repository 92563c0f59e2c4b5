//! Valise: a network drive that you can query. `docs/architecture.md` explains how these fit.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    valise_system::memory::return_large_blocks_to_the_system();
    cli::run().unwrap_or_else(|error| {
        eprintln!("valise: {error:#}");
        ExitCode::FAILURE
    })
}
