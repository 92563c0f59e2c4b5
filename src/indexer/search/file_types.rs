//! The types of file that people tell apart.

pub const PICTURES: &str = "picture";

pub struct Kind {
    /// In a URL.
    pub name: &'static str,
    pub label: &'static str,
    /// A media type is of this kind if it contains one of these.
    pub marks: &'static [&'static str],
}

const fn kind(name: &'static str, label: &'static str, marks: &'static [&'static str]) -> Kind {
    Kind { name, label, marks }
}

const KINDS: &[Kind] = &[
    kind(PICTURES, "Picture", &["image/"]),
    kind("video", "Video", &["video/"]),
    kind("audio", "Audio", &["audio/"]),
    kind("pdf", "PDF", &["pdf"]),
    kind(
        "document",
        "Document",
        &["opendocument.text", "word", "xml.writer", "epub", "rtf"],
    ),
    kind(
        "table",
        "Spreadsheet",
        &["spreadsheet", "excel", "xml.calc", "csv", "tab-separated"],
    ),
    kind(
        "slides",
        "Presentation",
        &["presentation", "powerpoint", "xml.impress"],
    ),
    kind("text", "Text", &["text/plain", "markdown"]),
    kind("page", "Web page", &["html"]),
    kind("mail", "Mail", &["message/", "mbox"]),
    kind("calendar", "Calendar", &["calendar"]),
    kind("contacts", "Contacts", &["vcard"]),
    kind("feed", "Feed", &["rss", "atom"]),
    kind(
        "rdf",
        "RDF",
        &["turtle", "rdf+xml", "/n-", "/trig", "/n3", "ld+json"],
    ),
];

impl Kind {
    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|it| it.name == name)
    }

    pub fn of(media_type: &str) -> impl Iterator<Item = &'static Self> {
        KINDS
            .iter()
            .filter(|kind| kind.marks.iter().any(|it| media_type.contains(it)))
    }
}
