//! A mail message, or an mbox file of them, which is read one message at a time.

use std::io::{BufRead, Cursor, Read};

use encoding_rs::Encoding;
use mail_parser::decoders::html::html_to_text;
use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{Address, HeaderName, MessageParser, MessagePart, MimeHeaders};
use oxrdf::{Literal, NamedNodeRef};

use super::{Descriptor, Extractor};
use crate::body::{BodyReader, BodyWriter};
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::{Input, read_all, read_up_to};
use crate::parts::Part;
use crate::vocab::{dc, schema, valise, vcard};
use crate::{Limits, encoding, text, value};

const MIN_PLAIN_WORDS: usize = 40;
const MESSAGE: &str = "message/rfc822";
const MAILBOX: &str = "application/mbox";

pub(super) struct Mail;

impl Extractor for Mail {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "mail",
            version: 3,
            media_types: &[MESSAGE, MAILBOX],
        }
    }

    fn guess_from_text(&self, start: &str) -> Option<&'static str> {
        let (media_type, message) = match start.strip_prefix("From ") {
            Some(rest) => (MAILBOX, rest.split_once('\n')?.1),
            None => (MESSAGE, start),
        };
        let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_graphic());
        let names: Vec<_> = message
            .lines()
            .take_while(|line| !line.is_empty())
            .filter(|line| !line.starts_with([' ', '\t']))
            .map_while(|line| {
                line.split_once(':')
                    .map(|header| header.0)
                    .filter(|name| is_name(name))
            })
            .collect();
        let known = [
            "from",
            "to",
            "date",
            "subject",
            "message-id",
            "received",
            "return-path",
            "mime-version",
        ];
        let found = known
            .iter()
            .filter(|known| names.iter().any(|name| name.eq_ignore_ascii_case(known)));
        (found.count() >= 3).then_some(media_type)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(read_body)
    }

    fn extract(&self, input: &mut Input<'_>, limits: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let (mut content, is_mailbox) = open(input)?;
        if !is_mailbox {
            if facts.media_type() == MAILBOX {
                facts.warn(
                    "the mailbox does not begin with a \"From \" line, and was read as one message",
                );
            }
            return describe(
                &read_up_to(&mut content, u64::MAX)?,
                limits,
                &mut facts.file(),
            );
        }
        let mut messages = MessageIterator::new(content).peekable();
        let mut position = 0;
        while let Some(message) = messages.next().filter(|_| !facts.is_closed()) {
            position += 1;
            let (message, mut file) = (message?, facts.file());
            // Some programs save a single message with its mbox separator line.
            let described = if position == 1 && messages.peek().is_none() {
                describe(message.contents(), limits, &mut file)
            } else {
                describe(
                    message.contents(),
                    limits,
                    &mut file.part(schema::EMAIL_MESSAGE, "message", position),
                )
            };
            facts.or_warn(described.map_err(|error| format!("message {position}: {error}")));
        }
        Ok(())
    }
}

/// Undoes a byte order mark or CR line ends, and returns the content and whether it is an mbox.
fn open<'a>(input: &'a mut Input<'_>) -> Result<(Box<dyn BufRead + 'a>, bool)> {
    let head = input.fill_buf()?;
    let start = text::head_as_text(head);
    let is_mailbox = start.trim_start().starts_with("From ");
    // Editors add a byte order mark, and the classic Mac OS ended lines with CR alone.
    if Encoding::for_bom(head).is_some() || (start.contains('\r') && !start.contains('\n')) {
        let restored = encoding::decode(&read_all(input)?, None)
            .text
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        return Ok((Box::new(Cursor::new(restored)), is_mailbox));
    }
    Ok((Box::new(input), is_mailbox))
}

fn read_body(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let mut push = |bytes: &[u8]| {
        if let Some(message) = MessageParser::new().parse(bytes.trim_ascii_start()) {
            let plain = Vec::from_iter(
                (0..message.text_body_count()).filter_map(|index| message.body_text(index)),
            )
            .join("\n");
            let pages = message
                .html_bodies()
                .filter(|part| part.is_text_html())
                .filter_map(MessagePart::text_contents);
            let from_html = String::from_iter(pages.map(html_to_text));
            // Some programs give only a notice as the plain alternative.
            let is_notice = plain.split_whitespace().count() < MIN_PLAIN_WORDS
                && !plain.split_whitespace().eq(from_html.split_whitespace());
            for text in [plain.as_str(), if is_notice { &from_html } else { "" }] {
                writer.push(text);
                writer.end_line();
            }
            message
                .attachments()
                .for_each(|attachment| with_content(attachment, |part| writer.push_part(part)));
        }
        writer.is_full
    };
    let (content, is_mailbox) = open(input)?;
    if !is_mailbox {
        push(&read_up_to(content, u64::MAX)?);
        return Ok(());
    }
    for message in MessageIterator::new(content) {
        if push(message?.contents()) {
            break;
        }
    }
    Ok(())
}

fn describe(bytes: &[u8], limits: &Limits, node: &mut Node<'_, '_>) -> Result<()> {
    let bytes = with_header_in_utf8(bytes.trim_ascii_start());
    let message = MessageParser::new()
        .parse(&bytes)
        .filter(|message| {
            message
                .headers()
                .iter()
                .any(|header| !matches!(header.name, HeaderName::Other(_)))
        })
        .ok_or_else(|| Error::Malformed("not a mail message: it has no header".into()))?;
    node.add_type(schema::EMAIL_MESSAGE);
    node.add_text(dc::TITLE, message.subject());
    node.add_date(schema::DATE_CREATED, message.header_raw(HeaderName::Date));
    node.add_text(
        dc::SUBJECT,
        message.keywords().as_text_list().unwrap_or_default(),
    );
    node.add_text(valise::MESSAGE_ID, message.message_id());
    node.add_text(
        valise::IN_REPLY_TO,
        message.in_reply_to().as_text_list().unwrap_or_default(),
    );

    let authors = message.from().into_iter().flat_map(Address::iter);
    node.add_text(
        dc::CREATOR,
        authors.filter_map(|author| author.name().or(author.address())),
    );
    add_people(node, schema::SENDER, "from", message.from().into_iter());
    add_people(node, schema::TO_RECIPIENT, "to", message.all_to());
    add_people(node, schema::CC_RECIPIENT, "cc", message.all_cc());
    add_people(node, schema::BCC_RECIPIENT, "bcc", message.all_bcc());

    if message.parts.iter().any(|part| part.is_encoding_problem) {
        node.warn("a part of a message is truncated or badly encoded");
    }
    for (index, part) in message.attachments().enumerate() {
        let mut attachment = node.child(schema::MESSAGE_ATTACHMENT, "attachment", index + 1);
        attachment.add_text(schema::NAME, part.attachment_name());
        let declared =
            declared_type(part).filter(|declared| declared != "application/octet-stream");
        attachment.add_text(schema::ENCODING_FORMAT, declared);
        with_content(part, |part| attachment.describe_content(part, limits));
        attachment.add(schema::CONTENT_SIZE, [Literal::from(part.len() as u64)]);
    }
    Ok(())
}

fn declared_type(part: &MessagePart<'_>) -> Option<String> {
    let declared = part.content_type()?;
    Some(format!("{}/{}", declared.ctype(), declared.subtype()?))
}

fn with_content(attachment: &MessagePart<'_>, read: impl FnOnce(Part<'_>)) {
    // The parser has turned text into UTF-8, whatever charset the text itself still names.
    let mark = if attachment.is_text() && !attachment.contents().starts_with("\u{feff}".as_bytes())
    {
        "\u{feff}"
    } else {
        ""
    };
    read(Part {
        name: attachment.attachment_name().unwrap_or("an attachment"),
        declared_type: declared_type(attachment).as_deref(),
        content: &mut mark.as_bytes().chain(attachment.contents()),
    });
}

/// Old programs wrote headers in the local encoding, without saying which.
fn with_header_in_utf8(bytes: &[u8]) -> Vec<u8> {
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let length = lines
        .take_while(|line| !line.trim_ascii().is_empty())
        .map(<[u8]>::len)
        .sum();
    let (header, body) = bytes.split_at(length);
    [encoding::decode(header, None).text.as_bytes(), body].concat()
}

fn add_people<'m>(
    node: &mut Node<'_, '_>,
    link: NamedNodeRef<'_>,
    kind: &str,
    lists: impl Iterator<Item = &'m Address<'m>>,
) {
    for mailbox in lists.flat_map(|list| list.iter()) {
        add_person(node, link, kind, mailbox.name(), mailbox.address());
    }
}

pub(super) fn add_person(
    node: &mut Node<'_, '_>,
    link: NamedNodeRef<'_>,
    kind: &str,
    name: Option<&str>,
    written: Option<&str>,
) {
    let address = written.and_then(value::mailto);
    let key = address
        .as_ref()
        .map(|iri| iri.as_str().trim_start_matches("mailto:"));
    let name = name.or(written.filter(|_| address.is_none()));
    if let Some(key) = key.or(name) {
        let mut person = node.child(link, kind, key);
        person.add_text(vcard::FN, name);
        person.add(vcard::HAS_EMAIL, address);
    }
}
