//! Parses WebDAV's XML requests and writes its XML responses.

use std::io;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use quick_xml::events::{BytesDecl, BytesEnd, BytesStart, BytesText, Event};
use roxmltree::{Document, NS_XML_URI, Node};
use valise_drive::PropertyName;
use valise_extractors::encoding::{UTF_8, decode};
use valise_extractors::xml_encoding;

use crate::exchange::{self, HttpError, HttpResponse, RequestBody, Result};

pub const DAV: &str = "DAV:";
const MEDIA_TYPE: &str = "application/xml; charset=utf-8";
const REQUEST_MIB: usize = 1;
const MAX_DEPTH: usize = 64;

/// Reads and decodes a request's body, which may be empty.
pub async fn read(body: &mut RequestBody) -> Result<String> {
    let bytes = body.read(REQUEST_MIB, "an XML request").await?;
    let decoded = decode(&bytes, xml_encoding(&bytes).or(UTF_8));
    match decoded.has_errors {
        true => Err(HttpError::bad_request(format!(
            "the XML is not valid {}",
            decoded.encoding
        ))),
        false => Ok(decoded.text.into_owned()),
    }
}

/// Parses a request whose root element must be `root` in the `DAV:` namespace.
pub fn parse<'a>(text: &'a str, root: &str) -> Result<Document<'a>> {
    let document = Document::parse(text)
        .map_err(|error| HttpError::bad_request(format!("bad XML: {error}")))?;
    if document
        .descendants()
        .any(|node| node.is_element() && node.ancestors().nth(MAX_DEPTH + 1).is_some())
    {
        return Err(HttpError::bad_request(format!(
            "an XML request is limited to {MAX_DEPTH} levels"
        )));
    }
    // The parser accepts a prefix with an empty namespace, but a property stored with one would
    // break every listing.
    let unbinds = |node: Node<'_, '_>| {
        node.namespaces()
            .any(|namespace| namespace.name().is_some() && namespace.uri().is_empty())
    };
    if document.descendants().any(unbinds) {
        return Err(HttpError::bad_request(
            "bad XML: a prefix is declared with an empty namespace",
        ));
    }
    if !document.root_element().has_tag_name((DAV, root)) {
        return Err(HttpError::bad_request(format!(
            "expected a {root} element in the DAV: namespace"
        )));
    }
    Ok(document)
}

/// Returns whether the text is XML with another root element. Malformed XML is left for [`parse`]
/// to reject.
pub fn has_other_root(text: &str, root: &str) -> bool {
    Document::parse(text).is_ok_and(|document| !document.root_element().has_tag_name((DAV, root)))
}

/// Returns the first child with this name in the `DAV:` namespace.
pub fn child<'a, 'input>(node: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    node.children()
        .find(|child| child.has_tag_name((DAV, name)))
}

pub fn elements<'a, 'input>(node: Node<'a, 'input>) -> impl Iterator<Item = Node<'a, 'input>> {
    node.children().filter(Node::is_element)
}

pub fn name_of(element: Node<'_, '_>) -> PropertyName {
    let name = element.tag_name();
    PropertyName {
        namespace: name.namespace().unwrap_or_default().to_owned(),
        name: name.name().to_owned(),
    }
}

pub fn text_of(element: Node<'_, '_>) -> String {
    element
        .descendants()
        .filter(Node::is_text)
        .filter_map(|node| node.text())
        .collect()
}

/// Returns an element exactly as it was sent, plus the namespaces and language that it inherited.
pub fn standalone(element: Node<'_, '_>) -> Result<String> {
    let source = &element.document().input_text()[element.range()];
    let mut reader = quick_xml::Reader::from_str(source);
    let (mut start, is_empty) = match reader.read_event() {
        Ok(Event::Start(start)) => (start, false),
        Ok(Event::Empty(start)) => (start, true),
        _ => return Err(HttpError::bad_request("bad XML")),
    };
    let own = start
        .attributes()
        .flatten()
        .map(|attribute| attribute.key.into_inner().to_owned());
    let own: std::collections::HashSet<_> = own.collect();
    let namespaces = element.namespaces().map(|namespace| {
        (
            namespace
                .name()
                .map_or("xmlns".to_owned(), |prefix| format!("xmlns:{prefix}")),
            namespace.uri(),
        )
    });
    let language = language_of(element).map(|language| ("xml:lang".to_owned(), language));
    for (name, value) in namespaces
        .chain(language)
        .filter(|(name, _)| !own.contains(name))
    {
        start.push_attribute((name.as_str(), value));
    }
    let mut xml = Xml::fragment();
    xml.event(if is_empty {
        Event::Empty(start)
    } else {
        Event::Start(start)
    });
    xml.raw(&source[reader.buffer_position() as usize..]);
    Ok(xml.into_string())
}

fn language_of<'a>(element: Node<'a, '_>) -> Option<&'a str> {
    element
        .ancestors()
        .find_map(|node| node.attribute((NS_XML_URI, "lang")))
}

/// An XML writer for responses. The prefix `D` is bound to `DAV:`, and there is no default
/// namespace.
pub struct Xml(quick_xml::Writer<Vec<u8>>);

impl Xml {
    pub fn fragment() -> Self {
        Self(quick_xml::Writer::new(Vec::new()))
    }

    /// Builds a complete response whose root element is `root`.
    pub fn response(status: StatusCode, root: &str, write: impl FnOnce(&mut Self)) -> HttpResponse {
        let mut xml = Self::fragment();
        xml.event(Event::Decl(BytesDecl::new("1.0", Some("utf-8"), None)));
        xml.enclose(
            BytesStart::new(format!("D:{root}")).with_attributes([("xmlns:D", DAV)]),
            write,
        );
        exchange::content(status, MEDIA_TYPE, xml.0.into_inner())
    }

    /// Builds a multistatus that is sent as its parts are made. An error cuts the transfer short.
    pub fn streamed_multistatus(
        parts: impl Stream<Item = Result<Self>> + Send + 'static,
    ) -> HttpResponse {
        let text = |text: &'static str| stream::iter([Ok(text.into())]);
        let parts = parts
            .map_ok(|part| part.0.into_inner().into())
            .map_err(|error| io::Error::other(error.to_string()));
        let body = text(r#"<?xml version="1.0" encoding="utf-8"?><D:multistatus xmlns:D="DAV:">"#)
            .chain(parts)
            .chain(text("</D:multistatus>"));
        exchange::content(StatusCode::MULTI_STATUS, MEDIA_TYPE, "")
            .map(|_| exchange::streamed(body))
    }

    /// Builds an error response that names the failed precondition.
    pub fn failed_condition(status: StatusCode, condition: &str) -> HttpResponse {
        Self::response(status, "error", |xml| xml.dav_empty(condition))
    }

    pub fn append(&mut self, other: Self) {
        self.0.get_mut().extend(other.0.into_inner());
    }

    fn into_string(self) -> String {
        String::from_utf8(self.0.into_inner()).expect("only text was written")
    }

    pub fn is_empty(&self) -> bool {
        self.0.get_ref().is_empty()
    }

    /// Writes an element in the `DAV:` namespace.
    pub fn dav(&mut self, name: &str, write: impl FnOnce(&mut Self)) {
        self.enclose(BytesStart::new(format!("D:{name}")), write);
    }

    pub fn dav_text(&mut self, name: &str, text: &str) {
        self.dav(name, |xml| xml.text(text));
    }

    pub fn dav_empty(&mut self, name: &str) {
        self.event(Event::Empty(BytesStart::new(format!("D:{name}"))));
    }

    pub fn element(&mut self, namespace: &str, name: &str, write: impl FnOnce(&mut Self)) {
        self.enclose(start(namespace, name), write);
    }

    /// Writes a property's name as an empty element.
    pub fn name(&mut self, name: &PropertyName) {
        self.event(Event::Empty(start(&name.namespace, &name.name)));
    }

    pub fn text(&mut self, text: &str) {
        // Extracted metadata may contain characters that XML does not allow.
        let illegal =
            |c: char| (c < ' ' && !"\t\n\r".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
        let text = text.replace(illegal, "\u{fffd}");
        // Quotes are left unescaped, because some clients compare entity tags literally.
        self.event(Event::Text(BytesText::from_escaped(
            quick_xml::escape::partial_escape(text),
        )));
    }

    /// Writes text that must already be well-formed XML.
    pub fn raw(&mut self, xml: &str) {
        self.0.get_mut().extend_from_slice(xml.as_bytes());
    }

    pub fn status(&mut self, status: StatusCode) {
        self.dav_text("status", &format!("HTTP/1.1 {status}"));
    }

    /// Writes a group of properties that share a status.
    pub fn propstat(&mut self, status: StatusCode, properties: Self, cause: Option<&str>) {
        self.dav("propstat", |xml| {
            xml.dav("prop", |xml| xml.append(properties));
            xml.status(status);
            if let Some(cause) = cause {
                xml.dav_text("responsedescription", cause);
            }
        });
    }

    fn enclose(&mut self, start: BytesStart<'_>, write: impl FnOnce(&mut Self)) {
        let end = BytesEnd::new(start.name().into_inner().to_owned());
        self.event(Event::Start(start));
        write(self);
        self.event(Event::End(end));
    }

    fn event(&mut self, event: Event<'_>) {
        let written: io::Result<()> = self.0.write_event(event);
        written.expect("writing to memory does not fail");
    }
}

fn start(namespace: &str, name: &str) -> BytesStart<'static> {
    match namespace {
        DAV => BytesStart::new(format!("D:{name}")),
        NS_XML_URI => BytesStart::new(format!("xml:{name}")),
        "" => BytesStart::new(name.to_owned()),
        _ => BytesStart::new(format!("p:{name}")).with_attributes([("xmlns:p", namespace)]),
    }
}
