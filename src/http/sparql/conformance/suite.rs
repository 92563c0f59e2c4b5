//! Reads the manifests, and runs their cases.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{Graph, NamedNode, NamedNodeRef, NamedOrBlankNodeRef, TermRef, Triple};
use oxrdfio::{RdfFormat, RdfParser};

pub const MF: &str = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#";
pub const QT: &str = "http://www.w3.org/2001/sw/DataAccess/tests/test-query#";
pub const UT: &str = "http://www.w3.org/2009/sparql/tests/test-update#";
/// The base IRI of the archive's top folder, as the manifests use it.
const PUBLISHED: &str = "https://w3c.github.io/";

/// The archives' files, keyed by IRI.
static FILES: LazyLock<HashMap<String, Vec<u8>>> = LazyLock::new(|| {
    let archives = ["rdf-tests", "rdf-tests-1.0-and-1.2"];
    archives.into_iter().flat_map(unpack).collect()
});

fn unpack(name: &str) -> Vec<(String, Vec<u8>)> {
    let path = format!(
        "{}/../../../shared/w3c/{name}.tar.gz",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(path).unwrap()));
    let files = archive.entries().unwrap().map(|entry| {
        let (mut entry, mut bytes) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (
            format!("{PUBLISHED}{}", entry.path().unwrap().display()),
            bytes,
        )
    });
    files.collect()
}

/// A test case, or a node within one.
pub struct Case<'a> {
    manifest: &'a Graph,
    node: NamedOrBlankNodeRef<'a>,
    /// The local name of the test's class.
    pub kind: String,
}

/// Runs the manifests. Every case must pass except the `exceptions` (name and reason), which must
/// fail.
pub fn run(
    manifests: &[String],
    count: usize,
    exceptions: &[(&str, &str)],
    check: fn(&Case<'_>) -> Result<()>,
) {
    let mut outcomes = Vec::new();
    for manifest in manifests {
        run_manifest(
            &format!("{PUBLISHED}rdf-tests/{manifest}"),
            check,
            &mut outcomes,
        );
    }
    // Names repeat between manifests, so each exception excuses one failure.
    let (mut unused, mut unexpected) = (exceptions.to_vec(), String::new());
    for (name, error) in outcomes
        .iter()
        .filter_map(|(name, outcome)| Some((name, outcome.as_ref().err()?)))
    {
        match unused.iter().position(|(exception, _)| exception == name) {
            Some(place) => _ = unused.remove(place),
            None => unexpected += &format!("{name}: {error:#}\n"),
        }
    }
    assert!(unexpected.is_empty(), "{unexpected}");
    assert!(unused.is_empty(), "these exceptions pass: {unused:?}");
    assert_eq!(outcomes.len(), count);
    assert!(exceptions.len() * 100 <= count, "at least 99% must pass");
}

fn run_manifest(
    iri: &str,
    check: fn(&Case<'_>) -> Result<()>,
    outcomes: &mut Vec<(String, Result<()>)>,
) {
    let manifest = graph(iri).unwrap();
    let members = |property: &str| {
        let property = NamedNode::new_unchecked(format!("{MF}{property}"));
        let lists = manifest
            .triples_for_predicate(&property)
            .map(|triple| triple.object);
        Vec::from_iter(lists.flat_map(|list| items(&manifest, list)))
    };
    for included in members("include") {
        run_manifest(
            included.to_string().trim_matches(['<', '>']),
            check,
            outcomes,
        );
    }
    for node in members("entries") {
        let class = manifest
            .object_for_subject_predicate(node, rdf::TYPE)
            .unwrap();
        let case = Case {
            manifest: &manifest,
            node,
            kind: local_name(&class.to_string()),
        };
        outcomes.push((local_name(&node.to_string()), check(&case)));
    }
}

pub fn graph(iri: &str) -> Result<Graph> {
    let format = if iri.ends_with(".rdf") {
        RdfFormat::RdfXml
    } else {
        RdfFormat::Turtle
    };
    let (quads, text) = (
        RdfParser::from_format(format).with_base_iri(iri)?,
        &FILES[iri],
    );
    Ok((quads.for_slice(text).map(|quad| quad.map(Triple::from))).collect::<Result<_, _>>()?)
}

fn items<'a>(graph: &'a Graph, list: TermRef<'a>) -> impl Iterator<Item = NamedOrBlankNodeRef<'a>> {
    let cells = std::iter::successors(as_node(list), |cell| {
        as_node(graph.object_for_subject_predicate(*cell, rdf::REST)?)
    });
    cells.filter_map(|cell| as_node(graph.object_for_subject_predicate(cell, rdf::FIRST)?))
}

pub fn as_node(term: TermRef<'_>) -> Option<NamedOrBlankNodeRef<'_>> {
    match term {
        TermRef::NamedNode(node) => Some(node.into()),
        TermRef::BlankNode(node) => Some(node.into()),
        TermRef::Literal(_) | TermRef::Triple(_) => None,
    }
}

fn local_name(term: &str) -> String {
    term.trim_end_matches('>')
        .rsplit('#')
        .next()
        .unwrap()
        .to_owned()
}

impl Case<'_> {
    pub fn parts(&self, namespace: &str, name: &str) -> Vec<Self> {
        let property = format!("{namespace}{name}");
        let property = NamedNodeRef::new_unchecked(&property);
        let nodes = self
            .manifest
            .objects_for_subject_predicate(self.node, property);
        let part = |node| Self {
            node,
            manifest: self.manifest,
            kind: String::new(),
        };
        nodes.filter_map(as_node).map(part).collect()
    }

    pub fn part(&self, namespace: &str, name: &str) -> Result<Self> {
        self.parts(namespace, name)
            .pop()
            .with_context(|| format!("it has no {name}"))
    }

    pub fn iris(&self, namespace: &str, name: &str) -> Vec<NamedNode> {
        let parts = self.parts(namespace, name).into_iter();
        let iris = parts.filter_map(|part| match part.node {
            NamedOrBlankNodeRef::NamedNode(iri) => Some(iri.into_owned()),
            NamedOrBlankNodeRef::BlankNode(_) => None,
        });
        iris.collect()
    }

    pub fn iri(&self, namespace: &str, name: &str) -> Result<NamedNode> {
        self.iris(namespace, name)
            .pop()
            .with_context(|| format!("it has no {name}"))
    }

    pub fn label(&self) -> Result<&str> {
        match self
            .manifest
            .object_for_subject_predicate(self.node, rdfs::LABEL)
        {
            Some(TermRef::Literal(label)) => Ok(label.value()),
            _ => anyhow::bail!("it has no label"),
        }
    }
}

pub fn file(iri: &NamedNode) -> &'static [u8] {
    &FILES[iri.as_str()]
}
