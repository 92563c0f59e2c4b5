//! Metadata as WebDAV properties.

use crate::support::*;

const DC: &str = "xmlns='http://purl.org/dc/elements/1.1/'";
const GEO: &str = "xmlns='http://www.w3.org/2003/01/geo/wgs84_pos#'";

#[test]
fn propfind_gives_extracted_values() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("Public/a.jpg", fixture("image/photo.jpg"))
        .assert_status(201);
    demo.put("Public/b.pdf", fixture("pdf/damaged.pdf"))
        .assert_status(201);

    let requested =
        "<model xmlns='http://www.w3.org/2003/12/exif/ns#'/><status xmlns='urn:valise:'/>";
    let response = server
        .anonymous()
        .with("Prefer", "wait=60")
        .propfind("Public/", "1", requested);
    let values = |name| {
        response
            .properties(name)
            .into_iter()
            .map(|(status, text)| format!("{status} {text}"))
    };
    assert_eq!(
        Vec::from_iter(values("model")),
        ["404 ", "200 Field Camera 2", "404 "]
    );
    assert_eq!(
        Vec::from_iter(values("status")),
        ["404 ", "200 extracted", "200 failed"]
    );
}

#[test]
fn a_property_that_is_set_takes_the_place_of_the_extracted_value() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("a.jpg", fixture("image/photo.jpg"))
        .assert_status(201);
    let list =
        "<Bag xmlns='http://www.w3.org/1999/02/22-rdf-syntax-ns#'><li>cat</li><li>dog</li></Bag>";
    let properties = format!(
        "<creator {DC} xml:lang='fr'>\"L'atelier\" &lt;3</creator><subject {DC}>{list}</subject>\
         <lat {GEO}>-12.5</lat><long {GEO}/>"
    );
    assert_eq!(
        demo.proppatch("a.jpg", "set", &properties)
            .property("lat")
            .0,
        200
    );

    assert_eq!(
        demo.metadata_values("a.jpg", "dc:creator"),
        ["\"L'atelier\" <3"]
    );
    assert_eq!(demo.metadata_values("a.jpg", "dc:subject"), ["cat", "dog"]);
    assert_eq!(demo.metadata_values("a.jpg", "geo:long"), NONE);
    assert_eq!(
        demo.select(
            "SELECT (LANG(?c) AS ?l) { ?f geo:lat ?lat ; dc:creator ?c FILTER (?lat < 0) }"
        ),
        ["fr"]
    );
    assert_eq!(
        demo.propfind("a.jpg", "0", &format!("<lat {GEO}/>"))
            .property("lat")
            .1,
        "-12.5"
    );

    demo.proppatch("a.jpg", "remove", &format!("<creator {DC}/>"))
        .assert_status(207);
    assert_eq!(demo.metadata_values("a.jpg", "dc:creator"), ["Photo Desk"]);
}

#[test]
fn a_sinks_data_stays_as_it_is_and_the_servers_own_terms_cannot_be_set() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("rdf_sink/a.ttl", title_triple("Data"))
        .assert_status(201);
    demo.proppatch(
        "rdf_sink/a.ttl",
        "set",
        &format!("<title {DC}>About</title>"),
    )
    .assert_status(207);

    assert_eq!(
        demo.select("SELECT ?o FROM <urn:dav:home:demo:rdf_sink> { ?s ?p ?o }"),
        ["Data"]
    );
    assert_eq!(
        demo.metadata_values("rdf_sink/a.ttl", "dc:title"),
        ["About"]
    );
    let forged = demo.proppatch(
        "rdf_sink/a.ttl",
        "set",
        "<status xmlns='urn:valise:'>failed</status>",
    );
    assert_eq!(forged.property("status").0, 403);
}
