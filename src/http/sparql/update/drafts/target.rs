//! Maps the name of a graph that is being written to the file that stores it.

use oxrdf::NamedNode;
use valise_drive::{DrivePath, Location};
use valise_ingest::address::GraphName;
use valise_ingest::sink;

use crate::exchange::{HttpError, RequestContext, Result};

const DEFAULT_FILE: &str = "default.ttl";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub path: DrivePath,
    /// The graph's name within the file, or `None` if the target is the whole file.
    pub part: Option<NamedNode>,
    pub naming: Naming,
}

/// How a request names a graph. Only a file's IRI is sure to mean that one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Naming {
    File,
    /// An IRI outside this server.
    External,
    Default,
}

impl Target {
    /// Resolves a graph name. `None` means the default graph, which the request may have set to one of
    /// `default_graphs`.
    pub fn of(name: Option<&str>, default_graphs: &[String], ctx: &RequestContext) -> Result<Self> {
        let in_graphs_folder = |file: &str| {
            Ok::<_, HttpError>(
                graphs_folder(ctx.caller.name().ok_or_else(HttpError::sign_in)?)?
                    .path
                    .child(file)?
                    .path,
            )
        };
        let name = match (name, default_graphs) {
            (Some(name), _) => name,
            (None, [name]) => name,
            (None, []) => {
                return Ok(Self {
                    path: in_graphs_folder(DEFAULT_FILE)?,
                    part: None,
                    naming: Naming::Default,
                });
            }
            (None, _) => {
                return Err(HttpError::bad_request(
                    "the default graph is the union of several here; name the one to write",
                ));
            }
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
            let file = format!("{}.trig", sink::file_stem(part.as_str(), part.as_str()));
            return Ok(Self {
                path: in_graphs_folder(&file)?,
                part: Some(part),
                naming: Naming::External,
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
            naming: Naming::File,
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
