//! Counts the words of plain text and Markdown, and reads YAML or TOML front matter.

use std::io::{Read, Seek};

use oxrdf::{Literal, Term};
use toml::de::{DeTable, DeValue};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::{Descriptor, Extractor};
use crate::body::{BodyReader, BodyWriter};
use crate::date_value::DateValue;
use crate::encoding::decode_stream;
use crate::error::{Error, Result};
use crate::facts::{Facts, Node};
use crate::input::{Input, read_up_to};
use crate::vocab::{dc, schema, valise};
use crate::{Limits, value};

const PLAIN: &str = "text/plain";
const MARKDOWN: &str = "text/markdown";
/// Front matter and the title are looked for in this much of the text.
const START_SIZE: u64 = 256 * 1024;

/// The top-level fields, each with its scalars and whether those were written as strings.
type Fields = Vec<(String, Vec<(String, bool)>)>;

pub(super) struct PlainText;

impl Extractor for PlainText {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "text",
            version: 2,
            media_types: &[PLAIN, MARKDOWN, "text/x-markdown"],
        }
    }

    fn guess_from_text(&self, start: &str) -> Option<&'static str> {
        Some(if front_matter(start).is_some() {
            MARKDOWN
        } else {
            PLAIN
        })
    }

    fn body_reader(&self) -> Option<BodyReader> {
        Some(read_body)
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let start = read_up_to(decode_stream(&mut *input, None)?, START_SIZE)?;
        if start.contains(&0) {
            if start.iter().filter(|byte| **byte == 0).count() > 1 + start.len() / 100 {
                return Err(Error::Malformed(
                    "not text: it is full of NUL characters".into(),
                ));
            }
            facts.warn("the text contains NUL characters");
        }
        if facts.media_type() != PLAIN {
            describe_markdown(&value::clean(&String::from_utf8_lossy(&start)), facts);
        }
        input.rewind()?;
        let (words, characters) = count(decode_stream(input, None)?)?;
        facts.file().add(schema::WORD_COUNT, [Literal::from(words)]);
        facts
            .file()
            .add(valise::CHARACTER_COUNT, [Literal::from(characters)]);
        Ok(())
    }
}

/// Counts the words, and the characters other than line breaks.
fn count(mut utf8: impl Read) -> Result<(u64, u64)> {
    let (mut words, mut characters, mut after_space) = (0, 0, true);
    let mut buffer = Vec::new();
    loop {
        let has_ended = (&mut utf8).take(64 * 1024).read_to_end(&mut buffer)? == 0;
        // The next read may complete the last character, so it is kept until then.
        let last_start = buffer.iter().rposition(|byte| !matches!(byte, 0x80..0xC0));
        let end = last_start
            .filter(|start| !has_ended && buffer.len() - start <= 4)
            .unwrap_or(buffer.len());
        for character in String::from_utf8_lossy(&buffer[..end]).chars() {
            words += u64::from(after_space && !character.is_whitespace());
            characters += u64::from(!matches!(character, '\r' | '\n'));
            after_space = character.is_whitespace();
        }
        if has_ended {
            break;
        }
        buffer.drain(..end);
    }
    Ok((words, characters))
}

fn describe_markdown(start: &str, facts: &mut Facts<'_>) {
    let (fence, matter, body) = front_matter(start).unwrap_or(("", "", start));
    let mut fields = Fields::new();
    let read = if fence == "+++" {
        read_toml(matter, &mut fields)
    } else {
        read_yaml(matter, &mut fields)
    };
    facts.or_warn(read);
    let mut file = facts.file();
    if !fields
        .iter()
        .any(|(name, _)| name.eq_ignore_ascii_case("title"))
    {
        file.add_text(dc::TITLE, heading(body));
    }
    for (name, scalars) in &fields {
        describe_field(name, scalars, &mut file);
    }
}

/// Splits a text into its fence (`---` or `+++`), its front matter and its body.
fn front_matter(text: &str) -> Option<(&str, &str, &str)> {
    let (fence, rest) = text.trim_start().split_once('\n')?;
    let fence = Some(fence.trim_end()).filter(|fence| matches!(*fence, "---" | "+++"))?;
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if [fence, "..."].contains(&line.trim_end()) {
            let matter = Some(&rest[..length]).filter(|matter| matter.contains([':', '=']))?;
            return Some((fence, matter, &rest[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

/// The first-level heading that the text opens with, after any badges and comments.
fn heading(body: &str) -> Option<&str> {
    let is_decoration = |line: &&str| line.is_empty() || line.starts_with(['<', '[', '!']);
    let mut lines = body.lines().map(str::trim).skip_while(is_decoration);
    let first = lines.next()?;
    match first.strip_prefix("# ") {
        Some(title) => Some(
            title
                .rsplit_once(" #")
                .filter(|parts| parts.1.chars().all(|character| character == '#'))
                .map_or(title, |parts| parts.0),
        ),
        None => lines.next()?.starts_with("==").then_some(first),
    }
}

/// Reads events and builds no tree, so that aliases are never expanded.
fn read_yaml(matter: &str, fields: &mut Fields) -> Result<()> {
    let mut parser = Parser::new_from_str(matter);
    // For each open mapping, whether a key comes next; `None` for a sequence.
    let mut open: Vec<Option<bool>> = Vec::new();
    let mut inner_key = String::new();
    loop {
        let (event, _) = parser
            .next_token()
            .map_err(|error| Error::damaged("the front matter", error))?;
        let is_key = open.last() == Some(&Some(true));
        let begins_node = matches!(
            event,
            Event::Scalar(..)
                | Event::Alias(_)
                | Event::MappingStart(..)
                | Event::SequenceStart(..)
        );
        if let Some(Some(key_is_next)) = open.last_mut().filter(|_| begins_node) {
            *key_is_next = !is_key;
        }
        match event {
            Event::Scalar(name, ..) if is_key && open.len() == 1 => fields.push((name, Vec::new())),
            Event::Scalar(name, ..) if is_key => inner_key = name,
            Event::Scalar(text, style, ..) => {
                let is_string = style != TScalarStyle::Plain;
                let is_null = !is_string && matches!(text.as_str(), "" | "~" | "null");
                // A nested mapping, such as an author with an affiliation, keeps only its `name`.
                let is_wanted = open.iter().flatten().count() == 1 || inner_key == "name";
                if let Some((_, scalars)) = fields.last_mut().filter(|_| is_wanted && !is_null) {
                    scalars.push((text, is_string));
                }
            }
            Event::MappingStart(..) => open.push(Some(true)),
            Event::SequenceStart(..) => open.push(None),
            Event::MappingEnd | Event::SequenceEnd => drop(open.pop()),
            Event::StreamEnd => return Ok(()),
            _ => {}
        }
    }
}

fn read_toml(matter: &str, fields: &mut Fields) -> Result<()> {
    let table = DeTable::parse(matter)
        .map_err(|error| Error::damaged("the front matter", error.message()))?;
    for (name, content) in table.get_ref() {
        let items = content
            .get_ref()
            .as_array()
            .map_or(std::slice::from_ref(content), |array| &array[..]);
        let scalars = items.iter().filter_map(|item| match item.get_ref() {
            DeValue::String(text) => Some((text.to_string(), true)),
            DeValue::Array(_) | DeValue::Table(_) => None,
            _ => Some((matter.get(item.span())?.to_owned(), false)),
        });
        fields.push((name.get_ref().to_string(), scalars.collect()));
    }
    Ok(())
}

fn describe_field(name: &str, scalars: &[(String, bool)], file: &mut Node<'_, '_>) {
    let mut texts = scalars.iter().map(|(text, _)| text.as_str());
    match name.to_ascii_lowercase().as_str() {
        "title" => file.add_text(dc::TITLE, texts),
        "author" | "authors" | "creator" => file.add_text(dc::CREATOR, texts),
        "description" | "summary" | "abstract" => file.add_text(dc::DESCRIPTION, texts),
        "tags" | "keywords" | "categories" | "category" => {
            file.add_text(dc::SUBJECT, value::keywords(texts))
        }
        "lang" | "language" => file.add_text(dc::LANGUAGE, texts.filter_map(value::language_tag)),
        "rights" | "copyright" | "license" => file.add_text(dc::RIGHTS, texts),
        "date" | "created" => file.add_date(schema::DATE_CREATED, texts.next()),
        "lastmod" | "modified" | "updated" => file.add_date(schema::DATE_MODIFIED, texts.next()),
        _ => {
            for (text, is_string) in scalars {
                let typed = if *is_string { None } else { typed(text) };
                if let Some(content) = typed.or_else(|| value::text(text).map(Term::from)) {
                    file.add_custom_field(name, content);
                }
            }
        }
    }
}

fn typed(text: &str) -> Option<Term> {
    let flag = text.parse::<bool>().ok().map(Literal::from);
    let number = || value::integer(text).or_else(|| value::decimal(text.parse().ok()?));
    let is_dated = text.len() >= 10 && text.as_bytes()[4] == b'-';
    let date = || DateValue::parse(text).filter(|_| is_dated).map(Term::from);
    flag.or_else(number).map(Term::from).or_else(date)
}

pub(super) fn read_body(input: &mut Input<'_>, writer: &mut BodyWriter<'_>) -> Result<()> {
    let text = decode_stream(input, None)?;
    // Read one byte past the limit, so that truncation is noticed.
    let start = read_up_to(text, writer.limits.body_bytes.saturating_add(1))?;
    writer.push(&String::from_utf8_lossy(&start));
    Ok(())
}
