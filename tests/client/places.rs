//! Spatial functions, and the geometries of photos and videos.

use crate::support::*;

const SQUARE: &str = "'POLYGON((0 0, 4 0, 4 4, 0 4, 0 0))'^^gsp:wktLiteral";
const POSITIONS: &str =
    "SELECT ?name ?wkt { [] rdfs:label ?name ; gsp:hasGeometry/gsp:asWKT ?wkt }";

fn value(client: &Client, expression: &str) -> String {
    client
        .select(&format!(
            "SELECT (COALESCE({expression}, 'unbound') AS ?value) {{}}"
        ))
        .concat()
}

#[test]
fn distances_are_on_the_sphere_in_the_unit_asked_for() {
    let server = TestServer::start();
    let client = server.anonymous();
    for (expression, rounded) in [
        // A degree of a great circle is 111.195 km, and of the 60th parallel half that.
        (
            "geof:distance('POINT(0 0)'^^gsp:wktLiteral, 'POINT(0 1)'^^gsp:wktLiteral, uom:metre)",
            "111195",
        ),
        (
            "geof:distance('POINT(0 0)', 'POINT(90 0)', uom:degree)",
            "90",
        ),
        (
            "bif:st_distance(bif:st_point(10, 60), bif:st_point(11, 60.0))",
            "56",
        ),
        (
            "bif:st_distance(bif:st_point(179.5, 0), bif:st_point(-179.5, 0))",
            "111",
        ),
        (
            "bif:st_distance('<http://www.opengis.net/def/crs/EPSG/0/4326> POINT(60 10)'^^gsp:wktLiteral, 'point(11 60)'^^<http://www.openlinksw.com/schemas/virtrdf#Geometry>)",
            "56",
        ),
        (
            &format!("geof:distance('POINT(2 -1)', {SQUARE}, uom:kilometre)"),
            "111",
        ),
        (&format!("geof:metricDistance({SQUARE}, 'POINT(2 2)')"), "0"),
        // The edge follows the parallel, as it does for the relations.
        (
            "bif:st_distance('BOX(-40 50, 40 60)', 'SRID=4326;POINT(0 61)')",
            "111",
        ),
        (
            &format!("bif:st_distance({SQUARE}, 'LINESTRING(1 -2, 2 -5)')"),
            "222",
        ),
        (
            r#"bif:st_y('{"type": "Point", "coordinates": [3, 55]}'^^gsp:geoJSONLiteral)"#,
            "55",
        ),
    ] {
        assert_eq!(
            value(&client, &format!("xsd:integer(ROUND({expression}))")),
            rounded,
            "{expression}"
        );
    }
    assert_eq!(
        value(
            &client,
            "bif:st_intersects(bif:st_point(0, 0), bif:st_point(0, 1), 112)"
        ),
        "true"
    );
    assert_eq!(
        value(
            &client,
            "bif:st_intersects(bif:st_point(0, 0), bif:st_point(0, 1), 111)"
        ),
        "false"
    );
}

#[test]
fn exactly_the_relations_that_hold_are_true() {
    let server = TestServer::start();
    let names = "sfEquals sfDisjoint sfIntersects sfTouches sfCrosses sfWithin sfContains sfOverlaps ehEquals ehDisjoint ehMeet ehOverlap \
        ehCovers ehCoveredBy ehInside ehContains rcc8eq rcc8dc rcc8ec rcc8po rcc8tpp rcc8tppi rcc8ntpp rcc8ntppi";
    for (shape, holding) in [
        ("POINT(1 1)", "sfIntersects sfWithin ehInside"),
        ("POINT(4 1)", "sfIntersects sfTouches ehMeet"),
        ("POINT(5 1)", "sfDisjoint ehDisjoint"),
        ("LINESTRING(-1 1, 5 1)", "sfIntersects sfCrosses ehOverlap"),
        (
            "BOX(0 0, 4 4)",
            "sfEquals sfIntersects sfWithin sfContains ehEquals rcc8eq",
        ),
        ("BOX(1 1, 2 2)", "sfIntersects sfWithin ehInside rcc8ntpp"),
        ("BOX(0 0, 2 2)", "sfIntersects sfWithin ehCoveredBy rcc8tpp"),
        ("BOX(0 0, 5 5)", "sfIntersects sfContains ehCovers rcc8tppi"),
        (
            "BOX(-1 -1, 5 5)",
            "sfIntersects sfContains ehContains rcc8ntppi",
        ),
        ("BOX(3 3, 5 5)", "sfIntersects sfOverlaps ehOverlap rcc8po"),
        ("BOX(4 0, 5 5)", "sfIntersects sfTouches ehMeet rcc8ec"),
        ("BOX(5 5, 6 6)", "sfDisjoint ehDisjoint rcc8dc"),
    ] {
        let tests = Vec::from_iter(
            names
                .split_whitespace()
                .map(|name| format!("IF(geof:{name}('{shape}', {SQUARE}), '{name} ', '')")),
        );
        assert_eq!(
            value(
                &server.anonymous(),
                &format!("CONCAT({})", tests.join(", "))
            )
            .trim(),
            holding,
            "{shape}"
        );
    }
    assert_eq!(
        value(
            &server.anonymous(),
            &format!("geof:relate({SQUARE}, 'POINT(1 1)', '0*****FF*')")
        ),
        "true"
    );
}

#[test]
fn a_geometry_that_cannot_be_used_is_told_of() {
    let server = TestServer::start();
    let client = server.anonymous();
    let tangle = Vec::from_iter(
        (0..6_000).map(|n| format!("{} {}", n % 2 * 50, f64::from(n * 7_919 % 6_000) / 100.0)),
    )
    .join(",");
    for (expression, cause) in [
        (
            "geof:sfWithin(?shape, 'POLYGON((0 0, 1')".to_owned(),
            "cannot be used",
        ),
        (
            "bif:st_distance(?shape, bif:st_point(55, 120))".to_owned(),
            "longitude first",
        ),
        (
            "geof:distance(?shape, ?shape, uom:furlong)".to_owned(),
            "uom:metre",
        ),
        ("geof:relate(?shape, ?shape, 'T*')".to_owned(), "DE-9IM"),
        (
            "bif:st_x(CONCAT('<http://www.opengis.net/def/crs/EPSG/0/27700> ', ?shape))".to_owned(),
            "CRS84",
        ),
        (
            format!(
                "bif:st_x(CONCAT('{}', ?shape))",
                "GEOMETRYCOLLECTION(".repeat(20_000)
            ),
            "levels of brackets",
        ),
        (
            format!("geof:sfCrosses('LINESTRING(1 1)', {SQUARE})"),
            "two points",
        ),
        (
            format!("geof:sfWithin('POLYGON((1 1))', {SQUARE})"),
            "an area three",
        ),
        (
            format!("geof:sfCrosses('LINESTRING({tangle})', {SQUARE})"),
            "too many edges",
        ),
    ] {
        let query = format!(
            "SELECT ({expression} AS ?value) {{ VALUES ?shape {{ 'POINT(1 1)' 'POINT(2 2)' }} }}"
        );
        client
            .query(&query)
            .assert_status(400)
            .assert_contains(cause);
    }
    assert_eq!(
        client.select(
            "SELECT (COUNT(bif:st_x(?shape)) AS ?n) { VALUES ?shape { 'POINT(1 1)' 'nowhere' 7 } }"
        ),
        ["1"]
    );
}

#[test]
fn a_photos_geometry_follows_its_position() {
    let server = TestServer::start();
    let demo = server.user("demo");
    demo.put("photo.jpg", fixture("image/photo.jpg"))
        .assert_status(201);
    demo.put("phone.mov", fixture("video/phone.mov"))
        .assert_status(201);
    let same_place = "SELECT ?name { ?file rdfs:label ?name ; geo:lat ?lat ; geo:long ?long ; gsp:hasGeometry/gsp:asWKT ?wkt
        FILTER bif:st_intersects(?wkt, bif:st_point(?long, ?lat), 0.001) }";
    assert_eq!(demo.select(same_place), ["phone.mov", "photo.jpg"]);
    demo.delete("phone.mov").assert_status(204);

    let sidecar = r#"<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" exif:GPSLatitude="10,30.0N" exif:GPSLongitude="20,15.0W"/></rdf:RDF></x:xmpmeta>"#;
    demo.put("photo.xmp", sidecar).assert_status(201);
    let of_photo = || {
        Vec::from_iter(
            demo.select(POSITIONS)
                .into_iter()
                .filter(|row| row.starts_with("photo.jpg")),
        )
    };
    assert_eq!(of_photo(), ["photo.jpg POINT(-20.25 10.5)"]);

    let set = |latitude: &str, longitude: &str| {
        let namespace = "xmlns='http://www.w3.org/2003/01/geo/wgs84_pos#'";
        demo.proppatch(
            "photo.jpg",
            "set",
            &format!("<lat {namespace}>{latitude}</lat><long {namespace}>{longitude}</long>"),
        )
        .assert_status(207);
    };
    set("1.5", "2");
    assert_eq!(of_photo(), ["photo.jpg POINT(2 1.5)"]);
    set("", "");
    assert_eq!(
        demo.select(&format!(
            "SELECT * FROM <{}> {{ ?s gsp:asWKT ?o }}",
            demo.iri("photo.jpg")
        )),
        NONE
    );
}
