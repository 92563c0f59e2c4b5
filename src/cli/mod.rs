//! The commands.

mod extract;
mod reindex;
mod serve;
mod user;

use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

use crate::settings::WorkerSettings;
use crate::worker;

/// A network drive that you can query: WebDAV in, SPARQL out
#[derive(Parser)]
#[command(name = "valise", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<serve::Serve>),
    /// Add, list and remove users
    User(user::Users),
    /// Print the triples of files, with no server
    Extract(extract::Extract),
    /// Rebuild the index from the files
    Reindex(reindex::Reindex),
    #[command(name = worker::COMMAND, hide = true)]
    Worker(WorkerSettings),
}

pub fn run() -> anyhow::Result<ExitCode> {
    let command = Arguments::parse().command;
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .init();
    match command {
        Command::Serve(serve) => serve.run()?,
        Command::User(users) => users.run()?,
        Command::Extract(extract) => return extract.run(),
        Command::Reindex(reindex) => reindex.run()?,
        Command::Worker(settings) => worker::serve_tasks(&settings)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Shown only on a terminal.
fn progress_bar(doing: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
    let bar = ProgressBar::new(total).with_style(style.expect("the template is sound"));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar.with_message(doing)
}
