//! The options that control what is fetched before a query runs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use oxrdf::vocab::rdfs;
use oxrdf::{NamedNode, Variable};
use valise_outbound::fetch::Proxy;
use valise_outbound::sponger::{FetchMethod, SpongeRequest, TargetGraph};
use valise_system::budget;

use crate::exchange::{HttpError, Result};
use crate::sparql::pragmas::Pragma;

pub const MAX_DOCUMENTS: usize = 1_000;
const FOAF_SEE_ALSO: &str = "http://xmlns.com/foaf/0.1/seeAlso";

#[derive(Default)]
pub struct FetchOptions {
    pub get_options: GetOptions,
    /// The options for individual graphs, keyed by name.
    pub options: BTreeMap<String, GetOptions>,
    pub grab_options: GrabOptions,
}

/// The `get:` pragmas.
#[derive(Clone, Default)]
pub struct GetOptions {
    pub is_requested: bool,
    pub replaces: bool,
    pub uri: Option<String>,
    verb: Option<FetchMethod>,
    refresh: Option<Duration>,
    proxy: Option<Proxy>,
}

/// The `input:grab-` pragmas.
#[derive(Default)]
pub struct GrabOptions {
    pub iris: Vec<String>,
    pub variables: Vec<Variable>,
    /// Whether to follow every subject and object in the query's patterns.
    pub all: bool,
    pub see_also: Vec<NamedNode>,
    /// The maximum number of links between the query and a document. 0 means no limit.
    pub depth: u64,
    limit: Option<usize>,
    pub base: Option<String>,
    pub destination: Option<String>,
}

impl FetchOptions {
    pub fn is_requested(&self) -> bool {
        self.get_options.is_requested
            || !self.options.is_empty()
            || self.grab_options.is_requested()
    }

    /// Applies a `should-sponge` choice from Virtuoso's query form, with Virtuoso's limits.
    pub fn take_should_sponge(&mut self, choice: &str) -> Result<()> {
        let (follows_see_also, limit) = match choice {
            "soft" | "replace" | "replacing" => (false, None),
            "grab-all" => (false, Some(100)),
            "grab-seealso" | "grab-all-seealso" => (true, Some(200)),
            "grab-everything" => (true, Some(500)),
            _ => {
                return Err(HttpError::bad_request(format!(
                    "should-sponge must be soft, replace, grab-all, grab-seealso or grab-everything, \
                     not {choice:?}"
                )));
            }
        };
        (self.get_options.is_requested, self.get_options.replaces) =
            (true, choice.starts_with("replac"));
        let grab_options = &mut self.grab_options;
        if limit.is_some() {
            (grab_options.all, grab_options.depth, grab_options.limit) = (true, 5, limit);
        }
        if follows_see_also {
            grab_options.see_also = vec![
                rdfs::SEE_ALSO.into(),
                NamedNode::new_unchecked(FOAF_SEE_ALSO),
            ];
        }
        Ok(())
    }
}

impl GetOptions {
    pub fn take(&mut self, pragma: &Pragma<'_>) -> Result<()> {
        match (
            pragma.name.as_str(),
            pragma.text().to_ascii_lowercase().as_str(),
        ) {
            ("get:soft", "soft") => self.replaces = false,
            ("get:soft", "replace" | "replacing") => self.replaces = true,
            ("get:soft", _) => return Err(pragma.expects("soft, replace or replacing")),
            ("get:method", "get") => self.verb = Some(FetchMethod::Get),
            ("get:method", "mget") => self.verb = Some(FetchMethod::Mget),
            ("get:method", "get+mget" | "mget+get") => self.verb = Some(FetchMethod::MgetThenGet),
            ("get:method", _) => return Err(pragma.expects("GET or MGET")),
            ("get:uri", _) => self.uri = Some(pragma.iri(None)?),
            ("get:refresh", _) => self.refresh = Some(Duration::from_secs(pragma.number()?)),
            ("get:proxy", _) => {
                self.proxy = Some(pragma.text().parse().map_err(HttpError::bad_request)?)
            }
            _ => return Err(pragma.unknown()),
        }
        self.is_requested = true;
        Ok(())
    }

    /// Builds a sponge request whose deadline is that of the running query.
    pub fn sponge_request(&self, iri: &str, graph: TargetGraph) -> SpongeRequest<'static> {
        let default = match iri.ends_with('/') {
            true => FetchMethod::MgetThenGet,
            false => FetchMethod::Get,
        };
        SpongeRequest {
            replaces: self.replaces,
            refresh: self.refresh,
            verb: self.verb.unwrap_or(default),
            proxy: self.proxy.clone(),
            deadline: budget::time_left().map(|left| Instant::now() + left),
            ..SpongeRequest::new(iri, graph)
        }
    }
}

impl GrabOptions {
    pub fn is_requested(&self) -> bool {
        self.all || !(self.iris.is_empty() && self.variables.is_empty() && self.see_also.is_empty())
    }

    /// Returns the maximum number of documents.
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(100)
    }

    pub fn take(&mut self, pragma: &Pragma<'_>) -> Result<()> {
        match pragma.name.trim_start_matches("input:grab-") {
            "iri" => self.iris.push(pragma.iri(self.base.as_deref())?),
            "var" => {
                let variable = Variable::new(pragma.text().trim_start_matches(['?', '$']));
                self.variables
                    .push(variable.map_err(|_| pragma.expects("a variable"))?);
            }
            "all" => match pragma.text() {
                "yes" | "1" | "true" => self.all = true,
                "no" | "0" | "false" => self.all = false,
                _ => return Err(pragma.expects("yes or no")),
            },
            "seealso" | "follow-predicate" => {
                self.see_also
                    .push(NamedNode::new_unchecked(pragma.iri(None)?));
            }
            "depth" => self.depth = pragma.number()?,
            "limit" => {
                let limit = pragma.number()?.min(MAX_DOCUMENTS as u64);
                self.limit = Some(limit as usize);
            }
            "base" | "base-iri" => self.base = Some(pragma.iri(None)?),
            "destination" => self.destination = Some(pragma.iri(None)?),
            "loader" | "resolver" => {
                return Err(HttpError::bad_request(format!(
                    "{} names a procedure in Virtuoso's SQL, which Valise does not run; the \
                     operator can set up resolvers and extractors in the config file",
                    pragma.name
                )));
            }
            _ => return Err(pragma.unknown()),
        }
        Ok(())
    }
}
