//! The pages that the holder of a link sees.

use askama::Template;
use http::{Method, StatusCode};
use valise_drive::{AuditAction, Link as SharingLink, Resource};
use valise_ingest::address;
use valise_ingest::registry::thumbnails;

use super::card::{self, Card, Time};
use super::folder::{self, PAGE_SIZE};
use super::layout::{Layout, with_status};
use super::links::Link;
use super::paging::Pagination;
use super::{Form, thumbnail};
use crate::dav::{self, LINKS};
use crate::exchange::{HttpResponse, RequestContext, Result, blocking};
use crate::sparql::query_folder::{Member, QueryFolder};

#[derive(Template)]
#[template(path = "link.html")]
struct LinkPage<'a> {
    layout: &'a Layout,
    link: &'a SharingLink,
    /// Whether anyone can read what is handed in.
    is_public: bool,
    name: &'a str,
    href: String,
    trail: Vec<Link>,
    entries: Vec<(Card, String, Time)>,
    pages: Pagination,
}

#[derive(Template)]
#[template(path = "link_password.html")]
struct PasswordPage<'a> {
    layout: &'a Layout,
    is_wrong: bool,
}

pub fn ask_for_password(ctx: &RequestContext, is_wrong: bool) -> Result {
    let layout = &Layout::of(ctx)?;
    Ok(with_status(
        layout.render(&PasswordPage { layout, is_wrong })?,
        StatusCode::UNAUTHORIZED,
    ))
}

/// Returns the page or the thumbnail that a request is for, or `None` if it is for WebDAV.
pub async fn link_page(ctx: &RequestContext, link: &SharingLink) -> Result<Option<HttpResponse>> {
    let is_thumbnail = ctx.parameter("thumbnail").is_some();
    if ctx.head.method != Method::GET
        || ctx.parameter("zip").is_some()
        || !(is_thumbnail || super::is_from_browser(&ctx.head))
    {
        return Ok(None);
    }
    let ((location, is_top), drive) = (dav::link_location(ctx, link)?, &ctx.state.drive);
    let mut shown = Vec::new();
    if let Some(query) = QueryFolder::above(ctx, &location.path)?.filter(|_| !is_top) {
        return match (is_thumbnail, query.member(ctx, &location.path).await?) {
            (true, Member::File(file)) => thumbnail::of(ctx, &file).await.map(Some),
            _ => Ok(None),
        };
    }
    if !(is_top && link.upload_only) {
        let resource = drive.read(|reader| reader.readable(&ctx.caller, &location.path))?;
        shown = match (resource.is_folder(), is_top) {
            _ if is_thumbnail => return thumbnail::of(ctx, &resource).await.map(Some),
            _ if let Some(query) = QueryFolder::of(ctx, &resource)? => {
                query.contents(ctx).await?.members().cloned().collect()
            }
            (true, _) => blocking(|| {
                drive.read(|reader| {
                    reader.visible_among(&ctx.caller, &resource, reader.children(&resource)?)
                })
            })?,
            (false, true) => vec![resource],
            (false, false) => return Ok(None),
        };
        dav::record_link_use(ctx, AuditAction::Listed, &location)?;
    }
    folder::sort(&mut shown, "name");
    let (layout, names) = (&Layout::of(ctx)?, address::decode_names(ctx.path())?);
    let href_of = |depth: usize| {
        layout.at(&format!(
            "{}{}/",
            LINKS.trim_end_matches('/'),
            address::encode_path(&names[1..depth])
        ))
    };
    let name_of = |depth: usize| {
        if depth == 2 {
            link.path.name()
        } else {
            &names[depth - 1]
        }
    };
    let (href, pages) = (
        href_of(names.len()),
        Pagination::of(&Form::from_url(ctx), PAGE_SIZE).of_total(shown.len()),
    );
    let entries = shown
        .into_iter()
        .skip(pages.skipped())
        .take(pages.length)
        .map(|resource| entry(layout, &href, &resource));
    let page = LinkPage {
        layout,
        link,
        is_public: drive
            .read(|reader| reader.find(&link.path))?
            .is_some_and(|top| top.access.is_public()),
        name: name_of(names.len()),
        trail: (2..names.len())
            .map(|depth| Link::new(name_of(depth), href_of(depth)))
            .collect(),
        entries: entries.collect(),
        href,
        pages,
    };
    layout.render(&page).map(Some)
}

fn entry(layout: &Layout, folder: &str, resource: &Resource) -> (Card, String, Time) {
    let href = format!(
        "{folder}{}{}",
        address::encode(&resource.name),
        if resource.is_folder() { "/" } else { "" }
    );
    let has_thumbnail =
        thumbnails::check(&valise_extractors::media_type(&resource.name, None)).is_ok();
    let card = Card {
        thumbnail: resource
            .content
            .as_ref()
            .filter(|_| has_thumbnail)
            .map(|_| format!("{href}?thumbnail")),
        href,
        name: resource.name.clone(),
        ..Card::bare(&layout.links, &resource.path, resource.is_folder())
    };
    (
        card,
        resource
            .content
            .as_ref()
            .map(|content| card::size(content.size))
            .unwrap_or_default(),
        Time::of(resource.modified),
    )
}
