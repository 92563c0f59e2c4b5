//! Shorthands for links, tokens and zip files.

use std::collections::BTreeMap;
use std::io::Cursor;

use super::{Client, Response, TestServer, read_all};

impl TestServer {
    /// Runs a command whose arguments have no spaces.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.command(&Vec::from_iter(line.split_whitespace()), "")
    }

    /// Makes a link to a path, which is in demo's home unless it starts with a slash. Returns a client
    /// whose relative paths are beneath the link.
    #[track_caller]
    pub fn link(&self, path: &str, flags: &str) -> Client {
        let link = self.run(&format!("link add {} {flags}", self.anonymous().path(path)));
        self.anonymous().in_folder(link.trim())
    }

    /// Returns a client with a new token of this user.
    #[track_caller]
    pub fn token(&self, user: &str, flags: &str) -> Client {
        let token = self.run(&format!(
            "token add {user} token-{} {flags}",
            fastrand::u32(..)
        ));
        self.anonymous()
            .in_home_of(user)
            .with("Authorization", &format!("Bearer {}", token.trim()))
    }
}

impl Response {
    /// Returns the content of each member of a zip file.
    #[track_caller]
    pub fn unzip(&self) -> BTreeMap<String, Vec<u8>> {
        assert_eq!(self.status, 200, "{}", self.text());
        let mut archive = zip::ZipArchive::new(Cursor::new(&self.body)).unwrap();
        let count = archive.len();
        let member = |index| {
            let file = archive.by_index(index).unwrap();
            (
                String::from_utf8(file.name_raw().to_vec()).unwrap(),
                read_all(file),
            )
        };
        (0..count).map(member).collect()
    }

    #[track_caller]
    pub fn zip_names(&self) -> Vec<String> {
        self.unzip().into_keys().collect()
    }
}
