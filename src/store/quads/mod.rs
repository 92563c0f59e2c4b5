//! The quad index, in LMDB.
//!
//! Graphs here are physical: they are numbered, written once, and swept when nothing uses them.
//! Which of them a caller may see is decided elsewhere, and passed in as a bitmap.

mod batch;
mod block;
mod cursor;
mod dictionary;
mod edit;
mod estimate;
mod external_sort;
mod graph_set;
pub mod ids;
mod keys;
mod load;
mod lookups;
mod overlay;
mod patch;
mod rewrite;
mod scan;
mod select;
mod snapshot;
mod statistics;
mod sweep;
mod verify;

use std::borrow::Cow;
use std::fs::DirBuilder;
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use heed::types::Bytes;
use heed::{CommitOrAbort, Database, Env, EnvFlags, EnvOpenOptions, WithoutTls};
use parking_lot::{FairMutex, RwLock};
use roaring::RoaringBitmap;
use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher13;
use valise_rdf::terms;

pub use batch::Batch;
pub use dictionary::TermReader;
pub use estimate::Estimate;
pub use graph_set::{GraphSet, TripleFilter};
pub use ids::TermId;
pub use keys::{GRAPH, KeyOrder, OBJECT, PREDICATE, Quad, SUBJECT};
pub use load::BulkLoad;
pub use overlay::{Changes, Overlay};
pub use scan::{BATCH_ROWS, Pattern, Scan};
pub use select::{Access, Matches};
pub use snapshot::Snapshot;
pub use statistics::Statistics;

use sweep::SweepState;

pub type GraphId = u32;
type Hash = [u8; 16];
type Table = Database<'static, Bytes, Bytes>;
pub type Result<T, E = IndexError> = std::result::Result<T, E>;

/// Raise this when the layout or the encoding of terms or records changes, to force a rebuild.
const FORMAT: u64 = 10;
/// This reserves only address space. Growing the map later is unsafe while any transaction is open.
const MAP_BYTES: usize = 1 << 40;
const MIN_MAP_BYTES: usize = 64 << 20;
/// Under `ulimit -v`, a map takes the limit divided by this. A rewrite needs two maps, and the rest
/// is for the heap and the stacks.
const ADDRESS_SPACE_DIVISOR: u64 = 4;
const MAX_READERS: u32 = 1024;
const DATA_FILE: &str = "data.mdb";
const LOCK_FILE: &str = "lock.mdb";

#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error("the index failed: {0}")]
    Lmdb(#[from] heed::Error),
    #[error("a large load could not be written: {0}")]
    Io(#[from] std::io::Error),
    #[error(
        "the index is damaged ({0}); run valise check, then restart the server to have it rebuilt"
    )]
    Damaged(&'static str),
    #[error("the index was written by another version of Valise")]
    OtherFormat,
    #[error(transparent)]
    Budget(#[from] valise_system::budget::BudgetExceeded),
}

pub struct Index {
    directory: PathBuf,
    /// It is replaced only by [`Index::rewrite`], under `write_lock`.
    file: RwLock<Arc<DataFile>>,
    next_graph: AtomicU32,
    /// The number of bulk loads in progress.
    loads: AtomicUsize,
    /// Held during each write. It is fair, so that a small write waits for only one step of a load.
    write_lock: FairMutex<SweepState>,
}

/// An open LMDB environment.
struct DataFile {
    env: Env<WithoutTls>,
    tables: Tables,
}

/// The graphs produced by reading one file once. They share their blank nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GraphFamily {
    /// The graph for the triples that the file puts in no named graph.
    pub main: GraphId,
    /// One graph for each graph name in the file.
    pub named: RoaringBitmap,
    /// The total number of triples in these graphs.
    pub triples: u64,
}

impl GraphFamily {
    pub fn of(main: GraphId) -> Self {
        Self {
            main,
            named: RoaringBitmap::new(),
            triples: 0,
        }
    }

    pub fn graphs(&self) -> RoaringBitmap {
        let mut graphs = self.named.clone();
        graphs.insert(self.main);
        graphs
    }

    /// Returns the prefix that the index adds to the file's blank node labels.
    pub fn label_prefix(&self) -> String {
        format!("g{}_", self.main)
    }

    /// Scopes the blank nodes in a term to this family, by prefixing their labels.
    fn scope_term<'a>(&self, term: &'a [u8]) -> Cow<'a, [u8]> {
        if !matches!(term, [terms::BLANK | terms::TRIPLE, ..]) {
            return Cow::Borrowed(term);
        }
        let mut scoped = Vec::new();
        terms::map_parts(term, &mut scoped, &mut |part, scoped| match part {
            [terms::BLANK, label @ ..] => {
                scoped.extend([&[terms::BLANK], self.label_prefix().as_bytes(), label].concat())
            }
            _ => scoped.extend_from_slice(part),
        });
        Cow::Owned(scoped)
    }
}

#[derive(Clone, Copy)]
struct Tables {
    /// The hasher has a random key, so that no one can craft a term that collides with another.
    hasher: SipHasher13,
    /// The two tables of the [`dictionary`]: ids by hash, and texts by number.
    term_ids: Table,
    terms: Table,
    /// The blocks of keys, in one table for each [`KeyOrder`].
    quads: [Table; 5],
    /// Graph → its number of triples.
    sizes: Table,
    /// Graph → the main graph of its family, then the name under which it is listed.
    names: Table,
    /// A set of keys, each the hash of a name, a family, and that family's graph with the name.
    named: Table,
    /// The caller's own records, which commit atomically with the graphs that they describe. Each
    /// is prefixed with its hash.
    records: Table,
    /// Name → number.
    numbers: Table,
}

impl DataFile {
    fn open(directory: &Path, hasher: SipHasher13) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)
            .map_err(heed::Error::Io)?;
        let env = Self::open_with_largest_map(directory)?;
        env.clear_stale_readers()?;

        let created = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
            let mut table = |name| opener.create_database::<Bytes, Bytes>(txn, Some(name));
            let quads = [
                table("gspo")?,
                table("spog")?,
                table("psog")?,
                table("posg")?,
                table("ospg")?,
            ];
            let graphs = [table("sizes")?, table("names")?, table("named")?];
            let others = [
                table("term_ids")?,
                table("terms")?,
                table("records")?,
                table("numbers")?,
            ];
            Ok::<_, heed::Error>(CommitOrAbort::<_, ()>::Commit((quads, graphs, others)))
        })?;
        let (quads, [sizes, names, named], [term_ids, terms, records, numbers]) =
            created.unwrap_commit();
        let tables = Tables {
            hasher,
            term_ids,
            terms,
            quads,
            sizes,
            names,
            named,
            records,
            numbers,
        };
        Ok(Self { env, tables })
    }

    fn open_with_largest_map(directory: &Path) -> heed::Result<Env<WithoutTls>> {
        let limit = getrlimit(Resource::As).current.unwrap_or(u64::MAX);
        let mut bytes = (limit / ADDRESS_SPACE_DIVISOR).min(MAP_BYTES as u64) as usize;
        loop {
            // The size must be a multiple of the page size.
            bytes = (bytes - bytes % MIN_MAP_BYTES).max(MIN_MAP_BYTES);
            let mut options = EnvOpenOptions::new().read_txn_without_tls();
            options.map_size(bytes).max_dbs(16).max_readers(MAX_READERS);
            // SAFETY: only the holder of the data directory's lock writes the index. `NO_META_SYNC`
            // can lose the last commit whole, and what it held is then indexed again.
            match unsafe { options.flags(EnvFlags::NO_META_SYNC).open(directory) } {
                // Some kernels have only 39-bit addresses.
                Err(heed::Error::Io(error))
                    if error.kind() == ErrorKind::OutOfMemory && bytes > MIN_MAP_BYTES =>
                {
                    bytes /= 2;
                }
                Ok(env) if bytes < MAP_BYTES => {
                    let mib = env.info().map_size >> 20;
                    tracing::warn!("the address space (ulimit -v) limits the index to {mib} MiB");
                    return Ok(env);
                }
                outcome => return outcome,
            }
        }
    }
}

impl Index {
    pub fn open(directory: &Path) -> Result<Self> {
        let mut index = Self {
            directory: directory.to_owned(),
            file: RwLock::new(Arc::new(DataFile::open(directory, SipHasher13::new())?)),
            next_graph: AtomicU32::new(0),
            loads: AtomicUsize::new(0),
            write_lock: FairMutex::default(),
        };
        index.initialise()?;
        Ok(index)
    }

    pub fn is_in(directory: &Path) -> bool {
        Self::file_in(directory).exists()
    }

    pub fn file_in(directory: &Path) -> PathBuf {
        directory.join(DATA_FILE)
    }

    /// Makes all commits durable, and blocks every later write of this process.
    pub fn freeze(&self) -> Result<()> {
        std::mem::forget(self.write_lock.lock());
        Ok(self.file().env.force_sync()?)
    }

    pub fn size_on_disk(&self) -> Result<u64> {
        Ok(self.file().env.real_disk_size()?)
    }

    fn file(&self) -> Arc<DataFile> {
        Arc::clone(&self.file.read())
    }

    fn initialise(&mut self) -> Result<()> {
        if self.snapshot()?.number("format")?.is_none() {
            let secret =
                || getrandom::u64().map_err(|error| heed::Error::Io(std::io::Error::other(error)));
            let mut batch = self.batch()?;
            batch.set_number("format", FORMAT)?;
            batch.set_number("hash_key_0", secret()?)?;
            batch.set_number("hash_key_1", secret()?)?;
            batch.commit()?;
        }
        let snapshot = self.snapshot()?;
        let number = |name| {
            snapshot
                .number(name)?
                .ok_or(IndexError::Damaged("a setting is missing"))
        };
        if number("format")? != FORMAT {
            return Err(IndexError::OtherFormat);
        }
        let hasher = SipHasher13::new_with_keys(number("hash_key_0")?, number("hash_key_1")?);
        let DataFile { env, tables } = &*self.file();
        *self.file.get_mut() = Arc::new(DataFile {
            env: env.clone(),
            tables: Tables { hasher, ..*tables },
        });
        *self.write_lock.get_mut() = SweepState::from_term(number(sweep::SWEEP_FROM_KEY)?);
        // Force a rebuild, which resets the counter, well before it can wrap around.
        let next_graph = u32::try_from(number("next_graph")?)
            .ok()
            .filter(|next| *next < 3 << 30);
        *self.next_graph.get_mut() =
            next_graph.ok_or(IndexError::Damaged("no graph ids are left"))?;
        Ok(())
    }

    /// Allocates the id of a new, empty graph.
    pub fn new_graph(&self) -> GraphId {
        self.next_graph.fetch_add(1, Ordering::Relaxed)
    }
}

impl Tables {
    fn hash(&self, bytes: &[u8]) -> Hash {
        self.hasher.hash(bytes).as_bytes()
    }

    fn quads(&self, order: KeyOrder) -> Table {
        self.quads[order as usize]
    }
}

/// Converts a slice to an array for `from_be_bytes`, treating a wrong length as damage.
fn to_array<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes
        .try_into()
        .map_err(|_| IndexError::Damaged("an entry has the wrong length"))
}

fn read_number(table: Table, txn: &heed::RoTxn<'_>, key: &[u8]) -> Result<Option<u64>> {
    table
        .get(txn, key)?
        .map(|bytes| to_array(bytes).map(u64::from_be_bytes))
        .transpose()
}
