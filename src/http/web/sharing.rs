//! The sharing panel on file and folder pages, the handlers for its forms, and `/shared`.

use askama::Template;
use valise_drive::{
    DrivePath, Grant, Grantee, Resource, SharingChange, WriteAction, parse_comma_list,
};
use valise_rdf::vocab::geo;

use super::Form;
use super::layout::{Layout, with_status};
use super::links::{self, Link};
use super::notice::{Outcome, redirect_with};
use super::paging::Pagination;
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::QuerySnapshot;

/// The limit on the grants and private resources that are listed. `valise share` lists them all.
const MAX_LISTED: usize = 100;
/// The form value that stands for the public. No user or group can have this name.
const ANYONE: &str = "*";

pub struct SharingPanel {
    pub readers: String,
    pub grants: Vec<GrantRow>,
    /// The private ancestor folder, if there is one.
    pub private_above: Option<Link>,
    pub beneath: Vec<GrantRow>,
    pub private_beneath: Vec<Link>,
    /// How many entries were left out of `beneath` and `private_beneath`.
    pub unlisted: usize,
    pub links: Vec<LinkRow>,
    /// Whether the resource, or a file in it, has a geographic position.
    pub has_position: bool,
}

pub struct GrantRow {
    pub permission: String,
    /// The resource that the grant is set on, or `None` for this one.
    pub origin: Option<Link>,
    /// The address and the form value that withdraw the grant.
    pub href: String,
    pub who: String,
}

pub struct LinkRow {
    pub link: valise_drive::Link,
    /// The resource that the link is set on, or `None` for this one.
    pub origin: Option<Link>,
}

#[derive(Template)]
#[template(path = "shared.html")]
struct SharedByYou<'a> {
    layout: &'a Layout,
    grants: Vec<GrantRow>,
    links: Vec<LinkRow>,
    pages: Pagination,
}

#[derive(Template)]
#[template(path = "revoked.html")]
struct Withdrawn<'a> {
    layout: &'a Layout,
    name: &'a str,
    back: String,
    grants: Vec<GrantRow>,
    links: Vec<LinkRow>,
    remaining: Vec<String>,
}

impl SharingPanel {
    /// Builds the panel. The snapshot must have been taken for the resource's own graph.
    pub fn of(snapshot: &QuerySnapshot<'_>, layout: &Layout, resource: &Resource) -> Result<Self> {
        let ctx = snapshot.ctx;
        let report = ctx.state.drive.read(|reader| reader.sharing(resource))?;
        let rows = |grants: &[Grant]| {
            let grants = grants.iter().take(MAX_LISTED);
            grants
                .map(|grant| GrantRow::of(grant, &resource.path, layout))
                .collect()
        };
        let link = |path: &DrivePath| details_link(path, false, layout);
        let graphs = snapshot.read([ctx.state.base.iri(resource).as_str()])?;
        let positions = graphs.matching([None, Some(geo::LAT.into()), None], 1)?;
        let lengths = [
            report.links.len(),
            report.beneath.len(),
            report.private_beneath.len(),
        ];
        Ok(Self {
            readers: resource.describe_readers(&ctx.caller),
            grants: rows(&report.grants),
            private_above: (report.private_at.iter())
                .find(|path| **path != resource.path)
                .map(link),
            beneath: rows(&report.beneath),
            private_beneath: report
                .private_beneath
                .iter()
                .take(MAX_LISTED)
                .map(link)
                .collect(),
            unlisted: lengths
                .iter()
                .map(|length| length.saturating_sub(MAX_LISTED))
                .sum(),
            links: report
                .links
                .into_iter()
                .take(MAX_LISTED)
                .map(|link| LinkRow::of(link, &resource.path, layout))
                .collect(),
            has_position: !positions.is_empty(),
        })
    }
}

impl GrantRow {
    fn of(grant: &Grant, shown: &DrivePath, layout: &Layout) -> Self {
        Self {
            permission: grant.permission(),
            origin: (grant.path != *shown)
                .then(|| details_link(&grant.path, grant.is_folder, layout)),
            href: layout.links.path(&grant.path, grant.is_folder),
            who: match &grant.grantee {
                Grantee::Public => ANYONE.to_owned(),
                Grantee::Named(name) => name.clone(),
            },
        }
    }
}

impl LinkRow {
    fn of(link: valise_drive::Link, shown: &DrivePath, layout: &Layout) -> Self {
        Self {
            origin: (link.path != *shown).then(|| details_link(&link.path, link.is_folder, layout)),
            link,
        }
    }
}

/// Lists every grant and link in the caller's home and in the spaces that they manage.
pub fn show_all(ctx: &RequestContext) -> Result {
    let (user, layout, nowhere) = (
        ctx.caller.user().ok_or_else(HttpError::sign_in)?,
        &Layout::of(ctx)?,
        &DrivePath::default(),
    );
    let (mut grants, mut links) = (Vec::new(), Vec::new());
    ctx.state.drive.read(|reader| {
        for owner in [&user.name].into_iter().chain(&user.spaces) {
            let report =
                reader.sharing(&reader.managed(&ctx.caller, &DrivePath::home_of(owner)?)?)?;
            grants.extend(report.grants.into_iter().chain(report.beneath));
            links.extend(report.links);
        }
        Ok(())
    })?;
    let pages =
        Pagination::of(&Form::from_url(ctx), MAX_LISTED).of_total(grants.len().max(links.len()));
    layout.render(&SharedByYou {
        layout,
        grants: grants
            .iter()
            .skip(pages.skipped())
            .take(pages.length)
            .map(|grant| GrantRow::of(grant, nowhere, layout))
            .collect(),
        links: links
            .into_iter()
            .skip(pages.skipped())
            .take(pages.length)
            .map(|link| LinkRow::of(link, nowhere, layout))
            .collect(),
        pages,
    })
}

pub async fn add_link(ctx: &RequestContext, path: &DrivePath, form: &Form) -> Result {
    let ((link, url), layout) = (
        crate::dav::add_link(ctx, path, form).await?,
        &Layout::of(ctx)?,
    );
    let right = if link.upload_only {
        "add files to"
    } else {
        "read"
    };
    let password = if link.password_hash.is_some() {
        " and its password"
    } else {
        ""
    };
    let mut lines = vec![format!(
        "Whoever has this link{password} can {right} {}. Copy it now: it is shown only this once.",
        path.name()
    )];
    if link.upload_only {
        lines.push(
            ctx.state
                .drive
                .read(|reader| reader.describe_receivers(&ctx.caller, &link))?,
        );
    }
    Outcome {
        layout,
        title: "New link",
        lines,
        secret: Some(url),
        back: layout.links.details(path, link.is_folder),
    }
    .show()
}

fn details_link(path: &DrivePath, is_folder: bool, layout: &Layout) -> Link {
    Link::new(
        links::display_path(path),
        layout.links.details(path, is_folder),
    )
}

/// Parses a sharing change, or returns `None` if the form is not one of the panel's.
pub fn change_in(form: &Form) -> Result<Option<SharingChange>> {
    let (mut change, names) = (SharingChange::default(), parse_comma_list(form.get("who")));
    match form.get("action") {
        "grant" if names.is_empty() => {
            return Err(HttpError::bad_request("name a user or a @group"));
        }
        "grant" if form.get("right") == "write" => change.write = names,
        "grant" => change.read = names,
        "revoke" if form.get("who") == ANYONE => change.revoke = vec![Grantee::Public],
        "revoke" => change.revoke = names.into_iter().map(Grantee::Named).collect(),
        "public" => change.public = true,
        "private" => change.private = Some(true),
        "not-private" => change.private = Some(false),
        _ => return Ok(None),
    }
    Ok(Some(change))
}

/// Applies a change. If it withdrew grants elsewhere or some access remains, the response is a page
/// that lists both.
pub fn apply(
    ctx: &RequestContext,
    path: &DrivePath,
    change: &SharingChange,
    form: &Form,
) -> Result {
    let before = ctx
        .state
        .drive
        .read(|reader| reader.managed(&ctx.caller, path))?;
    let outcome =
        (ctx.state.drive).share_resource(WriteAction::plain(&ctx.caller), path, change)?;
    let layout = &Layout::of(ctx)?;
    let back = match form.has("from-shared") {
        true => layout.at("/shared"),
        false => layout.links.details(path, outcome.resource.is_folder()),
    };
    if outcome.remaining.is_empty()
        && outcome.ended_links.is_empty()
        && outcome.withdrawn.iter().all(|grant| grant.path == *path)
    {
        let notice = match outcome.resource.permissions == before.permissions {
            true => "Nothing was changed.".to_owned(),
            false => format!(
                "Read access: {}. Write access: {}.",
                outcome.resource.describe_readers(&ctx.caller),
                outcome.resource.describe_writers()
            ),
        };
        return Ok(redirect_with(ctx, &back, &notice));
    }
    let status = match outcome.remaining.is_empty() {
        true => http::StatusCode::OK,
        false => http::StatusCode::CONFLICT,
    };
    let grants = outcome.withdrawn.iter();
    let page = layout.render(&Withdrawn {
        layout,
        name: &outcome.resource.name,
        back,
        grants: grants
            .map(|grant| GrantRow::of(grant, path, layout))
            .collect(),
        links: outcome
            .ended_links
            .into_iter()
            .map(|link| LinkRow::of(link, path, layout))
            .collect(),
        remaining: outcome.remaining,
    })?;
    Ok(with_status(page, status))
}
