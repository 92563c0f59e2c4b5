//! An external merge sort: sorted runs of keys are written to a file, then merged as they are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::keys::{Key, sortable};

/// The number of keys that a merge buffers across all runs.
const MERGE_KEYS: usize = 1 << 18;

pub(super) struct Runs {
    /// An unnamed temporary file, so a crash leaves nothing behind.
    file: File,
    /// The byte range of each run.
    runs: Vec<Range<u64>>,
}

pub(super) struct Merge {
    file: File,
    runs: Vec<Run>,
    /// The next key of each unfinished run, with the run's number.
    heads: BinaryHeap<Reverse<((u128, u128), usize)>>,
    last: Option<Key>,
}

struct Run {
    unread: Range<u64>,
    keys: Vec<Key>,
    next: usize,
}

impl Runs {
    pub fn new(directory: &Path) -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile_in(directory)?,
            runs: Vec::new(),
        })
    }

    pub fn add(&mut self, sorted: &[Key]) -> io::Result<()> {
        let (start, bytes) = (self.size(), bytemuck::cast_slice::<_, u8>(sorted));
        self.file.write_all(bytes)?;
        self.runs.push(start..start + bytes.len() as u64);
        Ok(())
    }

    /// Returns the number of keys, including duplicates.
    pub fn count(&self) -> u64 {
        self.size() / size_of::<Key>() as u64
    }

    pub fn merge(self) -> io::Result<Merge> {
        let share = (MERGE_KEYS / self.runs.len().max(1)).max(128);
        let (mut runs, mut heads) = (Vec::new(), BinaryHeap::new());
        for (number, unread) in self.runs.into_iter().enumerate() {
            let mut run = Run {
                unread,
                keys: vec![[0; _]; share],
                next: share,
            };
            heads.extend(run.head(&self.file)?.map(|key| Reverse((key, number))));
            runs.push(run);
        }
        Ok(Merge {
            file: self.file,
            runs,
            heads,
            last: None,
        })
    }

    fn size(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.end)
    }
}

impl Merge {
    /// Returns the next keys, sorted and deduplicated. The result is empty at the end.
    pub fn take(&mut self, limit: usize) -> io::Result<Vec<Key>> {
        let mut keys = Vec::with_capacity(limit);
        while keys.len() < limit
            && let Some(mut smallest) = self.heads.peek_mut()
        {
            let run = &mut self.runs[smallest.0.1];
            let key = run.keys[run.next];
            run.next += 1;
            match run.head(&self.file)? {
                Some(head) => smallest.0.0 = head,
                None => drop(PeekMut::pop(smallest)),
            }
            if self.last.replace(key) != Some(key) {
                keys.push(key);
            }
        }
        Ok(keys)
    }
}

impl Run {
    fn head(&mut self, file: &File) -> io::Result<Option<(u128, u128)>> {
        if self.next == self.keys.len() {
            let left = (self.unread.end - self.unread.start) / size_of::<Key>() as u64;
            self.keys.truncate(left as usize);
            let bytes = bytemuck::cast_slice_mut(&mut self.keys);
            file.read_exact_at(bytes, self.unread.start)?;
            self.unread.start += bytes.len() as u64;
            self.next = 0;
        }
        Ok(self.keys.get(self.next).map(sortable))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_merge_gives_each_key_once_and_in_order() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut runs, mut all) = (Runs::new(&std::env::temp_dir()).unwrap(), BTreeSet::new());
        for length in [0, 1, 150_000, 70_000, 3] {
            let mut key = || [(); 4].map(|()| random.u64(..24));
            let run: BTreeSet<_> = (0..length).map(|_| key()).collect();
            runs.add(&Vec::from_iter(run.clone())).unwrap();
            all.extend(run);
        }

        let mut merge = runs.merge().unwrap();
        let parts = std::iter::from_fn(|| merge.take(999).ok().filter(|keys| !keys.is_empty()));
        assert!(parts.flatten().eq(all));
    }
}
