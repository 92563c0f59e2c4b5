//! The pages that list a folder's contents and its deleted files.

use std::collections::HashSet;

use askama::Template;
use valise_drive::Resource;
use valise_indexer::ReadExtent;
use valise_ingest::address::META;
use valise_ingest::sink;

use super::actions;
use super::card::{self, Card, FileStatus, Time};
use super::facts::Facts;
use super::layout::Layout;
use super::links::{self, Link};
use super::paging::Pagination;
use crate::exchange::{Form, HttpError, RequestContext, Result, blocking};
use crate::sparql::{self, QuerySnapshot};

const PAGE_SIZE: usize = 100;

#[derive(Template)]
#[template(path = "folder.html")]
struct Listing<'a> {
    layout: &'a Layout,
    folder: &'a Resource,
    href: String,
    trail: Vec<Link>,
    is_sink: bool,
    may_write: bool,
    /// Whether the script refreshes the listing.
    is_live: bool,
    search: String,
    /// The column headings. Each link's note is its `aria-sort` value.
    columns: Vec<Link>,
    entries: Vec<FolderEntry>,
    total: usize,
    pages: Pagination,
    destinations: Vec<String>,
}

struct FolderEntry {
    card: Card,
    size: String,
    modified: Time,
    is_public: bool,
    is_private: bool,
    is_scratch: bool,
    report: Option<FileStatus>,
}

#[derive(Template)]
#[template(path = "deleted.html")]
struct Deleted<'a> {
    layout: &'a Layout,
    folder: &'a Resource,
    href: String,
    trail: Vec<Link>,
    entries: Vec<DeletedEntry>,
    /// How many deleted scratch files are hidden.
    scratch_files: usize,
    pages: Pagination,
}

struct DeletedEntry {
    card: Card,
    place: String,
    href: String,
    version: u64,
    deleted: Time,
    /// Who deleted or moved it, phrased as the end of a sentence.
    how: String,
}

pub async fn show(ctx: RequestContext) -> Result {
    let (folder, fields) = (super::resource(&ctx)?, Form::from_url(&ctx));
    if fields.has("deleted") {
        return blocking(|| deleted(&ctx, &folder, &fields));
    }
    let mut children = blocking(|| ctx.state.drive.read(|reader| reader.children(&folder)))?;
    children.retain(|child| child.readable_by(&ctx.caller));
    sort(&mut children, fields.get("sort"));
    let (total, pages) = (children.len(), Pagination::of(&fields, PAGE_SIZE));
    let mut shown = Vec::from_iter(
        children
            .into_iter()
            .skip(pages.skipped())
            .take(pages.length),
    );
    blocking(|| {
        shown
            .iter_mut()
            .for_each(|child| ctx.state.indexer.settle(child))
    });
    let names = shown
        .iter()
        .map(|child| ctx.state.base.iri(child).into_string() + META)
        .collect();
    sparql::with_snapshot(ctx, names, ReadExtent::Named, move |snapshot| {
        let (ctx, path) = (snapshot.ctx, &folder.path);
        let layout = &Layout::of(ctx)?;
        let entries = shown
            .iter()
            .map(|child| entry(snapshot, layout, child))
            .collect::<Result<Vec<_>>>()?;
        let (is_sink, may_write) = (sink::is_sink(path), folder.writable_by(&ctx.caller));
        let is_pending = |entry: &FolderEntry| {
            entry
                .report
                .as_ref()
                .is_some_and(|report| report.status == "pending")
        };
        let local = ctx
            .state
            .base
            .iri(&folder)
            .into_string()
            .split_off(ctx.state.base.as_str().len());
        layout.render(&Listing {
            layout,
            folder: &folder,
            href: layout.links.path(path, true),
            trail: layout.links.breadcrumbs(path),
            is_sink,
            may_write,
            is_live: is_sink || entries.iter().any(is_pending),
            search: layout.links.search("folder", &local),
            columns: columns(fields.get("sort")),
            entries,
            total,
            pages: pages.of_total(total),
            destinations: if may_write {
                actions::destinations(ctx, path)?
            } else {
                Vec::new()
            },
        })
    })
    .await
}

fn entry(
    snapshot: &QuerySnapshot<'_>,
    layout: &Layout,
    resource: &Resource,
) -> Result<FolderEntry> {
    let iri = snapshot.ctx.state.base.iri(resource);
    let (facts, path) = (Facts::describing(snapshot, iri.as_str())?, &resource.path);
    let card = match path.owner() {
        Some(_) => Card::of(&facts, &layout.links, iri.as_str())?,
        None => Card::bare(&layout.links, path, true),
    };
    Ok(FolderEntry {
        card,
        size: (resource.content.as_ref())
            .map(|content| card::size(content.size))
            .unwrap_or_default(),
        modified: Time::of(resource.modified),
        is_public: resource.readable_by(&valise_drive::Caller::Anonymous),
        is_private: resource.is_private() && !path.is_home(),
        is_scratch: resource.scratch,
        report: FileStatus::of(snapshot, &facts, resource)?,
    })
}

/// Sorts by `order`, with folders first. A leading minus reverses the order.
fn sort(children: &mut [Resource], order: &str) {
    children.sort_by_cached_key(|child| in_natural_order(child.path.name()));
    match order.trim_start_matches('-') {
        "size" => children.sort_by_key(Resource::size),
        "modified" => children.sort_by_key(|child| child.modified),
        _ => {}
    }
    if order.starts_with('-') {
        children.reverse();
    }
    children.sort_by_key(|child| !child.is_folder());
}

/// Returns a sort key that puts `b` before `C`, and `9` before `10`.
fn in_natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let name =
        String::from_iter(unicode_normalization::UnicodeNormalization::nfd(name)).to_lowercase();
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match run[0].is_ascii_digit() {
        true => (
            run.iter().skip_while(|digit| **digit == b'0').count(),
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
        .with_note(state)
    };
    columns.map(column).into()
}

fn deleted(ctx: &RequestContext, folder: &Resource, fields: &Form) -> Result {
    let layout = &Layout::of(ctx)?;
    let history = ctx
        .state
        .drive
        .read(|reader| reader.history(&ctx.caller, &folder.path));
    let mut versions = history.map_err(|error| HttpError::from(error).for_caller(&ctx.caller))?;
    versions.retain(|version| version.is_deleted() && version.path != folder.path);
    let all = versions.len();
    versions.retain(|version| !version.is_scratch() || fields.get("deleted") == "all");
    let scratch_files = all - versions.len();
    // Entries that were deleted with their folder are hidden, because restoring it restores them.
    let all = HashSet::<_>::from_iter(
        versions
            .iter()
            .map(|version| (Some(version.path.clone()), version.ended)),
    );
    versions.retain(|version| !all.contains(&(version.path.parent(), version.ended)));
    let pages = Pagination::of(fields, PAGE_SIZE).of_total(versions.len());
    let entries = versions
        .iter()
        .skip(pages.skipped())
        .take(pages.length)
        .map(|version| DeletedEntry {
            card: Card::bare(&layout.links, &version.path, version.content.is_none()),
            place: links::display_path(&version.path.parent().unwrap_or_default()),
            href: layout.links.path(&version.path, version.content.is_none()),
            version: version.id,
            deleted: Time::of(version.ended),
            how: match &version.ended_by {
                Some(user) if version.is_moved_away() => {
                    format!(", moved to another home by {user}")
                }
                Some(user) => format!(", deleted by {user}"),
                None => String::new(),
            },
        });
    layout.render(&Deleted {
        layout,
        folder,
        href: layout.links.path(&folder.path, true),
        trail: layout.links.breadcrumbs(&folder.path),
        entries: entries.collect(),
        scratch_files,
        pages,
    })
}
