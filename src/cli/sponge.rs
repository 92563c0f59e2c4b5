//! `valise sponge` fetches a URL and prints its triples, without a server.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use anyhow::Context;
use clap::Args;
use valise_drive::{Caller, Drive, Password};
use valise_indexer::{DEFAULT_WAIT, IndexLock, Indexer, ReadExtent, Scope, WaitPolicy};
use valise_ingest::address::{BaseUrl, GraphName};
use valise_ingest::hooks::IngestHooks;
use valise_outbound::fetch::FetchSettings;
use valise_outbound::sponger::{self, SpongeRequest, Sponger, TargetGraph};
use valise_query::Dataset;
use valise_rdf::vocab;
use valise_rdf::xml;
use valise_store::quads::Overlay;

use super::escape_controls;
use super::extract::Format;
use super::settings::ExtractionSettings;

const USER: &str = "sponger";

#[derive(Args)]
pub struct Sponge {
    /// A URL, or an IRI that has a resolver
    url: String,
    /// The syntax to print
    #[arg(
        long,
        visible_alias = "output-format",
        value_enum,
        default_value = "turtle"
    )]
    format: Format,
    /// A header to send
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    #[command(flatten)]
    fetching: FetchSettings,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Sponge {
    /// Runs on a temporary drive, so that the result is exactly what a server would produce.
    pub fn run(self) -> anyhow::Result<()> {
        let directory = tempfile::tempdir()?;
        let printed = self.run_in(directory.path());
        // Otherwise the indexer would log errors when its folder is removed.
        valise_system::logging::silence();
        printed
    }

    fn run_in(self, directory: &std::path::Path) -> anyhow::Result<()> {
        let drive = Arc::new(Drive::open(
            directory,
            valise_drive::Storage::default(),
            &IngestHooks,
        )?);
        drive.add_user(
            USER,
            false,
            &Password::new(USER, &valise_drive::random_secret()?)?,
        )?;
        let base: BaseUrl = "http://valise.invalid"
            .parse()
            .map_err(anyhow::Error::msg)?;
        let lock = IndexLock::take(directory)?.context("the folder is in use")?;
        let indexer = Indexer::start(
            lock,
            Arc::clone(&drive),
            base.clone(),
            self.workers.extraction(),
            Some(sponger::context_fetcher(&self.fetching)),
        )?;
        let (sponger, caller) = (
            Sponger::new(
                drive,
                indexer,
                base,
                self.fetching,
                self.workers.resolvers(),
            ),
            Caller::operator(USER),
        );

        let request = SpongeRequest {
            headers: sponger::headers(self.header.iter().map(String::as_str))?,
            ..SpongeRequest::new(
                &self.url,
                TargetGraph::Whole(sponger.graph_name(&self.url)?),
            )
        };
        let sponged = sponger.sponge(&caller, &request)?;
        for warning in &sponged.warnings {
            eprintln!("valise: {}", escape_controls(warning));
        }
        let names = Vec::from_iter(
            sponged
                .files
                .into_iter()
                .map(|file| GraphName::Resource(file.path)),
        );
        let view = sponger.indexer.view(
            &Scope::new(&caller, &names, ReadExtent::Named),
            WaitPolicy::for_recent(DEFAULT_WAIT),
        )?;
        let (overlay, graphs) = (
            Overlay::new(&view.snapshot),
            roaring::MultiOps::union(&view.named),
        );
        let dataset = Dataset::new(
            &overlay,
            graphs.into(),
            roaring::RoaringBitmap::new().into(),
        );
        let mut output =
            vocab::serializer(self.format.into()).for_writer(BufWriter::new(io::stdout().lock()));
        valise_query::for_each_quad(dataset, false, |quad| {
            xml::check_writable(&quad, self.format.into())?;
            anyhow::Ok(output.serialize_quad(&quad)?)
        })?;
        Ok(output.finish()?.flush()?)
    }
}
