//! The audit trail.

use crate::support::*;

#[test]
fn the_trail_says_who_did_what_and_is_for_the_owner() {
    let server = TestServer::start();
    let (demo, ann) = (server.user("demo"), server.user("ann").in_home_of("demo"));
    demo.mkcol("box");
    server.share("box", "--write ann");
    ann.put("box/a.txt", "a");
    ann.put("box/a.txt.tmp", "scratch");
    let token = server.command(&["token", "add", "ann", "laptop"], "");
    ann.with_password("ann", token.trim()).put("box/a.txt", "b");
    ann.move_to("box/a.txt", "box/b.txt");
    ann.set_virt_property("box/b.txt", "virtpublictags", Some("tag"));
    let link = server.link("box/b.txt", "");
    (0..3).for_each(|_| assert!(link.can_read("")));
    ann.move_to("box/b.txt", "/DAV/home/ann/hushed.txt");
    demo.restore("box/b.txt");

    let trail = server.run("audit /DAV/home/demo/box/b.txt");
    let entries = Vec::from_iter(trail.lines().skip(1).map(|line| {
        line.split_once('\t')
            .unwrap()
            .1
            .replace("/DAV/home/demo/box/", "")
            .replace('\t', "|")
    }));
    let expected = [
        "demo||restored|b.txt||",
        "ann||moved|b.txt||to another home",
        "|link 1 from 127.0.0.1|downloaded|b.txt||",
        "|command|shared|b.txt||link 1 may read",
        "ann||edited|b.txt||",
        "ann||moved|b.txt|a.txt|",
        "ann|token laptop|wrote|a.txt||",
        "ann||created|a.txt||",
    ];
    assert_eq!(entries, expected);
    let all = demo.get("?audit").assert_contains("ann may read and write");
    assert!(
        all.json()["entries"].as_array().unwrap().len() == 10 && !all.text().contains("hushed")
    );
    ann.get("box/?audit").assert_status(403);
    server.admin().get("/DAV/?audit").assert_contains("hushed");
    assert_eq!(
        server
            .browser("demo")
            .page("box/?audit")
            .select_text("tbody tr")
            .len(),
        10
    );
}
