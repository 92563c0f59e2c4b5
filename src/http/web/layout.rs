//! The layout that all pages share, and their response headers.

use std::borrow::Borrow;

use askama::Template;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY, VARY};
use http::{StatusCode, Uri};
use valise_drive::Caller;
use valise_ingest::address::BaseUrl;
use valise_rdf::outcome;

use super::{Form, Links, assets};
use crate::exchange::{self, HttpError, HttpResponse, RequestContext, Result, WithHeader};

pub struct Layout {
    pub links: Links,
    pub user: Option<String>,
    pub is_admin: bool,
    /// This page's own URL, to return to after signing in.
    pub here: String,
    /// The text in the search box.
    pub words: String,
    pub notice: Option<String>,
    /// Whether the page is seen through a link, whose holder has no use for the rest of the site.
    pub is_for_link: bool,
    /// How many files the page does not reflect yet.
    pub pending: usize,
    /// The CSP nonce. Users can upload scripts to this origin, so only scripts with the nonce may
    /// run.
    pub nonce: String,
}

impl Layout {
    pub fn new(base: &BaseUrl, caller: &Caller, uri: &Uri) -> Result<Self> {
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        Ok(Self {
            links: Links::of(base),
            user: caller.name().map(Into::into),
            is_admin: caller.user().is_some_and(|user| user.admin),
            here: format!("{}{}", base.prefix(), base.without_prefix(path)),
            words: String::new(),
            notice: None,
            is_for_link: base.without_prefix(path).starts_with(crate::dav::LINKS),
            pending: 0,
            nonce: valise_drive::random_secret()?,
        })
    }

    pub fn of(ctx: &RequestContext) -> Result<Self> {
        Ok(Self {
            notice: super::notice::of(ctx),
            ..Self::new(&ctx.state.base, &ctx.caller, &ctx.head.uri)?
        })
    }

    pub fn with_pending(self, pending: usize) -> Self {
        Self { pending, ..self }
    }

    /// Returns the URL of a page on this server.
    pub fn at(&self, path: &str) -> String {
        self.links.at(path)
    }

    pub fn counted(&self, count: impl Borrow<usize>, noun: &str) -> String {
        outcome::counted(*count.borrow() as u64, noun)
    }

    pub fn asset(&self, name: &str) -> String {
        self.at(&assets::path(name))
    }

    pub fn sign_in(&self) -> String {
        let next = match self.here == self.at("/") {
            true => String::new(),
            false => Form::default().and("next", &self.here).query(),
        };
        self.at("/sign-in") + &next
    }

    pub fn render(&self, page: &impl Template) -> Result {
        let html = page.render().map_err(HttpError::internal)?;
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src 'self'; \
             media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; \
             frame-ancestors 'none'",
            self.nonce
        );
        Ok(
            exchange::content(StatusCode::OK, "text/html; charset=utf-8", html)
                .with(CONTENT_SECURITY_POLICY, policy)
                .with(REFERRER_POLICY, "same-origin")
                .with(CACHE_CONTROL, "no-store")
                .with(VARY, "Accept"),
        )
    }
}

pub fn with_status(mut response: HttpResponse, status: StatusCode) -> HttpResponse {
    *response.status_mut() = status;
    response
}

pub fn redirect(address: &str) -> HttpResponse {
    exchange::empty(StatusCode::SEE_OTHER).with(LOCATION, address)
}
