//! The page of one file or folder: `?info`.

use askama::Template;
use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNode, NamedNodeRef};
use valise_drive::Resource;
use valise_indexer::ReadExtent;
use valise_ingest::address::META;
use valise_ingest::worker::Preview;
use valise_rdf::outcome::Status;
use valise_rdf::vocab::{dc, dcterms, sioc, valise};
use valise_store::text::Body;

use super::card::{self, Card, Report, Time};
use super::facts::{Facts, Row};
use super::frame::Frame;
use super::links::{self, Link};
use super::sharing::Panel;
use super::{Form, actions};
use crate::exchange::{RequestContext, Result};
use crate::sparql::{self, QuerySnapshot};

const MOST_FACTS: usize = 500;
const MOST_VALUES: usize = 30;
const MOST_TRIPLES: usize = 25;
const PREVIEW_BYTES: usize = 20_000;
/// What the page tells in other places.
const TOLD_ELSEWHERE: &[NamedNodeRef<'_>] = &[
    rdf::TYPE,
    rdfs::LABEL,
    dc::FORMAT,
    dcterms::EXTENT,
    dcterms::CREATED,
    dcterms::MODIFIED,
    sioc::LINK,
    sioc::TOPIC,
    sioc::HAS_CONTAINER,
    sioc::HAS_PARENT,
    sioc::HAS_OWNER,
    sioc::HAS_CREATOR,
    valise::STATUS,
    valise::MESSAGE,
    valise::TRIPLES,
    valise::PROGRESS,
    valise::SKIPPED,
    valise::ERROR,
    valise::WARNING,
    valise::LINE,
    valise::COLUMN,
];
const SYNTAXES: &[(&str, &str, &str)] = &[
    ("Turtle", "turtle", "ttl"),
    ("N-Triples", "ntriples", "nt"),
    ("RDF/XML", "rdf", "rdf"),
    ("JSON-LD", "jsonld", "jsonld"),
    ("TriG", "trig", "trig"),
    ("N-Quads", "nquads", "nq"),
];
/// Those of the syntaxes that a description comes in.
const WITHOUT_GRAPHS: usize = 4;
const SHOWN_BY_BROWSERS: &[&str] = &["jpeg", "png", "gif", "webp", "avif", "svg+xml"];

#[derive(Template)]
#[template(path = "file.html")]
struct Details<'a> {
    frame: &'a Frame,
    resource: &'a Resource,
    card: Card,
    href: String,
    trail: Vec<Link>,
    size: String,
    modified: Time,
    report: Option<Report>,
    /// The line of a fault, before and from its column.
    excerpt: Option<(String, String)>,
    picture: Option<String>,
    body: Option<Body>,
    triples: Vec<[Link; 3]>,
    rows: Vec<Row>,
    tags: Vec<Link>,
    /// Each with a name for the download as its note.
    rdf: Vec<(&'static str, Vec<Link>)>,
    query: String,
    may_write: bool,
    /// For those who may change it.
    sharing: Option<Panel>,
    /// Who would read a restored revision.
    readers: String,
    versions: Vec<Earlier>,
    destinations: Vec<String>,
}

struct Earlier {
    id: u64,
    modified: Time,
    author: String,
    size: String,
}

pub async fn show(call: RequestContext) -> Result {
    let resource = super::resource(&call)?;
    let iri = call.site.base.iri(&resource);
    let mut names = vec![format!("{}{META}", iri.as_str())];
    let may_share = resource.is_managed_by(&call.caller);
    names.extend((may_share || !resource.is_folder()).then(|| iri.as_str().to_owned()));
    let reach = if resource.is_folder() {
        ReadExtent::Named
    } else {
        ReadExtent::NamedBodies
    };
    sparql::look(call, names, reach, move |sight| {
        let (call, path, facts) = (sight.call, &resource.path, Facts::describing(sight, iri.as_str())?);
        let (frame, indexer) = (&Frame::of(call)?, &call.site.indexer);
        let card = match path.owner() {
            Some(_) => Card::of(&facts, &frame.links, iri.as_str())?,
            None => Card::bare(&frame.links, path, true),
        };
        let (href, may_write) = (frame.links.path(path, resource.is_folder()), resource.writable_by(&call.caller));
        let is_shown = card.media_type.strip_prefix("image/").is_some_and(|it| SHOWN_BY_BROWSERS.contains(&it));
        let data = indexer.loaded(&sight.view, &resource)?.filter(|it| it.outcome.status != Status::Failed);
        let triples = data.as_ref().map(|it| sight.view.read_loaded(it).matching([None; 3], MOST_TRIPLES));
        let triples = triples.transpose()?.into_iter().flatten().map(|it| {
            [it.subject.into(), it.predicate.into(), it.object].map(|term| frame.links.term(&term))
        });
        let mut body = indexer.body(&sight.view, &resource)?;
        if let Some(Body { text, .. }) = body.as_mut().filter(|it| it.text.len() > PREVIEW_BYTES) {
            text.replace_range(text.floor_char_boundary(PREVIEW_BYTES).., "…");
        }
        frame.render(&Details {
            frame,
            resource: &resource,
            trail: frame.links.trail(path),
            size: card::size(resource.size()),
            modified: Time::of(resource.modified),
            report: Report::of(sight, &facts, &resource)?,
            excerpt: excerpt(call, &resource)?,
            picture: is_shown.then(|| href.clone()).or(card.thumbnail.clone()),
            body,
            triples: triples.collect(),
            rows: metadata(&facts, frame, &iri)?,
            tags: resource.tags.0.iter().map(|it| frame.links.tag(it)).collect(),
            rdf: downloads(frame, &resource, &iri, data.is_some()),
            query: frame.links.query(&format!("SELECT ?subject ?property ?value\nFROM {iri}\nWHERE {{ ?subject ?property ?value }}")),
            may_write,
            sharing: may_share.then(|| Panel::of(sight, frame, &resource)).transpose()?,
            readers: resource.who_reads(&call.caller),
            versions: if may_write { versions(sight, &resource)? } else { Vec::new() },
            destinations: if may_write { actions::destinations(call, path)? } else { Vec::new() },
            card,
            href,
        })
    })
    .await
}

fn excerpt(call: &RequestContext, file: &Resource) -> Result<Option<(String, String)>> {
    let indexer = &call.site.indexer;
    let outcome = indexer.outcome(file);
    let fault = outcome
        .as_ref()
        .and_then(|it| Some((file.content.as_ref()?, it.place?, &it.media_type)));
    let Some((content, place, media_type)) = fault else {
        return Ok(None);
    };
    let (bytes, _) = indexer.product(&content.blob, media_type, Preview::Excerpt(place))?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text
        .split_once('\n')
        .map(|(before, after)| (before.to_owned(), after.to_owned())))
}

fn metadata(facts: &Facts<'_>, frame: &Frame, iri: &NamedNode) -> Result<Vec<Row>> {
    let mut values = Vec::new();
    for fact in facts.matching([Some(iri.into()), None, None], MOST_FACTS)? {
        if !TOLD_ELSEWHERE.contains(&fact.predicate.as_ref()) {
            values.push((fact.predicate, facts.link(&fact.object)?));
        }
    }
    let mut rows = facts.rows(values);
    for row in rows.iter_mut().filter(|it| it.values.len() > MOST_VALUES) {
        row.values.truncate(MOST_VALUES);
        row.values
            .push(Link::new("and more…", frame.links.about(iri.as_str())));
    }
    Ok(rows)
}

fn downloads(
    frame: &Frame,
    resource: &Resource,
    iri: &NamedNode,
    has_data: bool,
) -> Vec<(&'static str, Vec<Link>)> {
    let in_each = |syntaxes: &[(&str, &str, &str)], address: String| {
        let link = |(name, format, extension): &(&str, &str, &str)| {
            Link::new(*name, format!("{address}&format={format}"))
                .noted(format!("{}.{extension}", resource.name))
        };
        syntaxes.iter().map(link).collect()
    };
    let data = frame.at("/sparql-graph-crud") + &Form::default().and("graph", iri.as_str()).query();
    let description = frame.links.path(&resource.path, resource.is_folder()) + META;
    let data = has_data.then(|| ("Data", in_each(SYNTAXES, data)));
    data.into_iter()
        .chain([(
            "Description",
            in_each(&SYNTAXES[..WITHOUT_GRAPHS], description),
        )])
        .collect()
}

fn versions(sight: &QuerySnapshot<'_>, file: &Resource) -> Result<Vec<Earlier>> {
    let call = sight.call;
    let read = || {
        call.site
            .drive
            .read(|reader| reader.history(&call.caller, &file.path))
    };
    let history = if file.is_folder() {
        Vec::new()
    } else {
        read()?
    };
    let versions = history
        .into_iter()
        .filter(|it| it.path == file.path && !it.is_deleted())
        .filter_map(|it| {
            Some(Earlier {
                id: it.id,
                modified: Time::of(it.modified),
                size: card::size(it.content?.size),
                author: it.author.unwrap_or_default(),
            })
        });
    Ok(versions.take(MOST_VALUES).collect())
}

impl Details<'_> {
    /// As in its description, a visitor is told only of the owner.
    fn creator(&self) -> Option<&str> {
        let creator = self.resource.creator.as_deref();
        creator.filter(|_| self.frame.user.is_some() || creator == self.resource.path.owner())
    }

    fn folder(&self) -> String {
        links::place(&self.resource.path.parent().unwrap_or_default())
    }
}
