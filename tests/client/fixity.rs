//! The scheduled check of all content.

use std::fs;

use crate::support::*;

#[test]
fn the_server_finds_damage_by_itself_and_shows_it_until_it_is_repaired() {
    let server = TestServer::start_on(Storage::default(), &["--check-days=0.00001"]);
    let (demo, admin) = (server.user("demo"), server.browser("admin"));
    demo.put("a.txt", "first");
    demo.put("a.txt", "second");
    eventually("all is checked", || {
        (server.metric("checked_bytes") == 11).then_some(())
    });
    assert!(
        server.metric("damaged_contents") == 0
            && server.metric("check_finished_timestamp_seconds") > 0
    );

    for content in ["first", "second"] {
        fs::write(server.blob_path(content), content.to_uppercase()).unwrap();
    }
    eventually("the damage is found", || {
        (server.metric("damaged_contents") == 2).then_some(())
    });
    let mut listed = admin.page("/admin").select_text("#content li");
    listed.sort();
    assert_eq!(
        listed,
        [
            "demo/a.txt in its history: its stored content is damaged",
            "demo/a.txt its stored content is damaged"
        ]
    );
    demo.put("a.txt", "second");
    fs::write(server.blob_path("first"), "first").unwrap();
    eventually("no damage is left", || {
        (server.metric("damaged_contents") == 0).then_some(())
    });
}

#[test]
fn with_no_schedule_an_administrator_starts_the_check() {
    let server = TestServer::start_with(&["--check-days=0"]);
    server.user("demo").put("a.txt", "first");
    server
        .browser("admin")
        .notice_after("/admin", &[("action", "check-content")]);
    eventually("all is checked", || {
        (server.metric("checked_bytes") == 5).then_some(())
    });
}
