//! `/admin`: users, groups, spaces, tokens, sources, extractors, and the state of the index and the content.

use askama::Template;
use valise_drive::{
    DrivePath, Fixity, Group, NewSpace, Space, Token, Usage, User, format_quota, parse_comma_list,
    parse_quota,
};
use valise_indexer::{IndexMetrics, PathNote};
use valise_ingest::registry::{ExtractorInfo, Registry, RegistryOverrides};
use valise_outbound::sources::{self, Run, Source};
use valise_rdf::outcome::counted;

use super::card::{self, Time};
use super::layout::Layout;
use super::links::{self, Link};
use super::notice::{Outcome, redirect_with};
use super::{Form, account, tokens};
use crate::exchange::{HttpError, PASSWORD_HASHING, RequestContext, Result, blocking};

const MAX_LISTED_FILES: usize = 50;

#[derive(Template)]
#[template(path = "admin.html")]
struct Admin<'a> {
    layout: &'a Layout,
    metrics: IndexMetrics,
    queue: Vec<Link>,
    failures: Vec<Link>,
    fixity: Fixity,
    damage: Vec<Link>,
    users: Vec<(Usage, User)>,
    spaces: Vec<(Usage, Space)>,
    groups: Vec<Group>,
    tokens: Vec<Token>,
    sources: Vec<(Source, Vec<Run>)>,
    /// Each extractor, and whether the config file enables it.
    extractors: Vec<(ExtractorInfo, bool)>,
}

pub async fn serve(ctx: &RequestContext, form: Option<Form>) -> Result {
    if !account::require_password_user(ctx)?.admin {
        return Err(HttpError::forbidden("this page is for administrators"));
    }
    let layout = &Layout::of(ctx)?;
    let Some(form) = form else {
        return blocking(|| page(ctx, layout));
    };
    let _permit = PASSWORD_HASHING.acquire(ctx).await?;
    let here = &layout.at("/admin");
    blocking(|| {
        tokens::act(ctx, form.get("name").trim(), &form, here).unwrap_or_else(|| {
            match form.get("action") {
                "hand-over-user" => hand_over(ctx, layout, &form),
                _ => Ok(redirect_with(ctx, here, &act(ctx, &form)?)),
            }
        })
    })
}

fn hand_over(ctx: &RequestContext, layout: &Layout, form: &Form) -> Result {
    let (name, to) = (
        form.get("name").trim(),
        DrivePath::home_of(form.get("to").trim())?,
    );
    let (folder, grants) = ctx.state.drive.hand_over(&ctx.caller, name, &to)?;
    let summary = format!(
        "The files of {name} are in {}, readable by {}.",
        links::display_path(&folder.path),
        folder.describe_readers(&ctx.caller)
    );
    let lost = grants.iter().map(|grant| {
        format!(
            "Not carried over from {}: {}.",
            links::display_path(&grant.path),
            grant.permission()
        )
    });
    Outcome {
        layout,
        title: "Handed over",
        lines: [summary].into_iter().chain(lost).collect(),
        secret: None,
        back: layout.at("/admin"),
    }
    .show()
}

/// Performs the form's action, and says what has happened.
fn act(ctx: &RequestContext, form: &Form) -> Result<String> {
    let (drive, name, list) = (&ctx.state.drive, form.get("name").trim(), |field| {
        parse_comma_list(form.get(field))
    });
    let quota = || {
        parse_quota(
            Some(form.get("quota").trim())
                .filter(|quota| !quota.is_empty())
                .unwrap_or("none"),
        )
    };
    let switch = |change: &dyn Fn(&mut RegistryOverrides)| {
        valise_ingest::registry::update_overrides(drive, change)
            .and_then(|()| ctx.state.indexer.refresh_recipe())
    };
    Ok(match form.get("action") {
        "add-user" => {
            drive.add_user(name, form.has("admin"), &account::new_password(name, form)?)?;
            format!("Added the user {name}.")
        }
        "password-of-user" => {
            drive.set_password(name, &account::new_password(name, form)?)?;
            let tokens = drive
                .read(|reader| reader.tokens())?
                .iter()
                .filter(|token| token.holder == name && !token.has_expired())
                .count();
            let rest = (tokens > 0).then(|| {
                format!(
                    " They keep {}, which you can revoke below.",
                    counted(tokens as u64, "token")
                )
            });
            format!(
                "{name} has a new password, and is signed out.{}",
                rest.unwrap_or_default()
            )
        }
        "quota-of-user"
            if quota()?
                == drive
                    .read(|reader| reader.require_owner(name).and(reader.usage(name)))?
                    .quota =>
        {
            "The quota is unchanged.".to_owned()
        }
        "quota-of-user" => {
            drive.set_quota(name, quota()?)?;
            format!(
                "{name} has {}.",
                quota()?.map_or("no quota".to_owned(), |bytes| format!(
                    "a quota of {}",
                    format_quota(bytes)
                ))
            )
        }
        "remove-user" | "suspend-user" if ctx.caller.name() == Some(name) => {
            return Err(HttpError::conflict("you cannot do that to yourself"));
        }
        "suspend-user" => drive
            .set_suspended(name, true)
            .map(|()| format!("{name} is suspended."))?,
        "resume-user" => drive
            .set_suspended(name, false)
            .map(|()| format!("{name} can sign in again."))?,
        "remove-user" => drive
            .remove_user(name)
            .map(|_| format!("Removed {name}. Their files stay, for administrators alone."))?,
        "add-to-group" => drive
            .add_to_group(name, &list("members"))
            .and_then(|()| members_of(ctx, name))?,
        "remove-from-group" => drive
            .remove_from_group(name, &list("members"))
            .and_then(|()| members_of(ctx, name))?,
        "remove-group" => drive
            .remove_group(name)
            .map(|()| format!("Removed @{name}, and all that was granted to it."))?,
        "add-space" => {
            let new = NewSpace {
                readers: list("read"),
                writers: list("write"),
                managers: list("managers"),
                quota: quota()?,
            };
            drive
                .add_space(&ctx.caller, name, new)
                .map(|()| format!("Added the space {name}."))?
        }
        "managers-of-space" => {
            let ended = drive
                .set_managers(&ctx.caller, name, &list("managers"))?
                .len();
            let rest = (ended > 0).then(|| {
                format!(
                    " Revoked {} of former managers.",
                    counted(ended as u64, "link")
                )
            });
            format!(
                "{name} is managed by {}.{}",
                Vec::from_iter(
                    list("managers")
                        .into_iter()
                        .chain(["administrators".to_owned()])
                )
                .join(", "),
                rest.unwrap_or_default()
            )
        }
        "remove-space" => drive.remove_space(name).map(|_| {
            format!("Removed the space {name}. Its files stay, for administrators alone.")
        })?,
        "check-content" => drive
            .request_fixity_check()
            .map(|()| "The check begins in a few seconds, unless it is running.".to_owned())?,
        "start-extractor" => switch(&|overrides| _ = overrides.switched_off.remove(name))
            .map(|()| format!("{name} is on."))?,
        "stop-extractor" => switch(&|overrides| _ = overrides.switched_off.insert(name.to_owned()))
            .map(|()| format!("{name} is off."))?,
        "raise-extractor" => {
            let mut order =
                Vec::from_iter(registry(ctx)?.1.entries.into_iter().map(|entry| entry.name));
            let Some(place @ 1..) = order.iter().position(|entry| entry == name) else {
                return Ok("The order is unchanged.".to_owned());
            };
            order.swap(place - 1, place);
            switch(&|overrides| overrides.order.clone_from(&order))
                .map(|()| format!("{name} is now tried before {}.", order[place]))?
        }
        other => {
            return Err(HttpError::bad_request(format!(
                "there is no action {other:?}"
            )));
        }
    })
}

fn members_of(ctx: &RequestContext, name: &str) -> valise_drive::Result<String> {
    let groups = ctx.state.drive.read(|reader| reader.groups())?;
    let members = groups
        .iter()
        .find(|group| group.name == name)
        .map_or(0, |group| group.members.len());
    Ok(format!(
        "@{name} has {}.",
        counted(members as u64, "member")
    ))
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

fn page(ctx: &RequestContext, layout: &Layout) -> Result {
    let (indexer, (configured, adjusted)) = (&ctx.state.indexer, registry(ctx)?);
    let (users, spaces) = ctx.state.drive.read(|reader| {
        let users = reader
            .users()?
            .into_iter()
            .map(|user| Ok((reader.usage(&user.name)?, user)));
        let spaces = reader
            .spaces()?
            .into_iter()
            .map(|space| Ok((reader.usage(&space.owner)?, space)));
        Ok((
            users.collect::<valise_drive::Result<_>>()?,
            spaces.collect::<valise_drive::Result<_>>()?,
        ))
    })?;
    let (groups, tokens, fixity, damage) = ctx.state.drive.read(|reader| {
        Ok((
            reader.groups()?,
            reader.tokens()?,
            reader.fixity()?,
            reader.known_damage()?,
        ))
    })?;
    let damaged_files = damage.iter().flat_map(|damage| {
        damage.users.iter().map(|user| {
            layout.links.to(&user.path, false).with_note(format!(
                "{}{}",
                if user.is_history {
                    "in its history: "
                } else {
                    ""
                },
                damage.cause
            ))
        })
    });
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
            .failures(MAX_LISTED_FILES)?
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
        spaces,
        fixity,
        damage: damaged_files.take(MAX_LISTED_FILES).collect(),
        extractors: extractors.collect(),
    })
}
