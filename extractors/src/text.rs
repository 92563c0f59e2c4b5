//! Small helpers for text that several formats use.

use std::borrow::Cow;

use crate::encoding::{self, UTF_8};

/// Decodes what comes before the first NUL.
pub(crate) fn decode_terminated(bytes: &[u8]) -> String {
    let string = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    encoding::decode(string, None).text.into_owned()
}

/// Decodes the first bytes of a file, well enough to look for a signature in them.
pub(crate) fn head_as_text(head: &[u8]) -> Cow<'_, str> {
    encoding::decode(head, UTF_8).text
}

/// Converts HTML to plain text. Text that is already plain stays unchanged, even if it has a `<`.
pub(crate) fn strip_html(text: &str) -> String {
    let has_tags = ["</", "/>", "<br", "<p>", "<img "]
        .iter()
        .any(|tag| text.contains(tag));
    let has_entities = ["&#", "&amp;", "&nbsp;", "&quot;"]
        .iter()
        .any(|entity| text.contains(entity));
    if has_tags || (has_entities && !text.contains('<')) {
        mail_parser::decoders::html::html_to_text(text)
    } else {
        text.to_owned()
    }
}
