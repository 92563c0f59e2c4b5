//! Random writes, moves and permission changes, against a model that is too simple to be wrong.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::*;

const USERS: [&str; 2] = ["ann", "bob"];
const NAMES: [&str; 3] = ["a", "b", "rdf_sink"];
const MODES: [Option<&str>; 4] = [None, Some(PUBLIC), Some(PRIVATE), Some("110110110")];

#[derive(Clone, Default)]
struct Item {
    /// `None` for a folder.
    title: Option<String>,
    mode: Option<&'static str>,
}

/// Keyed by the path below `/DAV/home/`.
#[derive(Default)]
struct Model(BTreeMap<String, Item>, Vacated);

/// The paths that files have just been deleted from: by whom, and with what mode of their own.
type Vacated = BTreeMap<String, (String, Option<&'static str>)>;

fn within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Model {
    fn mode(&self, path: &str) -> &'static str {
        self.0[path].mode.unwrap_or_else(|| self.mode(parent(path)))
    }

    fn may_read(&self, user: &str, path: &str) -> bool {
        within(path, user) || &self.mode(path)[6..7] == "1"
    }

    fn may_write(&self, user: &str, path: &str) -> bool {
        self.0.contains_key(path) && (within(path, user) || &self.mode(path)[7..8] == "1")
    }

    fn tree(&self, top: &str) -> Vec<String> {
        self.0
            .keys()
            .filter(|path| within(path, top))
            .cloned()
            .collect()
    }

    fn may_remove(&self, user: &str, path: &str) -> bool {
        self.may_write(user, parent(path))
            && self.tree(path).iter().all(|it| self.may_write(user, it))
    }

    /// The mode that something new at this path takes over.
    fn inherited(&mut self, user: &str, path: &str, is_file: bool) -> Option<&'static str> {
        match self.0.get(path) {
            _ if !is_file => None,
            Some(old) => old.title.as_ref().and(old.mode),
            None if self.1.get(path)?.0 == user => self.1.remove(path)?.1,
            None => None,
        }
    }

    fn create(&mut self, user: &str, path: &str, title: Option<String>) -> bool {
        let allowed = match self.0.get(path) {
            Some(_) => title.is_some() && self.may_write(user, path),
            None => self.may_write(user, parent(path)),
        };
        if allowed {
            let mode = self.inherited(user, path, title.is_some());
            self.0.insert(path.to_owned(), Item { title, mode });
        }
        allowed
    }

    fn delete(&mut self, user: &str, path: &str) -> bool {
        let allowed = self.may_remove(user, path);
        if let Some(old) = self.0.get(path).filter(|_| allowed) {
            self.1.insert(
                path.to_owned(),
                (user.to_owned(), old.title.as_ref().and(old.mode)),
            );
        }
        self.0.retain(|it, _| !(allowed && within(it, path)));
        allowed
    }

    fn transfer(&mut self, user: &str, from: &str, to: &str, moving: bool) -> bool {
        let tree = self.tree(from);
        let source_allows = match moving {
            true => self.may_remove(user, from) && tree.iter().all(|it| self.may_read(user, it)),
            false => self.may_read(user, from),
        };
        if !source_allows || within(from, to) || within(to, from) || !self.may_remove(user, to) {
            return false;
        }
        let readable = tree.iter().filter(|it| self.may_read(user, it));
        let mut carried: Vec<_> = readable
            .map(|it| (it.replacen(from, to, 1), self.0[it].clone()))
            .collect();
        let (top, replaces) = (&mut carried[0].1, self.0.contains_key(to));
        top.mode = top.mode.or(self.inherited(user, to, top.title.is_some()));
        self.1
            .retain(|it, _| !(replaces && it == to || moving && it == from));
        self.0
            .retain(|it, _| !(within(it, to) || moving && within(it, from)));
        for (path, item) in carried {
            if self.0.contains_key(parent(&path)) {
                self.0.insert(path, item);
            }
        }
        true
    }

    /// What the queries of [`check`] should give within a folder.
    fn expected(&self, user: &str, folder: &str, homes: &str) -> [Vec<String>; 3] {
        let (mut files, mut graphs, mut titles) = (Vec::new(), Vec::new(), Vec::new());
        let in_sink = |path: &str| path.split('/').any(|name| name == "rdf_sink");
        for (path, item) in self.0.iter().filter(|(path, _)| self.may_read(user, path)) {
            let Some(title) = &item.title else { continue };
            files.push(format!("{homes}{path}"));
            if in_sink(path) {
                graphs.push(format!("{homes}{path} {title}"));
                titles.extend(within(path, folder).then(|| title.clone()));
            }
        }
        titles.sort();
        titles.dedup();
        files.sort();
        graphs.sort();
        [files, graphs, titles]
    }
}

fn step(random: &mut Rng, model: &mut Model, clients: &[Client]) -> String {
    let who = random.usize(..USERS.len());
    let (user, client) = (USERS[who], &clients[who]);
    let mut pick = |wanted: &dyn Fn(&Item) -> bool| {
        let paths: Vec<_> = model.0.iter().filter(|(_, item)| wanted(item)).collect();
        random.choice(paths).unwrap().0.clone()
    };
    let (old, folder) = (pick(&|_| true), pick(&|item| item.title.is_none()));
    let name = random.choice(NAMES).unwrap();
    let (new_file, new_folder) = (
        format!("{folder}/{}.ttl", &name[..1]),
        format!("{folder}/{name}"),
    );
    let new = if model.0[&old].title.is_some() {
        &new_file
    } else {
        &new_folder
    };
    let full = |path: &str| format!("/DAV/home/{path}");

    let (did, answer, allowed) = match random.u8(..12) {
        0..4 => {
            let title = random.u8(..20).to_string();
            let answer = client.put(&full(&new_file), titled(&title));
            (
                format!("PUT {new_file}"),
                answer,
                model.create(user, &new_file, Some(title)),
            )
        }
        4..6 => (
            format!("MKCOL {new_folder}"),
            client.mkcol(&full(&new_folder)),
            model.create(user, &new_folder, None),
        ),
        6 => (
            format!("DELETE {old}"),
            client.delete(&full(&old)),
            model.delete(user, &old),
        ),
        7 => (
            format!("COPY {old} {new}"),
            client.copy(&full(&old), &full(new)),
            model.transfer(user, &old, new, false),
        ),
        8..10 => (
            format!("MOVE {old} {new}"),
            client.move_to(&full(&old), &full(new)),
            model.transfer(user, &old, new, true),
        ),
        _ => {
            let mode = random.choice(MODES).unwrap();
            let element = format!(
                "<V:virtpermissions>{}</V:virtpermissions>",
                mode.unwrap_or_default()
            );
            let answer = client.proppatch(
                &full(&old),
                if mode.is_some() { "set" } else { "remove" },
                &element,
            );
            let allowed = within(&old, user);
            if allowed {
                model.0.get_mut(&old).unwrap().mode = mode.or((old == user).then_some(PRIVATE));
            }
            (format!("mode {mode:?} on {old}"), answer, allowed)
        }
    };
    assert_eq!(
        answer.status < 300,
        allowed,
        "{user}: {did}: {} {}",
        answer.status,
        answer.text()
    );
    format!("{user}: {did}")
}

fn check(server: &TestServer, model: &Model, folder: &str, history: &[String]) {
    let homes = format!("{}/DAV/home/", server.base);
    let queries = [
        "SELECT ?file { ?file a sioc:Item }".to_owned(),
        "SELECT ?g ?title { GRAPH ?g { <urn:x:thing> dc:title ?title } }".to_owned(),
        format!("SELECT ?title FROM <{homes}{folder}> {{ <urn:x:thing> dc:title ?title }}"),
    ];
    let callers = USERS.map(|user| (user, server.signed_in(user)));
    for (user, client) in callers
        .into_iter()
        .chain([("anonymous", server.anonymous())])
    {
        let found = queries.each_ref().map(|query| client.select(query));
        assert_eq!(
            found,
            model.expected(user, folder, &homes),
            "for {user} after {history:#?}"
        );
    }
}

fn agrees_with_the_model(seed: u64) {
    let (mut random, mut server, mut model) =
        (Rng::with_seed(seed), TestServer::start(), Model::default());
    for user in USERS {
        server.user(user);
        for (name, mode) in [
            ("", Some(PRIVATE)),
            ("/Public", Some(PUBLIC)),
            ("/rdf_sink", None),
        ] {
            model
                .0
                .insert(format!("{user}{name}"), Item { title: None, mode });
        }
    }
    let mut history = Vec::new();
    for round in 1..=60 {
        let clients = USERS.map(|user| server.signed_in(user).with("Prefer", "handling=lenient"));
        // Several at a time, so that some land on resources that are still being indexed.
        for _ in 0..random.u8(1..8) {
            history.push(step(&mut random, &mut model, &clients));
        }
        if round % 20 == 0 {
            server.restart();
        }
        let folder = random.choice(model.0.keys()).unwrap();
        check(&server, &model, folder, &history);
    }
}

#[test]
fn each_user_sees_what_the_model_says() {
    (1..=3).for_each(agrees_with_the_model);
}
