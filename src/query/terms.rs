//! Translates between ids and terms, for those in the index and those that a query makes.

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use oxrdf::{Literal, Term, TermRef};
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use valise_rdf::terms;
use valise_store::quads::ids::{self, Inline, TAG_SHIFT, UNBOUND};
use valise_store::quads::{IndexError, Snapshot, TermId, TermReader};

use crate::functions::Value;
use crate::{QueryError, Result};

/// The tag of a term that is known not to be in the index.
const LOCAL: u64 = 1;
/// The tag of a term that was not looked up in the index.
const PRIVATE: u64 = 2;
/// Each variable reads the dictionary through one of these, so that it keeps its place.
const READERS: usize = 4;
const RECENT_TERMS: usize = 256;

/// How to give a computed term its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    /// The term's one id, which may be the index's. Two such ids are equal if their terms are.
    Canonical,
    /// An id that is only good for comparing with other private ids. It saves a lookup.
    Private,
}

/// The terms that one query has made. Its threads share them.
#[derive(Default)]
pub struct LocalTerms {
    texts: boxcar::Vec<Box<[u8]>>,
    entries: Mutex<HashTable<Entry>>,
}

#[derive(Clone, Copy)]
struct Entry {
    hash: u64,
    number: usize,
    /// The canonical id, once it has been looked up.
    canonical: TermId,
}

/// One thread's access to terms.
pub struct Terms<'a> {
    pub snapshot: Option<&'a Snapshot>,
    readers: Option<[RefCell<TermReader<'a>>; READERS]>,
    pub locals: &'a LocalTerms,
    buffer: Cell<Vec<u8>>,
    /// Recent entries of `locals` by hash, which spare the threads from waiting for its lock.
    recent: RefCell<Vec<Option<Entry>>>,
    /// An error that must end the query. It is kept here because in an expression, `None` stands
    /// for a SPARQL error, which only leaves a variable unbound.
    failure: RefCell<Option<QueryError>>,
}

#[inline]
pub fn is_private(id: TermId) -> bool {
    ids::tag(id) == PRIVATE
}

impl<'a> Terms<'a> {
    pub fn new(snapshot: Option<&'a Snapshot>, locals: &'a LocalTerms) -> Self {
        Self {
            snapshot,
            readers: snapshot.map(|snapshot| [(); READERS].map(|()| snapshot.term_reader().into())),
            locals,
            buffer: Cell::default(),
            recent: RefCell::default(),
            failure: RefCell::default(),
        }
    }

    /// Returns the value, or records the error for [`Self::check`].
    #[inline]
    pub fn or_fail<T>(&self, outcome: Result<T, impl Into<QueryError>>) -> Option<T> {
        outcome
            .map_err(|error| self.failure.replace(Some(error.into())))
            .ok()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.failure.borrow().is_none() {
            return Ok(());
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Returns the value of an id. Ids with the same `lane` should be near one another.
    #[inline]
    pub fn value(&self, id: TermId, lane: u32) -> Option<Value<'a>> {
        match Inline::of(id) {
            Some(inline) => Some(Value::Inline(inline)),
            None => Value::decode(self.encoded(id, lane)?),
        }
    }

    pub fn term(&self, id: TermId, lane: u32) -> Option<Term> {
        match Inline::of(id) {
            Some(inline) => {
                Some(Literal::new_typed_literal(inline.lexical_form(), inline.datatype()).into())
            }
            None => terms::decode(self.encoded(id, lane)?),
        }
    }

    /// Returns the encoding of an id that is not inline, or `None` if it is unbound.
    #[inline]
    pub fn encoded(&self, id: TermId, lane: u32) -> Option<&'a [u8]> {
        match (ids::tag(id), &self.readers) {
            _ if id == UNBOUND => None,
            (ids::STORED, Some(readers)) => {
                self.or_fail(readers[lane as usize % READERS].borrow_mut().encoded(id))
            }
            _ => {
                let text = self.locals.texts.get(ids::number(id) as usize);
                self.or_fail(
                    text.map(Box::as_ref)
                        .ok_or(IndexError::Damaged("a term is missing")),
                )
            }
        }
    }

    pub fn id_of_term(&self, term: TermRef<'_>) -> TermId {
        self.id_of(Identity::Canonical, |bytes| terms::encode(term, bytes))
    }

    #[inline]
    pub fn id_of_value(&self, value: &Value<'_>, identity: Identity) -> TermId {
        (value.inline_id()).unwrap_or_else(|| self.id_of(identity, |bytes| value.encode(bytes)))
    }

    pub fn canonical(&self, id: TermId) -> TermId {
        match is_private(id).then(|| self.encoded(id, 0)).flatten() {
            Some(bytes) => self.id_of_encoded(bytes, Identity::Canonical),
            None => id,
        }
    }

    pub fn id_of_encoded(&self, bytes: &[u8], identity: Identity) -> TermId {
        if let Some(id) = ids::inline(bytes) {
            return id;
        }
        let (hash, texts) = (FxBuildHasher.hash_one(bytes), &self.locals.texts);
        let is_same = |entry: &Entry| entry.hash == hash && *texts[entry.number] == *bytes;
        let id = |tag: u64, entry: &Entry| {
            tag << TAG_SHIFT | ids::numbered(entry.number as u64, ids::kind_of_encoded(bytes))
        };
        let is_complete =
            |entry: &Entry| identity == Identity::Private || entry.canonical != UNBOUND;
        let mut recent = self.recent.borrow_mut();
        recent.resize(RECENT_TERMS, None);
        let entry = match &mut recent[(hash >> 32) as usize % RECENT_TERMS] {
            Some(entry) if is_same(entry) && is_complete(entry) => entry,
            slot => {
                let mut entries = self.locals.entries.lock();
                let new = || Entry {
                    hash,
                    number: texts.push(bytes.into()),
                    canonical: UNBOUND,
                };
                let entry = entries
                    .entry(hash, is_same, |entry| entry.hash)
                    .or_insert_with(new)
                    .into_mut();
                if !is_complete(entry) {
                    let stored = self
                        .snapshot
                        .and_then(|snapshot| self.or_fail(snapshot.id_of_encoded(bytes))?);
                    entry.canonical = stored.unwrap_or(id(LOCAL, entry));
                }
                slot.insert(*entry)
            }
        };
        match identity {
            Identity::Private => id(PRIVATE, entry),
            Identity::Canonical => entry.canonical,
        }
    }

    fn id_of(&self, identity: Identity, encode: impl FnOnce(&mut Vec<u8>)) -> TermId {
        let mut bytes = self.buffer.take();
        bytes.clear();
        encode(&mut bytes);
        let id = self.id_of_encoded(&bytes, identity);
        self.buffer.set(bytes);
        id
    }
}
