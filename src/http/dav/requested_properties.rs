//! The properties that a PROPFIND or a REPORT requests, and their values for each resource.

use std::collections::HashMap;

use http::StatusCode;
use oxrdf::{NamedNode, Term};
use roxmltree::Node;
use valise_drive::{
    BlobId, Checksums, KEYS_PER_STATEMENT, Lock, Property, PropertyName, Reader, Resource,
    ResourceId,
};
use valise_indexer::{ReadExtent, Scope, View};
use valise_ingest::address::GraphName;
use valise_ingest::published;
use valise_rdf::vocab::RDF_NAMESPACE;

use super::Target;
use super::live::{self, LiveProperty};
use super::xml::{self, Xml};
use crate::exchange::{HttpError, HttpResponse, Result, WithHeader};
use crate::sparql;

const MAX_NAMES: usize = 256;

pub struct PropertyRequest {
    all: Option<AllProperties>,
    names: Vec<(PropertyName, PropertySource)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AllProperties {
    Values,
    Names,
}

enum PropertySource {
    LiveProperty(LiveProperty),
    /// The value comes from the resource's description, unless a dead property of that name is set.
    Graph(NamedNode),
    Dead,
}

/// A resource and the href that the client sees for it.
pub struct ListedResource {
    pub href: String,
    pub resource: Resource,
}

/// The locks, dead properties and checksums of a batch of resources, where the request needs them.
struct BatchData<'a> {
    locks: Vec<Lock>,
    dead: HashMap<ResourceId, Vec<Property>>,
    checksums: &'a HashMap<BlobId, Checksums>,
}

impl BatchData<'_> {
    fn dead(&self, resource: &Resource) -> &[Property] {
        self.dead.get(&resource.id).map_or(&[], Vec::as_slice)
    }
}

pub fn with_pending(response: HttpResponse, pending: usize) -> HttpResponse {
    match pending {
        0 => response,
        pending => response.with("valise-pending", pending.to_string()),
    }
}

impl PropertyRequest {
    /// `names` is the XML element whose children name the requested properties.
    pub fn new(all: Option<AllProperties>, names: Option<Node<'_, '_>>) -> Result<Self> {
        let names = names
            .into_iter()
            .flat_map(xml::elements)
            .map(xml::name_of)
            .map(|name| {
                let in_graph = || {
                    published::predicate(&name)
                        .filter(|_| published::is_in_known_vocabulary(&name))
                        .map(PropertySource::Graph)
                };
                let source = LiveProperty::named(&name)
                    .map(PropertySource::LiveProperty)
                    .or_else(in_graph);
                (name, source.unwrap_or(PropertySource::Dead))
            });
        let names: Vec<_> = names.take(MAX_NAMES + 1).collect();
        if names.len() > MAX_NAMES {
            return Err(HttpError::bad_request(format!(
                "a request is limited to {MAX_NAMES} properties"
            )));
        }
        Ok(Self { all, names })
    }

    /// Builds a multistatus with a response for each resource, followed by `rest`. This call
    /// blocks.
    pub fn multistatus(
        &self,
        target: &Target<'_>,
        listed: Vec<ListedResource>,
        rest: Xml,
    ) -> Result<HttpResponse> {
        let (responses, pending) = self.responses(target, listed)?;
        let response = Xml::response(StatusCode::MULTI_STATUS, "multistatus", |xml| {
            xml.append(responses);
            xml.append(rest);
        });
        Ok(with_pending(response, pending))
    }

    /// Returns a response element for each resource, and how many of them wait to be indexed.
    pub fn responses(
        &self,
        target: &Target<'_>,
        mut listed: Vec<ListedResource>,
    ) -> Result<(Xml, usize)> {
        let needs_bytes = |(_, source): &(_, PropertySource)| {
            matches!(
                source,
                PropertySource::Graph(_)
                    | PropertySource::LiveProperty(
                        LiveProperty::ContentLength | LiveProperty::Checksums
                    )
            )
        };
        if self.all.is_some() || self.names.iter().any(needs_bytes) {
            listed
                .iter_mut()
                .for_each(|listed| target.ctx.state.indexer.settle(&mut listed.resource));
        }
        let listed = &listed[..];
        let view = self.view(target, listed)?;
        let (mut responses, checksums) = (Xml::fragment(), self.checksums(target, listed)?);
        target.drive().read(|reader| {
            let mut numbers = 0..;
            Ok(listed.chunks(KEYS_PER_STATEMENT).try_for_each(|batch| {
                let batch_data = self.batch_data(reader, batch, &checksums)?;
                batch.iter().try_for_each(|listed| {
                    let described = view.as_ref().zip(numbers.next());
                    self.respond(
                        target,
                        reader,
                        listed,
                        &batch_data,
                        described,
                        &mut responses,
                    )
                })
            }))
        })??;
        Ok((responses, view.map_or(0, |view| view.lag.pending)))
    }

    fn checksums(
        &self,
        target: &Target<'_>,
        listed: &[ListedResource],
    ) -> valise_drive::Result<HashMap<BlobId, Checksums>> {
        if !self.names.iter().any(|(_, source)| {
            matches!(
                source,
                PropertySource::LiveProperty(LiveProperty::Checksums)
            )
        }) {
            return Ok(HashMap::new());
        }
        // A query folder's rows have no id, and are not stored.
        let contents = listed
            .iter()
            .filter(|listed| listed.resource.id != 0)
            .filter_map(|listed| listed.resource.content.as_ref());
        target
            .drive()
            .checksums(&Vec::from_iter(contents.map(|content| &content.blob)))
    }

    fn batch_data<'a>(
        &self,
        reader: &Reader<'_>,
        batch: &[ListedResource],
        checksums: &'a HashMap<BlobId, Checksums>,
    ) -> valise_drive::Result<BatchData<'a>> {
        let needs = |wanted: fn(&PropertySource) -> bool| {
            self.all.is_some() || self.names.iter().any(|(_, source)| wanted(source))
        };
        let mut batch_data = BatchData {
            locks: Vec::new(),
            dead: HashMap::new(),
            checksums,
        };
        if needs(|source| {
            matches!(
                source,
                PropertySource::LiveProperty(LiveProperty::LockDiscovery)
            )
        }) {
            let paths = Vec::from_iter(batch.iter().map(|listed| &listed.resource.path));
            batch_data.locks = reader.locks_on_any(&paths)?;
        }
        if needs(|source| !matches!(source, PropertySource::LiveProperty(_))) {
            let ids = Vec::from_iter(batch.iter().map(|listed| listed.resource.id));
            batch_data.dead = reader.properties_of(&ids)?;
        }
        Ok(batch_data)
    }

    /// Takes a view of the index if the request names metadata properties. Other requests do not
    /// wait for the index.
    fn view(&self, target: &Target<'_>, listed: &[ListedResource]) -> Result<Option<View>> {
        if target.is_through_link()
            || !self
                .names
                .iter()
                .any(|(_, source)| matches!(source, PropertySource::Graph(_)))
        {
            return Ok(None);
        }
        let names: Vec<_> = listed
            .iter()
            .map(|listed| GraphName::Description(listed.resource.path.clone()))
            .collect();
        sparql::fresh_view(
            target.ctx,
            &Scope::new(target.caller(), &names, ReadExtent::Named),
        )
        .map(Some)
    }

    fn respond(
        &self,
        target: &Target<'_>,
        reader: &Reader<'_>,
        ListedResource { href, resource }: &ListedResource,
        batch_data: &BatchData<'_>,
        described: Option<(&View, usize)>,
        out: &mut Xml,
    ) -> Result<()> {
        // A link gives files and no more, and of a folder on the way to others only the name is told.
        let is_brief = target.is_through_link() || !resource.readable_by(target.caller());
        let dead = if is_brief {
            &[]
        } else {
            batch_data.dead(resource)
        };
        let (mut found, mut missing) = (Xml::fragment(), Xml::fragment());
        if let Some(all) = self.all {
            write_all(all, resource, dead, batch_data, target, reader, &mut found)?;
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
                (PropertySource::LiveProperty(live), _)
                    if self.all.is_some()
                        && live::STANDARD.iter().any(|standard| standard.1 == *live) =>
                {
                    continue;
                }
                (PropertySource::LiveProperty(LiveProperty::Checksums), _) => {
                    (resource.content.as_ref())
                        .and_then(|content| batch_data.checksums.get(&content.if_written()?.blob))
                        .map(live::checksums)
                }
                (PropertySource::LiveProperty(live), _)
                    if is_brief && !live::STANDARD.iter().any(|standard| standard.1 == *live) =>
                {
                    None
                }
                (PropertySource::LiveProperty(live), _) => {
                    live.value(resource, &batch_data.locks, target, reader)?
                }
                (PropertySource::Graph(predicate), Some((view, index))) => {
                    let subject = target.ctx.state.base.iri(resource);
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
    all: AllProperties,
    resource: &Resource,
    dead: &[Property],
    batch_data: &BatchData<'_>,
    target: &Target<'_>,
    reader: &Reader<'_>,
    xml: &mut Xml,
) -> Result<()> {
    for (name, live) in live::STANDARD {
        match (
            live.value(resource, &batch_data.locks, target, reader)?,
            all,
        ) {
            (Some(value), AllProperties::Values) => xml.dav(name, |xml| xml.append(value)),
            (Some(_), AllProperties::Names) => xml.dav_empty(name),
            (None, _) => {}
        }
    }
    for property in dead {
        if all == AllProperties::Values {
            xml.raw(&property.xml)
        } else {
            xml.name(&property.name)
        }
    }
    Ok(())
}

/// Writes a single value as text, and several values as an `rdf:Bag`, as XMP does.
fn metadata(values: &[Term]) -> Option<Xml> {
    let mut texts: Vec<_> = values
        .iter()
        .filter_map(|value| match value {
            Term::NamedNode(node) => Some(node.as_str()),
            Term::Literal(literal) => Some(literal.value()),
            Term::BlankNode(_) | Term::Triple(_) => None,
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
