//! The forms that edit the fields of one file or of many, and the page for a folder's sheet.

use askama::Template;
use http::Method;
use valise_drive::{DriveError, DrivePath, Edit, PastEdit, parse_comma_list};
use valise_indexer::cataloguing::{Field, Record, sheet};
use valise_ingest::address;
use valise_rdf::outcome::counted;

use super::card::Time;
use super::layout::Layout;
use super::links::Link;
use super::{Form, actions};
use crate::dav::{self, SheetReport};
use crate::exchange::{HttpError, RequestBody, RequestContext, Result, blocking};

const MAX_EDITS_SHOWN: usize = 50;
const MAX_LINES_SHOWN: usize = 3;

pub struct FieldInput {
    pub name: String,
    pub label: String,
    pub value: String,
    pub hint: &'static str,
    /// A text input would drop the line breaks of its value.
    pub is_long: bool,
}

/// One request's edit, which may be of many files.
pub struct EditRow {
    pub id: u64,
    pub time: Time,
    pub author: String,
    pub lines: Vec<String>,
}

#[derive(Template)]
#[template(path = "edit_many.html")]
struct EditMany<'a> {
    layout: &'a Layout,
    href: String,
    back: String,
    count: usize,
    sent: &'a Form,
    fields: Vec<FieldInput>,
}

#[derive(Template)]
#[template(path = "sheet.html")]
struct SheetPage<'a> {
    layout: &'a Layout,
    name: &'a str,
    href: String,
    trail: Vec<Link>,
    may_write: bool,
    report: Option<SheetReport>,
    edits: Vec<EditRow>,
}

/// Returns the inputs for the standard fields and for a file's own properties, or empty ones.
pub fn inputs(record: Option<&Record>) -> Vec<FieldInput> {
    let input = |field: Field| {
        let (name, value) = (
            field.name(),
            record.map(|record| record.text(&field)).unwrap_or_default(),
        );
        FieldInput {
            label: super::facts::property_label(&name),
            hint: match field {
                Field::Creator => "Names, separated by semicolons",
                Field::Date => "Such as 1923-05-06, 1923 or about 1920",
                Field::Tags => "Separated by commas",
                _ => "",
            },
            is_long: field == Field::Description || value.contains('\n'),
            name,
            value,
        }
    };
    Field::STANDARD
        .into_iter()
        .chain(record.into_iter().flat_map(Record::other_fields))
        .map(input)
        .collect()
}

/// Saves the fields that were changed in the form, so that a second tab undoes nothing of the first.
pub fn save(ctx: &RequestContext, path: &DrivePath, form: &Form) -> Result<String> {
    let properties = ctx
        .state
        .drive
        .read(|reader| reader.properties(reader.readable(&ctx.caller, path)?.id))?;
    let (mut edits, mut names) = (Vec::new(), Vec::new());
    for (name, field) in form
        .names()
        .filter_map(|name| Some((name, Field::named(name)?)))
    {
        let was = form.get(&format!("was {name}")).to_owned();
        if let Some(edit) = field
            .edit(&properties, &was, form.get(name))
            .map_err(HttpError::bad_request)?
        {
            let is_news = |present: &String| {
                [was.as_str(), form.get(name)]
                    .iter()
                    .all(|known| !known.lines().eq(present.lines()))
            };
            if let Some(present) = field.text_among(&properties).filter(is_news) {
                return Err(HttpError::conflict(format!(
                    "nothing was saved, as the {name} has been changed to “{present}” since this page was loaded; copy yours, and reload"
                )));
            }
            edits.push(edit);
            names.push(super::facts::property_label(name).to_lowercase());
        }
    }
    let is_changed = !edits.is_empty()
        && ctx
            .state
            .drive
            .edit_many(&ctx.caller, &[(path.clone(), edits)])?
            .remove(0)?;
    Ok(match is_changed {
        true => format!("Saved the {}.", names.join(", ")),
        false => "Nothing was changed.".to_owned(),
    })
}

pub fn form_for_many(
    ctx: &RequestContext,
    folder: &DrivePath,
    sent: &Form,
    count: usize,
) -> Result {
    let layout = &Layout::of(ctx)?;
    let fields = inputs(None)
        .into_iter()
        .filter(|input| input.name != Field::Tags.name())
        .collect();
    layout.render(&EditMany {
        layout,
        href: layout.links.path(folder, true),
        back: actions::listing(&layout.links, folder, sent),
        count,
        sent,
        fields,
    })
}

/// Gives many files the values that were filled in.
pub fn save_many(ctx: &RequestContext, paths: Vec<DrivePath>, form: &Form) -> Result<String> {
    let edits = Field::STANDARD
        .into_iter()
        .filter_map(|field| field.edit(&[], "", form.get(&field.name())).transpose());
    let mut edits = edits
        .collect::<Result<Vec<_>, _>>()
        .map_err(HttpError::bad_request)?;
    let remove = parse_comma_list(form.get("remove-tags"));
    edits.extend((!remove.is_empty()).then_some(Edit::ChangeTags {
        add: Vec::new(),
        remove,
    }));
    if edits.is_empty() {
        return Err(HttpError::bad_request("fill in at least one field"));
    }
    let outcomes = ctx.state.drive.edit_many(
        &ctx.caller,
        &Vec::from_iter(paths.into_iter().map(|path| (path, edits.clone()))),
    )?;
    let changed = counted(
        outcomes
            .iter()
            .filter(|outcome| matches!(outcome, Ok(true)))
            .count() as u64,
        "item",
    );
    let mut refusals = outcomes.into_iter().filter_map(Result::err);
    match refusals.next() {
        None => Ok(format!("Changed {changed}.")),
        Some(first) => Err(HttpError::conflict(format!(
            "{changed} changed, and {} could not: {first}",
            refusals.count() + 1
        ))),
    }
}

/// Returns the newest edits, one row for each request.
pub fn edit_rows(edits: &[PastEdit], shown: &DrivePath) -> Vec<EditRow> {
    let row = |same: &[PastEdit]| {
        let line = |edit: &PastEdit| {
            let name = Vec::from_iter(edit.path.names_beneath(shown)).join("/");
            format!(
                "{name}{}{}",
                if name.is_empty() { "" } else { ": " },
                edit.changes.describe().join("; ")
            )
        };
        let more = same
            .len()
            .checked_sub(MAX_LINES_SHOWN)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more"));
        let lines = same
            .iter()
            .take(MAX_LINES_SHOWN)
            .map(line)
            .chain(more)
            .collect();
        EditRow {
            id: same[0].id,
            time: Time::of(same[0].time),
            author: same[0].author.clone().unwrap_or_default(),
            lines,
        }
    };
    edits
        .chunk_by(|a, b| a.id == b.id)
        .take(MAX_EDITS_SHOWN)
        .map(row)
        .collect()
}

pub async fn sheet_page(ctx: &RequestContext, body: &mut RequestBody) -> Result {
    let (folder, mut report) = (super::listable(ctx)?, None);
    if !folder.is_folder() {
        return Err(DriveError::IsFile(address::decode_path(ctx.path())?.path).into());
    }
    if ctx.head.method == Method::POST {
        ctx.require_writer()?;
        ctx.reject_unknown_parameters(&["metadata", "preview"])?;
        report = Some(dav::import_sheet(ctx, &folder.path, body).await?);
    }
    let (layout, path) = (&Layout::of(ctx)?, &folder.path);
    let edits = blocking(|| {
        ctx.state
            .drive
            .read(|reader| reader.edits(&ctx.caller, path, true))
    })?;
    layout.render(&SheetPage {
        layout,
        name: &folder.name,
        href: layout.links.path(path, true),
        trail: layout.links.breadcrumbs(ctx, path)?,
        may_write: folder.writable_by(&ctx.caller),
        report,
        edits: edit_rows(&edits, path),
    })
}

impl SheetReport {
    fn summary(&self) -> String {
        sheet::summary(&self.plans, self.is_applied)
    }

    fn can_be_applied(&self) -> bool {
        !self.is_applied && self.plans.iter().any(|plan| plan.problem.is_none())
    }
}
