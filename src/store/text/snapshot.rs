//! An immutable view of the full-text index.

use roaring::RoaringTreemap;
use tantivy::collector::DocSetCollector;
use tantivy::query::{AllQuery, EnableScoring, PhrasePrefixQuery, PhraseQuery, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Value};
use tantivy::{DocSet, Searcher, TERMINATED, TantivyDocument, Term};
use valise_system::budget;

use super::tokenizer::words;
use super::{Body, Fields, KEY, Key, Phrase, Result};

/// The memory that a phrase query needs for each word that its prefix expands to.
const BYTES_PER_EXPANSION: u64 = 4 << 10;

pub struct TextSnapshot {
    searcher: Searcher,
    fields: Fields,
    /// Every literal with a smaller id is indexed.
    pub watermark: Key,
}

impl TextSnapshot {
    pub(super) fn new(searcher: Searcher, fields: Fields, watermark: Key) -> Self {
        Self {
            searcher,
            fields,
            watermark,
        }
    }

    /// Returns the literals that contain each phrase. `newer` yields those at or above the
    /// watermark, which are matched one by one so that no search waits for indexing.
    pub fn literals<'a, E: From<super::TextError>>(
        &self,
        phrases: &[Phrase],
        newer: impl Iterator<Item = std::result::Result<(Key, &'a str), E>>,
    ) -> std::result::Result<Vec<RoaringTreemap>, E> {
        let indexed = phrases
            .iter()
            .map(|phrase| self.matching_keys(self.fields.literal, phrase));
        let mut found = indexed.collect::<Result<Vec<_>>>()?;
        for literal in newer {
            budget::tick().map_err(super::TextError::from)?;
            let (key, text) = literal?;
            let words = words(text);
            for (phrase, keys) in phrases.iter().zip(&mut found) {
                keys.extend(phrase.is_in(&words).then_some(key));
            }
        }
        Ok(found)
    }

    /// Returns the sorted keys of the bodies that contain the phrase.
    pub fn bodies(&self, phrase: &Phrase) -> Result<Vec<Key>> {
        self.keys(&*self.query(self.fields.body, phrase)?)
    }

    pub fn body(&self, key: Key) -> Result<Option<Body>> {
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
        let text = |field| {
            document
                .get_first(field)
                .and_then(|value| value.as_str())
                .map(str::to_owned)
        };
        Ok(Some(Body {
            text: text(self.fields.body).unwrap_or_default(),
            message: text(self.fields.message),
        }))
    }

    /// Returns the number of indexed literals and bodies.
    pub fn size(&self) -> u64 {
        self.searcher.num_docs()
    }

    pub fn for_each_key(&self, visit: impl FnMut(Key)) -> Result<()> {
        self.each_match(&AllQuery, visit)
    }

    fn matching_keys(&self, field: Field, phrase: &Phrase) -> Result<RoaringTreemap> {
        Ok(self
            .keys(&*self.query(field, phrase)?)?
            .into_iter()
            .collect())
    }

    fn query(&self, field: Field, phrase: &Phrase) -> Result<Box<dyn Query>> {
        let terms = Vec::from_iter(
            phrase
                .words
                .iter()
                .map(|word| Term::from_field_text(field, word)),
        );
        Ok(match &terms[..] {
            [before @ .., prefix] if phrase.is_prefix => {
                // By default, tantivy silently stops after 50 expansions.
                let expansions = self.count_expansions(prefix)?;
                if !before.is_empty() {
                    budget::check_memory_for(u64::from(expansions) * BYTES_PER_EXPANSION)?;
                }
                let mut query = PhrasePrefixQuery::new(terms);
                query.set_max_expansions(expansions);
                Box::new(query)
            }
            [term] => Box::new(TermQuery::new(term.clone(), IndexRecordOption::Basic)),
            _ => Box::new(PhraseQuery::new(terms)),
        })
    }

    /// Returns the largest number of words with this prefix in any one segment.
    fn count_expansions(&self, prefix: &Term) -> Result<u32> {
        let (start, mut max) = (prefix.serialized_value_bytes(), 0);
        // The byte 0xff never occurs in UTF-8.
        let end = [start, &[0xff]].concat();
        for segment in self.searcher.segment_readers() {
            let index = segment.inverted_index(prefix.field())?;
            let mut words = index.terms().range().ge(start).lt(&end).into_stream()?;
            let mut count = 0_usize;
            while words.advance() {
                budget::tick()?;
                count += 1;
            }
            max = max.max(count);
        }
        Ok(u32::try_from(max).unwrap_or(u32::MAX))
    }

    fn keys(&self, query: &dyn Query) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        self.each_match(query, |key| keys.push(key))?;
        keys.sort_unstable();
        Ok(keys)
    }

    /// Visits the key of each match. Scoring is off, because scores would leak information about
    /// texts that the caller may not read.
    fn each_match(&self, query: &dyn Query, mut visit: impl FnMut(Key)) -> Result<()> {
        let weight = query.weight(EnableScoring::disabled_from_searcher(&self.searcher))?;
        for segment in self.searcher.segment_readers() {
            let (keys, mut matches) = (
                segment.fast_fields().u64(KEY)?,
                weight.scorer(segment, 1.0)?,
            );
            while matches.doc() != TERMINATED {
                budget::tick()?;
                if !segment.is_deleted(matches.doc()) {
                    keys.first(matches.doc()).into_iter().for_each(&mut visit);
                }
                matches.advance();
            }
        }
        Ok(())
    }
}
