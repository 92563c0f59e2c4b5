//! Microsoft Word, Excel and PowerPoint: zipped XML since 2007, OLE compound files before.

mod body;
mod ole;
mod ooxml;
mod property_set;
mod sheets;

use std::io::BufRead;

use super::{Descriptor, Extractor};
use crate::Limits;
use crate::body::BodyReader;
use crate::error::Result;
use crate::facts::Facts;
use crate::input::Input;
use crate::package::{Package, ZIP_SIGNATURE};

const WORD: &str = "application/msword";
const EXCEL: &str = "application/vnd.ms-excel";
const POWERPOINT: &str = "application/vnd.ms-powerpoint";

const MEDIA_TYPES: &[&str] = &[
    WORD,
    EXCEL,
    POWERPOINT,
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.template",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.template",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "application/vnd.openxmlformats-officedocument.presentationml.slideshow",
    "application/vnd.openxmlformats-officedocument.presentationml.template",
    "application/vnd.ms-word.document.macroenabled.12",
    "application/vnd.ms-word.template.macroenabled.12",
    "application/vnd.ms-excel.sheet.macroenabled.12",
    "application/vnd.ms-excel.sheet.binary.macroenabled.12",
    "application/vnd.ms-excel.template.macroenabled.12",
    "application/vnd.ms-excel.addin.macroenabled.12",
    "application/vnd.ms-powerpoint.presentation.macroenabled.12",
    "application/vnd.ms-powerpoint.slideshow.macroenabled.12",
    "application/vnd.ms-powerpoint.template.macroenabled.12",
    "application/vnd.ms-powerpoint.addin.macroenabled.12",
];

pub(super) struct Office;

impl Extractor for Office {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "office",
            version: 2,
            media_types: MEDIA_TYPES,
        }
    }

    fn detect_container(
        &self,
        head: &[u8],
        input: &mut Input<'_>,
        limits: &Limits,
    ) -> Option<&'static str> {
        if head.starts_with(ole::SIGNATURE) {
            return ole::media_type(input);
        }
        head.strip_prefix(ZIP_SIGNATURE)?;
        ooxml::media_type(&mut Package::open(input, limits).ok()?)
    }

    /// The contents of an encrypted or damaged file cannot be inspected, so its name decides.
    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        let named = named
            .filter(|_| head.starts_with(ole::SIGNATURE) || head.starts_with(ZIP_SIGNATURE))?;
        MEDIA_TYPES
            .iter()
            .copied()
            .find(|known| known.eq_ignore_ascii_case(named))
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(body::read)
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        if input.fill_buf()?.starts_with(ZIP_SIGNATURE) {
            ooxml::describe(&mut Package::open(input, limits)?, facts)
        } else {
            ole::describe(input, facts)
        }
    }
}
