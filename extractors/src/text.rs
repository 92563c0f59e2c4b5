//! Bytes to text, where a file does not say its encoding or cannot be trusted to.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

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
