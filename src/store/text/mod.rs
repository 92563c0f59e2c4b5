//! The full-text index, on tantivy. It indexes literals by term id, and file bodies by a key
//! derived from their content. It knows nothing of who may read them.

mod phrase;
mod query;
mod snapshot;
mod snippet;
mod tokenizer;
mod variants;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tantivy::directory::MmapDirectory;
use tantivy::indexer::NoMergePolicy;
use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, TantivyError, Term, doc};

pub use phrase::Phrase;
pub use query::{Dialect, Query};
pub use snapshot::{BodyMatch, TextSnapshot};
pub use snippet::Snippet;
pub use tokenizer::sort_key;

/// A term's id, which is even, or a body's key, which is odd.
pub type Key = u64;
pub type Result<T> = std::result::Result<T, TextError>;

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(transparent)]
    Index(#[from] TantivyError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Budget(#[from] valise_system::budget::BudgetExceeded),
}

/// Change this name whenever the tokenizer's output changes, to force a rebuild.
const ANALYZER: &str = "words-2";
const KEY: &str = "key";
const LENGTH: &str = "length";
const WRITER_BYTES: usize = 24 << 20;

pub struct TextIndex {
    index: Index,
    reader: IndexReader,
    fields: Fields,
    snapshot: Mutex<Arc<TextSnapshot>>,
}

#[derive(Clone, Copy)]
struct Fields {
    key: Field,
    literal: TextFields,
    body: TextFields,
    /// The words of `mailto:` IRIs.
    address: Field,
    /// The literals that are a SHA-256. Every file has one, and a search by suffix would walk them all.
    digest: Field,
    /// A body's size in bytes.
    length: Field,
}

#[derive(Clone, Copy)]
struct TextFields {
    words: Field,
    variants: Field,
}

/// The text of a term.
#[derive(Clone, Copy)]
pub enum TermText<'a> {
    Literal(&'a str),
    MailAddress(&'a str),
}

/// An index writer. It holds threads and memory, so it is kept only while there is work.
pub struct Writer<'a> {
    index: &'a TextIndex,
    inner: IndexWriter,
    /// The value of [`TextSnapshot::watermark`] after the next commit.
    pub watermark: Key,
}

pub fn is_body_key(key: Key) -> bool {
    key % 2 == 1
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl TextIndex {
    /// Opens or creates the index. Fails if it is damaged or has another format.
    pub fn open(directory: &Path) -> Result<Self> {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer(ANALYZER)
            .set_fieldnorms(false)
            .set_index_option(IndexRecordOption::WithFreqsAndPositions);
        let text = TextOptions::default().set_indexing_options(indexing);
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_fieldnorms(false)
            .set_index_option(IndexRecordOption::WithFreqs);
        let variants = TextOptions::default().set_indexing_options(indexing);
        let mut schema = Schema::builder();
        let fields = Fields {
            key: schema.add_u64_field(KEY, INDEXED | FAST),
            literal: TextFields {
                words: schema.add_text_field("literal", text.clone()),
                variants: schema.add_text_field("literal_variants", variants.clone()),
            },
            address: schema.add_text_field("address", text.clone()),
            digest: schema.add_text_field("digest", text.clone()),
            body: TextFields {
                words: schema.add_text_field("body", text | STORED),
                variants: schema.add_text_field("body_variants", variants),
            },
            length: schema.add_u64_field(LENGTH, FAST),
        };
        fs::create_dir_all(directory)?;
        let index = Index::open_or_create(
            MmapDirectory::open(directory).map_err(TantivyError::from)?,
            schema.build(),
        )?;
        if !index.validate_checksum()?.is_empty() {
            let cause = "a file does not match its checksum";
            return Err(TantivyError::InternalError(cause.to_owned()).into());
        }
        index.tokenizers().register(ANALYZER, tokenizer::analyzer());
        let reader: IndexReader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()?;
        let watermark = index
            .load_metas()?
            .payload
            .and_then(|payload| payload.parse().ok());
        let snapshot = TextSnapshot::new(reader.searcher(), fields, watermark.unwrap_or(0));
        Ok(Self {
            index,
            reader,
            fields,
            snapshot: Mutex::new(Arc::new(snapshot)),
        })
    }

    /// Returns a snapshot of the last commit.
    pub fn snapshot(&self) -> Arc<TextSnapshot> {
        Arc::clone(&self.snapshot.lock())
    }

    pub fn writer(&self) -> Result<Writer<'_>> {
        Ok(Writer {
            index: self,
            inner: self.index.writer_with_num_threads(1, WRITER_BYTES)?,
            watermark: self.snapshot().watermark,
        })
    }

    fn publish(&self, watermark: Key) -> Result<()> {
        self.reader.reload()?;
        *self.snapshot.lock() = Arc::new(TextSnapshot::new(
            self.reader.searcher(),
            self.fields,
            watermark,
        ));
        Ok(())
    }
}

impl Writer<'_> {
    pub fn add_term(&mut self, key: Key, text: TermText<'_>) -> Result<()> {
        let Fields {
            key: key_field,
            literal,
            address,
            digest,
            ..
        } = self.index.fields;
        self.inner.add_document(match text {
            TermText::Literal(text) if text.len() == 64 && is_hexadecimal(text) => doc!(key_field => key, digest => text),
            TermText::Literal(text) => doc!(key_field => key, literal.words => text, literal.variants => variants::of_text(text)),
            TermText::MailAddress(text) => doc!(key_field => key, address => text),
        })?;
        Ok(())
    }

    pub fn add_body(&mut self, key: Key, text: &str) -> Result<()> {
        let Fields {
            key: key_field,
            body,
            length,
            ..
        } = self.index.fields;
        self.inner.add_document(doc!(key_field => key, body.words => text, body.variants => variants::of_text(text), length => text.len() as u64))?;
        Ok(())
    }

    pub fn remove(&mut self, key: Key) {
        self.inner
            .delete_term(Term::from_field_u64(self.index.fields.key, key));
    }

    pub fn commit(&mut self) -> Result<()> {
        let mut commit = self.inner.prepare_commit()?;
        commit.set_payload(&self.watermark.to_string());
        commit.commit()?;
        self.index.publish(self.watermark)
    }

    /// Rewrites each segment that still holds removed documents, and deletes its files. Call it on a
    /// new writer, whose own merges cannot be in the way.
    pub fn expunge(mut self) -> Result<()> {
        self.inner.set_merge_policy(Box::new(NoMergePolicy));
        let segments = self.index.index.searchable_segment_metas()?;
        let with_removals = Vec::from_iter(
            segments
                .into_iter()
                .filter(|segment| segment.has_deletes())
                .map(|segment| segment.id()),
        );
        for segment in with_removals {
            self.inner.merge(&[segment]).wait()?;
        }
        self.index.publish(self.watermark)?;
        self.inner.garbage_collect_files().wait()?;
        self.close()
    }

    /// Waits for segment merges to finish. Call it after a commit.
    pub fn close(self) -> Result<()> {
        self.inner.wait_merging_threads()?;
        self.index.publish(self.watermark)
    }
}
