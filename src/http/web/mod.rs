//! Pages for a browser, rendered from `templates/`.

mod about;
mod account;
mod actions;
mod admin;
mod agenda;
mod assets;
mod card;
mod cataloguing;
mod confirm;
mod contacts;
mod crawls;
mod deleted;
mod facts;
mod file;
mod folder;
mod front;
mod layout;
mod link_pages;
mod links;
mod notice;
mod paging;
mod picker;
mod query;
mod query_folder;
mod reports;
mod result_views;
mod sample_query;
mod saved_queries;
mod schemas;
mod search;
mod sharing;
mod tag;
mod thumbnail;
mod tokens;
mod values;

use http::Method;
use http::header::ACCEPT;
use http::request::Parts;
use valise_drive::Resource;
use valise_ingest::address;

use crate::exchange::{
    Form, RequestBody, RequestContext, Result, blocking, choose, is_from_script,
};
pub use front::{error_page, sign_in_again};
pub use layout::redirect;
pub use link_pages::{ask_for_password, link_page};
pub use links::Links;

#[derive(Clone, Copy)]
pub enum Page {
    Asset,
    Front,
    SignIn,
    Folder,
    Details,
    Thumbnail,
    Report,
    Sheet,
    Shared,
    WriteAction,
    Search,
    About,
    User,
    Tag,
    Schemas,
    Query,
    Crawls,
    Account,
    Admin,
}

/// Detects a browser. Other clients also accept HTML, but only browsers list it first and also list
/// XHTML.
pub fn is_from_browser(head: &Parts) -> bool {
    let accept = head
        .headers
        .get(ACCEPT)
        .and_then(|value| value.to_str().ok());
    accept.is_some_and(|accept| {
        accept.starts_with("text/html,") && accept.contains("application/xhtml+xml")
    })
}

fn prefers_html(ctx: &RequestContext) -> bool {
    let offers = [("text/plain", false), ("text/html", true)];
    choose(ctx.header(ACCEPT), &offers).is_some_and(|(_, is_html)| is_html)
}

impl Page {
    /// Returns the page that a request is for. At URLs that are also APIs, only a browser gets a
    /// page.
    pub fn requested_by(ctx: &RequestContext) -> Option<Self> {
        let (path, method) = (ctx.path(), &ctx.head.method);
        let (reads, posts) = (
            matches!(*method, Method::GET | Method::HEAD),
            method == Method::POST,
        );
        let browses = reads && is_from_browser(&ctx.head);
        let has = |name| ctx.parameter(name).is_some();
        let top = path.split('/').find(|name| !name.is_empty());
        Some(
            match (top.unwrap_or_default(), path.trim_end_matches('/')) {
                ("DAV", _) if posts && has("do") => Self::WriteAction,
                ("DAV", _) if reads && has("info") => Self::Details,
                ("DAV", _) if reads && has("thumbnail") => Self::Thumbnail,
                ("DAV", _) if browses && ["audit", "space", "duplicates"].into_iter().any(has) => {
                    Self::Report
                }
                ("DAV", _)
                    if ctx
                        .parameter("metadata")
                        .is_some_and(|value| value.is_empty())
                        && (browses || (posts && is_from_script(&ctx.head))) =>
                {
                    Self::Sheet
                }
                _ if has("meta")
                    || has("zip")
                    || has("links")
                    || has("metadata")
                    || has("history")
                    || has("version")
                    || has("format")
                    || has("output") =>
                {
                    return None;
                }
                ("DAV", _)
                    if browses && listable(ctx).is_ok_and(|resource| resource.is_folder()) =>
                {
                    Self::Folder
                }
                ("", _) if browses || (reads && prefers_html(ctx)) => Self::Front,
                ("assets", _) if reads => Self::Asset,
                (_, "/sign-in") if reads => Self::SignIn,
                (_, "/search") if reads => Self::Search,
                (_, "/shared") if reads => Self::Shared,
                (_, "/about") if reads => Self::About,
                (_, "/crawls") if reads || posts => Self::Crawls,
                (_, "/account") if reads || posts => Self::Account,
                (_, "/admin") if reads || posts => Self::Admin,
                ("dataspace", _) if browses => Self::User,
                ("tag", _) if browses || posts => Self::Tag,
                (_, "/schemas") if browses => Self::Schemas,
                (_, "/sparql") if browses || (posts && has("page")) => Self::Query,
                _ => return None,
            },
        )
    }

    pub async fn serve(self, mut ctx: RequestContext, body: &mut RequestBody) -> Result {
        let mut form = None;
        if ctx.head.method == Method::POST && !matches!(self, Self::Sheet) {
            match self {
                Self::Query => ctx.require_own_origin()?,
                _ => ctx.require_writer()?,
            }
            form = Some(Form::read(body).await?);
            ctx.reload_caller()?;
        }
        if let (Self::WriteAction | Self::Admin, Some(form)) = (&self, &form)
            && let Some(question) = confirm::ask(&ctx, form)?
        {
            return Ok(question);
        }
        match (self, form) {
            (Self::Asset, _) => assets::serve(&ctx),
            (Self::Front, _) => front::show(&ctx),
            (Self::SignIn, _) => front::sign_in(&ctx),
            (Self::Folder, _) => folder::show(ctx).await,
            (Self::Details, _) => file::show(ctx).await,
            (Self::Thumbnail, _) => thumbnail::serve(&ctx).await,
            (Self::WriteAction, form) => actions::perform(&ctx, &form.unwrap_or_default()).await,
            (Self::Report, _) => {
                blocking(|| reports::show(&ctx)).map_err(|error| error.for_caller(&ctx.caller))
            }
            (Self::Sheet, _) => cataloguing::sheet_page(&ctx, body).await,
            (Self::Shared, _) => blocking(|| sharing::show_all(&ctx)),
            (Self::Search, _) => search::show(ctx).await,
            (Self::About, _) => about::show(ctx).await,
            (Self::User, _) => about::show_user(ctx).await,
            (Self::Tag, None) => tag::show(ctx).await,
            (Self::Tag, Some(form)) => tag::nest(ctx, &form).await,
            (Self::Schemas, _) => schemas::show(&ctx),
            (Self::Query, form) => query::show(ctx, form).await,
            (Self::Crawls, form) => crawls::serve(&ctx, form),
            (Self::Account, form) => account::serve(&ctx, form).await,
            (Self::Admin, form) => admin::serve(&ctx, form).await,
        }
    }
}

/// Returns the resource at the request's path, if the caller may read it.
fn resource(ctx: &RequestContext) -> Result<Resource> {
    let path = address::decode_path(ctx.path())?.path;
    let found = ctx
        .state
        .drive
        .read(|reader| reader.readable(&ctx.caller, &path));
    found.map_err(|error| crate::exchange::HttpError::from(error).for_caller(&ctx.caller))
}

/// Like [`resource`], but also finds a folder on the way to something readable.
fn listable(ctx: &RequestContext) -> Result<Resource> {
    let path = address::decode_path(ctx.path())?.path;
    let found = ctx
        .state
        .drive
        .read(|reader| reader.listable(&ctx.caller, &path));
    found.map_err(|error| crate::exchange::HttpError::from(error).for_caller(&ctx.caller))
}
