//! The forms in which a password is kept.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use md5::{Digest, Md5};

use crate::{DriveError, Result};

/// Part of every stored Digest hash, so it can never change.
pub const REALM: &str = "Valise";

pub struct Password {
    pub(crate) hash: String,
    /// Stored only while Digest is turned on.
    pub(crate) digest_hash: String,
}

impl Password {
    /// Slow on purpose.
    pub fn new(user: &str, password: &str) -> Result<Self> {
        if password.is_empty() {
            return Err(DriveError::Invalid("the password is empty".to_owned()));
        }
        let hash = Argon2::default().hash_password(password.as_bytes());
        let hash = hash
            .map_err(|error| DriveError::Invalid(error.to_string()))?
            .to_string();
        Ok(Self {
            hash,
            digest_hash: digest_hash(user, password),
        })
    }
}

pub(crate) fn digest_hash(user: &str, password: &str) -> String {
    hex::encode(Md5::digest(format!("{user}:{REALM}:{password}")))
}

/// Slow on purpose.
pub fn password_matches(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash).is_ok_and(|hash| {
        Argon2::default()
            .verify_password(password.as_bytes(), &hash)
            .is_ok()
    })
}

/// 128 random bits, in hexadecimal.
pub fn random_secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(hex::encode(bytes))
}
