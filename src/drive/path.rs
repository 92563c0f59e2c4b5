//! Validated paths, the only kind that the drive accepts.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::sql::{FromValue, Value};
use crate::{DriveError, Result};

const MAX_NAME_BYTES: usize = 255;
const MAX_LEVELS: usize = 128;
const TOP: &str = "/DAV/";
const HOMES: &str = "/DAV/home/";
/// The prefix of a space's name as an owner, which no user's name can have.
pub const SPACES: &str = "spaces/";
pub(crate) const PUBLIC_FOLDER: &str = "Public";
pub(crate) const SINK_FOLDER: &str = "rdf_sink";

/// A path in NFC with no trailing slash, such as `/DAV/home/demo/a.txt`. The root's path is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DrivePath(Arc<str>);

/// A path, with its last segment as the client spelled it.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub path: DrivePath,
    pub name: String,
}

impl Location {
    pub fn from_names<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Result<Self> {
        names.into_iter().try_fold(Self::default(), |above, name| {
            above.path.child(name.as_ref())
        })
    }
}

impl DrivePath {
    /// Returns the home of a user, or of a space such as `spaces/lab`.
    pub fn home_of(owner: &str) -> Result<Self> {
        let names = match owner.strip_prefix(SPACES) {
            Some(space) => ["DAV", "spaces", space],
            None => ["DAV", "home", owner],
        };
        Ok(Location::from_names(names)?.path)
    }

    pub fn child(&self, name: &str) -> Result<Location> {
        let normal = match name.is_ascii() {
            true => name.to_owned(),
            false => name.nfc().collect(),
        };
        check_name(&normal)?;
        check_levels(self.levels() + 1)?;
        Ok(Location {
            path: Self(format!("{}/{normal}", self.0).into()),
            name: name.to_owned(),
        })
    }

    /// Returns a child named like `report (2).odt`, for when `name` is taken.
    pub fn child_with_suffix(&self, name: &str, suffix: &str, is_folder: bool) -> Result<Location> {
        // The suffix goes before all extensions, so that `a.nt.gz` and `a.txt~` keep their meaning.
        let dot = name.char_indices().skip(1).find(|(_, c)| *c == '.');
        let dot = dot.filter(|(at, _)| !is_folder && name.len() - at < MAX_NAME_BYTES / 2);
        let (stem, extension) = name.split_at(dot.map_or(name.len(), |(at, _)| at));
        let end = format!(" ({suffix}){extension}");
        self.child(&format!(
            "{}{end}",
            &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - end.len())]
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').skip(1)
    }

    pub fn levels(&self) -> usize {
        self.names().count()
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// Returns the part of the name after its last dot, in lower case.
    pub fn extension(&self) -> Option<String> {
        Some(self.name().rsplit_once('.')?.1.to_lowercase())
    }

    pub fn parent(&self) -> Option<Self> {
        Some(Self(self.0.rsplit_once('/')?.0.into()))
    }

    /// Returns the ancestors, nearest first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// Returns whether `other` is this path or a descendant of it.
    pub fn contains(&self, other: &Self) -> bool {
        other
            .0
            .strip_prefix(&*self.0)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// Returns this path after the folder `from`, which must contain it, has moved to `to`.
    pub(crate) fn moved(&self, from: &Self, to: &Self) -> Self {
        Self(format!("{}{}", to.0, &self.0[from.0.len()..]).into())
    }

    /// Returns the user whose home contains this path, or its space, such as `spaces/lab`.
    pub fn owner(&self) -> Option<&str> {
        owner_in(&self.0)
    }

    pub fn is_in_space(&self) -> bool {
        self.owner().is_some_and(|owner| owner.starts_with(SPACES))
    }

    pub fn is_home(&self) -> bool {
        self.owner().is_some() && self.names_in_home().next().is_none()
    }

    /// Returns the path of `Public/` in the same home. A space has none.
    pub fn public_folder(&self) -> Option<Self> {
        let user = self.owner().filter(|_| !self.is_in_space())?;
        Some(Self(format!("{HOMES}{user}/{PUBLIC_FOLDER}").into()))
    }

    /// Returns whether this is the `Public/` folder that every user's home starts with.
    pub fn is_public_folder(&self) -> bool {
        self.names_in_home().eq([PUBLIC_FOLDER]) && !self.is_in_space()
    }

    /// Returns whether this is one of the folders that a home starts with.
    pub fn is_standard_folder(&self) -> bool {
        self.is_public_folder() || self.names_in_home().eq([SINK_FOLDER])
    }

    /// Returns the segments below the home, or none for a path outside the homes.
    pub fn names_in_home(&self) -> impl Iterator<Item = &str> {
        self.names().skip(self.owner().map_or(usize::MAX, |_| 3))
    }

    /// Returns the segments below `folder`, which must contain this path.
    pub fn names_beneath(&self, folder: &Self) -> impl Iterator<Item = &str> + use<'_> {
        self.names().skip(folder.levels())
    }

    /// Returns the exclusive bounds, in byte order, of this path's descendants.
    pub(crate) fn range_beneath(&self) -> (String, String) {
        (format!("{}/", self.0), format!("{}0", self.0))
    }
}

/// Returns the owner that a path names, as [`DrivePath::owner`] does.
pub fn owner_in(path: &str) -> Option<&str> {
    let (rest, kind) = match path.strip_prefix(HOMES) {
        Some(rest) => (rest, ""),
        None => (
            path.strip_prefix(TOP)
                .filter(|rest| rest.starts_with(SPACES))?,
            SPACES,
        ),
    };
    let name = rest[kind.len()..]
        .split('/')
        .next()
        .filter(|name| !name.is_empty())?;
    Some(&rest[..kind.len() + name.len()])
}

impl FromValue for DrivePath {
    fn from_value(value: Value<'_>) -> Option<Self> {
        Some(Self(value.text()?.into()))
    }
}

impl fmt::Display for DrivePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn check_name(name: &str) -> Result<()> {
    // Listings are XML, which cannot represent these characters.
    let unlistable = |c: char| (c < ' ' && !"\t\n\r".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
    let reason = if name.len() > MAX_NAME_BYTES {
        format!(
            "a name is limited to {MAX_NAME_BYTES} bytes, and this one has {}",
            name.len()
        )
    } else if matches!(name, "" | "." | "..") {
        format!("{name:?} cannot be a name")
    } else if name.contains(|c| c == '/' || unlistable(c)) {
        format!("the name {name:?} contains a slash or a control character")
    } else {
        return Ok(());
    };
    Err(DriveError::Invalid(reason))
}

fn check_levels(levels: usize) -> Result<()> {
    if levels > MAX_LEVELS {
        return Err(DriveError::Invalid(format!(
            "a path is limited to {MAX_LEVELS} levels"
        )));
    }
    Ok(())
}
