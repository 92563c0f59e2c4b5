//! Tells who sent a request.

use std::collections::HashMap;
use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::drive::{self, Caller, Drive, User};
use crate::exchange::{Refusal, Reply, Result, WithHeader, blocking};

pub struct Gate {
    key: [u8; 32],
    /// For each user, a quick hash of the password that was last found right and of its stored
    /// hash. Clients send the password with every request, and Argon2 is slow on purpose.
    verified: Mutex<HashMap<String, blake3::Hash>>,
    /// Each check takes 19 MB.
    checks: Semaphore,
}

impl Gate {
    pub fn new() -> io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(io::Error::other)?;
        Ok(Self {
            key,
            verified: Mutex::default(),
            checks: Semaphore::new(2),
        })
    }

    pub fn challenge(&self, reply: Reply) -> Reply {
        reply.with(
            WWW_AUTHENTICATE,
            "Basic realm=\"Valise\", charset=\"UTF-8\"",
        )
    }

    /// Credentials that are sent must be right, even where none are needed.
    pub async fn identify(&self, drive: &Drive, head: &Parts) -> Result<Caller> {
        let Some(header) = head.headers.get(AUTHORIZATION) else {
            return Ok(Caller::Anonymous);
        };
        let wrong = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "the name or the password is wrong",
            )
        };
        let (name, password) = header.to_str().ok().and_then(basic).ok_or_else(wrong)?;
        let user = drive.read(|reader| reader.user(&name))?;
        match self.matches(user.as_ref(), &password).await? {
            true => user.map(Caller::User).ok_or_else(wrong),
            false => Err(wrong()),
        }
    }

    async fn matches(&self, user: Option<&User>, password: &str) -> Result<bool> {
        let proof = |user: &User| {
            blake3::keyed_hash(
                &self.key,
                format!("{}\n{password}", user.password_hash).as_bytes(),
            )
        };
        let known =
            || user.is_some_and(|it| self.verified.lock().get(&it.name) == Some(&proof(it)));
        if known() {
            return Ok(true);
        }
        let _turn = self.checks.acquire().await.map_err(Refusal::internal)?;
        let Some(user) = user else {
            // The time taken must not tell which names exist.
            return Ok(blocking(|| drive::hash_password(password)).is_ok_and(|_| false));
        };
        let right = known() || blocking(|| drive::password_matches(password, &user.password_hash));
        if right {
            self.verified.lock().insert(user.name.clone(), proof(user));
        }
        Ok(right)
    }
}

fn basic(header: &str) -> Option<(String, String)> {
    let (scheme, encoded) = header.split_once(' ')?;
    let bytes = BASE64_STANDARD
        .decode(encoded.trim())
        .ok()
        .filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    // Some clients send Latin-1 whatever the challenge asks for.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|it| it.as_bytes().iter().copied().map(char::from).collect());
    let (name, password) = text.split_once(':')?;
    Some((name.to_owned(), password.to_owned()))
}
