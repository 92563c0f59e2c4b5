//! The identity behind a request, and the context of a write.

use crate::catalog::Writer;
use crate::{Credential, Drive, DriveError, Position, Reader, Result, User};

#[derive(Clone, Debug)]
pub enum Caller {
    Anonymous,
    User(User),
}

/// The author of a write, with the lock tokens and the precondition of the request. All three are
/// checked inside the write's transaction.
#[derive(Clone, Copy)]
pub struct WriteAction<'a> {
    pub caller: &'a Caller,
    pub lock_tokens: &'a [String],
    pub precondition: &'a dyn Fn(&Reader<'_>) -> Result<bool>,
}

impl Caller {
    /// Returns a command-line caller, who has administrator rights and acts under the given name.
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

    /// Returns the log position at which the caller last joined or left a group.
    pub fn groups_changed_at(&self) -> Position {
        self.user().map_or(0, |user| user.groups_changed_at)
    }

    /// Returns whether the caller is `owner` or an administrator.
    pub fn is_owner_or_admin(&self, owner: Option<&str>) -> bool {
        self.user()
            .is_some_and(|user| user.admin || Some(user.name.as_str()) == owner)
    }
}

impl<'a> WriteAction<'a> {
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
    /// Reloads the caller's account and groups, which may have changed since the request began.
    /// Fails if the caller's credential is no longer valid.
    pub fn reload_caller(&self, caller: &Caller) -> Result<Caller> {
        let Some(user) = caller.user() else {
            return Ok(Caller::Anonymous);
        };
        let signed_out = || DriveError::Forbidden("your sign-in is no longer valid".to_owned());
        let user = self.revalidate(user)?.ok_or_else(signed_out)?;
        Ok(Caller::User(user))
    }
}

impl Drive {
    /// Runs a write transaction, reloading the caller inside it first.
    pub(crate) fn write_as<T>(
        &self,
        action: WriteAction<'_>,
        work: impl FnOnce(&Writer<'_>, WriteAction<'_>) -> Result<T>,
    ) -> Result<T> {
        self.write(|writer| {
            let caller = &writer.reload_caller(action.caller)?;
            work(writer, WriteAction { caller, ..action })
        })
    }
}
