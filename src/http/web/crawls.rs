//! `/crawls`: adding, running and watching crawls.

use askama::Template;
use valise_drive::Location;
use valise_outbound::crawler::store::{self, Crawl, CrawlOptions, CrawlPage, Follow};
use valise_outbound::crawler::{self, Progress, USUAL_DEPTH, USUAL_PAGES};

use super::Form;
use super::card::Time;
use super::frame::{Frame, redirect, with_status};
use super::links::{self, Link};
use crate::exchange::{HttpError, RequestContext, Result, blocking};

const REMARKS_SHOWN: u32 = 20;

#[derive(Template)]
#[template(path = "crawls.html")]
struct Crawls<'a> {
    frame: &'a Frame,
    crawls: Vec<Shown>,
    /// What the form for a new one holds.
    fields: Form,
    fault: Option<String>,
}

struct Shown {
    crawl: Crawl,
    folder: Link,
    progress: Progress,
    every: Option<String>,
    pages: Vec<CrawlPage>,
}

pub fn serve(call: &RequestContext, form: Option<Form>) -> Result {
    let user = call.caller.name().ok_or_else(HttpError::sign_in)?;
    let Some(form) = form else {
        let usual = Form::default()
            .and("depth", &USUAL_DEPTH.to_string())
            .and("limit", &USUAL_PAGES.to_string());
        return page(call, usual.and("extracts", "on"), None);
    };
    let (drive, caller) = (&call.site.drive, &call.caller);
    let id = || number(&form, "number");
    blocking(|| {
        match form.get("action") {
            "run" => store::run_crawl(drive, caller, id()?)?,
            "stop" => store::stop_crawl(drive, caller, id()?, None)?,
            "remove" => store::remove_crawl(drive, caller, id()?)?,
            "add" => {
                if let Err(refusal) = add(call, user, &form) {
                    // What was typed is not lost.
                    let page = page(call, form.clone(), Some(refusal.message))?;
                    return Ok(with_status(page, refusal.status));
                }
            }
            other => return Err(HttpError::bad(format!("there is no action {other:?}"))),
        }
        Ok(redirect(&Frame::of(call)?.at("/crawls")))
    })
}

fn add(call: &RequestContext, user: &str, form: &Form) -> Result<()> {
    call.site.sponger.fetcher.require_on()?;
    let given = |name| Some(form.get(name).trim()).filter(|it| !it.is_empty());
    let patterns = |name| form.get(name).split_whitespace().map(Into::into).collect();
    let folder = given("folder").ok_or_else(|| HttpError::bad("name a folder for the pages"))?;
    let above = match folder.starts_with("/DAV/") {
        true => vec![],
        false => vec!["DAV", "home", user],
    };
    let names = above
        .into_iter()
        .chain(folder.split('/').filter(|it| !it.is_empty()));
    let terms = CrawlOptions {
        start: form.get("url").to_owned(),
        folder: Location::from_names(names)?.path,
        depth: number(form, "depth")?,
        most_pages: number(form, "limit")?,
        include: patterns("include"),
        exclude: patterns("exclude"),
        every: given("every")
            .map(crawler::period)
            .transpose()
            .map_err(HttpError::bad)?,
        extracts: form.has("extracts"),
        follow: match (form.get("follow"), given("query")) {
            ("query", query) => Follow::Query(query.unwrap_or_default().to_owned()),
            (_, Some(_)) => {
                return Err(HttpError::bad(
                    "there is a query for links, but other links are chosen",
                ));
            }
            ("see-also", None) => Follow::SeeAlso,
            _ => Follow::All,
        },
    };
    crawler::add(&call.site.drive, &call.caller, terms, given("mapping"))?;
    Ok(())
}

fn number<T: std::str::FromStr>(form: &Form, name: &str) -> Result<T> {
    let fault = |_| HttpError::bad(format!("the {name} must be a whole number"));
    form.get(name).trim().parse().map_err(fault)
}

fn page(call: &RequestContext, fields: Form, fault: Option<String>) -> Result {
    let frame = &Frame::of(call)?;
    let crawls = call.site.drive.read(|reader| {
        let shown = store::crawls(reader, &call.caller)?
            .into_iter()
            .rev()
            .map(|crawl| {
                let folder = &crawl.terms.folder;
                Ok(Shown {
                    folder: Link::new(links::place(folder), frame.links.path(folder, true)),
                    progress: Progress::of(&crawl, reader)?,
                    every: crawl.terms.every.map(crawler::period_in_words),
                    pages: store::remarkable_pages(reader, &crawl, REMARKS_SHOWN)?,
                    crawl,
                })
            });
        shown.collect()
    })?;
    frame.render(&Crawls {
        frame,
        crawls,
        fields,
        fault,
    })
}
