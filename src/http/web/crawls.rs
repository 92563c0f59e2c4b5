//! `/crawls`: adding, running and watching crawls.

use askama::Template;
use valise_drive::{Bounds, Location};
use valise_outbound::crawler::store::{self, Crawl, CrawlOptions, CrawlPage, Follow, PageState};
use valise_outbound::crawler::{self, CrawlProgress, DEFAULT_DEPTH, DEFAULT_PAGE_LIMIT};

use super::Form;
use super::card::Time;
use super::layout::{Layout, with_status};
use super::links::{self, Link};
use crate::exchange::{HttpError, RequestContext, Result, blocking, is_from_script};

const STARTED: &str = "The crawl has started.";
const REMARKS_SHOWN: u32 = 20;

#[derive(Template)]
#[template(path = "crawls.html")]
struct Crawls<'a> {
    layout: &'a Layout,
    crawls: Vec<CrawlRow>,
    /// The values in the form for a new crawl.
    fields: Form,
    error: Option<String>,
}

struct CrawlRow {
    crawl: Crawl,
    folder: Link,
    progress: CrawlProgress,
    every: Option<String>,
    pages: Vec<CrawlPage>,
}

pub fn serve(ctx: &RequestContext, form: Option<Form>) -> Result {
    let user = ctx.caller.name().ok_or_else(HttpError::sign_in)?;
    // A crawl runs with all of its user's rights.
    if *ctx.caller.bounds() != Bounds::default() {
        return Err(HttpError::forbidden(
            "a token with bounds cannot use crawls",
        ));
    }
    let Some(form) = form else {
        let defaults = Form::default()
            .and("depth", &DEFAULT_DEPTH.to_string())
            .and("limit", &DEFAULT_PAGE_LIMIT.to_string());
        return page(ctx, defaults.and("extracts", "on"), None);
    };
    let (drive, caller) = (&ctx.state.drive, &ctx.caller);
    let id = || number(&form, "number");
    blocking(|| {
        let notice = match form.get("action") {
            "run" => store::run_crawl(drive, caller, id()?).map(|()| "The crawl is running.")?,
            "stop" => {
                store::stop_crawl(drive, caller, id()?, None).map(|()| "The crawl is stopped.")?
            }
            "remove" => store::remove_crawl(drive, caller, id()?)
                .map(|()| "Removed the crawl. Its files stay.")?,
            "add" if is_from_script(&ctx.head) => add(ctx, user, &form).map(|()| STARTED)?,
            "add" => {
                if let Err(error) = add(ctx, user, &form) {
                    // Show the form again with the values that were entered.
                    let page = page(ctx, form.clone(), Some(error.message))?;
                    return Ok(with_status(page, error.status));
                }
                STARTED
            }
            other => {
                return Err(HttpError::bad_request(format!(
                    "there is no action {other:?}"
                )));
            }
        };
        Ok(super::notice::redirect_with(
            ctx,
            &Layout::of(ctx)?.at("/crawls"),
            notice,
        ))
    })
}

fn add(ctx: &RequestContext, user: &str, form: &Form) -> Result<()> {
    ctx.state.sponger.fetcher.ensure_enabled()?;
    let given = |name| Some(form.get(name).trim()).filter(|value| !value.is_empty());
    let patterns = |name| form.get(name).split_whitespace().map(Into::into).collect();
    let folder =
        given("folder").ok_or_else(|| HttpError::bad_request("name a folder for the pages"))?;
    let above = match folder.starts_with("/DAV/") {
        true => vec![],
        false => vec!["DAV", "home", user],
    };
    let names = above
        .into_iter()
        .chain(folder.split('/').filter(|name| !name.is_empty()));
    let options = CrawlOptions {
        start: form.get("url").to_owned(),
        folder: Location::from_names(names)?.path,
        depth: number(form, "depth")?,
        most_pages: number(form, "limit")?,
        include: patterns("include"),
        exclude: patterns("exclude"),
        every: given("every")
            .map(crawler::parse_period)
            .transpose()
            .map_err(HttpError::bad_request)?,
        extracts: form.has("extracts"),
        follow: match (form.get("follow"), given("query")) {
            ("query", query) => Follow::Query(query.unwrap_or_default().to_owned()),
            (_, Some(_)) => {
                return Err(HttpError::bad_request(
                    "a link query was given, but \"Links to follow\" is not set to use it",
                ));
            }
            ("see-also", None) => Follow::SeeAlso,
            _ => Follow::All,
        },
    };
    crawler::add(&ctx.state.drive, &ctx.caller, options, given("mapping"))?;
    Ok(())
}

impl CrawlRow {
    fn has_failed(&self) -> bool {
        !self.crawl.is_running() && self.progress.count(PageState::Fetched) == 0
    }
}

fn number<T: std::str::FromStr>(form: &Form, name: &str) -> Result<T> {
    let error = |_| HttpError::bad_request(format!("the {name} must be a whole number"));
    form.get(name).trim().parse().map_err(error)
}

fn page(ctx: &RequestContext, fields: Form, error: Option<String>) -> Result {
    let layout = &Layout::of(ctx)?;
    let crawls = ctx.state.drive.read(|reader| {
        let shown = store::crawls(reader, &ctx.caller)?
            .into_iter()
            .rev()
            .map(|crawl| {
                let folder = &crawl.options.folder;
                Ok(CrawlRow {
                    folder: Link::new(links::display_path(folder), layout.links.path(folder, true)),
                    progress: CrawlProgress::of(&crawl, reader)?,
                    every: crawl.options.every.map(crawler::format_period),
                    pages: store::pages_with_remarks(reader, &crawl, REMARKS_SHOWN)?,
                    crawl,
                })
            });
        shown.collect()
    })?;
    layout.render(&Crawls {
        layout,
        crawls,
        fields,
        error,
    })
}
