//! The identity behind a request, and the context of a write.

use crate::catalog::Writer;
use crate::{Credential, Drive, DriveError, DrivePath, OpenedLink, Position, Reader, Result, User};

#[derive(Clone, Debug)]
pub enum Caller {
    Anonymous,
    User(User),
    /// A visitor who holds a link, and has only what that gives.
    Link(OpenedLink),
}

/// What a token is limited to, within what its user may do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    pub read_only: bool,
    /// The file or folder beyond which it reaches nothing.
    pub path: Option<DrivePath>,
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
            Self::Anonymous | Self::Link(_) => None,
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

    pub fn bounds(&self) -> &Bounds {
        const NONE: &Bounds = &Bounds {
            read_only: false,
            path: None,
        };
        self.user().map_or(NONE, |user| &user.bounds)
    }

    /// Returns whether a path is within the bounds of the caller's token, if it has any.
    pub fn reaches(&self, path: &DrivePath) -> bool {
        self.bounds()
            .path
            .as_ref()
            .is_none_or(|bound| bound.contains(path))
    }

    /// Returns whether the caller is the path's owner, a manager of its space, or an administrator.
    pub fn owns(&self, path: &DrivePath) -> bool {
        let is_owner =
            |user: &User| user.admin || path.owner().is_some_and(|owner| user.stands_for(owner));
        self.user().is_some_and(is_owner) && self.reaches(path)
    }

    /// Fails for a token with a path or an expiry, since a grant or a link would outlast it.
    pub(crate) fn check_may_share(&self) -> Result<()> {
        let expires = self.user().is_some_and(|user| {
            matches!(
                user.credential,
                Credential::Token {
                    expires: Some(_),
                    ..
                }
            )
        });
        match expires || self.bounds().path.is_some() {
            true => Err(DriveError::Forbidden(
                "a token with a path or an expiry cannot change who has access".to_owned(),
            )),
            false => Ok(()),
        }
    }

    pub fn check_not_read_only(&self) -> Result<()> {
        match self.bounds().read_only {
            true => Err(DriveError::Forbidden("this token is read-only".to_owned())),
            false => Ok(()),
        }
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
        let user = match caller {
            Caller::Anonymous => return Ok(Caller::Anonymous),
            Caller::Link(opened) => return self.reopen_link(opened).map(Caller::Link),
            Caller::User(user) => user,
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
        self.write(|writer| writer.act(action, work))
    }
}

impl Writer<'_> {
    pub(crate) fn act<T>(
        &self,
        action: WriteAction<'_>,
        work: impl FnOnce(&Self, WriteAction<'_>) -> Result<T>,
    ) -> Result<T> {
        let caller = &self.reload_caller(action.caller)?;
        caller.check_not_read_only()?;
        work(self, WriteAction { caller, ..action })
    }
}
