//! The Sponger stores web resources as files, which the indexer then reads like any others.

mod caching;
mod contexts;
mod links;
mod naming;
mod refresh;
mod request;
mod resolvers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use url::Url;
use valise_drive::{Caller, Drive, DrivePath, Location, Resource, WriteAction};
use valise_indexer::Indexer;
use valise_ingest::address::{self, BaseUrl};
use valise_ingest::sink;
use valise_rdf::outcome::Status;

pub use contexts::context_fetcher;
pub use refresh::StoredCopy;
pub use request::{FetchMethod, SpongeRequest, TargetGraph, headers};
pub use resolvers::Resolvers;

use crate::fetch::{self, FetchError, FetchErrorKind, FetchSettings, Fetcher, Result};
use refresh::RefreshJob;

/// How long to wait for a load when the request has no deadline.
const DEFAULT_LOAD_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Sponger {
    pub drive: Arc<Drive>,
    pub indexer: Arc<Indexer>,
    pub base: BaseUrl,
    pub fetcher: Fetcher,
    resolvers: Resolvers,
}

/// A fetched document that is ready to be queried.
pub struct Sponged {
    /// The document's own file, followed by the files of the RDF that it links to.
    pub files: Vec<Resource>,
    pub triples: u64,
    pub warnings: Vec<String>,
    /// The reason why the refresh failed, if this is an old copy.
    pub error: Option<String>,
}

impl Sponger {
    pub fn new(
        drive: Arc<Drive>,
        indexer: Arc<Indexer>,
        base: BaseUrl,
        settings: FetchSettings,
        resolvers: Resolvers,
    ) -> Self {
        Self {
            resolvers,
            fetcher: Fetcher::new(settings),
            drive,
            indexer,
            base,
        }
    }

    /// Returns the IRI in its recorded form, and the URL to fetch it from.
    pub fn locate(&self, iri: &str) -> Result<(String, Url)> {
        let document = iri.split('#').next().unwrap_or_default();
        Ok(match self.resolvers.resolve(document) {
            Some(url) if oxiri::Iri::parse(document).is_ok() => {
                (document.to_owned(), fetch::web_url(&url)?)
            }
            _ => {
                let url = fetch::web_url(document)?;
                (address::as_iri(&fetch::without_password(url.clone())), url)
            }
        })
    }

    /// Returns the graph name for an IRI: the IRI without its fragment, or its recorded form if it
    /// contains credentials or is not a valid IRI.
    pub fn graph_name(&self, iri: &str) -> Result<String> {
        let (recorded, document) = (
            self.locate(iri)?.0,
            iri.split('#').next().unwrap_or_default(),
        );
        let is_plain = |iri: oxiri::Iri<&str>| {
            iri.authority()
                .is_none_or(|authority| !authority.contains('@'))
        };
        Ok(match oxiri::Iri::parse(document).is_ok_and(is_plain) {
            true => document.to_owned(),
            false => recorded,
        })
    }

    /// Fetches a document and the RDF that it links to into the caller's `Sponged/`, and waits for
    /// them to load.
    pub fn sponge(&self, caller: &Caller, request: &SpongeRequest<'_>) -> Result<Sponged> {
        let folder = sponged_folder(caller)?;
        let job = RefreshJob::new(self, caller, &folder, request)?;
        let copy = job.run()?;
        let mut sponged = Sponged {
            files: Vec::new(),
            triples: 0,
            warnings: Vec::new(),
            error: copy.record.error.clone(),
        };
        let of_link = |link: &str| {
            let origin = |iri| Url::parse(iri).ok().map(|url| url.origin());
            let mut linked = request.clone();
            if origin(link) != origin(&request.iri) {
                linked.headers.clear();
            }
            linked.graph =
                TargetGraph::Part(request.graph.name().unwrap_or(&request.iri).to_owned());
            (linked.iri, linked.verb) = (link.to_owned(), FetchMethod::Get);
            linked
        };
        let linked_before = job.old.iter().flat_map(|old| &old.record.linked);
        for gone in linked_before.filter(|link| !copy.record.linked.contains(link)) {
            if let Some(old) = RefreshJob::new(self, caller, &folder, &of_link(gone))?.old {
                self.drive
                    .delete(WriteAction::plain(caller), &old.file.path)?;
            }
        }
        self.await_load(&copy, request, &mut sponged)?;
        for link in &copy.record.linked {
            let linked = self.fetch_into(caller, &folder, &of_link(link));
            if let Err(error) =
                linked.and_then(|copy| self.await_load(&copy, request, &mut sponged))
            {
                sponged.warnings.push(error.message);
            }
        }
        Ok(sponged)
    }

    /// Fetches one document into `folder`, without waiting for it to load.
    pub fn fetch_into(
        &self,
        caller: &Caller,
        folder: &Location,
        request: &SpongeRequest<'_>,
    ) -> Result<StoredCopy> {
        RefreshJob::new(self, caller, folder, request)?.run()
    }

    pub fn has_copy(&self, caller: &Caller, request: &SpongeRequest<'_>) -> bool {
        let folder = sponged_folder(caller);
        folder.is_ok_and(|folder| {
            RefreshJob::new(self, caller, &folder, request).is_ok_and(|job| job.old.is_some())
        })
    }

    fn await_load(
        &self,
        StoredCopy { file, record }: &StoredCopy,
        request: &SpongeRequest<'_>,
        sponged: &mut Sponged,
    ) -> Result<()> {
        let (iri, now) = (&record.requested, Instant::now());
        let wait = (request.deadline).map_or(DEFAULT_LOAD_TIMEOUT, |deadline| {
            deadline.saturating_duration_since(now)
        });
        let outcome = self.indexer.await_load(file.id, file.position, wait)?;
        sponged.triples += outcome.as_ref().map_or(0, |(_, triples)| *triples);
        let remark = match outcome
            .map(|(outcome, _)| (outcome.status, outcome.message, outcome.media_type))
        {
            None => Some("is still loading".to_owned()),
            Some((Status::Failed, cause, _)) => {
                let message = format!("<{iri}> was fetched, but {}", cause.unwrap_or_default());
                return Err(FetchError::new(FetchErrorKind::Remote, message));
            }
            Some((Status::Partial | Status::Unsupported, Some(cause), _)) => {
                Some(format!("was not read completely: {cause}"))
            }
            Some((Status::Unsupported, None, media_type)) => {
                Some(format!("is {media_type}, which no extractor reads"))
            }
            Some(_) => None,
        };
        (sponged.warnings).extend(remark.map(|remark| format!("<{iri}> {remark}")));
        sponged.warnings.extend(record.error.as_ref().map(|error| {
            let time = jiff::Timestamp::from_second(record.fetched).unwrap_or_default();
            format!("the copy of {time} is used: {error}")
        }));
        sponged.files.push(file.clone());
        Ok(())
    }
}

fn sponged_folder(caller: &Caller) -> Result<Location> {
    let user = caller.name().ok_or_else(FetchError::not_signed_in)?;
    let folder = DrivePath::home_of(user)?.child(sink::SPONGED)?;
    match caller.reaches(&folder.path) && !caller.bounds().read_only {
        true => Ok(folder),
        false => Err(FetchError::forbidden(format!(
            "fetching stores a copy in {}/, where this token cannot write",
            folder.path
        ))),
    }
}

/// Removes the credentials from an IRI.
fn redacted(iri: &str) -> String {
    match Url::parse(iri) {
        Ok(url) if url.has_host() => fetch::without_password(url).into(),
        _ => iri.to_owned(),
    }
}
