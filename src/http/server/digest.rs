//! HTTP Digest (RFC 7616) with MD5, for Windows, which sends Basic only over HTTPS.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use http::request::Parts;
use md5::{Digest, Md5};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use valise_drive::REALM;
use valise_ingest::address::BaseUrl;

const NONCE_SECONDS: u64 = 3600;

/// Issues and checks nonces. Each nonce carries its own MAC, so a challenge needs no memory.
pub struct Nonces {
    key: [u8; 32],
    issued: AtomicU64,
    /// The nonce counts used so far, keyed by each nonce's time and number.
    used: Mutex<BTreeMap<(u64, u64), RoaringBitmap>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DigestCheck {
    Valid,
    /// The password is correct, but the client must retry with a new nonce.
    Stale,
    Invalid,
}

pub struct DigestResponse {
    pub user: String,
    nonce: String,
    uri: String,
    count: String,
    client_nonce: String,
    response: String,
}

impl DigestResponse {
    pub fn parse(credentials: &str) -> Option<Self> {
        let (mut fields, mut rest) = (HashMap::new(), credentials);
        while let Some((name, after)) = rest.split_once('=') {
            let value;
            (value, rest) = match after.trim_start().strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => after.split_once(',').unwrap_or((after, "")),
            };
            fields.insert(
                name.trim_matches([' ', '\t', ',']).to_ascii_lowercase(),
                value.trim(),
            );
        }
        let field = |name: &str| fields.get(name).map(|value| (*value).to_owned());
        Some(Self {
            user: field("username")?,
            nonce: field("nonce")?,
            uri: field("uri")?,
            count: field("nc")?,
            client_nonce: field("cnonce")?,
            response: field("response")?,
        })
    }
}

impl Nonces {
    pub fn new(secret: &[u8]) -> io::Result<Self> {
        Ok(Self {
            key: blake3::derive_key("valise digest nonces", secret),
            // A random start keeps nodes from issuing the same nonces.
            issued: AtomicU64::new(getrandom::u64().map_err(io::Error::other)?),
            used: Mutex::default(),
        })
    }

    pub fn challenge(&self, stale: bool) -> String {
        let nonce = self.nonce(now(), self.issued.fetch_add(1, Ordering::Relaxed));
        format!(
            "Digest realm=\"{REALM}\", qop=\"auth\", algorithm=MD5, nonce=\"{nonce}\", stale={stale}"
        )
    }

    pub fn verify(
        &self,
        digest_response: &DigestResponse,
        stored_hash: &str,
        head: &Parts,
        base: &BaseUrl,
    ) -> DigestCheck {
        let DigestResponse {
            nonce,
            uri,
            count,
            client_nonce,
            response,
            ..
        } = digest_response;
        let md5 = |text: String| hex::encode(Md5::digest(text));
        let request = md5(format!("{}:{uri}", head.method));
        let expected = md5(format!(
            "{stored_hash}:{nonce}:{count}:{client_nonce}:auth:{request}"
        ));
        let requested = head.uri.path_and_query().map_or("", |path| path.as_str());
        if !constant_time_eq(&expected, response)
            || base.without_prefix(uri) != base.without_prefix(requested)
        {
            return DigestCheck::Invalid;
        }
        if self.use_count(nonce, count) == Some(true) {
            DigestCheck::Valid
        } else {
            DigestCheck::Stale
        }
    }

    /// Records a nonce count and returns whether it is new. Returns `None` if the nonce is forged
    /// or expired, or if either is malformed.
    fn use_count(&self, nonce: &str, count: &str) -> Option<bool> {
        let mut parts = nonce.split('-').map(str::parse);
        let (time, number) = (parts.next()?.ok()?, parts.next()?.ok()?);
        let oldest = now().saturating_sub(NONCE_SECONDS);
        if time < oldest || !constant_time_eq(nonce, &self.nonce(time, number)) {
            return None;
        }
        let mut used = self.used.lock();
        *used = used.split_off(&(oldest, 0));
        Some(
            used.entry((time, number))
                .or_default()
                .insert(u32::from_str_radix(count, 16).ok()?),
        )
    }

    fn nonce(&self, time: u64, number: u64) -> String {
        let start = format!("{time}-{number}");
        format!(
            "{start}-{}",
            &blake3::keyed_hash(&self.key, start.as_bytes()).to_hex()[..32]
        )
    }
}

fn now() -> u64 {
    jiff::Timestamp::now().as_second().cast_unsigned()
}

/// Compares two strings in a time that does not reveal where they differ.
fn constant_time_eq(a: &str, b: &str) -> bool {
    blake3::hash(a.as_bytes()) == blake3::hash(b.as_bytes())
}
