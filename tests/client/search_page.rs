//! The search page, its facets, and tags.

use crate::support::*;

fn names(page: &Response) -> Vec<String> {
    let mut names = page.select_text(".hits .name, .grid .tile + span");
    names.sort();
    names
}

fn facet(page: &Response, name: &str) -> Vec<String> {
    page.select_text(&format!(".facets [aria-label={name}] a"))
}

fn server_with_sample_files() -> (TestServer, Client, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.mkcol("trips/");
    demo.mkcol("trips/2021/");
    for (path, name) in [
        ("trips/2021/photo.jpg", "image/photo.jpg"),
        ("trips/chart.png", "image/chart.png"),
        ("Public/report.odt", "odf/report.odt"),
        ("meeting.ics", "ical/meeting.ics"),
        ("contacts.vcf", "vcard/contacts.vcf"),
    ] {
        demo.put(path, fixture(name)).assert_status(201);
    }
    demo.put(
        "trips/log.md",
        "---\nauthor: 'Q \"} \\ Desk'\ndate: 1999-01-02\n---\nWe <saw> a lantern at dusk.",
    );
    demo.put("lantern.txt", "Nothing more.");
    demo.set_virt_property("trips/chart.png", "virtpublictags", Some("cat"));
    demo.set_virt_property("trips/log.md", "virtpublictags", Some("cat,sea dog"));
    let browser = server.browser("demo");
    (server, demo, browser)
}

#[test]
fn each_facet_leads_to_as_many_files_as_it_counts_and_so_does_its_sparql() {
    let (_server, demo, browser) = server_with_sample_files();
    let all = browser.page("/search");
    assert_eq!(facet(&all, "Tag"), ["cat 2", "sea dog 1"]);
    assert_eq!(facet(&all, "Camera"), ["Field Camera 2 1", "Flatbed 9 1"]);
    assert_eq!(facet(&all, "Folder"), ["trips 3", "Public 1"]);
    assert_eq!(facet(&all, "Type")[..2], ["Picture 2", "Text 2"]);
    assert!(facet(&all, "Year").contains(&"1999 1".to_owned()));
    assert!(facet(&all, "Author").contains(&"Q \"} \\ Desk 1".to_owned()));

    for start in ["", "?q=lantern", "?tag=cat", "?view=photos"] {
        let page = browser.page(&format!("/search{start}"));
        let choices = page.attributes(".facets section a", "href");
        assert!(choices.len() > 2);
        let counts = page.select_text(".facets section a small");
        assert_eq!(counts.len(), choices.len());
        for (href, count) in choices.iter().zip(counts) {
            let narrowed = browser.page(&format!("/search{href}"));
            assert_eq!(names(&narrowed).len().to_string(), count, "{href}");
            let query = narrowed
                .select_map(".behind pre", |element| element.text().collect())
                .remove(0);
            let by_query = demo.select(&format!("SELECT ?name {{ {{ {query} }} }}"));
            assert_eq!(by_query, names(&narrowed), "{query}");
        }
    }
}

#[test]
fn a_name_ranks_first_and_a_snippet_marks_the_words() {
    let (server, _demo, browser) = server_with_sample_files();
    let page = browser.page("/search?q=LANTERN");
    assert_eq!(page.select_text(".hits .name"), ["lantern.txt", "log.md"]);
    assert_eq!(page.select_text(".snippet mark"), ["lantern"]);
    assert!(page.select_text(".snippet")[0].ends_with("We <saw> a lantern at dusk."));
    assert_eq!(
        browser.page("/search?q=trips").select_text(".chips a"),
        ["demo/trips/"]
    );
    browser
        .page("/search?q=-lantern")
        .assert_contains("add a word to search for");

    let public = server.anonymous_browser().page("/search");
    assert_eq!(names(&public), ["report.odt"]);
    assert_eq!(
        [facet(&public, "Tag"), facet(&public, "Camera")].concat(),
        NONE
    );
}

#[test]
fn events_are_an_agenda_and_contacts_a_list() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let event = |start: &str, summary: &str| {
        format!(
            "BEGIN:VEVENT\nUID:{summary}\nDTSTART{start}\nSUMMARY:{summary}\nLOCATION:Quay\nEND:VEVENT\n"
        )
    };
    let events = [
        event(":20010102T093000Z", "Oldest"),
        event(":29990102T093000Z", "Last"),
        event(";VALUE=DATE:29980304", "Next"),
        event(":20020102T093000Z", "Latest"),
    ];
    demo.put(
        "a.ics",
        format!(
            "BEGIN:VCALENDAR\nVERSION:2.0\n{}END:VCALENDAR\n",
            events.concat()
        ),
    );
    let card =
        |name: &str, more: &str| format!("BEGIN:VCARD\nVERSION:4.0\nFN:{name}\n{more}END:VCARD\n");
    demo.put(
        "b.vcf",
        card("Pilot Office", "EMAIL:pilots@example.org\nORG:Port\n") + &card("front desk", ""),
    );
    let browser = server.browser("demo");

    let agenda = browser.page("/search?view=agenda");
    assert_eq!(
        agenda.select_text(".event .name"),
        ["Next", "Last", "Latest", "Oldest"]
    );
    assert_eq!(
        agenda.select_text(".event > .quiet")[..2],
        ["All day", "09:30"]
    );
    assert_eq!(
        agenda.select_text(".past h2")[0],
        "Wednesday, 2 January 2002"
    );
    assert_eq!(
        browser
            .page("/search?view=agenda&q=quay+la*+-last")
            .select_text(".event .name"),
        ["Latest"]
    );
    let contacts = browser.page("/search?view=contacts");
    assert_eq!(
        contacts.select_text(".people li"),
        [
            "front desk demo/b.vcf",
            "Pilot Office Port pilots@example.org demo/b.vcf"
        ]
    );
    assert_eq!(
        browser
            .page("/search?view=contacts&q=port")
            .select_text(".people .name"),
        ["Pilot Office"]
    );
}

#[test]
fn a_tag_finds_those_beneath_it() {
    let (mut server, demo, browser) = server_with_sample_files();
    for (tag, broader) in [
        ("sea%20dog", "dog"),
        ("dog", "animal, pet"),
        ("cat", "animal"),
        ("animal", "cat"),
    ] {
        browser
            .submit(&format!("/tag/{tag}"), &[("broader", broader)])
            .assert_status(303);
    }
    assert_eq!(names(&browser.page("/search?tag=pet")), ["log.md"]);
    let page = browser.page("/tag/animal");
    assert_eq!(names(&page), ["chart.png", "log.md"]);
    assert_eq!(page.select_text("aside .chips a"), ["cat", "cat", "dog"]);
    demo.get("Graphs/tags.ttl").assert_contains("skos:broader");

    // The file with the tag hierarchy is private, so a visitor's search does not use it.
    demo.set_mode("trips/", PUBLIC);
    assert_eq!(names(&server.anonymous_browser().page("/tag/animal")), NONE);
    assert_eq!(names(&server.anonymous_browser().page("/tag/cat")).len(), 2);

    browser.submit("/tag/dog", &[("broader", "animal")]);
    server.restart_under("http://example.org/drive");
    let browser = server.browser("demo");
    assert_eq!(names(&browser.page("/tag/pet")), NONE);
    assert_eq!(names(&browser.page("/tag/dog")), ["log.md"]);
}

#[test]
fn any_iri_has_a_page_of_what_the_caller_may_read() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let data =
        "<urn:x:ship> <urn:x:homePort> <urn:x:port> ; <urn:x:master> [ <urn:x:name> 'Pilot' ] .";
    demo.put(
        "rdf_sink/a.ttl",
        format!("{data} <urn:x:crew> <urn:x:sails> <urn:x:ship> ."),
    );
    let browser = server.browser("demo");

    let page = browser.page("/about?iri=urn:x:ship");
    assert_eq!(page.select_text("dt"), ["Home port", "Master", "Sails"]);
    assert_eq!(page.select_text(".chips a"), ["demo/rdf_sink/a.ttl"]);
    let master = &page.attributes("dd a", "href")[1];
    assert_eq!(browser.page(master).select_text("dd")[0], "Pilot");
    for path in ["/about?iri=urn:x:ship", master] {
        assert_eq!(
            server.anonymous_browser().page(path).select_text("dt"),
            NONE
        );
    }
    server
        .anonymous_browser()
        .page("/about?iri=urn:valise:status")
        .assert_contains("What became of a file");
    assert_eq!(names(&browser.page("/dataspace/demo")), ["a.ttl"]);
    server
        .anonymous_browser()
        .get("/dataspace/demo")
        .assert_status(404);
    browser.get("/dataspace/nobody").assert_status(404);
}
