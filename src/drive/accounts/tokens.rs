//! Access tokens, which replace a user's password and can be revoked individually.

use super::users::check_name;
use crate::sql::params;
use crate::{Credential, Drive, DriveError, Reader, Result, User, random_secret};

/// The prefix by which people and secret scanners recognize a token.
const PREFIX: &str = "valise_";

pub struct Token {
    pub holder: String,
    pub label: String,
    pub created: i64,
}

/// Hashes a token or session secret. These are random, so a fast hash is enough.
pub(crate) fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}

impl Drive {
    /// Creates a token and returns its secret. Only the secret's hash is stored.
    pub fn add_token(&self, holder: &str, label: &str) -> Result<String> {
        check_name(label)?;
        let secret = format!("{PREFIX}{}", random_secret()?);
        self.write(|writer| {
            writer.require_user(holder)?;
            let sql = "INSERT INTO tokens VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING";
            match writer.execute(sql, params![hash(&secret), holder, label, writer.now])? {
                0 => Err(DriveError::Invalid(format!(
                    "{holder} already has a token {label}"
                ))),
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
}

impl Reader<'_> {
    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.all(
            "SELECT holder, label, created FROM tokens ORDER BY holder, label",
            (),
            |row| {
                Ok(Token {
                    holder: row.get(0)?,
                    label: row.get(1)?,
                    created: row.get(2)?,
                })
            },
        )
    }

    pub fn token_holder(&self, secret: &str) -> Result<Option<User>> {
        self.user_by_credential(Credential::Token(hash(secret)))
    }
}

pub fn looks_like_token(secret: &str) -> bool {
    secret.starts_with(PREFIX)
}
