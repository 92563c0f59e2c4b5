//! WebDAV over the drive.

mod checksum;
mod conditions;
mod dates;
mod get;
mod history;
mod if_header;
mod link;
mod links;
mod live;
mod lock;
mod metadata;
mod propfind;
mod proppatch;
mod put;
mod query_folder;
mod receipts;
mod reports;
mod requested_properties;
mod sync;
mod tree;
mod tus;
mod xml;
mod zip;

use http::StatusCode;
use http::header::{ALLOW, LINK};
use valise_drive::{Caller, Drive, DriveError, Location, Reader, Resource, WriteAction};
use valise_ingest::address::{self, META};

use crate::exchange::{
    self, HttpError, HttpResponse, RequestBody, RequestContext, Result, WithHeader, blocking,
};
use crate::sparql;
use conditions::Conditions;
pub use history::await_erasure;
pub use link::{LINKS, link_location, record_link_use, through_link, without_paths};
pub use links::add_link;
pub use metadata::{SheetReport, import_sheet};
pub use propfind::MAX_DESCENDANTS;
pub use zip::zip;

const METHODS: &str = "OPTIONS, GET, HEAD, PUT, DELETE, MKCOL, COPY, MOVE, PROPFIND, PROPPATCH, \
 LOCK, UNLOCK, REPORT, MGET";

/// A request together with the drive location that it addresses.
struct Target<'a> {
    ctx: &'a RequestContext,
    location: Location,
}

/// Returns whether a method is read-only.
pub fn is_read_only(method: &str) -> bool {
    matches!(
        method,
        "OPTIONS" | "GET" | "HEAD" | "MGET" | "PROPFIND" | "REPORT"
    )
}

pub async fn handle(ctx: RequestContext, body: &mut RequestBody) -> Result {
    if !is_read_only(ctx.head.method.as_str()) || tus::is_for(&ctx) {
        ctx.require_writer()?;
    }
    let caller = ctx.caller.clone();
    dispatch(ctx, body)
        .await
        .map_err(|error| error.for_caller(&caller))
}

async fn dispatch(mut ctx: RequestContext, body: &mut RequestBody) -> Result {
    let mut xml = String::new();
    match ctx.head.method.as_str() {
        "PROPFIND" | "REPORT" => {
            xml = xml::read(body).await?;
            ctx.reload_caller()?;
        }
        _ if tus::is_for(&ctx) => ctx.reject_unknown_parameters(&["upload"])?,
        "POST" => {
            ctx.reject_unknown_parameters(&["restore", "undo", "link", "metadata", "preview"])?
        }
        "DELETE" => ctx.reject_unknown_parameters(&["erase", "version", "link"])?,
        method if !is_read_only(method) => ctx.reject_unknown_parameters(&[])?,
        _ => {}
    }
    let target = Target {
        ctx: &ctx,
        location: address::decode_path(ctx.path())?,
    };
    let method = ctx.head.method.as_str();
    if is_read_only(method) && ctx.head.headers.contains_key("if") {
        target.check_if_header()?;
    }
    let has = |name| ctx.parameter(name).is_some();
    match method {
        _ if tus::is_for(&ctx) => tus::handle(&target, body).await,
        "OPTIONS" => options(&target),
        "GET" | "HEAD" | "MGET" if method == "MGET" || ctx.parameter("meta").is_some() => {
            let iri = ctx.state.base.iri(&target.readable()?);
            sparql::description(ctx, &iri).await
        }
        "GET" | "HEAD" if let Some(which) = ctx.parameter("history") => {
            history::list(&target, &which)
        }
        "GET" | "HEAD" if let Some(id) = ctx.parameter("version") => history::get(&target, &id),
        "GET" | "HEAD" if has("zip") => zip(&ctx, &target.location.path, &[]).await,
        "GET" | "HEAD" if has("links") => links::list(&target),
        "GET" | "HEAD" if has("audit") => reports::audit(&target),
        "GET" | "HEAD" if has("space") => reports::space(&target),
        "GET" | "HEAD" if has("duplicates") => reports::duplicates(&target),
        "GET" | "HEAD" if has("metadata") => metadata::export(&target).await,
        "GET" | "HEAD" if has("results") => {
            let file = target.readable()?;
            sparql::stored::results(ctx, file).await
        }
        "GET" | "HEAD" => get::get(&target).await,
        "POST" if has("link") => links::add(&target, body).await,
        "POST" if has("metadata") => metadata::import(&target, body).await,
        "POST" if has("undo") => history::undo(&target),
        "DELETE" if has("link") => links::revoke(&target),
        "DELETE" if has("erase") || has("version") => history::erase(&target),
        "POST" if let Some(id) = ctx.parameter("restore") => history::restore(&target, &id),
        "LOCK" => lock::lock(&target, &xml::read(body).await?),
        "UNLOCK" => lock::unlock(&target),
        "REPORT" => sync::report(&target, &xml),
        "PUT" => put::put(&target, body).await,
        "MKCOL" => tree::make_folder(&target, body).await,
        "DELETE" => tree::delete(&target),
        "COPY" => tree::copy(&query_folder::copy_source(target).await?),
        "MOVE" => tree::move_to(&target),
        "PROPFIND" => propfind::propfind(&target, &xml).await,
        "PROPPATCH" => {
            query_folder::refuse_member(&target)?;
            proppatch::proppatch(&target, &xml::read(body).await?)
        }
        other => Err(HttpError::not_allowed(
            format!("the method {other} is not supported here"),
            METHODS,
        )),
    }
}

/// Handles OPTIONS. It checks read access, because a client that is not challenged here may never
/// sign in.
fn options(target: &Target<'_>) -> Result {
    if target.caller().user().is_none() {
        target.readable()?;
    }
    Ok(capabilities())
}

pub fn capabilities() -> HttpResponse {
    exchange::empty(StatusCode::OK)
        .with("dav", "1, 2")
        .with("ms-author-via", "DAV")
        .with(ALLOW, METHODS)
        .with("tus-resumable", tus::VERSION)
        .with("tus-version", tus::VERSION)
        .with("tus-extension", "creation,termination")
}

impl Target<'_> {
    fn drive(&self) -> &Drive {
        &self.ctx.state.drive
    }

    fn caller(&self) -> &Caller {
        &self.ctx.caller
    }

    fn readable(&self) -> Result<Resource> {
        Ok(self
            .drive()
            .read(|reader| reader.readable(self.caller(), &self.location.path))?)
    }

    fn is_through_link(&self) -> bool {
        matches!(self.caller(), Caller::Link(_))
    }

    /// Runs a write as the caller, subject to the request's preconditions.
    fn write_as_caller<T>(
        &self,
        write: impl FnOnce(WriteAction<'_>) -> valise_drive::Result<T>,
    ) -> Result<T> {
        let conditions = Conditions::of(self)?;
        let precondition = &|reader: &Reader<'_>| conditions.hold(reader);
        let lock_tokens = &conditions.lock_tokens();
        Ok(blocking(|| {
            write(WriteAction {
                caller: self.caller(),
                lock_tokens,
                precondition,
            })
        })?)
    }

    fn check_if_header(&self) -> Result<()> {
        self.readable()?;
        let conditions = Conditions::of(self)?;
        match self
            .drive()
            .read(|reader| conditions.if_header_holds(reader))?
        {
            true => Ok(()),
            false => Err(DriveError::PreconditionFailed.into()),
        }
    }

    /// Returns the path as the client spelled it, without a trailing slash. Clients look for that
    /// spelling in a listing.
    fn href(&self) -> Result<String> {
        let names = address::decode_names(self.ctx.path())?;
        Ok(format!(
            "{}{}",
            self.ctx.state.base.prefix(),
            address::encode_path(names)
        ))
    }

    fn link_description(&self, response: HttpResponse, resource: &Resource) -> HttpResponse {
        let iri = self.ctx.state.base.iri(resource).into_string();
        ["describedby", "meta"]
            .iter()
            .fold(response, |response, relation| {
                response.with(LINK, format!("<{iri}{META}>; rel=\"{relation}\""))
            })
    }
}
