//! Browser sessions. Changing a password ends all of the user's sessions.

use super::tokens::hash;
use crate::sql::params;
use crate::{Credential, Drive, DriveError, Reader, Result, User, now, random_secret};

impl Drive {
    /// Starts a session and returns its secret. Only the secret's hash is stored.
    pub fn begin_session(&self, user: &User, seconds: i64) -> Result<String> {
        let secret = random_secret()?;
        self.write(|writer| {
            if writer.revalidate(user)?.is_none() {
                return Err(DriveError::Forbidden(
                    "the account has just been changed".to_owned(),
                ));
            }
            writer.execute("DELETE FROM sessions WHERE expires <= ?1", [writer.now])?;
            let values = params![hash(&secret), user.name, writer.now + seconds];
            writer.execute("INSERT INTO sessions VALUES (?1, ?2, ?3)", values)?;
            Ok(secret)
        })
    }

    pub fn end_session(&self, user: &User) -> Result<()> {
        let Credential::Session(hash) = &user.credential else {
            return Ok(());
        };
        self.write(|writer| {
            writer
                .execute("DELETE FROM sessions WHERE hash = ?1", [hash])
                .map(drop)
        })
    }
}

impl Reader<'_> {
    pub fn session_holder(&self, secret: &str) -> Result<Option<User>> {
        self.user_by_session(&hash(secret))
    }

    pub(super) fn user_by_session(&self, hash: &str) -> Result<Option<User>> {
        let sql = "SELECT holder FROM sessions WHERE hash = ?1 AND expires > ?2";
        let holder = self.one(sql, params![hash, now()], |row| row.get::<String>(0))?;
        let user = holder.map_or(Ok(None), |name| self.user(&name))?;
        Ok(user.map(|user| User {
            credential: Credential::Session(hash.to_owned()),
            ..user
        }))
    }
}
