use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{io, mem};

use oxrdf::vocab::rdf;
use oxrdf::{Literal, NamedNode, NamedNodeRef, NamedOrBlankNodeRef, Term, TripleRef};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_128;

use crate::date_value::DateValue;
use crate::geometry;
use crate::parts::{self, Part, Unpacker};
use crate::vocab::{dcterms, geo, schema};
use crate::{Limits, Status, formats, value};

const ESCAPED_IN_FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'@');
/// Longer keys, such as Outlook's UIDs, are hashed.
const MAX_KEY_BYTES: usize = 80;
const MAX_WARNINGS: usize = 5;
const MAX_WARNING_CHARS: usize = 300;

/// Collects what an extractor learns about one file.
///
/// Past the triple limit, or once `emit` has failed, further facts are dropped. That keeps the
/// extractors plain mappings; a long loop asks [`Self::is_closed`].
pub(crate) struct Facts<'a> {
    file: NamedNode,
    media_type: &'a str,
    declared_charset: Option<&'a str>,
    emit: &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
    limit: u64,
    emitted: HashSet<u128>,
    uses_of_iri: HashMap<u128, u64>,
    warnings: Vec<String>,
    over_limit: bool,
    failure: Option<io::Error>,
    unpacker: Unpacker,
}

impl<'a> Facts<'a> {
    pub fn new(
        file: NamedNodeRef<'_>,
        media_type: &'a str,
        limit: u64,
        emit: &'a mut dyn FnMut(TripleRef<'_>) -> io::Result<()>,
    ) -> Self {
        Self {
            file: file.into_owned(),
            media_type,
            declared_charset: None,
            emit,
            limit,
            emitted: HashSet::new(),
            uses_of_iri: HashMap::new(),
            warnings: Vec::new(),
            over_limit: false,
            failure: None,
            unpacker: Unpacker::default(),
        }
    }

    pub fn with_declared_charset(mut self, charset: Option<&'a str>) -> Self {
        self.declared_charset = charset;
        self
    }

    /// The `charset` of the `Content-Type` that the file came with.
    pub fn declared_charset(&self) -> Option<&'a str> {
        self.declared_charset
    }

    /// Returns the node of the file itself.
    pub fn file(&mut self) -> Node<'_, 'a> {
        Node {
            iri: self.file.clone(),
            is_file: self.unpacker.open.is_empty(),
            facts: self,
        }
    }

    /// The type that the file was detected as.
    pub fn media_type(&self) -> &'a str {
        self.media_type
    }

    pub fn iri(&self) -> NamedNode {
        self.file.clone()
    }

    /// Records a problem that the extractor could work around.
    pub fn warn(&mut self, warning: impl Display) {
        let warning: String = value::clean(&self.unpacker.locate(&warning.to_string()))
            .chars()
            .take(MAX_WARNING_CHARS)
            .collect();
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Returns the value, or records the error as a warning and returns `None`.
    pub fn or_warn<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.warn(error)).ok()
    }

    pub fn is_closed(&self) -> bool {
        self.over_limit || self.failure.is_some()
    }

    pub fn finish(mut self) -> io::Result<(Status, Option<String>)> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if self.over_limit {
            self.warnings
                .insert(0, format!("stopped at the limit of {} triples", self.limit));
        }
        if self.warnings.is_empty() {
            return Ok((Status::Extracted, None));
        }
        let status = if self.emitted.is_empty() {
            Status::Failed
        } else {
            Status::Partial
        };
        Ok((status, Some(self.warnings.join("; "))))
    }

    /// Adds a triple about any subject, for data that a file embeds.
    pub fn insert(&mut self, triple: TripleRef<'_>) {
        // What a page within another file says of other things is left out.
        let is_foreign = || {
            let is_own = matches!(triple.subject, NamedOrBlankNodeRef::NamedNode(iri) if iri.as_str().starts_with(self.file.as_str()));
            !is_own || triple.object.is_blank_node()
        };
        if self.is_closed() || (!self.unpacker.open.is_empty() && is_foreign()) {
            return;
        }
        let hash = xxh3_128(triple.to_string().as_bytes());
        if self.emitted.contains(&hash) {
            return;
        }
        self.over_limit = self.emitted.len() as u64 >= self.limit;
        if !self.over_limit {
            self.emitted.insert(hash);
            self.failure = (self.emit)(triple).err();
        }
    }

    fn extract_part(&mut self, part: Part<'_>, limits: &Limits) -> crate::error::Result<()> {
        let has_extractor = |media_type: &str| formats::for_media_type(media_type).is_some();
        let Some(mut unpacked) = self.unpacker.unpack(part, limits, has_extractor)? else {
            return Ok(());
        };
        let Some((extractor, media_type)) = formats::for_media_type(&unpacked.media_type)
            .zip(formats::known_type(&unpacked.media_type))
        else {
            return Ok(());
        };
        self.media_type = media_type;
        self.file().add_text(schema::ENCODING_FORMAT, [media_type]);
        let cut = unpacked.cut.take();
        let read = catch_unwind(AssertUnwindSafe(|| {
            extractor.extract(&mut unpacked.input()?, limits, self)
        }));
        let panicked = |_| {
            Err(crate::error::Error::Malformed(
                "the extractor panicked on it".into(),
            ))
        };
        cut.map_or(read.unwrap_or_else(panicked), Err)
    }

    /// Appends `~2`, `~3` and so on to a repeated IRI. Keys escape `~`, so these cannot collide.
    fn unique_iri(&mut self, mut iri: String) -> NamedNode {
        let uses = self
            .uses_of_iri
            .entry(xxh3_128(iri.as_bytes()))
            .or_default();
        *uses += 1;
        if *uses > 1 {
            iri = format!("{iri}~{uses}");
        }
        NamedNode::new_unchecked(iri)
    }
}

/// The subject of triples, which is the file or a part of it.
pub(crate) struct Node<'f, 'a> {
    facts: &'f mut Facts<'a>,
    iri: NamedNode,
    is_file: bool,
}

impl<'a> Node<'_, 'a> {
    /// Adds each of `objects`, which is most often an `Option`.
    pub fn add(
        &mut self,
        predicate: NamedNodeRef<'_>,
        objects: impl IntoIterator<Item: Into<Term>>,
    ) {
        for object in objects {
            self.facts
                .insert(TripleRef::new(&self.iri, predicate, &object.into()));
        }
    }

    /// Adds each of `texts` that is not blank.
    pub fn add_text(
        &mut self,
        predicate: NamedNodeRef<'_>,
        texts: impl IntoIterator<Item: AsRef<str>>,
    ) {
        self.add(
            predicate,
            texts
                .into_iter()
                .filter_map(|text| value::text(text.as_ref())),
        );
    }

    pub fn add_type(&mut self, class: NamedNodeRef<'_>) {
        self.add(rdf::TYPE, [class]);
    }

    /// Links to a new node, named `<file#kind-key>` or `<file#parent/kind-key>`.
    pub fn child(&mut self, link: NamedNodeRef<'_>, kind: &str, key: impl Display) -> Node<'_, 'a> {
        let key: String = key.to_string().nfc().collect();
        let key = match key.len() {
            0..=MAX_KEY_BYTES => utf8_percent_encode(&key, ESCAPED_IN_FRAGMENT).to_string(),
            _ => format!("{:032x}", xxh3_128(key.as_bytes())),
        };
        let separator = if self.is_file { '#' } else { '/' };
        let dash = if key.is_empty() { "" } else { "-" };
        let iri = self
            .facts
            .unique_iri(format!("{}{separator}{kind}{dash}{key}", self.iri.as_str()));
        self.add(link, [iri.as_ref()]);
        Node {
            facts: self.facts,
            iri,
            is_file: false,
        }
    }

    /// Adds a position in degrees, unless it is out of range.
    pub fn add_position(&mut self, latitude: f64, longitude: f64) {
        if latitude.abs() <= 90.0 && longitude.abs() <= 180.0 {
            self.add(geo::LAT, value::decimal(latitude));
            self.add(geo::LONG, value::decimal(longitude));
        }
    }

    /// Like [`Self::add_position`], and also adds it as a geometry.
    pub fn add_position_with_geometry(&mut self, latitude: f64, longitude: f64) {
        self.add_position(latitude, longitude);
        let degrees = value::decimal(latitude).zip(value::decimal(longitude));
        let triples = degrees.and_then(|(latitude, longitude)| {
            geometry::triples(self.iri.as_ref(), latitude.value(), longitude.value())
        });
        for triple in triples.into_iter().flatten() {
            self.facts.insert(triple.as_ref());
        }
    }

    /// Parses a date leniently and adds it. An invalid date becomes a warning.
    pub fn add_date(&mut self, predicate: NamedNodeRef<'_>, written: Option<&str>) {
        let Some(written) = written.map(str::trim).filter(|text| !text.is_empty()) else {
            return;
        };
        match DateValue::parse_lenient(written) {
            Some(date_value) => self.add(predicate, [date_value]),
            None => self.warn(format_args!("{written:?} is not a valid date")),
        }
    }

    /// Links to the part of that kind at `position`, counted from 1.
    pub fn part(&mut self, class: NamedNodeRef<'_>, kind: &str, position: u64) -> Node<'_, 'a> {
        let mut part = self.child(dcterms::HAS_PART, kind, position);
        part.add_type(class);
        part.add(schema::POSITION, [Literal::from(position)]);
        part
    }

    /// Adds a custom metadata field, which the document's author named.
    pub fn add_custom_field(&mut self, name: &str, content: impl Into<Term>) {
        let mut field = self.child(schema::ADDITIONAL_PROPERTY, "field", name);
        field.add_type(schema::PROPERTY_VALUE);
        field.add_text(schema::NAME, [name]);
        field.add(schema::VALUE, [content]);
    }

    /// Adds the metadata of the attachment or archive member that this node stands for.
    pub fn describe_content(&mut self, part: Part<'_>, limits: &Limits) {
        let facts = &mut *self.facts;
        if facts.unpacker.is_spent(limits) {
            let open = mem::take(&mut facts.unpacker.open);
            facts.warn(parts::limit_message(limits));
            facts.unpacker.open = open;
            return;
        }
        let outer = (
            mem::replace(&mut facts.file, self.iri.clone()),
            facts.media_type,
            facts.declared_charset.take(),
        );
        facts.unpacker.open.push(part.name.to_owned());
        let read = facts.extract_part(part, limits);
        facts.or_warn(read);
        facts.unpacker.open.pop();
        (facts.file, facts.media_type, facts.declared_charset) = outer;
    }

    pub fn warn(&mut self, warning: impl Display) {
        self.facts.warn(warning);
    }
}
