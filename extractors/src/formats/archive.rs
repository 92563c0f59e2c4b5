//! Lists a zip archive from its directory. Nothing is unpacked.

use oxrdf::Literal;
use oxrdf::vocab::rdfs;

use super::{Descriptor, Extractor};
use crate::date_value::DateValue;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::Input;
use crate::package::Package;
use crate::vocab::{dcterms, schema, valise};
use crate::{Limits, encoding};

pub(super) struct Zip;

impl Extractor for Zip {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "zip",
            version: 2,
            media_types: &["application/zip", "application/x-zip-compressed"],
        }
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let archive = Package::open(input, limits)?.archive;
        facts.file().add_text(
            rdfs::COMMENT,
            [encoding::decode(archive.comment(), None).text],
        );
        for index in 0..archive.len() {
            if facts.is_closed() {
                break;
            }
            let damaged = |error| Error::damaged("the zip archive", error);
            let entry = archive.by_index_data(index).map_err(damaged)?;
            // macOS and Linux write UTF-8 without setting the flag for it.
            let name = match str::from_utf8(entry.name_raw()) {
                Ok(name) => name.into(),
                Err(_) => entry.name().map_err(damaged)?,
            };
            if name.ends_with('/') {
                continue;
            }
            let modified = entry
                .last_modified()
                .and_then(|time| DateValue::parse(&time.to_string()));
            let mut file = facts.file();
            let mut member = file.child(dcterms::HAS_PART, "member", &name);
            member.add_type(valise::ARCHIVE_MEMBER);
            member.add_text(schema::NAME, [&name]);
            member.add(schema::CONTENT_SIZE, [Literal::from(entry.size())]);
            member.add(schema::DATE_MODIFIED, modified);
        }
        Ok(())
    }
}
