//! The file types that users can filter by, each a group of media types.

pub const PICTURES: &str = "picture";

pub struct FileType {
    /// The type's name in URLs.
    pub name: &'static str,
    pub label: &'static str,
    /// A media type belongs to this file type if it contains one of these strings.
    pub patterns: &'static [&'static str],
}

const fn file_type(
    name: &'static str,
    label: &'static str,
    patterns: &'static [&'static str],
) -> FileType {
    FileType {
        name,
        label,
        patterns,
    }
}

const FILE_TYPES: &[FileType] = &[
    file_type(PICTURES, "Picture", &["image/"]),
    file_type("video", "Video", &["video/"]),
    file_type("audio", "Audio", &["audio/"]),
    file_type("pdf", "PDF", &["pdf"]),
    file_type(
        "document",
        "Document",
        &["opendocument.text", "word", "xml.writer", "epub", "rtf"],
    ),
    file_type(
        "table",
        "Spreadsheet",
        &["spreadsheet", "excel", "xml.calc", "csv", "tab-separated"],
    ),
    file_type(
        "slides",
        "Presentation",
        &["presentation", "powerpoint", "xml.impress"],
    ),
    file_type("text", "Text", &["text/plain", "markdown"]),
    file_type("page", "Web page", &["html"]),
    file_type("mail", "Mail", &["message/", "mbox"]),
    file_type("calendar", "Calendar", &["calendar"]),
    file_type("contacts", "Contacts", &["vcard"]),
    file_type("feed", "Feed", &["rss", "atom"]),
    file_type(
        "rdf",
        "RDF",
        &["turtle", "rdf+xml", "/n-", "/trig", "/n3", "ld+json"],
    ),
];

impl FileType {
    pub fn named(name: &str) -> Option<&'static Self> {
        FILE_TYPES.iter().find(|file_type| file_type.name == name)
    }

    pub fn of(media_type: &str) -> impl Iterator<Item = &'static Self> {
        FILE_TYPES.iter().filter(|file_type| {
            file_type
                .patterns
                .iter()
                .any(|pattern| media_type.contains(pattern))
        })
    }
}
