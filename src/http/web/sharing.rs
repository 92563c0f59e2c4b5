//! The sharing panel of a file's or a folder's page, and what its forms do.

use askama::Template;
use valise_drive::{Action, DrivePath, Grant, Grantee, Resource, SharingChange, comma_list};
use valise_rdf::vocab::geo;

use super::Form;
use super::frame::{Frame, with_status};
use super::links::{self, Link};
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::QuerySnapshot;

/// Of the grants and private resources within a folder. `valise share` lists all.
const MOST_LISTED: usize = 100;
/// Stands for the public in a form. No user or group can have this name.
const ANYONE: &str = "*";

pub struct Panel {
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
    frame: &'a Frame,
    name: &'a str,
    back: String,
    grants: Vec<GrantRow>,
    remaining: Vec<String>,
}

impl Panel {
    /// The sight must have been taken for the resource's own graph.
    pub fn of(sight: &QuerySnapshot<'_>, frame: &Frame, resource: &Resource) -> Result<Self> {
        let call = sight.call;
        let report = call.site.drive.read(|reader| reader.sharing(resource))?;
        let rows = |grants: &[Grant]| {
            let grants = grants.iter().take(MOST_LISTED);
            grants
                .map(|grant| GrantRow::of(grant, &resource.path, frame))
                .collect()
        };
        let link = |path: &DrivePath| place(path, false, frame);
        let graphs = sight.read([call.site.base.iri(resource).as_str()])?;
        let positions = graphs.matching([None, Some(geo::LAT.into()), None], 1)?;
        let lengths = [report.beneath.len(), report.private_beneath.len()];
        Ok(Self {
            readers: resource.who_reads(&call.caller),
            grants: rows(&report.grants),
            private_above: (report.private_at.iter())
                .find(|path| **path != resource.path)
                .map(link),
            beneath: rows(&report.beneath),
            private_beneath: report
                .private_beneath
                .iter()
                .take(MOST_LISTED)
                .map(link)
                .collect(),
            unlisted: lengths
                .iter()
                .map(|length| length.saturating_sub(MOST_LISTED))
                .sum(),
            has_position: !positions.is_empty(),
        })
    }
}

impl GrantRow {
    fn of(grant: &Grant, shown: &DrivePath, frame: &Frame) -> Self {
        Self {
            permission: grant.permission(),
            origin: (grant.path != *shown).then(|| place(&grant.path, grant.is_folder, frame)),
            who: match &grant.grantee {
                Grantee::Public => ANYONE.to_owned(),
                Grantee::Named(name) => name.clone(),
            },
        }
    }
}

fn place(path: &DrivePath, is_folder: bool, frame: &Frame) -> Link {
    Link::new(links::place(path), frame.links.details(path, is_folder))
}

/// `None` unless the form is one of the panel's.
pub fn change_in(form: &Form) -> Result<Option<SharingChange>> {
    let (mut change, names) = (SharingChange::default(), comma_list(form.get("who")));
    match form.get("action") {
        "grant" if names.is_empty() => return Err(HttpError::bad("name a user or a @group")),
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
pub fn apply(call: &RequestContext, path: &DrivePath, change: &SharingChange) -> Result {
    let outcome = (call.site.drive).share_resource(Action::plain(&call.caller), path, change)?;
    let frame = &Frame::of(call)?;
    let back = frame.links.details(path, outcome.resource.is_folder());
    if outcome.remaining.is_empty() && outcome.withdrawn.iter().all(|grant| grant.path == *path) {
        return Ok(super::actions::show_next(&back, "saved"));
    }
    let status = match outcome.remaining.is_empty() {
        true => http::StatusCode::OK,
        false => http::StatusCode::CONFLICT,
    };
    let grants = outcome.withdrawn.iter();
    let page = frame.render(&Withdrawn {
        frame,
        name: &outcome.resource.name,
        back,
        grants: grants
            .map(|grant| GrantRow::of(grant, path, frame))
            .collect(),
        remaining: outcome.remaining,
    })?;
    Ok(with_status(page, status))
}
