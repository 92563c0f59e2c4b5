//! Reads a page's own metadata: its title, `<meta>` fields, Dublin Core, Open Graph and links.

use std::collections::HashMap;

use oxrdf::{Literal, NamedNode, NamedNodeRef, Term};
use scraper::ElementRef;

use super::embedded::TripleBuffer;
use super::page::{ElementExt, Page, collapse_whitespace};
use crate::date_value::DateValue;
use crate::facts::{Facts, Node};
use crate::value;
use crate::vocab::{dc, dcterms, schema, sioc, valise};

pub(super) const OPEN_GRAPH: &str = "http://ogp.me/ns#";

/// Maps each term to groups of `<meta>` names. The first group that the page has is used.
const TEXTS: &[(NamedNodeRef<'_>, &[&str])] = &[
    (
        dc::CREATOR,
        &[
            "author dc.creator dc.creator.personalname dc.creator.corporatename citation_author",
            "creator article:author",
        ],
    ),
    (
        dc::DESCRIPTION,
        &[
            "description dc.description",
            "dc.abstract dc.description.abstract",
            "og:description",
            "twitter:description",
        ],
    ),
    (dc::CONTRIBUTOR, &["dc.contributor"]),
    (
        dc::PUBLISHER,
        &["publisher dc.publisher citation_publisher"],
    ),
    (dc::RIGHTS, &["copyright dc.rights"]),
    (dc::IDENTIFIER, &["dc.identifier citation_doi"]),
    (dc::COVERAGE, &["dc.coverage geo.placename geo.region"]),
    (valise::GENERATOR, &["generator"]),
];

/// Maps each date term to `<meta>` names. Only the first that the page has is used.
const DATES: &[(NamedNodeRef<'_>, &str)] = &[
    (
        schema::DATE_CREATED,
        "dc.created dc.date.created created dc.date date",
    ),
    (
        schema::DATE_MODIFIED,
        "dc.modified dc.date.modified article:modified_time og:updated_time last-modified changed",
    ),
    (
        schema::DATE_PUBLISHED,
        "dc.issued dc.date.issued article:published_time citation_publication_date citation_date",
    ),
];

/// The remaining Dublin Core names, except those that the server sets itself.
const OTHER_ELEMENTS: &[&str] = &["relation", "source", "type"];
const OTHER_TERMS: &str = "abstract accessRights alternative audience available \
    bibliographicCitation conformsTo dateAccepted dateCopyrighted dateSubmitted educationLevel \
    hasFormat hasVersion isFormatOf isPartOf isReferencedBy isReplacedBy isRequiredBy isVersionOf \
    license medium provenance references replaces requires rightsHolder spatial tableOfContents \
    temporal valid";

/// The namespaces that `<link rel="schema.PREFIX">` declares, by prefix in lower case.
pub(super) type Schemas = HashMap<String, NamedNode>;

pub(super) fn describe(page: &Page<'_>, facts: &mut Facts<'_>) {
    let schemas = schemas(page);
    let fields = Fields::read(page, &schemas);
    let mut file = facts.file();

    let title = title(page);
    let mut titles = Vec::from_iter(title.as_deref().into_iter().chain(fields.all("dc.title")));
    if titles.is_empty() {
        titles.extend(fields.first("og:title citation_title twitter:title title"));
    }
    file.add_text(dc::TITLE, titles);
    for (term, groups) in TEXTS {
        let mut groups = groups.iter().map(|names| fields.all(names));
        let texts = groups.find(|texts| !texts.is_empty()).unwrap_or_default();
        // Open Graph's author is most often the address of a profile.
        let is_name = |text: &&str| *term != dc::CREATOR || !text.contains("://");
        file.add_text(*term, texts.into_iter().filter(is_name));
    }
    for list in fields.all("keywords news_keywords citation_keywords") {
        file.add_text(dc::SUBJECT, value::keywords([list]));
    }
    file.add_text(dc::SUBJECT, value::keywords(fields.all("dc.subject")));
    file.add_text(dc::SUBJECT, fields.all("article:tag"));
    let stated = fields.first("dc.language content-language og:locale");
    let languages = page
        .root
        .language()
        .filter(|language| !language.is_empty())
        .or(stated);
    let languages = languages.unwrap_or_default().split(',');
    file.add_text(dc::LANGUAGE, languages.filter_map(value::language_tag));
    for (term, names) in DATES {
        // Office suites write a zero for a date that is not set.
        let mut written = names.split(' ').flat_map(|name| fields.all(name));
        let written =
            written.find(|date| date.contains(|c| !matches!(c, '0' | ';' | ':' | '-' | 'T')));
        match written.and_then(star_office_time) {
            Some(date_value) => file.add(*term, [date_value]),
            None => file.add_date(*term, written),
        }
    }
    describe_position(&fields, &mut file);
    describe_links(page, &schemas, &mut file);

    let mut statements = TripleBuffer::new(page);
    let subject = facts.iri().into();
    for Field { name, text } in &fields.0 {
        if let Some(term) = dublin_core_term(name) {
            let link = value::iri(text).filter(|_| text.contains("://"));
            let object = link.map_or_else(|| Literal::from(text.as_str()).into(), Term::from);
            statements.add(&subject, term.as_ref(), object);
        } else if let Some(name) = name.strip_prefix("og:")
            && let Some(term) = value::iri(&format!("{OPEN_GRAPH}{name}"))
        {
            statements.add(&subject, term.as_ref(), Literal::from(text.as_str()));
        }
    }
    statements.publish(facts);
}

pub(super) fn schemas(page: &Page<'_>) -> Schemas {
    let declared = page.all("link").filter_map(|link| {
        let relation = link.get("rel")?.trim().to_ascii_lowercase();
        let prefix = relation.strip_prefix("schema.")?;
        Some((prefix.to_owned(), page.link(link, "href")?))
    });
    declared.collect()
}

struct Fields(Vec<Field>);

struct Field {
    name: String,
    text: String,
}

impl Fields {
    fn read(page: &Page<'_>, schemas: &Schemas) -> Self {
        let mut fields = Vec::new();
        for meta in page.all("meta") {
            let text = collapse_whitespace(meta.get("content").unwrap_or_default());
            // Within RDFa, a `property` may be about something other than the page.
            let property = meta.get("property").filter(|property| {
                let is_open_graph = property.starts_with("og:") || property.starts_with("article:");
                is_open_graph && !meta.has("about")
            });
            let names = [meta.get("name"), meta.get("http-equiv"), property];
            for name in names.into_iter().flatten().filter(|_| !text.is_empty()) {
                let (name, text) = (field_name(name, schemas), text.clone());
                fields.push(Field { name, text });
            }
        }
        Self(fields)
    }

    /// The values of the fields in a list of names, in the order of the page.
    fn all(&self, names: &str) -> Vec<&str> {
        let named = self
            .0
            .iter()
            .filter(|field| names.split(' ').any(|name| name == field.name));
        named.map(|field| field.text.as_str()).collect()
    }

    /// The value of the first of the names that the page has.
    fn first(&self, names: &str) -> Option<&str> {
        names
            .split(' ')
            .find_map(|name| self.all(name).first().copied())
    }
}

/// The name in lower case, with `dc.` for any prefix that stands for Dublin Core.
fn field_name(written: &str, schemas: &Schemas) -> String {
    let name = written.trim().to_ascii_lowercase();
    let is_dublin_core = |prefix| {
        let declared = schemas.get(prefix);
        matches!(prefix, "dc" | "dcterms" | "dct")
            || declared.is_some_and(|namespace| namespace.as_str().contains("://purl.org/dc/"))
    };
    match name.split_once(['.', ':']) {
        Some((prefix, rest)) if is_dublin_core(prefix) => format!("dc.{rest}"),
        _ => name,
    }
}

/// Returns the term for a Dublin Core field that [`TEXTS`] and [`DATES`] do not cover.
fn dublin_core_term(field: &str) -> Option<NamedNode> {
    let name = field.strip_prefix("dc.")?.rsplit('.').next()?;
    let (namespace, name) = match OTHER_TERMS
        .split(' ')
        .find(|term| term.eq_ignore_ascii_case(name))
    {
        Some(name) => (dcterms::NAMESPACE, name),
        None => (
            dc::NAMESPACE,
            *OTHER_ELEMENTS.iter().find(|element| **element == name)?,
        ),
    };
    Some(NamedNode::new_unchecked(format!("{namespace}{name}")))
}

fn title(page: &Page<'_>) -> Option<String> {
    // Inline SVG has its own `<title>` elements, which are skipped.
    let titles = page
        .all("title")
        .filter(|title| title.value().name.ns == page.root.value().name.ns);
    let mut texts = titles.map(|title| {
        let text = page.text(title).replace("<![CDATA[", "").replace("]]>", "");
        // An unclosed `<title>` contains the rest of the page.
        let lower = text.to_ascii_lowercase();
        let end = lower.find("</head>").and_then(|_| text.find('<'));
        collapse_whitespace(&text[..end.unwrap_or(text.len())])
    });
    texts.find(|text| !text.is_empty())
}

/// OpenOffice writes `20240301;9300000`: the time ends in hundredths, and has no leading zero.
fn star_office_time(written: &str) -> Option<DateValue> {
    let (day, time) = written.split_once(';')?;
    let time: u64 = time.parse().ok()?;
    let fraction = if time > 23_595_999 {
        1_000_000_000
    } else {
        100
    };
    DateValue::parse(&format!("{day}T{:06}", time / fraction))
}

fn describe_position(fields: &Fields, file: &mut Node<'_, '_>) {
    let apart = || {
        let latitude = fields.first("og:latitude place:location:latitude geo.lat")?;
        let longitude = fields.first("og:longitude place:location:longitude geo.long")?;
        Some(format!("{latitude};{longitude}"))
    };
    if let Some(written) = fields
        .first("geo.position icbm")
        .map(str::to_owned)
        .or_else(apart)
    {
        add_position(&written, file);
    }
}

/// Reads `48.2;16.4`, `48.2, 16.4` or `geo:48.2,16.4`. With a semicolon, commas may be decimal.
pub(super) fn add_position(written: &str, node: &mut Node<'_, '_>) {
    let numbers = match written.strip_prefix("geo:") {
        Some(numbers) => numbers.split(';').next().unwrap_or_default().to_owned(),
        None if written.contains(';') => written.replace(',', "."),
        None => written.to_owned(),
    };
    let numbers = numbers.replace('\u{2212}', "-");
    let numbers = numbers
        .split([';', ',', ' '])
        .filter(|number| !number.is_empty());
    match numbers
        .map(str::parse::<f64>)
        .collect::<Result<Vec<_>, _>>()
        .as_deref()
    {
        Ok(&[latitude, longitude] | &[latitude, longitude, _])
            if latitude.abs() <= 90.0 && longitude.abs() <= 180.0 =>
        {
            node.add_position(latitude, longitude);
        }
        _ => node.warn(format_args!("{written:?} is not a valid position")),
    }
}

fn describe_links(page: &Page<'_>, schemas: &Schemas, file: &mut Node<'_, '_>) {
    for link in page
        .elements()
        .filter(|element| matches!(element.tag(), "link" | "a" | "area"))
    {
        let is_feed = link.get("type").is_some_and(|media_type| {
            ["application/rss+xml", "application/atom+xml"].contains(&media_type.trim())
        });
        for relation in link
            .tokens("rel")
            .map(|relation| field_name(relation, schemas))
        {
            let term = match relation.as_str() {
                "license" | "dc.rights" if !has_own_subject(link) => Some(dcterms::LICENSE.into()),
                "canonical" => Some(schema::URL.into()),
                "alternate" if is_feed => Some(sioc::FEED.into()),
                other => dublin_core_term(other),
            };
            if let Some(term) = term {
                file.add(term.as_ref(), page.link(link, "href"));
            }
        }
    }
}

/// Whether an RDFa `about` gives the link a subject other than the page.
fn has_own_subject(link: ElementRef<'_>) -> bool {
    std::iter::successors(Some(link), |element| ElementRef::wrap(element.parent()?))
        .find_map(|element| element.get("about"))
        .is_some_and(|about| !about.is_empty())
}
