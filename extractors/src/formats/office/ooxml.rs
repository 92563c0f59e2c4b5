//! Office Open XML. Names are matched in any namespace, as the Strict form has its own.

use oxrdf::{Literal, NamedNodeRef, Term};

use super::MEDIA_TYPES;
use crate::date_value::DateValue;
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::package::Package;
use crate::value;
use crate::vocab::{dc, schema, valise};
use crate::xml::Element;

const CONTENT_TYPES: &str = "[Content_Types].xml";

const STATISTICS: &[(&str, NamedNodeRef<'_>)] = &[
    ("Words", schema::WORD_COUNT),
    ("Characters", valise::CHARACTER_COUNT),
    ("Paragraphs", valise::PARAGRAPH_COUNT),
];

/// The type of the file follows from that of its main part.
pub(super) fn media_type(package: &mut Package<'_, '_>) -> Option<&'static str> {
    let types = package.element(CONTENT_TYPES, "Types").ok()??;
    types.children.iter().find_map(|part| {
        let stated = part.attribute("ContentType")?.to_ascii_lowercase();
        let stem = stated.trim_end_matches("+xml").strip_suffix(".main")?;
        let stem = stem.replace("macroenabledtemplate", "macroenabled");
        MEDIA_TYPES
            .iter()
            .copied()
            .find(|known| known.trim_end_matches(".12") == stem)
    })
}

pub(super) fn describe(package: &mut Package<'_, '_>, facts: &mut Facts<'_>) -> Result<()> {
    if !package.has(CONTENT_TYPES) {
        return Err(Error::Malformed(format!(
            "not an Office file: it has no {CONTENT_TYPES}"
        )));
    }
    let links = facts
        .or_warn(package.element("_rels/.rels", "Relationships"))
        .flatten();
    let target = |kinds: &[&str]| {
        let is_wanted = |kind: &str| kinds.iter().any(|suffix| kind.ends_with(suffix));
        let link = links
            .as_ref()?
            .children
            .iter()
            .find(|link| link.attribute("Type").is_some_and(is_wanted))?;
        Some(
            link.attribute("Target")?
                .trim_start_matches("./")
                .trim_start_matches('/'),
        )
    };
    let mut read = |kinds: &[&str], usual, root| {
        let name = target(kinds)
            .filter(|name| package.has(name))
            .unwrap_or(usual);
        facts.or_warn(package.element(name, root)).flatten()
    };
    let core = read(&["/core-properties"], "docProps/core.xml", "coreProperties");
    let extended = read(
        &["/extended-properties", "/extendedProperties"],
        "docProps/app.xml",
        "Properties",
    );
    let custom = read(
        &["/custom-properties", "/customProperties"],
        "docProps/custom.xml",
        "Properties",
    );
    let main = target(&["/officeDocument"]).unwrap_or_default();
    let sheets = main
        .ends_with("workbook.xml")
        .then(|| read(&[], main, "sheets"))
        .flatten();
    let slides = main
        .ends_with("presentation.xml")
        .then(|| read(&[], main, "sldIdLst"))
        .flatten();

    let mut file = facts.file();
    if let Some(core) = core {
        describe_core(&core, &mut file);
    }
    let count = |name| {
        extended
            .as_ref()?
            .first_text(name)?
            .parse::<u32>()
            .ok()
            .filter(|count| *count > 0)
    };
    let pages = slides
        .map(|list| list.children.len() as u64)
        .or(count("Pages").map(u64::from));
    file.add(schema::NUMBER_OF_PAGES, pages.map(Literal::from));
    for &(name, predicate) in STATISTICS {
        file.add(predicate, count(name).map(Literal::from));
    }
    file.add(
        valise::EDITING_DURATION,
        count("TotalTime").and_then(|minutes| value::seconds(f64::from(minutes) * 60.0)),
    );
    if let Some(extended) = &extended {
        file.add_text(valise::GENERATOR, extended.first_text("Application"));
        file.add_text(dc::PUBLISHER, extended.first_text("Company"));
    }
    for field in custom.iter().flat_map(|custom| &custom.children) {
        if let (Some(name), Some(content)) = (
            field.attribute("name"),
            field.children.first().and_then(typed),
        ) {
            file.add_custom_field(name, content);
        }
    }
    for (position, sheet) in (1..).zip(sheets.iter().flat_map(|sheets| &sheets.children)) {
        file.part(valise::SHEET, "sheet", position)
            .add_text(schema::NAME, sheet.attribute("name"));
    }
    Ok(())
}

fn describe_core(core: &Element, file: &mut Node<'_, '_>) {
    file.add_text(dc::TITLE, core.texts("title"));
    file.add_text(dc::DESCRIPTION, core.texts("description"));
    file.add_text(schema::ABOUT, core.texts("subject"));
    file.add_text(schema::GENRE, core.texts("category"));
    file.add_text(dc::IDENTIFIER, core.texts("identifier"));
    file.add_text(
        dc::LANGUAGE,
        core.texts("language").filter_map(value::language_tag),
    );
    file.add_text(dc::SUBJECT, value::keywords(core.texts("keywords")));
    let author = core.first_text("creator");
    file.add_text(dc::CREATOR, author);
    file.add_text(
        dc::CONTRIBUTOR,
        core.texts("lastModifiedBy")
            .filter(|editor| Some(*editor) != author),
    );
    file.add_date(schema::DATE_CREATED, core.first_text("created"));
    file.add_date(schema::DATE_MODIFIED, core.first_text("modified"));
    file.add(
        schema::VERSION,
        core.first_text("revision").and_then(value::integer),
    );
}

fn typed(content: &Element) -> Option<Term> {
    let text = content.text.trim();
    let typed = match content.local_name() {
        "i1" | "i2" | "i4" | "i8" | "int" | "ui1" | "ui2" | "ui4" | "ui8" | "uint" => {
            value::integer(text).map(Term::from)
        }
        "r4" | "r8" | "decimal" => text.parse().ok().and_then(value::decimal).map(Term::from),
        "bool" => Some(Literal::from(matches!(text, "true" | "1")).into()),
        "filetime" | "date" => DateValue::parse(text).map(Term::from),
        _ => None,
    };
    typed.or_else(|| value::text(text).map(Term::from))
}
