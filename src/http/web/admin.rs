//! `/admin`: users, groups, quotas, tokens, sources, extractors, the indexing queue and recent failures.

use askama::Template;
use valise_drive::{Group, Password, Token, User, parse_comma_list};
use valise_indexer::{IndexMetrics, PathNote};
use valise_ingest::registry::{ExtractorInfo, Registry};
use valise_outbound::sources::{self, Run, Source};

use super::card::{self, Time};
use super::layout::{Layout, redirect};
use super::links::{self, Link};
use super::{Form, account};
use crate::exchange::{HttpError, RequestContext, Result, blocking};

const MAX_LISTED_FILES: usize = 50;

#[derive(Template)]
#[template(path = "admin.html")]
struct Admin<'a> {
    layout: &'a Layout,
    metrics: IndexMetrics,
    queue: Vec<Link>,
    failures: Vec<Link>,
    users: Vec<UserRow>,
    groups: Vec<Group>,
    tokens: Vec<Token>,
    sources: Vec<(Source, Vec<Run>)>,
    /// The secret of a token that was just created.
    secret: Option<String>,
    /// Each extractor, and whether the config file enables it.
    extractors: Vec<(ExtractorInfo, bool)>,
}

struct UserRow {
    user: User,
    used: String,
    quota: String,
}

pub async fn serve(ctx: &RequestContext, form: Option<Form>) -> Result {
    if !account::require_password_user(ctx)?.admin {
        return Err(HttpError::forbidden("this page is for administrators"));
    }
    let (layout, mut secret) = (&Layout::of(ctx)?, None);
    if let Some(form) = form {
        let _permit = account::PASSWORD_HASHING.acquire(ctx).await?;
        secret = blocking(|| act(ctx, &form))?;
        if secret.is_none() {
            let section = form.get("action").rsplit('-').next().unwrap_or_default();
            return Ok(redirect(
                &layout.at(&format!("/admin?done=saved#{section}s")),
            ));
        }
    }
    blocking(|| page(ctx, layout, secret))
}

/// Performs the form's action. Returns the secret if it creates a token.
fn act(ctx: &RequestContext, form: &Form) -> Result<Option<String>> {
    let (drive, name, label) = (
        &ctx.state.drive,
        form.get("name").trim(),
        form.get("label").trim(),
    );
    let (password, members) = (
        || Password::new(name, form.get("password")),
        parse_comma_list(form.get("members")),
    );
    let order = Vec::from_iter(registry(ctx)?.1.entries.into_iter().map(|entry| entry.name));
    match form.get("action") {
        "add-user" => drive.add_user(name, form.has("admin"), &password()?),
        "password-of-user" => drive.set_password(name, &password()?),
        "quota-of-user" => {
            let quota = Some(form.get("quota").trim()).filter(|quota| !quota.is_empty());
            drive.set_quota(name, valise_drive::parse_quota(quota.unwrap_or("none"))?)
        }
        "remove-user" if ctx.caller.name() == Some(name) => {
            return Err(HttpError::conflict("you cannot remove yourself"));
        }
        "remove-user" => drive.remove_user(name).map(drop),
        "add-to-group" => drive.add_to_group(name, &members),
        "remove-from-group" => drive.remove_from_group(name, &members),
        "remove-group" => drive.remove_group(name),
        "add-token" => return Ok(Some(drive.add_token(name, label)?)),
        "revoke-token" => drive.revoke_token(name, label),
        "start-extractor" => valise_ingest::registry::update_overrides(drive, |overrides| {
            _ = overrides.switched_off.remove(name)
        }),
        "stop-extractor" => valise_ingest::registry::update_overrides(drive, |overrides| {
            _ = overrides.switched_off.insert(name.to_owned())
        }),
        "raise-extractor" => valise_ingest::registry::update_overrides(drive, |overrides| {
            if let Some(place @ 1..) = order.iter().position(|entry| entry == name) {
                overrides.order = order;
                overrides.order.swap(place - 1, place);
            }
        }),
        other => {
            return Err(HttpError::bad_request(format!(
                "there is no action {other:?}"
            )));
        }
    }?;
    Ok(None)
}

/// Returns the extractors as configured, and the registry with the administrator's overrides
/// applied.
fn registry(ctx: &RequestContext) -> Result<(Vec<ExtractorInfo>, Registry)> {
    let configured = ctx.state.indexer.configured_registry();
    let overrides = ctx
        .state
        .drive
        .read(valise_ingest::registry::read_overrides)?;
    Ok((configured.listing(), configured.with_overrides(&overrides)))
}

fn page(ctx: &RequestContext, layout: &Layout, secret: Option<String>) -> Result {
    let (indexer, (configured, adjusted)) = (&ctx.state.indexer, registry(ctx)?);
    let (users, groups, tokens) = ctx.state.drive.read(|reader| {
        let users = reader.users()?.into_iter().map(|user| {
            let usage = reader.usage(&user.name)?;
            let (used, quota) = (
                card::size(usage.used),
                usage.quota.map(card::size).unwrap_or_default(),
            );
            Ok(UserRow { user, used, quota })
        });
        Ok((
            users.collect::<valise_drive::Result<_>>()?,
            reader.groups()?,
            reader.tokens()?,
        ))
    })?;
    let link = |note: PathNote| {
        Link::new(
            links::display_path(&note.path),
            layout.links.details(&note.path, note.is_folder),
        )
        .with_note(note.text)
    };
    let extractors = adjusted.listing().into_iter().map(|listed| {
        let is_allowed = configured
            .iter()
            .any(|other| other.name == listed.name && other.is_on);
        (listed, is_allowed)
    });
    layout.render(&Admin {
        layout,
        metrics: indexer.metrics()?,
        queue: indexer
            .queue(MAX_LISTED_FILES)
            .into_iter()
            .map(link)
            .collect(),
        failures: indexer
            .failures(MAX_LISTED_FILES)
            .into_iter()
            .map(link)
            .collect(),
        users,
        groups,
        tokens,
        sources: ctx.state.drive.read(|reader| {
            let with_runs =
                |source: Source| sources::runs(reader, &source.name).map(|runs| (source, runs));
            sources::list(reader)?.into_iter().map(with_runs).collect()
        })?,
        secret,
        extractors: extractors.collect(),
    })
}
