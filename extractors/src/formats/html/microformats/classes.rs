//! Interprets class names, for microformats 2 and for the classic vocabularies.

use scraper::ElementRef;

use crate::formats::html::page::ElementExt;

/// How a property's value is read: the prefixes `p-`, `u-`, `dt-` and `e-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Url,
    Date,
    Html,
}

/// A classic microformat, in terms of version 2.
pub(super) struct Classic {
    root: &'static str,
    pub name: &'static str,
    /// Each is `class=property`, or just the property if the class is that without its prefix.
    properties: &'static str,
    /// The mapping for `rel` tokens, in the same form as `properties`.
    relations: &'static str,
}

const fn classic(
    root: &'static str,
    name: &'static str,
    properties: &'static str,
    relations: &'static str,
) -> Classic {
    Classic {
        root,
        name,
        properties,
        relations,
    }
}

const CLASSICS: &[Classic] = &[
    classic(
        "vcard",
        "h-card",
        "fn=p-name p-honorific-prefix p-given-name p-additional-name p-family-name \
         p-honorific-suffix p-nickname p-sort-string u-email u-logo u-photo u-sound u-url u-uid \
         p-category p-adr p-label p-geo p-tel p-note dt-bday p-key p-org p-organization-name \
         p-organization-unit title=p-job-title p-role p-tz dt-rev p-class p-mailer p-agent",
        "",
    ),
    classic(
        "adr",
        "h-adr",
        "p-post-office-box p-extended-address p-street-address p-locality p-region p-postal-code \
         p-country-name",
        "",
    ),
    classic("geo", "h-geo", "p-latitude p-longitude", ""),
    classic(
        "vevent",
        "h-event",
        "summary=p-name dtstart=dt-start dtend=dt-end dt-duration p-description u-url p-category \
         p-location geo=p-location p-attendee p-contact p-organizer p-status p-uid",
        "",
    ),
    classic(
        "hreview",
        "h-review",
        "summary=p-name p-item reviewer=p-author dtreviewed=dt-published p-rating p-best p-worst \
         description=e-content",
        "tag=p-category bookmark=u-url",
    ),
    classic(
        "hreview-aggregate",
        "h-review-aggregate",
        "summary=p-name p-item p-rating p-average p-best p-worst p-count p-votes",
        "",
    ),
    classic(
        "hproduct",
        "h-product",
        "fn=p-name u-photo p-brand p-category p-description u-identifier u-url p-review p-price",
        "",
    ),
    classic(
        "hentry",
        "h-entry",
        "entry-title=p-name entry-summary=p-summary entry-content=e-content dt-published \
         dt-updated p-author p-category",
        "tag=p-category bookmark=u-url",
    ),
    classic(
        "hfeed",
        "h-feed",
        "p-author u-url u-photo",
        "tag=p-category",
    ),
    classic(
        "xfolkentry",
        "h-entry",
        "taggedlink=u-bookmark-of taggedlink=p-name description=p-summary extended=p-summary",
        "tag=p-category",
    ),
];

/// The `item` of a classic review is a microformat with no root class of its own.
pub(super) const REVIEWED: &Classic = &classic("item", "h-item", "fn=p-name u-photo u-url", "");

/// CSS frameworks use these classes for heights. As roots, they would hide the properties inside.
const HEIGHTS: &[&str] = &[
    "h-auto", "h-dvh", "h-fit", "h-full", "h-lvh", "h-max", "h-min", "h-px", "h-screen", "h-svh",
];

/// The version 2 types of an element, sorted.
pub(super) fn types(element: ElementRef<'_>) -> Vec<&str> {
    let is_root =
        |class: &&str| class.strip_prefix("h-").is_some_and(is_name) && !HEIGHTS.contains(class);
    let mut types: Vec<_> = element.tokens("class").filter(is_root).collect();
    types.sort_unstable();
    types.dedup();
    types
}

pub(super) fn classics(element: ElementRef<'_>) -> Vec<&'static Classic> {
    CLASSICS
        .iter()
        .filter(|classic| element.has_class(classic.root))
        .collect()
}

pub(super) fn is_root(element: ElementRef<'_>) -> bool {
    !types(element).is_empty() || !classics(element).is_empty()
}

/// The properties that an element gives to an item of those classic types, or else of version 2.
pub(super) fn properties<'d>(
    element: ElementRef<'d>,
    classics: &[&Classic],
) -> Vec<(Kind, &'d str)> {
    if classics.is_empty() {
        return element.tokens("class").filter_map(property).collect();
    }
    let mut found = Vec::new();
    for classic in classics {
        for (attribute, table) in [("class", classic.properties), ("rel", classic.relations)] {
            for word in element.tokens(attribute) {
                for entry in table.split(' ').filter_map(|entry| translate(word, entry)) {
                    if !found.contains(&entry) {
                        found.push(entry);
                    }
                }
            }
        }
    }
    found
}

fn translate(word: &str, entry: &'static str) -> Option<(Kind, &'static str)> {
    match entry.split_once('=') {
        Some((class, modern)) => property(modern).filter(|_| class == word),
        None if entry.ends_with(word) => property(entry).filter(|property| property.1 == word),
        None => None,
    }
}

fn property(class: &str) -> Option<(Kind, &str)> {
    let (prefix, name) = class.split_once('-')?;
    let kind = match prefix {
        "p" => Kind::Text,
        "u" => Kind::Url,
        "dt" => Kind::Date,
        "e" => Kind::Html,
        _ => return None,
    };
    is_name(name).then_some((kind, name))
}

/// Checks for lower-case words joined by hyphens. Only a leading vendor prefix may contain digits.
fn is_name(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
    match name.split_once('-') {
        None => is_word(name),
        Some((vendor, words)) => {
            !vendor.is_empty()
                && vendor
                    .bytes()
                    .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
                && words.split('-').all(is_word)
        }
    }
}
