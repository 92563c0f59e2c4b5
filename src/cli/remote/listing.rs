//! Lists a WebDAV server's folders.
//!
//! Virtuoso's listings are not always well-formed XML: it puts whole IRIs into element names. So
//! elements are matched by the part after the last colon, with a reader that does not validate
//! names.

use std::collections::HashMap;
use std::io;

use anyhow::{Context, bail};
use quick_xml::Reader;
use quick_xml::events::Event;
use valise_ingest::address;

use super::Remote;

/// A resource and its direct members.
pub struct Listing {
    pub own: DavResource,
    pub members: Vec<DavResource>,
    /// The number of these resources that the server has not indexed yet.
    pub pending: u64,
}

#[derive(Default)]
pub struct DavResource {
    /// The decoded segments of the resource's path on the server.
    pub names: Vec<String>,
    /// The XML of each property, keyed by its local name.
    pub properties: HashMap<String, String>,
}

impl DavResource {
    pub fn is_folder(&self) -> bool {
        (self.properties.get("resourcetype")).is_some_and(|xml| xml.contains("collection"))
    }

    pub fn path(&self) -> String {
        address::encode_path(&self.names) + if self.is_folder() { "/" } else { "" }
    }

    /// Returns a property's text, or `None` if it is missing or empty.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(text_of(self.properties.get(name)?)).filter(|text| !text.is_empty())
    }
}

impl Remote {
    /// Sends a PROPFIND with depth 1. `properties` holds empty elements, in the `DAV:` namespace
    /// unless they declare another. `None` requests all properties.
    pub fn list(
        &self,
        path: &str,
        properties: Option<&str>,
        prefer: &str,
    ) -> anyhow::Result<Listing> {
        let wanted = properties.map_or("<allprop/>".to_owned(), |names| {
            format!("<prop><resourcetype/>{names}</prop>")
        });
        let body = format!(
            "<?xml version=\"1.0\" encoding=\"utf-8\"?><propfind xmlns=\"DAV:\">{wanted}</propfind>"
        );
        let headers = [
            ("depth", "1"),
            ("content-type", "text/xml"),
            ("prefer", prefer),
        ];
        let mut response = self.send("PROPFIND", path, &headers, Some(&body))?;
        match response.status().as_u16() {
            207 => {}
            300..400 if !path.ends_with('/') => {
                return self.list(&format!("{path}/"), properties, prefer);
            }
            _ => bail!(
                "{} answered {}, which is not a WebDAV listing",
                self.url(path),
                response.status()
            ),
        }
        let xml = io::read_to_string(response.body_mut().as_reader())?;
        let mut members = responses(&xml)
            .with_context(|| format!("cannot read the listing of {}", self.url(path)))?;
        // Only the last segment of a member's path is trusted, so that the server cannot lead
        // outside the folder.
        let names = address::decode_names(path)?;
        let own = members
            .iter()
            .position(|member| member.names == names)
            .unwrap_or(0);
        anyhow::ensure!(
            own < members.len(),
            "the listing of {} is empty",
            self.url(path)
        );
        let own = DavResource {
            names,
            ..members.remove(own)
        };
        for member in &mut members {
            member.names = own
                .names
                .iter()
                .cloned()
                .chain(member.names.pop())
                .collect();
        }
        members.retain(|member| member.names.len() > own.names.len());
        members.sort_by(|a, b| a.names.cmp(&b.names));
        let pending = super::pending(&response);
        Ok(Listing {
            own,
            members,
            pending,
        })
    }
}

fn responses(xml: &str) -> anyhow::Result<Vec<DavResource>> {
    let mut all = Vec::new();
    let (_, multistatus) = top_level_elements(xml)?.pop().context("it is empty")?;
    for (_, response) in child_elements(multistatus)?
        .into_iter()
        .filter(|(name, _)| *name == "response")
    {
        let mut listed = DavResource::default();
        for (name, part) in child_elements(response)? {
            if name == "href" {
                let href = text_of(part);
                listed.names = address::decode_names(
                    address::split_url(&href).map_or(&href, |(_, path)| path),
                )?;
            }
            let parts = child_elements(part)?;
            if parts
                .iter()
                .any(|(name, xml)| *name == "status" && xml.contains(" 200 "))
            {
                for (_, properties) in parts.iter().filter(|(name, _)| *name == "prop") {
                    let found = child_elements(properties)?.into_iter();
                    (listed.properties).extend(found.map(|(name, xml)| (name.into(), xml.into())));
                }
            }
        }
        all.push(listed);
    }
    Ok(all)
}

/// Returns the local name and the XML of each child of `element`.
fn child_elements(element: &str) -> anyhow::Result<Vec<(&str, &str)>> {
    let mut reader = Reader::from_str(element);
    match reader.read_event()? {
        Event::Start(start) => {
            let span = reader.read_to_end(start.name())?;
            top_level_elements(&element[span.start as usize..span.end as usize])
        }
        _ => Ok(Vec::new()),
    }
}

/// Returns the local name and the XML of each top-level element.
fn top_level_elements(xml: &str) -> anyhow::Result<Vec<(&str, &str)>> {
    let xml = xml.trim_start_matches('\u{feff}');
    let (mut reader, mut elements) = (Reader::from_str(xml), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let name_length = match reader.read_event()? {
            Event::Start(tag) => reader.read_to_end(tag.name()).map(|_| tag.name().0.len())?,
            Event::Empty(tag) => tag.name().0.len(),
            Event::Eof => return Ok(elements),
            _ => continue,
        };
        let element = &xml[start..reader.buffer_position() as usize];
        let local_name = element[1..=name_length].rsplit(':').next();
        elements.push((local_name.unwrap_or_default(), element));
    }
}

/// Returns an element's text. Virtuoso wraps some properties, including their element, in a CDATA
/// section.
fn text_of(xml: &str) -> String {
    let (mut reader, mut text) = (Reader::from_str(xml), String::new());
    loop {
        match reader.read_event() {
            Ok(Event::Text(part)) => text += &part,
            Ok(Event::CData(part)) if part.starts_with('<') => text += &text_of(&part),
            Ok(Event::CData(part)) => text += &part,
            Ok(Event::GeneralRef(name)) => {
                text += &quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default();
            }
            Ok(Event::Eof) | Err(_) => return text.trim().to_owned(),
            Ok(_) => {}
        }
    }
}
