//! The properties that a PROPFIND or a REPORT asks for, and their values for each resource.

use std::collections::HashMap;

use http::StatusCode;
use oxrdf::{NamedNode, Term};
use roxmltree::Node;
use valise_drive::{
    BlobId, Checksums, KEYS_AT_ONCE, Lock, Property, PropertyName, Reader, Resource, ResourceId,
};
use valise_indexer::{ReadExtent, Scope, View};
use valise_ingest::address::GraphName;
use valise_ingest::published;
use valise_rdf::vocab::RDF_NAMESPACE;

use super::Target;
use super::live::{self, Live};
use super::xml::{self, Xml};
use crate::exchange::{HttpError, Reply, Result, WithHeader};
use crate::sparql;

const MAX_NAMES: usize = 256;

pub struct Question {
    all: Option<All>,
    names: Vec<(PropertyName, Source)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum All {
    Values,
    Names,
}

enum Source {
    Live(Live),
    /// The resource's description, unless the property has been set.
    Graph(NamedNode),
    Dead,
}

/// A resource, with its address as the client is to see it.
pub struct Listed {
    pub href: String,
    pub resource: Resource,
}

/// The locks, dead properties and checksums of a batch of resources, if the question needs them.
struct Attached<'a> {
    locks: Vec<Lock>,
    dead: HashMap<ResourceId, Vec<Property>>,
    checksums: &'a HashMap<BlobId, Checksums>,
}

impl Attached<'_> {
    fn dead(&self, resource: &Resource) -> &[Property] {
        self.dead.get(&resource.id).map_or(&[], Vec::as_slice)
    }
}

impl Question {
    /// `names` is an element that holds the names of properties.
    pub fn new(all: Option<All>, names: Option<Node<'_, '_>>) -> Result<Self> {
        let names = names
            .into_iter()
            .flat_map(xml::elements)
            .map(xml::name_of)
            .map(|name| {
                let in_graph = || published::predicate(&name).map(Source::Graph);
                let source = Live::named(&name).map(Source::Live).or_else(in_graph);
                (name, source.unwrap_or(Source::Dead))
            });
        let names: Vec<_> = names.take(MAX_NAMES + 1).collect();
        if names.len() > MAX_NAMES {
            return Err(HttpError::bad(format!(
                "a request is limited to {MAX_NAMES} properties"
            )));
        }
        Ok(Self { all, names })
    }

    /// A multistatus with a response for each resource, and then `rest`. This blocks.
    pub fn answer(&self, target: &Target<'_>, listed: &[Listed], rest: Xml) -> Result<Reply> {
        let view = self.view(target, listed)?;
        let (mut responses, checksums) = (Xml::fragment(), self.checksums(target, listed)?);
        target.drive().read(|reader| {
            let mut numbers = 0..;
            Ok(listed.chunks(KEYS_AT_ONCE).try_for_each(|batch| {
                let attached = self.attached(reader, batch, &checksums)?;
                batch.iter().try_for_each(|listed| {
                    let described = view.as_ref().zip(numbers.next());
                    self.respond(target, reader, listed, &attached, described, &mut responses)
                })
            }))
        })??;
        let reply = Xml::reply(StatusCode::MULTI_STATUS, "multistatus", |xml| {
            xml.append(responses);
            xml.append(rest);
        });
        Ok(match view.map_or(0, |view| view.lag.pending) {
            0 => reply,
            pending => reply.with("valise-pending", pending.to_string()),
        })
    }

    fn checksums(
        &self,
        target: &Target<'_>,
        listed: &[Listed],
    ) -> valise_drive::Result<HashMap<BlobId, Checksums>> {
        if !self
            .names
            .iter()
            .any(|(_, source)| matches!(source, Source::Live(Live::Checksums)))
        {
            return Ok(HashMap::new());
        }
        let contents = listed
            .iter()
            .filter_map(|listed| listed.resource.content.as_ref());
        target
            .drive()
            .checksums(&Vec::from_iter(contents.map(|content| &content.blob)))
    }

    fn attached<'a>(
        &self,
        reader: &Reader<'_>,
        batch: &[Listed],
        checksums: &'a HashMap<BlobId, Checksums>,
    ) -> valise_drive::Result<Attached<'a>> {
        let needs = |wanted: fn(&Source) -> bool| {
            self.all.is_some() || self.names.iter().any(|(_, source)| wanted(source))
        };
        let mut attached = Attached {
            locks: Vec::new(),
            dead: HashMap::new(),
            checksums,
        };
        if needs(|it| matches!(it, Source::Live(Live::LockDiscovery))) {
            let paths = Vec::from_iter(batch.iter().map(|it| &it.resource.path));
            attached.locks = reader.locks_on_any(&paths)?;
        }
        if needs(|it| !matches!(it, Source::Live(_))) {
            let ids = Vec::from_iter(batch.iter().map(|it| it.resource.id));
            attached.dead = reader.properties_of(&ids)?;
        }
        Ok(attached)
    }

    /// Only a question about metadata waits for the index.
    fn view(&self, target: &Target<'_>, listed: &[Listed]) -> Result<Option<View>> {
        if !self
            .names
            .iter()
            .any(|(_, source)| matches!(source, Source::Graph(_)))
        {
            return Ok(None);
        }
        let names: Vec<_> = listed
            .iter()
            .map(|it| GraphName::Description(it.resource.path.clone()))
            .collect();
        sparql::fresh_view(
            target.call,
            &Scope::new(target.caller(), &names, ReadExtent::Named),
        )
        .map(Some)
    }

    fn respond(
        &self,
        target: &Target<'_>,
        reader: &Reader<'_>,
        Listed { href, resource }: &Listed,
        attached: &Attached<'_>,
        described: Option<(&View, usize)>,
        out: &mut Xml,
    ) -> Result<()> {
        let dead = attached.dead(resource);
        let (mut found, mut missing) = (Xml::fragment(), Xml::fragment());
        if let Some(all) = self.all {
            write_all(all, resource, attached, target, reader, &mut found)?;
        }
        for (name, source) in &self.names {
            if let Some(property) = dead.iter().find(|property| property.name == *name) {
                found.raw(if self.all.is_some() {
                    ""
                } else {
                    &property.xml
                });
                continue;
            }
            let value = match (source, described) {
                (Source::Live(live), _)
                    if self.all.is_some() && live::STANDARD.iter().any(|it| it.1 == *live) =>
                {
                    continue;
                }
                (Source::Live(Live::Checksums), _) => (resource.content.as_ref())
                    .and_then(|content| attached.checksums.get(&content.blob))
                    .map(live::checksums),
                (Source::Live(live), _) => live.value(resource, &attached.locks, target, reader)?,
                (Source::Graph(predicate), Some((view, index))) => {
                    let subject = target.call.site.base.iri(resource);
                    let values = view.snapshot.objects(
                        &view.named[index],
                        subject.as_ref(),
                        predicate.as_ref(),
                    );
                    metadata(&values.map_err(HttpError::internal)?)
                }
                _ => None,
            };
            match value {
                Some(value) => found.element(&name.namespace, &name.name, |xml| xml.append(value)),
                None => missing.name(name),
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

fn write_all(
    all: All,
    resource: &Resource,
    attached: &Attached<'_>,
    target: &Target<'_>,
    reader: &Reader<'_>,
    xml: &mut Xml,
) -> Result<()> {
    for (name, live) in live::STANDARD {
        match (live.value(resource, &attached.locks, target, reader)?, all) {
            (Some(value), All::Values) => xml.dav(name, |xml| xml.append(value)),
            (Some(_), All::Names) => xml.dav_empty(name),
            (None, _) => {}
        }
    }
    for property in attached.dead(resource) {
        if all == All::Values {
            xml.raw(&property.xml)
        } else {
            xml.name(&property.name)
        }
    }
    Ok(())
}

/// One value as text, and several as XMP writes a list.
fn metadata(values: &[Term]) -> Option<Xml> {
    let mut texts: Vec<_> = values
        .iter()
        .filter_map(|value| match value {
            Term::NamedNode(node) => Some(node.as_str()),
            Term::Literal(literal) => Some(literal.value()),
            Term::BlankNode(_) => None,
        })
        .collect();
    texts.sort_unstable();
    texts.dedup();
    let mut xml = Xml::fragment();
    match texts[..] {
        [] => return None,
        [text] => xml.text(text),
        _ => xml.element(RDF_NAMESPACE, "Bag", |xml| {
            texts
                .iter()
                .for_each(|text| xml.element(RDF_NAMESPACE, "li", |xml| xml.text(text)));
        }),
    }
    Some(xml)
}
