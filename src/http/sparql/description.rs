//! RDF descriptions of the service, its users and its tags, limited to what the caller may read.

use oxrdf::vocab::rdf;
use oxrdf::{BlankNode, Literal, NamedNode, NamedOrBlankNode, Term, Triple};
use valise_drive::DrivePath;
use valise_indexer::ReadExtent;
use valise_ingest::address::BaseUrl;
use valise_rdf::vocab::{sd, void};
use valise_store::quads::Statistics;

use super::evaluate::dataset::{GraphResolver, GraphUse};
use super::evaluate::snapshot::QuerySnapshot;
use super::protocol::Request;
use super::results;
use super::results::output::Output;
use crate::exchange::{RequestContext, Result};

const RESULT_FORMATS: &[&str] = &[
    "SPARQL_Results_JSON",
    "SPARQL_Results_XML",
    "SPARQL_Results_CSV",
    "SPARQL_Results_TSV",
    "Turtle",
    "N-Triples",
    "RDF_XML",
    "JSON-LD",
];

/// Writes the service description, with VoID statistics for the default graph.
pub fn describe(ctx: &RequestContext, request: &Request, output: &mut Output) -> Result<()> {
    let names = request.default_graphs.iter().map(String::as_str);
    let snapshot = QuerySnapshot::take(
        ctx,
        names.clone(),
        ReadExtent::everything_if(request.default_graphs.is_empty()),
        output,
    )?;
    output.within_limits(ctx, request.timeout, |output| {
        let graphs = snapshot.read_only();
        let union = match request.default_graphs.is_empty() {
            true => graphs.default(),
            false => roaring::MultiOps::union(names.map(|name| graphs.named(name)))?,
        };
        let statistics = snapshot.view.snapshot.statistics(snapshot.apply_trust(
            union,
            &request.default_graphs,
            GraphUse::Union,
        )?)?;
        let triples = description(&ctx.state.base, statistics);
        results::write_triples(
            Box::new(|visit| triples.into_iter().try_for_each(visit)),
            request,
            output,
        )
    })
}

fn description(base: &BaseUrl, statistics: Statistics) -> Vec<Triple> {
    let iri = |path: &str| NamedNode::new_unchecked(format!("{base}{path}"));
    let (endpoint, service) = (iri("/sparql"), iri("/sparql#service"));
    let (dataset, graph) = (iri("/sparql#dataset"), iri("/.well-known/void#readable"));
    let mut triples = Vec::new();
    let mut add = |subject: NamedOrBlankNode, facts: Vec<(_, Term)>| {
        let triple =
            |(property, value)| Triple::new(subject.clone(), NamedNode::from(property), value);
        triples.extend(facts.into_iter().map(triple));
    };
    let count = |count: u64| Term::from(Literal::from(count));

    let mut facts = vec![
        (rdf::TYPE, sd::SERVICE.into()),
        (sd::ENDPOINT, endpoint.clone().into()),
        (sd::SUPPORTED_LANGUAGE, sd::QUERY.into()),
        (sd::SUPPORTED_LANGUAGE, sd::UPDATE.into()),
        (sd::FEATURE, sd::UNION_DEFAULT_GRAPH.into()),
        (sd::DEFAULT_DATASET, dataset.clone().into()),
    ];
    facts.extend(RESULT_FORMATS.iter().map(|name| {
        let format = NamedNode::new_unchecked(format!("http://www.w3.org/ns/formats/{name}"));
        (sd::RESULT_FORMAT, format.into())
    }));
    add(service.into(), facts);
    let facts = vec![
        (rdf::TYPE, sd::DATASET.into()),
        (sd::DEFAULT_GRAPH, graph.clone().into()),
    ];
    add(dataset.into(), facts);

    let mut facts = vec![
        (rdf::TYPE, sd::GRAPH.into()),
        (rdf::TYPE, void::DATASET.into()),
        (void::SPARQL_ENDPOINT, endpoint.into()),
        (void::TRIPLES, count(statistics.triples)),
        (void::DISTINCT_SUBJECTS, count(statistics.subjects)),
        (void::DISTINCT_OBJECTS, count(statistics.objects)),
        (void::PROPERTIES, count(statistics.properties.len() as u64)),
        (void::CLASSES, count(statistics.classes.len() as u64)),
    ];
    let partitions = [
        (
            statistics.properties,
            [void::PROPERTY_PARTITION, void::PROPERTY, void::TRIPLES],
        ),
        (
            statistics.classes,
            [void::CLASS_PARTITION, void::CLASS, void::ENTITIES],
        ),
    ];
    for (members, [link, by, size]) in partitions {
        for (member, number) in members {
            let partition = BlankNode::default();
            facts.push((link, partition.clone().into()));
            add(partition.into(), vec![(by, member), (size, count(number))]);
        }
    }
    add(graph.into(), facts);
    triples
}

/// Returns a query for the server's own statements about a user, ignoring whatever else files
/// claim.
pub fn about_user(user: &NamedNode, name: &str, base: &BaseUrl) -> Result<String> {
    let (home, name) = (
        base.iri_of_path(&DrivePath::home_of(name)?, true),
        Literal::from(name),
    );
    Ok(format!(
        "CONSTRUCT {{ {user} a sioc:UserAccount ; sioc:name {name} ; sioc:owner_of ?home }}
         WHERE {{ {user} sioc:name {name}
                  OPTIONAL {{ VALUES ?home {{ {home} }} {user} sioc:owner_of ?home }} }}"
    ))
}

pub fn about_tag(tag: &NamedNode, name: &str) -> String {
    let name = Literal::from(name);
    format!(
        "CONSTRUCT {{ {tag} a skos:Concept ; skos:prefLabel {name} . ?file sioc:topic {tag} }}
         WHERE {{ ?file sioc:topic {tag} }}"
    )
}
