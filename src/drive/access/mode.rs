//! Unix-style permission bits (`rwxrwxrwx`) in Virtuoso's notation, such as `110100100`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Rights;
use crate::DriveError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Mode(u16);

/// A class of users. The discriminant is the offset of its three bits.
#[derive(Clone, Copy)]
pub(super) enum Class {
    Owner = 6,
    Group = 3,
    Others = 0,
}

impl Mode {
    pub(super) const NONE: Self = Self(0);
    pub const PRIVATE: Self = Self(0o600);
    pub const PUBLIC: Self = Self(0o644);

    pub(super) fn rights(self, class: Class) -> Rights {
        let bits = self.0 >> class as u16;
        Rights::new(bits & 0b100 != 0, bits & 0b010 != 0)
    }

    pub(super) fn with(self, class: Class, rights: Rights) -> Self {
        let bits = u16::from(rights.read) << 2 | u16::from(rights.write) << 1;
        Self(self.0 & !(0b111 << class as u16) | bits << class as u16)
    }

    pub(super) fn adding(self, class: Class, rights: Rights) -> Self {
        match self.rights(class) {
            held if held.includes(rights) => self,
            held => self.with(class, held | rights),
        }
    }

    /// Clears the bits of the group and of others.
    pub(super) fn owner_only(self) -> Self {
        Self(self.0 & 0o700)
    }

    pub fn grants_nothing(self) -> bool {
        self.rights(Class::Group) | self.rights(Class::Others) == Rights::NONE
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
