//! The commands.

mod export;
mod extract;
mod group;
mod history;
mod import;
mod manifest;
mod place;
mod reindex;
mod serve;
mod share;
mod token;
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
    /// Add, list and remove groups of users
    Group(group::Groups),
    /// Add, list and revoke tokens for scripts and mounts
    Token(token::Tokens),
    /// Show or change who may read and write a file or folder
    Share(share::Share),
    /// List a file's earlier revisions, and what was deleted at or beneath a path
    History(history::History),
    /// Bring back an earlier revision, or a deleted file or folder
    Restore(history::Restore),
    /// Copy a folder tree onto the drive; run again, it copies only what changed
    Import(import::Import),
    /// Write plain files, with a manifest of their tags, properties and permissions
    Export(export::Export),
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
        Command::Group(groups) => groups.run()?,
        Command::Token(tokens) => tokens.run()?,
        Command::Share(share) => share.run()?,
        Command::History(history) => history.run()?,
        Command::Restore(restore) => restore.run()?,
        Command::Import(import) => return import.run(),
        Command::Export(export) => return export.run(),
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

/// A user's text, with what would break a line or command a terminal escaped.
fn on_one_line(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    text.chars().map(escape).collect()
}
