//! The last contents of query folders, for each caller. A mount asks for them again and again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use valise_drive::{Caller, DrivePath, Resource, ResourceId};

use super::Contents;
use crate::exchange::RequestContext;

/// Results can also change without a write, as with `NOW()` or when a scan has been read.
const LIFETIME: Duration = Duration::from_secs(30);
const MAX_ENTRIES: usize = 256;
/// The newest entry is kept whatever its size.
const MAX_BYTES: usize = 64 << 20;
const BYTES_PER_FILE: usize = 1 << 10;

#[derive(PartialEq)]
enum Viewer {
    Anonymous,
    /// A user, with the path of their token.
    User(String, Option<DrivePath>),
    Link(u64),
}

struct Entry {
    key: (ResourceId, Viewer),
    made: Instant,
    contents: Arc<Contents>,
}

/// The newest comes first.
static ENTRIES: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());

pub fn recent(ctx: &RequestContext, folder: &Resource) -> Option<Arc<Contents>> {
    let (key, entries) = (key(ctx, folder), ENTRIES.lock());
    let entry = entries
        .iter()
        .find(|entry| entry.key == key && entry.made.elapsed() < LIFETIME)?;
    Some(Arc::clone(&entry.contents))
}

pub fn keep(ctx: &RequestContext, folder: &Resource, mut contents: Contents) -> Arc<Contents> {
    let (key, mut entries) = (key(ctx, folder), ENTRIES.lock());
    let earlier = entries
        .iter()
        .position(|entry| entry.key == key)
        .and_then(|place| entries.remove(place));
    // Clients tell by the time whether to fetch the rows again.
    if let Some(Entry {
        contents: earlier, ..
    }) = earlier
    {
        let (last, is_same) = (earlier.results.modified, earlier.csv == contents.csv);
        contents.results.modified = if is_same {
            last
        } else {
            contents.results.modified.max(last + 1)
        };
    }
    let (contents, mut bytes) = (Arc::new(contents), 0);
    entries.truncate(MAX_ENTRIES - 1);
    entries.retain(|Entry { contents, .. }| {
        bytes += contents.csv.len() + contents.files.len() * BYTES_PER_FILE;
        bytes <= MAX_BYTES
    });
    entries.push_front(Entry {
        key,
        made: Instant::now(),
        contents: Arc::clone(&contents),
    });
    contents
}

fn key(ctx: &RequestContext, folder: &Resource) -> (ResourceId, Viewer) {
    let viewer = match &ctx.caller {
        Caller::Anonymous => Viewer::Anonymous,
        Caller::User(user) => Viewer::User(user.name.clone(), user.bounds.path.clone()),
        Caller::Link(opened) => Viewer::Link(opened.link.id),
    };
    (folder.id, viewer)
}
