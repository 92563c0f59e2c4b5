//! Authenticates requests by Basic, Digest, bearer token or session cookie.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::request::Parts;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use valise_drive::{Caller, Drive, Password, REALM, User};

use super::digest::{self, DigestCheck, Nonces};
use super::session;
use super::throttle::Throttle;
use crate::exchange::{HttpError, HttpResponse, Result, ServerState, WithHeader, blocking};

pub struct Authenticator {
    key: [u8; 32],
    /// Caches, for each user and link, the stored hash and a fast hash of the password that matched it.
    /// Clients send the password with every request, and Argon2 is slow by design.
    verified: Mutex<HashMap<String, (String, blake3::Hash)>>,
    /// Limits concurrent Argon2 checks, each of which uses 19 MB.
    checks: Semaphore,
    pub throttle: Throttle,
    /// The Digest nonces, if Digest is enabled.
    pub nonces: Option<Nonces>,
}

fn bad_credentials() -> HttpError {
    HttpError::new(
        StatusCode::UNAUTHORIZED,
        "the name or the password is wrong",
    )
}

/// Refuses a suspended user, who has shown valid credentials and so may be told why.
pub fn active(user: User) -> Result<User> {
    match user.is_suspended {
        true => Err(HttpError::forbidden(
            "this account is suspended; ask an administrator",
        )),
        false => Ok(user),
    }
}

impl Authenticator {
    pub fn new(digest: bool) -> io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(io::Error::other)?;
        Ok(Self {
            key,
            verified: Mutex::default(),
            checks: Semaphore::new(2),
            throttle: Throttle::default(),
            nonces: digest.then(|| Nonces::new(&key)).transpose()?,
        })
    }

    pub fn challenge(&self, mut response: HttpResponse) -> HttpResponse {
        if let Some(nonces) = self
            .nonces
            .as_ref()
            .filter(|_| !response.headers().contains_key(WWW_AUTHENTICATE))
        {
            response = response.with(WWW_AUTHENTICATE, nonces.challenge(false));
        }
        response.with(
            WWW_AUTHENTICATE,
            format!("Basic realm=\"{REALM}\", charset=\"UTF-8\""),
        )
    }

    /// Identifies the caller. Credentials that are sent must be valid, even if the request needs
    /// none.
    pub async fn authenticate(
        &self,
        state: &ServerState,
        head: &Parts,
        client: IpAddr,
    ) -> Result<Caller> {
        let Some(header) = head.headers.get(AUTHORIZATION) else {
            // An expired session is not an error, so the caller is treated as anonymous.
            let holder = |secret| state.drive.read(|reader| reader.session_holder(secret));
            let user = session::secret(head).map(holder).transpose()?.flatten();
            return Ok(user.map_or(Caller::Anonymous, Caller::User));
        };
        let header = header.to_str().map_err(|_| bad_credentials())?;
        let (scheme, credentials) = header.split_once(' ').ok_or_else(bad_credentials)?;
        let user = match (scheme.to_ascii_lowercase().as_str(), &self.nonces) {
            ("basic", _) => {
                self.by_basic(&state.drive, credentials.trim(), client)
                    .await?
            }
            ("bearer", _) => {
                let holder = state
                    .drive
                    .read(|reader| reader.token_holder(credentials.trim()))?;
                Some(holder.ok_or_else(|| {
                    HttpError::new(
                        StatusCode::UNAUTHORIZED,
                        "the token is wrong, revoked or expired",
                    )
                })?)
            }
            ("digest", Some(nonces)) => {
                self.by_digest(state, nonces, credentials, head, client)
                    .await?
            }
            _ => None,
        };
        let user = active(user.ok_or_else(bad_credentials)?)?;
        if user.has_unrecorded_token_use() {
            // A full disk must not keep anyone from reading, or from deleting.
            blocking(|| state.drive.record_token_use(&user)).unwrap_or_default();
        }
        Ok(Caller::User(user))
    }

    async fn by_basic(
        &self,
        drive: &Drive,
        credentials: &str,
        client: IpAddr,
    ) -> Result<Option<User>> {
        let (name, password) = decode_basic(credentials).ok_or_else(bad_credentials)?;
        if valise_drive::looks_like_token(&password)
            && let Some(holder) = drive.read(|reader| reader.token_holder(&password))?
        {
            return Ok(Some(holder).filter(|holder| holder.name == name));
        }
        self.by_password(drive, name, password, client).await
    }

    pub async fn by_password(
        &self,
        drive: &Drive,
        name: String,
        password: String,
        client: IpAddr,
    ) -> Result<Option<User>> {
        self.throttle.wait(client, &name).await?;
        let user = drive.read(|reader| reader.user(&name))?;
        let stored = user
            .as_ref()
            .filter(|user| user.has_password())
            .map(|user| user.password_hash.as_str());
        let is_valid = self
            .check_password(&name, stored, &password, client)
            .await?;
        let user = user.filter(|_| is_valid);
        if let Some(user) = user
            .as_ref()
            .filter(|user| self.nonces.is_some() && user.digest_hash.is_none())
        {
            blocking(|| drive.backfill_digest_hash(user, &password))?;
        }
        Ok(user)
    }

    /// Checks the password of a user or a link, and counts a failure. Wait for the throttle first.
    pub async fn check_password(
        &self,
        name: &str,
        stored: Option<&str>,
        password: &str,
        client: IpAddr,
    ) -> Result<bool> {
        let credential = blake3::keyed_hash(&self.key, password.as_bytes());
        let cached_check = stored.and_then(|stored| self.cached_check(name, stored, credential));
        // A cached failure is recorded immediately, so that the cache cannot bypass the throttle.
        if let Some(is_valid) = cached_check {
            self.throttle.record(client, name, is_valid);
        }
        let is_valid = cached_check == Some(true)
            || self
                .verify_password(name, stored, password, credential)
                .await?;
        if cached_check.is_none() {
            self.throttle.record(client, name, is_valid);
        }
        Ok(is_valid)
    }

    fn cached_check(&self, name: &str, stored: &str, credential: blake3::Hash) -> Option<bool> {
        let verified = self.verified.lock();
        let (hash, known) = verified.get(name)?;
        (hash == stored).then(|| *known == credential)
    }

    /// Checks a password with Argon2. A failure takes the same time whether or not the user exists.
    async fn verify_password(
        &self,
        name: &str,
        stored: Option<&str>,
        password: &str,
        credential: blake3::Hash,
    ) -> Result<bool> {
        let _permit = self.checks.acquire().await.map_err(HttpError::internal)?;
        let Some(stored) = stored else {
            return Ok(blocking(|| Password::new("", password)).is_ok_and(|_| false));
        };
        // Another request may have checked the same password while this one waited.
        let is_valid = self.cached_check(name, stored, credential) == Some(true)
            || blocking(|| valise_drive::password_matches(password, stored));
        if is_valid {
            self.verified
                .lock()
                .insert(name.to_owned(), (stored.to_owned(), credential));
        }
        Ok(is_valid)
    }

    async fn by_digest(
        &self,
        state: &ServerState,
        nonces: &Nonces,
        credentials: &str,
        head: &Parts,
        client: IpAddr,
    ) -> Result<Option<User>> {
        let digest_response =
            digest::DigestResponse::parse(credentials).ok_or_else(bad_credentials)?;
        self.throttle.wait(client, &digest_response.user).await?;
        let user = state
            .drive
            .read(|reader| reader.user(&digest_response.user))?;
        let hash = user.as_ref().and_then(|user| user.digest_hash.as_deref());
        let check = hash.map_or(DigestCheck::Invalid, |hash| {
            nonces.verify(&digest_response, hash, head, &state.base)
        });
        self.throttle
            .record(client, &digest_response.user, check != DigestCheck::Invalid);
        match check {
            DigestCheck::Valid => Ok(user),
            DigestCheck::Invalid => Ok(None),
            DigestCheck::Stale => {
                Err(HttpError::sign_in().with(WWW_AUTHENTICATE, nonces.challenge(true)))
            }
        }
    }
}

pub fn decode_basic(credentials: &str) -> Option<(String, String)> {
    let text = String::from_utf8(BASE64_STANDARD.decode(credentials).ok()?);
    // Some clients send Latin-1 even though the challenge asks for UTF-8.
    let text =
        text.unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect());
    let (name, password) = text.split_once(':')?;
    Some((name.to_owned(), password.to_owned()))
}
