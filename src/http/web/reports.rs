//! The pages that report on a folder: its audit trail, what takes up its space, and its duplicates.

use askama::Template;
use valise_drive::{AuditEntry, Duplicates, SpaceUsed, Usage};
use valise_ingest::address;

use super::Form;
use super::card::{self, Time};
use super::layout::Layout;
use super::links::{self, Link};
use super::paging::Pagination;
use crate::exchange::{RequestContext, Result};

const PAGE_SIZE: usize = 100;

/// The file or folder that a report is about.
struct Subject {
    link: Link,
    trail: Vec<Link>,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    layout: &'a Layout,
    subject: Subject,
    entries: Vec<AuditEntry>,
}

#[derive(Template)]
#[template(path = "space.html")]
struct SpacePage<'a> {
    layout: &'a Layout,
    subject: Subject,
    used: SpaceUsed,
    /// The use of the whole home, for its owner.
    usage: Option<Usage>,
}

#[derive(Template)]
#[template(path = "duplicates.html")]
struct DuplicatesPage<'a> {
    layout: &'a Layout,
    subject: Subject,
    excess: u64,
    total: usize,
    sets: Vec<Duplicates>,
    pages: Pagination,
}

pub fn show(ctx: &RequestContext) -> Result {
    let (layout, fields, path) = (
        &Layout::of(ctx)?,
        Form::from_url(ctx),
        &address::decode_path(ctx.path())?.path,
    );
    let (drive, caller) = (&ctx.state.drive, &ctx.caller);
    let subject = Subject {
        link: Link::new(
            path.name(),
            layout.links.page(path, ctx.path().ends_with('/')),
        ),
        trail: layout.links.breadcrumbs(ctx, path)?,
    };
    if fields.has("audit") {
        let before = fields
            .has("before")
            .then(|| fields.number("before"))
            .transpose()?;
        let entries =
            drive.read(|reader| reader.audit_trail(caller, path, before, PAGE_SIZE as u64))?;
        layout.render(&AuditPage {
            layout,
            subject,
            entries,
        })
    } else if fields.has("space") {
        let used = drive.read(|reader| reader.space_used(caller, path))?;
        let owner = path.owner().filter(|_| path.is_home() && caller.owns(path));
        let usage = owner
            .map(|owner| drive.read(|reader| reader.usage(owner)))
            .transpose()?;
        layout.render(&SpacePage {
            layout,
            subject,
            used,
            usage,
        })
    } else {
        let sets = drive.read(|reader| reader.duplicates(caller, path))?;
        let (excess, total, pages) = (
            sets.iter().map(Duplicates::excess).sum(),
            sets.len(),
            Pagination::of(&fields, PAGE_SIZE).of_total(sets.len()),
        );
        let sets = sets
            .into_iter()
            .skip(pages.skipped())
            .take(pages.length)
            .collect();
        layout.render(&DuplicatesPage {
            layout,
            subject,
            excess,
            total,
            sets,
            pages,
        })
    }
}
