//! The `sync-collection` REPORT.

use std::collections::BTreeMap;

use crate::support::*;

fn report(client: &Client, path: &str, token: &str, level: &str) -> Response {
    let body = format!(
        "<sync-collection xmlns='DAV:'><sync-token>{token}</sync-token>\
         <sync-level>{level}</sync-level><prop><getetag/></prop></sync-collection>"
    );
    client.send("REPORT", path, body)
}

/// Returns each href with its entity tag, or with `None` if the resource is gone.
fn entries(multistatus: &Response) -> Vec<(String, Option<String>)> {
    let text = multistatus.text();
    let document = roxmltree::Document::parse(&text).unwrap();
    let responses = document
        .descendants()
        .filter(|node| node.has_tag_name("response"));
    let entry = |response: roxmltree::Node<'_, '_>| {
        let text = |name| {
            response
                .descendants()
                .find(|node| node.has_tag_name(name))
                .map(|node| node.text().unwrap_or_default().to_owned())
        };
        (text("href").unwrap(), text("getetag"))
    };
    responses.map(entry).collect()
}

#[test]
fn a_report_lists_what_changed_since_its_token() {
    let server = TestServer::start();
    let (demo, anyone) = (server.user("demo"), server.anonymous());
    for name in ["same", "changed", "de%CC%81leted", "moved", "secret"] {
        demo.put(&format!("Public/{name}"), name).assert_status(201);
    }
    demo.set_mode("Public/secret", PRIVATE);
    let first = report(&anyone, "Public/", "", "1");
    assert_eq!(first.hrefs().len(), 4);
    let token = first.dav_texts("sync-token").concat();
    assert_eq!(
        anyone
            .propfind("Public/", "0", "<D:sync-token/>")
            .property("sync-token")
            .1,
        token
    );

    demo.put("Public/changed", "again").assert_status(204);
    demo.delete("Public/d%C3%A9leted").assert_status(204);
    demo.delete("Public/secret").assert_status(204);
    demo.move_to("Public/moved", "private-name")
        .assert_status(201);
    let changes = entries(&report(&anyone, "Public/", &token, "1"));
    let changes: Vec<_> = changes
        .iter()
        .map(|(href, tag)| (href.rsplit('/').next().unwrap(), tag.is_some()))
        .collect();
    assert_eq!(
        changes,
        [
            ("changed", true),
            ("de%CC%81leted", false),
            ("moved", false)
        ]
    );

    report(&anyone, "Public/", "urn:x:other", "1")
        .assert_status(403)
        .assert_contains("valid-sync-token");
    report(&demo, "rdf_sink/", &token, "1")
        .assert_status(403)
        .assert_contains("valid-sync-token");
    report(&anyone, "", "", "1").assert_status(401);
}

#[test]
fn a_client_that_follows_the_reports_has_what_a_listing_shows() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("Public/always", "").assert_status(201);
    let mut random = fastrand::Rng::with_seed(1);
    let mut followers = [
        (demo.clone(), "infinite"),
        (server.anonymous(), "infinite"),
        (server.anonymous(), "1"),
    ]
    .map(|(client, level)| (client, level, String::new(), BTreeMap::new()));
    let (mut deltas, mut max_listed) = (0, 0);
    for round in 0..150 {
        for _ in 0..random.u8(1..6) {
            let mut path = || {
                let names =
                    (0..random.u8(1..4)).map(|_| random.choice(["/a", "/b", "/c~"]).unwrap());
                format!("Public{}", names.collect::<String>())
            };
            let (one, other) = (path(), path());
            match random.u8(..20) {
                0..6 => demo.mkcol(&one),
                6..12 => demo.put(&one, round.to_string()),
                12..14 => demo.delete(&one),
                14..16 => demo.copy(&one, &other),
                16..19 => demo.move_to(&one, &other),
                _ => demo.proppatch(
                    &one,
                    random.choice(["set", "remove"]).unwrap(),
                    "<V:virtpermissions>110000000</V:virtpermissions>",
                ),
            };
        }
        for (client, level, token, mirror) in &mut followers {
            let mut response = report(client, "Public/", token, level);
            deltas += usize::from(response.status == 207);
            if response.status == 403 {
                mirror.clear();
                response = report(client, "Public/", "", level);
            }
            *token = response.dav_texts("sync-token").concat();
            for (href, tag) in entries(&response) {
                match tag {
                    Some(tag) => drop(mirror.insert(href, Some(tag))),
                    None => mirror.retain(|known, _| {
                        *known != href && !(href.ends_with('/') && known.starts_with(&href))
                    }),
                }
            }
            let listed: BTreeMap<_, _> = entries(&report(client, "Public/", "", level))
                .into_iter()
                .collect();
            assert_eq!(*mirror, listed, "round {round}, level {level}");
            max_listed = max_listed.max(listed.len());
        }
    }
    assert!(max_listed > 3, "the random writes changed too little");
    assert!(
        deltas > 300,
        "only {deltas} reports went on from their token"
    );
}
