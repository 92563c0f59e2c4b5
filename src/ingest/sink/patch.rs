//! What a patch to an RDF file says. Patches are stored, so their format must stay readable.

use std::fmt::Write;

use oxrdf::Quad;
use oxrdfio::{RdfFormat, RdfParser};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use valise_drive::{DriveError, NewPatch, Reader, Result};

use super::Syntax;

/// The parsers label an anonymous blank node with a random 128-bit number.
const MIN_GENERATED_DIGITS: usize = 20;

/// The quads that one update added and removed, and how the file was read at the time.
#[derive(Default, Serialize, Deserialize)]
pub struct Patch {
    /// The file's IRI, which its relative IRIs were resolved against.
    pub iri: String,
    pub(super) media_type: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) renames: Vec<(String, String)>,
    /// These two are in N-Quads, with the file's own labels for blank nodes.
    pub added: String,
    pub removed: String,
}

/// The net effect of a series of patches.
#[derive(Default)]
pub struct Changes {
    /// The newest patch, without its quads.
    pub(super) newest: Patch,
    /// Whether the file had another IRI at an earlier patch.
    has_moved: bool,
    /// In the order of the patches.
    pub added: Vec<Quad>,
    pub removed: Vec<Quad>,
}

/// Returns whether a blank node may get another label each time that its file is read.
pub fn is_generated_label(label: &str) -> bool {
    label.len() >= MIN_GENERATED_DIGITS && label.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the label to write, which a later patch can refer to.
pub fn stable_label(label: &str) -> String {
    [if is_generated_label(label) { "n" } else { "" }, label].concat()
}

impl Patch {
    pub fn new(iri: &str, syntax: Syntax, renames: &[(String, String)]) -> Self {
        Self {
            iri: iri.to_owned(),
            media_type: syntax.media_type().to_owned(),
            renames: renames.to_vec(),
            ..Self::default()
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|_| DriveError::damaged())
    }

    pub fn push(&mut self, quad: &Quad, is_added: bool) {
        let lines = if is_added {
            &mut self.added
        } else {
            &mut self.removed
        };
        writeln!(lines, "{quad} .").unwrap_or_default();
    }

    pub fn size(&self) -> u64 {
        (self.added.len() + self.removed.len()) as u64
    }

    pub fn to_new(&self) -> NewPatch {
        NewPatch {
            text: serde_json::to_string(self).expect("it is plain data"),
            growth: self.added.len() as u64,
        }
    }
}

impl Changes {
    /// Reads patches from the one that made `version` backwards, until `is_start` accepts the version
    /// that one applies to. Returns `None` if that takes more than `max_patches`, or one is missing.
    pub fn read(
        reader: &Reader<'_>,
        version: &str,
        max_patches: u64,
        mut is_start: impl FnMut(&str) -> bool,
    ) -> Result<Option<Self>> {
        let (mut changes, mut seen, mut version) =
            (Self::default(), FxHashSet::default(), version.to_owned());
        for count in 0..max_patches {
            let Some(stored) = reader.patch(&version)? else {
                break;
            };
            let mut patch = Patch::parse(&stored.text)?;
            for (lines, quads) in [
                (&mut patch.added, &mut changes.added),
                (&mut patch.removed, &mut changes.removed),
            ] {
                let lines = std::mem::take(lines);
                let parsed = RdfParser::from_format(RdfFormat::NQuads)
                    .lenient()
                    .for_slice(&lines);
                let parsed: Vec<_> = parsed
                    .collect::<Result<_, _>>()
                    .map_err(|_| DriveError::damaged())?;
                // The newest patch that has a quad decides.
                quads.extend(
                    parsed
                        .into_iter()
                        .rev()
                        .filter(|quad| seen.insert(quad.clone())),
                );
            }
            match count {
                0 => changes.newest = patch,
                _ => changes.has_moved |= patch.iri != changes.newest.iri,
            }
            if is_start(&stored.previous) {
                changes.added.reverse();
                return Ok(Some(changes));
            }
            version = stored.previous;
        }
        Ok(None)
    }

    /// Returns whether all the patches were made while the file had this IRI.
    pub fn were_made_at(&self, iri: &str) -> bool {
        !self.has_moved && self.newest.iri == iri
    }
}
