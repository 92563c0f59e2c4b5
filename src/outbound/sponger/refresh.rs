//! Brings the copy of one document up to date.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;
use valise_drive::{
    Action, Caller, DriveError, Edit, Location, NewBlob, NewFile, Resource, Rewrite,
};
use valise_ingest::address;
use valise_ingest::registry::{Keys, Registry};
use valise_ingest::sink::{self, FetchRecord, SinkProperty, Syntax};
use valise_ingest::worker::{self, Search};
use valise_rdf::outcome::Status;

use super::naming::Naming;
use super::request::{Graph, SpongeRequest, Verb};
use super::{Sponger, caching, links};
use crate::fetch::{self, ErrorKind, FetchError, FetchRequest, FetchResponse, Result};

/// Of those that a page names.
const MOST_LINKED: usize = 8;

#[derive(Clone)]
pub struct Kept {
    pub file: Resource,
    pub record: FetchRecord,
}

pub struct RefreshJob<'a> {
    sponger: &'a Sponger,
    caller: &'a Caller,
    folder: &'a Location,
    wish: &'a SpongeRequest<'a>,
    /// The wish's IRI, with no password or fragment.
    requested: String,
    order: FetchRequest<'a>,
    /// Those of the registry's entry that steers the request, if one does.
    keys: Option<Keys>,
    stem: String,
    pub old: Option<Kept>,
}

impl<'a> RefreshJob<'a> {
    pub fn new(
        sponger: &'a Sponger,
        caller: &'a Caller,
        folder: &'a Location,
        wish: &'a SpongeRequest<'a>,
    ) -> Result<Self> {
        let (requested, url) = sponger.locate(&wish.iri)?;
        if let Some(Err(error)) = wish.graph.name().map(oxiri::Iri::parse) {
            return Err(FetchError::invalid(format!(
                "a graph's name must be an IRI: {error}"
            )));
        } else if sponger.base.reserves(&requested) {
            return Err(FetchError::invalid(format!(
                "<{requested}> is on this server, and is not fetched"
            )));
        }
        let mut order = FetchRequest {
            subject: requested.clone(),
            proxy: wish.proxy.as_ref(),
            deadline: wish.deadline,
            escort: wish.escort,
            ..FetchRequest::get(url, wish.accept)
        };
        order.headers.extend(wish.headers.clone());
        let keys = rewrite(&sponger.indexer.registry(), &mut order)?;
        let stem = match &wish.graph {
            Graph::Unstated => sink::stem(&requested, &requested),
            Graph::Whole(name) => sink::stem(&super::shown(name), name),
            Graph::Part(name) => sink::stem(&requested, &format!("{name} {requested}")),
        };
        let mut errand = Self {
            sponger,
            caller,
            folder,
            wish,
            requested,
            order,
            keys,
            stem,
            old: None,
        };
        errand.old = errand.find()?;
        Ok(errand)
    }

    /// If a refresh fails, the old copy stays, and its record says why.
    pub fn run(&self) -> Result<Kept> {
        if let Some(old) = self.old.as_ref().filter(|it| self.is_fresh(it)) {
            return Ok(old.clone());
        }
        let mut error = match self.refresh() {
            Ok(kept) => return Ok(kept),
            Err(error) => error,
        };
        self.hide_keys(&mut error.message);
        match self.old.clone().filter(|_| error.is_remote()) {
            Some(Kept { file, mut record }) => {
                record.error = Some(error.message);
                self.annotate(file, record)
            }
            None => Err(error),
        }
    }

    fn find(&self) -> Result<Option<Kept>> {
        let stem = self.folder.path.child(&self.stem)?.path;
        let found = self
            .sponger
            .drive
            .read(|reader| sink::fetched_file(reader, &stem))?;
        let readable = found.filter(|(file, _)| file.readable_by(self.caller));
        Ok(readable.map(|(file, record)| Kept { file, record }))
    }

    /// Whether the copy answers the same request, so that its age and its validators count.
    fn answers_the_wish(&self, Kept { file, record }: &Kept) -> bool {
        let has_method = match self.wish.verb {
            Verb::Get => record.method == "GET",
            Verb::Mget => record.method == "MGET",
            Verb::MgetThenGet => true,
        };
        has_method
            && self.wish.headers.is_empty()
            && record.blob.as_ref() == file.content.as_ref().map(|it| &it.blob)
    }

    fn is_fresh(&self, old: &Kept) -> bool {
        let (wish, record) = (self.wish, &old.record);
        let longest = wish.refresh.map_or(u64::MAX, |it| it.as_secs());
        let until = (record.expires).min(record.fetched.saturating_add_unsigned(longest));
        // A graph that was fetched from elsewhere is not missing, unless another place is named.
        let names_no_place = wish.graph.name() == Some(&wish.iri);
        !wish.replaces
            && self.answers_the_wish(old)
            && (names_no_place || record.requested == self.requested)
            && (record.error.is_none() && record.is_unread == wish.is_unread)
            && jiff::Timestamp::now().as_second() < until
    }

    fn refresh(&self) -> Result<Kept> {
        let same = |it: &&Kept| self.answers_the_wish(it) && it.record.requested == self.requested;
        let known = self.old.as_ref().filter(same);
        let (answer, method) = self.ask(known.map(|it| &it.record))?;
        if let Some(Kept { file, record }) = known
            && answer.status == StatusCode::NOT_MODIFIED
        {
            let mut record = record.clone();
            caching::renew(&mut record, &answer.headers);
            (record.error, record.is_unread) = (None, self.wish.is_unread);
            return self.annotate(file.clone(), record);
        }
        let answer = answer.successful()?;
        let mut record = self.record_of(&answer, &method);
        let served = answer.header(CONTENT_TYPE).map(str::to_owned);
        let name = answer
            .url
            .path()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        let mut linked = links::to_rdf(&answer);
        let mut upload = self.sponger.drive.begin_upload()?;
        answer.copy_to(&mut upload)?;
        let blob = upload.finish()?;
        record.blob = Some(blob.id.clone());
        let Naming {
            declared_type,
            extension,
        } = Naming::of(blob.path(), &name, served.as_deref())?;
        let location = self
            .folder
            .path
            .child(&format!("{}{extension}", self.stem))?;
        let syntax = Syntax::of_file(&location.path, declared_type.as_deref(), blob.path());

        let is_unchanged = |old: &&Kept| {
            let content = old.file.content.as_ref();
            content.is_some_and(|it| it.blob == blob.id && it.declared_type == declared_type)
                && old.record.blob == record.blob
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
                // What is wrong with the page is told when it is read.
                let search = Search::plain(media_type, syntax);
                let found = self.sponger.links(blob.path(), &record.source, search)?;
                let found = found.unwrap_or_default();
                linked.extend(found.to_rdf);
                record
                    .transformations
                    .extend(found.transformations.into_iter().take(MOST_LINKED));
            }
            record.linked = self.fetchable(linked);
        }
        let _spooled = match syntax.filter(|_| self.old.is_some() && !record.is_unread) {
            Some(syntax) => Some(self.check(&location, &blob, syntax)?),
            None => None,
        };
        let file = NewFile {
            blob,
            declared_type,
            edits: self.edits(&record),
        };
        self.store(location, file, record)
    }

    /// Returns the method that was answered too.
    fn ask(&self, known: Option<&FetchRecord>) -> Result<(FetchResponse, Method)> {
        let send = |method: Method| {
            let mut order = self.order.clone();
            order.method = method.clone();
            order.conditions = known
                .filter(|it| it.method == method.as_str())
                .map(|record| {
                    let last = record
                        .redirected_to
                        .as_deref()
                        .and_then(|it| Url::parse(it).ok());
                    let first = || fetch::without_password(self.order.url.clone());
                    (last.unwrap_or_else(first), caching::conditions(record))
                });
            if method != Method::GET
                && let Ok(iri) = super::shown(&self.wish.iri).parse()
            {
                order.headers.insert("uriqa-uri", iri);
            }
            Ok::<_, FetchError>((self.sponger.fetcher.fetch(order)?, method))
        };
        let mget = || send(Method::from_bytes(b"MGET").map_err(FetchError::internal)?);
        match self.wish.verb {
            Verb::Mget => mget(),
            Verb::MgetThenGet if known.is_none_or(|it| it.method != "GET") => match mget() {
                Ok(answered) if is_a_description(&answered.0) => Ok(answered),
                Err(error) if !matches!(error.kind, ErrorKind::ServerState) => Err(error),
                _ => send(Method::GET),
            },
            _ => send(Method::GET),
        }
    }

    fn record_of(&self, answer: &FetchResponse, method: &Method) -> FetchRecord {
        let mut last = answer.url.to_string();
        self.hide_keys(&mut last);
        let is_redirected = answer.url != fetch::without_password(self.order.url.clone());
        // An API's address is not that of the thing that it tells of.
        let is_base = self.keys.is_none() && !self.sponger.base.reserves(&last);
        let mut record = FetchRecord {
            requested: self.requested.clone(),
            source: match is_base {
                true => address::as_iri(&answer.url),
                false => self.requested.clone(),
            },
            method: method.to_string(),
            redirected_to: is_redirected.then_some(last),
            is_unread: self.wish.is_unread,
            ..FetchRecord::default()
        };
        let unsaid = HeaderMap::new();
        let is_for_anyone = self.wish.headers.is_empty();
        caching::renew(
            &mut record,
            if is_for_anyone {
                &answer.headers
            } else {
                &unsaid
            },
        );
        record
    }

    fn fetchable(&self, links: Vec<String>) -> Vec<String> {
        let mut kept = Vec::new();
        for url in links.iter().filter_map(|it| fetch::web_url(it).ok()) {
            let mut iri = address::as_iri(&url);
            self.hide_keys(&mut iri);
            let is_new = !kept.contains(&iri) && iri != self.requested;
            if is_new && kept.len() < MOST_LINKED && !self.sponger.base.reserves(&iri) {
                kept.push(iri);
            }
        }
        kept
    }

    /// Data that does not parse must not take the place of data that did.
    fn check(
        &self,
        location: &Location,
        blob: &NewBlob,
        syntax: Syntax,
    ) -> Result<valise_indexer::Checked<'a>> {
        let checked = self.sponger.indexer.check(&location.path, blob, syntax)?;
        match (checked.outcome.status, &checked.outcome.message) {
            (Status::Failed, Some(cause)) => Err(fetch::failure(&self.requested, cause)),
            _ => Ok(checked),
        }
    }

    fn edits(&self, record: &FetchRecord) -> Vec<Edit> {
        let graph = self
            .wish
            .graph
            .name()
            .map(|it| SinkProperty::Graph.with_value(it));
        graph
            .map(Edit::Set)
            .into_iter()
            .chain([record.to_edit()])
            .collect()
    }

    fn annotate(&self, mut file: Resource, record: FetchRecord) -> Result<Kept> {
        if self.old.as_ref().is_none_or(|old| old.record != record) {
            let action = Action::plain(self.caller);
            file = self
                .sponger
                .drive
                .edit(action, &file.path, &self.edits(&record))?;
        }
        Ok(Kept { file, record })
    }

    fn store(&self, location: Location, file: NewFile, record: FetchRecord) -> Result<Kept> {
        let drive = &self.sponger.drive;
        let mut rewrites = Vec::new();
        // Another type has another extension.
        if let Some(old) = self.old.as_ref().filter(|it| it.file.path != location.path) {
            rewrites.push(Rewrite {
                location: self.folder.path.child(old.file.path.name())?,
                expected: old.file.content.clone(),
                file: None,
                folder: None,
            });
        }
        let present = drive.read(|reader| reader.find(&location.path))?;
        rewrites.push(Rewrite {
            location,
            expected: present.and_then(|it| it.content),
            file: Some(file),
            folder: Some(self.folder.clone()),
        });
        match drive.rewrite(Action::plain(self.caller), rewrites) {
            Ok(mut written) => Ok(Kept {
                file: written.remove(0),
                record,
            }),
            // Another request has fetched it meanwhile.
            Err(error @ DriveError::ChangedMeanwhile(_)) => self.find()?.ok_or(error.into()),
            Err(error) => Err(error.into()),
        }
    }

    fn hide_keys(&self, text: &mut String) {
        self.keys.iter().for_each(|keys| keys.hide_in(text));
    }
}

/// Lets the first entry that matches its URL change a request, and returns that entry's keys.
fn rewrite(registry: &Registry, order: &mut FetchRequest<'_>) -> Result<Option<Keys>> {
    let url = fetch::without_password(order.url.clone());
    let rewrite = registry.rewrite_request(url.as_str());
    let Some(rewrite) = rewrite.map_err(FetchError::invalid)? else {
        return Ok(None);
    };
    if let Some(url) = &rewrite.url {
        order.url = fetch::web_url(url)?;
        // The caller's own headers were meant for another host.
        let accept = HeaderValue::from_static("application/json, */*;q=0.5");
        order.headers = HeaderMap::from_iter([(ACCEPT, accept)]);
    }
    order.headers.extend(rewrite.headers.clone());
    Ok(Some(rewrite.keys.clone()))
}

/// Some sites answer any method with their page.
fn is_a_description(answer: &FetchResponse) -> bool {
    let syntax = answer
        .header(CONTENT_TYPE)
        .and_then(Syntax::from_media_type);
    answer.status == StatusCode::NOT_MODIFIED
        || (answer.status.is_success() && syntax.is_some_and(Syntax::is_rdf))
}
