//! Keeps an external SPARQL store in sync with what one user may read. It follows the change log
//! and reads files as the indexer does, but needs no index.

mod pieces;
mod state;
mod target;

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use http::Method;
use valise_drive::{Caller, Counter, Drive, DrivePath, Reader, Resource, ResourceId};
use valise_indexer::Pipeline;
use valise_ingest::address::BaseUrl;
use valise_ingest::registry::ExtractionConfig;

pub use target::Target;

use pieces::PieceWriter;
use state::{MirrorState, UnsentGraph};
use target::GraphRejected;

/// The number of resources read between two checks of the log, so that a withdrawal does not wait
/// behind a long first run.
const RESOURCES_PER_ROUND: u32 = 100;
const GRAPHS_PER_ROUND: u32 = 200;
/// Virtuoso accepts at most 10 MB in one request.
const REQUEST_BYTES: u64 = 8 << 20;

pub struct Mirror {
    drive: Arc<Drive>,
    pipeline: Pipeline,
    /// The user whose view is mirrored, or `None` for what is public.
    user: Option<String>,
    target: Target,
    state: MirrorState,
    folder: PathBuf,
    has_begun: bool,
    /// The number of graphs that have been updated.
    pub sent: u64,
    /// The files whose reading was interrupted, so that the store lacks their triples.
    pub unreadable: BTreeMap<ResourceId, DrivePath>,
    _lock: File,
}

impl Mirror {
    /// Opens the mirror for `target`. Each target has its own state folder within `data`.
    pub fn open(
        drive: Arc<Drive>,
        data: &Path,
        base: BaseUrl,
        workers: ExtractionConfig,
        user: Option<String>,
        target: Target,
    ) -> Result<Self> {
        let name = valise_ingest::sink::file_stem(target.url.as_str(), target.url.as_str());
        let folder = data.join("mirrors").join(name);
        valise_system::disk::create_private_folder(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        ensure!(
            lock.try_lock().is_ok(),
            "another mirror is writing to {}",
            target.url
        );
        let mirror = Self {
            pipeline: Pipeline::new(
                Arc::clone(&drive),
                base,
                folder.join("extracted"),
                workers,
                None,
            )?,
            state: MirrorState::open(&folder.join("state.sqlite"))?,
            drive,
            user,
            target,
            folder,
            has_begun: false,
            sent: 0,
            unreadable: BTreeMap::new(),
            _lock: lock,
        };
        mirror
            .drive
            .read(|reader| caller(mirror.user.as_deref(), reader))?;
        Ok(mirror)
    }

    /// Does one round of reading and sending, and returns whether there was any work.
    pub fn sync_once(&mut self) -> Result<bool> {
        self.apply_changes()?;
        // Withdrawals are sent even while no file can be read.
        let (has_read, has_sent) = (self.read_some(), self.send_some());
        Ok(has_read? | has_sent?)
    }

    /// Returns the number of graphs that the target has not accepted yet.
    pub fn backlog(&self) -> Result<u64> {
        self.state.count_unsent()
    }

    fn apply_changes(&mut self) -> Result<()> {
        let (pipeline, user) = (&self.pipeline, self.user.as_deref());
        let recipe = pipeline.refresh()?;
        let settings_key = format!("{user:?} {} {}", pipeline.base, recipe.to_hex());
        // The first round after a start checks everything, and so retries files that could not be
        // read.
        let since = self
            .state
            .position(&settings_key)?
            .filter(|_| self.has_begun);
        let transaction = self.state.transaction()?;
        self.drive.read(|reader| {
            let (position, caller) = (reader.counter(Counter::Position)?, caller(user, reader)?);
            if since == Some(position) {
                return Ok(Ok(()));
            }
            let since = since.filter(|since| *since >= caller.groups_changed_at());
            let since = since
                .map(|since| reader.resumable_position(since))
                .transpose()?
                .flatten();
            let mut outcome = since.map_or_else(|| transaction.mark_all_gone(), |_| Ok(()));
            let mut expect = |resource: &Resource, is_shown: bool| {
                let stamp = (is_shown && is_visible(resource, &caller))
                    .then(|| pipeline.stamp(resource, &recipe));
                if outcome.is_ok() {
                    outcome = transaction.expect(resource.id, stamp.as_deref());
                }
            };
            let (mut roots, mut public_folders) = (Vec::new(), BTreeSet::new());
            reader.each_changed(since, |resource| {
                expect(&resource, true);
                public_folders.extend(resource.path.public_folder());
                let passes_on_permissions = resource.is_folder() && resource.permissions.is_some();
                roots.extend((passes_on_permissions && since.is_some()).then_some(resource.path));
            })?;
            // A change of permissions does not touch the rows that inherit them.
            for root in roots {
                reader
                    .descendants(&root)?
                    .iter()
                    .for_each(|descendant| expect(descendant, true));
            }
            // Whether a visitor sees `Public/` depends on what it holds.
            for path in public_folders.iter().filter(|_| caller.user().is_none()) {
                if let Some(folder) = reader.find(path)? {
                    expect(&folder, reader.is_visible_to(&folder, &caller)?);
                }
            }
            Ok(outcome.and_then(|()| transaction.set_position(position, &settings_key)))
        })??;
        transaction.commit()?;
        self.has_begun = true;
        Ok(())
    }

    fn read_some(&mut self) -> Result<bool> {
        let unread = self.state.unread(RESOURCES_PER_ROUND)?;
        if unread.is_empty() {
            return Ok(false);
        }
        let recipe = self.pipeline.refresh()?;
        for id in unread {
            let found = self.drive.read(|reader| {
                let caller = caller(self.user.as_deref(), reader)?;
                match reader.find_by_id(id)? {
                    Some(resource)
                        if is_visible(&resource, &caller)
                            && reader.is_visible_to(&resource, &caller)? =>
                    {
                        Ok(Some((resource, reader.properties(id)?, caller)))
                    }
                    _ => Ok(None),
                }
            })?;
            let transaction = self.state.transaction()?;
            transaction.withdraw(id)?;
            self.unreadable.remove(&id);
            if let Some((resource, properties, caller)) = found {
                let mut pieces = PieceWriter::new(&transaction, id);
                let is_final = self.pipeline.emit_quads(
                    &resource,
                    &properties,
                    &recipe,
                    &caller,
                    &mut pieces,
                )?;
                pieces.flush()?;
                let stamp = is_final.then(|| self.pipeline.stamp(&resource, &recipe));
                transaction.record_read(id, &stamp.unwrap_or_default())?;
                self.unreadable
                    .extend((!is_final).then_some((id, resource.path)));
            }
            transaction.commit()?;
        }
        self.pipeline.clear_cache(&recipe)?;
        Ok(true)
    }

    fn send_some(&mut self) -> Result<bool> {
        let due = self.state.take_unsent(GRAPHS_PER_ROUND)?;
        for unsent in &due {
            let rejection = self
                .send(unsent)
                .map(|()| None)
                .or_else(|error| error.downcast::<GraphRejected>().map(Some))?;
            let transaction = self.state.transaction()?;
            match rejection {
                None => {
                    transaction.record_sent(&unsent.graph)?;
                    self.sent += 1;
                }
                Some(rejection) => {
                    tracing::error!(
                        graph = unsent.graph,
                        "a graph was not mirrored: {rejection}"
                    );
                    // The store's copy may hold withdrawn triples. If the delete fails, it is
                    // retried with the graph.
                    let _ = self.target.delete(&unsent.graph);
                    transaction.record_rejected(&unsent.graph)?;
                }
            }
            transaction.commit()?;
        }
        Ok(!due.is_empty())
    }

    /// Sends one graph, in several requests if it is large. All blank nodes go in the last request,
    /// because a label is only valid within one.
    fn send(&mut self, unsent: &UnsentGraph) -> Result<()> {
        let (mut plain, mut blank) = (
            tempfile::tempfile_in(&self.folder)?,
            tempfile::tempfile_in(&self.folder)?,
        );
        let (target, mut replaces) = (&mut self.target, unsent.must_replace);
        let mut flush = |lines: &mut File| {
            if lines.stream_position()? > 0 {
                let method = if std::mem::take(&mut replaces) {
                    Method::PUT
                } else {
                    Method::POST
                };
                target.send(method, &unsent.graph, lines)?;
                lines.set_len(0)?;
                lines.rewind()?;
            }
            anyhow::Ok(())
        };
        self.state.each_piece(unsent, |lines, has_blanks| {
            if !has_blanks && plain.stream_position()? + lines.len() as u64 > REQUEST_BYTES {
                flush(&mut plain)?;
            }
            Ok(if has_blanks { &blank } else { &plain }.write_all(lines)?)
        })?;
        if plain.stream_position()? + blank.stream_position()? > REQUEST_BYTES {
            flush(&mut plain)?;
        }
        blank.rewind()?;
        std::io::copy(&mut blank, &mut plain)?;
        flush(&mut plain)?;
        match replaces {
            true => target.delete(&unsent.graph),
            false => Ok(()),
        }
    }
}

fn caller(user: Option<&str>, reader: &Reader<'_>) -> valise_drive::Result<Caller> {
    user.map_or(Ok(Caller::Anonymous), |name| {
        reader.require_user(name).map(Caller::User)
    })
}

fn is_visible(resource: &Resource, caller: &Caller) -> bool {
    resource.deleted.is_none() && !resource.scratch && resource.readable_by(caller)
}
