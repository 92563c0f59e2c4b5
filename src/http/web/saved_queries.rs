//! The query page's saved queries, which are the `.rq` files that the caller may read.

use oxrdf::Term;
use valise_drive::{DriveError, DrivePath, NewFile, Reader, WriteAction};
use valise_indexer::ReadExtent;
use valise_ingest::address;

use super::Form;
use super::links::{self, Link, Links};
use super::notice::redirect_with;
use crate::exchange::{HttpError, RequestContext, Result, blocking};
use crate::sparql::{QuerySnapshot, stored};

/// The folder in a home that the page saves to.
const FOLDER: &str = "Queries";
const MAX_LISTED: usize = 24;

pub struct Opened {
    pub text: String,
    /// Its name, if saving under that name replaces it.
    pub own_name: Option<String>,
}

/// Lists the caller's own queries first, and the newest first among those. It waits for `opened` to be indexed.
pub fn list(ctx: &RequestContext, opened: &str) -> Result<Vec<Link>> {
    let (base, links) = (&ctx.state.base, Links::of(&ctx.state.base));
    let snapshot = QuerySnapshot::take_allowing_lag(
        ctx,
        (!opened.is_empty())
            .then(|| format!("{base}{opened}"))
            .as_deref(),
        ReadExtent::Named,
    )?;
    let home = ctx.caller.name().map(|name| {
        base.iri_of_path(&DrivePath::home_of(name).unwrap_or_default(), true)
            .to_string()
    });
    let query = format!(
        "SELECT DISTINCT ?file {{ ?file dc:format \"application/sparql-query\" ; a sioc:Item ; dcterms:modified ?modified }}
         ORDER BY DESC(STRSTARTS(STR(?file), STR({}))) DESC(?modified) ?file",
        home.as_deref().unwrap_or("\"\"")
    );
    let link = |row: Vec<Option<Term>>| {
        let (path, _) = links.resource(&valise_rdf::terms::text(row[0].as_ref()?))?;
        let is_own = path.owner() == ctx.caller.name();
        Some(
            Link::new(path.name().strip_suffix(".rq")?, opening(&links, &path)).with_note(
                if is_own {
                    String::new()
                } else {
                    links::display_path(&path.parent()?)
                },
            ),
        )
    };
    Ok(snapshot
        .select(&query, 0, MAX_LISTED)?
        .rows
        .into_iter()
        .filter_map(link)
        .collect())
}

/// Reads a query for editing. It is not run, as someone else may have written it.
pub fn open(ctx: &RequestContext, address: &str) -> Result<Opened> {
    let path = address::decode_path(address)?.path;
    let file = ctx
        .state
        .drive
        .read(|reader| reader.readable(&ctx.caller, &path))?;
    let is_own =
        path.owner() == ctx.caller.name() && path.names_in_home().eq([FOLDER, path.name()]);
    Ok(Opened {
        text: stored::read(ctx, &file)?,
        own_name: path
            .name()
            .strip_suffix(".rq")
            .filter(|_| is_own)
            .map(Into::into),
    })
}

pub fn opening(links: &Links, path: &DrivePath) -> String {
    links.at("/sparql")
        + &Form::default()
            .and("open", &address::encode_path(path.names()))
            .query()
}

/// Saves a query in a folder of `home`. Only the query that was opened is replaced.
pub fn save(ctx: &RequestContext, home: &DrivePath, form: &Form) -> Result {
    let (drive, name) = (
        &ctx.state.drive,
        form.get("name").trim().trim_end_matches(".rq"),
    );
    if name.is_empty() || form.get("query").trim().is_empty() {
        return Err(HttpError::bad_request(
            "a saved query needs a name and a text",
        ));
    }
    let (folder, action) = (home.child(FOLDER)?, WriteAction::plain(&ctx.caller));
    let file = folder.path.child(&format!("{name}.rq"))?;
    blocking(|| {
        drive.read(|reader| reader.managed(&ctx.caller, home))?;
        if drive.read(|reader| reader.find(&folder.path))?.is_none() {
            drive.make_folder(action, &folder)?;
        }
        let precondition = &|reader: &Reader<'_>| {
            Ok::<_, DriveError>(form.get("replaces") == name || reader.find(&file.path)?.is_none())
        };
        if !drive.read(precondition)? {
            return Err(HttpError::conflict(format!(
                "there is already a query called {name}; open it to change it"
            )));
        }
        let text = form.get("query").replace("\r\n", "\n");
        drive.put(
            WriteAction {
                precondition,
                ..action
            },
            &file,
            NewFile::of(drive.upload(text.as_bytes())?),
        )?;
        let fault = stored::check(ctx, text)
            .err()
            .map(|error| format!(" It does not run yet: {error}"));
        Ok(redirect_with(
            ctx,
            &opening(&Links::of(&ctx.state.base), &file.path),
            &format!("Saved as {FOLDER}/{name}.rq.{}", fault.unwrap_or_default()),
        ))
    })
}
