//! An Outlook message, as [MS-OXMSG] lays it out: a compound file with a stream for each property.

use cfb::CompoundFile;
use oxrdf::Literal;

use super::mail::add_person;
use super::{Descriptor, Extractor, html, rtf};
use crate::body::{BodyReader, BodyWriter};
use crate::date_value::DateValue;
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::{Input, read_up_to};
use crate::parts::Part;
use crate::vocab::{dc, schema, valise};
use crate::{Limits, encoding};

const MEDIA_TYPE: &str = "application/vnd.ms-outlook";
const FIXED_PROPERTIES: &str = "__properties_version1.0";
const FORWARDED_MESSAGE: &str = "__substg1.0_3701000D";
const MAX_FORWARDS: usize = 8;

const SUBJECT: u16 = 0x0037;
const SENT: u16 = 0x0039;
const RECIPIENT_KIND: u16 = 0x0C15;
const SENDER_NAME: u16 = 0x0C1A;
const SENDER_ADDRESSES: [u16; 2] = [0x5D01, 0x0C1F];
const DELIVERED: u16 = 0x0E06;
const PLAIN_BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const MESSAGE_ID: u16 = 0x1035;
const IN_REPLY_TO: u16 = 0x1042;
const DISPLAY_NAME: u16 = 0x3001;
const RECIPIENT_ADDRESSES: [u16; 2] = [0x39FE, 0x3003];
const ATTACHED_BYTES: u16 = 0x3701;
const ATTACHMENT_NAMES: [u16; 3] = [0x3707, 0x3704, DISPLAY_NAME];
const CODE_PAGE: u16 = 0x3FFD;

pub(super) struct Outlook;

impl Extractor for Outlook {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "outlook",
            version: 1,
            media_types: &[MEDIA_TYPE],
        }
    }

    fn detect_container(
        &self,
        head: &[u8],
        input: &mut Input<'_>,
        _: &Limits,
    ) -> Option<&'static str> {
        head.strip_prefix(b"\xD0\xCF\x11\xE0")?;
        CompoundFile::open(input)
            .ok()?
            .is_stream(FIXED_PROPERTIES)
            .then_some(MEDIA_TYPE)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(|input, writer| Message::open(input)?.push_text("", 0, writer))
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        Message::open(input)?.describe("", 0, limits, &mut facts.file())
    }
}

/// Its methods take the path of a storage, which holds a message, a recipient or an attachment.
struct Message<'a, 'i> {
    file: CompoundFile<&'a mut Input<'i>>,
    /// Streams may overlap, so a small file could otherwise claim any amount.
    bytes_left: u64,
    charset: Option<&'static str>,
}

impl<'a, 'i> Message<'a, 'i> {
    fn open(input: &'a mut Input<'i>) -> Result<Self> {
        let bytes_left = 4 * input.get_ref().size();
        let file =
            CompoundFile::open(input).map_err(|error| Error::damaged("the message", error))?;
        let mut message = Self {
            file,
            bytes_left,
            charset: None,
        };
        let page = message
            .number("", CODE_PAGE)?
            .and_then(|page| codepage::to_encoding_no_replacement(page as u16));
        message.charset = page.map(encoding_rs::Encoding::name);
        Ok(message)
    }

    fn describe(
        &mut self,
        at: &str,
        depth: usize,
        limits: &Limits,
        node: &mut Node<'_, '_>,
    ) -> Result<()> {
        node.add_type(schema::EMAIL_MESSAGE);
        node.add_text(dc::TITLE, self.text(at, &[SUBJECT])?);
        let ticks = self.number(at, SENT)?.or(self.number(at, DELIVERED)?);
        node.add(
            schema::DATE_CREATED,
            ticks.and_then(|ticks| DateValue::from_epoch(1601, (ticks / 10_000_000) as i64)),
        );
        for (term, id) in [
            (valise::MESSAGE_ID, MESSAGE_ID),
            (valise::IN_REPLY_TO, IN_REPLY_TO),
        ] {
            node.add_text(
                term,
                self.text(at, &[id])?
                    .as_deref()
                    .map(|id| id.trim_matches(['<', '>'])),
            );
        }
        let (name, address) = (
            self.text(at, &[SENDER_NAME])?,
            self.address(at, &SENDER_ADDRESSES)?,
        );
        node.add_text(dc::CREATOR, name.as_ref().or(address.as_ref()));
        add_person(
            node,
            schema::SENDER,
            "from",
            name.as_deref(),
            address.as_deref(),
        );
        for recipient in self.storages(at, "__recip_") {
            let (link, kind) = match self
                .number(&recipient, RECIPIENT_KIND)?
                .map(|kind| kind & 3)
            {
                Some(2) => (schema::CC_RECIPIENT, "cc"),
                Some(3) => (schema::BCC_RECIPIENT, "bcc"),
                _ => (schema::TO_RECIPIENT, "to"),
            };
            let (name, address) = (
                self.text(&recipient, &[DISPLAY_NAME])?,
                self.address(&recipient, &RECIPIENT_ADDRESSES)?,
            );
            add_person(node, link, kind, name.as_deref(), address.as_deref());
        }
        for (index, storage) in self.storages(at, "__attach_").iter().enumerate() {
            let mut attachment = node.child(schema::MESSAGE_ATTACHMENT, "attachment", index + 1);
            let name = &self.text(storage, &ATTACHMENT_NAMES)?.unwrap_or_default();
            attachment.add_text(schema::NAME, [name]);
            if let Some(forwarded) = self.forwarded(storage, depth)? {
                self.describe(&forwarded, depth + 1, limits, &mut attachment)?;
            } else if let Some(bytes) = self.binary(storage, ATTACHED_BYTES)? {
                attachment.add(schema::CONTENT_SIZE, [Literal::from(bytes.len() as u64)]);
                attachment.describe_content(
                    Part {
                        name,
                        declared_type: None,
                        content: &mut bytes.as_slice(),
                    },
                    limits,
                );
            }
        }
        Ok(())
    }

    fn push_text(&mut self, at: &str, depth: usize, writer: &mut BodyWriter<'_>) -> Result<()> {
        if let Some(text) = self.text(at, &[PLAIN_BODY])? {
            writer.push(&text);
        } else if let Some(page) = self.binary(at, HTML_BODY)? {
            html::push_page(&page, writer)?;
        } else if let Some(packed) = self.binary(at, RTF_BODY)? {
            let text =
                unpack_rtf(&packed).map_err(|cause| Error::damaged("the message's text", cause))?;
            rtf::push_text(&text, writer)?;
        }
        writer.end_line();
        for storage in self.storages(at, "__attach_") {
            if let Some(forwarded) = self.forwarded(&storage, depth)? {
                self.push_text(&forwarded, depth + 1, writer)?;
            } else if let Some(bytes) = self.binary(&storage, ATTACHED_BYTES)? {
                let name = &self.text(&storage, &ATTACHMENT_NAMES)?.unwrap_or_default();
                writer.push_part(Part {
                    name,
                    declared_type: None,
                    content: &mut bytes.as_slice(),
                });
            }
        }
        Ok(())
    }

    fn forwarded(&self, attachment: &str, depth: usize) -> Result<Option<String>> {
        match Some(format!("{attachment}/{FORWARDED_MESSAGE}"))
            .filter(|path| self.file.is_storage(path))
        {
            Some(_) if depth == MAX_FORWARDS => Err(Error::Malformed(format!(
                "messages are nested more than {MAX_FORWARDS} deep"
            ))),
            path => Ok(path),
        }
    }

    fn storages(&self, at: &str, prefix: &str) -> Vec<String> {
        let entries = self
            .file
            .read_storage(format!("{at}/"))
            .into_iter()
            .flatten();
        let wanted = entries.filter(|entry| entry.is_storage() && entry.name().starts_with(prefix));
        wanted
            .map(|entry| format!("{at}/{}", entry.name()))
            .collect()
    }

    /// Exchange also gives its own kind of address, which is of no use outside it.
    fn address(&mut self, at: &str, ids: &[u16]) -> Result<Option<String>> {
        Ok(self.text(at, ids)?.filter(|address| address.contains('@')))
    }

    /// Returns the first of these properties that is not blank.
    fn text(&mut self, at: &str, ids: &[u16]) -> Result<Option<String>> {
        for id in ids {
            for (kind, label) in [("001F", Some("UTF-16LE")), ("001E", self.charset)] {
                let bytes = self
                    .stream(&format!("{at}/__substg1.0_{id:04X}{kind}"))?
                    .unwrap_or_default();
                let text = encoding::decode(&bytes, label).text;
                if !text.trim_matches(['\0', ' ', '\r', '\n']).is_empty() {
                    return Ok(Some(text.trim_end_matches('\0').to_owned()));
                }
            }
        }
        Ok(None)
    }

    fn binary(&mut self, at: &str, id: u16) -> Result<Option<Vec<u8>>> {
        self.stream(&format!("{at}/__substg1.0_{id:04X}0102"))
    }

    /// Numbers and times share one stream, in entries of 16 bytes after a header.
    fn number(&mut self, at: &str, id: u16) -> Result<Option<u64>> {
        let header = match at {
            "" => 32,
            _ if at.ends_with(FORWARDED_MESSAGE) => 24,
            _ => 8,
        };
        let stream = self
            .stream(&format!("{at}/{FIXED_PROPERTIES}"))?
            .unwrap_or_default();
        let mut entries = stream
            .get(header..)
            .unwrap_or_default()
            .as_chunks::<16>()
            .0
            .iter();
        Ok(entries
            .find(|entry| entry[2..4] == id.to_le_bytes())
            .map(|entry| (u128::from_le_bytes(*entry) >> 64) as u64))
    }

    fn stream(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let Ok(stream) = self.file.open_stream(path) else {
            return Ok(None);
        };
        self.bytes_left = self
            .bytes_left
            .checked_sub(stream.len())
            .ok_or_else(|| Error::damaged("the message", "its streams are larger than the file"))?;
        Ok(Some(read_up_to(stream, u64::MAX)?))
    }
}

fn unpack_rtf(packed: &[u8]) -> std::result::Result<Vec<u8>, String> {
    // The crate trusts the stated size, and no two bytes unpack to more than 17.
    let stated = packed
        .get(4..16)
        .and_then(|header| header.first_chunk())
        .map(|size| u32::from_le_bytes(*size) as usize);
    match stated {
        Some(size) if packed[8..12] == *b"MELA" => {
            Ok(packed[16..].iter().take(size).copied().collect())
        }
        Some(size) if size <= 9 * packed.len() => Ok(compressed_rtf::decompress_rtf(packed)
            .map_err(|error| error.to_string())?
            .chars()
            .map(|byte| byte as u8)
            .collect()),
        _ => Err("its header is invalid".to_owned()),
    }
}
