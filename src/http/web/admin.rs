//! `/admin`: users, groups, quotas, tokens, the extractors, and what waits or failed.

use askama::Template;
use valise_drive::{Group, Password, Token, User, comma_list};
use valise_indexer::{IndexMetrics, PathNote};
use valise_ingest::registry::{Listed, Registry};

use super::card::{self, Time};
use super::frame::{Frame, redirect};
use super::links::{self, Link};
use super::{Form, account};
use crate::exchange::{HttpError, RequestContext, Result, blocking};

const MOST_REMARKS: usize = 50;

#[derive(Template)]
#[template(path = "admin.html")]
struct Admin<'a> {
    frame: &'a Frame,
    figures: IndexMetrics,
    queue: Vec<Link>,
    failures: Vec<Link>,
    users: Vec<Member>,
    groups: Vec<Group>,
    tokens: Vec<Token>,
    /// Of a token that has just been made.
    secret: Option<String>,
    /// Each with whether the config file lets it be on.
    extractors: Vec<(Listed, bool)>,
}

struct Member {
    user: User,
    used: String,
    quota: String,
}

pub async fn serve(call: &RequestContext, form: Option<Form>) -> Result {
    if !account::in_person(call)?.admin {
        return Err(HttpError::forbidden("this page is for administrators"));
    }
    let (frame, mut secret) = (&Frame::of(call)?, None);
    if let Some(form) = form {
        let _turn = account::HASHING.take(call).await?;
        secret = blocking(|| act(call, &form))?;
        if secret.is_none() {
            let section = form.get("action").rsplit('-').next().unwrap_or_default();
            return Ok(redirect(
                &frame.at(&format!("/admin?done=saved#{section}s")),
            ));
        }
    }
    blocking(|| page(call, frame, secret))
}

/// Returns the secret, if it makes a token.
fn act(call: &RequestContext, form: &Form) -> Result<Option<String>> {
    let (drive, name, label) = (
        &call.site.drive,
        form.get("name").trim(),
        form.get("label").trim(),
    );
    let (password, members) = (
        || Password::new(name, form.get("password")),
        comma_list(form.get("members")),
    );
    let order = Vec::from_iter(registry(call)?.1.entries.into_iter().map(|it| it.name));
    match form.get("action") {
        "add-user" => drive.add_user(name, form.has("admin"), &password()?),
        "password-of-user" => drive.set_password(name, &password()?),
        "quota-of-user" => {
            let quota = Some(form.get("quota").trim()).filter(|it| !it.is_empty());
            drive.set_quota(name, valise_drive::parse_quota(quota.unwrap_or("none"))?)
        }
        "remove-user" if call.caller.name() == Some(name) => {
            return Err(HttpError::conflict("you cannot remove yourself"));
        }
        "remove-user" => drive.remove_user(name).map(drop),
        "add-to-group" => drive.add_to_group(name, &members),
        "remove-from-group" => drive.remove_from_group(name, &members),
        "remove-group" => drive.remove_group(name),
        "add-token" => return Ok(Some(drive.add_token(name, label)?)),
        "revoke-token" => drive.revoke_token(name, label),
        "start-extractor" => {
            valise_ingest::registry::adjust(drive, |it| _ = it.switched_off.remove(name))
        }
        "stop-extractor" => {
            valise_ingest::registry::adjust(drive, |it| _ = it.switched_off.insert(name.to_owned()))
        }
        "raise-extractor" => valise_ingest::registry::adjust(drive, |adjustments| {
            if let Some(place @ 1..) = order.iter().position(|it| it == name) {
                adjustments.order = order;
                adjustments.order.swap(place - 1, place);
            }
        }),
        other => return Err(HttpError::bad(format!("there is no action {other:?}"))),
    }?;
    Ok(None)
}

/// As the config file has it, and as it is adjusted.
fn registry(call: &RequestContext) -> Result<(Vec<Listed>, Registry)> {
    let configured = call.site.indexer.configured_registry();
    let adjustments = call
        .site
        .drive
        .read(|reader| valise_ingest::registry::adjustments(reader))?;
    Ok((configured.listing(), configured.adjusted(&adjustments)))
}

fn page(call: &RequestContext, frame: &Frame, secret: Option<String>) -> Result {
    let (indexer, (configured, adjusted)) = (&call.site.indexer, registry(call)?);
    let (users, groups, tokens) = call.site.drive.read(|reader| {
        let users = reader.users()?.into_iter().map(|user| {
            let usage = reader.usage(&user.name)?;
            let (used, quota) = (
                card::size(usage.used),
                usage.quota.map(card::size).unwrap_or_default(),
            );
            Ok(Member { user, used, quota })
        });
        Ok((
            users.collect::<valise_drive::Result<_>>()?,
            reader.groups()?,
            reader.tokens()?,
        ))
    })?;
    let link = |it: PathNote| {
        Link::new(
            links::place(&it.path),
            frame.links.details(&it.path, it.is_folder),
        )
        .noted(it.text)
    };
    let extractors = adjusted.listing().into_iter().map(|listed| {
        let is_allowed = configured
            .iter()
            .any(|it| it.name == listed.name && it.is_on);
        (listed, is_allowed)
    });
    frame.render(&Admin {
        frame,
        figures: indexer.figures()?,
        queue: indexer.queue(MOST_REMARKS).into_iter().map(link).collect(),
        failures: indexer
            .failures(MOST_REMARKS)
            .into_iter()
            .map(link)
            .collect(),
        users,
        groups,
        tokens,
        secret,
        extractors: extractors.collect(),
    })
}
