//! A folder on a WebDAV server, as something to import. Virtuoso and Valise also tell who may read
//! each file, whose it is, and its tags.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::ensure;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::tz::TimeZone;
use valise_drive::{Access, Mode, Permissions, Property, PropertyName, SourcePermissions};
use valise_ingest::address::BaseUrl;
use valise_ingest::sink::{SinkOptions, SinkProperty, Syntax};

use super::summary::Summary;
use super::{Content, Item, is_recent};
use crate::cli::manifest::{self, Details};
use crate::cli::remote::{DavResource, Listing, Remote};

/// `allprop` leaves these out. Virtuoso finds its own only in the `DAV:` namespace.
const ON_REQUEST: &str = "<virtpermissions/><virtowneruid/><virtownergid/><virtpublictags/>\
    <redirectref/><readers xmlns='urn:valise:'/><writers xmlns='urn:valise:'/>\
    <rdf_graph xmlns='virt'/><rdf_sponger xmlns='virt'/>";
/// Under this name Virtuoso shows that a file has tags from Briefcase, but not which.
const BRIEFCASE_TAGS: &str = "<virtpublictags xmlns=':'/>";
/// What a server keeps for itself.
const LIVE_NAMESPACES: &[&str] = &[
    "DAV:",
    valise_ingest::sink::VIRTUOSO,
    "http://apache.org/dav/props/",
];
/// A server may make folders up without end.
const DEEPEST: usize = 128;

struct RemoteFile<'a> {
    remote: &'a Remote,
    path: String,
    size: Option<u64>,
    validator: Option<String>,
}

struct Walk<'a, 's> {
    remote: &'a Remote,
    base: &'s BaseUrl,
    summary: &'s mut Summary,
    /// How many names lead to the folder whose contents are imported.
    depth: usize,
    items: Vec<Item<'a>>,
}

pub fn items<'a>(
    remote: &'a Remote,
    path: &str,
    base: &BaseUrl,
    summary: &mut Summary,
) -> anyhow::Result<Vec<Item<'a>>> {
    let top = list(remote, path)?;
    let mut walk = Walk {
        remote,
        base,
        summary,
        depth: top
            .own
            .names
            .len()
            .saturating_sub(usize::from(!top.own.is_folder())),
        items: Vec::new(),
    };
    walk.add(&top.own, None);
    walk.descend(top.members, access(&top.own).as_ref());
    Ok(walk.items)
}

fn list(remote: &Remote, path: &str) -> anyhow::Result<Listing> {
    let mut listing = remote.list(path, None, "")?;
    if is_query_folder(&listing.own) {
        listing.members.clear();
    }
    for properties in [ON_REQUEST, BRIEFCASE_TAGS] {
        let more = remote.list(path, Some(properties), "")?;
        for listed in [more.own].into_iter().chain(more.members) {
            let place = listing
                .members
                .binary_search_by(|member| member.names.cmp(&listed.names));
            let known = match place {
                Ok(place) => &mut listing.members[place],
                Err(_) if listed.names == listing.own.names => &mut listing.own,
                Err(_) => continue,
            };
            for (name, xml) in listed.properties {
                let is_marker = properties == BRIEFCASE_TAGS && name == "virtpublictags";
                let name = if is_marker {
                    BRIEFCASE_TAGS.to_owned()
                } else {
                    name
                };
                known.properties.entry(name).or_insert(xml);
            }
        }
    }
    Ok(listing)
}

impl Walk<'_, '_> {
    fn descend(&mut self, members: Vec<DavResource>, above: Option<&Access>) {
        for member in members {
            self.add(&member, above);
            if !member.is_folder() || is_query_folder(&member) {
                continue;
            }
            let listing = match member.names.len() > DEEPEST {
                true => Err(anyhow::anyhow!("it lies more than {DEEPEST} levels deep")),
                false => list(self.remote, &member.path()),
            };
            match listing {
                Ok(listing) => {
                    let own = access(&member);
                    self.descend(listing.members, own.as_ref().or(above));
                }
                Err(error) => self
                    .summary
                    .errors
                    .push(format!("{}: {error:#}", self.remote.url(&member.path()))),
            }
        }
    }

    fn add(&mut self, listed: &DavResource, above: Option<&Access>) {
        let origin = self.remote.url(&listed.path());
        if listed.properties.contains_key("redirectref") {
            let note = format!("{origin}: left out, as it is only a link");
            self.summary.notes.insert(note);
            return;
        }
        let tags = list_in(listed, "virtpublictags");
        if tags.is_empty() && listed.properties.contains_key(BRIEFCASE_TAGS) {
            self.summary.errors.push(format!(
                "{origin}: Virtuoso does not hand out its tags; see docs/from-virtuoso.md"
            ));
        }
        let name = listed.names.last().map_or("", String::as_str);
        let is_told_by_name = Syntax::of_name(name).is_some();
        let details = Details {
            permissions: None,
            access: None,
            tags,
            properties: self.properties(listed, &origin),
            content_type: listed.text("getcontenttype").filter(|_| !is_told_by_name),
            creator: listed.text("virtowneruid"),
            created: listed
                .text("creationdate")
                .and_then(|text| creation_time(&text)),
        };
        let modified = listed.text("getlastmodified");
        let modified = modified.and_then(|text| DateTimeParser::new().parse_timestamp(text).ok());
        let modified = modified.map(Timestamp::as_second);
        let size = (listed.text("getcontentlength")).and_then(|text| text.parse().ok());
        // Some servers derive the ETag from the time, so it proves nothing for a recent change.
        let settled = modified.filter(|time| !is_recent(*time));
        let etag = listed.text("getetag").unwrap_or_default();
        let file = RemoteFile {
            remote: self.remote,
            path: listed.path(),
            size,
            validator: (size.zip(settled))
                .map(|(size, time)| format!("{origin} {size} {time} {etag}")),
        };
        self.items.push(Item {
            origin,
            relative: listed.names[self.depth..].join("/"),
            modified,
            details,
            permissions: permissions(listed, above),
            content: (!listed.is_folder()).then(|| Box::new(file) as _),
        });
    }

    fn properties(&mut self, listed: &DavResource, origin: &str) -> Vec<Property> {
        let mut kept = Vec::new();
        for (name, xml) in &listed.properties {
            let property = match name.as_str() {
                "rdf_graph" => listed
                    .text(name)
                    .map(|iri| SinkProperty::Graph.with_value(&iri)),
                "rdf_sponger" => listed
                    .text(name)
                    .map(|value| SinkProperty::Sponger.with_value(&value)),
                "virtpublictags" | "readers" | "writers" | BRIEFCASE_TAGS => None,
                _ => free_form(name, xml),
            };
            match property
                .map(|property| SinkOptions::check(&property, self.base).map(|()| property))
            {
                Some(Ok(property)) => kept.push(property),
                Some(Err(cause)) => {
                    let note = format!("{origin}: {name} is left out: {cause}");
                    self.summary.notes.insert(note);
                }
                None => {}
            }
        }
        kept
    }
}

/// What such a folder lists is stored elsewhere.
fn is_query_folder(listed: &DavResource) -> bool {
    let query = valise_drive::query_property();
    listed
        .properties
        .get(&query.name)
        .and_then(|xml| free_form(&query.name, xml))
        .is_some_and(|property| property.name == query)
}

/// Servers hand these back with their namespaces declared, as they were sent.
fn free_form(name: &str, xml: &str) -> Option<Property> {
    let document = roxmltree::Document::parse(xml).ok()?;
    let namespace = document.root_element().tag_name().namespace()?;
    let property = Property {
        name: PropertyName {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        },
        xml: xml.to_owned(),
    };
    (!LIVE_NAMESPACES.contains(&namespace) && manifest::check(&property).is_ok())
        .then_some(property)
}

/// A server tells what the grants add up to. What differs from the folder's must be its own.
fn permissions(listed: &DavResource, above: Option<&Access>) -> SourcePermissions {
    let access = access(listed).or_else(|| above.cloned());
    let differing = access
        .as_ref()
        .zip(above)
        .filter(|(own, above)| own != above);
    SourcePermissions {
        own: differing.and_then(|(own, above)| Permissions::for_access(own, above)),
        access,
    }
}

fn access(listed: &DavResource) -> Option<Access> {
    let mode = listed.text("virtpermissions")?;
    // Virtuoso gives each user a group of the same name, and files a group that has no rights.
    // Valise, which alone lists readers, does neither.
    let says_something = |group: &String| {
        let is_owners = Some(group) == listed.text("virtowneruid").as_ref()
            && !listed.properties.contains_key("readers");
        !is_owners && group != "nogroup" && mode.get(3..5) != Some("00")
    };
    Some(Access {
        mode: mode.parse().unwrap_or(Mode::PRIVATE),
        group: listed.text("virtownergid").filter(says_something),
        readers: BTreeSet::from_iter(list_in(listed, "readers")),
        writers: BTreeSet::from_iter(list_in(listed, "writers")),
        write_only: BTreeSet::new(),
    })
}

fn list_in(listed: &DavResource, name: &str) -> Vec<String> {
    valise_drive::parse_comma_list(&listed.text(name).unwrap_or_default())
}

/// Virtuoso gives no zone.
fn creation_time(text: &str) -> Option<i64> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    let time: Timestamp = text.parse().ok().or_else(in_utc)?;
    Some(time.as_second())
}

impl Content for RemoteFile<'_> {
    fn size(&self) -> Option<u64> {
        self.size
    }

    fn validator(&self) -> Option<String> {
        self.validator.clone()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn open(&self) -> anyhow::Result<Box<dyn Read + '_>> {
        let response = self.remote.send("GET", &self.path, &[], None)?;
        ensure!(
            response.status() == 200,
            "the server answered {}",
            response.status()
        );
        Ok(Box::new(response.into_body().into_reader()))
    }
}
