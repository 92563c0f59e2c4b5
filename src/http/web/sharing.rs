//! The sharing panel of a file's or a folder's page, and what its forms do.

use askama::Template;
use valise_drive::{Action, DrivePath, Grant, Grantee, Resource, SharingChange, comma_list};
use valise_rdf::vocab::geo;

use super::Form;
use super::layout::{Layout, with_status};
use super::links::{self, Link};
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::QuerySnapshot;

/// Of the grants and private resources within a folder. `valise share` lists all.
const MAX_LISTED: usize = 100;
/// Stands for the public in a form. No user or group can have this name.
const ANYONE: &str = "*";

pub struct SharingPanel {
    pub readers: String,
    pub grants: Vec<GrantRow>,
    /// The folder above that is private.
    pub private_above: Option<Link>,
    pub beneath: Vec<GrantRow>,
    pub private_beneath: Vec<Link>,
    /// How many more there are of those two.
    pub unlisted: usize,
    /// Whether it, or a file in it, tells where it was made.
    pub has_position: bool,
}

pub struct GrantRow {
    pub permission: String,
    /// Where it is made; `None` for the resource itself.
    pub origin: Option<Link>,
    /// What a form sends to withdraw it.
    pub who: String,
}

#[derive(Template)]
#[template(path = "withdrawn.html")]
struct Withdrawn<'a> {
    layout: &'a Layout,
    name: &'a str,
    back: String,
    grants: Vec<GrantRow>,
    remaining: Vec<String>,
}

impl SharingPanel {
    /// The sight must have been taken for the resource's own graph.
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
        let lengths = [report.beneath.len(), report.private_beneath.len()];
        Ok(Self {
            readers: resource.who_reads(&ctx.caller),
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
            who: match &grant.grantee {
                Grantee::Public => ANYONE.to_owned(),
                Grantee::Named(name) => name.clone(),
            },
        }
    }
}

fn details_link(path: &DrivePath, is_folder: bool, layout: &Layout) -> Link {
    Link::new(
        links::display_path(path),
        layout.links.details(path, is_folder),
    )
}

/// `None` unless the form is one of the panel's.
pub fn change_in(form: &Form) -> Result<Option<SharingChange>> {
    let (mut change, names) = (SharingChange::default(), comma_list(form.get("who")));
    match form.get("action") {
        "grant" if names.is_empty() => {
            return Err(HttpError::bad_request("name a user or a @group"));
        }
        "grant" if form.get("right") == "write" => change.write = names,
        "grant" => change.read = names,
        "withdraw" if form.get("who") == ANYONE => change.revoke = vec![Grantee::Public],
        "withdraw" => change.revoke = names.into_iter().map(Grantee::Named).collect(),
        "public" => change.public = true,
        "private" => change.private = Some(true),
        "not-private" => change.private = Some(false),
        _ => return Ok(None),
    }
    Ok(Some(change))
}

/// A withdrawal is answered with a page that lists what it changed, and what access remains.
pub fn apply(ctx: &RequestContext, path: &DrivePath, change: &SharingChange) -> Result {
    let outcome = (ctx.state.drive).share_resource(Action::plain(&ctx.caller), path, change)?;
    let layout = &Layout::of(ctx)?;
    let back = layout.links.details(path, outcome.resource.is_folder());
    if outcome.remaining.is_empty() && outcome.withdrawn.iter().all(|grant| grant.path == *path) {
        return Ok(super::actions::redirect_with_notice(&back, "saved"));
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
        remaining: outcome.remaining,
    })?;
    Ok(with_status(page, status))
}
