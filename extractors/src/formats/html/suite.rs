//! Runs the published test suites, which lie beside the project.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use oxrdf::graph::CanonicalizationAlgorithm;
use oxrdf::{Graph, NamedNodeRef};
use oxttl::TurtleParser;

use super::page::Page;
use super::{HTML, parse, rdfa};
use crate::facts::Facts;

const RDFA_BASE: &str = "http://rdfa.info/";
const RDFA_EXCEPTIONS: &[(&str, &str)] = &[];

#[test]
#[ignore = "needs the test suites in ../shared/w3c"]
fn the_rdfa_suite_passes() {
    let files = archive("rdfa-tests");
    let cases = files.iter().filter_map(|(path, html)| {
        let stem = path.strip_suffix(".html")?;
        let base = path.replace("rdfa-tests/", RDFA_BASE);
        let found = with_page(html, &base, |page| {
            Graph::from_iter(rdfa::read(page).triples)
        });
        let parser = TurtleParser::new().with_base_iri(base).unwrap();
        let expected = parser
            .for_slice(&files[&format!("{stem}.ttl")])
            .map(Result::unwrap);
        let [found, expected] = [found, expected.collect()].map(|mut graph| {
            graph.canonicalize(CanonicalizationAlgorithm::Unstable);
            graph
        });
        let difference = (found != expected).then(|| format!("gives\n{found}and not\n{expected}"));
        Some((stem.rsplit('/').next()?, difference))
    });
    check(cases, 170, RDFA_EXCEPTIONS);
}

/// The files of a suite, by path.
pub(super) fn archive(name: &str) -> BTreeMap<String, Vec<u8>> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let path = project.join(format!("../shared/w3c/{name}.tar.gz"));
    let file = File::open(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut archive = tar::Archive::new(GzDecoder::new(file));
    let files = archive.entries().unwrap().map(|entry| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.path().unwrap().display().to_string(), bytes)
    });
    files.collect()
}

pub(super) fn with_page<T>(html: &[u8], base: &str, read: impl FnOnce(&Page<'_>) -> T) -> T {
    let base = NamedNodeRef::new(base).unwrap();
    let document = parse::document(html, &mut Facts::new(base, HTML, 0, &mut |_| Ok(())));
    read(&Page::new(&document.unwrap(), base, html.len()))
}

/// Each case has a name, and a difference if it failed. Exactly the exceptions must fail.
pub(super) fn check<'a>(
    cases: impl Iterator<Item = (&'a str, Option<String>)>,
    count: usize,
    exceptions: &[(&str, &str)],
) {
    let mut cases: BTreeMap<_, _> = cases.collect();
    let passed = cases
        .values()
        .filter(|difference| difference.is_none())
        .count();
    println!("{passed} of {} cases pass", cases.len());
    assert_eq!(cases.len(), count);

    let mut surprises = Vec::new();
    for (name, reason) in exceptions {
        if cases.remove(name).flatten().is_none() {
            surprises.push(format!("{name} is listed ({reason}) but does not fail"));
        }
    }
    surprises.extend(
        cases
            .iter()
            .filter_map(|(name, difference)| Some(format!("{name} {}", difference.as_ref()?))),
    );
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
