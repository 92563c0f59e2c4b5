//! Links, by which people without an account read or hand in files.

use crate::support::*;

fn server_with_folder() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    for folder in ["trip", "trip/day%201", "trip/diary"] {
        demo.mkcol(folder).assert_status(201);
    }
    for file in [
        "trip/a.txt",
        "trip/day%201/b.txt",
        "trip/diary/c.txt",
        "trip/draft.tmp",
        "beside.txt",
    ] {
        demo.put(file, file).assert_status(201);
    }
    server.share("trip/diary", "--private");
    (server, demo)
}

#[test]
fn a_link_gives_what_is_beneath_it_and_not_private_and_tells_of_nothing_else() {
    let (server, demo) = server_with_folder();
    demo.put("trip/a.txt", "second");
    demo.set_virt_property("trip/a.txt", "virtpublictags", Some("hushed"));
    demo.proppatch("trip/a.txt", "set", "<note xmlns='urn:x:'>hushed</note>");
    let link = server.link("trip", "");

    assert_eq!(link.list(""), ["a.txt", "day%201/"]);
    assert_eq!(link.get("day%201/b.txt").text(), "trip/day%201/b.txt");
    assert_eq!(
        link.get("?zip").zip_names(),
        ["a.txt", "day 1/", "day 1/b.txt"]
    );
    let browser = link.with("Accept", "text/html,application/xhtml+xml");
    assert_eq!(
        browser.get("").select_text(".listing .name"),
        ["day 1", "a.txt"]
    );
    let properties = "<V:virtowneruid/><V:virtpublictags/><note xmlns='urn:x:'/><has_owner xmlns='http://rdfs.org/sioc/ns#'/>";
    let mut answers = vec![
        link.get(""),
        browser.get(""),
        browser.get("day%201/"),
        link.get("a.txt"),
        link.propfind("", "infinity", properties),
        link.send("PROPFIND", "", ""),
    ];
    for path in [
        "diary/c.txt",
        "diary/",
        "diary/?zip",
        "draft.tmp",
        "missing",
        "../beside.txt",
        "%2E%2E/beside.txt",
        "..%2Fbeside.txt",
    ] {
        answers.extend(
            [
                link.get(path),
                browser.get(path),
                link.propfind(path, "1", ""),
            ]
            .map(|answer| {
                assert!(
                    [400, 404].contains(&answer.status),
                    "{path}: {}",
                    answer.status
                );
                answer
            }),
        );
    }
    answers.extend(
        ["history", "version=", "meta", "info", "audit", "metadata"]
            .map(|name| link.get(&format!("a.txt?{name}")).assert_status(400)),
    );
    for method in [
        "PUT",
        "DELETE",
        "MKCOL",
        "MOVE",
        "COPY",
        "PROPPATCH",
        "LOCK",
        "REPORT",
    ] {
        answers.push(link.send(method, "a.txt", "").assert_status(405));
    }
    for answer in answers {
        let all = format!("{:?} {}", answer.headers, answer.text());
        assert!(
            !["demo", "/DAV", "hushed"]
                .iter()
                .any(|word| all.contains(word)),
            "{all}"
        );
    }
    assert_eq!(server.anonymous().all_quads(), NONE);
    assert!(!server.anonymous().can_read("trip/a.txt"));
}

#[test]
fn a_link_follows_moves_and_saves_and_ends_with_deletion_or_privacy() {
    let (server, demo) = server_with_folder();
    let link = server.link("trip/a.txt", "");
    assert_eq!(link.list(""), ["a.txt"]);
    assert!(
        link.get("")
            .header("content-disposition")
            .unwrap()
            .contains("a.txt")
    );
    demo.move_to("trip/a.txt", "z.txt").assert_status(201);
    assert_eq!(link.get("z.txt").text(), "trip/a.txt");
    link.get("beside.txt").assert_status(404);
    demo.move_to("z.txt", "z.txt~").assert_status(201);
    link.get("").assert_status(404);
    demo.put("z.txt", "saved");
    assert_eq!(link.get("").text(), "saved");

    demo.delete("z.txt");
    link.get("").assert_status(404);
    demo.restore("z.txt").assert_status(201);
    link.get("").assert_status(404);

    let reused = server.link("beside.txt", "");
    demo.delete("beside.txt");
    demo.put("beside.txt", "another file");
    reused.get("").assert_status(404);

    let replaced = server.link("beside.txt", "");
    demo.move_to("trip/diary/c.txt", "secret.txt");
    server.share("secret.txt", "--private");
    demo.move_to("secret.txt", "beside.txt").assert_status(204);
    replaced.get("").assert_status(404);

    let inner = server.link("trip/diary", "");
    inner.get("").assert_status(200);
    assert!(
        server
            .share("trip", "")
            .contains("link on /DAV/home/demo/trip/diary/: link 4 may read")
    );
    assert!(
        server
            .share("trip", "--private")
            .contains("revoked: /DAV/home/demo/trip/diary/: link 4")
    );
    inner.get("").assert_status(404);
    assert_eq!(server.run("link list").lines().count(), 1);
}

#[test]
fn a_link_expires_and_its_password_is_hashed_and_guarded() {
    let (server, demo) = server_with_folder();
    let brief = server.link("trip", "--expires 1s");
    eventually("it expires", || (brief.get("").status != 200).then_some(()));

    let made = demo
        .submit(
            "trip/?link",
            &[("password", "open sesame"), ("expires", "7d")],
        )
        .assert_status(201);
    let path = made
        .text()
        .trim()
        .strip_prefix(&server.base)
        .unwrap()
        .to_owned();
    let link = server.anonymous().in_folder(&path);
    assert!(
        link.get("a.txt")
            .assert_status(401)
            .header("www-authenticate")
            .unwrap()
            .starts_with("Basic")
    );
    link.with_password("demo", "demo")
        .get("a.txt")
        .assert_status(401);
    link.with_password("", "open sesame")
        .get("a.txt")
        .assert_status(200);

    let browser = server.anonymous_browser().in_folder(&path);
    browser
        .submit("?unlock", &[("password", "no")])
        .assert_status(401)
        .assert_contains("The password is wrong");
    let opened = browser
        .submit("?unlock", &[("password", "open sesame")])
        .assert_status(303);
    let cookie = opened
        .header("set-cookie")
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    browser
        .with("Cookie", cookie)
        .get("a.txt")
        .assert_status(200);
    let other = demo
        .submit("trip/?link", &[("password", "open sesame")])
        .text();
    browser
        .with("Cookie", cookie)
        .get(other.trim().strip_prefix(&server.base).unwrap())
        .assert_status(401);

    let guesses = std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(link.with_password("", "guess").get("")));
        let guess = || link.with_password("", "guess").get("").status;
        Vec::from_iter((0..40).map(|_| scope.spawn(guess)))
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect::<Vec<_>>()
    });
    assert!(guesses.contains(&429) && guesses.iter().all(|status| [401, 429].contains(status)));
    assert_eq!(
        crate::erasing::files_with(&server, &[path.split('/').nth(2).unwrap(), "open sesame"]),
        NONE
    );
    demo.submit("trip/?link", &[("pasword", "x")])
        .assert_status(400);
}

#[test]
fn only_those_who_manage_a_file_see_make_and_revoke_its_links() {
    let (server, demo) = server_with_folder();
    let (ann, link) = (
        server.user("ann").in_home_of("demo"),
        server.link("trip", ""),
    );
    server.share("trip", "--write ann");
    ann.submit("trip/?link", &[]).assert_status(403);
    ann.get("trip/?links").assert_status(403);
    ann.delete("trip/?link=1").assert_status(403);
    server
        .browser("ann")
        .submit(
            "?do",
            &[
                ("action", "revoke-link"),
                ("link", "1"),
                ("from-shared", ""),
            ],
        )
        .assert_status(404);
    assert_eq!(
        demo.get("?links").json()["links"][0]["url"],
        demo.iri("trip/")
    );
    assert!(
        server
            .browser("demo")
            .page("/shared")
            .select_text("main")
            .concat()
            .contains("Link 1: may read on demo/trip")
    );
    demo.delete("trip/?link=1").assert_status(204);
    link.get("a.txt").assert_status(404);
    assert!(demo.can_read("trip/a.txt"));

    let (browser, eve) = (
        server.browser("demo"),
        server.user("eve").in_home_of("demo"),
    );
    server.share("trip", "--read eve");
    assert!(
        browser
            .page("/shared")
            .attributes("main form", "action")
            .contains(&"/DAV/home/demo/trip/?do".to_owned())
    );
    let revoked = browser.submit(
        "trip/?do",
        &[("action", "revoke"), ("who", "eve"), ("from-shared", "")],
    );
    assert!(revoked.header("location").unwrap().starts_with("/shared"));
    assert!(!eve.can_read("trip/a.txt"));
}

#[test]
fn a_link_to_an_empty_public_folder_lists_it() {
    let (server, _) = server_with_folder();
    assert_eq!(server.link("Public", "").list(""), NONE);
}

#[test]
fn an_upload_only_link_takes_files_within_the_quota_and_shows_and_replaces_none() {
    let (server, demo) = server_with_folder();
    server.run("user quota demo 1KB");
    let link = server.link("trip", "--upload-only");
    let answers = ["new.txt", "a.txt", "a.txt", "diary"].map(|name| {
        let answer = link.with("If-None-Match", "*").put(name, "handed in");
        (
            answer.status,
            answer.text(),
            Vec::from_iter(answer.headers.keys().map(ToString::to_string)),
        )
    });
    assert!(answers.iter().all(|answer| *answer == answers[0]) && answers[0].0 == 201);
    assert_eq!(
        demo.list("trip/"),
        [
            "a%20%282%29.txt",
            "a%20%283%29.txt",
            "a.txt",
            "day%201/",
            "diary/",
            "diary%20%282%29",
            "draft.tmp",
            "new.txt"
        ]
    );
    assert_eq!(demo.get("trip/a.txt").text(), "trip/a.txt");

    assert_eq!(link.list(""), NONE);
    for path in [
        "a.txt",
        "new.txt",
        "missing",
        "day%201/",
        "day%201/?zip",
        "a.txt?thumbnail",
    ] {
        link.get(path).assert_status(404);
    }
    assert!(!link.get("?zip").text().contains("a.txt"));
    link.put("day%201/x.txt", "x").assert_status(405);
    assert!(
        !link
            .put("big", [0; 2000])
            .assert_status(507)
            .text()
            .contains("demo")
    );
}

#[test]
fn a_visitor_gets_one_receipt_which_hides_that_the_name_was_taken() {
    let (server, demo) = server_with_folder();
    let link = server.link("trip", "--upload-only");
    link.send("PROPFIND", "a.txt", "").assert_status(404);
    link.put("a.txt", "mine").assert_status(201);
    let receipt = link.send("PROPFIND", "a.txt", "").assert_status(207).text();
    assert!(
        receipt.contains("getcontentlength>4<")
            && !receipt.contains("(2)")
            && !receipt.contains("%282"),
        "{receipt}"
    );
    link.send("PROPFIND", "a.txt", "").assert_status(404);
    assert_eq!(demo.get("trip/a%20(2).txt").text(), "mine");

    let made = server.browser("demo").submit(
        "Public/?do",
        &[("action", "add-link"), ("upload-only", "true")],
    );
    made.assert_contains("What is handed in can be read by anyone.");
    server.link("trip", "");
    server.link("trip/a.txt", "");
    for (folder, ending) in [
        ("trip/", "administrators, and by link 3."),
        ("trip/day%201/", "administrators, and by link 3."),
        ("trip/diary/", "administrators."),
    ] {
        let fields = [("action", "add-link"), ("upload-only", "true")];
        server
            .browser("demo")
            .submit(&format!("{folder}?do"), &fields)
            .assert_contains(&format!("can be read by demo, {ending}"));
    }
    let visitor = server
        .link("Public", "--upload-only")
        .with("Accept", "text/html,application/xhtml+xml");
    visitor.get("").assert_contains("This folder is public");
}
