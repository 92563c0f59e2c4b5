//! The command line: argument parsing, and one module for each command.

mod audit;
mod backup;
mod bagit;
mod check;
mod codegen;
mod config;
mod crawl;
mod erase;
mod export;
mod extract;
mod extractors;
mod group;
mod history;
mod import;
mod link;
mod lint;
mod maintenance;
mod manifest;
mod metadata;
mod migrate;
mod mirror;
mod password;
mod place;
mod query;
mod reindex;
mod remote;
mod restore_backup;
mod serve;
mod settings;
mod share;
mod source;
mod space;
mod sponge;
mod status;
mod status_report;
mod token;
mod usage;
mod user;

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{CommandFactory, Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use oxrdf::NamedNode;
use valise_ingest::address;
use valise_ingest::worker::{self, WorkerSettings};
use valise_system::logging::LogSettings;

use config::Config;

/// A network drive that you can query: WebDAV in, SPARQL out
#[derive(Parser)]
#[command(name = "valise", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// A TOML file of settings and extractors
    #[arg(long, env = "VALISE_CONFIG", value_name = "FILE", global = true, value_parser = config)]
    config: Option<Config>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Box<serve::Serve>),
    /// Add, list, suspend and remove users
    User(user::Users),
    /// Add, list and remove groups of users
    Group(group::Groups),
    /// Add, list and remove spaces, which are homes for groups
    Space(space::Spaces),
    /// Add, list and revoke tokens for scripts and mounts
    Token(token::Tokens),
    /// Show or change who may read and write a file or folder
    Share(share::Share),
    /// Add, list and revoke links, for people without an account
    Link(link::Links),
    /// Correct titles, dates and tags, one file at a time or from a spreadsheet
    Metadata(metadata::Metadata),
    /// List a file's earlier revisions and edits, and what was deleted at or beneath a path
    History(history::History),
    /// Restore an earlier revision, or a deleted file or folder
    Restore(history::Restore),
    /// Remove a file or folder with its history, or one version, for good
    Erase(erase::Erase),
    /// List who wrote, moved, deleted or shared what, and who used a link
    Audit(audit::Audit),
    /// Show what takes up a folder's space, or its duplicates
    Usage(usage::Usage),
    /// Copy a local or WebDAV folder tree onto the drive; later runs copy only what changed
    Import(import::Import),
    /// Write plain files, with a manifest of their tags, properties and permissions
    Export(export::Export),
    /// List pending, loaded and failed files; exit with an error if any file failed
    Status(status::Status),
    /// Send a query or an update to a running server, and print the result
    Query(query::Query),
    /// Find errors and likely mistakes in RDF files, or validate files, without a server
    Lint(lint::Lint),
    /// Print a Python module of typed classes for a schema
    Codegen(codegen::Codegen),
    /// Print the triples of files, without a server
    Extract(extract::Extract),
    /// Fetch a URL and print its triples, without a server
    Sponge(sponge::Sponge),
    /// Add, run and watch crawls
    Crawl(crawl::Crawls),
    /// Add, list, run and remove live PostgreSQL databases that are copied into sinks
    Source(source::Sources),
    /// List the extractors, in the order in which they are tried
    Extractors(extractors::Extractors),
    /// Rebuild the index from the files
    Reindex(reindex::Reindex),
    /// Copy a consistent snapshot of the drive; later runs copy only what is new
    Backup(backup::Backup),
    /// Replace the drive with a backup, and keep what it replaces
    RestoreBackup(restore_backup::RestoreBackup),
    /// Look for damage to the catalog, the content and the index
    Check(check::Check),
    /// Copy the drive to PostgreSQL and S3, or back, and verify all content
    Migrate(migrate::Migrate),
    /// Keep an external SPARQL store in sync with what one user may read
    Mirror(mirror::Mirror),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { directory: PathBuf },
    #[command(name = valise_indexer::VERIFY_COMMAND, hide = true)]
    VerifyIndex { directory: PathBuf },
    #[command(name = worker::COMMAND, hide = true)]
    Worker(WorkerSettings),
    #[command(name = worker::CONFINE_COMMAND, hide = true)]
    Confine(worker::Confinement),
}

pub fn run() -> anyhow::Result<ExitCode> {
    let command = arguments()?.command;
    match &command {
        Command::Serve(serve) => serve.log.start(),
        _ => LogSettings::default().start(),
    }
    match command {
        Command::Serve(serve) => serve.run()?,
        Command::User(users) => users.run()?,
        Command::Group(groups) => groups.run()?,
        Command::Token(tokens) => tokens.run()?,
        Command::Space(spaces) => spaces.run()?,
        Command::Share(share) => share.run()?,
        Command::Link(links) => links.run()?,
        Command::Metadata(metadata) => return metadata.run(),
        Command::Erase(erase) => erase.run()?,
        Command::Audit(audit) => audit.run()?,
        Command::Usage(usage) => usage.run()?,
        Command::History(history) => history.run()?,
        Command::Restore(restore) => restore.run()?,
        Command::Import(import) => return import.run(),
        Command::Export(export) => return export.run(),
        Command::Status(status) => return status.run(),
        Command::Query(query) => query.run()?,
        Command::Lint(lint) => return lint.run(),
        Command::Codegen(codegen) => codegen.run()?,
        Command::Extract(extract) => return extract.run(),
        Command::Sponge(sponge) => sponge.run()?,
        Command::Crawl(crawls) => return crawls.run(),
        Command::Source(sources) => sources.run()?,
        Command::Extractors(extractors) => extractors.run()?,
        Command::Confine(confinement) => confinement.enter()?,
        Command::Reindex(reindex) => reindex.run()?,
        Command::Backup(backup) => return backup.run(),
        Command::RestoreBackup(restore) => return restore.run(),
        Command::Check(check) => return check.run(),
        Command::Migrate(migrate) => return migrate.run(),
        Command::Mirror(mirror) => mirror.run()?,
        Command::Completions { shell } => print_completions(shell)?,
        Command::Man { directory } => {
            std::fs::create_dir_all(&directory)?;
            clap_mangen::generate_to(shown_commands(), directory)?;
        }
        Command::VerifyIndex { directory } => valise_indexer::verify_in_process(&directory)?,
        Command::Worker(settings) => worker::serve_tasks(&settings)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the command line without the subcommands that only Valise itself runs.
fn shown_commands() -> clap::Command {
    let all = Arguments::command();
    let shown = all
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    (clap::Command::new("valise").version(env!("CARGO_PKG_VERSION")))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .args(all.get_arguments())
        .subcommands(shown)
}

fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut shown_commands(), "valise", &mut script);
    io::stdout().write_all(&script)
}

fn config(path: &str) -> Result<Config, String> {
    Config::read(Path::new(path)).map_err(|error| format!("{error:#}"))
}

/// Parses the arguments. A flag overrides an environment variable, which overrides the config file.
fn arguments() -> anyhow::Result<Arguments> {
    let mut lenient = Arguments::command().ignore_errors(true);
    let early = lenient.clone().try_get_matches().unwrap_or_default();
    if let Ok(Some(config)) = early.try_get_one::<Config>("config") {
        let serve = lenient.find_subcommand_mut("serve").context("no serve")?;
        for (name, value) in config.variables(serve).context("in the config file")? {
            if env::var_os(&name).is_none() {
                // SAFETY: no other thread has been started yet.
                unsafe { env::set_var(name, value) };
            }
        }
    }
    Ok(Arguments::parse())
}

/// Returns the `file:` IRI and the name of a local file.
fn file_iri(file: &Path) -> anyhow::Result<(NamedNode, String)> {
    ensure!(file.metadata()?.is_file(), "it is not a file");
    let path = std::path::absolute(file)?;
    let mut names: Vec<_> = path
        .iter()
        .skip(1)
        .map(|name| name.to_string_lossy())
        .collect();
    let iri = NamedNode::new_unchecked(format!("file://{}", address::encode_path(&names)));
    Ok((iri, names.pop().context("it has no name")?.into_owned()))
}

/// Creates a progress bar, which is shown only on a terminal.
fn progress_bar(label: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}");
    let bar = ProgressBar::new(total).with_style(style.expect("the template is sound"));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar.with_message(label)
}

/// Prints lines that may hold users' text.
fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    Ok(lines
        .into_iter()
        .try_for_each(|line| writeln!(out, "{}", escape_controls(line.as_ref())))?)
}

/// Prints a line of cells, separated by tabs.
fn print_row(cells: &[&str]) -> io::Result<()> {
    writeln!(
        io::stdout(),
        "{}",
        Vec::from_iter(cells.iter().map(|cell| escape_controls(cell))).join("\t")
    )
}

fn timestamp(seconds: i64) -> String {
    jiff::Timestamp::from_second(seconds)
        .unwrap_or_default()
        .to_string()
}

/// Escapes control characters, so that untrusted text cannot break a line or control the terminal.
fn escape_controls(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    text.chars().map(escape).collect()
}
