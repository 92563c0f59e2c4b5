//! The scheduled check of all content against its hashes. It reads slowly, and goes on after a restart
//! from where it was.

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{BlobStatus, Damage, classify_read};
use crate::catalog::Writer;
use crate::sql::{json_column, params};
use crate::{BlobId, Counter, Drive, NodeTask, Reader, Result, now};

const NOT_REPAIRED: &str = "NOT EXISTS (SELECT 1 FROM resources r WHERE r.blob = d.blob AND r.stored > d.position AND r.patches = 0)";
/// Opening a blob costs a disk about as much as reading this many bytes.
const SEEK_BYTES: u64 = 128 << 10;
const SAVE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fixity {
    pub running: Option<FixityRun>,
    pub last: Option<FixityRun>,
    is_requested: bool,
}
json_column!(Fixity);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FixityRun {
    pub started: i64,
    pub finished: i64,
    pub blobs: u64,
    pub bytes: u64,
    /// The last blob that was checked.
    cursor: String,
}

/// Discards what it is given, no faster than a rate.
struct Throttle {
    bytes_per_second: u64,
    owed: Duration,
}

impl Drive {
    /// Has the next check begin now.
    pub fn request_fixity_check(&self) -> Result<()> {
        self.catalog.write(|writer| {
            writer.update_fixity(|state| state.is_requested = state.running.is_none())
        })
    }

    /// Runs the check to its end if one is due, unless another node is running it. With no `interval`,
    /// only a requested one is due.
    pub fn check_fixity_if_due(
        &self,
        interval: Option<Duration>,
        bytes_per_second: u64,
    ) -> Result<()> {
        let due_run = || {
            let state = self.read(|reader| reader.fixity())?;
            let is_old = |interval: Duration| {
                state
                    .last
                    .as_ref()
                    .is_none_or(|last| now() - last.started >= interval.as_secs().cast_signed())
            };
            let is_due = state.is_requested || interval.is_some_and(is_old);
            Result::<_>::Ok(state.running.or(is_due.then(|| FixityRun {
                started: now(),
                ..FixityRun::default()
            })))
        };
        let lock = due_run()?
            .map(|_| self.try_lock_task(NodeTask::Fixity))
            .transpose()?
            .flatten();
        let Some((_lock, mut run)) = lock.zip(due_run()?) else {
            return Ok(());
        };
        let save = |run: &FixityRun| {
            self.catalog.write(|writer| {
                writer.update_fixity(|state| {
                    (state.running, state.is_requested) = (Some(run.clone()), false)
                })
            })
        };
        let (mut throttle, mut saved) = (
            Throttle {
                bytes_per_second,
                owed: Duration::ZERO,
            },
            Instant::now(),
        );
        save(&run)?;
        loop {
            let batch = self.read(|reader| reader.blobs_after(&run.cursor))?;
            if batch.is_empty() {
                run.finished = now();
                return self.catalog.write(|writer| {
                    writer.update_fixity(|state| (state.running, state.last) = (None, Some(run)))
                });
            }
            for (blob, size) in batch {
                self.check_blob(&blob, &mut throttle)?;
                (run.blobs, run.bytes, run.cursor) = (run.blobs + 1, run.bytes + size, blob.0);
                if saved.elapsed() >= SAVE_INTERVAL {
                    save(&run)?;
                    saved = Instant::now();
                }
            }
        }
    }

    fn check_blob(&self, blob: &BlobId, throttle: &mut Throttle) -> Result<()> {
        let (position, was_damaged) = self.read(|reader| {
            Ok((
                reader.counter(Counter::Position)?,
                reader.exists(
                    "SELECT 1 FROM damaged_blobs WHERE blob = ?1",
                    [blob.as_str()],
                )?,
            ))
        })?;
        throttle.spend(SEEK_BYTES);
        match classify_read(self.blobs.copy_to(blob, throttle), BlobStatus::Intact)? {
            BlobStatus::Damaged(cause) => self.catalog.write(|writer| {
                // A blob that was collected meanwhile has no references.
                for reference in writer.references_to(blob)? {
                    tracing::error!(path = %reference.path, in_history = reference.is_history, "the scheduled check found damage: {cause}");
                }
                let sql = "INSERT INTO damaged_blobs VALUES (?1, ?2, ?3) ON CONFLICT (blob) DO UPDATE SET cause = ?2, position = ?3";
                writer.execute(sql, params![blob.as_str(), cause, position]).map(drop)
            }),
            _ if was_damaged => self.catalog.write(|writer| writer.execute("DELETE FROM damaged_blobs WHERE blob = ?1", [blob.as_str()]).map(drop)),
            _ => Ok(()),
        }
    }
}

impl Reader<'_> {
    pub fn fixity(&self) -> Result<Fixity> {
        Ok(self
            .one("SELECT state FROM fixity", (), |row| row.get(0))?
            .unwrap_or_default())
    }

    pub fn is_known_damaged(&self, file: &crate::Resource) -> Result<bool> {
        let sql = format!("SELECT 1 FROM damaged_blobs d WHERE d.blob = ?1 AND {NOT_REPAIRED}");
        file.content.as_ref().map_or(Ok(false), |content| {
            self.exists(&sql, [content.blob.as_str()])
        })
    }

    /// Returns the damage that the scheduled check has found, and that no upload has repaired since.
    pub fn known_damage(&self) -> Result<Vec<Damage>> {
        let sql =
            &format!("SELECT blob, cause FROM damaged_blobs d WHERE {NOT_REPAIRED} ORDER BY blob");
        let mut damage = Vec::new();
        for (blob, cause) in self.all(sql, (), |row| Ok((BlobId(row.get(0)?), row.get(1)?)))? {
            let users = self.references_to(&blob)?;
            damage.extend((!users.is_empty()).then_some(Damage { cause, users }));
        }
        Ok(damage)
    }
}

impl Writer<'_> {
    fn update_fixity(&self, change: impl FnOnce(&mut Fixity)) -> Result<()> {
        let mut state = self.fixity()?;
        change(&mut state);
        self.execute("DELETE FROM fixity", ())?;
        self.execute("INSERT INTO fixity VALUES (?1)", [state])
            .map(drop)
    }
}

impl Throttle {
    fn spend(&mut self, bytes: u64) {
        self.owed += Duration::from_secs_f64(bytes as f64 / self.bytes_per_second.max(1) as f64);
        if self.owed >= Duration::from_millis(20) {
            thread::sleep(std::mem::take(&mut self.owed));
        }
    }
}

impl Write for Throttle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spend(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
