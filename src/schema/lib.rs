//! What schemas are used for. `shacl` validates a graph against shapes, `ontology` reads RDFS and OWL
//! and checks a graph against that, and `python` writes classes for either kind of schema.

mod findings;
mod graph;
mod ontology;
mod python;
mod shacl;

use serde::{Deserialize, Serialize};
use valise_rdf::terms::Triples;
use valise_rdf::validation::Report;

use findings::Findings;
use graph::{Graph, GraphBuilder, Terms};
use ontology::Ontology;

/// A file that data is checked against.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Rules {
    pub name: String,
    /// Whether it is read as RDFS and OWL instead of as SHACL.
    pub is_ontology: bool,
    /// The bytes of its [`Triples`].
    pub triples: Vec<u8>,
}

/// The data to be checked, with all its graphs merged.
#[derive(Default)]
pub struct Data {
    terms: Terms,
    triples: GraphBuilder,
}

impl Data {
    pub fn add(&mut self, triples: &Triples) {
        self.triples.add(&mut self.terms, triples, "");
    }

    /// Checks the data of the file `iri` against each of the rules, and lists at most `max_findings`.
    /// `progress` is called every so many nodes.
    pub fn validate(
        mut self,
        iri: &str,
        all: &[Rules],
        max_findings: usize,
        progress: &mut dyn FnMut(),
    ) -> Report {
        let schemas = Vec::from_iter(all.iter().enumerate().map(|(number, rules)| {
            let mut schema = GraphBuilder::default();
            schema.add(
                &mut self.terms,
                &Triples::from_bytes(rules.triples.clone()),
                &format!("schema{number}_"),
            );
            schema
        }));
        let data = self.triples.finish(&self.terms);
        let mut findings = Findings::new(&data, iri, max_findings, progress);
        for (schema, rules) in schemas.into_iter().zip(all) {
            let schema = schema.finish(&self.terms);
            let checked = match rules.is_ontology {
                true => Ontology::read(&schema).check(&schema, &data, &mut findings),
                false => shacl::validate(&schema, &data, &mut findings),
            };
            if let Err(cause) = checked {
                findings
                    .report
                    .failure
                    .get_or_insert(format!("{} cannot be used: {cause}", rules.name));
            }
            if let Some(import) = schema.with_property(valise_rdf::vocab::owl::IMPORTS).next() {
                let note = format!(
                    "{} imports {}, which was not read",
                    rules.name,
                    schema.terms.show(import[2])
                );
                findings.report.notes.push(note);
            }
        }
        findings.finish()
    }
}

/// Returns a Python module with a class for each class of an RDFS, OWL or SHACL schema.
pub fn python_module(name: &str, triples: &Triples) -> Result<String, String> {
    let (mut terms, mut schema) = (Terms::default(), GraphBuilder::default());
    schema.add(&mut terms, triples, "");
    let schema: Graph<'_> = schema.finish(&terms);
    let mut ontology = Ontology::read(&schema);
    ontology.add_shapes(&schema);
    python::module(name, &ontology, &schema)
}
