//! Maps reviews to schema.org, bookmarks to the terms used for XBEL, and entries to those for
//! feeds.

use oxrdf::{NamedNodeRef, Term};

use super::parser::Item;
use super::{add_date, add_texts, first_text, links, texts};
use crate::facts::Node;
use crate::formats::html::page::collapse_whitespace;
use crate::value;
use crate::vocab::{dc, dcterms, schema, sioc, valise};

/// Schema.org's terms for reviews.
#[expect(dead_code, reason = "the macro also defines the namespace")]
mod review {
    crate::vocab::terms! {
        "http://schema.org/";
        AGGREGATE_RATING = "AggregateRating",
        RATING = "Rating",
        REVIEW = "Review",
        BEST_RATING = "bestRating",
        ITEM_REVIEWED = "itemReviewed",
        RATING_COUNT = "ratingCount",
        RATING_VALUE = "ratingValue",
        REVIEW_BODY = "reviewBody",
        REVIEW_COUNT = "reviewCount",
        REVIEW_RATING = "reviewRating",
        WORST_RATING = "worstRating",
    }
}

const TEXTS: &[(&str, NamedNodeRef<'_>)] = &[
    ("name", dc::TITLE),
    ("summary", dc::DESCRIPTION),
    ("author", dc::CREATOR),
    ("reviewer", dc::CREATOR),
    ("category", dc::SUBJECT),
];
const RATING_FIELDS: &[(&str, NamedNodeRef<'_>)] = &[
    ("best", review::BEST_RATING),
    ("worst", review::WORST_RATING),
    ("count", review::REVIEW_COUNT),
    ("votes", review::RATING_COUNT),
];

pub(super) fn describe_review(review: &Item<'_>, file: &mut Node<'_, '_>) {
    let key = first_text(review, "name").or_else(|| first_text(review, "item"));
    let mut node = file.child(dcterms::HAS_PART, "review", key.unwrap_or_default());
    node.add_type(review::REVIEW);
    add_texts(review, TEXTS, &mut node);
    let body = first_text(review, "content").or_else(|| first_text(review, "description"));
    node.add_text(review::REVIEW_BODY, body);
    node.add(schema::URL, links(review, "url"));
    add_date(review, "published", schema::DATE_PUBLISHED, &mut node);
    add_date(review, "reviewed", schema::DATE_PUBLISHED, &mut node);

    for property in review.all("item") {
        let mut thing = node.child(review::ITEM_REVIEWED, "item", "");
        thing.add_text(schema::NAME, [collapse_whitespace(&property.value)]);
        thing.add(
            schema::URL,
            review
                .item_of(property)
                .into_iter()
                .flat_map(|item| links(item, "url")),
        );
    }
    if let Some(score) = first_text(review, "average").or_else(|| first_text(review, "rating")) {
        let mut rating = node.child(review::REVIEW_RATING, "rating", "");
        rating.add_type(if review.is("h-review") {
            review::RATING
        } else {
            review::AGGREGATE_RATING
        });
        rating.add(review::RATING_VALUE, number_or_text(&score));
        for &(name, term) in RATING_FIELDS {
            rating.add(
                term,
                first_text(review, name).and_then(|text| number_or_text(&text)),
            );
        }
    }
}

pub(super) fn describe_entry(entry: &Item<'_>, file: &mut Node<'_, '_>) {
    let bookmarked = links(entry, "bookmark-of");
    let (kind, class, targets) = if bookmarked.is_empty() {
        ("post", sioc::POST, links(entry, "url"))
    } else {
        ("bookmark", valise::BOOKMARK, bookmarked)
    };
    let mut node = file.child(
        dcterms::HAS_PART,
        kind,
        first_text(entry, "name").unwrap_or_default(),
    );
    node.add_type(class);
    node.add(sioc::LINK, targets);
    add_texts(entry, TEXTS, &mut node);
    node.add_text(sioc::CONTENT, texts(entry, "content"));
    add_date(entry, "published", schema::DATE_CREATED, &mut node);
    add_date(entry, "updated", schema::DATE_MODIFIED, &mut node);
}

/// Returns a number if the text is one, or else the text: pages also rate in stars and words.
fn number_or_text(written: &str) -> Option<Term> {
    value::integer(written)
        .or_else(|| value::decimal(written.parse().ok()?))
        .or_else(|| value::text(written))
        .map(Term::from)
}
