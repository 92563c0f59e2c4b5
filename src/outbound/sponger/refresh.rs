//! Fetches or revalidates the stored copy of one document.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;
use valise_drive::{
    Caller, DriveError, Edit, Location, NewBlob, NewContent, NewFile, Resource, Rewrite,
    WriteAction,
};
use valise_indexer::NewUpload;
use valise_ingest::address;
use valise_ingest::registry::{Registry, Secrets};
use valise_ingest::sink::{self, FetchRecord, SinkProperty, Syntax};
use valise_ingest::worker::{self, LinkSearch};
use valise_rdf::outcome::Status;

use super::naming::StoredFormat;
use super::request::{FetchMethod, SpongeRequest, TargetGraph};
use super::{Sponger, caching, links};
use crate::fetch::{self, FetchError, FetchErrorKind, FetchRequest, FetchResponse, Result};

/// The maximum number of RDF links, and of transformations, taken from one page.
const MAX_LINKED: usize = 8;

/// A fetched file, with the record of how it was fetched.
#[derive(Clone)]
pub struct StoredCopy {
    pub file: Resource,
    pub record: FetchRecord,
}

pub struct RefreshJob<'a> {
    sponger: &'a Sponger,
    caller: &'a Caller,
    folder: &'a Location,
    request: &'a SpongeRequest<'a>,
    /// The requested IRI, without credentials or fragment.
    requested: String,
    fetch_request: FetchRequest<'a>,
    /// The API keys of the registry entry that rewrote the request, if any.
    keys: Option<Secrets>,
    file_stem: String,
    pub old: Option<StoredCopy>,
}

impl<'a> RefreshJob<'a> {
    pub fn new(
        sponger: &'a Sponger,
        caller: &'a Caller,
        folder: &'a Location,
        request: &'a SpongeRequest<'a>,
    ) -> Result<Self> {
        let (requested, url) = sponger.locate(&request.iri)?;
        if let Some(Err(error)) = request.graph.name().map(oxiri::Iri::parse) {
            return Err(FetchError::invalid(format!(
                "a graph's name must be an IRI: {error}"
            )));
        } else if sponger.base.is_reserved(&requested) {
            return Err(FetchError::invalid(format!(
                "<{requested}> is on this server, and is not fetched"
            )));
        }
        let mut fetch_request = FetchRequest {
            subject: requested.clone(),
            proxy: request.proxy.as_ref(),
            deadline: request.deadline,
            hook: request.hook,
            ..FetchRequest::get(url, request.accept)
        };
        fetch_request.headers.extend(request.headers.clone());
        let keys = rewrite(&sponger.indexer.registry(), &mut fetch_request)?;
        let file_stem = match &request.graph {
            TargetGraph::Unstated => sink::file_stem(&requested, &requested),
            TargetGraph::Whole(name) => sink::file_stem(&super::redacted(name), name),
            TargetGraph::Part(name) => sink::file_stem(&requested, &format!("{name} {requested}")),
        };
        let mut job = Self {
            sponger,
            caller,
            folder,
            request,
            requested,
            fetch_request,
            keys,
            file_stem,
            old: None,
        };
        job.old = job.find()?;
        Ok(job)
    }

    /// Returns an up-to-date copy. If the remote site fails, the old copy is kept, with the error
    /// in its record.
    pub fn run(&self) -> Result<StoredCopy> {
        if let Some(old) = self.old.as_ref().filter(|old| self.is_fresh(old)) {
            return Ok(old.clone());
        }
        let mut error = match self.refresh() {
            Ok(copy) => return Ok(copy),
            Err(error) => error,
        };
        self.hide_keys(&mut error.message);
        match self.old.clone().filter(|_| error.is_remote()) {
            Some(StoredCopy { file, mut record }) => {
                record.error = Some(error.message);
                self.annotate(file, record)
            }
            None => Err(error),
        }
    }

    fn find(&self) -> Result<Option<StoredCopy>> {
        let file_stem = self.folder.path.child(&self.file_stem)?.path;
        let found = self
            .sponger
            .drive
            .read(|reader| sink::fetched_file(reader, &file_stem))?;
        let readable = found.filter(|(file, _)| file.readable_by(self.caller));
        Ok(readable.map(|(file, record)| StoredCopy { file, record }))
    }

    /// Returns whether the copy came from an equivalent request, so that its age and validators
    /// apply.
    fn matches_request(&self, StoredCopy { file, record }: &StoredCopy) -> bool {
        let has_method = match self.request.verb {
            FetchMethod::Get => record.method == "GET",
            FetchMethod::Mget => record.method == "MGET",
            FetchMethod::MgetThenGet => true,
        };
        has_method
            && self.request.headers.is_empty()
            && record.blob.as_ref()
                == file
                    .content
                    .as_ref()
                    .and_then(|content| Some(&content.if_written()?.blob))
    }

    fn is_fresh(&self, old: &StoredCopy) -> bool {
        let (request, record) = (self.request, &old.record);
        let max_age = request.refresh.map_or(u64::MAX, |age| age.as_secs());
        let until = (record.expires).min(record.fetched.saturating_add_unsigned(max_age));
        // A graph that was fetched from another URL still counts, unless the request names a source
        // URL.
        let names_no_place = request.graph.name() == Some(&request.iri);
        !request.replaces
            && self.matches_request(old)
            && (names_no_place || record.requested == self.requested)
            && (record.error.is_none() && record.is_unread == request.is_unread)
            && jiff::Timestamp::now().as_second() < until
    }

    fn refresh(&self) -> Result<StoredCopy> {
        let same =
            |old: &&StoredCopy| self.matches_request(old) && old.record.requested == self.requested;
        let known = self.old.as_ref().filter(same);
        let (response, method) = self.send(known.map(|old| &old.record))?;
        if let Some(StoredCopy { file, record }) = known
            && response.status == StatusCode::NOT_MODIFIED
        {
            let mut record = record.clone();
            caching::renew(&mut record, &response.headers);
            (record.error, record.is_unread) = (None, self.request.is_unread);
            return self.annotate(file.clone(), record);
        }
        let response = response.error_for_status()?;
        let mut record = self.record_of(&response, &method);
        let served = response.header(CONTENT_TYPE).map(str::to_owned);
        let name = response
            .url
            .path()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        let mut linked = links::to_rdf(&response);
        let mut upload = self.sponger.drive.begin_upload()?;
        response.copy_to(&mut upload)?;
        let blob = upload.finish()?;
        record.blob = Some(blob.id.clone());
        let StoredFormat {
            declared_type,
            extension,
        } = StoredFormat::of(blob.path(), &name, served.as_deref())?;
        let location = self
            .folder
            .path
            .child(&format!("{}{extension}", self.file_stem))?;
        let syntax = Syntax::of_file(&location.path, declared_type.as_deref(), blob.path());

        let is_unchanged = |old: &&StoredCopy| {
            let content = old.file.content.as_ref();
            content.is_some_and(|content| {
                content.blob == blob.id
                    && content.patches == 0
                    && content.declared_type == declared_type
            }) && old.record.blob == record.blob
                && old.record.source == record.source
        };
        if let Some(old) = self.old.as_ref().filter(is_unchanged) {
            record.linked.clone_from(&old.record.linked);
            record
                .transformations
                .clone_from(&old.record.transformations);
            return self.annotate(old.file.clone(), record);
        }
        let media_type = declared_type.clone().unwrap_or_default();
        if !syntax.is_some_and(Syntax::is_rdf) {
            if worker::has_links(&media_type) {
                // Errors in the page are reported when it is indexed.
                let search = LinkSearch::plain(media_type, syntax);
                let found = self.sponger.links(blob.path(), &record.source, search)?;
                let found = found.unwrap_or_default();
                linked.extend(found.to_rdf);
                record
                    .transformations
                    .extend(found.transformations.into_iter().take(MAX_LINKED));
            }
            record.linked = self.fetchable(linked);
        }
        let _spooled = match syntax.filter(|_| self.old.is_some() && !record.is_unread) {
            Some(syntax) => Some(self.check(&location, &blob, syntax, declared_type.as_deref())?),
            None => None,
        };
        let file = NewFile {
            blob,
            declared_type,
            edits: self.edits(&record),
        };
        self.store(location, file, record)
    }

    /// Sends the request, and returns the response with the method that produced it.
    fn send(&self, known: Option<&FetchRecord>) -> Result<(FetchResponse, Method)> {
        let send = |method: Method| {
            let mut fetch_request = self.fetch_request.clone();
            fetch_request.method = method.clone();
            fetch_request.conditions =
                known
                    .filter(|record| record.method == method.as_str())
                    .map(|record| {
                        let last = record
                            .redirected_to
                            .as_deref()
                            .and_then(|url| Url::parse(url).ok());
                        let first = || fetch::without_password(self.fetch_request.url.clone());
                        (last.unwrap_or_else(first), caching::conditions(record))
                    });
            if method != Method::GET
                && let Ok(iri) = super::redacted(&self.request.iri).parse()
            {
                fetch_request.headers.insert("uriqa-uri", iri);
            }
            Ok::<_, FetchError>((self.sponger.fetcher.fetch(fetch_request)?, method))
        };
        let mget = || send(Method::from_bytes(b"MGET").map_err(FetchError::internal)?);
        match self.request.verb {
            FetchMethod::Mget => mget(),
            FetchMethod::MgetThenGet if known.is_none_or(|record| record.method != "GET") => {
                match mget() {
                    Ok(answered) if is_a_description(&answered.0) => Ok(answered),
                    Err(error) if !matches!(error.kind, FetchErrorKind::Remote) => Err(error),
                    _ => send(Method::GET),
                }
            }
            _ => send(Method::GET),
        }
    }

    fn record_of(&self, response: &FetchResponse, method: &Method) -> FetchRecord {
        let mut last = response.url.to_string();
        self.hide_keys(&mut last);
        let is_redirected = response.url != fetch::without_password(self.fetch_request.url.clone());
        // An API's URL is not the IRI of the thing that it describes.
        let is_base = self.keys.is_none() && !self.sponger.base.is_reserved(&last);
        let mut record = FetchRecord {
            requested: self.requested.clone(),
            source: match is_base {
                true => address::as_iri(&response.url),
                false => self.requested.clone(),
            },
            method: method.to_string(),
            redirected_to: is_redirected.then_some(last),
            is_unread: self.request.is_unread,
            ..FetchRecord::default()
        };
        let no_headers = HeaderMap::new();
        let is_for_anyone = self.request.headers.is_empty();
        caching::renew(
            &mut record,
            if is_for_anyone {
                &response.headers
            } else {
                &no_headers
            },
        );
        record
    }

    fn fetchable(&self, links: Vec<String>) -> Vec<String> {
        let mut iris = Vec::new();
        for url in links.iter().filter_map(|link| fetch::web_url(link).ok()) {
            let mut iri = address::as_iri(&url);
            self.hide_keys(&mut iri);
            let is_new = !iris.contains(&iri) && iri != self.requested;
            if is_new && iris.len() < MAX_LINKED && !self.sponger.base.is_reserved(&iri) {
                iris.push(iri);
            }
        }
        iris
    }

    /// Parses the new content, because invalid data must not replace valid data.
    fn check(
        &self,
        location: &Location,
        blob: &NewBlob,
        syntax: Syntax,
        declared_type: Option<&str>,
    ) -> Result<valise_indexer::CheckedUpload<'a>> {
        let checked = self.sponger.indexer.check(&NewUpload {
            path: &location.path,
            blob,
            syntax,
            declared_type,
            caller: self.caller,
        })?;
        match (checked.outcome.status, &checked.outcome.message) {
            (Status::Failed, Some(cause)) => Err(fetch::failure(&self.requested, cause)),
            _ => Ok(checked),
        }
    }

    fn edits(&self, record: &FetchRecord) -> Vec<Edit> {
        let graph = self
            .request
            .graph
            .name()
            .map(|name| SinkProperty::Graph.with_value(name));
        graph
            .map(Edit::Set)
            .into_iter()
            .chain([record.to_edit()])
            .collect()
    }

    fn annotate(&self, mut file: Resource, record: FetchRecord) -> Result<StoredCopy> {
        if self.old.as_ref().is_none_or(|old| old.record != record) {
            let action = WriteAction::plain(self.caller);
            file = self
                .sponger
                .drive
                .edit(action, &file.path, &self.edits(&record))?;
        }
        Ok(StoredCopy { file, record })
    }

    fn store(&self, location: Location, file: NewFile, record: FetchRecord) -> Result<StoredCopy> {
        let drive = &self.sponger.drive;
        let mut rewrites = Vec::new();
        // A different media type has a different extension, so the old file is removed.
        if let Some(old) = self
            .old
            .as_ref()
            .filter(|old| old.file.path != location.path)
        {
            rewrites.push(Rewrite {
                location: self.folder.path.child(old.file.path.name())?,
                expected: old.file.content.clone(),
                new: NewContent::Deleted,
                folder: None,
            });
        }
        let present = drive.read(|reader| reader.find(&location.path))?;
        rewrites.push(Rewrite {
            location,
            expected: present.and_then(|file| file.content),
            new: NewContent::Fetched(file),
            folder: Some(self.folder.clone()),
        });
        match drive.rewrite(WriteAction::plain(self.caller), rewrites, |_| Ok(())) {
            Ok(mut written) => Ok(StoredCopy {
                file: written.remove(0),
                record,
            }),
            // Another request has fetched it meanwhile.
            Err(error @ DriveError::ConcurrentChange(_)) => self.find()?.ok_or(error.into()),
            Err(error) => Err(error.into()),
        }
    }

    fn hide_keys(&self, text: &mut String) {
        self.keys.iter().for_each(|keys| keys.redact(text));
    }
}

/// Applies the first registry entry that matches the request's URL, and returns that entry's API
/// keys.
fn rewrite(registry: &Registry, fetch_request: &mut FetchRequest<'_>) -> Result<Option<Secrets>> {
    let url = fetch::without_password(fetch_request.url.clone());
    let rewrite = registry.rewrite_request(url.as_str());
    let Some(rewrite) = rewrite.map_err(FetchError::invalid)? else {
        return Ok(None);
    };
    if let Some(url) = &rewrite.url {
        fetch_request.url = fetch::web_url(url)?;
        // The caller's own headers were meant for another host.
        let accept = HeaderValue::from_static("application/json, */*;q=0.5");
        fetch_request.headers = HeaderMap::from_iter([(ACCEPT, accept)]);
    }
    fetch_request.headers.extend(rewrite.headers.clone());
    Ok(Some(rewrite.keys.clone()))
}

/// Returns whether a response to MGET is an RDF description. Some sites respond to any method with
/// their page.
fn is_a_description(response: &FetchResponse) -> bool {
    let syntax = response
        .header(CONTENT_TYPE)
        .and_then(Syntax::from_media_type);
    response.status == StatusCode::NOT_MODIFIED
        || (response.status.is_success() && syntax.is_some_and(Syntax::is_rdf))
}
