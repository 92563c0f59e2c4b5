//! The microformats community's test suite, compared as the JSON that parsers agree on.

use serde_json::{Map, Value, json};

use super::classes::Kind;
use super::parser::{self, Item, Property};
use crate::formats::html::page::{ElementExt, Page};
use crate::formats::html::suite::{archive, check, with_page};

const NEWS: &str = "hNews is not read, only the entries and cards within it";
const RESUME: &str = "hResume is not read, only the cards and events within it";
const MARKUP: &str = "only the text of an e- property is used, so links in its HTML stay relative";
const EXCEPTIONS: &[(&str, &str)] = &[
    ("mixed/h-entry/mixedroots", MARKUP),
    ("v1/hnews/all", NEWS),
    ("v1/hnews/minimum", NEWS),
    ("v1/hresume/affiliation", RESUME),
    ("v1/hresume/contact", RESUME),
    ("v1/hresume/education", RESUME),
    ("v1/hresume/skill", RESUME),
    ("v1/hresume/work", RESUME),
    (
        "v2-unit/nested/nested-microformat-mistyped",
        "it wants a u- value left unresolved, and notes that no parser does as it asks",
    ),
    (
        "v2-unit/nested/tentative-nested-microformat",
        "it is tentative, and wants a picture's alt text passed up from a nested item",
    ),
    (
        "v2-unit/value/value-dt",
        "it keeps the colon in an offset, which v2/h-event/time wants removed",
    ),
    ("v2/h-entry/urlincontent", MARKUP),
];

#[test]
#[ignore = "needs the test suites in ../shared/w3c"]
fn the_microformats_suite_passes() {
    let files = archive("microformats-tests");
    let cases = files.iter().filter_map(|(path, expected)| {
        let stem = path.strip_suffix(".json")?;
        let name = stem.strip_prefix("microformats-tests/tests/microformats-")?;
        let base = if name.starts_with("v2-unit") {
            "http://example.test"
        } else {
            "http://example.com/"
        };
        let found = with_page(&files[&format!("{stem}.html")], base, document);
        let expected: Value = serde_json::from_slice(expected).unwrap();
        Some((name, difference(&found, &expected)))
    });
    check(cases, 140, EXCEPTIONS);
}

/// The path to the first value that differs.
fn difference(found: &Value, expected: &Value) -> Option<String> {
    match (found, expected) {
        _ if found == expected => None,
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().chain(theirs.keys()).find_map(|key| {
                Some(format!(
                    "/{key}{}",
                    difference(&found[key], &expected[key])?
                ))
            })
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            (0..ours.len().max(theirs.len())).find_map(|index| {
                Some(format!(
                    "/{index}{}",
                    difference(&found[index], &expected[index])?
                ))
            })
        }
        _ => Some(format!(" is {found}, not {expected}")),
    }
}

fn document(page: &Page<'_>) -> Value {
    let (mut relations, mut targets) = (json!({}), json!({}));
    for (link, target) in parser::links(page) {
        let entry = &mut targets[target.as_str()];
        for word in link.tokens("rel") {
            add_once(&mut relations[word], target.as_str());
            add_once(&mut entry["rels"], word);
        }
        entry["rels"]
            .as_array_mut()
            .unwrap()
            .sort_by_key(Value::to_string);
        let text = page.text(link);
        let details = ["hreflang", "media", "title", "type"].map(|key| (key, link.get(key)));
        for (key, detail) in details.into_iter().chain([("text", Some(&*text))]) {
            if let Some(detail) = detail.filter(|text| !text.is_empty() && entry.get(key).is_none())
            {
                entry[key] = detail.into();
            }
        }
    }
    let items: Vec<_> = parser::items(page).0.iter().map(item).collect();
    json!({"items": items, "rels": relations, "rel-urls": targets})
}

fn add_once(list: &mut Value, text: &str) {
    match list.as_array_mut() {
        Some(list) if list.contains(&text.into()) => {}
        Some(list) => list.push(text.into()),
        None => *list = json!([text]),
    }
}

fn item(parsed: &Item<'_>) -> Value {
    let mut properties = Map::new();
    for name in parsed.properties.iter().map(|property| property.name) {
        properties.insert(
            name.into(),
            parsed
                .all(name)
                .map(|property| value(property, parsed))
                .collect(),
        );
    }
    let mut json = json!({"type": parsed.types, "properties": properties});
    let children: Vec<_> = (0..parsed.nested.len())
        .filter(|index| {
            parsed
                .properties
                .iter()
                .all(|property| property.item != Some(*index))
        })
        .map(|index| item(&parsed.nested[index]))
        .collect();
    if !children.is_empty() {
        json["children"] = children.into();
    }
    if let Some(id) = parsed
        .element
        .get("id")
        .filter(|id| !id.is_empty() && parsed.classics.is_empty())
    {
        json["id"] = id.into();
    }
    json
}

fn value(property: &Property<'_>, owner: &Item<'_>) -> Value {
    let Property { element, kind, .. } = *property;
    let mut json = owner.item_of(property).map_or(Value::Null, item);
    if kind == Kind::Html {
        json["html"] = element.inner_html().trim().into();
    }
    let is_picture = kind == Kind::Url && element.tag() == "img" && element.has("src");
    if let Some(alt) = element
        .get("alt")
        .filter(|_| is_picture && owner.classics.is_empty())
    {
        json["alt"] = alt.into();
    }
    if json.is_null() {
        return property.value.as_str().into();
    }
    json["value"] = property.value.as_str().into();
    json
}
