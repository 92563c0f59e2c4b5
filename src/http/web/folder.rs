//! A folder's listing, and what was deleted from it.

use std::collections::HashSet;

use askama::Template;
use valise_drive::Resource;
use valise_indexer::ReadExtent;
use valise_ingest::address::META;
use valise_ingest::sink;

use super::actions;
use super::card::{self, Card, Report, Time};
use super::facts::Facts;
use super::frame::Frame;
use super::links::{self, Link};
use super::paging::Pages;
use crate::exchange::{Form, HttpError, RequestContext, Result, blocking};
use crate::sparql::{self, QuerySnapshot};

const FILES_A_PAGE: usize = 100;

#[derive(Template)]
#[template(path = "folder.html")]
struct Listing<'a> {
    frame: &'a Frame,
    folder: &'a Resource,
    href: String,
    trail: Vec<Link>,
    is_sink: bool,
    may_write: bool,
    /// Whether the script is to keep it up to date.
    is_live: bool,
    search: String,
    /// Each with how the listing is sorted by it, in the words of `aria-sort`.
    columns: Vec<Link>,
    entries: Vec<Entry>,
    total: usize,
    pages: Pages,
    destinations: Vec<String>,
}

struct Entry {
    card: Card,
    size: String,
    modified: Time,
    is_public: bool,
    is_private: bool,
    is_scratch: bool,
    report: Option<Report>,
}

#[derive(Template)]
#[template(path = "deleted.html")]
struct Deleted<'a> {
    frame: &'a Frame,
    folder: &'a Resource,
    href: String,
    trail: Vec<Link>,
    entries: Vec<Gone>,
    /// How many deleted scratch files it leaves out.
    scratch_files: usize,
    pages: Pages,
}

struct Gone {
    card: Card,
    place: String,
    href: String,
    version: u64,
    deleted: Time,
    /// Who deleted or moved it, as the end of a sentence.
    how: String,
}

pub async fn show(call: RequestContext) -> Result {
    let (folder, fields) = (super::resource(&call)?, Form::in_url(&call));
    if fields.has("deleted") {
        return blocking(|| deleted(&call, &folder, &fields));
    }
    let mut children = blocking(|| call.site.drive.read(|reader| reader.children(&folder)))?;
    children.retain(|it| it.readable_by(&call.caller));
    sort(&mut children, fields.get("sort"));
    let (total, pages) = (children.len(), Pages::of(&fields, FILES_A_PAGE));
    let shown = Vec::from_iter(
        children
            .into_iter()
            .skip(pages.skipped())
            .take(pages.length),
    );
    let names = shown
        .iter()
        .map(|it| call.site.base.iri(it).into_string() + META)
        .collect();
    sparql::look(call, names, ReadExtent::Named, move |sight| {
        let (call, path) = (sight.call, &folder.path);
        let frame = &Frame::of(call)?;
        let entries = shown
            .iter()
            .map(|it| entry(sight, frame, it))
            .collect::<Result<Vec<_>>>()?;
        let (is_sink, may_write) = (sink::is_sink(path), folder.writable_by(&call.caller));
        let is_pending = |it: &Entry| it.report.as_ref().is_some_and(|it| it.status == "pending");
        let local = call
            .site
            .base
            .iri(&folder)
            .into_string()
            .split_off(call.site.base.as_str().len());
        frame.render(&Listing {
            frame,
            folder: &folder,
            href: frame.links.path(path, true),
            trail: frame.links.trail(path),
            is_sink,
            may_write,
            is_live: is_sink || entries.iter().any(is_pending),
            search: frame.links.search("folder", &local),
            columns: columns(fields.get("sort")),
            entries,
            total,
            pages: pages.of_total(total),
            destinations: if may_write {
                actions::destinations(call, path)?
            } else {
                Vec::new()
            },
        })
    })
    .await
}

fn entry(sight: &QuerySnapshot<'_>, frame: &Frame, resource: &Resource) -> Result<Entry> {
    let iri = sight.call.site.base.iri(resource);
    let (facts, path) = (Facts::describing(sight, iri.as_str())?, &resource.path);
    let card = match path.owner() {
        Some(_) => Card::of(&facts, &frame.links, iri.as_str())?,
        None => Card::bare(&frame.links, path, true),
    };
    Ok(Entry {
        card,
        size: (resource.content.as_ref())
            .map(|it| card::size(it.size))
            .unwrap_or_default(),
        modified: Time::of(resource.modified),
        is_public: resource.readable_by(&valise_drive::Caller::Anonymous),
        is_private: resource.is_private() && !path.is_home(),
        is_scratch: resource.scratch,
        report: Report::of(sight, &facts, resource)?,
    })
}

/// Folders come first. A minus before the order turns it round.
fn sort(children: &mut [Resource], order: &str) {
    children.sort_by_cached_key(|it| in_natural_order(it.path.name()));
    match order.trim_start_matches('-') {
        "size" => children.sort_by_key(Resource::size),
        "modified" => children.sort_by_key(|it| it.modified),
        _ => {}
    }
    if order.starts_with('-') {
        children.reverse();
    }
    children.sort_by_key(|it| !it.is_folder());
}

/// A key under which `b` comes before `C`, and `9` before `10`.
fn in_natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let name =
        String::from_iter(unicode_normalization::UnicodeNormalization::nfd(name)).to_lowercase();
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => (
            run.iter().skip_while(|it| **it == b'0').count(),
            run.to_vec(),
        ),
        false => (usize::MAX, run.to_vec()),
    };
    runs.map(key).collect()
}

fn columns(order: &str) -> Vec<Link> {
    let order = if order.is_empty() { "name" } else { order };
    let columns = [
        ("Name", "name", "-name"),
        ("Size", "-size", "size"),
        ("Modified", "-modified", "modified"),
    ];
    let column = |(text, first, second): (&str, &str, &str)| {
        let state = match order.starts_with('-') {
            _ if order != first && order != second => "none",
            true => "descending",
            false => "ascending",
        };
        Link::new(
            text,
            format!("?sort={}", if order == first { second } else { first }),
        )
        .noted(state)
    };
    columns.map(column).into()
}

fn deleted(call: &RequestContext, folder: &Resource, fields: &Form) -> Result {
    let frame = &Frame::of(call)?;
    let history = call
        .site
        .drive
        .read(|reader| reader.history(&call.caller, &folder.path));
    let mut versions = history.map_err(|it| HttpError::from(it).for_caller(&call.caller))?;
    versions.retain(|it| it.is_deleted() && it.path != folder.path);
    let all = versions.len();
    versions.retain(|it| !it.is_scratch() || fields.get("deleted") == "all");
    let scratch_files = all - versions.len();
    // What went with a folder comes back with it.
    let all = HashSet::<_>::from_iter(versions.iter().map(|it| (Some(it.path.clone()), it.ended)));
    versions.retain(|it| !all.contains(&(it.path.parent(), it.ended)));
    let pages = Pages::of(fields, FILES_A_PAGE).of_total(versions.len());
    let entries = versions
        .iter()
        .skip(pages.skipped())
        .take(pages.length)
        .map(|it| Gone {
            card: Card::bare(&frame.links, &it.path, it.content.is_none()),
            place: links::place(&it.path.parent().unwrap_or_default()),
            href: frame.links.path(&it.path, it.content.is_none()),
            version: it.id,
            deleted: Time::of(it.ended),
            how: match &it.ended_by {
                Some(user) if it.is_moved_away() => format!(", moved to another home by {user}"),
                Some(user) => format!(", deleted by {user}"),
                None => String::new(),
            },
        });
    frame.render(&Deleted {
        frame,
        folder,
        href: frame.links.path(&folder.path, true),
        trail: frame.links.trail(&folder.path),
        entries: entries.collect(),
        scratch_files,
        pages,
    })
}
