use std::io::{self, Cursor, Read, Seek, SeekFrom};

use valise_extractors::{Limits, Source, Status, extract};

use crate::sample::{FILE, Outcome, Sample};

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
    for name in [
        "odf/report.odt",
        "image/chart.png",
        "office/minutes.docx",
        "epub/guide.epub",
    ] {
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

#[test]
fn an_entity_bomb_is_refused_in_every_xml_format() {
    let levels = (1..10).map(|level| {
        let references = format!("&e{};", level - 1).repeat(10);
        format!("<!ENTITY e{level} \"{references}\">")
    });
    let entities = format!(
        "<!ENTITY e0 \"{}\">{}",
        "x".repeat(100),
        String::from_iter(levels)
    );
    for root in ["rss", "opml", "xbel", "svg", "RDF"] {
        let bomb = Sample {
            name: "bomb.xml".into(),
            bytes: format!("<!DOCTYPE {root} [{entities}]><{root}><title>&e9;</title></{root}>")
                .into(),
        };
        let outcome = extract_under(&bomb, |limits| {
            limits.entity_ratio = 0;
            limits.entity_floor = 10_000;
        });
        assert_eq!(outcome.report.status, Status::Failed, "{root}");
        let expected = "XML entities expand past the limit of 10000 bytes";
        assert_eq!(outcome.report.message.unwrap(), expected, "{root}");
    }
}

#[test]
fn the_frames_of_a_video_are_not_read() {
    struct Counting(Cursor<Vec<u8>>, usize);

    impl Read for Counting {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(buffer).inspect(|count| self.1 += count)
        }
    }

    impl Seek for Counting {
        fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
            self.0.seek(target)
        }
    }

    const FRAMES: u32 = 16 << 20;
    let frames = vec![0; FRAMES as usize];
    let mp4 = Sample::named("video/ferry.mp4");
    let (file_type, rest) = mp4.bytes.split_at(mp4.bytes[3].into());
    let long_mp4 = [
        file_type,
        &(FRAMES + 8).to_be_bytes(),
        b"mdat",
        &frames,
        rest,
    ]
    .concat();
    let webm = Sample::named("video/live.webm");
    let long_webm = [&webm.bytes[..], b"\x1F\x43\xB6\x75\xFF", &frames].concat();

    for (sample, long) in [(&mp4, long_mp4), (&webm, long_webm)] {
        let mut content = Counting(Cursor::new(long), 0);
        let mut triples = Vec::new();
        extract(
            Source::new(&mut content, "", FILE),
            &Limits::default(),
            &mut |triple| {
                triples.push(triple.into_owned());
                Ok(())
            },
        )
        .unwrap();
        assert_eq!(triples, sample.extract().triples, "{}", sample.name);
        assert!(content.1 < 100_000, "{}: {} bytes", sample.name, content.1);
    }
}
