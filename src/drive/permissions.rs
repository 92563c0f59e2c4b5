//! Who may read and write, as a pure function of permissions and caller.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::catalog::json_column;
use super::{DriveError, User};

#[derive(Clone, Debug)]
pub enum Caller {
    Anonymous,
    User(User),
}

impl Caller {
    pub fn user(&self) -> Option<&User> {
        match self {
            Self::Anonymous => None,
            Self::User(user) => Some(user),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.user().map(|user| user.name.as_str())
    }

    /// Whether the caller is this owner or an administrator.
    pub fn acts_for(&self, owner: Option<&str>) -> bool {
        self.user()
            .is_some_and(|user| user.admin || Some(user.name.as_str()) == owner)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permissions {
    pub mode: Mode,
}
json_column!(Permissions);

impl Permissions {
    pub const PRIVATE: Self = Self { mode: Mode(0o600) };
    pub const PUBLIC: Self = Self { mode: Mode(0o644) };

    /// `owner` is `None` for the folders above the homes, which every user may list.
    pub fn let_read(&self, caller: &Caller, owner: Option<&str>) -> bool {
        match caller.user() {
            None => self.is_public(),
            Some(user) => owner.is_none() || self.allow(user, owner, Mode::READ),
        }
    }

    /// Anonymous callers never write: every change has an author.
    pub fn let_write(&self, caller: &Caller, owner: Option<&str>) -> bool {
        owner.is_some()
            && caller
                .user()
                .is_some_and(|user| self.allow(user, owner, Mode::WRITE))
    }

    pub fn is_public(&self) -> bool {
        self.mode.0 & Mode::READ != 0
    }

    /// Who may read, in words.
    pub fn readers(&self, owner: &str) -> String {
        if self.is_public() {
            return "anyone".to_owned();
        }
        let mut readers = Vec::new();
        if self.mode.0 & (Mode::READ << Mode::OWNER) != 0 {
            readers.push(owner);
        }
        readers.push("administrators");
        readers.join(", ")
    }

    fn allow(&self, user: &User, owner: Option<&str>, right: u16) -> bool {
        let has = |class: u16| self.mode.0 & (right << class) != 0;
        user.admin || has(Mode::OTHERS) || (Some(user.name.as_str()) == owner && has(Mode::OWNER))
    }
}

/// Nine bits, `rwxrwxrwx`, written as Virtuoso writes them: `110100100`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Mode(u16);

impl Mode {
    const READ: u16 = 0b100;
    const WRITE: u16 = 0b010;
    const OWNER: u16 = 6;
    const OTHERS: u16 = 0;
}

impl FromStr for Mode {
    type Err = DriveError;

    fn from_str(text: &str) -> Result<Self, DriveError> {
        // Virtuoso appends letters for its own indexing options.
        let digits = text
            .trim()
            .trim_end_matches(|c: char| c.is_ascii_alphabetic());
        match u16::from_str_radix(digits, 2) {
            Ok(bits) if digits.len() == 9 && !digits.starts_with('+') => Ok(Self(bits)),
            _ => Err(DriveError::Invalid(format!(
                "permissions are nine digits for rwxrwxrwx, such as 110100100 (public) or \
                 110000000 (private), not {text:?}"
            ))),
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:09b}", self.0)
    }
}

impl TryFrom<String> for Mode {
    type Error = DriveError;

    fn try_from(text: String) -> Result<Self, DriveError> {
        text.parse()
    }
}

impl From<Mode> for String {
    fn from(mode: Mode) -> Self {
        mode.to_string()
    }
}
