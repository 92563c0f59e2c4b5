//! The choice of a folder to move to.

use valise_drive::{DrivePath, Location};
use valise_ingest::address;

use super::Form;
use super::links::{Link, display_path};
use crate::exchange::{HttpError, RequestContext, Result};

const MAX_FOLDERS: usize = 500;

#[derive(Default)]
pub struct Picker {
    /// The folders that the caller may write. Each link's target is its value in the form.
    pub folders: Vec<Link>,
    /// Whether there are more, whose paths must be typed.
    pub has_more: bool,
}

impl Picker {
    /// Lists the folders beneath `here`, then the others in its home, in the caller's, and in what is
    /// shared with the caller.
    pub fn of(ctx: &RequestContext, here: &DrivePath) -> Result<Self> {
        let (caller, mut picker) = (&ctx.caller, Self::default());
        ctx.state.drive.read(|reader| {
            let homes = here
                .owner()
                .into_iter()
                .chain(caller.name())
                .map(DrivePath::home_of);
            let mut tops = [Ok(here.clone())]
                .into_iter()
                .chain(homes)
                .collect::<Result<Vec<_>, _>>()?;
            tops.extend(
                reader
                    .shared_with(caller)?
                    .into_iter()
                    .filter(|top| top.writable_by(caller))
                    .map(|top| top.path),
            );
            let mut found = std::collections::BTreeSet::new();
            for top in tops {
                let beneath = reader.folders_beneath(&top, MAX_FOLDERS as u32)?;
                picker.has_more |= beneath.len() == MAX_FOLDERS;
                let folders = reader.find(&top)?.into_iter().chain(beneath);
                found.extend(
                    folders
                        .filter(|folder| {
                            folder.is_folder()
                                && folder.readable_by(caller)
                                && folder.writable_by(caller)
                        })
                        .map(|folder| folder.path),
                );
                if found.len() >= MAX_FOLDERS {
                    picker.has_more = true;
                    break;
                }
            }
            found.remove(here);
            picker.folders.extend(
                found
                    .iter()
                    .map(|path| Link::new(display_path(path), address::encode_path(path.names()))),
            );
            Ok(())
        })?;
        Ok(picker)
    }
}

/// Returns the folder that a form has chosen. A typed path may start from `here`, from its home, from
/// the caller's, or with its owner.
pub fn chosen(ctx: &RequestContext, form: &Form, here: &DrivePath) -> Result<DrivePath> {
    let text = [form.get("typed"), form.get("to")]
        .into_iter()
        .map(str::trim)
        .find(|text| !text.is_empty());
    let text = text.ok_or_else(|| HttpError::bad_request("choose a folder to move to"))?;
    if text.starts_with("/DAV/") {
        return Ok(address::decode_path(text)?.path);
    }
    let homes = here
        .owner()
        .into_iter()
        .chain(ctx.caller.name())
        .filter_map(|owner| DrivePath::home_of(owner).ok());
    let above = [&["DAV", "home"][..], &["DAV"]]
        .into_iter()
        .filter_map(|names| Some(Location::from_names(names).ok()?.path));
    for start in [here.clone()].into_iter().chain(homes).chain(above) {
        let path = Location::from_names(
            start
                .names()
                .chain(text.split('/').filter(|name| !name.is_empty())),
        )?
        .path;
        let found = ctx.state.drive.read(|reader| reader.find(&path))?;
        if found.is_some_and(|found| found.is_folder() && found.writable_by(&ctx.caller)) {
            return Ok(path);
        }
    }
    Err(HttpError::conflict(format!(
        "there is no folder {text} that you may write to"
    )))
}
