//! Who asks, and what is known of them at the moment of use.

use crate::catalog::Writer;
use crate::{Credential, Drive, DriveError, Position, Reader, Result, User};

#[derive(Clone, Debug)]
pub enum Caller {
    Anonymous,
    User(User),
}

/// Who writes, with which locks, and on what condition. All are checked inside the write's transaction.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    pub caller: &'a Caller,
    pub lock_tokens: &'a [String],
    pub precondition: &'a dyn Fn(&Reader<'_>) -> Result<bool>,
}

impl Caller {
    /// Someone at the command line, who may do anything, and does it in a user's name.
    pub fn operator(name: &str) -> Self {
        Self::User(User {
            name: name.to_owned(),
            admin: true,
            credential: Credential::CommandLine,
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

impl<'a> Action<'a> {
    pub fn plain(caller: &'a Caller) -> Self {
        Self {
            caller,
            lock_tokens: &[],
            precondition: &|_| Ok(true),
        }
    }

    pub(crate) fn check_precondition(&self, reader: &Reader<'_>) -> Result<()> {
        match (self.precondition)(reader)? {
            true => Ok(()),
            false => Err(DriveError::PreconditionFailed),
        }
    }
}

impl Reader<'_> {
    /// The caller with the groups of this moment, since a request may have begun long ago.
    pub fn current(&self, caller: &Caller) -> Result<Caller> {
        let Some(user) = caller.user() else {
            return Ok(Caller::Anonymous);
        };
        let signed_out = || DriveError::Refused("your sign-in is no longer valid".to_owned());
        let user = self.revalidate(user)?.ok_or_else(signed_out)?;
        Ok(Caller::User(user))
    }
}

impl Drive {
    /// Runs a write with the caller as they are inside its transaction.
    pub(crate) fn write_as<T>(
        &self,
        action: Action<'_>,
        work: impl FnOnce(&Writer<'_>, Action<'_>) -> Result<T>,
    ) -> Result<T> {
        self.write(|writer| {
            let caller = &writer.current(action.caller)?;
            work(writer, Action { caller, ..action })
        })
    }
}
