//! What a visitor has just handed in. Clients such as rclone ask for a file after they upload it, and
//! send it again if it is not there.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use valise_drive::{Caller, DrivePath, Resource};

use super::Target;

/// It is short, so that a later file of the same name is not taken for sent.
const LIFETIME: Duration = Duration::from_secs(5);

/// The link, the visitor's address, and the path that they asked for.
type Key = (u64, IpAddr, DrivePath);

static RECEIPTS: LazyLock<Mutex<HashMap<Key, (Instant, Resource)>>> = LazyLock::new(Mutex::default);

pub fn add(target: &Target<'_>, mut file: Resource) {
    // Its real name would tell that another file had this one.
    (file.path, file.name) = (target.location.path.clone(), target.location.name.clone());
    let mut receipts = RECEIPTS.lock();
    receipts.retain(|_, (time, _)| time.elapsed() < LIFETIME);
    receipts.extend(key(target).map(|key| (key, (Instant::now(), file))));
}

/// Returns the file that this visitor has just sent to the target, once.
pub fn take(target: &Target<'_>) -> Option<Resource> {
    let key = key(target)?;
    let (time, file) = RECEIPTS.lock().remove(&key)?;
    (time.elapsed() < LIFETIME).then_some(file)
}

fn key(target: &Target<'_>) -> Option<Key> {
    match target.caller() {
        Caller::Link(opened) => Some((
            opened.link.id,
            target.ctx.client,
            target.location.path.clone(),
        )),
        _ => None,
    }
}
