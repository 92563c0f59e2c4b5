use valise_extractors::{Limits, Status};

use crate::sample::{Outcome, Sample};

fn extract_under(sample: &Sample, change: impl FnOnce(&mut Limits)) -> Outcome {
    let mut limits = Limits::default();
    change(&mut limits);
    sample.extract_as(&sample.name, None, &limits)
}

#[test]
fn output_stops_at_the_triple_limit() {
    let sample = Sample::named("vcard/contacts.vcf");
    let Outcome { report, triples } = extract_under(&sample, |limits| limits.triples = 5);

    assert_eq!(triples, sample.extract().triples[..5]);
    assert_eq!(report.status, Status::Partial);
    assert_eq!(report.message.unwrap(), "stopped at the limit of 5 triples");
}

#[test]
fn unpacking_stops_at_its_limit() {
    for name in ["odf/report.odt", "image/chart.png"] {
        let outcome = extract_under(&Sample::named(name), |limits| {
            limits.unpack_ratio = 0;
            limits.unpack_floor = 100;
        });
        let expected = "compressed data unpacks past the limit of 100 bytes";
        assert_eq!(outcome.report.message.unwrap(), expected, "{name}");
    }
}

#[test]
fn entities_stop_expanding_at_their_limit() {
    let sample = Sample::named("odf/slides.fodp");
    let entities = format!(
        "?><!DOCTYPE d [<!ENTITY a '{}'><!ENTITY b '{}'>]>",
        "x".repeat(500),
        "&a;".repeat(50)
    );
    let swollen = str::from_utf8(&sample.bytes)
        .unwrap()
        .replacen("?>", &entities, 1)
        .replace("Safety Briefing", &"&b;".repeat(50));

    let outcome = extract_under(&sample.with_bytes(swollen), |limits| {
        limits.entity_ratio = 0;
        limits.entity_floor = 10_000;
    });

    assert_eq!(outcome.report.status, Status::Failed);
    let expected = "XML entities expand past the limit of 10000 bytes";
    assert_eq!(outcome.report.message.unwrap(), expected);
}
