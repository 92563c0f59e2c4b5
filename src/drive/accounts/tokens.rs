//! Access tokens, which replace a user's password and can be limited and revoked individually.

use std::time::Duration;

use crate::sql::{Params, params};
use crate::{
    Bounds, Caller, Credential, Drive, DriveError, Reader, Result, User, now, random_secret,
};

/// The prefix by which people and secret scanners recognize a token.
const PREFIX: &str = "valise_";
const MAX_LABEL_CHARACTERS: usize = 64;
/// A token's time of last use is this exact, since recording it costs a write.
const USE_RESOLUTION_SECONDS: i64 = 60;

pub struct Token {
    pub holder: String,
    pub label: String,
    pub created: i64,
    pub bounds: Bounds,
    pub expires: Option<i64>,
    pub used: Option<i64>,
}

impl Token {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|time| time <= now())
    }

    /// Describes its bounds, such as `reads /DAV/home/ann/photos`.
    pub fn scope(&self) -> String {
        let verb = if self.bounds.read_only {
            "reads"
        } else {
            "reads and writes"
        };
        format!(
            "{verb} {}",
            self.bounds
                .path
                .as_ref()
                .map_or("all that its user may", |path| path.as_str())
        )
    }
}

/// Hashes the secret of a token, a session or a link. These are random, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

impl Drive {
    /// Creates a token and returns its secret. Only the secret's hash is stored.
    pub fn add_token(
        &self,
        holder: &str,
        label: &str,
        bounds: &Bounds,
        lifetime: Option<Duration>,
    ) -> Result<String> {
        if label.trim().is_empty()
            || label.chars().count() > MAX_LABEL_CHARACTERS
            || label.contains(char::is_control)
        {
            return Err(DriveError::Invalid(format!(
                "a label is one line of 1 to {MAX_LABEL_CHARACTERS} characters"
            )));
        }
        let secret = format!("{PREFIX}{}", random_secret()?);
        self.write(|writer| {
            let user = Caller::User(writer.require_user(holder)?);
            if let Some(path) = &bounds.path
                && !writer.find(path)?.is_some_and(|found| found.writable_by(&user))
            {
                writer.listable(&user, path).map_err(|error| match error {
 DriveError::Forbidden(_) => DriveError::Forbidden(format!("{holder} has no access to {path}")),
 other => other,
 })?;
            }
            let sql = "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, NULL) ON CONFLICT DO NOTHING";
            let path = bounds.path.as_ref().map(|path| path.as_str());
            let expires = lifetime.map(|lifetime| writer.now + lifetime.as_secs().cast_signed());
            match writer.execute(sql, params![hash(&secret), holder, label, writer.now, bounds.read_only, path, expires])? {
                0 => Err(DriveError::Invalid(format!("{holder} already has a token {label}"))),
                _ => Ok(secret),
            }
        })
    }

    pub fn revoke_token(&self, holder: &str, label: &str) -> Result<()> {
        self.write(|writer| {
            match writer.execute(
                "DELETE FROM tokens WHERE holder = ?1 AND label = ?2",
                [holder, label],
            )? {
                0 => Err(DriveError::Invalid(format!(
                    "{holder} has no token {label:?}"
                ))),
                _ => Ok(()),
            }
        })
    }

    /// Records that a token is in use.
    pub fn record_token_use(&self, user: &User) -> Result<()> {
        let Credential::Token { hash, .. } = &user.credential else {
            return Ok(());
        };
        let sql = "UPDATE tokens SET used = ?2 WHERE hash = ?1";
        self.catalog
            .write(|writer| writer.execute(sql, params![hash, writer.now]).map(drop))
    }
}

impl User {
    /// Returns whether the user signed in with a token whose last recorded use is old.
    pub fn has_unrecorded_token_use(&self) -> bool {
        matches!(&self.credential, Credential::Token { used, .. } if used.is_none_or(|time| now() - time >= USE_RESOLUTION_SECONDS))
    }
}

impl Reader<'_> {
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.select_tokens("ORDER BY holder, label", ())
    }

    pub fn token_holder(&self, secret: &str) -> Result<Option<User>> {
        self.user_by_token(&hash(secret))
    }

    pub(super) fn user_by_token(&self, hash: &str) -> Result<Option<User>> {
        let found = self.select_tokens("WHERE hash = ?1", [hash])?.pop();
        let Some(Token {
            holder,
            label,
            bounds,
            used,
            expires,
            ..
        }) = found.filter(|token| !token.has_expired())
        else {
            return Ok(None);
        };
        let credential = Credential::Token {
            hash: hash.to_owned(),
            label,
            used,
            expires,
        };
        Ok(self.user(&holder)?.map(|user| User {
            credential,
            bounds,
            ..user
        }))
    }

    fn select_tokens(&self, rest: &str, values: impl Params) -> Result<Vec<Token>> {
        let sql = format!(
            "SELECT holder, label, created, read_only, path, expires, used FROM tokens {rest}"
        );
        self.all(&sql, values, |row| {
            Ok(Token {
                holder: row.get(0)?,
                label: row.get(1)?,
                created: row.get(2)?,
                bounds: Bounds {
                    read_only: row.get(3)?,
                    path: row.get(4)?,
                },
                expires: row.get(5)?,
                used: row.get(6)?,
            })
        })
    }
}

pub fn looks_like_token(secret: &str) -> bool {
    secret.starts_with(PREFIX)
}
