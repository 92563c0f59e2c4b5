//! `POST ?do`, which handles the forms on file and folder pages.

use std::time::Duration;

use valise_drive::{
    DriveError, DrivePath, Location, Resource, Transfer, WriteAction, WriteOutcome,
};
use valise_ingest::address;
use valise_rdf::outcome::counted;

use super::layout::Layout;
use super::links::display_path;
use super::notice::{Outcome, redirect_with};
use super::{Form, Links, cataloguing, picker, sharing};
use crate::dav;
use crate::exchange::{HttpError, RequestContext, Result, blocking};

const ERASURE_WAIT: Duration = Duration::from_secs(10);
const STAYS_PRIVATE: &str = " It is private, as the last one of this name was.";

/// A form's action on one file or folder.
const IS_PUBLIC: &str = " Anyone can read what is there.";

struct Action<'a> {
    ctx: &'a RequestContext,
    form: &'a Form,
    location: Location,
    links: Links,
}

pub async fn perform(ctx: &RequestContext, form: &Form) -> Result {
    ctx.reject_unknown_parameters(&["do"])?;
    let action = Action {
        ctx,
        form,
        location: address::decode_path(ctx.path())?,
        links: Links::of(&ctx.state.base),
    };
    let path = &action.location.path;
    if let Some(change) = sharing::change_in(form)? {
        return blocking(|| sharing::apply(ctx, path, &change, form));
    }
    match form.get("action") {
        "add-link" => sharing::add_link(ctx, path, form).await,
        "query-folder" => super::query_folder::save(ctx, path, form).await,
        "save-query" => super::saved_queries::save(ctx, path, form),
        "zip-chosen" => dav::zip(ctx, path, &action.chosen_paths()?).await,
        "edit-chosen" => cataloguing::form_for_many(ctx, path, form, action.chosen_paths()?.len()),
        "erase" => blocking(|| action.erase()),
        _ => {
            blocking(|| action.run()).map(|(address, notice)| redirect_with(ctx, &address, &notice))
        }
    }
}

/// Returns the address of a folder's listing, in the order and at the page that a form was sent from.
pub fn listing(links: &Links, folder: &DrivePath, form: &Form) -> String {
    let kept = ["sort", "page"]
        .into_iter()
        .filter(|name| !form.get(name).is_empty());
    let fields = kept.fold(Form::default(), |fields, name| {
        fields.and(name, form.get(name))
    });
    links.path(folder, true) + fields.query().trim_end_matches('?')
}

impl Action<'_> {
    /// Returns the page to show next, and what it says of the outcome.
    fn run(&self) -> Result<(String, String)> {
        let Self {
            ctx,
            form,
            location,
            links,
        } = self;
        let (drive, path, action) = (
            &ctx.state.drive,
            &location.path,
            WriteAction::plain(&ctx.caller),
        );
        let (parent, here) = (
            path.parent().unwrap_or_default(),
            listing(links, path, form),
        );
        let details = || Result::<_>::Ok(links.details(path, super::resource(ctx)?.is_folder()));
        Ok(match form.get("action") {
            "folder" => {
                let made = drive
                    .make_folder(action, &path.child(form.get("name").trim())?)
                    .map_err(in_words)?;
                (
                    here,
                    format!(
                        "Created the folder {}.{}",
                        made.resource.name,
                        privacy(&made)
                    ),
                )
            }
            "rename" if parent.child(form.get("name").trim())?.path == *path => {
                (details()?, "The name is unchanged.".to_owned())
            }
            "rename" => {
                let moved = self.move_to(path, parent.child(form.get("name").trim())?)?;
                (
                    self.page_after(&moved.resource, Links::details),
                    format!("Renamed to {}.{}", moved.resource.name, privacy(&moved)),
                )
            }
            "move" => {
                let to = picker::chosen(ctx, form, &parent)?;
                let moved = self.move_to(path, to.child(&super::resource(ctx)?.name)?)?;
                (
                    self.page_after(&moved.resource, Links::details),
                    format!("Moved to {}.{}", display_path(&to), privacy(&moved)),
                )
            }
            "delete" => {
                drive.delete(action, path)?;
                (links.path(&parent, true), self.deleted(&location.name)?)
            }
            "move-chosen" => {
                let to = picker::chosen(ctx, form, path)?;
                let what = self.each_chosen("moved", |item| {
                    self.move_to(&item.path, to.child(&item.name)?).map(drop)
                })?;
                let is_public = drive
                    .read(|reader| reader.find(&to))?
                    .is_some_and(|folder| folder.access.is_public());
                let warning = if is_public { IS_PUBLIC } else { "" };
                (
                    here,
                    format!("Moved {what} to {}.{warning}", display_path(&to)),
                )
            }
            "delete-chosen" => (
                here,
                self.deleted(
                    &self.each_chosen("deleted", |item| Ok(drive.delete(action, &item.path)?))?,
                )?,
            ),
            "restore" => {
                let restored = drive.restore(action, location, Some(form.number("version")?))?;
                (
                    self.page_after(&restored.resource, Links::page),
                    in_short(&restored.restore_message(path)),
                )
            }
            "undo" => {
                let count = drive.undo_edit(action, path, form.number("edit")?)?;
                let page = if form.has("from-sheet") {
                    links.path(path, true) + "?metadata"
                } else {
                    details()?
                };
                (
                    page,
                    format!("Undid the edit of {}.", counted(count as u64, "item")),
                )
            }
            "describe" => (details()?, cataloguing::save(ctx, path, form)?),
            "describe-chosen" => (
                here,
                cataloguing::save_many(ctx, self.chosen_paths()?, form)?,
            ),
            "revoke-link" => {
                let link = drive.revoke_link(&ctx.caller, form.number("link")?)?;
                (
                    if form.has("from-shared") {
                        links.at("/shared")
                    } else {
                        details()?
                    },
                    format!("Link {} no longer works.", link.id),
                )
            }
            other => {
                return Err(HttpError::bad_request(format!(
                    "there is no action {other:?}"
                )));
            }
        })
    }

    fn erase(&self) -> Result {
        let Self {
            ctx,
            form,
            location,
            links,
        } = self;
        let version = form
            .has("version")
            .then(|| form.number("version"))
            .transpose()?;
        let erasure =
            ctx.state
                .drive
                .erase(WriteAction::plain(&ctx.caller), &location.path, version)?;
        let lines = dav::await_erasure(ctx, &erasure, ERASURE_WAIT)
            .1
            .iter()
            .map(|line| in_short(line))
            .collect();
        let left = ctx.state.drive.read(|reader| {
            Ok(reader
                .find(&location.path)?
                .or(reader.nearest_ancestor(&location.path)?))
        })?;
        let back = left
            .map(|left| links.page(&left.path, left.is_folder()))
            .unwrap_or_default();
        Outcome {
            layout: &Layout::of(ctx)?,
            title: "Erased",
            lines,
            secret: None,
            back,
        }
        .show()
    }

    fn deleted(&self, what: &str) -> Result<String> {
        Ok(
            match self
                .ctx
                .state
                .drive
                .read(|reader| reader.policy())?
                .history_seconds
            {
                0 => format!("Deleted {what}."),
                _ => format!("Deleted {what}. “Deleted files” can bring it back."),
            },
        )
    }

    fn move_to(&self, from: &DrivePath, to: Location) -> Result<WriteOutcome> {
        let (from, taken) = (from.clone(), DriveError::Exists(to.path.clone()));
        let moved = (self.ctx.state.drive).move_to(
            WriteAction::plain(&self.ctx.caller),
            &Transfer {
                from,
                to,
                overwrite: false,
            },
        );
        moved.map_err(|error| {
            in_words(if matches!(error, DriveError::PreconditionFailed) {
                taken
            } else {
                error
            })
        })
    }

    /// Returns the resource's page, or else its folder's or the caller's home if they can no longer read it.
    fn page_after(
        &self,
        resource: &Resource,
        page: fn(&Links, &DrivePath, bool) -> String,
    ) -> String {
        let (caller, folder) = (&self.ctx.caller, resource.path.parent().unwrap_or_default());
        match resource.readable_by(caller) {
            true => page(&self.links, &resource.path, resource.is_folder()),
            false
                if self
                    .ctx
                    .state
                    .drive
                    .read(|reader| reader.listable(caller, &folder))
                    .is_ok() =>
            {
                self.links.path(&folder, true)
            }
            false => self.links.home(caller.name().unwrap_or_default()),
        }
    }

    fn chosen(&self) -> Result<Vec<Location>> {
        // Names are percent-encoded, because a browser would normalize line breaks in them.
        let child = |name| {
            self.location
                .path
                .child(&address::decode_names(name)?.pop().unwrap_or_default())
        };
        let chosen = self
            .form
            .all("chosen")
            .map(child)
            .collect::<Result<Vec<_>, _>>()?;
        Some(chosen)
            .filter(|chosen| !chosen.is_empty())
            .ok_or_else(|| HttpError::bad_request("nothing is ticked"))
    }

    fn chosen_paths(&self) -> Result<Vec<DrivePath>> {
        Ok(self.chosen()?.into_iter().map(|item| item.path).collect())
    }

    /// Applies `act` to each ticked item, and names them. It stops at the first failure.
    fn each_chosen(&self, verb: &str, act: impl Fn(&Location) -> Result<()>) -> Result<String> {
        let chosen = self.chosen()?;
        for (done, item) in chosen.iter().enumerate() {
            act(item).map_err(|mut error| {
                error.message.extend((done > 0).then(|| {
                    format!(
                        "; only the {} before it could be {verb}",
                        counted(done as u64, "item")
                    )
                }));
                error
            })?;
        }
        Ok(match &chosen[..] {
            [only] => only.name.clone(),
            all => counted(all.len() as u64, "item"),
        })
    }
}

fn privacy(written: &WriteOutcome) -> &'static str {
    if written.made_private {
        STAYS_PRIVATE
    } else if written.resource.access.is_public() {
        IS_PUBLIC
    } else {
        ""
    }
}

fn in_words(error: DriveError) -> HttpError {
    match error {
        DriveError::Exists(path) => HttpError::conflict(format!(
            "there is already something called {} there",
            path.name()
        )),
        other => other.into(),
    }
}

/// Shortens the paths in one of the drive's messages to the form that the pages show.
pub fn in_short(message: &str) -> String {
    message
        .replace(" /DAV/home/", " ")
        .replace(" /DAV/spaces/", " spaces/")
}
