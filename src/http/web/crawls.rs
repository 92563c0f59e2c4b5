//! `/crawls`: adding, running and watching crawls.

use askama::Template;
use valise_drive::Location;
use valise_outbound::crawler::store::{self, Crawl, CrawlOptions, CrawlPage, Follow};
use valise_outbound::crawler::{self, CrawlProgress, DEFAULT_DEPTH, DEFAULT_PAGE_LIMIT};

use super::Form;
use super::card::Time;
use super::layout::{Layout, redirect, with_status};
use super::links::{self, Link};
use crate::exchange::{HttpError, RequestContext, Result, blocking};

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
    let Some(form) = form else {
        let defaults = Form::default()
            .and("depth", &DEFAULT_DEPTH.to_string())
            .and("limit", &DEFAULT_PAGE_LIMIT.to_string());
        return page(ctx, defaults.and("extracts", "on"), None);
    };
    let (drive, caller) = (&ctx.state.drive, &ctx.caller);
    let id = || number(&form, "number");
    blocking(|| {
        match form.get("action") {
            "run" => store::run_crawl(drive, caller, id()?)?,
            "stop" => store::stop_crawl(drive, caller, id()?, None)?,
            "remove" => store::remove_crawl(drive, caller, id()?)?,
            "add" => {
                if let Err(error) = add(ctx, user, &form) {
                    // Show the form again with the values that were entered.
                    let page = page(ctx, form.clone(), Some(error.message))?;
                    return Ok(with_status(page, error.status));
                }
            }
            other => {
                return Err(HttpError::bad_request(format!(
                    "there is no action {other:?}"
                )));
            }
        }
        Ok(redirect(&Layout::of(ctx)?.at("/crawls")))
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
