//! Builds the links that pages show for paths and RDF terms.

use oxrdf::Term;
use oxrdf::vocab::xsd;
use valise_drive::DrivePath;
use valise_ingest::address::{self, BaseUrl, GraphName};
use valise_rdf::{terms, vocab};

use super::Form;
use crate::exchange::{RequestContext, Result};

const MAX_FOLDERS: usize = 20;
const MAX_VALUE_BYTES: usize = 2_000;

/// Links omit the scheme and the host, so they work under any host name.
#[derive(Clone)]
pub struct Links(BaseUrl);

#[derive(Clone, Default)]
pub struct Link {
    pub text: String,
    /// The target, or an empty string for plain text.
    pub href: String,
    /// A language, a datatype or a count, shown in small print.
    pub note: String,
}

impl Link {
    pub fn new(text: impl Into<String>, href: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            href: href.into(),
            note: String::new(),
        }
    }

    pub fn with_note(self, note: impl ToString) -> Self {
        let note = note.to_string();
        Self { note, ..self }
    }
}

impl Links {
    pub fn of(base: &BaseUrl) -> Self {
        Self(base.clone())
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.0.prefix())
    }

    pub fn path(&self, path: &DrivePath, is_folder: bool) -> String {
        self.at(&address::encode_path(path.names())) + if is_folder { "/" } else { "" }
    }

    pub fn details(&self, path: &DrivePath, is_folder: bool) -> String {
        self.path(path, is_folder) + "?info"
    }

    /// Returns the URL of a folder's listing, or of a file's details page.
    pub fn page(&self, path: &DrivePath, is_folder: bool) -> String {
        match is_folder {
            true => self.path(path, true),
            false => self.details(path, false),
        }
    }

    pub fn home(&self, user: &str) -> String {
        self.at(&format!("/DAV/home/{}/", address::encode(user)))
    }

    pub fn tag(&self, name: &str) -> Link {
        Link::new(name, self.at(&format!("/tag/{}", address::encode(name))))
    }

    pub fn query(&self, text: &str) -> String {
        self.at("/sparql") + &Form::default().and("query", text).query()
    }

    pub fn about(&self, iri: &str) -> String {
        self.at("/about") + &Form::default().and("iri", iri).query()
    }

    pub fn search(&self, facet: &str, value: &str) -> String {
        self.at("/search") + &Form::default().and(facet, value).query()
    }

    /// Returns a path's ancestors, starting at the home folder. Those that the caller cannot list are
    /// plain text.
    pub fn breadcrumbs(&self, ctx: &RequestContext, path: &DrivePath) -> Result<Vec<Link>> {
        let mut trail = ctx.state.drive.read(|reader| {
            // A user can list every folder above one that they can.
            let is_open = |folder: &DrivePath| {
                ctx.caller.user().is_some() || reader.listable(&ctx.caller, folder).is_ok()
            };
            let link = |folder: DrivePath| {
                Link::new(
                    folder.name(),
                    if is_open(&folder) {
                        self.path(&folder, true)
                    } else {
                        String::new()
                    },
                )
            };
            Ok(Vec::from_iter(
                path.ancestors()
                    .filter(|folder| folder.owner().is_some())
                    .map(link),
            ))
        })?;
        trail.reverse();
        Ok(trail)
    }

    /// Returns a link to the page of a file or folder, with its path as the text.
    pub fn to(&self, path: &DrivePath, is_folder: bool) -> Link {
        Link::new(
            display_path(path) + if is_folder { "/" } else { "" },
            self.page(path, is_folder),
        )
    }

    pub fn folders(&self, iris: &[String]) -> Vec<Link> {
        iris.iter()
            .take(MAX_FOLDERS)
            .map(|iri| self.term(&oxrdf::NamedNode::new_unchecked(iri).into()))
            .collect()
    }

    /// Returns the path of a local file or folder, and whether it is a folder.
    pub fn resource(&self, iri: &str) -> Option<(DrivePath, bool)> {
        match self.0.graph_name(iri, None) {
            GraphName::Resource(path) if path.owner().is_some() => Some((path, iri.ends_with('/'))),
            _ => None,
        }
    }

    /// Returns the link for a term. An IRI always links to a page on this server, whatever its
    /// scheme.
    pub fn term(&self, term: &Term) -> Link {
        let iri = match term {
            Term::NamedNode(iri) => iri.as_str(),
            Term::BlankNode(node) => {
                return Link::new(node.to_string(), self.about(&node.to_string()));
            }
            Term::Triple(triple) => {
                let parts = terms::parts((**triple).as_ref())
                    .map(|part| self.term(&part.into_owned()).text);
                return Link::new(format!("<<( {} )>>", parts.join(" ")), "");
            }
            Term::Literal(literal) => {
                let (value, datatype) = (literal.value(), literal.datatype());
                let shown = &value[..value.floor_char_boundary(MAX_VALUE_BYTES)];
                let text = format!(
                    "{shown}{}",
                    if shown.len() < value.len() { "…" } else { "" }
                );
                return Link::new(text, "").with_note(match literal.language() {
                    Some(language) => literal
                        .direction()
                        .map_or(language.to_owned(), |direction| {
                            format!("{language}--{direction}")
                        }),
                    None if datatype
                        .as_str()
                        .starts_with(xsd::STRING.as_str().trim_end_matches("string")) =>
                    {
                        String::new()
                    }
                    None => short(datatype.as_str()),
                });
            }
        };
        let user = iri
            .strip_prefix(self.0.as_str())
            .and_then(|local| local.strip_prefix("/dataspace/")?.strip_suffix("#this"));
        if let Some((path, is_folder)) = self.resource(iri) {
            self.to(&path, is_folder)
        } else if let Some(name) = self.0.tag_name(iri) {
            self.tag(&name)
        } else if let Some(name) = user.filter(|name| self.0.user(name) == iri) {
            Link::new(name, self.at(&format!("/dataspace/{name}")))
        } else {
            let own = iri
                .strip_prefix(self.0.as_str())
                .and_then(|local| local.strip_prefix("/DAV/home/"));
            Link::new(own.map_or_else(|| short(iri), Into::into), self.about(iri))
        }
    }
}

/// Returns a path from its owner on, such as `ann/Trips` or `spaces/lab/Data`.
pub fn display_path(path: &DrivePath) -> String {
    match path.owner() {
        Some(owner) => Vec::from_iter([owner].into_iter().chain(path.names_in_home())).join("/"),
        None => format!("{path}/"),
    }
}

/// Abbreviates an IRI with a known prefix, if there is one.
pub fn short(iri: &str) -> String {
    vocab::abbreviate(iri).unwrap_or_else(|| iri.to_owned())
}
