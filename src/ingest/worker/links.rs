//! Finds the links in fetched content.

use std::fs::File;
use std::io::{self, Seek};

use oxrdf::{GraphNameRef, NamedNodeRef, QuadRef, Term};
use serde::{Deserialize, Serialize};
use url::Url;
use valise_extractors::{Limits, Source};
use valise_query::{Dataset, MemoryStore, QueryError, Results};
use valise_rdf::outcome::Status;

use super::{Mapping, mapping};
use crate::sink::{self, LoadSettings, Syntax};

const GRDDL: &str = "http://www.w3.org/2003/g/data-view#";
/// A page with more links is rejected, because the server holds them all in memory.
const MAX_LINKS: usize = 100_000;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct LinkSearch {
    /// The media type as it was served.
    pub media_type: String,
    /// The syntax, if the content is a data file.
    pub syntax: Option<Syntax>,
    /// Whether to select the hyperlinks that a reader of the page would follow.
    pub anchors: bool,
    /// A `SELECT` over the generic and extracted RDF, whose values are selected as links.
    pub query: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Links {
    pub to_rdf: Vec<String>,
    /// The GRDDL transformations that the content names.
    pub transformations: Vec<String>,
    pub chosen: Vec<String>,
}

impl LinkSearch {
    /// Creates a search that finds only links to RDF and GRDDL transformations.
    pub fn plain(media_type: String, syntax: Option<Syntax>) -> Self {
        Self {
            media_type,
            syntax,
            anchors: false,
            query: None,
        }
    }
}

/// Returns whether a search without a query can find links in this media type.
pub fn has_links(media_type: &str) -> bool {
    let essence = valise_extractors::media_type("", Some(media_type));
    essence == "text/html" || essence.ends_with("xml")
}

pub fn leads_to_rdf(relations: &str, media_type: Option<&str>) -> bool {
    let is_rdf = media_type
        .map(|media_type| Syntax::from_media_type(media_type).is_some_and(Syntax::is_rdf));
    match has_relation(relations, "meta") || has_relation(relations, "describedby") {
        true => is_rdf != Some(false),
        false => has_relation(relations, "alternate") && is_rdf == Some(true),
    }
}

fn has_relation(relations: &str, wanted: &str) -> bool {
    (relations.split_ascii_whitespace()).any(|relation| relation.eq_ignore_ascii_case(wanted))
}

/// Finds the links. The inner `Err` describes an error in the content or the query.
pub(super) fn find(
    mut content: &File,
    iri: &str,
    search: &LinkSearch,
    limits: &Limits,
) -> io::Result<Result<Links, String>> {
    let (essence, mut links) = (
        valise_extractors::media_type("", Some(&search.media_type)),
        Links::default(),
    );
    if matches!(essence.as_str(), "text/html" | "application/xhtml+xml") {
        let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(iri));
        for link in valise_extractors::links(source.with_declared_type(Some(&search.media_type)))? {
            let list = match link.is_navigable {
                _ if has_relation(&link.relations, "transformation") => &mut links.transformations,
                true if search.anchors => &mut links.chosen,
                false if leads_to_rdf(&link.relations, link.media_type.as_deref()) => {
                    &mut links.to_rdf
                }
                _ => continue,
            };
            list.push(link.target.into_string());
        }
    } else if essence.ends_with("xml") {
        let named = sink::root_attribute(content, GRDDL, "transformation").unwrap_or_default();
        (links.transformations).extend(
            named
                .split_whitespace()
                .filter_map(|link| resolved(iri, link)),
        );
    }
    if let Some(query) = &search.query {
        let triples = triples(content, iri, search, &essence, limits)?;
        match triples.and_then(|dataset| select(query, iri, &dataset)) {
            Ok(values) => links.chosen.extend(values),
            Err(cause) => return Ok(Err(cause)),
        }
    }
    for list in [
        &mut links.to_rdf,
        &mut links.transformations,
        &mut links.chosen,
    ] {
        let mut seen = rustc_hash::FxHashSet::default();
        list.retain(|link| seen.insert(link.split('#').next().map(str::to_owned)));
    }
    Ok(match links.chosen.len() + links.to_rdf.len() > MAX_LINKS {
        true => Err(format!("it has more than the limit of {MAX_LINKS} links")),
        false => Ok(links),
    })
}

fn triples(
    mut content: &File,
    iri: &str,
    search: &LinkSearch,
    essence: &str,
    limits: &Limits,
) -> io::Result<Result<MemoryStore, String>> {
    let mut all = MemoryStore::default();
    let mut keep = |quad: QuadRef<'_>| {
        all.insert(oxrdf::TripleRef::from(quad).in_graph(GraphNameRef::DefaultGraph));
        Ok(())
    };
    let generic = Mapping::reads(essence).then(|| mapping::generic_syntax(essence));
    if let Some(syntax) = search.syntax.or(generic) {
        content.rewind()?;
        let outcome = sink::load(
            content,
            essence,
            iri,
            &LoadSettings {
                is_generic: true,
                ..LoadSettings::plain(syntax)
            },
            limits,
            &mut keep,
        )?;
        if outcome.status == Status::Failed {
            return Ok(Err(outcome.message.unwrap_or_default()));
        }
    }
    if search.syntax.is_none() {
        let source = Source::new(&mut content, "", NamedNodeRef::new_unchecked(iri));
        let source = source.with_declared_type(Some(&search.media_type));
        valise_extractors::extract(source, limits, &mut |triple| {
            keep(triple.in_graph(GraphNameRef::DefaultGraph))
        })?;
    }
    Ok(Ok(all))
}

/// Runs the query and returns its values as links. A literal is resolved as a possibly relative
/// link.
fn select(query: &str, iri: &str, triples: &MemoryStore) -> Result<Vec<String>, String> {
    let query = mapping::parse(query, iri)?;
    let results = valise_query::execute(&query, Dataset::in_memory(triples));
    let Results::Solutions(rows) = results.map_err(|error| error.to_string())? else {
        return Err("the query for links is not a SELECT".to_owned());
    };
    let mut links = Vec::new();
    let ran = rows.for_each::<QueryError>(|row| {
        links.extend(row.into_iter().filter_map(|value| match value? {
            Term::NamedNode(link) => Some(link.into_string()),
            Term::Literal(link) => resolved(iri, link.value()),
            Term::BlankNode(_) | Term::Triple(_) => None,
        }));
        Ok(())
    });
    ran.map(|()| links).map_err(|error| error.to_string())
}

fn resolved(base: &str, link: &str) -> Option<String> {
    Some(Url::parse(base).ok()?.join(link).ok()?.into())
}
