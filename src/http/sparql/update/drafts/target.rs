//! Maps the name of a graph that is being written to the file that stores it.

use oxrdf::NamedNode;
use valise_drive::{DrivePath, Location};
use valise_ingest::address::GraphName;
use valise_ingest::sink;

use crate::exchange::{HttpError, RequestContext, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub path: DrivePath,
    /// The graph's name within the file, or `None` if the target is the whole file.
    pub part: Option<NamedNode>,
    /// Whether the name is an IRI outside this server, which other files may also use.
    pub is_external: bool,
}

impl Target {
    /// Resolves a graph name. `None` means the default graph, which is not writable.
    pub fn of(name: Option<&str>, ctx: &RequestContext) -> Result<Self> {
        let Some(name) = name else {
            return Err(HttpError::forbidden(
                "the default graph is the union of all that you may read, and cannot be written; \
                 name a graph",
            ));
        };
        let base = &ctx.state.base;
        let given = match base.graph_name(name, ctx.host()) {
            GraphName::Resource(path) => return Self::file(name, path, None),
            GraphName::Description(_) => {
                return Err(not_writable(name, "only the server writes descriptions"));
            }
            GraphName::Given(given) => given,
        };
        let not_an_iri =
            |error| HttpError::bad_request(format!("{name:?} is not an absolute IRI: {error}"));
        let part = NamedNode::new(given).map_err(not_an_iri)?;
        if !base.is_reserved(part.as_str()) {
            let user = ctx.caller.name().ok_or_else(HttpError::sign_in)?;
            let file = format!("{}.trig", sink::file_stem(part.as_str(), part.as_str()));
            return Ok(Self {
                path: graphs_folder(user)?.path.child(&file)?.path,
                part: Some(part),
                is_external: true,
            });
        }
        match (part.as_str().split_once('#')).map(|(file, _)| base.graph_name(file, None)) {
            Some(GraphName::Resource(path)) => Self::file(name, path, Some(part)),
            _ => Err(not_writable(
                name,
                "such names are the server's own, and this one does not name a file",
            )),
        }
    }

    /// Returns the IRI of the one file that an insertion under this name changes, and so must wait
    /// for.
    pub fn file_iri(name: &str, ctx: &RequestContext) -> String {
        match Self::of(Some(name), ctx) {
            Ok(target) => ctx
                .state
                .base
                .iri_of_path(&target.path, false)
                .into_string(),
            Err(_) => name.to_owned(),
        }
    }

    fn file(name: &str, path: DrivePath, part: Option<NamedNode>) -> Result<Self> {
        if name.ends_with('/') && part.is_none() {
            return Err(is_a_folder(name));
        }
        if !sink::is_in_sink(&path) {
            return Err(not_writable(name, "it is not a file in a sink"));
        }
        Ok(Self {
            path,
            part,
            is_external: false,
        })
    }
}

pub fn graphs_folder(user: &str) -> Result<Location> {
    Ok(DrivePath::home_of(user)?.child(sink::GRAPHS)?)
}

pub fn is_a_folder(name: &str) -> HttpError {
    not_writable(name, "a folder's graph is the union of its files' graphs")
}

pub fn not_writable(name: &str, why: &str) -> HttpError {
    HttpError::forbidden(format!(
        "<{name}> cannot be written: {why}. Only RDF files in a sink can, by their own IRIs or by \
         names outside this server."
    ))
}
