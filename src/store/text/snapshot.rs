//! An immutable view of the full-text index.

use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;
use tantivy::collector::DocSetCollector;
use tantivy::postings::Postings;
use tantivy::query::{EnableScoring, PhrasePrefixQuery, PhraseQuery, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{
    DocId, DocSet, InvertedIndexReader, Searcher, SegmentReader, TERMINATED, TantivyDocument, Term,
};
use valise_system::budget;

use super::{Fields, KEY, Key, LENGTH, Phrase, Result, TermText, TextFields};

/// The memory that a phrase query needs for each word that its prefix expands to.
const BYTES_PER_EXPANSION: u64 = 4 << 10;

pub struct TextSnapshot {
    searcher: Searcher,
    fields: Fields,
    /// Every literal with a smaller id is indexed.
    pub watermark: Key,
}

/// How a body matches a phrase. The index computes no scores, because its statistics would tell of
/// texts that the caller may not read.
#[derive(Clone, Copy, Default)]
pub struct BodyMatch {
    /// How often it has the words as they were typed, and how often a variant of them.
    pub exact: u32,
    pub variants: u32,
    pub bytes: u64,
}

/// Takes a document and how often it matches.
type Visit<'a> = &'a mut dyn FnMut(DocId, u32);

impl TextSnapshot {
    pub(super) fn new(searcher: Searcher, fields: Fields, watermark: Key) -> Self {
        Self {
            searcher,
            fields,
            watermark,
        }
    }

    /// Returns the terms that contain each phrase. `newer` yields those at or above the watermark,
    /// which are matched one by one so that no search waits for indexing.
    pub fn terms<'a, E: From<super::TextError>>(
        &self,
        phrases: &[Phrase],
        with_addresses: bool,
        newer: impl Iterator<Item = std::result::Result<(Key, TermText<'a>), E>>,
    ) -> std::result::Result<Vec<RoaringTreemap>, E> {
        let indexed = phrases
            .iter()
            .map(|phrase| self.indexed_terms(phrase, with_addresses));
        let mut found = indexed.collect::<Result<Vec<_>>>()?;
        for term in newer {
            budget::tick().map_err(super::TextError::from)?;
            let (key, text) = match term? {
                (_, TermText::MailAddress(_)) if !with_addresses => continue,
                (key, TermText::Literal(text) | TermText::MailAddress(text)) => (key, text),
            };
            for (phrase, keys) in phrases.iter().zip(&mut found) {
                keys.extend(phrase.is_in(text).then_some(key));
            }
        }
        Ok(found)
    }

    /// Returns the bodies that contain the phrase.
    pub fn bodies(&self, phrase: &Phrase) -> Result<FxHashMap<Key, BodyMatch>> {
        let (mut found, TextFields { words, variants }) = (FxHashMap::default(), self.fields.body);
        for segment in self.searcher.segment_readers() {
            let mut counts = FxHashMap::<_, (u32, u32)>::default();
            self.each_exact(segment, words, phrase, &mut |doc, count| {
                counts.entry(doc).or_default().0 += count
            })?;
            each_variant(segment, variants, phrase, &mut |doc, count| {
                let (_, most) = counts.entry(doc).or_default();
                *most = count.max(*most);
            })?;
            // Opening a column takes time in proportion to the segment.
            if counts.is_empty() {
                continue;
            }
            let (keys, lengths) = (
                segment.fast_fields().u64(KEY)?,
                segment.fast_fields().u64(LENGTH)?,
            );
            for (doc, (exact, variants)) in counts
                .into_iter()
                .filter(|(doc, counts)| *counts != (0, 0) && !segment.is_deleted(*doc))
            {
                let bytes = lengths.first(doc).unwrap_or(0);
                found.extend(keys.first(doc).map(|key| {
                    (
                        key,
                        BodyMatch {
                            exact,
                            variants,
                            bytes,
                        },
                    )
                }));
            }
        }
        Ok(found)
    }

    pub fn body(&self, key: Key) -> Result<Option<String>> {
        let by_key = TermQuery::new(
            Term::from_field_u64(self.fields.key, key),
            IndexRecordOption::Basic,
        );
        let Some(address) = self
            .searcher
            .search(&by_key, &DocSetCollector)?
            .into_iter()
            .next()
        else {
            return Ok(None);
        };
        let document: TantivyDocument = self.searcher.doc(address)?;
        Ok(document
            .get_first(self.fields.body.words)
            .and_then(|value| value.as_str())
            .map(str::to_owned))
    }

    /// Returns the number of indexed literals and bodies.
    pub fn size(&self) -> u64 {
        self.searcher.num_docs()
    }

    pub fn for_each_key(&self, mut visit: impl FnMut(Key)) -> Result<()> {
        for segment in self.searcher.segment_readers() {
            let keys = segment.fast_fields().u64(KEY)?;
            segment
                .doc_ids_alive()
                .filter_map(|doc| keys.first(doc))
                .for_each(&mut visit);
        }
        Ok(())
    }

    fn indexed_terms(&self, phrase: &Phrase, with_addresses: bool) -> Result<RoaringTreemap> {
        let mut found = Vec::new();
        for segment in self.searcher.segment_readers() {
            let mut docs = Vec::new();
            let visit = &mut |doc, _| docs.extend((!segment.is_deleted(doc)).then_some(doc));
            self.each_exact(segment, self.fields.literal.words, phrase, visit)?;
            each_variant(segment, self.fields.literal.variants, phrase, visit)?;
            if phrase.words.iter().all(|word| super::is_hexadecimal(word)) {
                self.each_exact(segment, self.fields.digest, phrase, visit)?;
            }
            if with_addresses {
                self.each_exact(segment, self.fields.address, phrase, visit)?;
            }
            if !docs.is_empty() {
                let keys = segment.fast_fields().u64(KEY)?;
                found.extend(docs.into_iter().filter_map(|doc| keys.first(doc)));
            }
        }
        found.sort_unstable();
        Ok(found.into_iter().collect())
    }

    /// A document may be visited once for each word that fits a prefix or suffix.
    fn each_exact(
        &self,
        segment: &SegmentReader,
        field: Field,
        phrase: &Phrase,
        visit: Visit<'_>,
    ) -> Result<()> {
        let (index, terms) = (
            segment.inverted_index(field)?,
            Vec::from_iter(
                phrase
                    .words
                    .iter()
                    .map(|word| Term::from_field_text(field, word)),
            ),
        );
        let last = phrase.words.last().map_or("", String::as_str);
        let query: Box<dyn Query> = match &terms[..] {
            [_] if phrase.is_suffix => {
                return each_with_prefix(&index, "", |word| phrase.ends_with(word), visit);
            }
            [_] if phrase.is_prefix => return each_with_prefix(&index, last, |_| true, visit),
            [term] => {
                return index
                    .read_postings(term, IndexRecordOption::WithFreqs)?
                    .map_or(Ok(()), |postings| each_posting(postings, visit));
            }
            _ if phrase.is_prefix => {
                // By default, tantivy silently stops after 50 expansions.
                let mut expansions = 0;
                let count = |_: &str| {
                    expansions += 1;
                    false
                };
                each_with_prefix(&index, last, count, visit)?;
                budget::check_memory_for(u64::from(expansions) * BYTES_PER_EXPANSION)?;
                let mut query = PhrasePrefixQuery::new(terms.clone());
                query.set_max_expansions(expansions);
                Box::new(query)
            }
            _ => Box::new(PhraseQuery::new(terms.clone())),
        };
        let mut matches = query
            .weight(EnableScoring::disabled_from_searcher(&self.searcher))?
            .scorer(segment, 1.0)?;
        let whole = terms[..terms.len() - usize::from(phrase.is_prefix)].iter();
        let mut words = whole
            .filter_map(|term| {
                index
                    .read_postings(term, IndexRecordOption::WithFreqs)
                    .transpose()
            })
            .collect::<std::io::Result<Vec<_>>>()?;
        while matches.doc() != TERMINATED {
            budget::tick()?;
            // The count of its rarest word stands for that of the phrase.
            let counts = words.iter_mut().map(|word| {
                word.seek(matches.doc());
                word.term_freq()
            });
            visit(matches.doc(), counts.min().unwrap_or(1));
            matches.advance();
        }
        Ok(())
    }
}

fn each_variant(
    segment: &SegmentReader,
    field: Field,
    phrase: &Phrase,
    visit: Visit<'_>,
) -> Result<()> {
    let index = segment.inverted_index(field)?;
    for variant in &phrase.variants {
        let postings = index.read_postings(
            &Term::from_field_text(field, variant),
            IndexRecordOption::WithFreqs,
        )?;
        postings.map_or(Ok(()), |postings| each_posting(postings, visit))?;
    }
    phrase.phone_prefix.as_ref().map_or(Ok(()), |prefix| {
        each_with_prefix(&index, prefix, |_| true, visit)
    })
}

fn each_with_prefix(
    index: &InvertedIndexReader,
    prefix: &str,
    mut is_wanted: impl FnMut(&str) -> bool,
    visit: Visit<'_>,
) -> Result<()> {
    // The byte 0xff never occurs in UTF-8.
    let end = [prefix.as_bytes(), &[0xff]].concat();
    let mut words = index.terms().range().ge(prefix).lt(&end).into_stream()?;
    while words.advance() {
        budget::tick()?;
        if str::from_utf8(words.key()).is_ok_and(&mut is_wanted) {
            each_posting(
                index.read_postings_from_terminfo(words.value(), IndexRecordOption::WithFreqs)?,
                visit,
            )?;
        }
    }
    Ok(())
}

fn each_posting(mut postings: impl Postings, visit: Visit<'_>) -> Result<()> {
    while postings.doc() != TERMINATED {
        budget::tick()?;
        visit(postings.doc(), postings.term_freq());
        postings.advance();
    }
    Ok(())
}
