//! `POST ?do`, which handles the forms on file and folder pages.

use valise_drive::{
    DriveError, DrivePath, Edit, Location, Resource, Transfer, WriteAction, parse_comma_list,
};
use valise_ingest::address;

use super::layout::redirect;
use super::{Form, Links, links, sharing};
use crate::exchange::{HttpError, HttpResponse, RequestContext, Result, blocking};

const MAX_DESTINATIONS: u32 = 300;

pub fn perform(ctx: &RequestContext, form: &Form) -> Result {
    let location = address::decode_path(ctx.path())?;
    ctx.reject_unknown_parameters(&["do"])?;
    if let Some(change) = sharing::change_in(form)? {
        return blocking(|| sharing::apply(ctx, &location.path, &change));
    }
    let (address, done) = blocking(|| act(ctx, &location, form))?;
    Ok(redirect_with_notice(&address, done))
}

/// Redirects to a page, which shows the notice named `done`.
pub fn redirect_with_notice(address: &str, done: &str) -> HttpResponse {
    let joint = if address.contains('?') { '&' } else { '?' };
    redirect(&format!("{address}{joint}done={done}"))
}

/// Performs the form's action. Returns the page to show next and the name of its notice.
fn act(ctx: &RequestContext, location: &Location, form: &Form) -> Result<(String, &'static str)> {
    let (drive, path, links) = (&ctx.state.drive, &location.path, Links::of(&ctx.state.base));
    let (action, parent) = (
        WriteAction::plain(&ctx.caller),
        path.parent().unwrap_or_default(),
    );
    let edit = |edit| {
        let resource = drive.edit(action, path, &[edit])?;
        Ok((links.details(path, resource.is_folder()), "saved"))
    };
    let move_to = |from: &DrivePath, to: Location| {
        let (from, taken) = (from.clone(), DriveError::Exists(to.path.clone()));
        let moved = drive.move_to(
            action,
            &Transfer {
                from,
                to,
                overwrite: false,
            },
        );
        moved.map_err(|error| match error {
            DriveError::PreconditionFailed => HttpError::conflict(taken.to_string()),
            other => other.into(),
        })
    };
    let destination = |name: &str| {
        let names = form.get("to").split('/').filter(|name| !name.is_empty());
        Location::from_names(["DAV", "home"].into_iter().chain(names).chain([name]))
    };
    match form.get("action") {
        "folder" => {
            let made = drive.make_folder(action, &path.child(form.get("name").trim())?)?;
            let done = if made.made_private {
                "made-private"
            } else {
                "made"
            };
            Ok((links.path(path, true), done))
        }
        verb @ ("rename" | "move") => {
            let to = match verb {
                "rename" => parent.child(form.get("name").trim())?,
                _ => destination(&super::resource(ctx)?.name)?,
            };
            let moved = move_to(path, to)?;
            let done = if moved.made_private {
                "moved-private"
            } else {
                "moved"
            };
            Ok((page_after(ctx, &moved.resource, Links::details), done))
        }
        "delete" => {
            drive.delete(action, path)?;
            Ok((links.path(&parent, true), "deleted"))
        }
        "move-chosen" => {
            each_chosen(path, form, |location| {
                move_to(&location.path, destination(&location.name)?).map(drop)
            })?;
            Ok((links.path(path, true), "moved"))
        }
        "delete-chosen" => {
            each_chosen(path, form, |location| {
                Ok(drive.delete(action, &location.path)?)
            })?;
            Ok((links.path(path, true), "deleted"))
        }
        "restore" => {
            let version = form
                .get("version")
                .parse()
                .map_err(|_| HttpError::bad_request("the version must be a number"))?;
            let restored = drive.restore(action, location, Some(version))?;
            let done = match (restored.made_private, restored.resource.path != *path) {
                (true, _) => "restored-private",
                (false, true) => "restored-beside",
                (false, false) => "restored",
            };
            Ok((page_after(ctx, &restored.resource, Links::page), done))
        }
        "tags" => edit(Edit::Tags(parse_comma_list(form.get("tags")))),
        other => Err(HttpError::bad_request(format!(
            "there is no action {other:?}"
        ))),
    }
}

/// Returns the resource's page, or its folder's if the caller can no longer read it.
fn page_after(
    ctx: &RequestContext,
    resource: &Resource,
    page: fn(&Links, &DrivePath, bool) -> String,
) -> String {
    let links = Links::of(&ctx.state.base);
    match resource.readable_by(&ctx.caller) {
        true => page(&links, &resource.path, resource.is_folder()),
        false => links.path(&resource.path.parent().unwrap_or_default(), true),
    }
}

/// Applies `act` to each selected item. Stops at the first failure, and reports how many succeeded.
fn each_chosen(
    folder: &DrivePath,
    form: &Form,
    act: impl Fn(Location) -> Result<()>,
) -> Result<()> {
    if !form.has("chosen") {
        return Err(HttpError::bad_request("nothing is ticked"));
    }
    for (done, name) in form.all("chosen").enumerate() {
        // Names are percent-encoded, because a browser would normalize line breaks in them.
        let name = address::decode_names(name)?.pop().unwrap_or_default();
        act(folder.child(&name)?).map_err(|mut error| {
            if done > 0 {
                error.message += &format!("; the {done} before {name} succeeded");
            }
            error
        })?;
    }
    Ok(())
}

/// Returns the folders to suggest for moving `path`: the writable ones in its owner's home and the
/// caller's.
pub fn destinations(ctx: &RequestContext, path: &DrivePath) -> Result<Vec<String>> {
    let mut owners = Vec::from_iter(path.owner().into_iter().chain(ctx.caller.name()));
    owners.dedup();
    let mut folders = Vec::new();
    ctx.state.drive.read(|reader| {
        for owner in owners {
            let home = DrivePath::home_of(owner)?;
            folders.extend(reader.find(&home)?);
            folders.extend(reader.folders_beneath(&home, MAX_DESTINATIONS)?);
        }
        Ok(())
    })?;
    folders.retain(|folder| folder.readable_by(&ctx.caller) && folder.writable_by(&ctx.caller));
    Ok(folders
        .iter()
        .map(|folder| links::display_path(&folder.path))
        .collect())
}
