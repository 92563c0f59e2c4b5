//! Receives quads from the parsers, names their graphs, and collects errors and warnings.

use std::collections::BTreeSet;

use oxrdf::{BlankNodeRef, GraphName, Literal, NamedNode, Quad, Term};
use rustc_hash::FxHashMap;
use valise_rdf::lint::Lint;
use valise_rdf::outcome::{Column, Outcome, Status};
use valise_rdf::terms::{self, relabel};

use super::error::{LoadError, Result};
use super::renames::loaded_name;
use super::{Emit, LoadSettings, OnError, Syntax};

const MAX_REPORTED_ERRORS: usize = 10;

pub(super) struct Collector<'a> {
    /// The file's IRI.
    pub iri: &'a str,
    pub loading: &'a LoadSettings,
    /// The syntax being read, which may have been detected from the content.
    pub syntax: Syntax,
    /// The index and name of the archive member being read.
    pub member: Option<(usize, String)>,
    pub emit: Emit<'a>,
    pub columns: Vec<Column>,
    /// The JSON-LD context that the load cannot go on without.
    pub missing_context: Option<String>,
    /// The JSON-LD contexts for which a built-in stand-in was used.
    pub stand_ins: BTreeSet<String>,
    /// The number of statements that JSON-LD drops as not being RDF.
    pub dropped: u64,
    has_failed: bool,
    lint: Lint,
    skipped: u64,
    first_errors: Vec<LoadError>,
    unlabelled_graphs: FxHashMap<u128, usize>,
    /// The last graph name in the file, and the name that it was mapped to.
    last_graph: (GraphName, GraphName),
}

impl<'a> Collector<'a> {
    pub fn new(iri: &'a str, loading: &'a LoadSettings, emit: Emit<'a>) -> Self {
        Self {
            iri,
            loading,
            syntax: loading.syntax,
            member: None,
            emit,
            columns: Vec::new(),
            missing_context: None,
            stand_ins: BTreeSet::new(),
            dropped: 0,
            has_failed: false,
            lint: Lint::default(),
            skipped: 0,
            first_errors: Vec::new(),
            unlabelled_graphs: FxHashMap::default(),
            last_graph: <_>::default(),
        }
    }

    pub fn accept(&mut self, mut quad: Quad) -> Result {
        terms::check_nesting(&quad.object).map_err(LoadError::new)?;
        self.lint.check(quad.as_ref().into());
        // Archive members are separate documents, so their blank nodes must not be shared.
        if let Some((number, _)) = &self.member {
            relabel(&mut quad, |label| format!("m{number}_{label}"));
        }
        if quad.graph_name != self.last_graph.0 {
            self.last_graph = (quad.graph_name.clone(), self.name(&quad.graph_name)?);
        }
        let mut named = quad.as_ref();
        named.graph_name = self.last_graph.1.as_ref();
        Ok((self.emit)(named)?)
    }

    /// Accepts a quad from a lenient parser, which is used because a strict one rejects bad
    /// language tags. The inner `Err` says why the quad is not valid RDF.
    pub fn accept_unchecked(&mut self, mut quad: Quad) -> Result<Result<(), LoadError>> {
        if let Term::Literal(literal) = terms::innermost(&mut quad.object)
            && let Some(tag) = literal.language()
            && (tag.is_empty() || tag.contains(|c: char| c == '_' || c.is_ascii_uppercase()))
        {
            let (text, normalized) = (literal.value(), tag.to_ascii_lowercase().replace('_', "-"));
            let warning = tag
                .contains('_')
                .then(|| format!("the language tag {tag:?} is read as {normalized:?}"));
            *literal = match literal.direction() {
                _ if normalized.is_empty() => Literal::new_simple_literal(text),
                Some(direction) => Literal::new_directional_language_tagged_literal_unchecked(
                    text, normalized, direction,
                ),
                None => Literal::new_language_tagged_literal_unchecked(text, normalized),
            };
            warning
                .into_iter()
                .for_each(|warning| self.warn(&warning, &quad));
        }
        match check_terms(&quad) {
            Ok(()) => self.accept(quad).map(Ok),
            Err(cause) => Ok(Err(LoadError::new(cause))),
        }
    }

    pub fn warn(&mut self, warning: &str, quad: &Quad) {
        self.lint.warn(warning.to_owned(), quad.as_ref().into());
    }

    /// Fails the load, or records the error if bad statements are being skipped.
    pub fn reject(&mut self, error: LoadError) -> Result {
        if self.loading.on_error == OnError::Stop {
            return Err(error.into());
        }
        self.skipped += 1;
        if self.first_errors.len() < MAX_REPORTED_ERRORS {
            self.record(error);
        }
        Ok(())
    }

    /// Records an error that ends a document. Returns whether other documents should still be read.
    pub fn fail(&mut self, error: LoadError) -> bool {
        if !std::mem::replace(&mut self.has_failed, true) {
            // Errors that were to be skipped are not the cause.
            if self.loading.on_error == OnError::Skip {
                self.first_errors.clear();
            }
            self.record(error);
        }
        self.loading.on_error != OnError::Stop && self.missing_context.is_none()
    }

    fn record(&mut self, error: LoadError) {
        let cause = error.to_message(&self.message_prefix());
        self.first_errors.push(LoadError { cause, ..error });
    }

    /// Returns the start of an error message, which says what is being read.
    pub fn message_prefix(&self) -> String {
        match &self.member {
            Some((_, name)) => format!("{name} read as {}", self.syntax),
            None => format!("read as {}", self.syntax),
        }
    }

    pub fn into_outcome(self, media_type: &str, note: Option<String>) -> Outcome {
        let mut outcome = Outcome::new(Status::Loaded, media_type);
        if let Some(first) = self.first_errors.first() {
            let skipped = match self.skipped {
                1 => "1 bad statement was skipped".to_owned(),
                count => format!("{count} bad statements were skipped"),
            };
            (outcome.status, outcome.message) = match self.loading.on_error {
                _ if self.has_failed => (Status::Failed, Some(first.cause.clone())),
                OnError::Skip => (Status::Partial, Some(format!("{skipped}; {}", first.cause))),
                _ => (Status::Failed, Some(format!("{}; {skipped}", first.cause))),
            };
            (outcome.place, outcome.skipped) = (first.place, self.skipped);
            let errors = self.first_errors.into_iter().map(|error| error.cause);
            outcome.errors = errors
                .filter(|_| self.skipped > 1 || outcome.status == Status::Partial)
                .collect();
        }
        outcome.add_to_message(note.filter(|_| !self.has_failed));
        for url in self.stand_ins {
            outcome.add_to_message(Some(format!(
                "the context <{url}> could not be fetched, so a short built-in stand-in was used"
            )));
        }
        Outcome {
            skipped: outcome.skipped + self.dropped,
            warnings: self.lint.into_warnings(),
            columns: self.columns,
            missing_context: self.missing_context,
            ..outcome
        }
    }

    fn name(&mut self, written: &GraphName) -> Result<GraphName> {
        let name = match written {
            GraphName::DefaultGraph => return Ok(GraphName::DefaultGraph),
            GraphName::BlankNode(node) => {
                let label = self.label(node.as_ref());
                format!("{}#{label}", self.iri)
            }
            GraphName::NamedNode(name) => loaded_name(&self.loading.renames, name.as_str()),
        };
        let is_own = (name.strip_prefix(self.iri))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'));
        if let Some(server) = &self.loading.server
            && !is_own
            && server.is_reserved(&name)
        {
            return Err(LoadError::new(format!(
                "it names the graph <{name}>, and names under {server} and urn:dav: are the \
                 server's own; rename it, as `valise import --rename-graphs OLD=NEW` does"
            ))
            .into());
        }
        let invalid = |error| {
            LoadError::new(format!(
                "the graph's name <{name}> is not a valid IRI: {error}"
            ))
        };
        Ok(NamedNode::new(name.as_str()).map_err(invalid)?.into())
    }

    /// Labels a blank graph name. The parsers label `[]` at random, but a graph's name should
    /// survive a rebuild.
    fn label(&mut self, node: BlankNodeRef<'_>) -> String {
        match node.unique_id().filter(|id| *id > u64::MAX.into()) {
            Some(id) => {
                let next = self.unlabelled_graphs.len() + 1;
                format!(
                    "unnamed-{}",
                    self.unlabelled_graphs.entry(id).or_insert(next)
                )
            }
            None => format!("graph-{}", node.as_str()),
        }
    }
}

/// Says why a quad is not valid RDF, if it is not.
pub fn check_terms(quad: &Quad) -> Result<(), String> {
    let iri = |iri: &str| match oxiri::Iri::parse(iri) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("<{iri}> is not a valid IRI: {error}")),
    };
    let nested = terms::nested(&quad.object).flat_map(|triple| terms::parts(triple.as_ref()));
    let graph = match &quad.graph_name {
        GraphName::NamedNode(name) => Some(name.into()),
        GraphName::BlankNode(name) => Some(name.into()),
        GraphName::DefaultGraph => None,
    };
    let mut terms = terms::parts(quad.as_ref().into())
        .into_iter()
        .chain(nested)
        .chain(graph);
    terms.try_for_each(|term| match term {
        oxrdf::TermRef::NamedNode(node) => iri(node.as_str()),
        oxrdf::TermRef::BlankNode(node) => BlankNodeRef::new(node.as_str())
            .map(drop)
            .map_err(|_| format!("{node} is not a valid label")),
        oxrdf::TermRef::Literal(literal) => match literal.language() {
            Some(tag) if !is_turtle_language_tag(tag) => {
                Err(format!("{tag:?} is not a valid language tag"))
            }
            _ => iri(literal.datatype().as_str()),
        },
        oxrdf::TermRef::Triple(_) => Ok(()),
    })
}

/// Checks a language tag against Turtle's grammar, which is looser than BCP 47.
fn is_turtle_language_tag(tag: &str) -> bool {
    tag.split('-').enumerate().all(|(number, part)| {
        let fits = |c: char| c.is_ascii_alphabetic() || (number > 0 && c.is_ascii_digit());
        !part.is_empty() && part.chars().all(fits)
    })
}
