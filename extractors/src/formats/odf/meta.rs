//! Maps `office:meta`. Names are matched in any namespace, as StarOffice has its own.

use oxrdf::{Literal, NamedNodeRef, Term};

use crate::date_value::DateValue;
use crate::facts::{Facts, Node};
use crate::value;
use crate::vocab::{dc, schema, valise};
use crate::xml::Element;

const STATISTICS: &[(&str, NamedNodeRef<'_>)] = &[
    ("page-count", schema::NUMBER_OF_PAGES),
    ("word-count", schema::WORD_COUNT),
    ("character-count", valise::CHARACTER_COUNT),
    ("paragraph-count", valise::PARAGRAPH_COUNT),
    ("table-count", valise::TABLE_COUNT),
    ("cell-count", valise::CELL_COUNT),
    ("image-count", valise::IMAGE_COUNT),
    ("object-count", valise::OBJECT_COUNT),
];

pub(super) fn describe(meta: &Element, facts: &mut Facts<'_>) {
    let all = |name| {
        meta.children_named(name)
            .map(|element| element.text.as_str())
    };
    let first = |name| all(name).find(|text| !text.trim().is_empty());
    let mut file = facts.file();

    file.add_text(dc::TITLE, all("title"));
    file.add_text(dc::DESCRIPTION, all("description"));
    file.add_text(schema::ABOUT, all("subject"));
    file.add_text(
        dc::LANGUAGE,
        all("language").filter_map(value::language_tag),
    );
    file.add_text(dc::PUBLISHER, all("publisher"));
    file.add_text(dc::RIGHTS, all("rights"));

    // In OpenDocument, `dc:creator` is whoever saved the file last.
    let last_editor = first("creator");
    let author = first("initial-creator").or(last_editor);
    file.add_text(dc::CREATOR, author);
    file.add_text(
        dc::CONTRIBUTOR,
        last_editor.filter(|_| last_editor != author),
    );
    file.add_text(dc::CONTRIBUTOR, all("contributor"));

    let wrapped = meta
        .children_named("keywords")
        .flat_map(|list| list.children_named("keyword"));
    let keywords = all("keyword").chain(wrapped.map(|element| element.text.as_str()));
    file.add_text(dc::SUBJECT, value::keywords(keywords));

    file.add(
        schema::DATE_CREATED,
        first("creation-date").and_then(DateValue::parse),
    );
    file.add(
        schema::DATE_MODIFIED,
        first("date").and_then(DateValue::parse),
    );
    file.add(
        schema::VERSION,
        first("editing-cycles").and_then(value::integer),
    );
    file.add(
        valise::EDITING_DURATION,
        first("editing-duration").and_then(value::duration),
    );
    file.add_text(valise::GENERATOR, first("generator"));

    if let Some(statistics) = meta.children_named("document-statistic").next() {
        for &(name, predicate) in STATISTICS {
            file.add(
                predicate,
                statistics.attribute(name).and_then(value::integer),
            );
        }
    }
    for field in meta.children_named("user-defined") {
        describe_user_field(field, &mut file);
    }
}

fn describe_user_field(field: &Element, file: &mut Node<'_, '_>) {
    let text = field.text.trim();
    let typed: Option<Term> = match field.attribute("value-type") {
        Some("float") => text.parse().ok().and_then(value::decimal).map(Term::from),
        Some("boolean") => text
            .parse::<bool>()
            .ok()
            .map(|flag| Literal::from(flag).into()),
        Some("date") => DateValue::parse(text).map(Term::from),
        Some("time") => value::duration(text).map(Term::from),
        _ => None,
    };
    let content = typed.or_else(|| value::text(text).map(Term::from));
    if let (Some(name), Some(content)) = (field.attribute("name"), content) {
        file.add_custom_field(name, content);
    }
}
