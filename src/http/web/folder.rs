//! The page that lists a folder's contents.

use std::collections::HashSet;

use askama::Template;
use valise_drive::{Caller, Grantee, Resource, ResourceId};
use valise_indexer::ReadExtent;
use valise_ingest::address::META;
use valise_ingest::sink;

use super::card::{self, Card, FileStatus, Time};
use super::facts::Facts;
use super::layout::Layout;
use super::links::Link;
use super::paging::Pagination;
use super::picker::Picker;
use super::query_folder::{self, Shown};
use crate::exchange::{Form, RequestContext, Result, blocking};
use crate::sparql::query_folder::QueryFolder;
use crate::sparql::{self, QuerySnapshot};

pub const PAGE_SIZE: usize = 100;

#[derive(Template)]
#[template(path = "folder.html")]
struct Listing<'a> {
    layout: &'a Layout,
    folder: &'a Resource,
    href: String,
    trail: Vec<Link>,
    badges: Vec<Link>,
    is_sink: bool,
    query: Option<Shown>,
    /// False for a folder that only leads to others.
    may_read: bool,
    is_managed: bool,
    sort: &'a str,
    may_write: bool,
    /// Whether the script refreshes the listing.
    is_live: bool,
    search: String,
    /// The column headings. Each link's note is its `aria-sort` value.
    columns: Vec<Link>,
    entries: Vec<FolderEntry>,
    total: usize,
    pages: Pagination,
    picker: Picker,
}

struct FolderEntry {
    card: Card,
    size: String,
    /// `None` for a folder that only leads to others.
    modified: Option<Time>,
    badges: Vec<Link>,
    /// Whether it is one of the folders that a home starts with.
    is_standard: bool,
    is_scratch: bool,
    report: Option<FileStatus>,
}

pub async fn show(ctx: RequestContext) -> Result {
    let (folder, fields) = (super::listable(&ctx)?, Form::from_url(&ctx));
    if fields.has("deleted") {
        return blocking(|| super::deleted::show(&ctx, &folder, &fields));
    }
    let (mut children, links) = blocking(|| {
        ctx.state.drive.read(|reader| {
            let links = folder
                .is_managed_by(&ctx.caller)
                .then(|| reader.links_within(&folder.path))
                .transpose()?;
            Ok((
                reader.visible_among(&ctx.caller, &folder, reader.children(&folder)?)?,
                links.unwrap_or_default(),
            ))
        })
    })?;
    let query = match QueryFolder::of(&ctx, &folder)? {
        Some(query) => Some(query_folder::show(&ctx, &query, &mut children).await?),
        None => None,
    };
    let linked = HashSet::from_iter(links.iter().map(|link| link.resource));
    sort(&mut children, fields.get("sort"));
    let (total, pages) = (
        children.len(),
        Pagination::of(&fields, PAGE_SIZE).at_most(children.len()),
    );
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
        .flat_map(|child| own_graphs(&ctx, child))
        .collect();
    sparql::with_snapshot(ctx, names, ReadExtent::Named, move |snapshot| {
        let (ctx, path) = (snapshot.ctx, &folder.path);
        let layout = &Layout::of(ctx)?;
        let entries = shown
            .iter()
            .map(|child| entry(snapshot, layout, child, &linked))
            .collect::<Result<Vec<_>>>()?;
        let (is_sink, may_write) = (
            sink::is_sink(path),
            query.is_none() && folder.writable_by(&ctx.caller),
        );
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
            trail: layout.links.breadcrumbs(ctx, path)?,
            badges: badges(ctx, &folder, &linked),
            may_read: folder.readable_by(&ctx.caller),
            is_managed: folder.is_managed_by(&ctx.caller),
            sort: fields.get("sort"),
            is_sink,
            query,
            may_write,
            is_live: is_sink || entries.iter().any(is_pending),
            search: layout.links.search("folder", &local),
            columns: columns(fields.get("sort")),
            entries,
            total,
            pages: pages.of_total(total),
            picker: if may_write {
                Picker::of(ctx, path)?
            } else {
                Picker::default()
            },
        })
    })
    .await
}

fn entry(
    snapshot: &QuerySnapshot<'_>,
    layout: &Layout,
    resource: &Resource,
    linked: &HashSet<ResourceId>,
) -> Result<FolderEntry> {
    let iri = snapshot.ctx.state.base.iri(resource);
    let (names, path) = (own_graphs(snapshot.ctx, resource), &resource.path);
    let facts = Facts::within(snapshot, snapshot.read(names.iter().map(String::as_str))?);
    let card = match path.owner() {
        Some(_) => Card::of(&facts, &layout.links, iri.as_str())?,
        None => Card::bare(&layout.links, path, true),
    };
    Ok(FolderEntry {
        card,
        size: (resource.content.as_ref())
            .map(|content| card::size(content.size))
            .unwrap_or_default(),
        modified: resource
            .readable_by(&snapshot.ctx.caller)
            .then(|| Time::of(resource.modified)),
        badges: badges(snapshot.ctx, resource, linked),
        is_standard: path.is_standard_folder(),
        is_scratch: resource.scratch,
        report: FileStatus::of(snapshot, &facts, resource)?,
    })
}

/// Returns the graphs that a row is made from. The title of a fetched page is among its data.
fn own_graphs(ctx: &RequestContext, resource: &Resource) -> Vec<String> {
    let iri = ctx.state.base.iri(resource).into_string();
    let may_be_fetched = !resource.is_folder()
        && resource.properties_position > 0
        && !sink::is_in_sink(&resource.path);
    [format!("{iri}{META}")]
        .into_iter()
        .chain(may_be_fetched.then_some(iri))
        .collect()
}

/// Says who else has access. Only those who manage the resource are told of names and links. Each
/// link's note is the badge's explanation.
fn badges(ctx: &RequestContext, resource: &Resource, linked: &HashSet<ResourceId>) -> Vec<Link> {
    let named = resource
        .access
        .grants()
        .into_keys()
        .filter(|grantee| *grantee != Grantee::Public);
    let named = Vec::from_iter(named.map(|grantee| grantee.to_string())).join(", ");
    let is_public = resource.readable_by(&Caller::Anonymous);
    // In a space everything is shared, so only what is shared further stands out.
    let stands_out = !resource.path.is_in_space()
        || (resource.own_grants().next().is_some() && !resource.path.is_home());
    let badges = [
        (is_public, "public", "Anyone may read it".to_owned()),
        (
            !is_public && resource.is_private() && !resource.path.is_home(),
            "private",
            "The grants of the folders above do not apply".to_owned(),
        ),
        (
            !named.is_empty()
                && stands_out
                && !resource.scratch
                && resource.is_managed_by(&ctx.caller),
            "shared",
            format!("Shared with {named}"),
        ),
        (
            linked.contains(&resource.id),
            "link",
            "Shared by a link".to_owned(),
        ),
    ];
    badges
        .into_iter()
        .filter(|badge| badge.0)
        .map(|(_, word, meaning)| Link::new(word, "").with_note(meaning))
        .collect()
}

/// Sorts by `order`, with folders first. A leading minus reverses the order.
pub fn sort(children: &mut [Resource], order: &str) {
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
