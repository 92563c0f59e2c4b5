//! `valise serve` wires the parts together and runs the server.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, anyhow};
use clap::Args;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use valise_drive::{Drive, DriveError, Password, Policy};
use valise_http::exchange::{DavSettings, QuerySettings, ServerState};
use valise_http::server::{ConnectionSettings, Listener};
use valise_indexer::{IndexLock, Indexer};
use valise_ingest::address::BaseUrl;
use valise_outbound::crawler;
use valise_outbound::fetch::FetchSettings;
use valise_outbound::openid::OpenIdSettings;
use valise_outbound::sources;
use valise_outbound::sponger::{self, Sponger};
use valise_system::logging::LogSettings;
use valise_system::seconds::seconds;

use super::maintenance;
use super::settings::{DataSettings, ExtractionSettings, RetentionSettings};

const ADMIN_PASSWORD: &str = "VALISE_ADMIN_PASSWORD";
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    data: DataSettings,
    /// The address to listen on
    #[arg(
        long,
        env = "VALISE_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:8890"
    )]
    listen: String,
    /// The URL that clients use for the server, and the prefix of every graph name
    /// [default: http://localhost:<port>]
    #[arg(long, env = "VALISE_BASE_URL", value_name = "URL")]
    base_url: Option<BaseUrl>,
    #[command(flatten)]
    connections: ConnectionSettings,
    #[command(flatten)]
    retention: RetentionSettings,
    #[command(flatten)]
    dav: DavSettings,
    #[command(flatten)]
    query: QuerySettings,
    #[command(flatten)]
    fetching: FetchSettings,
    #[command(flatten)]
    openid: OpenIdSettings,
    /// How long crawls wait between two requests to one site
    #[arg(long, env = "VALISE_CRAWL_DELAY", value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    crawl_delay: Duration,
    #[command(flatten)]
    workers: ExtractionSettings,
    #[command(flatten)]
    pub log: LogSettings,
}

impl Serve {
    pub fn run(mut self) -> anyhow::Result<()> {
        let mut listener = Listener::new(&self.connections, raise_open_file_limit())?;
        let is_new = !until_available(|| self.data.has_drive())?;
        // Opening the drive may write to the catalog's file.
        let [index, catalog] = [valise_drive::INDEX_FOLDER, valise_drive::CATALOG]
            .map(|name| self.data.data.join(name));
        let is_as_stopped = valise_indexer::is_as_stopped(&index, &catalog);
        let drive = Arc::new(until_available(|| self.data.open_or_create_drive())?);
        let created = is_new.then(|| format!("Created a new drive in {}\n", self.data.place()));
        let directory = &self.data.data;
        let in_use = || {
            anyhow!(
                "another Valise is using the data directory {}",
                directory.display()
            )
        };
        let lock = IndexLock::take(directory)?.ok_or_else(in_use)?;
        if !is_as_stopped {
            drive.verify_catalog_quickly()?;
        }
        if drive.is_multi_node() {
            self.data.mark_external_catalog()?;
            listener.share_nonces(&drive)?;
            drive.listen(true)?;
            if self.base_url.is_none() {
                tracing::warn!("--base-url is not set; all nodes must be given the same one");
            }
        }
        let socket = TcpListener::bind(&self.listen)
            .inspect_err(|_| eprint!("{}", created.as_deref().unwrap_or_default()))
            .with_context(|| format!("cannot listen on {} (see --listen)", self.listen))?;
        let (scheme, address) = (listener.scheme(), socket.local_addr()?);
        let base = self
            .base_url
            .map_or_else(|| default_base(scheme, address), Ok)?;
        let changes = (self.retention.changes_days).unwrap_or(self.retention.history_days);
        drive.set_policy(&Policy {
            scratch: self.retention.scratch,
            history_seconds: self.retention.history_days.as_secs().cast_signed(),
            changes_seconds: changes.as_secs().cast_signed(),
            audit_seconds: self.retention.audit_days.as_secs().cast_signed(),
            digest: self.connections.digest,
        })?;
        (self.fetching.fetch_contact).get_or_insert_with(|| base.to_string());

        let indexer = Indexer::start(
            lock,
            Arc::clone(&drive),
            base.clone(),
            self.workers.extraction(),
            Some(sponger::context_fetcher(&self.fetching)),
        )
        .context("cannot open the index")?;
        let welcome = first_run(&drive, &base)?.unwrap_or_default();
        maintenance::spawn_generation_updates(Arc::clone(&drive));
        maintenance::spawn_journal_flushes(Arc::clone(&drive));
        maintenance::spawn_cleanup(
            Arc::clone(&drive),
            Arc::clone(&indexer),
            self.retention.blob_grace,
        );
        maintenance::spawn_fixity_checks(
            Arc::clone(&drive),
            self.retention.check_days,
            self.retention.check_rate.get() as u64,
        );
        let sponger = Sponger::new(
            Arc::clone(&drive),
            Arc::clone(&indexer),
            base.clone(),
            self.fetching,
            self.workers.resolvers(),
        );
        let sponger = Arc::new(sponger);
        crawler::start(Arc::clone(&sponger), self.crawl_delay);
        sources::start(Arc::clone(&drive), Arc::clone(&indexer), base.clone());
        let state = ServerState {
            drive: Arc::clone(&drive),
            indexer: Arc::clone(&indexer),
            sponger,
            base,
            dav: self.dav,
            query: self.query,
            openid: self.openid,
        };
        let created = created.unwrap_or_default();
        let announcement = format!("listening on {scheme}://{address}\n{created}{welcome}");
        listener.serve(socket, state, || {
            io::stdout().write_all(announcement.as_bytes())
        })?;
        // This covers the last writes. An error here must not fail the shutdown.
        if !drive.is_multi_node() {
            let _ = drive.advance_generation();
        }
        indexer.stop();
        Ok(())
    }
}

fn default_base(scheme: &str, address: SocketAddr) -> anyhow::Result<BaseUrl> {
    format!("{scheme}://localhost:{}", address.port())
        .parse()
        .map_err(anyhow::Error::msg)
}

/// Repeats `attempt` while the database or the bucket is unavailable, since at boot they may start
/// after this server.
fn until_available<T>(attempt: impl Fn() -> anyhow::Result<T>) -> anyhow::Result<T> {
    let mut delay = FIRST_RETRY_DELAY;
    loop {
        match attempt() {
            Err(error) if matches!(error.downcast_ref(), Some(DriveError::Unavailable(..))) => {
                tracing::warn!("{error:#}; trying again in {} s", delay.as_secs());
                thread::sleep(delay);
                delay = MAX_RETRY_DELAY.min(2 * delay);
            }
            outcome => return outcome,
        }
    }
}

/// Returns the limit that then applies, if there is one.
fn raise_open_file_limit() -> Option<u64> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If the limit cannot be raised, the default still works.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    );
    getrlimit(Resource::Nofile).current
}

/// Creates `admin` on a drive that never had users, and returns the welcome message.
fn first_run(drive: &Drive, base: &BaseUrl) -> anyhow::Result<Option<String>> {
    if drive.read(|reader| reader.has_ever_had_users())? {
        return Ok(None);
    }
    let given = env::var(ADMIN_PASSWORD)
        .ok()
        .filter(|password| !password.is_empty());
    let password = given.clone().map_or_else(valise_drive::random_secret, Ok)?;
    if let Err(error) = drive.add_user("admin", true, &Password::new("admin", &password)?) {
        // Another node may have created the user first.
        return match drive.read(|reader| reader.has_ever_had_users())? {
            true => Ok(None),
            false => Err(error.into()),
        };
    }
    let (password_note, credentials) = match given {
        Some(_) => (
            format!("from {ADMIN_PASSWORD}"),
            format!("\"admin:${ADMIN_PASSWORD}\""),
        ),
        None => (
            format!("{password}, which is shown only this once"),
            format!("admin:{password}"),
        ),
    };
    Ok(Some(format!(
        "\nCreated the user admin, with the password {password_note}.\n\
         Upload a file, then query it:\n\n\
         curl -u {credentials} -X PUT --data-binary '<#hello> <http://purl.org/dc/elements/1.1/title> \"Hello, Valise\" .' {base}/DAV/home/admin/rdf_sink/hello.ttl\n\
         curl -u {credentials} -H 'Accept: text/csv' --data-urlencode 'query=SELECT * {{ GRAPH ?file {{ ?thing dc:title ?title }} }}' {base}/sparql\n"
    )))
}
