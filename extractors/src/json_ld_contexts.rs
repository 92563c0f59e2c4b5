//! Built-in replacements for the most common remote JSON-LD contexts, so that none is fetched.

use std::error::Error;
use std::sync::LazyLock;

use oxrdfio::{JsonLdProfileSet, LoadedDocument, RdfFormat};

const SCHEMA_LINKS: &str = "acquireLicensePage actionPlatform additionalType archivedAt \
    availability codeRepository contentUrl discussionUrl downloadUrl embedUrl eventAttendanceMode \
    eventStatus hasMap image installUrl isBasedOn isPartOf item itemCondition license logo \
    mainEntityOfPage publishingPrinciples relatedLink replyToUrl sameAs screenshot serviceUrl \
    significantLink thumbnailUrl url";
const SCHEMA_DATES: &str = "availabilityEnds availabilityStarts birthDate commentTime \
    coverageEndTime coverageStartTime dateCreated dateDeleted dateIssued dateModified datePosted \
    datePublished dateRead dateReceived dateSent deathDate dissolutionDate doorTime endDate \
    endTime expires foundingDate lastReviewed orderDate previousStartDate priceValidUntil \
    productionDate purchaseDate releaseDate startDate startTime uploadDate validFrom validThrough \
    validUntil";

const ACTIVITY_LINKS: &str = "actor alsoKnownAs anyOf attachment attributedTo audience bcc bto cc \
    context current describes endpoints first followers following formerType generator href icon \
    image inReplyTo instrument items last liked likes location next object oneOf origin outbox \
    partOf prev preview relationship replies result sharedInbox shares streams subject tag target \
    to url";
const ACTIVITY_DATES: &str = "closed deleted endTime published startTime updated";
const ACTIVITY_COUNTS: &str = "height startIndex totalItems width";
const ACTIVITY_MEASURES: &str = "accuracy altitude latitude longitude radius";

static SCHEMA: LazyLock<String> = LazyLock::new(|| {
    // These properties hold either a date or a date and time, so no single XSD type fits.
    context(
        r#""@vocab": "http://schema.org/", "schema": "http://schema.org/""#,
        &[(SCHEMA_LINKS, "@id"), (SCHEMA_DATES, "schema:Date")],
    )
});

static ACTIVITY_STREAMS: LazyLock<String> = LazyLock::new(|| {
    context(
        r#""@vocab": "https://www.w3.org/ns/activitystreams#",
        "as": "https://www.w3.org/ns/activitystreams#",
        "ldp": "http://www.w3.org/ns/ldp#",
        "vcard": "http://www.w3.org/2006/vcard/ns#",
        "xsd": "http://www.w3.org/2001/XMLSchema#",
        "Public": "as:Public",
        "inbox": {"@id": "ldp:inbox", "@type": "@id"},
        "orderedItems": {"@id": "as:items", "@type": "@id", "@container": "@list"},
        "contentMap": {"@id": "as:content", "@container": "@language"},
        "nameMap": {"@id": "as:name", "@container": "@language"},
        "summaryMap": {"@id": "as:summary", "@container": "@language"}"#,
        &[
            (ACTIVITY_LINKS, "@id"),
            (ACTIVITY_DATES, "xsd:dateTime"),
            (ACTIVITY_COUNTS, "xsd:nonNegativeInteger"),
            (ACTIVITY_MEASURES, "xsd:float"),
            ("duration", "xsd:duration"),
        ],
    )
});

/// The JSON-LD document to use in place of the remote context at `url`, if one is built in.
///
/// There are two, for schema.org and ActivityStreams. Each is a short stand-in: it sets `@vocab`,
/// the aliases `id` and `type`, and the types of the common properties that hold links or dates.
///
/// ```
/// use valise_extractors::json_ld_context;
///
/// assert!(json_ld_context("https://schema.org").is_some_and(|context| context.contains("@vocab")));
/// assert_eq!(json_ld_context("https://example.org/context.jsonld"), None);
/// ```
pub fn json_ld_context(url: &str) -> Option<&'static str> {
    let url = url.trim().to_ascii_lowercase();
    let address = url
        .strip_prefix("https://")
        .or_else(|| url.strip_prefix("http://"))?;
    let address = address.strip_prefix("www.").unwrap_or(address);
    match address.trim_end_matches(['/', '#']) {
        "schema.org"
        | "schema.org/docs/jsonldcontext.json"
        | "schema.org/docs/jsonldcontext.jsonld" => Some(&SCHEMA),
        "w3.org/ns/activitystreams" | "w3.org/ns/activitystreams.jsonld" => Some(&ACTIVITY_STREAMS),
        _ => None,
    }
}

/// A document loader for the JSON-LD parser.
pub(crate) fn load(url: &str) -> Result<LoadedDocument, Box<dyn Error + Send + Sync>> {
    let context =
        json_ld_context(url).ok_or_else(|| format!("the remote context {url} is not fetched"))?;
    Ok(LoadedDocument {
        url: url.to_owned(),
        content: context.into(),
        format: RdfFormat::JsonLd {
            profile: JsonLdProfileSet::empty(),
        },
    })
}

/// Whether the schema.org property of that name holds a date or a time.
pub(crate) fn is_schema_date(name: &str) -> bool {
    SCHEMA_DATES.split(' ').any(|date| date == name)
}

fn context(definitions: &str, coercions: &[(&str, &str)]) -> String {
    let coerced: String = coercions
        .iter()
        .flat_map(|(names, kind)| {
            names
                .split(' ')
                .map(move |name| format!(r#", "{name}": {{"@type": "{kind}"}}"#))
        })
        .collect();
    format!(r#"{{"@context": {{"id": "@id", "type": "@type", {definitions}{coerced}}}}}"#)
}
