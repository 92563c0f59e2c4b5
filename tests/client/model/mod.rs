//! A model-based test of access control. Several users take random steps, and after each one every
//! way of reading is compared with the model. Independently of the model, no one may gain access to
//! content unless the step explains it.

mod bounded;
mod rules;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::support::*;
use bounded::Bounded;
use rules::*;
use steps::{AccessGain, RandomStep};

const STEPS: usize = 90;

fn dav_path(path: &str) -> String {
    format!("/DAV/home/{path}")
}

/// Returns a one-pixel PNG or Turtle, depending on the path, with this mark as its title.
fn content(path: &str, mark: &str) -> Vec<u8> {
    if !path.ends_with(".png") {
        return title_triple(mark).into_bytes();
    }
    let pixel = read_all(flate2::read::ZlibEncoder::new(&[0, 0][..], <_>::default()));
    let chunks = [
        [b"IHDR", &[0, 0, 0, 1, 0, 0, 0, 1, 8, 0, 0, 0, 0][..]].concat(),
        format!("tEXtTitle\0{mark}").into_bytes(),
        [b"IDAT", &pixel[..]].concat(),
        b"IEND".to_vec(),
    ];
    let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
    for chunk in chunks {
        let length = u32::try_from(chunk.len() - 4).unwrap();
        png.extend(
            [
                &length.to_be_bytes()[..],
                &chunk,
                &crc32fast::hash(&chunk).to_be_bytes(),
            ]
            .concat(),
        );
    }
    png
}

fn marks_in(text: &str) -> impl Iterator<Item = String> {
    let numbers = text
        .split("mark")
        .skip(1)
        .filter_map(|rest| rest.split_once('z')?.0.parse().ok());
    numbers.map(|number: usize| format!("mark{number}z"))
}

/// Checks what one user can read, and remembers what they have ever been able to read.
struct Observer {
    user: &'static str,
    ever_read: BTreeSet<String>,
    cursor: u64,
    /// The files that exist according to the user's change feed.
    followed: BTreeSet<String>,
}

impl Observer {
    fn check(&mut self, server: &TestServer, model: &Model, gain: &AccessGain, folder: &str) {
        let client = &match self.user {
            VISITOR => server.anonymous(),
            user => server.signed_in(user),
        };
        let present = self.download(client, model);
        for (path, mark) in present
            .iter()
            .filter(|(_, mark)| !self.ever_read.contains(*mark))
        {
            let is_expected = match gain {
                AccessGain::None => false,
                AccessGain::Grant(top) | AccessGain::Content(top) => within(path, top),
                AccessGain::JoinedGroup(user) => *user == self.user,
                AccessGain::GroupMembers => model.members.contains(self.user),
            };
            assert!(
                is_expected,
                "{:?} has come to read {mark} at {path}",
                self.user
            );
        }
        self.ever_read.extend(present.values().cloned());
        self.check_listing(client, model, folder);
        self.check_queries(client, &present, folder);
        self.check_history(client, model);
        self.check_feed(client, &present);
    }

    /// Downloads every file, and returns the mark of each that the user can read.
    fn download(&self, client: &Client, model: &Model) -> BTreeMap<String, String> {
        let mut present = BTreeMap::new();
        for (path, item) in model.items.iter().filter(|(_, item)| item.mark.is_some()) {
            let (response, may_read) =
                (client.get(&dav_path(path)), model.can_read(self.user, path));
            let mark = marks_in(&response.text()).next();
            assert_eq!(
                mark,
                item.mark.clone().filter(|_| may_read),
                "{:?} gets {path}",
                self.user
            );
            if path.ends_with(".png") {
                let thumbnail = client.get(&format!("{}?thumbnail", dav_path(path)));
                assert_eq!(
                    thumbnail.status == 200,
                    may_read,
                    "{:?} sees {path}",
                    self.user
                );
            }
            present.extend(mark.map(|mark| (path.clone(), mark)));
        }
        present
    }

    fn check_listing(&self, client: &Client, model: &Model, folder: &str) {
        let mut readable = model.tree(folder);
        readable.retain(|path| model.can_read(self.user, path));
        let response = client.propfind(&dav_path(folder), "infinity", "<D:resourcetype/>");
        let is_bare_public = |path: &String| {
            *path == format!("{}/Public", owner(path))
                && !model
                    .tree(path)
                    .iter()
                    .any(|inner| inner != path && model.can_read(self.user, inner))
        };
        let is_hidden_top = self.user == VISITOR
            && (!model.can_read(VISITOR, folder) || is_bare_public(&folder.to_owned()));
        readable.retain(|path| {
            path == folder || !is_bare_public(path) || model.can_read(self.user, owner(path))
        });
        // A user also sees the folders on the way to what they may read.
        let ways = model
            .tree(folder)
            .into_iter()
            .filter(|way| self.user != VISITOR && readable.iter().any(|path| within(path, way)));
        let readable = Vec::from_iter(ways.chain(readable.clone()));
        if readable.is_empty() || is_hidden_top {
            return assert!(
                (401..500).contains(&response.status),
                "{:?} lists {folder}",
                self.user
            );
        }
        let path = |href: String| href["/DAV/home/".len()..].trim_end_matches('/').to_owned();
        let listed = BTreeSet::from_iter(response.hrefs().into_iter().map(path));
        assert_eq!(listed, BTreeSet::from_iter(readable), "for {:?}", self.user);
    }

    fn check_queries(&self, client: &Client, present: &BTreeMap<String, String>, folder: &str) {
        let files = present.iter().filter(|(path, _)| !path.ends_with(".tmp"));
        let is_read =
            |path: &str| path.ends_with(".png") || path.split('/').any(|name| name == "rdf_sink");
        let with_title = files.clone().filter(|(path, _)| is_read(path));
        let iri = |path: &String| client.iri(&dav_path(path));
        let in_folder = with_title.clone().filter(|(path, _)| within(path, folder));
        let expectations: [(String, BTreeSet<String>); 4] = [
            (
                "SELECT ?file { ?file a sioc:Item }".into(),
                files.map(|(path, _)| iri(path)).collect(),
            ),
            (
                "SELECT ?g ?title { GRAPH ?g { ?thing dc:title ?title } }".into(),
                with_title
                    .clone()
                    .map(|(path, mark)| format!("{} {mark}", iri(path)))
                    .collect(),
            ),
            (
                format!(
                    "SELECT DISTINCT ?title FROM <{}> {{ ?thing dc:title ?title }}",
                    dav_path(folder)
                ),
                in_folder.map(|(_, mark)| mark.clone()).collect(),
            ),
            (
                "SELECT ?file { ?file valise:matches 'mark*' }".into(),
                with_title.map(|(path, _)| iri(path)).collect(),
            ),
        ];
        for (query, expected) in expectations {
            assert_eq!(
                client.select(&query),
                Vec::from_iter(expected),
                "{:?} asks {query}",
                self.user
            );
        }
    }

    fn check_history(&self, client: &Client, model: &Model) {
        for path in model.known_paths().iter().filter(|path| path.contains('.')) {
            let response = client.get(&format!("{}?history", dav_path(path)));
            let mut marks = Vec::new();
            if response.status == 200 {
                for version in response.json()["versions"].as_array().unwrap() {
                    let earlier = client.get(&format!(
                        "{}?version={}",
                        dav_path(path),
                        version["version"]
                    ));
                    marks.extend(marks_in(&earlier.assert_status(200).text()));
                }
            }
            marks.sort();
            assert!(
                marks.iter().all(|mark| self.ever_read.contains(mark)),
                "{:?} reads the past of {path}",
                self.user
            );
            assert_eq!(
                marks,
                model.history(self.user, path),
                "the history of {path} for {:?}",
                self.user
            );
        }
    }

    fn check_feed(&mut self, client: &Client, present: &BTreeMap<String, String>) {
        loop {
            let page = client.get(&format!(
                "/changes?since={}&limit=1000&triples=true",
                self.cursor
            ));
            for mark in marks_in(&page.text()) {
                let may_read = match self.user {
                    VISITOR => present.values().any(|known| *known == mark),
                    _ => self.ever_read.contains(&mark),
                };
                assert!(may_read, "the feed tells {:?} of {mark}", self.user);
            }
            let page = page.assert_status(200).json();
            for change in page["changes"].as_array().unwrap() {
                let path =
                    |key: &str| Some(change[key].as_str()?.strip_prefix("/DAV/home/")?.to_owned());
                let is_deleted = change["kind"] == "deleted";
                if let Some(gone) = path(if is_deleted { "path" } else { "from" }) {
                    self.followed.remove(&gone);
                }
                self.followed
                    .extend(path("path").filter(|path| !is_deleted && !path.ends_with('/')));
            }
            self.cursor = page["next"].as_u64().unwrap();
            if page["more"] == false {
                break;
            }
        }
        let files = present.keys().filter(|path| !path.ends_with(".tmp"));
        assert_eq!(
            self.followed,
            files.cloned().collect(),
            "the feed of {:?}",
            self.user
        );
    }

    fn reset_feed(&mut self) {
        (self.cursor, self.followed) = (0, BTreeSet::new());
    }
}

fn agrees_with_the_model(seed: u64) {
    let (mut random, mut server, mut model) =
        (Rng::with_seed(seed), TestServer::start(), Model::default());
    for user in USERS {
        server.user(user);
        for name in ["", "/Public", "/rdf_sink"] {
            let mut folder = model.new_item(None);
            folder.private = name.is_empty();
            folder
                .grants
                .extend((name == "/Public").then_some((ANYONE, READ)));
            model.items.insert(format!("{user}{name}"), folder);
        }
    }
    server.command(&["group", "add", &GROUP[1..]], "");
    let mut observers = Vec::from_iter(USERS.into_iter().chain([VISITOR]).map(|user| Observer {
        user,
        ever_read: BTreeSet::new(),
        cursor: 0,
        followed: BTreeSet::new(),
    }));
    let (mut bounded, mut choices) = (None::<Bounded>, Rng::with_seed(seed));
    for number in 1..=STEPS {
        let mut step = RandomStep {
            random: &mut random,
            model: &mut model,
            server: &server,
        };
        let (description, gain) = step.take();
        // The test's output is shown if it fails.
        println!("seed {seed}, step {number}: {description}");
        if number % 40 == 0 {
            // After a clean stop, the server resumes from what it saved.
            if number % 80 == 40 {
                server.stop();
            }
            server.restart();
        }
        let folders = model.items.iter().filter(|(_, item)| item.mark.is_none());
        let folder = random.choice(Vec::from_iter(folders)).unwrap().0;
        let kept = bounded
            .filter(|bounded| bounded.check(&server, &model, &description) && number % 10 != 0);
        bounded = kept.or_else(|| Some(Bounded::new(&mut choices, &server, &model)));
        for observer in &mut observers {
            if description.contains("group ") || number == STEPS {
                observer.reset_feed();
            }
            observer.check(&server, &model, &gain, folder);
        }
    }
}

/// Set `VALISE_MODEL_SEEDS=100` for a longer run.
#[test]
fn each_user_reads_what_the_model_says_and_only_what_was_shared_with_them() {
    let seeds = std::env::var("VALISE_MODEL_SEEDS").map_or(3, |count| count.parse().unwrap());
    (1..=seeds).for_each(agrees_with_the_model);
}
