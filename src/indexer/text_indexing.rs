//! Keeps the full-text index up to date with the quad index. Text lanes read file bodies, and one
//! thread writes those and the new literals. All of this yields to other work.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use std::{fs, mem, thread};

use rustc_hash::FxHashSet;
use valise_store::quads::Snapshot;
use valise_store::text::{self, Key, TextIndex};
use valise_system::budget;

use crate::{Indexer, IndexerError, RETRY_AFTER};

/// How long additions wait to share a commit, unless a request is waiting for them.
const LINGER: Duration = Duration::from_secs(1);
/// Fewer new literals than this are not indexed yet, because a search scans them in a few
/// milliseconds.
const MIN_LITERAL_BATCH: usize = 500;
const LITERALS_PER_BATCH: usize = 20_000;
/// Literals are indexed during a pause in uploads, or after this long at the latest.
const MAX_LITERAL_DELAY: Duration = Duration::from_secs(30);

pub enum TextCommand {
    Add(Key, String),
    /// Removes the bodies and literals that are no longer used.
    CleanUp,
    /// Like `CleanUp`, but misses nothing, and removes the bytes too. It answers if it succeeds.
    Expunge(Sender<()>),
    Wake,
}

/// Opens the full-text index. It is recreated if it is damaged or ahead of the quad index.
pub fn open(directory: &Path, snapshot: &Snapshot) -> Result<TextIndex, IndexerError> {
    match TextIndex::open(directory) {
        Ok(texts) if texts.snapshot().watermark <= snapshot.next_term()? => return Ok(texts),
        Ok(_) => {}
        Err(error) => tracing::warn!("the full-text index is being rebuilt: {error}"),
    }
    fs::remove_dir_all(directory)?;
    Ok(TextIndex::open(directory)?)
}

pub fn read_bodies(indexer: &Indexer) {
    loop {
        let mut tracker = indexer.tracker.lock();
        let Some(id) = tracker.bodies.take_next() else {
            indexer.body_queued.wait(&mut tracker);
            continue;
        };
        let entry = tracker.active.get(&id).and_then(|node| node.entry.as_ref());
        let Some((source, media_type, recipe)) = entry.and_then(|entry| {
            Some((
                entry.body.clone()?,
                entry.outcome.as_ref()?.media_type.clone(),
                entry.recipe,
            ))
        }) else {
            unreachable!("only an entry with a body is unread")
        };
        let held = tracker.bodies.take_held(source.key);
        indexer.wake_lanes(&tracker);
        drop(tracker);
        let message = match indexer
            .pipeline
            .whole_text(recipe, &source, &media_type, held)
        {
            Ok(Ok(text)) => {
                let _ = indexer
                    .text_commands
                    .send(TextCommand::Add(source.key, text));
                continue;
            }
            Ok(Err(cause)) => cause,
            Err(error) if error.is_temporary() => {
                thread::sleep(RETRY_AFTER);
                indexer
                    .tracker
                    .lock()
                    .release_bodies(&FxHashSet::from_iter([source.key]));
                continue;
            }
            Err(error) => error.to_string(),
        };
        let mut tracker = indexer.tracker.lock();
        if let Some(node) = tracker.active.get(&id) {
            tracing::warn!(path = %node.path, "its text cannot be searched: {message}");
        }
        tracker.bodies.failed.insert(source.key, message);
        tracker.release_bodies(&FxHashSet::from_iter([source.key]));
        indexer.notify_progress(&tracker);
    }
}

struct TextWriter<'a> {
    indexer: &'a Indexer,
    writer: Option<text::Writer<'a>>,
    /// The bodies that have been added but not committed.
    bodies: FxHashSet<Key>,
    /// When the first change since the last commit was made.
    changed: Option<Instant>,
    /// When all literals were last indexed.
    caught_up: Instant,
    /// The number of swept terms at the last cleanup of literals.
    swept: u64,
}

pub fn write(indexer: &Indexer, commands: &Receiver<TextCommand>) {
    // The threads that tantivy starts from this one inherit its priority.
    budget::lower_thread_priority();
    let mut text_writer = TextWriter {
        indexer,
        writer: None,
        bodies: FxHashSet::default(),
        changed: None,
        caught_up: Instant::now(),
        swept: 0,
    };
    let mut timeout = LINGER;
    loop {
        timeout = text_writer
            .step(commands.recv_timeout(timeout).ok())
            .unwrap_or_else(|error| {
                tracing::error!(
                    "the full-text index could not be written, and will be tried again: {error}"
                );
                (text_writer.writer, text_writer.changed) = (None, None);
                thread::sleep(RETRY_AFTER);
                text_writer.finish_batch(false);
                LINGER
            });
    }
}

impl<'a> TextWriter<'a> {
    /// Handles one command, or a timeout, and returns how long to wait for the next.
    fn step(&mut self, command: Option<TextCommand>) -> Result<Duration, IndexerError> {
        let (is_quiet, mut has_more) = (command.is_none(), false);
        match command {
            Some(TextCommand::Add(key, body)) => {
                self.bodies.insert(key);
                self.writer()?.add_body(key, &body)?;
            }
            Some(TextCommand::CleanUp) => self.clean_up(false)?,
            Some(TextCommand::Expunge(done)) => {
                self.close()?;
                self.clean_up(true)?;
                self.close()?;
                self.indexer.texts.writer()?.expunge()?;
                let _ = done.send(());
            }
            Some(TextCommand::Wake) | None => {}
        }
        if is_quiet || self.caught_up.elapsed() >= MAX_LITERAL_DELAY {
            has_more = self.add_literals()?;
        }
        let is_awaited =
            !self.bodies.is_empty() && self.indexer.searching.load(Ordering::SeqCst) > 0;
        match (&mut self.writer, self.changed) {
            (Some(writer), Some(since)) if is_awaited || since.elapsed() >= LINGER => {
                writer.commit()?;
                self.changed = None;
                self.finish_batch(true);
            }
            (writer, None) if is_quiet => writer.take().map_or(Ok(()), text::Writer::close)?,
            _ => {}
        }
        Ok(if has_more { Duration::ZERO } else { LINGER })
    }

    fn close(&mut self) -> Result<(), IndexerError> {
        if let Some(mut writer) = self.writer.take() {
            writer.commit()?;
            self.changed = None;
            self.finish_batch(true);
            writer.close()?;
        }
        Ok(())
    }

    fn writer(&mut self) -> text::Result<&mut text::Writer<'a>> {
        self.changed.get_or_insert_with(Instant::now);
        let writer = self
            .writer
            .take()
            .map_or_else(|| self.indexer.texts.writer(), Ok)?;
        Ok(self.writer.insert(writer))
    }

    /// Indexes a batch of new literals, and returns whether there may be more.
    fn add_literals(&mut self) -> Result<bool, IndexerError> {
        let indexer = self.indexer;
        if !indexer.tracker.lock().stale.is_empty() && self.caught_up.elapsed() < MAX_LITERAL_DELAY
        {
            return Ok(false);
        }
        let watermark = (self.writer.as_ref()).map_or_else(
            || indexer.texts.snapshot().watermark,
            |writer| writer.watermark,
        );
        let snapshot = indexer.index.snapshot()?;
        let literals = snapshot
            .term_texts_from(watermark)?
            .take(LITERALS_PER_BATCH);
        let literals = literals.collect::<Result<Vec<_>, _>>()?;
        let next_mark = match literals.last() {
            Some((last, _)) if literals.len() == LITERALS_PER_BATCH => last + 1,
            _ => {
                self.caught_up = Instant::now();
                snapshot.next_term()?
            }
        };
        // Other terms count too. Otherwise a dump of IRIs would be scanned again every time.
        if literals.len() >= MIN_LITERAL_BATCH
            || next_mark - watermark > 64 * MIN_LITERAL_BATCH as u64
        {
            let writer = self.writer()?;
            literals
                .iter()
                .try_for_each(|(key, text)| writer.add_term(*key, *text))?;
            writer.watermark = next_mark;
        }
        Ok(literals.len() == LITERALS_PER_BATCH)
    }

    fn clean_up(&mut self, is_thorough: bool) -> Result<(), IndexerError> {
        let indexer = self.indexer;
        let mut unused = indexer.tracker.lock().take_unused_bodies();
        let (edition, snapshot) = (indexer.texts.snapshot(), indexer.index.snapshot()?);
        let swept = snapshot.terms_swept()?;
        // Checking every literal only pays off once many may be gone.
        if is_thorough || swept.saturating_sub(self.swept) > edition.size() / 4 {
            self.swept = swept;
            // An earlier removal of a body may have failed to commit.
            let bodies = indexer.tracker.lock().bodies.indexed.clone();
            edition.for_each_key(|key| {
                let is_gone = match text::is_body_key(key) {
                    true => is_thorough && !bodies.contains(&key),
                    false => !snapshot.has_term(key).unwrap_or(true),
                };
                unused.extend(is_gone.then_some(key));
            })?;
        }
        for key in unused {
            self.writer()?.remove(key);
        }
        Ok(())
    }

    fn finish_batch(&mut self, committed: bool) {
        let (keys, mut tracker) = (mem::take(&mut self.bodies), self.indexer.tracker.lock());
        tracker
            .bodies
            .indexed
            .extend(keys.iter().filter(|_| committed));
        tracker.release_bodies(&keys);
        self.indexer.notify_progress(&tracker);
    }
}
