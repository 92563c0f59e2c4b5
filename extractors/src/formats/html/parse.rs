//! Parses HTML as a browser does, but limits the depth and size of the tree.

use std::cell::Cell;
use std::mem;

use ego_tree::NodeId;
use ego_tree::iter::Edge;
use html5ever::TokenizerResult;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts, TreeSink};
use scraper::{Html, HtmlTreeSink};

use super::page::ElementExt;
use super::{XHTML, is_declared_xml};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::{encoding, xml};

/// Depth is limited because the readers are recursive and parsing time is quadratic in it.
pub(super) const MAX_DEPTH: usize = 256;
/// The tree may have one node for each byte of the page, plus this many.
const SPARE_NODES: usize = 1000;

const VOID_ELEMENTS: &[&str] = &[
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source",
    "track", "wbr",
];
/// These elements contain only text. An unclosed one takes in the rest of the page.
const RAW_TEXT_ELEMENTS: &[&str] = &["iframe", "script", "style", "textarea", "title"];

pub(crate) fn document(bytes: &[u8], facts: &mut Facts<'_>) -> Result<Html> {
    let is_xhtml = facts.media_type() == XHTML;
    let charset = facts.declared_charset();
    let mut decoded = encoding::decode(bytes, charset.or_else(|| xml::xml_encoding(bytes)));
    if decoded.text.matches('\0').count() > 1 + decoded.text.len() / 10 {
        return Err(Error::Malformed(
            "it is full of NUL characters, so it is not HTML, or is UTF-16 without a byte order mark".into(),
        ));
    }
    let (mut tree, mut damage) = build(&decoded.text, is_xhtml);
    // A `<meta>` is found only by parsing, so the page may have to be parsed again.
    if charset.is_none()
        && let Some(label) = meta_charset(&tree)
    {
        let first = mem::replace(&mut decoded, encoding::decode(bytes, Some(label)));
        if decoded.text != first.text {
            (tree, damage) = build(&decoded.text, is_xhtml);
        }
    }
    if decoded.has_errors {
        facts.warn(format_args!(
            "some bytes are not valid {}",
            decoded.encoding
        ));
    }
    for warning in damage {
        facts.warn(warning);
    }
    Ok(tree)
}

fn meta_charset(tree: &Html) -> Option<&'static str> {
    let elements = tree.root_element().descendent_elements();
    let label = elements
        .filter(|element| element.tag() == "meta")
        .find_map(|meta| {
            if let Some(label) = meta.get("charset") {
                return Some(label.to_owned());
            }
            meta.get("http-equiv")?;
            let content = meta.get("content")?.to_ascii_lowercase();
            let label = content.split_once("charset")?.1.split(';').next()?;
            Some(label.trim_matches([' ', '=', '"', '\'']).to_owned())
        });
    encoding::embedded_label(&label?)
}

/// Parses the text, and returns the tree with any warnings.
fn build(text: &str, is_xhtml: bool) -> (Html, Vec<String>) {
    let options = TreeBuilderOpts {
        scripting_enabled: false,
        ..TreeBuilderOpts::default()
    };
    let limiter = LimitingSink {
        builder: TreeBuilder::new(HtmlTreeSink::new(Html::new_document()), options),
        is_xml: is_xhtml || is_declared_xml(text),
        max_nodes: text.len() + SPARE_NODES,
        is_too_deep: Cell::new(false),
        open_text: Cell::new(None),
    };
    let tokenizer = Tokenizer::new(limiter, TokenizerOpts::default());
    let queue = BufferQueue::default();
    queue.push_back(text.into());
    while !matches!(tokenizer.feed(&queue), TokenizerResult::Done) {}
    tokenizer.end();

    let limiter = tokenizer.sink;
    let mut damage = Vec::new();
    if limiter.is_full() {
        damage.push("too many unclosed tags, so the rest of the page was skipped".to_owned());
    } else if let Some(tag) = limiter.open_text.take() {
        damage.push(format!("<{}> is never closed", &*tag.name));
    }
    let mut tree = limiter.builder.sink.finish();
    if prune(&mut tree) || limiter.is_too_deep.get() {
        damage.push(format!("HTML nests deeper than {MAX_DEPTH} levels"));
    }
    (tree, damage)
}

/// Removes `<template>` elements and nodes beyond the depth limit. Returns whether the limit was
/// exceeded.
fn prune(document: &mut Html) -> bool {
    let (mut unwanted, mut depth, mut is_too_deep) = (Vec::new(), 0, false);
    for edge in document.tree.root().traverse() {
        let Edge::Open(node) = edge else {
            depth -= 1;
            continue;
        };
        depth += 1;
        is_too_deep |= depth > MAX_DEPTH;
        let element = node.value().as_element();
        if depth == MAX_DEPTH + 1 || element.is_some_and(|element| element.name() == "template") {
            unwanted.push(node.id());
        }
    }
    for id in unwanted {
        if let Some(mut node) = document.tree.get_mut(id) {
            node.detach();
        }
    }
    is_too_deep
}

/// Wraps the tree builder to enforce the limits and to support XML's self-closing tags.
struct LimitingSink {
    builder: TreeBuilder<NodeId, HtmlTreeSink>,
    is_xml: bool,
    max_nodes: usize,
    is_too_deep: Cell<bool>,
    open_text: Cell<Option<Tag>>,
}

impl LimitingSink {
    /// The parser copies unclosed formatting tags into every later paragraph, so a tree can outgrow
    /// its page.
    fn is_full(&self) -> bool {
        self.builder.sink.0.borrow().tree.values().len() > self.max_nodes
    }

    fn open_elements(&self) -> usize {
        struct Counter(Cell<usize>);

        impl Tracer for Counter {
            type Handle = NodeId;

            fn trace_handle(&self, _: &NodeId) {
                self.0.set(self.0.get() + 1);
            }
        }

        let counter = Counter(Cell::new(0));
        self.builder.trace_handles(&counter);
        counter.0.get()
    }

    fn start(&self, mut tag: Tag, line: u64) -> TokenSinkResult<NodeId> {
        let (is_void, is_raw) = (
            VOID_ELEMENTS.contains(&&*tag.name),
            RAW_TEXT_ELEMENTS.contains(&&*tag.name),
        );
        if !is_void && !is_raw && self.open_elements() >= MAX_DEPTH {
            self.is_too_deep.set(true);
            return TokenSinkResult::Continue;
        }
        let is_empty = tag.self_closing && !is_void && (self.is_xml || is_raw);
        tag.self_closing &= !is_empty;
        let end = (is_empty || is_raw).then(|| Tag {
            kind: TagKind::EndTag,
            attrs: Vec::new(),
            ..tag.clone()
        });
        let result = self.builder.process_token(Token::TagToken(tag), line);
        match end {
            Some(end) if is_empty => return self.builder.process_token(Token::TagToken(end), line),
            _ if matches!(result, TokenSinkResult::RawData(_)) => self.open_text.set(end),
            _ => {}
        }
        result
    }
}

impl TokenSink for LimitingSink {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        match token {
            _ if self.is_full() => TokenSinkResult::Continue,
            Token::TagToken(tag) if tag.kind == TagKind::StartTag => self.start(tag, line),
            Token::TagToken(_) => {
                self.open_text.set(None);
                self.builder.process_token(token, line)
            }
            _ => self.builder.process_token(token, line),
        }
    }

    fn end(&self) {
        self.builder.end();
    }

    /// The tokenizer asks this to decide whether `<![CDATA[` begins text.
    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.is_xml
            || self
                .builder
                .adjusted_current_node_present_but_not_in_html_namespace()
    }
}
