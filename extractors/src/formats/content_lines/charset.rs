//! Bytes to text.

use encoding_rs::{Encoding, UTF_8};

use crate::facts::Facts;
use crate::text;

/// Both formats are UTF-8. Other bytes are decoded line by line, since each property may name its
/// own `CHARSET`, and one stray byte should not garble the rest.
pub(super) fn decode(bytes: Vec<u8>, facts: &mut Facts<'_>) -> String {
    let (text, encoding, has_errors) = UTF_8.decode(&bytes);
    if !has_errors || encoding != UTF_8 {
        return text.into_owned();
    }
    drop(text);
    let bytes = mend_split_characters(&bytes);
    let lines = || bytes.split_inclusive(|byte| *byte == b'\n');
    let foreign: Vec<_> = lines()
        .filter(|line| str::from_utf8(line).is_err())
        .collect();
    let likeliest = text::likeliest_encoding(&foreign.concat());

    let mut text = String::with_capacity(bytes.len());
    let mut stated = None;
    let mut first_guessed = None;
    for (index, line) in lines().enumerate() {
        if !line.starts_with(b" ") && !line.starts_with(b"\t") {
            stated = stated_charset(line).filter(|charset| *charset != UTF_8);
        }
        match (stated, str::from_utf8(line)) {
            (Some(charset), _) => text.push_str(&charset.decode(line).0),
            (None, Ok(line)) => text.push_str(line),
            (None, Err(_)) => {
                first_guessed.get_or_insert(index + 1);
                text.push_str(&likeliest.decode_without_bom_handling(line).0);
            }
        }
    }
    if let Some(line) = first_guessed {
        facts.warn(format_args!(
            "line {line} is not UTF-8, and was read as {}",
            likeliest.name()
        ));
    }
    text
}

pub(super) fn stated_charset(line: &[u8]) -> Option<&'static Encoding> {
    let header = line
        .split(|byte| *byte == b':')
        .next()?
        .to_ascii_uppercase();
    let label = header
        .split(|byte| *byte == b';')
        .find_map(|it| it.strip_prefix(b"CHARSET="))?;
    Encoding::for_label_no_replacement(label)
}

/// Lines are folded after 75 bytes, even inside a character. Moves such a fold past it.
fn mend_split_characters(bytes: &[u8]) -> Vec<u8> {
    let mut mended = Vec::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let end = mended.trim_ascii_end().len();
        let ends_in_character = end > 0 && !mended[end - 1].is_ascii();
        match line {
            [fold @ (b' ' | b'\t'), rest @ ..] if ends_in_character => {
                let (tail, rest) = rest.split_at(
                    rest.iter()
                        .take_while(|byte| matches!(byte, 0x80..0xC0))
                        .count(),
                );
                mended.splice(end..end, tail.iter().copied());
                mended.push(*fold);
                mended.extend(rest);
            }
            _ => mended.extend(line),
        }
    }
    mended
}
