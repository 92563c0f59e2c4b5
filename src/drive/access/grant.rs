//! A grant: who gets which rights on which resource.

use std::fmt;
use std::ops::BitOr;

use crate::DrivePath;

/// The prefix that distinguishes a group name from a user name.
pub const GROUP_MARK: char = '@';

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The file or folder on which the grant is set.
    pub path: DrivePath,
    pub is_folder: bool,
    pub grantee: Grantee,
    pub rights: Rights,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grantee {
    /// Everyone. Read rights include anonymous callers; write rights apply only to signed-in users.
    Public,
    /// A user name, or a group name prefixed with [`GROUP_MARK`].
    Named(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rights {
    pub read: bool,
    pub write: bool,
}

impl Rights {
    pub const NONE: Self = Self::new(false, false);
    pub const READ: Self = Self::new(true, false);
    pub const WRITE_ONLY: Self = Self::new(false, true);
    pub const ALL: Self = Self::new(true, true);

    pub const fn new(read: bool, write: bool) -> Self {
        Self { read, write }
    }

    pub fn includes(self, other: Self) -> bool {
        self | other == self
    }
}

impl BitOr for Rights {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self::new(self.read | other.read, self.write | other.write)
    }
}

impl Grant {
    /// Returns the path, with a trailing slash for a folder.
    pub fn place(&self) -> String {
        format!("{}{}", self.path, if self.is_folder { "/" } else { "" })
    }

    /// Describes the grantee and the rights, such as `@staff may read`.
    pub fn permission(&self) -> String {
        match (&self.grantee, self.rights) {
            (Grantee::Public, Rights::ALL) => "anyone may read, and every user write".to_owned(),
            (Grantee::Public, Rights::WRITE_ONLY) => "every user may write".to_owned(),
            (who, Rights::ALL) => format!("{who} may read and write"),
            (who, Rights::WRITE_ONLY) => format!("{who} may write"),
            (who, _) => format!("{who} may read"),
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place(), self.permission())
    }
}

impl fmt::Display for Grantee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Public => "anyone",
            Self::Named(name) => name,
        })
    }
}
