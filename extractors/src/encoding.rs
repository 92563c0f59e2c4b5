//! Turns bytes into text. The encoding is that of the byte order mark, else the declared one, else
//! the one that `chardetng` detects. Each format finds its own declaration and passes it as a label.

use std::borrow::Cow;
use std::io::{self, Chain, Cursor, Read};
use std::mem;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// The label to pass where anything but UTF-8 or a byte order mark is an error.
pub const UTF_8: Option<&str> = Some("UTF-8");

const MAX_BOM_BYTES: u64 = 3;
/// The detector sees the first block of a stream that is not ASCII, and the block after it.
const BLOCK_SIZE: u64 = 128 * 1024;

/// The result of [`decode`].
#[derive(Debug)]
pub struct Decoded<'a> {
    /// The text, without a byte order mark.
    pub text: Cow<'a, str>,
    /// The name of the encoding that was used, which is also a valid label.
    pub encoding: &'static str,
    /// Whether any bytes were invalid in that encoding, and were replaced by U+FFFD.
    pub has_errors: bool,
}

/// Decodes bytes by their byte order mark, else by `label`, else by detection.
///
/// A label that the WHATWG Encoding Standard does not list is ignored.
///
/// ```
/// use valise_extractors::encoding::decode;
///
/// assert_eq!(decode(b"\xA4 5", Some("ISO-8859-15")).text, "€ 5");
/// assert_eq!(decode(b"Gr\xFC\xDFe aus K\xF6ln", None).text, "Grüße aus Köln");
/// ```
pub fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Decoded<'a> {
    let encoding = declared(bytes, label).unwrap_or_else(|| detect(bytes, true));
    let (text, has_errors) = encoding.decode_with_bom_removal(bytes);
    Decoded {
        text,
        encoding: encoding.name(),
        has_errors,
    }
}

/// Like [`decode`], but for a stream of any length, which it gives as UTF-8.
///
/// If the encoding is UTF-8, invalid bytes pass through unchanged, so that a parser can report
/// their position. In any other encoding they become U+FFFD.
///
/// # Errors
///
/// When reading the first bytes fails.
pub fn decode_stream<R: Read>(mut bytes: R, label: Option<&str>) -> io::Result<TextReader<R>> {
    let mut start = Vec::new();
    bytes.by_ref().take(MAX_BOM_BYTES).read_to_end(&mut start)?;
    let encoding = declared(&start, label);
    if let Some((_, length)) = Encoding::for_bom(&start) {
        start.drain(..length);
    }
    let mut reader = TextReader {
        ascii: Cursor::default(),
        sample: start,
        source: Some(bytes),
        decoder: None,
        lines_before_sample: 0,
        guess: None,
    };
    if let Some(encoding) = encoding {
        reader.start_decoding(encoding);
    }
    Ok(reader)
}

/// The reader that [`decode_stream`] returns.
///
/// Detection waits for the first byte that is not ASCII, however late that comes.
pub struct TextReader<R> {
    /// A block that needs no decoding and has not been handed out yet.
    ascii: Cursor<Vec<u8>>,
    sample: Vec<u8>,
    /// The source moves into `decoder` once the encoding is known.
    source: Option<R>,
    decoder: Option<Decoder<R>>,
    lines_before_sample: u64,
    guess: Option<Guess>,
}

/// An encoding that was detected because a stream declares none and is not valid UTF-8.
#[derive(Clone, Copy, Debug)]
pub struct Guess {
    pub encoding: &'static str,
    /// The first line that is not UTF-8, counted from 1.
    pub line: u64,
}

type Decoder<R> = DecodeReaderBytes<Chain<Cursor<Vec<u8>>, R>, Vec<u8>>;

impl<R: Read> TextReader<R> {
    /// The guess on which the text read so far depends, if any.
    pub fn guess(&self) -> Option<Guess> {
        self.guess
    }

    fn detect_and_start_decoding(&mut self, has_ended: bool) {
        let encoding = detect(&self.sample, has_ended);
        if encoding != encoding_rs::UTF_8 {
            let valid = self.sample.utf8_chunks().next();
            let valid = valid.map_or("", |chunk| chunk.valid());
            self.guess = Some(Guess {
                encoding: encoding.name(),
                line: self.lines_before_sample + count_lines(valid.as_bytes()) + 1,
            });
        }
        self.start_decoding(encoding);
    }

    /// Appends a block to the sample, and returns whether the source has ended.
    fn read_block(&mut self) -> io::Result<bool> {
        let Some(source) = &mut self.source else {
            return Ok(true);
        };
        let count = source.take(BLOCK_SIZE).read_to_end(&mut self.sample)?;
        Ok((count as u64) < BLOCK_SIZE)
    }

    fn start_decoding(&mut self, encoding: &'static Encoding) {
        self.decoder = self.source.take().map(|source| {
            DecodeReaderBytesBuilder::new()
                .encoding((encoding != encoding_rs::UTF_8).then_some(encoding))
                .bom_sniffing(false)
                .build(Cursor::new(mem::take(&mut self.sample)).chain(source))
        });
    }
}

impl<R: Read> Read for TextReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.ascii.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(decoder) = &mut self.decoder {
                return decoder.read(buffer);
            }
            let has_ended = self.read_block()?;
            if self.sample.is_ascii() && !has_ended {
                self.lines_before_sample += count_lines(&self.sample);
                self.ascii = Cursor::new(mem::take(&mut self.sample));
            } else {
                let has_ended = has_ended || self.read_block()?;
                self.detect_and_start_decoding(has_ended);
            }
        }
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|byte| **byte == b'\n').count() as u64
}

pub(crate) fn is_known(label: &str) -> bool {
    Encoding::for_label_no_replacement(label.as_bytes()).is_some()
}

/// Checks a label that was found by reading a document as ASCII, and returns its standard name.
///
/// Such a document cannot be in UTF-16, so that label means UTF-8, as it does in browsers.
pub(crate) fn embedded_label(label: &str) -> Option<&'static str> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes())?;
    Some(encoding.output_encoding().name())
}

fn declared(start: &[u8], label: Option<&str>) -> Option<&'static Encoding> {
    let marked = Encoding::for_bom(start).map(|(encoding, _)| encoding);
    marked.or_else(|| Encoding::for_label_no_replacement(label?.as_bytes()))
}

fn detect(sample: &[u8], has_ended: bool) -> &'static Encoding {
    // The detector gives the same answer for valid UTF-8, but far more slowly.
    if str::from_utf8(sample).is_ok() {
        return encoding_rs::UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, has_ended);
    detector.guess(None, Utf8Detection::Allow)
}
