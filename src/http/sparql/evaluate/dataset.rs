//! Finds the graph names that a pattern uses, and resolves them to sets of physical graphs.

use std::collections::BTreeSet;

use roaring::{RoaringBitmap, RoaringTreemap};
use spargebra::algebra::{GraphPattern, QueryDataset};
use spargebra::term::{NamedNode, NamedNodePattern};
use valise_indexer::{ReadExtent, View};
use valise_query::parse::walk;
use valise_query::{Dataset, TextSearch};
use valise_rdf::vocab::{dcterms, schema};
use valise_store::quads::{GraphSet, Overlay};

use crate::exchange::{HttpError, Result};
use crate::sparql::protocol::Request;

/// Resolves graph names to physical graphs.
pub trait GraphResolver {
    fn overlay(&self) -> &Overlay<'_>;
    fn named(&self, name: &str) -> Result<RoaringBitmap>;
    /// Returns the graphs that `GRAPH ?g` ranges over, unless the request specifies a dataset.
    fn listed(&self) -> RoaringBitmap;
    fn hits(&self, text_search: &TextSearch) -> Result<RoaringTreemap>;
    /// Returns the view, if the graphs are just as it has them.
    fn view(&self) -> Option<&View> {
        None
    }
    fn default(&self) -> RoaringBitmap {
        self.listed()
    }
    /// Restricts `graphs`, requested under `names`, to the data that the caller's trust rules
    /// admit.
    fn apply_trust(
        &self,
        graphs: RoaringBitmap,
        _names: &[String],
        _use: GraphUse,
    ) -> Result<GraphSet> {
        Ok(graphs.into())
    }
}

/// How a query reads a set of graphs.
#[derive(Clone, Copy)]
pub enum GraphUse {
    Union,
    /// Each graph is read under its own name, through `GRAPH ?g`.
    Listing,
    /// The query does not read the set.
    None,
}

#[derive(Clone)]
pub struct DatasetNames {
    /// The graphs in `FROM`, and in `listed` those in `FROM NAMED`. Each is `None` if the request
    /// does not specify it.
    default: Option<Vec<String>>,
    listed: Option<Vec<String>>,
    /// The names used in `GRAPH <name>`.
    constants: BTreeSet<String>,
    ontology: Option<String>,
    text_searches: Vec<TextSearch>,
    pub reads_default: bool,
    reads_listed: bool,
    reads_events: bool,
    /// Whether it asks for the size or the checksum of files.
    pub reads_sizes: bool,
}

impl DatasetNames {
    pub fn of(
        pattern: &mut GraphPattern,
        from: Option<&QueryDataset>,
        request: &Request,
    ) -> Result<Self> {
        let texts =
            |iris: &Vec<NamedNode>| iris.iter().map(|iri| iri.as_str().to_owned()).collect();
        let (default, listed) = match (&request.default_graphs, &request.named_graphs) {
            (default, named) if default.is_empty() && named.is_empty() => (
                from.map(|from| texts(&from.default)),
                from.and_then(|from| from.named.as_ref().map(texts)),
            ),
            (default, named) => (Some(default.clone()), Some(named.clone())),
        };
        let mut names = Self {
            default,
            listed,
            constants: BTreeSet::new(),
            ontology: request.ontology.clone(),
            text_searches: TextSearch::all_in(pattern)?,
            reads_default: false,
            reads_listed: false,
            reads_events: false,
            reads_sizes: false,
        };
        walk::each_pattern(pattern, &mut |pattern, in_graph| match pattern {
            GraphPattern::Graph {
                name: NamedNodePattern::NamedNode(iri),
                ..
            } => {
                names.constants.insert(iri.as_str().to_owned());
            }
            GraphPattern::Graph { .. } => names.reads_listed = true,
            GraphPattern::Bgp { patterns } => {
                names.reads_default |= !in_graph && !patterns.is_empty();
                names.reads_events |= patterns.iter().any(super::occurrences::is_asked);
                names.reads_sizes |= patterns.iter().any(|triple| {
                    matches!(&triple.predicate, NamedNodePattern::NamedNode(iri) if [dcterms::EXTENT, schema::SHA256].contains(&iri.as_ref()))
                });
            }
            GraphPattern::Path { .. } => names.reads_default |= !in_graph,
            _ => {}
        });
        Ok(names)
    }

    /// Adds graphs to each part of the dataset that the request specifies.
    pub fn with(mut self, graphs: &[String]) -> Self {
        for stated in self.default.iter_mut().chain(&mut self.listed) {
            stated.extend_from_slice(graphs);
        }
        self
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        let given = self.default.iter().chain(&self.listed).flatten();
        given
            .chain(&self.constants)
            .chain(&self.ontology)
            .map(String::as_str)
    }

    pub fn searches_text(&self) -> bool {
        !self.text_searches.is_empty()
    }

    pub fn extent(&self) -> ReadExtent {
        if self
            .text_searches
            .iter()
            .any(|text_search| text_search.searches_files)
        {
            return ReadExtent::Search;
        }
        let reads_default = self.reads_default && self.default.is_none();
        ReadExtent::everything_if(
            self.reads_events || reads_default || (self.reads_listed && self.listed.is_none()),
        )
    }

    pub fn dataset<'a>(&self, graphs: &'a impl GraphResolver) -> Result<Dataset<'a>> {
        let union = |names: &Vec<String>| {
            let sets = names.iter().map(|name| graphs.named(name));
            roaring::MultiOps::union(sets)
        };
        let default = self
            .default
            .as_ref()
            .map_or_else(|| Ok(graphs.default()), union)?;
        let listed = self
            .listed
            .as_ref()
            .map_or_else(|| Ok(graphs.listed()), union)?;
        let apply_trust = |set, names: &Option<Vec<String>>, is_read: bool, usage| {
            let usage = if is_read { usage } else { GraphUse::None };
            graphs.apply_trust(set, names.as_deref().unwrap_or_default(), usage)
        };
        let mut dataset = Dataset::new(
            graphs.overlay(),
            apply_trust(default, &self.default, self.reads_default, GraphUse::Union)?,
            apply_trust(
                listed.clone(),
                &self.listed,
                self.reads_listed,
                GraphUse::Listing,
            )?,
        );
        for name in &self.constants {
            // A union graph counts only if all of it is in `FROM NAMED`. Otherwise only the listed
            // graphs of that exact name count.
            let set = match graphs.named(name)? {
                whole if whole.is_subset(&listed) => whole,
                _ => graphs.overlay().graphs_named(name)? & &listed,
            };
            dataset.name_graphs(
                name,
                graphs.apply_trust(set, std::slice::from_ref(name), GraphUse::Union)?,
            );
        }
        if let Some(name) = &self.ontology
            && !dataset.set_ontology(graphs.apply_trust(
                graphs.named(name)?,
                std::slice::from_ref(name),
                GraphUse::Union,
            )?)?
        {
            return Err(HttpError::bad_request(format!(
                "inference needs an ontology, and <{name}> has no axiom that you may read, such as rdfs:subClassOf; upload it to a sink, and name that file"
            )));
        }
        for search in &self.text_searches {
            dataset.add_hits(search.clone(), graphs.hits(search)?);
        }
        Ok(dataset)
    }
}
