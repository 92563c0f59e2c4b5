//! The change feed.

use std::io::{BufRead, BufReader};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

/// Reads the change feed, and keeps its cursor between pages.
struct Follower {
    client: Client,
    since: Value,
}

impl Follower {
    fn new(client: &Client) -> Self {
        let since = client.get("/changes?since=now").json()["next"].clone();
        Self {
            client: client.clone(),
            since,
        }
    }

    fn page(&mut self, parameters: &str) -> Vec<Value> {
        let url = format!("/changes?since={}{parameters}", self.since);
        let page = self.client.get(&url).assert_status(200).json();
        self.since = page["next"].clone();
        page["changes"].as_array().unwrap().clone()
    }

    fn summaries(&mut self) -> Vec<String> {
        self.page("").iter().map(summarize).collect()
    }

    fn triples(&mut self) -> Vec<Value> {
        let lists = |change: &Value| json!([change["added"], change["removed"]]);
        self.page("&triples=true").iter().map(lists).collect()
    }
}

fn summarize(change: &Value) -> String {
    let fields = ["kind", "from", "path", "status"].map(|key| change[key].as_str());
    Vec::from_iter(fields.into_iter().flatten())
        .join(" ")
        .replace("/DAV/home/demo/", "")
}

fn title_line(title: &str) -> String {
    title_triple(title).trim_end().to_owned()
}

#[test]
fn each_change_comes_with_its_path_kind_and_status() {
    let server = TestServer::start();
    let demo = server.user("demo").with("Prefer", "handling=lenient");
    let mut feed = Follower::new(&demo);
    demo.mkcol("rdf_sink/in");
    demo.put("rdf_sink/in/a%20b.ttl", "bad");
    demo.put("rdf_sink/in/a.tmp", "scratch").assert_success();
    assert_eq!(
        feed.summaries(),
        [
            "created rdf_sink/in/",
            "created rdf_sink/in/a%20b.ttl failed"
        ]
    );

    demo.put("rdf_sink/in/a%20b.ttl", title_triple("A"));
    demo.put("rdf_sink/in/a%20b.ttl", title_triple("B"));
    demo.set_virt_property("rdf_sink/in/a%20b.ttl", "virtpublictags", Some("cat"));
    let kinds = [
        "updated rdf_sink/in/a%20b.ttl superseded",
        "updated rdf_sink/in/a%20b.ttl loaded",
        "edited rdf_sink/in/a%20b.ttl loaded",
    ];
    assert_eq!(feed.summaries(), kinds);
    demo.move_to("rdf_sink/in", "rdf_sink/on");
    assert_eq!(
        feed.summaries(),
        [
            "moved rdf_sink/in/ rdf_sink/on/",
            "moved rdf_sink/in/a%20b.ttl rdf_sink/on/a%20b.ttl loaded"
        ]
    );
    demo.delete("rdf_sink/on");
    assert_eq!(
        feed.summaries(),
        ["deleted rdf_sink/on/", "deleted rdf_sink/on/a%20b.ttl"]
    );
    assert_eq!(feed.summaries(), NONE);
}

#[test]
fn pages_give_every_change_once() {
    let server = TestServer::start();
    let demo = server.user("demo");
    (0..5).for_each(|n| drop(demo.put(&format!("{n}.txt"), "a")));
    let all = Follower {
        client: demo.clone(),
        since: json!(0),
    }
    .page("");
    assert_eq!(
        all.len(),
        9,
        "two public folders, the home, its sink and five files"
    );

    let mut feed = Follower {
        client: demo.clone(),
        since: json!(0),
    };
    assert_eq!([(); 3].map(|()| feed.page("&limit=4")).concat(), all);
    assert_eq!(demo.get("/changes?limit=8").json()["more"], true);
    assert_eq!(demo.get("/changes?limit=9").json()["more"], false);
    demo.get("/changes?since=soon").assert_status(400);
    demo.get("/changes?since=1000").assert_status(410);
}

#[test]
fn the_feed_lists_added_and_removed_triples_on_request() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mut feed = Follower::new(&demo);
    demo.put("rdf_sink/a.trig", title_triple("A") + &title_triple("B"));
    demo.put(
        "rdf_sink/a.trig",
        format!("{} <urn:g> {{ {} }}", title_triple("B"), title_triple("C")),
    );
    demo.delete("rdf_sink/a.trig");
    let named = title_line("C").replace(" .", " <urn:g> .");
    let expected = [
        json!([[title_line("A"), title_line("B")], []]),
        json!([[named], [title_line("A")]]),
        json!([[], [title_line("B"), named]]),
    ];
    assert_eq!(feed.triples(), expected);

    demo.put("a.pdf", fixture("pdf/titled.pdf"));
    assert!(
        feed.triples()[0][0]
            .to_string()
            .contains("/a.pdf> <http://purl.org/dc/elements/1.1/title>")
    );
}

#[test]
fn a_move_into_or_out_of_view_appears_as_a_creation_or_deletion() {
    let server = TestServer::start();
    let (demo, anonymous) = (server.user("demo"), server.anonymous());
    demo.mkcol("Public/rdf_sink");
    let (mut feed, mut late_feed) = (Follower::new(&anonymous), Follower::new(&anonymous));
    demo.put("rdf_sink/secret.ttl", title_triple("Unredacted"))
        .assert_success();
    demo.put("rdf_sink/secret.ttl", title_triple("Fit"));
    assert_eq!(feed.summaries(), NONE);

    demo.move_to("rdf_sink/secret.ttl", "Public/rdf_sink/a.ttl");
    let page = feed.page("&triples=true");
    assert_eq!(
        Vec::from_iter(page.iter().map(summarize)),
        ["created Public/rdf_sink/a.ttl loaded"]
    );
    assert_eq!(
        [&page[0]["added"], &page[0]["removed"]],
        [&json!([title_line("Fit")]), &json!([])]
    );
    demo.move_to("Public/rdf_sink/a.ttl", "Public/rdf_sink/b.ttl");
    demo.move_to("Public/rdf_sink/b.ttl", "rdf_sink/secret.ttl");
    assert_eq!(
        feed.summaries(),
        [
            "deleted Public/rdf_sink/a.ttl",
            "deleted Public/rdf_sink/b.ttl"
        ]
    );

    demo.delete("rdf_sink/secret.ttl");
    let feed_text = Value::from(late_feed.page("&triples=true")).to_string();
    assert!(
        feed_text.contains("deleted")
            && !["secret", "Fit", "Unredacted"]
                .iter()
                .any(|word| feed_text.contains(word)),
        "{feed_text}"
    );
}

#[test]
fn sharing_a_folder_shows_inheriting_files_and_unsharing_hides_their_history() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other"));
    for name in ["open", "own", "gone"] {
        demo.put(&format!("rdf_sink/{name}.ttl"), title_triple(name));
    }
    demo.set_mode("rdf_sink/own.ttl", PRIVATE);
    let [mut feed, mut late_feed, mut owner] = [&other, &other, &demo].map(Follower::new);

    demo.set_mode("rdf_sink", PUBLIC);
    assert_eq!(
        feed.summaries(),
        [
            "created rdf_sink/",
            "created rdf_sink/gone.ttl loaded",
            "created rdf_sink/open.ttl loaded"
        ]
    );
    assert_eq!(owner.summaries(), ["edited rdf_sink/"]);
    demo.delete("rdf_sink/gone.ttl");
    assert_eq!(feed.triples(), [json!([null, null])]);
    assert_eq!(owner.triples(), [json!([[], [title_line("gone")]])]);
    demo.set_mode("rdf_sink", PRIVATE);
    assert_eq!(
        feed.summaries(),
        ["deleted rdf_sink/", "deleted rdf_sink/open.ttl"]
    );
    assert_eq!(late_feed.triples(), [(); 3].map(|()| json!([null, null])));
}

#[test]
fn a_long_poll_and_an_event_stream_report_a_write() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let mut feed = Follower::new(&demo);
    let token = server.command(&["token", "add", "demo", "feed"], "");
    let listener = demo
        .with(
            "Authorization",
            &format!("Bearer {}", token.lines().next().unwrap()),
        )
        .with("Accept", "text/event-stream")
        .with("Last-Event-ID", &feed.since.to_string());
    let mut lines = BufReader::new(listener.begin("GET", "/changes?since=0"))
        .lines()
        .map(Result::unwrap);
    assert!(lines.any(|line| line == "Content-Type: text/event-stream"));

    // The poll below may start after the write, so first check that a poll does wait.
    let started = Instant::now();
    assert!(feed.page("&wait=1").is_empty());
    assert!(started.elapsed() >= Duration::from_secs(1));

    let polled = thread::scope(|scope| {
        let poll = scope.spawn(|| feed.page("&wait=100"));
        server.admin().put("private.txt", "a").assert_success();
        demo.put("rdf_sink/a.ttl", title_triple("A"));
        poll.join().unwrap()
    });
    assert_eq!(
        Vec::from_iter(polled.iter().map(summarize)),
        ["created rdf_sink/a.ttl loaded"]
    );
    let mut events =
        lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    assert_eq!(events.next().as_ref(), polled.first());

    server.command(&["token", "revoke", "demo", "feed"], "");
    demo.put("rdf_sink/b.ttl", title_triple("B"))
        .assert_success();
    assert_eq!(events.next(), None);
}

#[test]
fn a_cursor_that_was_trimmed_is_gone() {
    let server = TestServer::start_with(&["--changes-days=0", "--blob-grace=0"]);
    let demo = server.user("demo");
    eventually("the feed is trimmed", || {
        (demo.get("/changes?since=0").status == 410).then_some(())
    });
    assert_eq!(Follower::new(&demo).summaries(), NONE);
}

#[test]
fn a_drive_older_than_the_feed_starts_it_with_all_its_resources() {
    let server = TestServer::start_prepared(&[], |data| {
        unpack("tests/releases/catalog-2.tar.gz", data);
        let first_format = "DROP TABLE events; DROP TABLE rewrites;
            DELETE FROM counters WHERE name = 'event'; PRAGMA user_version = 1";
        let catalog = rusqlite::Connection::open(data.join("catalog.sqlite")).unwrap();
        catalog.execute_batch(first_format).unwrap();
        valise()
    });

    let demo = server.signed_in("demo");
    demo.put("b.txt", "");
    let summaries = Follower {
        client: demo,
        since: json!(0),
    }
    .summaries();
    assert_eq!(
        summaries,
        [
            "created ",
            "created Public/",
            "created Public/page.html extracted",
            "created rdf_sink/",
            "created rdf_sink/named.nq loaded",
            "created rdf_sink/%C3%A9t%C3%A9.ttl loaded",
            "created /DAV/home/eve/Public/",
            "created b.txt empty"
        ]
    );
}
