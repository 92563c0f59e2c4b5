//! Query folders on the pages: what a folder's page says of its query, and "Save as a folder".

use http::StatusCode;
use valise_drive::{
    DriveError, DrivePath, Edit, NewFile, Property, Resource, WriteAction, query_property,
};
use valise_ingest::address;
use valise_ingest::query_folder::Source;

use super::Form;
use super::links::{Link, Links};
use super::notice::redirect_with;
use crate::exchange::{HttpError, RequestContext, Result, blocking};
use crate::sparql::query_folder::{self, QueryFolder};

pub struct Shown {
    /// The search or the stored query, if the caller may see it.
    pub source: Option<Link>,
    pub warnings: Vec<String>,
}

/// Puts the folder's files into `files`. If its query cannot run, the page still opens, and says why.
pub async fn show(
    ctx: &RequestContext,
    query: &QueryFolder,
    files: &mut Vec<Resource>,
) -> Result<Shown> {
    let links = Links::of(&ctx.state.base);
    let source = match Source::parse(&query.query) {
        Ok(Source::Search(_)) => Some(Link::new("a search", links.at(&query.query))),
        Ok(Source::File(path, _))
            if ctx
                .state
                .drive
                .read(|reader| reader.readable(&ctx.caller, &path))
                .is_ok() =>
        {
            Some(Link::new(path.name(), links.details(&path, false)))
        }
        _ => None,
    };
    let warnings = match query.contents(ctx).await {
        Ok(contents) => {
            files.clone_from(&contents.files);
            contents.warnings.clone()
        }
        Err(error) if [StatusCode::CONFLICT, StatusCode::BAD_REQUEST].contains(&error.status) => {
            vec![error.message]
        }
        Err(error) => return Err(error),
    };
    Ok(Shown { source, warnings })
}

/// Makes a query folder in `parent` from a search, or from a query, which is stored beside it.
pub async fn save(ctx: &RequestContext, parent: &DrivePath, form: &Form) -> Result {
    let (drive, name) = (&ctx.state.drive, form.get("name").trim());
    let (folder, search) = (
        parent.child(name)?,
        form.get("search").trim_start_matches('?'),
    );
    let file = form
        .has("query")
        .then(|| parent.child(&format!("{name}.rq")))
        .transpose()?;
    match file {
        Some(_) => query_folder::check_query(ctx, form.get("query")).await?,
        None => query_folder::check_search(ctx, search)?,
    }
    let query = file.as_ref().map_or_else(
        || format!("/search?{search}"),
        |file| address::encode_path(file.path.names()),
    );
    blocking(|| {
        let action = WriteAction::plain(&ctx.caller);
        drive.read(|reader| reader.managed(&ctx.caller, parent))?;
        for location in file.iter().chain([&folder]) {
            if drive.read(|reader| reader.find(&location.path))?.is_some() {
                return Err(HttpError::conflict(format!(
                    "there is already something called {} there",
                    location.name
                )));
            }
        }
        if let Some(file) = &file {
            let precondition = &|reader: &valise_drive::Reader<'_>| {
                Ok::<_, DriveError>(reader.find(&file.path)?.is_none())
            };
            let blob = drive.upload(form.get("query").as_bytes())?;
            drive.put(
                WriteAction {
                    precondition,
                    ..action
                },
                file,
                NewFile::of(blob),
            )?;
        }
        drive.make_folder(action, &folder)?;
        let property = query_property();
        drive.edit(
            action,
            &folder.path,
            &[Edit::Set(Property::from_text(
                &property.namespace,
                &property.name,
                &query,
            ))],
        )?;
        let stored = file.map(|file| format!(" Its query is in {}, beside it.", file.name));
        let notice = format!("Saved the folder {name}.{}", stored.unwrap_or_default());
        Ok(redirect_with(
            ctx,
            &Links::of(&ctx.state.base).path(&folder.path, true),
            &notice,
        ))
    })
}
