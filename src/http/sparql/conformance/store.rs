//! A test index with a non-union default graph, loaded the same way as a sink.

use std::io::Write;

use anyhow::{Context, bail};
use oxrdf::{GraphName, NamedNode, Quad};
use roaring::{RoaringBitmap, RoaringTreemap};
use spargebra::algebra::GraphTarget;
use tempfile::TempDir;
use valise_extractors::Limits;
use valise_ingest::sink::{self, LoadSettings, Syntax};
use valise_query::{Dataset, QueryError, TextSearch};
use valise_rdf::outcome::Status;
use valise_rdf::terms::Triples;
use valise_store::quads::{GraphFamily, Index, Overlay};

use super::suite::file;
use crate::exchange::Result;
use crate::sparql::evaluate::dataset::GraphResolver;
use crate::sparql::update::Store;

pub struct Fixture {
    index: Index,
    default: RoaringBitmap,
    listed: RoaringBitmap,
    _directory: TempDir,
}

pub struct PlainStore<'a> {
    overlay: Overlay<'a>,
    default: RoaringBitmap,
    listed: RoaringBitmap,
}

impl Fixture {
    pub fn new() -> anyhow::Result<Self> {
        let directory = TempDir::new()?;
        Ok(Self {
            index: Index::open(directory.path())?,
            default: RoaringBitmap::new(),
            listed: RoaringBitmap::new(),
            _directory: directory,
        })
    }

    /// Loads a file into the graph `name`, or else into the default graph.
    pub fn load(&mut self, iri: &NamedNode, name: Option<&NamedNode>) -> anyhow::Result<()> {
        let syntax = Syntax::of_name(iri.as_str()).context("its syntax is unknown")?;
        let (mut content, mut triples) = (tempfile::tempfile()?, Triples::default());
        content.write_all(file(iri))?;
        let (loading, limits) = (LoadSettings::plain(syntax), Limits::default());
        let outcome = sink::load(&content, "", iri.as_str(), &loading, &limits, &mut |quad| {
            triples.push_quad(quad);
            Ok(())
        })?;
        if outcome.status == Status::Failed {
            bail!(outcome.message.unwrap_or_default());
        }
        let (mut batch, mut family) =
            (self.index.batch()?, GraphFamily::of(self.index.new_graph()));
        batch.add(&mut family, &triples)?;
        match name {
            Some(name) => {
                batch.name(family.main, name.as_str())?;
                self.listed.insert(family.main)
            }
            None => self.default.insert(family.main),
        };
        self.listed |= family.named;
        Ok(batch.commit()?)
    }

    pub fn with_store<T>(
        &self,
        work: impl FnOnce(&mut PlainStore<'_>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let snapshot = self.index.snapshot()?;
        work(&mut PlainStore {
            overlay: Overlay::new(&snapshot),
            default: self.default.clone(),
            listed: self.listed.clone(),
        })
    }
}

impl PlainStore<'_> {
    pub fn contents(&self) -> anyhow::Result<oxrdf::Dataset> {
        let mut quads = oxrdf::Dataset::new();
        for with_names in [false, true] {
            let dataset = Dataset::new(&self.overlay, self.default().into(), self.listed().into());
            valise_query::for_each_quad::<QueryError>(dataset, with_names, |quad| {
                quads.insert(&quad);
                Ok(())
            })?;
        }
        Ok(quads)
    }

    fn graphs(&self, name: &GraphName) -> Result<RoaringBitmap> {
        match name {
            GraphName::NamedNode(name) => self.named(name.as_str()),
            _ => Ok(self.default()),
        }
    }
}

impl GraphResolver for PlainStore<'_> {
    fn overlay(&self) -> &Overlay<'_> {
        &self.overlay
    }

    fn named(&self, name: &str) -> Result<RoaringBitmap> {
        Ok(self.overlay.graphs_named(name)? & &self.listed)
    }

    fn hits(&self, _: &TextSearch) -> Result<RoaringTreemap> {
        unreachable!("the suites search for no words")
    }

    fn listed(&self) -> RoaringBitmap {
        self.listed.clone()
    }

    fn default(&self) -> RoaringBitmap {
        self.default.clone()
    }
}

impl Store for PlainStore<'_> {
    fn insert(&mut self, quad: Quad) -> Result<()> {
        let graph = self.graphs(&quad.graph_name)?.min().unwrap_or_else(|| {
            let (set, name) = match &quad.graph_name {
                GraphName::NamedNode(name) => (&mut self.listed, name.clone()),
                _ => (&mut self.default, NamedNode::new_unchecked("urn:x:default")),
            };
            let graph = self.overlay.new_graph(name);
            set.insert(graph);
            graph
        });
        Ok(self.overlay.insert(graph, &quad.into()).map(drop)?)
    }

    fn remove(&mut self, quad: Quad) -> Result<()> {
        let graphs = self.graphs(&quad.graph_name)?;
        Ok(self.overlay.remove(&graphs, &quad.into()).map(drop)?)
    }

    fn create(&mut self, _: &str) -> Result<()> {
        Ok(())
    }

    fn clear(&mut self, target: &GraphTarget, _: bool) -> Result<bool> {
        let graphs = match target {
            GraphTarget::NamedNode(name) => self.named(name.as_str())?,
            GraphTarget::DefaultGraph => self.default(),
            GraphTarget::NamedGraphs => self.listed(),
            GraphTarget::AllGraphs => self.default() | self.listed(),
        };
        graphs.iter().for_each(|graph| self.overlay.clear(graph));
        Ok(!graphs.is_empty() || !matches!(target, GraphTarget::NamedNode(_)))
    }
}
