use std::collections::HashSet;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

use oxrdf::{NamedNode, Term};
use valise_extractors::{Limits, Source, Status, extract};

use crate::sample::{FILE, Outcome, Sample};

const ROUNDS: u64 = 60;

#[test]
fn a_sample_cut_short_gives_facts_or_a_cause() {
    check_damage(|bytes, random| bytes.truncate(random.usize(..bytes.len())));
}

#[test]
fn a_sample_with_flipped_bytes_gives_facts_or_a_cause() {
    check_damage(|bytes, random| {
        for _ in 0..random.usize(1..=6) {
            let index = random.usize(..bytes.len());
            bytes[index] ^= random.u8(1..);
        }
    });
}

#[test]
fn a_video_that_lacks_its_end_keeps_its_metadata() {
    let whole = Sample::named("video/ferry.mkv");
    let outcome = whole
        .with_bytes(&whole.bytes[..whole.bytes.len() * 9 / 10])
        .extract();

    assert_eq!(outcome.report.status, Status::Partial);
    assert_eq!(outcome.triples, whole.extract().triples);
}

fn check_damage(damage: impl Fn(&mut Vec<u8>, &mut fastrand::Rng)) {
    for sample in Sample::all()
        .iter()
        .filter(|sample| !sample.bytes.is_empty())
    {
        for seed in 0..ROUNDS {
            let mut bytes = sample.bytes.clone();
            damage(&mut bytes, &mut fastrand::Rng::with_seed(seed));
            let case = format!("{}, seed {seed}", sample.name);
            check_outcome(&sample.with_bytes(bytes).extract(), &case);
        }
    }
}

fn check_outcome(Outcome { report, triples }: &Outcome, case: &str) {
    // `extract` catches a panic, so only the message shows one.
    let message = report.message.as_deref().unwrap_or_default();
    assert!(!message.contains("panicked"), "{case}: {message}");

    let has_cause = matches!(report.status, Status::Partial | Status::Failed);
    assert_eq!(!message.is_empty(), has_cause, "{case}");
    if report.status != Status::Extracted {
        assert_eq!(
            !triples.is_empty(),
            report.status == Status::Partial,
            "{case}"
        );
    }
    assert_eq!(
        HashSet::<_>::from_iter(triples).len(),
        triples.len(),
        "{case}"
    );

    // Only what a web page embeds may be about other things, or have blank nodes.
    let may_embed = report.media_type.contains("html");
    for triple in triples {
        let subject = Term::from(triple.subject.clone());
        let is_own = matches!(&subject, Term::NamedNode(iri) if iri.as_str().split('#').next() == Some(FILE.as_str()));
        assert!(is_own || may_embed, "{case}: {triple}");
        for term in [&subject, &triple.predicate.clone().into(), &triple.object] {
            let is_valid = match term {
                Term::NamedNode(iri) => NamedNode::new(iri.as_str()).is_ok(),
                other => other.is_literal() || may_embed,
            };
            assert!(is_valid, "{case}: {triple}");
        }
    }
}

#[test]
fn failed_storage_is_an_error_and_not_a_damaged_file() {
    /// Fails once the format has been detected and the extractor has gone back to the start.
    struct Failing(Cursor<Vec<u8>>, usize);

    impl Read for Failing {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            match self.1 {
                ..=1 => self.0.read(buffer),
                _ => Err(io::ErrorKind::TimedOut.into()),
            }
        }
    }

    impl Seek for Failing {
        fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
            self.1 += 1;
            self.0.seek(target)
        }
    }

    for name in [
        "odf/report.odt",
        "pdf/titled.pdf",
        "image/photo.jpg",
        "ical/meeting.ics",
    ] {
        let mut content = Failing(Cursor::new(Sample::named(name).bytes), 0);
        let source = Source::new(&mut content, name, FILE);
        let result = extract(source, &Limits::default(), &mut |_| Ok(()));
        assert_eq!(
            result.unwrap_err().kind(),
            io::ErrorKind::TimedOut,
            "{name}"
        );
    }
}
