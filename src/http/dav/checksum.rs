//! The `OC-Checksum` header, which sync clients send so that the server can verify an upload.

use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::Sha256;

use crate::exchange::{HttpError, Result};

pub struct Checksum {
    expected: String,
    hasher: Hasher,
}

enum Hasher {
    Sha256(Sha256),
    Sha1(Sha1),
    Md5(Md5),
    Adler32(adler2::Adler32),
}

impl Checksum {
    /// Parses a header such as `SHA1:0a4d55a8…`. If it lists several checksums, the first is used.
    pub fn parse(header: &str) -> Result<Self> {
        let first = header
            .split(' ')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let (algorithm, expected) = first.split_once(':').unwrap_or_default();
        let hasher = match algorithm {
            "sha256" => Hasher::Sha256(Sha256::new()),
            "sha1" => Hasher::Sha1(Sha1::new()),
            "md5" => Hasher::Md5(Md5::new()),
            "adler32" => Hasher::Adler32(adler2::Adler32::new()),
            _ => {
                return Err(HttpError::bad_request(
                    "OC-Checksum must be SHA256, SHA1, MD5 or ADLER32, then a colon and the checksum",
                ));
            }
        };
        Ok(Self {
            expected: expected.to_owned(),
            hasher,
        })
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match &mut self.hasher {
            Hasher::Sha256(hasher) => hasher.update(bytes),
            Hasher::Sha1(hasher) => hasher.update(bytes),
            Hasher::Md5(hasher) => hasher.update(bytes),
            Hasher::Adler32(hasher) => hasher.write_slice(bytes),
        }
    }

    pub fn verify(self) -> Result<()> {
        let found = match self.hasher {
            Hasher::Sha256(hasher) => hex::encode(hasher.finalize()),
            Hasher::Sha1(hasher) => hex::encode(hasher.finalize()),
            Hasher::Md5(hasher) => hex::encode(hasher.finalize()),
            Hasher::Adler32(hasher) => format!("{:08x}", hasher.checksum()),
        };
        // Some clients write an Adler sum without its leading zeros.
        if found.trim_start_matches('0') == self.expected.trim_start_matches('0') {
            return Ok(());
        }
        Err(HttpError::bad_request(format!(
            "the upload has the checksum {found}, not {}",
            self.expected
        )))
    }
}
