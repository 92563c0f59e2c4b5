//! A term within an expression. One that was not computed keeps its spelling and its datatype.

use std::borrow::Cow;

use oxrdf::NamedNodeRef;
use oxrdf::vocab::{rdf, xsd};
use valise_rdf::terms::TermView;
use valise_store::quads::TermId;
use valise_store::quads::ids::Inline;

use super::number::{self, Number};
use super::temporal::Temporal;

pub const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
pub type Text<'a> = Cow<'a, str>;

#[derive(Clone)]
pub enum Value<'a> {
    Iri(Text<'a>),
    Blank(Text<'a>),
    String(Text<'a>),
    /// A text and its tag: a language, perhaps followed by `--` and a direction.
    Tagged(Text<'a>, Text<'a>),
    /// A lexical form and a datatype other than `xsd:string`.
    Typed(Text<'a>, Text<'a>),
    Inline(Inline),
    /// A computed number, which is written in its canonical form.
    Number(Number),
    Triple(Box<[Value<'a>; 3]>),
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Inline(Inline::Boolean(value))
    }
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Number(value.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        Some(match TermView::of(bytes)? {
            TermView::Iri(text) => Self::Iri(text.into()),
            TermView::Blank(text) => Self::Blank(text.into()),
            TermView::String(text) => Self::String(text.into()),
            TermView::Tagged { text, tag } => Self::Tagged(text.into(), tag.into()),
            TermView::Typed { text, datatype } => Self::Typed(text.into(), datatype.into()),
            TermView::Triple(parts) => return Self::decode_triple(parts),
        })
    }

    fn decode_triple(parts: [&'a [u8]; 3]) -> Option<Self> {
        let [subject, predicate, object] = parts.map(Self::decode);
        Some(Self::Triple(Box::new([subject?, predicate?, object?])))
    }

    pub fn typed(text: impl Into<Text<'a>>, datatype: NamedNodeRef<'static>) -> Self {
        Self::Typed(text.into(), datatype.as_str().into())
    }

    /// Returns a string with this tag, or a plain one.
    #[inline]
    pub fn text(text: impl Into<Text<'a>>, tag: Option<Text<'a>>) -> Self {
        match tag {
            Some(tag) => Self::Tagged(text.into(), tag),
            None => Self::String(text.into()),
        }
    }

    pub fn encode(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Iri(text) => TermView::Iri(text).encode(bytes),
            Self::Blank(text) => TermView::Blank(text).encode(bytes),
            Self::String(text) => TermView::String(text).encode(bytes),
            Self::Tagged(text, tag) => TermView::Tagged { text, tag }.encode(bytes),
            Self::Triple(parts) => {
                let parts = parts.each_ref().map(Self::encoded);
                TermView::Triple(parts.each_ref().map(Vec::as_slice)).encode(bytes)
            }
            Self::Typed(..) | Self::Inline(_) | Self::Number(_) => {
                let text = &self.borrowed().into_lexical_form().unwrap_or_default();
                TermView::Typed {
                    text,
                    datatype: self.datatype().unwrap_or_default(),
                }
                .encode(bytes)
            }
        }
    }

    pub fn encoded(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    /// Returns the inline id of a value that plainly has one.
    #[inline]
    pub fn inline_id(&self) -> Option<TermId> {
        match self {
            Self::Inline(inline) => inline.id(),
            Self::Number(number) => number.inline()?.id(),
            _ => None,
        }
    }

    #[inline]
    pub fn borrowed(&self) -> Value<'_> {
        self.map_texts(&mut |text| text.into())
    }

    pub fn to_static(&self) -> Value<'static> {
        self.map_texts(&mut |text| text.to_owned().into())
    }

    #[inline]
    fn map_texts<'s, 'b>(&'s self, map: &mut impl FnMut(&'s str) -> Text<'b>) -> Value<'b> {
        match self {
            Self::Iri(text) => Value::Iri(map(text)),
            Self::Blank(text) => Value::Blank(map(text)),
            Self::String(text) => Value::String(map(text)),
            Self::Tagged(text, tag) => Value::Tagged(map(text), map(tag)),
            Self::Typed(text, datatype) => Value::Typed(map(text), map(datatype)),
            Self::Inline(inline) => Value::Inline(*inline),
            Self::Number(number) => Value::Number(number.clone()),
            Self::Triple(parts) => {
                Value::Triple(Box::new(parts.each_ref().map(|part| part.map_texts(map))))
            }
        }
    }

    /// Returns what `STR` does.
    #[inline]
    pub fn into_lexical_form(self) -> Option<Text<'a>> {
        match self {
            Self::Iri(text) | Self::String(text) | Self::Tagged(text, _) | Self::Typed(text, _) => {
                Some(text)
            }
            Self::Inline(inline) => Some(inline.lexical_form().into()),
            Self::Number(number) => Some(number.to_string().into()),
            Self::Blank(_) | Self::Triple(_) => None,
        }
    }

    /// Returns the text and the tag of a string, with or without a language.
    #[inline]
    pub fn into_text(self) -> Option<(Text<'a>, Option<Text<'a>>)> {
        match self {
            Self::String(text) => Some((text, None)),
            Self::Tagged(text, tag) => Some((text, Some(tag))),
            _ => None,
        }
    }

    #[inline]
    pub fn into_string(self) -> Option<Text<'a>> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn datatype(&self) -> Option<&str> {
        let datatype = match self {
            Self::Typed(_, datatype) => return Some(datatype),
            Self::String(_) => xsd::STRING,
            Self::Tagged(_, tag) if tag.contains("--") => rdf::DIR_LANG_STRING,
            Self::Tagged(..) => rdf::LANG_STRING,
            Self::Inline(inline) => inline.datatype(),
            Self::Number(number) => number.datatype(),
            Self::Iri(_) | Self::Blank(_) | Self::Triple(_) => return None,
        };
        Some(datatype.as_str())
    }

    #[inline]
    pub fn is_literal(&self) -> bool {
        !matches!(self, Self::Iri(_) | Self::Blank(_) | Self::Triple(_))
    }

    #[inline]
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(number.clone()),
            Self::Inline(inline) => Number::of_inline(*inline),
            Self::Typed(text, datatype) => Number::parse(text, datatype.strip_prefix(XSD)?),
            _ => None,
        }
    }

    pub fn boolean(&self) -> Option<bool> {
        match self {
            Self::Inline(Inline::Boolean(value)) => Some(*value),
            Self::Typed(text, datatype) if datatype == xsd::BOOLEAN.as_str() => parse_boolean(text),
            _ => None,
        }
    }

    pub fn temporal(&self) -> Option<Temporal> {
        match self {
            Self::Inline(inline) => Temporal::of_inline(*inline),
            Self::Typed(text, datatype) => Temporal::parse(text, datatype.strip_prefix(XSD)?),
            _ => None,
        }
    }

    /// Returns the effective boolean value.
    #[inline]
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Inline(Inline::Boolean(value)) => Some(*value),
            Self::String(text) => Some(!text.is_empty()),
            _ => self
                .boolean()
                .or_else(|| Some(number::is_true(&self.number()?))),
        }
    }
}

pub fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// Returns a part of a text, without a copy if the text is borrowed.
#[inline]
pub fn slice(text: Text<'_>, range: std::ops::Range<usize>) -> Text<'_> {
    match text {
        Cow::Borrowed(text) => text[range].into(),
        Cow::Owned(mut text) => {
            text.truncate(range.end);
            text.drain(..range.start);
            text.into()
        }
    }
}
