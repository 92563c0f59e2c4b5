//! Who may read and write, as a pure function of permissions and caller.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::sql::json_column;
use super::{DriveError, Position, User};

/// Marks a group among the names of users.
pub const GROUP_MARK: char = '@';

#[derive(Clone, Debug)]
pub enum Caller {
    Anonymous,
    User(User),
}

impl Caller {
    /// Someone at the command line, who may do anything, and does it in a user's name.
    pub fn operator(name: &str) -> Self {
        Self::User(User {
            name: name.to_owned(),
            admin: true,
            ..User::default()
        })
    }

    pub fn user(&self) -> Option<&User> {
        match self {
            Self::Anonymous => None,
            Self::User(user) => Some(user),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.user().map(|user| user.name.as_str())
    }

    /// When the caller last joined or left a group.
    pub fn regrouped(&self) -> Position {
        self.user().map_or(0, |user| user.regrouped)
    }

    /// Whether the caller is this owner or an administrator.
    pub fn acts_for(&self, owner: Option<&str>) -> bool {
        self.user()
            .is_some_and(|user| user.admin || Some(user.name.as_str()) == owner)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Permissions {
    pub mode: Mode,
    /// The group of which the mode's middle digits speak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Users, and groups after a [`GROUP_MARK`].
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub readers: BTreeSet<String>,
    /// They may read too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub writers: BTreeSet<String>,
}
json_column!(Permissions);

impl Permissions {
    pub const PRIVATE: Self = Self::of(Mode(0o600));
    pub const PUBLIC: Self = Self::of(Mode(0o644));

    const fn of(mode: Mode) -> Self {
        Self {
            mode,
            group: None,
            readers: BTreeSet::new(),
            writers: BTreeSet::new(),
        }
    }

    /// `owner` is `None` for the folders above the homes, which every user may list.
    pub fn let_read(&self, caller: &Caller, owner: Option<&str>) -> bool {
        let Some(user) = caller.user() else {
            return self.is_public();
        };
        owner.is_none()
            || self.mode_allows(user, owner, Mode::READ)
            || self
                .readers
                .iter()
                .chain(&self.writers)
                .any(|grantee| user.answers_to(grantee))
    }

    /// Anonymous callers never write: every change has an author.
    pub fn let_write(&self, caller: &Caller, owner: Option<&str>) -> bool {
        let Some(user) = caller.user().filter(|_| owner.is_some()) else {
            return false;
        };
        self.mode_allows(user, owner, Mode::WRITE)
            || self.writers.iter().any(|grantee| user.answers_to(grantee))
    }

    pub fn is_public(&self) -> bool {
        self.mode.has(Mode::READ, Mode::OTHERS)
    }

    /// Who may read, in words.
    pub fn who_reads(&self, owner: &str) -> String {
        match self.is_public() {
            true => "anyone".to_owned(),
            false => self.who(owner, Mode::READ, self.readers.union(&self.writers)),
        }
    }

    pub fn who_writes(&self, owner: &str) -> String {
        match self.mode.has(Mode::WRITE, Mode::OTHERS) {
            true => "every user".to_owned(),
            false => self.who(owner, Mode::WRITE, self.writers.iter()),
        }
    }

    /// Every user and marked group that is named.
    pub fn grantees(&self) -> impl Iterator<Item = String> {
        let group = self
            .group
            .iter()
            .map(|group| format!("{GROUP_MARK}{group}"));
        self.readers.union(&self.writers).cloned().chain(group)
    }

    pub fn revoke(&mut self, grantee: &str) {
        self.readers.remove(grantee);
        self.writers.remove(grantee);
        self.group
            .take_if(|group| grantee.strip_prefix(GROUP_MARK) == Some(group));
    }

    fn who<'a>(
        &self,
        owner: &str,
        right: u16,
        granted: impl Iterator<Item = &'a String>,
    ) -> String {
        let owner = self.mode.has(right, Mode::OWNER).then(|| owner.to_owned());
        let group = self
            .group
            .as_ref()
            .filter(|_| self.mode.has(right, Mode::GROUP));
        let named = owner
            .into_iter()
            .chain(group.map(|it| format!("{GROUP_MARK}{it}")))
            .chain(granted.cloned());
        named
            .chain(["administrators".to_owned()])
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn mode_allows(&self, user: &User, owner: Option<&str>, right: u16) -> bool {
        let in_group = || {
            self.group
                .as_ref()
                .is_some_and(|group| user.groups.contains(group))
        };
        user.admin
            || self.mode.has(right, Mode::OTHERS)
            || (self.mode.has(right, Mode::OWNER) && Some(user.name.as_str()) == owner)
            || (self.mode.has(right, Mode::GROUP) && in_group())
    }
}

impl User {
    fn answers_to(&self, grantee: &str) -> bool {
        match grantee.strip_prefix(GROUP_MARK) {
            Some(group) => self.groups.iter().any(|it| it == group),
            None => self.name == grantee,
        }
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
    const GROUP: u16 = 3;
    const OTHERS: u16 = 0;

    pub fn made_public(self) -> Self {
        Self(self.0 | Self::READ)
    }

    pub fn withdrawn(self) -> Self {
        Self(self.0 & !(Self::READ | Self::WRITE))
    }

    fn has(self, right: u16, class: u16) -> bool {
        self.0 & (right << class) != 0
    }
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
