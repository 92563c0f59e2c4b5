//! Decodes iCalendar and vCard files, in which each property may name its own `CHARSET`.

use encoding_rs::Encoding;

use crate::encoding::{self, UTF_8};
use crate::facts::Facts;

/// Decodes each line by its `CHARSET`. The lines that have none share one detected encoding.
pub(super) fn decode(bytes: Vec<u8>, facts: &mut Facts<'_>) -> String {
    let bytes = match Encoding::for_bom(&bytes) {
        Some((marked, _)) if !marked.is_ascii_compatible() => bytes,
        _ => join_split_characters(&bytes),
    };
    if Encoding::for_bom(&bytes).is_some() {
        let decoded = encoding::decode(&bytes, None);
        if decoded.has_errors {
            facts.warn(format_args!(
                "some bytes are not valid {}",
                decoded.encoding
            ));
        }
        return decoded.text.into_owned();
    }
    let unlabelled: Vec<u8> = labelled_lines(&bytes)
        .filter(|(_, label)| label.is_none())
        .flat_map(|(line, _)| line.iter().copied())
        .collect();
    let detected = Some(encoding::decode(&unlabelled, None).encoding);

    let mut text = String::with_capacity(bytes.len());
    let mut has_warned = false;
    for (number, (line, label)) in (1..).zip(labelled_lines(&bytes)) {
        let decoded = encoding::decode(line, label.or(detected));
        text.push_str(&decoded.text);
        let name = decoded.encoding;
        if decoded.has_errors && label.is_some() {
            facts.warn(format_args!("some bytes are not valid {name}"));
        } else if label.is_none() && !has_warned && encoding::decode(line, UTF_8).has_errors {
            facts.warn(format_args!(
                "line {number} is not UTF-8, so the file was read as {name}"
            ));
            has_warned = true;
        }
    }
    text
}

/// Yields each line with the `CHARSET` of the property that it begins or continues.
fn labelled_lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], Option<&'static str>)> {
    let mut label = None;
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .map(move |line| {
            if !line.starts_with(b" ") && !line.starts_with(b"\t") {
                label = stated_charset(line);
            }
            (line, label)
        })
}

pub(super) fn stated_charset(line: &[u8]) -> Option<&'static str> {
    let header = line
        .split(|byte| *byte == b':')
        .next()?
        .to_ascii_uppercase();
    let label = header
        .split(|byte| *byte == b';')
        .find_map(|parameter| parameter.strip_prefix(b"CHARSET="))?;
    encoding::embedded_label(str::from_utf8(label).ok()?)
}

/// Moves a fold that splits a multi-byte character to after it. Writers fold at 75 bytes
/// regardless.
fn join_split_characters(bytes: &[u8]) -> Vec<u8> {
    let mut repaired = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let end = repaired.trim_ascii_end().len();
        let ends_in_character = end > 0 && !repaired[end - 1].is_ascii();
        match line {
            [fold @ (b' ' | b'\t'), rest @ ..] if ends_in_character => {
                let (tail, rest) = rest.split_at(
                    rest.iter()
                        .take_while(|byte| matches!(byte, 0x80..0xC0))
                        .count(),
                );
                repaired.splice(end..end, tail.iter().copied());
                repaired.push(*fold);
                repaired.extend(rest);
            }
            _ => repaired.extend(line),
        }
    }
    repaired
}
