//! PROPFIND.

use std::collections::HashMap;

use http::StatusCode;

use super::Target;
use super::live::{self, Live};
use super::xml::{self, DAV, Xml};
use crate::address;
use crate::drive::{self, Property, PropertyName, Reader, Resource};
use crate::exchange::{Refusal, Result, blocking};

/// The reply is built in memory.
const MAX_DESCENDANTS: u64 = 50_000;
const MAX_NAMES: usize = 256;

enum Depth {
    Zero,
    One,
    Infinity,
}

/// What is asked of each resource.
struct Question {
    all: Option<All>,
    names: Vec<(PropertyName, Option<Live>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum All {
    Values,
    Names,
}

pub fn propfind(target: &Target<'_>, body: &str) -> Result {
    let question = Question::parse(body)?;
    let depth = match target
        .call
        .header("depth")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("0") => Depth::Zero,
        Some("1") => Depth::One,
        Some("infinity") | None => Depth::Infinity,
        Some(other) => {
            return Err(Refusal::bad(format!(
                "Depth is 0, 1 or infinity, not {other}"
            )));
        }
    };
    let href = target.href()?;
    let mut responses = Xml::fragment();
    blocking(|| {
        target.drive().read(|reader| {
            for (href, resource) in listed(target, reader, href, &depth)? {
                question.answer(reader, &href, &resource, &mut responses)?;
            }
            Ok(())
        })
    })?;
    Ok(Xml::reply(StatusCode::MULTI_STATUS, "multistatus", |xml| {
        xml.raw(&responses.into_string())
    }))
}

/// What the caller may read, each with its address in the spelling in which it was uploaded.
fn listed(
    target: &Target<'_>,
    reader: &Reader<'_>,
    href: String,
    depth: &Depth,
) -> drive::Result<Vec<(String, Resource)>> {
    let top = reader.readable(target.caller(), &target.location.path)?;
    let beneath = match depth {
        Depth::Zero => Vec::new(),
        Depth::One => reader.children(&top)?,
        Depth::Infinity if reader.count_descendants(&top.path)? > MAX_DESCENDANTS => {
            return Err(drive::DriveError::Refused(format!(
                "Depth: infinity is limited to {MAX_DESCENDANTS} resources; list a folder at a time"
            )));
        }
        Depth::Infinity => reader.descendants(&top.path)?,
    };
    let mut folders = HashMap::from([(Some(top.id), href.clone())]);
    let mut listed = vec![(href, top)];
    for resource in beneath {
        let Some(parent) = folders.get(&resource.parent) else {
            continue;
        };
        let href = format!("{parent}/{}", address::encode(&resource.name));
        if resource.is_folder() {
            folders.insert(Some(resource.id), href.clone());
        }
        if resource.readable_by(target.caller()) {
            listed.push((href, resource));
        }
    }
    Ok(listed)
}

impl Question {
    fn parse(body: &str) -> Result<Self> {
        if body.trim().is_empty() {
            return Ok(Self {
                all: Some(All::Values),
                names: Vec::new(),
            });
        }
        let document = xml::parse(body, "propfind")?;
        let part = |name| xml::child(document.root_element(), name);
        let (all, names) = match (part("prop"), part("allprop"), part("propname")) {
            (Some(names), None, None) => (None, Some(names)),
            (None, Some(_), None) => (Some(All::Values), part("include")),
            (None, None, Some(_)) => (Some(All::Names), None),
            _ => {
                return Err(Refusal::bad(
                    "a propfind holds one of prop, allprop and propname",
                ));
            }
        };
        let names = names.into_iter().flat_map(xml::elements).map(xml::name_of);
        let names: Vec<_> = names
            .map(|name| (name.clone(), Live::named(&name)))
            .collect();
        if names.len() > MAX_NAMES {
            return Err(Refusal::bad(format!(
                "a PROPFIND is limited to {MAX_NAMES} properties"
            )));
        }
        Ok(Self { all, names })
    }

    fn answer(
        &self,
        reader: &Reader<'_>,
        href: &str,
        resource: &Resource,
        out: &mut Xml,
    ) -> drive::Result<()> {
        let wants_dead = self.all.is_some() || self.names.iter().any(|(_, live)| live.is_none());
        let dead = if wants_dead {
            reader.properties(resource.id)?
        } else {
            Vec::new()
        };
        let (mut found, mut missing) = (Xml::fragment(), Xml::fragment());
        if let Some(all) = self.all {
            write_all(all, resource, &dead, &mut found);
        }
        for (name, live) in &self.names {
            let stored = dead.iter().find(|property| property.name == *name);
            let standard =
                || name.namespace == DAV && live::STANDARD.iter().any(|it| Some(it.1) == *live);
            if self.all.is_some() && (stored.is_some() || standard()) {
                continue;
            }
            match (live.and_then(|live| live.value(resource)), stored) {
                (Some(value), _) => found.element(&name.namespace, &name.name, |xml| {
                    xml.raw(&value.into_string())
                }),
                (None, Some(property)) => found.raw(&property.xml),
                (None, None) => missing.name(name),
            }
        }
        out.dav("response", |xml| {
            xml.dav_text(
                "href",
                &format!("{href}{}", if resource.is_folder() { "/" } else { "" }),
            );
            if !found.is_empty() || missing.is_empty() {
                xml.propstat(StatusCode::OK, found, None);
            }
            if !missing.is_empty() {
                xml.propstat(StatusCode::NOT_FOUND, missing, None);
            }
        });
        Ok(())
    }
}

fn write_all(all: All, resource: &Resource, dead: &[Property], xml: &mut Xml) {
    for (name, live) in live::STANDARD {
        match (live.value(resource), all) {
            (Some(value), All::Values) => xml.dav(name, |xml| xml.raw(&value.into_string())),
            (Some(_), All::Names) => xml.dav_empty(name),
            (None, _) => {}
        }
    }
    for property in dead {
        if all == All::Values {
            xml.raw(&property.xml)
        } else {
            xml.name(&property.name)
        }
    }
}
