//! Finds the JSON-LD contexts that a file refers to: on the drive, among the kept copies, or on the web.

use std::fs;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use valise_drive::{BlobId, Content, DriveError, DrivePath, FetchedContext, Uploaders};
use valise_ingest::address::GraphName;
use valise_ingest::sink::{Context, LoadSettings, SinkOptions};
use valise_rdf::outcome::Outcome;

use crate::entry::Fingerprint;
use crate::{IndexerError, Pipeline};

pub const MAX_CONTEXT_BYTES: u64 = 4 << 20;
const MAX_CONTEXTS: usize = 32;
/// A copy that was fetched for one file serves the home's new files for this long.
const FRESH_SECONDS: i64 = 24 * 3600;
/// After a failure, a context that has a stand-in is not asked for again for this long.
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// Fetches a context, and returns its final URL and its text, or why it could not.
pub type FetchContext = Box<dyn Fn(&str) -> Result<(String, String), String> + Send + Sync>;

#[derive(Default)]
pub(crate) struct WebContexts {
    pub fetch: Option<FetchContext>,
    failures: Mutex<FxHashMap<String, Instant>>,
}

/// A file on the drive that was looked for as a context, and the version that could be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DriveContext {
    pub path: DrivePath,
    version: Fingerprint,
}

/// The search for one file's contexts.
pub struct ContextSearch<'a> {
    pub pipeline: &'a Pipeline,
    pub path: &'a DrivePath,
    pub blob: &'a BlobId,
    pub options: &'a SinkOptions,
    pub uploaders: &'a Uploaders,
    pub may_fetch: bool,
}

impl WebContexts {
    pub fn new(fetch: Option<FetchContext>) -> Self {
        Self {
            fetch,
            ..Self::default()
        }
    }
}

impl ContextSearch<'_> {
    /// Calls `load` until it lacks no context. Returns the outcome, and the files that it depends on.
    pub fn load<E: From<IndexerError>>(
        &self,
        settings: &mut LoadSettings,
        mut load: impl FnMut(&LoadSettings) -> Result<Outcome, E>,
    ) -> Result<(Outcome, Vec<DriveContext>), E> {
        let mut used = Vec::new();
        loop {
            let outcome = load(settings)?;
            let (Some(url), Some(contexts)) =
                (outcome.missing_context.clone(), &mut settings.contexts)
            else {
                return Ok((outcome, used));
            };
            let found = match self.path_of(&url) {
                _ if contexts.len() == MAX_CONTEXTS => {
                    Err(format!("a file is limited to {MAX_CONTEXTS} contexts"))
                }
                Some(path) => self
                    .on_drive(path, &mut used)?
                    .map(|text| Some((url.clone(), text))),
                None => self.on_web(&url)?,
            };
            match found {
                Ok(document) => contexts.push(Context { url, document }),
                Err(why) => {
                    let message = format!("the JSON-LD context <{url}> cannot be used: {why}");
                    return Ok((Outcome::interrupted(&outcome.media_type, message), used));
                }
            }
        }
    }

    /// Returns whether a context would still be read as it was.
    pub fn is_current(&self, context: &DriveContext) -> Result<bool, IndexerError> {
        let content = self.readable(&context.path)?;
        Ok(Fingerprint::of(content.as_ref().map(Content::identity)) == context.version)
    }

    fn path_of(&self, url: &str) -> Option<DrivePath> {
        let supplied = self
            .options
            .contexts
            .iter()
            .find(|(supplied, _)| supplied == url);
        match (supplied, self.pipeline.base.graph_name(url, None)) {
            (Some((_, path)), _) => Some(path.clone()),
            // A web site has no say in which of the user's files are read.
            (None, GraphName::Resource(path)) if self.options.fetched.is_none() => Some(path),
            _ => None,
        }
    }

    fn readable(&self, path: &DrivePath) -> Result<Option<Content>, IndexerError> {
        Ok(self.pipeline.drive.read(|reader| {
            let Some(file) = reader.find(path)? else {
                return Ok(None);
            };
            let is_readable = self.uploaders.may_read(&file, reader)?;
            Ok(file.content.filter(|_| is_readable))
        })?)
    }

    fn on_drive(
        &self,
        path: DrivePath,
        used: &mut Vec<DriveContext>,
    ) -> Result<Result<String, String>, IndexerError> {
        let content = self.readable(&path)?;
        used.push(DriveContext {
            path: path.clone(),
            version: Fingerprint::of(content.as_ref().map(Content::identity)),
        });
        let blob = match content {
            None => {
                return Ok(Err(format!(
                    "there is no file {path} that the uploader may read"
                )));
            }
            Some(content) if content.size > MAX_CONTEXT_BYTES => {
                return Ok(Err(format!(
                    "it is larger than the limit of {} MiB",
                    MAX_CONTEXT_BYTES >> 20
                )));
            }
            Some(content) => self
                .pipeline
                .write_out(&content)
                .and_then(|content| self.pipeline.drive.local_blob(&content.blob)),
        };
        Ok(match blob {
            Err(DriveError::Damaged { cause, .. }) => Err(cause),
            blob => Ok(valise_extractors::encoding::decode(
                &fs::read(&*blob?)?,
                valise_extractors::encoding::UTF_8,
            )
            .text
            .into_owned()),
        })
    }

    /// `Ok(None)` means that the stand-in must do.
    fn on_web(&self, url: &str) -> Result<Result<Option<(String, String)>, String>, IndexerError> {
        let home_path =
            DrivePath::home_of(self.path.owner().unwrap_or_default()).unwrap_or_default();
        let (drive, home) = (&self.pipeline.drive, self.path.owner().unwrap_or_default());
        let (own, newest) = drive.read(|reader| {
            Ok((
                reader.kept_context(home, url, Some(self.blob))?,
                reader.kept_context(home, url, None)?,
            ))
        })?;
        if let Some(kept) = own {
            return Ok(Ok(Some((kept.source, kept.document))));
        }
        let (now, has_stand_in) = (
            jiff::Timestamp::now().as_second(),
            valise_extractors::json_ld_context(url).is_some(),
        );
        let found = match newest {
            Some(kept) if now - kept.fetched < FRESH_SECONDS => Ok(kept),
            older => match self.fetch(url, has_stand_in) {
                Ok((source, document)) => Ok(FetchedContext {
                    source,
                    document,
                    fetched: now,
                }),
                Err(why) => older.ok_or(why),
            },
        };
        Ok(match found {
            Ok(context) => {
                if self.may_fetch {
                    drive.keep_context(home, url, self.blob, &context)?;
                }
                Ok(Some((context.source, context.document)))
            }
            Err(_) if has_stand_in => Ok(None),
            Err(why) => Err(format!(
                "{why}. To supply it, upload a copy, and set the property contexts in urn:valise: on the folder to \
                 \"{url} {home_path}/context.jsonld\", or put the context in the file"
            )),
        })
    }

    fn fetch(&self, url: &str, has_stand_in: bool) -> Result<(String, String), String> {
        let WebContexts { fetch, failures } = &self.pipeline.web_contexts;
        failures
            .lock()
            .retain(|_, failed| failed.elapsed() < RETRY_AFTER);
        let fetch = fetch
            .as_ref()
            .filter(|_| self.may_fetch && !failures.lock().contains_key(url));
        let fetched = fetch.ok_or("the server has not fetched it")?(url);
        failures
            .lock()
            .extend((fetched.is_err() && has_stand_in).then(|| (url.to_owned(), Instant::now())));
        fetched
    }
}
