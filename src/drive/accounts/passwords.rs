//! Password hashing and random secrets.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use md5::{Digest, Md5};

use crate::{DriveError, Result};

/// The authentication realm. It is part of every stored Digest hash, so it must never change.
pub const REALM: &str = "Valise";

pub struct Password {
    pub(crate) hash: String,
    /// The HTTP Digest hash, stored only while Digest is enabled.
    pub(crate) digest_hash: Option<String>,
}

impl Password {
    /// Returns a password that nothing matches.
    pub(crate) fn none() -> Self {
        Self {
            hash: "!".to_owned(),
            digest_hash: None,
        }
    }

    /// Hashes a password with Argon2, which is deliberately slow.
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
            digest_hash: Some(digest_hash(user, password)),
        })
    }
}

pub(crate) fn digest_hash(user: &str, password: &str) -> String {
    hex::encode(Md5::digest(format!("{user}:{REALM}:{password}")))
}

/// Checks a password against an Argon2 hash, which is deliberately slow.
pub fn password_matches(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash).is_ok_and(|hash| {
        Argon2::default()
            .verify_password(password.as_bytes(), &hash)
            .is_ok()
    })
}

/// Returns 128 random bits in hexadecimal.
pub fn random_secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(hex::encode(bytes))
}
