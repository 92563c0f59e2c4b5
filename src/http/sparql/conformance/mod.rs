//! Runs the W3C test suites against the sink's loader and the index.
//!
//! They bypass the HTTP protocol, because they need their own base IRIs and a default graph that is
//! not a union.

mod answers;
mod store;
mod suite;

use anyhow::{Result, anyhow, bail, ensure};
use oxrdf::{BlankNode, Dataset, GraphName, NamedNode, Quad};
use oxrdfio::{RdfFormat, RdfParser};
use valise_query::parse;

use super::evaluate;
use super::protocol::Request;
use super::update::UpdatePlan;
use crate::exchange::HttpError;
use answers::Rows;
use store::Fixture;
use suite::{Case, MF, QT, UT, file, run};

/// The suites of RDF 1.2 include those of RDF 1.1.
#[test]
#[ignore = "needs the W3C suites beside the project"]
fn the_rdf_syntaxes() {
    let older = ["n-triples", "n-quads", "turtle", "trig", "xml"]
        .map(|syntax| format!("rdf/rdf11/rdf-{syntax}/manifest.ttl"));
    let newer = [
        "n-triples/syntax",
        "n-quads/syntax",
        "turtle/syntax",
        "turtle/eval",
        "trig/syntax",
        "trig/eval",
        "xml/eval",
    ];
    let newer = newer.map(|syntax| format!("rdf/rdf12/rdf-{syntax}/manifest.ttl"));
    let unused_namespaces = "an XML literal keeps the namespaces that it does not use";
    let exceptions = [
        ("xml-canon-test001", unused_namespaces),
        ("xml-canon-test002", unused_namespaces),
        ("rdf12-xml-an-13", unused_namespaces),
        ("rdf12-xml-an-14", unused_namespaces),
        (
            "ntriples-langdir-bad-4",
            "a language tag need only fit Turtle's grammar",
        ),
    ];
    run(
        &[&older[..], &newer].concat(),
        992 + 250,
        &exceptions,
        syntax_case,
    );
}

#[test]
#[ignore = "needs the W3C suites beside the project"]
fn sparql_1_0() {
    let manifests =
        ["evaluation", "syntax"].map(|part| format!("sparql/sparql10/manifest-{part}.ttl"));
    let dates = "a date compares with a time as its first instant";
    let exceptions = [
        ("date-3", dates),
        ("open-cmp-01", dates),
        ("open-cmp-02", dates),
        ("syn-bad-26", "`?x<?a&&?b>?y` is read as two comparisons"),
    ];
    run(&manifests, 482, &exceptions, sparql_case);
}

#[test]
#[ignore = "needs the W3C suites beside the project"]
fn sparql_1_1() {
    let manifests =
        ["query", "update"].map(|part| format!("sparql/sparql11/manifest-sparql11-{part}.ttl"));
    let exceptions = [
        ("agg10", "GROUP BY is implied"),
        ("test_47", "an aggregate needs no AS"),
    ];
    run(&manifests, 485, &exceptions, sparql_case);
}

#[test]
#[ignore = "needs the W3C suites beside the project"]
fn sparql_1_2() {
    let no_triple = "a triple term with a wrong subject is unbound, not a syntax error";
    let exceptions = [
        ("tripleterm-subject-03", no_triple),
        ("tripleterm-subject-06", no_triple),
    ];
    run(
        &["sparql/sparql12/manifest.ttl".to_owned()],
        269,
        &exceptions,
        sparql_case,
    );
}

fn sparql_case(case: &Case<'_>) -> Result<()> {
    let is_update = case.kind.contains("Update")
        || case
            .iri(MF, "action")
            .is_ok_and(|action| action.as_str().ends_with(".ru"));
    if is_update {
        update_case(case)
    } else {
        query_case(case)
    }
}

fn syntax_case(case: &Case<'_>) -> Result<()> {
    let (input, mut fixture) = (case.iri(MF, "action")?, Fixture::new()?);
    let loaded = fixture.load(&input, None);
    if case.kind.contains("Negative") {
        return expect_error(loaded);
    }
    loaded?;
    let Ok(expected) = case.iri(MF, "result") else {
        return Ok(());
    };
    let expected = RdfParser::from_format(RdfFormat::NQuads).for_slice(file(&expected));
    let found = fixture.with_store(|store| store.contents())?;
    // A sink renames a blank graph to an IRI under the file's, so turn that back into a blank node.
    let own_names = format!("{}#", input.as_str());
    let blank_again = |mut quad: Quad| {
        let label = match &quad.graph_name {
            GraphName::BlankNode(node) => Some(node.as_str()),
            GraphName::NamedNode(name) => name.as_str().strip_prefix(&own_names),
            GraphName::DefaultGraph => None,
        };
        if let Some(label) = label {
            quad.graph_name = BlankNode::new_unchecked(format!("graph_{label}")).into();
        }
        quad
    };
    let expected = expected
        .map(|quad| quad.map(blank_again))
        .collect::<Result<_, _>>()?;
    assert_isomorphic(
        found.iter().map(|quad| blank_again(quad.into())).collect(),
        expected,
    )
}

fn query_case(case: &Case<'_>) -> Result<()> {
    let action = case.part(MF, "action")?;
    let iri = action
        .iri(QT, "query")
        .or_else(|_| case.iri(MF, "action"))?;
    let text = str::from_utf8(file(&iri))?;
    let parsed = parse::query(text, iri.as_str()).map_err(Into::into);
    match case.kind.as_str() {
        kind if kind.starts_with("Negative") => return expect_error(parsed),
        kind if kind.starts_with("Positive") => return parsed.map(drop),
        _ => {}
    }
    let (mut query, mut fixture) = (parsed?, Fixture::new()?);
    for data in action.iris(QT, "data") {
        fixture.load(&data, None)?;
    }
    let from = query.dataset().cloned().into_iter();
    let mut named: Vec<_> = from
        .flat_map(|dataset| [dataset.default, dataset.named.unwrap_or_default()].concat())
        .collect();
    named.extend(action.iris(QT, "graphData"));
    named.sort();
    named.dedup();
    for graph in &named {
        fixture.load(graph, Some(graph))?;
    }
    let names = evaluate::names_in(&mut query, &Request::default()).map_err(to_anyhow)?;
    let rows = match text.to_uppercase() {
        text if text.contains("ORDER BY") => Rows::InOrder,
        text if text.contains("REDUCED") => Rows::Set,
        _ => Rows::Bag,
    };
    let found = fixture.with_store(|store| {
        answers::of_results(
            evaluate::execute(&query, &names, store, <_>::default()).map_err(to_anyhow)?,
            rows,
        )
    })?;
    let expected = case.iri(MF, "result")?;
    assert_isomorphic(found, answers::of_file(&expected, rows)?)
}

fn update_case(case: &Case<'_>) -> Result<()> {
    let action = case.part(MF, "action")?;
    let iri = action
        .iri(UT, "request")
        .or_else(|_| case.iri(MF, "action"))?;
    let parsed = parse::update(str::from_utf8(file(&iri))?, iri.as_str()).map_err(Into::into);
    match case.kind.as_str() {
        kind if kind.starts_with("Negative") => return expect_error(parsed),
        kind if kind.starts_with("Positive") => return parsed.map(drop),
        _ => {}
    }
    let plan = UpdatePlan::of(parsed?, &Request::default()).map_err(to_anyhow)?;
    let found = graph_store(&action)?.with_store(|store| {
        plan.apply(store, |_, _, _| Ok(<_>::default()))
            .map_err(to_anyhow)?;
        store.contents()
    })?;
    assert_isomorphic(
        found,
        graph_store(&case.part(MF, "result")?)?.with_store(|store| store.contents())?,
    )
}

fn graph_store(description: &Case<'_>) -> Result<Fixture> {
    let mut fixture = Fixture::new()?;
    for data in description.iris(UT, "data") {
        fixture.load(&data, None)?;
    }
    for graph in description.parts(UT, "graphData") {
        let (data, name) = (graph.iri(UT, "graph")?, NamedNode::new(graph.label()?)?);
        fixture.load(&data, Some(&name))?;
    }
    Ok(fixture)
}

fn assert_isomorphic(mut found: Dataset, mut expected: Dataset) -> Result<()> {
    for dataset in [&mut found, &mut expected] {
        dataset.canonicalize(oxrdf::dataset::CanonicalizationAlgorithm::Unstable);
    }
    ensure!(found == expected, "found\n{found}and expected\n{expected}");
    Ok(())
}

fn expect_error<T>(outcome: Result<T>) -> Result<()> {
    match outcome {
        Ok(_) => bail!("it was accepted"),
        Err(_) => Ok(()),
    }
}

fn to_anyhow(error: HttpError) -> anyhow::Error {
    anyhow!(error.message)
}
