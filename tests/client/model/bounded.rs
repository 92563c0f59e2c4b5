//! A link and a bounded token on a folder, which must reach exactly what the model says.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::rules::{Model, USERS, owner, parent, within};
use super::{dav_path, marks_in};
use crate::support::*;

pub struct Bounded {
    /// The item that the link is on.
    id: usize,
    link: Client,
    /// The token's user and path. Unlike the link, it does not follow a move.
    user: &'static str,
    bound: String,
    token: Client,
}

impl Bounded {
    pub fn new(random: &mut Rng, server: &TestServer, model: &Model) -> Self {
        let folders = model.items.iter().filter(|(_, item)| item.mark.is_none());
        let (path, item) = random.choice(Vec::from_iter(folders)).unwrap();
        let user = random
            .choice(Vec::from_iter(
                USERS.into_iter().filter(|user| model.can_read(user, path)),
            ))
            .unwrap();
        let url = format!("{}{}", server.base, dav_path(path));
        let link = server.run(&format!("link add {url}"));
        let link = server.anonymous().in_folder(link.trim());
        Self {
            id: item.id,
            link,
            user,
            bound: path.clone(),
            token: server.token(user, &format!("--path {url}")),
        }
    }

    /// Returns whether the link still works. `step` describes what was done last.
    pub fn check(&self, server: &TestServer, model: &Model, step: &str) -> bool {
        self.check_token(&self.token.via_node(server), model);
        let link = self.link.via_node(server);
        let top = model
            .items
            .iter()
            .find(|(_, item)| item.id == self.id)
            .map(|(path, _)| path);
        let closes = |top: &String| match Vec::from_iter(step.split([' ', ':']))[..] {
            [.., "share", path, "--private"] => within(top, path),
            [.., "share", path, "--inherit"] => path == top,
            [user, "", "mode", PRIVATE, "on", path] => path == top && user == owner(top),
            _ => false,
        };
        let zip = link.get("?zip");
        let Some(top) = top.filter(|top| !closes(top)) else {
            assert!([404, 429].contains(&zip.status), "an ended link works");
            return false;
        };
        let is_cut_off = |path: &str| {
            std::iter::successors(Some(path), |path| Some(parent(path)))
                .take_while(|path| path != top)
                .any(|path| model.items[path].private)
        };
        let mut expected = BTreeSet::new();
        for (path, item) in model
            .items
            .iter()
            .filter(|(path, item)| within(path, top) && item.mark.is_some())
        {
            let mark = item
                .mark
                .clone()
                .filter(|_| !is_cut_off(path) && !path.ends_with(".tmp"));
            assert_eq!(
                marks_in(&link.get(&path[top.len() + 1..]).text()).next(),
                mark,
                "the link gets {path}"
            );
            expected.extend(mark);
        }
        let zipped = zip
            .unzip()
            .into_values()
            .filter_map(|content| marks_in(&String::from_utf8_lossy(&content)).next());
        assert_eq!(BTreeSet::from_iter(zipped), expected, "the link's zip");
        true
    }

    fn check_token(&self, token: &Client, model: &Model) {
        let mut indexed = BTreeSet::new();
        for (path, _) in model.items.iter().filter(|(_, item)| item.mark.is_some()) {
            let may_read = within(path, &self.bound) && model.can_read(self.user, path);
            assert_eq!(
                token.can_read(&dav_path(path)),
                may_read,
                "the token gets {path}"
            );
            indexed
                .extend((may_read && !path.ends_with(".tmp")).then(|| token.iri(&dav_path(path))));
            if !within(path, &self.bound) {
                assert_ne!(
                    token.get(&format!("{}?history", dav_path(path))).status,
                    200,
                    "the past of {path}"
                );
            }
        }
        assert_eq!(
            token.select("SELECT ?file { ?file a sioc:Item }"),
            Vec::from_iter(indexed),
            "the token's query"
        );
        let (feed, found) = (
            token.get("/changes?limit=1000").json(),
            token.select("SELECT ?file { ?file valise:matches 'mark*' }"),
        );
        let told = feed["changes"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|change| [&change["path"], &change["from"]])
            .filter_map(|path| path.as_str());
        for path in told
            .chain(found.iter().map(String::as_str))
            .map(|path| path.split_once("/DAV/home/").unwrap().1)
        {
            assert!(within(path, &self.bound), "the token is told of {path}");
        }
    }
}
