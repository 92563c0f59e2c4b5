//! The files in `fixtures/`, and what the extractors make of them.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use oxrdf::{NamedNodeRef, Triple};
use oxttl::TurtleParser;
use valise_extractors::{Limits, Report, Source, extract};

/// The IRI that every sample is given.
pub const FILE: NamedNodeRef<'_> = NamedNodeRef::new_unchecked("http://example.org/file");
pub const EXPECTED_SUFFIX: &str = ".expected.ttl";

pub struct Sample {
    /// Relative to `fixtures/`.
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub report: Report,
    pub triples: Vec<Triple>,
}

impl Sample {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            bytes: fs::read(in_workspace("fixtures").join(name)).unwrap(),
        }
    }

    /// Every file in a folder of `fixtures/`, in order of name.
    pub fn all() -> Vec<Self> {
        let root = in_workspace("fixtures");
        let list = |folder: &Path| {
            fs::read_dir(folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
        };
        let mut names: Vec<_> = list(&root)
            .filter(|path| path.is_dir())
            .flat_map(|folder| list(&folder))
            .filter(|path| {
                !path
                    .file_name()
                    .unwrap()
                    .as_encoded_bytes()
                    .starts_with(b".")
            })
            .map(|path| path.strip_prefix(&root).unwrap().display().to_string())
            .filter(|name| !name.ends_with(EXPECTED_SUFFIX))
            .collect();
        assert!(!names.is_empty(), "{} has no samples", root.display());
        names.sort();
        names.iter().map(|name| Self::named(name)).collect()
    }

    pub fn with_bytes(&self, bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            name: self.name.clone(),
            bytes: bytes.into(),
        }
    }

    pub fn extract(&self) -> Outcome {
        self.extract_as(&self.name, None, &Limits::default())
    }

    pub fn extract_as(&self, name: &str, declared_type: Option<&str>, limits: &Limits) -> Outcome {
        let mut content = Cursor::new(&self.bytes);
        let source = Source::new(&mut content, name, FILE).with_declared_type(declared_type);
        let mut triples = Vec::new();
        let report = extract(source, limits, &mut |triple| {
            triples.push(triple.into_owned());
            Ok(())
        });
        Outcome {
            report: report.unwrap(),
            triples,
        }
    }
}

/// Found at run time, because these folders are not part of the crate's package.
pub fn in_workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

pub fn read_turtle(path: &Path) -> Vec<Triple> {
    let text = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let parser = TurtleParser::new().with_base_iri(FILE.as_str()).unwrap();
    let triples: Result<_, _> = parser.for_slice(&text).collect();
    triples.unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
