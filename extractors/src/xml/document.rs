//! Parses whole XML files, and tolerates the errors that templates and editors often leave.

use std::collections::{BTreeSet, HashSet};

use quick_xml::events::Event;

use super::{DECLARATION_SIZE, Element};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::{Limits, encoding, text, value};

impl Element {
    /// Reads a file's root element. Damage is reported, and what came before it is kept.
    ///
    /// If `kept` names any children of the root, the others are left out.
    pub fn document(
        input: &mut Input<'_>,
        kept: &[&str],
        limits: &Limits,
        facts: &mut Facts<'_>,
    ) -> Result<Self> {
        let bytes = read_all(input)?;
        let decoded = encoding::decode(&bytes, xml_encoding(&bytes));
        if decoded.has_errors {
            facts.warn(format_args!(
                "some bytes are not valid {}",
                decoded.encoding
            ));
        }
        let cleaned = value::clean(&decoded.text);
        let root = first_element(&cleaned)
            .ok_or_else(|| Error::Malformed("not an XML document".into()))?;
        // The declaration names an encoding that the text is no longer in.
        let body =
            declaration(&cleaned).map_or(&*cleaned, |declared| &cleaned[declared.len() + 2..]);
        let limit = limits.expanded_size(bytes.len() as u64);
        let mut open = Vec::new();
        let error = match Self::read(
            declare_prefixes(escape_ampersands(body)).as_bytes(),
            &root,
            None,
            limit,
            kept,
            &mut open,
        ) {
            Ok(root) => {
                return root.ok_or_else(|| Error::Malformed("the file is truncated".into()));
            }
            Err(error @ Error::Malformed(_)) if !open.is_empty() => error,
            Err(error) => return Err(error),
        };
        facts.warn(error);
        let mut tree = open.remove(open.len() - 1);
        if tree.children.is_empty() {
            tree.text.clear(); // The text may be truncated, so it cannot be trusted.
        }
        while let Some(mut parent) = open.pop() {
            parent.children.push(tree);
            tree = parent;
        }
        Ok(tree)
    }
}

/// The local name of the root element, if a file that begins with `head` is XML.
pub(crate) fn root_name(head: &[u8]) -> Option<String> {
    first_element(&text::head_as_text(head))
}

/// The encoding that an XML document declares, as a label to [decode](crate::encoding::decode) it
/// with. Only the first 256 bytes are needed.
pub fn xml_encoding(start: &[u8]) -> Option<&'static str> {
    let start = text::head_as_text(&start[..start.len().min(DECLARATION_SIZE)]);
    let (_, rest) = declaration(start.trim_start())?.split_once("encoding")?;
    encoding::embedded_label(rest.split(['"', '\'']).nth(1)?)
}

fn declaration(document: &str) -> Option<&str> {
    let is_declared = document
        .strip_prefix("<?xml")?
        .starts_with(char::is_whitespace);
    Some(document.split_once("?>")?.0).filter(|_| is_declared)
}

fn first_element(document: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(document);
    loop {
        match reader.read_event().ok()? {
            Event::Start(root) | Event::Empty(root) => {
                return Some(root.local_name().into_inner().to_owned());
            }
            Event::Text(text) if !text.trim().is_empty() => return None,
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// Escapes bare ampersands, and spells out the entities of HTML, which XML does not know.
fn escape_ampersands(document: &str) -> String {
    let declared: HashSet<_> = document
        .split("<!ENTITY")
        .skip(1)
        .filter_map(|rest| rest.split_whitespace().next())
        .chain(["amp", "apos", "gt", "lt", "quot"])
        .collect();
    let mut repaired = String::with_capacity(document.len());
    for (index, stretch) in document.split("<![CDATA[").enumerate() {
        let mut markup = stretch;
        if index > 0 {
            let end = stretch.find("]]>").unwrap_or(stretch.len());
            repaired.extend(["<![CDATA[", &stretch[..end]]);
            markup = &stretch[end..];
        }
        let mut pieces = markup.split('&');
        repaired.extend(pieces.next());
        for piece in pieces {
            match piece.split_once(';') {
                Some((name, _)) if name.starts_with('#') || declared.contains(name) => {
                    repaired.extend(["&", piece])
                }
                Some((name, rest)) if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                    let meant = mail_parser::decoders::html::html_to_text(&format!("&{name};"));
                    repaired.extend([&quick_xml::escape::escape(meant.as_str()), rest]);
                }
                _ => repaired.extend(["&amp;", piece]),
            }
        }
    }
    repaired
}

/// Declares, on the root, the prefixes that are used and never declared there.
fn declare_prefixes(mut document: String) -> String {
    let mut reader = quick_xml::Reader::from_str(&document);
    let mut root_end = None;
    let mut declared = HashSet::from(["xml", "xmlns"].map(str::to_owned));
    let mut used = BTreeSet::new();
    loop {
        let element = match reader.read_event() {
            Ok(Event::Start(element)) => element,
            Ok(Event::Empty(element)) if root_end.is_some() => element,
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => continue,
        };
        let attributes = element
            .attributes()
            .map_while(|attribute| Some(attribute.ok()?.key));
        for name in attributes.chain([element.name()]) {
            match name.into_inner().split_once(':') {
                Some(("xmlns", prefix)) if root_end.is_none() => declared.insert(prefix.to_owned()),
                Some((prefix, _)) => used.insert(prefix.to_owned()),
                None => continue,
            };
        }
        root_end.get_or_insert(reader.buffer_position() as usize - 1);
    }
    let missing: String = used
        .iter()
        .filter(|prefix| !declared.contains(*prefix))
        .map(|prefix| format!(" xmlns:{prefix}='urn:undeclared:{prefix}'"))
        .collect();
    document.insert_str(root_end.unwrap_or(0), &missing);
    document
}
