//! The order of search results, and finding files by what is around them.

use crate::support::*;
use crate::texts::found;

fn ranked(browser: &Client, words: &str) -> Vec<String> {
    browser
        .page(&format!("/search?q={words}"))
        .select_text(".hits .name")
}

#[test]
fn the_file_about_a_subject_comes_first() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.with("X-OC-Mtime", "1600000000").put(
        "about.txt",
        "The boiler warranty covers the boiler. ".repeat(12),
    );
    demo.put(
        "plural.txt",
        "These are the boilers and their warranties. ".repeat(12),
    );
    demo.put(
        "news.txt",
        format!(
            "A boiler was seen. {}No warranty is given.",
            "Other news. ".repeat(200)
        ),
    );
    demo.put("BoilerWarranty2025.bin", [0, 1]);
    let browser = server.browser("demo");
    assert_eq!(
        ranked(&browser, "boiler+warranty"),
        [
            "BoilerWarranty2025.bin",
            "about.txt",
            "plural.txt",
            "news.txt"
        ]
    );
    assert_eq!(ranked(&browser, "%22boilers%22"), ["plural.txt"]);
}

#[test]
fn private_files_of_others_change_neither_the_results_nor_their_order() {
    let results = |has_others: bool| {
        let (server, mut random) = (TestServer::start(), fastrand::Rng::with_seed(17));
        let (demo, other) = (
            server.user("demo").with("X-OC-Mtime", "1600000000"),
            server.user("other"),
        );
        if has_others {
            let mentions = (0..20).rev().map(|number| {
                format!(
                    "<{}> <urn:x:p> 'tide' .\n",
                    demo.iri(&format!("{number}.txt"))
                )
            });
            other
                .put("rdf_sink/mentions.ttl", String::from_iter(mentions))
                .assert_status(201);
            (0..30).for_each(|number| {
                drop(other.put(
                    &format!("{number}.txt"),
                    "ferry news ".repeat(1 + number * 50),
                ))
            });
            server.await_index();
        }
        for number in 0..20 {
            let words = (0..random.usize(1..8))
                .map(|_| ["ferry ", "ferries ", "tide ", "gull "][random.usize(..4)]);
            demo.put(&format!("{number}.txt"), String::from_iter(words));
        }
        let browser = server.browser("demo");
        [
            "ferry",
            "ferry+OR+tide",
            "gull+tide",
            "fer*",
            "*rry+OR+gull",
            "txt",
        ]
        .map(|words| ranked(&browser, words))
    };
    let alone = results(false);
    assert!(alone.iter().all(|names| names.len() > 3));
    assert_eq!(results(true), alone);
}

#[test]
fn folders_and_broader_tags_find_their_files() {
    let server = TestServer::start();
    let (demo, browser) = (server.user("demo"), server.browser("demo"));
    demo.mkcol("Lisbon/");
    demo.mkcol("Lisbon/day%201/");
    demo.set_virt_property("Lisbon/", "virtpublictags", Some("holiday"));
    for (path, tag) in [("Lisbon/day%201/a.txt", "Lizards"), ("b.txt", "lizards")] {
        demo.put(path, "x");
        demo.set_virt_property(path, "virtpublictags", Some(tag));
    }
    browser.submit("/tag/lizards", &[("broader", "reptiles")]);
    assert_eq!(found(&demo, "lisbon holiday"), ["a.txt"]);
    assert_eq!(found(&demo, "reptiles"), ["a.txt", "b.txt"]);
    assert_eq!(found(&demo, "demo"), NONE);
    assert_eq!(
        browser.page("/search").select_text("[aria-label=Tag] a"),
        ["Lizards 2", "reptiles 2"]
    );
    assert_eq!(
        browser
            .page("/tag/LIZARDS")
            .select_text(".hits .name")
            .len(),
        2
    );
    for page in ["/tag/holiday", "/search?q=holiday"] {
        assert_eq!(browser.page(page).select_text(".chips a"), ["demo/Lisbon/"]);
    }

    // The tag of a folder that a visitor cannot read finds nothing in it.
    demo.set_mode("Lisbon/day%201/a.txt", PUBLIC);
    assert_eq!(found(&server.anonymous(), "holiday"), NONE);
}
