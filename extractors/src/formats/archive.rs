//! Zip and tar archives and gzip-packed files. Each member is a part with its own metadata and text.

use std::io::{self, Read};

use flate2::bufread::MultiGzDecoder;
use oxrdf::Literal;
use oxrdf::vocab::rdfs;
use zip::result::ZipError;

use super::{Descriptor, Extractor};
use crate::body::{BodyReader, BodyWriter};
use crate::date_value::DateValue;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::Input;
use crate::package::Package;
use crate::parts::Part;
use crate::vocab::{dcterms, schema, valise};
use crate::{Limits, encoding};

const TAR: &str = "application/x-tar";
const GZIP: &str = "application/gzip";

pub(super) struct Zip;
pub(super) struct Tar;
pub(super) struct Gzip;

struct Member<'a> {
    name: &'a str,
    size: Option<u64>,
    modified: Option<DateValue>,
    content: Result<&'a mut dyn Read>,
}

/// Takes a member, and returns whether to go on.
type Visit<'a> = &'a mut dyn FnMut(Member<'_>) -> bool;

impl Extractor for Zip {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "zip",
            version: 3,
            media_types: &["application/zip", "application/x-zip-compressed"],
        }
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(|input, writer| {
            zip_members(Package::open(input, writer.limits)?, &mut |member| {
                member.push_text(writer)
            })
        })
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let package = Package::open(input, limits)?;
        facts.file().add_text(
            rdfs::COMMENT,
            [encoding::decode(package.archive.comment(), None).text],
        );
        zip_members(package, &mut |member| member.describe(limits, facts))
    }
}

impl Extractor for Tar {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "tar",
            version: 1,
            media_types: &[TAR],
        }
    }

    fn detect_container(&self, head: &[u8], _: &mut Input<'_>, _: &Limits) -> Option<&'static str> {
        is_tar(head).then_some(TAR)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(|input, writer| tar_members(input, &mut |member| member.push_text(writer)))
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        tar_members(input, &mut |member| member.describe(limits, facts))
    }
}

impl Extractor for Gzip {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "gzip",
            version: 1,
            media_types: &[GZIP, "application/x-gzip", "application/x-compressed"],
        }
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(|input, writer| {
            gzip_members(input, writer.limits, &mut |member| member.push_text(writer))
        })
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        gzip_members(input, limits, &mut |member| member.describe(limits, facts))
    }
}

/// A tar archive has its signature in the header of its first member.
fn is_tar(head: &[u8]) -> bool {
    head.get(257..263)
        .is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ")
}

impl Member<'_> {
    fn describe(self, limits: &Limits, facts: &mut Facts<'_>) -> bool {
        let (mut file, name) = (facts.file(), self.name);
        let mut node = file.child(dcterms::HAS_PART, "member", name);
        node.add_type(valise::ARCHIVE_MEMBER);
        node.add_text(schema::NAME, [name]);
        node.add(schema::CONTENT_SIZE, self.size.map(Literal::from));
        node.add(schema::DATE_MODIFIED, self.modified);
        match self.content {
            _ if is_resource_fork(name) => {}
            Ok(content) => node.describe_content(
                Part {
                    name,
                    declared_type: None,
                    content,
                },
                limits,
            ),
            Err(error) => node.warn(format_args!("{name}: {error}")),
        }
        !facts.is_closed()
    }

    fn push_text(self, writer: &mut BodyWriter<'_>) -> bool {
        let name = self.name;
        match self.content {
            _ if is_resource_fork(name) => {}
            Ok(content) => writer.push_part(Part {
                name,
                declared_type: None,
                content,
            }),
            Err(error) => writer.note_gap(format_args!("{name}: {error}")),
        }
        !writer.is_done_with_parts()
    }
}

/// macOS adds such a file for the attributes of each other one.
fn is_resource_fork(path: &str) -> bool {
    path.rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with("._"))
}

fn zip_members(package: Package<'_, '_>, visit: Visit<'_>) -> Result<()> {
    let (mut archive, damaged) = (package.archive, |error| {
        Error::damaged("the zip archive", error)
    });
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(damaged)?;
        // macOS and Linux write UTF-8 without setting the flag for it.
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => entry.name().map_err(damaged)?.into_owned(),
        };
        let (size, modified) = (
            Some(entry.size()),
            entry
                .last_modified()
                .and_then(|time| DateValue::parse(&time.to_string())),
        );
        if name.ends_with('/') {
            continue;
        }
        let mut opened = None;
        let content = match archive.by_index(index) {
            Ok(member) => Ok(opened.insert(member) as &mut dyn Read),
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                Err(Error::NeedsPassword)
            }
            Err(error) => Err(Error::Malformed(error.to_string())),
        };
        if !visit(Member {
            name: &name,
            size,
            modified,
            content,
        }) {
            break;
        }
    }
    Ok(())
}

fn tar_members(input: &mut Input<'_>, visit: Visit<'_>) -> Result<()> {
    each_entry(tar::Archive::new(input).entries_with_seek()?, visit)
}

fn each_entry(entries: tar::Entries<'_, impl Read>, visit: Visit<'_>) -> Result<()> {
    for entry in entries {
        let mut entry = entry.map_err(|error| Error::damaged("the tar archive", error))?;
        let name = encoding::decode(&entry.path_bytes(), None)
            .text
            .trim_start_matches("./")
            .to_owned();
        let (size, seconds) = (Some(entry.size()), entry.header().mtime().ok());
        let modified =
            seconds.and_then(|seconds| DateValue::from_epoch(1970, seconds.try_into().ok()?));
        if entry.header().entry_type().is_file()
            && !visit(Member {
                name: &name,
                size,
                modified,
                content: Ok(&mut entry),
            })
        {
            break;
        }
    }
    Ok(())
}

/// Visits the packed file, or if that is a tar archive, its members.
fn gzip_members(input: &mut Input<'_>, limits: &Limits, visit: Visit<'_>) -> Result<()> {
    // A tar archive cannot be listed without unpacking all of it.
    let allowed = limits
        .unpacked_size(input.get_ref().size())
        .min(4 * limits.part_bytes);
    let mut decoder = MultiGzDecoder::new(input);
    let head = crate::input::read_up_to(&mut decoder, 512)?;
    let header = decoder.header().cloned().unwrap_or_default();
    let mut content = io::BufReader::new(head.as_slice().chain(decoder).take(allowed));
    if is_tar(&head) {
        let mut archive = tar::Archive::new(content);
        let read = each_entry(archive.entries()?, visit);
        return if archive.into_inner().get_ref().limit() == 0 {
            Err(Error::UnpackLimit(allowed))
        } else {
            read
        };
    }
    let name = encoding::decode(header.filename().unwrap_or_default(), None).text;
    let modified = DateValue::from_epoch(1970, header.mtime().into());
    visit(Member {
        name: &name,
        size: None,
        modified,
        content: Ok(&mut content),
    });
    Ok(())
}
