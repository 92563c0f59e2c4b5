//! Support code for the client tests: the server under test, an HTTP client, mocks and fixtures.

mod browser;
mod client;
mod multistatus;
mod relay;
mod server;
mod services;
mod site;
mod storage;
mod team;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use client::{Client, Response, property_update};
pub use relay::TcpRelay;
pub use server::{TestServer, run, valise};
pub use services::{Service, free_port};
pub use site::{MockResponse, MockSite, RecordedRequest};
pub use storage::{SERVICES_VARIABLE, Storage};

/// The `virtpermissions` value that lets anyone read.
pub const PUBLIC: &str = "110100100";
/// The `virtpermissions` value that gives access to the owner alone.
pub const PRIVATE: &str = "110000000";
/// The XML namespace of Virtuoso's WebDAV properties.
pub const VIRT: &str = "http://www.openlinksw.com/virtuoso/webdav/1.0/";
/// A graph pattern with so many solutions that no query over it finishes.
pub const ENDLESS_PATTERN: &str =
    "{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?n ?o . ?p ?q ?r . ?s ?t ?u }";
/// An empty list, for `assert_eq!`.
pub const NONE: [&str; 0] = [];

/// Resolves a path relative to the repository's root.
pub fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(name: &str) -> Vec<u8> {
    fs::read(project_path("fixtures").join(name)).unwrap()
}

/// Unpacks an archive of the project, such as a data directory that a release wrote.
pub fn unpack(archive: &str, folder: &Path) {
    let decoder = flate2::read::GzDecoder::new(fs::File::open(project_path(archive)).unwrap());
    tar::Archive::new(decoder).unpack(folder).unwrap();
}

/// Returns Turtle with one triple, which gives `<urn:x:thing>` this title.
pub fn title_triple(title: &str) -> String {
    format!("<urn:x:thing> <http://purl.org/dc/elements/1.1/title> \"{title}\" .\n")
}

/// Returns N-Triples with `count` triples, each with `mark` as its object.
pub fn numbered_triples(count: usize, mark: &str) -> String {
    (0..count)
        .map(|n| format!("<urn:x:{n}> <urn:x:p> \"{mark}\" .\n"))
        .collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    read_all(flate2::read::GzEncoder::new(bytes.as_ref(), <_>::default()))
}

pub fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Encodes pairs as a form body or a query string.
pub fn form(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish()
}

/// Returns a command's exit code, and its stdout followed by its stderr.
pub fn code_and_output(output: Output) -> (i32, String) {
    let printed = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.code().unwrap(), printed.unwrap())
}

/// Polls until `attempt` returns a value, for events that the server does not announce. The timeout
/// only keeps a failing test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(
            started.elapsed() < Duration::from_secs(120),
            "it never happened that {what}"
        );
        sleep(Duration::from_millis(20));
    }
}
