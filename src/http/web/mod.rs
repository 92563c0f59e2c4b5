//! Pages for a browser, rendered from `templates/`.

mod about;
mod account;
mod actions;
mod admin;
mod assets;
mod card;
mod crawls;
mod facts;
mod file;
mod folder;
mod frame;
mod front;
mod links;
mod paging;
mod parts;
mod query;
mod schemas;
mod search;
mod sharing;
mod tag;
mod thumbnail;

use http::Method;
use http::header::ACCEPT;
use http::request::Parts;
use valise_drive::Resource;
use valise_ingest::address;

use crate::exchange::{Form, RequestBody, RequestContext, Result};
pub use frame::redirect;
pub use front::{refusal, sign_in_again};
pub use links::Links;

#[derive(Clone, Copy)]
pub enum Page {
    Asset,
    Front,
    SignIn,
    Folder,
    Details,
    Thumbnail,
    Action,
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

/// Programs ask for HTML too, but only browsers put it first and XHTML beside it.
pub fn is_from_a_browser(head: &Parts) -> bool {
    let accept = head.headers.get(ACCEPT).and_then(|it| it.to_str().ok());
    accept.is_some_and(|it| it.starts_with("text/html,") && it.contains("application/xhtml+xml"))
}

impl Page {
    /// Where programs use the same address, only a browser gets a page.
    pub fn asked_for(call: &RequestContext) -> Option<Self> {
        let (path, method) = (call.path(), &call.head.method);
        let (reads, posts) = (
            matches!(*method, Method::GET | Method::HEAD),
            method == Method::POST,
        );
        let browses = reads && is_from_a_browser(&call.head);
        let has = |name| call.parameter(name).is_some();
        let top = path.split('/').find(|name| !name.is_empty());
        Some(
            match (top.unwrap_or_default(), path.trim_end_matches('/')) {
                ("DAV", _) if posts && has("do") => Self::Action,
                ("DAV", _) if reads && has("info") => Self::Details,
                ("DAV", _) if reads && has("thumbnail") => Self::Thumbnail,
                _ if has("meta")
                    || has("history")
                    || has("version")
                    || has("format")
                    || has("output") =>
                {
                    return None;
                }
                ("DAV", _) if browses && resource(call).is_ok_and(|it| it.is_folder()) => {
                    Self::Folder
                }
                ("", _) if browses => Self::Front,
                ("assets", _) if reads => Self::Asset,
                (_, "/sign-in") if reads => Self::SignIn,
                (_, "/search") if reads => Self::Search,
                (_, "/about") if reads => Self::About,
                (_, "/crawls") if reads || posts => Self::Crawls,
                (_, "/account") if reads || posts => Self::Account,
                (_, "/admin") if reads || posts => Self::Admin,
                ("dataspace", _) if browses => Self::User,
                ("tag", _) if browses || posts => Self::Tag,
                (_, "/schemas") if browses => Self::Schemas,
                (_, "/sparql") if browses => Self::Query,
                _ => return None,
            },
        )
    }

    pub async fn serve(self, mut call: RequestContext, body: &mut RequestBody) -> Result {
        let mut form = None;
        if call.head.method == Method::POST {
            call.require_writer()?;
            form = Some(Form::read(body).await?);
            call.renew_caller()?;
        }
        match (self, form) {
            (Self::Asset, _) => assets::serve(&call),
            (Self::Front, _) => front::show(&call),
            (Self::SignIn, _) => front::sign_in(&call),
            (Self::Folder, _) => folder::show(call).await,
            (Self::Details, _) => file::show(call).await,
            (Self::Thumbnail, _) => thumbnail::serve(&call).await,
            (Self::Action, form) => actions::perform(&call, &form.unwrap_or_default()),
            (Self::Search, _) => search::show(call).await,
            (Self::About, _) => about::show(call).await,
            (Self::User, _) => about::show_user(call).await,
            (Self::Tag, None) => tag::show(call).await,
            (Self::Tag, Some(form)) => tag::nest(call, &form).await,
            (Self::Schemas, _) => schemas::show(&call),
            (Self::Query, _) => query::show(call).await,
            (Self::Crawls, form) => crawls::serve(&call, form),
            (Self::Account, form) => account::serve(&call, form).await,
            (Self::Admin, form) => admin::serve(&call, form).await,
        }
    }
}

/// What the address names, if the caller may read it.
fn resource(call: &RequestContext) -> Result<Resource> {
    let path = address::decode_path(call.path())?.path;
    let found = call.site.drive.read(|it| it.readable(&call.caller, &path));
    found.map_err(|error| crate::exchange::HttpError::from(error).for_caller(&call.caller))
}
