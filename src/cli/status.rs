//! `valise status` lists the indexing status of files, from the data directory or a server.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use valise_drive::DriveError;
use valise_indexer::StatusProbe;
use valise_ingest::address;
use valise_rdf::outcome::Status as FileStatus;

use super::place::{self, PathArgs};
use super::remote::{Credentials, DavResource, Remote};
use super::settings::{DataSettings, ExtractionSettings};
use super::status_report::{StatusCounts, StatusLine};

const PROPERTIES: &str = "<status xmlns='urn:valise:'/><triples xmlns='urn:valise:'/>\
                          <progress xmlns='urn:valise:'/><message xmlns='urn:valise:'/>\
                          <scratch xmlns='urn:valise:'/><validation xmlns='urn:valise:'/>";
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Status {
    /// A file or a folder: its path on the drive, or its URL on a server
    #[arg(default_value = "/DAV/")]
    path: String,
    /// Wait until nothing is pending
    #[arg(long)]
    wait: bool,
    /// List only what is pending, partial or failed, or does not satisfy its shapes
    #[arg(long)]
    problems: bool,
    /// Ask this server instead of reading the data directory
    #[arg(long, env = "VALISE_SERVER", value_name = "URL")]
    server: Option<String>,
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    data: DataSettings,
    #[command(flatten)]
    workers: ExtractionSettings,
}

struct StatusPrinter {
    only_problems: bool,
    has_invalid_files: bool,
    status_counts: StatusCounts,
}

impl Status {
    /// Prints the status of each file, and exits with an error if any file failed.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut printer = StatusPrinter {
            only_problems: self.problems,
            has_invalid_files: false,
            status_counts: StatusCounts::default(),
        };
        let url = match (&self.server, address::split_url(&self.path)) {
            (_, Some(_)) => Some(self.path.clone()),
            (Some(server), None) => {
                let names = self.path.split('/').filter(|name| !name.is_empty());
                Some(server.trim_end_matches('/').to_owned() + &address::encode_path(names))
            }
            (None, None) => None,
        };
        match url {
            Some(url) => {
                let (remote, path) = Remote::connect(&url, self.credentials)?;
                printer.read_remote(&remote, path, self.wait)?;
            }
            None => self.read_local(&mut printer)?,
        }
        writeln!(io::stdout(), "{}", printer.status_counts)?;
        Ok(
            match printer.has_invalid_files || printer.status_counts.has(FileStatus::Failed) {
                true => ExitCode::FAILURE,
                false => ExitCode::SUCCESS,
            },
        )
    }

    fn read_local(self, printer: &mut StatusPrinter) -> anyhow::Result<()> {
        let location = place::location(&self.path).map_err(anyhow::Error::msg)?;
        let place = PathArgs {
            data: self.data,
            location,
        };
        let (drive, path) = (Arc::new(place.open_drive()?), place.path());
        let (top, beneath) =
            drive.read(|reader| Ok((reader.find(path)?, reader.descendants(path)?)))?;
        let top = top.with_context(|| DriveError::NotFound(path.clone()))?;
        let probe = StatusProbe::open(&drive, &place.data.data, self.workers.extraction())?;
        for id in [top].iter().chain(&beneath).map(|resource| resource.id) {
            let file_report = match self.wait {
                true => probe.await_outcome(id)?,
                false => probe.status(id)?,
            };
            file_report
                .map(|file| printer.add(&file.into()))
                .transpose()?;
        }
        Ok(())
    }
}

impl StatusPrinter {
    fn add(&mut self, status_line: &StatusLine) -> io::Result<()> {
        self.status_counts.add(&status_line.status, 1);
        self.has_invalid_files |= status_line.is_invalid();
        match self.only_problems && !status_line.needs_attention() {
            true => Ok(()),
            false => writeln!(io::stdout(), "{status_line}"),
        }
    }

    /// Lists the files on a server. It uses PROPFIND, which reads only each file's own description,
    /// whereas a query would accept statements from any file.
    fn read_remote(&mut self, remote: &Remote, path: &str, wait: bool) -> anyhow::Result<()> {
        let listing = loop {
            match remote.list(path, Some(PROPERTIES), "wait=2, handling=lenient")? {
                listing if wait && listing.pending > 0 => thread::sleep(POLL_INTERVAL),
                listing => break listing,
            }
        };
        let mut unlisted = listing.pending;
        for listed in [&listing.own].into_iter().chain(&listing.members) {
            if !listed.is_folder() {
                let status_line = status_line(listed);
                unlisted = unlisted
                    .saturating_sub((status_line.status == FileStatus::Pending.as_str()).into());
                self.add(&status_line)?;
            }
        }
        // The remaining pending files still show the status of their previous content.
        self.status_counts
            .add(FileStatus::Pending.as_str(), unlisted);
        let mut folders = listing.members.iter().filter(|member| member.is_folder());
        folders.try_for_each(|folder| self.read_remote(remote, &folder.path(), wait))
    }
}

fn status_line(listed: &DavResource) -> StatusLine {
    let number = |name| listed.text(name)?.parse().ok();
    let path = format!("/{}", listed.names.join("/"));
    if listed.text("scratch").as_deref() == Some("true") {
        return StatusLine::for_scratch_file(path);
    }
    StatusLine {
        path,
        status: listed
            .text("status")
            .unwrap_or(FileStatus::Pending.as_str().to_owned()),
        triples: number("triples"),
        progress: number("progress"),
        message: listed.text("message"),
        validation: listed.text("validation"),
    }
}
