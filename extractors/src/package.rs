//! A zip archive whose members are read under the limits.

use std::io::{BufRead, BufReader, Read};

use zip::ZipArchive;

use crate::Limits;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::xml::Element;

pub(crate) const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";

pub(crate) struct Package<'a, 'i> {
    pub archive: ZipArchive<&'a mut Input<'i>>,
    limits: &'a Limits,
    size: u64,
}

impl<'a, 'i> Package<'a, 'i> {
    pub fn open(input: &'a mut Input<'i>, limits: &'a Limits) -> Result<Self> {
        let size = input.get_ref().size();
        let archive =
            ZipArchive::new(input).map_err(|error| Error::damaged("the zip archive", error))?;
        Ok(Self {
            archive,
            limits,
            size,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.archive.index_for_name(name).is_some()
    }

    pub fn names(&self) -> Vec<String> {
        let names = self.archive.file_names().flatten();
        names.map(String::from).collect()
    }

    /// Parses a member under the unpacking limit. `None` if there is no such member.
    pub fn read<T>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&mut dyn BufRead) -> Result<T>,
    ) -> Result<Option<T>> {
        if !self.has(name) {
            return Ok(None);
        }
        let member = self
            .archive
            .by_name(name)
            .map_err(|error| Error::damaged(name, error))?;
        let limit = self
            .limits
            .unpacked_size(member.compressed_size().min(self.size));
        let mut reader = BufReader::new(member.take(limit));
        match parse(&mut reader) {
            Err(_) if reader.get_ref().limit() == 0 => Err(Error::UnpackLimit(limit)),
            parsed => parsed.map(Some),
        }
    }

    /// The first element of that local name in a member, if there are both.
    pub fn element(&mut self, member: &str, wanted: &str) -> Result<Option<Element>> {
        // A member's decompressed size does not count as entity expansion.
        let index = self.archive.index_for_name(member);
        let stated = index.and_then(|index| Some(self.archive.by_index_data(index).ok()?.size()));
        let unpacked = stated
            .unwrap_or(0)
            .min(self.limits.unpacked_size(self.size));
        let limit = self.limits.expanded_size(self.size).max(unpacked);
        let found = self.read(member, |xml| Element::find(xml, wanted, None, limit))?;
        Ok(found.flatten())
    }
}
