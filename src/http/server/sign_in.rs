//! Tells who sent a request.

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

use super::digest::{self, Nonces, Verdict};
use super::session;
use super::throttle::Throttle;
use crate::exchange::{HttpError, Reply, Result, ServerState, WithHeader, blocking};

pub struct Gate {
    key: [u8; 32],
    /// For each user, the stored hash and a quick hash of the password that was found to match it.
    /// Clients send the password with every request, and Argon2 is slow on purpose.
    verified: Mutex<HashMap<String, (String, blake3::Hash)>>,
    /// Each check takes 19 MB.
    checks: Semaphore,
    throttle: Throttle,
    /// If Digest is turned on.
    pub nonces: Option<Nonces>,
}

fn wrong() -> HttpError {
    HttpError::new(
        StatusCode::UNAUTHORIZED,
        "the name or the password is wrong",
    )
}

impl Gate {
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

    pub fn challenge(&self, mut reply: Reply) -> Reply {
        if let Some(nonces) = self
            .nonces
            .as_ref()
            .filter(|_| !reply.headers().contains_key(WWW_AUTHENTICATE))
        {
            reply = reply.with(WWW_AUTHENTICATE, nonces.challenge(false));
        }
        reply.with(
            WWW_AUTHENTICATE,
            format!("Basic realm=\"{REALM}\", charset=\"UTF-8\""),
        )
    }

    /// Credentials that are sent must be right, even where none are needed.
    pub async fn identify(
        &self,
        site: &ServerState,
        head: &Parts,
        client: IpAddr,
    ) -> Result<Caller> {
        let Some(header) = head.headers.get(AUTHORIZATION) else {
            // A session that has ended is no mistake of its user's.
            let holder = |secret| site.drive.read(|reader| reader.session_holder(secret));
            let user = session::secret(head).map(holder).transpose()?.flatten();
            return Ok(user.map_or(Caller::Anonymous, Caller::User));
        };
        let header = header.to_str().map_err(|_| wrong())?;
        let (scheme, credentials) = header.split_once(' ').ok_or_else(wrong)?;
        let user = match (scheme.to_ascii_lowercase().as_str(), &self.nonces) {
            ("basic", _) => {
                self.by_basic(&site.drive, credentials.trim(), client)
                    .await?
            }
            ("bearer", _) => site
                .drive
                .read(|reader| reader.token_holder(credentials.trim()))?,
            ("digest", Some(nonces)) => {
                self.by_digest(site, nonces, credentials, head, client)
                    .await?
            }
            _ => None,
        };
        user.map(Caller::User).ok_or_else(wrong)
    }

    async fn by_basic(
        &self,
        drive: &Drive,
        credentials: &str,
        client: IpAddr,
    ) -> Result<Option<User>> {
        let (name, password) = decode_basic(credentials).ok_or_else(wrong)?;
        if valise_drive::is_like_a_token(&password)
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
        self.throttle.wait_turn(client, &name).await?;
        let user = drive.read(|reader| reader.user(&name))?;
        let credential = blake3::keyed_hash(&self.key, password.as_bytes());
        let remembered = user
            .as_ref()
            .and_then(|user| self.remembered(user, credential));
        // The quick check must not be a way round the throttle, so its failure counts at once.
        if let Some(right) = remembered {
            self.throttle.record(client, &name, right);
        }
        let right = remembered == Some(true)
            || self
                .check_slowly(user.as_ref(), &password, credential)
                .await?;
        if remembered.is_none() {
            self.throttle.record(client, &name, right);
        }
        let user = user.filter(|_| right);
        if let Some(user) = user
            .as_ref()
            .filter(|it| self.nonces.is_some() && it.digest_hash.is_none())
        {
            blocking(|| drive.learn_digest_hash(user, &password))?;
        }
        Ok(user)
    }

    fn remembered(&self, user: &User, credential: blake3::Hash) -> Option<bool> {
        let verified = self.verified.lock();
        let (stored, known) = verified.get(&user.name)?;
        (*stored == user.password_hash).then(|| *known == credential)
    }

    /// A refusal takes as long whether or not the user exists.
    async fn check_slowly(
        &self,
        user: Option<&User>,
        password: &str,
        credential: blake3::Hash,
    ) -> Result<bool> {
        let _turn = self.checks.acquire().await.map_err(HttpError::internal)?;
        let Some(user) = user else {
            return Ok(blocking(|| Password::new("", password)).is_ok_and(|_| false));
        };
        // Another request may have checked the same password while this one waited.
        let right = self.remembered(user, credential) == Some(true)
            || blocking(|| valise_drive::password_matches(password, &user.password_hash));
        if right {
            self.verified
                .lock()
                .insert(user.name.clone(), (user.password_hash.clone(), credential));
        }
        Ok(right)
    }

    async fn by_digest(
        &self,
        site: &ServerState,
        nonces: &Nonces,
        credentials: &str,
        head: &Parts,
        client: IpAddr,
    ) -> Result<Option<User>> {
        let answer = digest::Answer::parse(credentials).ok_or_else(wrong)?;
        self.throttle.wait_turn(client, &answer.user).await?;
        let user = site.drive.read(|reader| reader.user(&answer.user))?;
        let hash = user.as_ref().and_then(|user| user.digest_hash.as_deref());
        let verdict = hash.map_or(Verdict::Wrong, |hash| {
            nonces.judge(&answer, hash, head, &site.base)
        });
        self.throttle
            .record(client, &answer.user, verdict != Verdict::Wrong);
        match verdict {
            Verdict::Right => Ok(user),
            Verdict::Wrong => Ok(None),
            Verdict::Stale => {
                Err(HttpError::sign_in().with(WWW_AUTHENTICATE, nonces.challenge(true)))
            }
        }
    }
}

fn decode_basic(credentials: &str) -> Option<(String, String)> {
    let text = String::from_utf8(BASE64_STANDARD.decode(credentials).ok()?);
    // Some clients send Latin-1 whatever the challenge asks for.
    let text = text.unwrap_or_else(|it| it.as_bytes().iter().copied().map(char::from).collect());
    let (name, password) = text.split_once(':')?;
    Some((name.to_owned(), password.to_owned()))
}
