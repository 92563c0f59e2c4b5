use std::collections::BTreeSet;
use std::{env, fs};

use oxrdf::vocab::{rdf, rdfs, xsd};
use oxrdf::{Literal, NamedNode, Triple};
use oxttl::TurtleSerializer;
use valise_extractors::vocab::{
    dc, dcterms, exif, geo, gsp, ical, mo, schema, sioc, sioct, valise, vcard, void,
};
use valise_extractors::{Limits, media_type};

use crate::sample::{EXPECTED_SUFFIX, FILE, Outcome, Sample, in_workspace, read_turtle};

#[test]
fn every_sample_gives_its_expected_graph() {
    let mut differences = Vec::new();
    for sample in Sample::all() {
        let path = in_workspace(&format!("fixtures/{}{EXPECTED_SUFFIX}", sample.name));
        let found = with_report(sample.extract());
        if env::var_os("VALISE_UPDATE_FIXTURES").is_some() {
            fs::write(&path, turtle(&found)).unwrap();
        }
        let [found, expected] = [found, read_turtle(&path)]
            .map(|triples| BTreeSet::from_iter(triples.iter().map(Triple::to_string)));
        let name = &sample.name;
        differences.extend(
            (&expected - &found)
                .iter()
                .map(|triple| format!("{name} lacks {triple}")),
        );
        differences.extend(
            (&found - &expected)
                .iter()
                .map(|triple| format!("{name} adds {triple}")),
        );
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_declared_type_stands_in_for_the_name() {
    let tiff = Sample::named("image/scan.tif");
    let raw = Sample {
        name: "scan.nef".into(),
        ..tiff
    };
    assert_eq!(raw.extract().report.media_type, "image/x-nikon-nef");

    for sample in Sample::all().into_iter().chain([raw]) {
        let declared = media_type(&sample.name, None);
        let nameless = sample.extract_as("", Some(&declared), &Limits::default());
        assert_eq!(nameless, sample.extract(), "{}", sample.name);
    }
}

#[test]
fn content_overrules_a_missing_or_wrong_type() {
    let samples = Sample::all().into_iter();
    for sample in samples.filter(|sample| !sample.extract().triples.is_empty()) {
        for declared in [
            None,
            Some("text/plain"),
            Some("application/pdf"),
            Some("image/png"),
        ] {
            let outcome = sample.extract_as("", declared, &Limits::default());
            assert_eq!(outcome, sample.extract(), "{} as {declared:?}", sample.name);
        }
    }
}

/// Adds the report, in the terms that the server publishes it in.
fn with_report(Outcome { report, triples }: Outcome) -> Vec<Triple> {
    let own = |name| NamedNode::new(format!("{}{name}", valise::NAMESPACE)).unwrap();
    let fields = [
        (dc::FORMAT.into_owned(), Some(report.media_type)),
        (own("status"), Some(report.status.as_str().to_owned())),
        (own("message"), report.message),
    ];
    fields
        .into_iter()
        .filter_map(|(term, text)| Some(Triple::new(FILE, term, Literal::from(text?))))
        .chain(triples)
        .collect()
}

fn turtle(triples: &[Triple]) -> Vec<u8> {
    let prefixes = [
        ("dc", dc::NAMESPACE),
        ("dcterms", dcterms::NAMESPACE),
        ("exif", exif::NAMESPACE),
        ("geo", geo::NAMESPACE),
        ("gsp", gsp::NAMESPACE),
        ("ical", ical::NAMESPACE),
        ("mo", mo::NAMESPACE),
        ("rdf", rdf::VALUE.as_str().trim_end_matches("value")),
        ("rdfs", rdfs::LABEL.as_str().trim_end_matches("label")),
        ("schema", schema::NAMESPACE),
        ("sioc", sioc::NAMESPACE),
        ("sioct", sioct::NAMESPACE),
        ("valise", valise::NAMESPACE),
        ("vcard", vcard::NAMESPACE),
        ("void", void::NAMESPACE),
        ("xsd", xsd::DATE.as_str().trim_end_matches("date")),
    ];
    let mut serializer = TurtleSerializer::new()
        .with_base_iri(FILE.as_str())
        .unwrap();
    for (prefix, namespace) in prefixes {
        if triples
            .iter()
            .any(|triple| triple.to_string().contains(namespace))
        {
            serializer = serializer.with_prefix(prefix, namespace).unwrap();
        }
    }
    let mut by_subject = Vec::from_iter(triples);
    by_subject.sort_by_key(|triple| {
        triples
            .iter()
            .position(|other| other.subject == triple.subject)
    });
    let mut writer = serializer.for_writer(Vec::new());
    for triple in by_subject {
        writer.serialize_triple(triple).unwrap();
    }
    writer.finish().unwrap()
}
