//! Valise: a network drive that you can query. `docs/architecture.md` explains how these fit.

mod address;
mod budget;
mod cli;
mod config;
mod crawler;
mod crypto;
mod dav;
mod describe;
mod disk;
mod drive;
mod exchange;
mod feed;
mod fetch;
mod graph;
mod hooks;
mod indexer;
mod lint;
mod logging;
mod memory;
mod mirror;
mod outcome;
mod parallel;
mod published;
mod registry;
mod search;
mod seconds;
mod server;
mod settings;
mod sink;
mod sparql;
mod sponger;
mod syntax_error;
mod terms;
mod text;
mod vocab;
mod web;
mod worker;

use std::process::ExitCode;

fn main() -> ExitCode {
    memory::return_large_blocks_to_the_system();
    cli::run().unwrap_or_else(|error| {
        eprintln!("valise: {error:#}");
        ExitCode::FAILURE
    })
}
