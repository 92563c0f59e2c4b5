//! A folder's metadata as CSV, and the changes that a corrected copy asks for.
//!
//! Each row ends with short hashes of its cells as they were downloaded. So a cell that was left alone
//! never undoes what someone else has changed since.

use std::collections::{BTreeSet, HashMap};

use valise_drive::{
    Caller, Drive, DriveError, DrivePath, Edit, Location, Property, Reader, Resource, WriteAction,
};
use valise_extractors::encoding;
use valise_rdf::csv::{protect, unprotect};

use super::{Field, Record, dates, reformatted, tidy};
use crate::IndexerError;

pub const MAX_SHEET_MIB: usize = 32;
const MAX_ROWS: usize = 100_000;
const PATH: &str = "path";
const CHECK: &str = "check";
/// The letter keeps a spreadsheet from reading the hashes as a number.
const CHECK_PREFIX: &str = "v";
/// A line that is added to an uploaded sheet, to see whether it ends inside a cell.
const END_MARK: &str = "\u{ffff}";
const HASH_DIGITS: usize = 6;

/// The rows of an uploaded sheet.
pub struct Sheet {
    pub rows: Vec<Row>,
    /// The headings that name no field.
    pub ignored: Vec<String>,
    fields: Vec<(usize, Field)>,
    is_unicode: bool,
}

pub struct Row {
    /// Its number as a spreadsheet shows it.
    pub number: u64,
    pub name: String,
    pub path: Result<DrivePath, String>,
    cells: Vec<String>,
    hashes: Option<String>,
}

/// What a row would change, or why it cannot.
pub struct RowPlan {
    pub number: u64,
    pub name: String,
    pub changes: Vec<Change>,
    pub problem: Option<String>,
    edits: Option<(DrivePath, Vec<Edit>)>,
}

pub struct Change {
    pub field: String,
    pub before: String,
    pub after: String,
}

/// Lists what a folder's sheet has rows for.
pub fn resources(
    reader: &Reader<'_>,
    caller: &Caller,
    folder: &DrivePath,
) -> Result<Vec<(Resource, Vec<Property>)>, DriveError> {
    let mut resources = reader.descendants(folder)?;
    resources.retain(|resource| {
        resource.readable_by(caller) && !resource.scratch && resource.path.owner().is_some()
    });
    if resources.len() > MAX_ROWS {
        return Err(DriveError::Invalid(format!(
            "a sheet is limited to {MAX_ROWS} rows; choose a smaller folder"
        )));
    }
    let mut properties = reader.properties_of(&Vec::from_iter(
        resources.iter().map(|resource| resource.id),
    ))?;
    let with_properties = |resource: Resource| {
        let own = properties.remove(&resource.id).unwrap_or_default();
        (resource, own)
    };
    Ok(resources.into_iter().map(with_properties).collect())
}

pub fn write(folder: &DrivePath, records: &[Record]) -> String {
    let others = BTreeSet::from_iter(
        records
            .iter()
            .flat_map(Record::other_fields)
            .filter_map(|field| Field::named(&field.name())),
    );
    let fields = Vec::from_iter(Field::STANDARD.into_iter().chain(others));
    let line = |cells: Vec<String>| {
        Vec::from_iter(cells.iter().map(|cell| protect(cell))).join(",") + "\r\n"
    };
    let headings = [PATH.to_owned()]
        .into_iter()
        .chain(fields.iter().map(Field::name))
        .chain([CHECK.to_owned()]);
    // Without a byte order mark, Excel reads the file as Latin-1.
    let mut text = format!("\u{feff}{}", line(headings.collect()));
    for record in records {
        let (path, is_folder) = (&record.resource.path, record.resource.is_folder());
        // The dot keeps a spreadsheet from reading a name as a number, a date or a formula.
        let name = format!(
            "./{}{}",
            Vec::from_iter(path.names_beneath(folder)).join("/"),
            if is_folder { "/" } else { "" }
        );
        let cells = Vec::from_iter(fields.iter().map(|field| record.text(field)));
        let hashes = fields
            .iter()
            .zip(&cells)
            .filter(|(_, cell)| !cell.is_empty())
            .map(|(field, cell)| hash(field, cell));
        let check = format!("{CHECK_PREFIX}{}", String::from_iter(hashes));
        text += &line([name].into_iter().chain(cells).chain([check]).collect());
    }
    text
}

/// Returns a hash of the field's name followed by one of the text.
fn hash(field: &Field, text: &str) -> String {
    [&field.name(), text]
        .map(|part| blake3::hash(part.as_bytes()).to_hex()[..HASH_DIGITS].to_owned())
        .concat()
}

impl Sheet {
    /// Parses a sheet whose paths are relative to `folder`.
    pub fn parse(bytes: &[u8], folder: &DrivePath) -> Result<Self, String> {
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err("this is a workbook; save it as CSV, and upload that".to_owned());
        }
        let decoded = encoding::decode(bytes, None);
        if decoded.has_errors {
            return Err(format!(
                "the file is not valid {}; save it as CSV in UTF-8",
                decoded.encoding
            ));
        }
        let text = format!("{}\n{END_MARK}", decoded.text);
        let is_path = |cell: &str| cell.trim().eq_ignore_ascii_case(PATH);
        for delimiter in *b",;\t|" {
            let mut reader = csv::ReaderBuilder::new()
                .delimiter(delimiter)
                .has_headers(false)
                .flexible(true)
                .from_reader(text.as_bytes());
            let mut records = (1..)
                .zip(reader.records().map_while(Result::ok))
                .filter(|(_, record)| record.get(0) != Some(END_MARK));
            let heading = records
                .by_ref()
                .take(20)
                .find(|(_, record)| record.len() > 1 && record.iter().any(is_path));
            if let Some((_, heading)) = heading {
                let is_unicode = decoded.encoding.starts_with("UTF-");
                return Ok(Self {
                    is_unicode,
                    ..Self::of(&heading, records, folder)?
                });
            }
        }
        Err(format!(
            "the file has no column headed “{PATH}” beside others; start from a downloaded one"
        ))
    }

    fn of(
        heading: &csv::StringRecord,
        records: impl Iterator<Item = (u64, csv::StringRecord)>,
        folder: &DrivePath,
    ) -> Result<Self, String> {
        let column = |name: &str| {
            heading
                .iter()
                .position(|cell| cell.trim().eq_ignore_ascii_case(name))
        };
        let (path, check) = (column(PATH).unwrap_or_default(), column(CHECK));
        let mut sheet = Self {
            rows: Vec::new(),
            ignored: Vec::new(),
            fields: Vec::new(),
            is_unicode: true,
        };
        for (place, name) in heading
            .iter()
            .map(str::trim)
            .enumerate()
            .filter(|(place, _)| *place != path && Some(*place) != check)
        {
            match Field::named(name) {
                Some(field) if sheet.fields.iter().any(|(_, known)| *known == field) => {
                    return Err(format!("two columns are headed “{name}”"));
                }
                Some(field) => sheet.fields.push((place, field)),
                None => sheet
                    .ignored
                    .extend((!name.is_empty()).then(|| name.to_owned())),
            }
        }
        let mut first_rows = HashMap::new();
        for (number, record) in
            records.filter(|(_, record)| record.iter().any(|cell| !cell.trim().is_empty()))
        {
            if sheet.rows.len() == MAX_ROWS {
                return Err(format!("a sheet is limited to {MAX_ROWS} rows"));
            }
            // A quote that is never closed takes all the rows after it into one cell.
            if record.iter().any(|cell| cell.contains(END_MARK)) {
                return Err(format!(
                    "row {number} has a quotation mark that is not closed"
                ));
            }
            let name = unprotect(record.get(path).unwrap_or_default());
            let names = name
                .trim_start()
                .trim_start_matches("./")
                .split('/')
                .filter(|name| !name.is_empty());
            let found = Location::from_names(folder.names().chain(names))
                .map(|location| location.path)
                .map_err(|error| error.to_string());
            let path =
                found.and_then(
                    |path| match *first_rows.entry(path.clone()).or_insert(number) {
                        _ if path == *folder => Err("it has no path".to_owned()),
                        _ if record
                            .iter()
                            .skip(heading.len())
                            .any(|cell| !cell.trim().is_empty()) =>
                        {
                            Err("it has more cells than there are headings".to_owned())
                        }
                        first if first != number => {
                            Err(format!("row {first} is for the same file"))
                        }
                        _ => Ok(path),
                    },
                );
            let hashes = check
                .and_then(|place| record.get(place)?.trim().strip_prefix(CHECK_PREFIX))
                .map(str::to_owned);
            let cells = record.iter().map(|cell| tidy(&unprotect(cell))).collect();
            sheet.rows.push(Row {
                number,
                name,
                path,
                cells,
                hashes,
            });
        }
        Ok(sheet)
    }

    /// Compares each row with its file. Rows that change nothing are left out.
    pub fn plan(
        &self,
        drive: &Drive,
        caller: &Caller,
        mut find: impl FnMut(&DrivePath) -> Result<Option<Record>, IndexerError>,
    ) -> Result<Vec<RowPlan>, IndexerError> {
        let mut plans = Vec::new();
        for row in &self.rows {
            let mut plan = RowPlan {
                number: row.number,
                name: row.name.clone(),
                changes: Vec::new(),
                problem: None,
                edits: None,
            };
            let record = match &row.path {
                Ok(path) => find(path)?
                    .ok_or_else(|| "there is no such file; it may have been renamed".to_owned()),
                Err(why) => Err(why.clone()),
            };
            plan.problem = record
                .and_then(|record| self.compare(row, &record, &mut plan))
                .err();
            if let Some((path, edits)) = &plan.edits {
                let allowed = caller.check_not_read_only().and_then(|()| {
                    drive.read(|reader| reader.editable(WriteAction::plain(caller), path, edits))
                });
                plan.problem = refusal(allowed)?;
            }
            plans.extend((plan.problem.is_some() || plan.edits.is_some()).then_some(plan));
        }
        Ok(plans)
    }

    fn compare(&self, row: &Row, record: &Record, plan: &mut RowPlan) -> Result<(), String> {
        let (mut edits, mut changes) = (Vec::new(), Vec::new());
        for (place, field) in &self.fields {
            let present = record.text(field);
            // Some programs leave out the empty cells at a row's end.
            let cell = match row.cells.get(*place) {
                Some(cell) => cell.as_str(),
                None if present.is_empty() => continue,
                None => return Err(format!("the row ends before its {}", field.name())),
            };
            let mut readings = vec![cell.to_owned()];
            readings.extend(if *field == Field::Date {
                dates::readings(cell)
            } else {
                Vec::new()
            });
            let is_untouched = readings
                .iter()
                .any(|text| row.was(field, text) == Some(true));
            if is_untouched || reformatted::is_same_value(&present, cell) {
                continue;
            }
            if reformatted::has_lost_letters(&present, cell, self.is_unicode) {
                return Err(format!(
                    "its {} “{present}” has become “{cell}”; save the sheet as CSV in UTF-8",
                    field.name()
                ));
            }
            let Some(edit) = record.edit(field, cell)? else {
                continue;
            };
            if row.was(field, &present) == Some(false) {
                return Err(format!(
                    "its {} has been changed to “{present}” since the download",
                    field.name()
                ));
            }
            let after = match &edit {
                Edit::Set(property) => property.texts().join("; "),
                _ => cell.to_owned(),
            };
            if after != present {
                edits.push(edit);
                changes.push(Change {
                    field: field.name(),
                    before: present,
                    after,
                });
            }
        }
        (plan.edits, plan.changes) = (
            (!edits.is_empty()).then(|| (record.resource.path.clone(), edits)),
            changes,
        );
        Ok(())
    }
}

impl Row {
    /// Returns whether a field had this text when the row was downloaded, if the row says.
    fn was(&self, field: &Field, text: &str) -> Option<bool> {
        let wanted = hash(field, text);
        let mut hashes = self.hashes.as_ref()?.as_bytes().chunks(2 * HASH_DIGITS);
        let found = hashes.find(|hash| hash.starts_with(&wanted.as_bytes()[..HASH_DIGITS]));
        Some(found.map_or(text.is_empty(), |hash| hash == wanted.as_bytes()))
    }
}

fn refusal<T>(outcome: Result<T, DriveError>) -> Result<Option<String>, DriveError> {
    match outcome {
        Err(error) if error.is_internal() || matches!(error, DriveError::Unavailable(..)) => {
            Err(error)
        }
        outcome => Ok(outcome.err().map(|error| error.to_string())),
    }
}

/// Applies the rows that have no problem, as one edit. A row that is refused now gets its problem.
pub fn apply(drive: &Drive, caller: &Caller, plans: &mut [RowPlan]) -> Result<(), DriveError> {
    let ready = plans.iter_mut().filter(|plan| plan.problem.is_none());
    let (plans, edits): (Vec<_>, Vec<_>) = ready
        .filter_map(|plan| plan.edits.take().map(|edits| (plan, edits)))
        .unzip();
    for (plan, outcome) in plans.into_iter().zip(drive.edit_many(caller, &edits)?) {
        plan.problem = refusal(outcome)?;
    }
    Ok(())
}

/// Returns a line for each change, each row that cannot apply and each ignored column, then a summary.
pub fn report(plans: &[RowPlan], ignored: &[String], is_applied: bool) -> Vec<String> {
    let mut lines = Vec::from_iter(
        ignored
            .iter()
            .map(|name| format!("the column {name:?} is ignored, as it names no field")),
    );
    for RowPlan {
        number,
        name,
        changes,
        problem,
        ..
    } in plans
    {
        let row = format!("row {number}, {}", name.escape_debug());
        match problem {
            Some(why) => lines.push(format!(
                "{row}: cannot apply: {}",
                why.replace(char::is_control, " ")
            )),
            None => lines.extend(changes.iter().map(
                |Change {
                     field,
                     before,
                     after,
                 }| format!("{row}: {field}: {before:?} → {after:?}"),
            )),
        }
    }
    lines.push(summary(plans, is_applied));
    lines
}

/// Summarizes plans, such as `3 files would change; 1 row cannot apply.`
pub fn summary(plans: &[RowPlan], is_applied: bool) -> String {
    let counted = |count: usize, noun| valise_rdf::outcome::counted(count as u64, noun);
    let refused = plans.iter().filter(|plan| plan.problem.is_some()).count();
    let changed = format!(
        "{} {}",
        counted(plans.len() - refused, "file"),
        if is_applied {
            "changed"
        } else {
            "would change"
        }
    );
    match refused {
        0 => changed + ".",
        _ => format!("{changed}; {} cannot apply.", counted(refused, "row")),
    }
}
