//! Extracts the metadata of HTML and XHTML pages, and the structured data embedded in them.

mod body;
mod embedded;
mod erdf;
mod head;
mod json_ld;
pub(crate) mod links;
mod microdata;
mod microformats;
mod page;
mod parse;
mod rdfa;
mod reserved;
#[cfg(test)]
mod suite;

pub(super) use self::body::push_page;
pub(crate) use self::parse::document;

use self::page::Page;
use super::{Descriptor, Extractor};
use crate::body::BodyReader;
use crate::error::Result;
use crate::facts::Facts;
use crate::input::{Input, read_all};
use crate::{Limits, text};

const HTML: &str = "text/html";
const XHTML: &str = "application/xhtml+xml";

type Reader = fn(&Page<'_>, &mut Facts<'_>);

const READERS: &[(&str, Reader)] = &[
    ("the metadata", head::describe),
    ("JSON-LD", json_ld::describe),
    ("RDFa", rdfa::describe),
    ("microdata", microdata::describe),
    ("eRDF", erdf::describe),
    ("microformats", microformats::describe),
];

pub(super) struct WebPage;

impl Extractor for WebPage {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "html",
            version: 2,
            media_types: &[HTML, XHTML],
        }
    }

    fn detect_signature(&self, head: &[u8], named: Option<&'static str>) -> Option<&'static str> {
        let start = text::head_as_text(head);
        if !opens_with(&start, &["!doctype html", "html"]) {
            return None;
        }
        match named {
            Some(HTML | XHTML) => named,
            Some(other) if other.ends_with("markdown") => None,
            _ if is_declared_xml(&start) => Some(XHTML),
            _ => Some(HTML),
        }
    }

    fn guess_from_text(&self, start: &str) -> Option<&'static str> {
        opens_with(start, &["head", "body", "meta", "title"]).then_some(HTML)
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(|input, writer| push_page(&read_all(input)?, writer))
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let bytes = read_all(input)?;
        let document = parse::document(&bytes, facts)?;
        let page = Page::new(&document, facts.iri().as_ref(), bytes.len());
        for (name, describe) in READERS {
            page.reset_budget();
            describe(&page, facts);
            if page.is_over_budget() {
                facts.warn(format_args!(
                    "reading {name} stopped at the limit of {} bytes of repeated content",
                    page.budget
                ));
            }
        }
        Ok(())
    }
}

fn is_declared_xml(text: &str) -> bool {
    text.trim_start().starts_with("<?xml")
}

/// Whether the first tag, after any comments and processing instructions, is one of `tags`.
fn opens_with(text: &str, tags: &[&str]) -> bool {
    let mut rest = text.trim_start();
    while let Some((_, after)) = [("<!--", "-->"), ("<?", ">")]
        .iter()
        .find_map(|(open, close)| rest.strip_prefix(open)?.split_once(close))
    {
        rest = after.trim_start();
    }
    let Some(tag) = rest
        .strip_prefix('<')
        .and_then(|inside| inside.split('>').next())
    else {
        return false;
    };
    let tag = tag.to_ascii_lowercase();
    tags.iter().any(|wanted| {
        let mut words = tag.split_ascii_whitespace();
        wanted.split(' ').all(|word| words.next() == Some(word))
    })
}
