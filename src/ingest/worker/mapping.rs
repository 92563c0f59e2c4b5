//! Runs a mapping over the generic RDF of a file.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;

use oxrdf::{GraphNameRef, NamedNodeRef, QuadRef};
use spargebra::Query;
use valise_extractors::Limits;
use valise_query::{Dataset, MemoryStore, QueryError, Results};
use valise_rdf::outcome::{Outcome, Status};

use super::Mapping;
use crate::sink::{self, Emit, LoadSettings, Syntax, TableSettings};

/// Maps a file. The status is `Loaded` on success.
pub fn map(
    content: &File,
    media_type: &str,
    iri: &str,
    mapping: &Mapping,
    tables: &TableSettings,
    limits: &Limits,
    emit: Emit<'_>,
) -> io::Result<Outcome> {
    let failed = |cause: &dyn std::fmt::Display| {
        let message = format!("the mapping {}: {cause}", mapping.name);
        Ok(Outcome::failed(media_type, message))
    };
    let query = match mapping
        .query
        .clone()
        .and_then(|text| parse_with(&text, iri, tables))
    {
        Ok(query) => query,
        Err(cause) => return failed(&cause),
    };
    let mut generic = MemoryStore::default();
    let mut keep = |quad: QuadRef<'_>| {
        generic.insert(quad);
        Ok(())
    };
    // A mapping that builds IRIs from cells would lose its rows to a column that turned out numeric.
    let tables = TableSettings {
        are_typed: tables.are_typed.or(Some(false)),
        ..tables.clone()
    };
    let loading = LoadSettings {
        tables,
        is_generic: true,
        ..LoadSettings::plain(generic_syntax(media_type))
    };
    let mut outcome = sink::load(content, media_type, iri, &loading, limits, &mut keep)?;
    outcome.columns.clear();
    if outcome.status != Status::Loaded {
        return Ok(outcome);
    }
    let triples = match valise_query::execute(&query, Dataset::in_memory(&generic)) {
        Ok(Results::Graph(triples)) => triples,
        Ok(_) => return failed(&"it is not a CONSTRUCT query"),
        Err(error) => return failed(&error),
    };
    let mut emitted = Ok(());
    let ran = triples.until_break::<QueryError>(|triple| {
        emitted = emit(triple.as_ref().in_graph(GraphNameRef::DefaultGraph));
        Ok(if emitted.is_ok() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    });
    emitted?;
    ran.map_or_else(|error| failed(&error), |()| Ok(outcome))
}

pub(super) fn generic_syntax(media_type: &str) -> Syntax {
    let kind_of_tree = match media_type.ends_with("json") {
        true => Syntax::Json,
        false => Syntax::Xml,
    };
    Syntax::from_media_type(media_type).unwrap_or(kind_of_tree)
}

/// Parses a mapping, in which `<>` is the file and `:` is the prefix of its columns.
pub fn parse(text: &str, iri: &str) -> Result<Query, String> {
    parse_with(text, iri, &TableSettings::default())
}

fn parse_with(text: &str, iri: &str, tables: &TableSettings) -> Result<Query, String> {
    let columns = tables.options().namespace(NamedNodeRef::new_unchecked(iri));
    valise_query::parse::query_with_prefixes(text, iri, &[("", &columns)])
        .map_err(|error| error.to_string())
}
