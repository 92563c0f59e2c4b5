//! Takes one random step, both on the server and in the model.

use fastrand::Rng;

use super::rules::*;
use super::{content, dav_path};
use crate::support::*;

const FILES: [&str; 5] = ["a.png", "b.png", "c.ttl", "d.ttl", "e.tmp"];
const FOLDERS: [&str; 3] = ["x", "y", "rdf_sink"];
const FLAGS: [&str; 5] = [
    "--public",
    "--no-public",
    "--private",
    "--no-private",
    "--inherit",
];
const MODES: [(&str, u8); 4] = [
    (PUBLIC, READ),
    (PRIVATE, 0),
    ("110000010", WRITE),
    ("110110110", READ | WRITE),
];

/// The way in which a step may let someone read content that they never could before.
pub enum AccessGain {
    None,
    /// The owner granted access to this tree, or removed its "private" flag.
    Grant(String),
    /// Content was written, copied or moved to this path.
    Content(String),
    /// This user joined the group.
    JoinedGroup(&'static str),
    /// A restored item has its grants again, and the group may have gained members meanwhile.
    GroupMembers,
}

pub struct RandomStep<'a> {
    pub random: &'a mut Rng,
    pub model: &'a mut Model,
    pub server: &'a TestServer,
}

impl RandomStep<'_> {
    /// Takes the step. Returns its description and the access that it may have given.
    pub fn take(&mut self) -> (String, AccessGain) {
        self.model.time += 1;
        let (kind, target) = (
            self.random.u8(..32),
            self.random.choice(self.model.items.keys()).unwrap().clone(),
        );
        // Usually pick a user who is allowed to write the target.
        let able = USERS
            .into_iter()
            .filter(|user| self.model.may(user, WRITE, &target));
        let user = match self.random.u8(..6) {
            0 => self.random.choice(USERS).unwrap(),
            _ => self.random.choice(Vec::from_iter(able)).unwrap(),
        };
        let client = &self
            .server
            .signed_in(user)
            .with("Prefer", "handling=lenient");
        let is_folder = self.model.items[&target].mark.is_none();
        let folder = if is_folder { &target } else { parent(&target) };
        let (description, gain) = match kind {
            0..7 => {
                let path = format!("{folder}/{}", self.random.choice(FILES).unwrap());
                self.put(user, client, &path)
            }
            7..10 => {
                let path = format!("{folder}/{}", self.random.choice(FOLDERS).unwrap());
                assert_agrees(
                    client.mkcol(&dav_path(&path)),
                    self.model.create(user, &path, None),
                );
                (format!("MKCOL {path}"), AccessGain::None)
            }
            10..13 => {
                assert_agrees(
                    client.delete(&dav_path(&target)),
                    self.model.delete(user, &target),
                );
                (format!("DELETE {target}"), AccessGain::None)
            }
            13 if !is_folder => {
                assert_agrees(
                    client.delete(&dav_path(&target)),
                    self.model.delete(user, &target),
                );
                self.model.time += 1;
                let (description, gain) = self.put(user, client, &target);
                (format!("DELETE and {description}"), gain)
            }
            13 | 14 => self.save(user, client, &target),
            15..20 => self.transfer(user, client, &target, kind > 16),
            20..23 => self.restore(user, client),
            23..25 => self.set_mode(user, client, &target),
            25 => self.toggle_membership(),
            _ => self.share(&target),
        };
        (format!("{user}: {description}"), gain)
    }

    fn new_mark(&self) -> String {
        format!("mark{}z", self.model.time)
    }

    fn put(&mut self, user: &'static str, client: &Client, path: &str) -> (String, AccessGain) {
        if self.model.depends_on_the_clock(user, path) {
            return skipped();
        }
        let mark = self.new_mark();
        let response = client.put(&dav_path(path), content(path, &mark));
        assert_agrees(response, self.model.create(user, path, Some(mark)));
        (format!("PUT {path}"), AccessGain::Content(path.to_owned()))
    }

    fn save(&mut self, user: &'static str, client: &Client, path: &str) -> (String, AccessGain) {
        let (model, mark, file) = (&self.model, self.new_mark(), dav_path(path));
        let is_document = path.ends_with(".png") || path.ends_with(".ttl");
        if !is_document
            || !model.may(user, READ | WRITE, path)
            || !model.may(user, WRITE, parent(path))
        {
            return skipped();
        }
        let (folder, name) = file.rsplit_once('/').unwrap();
        let scratch = match self.random.bool() {
            true => {
                let lock = format!("{folder}/.~lock.{name}%23");
                client.put(&lock, user).assert_status(201);
                client.delete(&file).assert_status(204);
                lock
            }
            false => {
                client
                    .move_to(&file, &format!("{file}~"))
                    .assert_status(201);
                format!("{file}~")
            }
        };
        client.put(&file, content(path, &mark)).assert_status(201);
        client.delete(&scratch).assert_status(204);
        self.model.save(user, path, mark);
        (
            format!("save {path} by way of {scratch}"),
            AccessGain::Content(path.to_owned()),
        )
    }

    fn transfer(
        &mut self,
        user: &'static str,
        client: &Client,
        from: &str,
        moving: bool,
    ) -> (String, AccessGain) {
        let items = self.model.items.iter();
        let folders =
            items.filter(|(path, item)| item.mark.is_none() && self.model.may(user, WRITE, path));
        let folder = self.random.choice(Vec::from_iter(folders)).unwrap().0;
        let name = match from.rsplit_once('.') {
            Some((_, "png")) => FILES[self.random.usize(..2)],
            Some((_, "ttl")) => FILES[self.random.usize(2..4)],
            Some(_) => return skipped(),
            None => self.random.choice(FOLDERS).unwrap(),
        };
        let (to, method) = (
            format!("{folder}/{name}"),
            if moving { "MOVE" } else { "COPY" },
        );
        if self.model.depends_on_the_clock(user, &to) || self.model.items.len() > 30 {
            return skipped();
        }
        let response = (client.with("Destination", &client.url(&dav_path(&to)))).send(
            method,
            &dav_path(from),
            "",
        );
        assert_agrees(response, self.model.transfer(user, from, &to, moving));
        (format!("{method} {from} {to}"), AccessGain::Content(to))
    }

    fn restore(&mut self, user: &'static str, client: &Client) -> (String, AccessGain) {
        let has_history = |path: &String| {
            !self.model.items.contains_key(path)
                || !self.model.history(owner(path), path).is_empty()
        };
        let paths = Vec::from_iter(self.model.known_paths().into_iter().filter(has_history));
        let Some(path) = self.random.choice(paths) else {
            return skipped();
        };
        let response = client.restore(&dav_path(&path));
        let restored = self.model.restore(user, &path);
        assert_agrees(response, restored.is_some());
        let gain = match restored {
            Some(Restored::Revision) => AccessGain::Content(path.clone()),
            Some(Restored::Deleted) => AccessGain::GroupMembers,
            None => AccessGain::None,
        };
        (format!("restore {path}"), gain)
    }

    fn set_mode(
        &mut self,
        user: &'static str,
        client: &Client,
        path: &str,
    ) -> (String, AccessGain) {
        let (mode, rights) = self.random.choice(MODES).unwrap();
        let element = format!("<V:virtpermissions>{mode}</V:virtpermissions>");
        assert_agrees(
            client.proppatch(&dav_path(path), "set", &element),
            owner(path) == user,
        );
        if owner(path) != user {
            return (format!("mode {mode} on {path}"), AccessGain::None);
        }
        let item = self.model.items.get_mut(path).unwrap();
        match rights {
            0 => item.make_private(),
            _ => drop(item.grants.insert(ANYONE, rights)),
        }
        let gain = if rights & READ == 0 {
            AccessGain::None
        } else {
            AccessGain::Grant(path.to_owned())
        };
        (format!("mode {mode} on {path}"), gain)
    }

    fn toggle_membership(&mut self) -> (String, AccessGain) {
        let user = self.random.choice(USERS).unwrap();
        let joins = !self.model.members.remove(user) && self.model.members.insert(user);
        let verb = if joins { "add" } else { "remove" };
        self.server.command(&["group", verb, &GROUP[1..], user], "");
        (
            format!("group {verb} {user}"),
            if joins {
                AccessGain::JoinedGroup(user)
            } else {
                AccessGain::None
            },
        )
    }

    fn share(&mut self, path: &str) -> (String, AccessGain) {
        let others = USERS.into_iter().filter(|user| *user != owner(path));
        let who = self
            .random
            .choice(Vec::from_iter(others.chain([GROUP])))
            .unwrap();
        let (item, is_home) = (self.model.items.get_mut(path).unwrap(), owner(path) == path);
        let flag = match self.random.u8(..16) {
            0..3 => format!("--read={who}"),
            3..9 => format!("--write={who}"),
            9..14 => self.random.choice(FLAGS).unwrap().to_owned(),
            _ => format!("--revoke={who}"),
        };
        let name = flag.split('=').next().unwrap();
        match name {
            "--read" => drop(item.grants.insert(who, READ)),
            "--write" => drop(item.grants.insert(who, READ | WRITE)),
            "--public" => *item.grants.entry(ANYONE).or_default() |= READ,
            "--no-private" => item.private = is_home,
            "--inherit" => (item.private, item.grants) = (is_home, Grants::new()),
            "--private" => {
                item.private = true;
                self.model.withdraw(path, None);
            }
            "--no-public" => self.model.withdraw(path, Some(ANYONE)),
            _ => self.model.withdraw(path, Some(who)),
        }
        let opens = !["--private", "--no-public", "--revoke"].contains(&name);
        let url = format!("{}{}", self.server.base, dav_path(path));
        let (code, text) = code_and_output(self.server.try_command(&["share", &url, &flag], ""));
        assert!(
            code == 0 || (!opens && text.contains("still has access")),
            "{flag} {path}: {text}"
        );
        if flag.starts_with("--revoke") && code == 0 && who != GROUP {
            let is_open = |path: &String| {
                self.model.may(who, READ, path) && !self.model.may(VISITOR, READ, path)
            };
            assert!(
                !self.model.tree(path).iter().any(is_open),
                "{flag} {path} did not fail"
            );
        }
        (
            format!("share {path} {flag}"),
            if opens {
                AccessGain::Grant(path.to_owned())
            } else {
                AccessGain::None
            },
        )
    }
}

fn skipped() -> (String, AccessGain) {
    ("nothing".to_owned(), AccessGain::None)
}

#[track_caller]
fn assert_agrees(response: Response, allowed: bool) {
    assert!(response.status < 500, "{}", response.text());
    assert_eq!(
        response.status < 300,
        allowed,
        "{} {}",
        response.status,
        response.text()
    );
}
