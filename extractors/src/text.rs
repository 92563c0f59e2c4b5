//! Bytes to text, where a file does not say its encoding or cannot be trusted to.

use std::borrow::Cow;
use std::io::{self, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::input::{Input, read_up_to};

/// How much of a long text its encoding is told from.
pub(crate) const SAMPLE_SIZE: u64 = 256 * 1024;

/// Decodes by the byte order mark, or else by the likeliest encoding.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    likeliest_encoding(bytes).decode(bytes).0
}

/// Decodes what comes before the first NUL.
pub(crate) fn decode_terminated(bytes: &[u8]) -> String {
    decode(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

pub(crate) fn likeliest_encoding(bytes: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // A few words are little to go on. The hint settles doubt in favour of windows-1252.
    detector.guess(Some(b"fr"), Utf8Detection::Allow)
}

/// Like [`likeliest_encoding`], but UTF-8 may end inside a character or have a stray byte.
pub(crate) fn encoding_of_start(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes)
        .err()
        .and_then(|it| it.error_len())
        .is_none()
    {
        return UTF_8;
    }
    let (mut valid, mut invalid) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        valid += chunk.valid().chars().filter(|it| !it.is_ascii()).count();
        invalid += chunk.invalid().len();
    }
    if valid > 2 * invalid {
        UTF_8
    } else {
        likeliest_encoding(bytes)
    }
}

/// The whole file as a stream of UTF-8, in the encoding that `choose` tells from its start.
pub(crate) fn stream(
    input: &mut Input<'_>,
    choose: fn(&[u8]) -> &'static Encoding,
) -> io::Result<impl Read> {
    input.rewind()?;
    let encoding = choose(&read_up_to(&mut *input, SAMPLE_SIZE)?);
    input.rewind()?;
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding))
        .bom_override(true)
        .strip_bom(true)
        .build(input))
}

/// The first bytes of a file as text, good enough to look for a signature in.
pub(crate) fn peek(head: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(head).0
}

/// The words of a piece of HTML. Plain text, which may hold a `<` too, stays as it is.
pub(crate) fn without_markup(text: &str) -> String {
    let has_tags = ["</", "/>", "<br", "<p>", "<img "]
        .iter()
        .any(|it| text.contains(it));
    let has_entities = ["&#", "&amp;", "&nbsp;", "&quot;"]
        .iter()
        .any(|it| text.contains(it));
    if has_tags || (has_entities && !text.contains('<')) {
        mail_parser::decoders::html::html_to_text(text)
    } else {
        text.to_owned()
    }
}
