//! Reads Office 97 to 2003 metadata from the two property streams of the compound file.

use cfb::CompoundFile;
use oxrdf::{Literal, NamedNodeRef};

use super::property_set::{PropertySet, Value};
use super::{EXCEL, POWERPOINT, WORD};
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::{Input, read_up_to};
use crate::value;
use crate::vocab::{dc, schema, valise};

pub(super) const SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";

const MAIN_STREAMS: &[(&str, &str)] = &[
    ("WordDocument", WORD),
    ("Workbook", EXCEL),
    ("Book", EXCEL),
    ("PowerPoint Document", POWERPOINT),
];

/// Properties of `SummaryInformation`, by their numbers.
const SUMMARY: &[(u32, NamedNodeRef<'_>)] = &[
    (2, dc::TITLE),
    (3, schema::ABOUT),
    (AUTHOR, dc::CREATOR),
    (6, dc::DESCRIPTION),
    (12, schema::DATE_CREATED),
    (13, schema::DATE_MODIFIED),
    (14, schema::NUMBER_OF_PAGES),
    (15, schema::WORD_COUNT),
    (16, valise::CHARACTER_COUNT),
    (18, valise::GENERATOR),
];
const AUTHOR: u32 = 4;
const KEYWORDS: u32 = 5;
const LAST_EDITOR: u32 = 8;
const REVISION: u32 = 9;
const EDITING_TIME: u32 = 10;

/// Properties of `DocumentSummaryInformation`.
const DOCUMENT_SUMMARY: &[(u32, NamedNodeRef<'_>)] = &[
    (2, schema::GENRE),
    (6, valise::PARAGRAPH_COUNT),
    (7, schema::NUMBER_OF_PAGES),
    (15, dc::PUBLISHER),
];

pub(super) fn media_type(input: &mut Input<'_>) -> Option<&'static str> {
    let file = CompoundFile::open(input).ok()?;
    let main = MAIN_STREAMS.iter().find(|(name, _)| file.is_stream(name));
    main.map(|(_, media_type)| *media_type)
}

pub(super) fn describe(input: &mut Input<'_>, facts: &mut Facts<'_>) -> Result<()> {
    let size = input.get_ref().size();
    let mut compound =
        CompoundFile::open(input).map_err(|error| Error::damaged("the Office file", error))?;
    if ["EncryptedPackage", "EncryptedSummary", "encryption"]
        .iter()
        .any(|name| compound.is_stream(name))
    {
        return Err(Error::NeedsPassword);
    }
    let mut read = |name: &str, facts: &mut Facts<'_>| {
        let stream = compound.open_stream(name).ok()?;
        let bytes = facts.or_warn(read_up_to(stream, size).map_err(Error::from))?;
        Some(PropertySet::all(&bytes, facts))
    };
    if let Some([summary, ..]) = read("\u{5}SummaryInformation", facts).as_deref() {
        describe_summary(summary, &mut facts.file());
    }
    if let Some([summary, custom @ ..]) = read("\u{5}DocumentSummaryInformation", facts).as_deref()
    {
        let mut file = facts.file();
        add_listed(summary, DOCUMENT_SUMMARY, &mut file);
        // Office stores internal fields, prefixed `_PID_`, among the custom ones.
        for (name, content) in custom
            .iter()
            .flat_map(PropertySet::named)
            .filter(|(name, _)| !name.starts_with("_PID_"))
        {
            file.add_custom_field(name, content);
        }
    }
    Ok(())
}

fn describe_summary(summary: &PropertySet, file: &mut Node<'_, '_>) {
    add_listed(summary, SUMMARY, file);
    file.add_text(dc::SUBJECT, value::keywords(summary.text(KEYWORDS)));
    file.add_text(
        dc::CONTRIBUTOR,
        summary
            .text(LAST_EDITOR)
            .filter(|editor| Some(*editor) != summary.text(AUTHOR)),
    );
    file.add(
        schema::VERSION,
        summary.text(REVISION).and_then(value::integer),
    );
    if let Some(&Value::Seconds(seconds)) = summary.get(EDITING_TIME) {
        file.add(valise::EDITING_DURATION, value::seconds(seconds as f64));
    }
}

fn add_listed(set: &PropertySet, listed: &[(u32, NamedNodeRef<'_>)], file: &mut Node<'_, '_>) {
    for &(id, predicate) in listed {
        match set.get(id) {
            Some(Value::Integer(count)) => {
                file.add(predicate, (*count > 0).then(|| Literal::from(*count)))
            }
            other => file.add(predicate, other.and_then(Value::term)),
        }
    }
}
