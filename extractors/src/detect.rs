//! Detects a file's media type from its declared type, its name and its first bytes.

use mime_guess::Mime;

use crate::{encoding, formats, text};

const UNKNOWN: &str = "application/octet-stream";

/// Clients send these types when they do not know the real one.
const UNINFORMATIVE: &[&str] = &[UNKNOWN, "application/x-www-form-urlencoded"];

/// This type names only a syntax, so it never overrules a more specific one.
const XML: &str = "text/xml";
const PLAIN: &str = "text/plain";

/// Extensions that `mime_guess` lacks, or gives an outdated type.
const EXTENSIONS: &[(&str, &str)] = &[
    ("avif", "image/avif"),
    ("cr3", "image/x-canon-cr3"),
    (
        "fodg",
        "application/vnd.oasis.opendocument.graphics-flat-xml",
    ),
    (
        "fodp",
        "application/vnd.oasis.opendocument.presentation-flat-xml",
    ),
    (
        "fods",
        "application/vnd.oasis.opendocument.spreadsheet-flat-xml",
    ),
    ("fodt", "application/vnd.oasis.opendocument.text-flat-xml"),
    ("heic", "image/heic"),
    ("heif", "image/heif"),
    ("ics", "text/calendar"),
    ("jsonl", "application/jsonl"),
    ("jsonld", "application/ld+json"),
    ("mbox", "application/mbox"),
    ("msg", "application/vnd.ms-outlook"),
    ("n3", "text/n3"),
    ("ndjson", "application/jsonl"),
    ("nq", "application/n-quads"),
    ("nt", "application/n-triples"),
    ("opml", "text/x-opml"),
    ("owl", "application/rdf+xml"),
    ("psd", "image/vnd.adobe.photoshop"),
    ("rdf", "application/rdf+xml"),
    ("sqlite", "application/vnd.sqlite3"),
    ("sqlite3", "application/vnd.sqlite3"),
    ("trig", "application/trig"),
    ("ttl", "text/turtle"),
    ("vcard", "text/vcard"),
    ("vcf", "text/vcard"),
    ("xbel", "application/x-xbel+xml"),
    ("xmp", "application/x-xmp"),
];

/// The media type from the declared type and the name alone, in lower case and without parameters.
///
/// If the declared type is missing, invalid or generic, the extension decides.
///
/// ```
/// use valise_extractors::media_type;
///
/// assert_eq!(media_type("data", Some("Text/Turtle; charset=UTF-8")), "text/turtle");
/// assert_eq!(media_type("data.NT", Some("application/octet-stream")), "application/n-triples");
/// assert_eq!(media_type("data", None), "application/octet-stream");
/// ```
pub fn media_type(name: &str, declared_type: Option<&str>) -> String {
    declared_type
        .and_then(informative_essence)
        .unwrap_or_else(|| by_extension(name).unwrap_or(UNKNOWN).to_ascii_lowercase())
}

/// Like [`media_type`], but the content overrules a name or declared type that it contradicts.
pub(crate) fn detect(head: &[u8], name: &str, declared_type: Option<&str>) -> String {
    let claimed = media_type(name, declared_type);
    if head.is_empty() {
        return claimed;
    }
    let named = by_extension(name).or_else(|| formats::known_type(&claimed));
    if let Some(recognised) = formats::detect_signature(head, named) {
        return recognised.to_owned();
    }

    let start = text::head_as_text(head);
    let is_binary =
        start.contains(|character| matches!(character, '\0'..='\u{6}' | '\u{E}'..='\u{19}'));
    let is_ours = formats::for_media_type(&claimed).is_some();
    let guessed = || formats::guess_from_text(&start).filter(|_| !is_binary);
    if !is_binary && claimed == PLAIN {
        return guessed().unwrap_or(PLAIN).to_owned();
    }

    // Many signatures are a few letters that could also begin a text file. They are used only if
    // the claimed type is missing or doubtful.
    let is_free_text = !is_binary
        && ["markdown", "/turtle", "/trig", "/n3"]
            .iter()
            .any(|suffix| claimed.ends_with(suffix));
    let in_doubt = is_ours || claimed == UNKNOWN || (is_binary && claimed.starts_with("text/"));
    if !in_doubt || is_free_text {
        return claimed;
    }
    match infer::get(head).map(|kind| kind.mime_type()) {
        Some(sniffed) if claimed == UNKNOWN || sniffed != XML => sniffed.to_ascii_lowercase(),
        None if !is_textual(&claimed)
            && let Some(guessed) = guessed() =>
        {
            guessed.to_owned()
        }
        _ if is_ours => named.map_or(claimed, str::to_ascii_lowercase),
        _ => claimed,
    }
}

/// The `charset` parameter of a declared type, if it names a known encoding.
pub(crate) fn charset(declared: &str) -> Option<&str> {
    let mut parameters = declared
        .split(';')
        .filter_map(|parameter| parameter.split_once('='));
    let (_, label) =
        parameters.find(|parameter| parameter.0.trim().eq_ignore_ascii_case("charset"))?;
    Some(label.trim_matches([' ', '"'])).filter(|label| encoding::is_known(label))
}

/// Whether a file of this type is text, so that looking like text does not contradict it.
fn is_textual(media_type: &str) -> bool {
    ["text/", "message/"]
        .iter()
        .any(|prefix| media_type.starts_with(prefix))
        || ["xml", "json", "/mbox", "/trig", "/n-quads", "/n-triples"]
            .iter()
            .any(|suffix| media_type.ends_with(suffix))
}

fn informative_essence(declared: &str) -> Option<String> {
    let essence: Mime = declared.split(';').next()?.trim().parse().ok()?;
    let essence = essence.essence_str().to_ascii_lowercase();
    let is_vague = essence.contains('*') || essence.ends_with('/');
    (!is_vague && !UNINFORMATIVE.contains(&essence.as_str())).then_some(essence)
}

fn by_extension(name: &str) -> Option<&'static str> {
    let (_, extension) = name.rsplit_once('.')?;
    EXTENSIONS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(extension))
        .map(|(_, media_type)| *media_type)
        .or_else(|| mime_guess::from_ext(extension).first_raw())
}
