//! The data syntaxes that a sink loads, and how the syntax of a file is detected.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use oxrdfio::{JsonLdProfileSet, RdfFormat};
use serde::{Deserialize, Serialize};
use valise_drive::{Content, Drive, DrivePath};

use super::compression::{self, Compression};
use super::xml_root::has_rdf_root;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Syntax {
    Turtle,
    NTriples,
    RdfXml,
    JsonLd,
    TriG,
    NQuads,
    /// RDF/XML or Turtle, detected from the content.
    XmlOrTurtle,
    /// These two are archives, whose RDF members are loaded.
    Zip,
    Tar,
    Csv,
    Tsv,
    Xlsx,
    Xlsb,
    Xls,
    Ods,
    Sqlite,
    Xml,
    Json,
    JsonLines,
}

struct SyntaxInfo {
    syntax: Syntax,
    name: &'static str,
    extensions: &'static [&'static str],
    /// The media types, with the canonical one first.
    media_types: &'static [&'static str],
}

macro_rules! syntaxes {
    ($($syntax:ident, $name:literal, $extensions:expr, $media_types:expr;)*) => {
        &[$(SyntaxInfo {
            syntax: Syntax::$syntax,
            name: $name,
            extensions: &$extensions,
            media_types: &$media_types,
        },)*]
    };
}

/// The description of each syntax, in the order of [`Syntax`].
const SYNTAXES: &[SyntaxInfo] = syntaxes! {
    Turtle, "Turtle", ["ttl", "n3"],
        ["text/turtle", "application/turtle", "application/x-turtle", "text/n3", "text/rdf+n3"];
    NTriples, "N-Triples", ["nt", "ntriples"], ["application/n-triples"];
    RdfXml, "RDF/XML", ["rdf", "rdfs"], ["application/rdf+xml"];
    JsonLd, "JSON-LD", ["jsonld"], ["application/ld+json"];
    TriG, "TriG", ["trig"], ["application/trig", "application/x-trig"];
    NQuads, "N-Quads", ["nq", "nquads"], ["application/n-quads", "text/x-nquads"];
    XmlOrTurtle, "RDF/XML or Turtle", ["owl"], ["application/rdf+xml"];
    Zip, "a zip archive", ["zip"], ["application/zip", "application/x-zip-compressed"];
    Tar, "a tar archive", ["tar", "tgz", "tbz", "tbz2", "txz", "tzst"], ["application/x-tar"];
    Csv, "CSV", ["csv"], ["text/csv"];
    Tsv, "TSV", ["tsv", "tab"], ["text/tab-separated-values"];
    Xlsx, "a workbook", ["xlsx", "xlsm"],
        ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
         "application/vnd.ms-excel.sheet.macroenabled.12"];
    Xlsb, "a workbook", ["xlsb"], ["application/vnd.ms-excel.sheet.binary.macroenabled.12"];
    Xls, "a workbook", ["xls"], ["application/vnd.ms-excel"];
    Ods, "a workbook", ["ods"], ["application/vnd.oasis.opendocument.spreadsheet"];
    Sqlite, "SQLite", ["sqlite", "sqlite3", "db3"],
        ["application/vnd.sqlite3", "application/x-sqlite3"];
    Xml, "XML", ["xml"], ["application/xml", "text/xml"];
    Json, "JSON", ["json"], ["application/json"];
    JsonLines, "JSON Lines", ["jsonl", "ndjson"], ["application/jsonl", "application/x-ndjson"];
};

impl Syntax {
    /// Returns the syntax in which a file is loaded, or `None` if it is not a data file in a sink.
    pub fn in_sink(path: &DrivePath, declared_type: Option<&str>, content: &Path) -> Option<Self> {
        super::is_in_sink(path).then(|| Self::of_file(path, declared_type, content))?
    }

    /// Returns a file's syntax, or `None` if it is not a data file.
    pub fn of_file(path: &DrivePath, declared_type: Option<&str>, content: &Path) -> Option<Self> {
        match Self::of_name_and_type(path, declared_type) {
            Some(Self::Xml) if File::open(content).is_ok_and(has_rdf_root) => Some(Self::RdfXml),
            None if may_be_a_database(path) && is_sqlite(content) => Some(Self::Sqlite),
            labelled => labelled,
        }
    }

    /// Like [`Self::of_file`] for a stored file. The content is fetched only if it is needed to
    /// decide.
    pub fn of_stored(
        drive: &Drive,
        path: &DrivePath,
        content: &Content,
    ) -> valise_drive::Result<Option<Self>> {
        let declared = content.declared_type.as_deref();
        Ok(match Self::of_name_and_type(path, declared) {
            None if !may_be_a_database(path) => None,
            labelled @ (None | Some(Self::Xml)) => match drive.local_blob(&content.blob) {
                Ok(blob) => Self::of_file(path, declared, &blob),
                // The load will report the damage.
                Err(valise_drive::DriveError::Damaged { .. }) if labelled.is_some() => labelled,
                Err(error) => return Err(error.in_file(path)),
            },
            labelled => labelled,
        })
    }

    fn of_name_and_type(path: &DrivePath, declared_type: Option<&str>) -> Option<Self> {
        let declared = declared_type.and_then(Self::from_media_type);
        match (declared, Self::of_name(path.name())) {
            // Clients guess this type from the name.
            (Some(Self::RdfXml), named @ Some(Self::XmlOrTurtle)) => named,
            // Windows sends CSV with Excel's type, so only an RDF type overrides the name.
            (Some(rdf), _) if rdf.format().is_some() => declared,
            (_, named) if path.extension().is_some() => named,
            _ => declared,
        }
    }

    /// Returns the syntax for a name's extension, ignoring a compression suffix such as `.gz`.
    pub fn of_name(name: &str) -> Option<Self> {
        let inner_name = Compression::in_name(name).map(|(_, name)| name);
        let extension = inner_name
            .unwrap_or(name)
            .rsplit_once('.')?
            .1
            .to_lowercase();
        let description = SYNTAXES
            .iter()
            .find(|known| known.extensions.contains(&extension.as_str()));
        let is_streamable = |syntax: &Self| {
            use Syntax::*;
            !matches!(syntax, Zip | Xlsx | Xlsb | Xls | Ods | Sqlite)
        };
        (description.map(|known| known.syntax))
            .filter(|syntax| inner_name.is_none() || is_streamable(syntax))
    }

    /// Resolves an ambiguous syntax by looking at the content.
    pub(super) fn detect(self, mut content: impl Read) -> io::Result<Self> {
        Ok(match self {
            Self::Xml if has_rdf_root(&mut content) => Self::RdfXml,
            Self::Json if super::json_ld::has_context(compression::text(&mut content)?) => {
                Self::JsonLd
            }
            Self::XmlOrTurtle => match looks_like_xml(compression::text(content)?)? {
                true => Self::RdfXml,
                false => Self::Turtle,
            },
            other => other,
        })
    }

    pub fn from_media_type(media_type: &str) -> Option<Self> {
        let essence = media_type.split(';').next()?.trim().to_ascii_lowercase();
        let description = SYNTAXES
            .iter()
            .find(|known| known.media_types.contains(&essence.as_str()));
        description.map(|known| known.syntax)
    }

    /// Returns the RDF format, or `None` if the syntax is not RDF.
    pub fn format(self) -> Option<RdfFormat> {
        Some(match self {
            Self::Turtle => RdfFormat::Turtle,
            Self::NTriples => RdfFormat::NTriples,
            Self::RdfXml | Self::XmlOrTurtle => RdfFormat::RdfXml,
            Self::JsonLd => RdfFormat::JsonLd {
                profile: JsonLdProfileSet::empty(),
            },
            Self::TriG => RdfFormat::TriG,
            Self::NQuads => RdfFormat::NQuads,
            _ => return None,
        })
    }

    pub fn is_rdf(self) -> bool {
        self.format().is_some()
    }

    pub fn extension(self) -> &'static str {
        SYNTAXES[self as usize].extensions[0]
    }

    /// Returns whether the syntax is a table or a tree, which is converted to RDF.
    pub fn is_converted(self) -> bool {
        self.format().is_none() && !self.is_archive()
    }

    pub fn is_archive(self) -> bool {
        matches!(self, Self::Zip | Self::Tar)
    }

    pub fn media_type(self) -> &'static str {
        SYNTAXES[self as usize].media_types[0]
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SYNTAXES[*self as usize].name)
    }
}

/// Many programs use the extension `.db`, so only the content shows whether it is SQLite.
fn may_be_a_database(path: &DrivePath) -> bool {
    path.extension().as_deref() == Some("db")
}

fn is_sqlite(content: &Path) -> bool {
    let mut signature = [0; 16];
    let read = File::open(content).and_then(|mut file| file.read_exact(&mut signature));
    read.is_ok() && signature == *b"SQLite format 3\0"
}

/// Turtle may also start with `<`, but an IRI contains no space and an RDF/XML root element must.
fn looks_like_xml(text: impl Read) -> io::Result<bool> {
    let start = compression::read_prefix(text, 4096)?;
    let mut first_tag = start
        .trim_ascii_start()
        .iter()
        .take_while(|byte| **byte != b'>');
    Ok(first_tag.next() == Some(&b'<')
        && first_tag
            .enumerate()
            .any(|(at, byte)| byte.is_ascii_whitespace() || (at == 0 && *byte == b'!')))
}
