//! Maps titles, captions and keywords. XMP is preferred, as IPTC and Exif truncate and garble text.

use std::collections::BTreeSet;
use std::ops::Bound;

use exif::{Context, Tag};
use oxrdf::NamedNodeRef;
use oxrdf::vocab::rdfs;

use super::{Metadata, iptc};
use crate::facts::Node;
use crate::value;
use crate::vocab::{dc, schema, valise};
use crate::xmp::{BASIC, DC, IPTC, PHOTOSHOP};

const RATING: Tag = Tag(Context::Tiff, 0x4746);
const WINDOWS_TITLE: Tag = Tag(Context::Tiff, 0x9C9B);
const WINDOWS_COMMENT: Tag = Tag(Context::Tiff, 0x9C9C);
const WINDOWS_AUTHOR: Tag = Tag(Context::Tiff, 0x9C9D);
const WINDOWS_KEYWORDS: Tag = Tag(Context::Tiff, 0x9C9E);

/// Each term with its XMP property and its IPTC dataset.
const PRESS_FIELDS: &[(NamedNodeRef<'_>, &str, &str, u64)] = &[
    (schema::HEADLINE, PHOTOSHOP, "Headline", iptc::HEADLINE),
    (schema::CREDIT_TEXT, PHOTOSHOP, "Credit", iptc::CREDIT),
    (dc::COVERAGE, IPTC, "Location", iptc::SUBLOCATION),
    (dc::COVERAGE, PHOTOSHOP, "City", iptc::CITY),
    (dc::COVERAGE, PHOTOSHOP, "State", iptc::STATE),
    (dc::COVERAGE, PHOTOSHOP, "Country", iptc::COUNTRY),
];

pub(super) fn describe(metadata: &Metadata, file: &mut Node<'_, '_>) {
    let Metadata {
        tags, xmp, iptc, ..
    } = metadata;

    for (predicate, name, dataset, tagged, note) in [
        (
            dc::TITLE,
            "title",
            iptc::OBJECT_NAME,
            tags.windows_text(WINDOWS_TITLE),
            "Title",
        ),
        (
            dc::DESCRIPTION,
            "description",
            iptc::CAPTION,
            tags.text(Tag::ImageDescription),
            "Description",
        ),
        (
            dc::RIGHTS,
            "rights",
            iptc::COPYRIGHT,
            tags.text(Tag::Copyright),
            "Copyright",
        ),
    ] {
        let older = iptc
            .first(dataset)
            .or(tagged.as_deref())
            .or(metadata.text_field(note));
        file.add_text(predicate, xmp.default_text(DC, name).or(older));
        file.add(predicate, xmp.translations(DC, name));
    }

    let artist = tags.text(Tag::Artist).or(tags.windows_text(WINDOWS_AUTHOR));
    let creators = [
        xmp.all(DC, "creator"),
        iptc.all(iptc::BYLINE).collect(),
        Vec::from_iter(artist.as_deref().or(metadata.text_field("Author"))),
    ];
    file.add_text(dc::CREATOR, first_non_empty(creators));

    // Tools update only one of the lists, and IPTC's may hold a keyword of XMP's cut short.
    let mut keywords = xmp.all(DC, "subject");
    let folded = BTreeSet::from_iter(keywords.iter().map(|keyword| keyword.to_lowercase()));
    let is_new = |keyword: &&str| {
        let keyword = keyword.to_lowercase();
        let next = folded
            .range::<str, _>((Bound::Included(keyword.as_str()), Bound::Unbounded))
            .next();
        next.is_none_or(|next| {
            *next != keyword
                && (keyword.len() < iptc::CUT_KEYWORD_BYTES || !next.starts_with(&keyword))
        })
    };
    keywords.extend(iptc.all(iptc::KEYWORDS).filter(is_new));
    let windows_keywords = tags.windows_text(WINDOWS_KEYWORDS);
    if keywords.is_empty() {
        keywords = value::keywords(
            windows_keywords
                .as_deref()
                .or(metadata.text_field("Keywords")),
        );
    }
    file.add_text(
        dc::SUBJECT,
        keywords.into_iter().flat_map(|keyword| keyword.split(';')),
    );

    for &(predicate, namespace, name, dataset) in PRESS_FIELDS {
        file.add_text(
            predicate,
            xmp.first(namespace, name).or(iptc.first(dataset)),
        );
    }

    let comment = tags.windows_text(WINDOWS_COMMENT).or(tags.user_comment());
    file.add_text(
        rdfs::COMMENT,
        comment.as_deref().or(metadata.text_field("Comment")),
    );

    let rating = xmp.first(BASIC, "Rating").and_then(value::integer);
    file.add(
        valise::RATING,
        rating.or(tags.integer(RATING).map(Into::into)),
    );

    let software = tags.text(Tag::Software);
    let generator = xmp.first(BASIC, "CreatorTool").or(software.as_deref());
    file.add_text(
        valise::GENERATOR,
        generator.or(metadata.text_field("Software")),
    );
}

fn first_non_empty(lists: [Vec<&str>; 3]) -> Vec<&str> {
    lists
        .into_iter()
        .find(|list| !list.is_empty())
        .unwrap_or_default()
}
