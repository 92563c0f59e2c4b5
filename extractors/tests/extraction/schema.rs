use std::collections::BTreeSet;

use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{Term, Triple};
use valise_extractors::vocab::valise;

use crate::sample::{Sample, in_workspace, read_turtle};

#[test]
fn the_schema_defines_exactly_our_terms_that_the_samples_use() {
    let used = Sample::all()
        .into_iter()
        .flat_map(|sample| sample.extract().triples)
        .flat_map(|triple| [triple.predicate.into(), triple.object]);
    let used = our_terms(used);

    let schema = read_turtle(&in_workspace("schemas/extraction.ttl"));
    for predicate in [rdf::TYPE, rdfs::LABEL, rdfs::COMMENT] {
        let defined = schema
            .iter()
            .filter(|triple| triple.predicate == predicate)
            .map(|Triple { subject, .. }| subject.clone().into());
        assert_eq!(our_terms(defined), used, "{predicate}");
    }
}

fn our_terms(terms: impl Iterator<Item = Term>) -> BTreeSet<String> {
    terms
        .filter_map(|term| match term {
            Term::NamedNode(iri) => Some(iri.as_str().strip_prefix(valise::NAMESPACE)?.to_owned()),
            _ => None,
        })
        .collect()
}
