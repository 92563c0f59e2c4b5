//! `valise source` manages the live databases that are copied into sinks.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use valise_drive::{Location, PostgresUrl};
use valise_outbound::sources::{self, Runner, Source};
use valise_system::seconds;

use super::settings::{DataSettings, ExtractionSettings};
use super::{escape_controls, place};

#[derive(Args)]
pub struct Sources {
    #[command(flatten)]
    data: DataSettings,
    #[command(flatten)]
    workers: ExtractionSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Copy a PostgreSQL database into a new file in a sink, and have the server keep it in step
    Add {
        name: String,
        /// postgres://USER:PASSWORD@HOST/DATABASE
        url: String,
        /// The file, such as /DAV/home/demo/rdf_sink/shop.sqlite
        #[arg(value_name = "DAV_PATH", value_parser = place::location)]
        location: Location,
        /// The tables and views to copy [default: all tables]
        #[arg(long, value_name = "LIST", value_delimiter = ',', num_args = 1..)]
        tables: Vec<String>,
        /// How often to copy it, such as 15m or 1d
        #[arg(long, value_name = "TIME", default_value = "1h", value_parser = seconds::with_unit)]
        every: Duration,
    },
    /// List the sources: name, database, file, seconds between runs, and the last run
    List,
    /// Copy a source now
    Run { name: String },
    /// Stop copying a source; its file stays
    Remove { name: String },
}

impl Sources {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, mut out) = (&self.data.open_drive()?, io::stdout());
        let (workers, base) = (
            &self.workers.extraction().workers(),
            &valise_indexer::last_base_url(&self.data.data),
        );
        let runner = Runner {
            drive,
            workers,
            base,
        };
        match self.command {
            Command::Add {
                name,
                url,
                location,
                tables,
                every,
            } => {
                ensure!(
                    !name.is_empty()
                        && name
                            .chars()
                            .all(|c| c.is_alphanumeric() || "-_.".contains(c)),
                    "a source's name may have letters, digits, hyphens, underscores and points"
                );
                // The argument parser would repeat a wrong URL, with its password.
                url.parse::<PostgresUrl>()
                    .map_err(|cause| anyhow!("cannot use the URL: {cause}"))?;
                sources::syntax_for(&location.path)?;
                let next_run = Timestamp::now()
                    .as_second()
                    .saturating_add_unsigned(every.as_secs());
                let source = Source {
                    name,
                    url,
                    path: location.path,
                    tables,
                    seconds: every.as_secs(),
                    next_run,
                };
                sources::add(drive, &source)?;
                let line = runner.run(&source).or_else(|error| {
                    sources::remove(drive, &source.name)?;
                    Err(error.context("the source was not added"))
                })?;
                let file = drive.read(|reader| reader.find(&source.path))?;
                let readers = file
                    .map(|file| file.describe_readers(&place::operator_for(&file.path)))
                    .unwrap_or_default();
                writeln!(out, "{}: {line}; readable by {readers}", source.path)?;
            }
            Command::Run { name } => {
                let source = drive.read(|reader| sources::find(reader, &name))?;
                writeln!(out, "{}: {}", source.path, runner.run(&source)?)?;
            }
            Command::Remove { name } => sources::remove(drive, &name)?,
            Command::List => {
                for source in drive.read(sources::list)? {
                    let mut fields = vec![
                        source.name.clone(),
                        source.database(),
                        source.path.to_string(),
                        source.seconds.to_string(),
                    ];
                    if let Some(run) = drive
                        .read(|reader| sources::runs(reader, &source.name))?
                        .into_iter()
                        .next()
                    {
                        fields.extend([
                            Timestamp::from_second(run.started)?.to_string(),
                            run.state().to_owned(),
                            run.message,
                        ]);
                    }
                    writeln!(
                        out,
                        "{}",
                        Vec::from_iter(fields.iter().map(|field| escape_controls(field)))
                            .join("\t")
                    )?;
                }
            }
        }
        Ok(())
    }
}
