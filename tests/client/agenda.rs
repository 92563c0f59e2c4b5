//! The agenda, occurrences in SPARQL, and the list of contacts.

use crate::external::shell;
use crate::support::*;

const WEEKLY: &str = "UID:w\nSUMMARY:Stand-up\nSEQUENCE:1\nDTSTART;TZID=Europe/Berlin:20240304T090000\nDTEND;TZID=Europe/Berlin:20240304T093000\n\
    RRULE:FREQ=WEEKLY;INTERVAL=2\nEXDATE;TZID=Europe/Berlin:20240318T090000\nATTENDEE;CN=Pilot Office:mailto:pilots@example.org";

fn calendar(events: &[&str]) -> String {
    let events = String::from_iter(
        events
            .iter()
            .map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")),
    );
    format!("BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n")
}

fn server_with_events() -> (TestServer, Client) {
    let server = TestServer::start();
    let demo = server.user("demo");
    let events = [
        WEEKLY,
        "UID:w\nSUMMARY:Moved\nRECURRENCE-ID;TZID=Europe/Berlin:20240415T090000\nDTSTART:20240416T230000Z",
        "UID:w\nSUMMARY:Stand-up\nRECURRENCE-ID:20240429T070000Z\nDTSTART:20240429T070000Z\nSTATUS:CANCELLED",
        "UID:w\nSUMMARY:Deleted\nRECURRENCE-ID;TZID=Europe/Berlin:20240318T090000\nDTSTART:20240319T090000Z",
        "UID:h\nSUMMARY:Holiday\nDTSTART;VALUE=DATE:20240329\nDTEND;VALUE=DATE:20240403",
        "UID:c\nSUMMARY:Off\nDTSTART:20240402T100000Z\nSTATUS:CANCELLED",
    ];
    demo.put("a.ics", calendar(&events)).assert_status(201);
    (server, demo)
}

#[test]
fn a_month_shows_each_occurrence_in_the_readers_zone() {
    let (server, _) = server_with_events();
    let browser = server.browser("demo");
    let month = browser.page("/search?view=agenda&span=month&date=2024-04-10&tz=Asia/Tokyo");
    assert_eq!(
        month.select_text(".day h2"),
        ["Monday, 1 April 2024", "Wednesday, 17 April 2024"]
    );
    assert_eq!(
        month.select_text(".event .name"),
        ["Holiday", "Stand-up", "Moved"]
    );
    assert_eq!(
        month.select_text(".event > .quiet"),
        ["Until 2 April", "16:00–16:30", "08:00"]
    );
    assert_eq!(
        month.select_text(".event .badge"),
        ["repeats every 2 weeks"]
    );
    assert_eq!(
        browser
            .page("/search?view=agenda&span=week&date=2024-03-20")
            .select_text(".event"),
        NONE
    );

    let list = browser.page("/search?view=agenda&q=pilot&camera=none");
    assert!(list.select_text(".day:not(.past) .name").len() >= 2);
    assert_eq!(list.select_text(".past .name, .chosen"), NONE);
    assert_eq!(
        browser
            .page("/search?view=agenda&q=nothing")
            .select_text(".facets a"),
        NONE
    );
    browser
        .get("/search?view=agenda&tz=Nowhere")
        .assert_status(400);
}

#[test]
fn the_agenda_shows_the_latest_version_of_an_event_in_a_home() {
    let server = TestServer::start();
    let (demo, other) = (server.user("demo"), server.user("other"));
    let version = |number: u32, more: &str| {
        calendar(&[&format!(
            "UID:i\nSUMMARY:Visit\nSEQUENCE:{number}\nDTSTART:2024060{number}T100000Z{more}"
        )])
    };
    for (name, number) in [("first.ics", 1), ("second.ics", 2), ("copy.ics", 2)] {
        demo.put(name, version(number, ""));
    }
    other.put("Public/a.ics", version(3, "\nSTATUS:CANCELLED"));
    server.await_index();
    let agenda = || server.browser("demo").page("/search?view=agenda");
    assert_eq!(agenda().select_text(".day h2"), ["Sunday, 2 June 2024"]);
    assert_eq!(agenda().select_text(".event").len(), 1);
    demo.put("third.ics", version(3, "\nSTATUS:CANCELLED"));
    assert_eq!(agenda().select_text(".event"), NONE);
}

#[test]
fn sparql_lists_the_occurrences_between_two_times() {
    let (server, demo) = server_with_events();
    let pattern = "(?event ?start ?end) valise:occursBetween ('2024-03-01' '2024-05-01T00:00:00Z'^^xsd:dateTime) . ?event ical:summary ?summary";
    let query = format!("SELECT ?summary ?start ?end {{ {pattern} }}");
    assert_eq!(
        demo.select(&query),
        [
            "Holiday 2024-03-29 2024-04-03",
            "Moved 2024-04-16T23:00:00Z 2024-04-16T23:00:00Z",
            "Stand-up 2024-03-04T09:00:00+01:00 2024-03-04T09:30:00+01:00",
            "Stand-up 2024-04-01T09:00:00+02:00 2024-04-01T09:30:00+02:00",
        ]
    );
    assert_eq!(server.anonymous().select(&query), NONE);
    assert_eq!(
        demo.select(&format!("SELECT * FROM <urn:x:none> {{ {pattern} }}")),
        NONE
    );
    demo.query("SELECT * { ?event valise:occursBetween ?when }")
        .assert_status(400);

    demo.put(
        "b.ics",
        calendar(&["UID:s\nSUMMARY:Tick\nDTSTART:20240101T000000Z\nRRULE:FREQ=SECONDLY"]),
    );
    assert!(
        demo.query(&query)
            .header("valise-warning")
            .unwrap()
            .contains("repeats too often")
    );
}

#[test]
fn an_event_repeats_by_the_rules_of_a_zone_that_its_file_defines() {
    let server = TestServer::start();
    let demo = server.user("demo");
    let zone = "BEGIN:VTIMEZONE\nTZID:Ours\n\
        BEGIN:STANDARD\nDTSTART:16010101T020000\nTZOFFSETFROM:-0400\nTZOFFSETTO:-0500\nRRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11\nEND:STANDARD\n\
        BEGIN:DAYLIGHT\nDTSTART:16010101T020000\nTZOFFSETFROM:-0500\nTZOFFSETTO:-0400\nRRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=3\nEND:DAYLIGHT\nEND:VTIMEZONE\n";
    let event =
        calendar(&["DTSTART;TZID=Ours:20240330T090000\nRRULE:FREQ=DAILY;UNTIL=20240331T130000Z"]);
    demo.put(
        "a.ics",
        event.replace("BEGIN:VEVENT", &format!("{zone}BEGIN:VEVENT")),
    );
    assert_eq!(
        demo.select("SELECT ?start { (?event ?start ?end) valise:occursBetween ('2024-01-01' '2025-01-01') }"),
        ["2024-03-30T09:00:00-05:00", "2024-03-31T09:00:00-04:00"]
    );
}

#[test]
#[ignore = "needs recurring-ical-events, and the corpus of real files beside the project"]
fn occurrences_agree_with_another_implementation() {
    let server = TestServer::start();
    server.user("demo");
    let [script, corpus] = ["tests/occurrences.py", "../shared/corpus"].map(project_path);
    println!(
        "{}",
        shell(
            &server,
            &format!(
                "python3 '{}' {} '{}'",
                script.display(),
                server.address,
                corpus.display()
            )
        )
    );
}

#[test]
fn a_card_shows_all_its_numbers_and_addresses_with_the_preferred_first() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    let cards = [
        "VERSION:3.0\nFN:Zoe\nTEL;TYPE=FAX:+44 20 7946 0001\nTEL;TYPE=WORK:+44 20 7946 0002\nTEL;TYPE=CELL,PREF:+44 7700 900003\n\
         EMAIL:a@example.org\nEMAIL;TYPE=HOME,PREF:z@example.org\nADR;TYPE=WORK:;;1 Quay Road;Whitby;;YO21;",
        "VERSION:4.0\nFN:Émile Jonsson",
        "VERSION:2.1\nTEL;HOME:555 0100\nTEL;CELL;PREF:555 0199",
    ];
    demo.put(
        "a.vcf",
        String::from_iter(cards.map(|card| format!("BEGIN:VCARD\n{card}\nEND:VCARD\n"))),
    );
    let names = |words: &str| {
        browser
            .page(&format!("/search?view=contacts&q={words}"))
            .select_text(".people .name")
    };
    assert_eq!(names(""), ["Émile Jonsson", "Zoe", "555 0199"]);
    assert_eq!(names("jon"), ["Émile Jonsson"]);
    for words in [
        "whitby",
        "quay+road",
        "07700900003",
        "020+7946+0002",
        "z@example.org",
    ] {
        assert_eq!(names(words), ["Zoe"], "{words}");
    }
    let zoe = browser.page("/search?view=contacts&q=zoe");
    assert_eq!(
        zoe.select_text(".detail"),
        [
            "+44 7700 900003 mobile",
            "+44 20 7946 0002 work",
            "+44 20 7946 0001 fax",
            "z@example.org home",
            "a@example.org",
            "1 Quay Road, YO21 Whitby work"
        ]
    );
    browser
        .page(&zoe.attributes(".people .name a", "href")[0])
        .assert_contains("1 Quay Road, YO21 Whitby");
}
