//! Valise: a network drive that you can query. `docs/architecture.md` explains how its parts fit.

mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    valise_system::memory::set_malloc_thresholds();
    cli::run().unwrap_or_else(|error| {
        // A reader such as `head` has had enough, which needs no message.
        let is_cut_off = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
        if !error
            .chain()
            .next()
            .and_then(|top| top.downcast_ref())
            .is_some_and(is_cut_off)
        {
            eprintln!("valise: {error:#}");
        }
        ExitCode::FAILURE
    })
}
