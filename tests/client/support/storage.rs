//! Chooses where a test's server stores its catalog and blobs.

use std::collections::BTreeMap;

use super::services::S3_KEYS;

/// If set, holds the comma-separated ports of PostgreSQL and S3, which every server then uses
/// unless its test chooses a storage.
pub const SERVICES_VARIABLE: &str = "VALISE_TEST_SERVICES";

/// The environment variables that configure storage. With none, the data directory is used.
#[derive(Clone, Default)]
pub struct Storage(pub BTreeMap<&'static str, String>);

impl Storage {
    pub fn from_env() -> Self {
        let ports = std::env::var(SERVICES_VARIABLE).unwrap_or_default();
        let Some((postgresql, s3)) = ports.split_once(',') else {
            return Self::default();
        };
        // With one connection, a nested read would show up as a hang.
        (Self::in_postgresql(postgresql.parse().unwrap()).and_s3(s3.parse().unwrap()))
            .with("VALISE_CATALOG_CONNECTIONS", "1")
    }

    /// Keeps the catalog in a new PostgreSQL database.
    pub fn in_postgresql(port: u16) -> Self {
        let (server, name) = (format!("postgres://postgres@127.0.0.1:{port}"), new_name());
        let mut client = postgres::Client::connect(&server, postgres::NoTls).unwrap();
        client
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .unwrap();
        Self::default().with("VALISE_CATALOG", format!("{server}/{name}"))
    }

    /// Keeps the blobs in S3, under a new prefix.
    pub fn and_s3(mut self, port: u16) -> Self {
        self.0
            .extend(S3_KEYS.map(|(name, value)| (name, value.to_owned())));
        self.with("VALISE_BLOBS", format!("s3://drive/{}", new_name()))
            .with("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"))
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.0.insert(name, value.into());
        self
    }

    /// Returns the same storage, reached through port `to` in place of `from`.
    pub fn rerouted(&self, from: u16, to: u16) -> Self {
        let reroute = |value: &String| value.replace(&format!(":{from}"), &format!(":{to}"));
        Self(
            self.0
                .iter()
                .map(|(name, value)| (*name, reroute(value)))
                .collect(),
        )
    }
}

fn new_name() -> String {
    format!("t{}", fastrand::u64(..))
}
