//! Where a test's server keeps its drive, as the variables that say so.

use std::collections::BTreeMap;

use super::services::S3_KEYS;

/// The ports of PostgreSQL and S3, with a comma between, for all servers that name no storage.
pub const SERVICES_VARIABLE: &str = "VALISE_TEST_SERVICES";

/// By default, in the data directory.
#[derive(Clone, Default)]
pub struct Storage(pub BTreeMap<&'static str, String>);

impl Storage {
    pub fn from_env() -> Self {
        let ports = std::env::var(SERVICES_VARIABLE).unwrap_or_default();
        let Some((postgresql, s3)) = ports.split_once(',') else {
            return Self::default();
        };
        // With one connection, a read within a read would show as a hang.
        (Self::in_postgresql(postgresql.parse().unwrap()).and_s3(s3.parse().unwrap()))
            .with("VALISE_CATALOG_CONNECTIONS", "1")
    }

    /// In a new database.
    pub fn in_postgresql(port: u16) -> Self {
        let (server, name) = (format!("postgres://postgres@127.0.0.1:{port}"), new_name());
        let mut client = postgres::Client::connect(&server, postgres::NoTls).unwrap();
        client
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .unwrap();
        Self::default().with("VALISE_CATALOG", format!("{server}/{name}"))
    }

    /// Under a new prefix.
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

    /// The same, reached by way of another port.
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
