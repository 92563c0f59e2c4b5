//! The page that lists what was deleted from a folder.

use std::collections::HashSet;

use askama::Template;
use valise_drive::Resource;

use super::card::{Card, Time};
use super::folder::PAGE_SIZE;
use super::layout::Layout;
use super::links::{self, Link};
use super::paging::Pagination;
use crate::exchange::{Form, HttpError, RequestContext, Result};

#[derive(Template)]
#[template(path = "deleted.html")]
struct Deleted<'a> {
    layout: &'a Layout,
    folder: &'a Resource,
    href: String,
    trail: Vec<Link>,
    may_erase: bool,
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

pub fn show(ctx: &RequestContext, folder: &Resource, fields: &Form) -> Result {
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
        trail: layout.links.breadcrumbs(ctx, &folder.path)?,
        may_erase: folder.is_managed_by(&ctx.caller),
        entries: entries.collect(),
        scratch_files,
        pages,
    })
}
