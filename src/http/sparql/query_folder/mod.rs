//! Query folders, which list the files that a stored query or a search finds, and its rows as CSV.

mod cache;
mod names;
mod rows;

use std::sync::Arc;

use bytes::Bytes;
use http::StatusCode;
use tokio::sync::oneshot;
use valise_drive::{Caller, Content, Counter, DriveError, DrivePath, Position, Resource};
use valise_indexer::search::Search;
use valise_ingest::query_folder::Source;

use super::protocol::Request;
use super::results::output::Output;
use super::{evaluate, on_query_thread, stored};
use crate::exchange::{self, Form, HttpError, RequestContext, Result};

pub const RESULTS: &str = "results.csv";

/// A folder with the value of its property `query`.
#[derive(Clone)]
pub struct QueryFolder {
    pub folder: Resource,
    pub query: String,
}

/// What a query folder holds for one caller.
pub struct Contents {
    /// The files that were found. Each has its own path, and its name in the folder.
    pub files: Vec<Resource>,
    /// A stand-in for `results.csv`, whose bytes are `csv`.
    pub results: Resource,
    pub csv: Bytes,
    pub warnings: Vec<String>,
    /// The number of writes that it does not reflect.
    pub pending: usize,
    position: Position,
}

pub enum Member {
    File(Box<Resource>),
    Results(Arc<Contents>),
}

impl QueryFolder {
    /// Returns the query folder that a resource is, if the caller may read it.
    pub fn of(ctx: &RequestContext, folder: &Resource) -> Result<Option<Self>> {
        if !folder.is_folder() || !folder.readable_by(&ctx.caller) {
            return Ok(None);
        }
        let query = ctx.state.drive.read(|reader| reader.query_of(folder))?;
        Ok(query.map(|query| Self {
            folder: folder.clone(),
            query,
        }))
    }

    /// Returns the query folder that a path would be in.
    pub fn above(ctx: &RequestContext, path: &DrivePath) -> Result<Option<Self>> {
        let parent = ctx
            .state
            .drive
            .read(|reader| reader.find(&path.parent().unwrap_or_default()))?;
        parent.map_or(Ok(None), |parent| Self::of(ctx, &parent))
    }

    pub async fn contents(&self, ctx: &RequestContext) -> Result<Arc<Contents>> {
        let position = ctx
            .state
            .drive
            .read(|reader| reader.counter(Counter::Position))?;
        let is_current = |known: &Arc<Contents>| known.position == position && known.pending == 0;
        if let Some(known) = cache::recent(ctx, &self.folder).filter(is_current) {
            return Ok(known);
        }
        let (this, (sender, receiver)) = (self.clone(), oneshot::channel());
        on_query_thread(ctx.clone(), move |ctx, output| {
            drop(sender.send(this.evaluate(ctx, position, output)?));
            output.respond_with(exchange::empty(StatusCode::OK));
            Ok(())
        })
        .await?;
        Ok(cache::keep(
            ctx,
            &self.folder,
            receiver.await.map_err(HttpError::internal)?,
        ))
    }

    /// Finds what has a name in the folder. A file is taken from a recent listing if it can be, so that
    /// copying the folder does not run its query for each file.
    pub async fn member(&self, ctx: &RequestContext, path: &DrivePath) -> Result<Member> {
        if path.name() == RESULTS {
            return self.contents(ctx).await.map(Member::Results);
        }
        let find = |contents: &Contents| -> Result<Option<Member>> {
            let Ok(place) = contents
                .files
                .binary_search_by(|file| file.name.as_str().cmp(path.name()))
            else {
                return Ok(None);
            };
            let listed = &contents.files[place];
            let now = ctx.state.drive.read(|reader| reader.find(&listed.path))?;
            let now = now.filter(|now| now.id == listed.id && is_listable(now, &ctx.caller));
            Ok(now.map(|mut now| {
                now.name.clone_from(&listed.name);
                Member::File(Box::new(now))
            }))
        };
        if let Some(found) =
            cache::recent(ctx, &self.folder).map_or(Ok(None), |recent| find(&recent))?
        {
            return Ok(found);
        }
        find(&*self.contents(ctx).await?)?.ok_or_else(|| DriveError::NotFound(path.clone()).into())
    }

    fn evaluate(
        &self,
        ctx: &RequestContext,
        position: Position,
        output: &mut Output,
    ) -> Result<Contents> {
        let found = match Source::parse(&self.query)? {
            Source::Search(fields) => rows::run(ctx, &search_request(ctx, fields)?, output)?,
            Source::File(path, parameters) => {
                let file = ctx.state.drive.read(|reader| {
                    valise_ingest::named_file::find(reader, &self.folder.path, &path)
                })?;
                let file = file.ok_or_else(|| HttpError::conflict("this folder's query has been moved or deleted, or its owner may no longer read it"))?;
                let found = stored::request(ctx, &file, parameters)
                    .and_then(|request| rows::run(ctx, &request, output));
                found.map_err(|error| match error.status {
                    StatusCode::BAD_REQUEST if file.readable_by(&ctx.caller) => {
                        HttpError::conflict(format!(
                            "this folder's query cannot run: {}",
                            error.message
                        ))
                    }
                    // The message may quote the query.
                    StatusCode::BAD_REQUEST => {
                        HttpError::conflict("this folder's query cannot run; its owner can see why")
                    }
                    _ => error,
                })?
            }
        };
        let mut files = ctx
            .state
            .drive
            .read(|reader| reader.find_all(&found.paths))?;
        files.retain(|file| is_listable(file, &ctx.caller));
        names::make_distinct(&mut files, &self.folder.path)?;
        let (location, now) = (
            self.folder.path.child(RESULTS)?,
            jiff::Timestamp::now().as_second(),
        );
        let mut results = self.folder.clone();
        (
            results.id,
            results.path,
            results.name,
            results.modified,
            results.saved,
        ) = (0, location.path, location.name, now, now);
        results.content = Some(Content::in_memory(&found.csv, "text/csv; charset=utf-8"));
        Ok(Contents {
            files,
            results,
            csv: found.csv.into(),
            warnings: output.reported_warnings(),
            pending: found.pending,
            position,
        })
    }
}

impl Contents {
    pub fn members(&self) -> impl Iterator<Item = &Resource> {
        self.files.iter().chain([&self.results])
    }
}

/// Fails unless a query folder could run this query.
pub async fn check_query(ctx: &RequestContext, text: &str) -> Result<()> {
    let request = stored::with_text(ctx, Request::default(), text.to_owned())?;
    let check = move |ctx: &RequestContext| {
        rows::require_select(&evaluate::parse(ctx, &request)?)
            .map(|()| exchange::empty(StatusCode::OK))
    };
    super::run_on_query_thread(ctx.clone(), check)
        .await
        .map(drop)
}

/// Fails unless a query folder could run the search with this query string.
pub fn check_search(ctx: &RequestContext, fields: &str) -> Result<()> {
    search_request(ctx, fields).map(drop)
}

fn search_request(ctx: &RequestContext, fields: &str) -> Result<Request> {
    let fields = Form::parse(fields.as_bytes());
    let search = Search::for_files(fields.pairs()).map_err(HttpError::bad_request)?;
    stored::with_text(
        ctx,
        Request::default(),
        search.as_sparql(&ctx.state.base, ["", ""]),
    )
}

/// The holder of a link also gets what is public, as they could without it.
fn is_listable(file: &Resource, caller: &Caller) -> bool {
    let is_public = || matches!(caller, Caller::Link(_)) && file.readable_by(&Caller::Anonymous);
    !file.is_folder() && !file.scratch && (file.readable_by(caller) || is_public())
}
