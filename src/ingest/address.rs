//! Converts drive paths to IRIs, and any spelling of such an IRI back to a path.

use std::fmt;
use std::str::FromStr;

use oxrdf::NamedNode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use valise_drive::{DriveError, DrivePath, Location, Resource};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// The suffix that turns a resource's IRI into the name of its description graph.
pub const META: &str = "?meta";

/// The server's public URL, such as `https://example.org/drive`.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct BaseUrl {
    /// The URL, without a trailing slash.
    url: String,
    origin_length: usize,
}

/// What a graph name refers to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GraphName {
    /// A file's graph, or a folder's union.
    Resource(DrivePath),
    Description(DrivePath),
    /// A name that files assign: an external IRI, or `<file#…>`.
    Given(String),
}

/// What an IRI of this server stands for.
#[derive(PartialEq, Eq)]
pub enum IriScope<'a> {
    /// This user, or a resource in this home or space.
    Home(&'a str),
    Tag,
}

impl FromStr for BaseUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = text.trim_end_matches('/');
        match split_url(url) {
            Some((host, path))
                if !host.is_empty()
                    && !url.contains(['?', '#', '@'])
                    && NamedNode::new(url).is_ok() =>
            {
                Ok(Self {
                    url: url.to_owned(),
                    origin_length: url.len() - path.len(),
                })
            }
            _ => Err(
                "expected an address such as https://example.org or https://example.org/drive"
                    .to_owned(),
            ),
        }
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

impl BaseUrl {
    pub fn as_str(&self) -> &str {
        &self.url
    }

    /// Returns the scheme, host and port.
    pub fn origin(&self) -> &str {
        &self.url[..self.origin_length]
    }

    /// Returns the path prefix, which is empty unless a proxy serves Valise under one.
    pub fn prefix(&self) -> &str {
        &self.url[self.origin_length..]
    }

    pub fn iri(&self, resource: &Resource) -> NamedNode {
        self.iri_of_path(&resource.path, resource.is_folder())
    }

    pub fn iri_of_path(&self, path: &DrivePath, is_folder: bool) -> NamedNode {
        let slash = if is_folder { "/" } else { "" };
        NamedNode::new_unchecked(format!("{}{}{slash}", self.url, encode_path(path.names())))
    }

    pub fn user(&self, name: &str) -> NamedNode {
        NamedNode::new_unchecked(format!("{}/dataspace/{}#this", self.url, encode(name)))
    }

    pub fn tag(&self, name: &str) -> NamedNode {
        NamedNode::new_unchecked(format!("{}/tag/{}", self.url, encode(name)))
    }

    /// Returns the name of the tag that an IRI stands for.
    pub fn tag_name(&self, iri: &str) -> Option<String> {
        let name = iri.strip_prefix(&self.url)?.strip_prefix("/tag/")?;
        let name = percent_decode_str(name).decode_utf8().ok()?.into_owned();
        (self.tag(&name) == iri).then_some(name)
    }

    /// Classifies an IRI. Returns `None` unless it belongs to a home, a user or a tag.
    pub fn scope_of<'a>(&self, iri: &'a str) -> Option<IriScope<'a>> {
        let path = iri.strip_prefix(&self.url)?;
        if path.starts_with("/tag/") {
            return Some(IriScope::Tag);
        }
        let path = &path[..path.find(['?', '#']).unwrap_or(path.len())];
        let user = || {
            path.strip_prefix("/dataspace/")?
                .split('/')
                .next()
                .filter(|user| !user.is_empty())
        };
        valise_drive::owner_in(path)
            .or_else(user)
            .map(IriScope::Home)
    }

    /// Strips the path prefix if present. A proxy may already have removed it.
    pub fn without_prefix<'a>(&self, path: &'a str) -> &'a str {
        let rest = path.strip_prefix(self.prefix());
        rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .unwrap_or(path)
    }

    /// Returns what follows the prefix in an absolute path, or in a URL with this server's host or
    /// the request's.
    pub fn local_part<'a>(&self, url: &'a str, request_host: Option<&str>) -> Option<&'a str> {
        let path = match split_url(url) {
            Some((authority, path)) => {
                let host = authority.rsplit('@').next().unwrap_or(authority);
                self.is_our_host(host, request_host).then_some(path)?
            }
            None => url.starts_with('/').then_some(url)?,
        };
        Some(self.without_prefix(path))
    }

    pub fn is_our_host(&self, host: &str, request_host: Option<&str>) -> bool {
        let ours = split_url(&self.url).map(|(host, _)| host);
        let mut known = [ours, request_host].into_iter().flatten();
        known.any(|known| {
            without_default_port(known).eq_ignore_ascii_case(without_default_port(host))
        })
    }

    /// Returns whether only the server may give a graph this name.
    pub fn is_reserved(&self, name: &str) -> bool {
        let is_ours = |(host, path): (&str, &str)| {
            let has_prefix = self.prefix().is_empty() || self.without_prefix(path) != path;
            self.is_our_host(host, None) && (has_prefix || path.starts_with("/DAV/"))
        };
        let scheme = name.get(.."urn:dav:".len()).unwrap_or_default();
        scheme.eq_ignore_ascii_case("urn:dav:") || split_url(name).is_some_and(is_ours)
    }

    pub fn graph_name(&self, name: &str, request_host: Option<&str>) -> GraphName {
        let own = self.own_graph_name(name, request_host);
        own.unwrap_or_else(|| GraphName::Given(name.to_owned()))
    }

    fn own_graph_name(&self, name: &str, request_host: Option<&str>) -> Option<GraphName> {
        if let Some(rest) = name.strip_prefix("urn:dav:home:") {
            let home = DrivePath::home_of(rest.strip_suffix(":rdf_sink")?).ok()?;
            return Some(GraphName::Resource(home.child("rdf_sink").ok()?.path));
        }
        let local = self.local_part(name, request_host)?;
        let (path, rest) = local.split_at(local.find(['?', '#']).unwrap_or(local.len()));
        let path = decode_path(path).ok()?.path;
        // If the server is under a prefix, other paths on the same host are external names.
        let is_on_drive = match path.names().next() {
            Some(top) => top == "DAV",
            None => name.starts_with('/') || self.prefix().is_empty() || self.is_reserved(name),
        };
        Some(match rest {
            _ if !is_on_drive => return None,
            "" => GraphName::Resource(path),
            META => GraphName::Description(path),
            _ => GraphName::Given(self.iri_of_path(&path, false).into_string() + rest),
        })
    }
}

pub fn encode(name: &str) -> impl fmt::Display {
    utf8_percent_encode(name, RESERVED)
}

/// Percent-encodes each name and puts a slash before it.
pub fn encode_path<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names
        .into_iter()
        .map(|name| format!("/{}", encode(name.as_ref())))
        .collect()
}

pub fn decode_path(path: &str) -> Result<Location, DriveError> {
    Location::from_names(decode_names(path)?)
}

/// Splits a URL path into percent-decoded names, without normalizing them.
pub fn decode_names(path: &str) -> Result<Vec<String>, DriveError> {
    let names = path.split('/').filter(|name| !name.is_empty());
    names
        .map(|name| match percent_decode_str(name).decode_utf8() {
            Ok(name) => Ok(name.into_owned()),
            Err(_) => Err(DriveError::Invalid(format!("the name {name} is not UTF-8"))),
        })
        .collect()
}

/// Splits an `http` or `https` URL into its authority and everything after it.
pub fn split_url(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let known = ["http", "https"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known));
    known.then(|| rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())))
}

/// Returns whether a URL template or pattern has a host with no wildcard or placeholder.
pub fn has_fixed_host(template: &str) -> bool {
    split_url(template).is_some_and(|(host, path)| {
        !host.is_empty() && !host.contains(['*', '{']) && path.starts_with('/')
    })
}

/// Converts a URL to an IRI, escaping the characters that browsers allow and IRIs do not.
pub fn as_iri(url: &url::Url) -> String {
    let (start, rest) = (
        &url[..url::Position::BeforePath],
        &url[url::Position::BeforePath..],
    );
    let mut iri = start.to_owned();
    for (at, character) in rest.char_indices() {
        let is_an_escape = || {
            (rest.get(at + 1..at + 3))
                .is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        };
        match "[]\\^`{|}".contains(character) || (character == '%' && !is_an_escape()) {
            true => iri.push_str(percent_encoding::percent_encode_byte(character as u8)),
            false => iri.push(character),
        }
    }
    iri
}

fn without_default_port(host: &str) -> &str {
    host.strip_suffix(":80")
        .or_else(|| host.strip_suffix(":443"))
        .unwrap_or(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_has_a_valid_iri_that_names_it() {
        let base: BaseUrl = "https://example.org/drive/".parse().unwrap();
        let pieces = [
            "a", "Z", " ", "%", "%41", "?", "#", "+", "é", "e\u{301}", "🎒", "\n", "\\", ":",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut name = || -> String {
                (0..random.usize(1..6))
                    .map(|_| pieces[random.usize(..pieces.len())])
                    .collect()
            };
            let path = Location::from_names(["DAV".to_owned(), name(), name()])
                .unwrap()
                .path;
            let iri = base.iri_of_path(&path, random.bool()).into_string();

            assert!(NamedNode::new(&iri).is_ok(), "{iri}");
            assert_eq!(
                base.graph_name(&iri, None),
                GraphName::Resource(path.clone())
            );
            assert_eq!(
                base.graph_name(&(iri + META), None),
                GraphName::Description(path)
            );
        }
    }
}
