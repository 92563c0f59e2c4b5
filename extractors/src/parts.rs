//! Unpacks the files within a file, which are attachments and the members of archives, under one limit.

use std::io::{Cursor, Read};

use crate::error::{Error, Result};
use crate::extract::{HEAD_SIZE, detect_type};
use crate::input::{ContentReader, Input, read_up_to};
use crate::{Limits, detect};

const MAX_DEPTH: usize = 4;

/// A file within a file.
pub(crate) struct Part<'a> {
    pub name: &'a str,
    pub declared_type: Option<&'a str>,
    pub content: &'a mut dyn Read,
}

/// What has been unpacked from one file so far.
#[derive(Default)]
pub(crate) struct Unpacker {
    bytes: u64,
    /// The names of the parts that are being read, the outermost first.
    pub open: Vec<String>,
}

pub(crate) struct Unpacked {
    pub media_type: String,
    content: Cursor<Vec<u8>>,
    /// Set if only the start of the part was unpacked.
    pub cut: Option<Error>,
}

impl Unpacker {
    pub fn is_spent(&self, limits: &Limits) -> bool {
        self.bytes >= limits.part_bytes
    }

    /// Returns `None` if the part is empty, or its type is not wanted.
    pub fn unpack(
        &mut self,
        part: Part<'_>,
        limits: &Limits,
        is_wanted: fn(&str) -> bool,
    ) -> Result<Option<Unpacked>> {
        let is_wanted =
            |media_type: &str| is_wanted(media_type) && limits.disabled_for(media_type).is_none();
        let mut bytes = read_up_to(&mut *part.content, HEAD_SIZE)?;
        let head = bytes.clone();
        let by_head = detect::detect(&head, part.name, part.declared_type);
        // An Office file with no name shows only that it is a compound file.
        if head.is_empty() || !(is_wanted(&by_head) || head.starts_with(b"\xD0\xCF")) {
            return Ok(None);
        } else if self.open.len() > MAX_DEPTH {
            return Err(Error::Malformed(format!(
                "it lies within more than {MAX_DEPTH} other files"
            )));
        }
        let allowed = limits
            .part_bytes
            .saturating_sub(self.bytes)
            .min(limits.unpack_floor);
        let rest = (&mut *part.content)
            .take(allowed.saturating_sub(HEAD_SIZE))
            .read_to_end(&mut bytes);
        let cut = match rest.and_then(|_| part.content.read(&mut [0])) {
            Ok(0) => None,
            Ok(_) => Some(Error::Malformed(format!(
                "only its first {} bytes were unpacked",
                bytes.len()
            ))),
            Err(error) => Some(error.into()),
        };
        self.bytes += bytes.len() as u64;
        let mut unpacked = Unpacked {
            media_type: String::new(),
            content: Cursor::new(bytes),
            cut,
        };
        let media_type = detect_type(
            &head,
            &mut unpacked.input()?,
            part.name,
            part.declared_type,
            limits,
        );
        Ok(is_wanted(&media_type).then_some(Unpacked {
            media_type,
            ..unpacked
        }))
    }

    /// Says which part a message is about.
    pub fn locate(&self, message: &str) -> String {
        let names = self.open.iter().filter(|name| !name.is_empty());
        names
            .flat_map(|name| [name, ": "])
            .chain([message])
            .collect()
    }
}

impl Unpacked {
    pub fn input(&mut self) -> Result<Input<'_>> {
        Ok(Input::new(ContentReader::new(&mut self.content)?))
    }
}

pub(crate) fn limit_message(limits: &Limits) -> String {
    format!(
        "only the first {} bytes of the files in it were read",
        limits.part_bytes
    )
}
