//! Loads the RDF members of zip and tar archives.

use std::fs::File;
use std::io::Read;

use rustc_hash::FxHashSet;
use valise_extractors::Limits;
use zip::ZipArchive;

use super::Syntax;
use super::collector::Collector;
use super::compression::{self, Compression};
use super::content::{Content, Member};
use super::error::{LoadError, ReadError, Result};
use super::load::read_rdf;

const MAX_LISTED_MEMBERS: usize = 5;
/// A member of a tar archive is read in several passes, and this much of it is held in memory.
const BUFFERED_BYTES: u64 = 16 << 20;

/// Returns whether a name is that of an archive or a compressed file, supported or not.
pub fn is_packed(name: &str) -> bool {
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_ascii_lowercase());
    Compression::in_name(name).is_some()
        || Syntax::of_name(name).is_some_and(Syntax::is_archive)
        || matches!(
            extension.as_deref(),
            Some("7z" | "rar" | "lz" | "lz4" | "lzma" | "br" | "z")
        )
}

struct Members<'m, 'f, 'a> {
    content: &'m mut Content<'f>,
    limits: &'m Limits,
    collector: &'m mut Collector<'a>,
    last_read: Syntax,
    skipped: Vec<String>,
    unlisted: u64,
    names: FxHashSet<String>,
    /// The first name that occurs twice, as after `tar -u`.
    repeated: Option<String>,
}

/// Loads an archive, and returns a note about what was skipped. The collector keeps the archive's
/// syntax if no member is RDF.
pub(super) fn read<'f>(
    file: &'f File,
    content: &mut Content<'f>,
    limits: &Limits,
    collector: &mut Collector<'_>,
) -> Result<Option<String>> {
    let syntax = collector.syntax;
    let mut members = Members {
        content,
        limits,
        collector,
        last_read: syntax,
        skipped: Vec::new(),
        unlisted: 0,
        names: FxHashSet::default(),
        repeated: None,
    };
    let read = match syntax {
        Syntax::Zip => members.read_zip(file),
        _ => members.read_tar(),
    };
    let Members {
        collector,
        last_read,
        mut skipped,
        unlisted,
        repeated,
        ..
    } = members;
    (collector.syntax, collector.member) = (if read.is_ok() { last_read } else { syntax }, None);
    skipped.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
    let skipped =
        (!skipped.is_empty()).then(|| format!("skipped as not RDF: {}", skipped.join(", ")));
    let repeated =
        repeated.map(|name| format!("it holds {name} more than once, and each version was loaded"));
    read.map(|()| {
        skipped
            .into_iter()
            .chain(repeated)
            .reduce(|first, second| format!("{first}; {second}"))
    })
}

impl<'f> Members<'_, 'f, '_> {
    fn read_zip(&mut self, file: &'f File) -> Result {
        let unreadable = |error: zip::result::ZipError| compression::damaged(error.into());
        let archive = ZipArchive::new(file).map_err(unreadable)?;
        for number in 0..archive.len() {
            let name = archive
                .name_for_index(number)
                .transpose()
                .map_err(unreadable)?
                .unwrap_or_default();
            if !name.ends_with('/')
                && !self.read(number, &name, || Ok(Member::Zip(archive.clone(), number)))?
            {
                break;
            }
        }
        Ok(())
    }

    fn read_tar(&mut self) -> Result {
        let unreadable = |error: std::io::Error| match error.kind() {
            std::io::ErrorKind::InvalidData => error,
            _ => compression::damaged(error),
        };
        let mut archive = tar::Archive::new(self.content.stream()?);
        for (number, entry) in archive.entries().map_err(unreadable)?.enumerate() {
            let mut entry = entry.map_err(unreadable)?;
            let name = String::from_utf8_lossy(&entry.path_bytes())
                .trim_start_matches("./")
                .to_owned();
            let kind = entry.header().entry_type();
            if kind.is_gnu_sparse() || kind.is_hard_link() || kind.is_symlink() {
                self.skip(&format!("{name} (a link or a sparse file)"));
                continue;
            }
            let (offset, size) = (entry.raw_file_position(), entry.size());
            let member = || {
                let start = compression::read_prefix(entry.by_ref(), BUFFERED_BYTES)?;
                match start.len() as u64 == size.min(BUFFERED_BYTES) {
                    true => Ok(Member::Tar(
                        start,
                        offset + size.min(BUFFERED_BYTES)..offset + size,
                    )),
                    false => Err(LoadError::new(
                        "the archive ends inside a file; was it cut short?",
                    )
                    .into()),
                }
            };
            if (kind.is_file() || kind.is_contiguous()) && !self.read(number, &name, member)? {
                return Ok(());
            }
        }
        // The checksum of a compressed archive comes after its last member.
        match std::io::copy(&mut archive.into_inner(), &mut std::io::sink())? {
            0 => Err(LoadError::new("the archive has no end marker; was it cut short?").into()),
            _ => Ok(()),
        }
    }

    /// Loads one member if it is RDF, and returns whether to go on to the next.
    fn read(
        &mut self,
        number: usize,
        name: &str,
        open: impl FnOnce() -> Result<Member<'f>>,
    ) -> Result<bool> {
        // macOS adds such a file for the attributes of each other one.
        if name
            .rsplit('/')
            .next()
            .is_some_and(|file_name| file_name.starts_with("._"))
        {
            return Ok(true);
        }
        let may_be_rdf =
            |syntax: &Syntax| syntax.is_rdf() || matches!(syntax, Syntax::Xml | Syntax::Json);
        let Some(syntax) = Syntax::of_name(name).filter(may_be_rdf) else {
            self.skip(name);
            return Ok(true);
        };
        if !self.names.insert(name.to_owned()) {
            self.repeated.get_or_insert(name.to_owned());
        }
        self.content.member = Some(open()?);
        (self.collector.syntax, self.collector.member) = (syntax, Some((number, name.to_owned())));
        let is_empty = self
            .content
            .open()
            .and_then(|member| compression::read_prefix(member, 1))
            .is_ok_and(|start| start.is_empty());
        match if is_empty {
            Ok(syntax.is_rdf())
        } else {
            read_rdf(self.content, self.limits, self.collector)
        } {
            Ok(true) => self.last_read = self.collector.syntax,
            Ok(false) => self.skip(name),
            Err(ReadError::LoadError(error)) => {
                self.last_read = self.collector.syntax;
                if !self.collector.fail(error) {
                    return Ok(false);
                }
            }
            Err(other) => return Err(other),
        }
        self.content.end_member();
        Ok(true)
    }

    fn skip(&mut self, name: &str) {
        match self.skipped.len() < MAX_LISTED_MEMBERS {
            true => self.skipped.push(name.to_owned()),
            false => self.unlisted += 1,
        }
    }
}
