//! The page of one file or folder: `?info`.

use askama::Template;
use oxrdf::vocab::{rdf, rdfs};
use oxrdf::{NamedNode, NamedNodeRef};
use valise_drive::Resource;
use valise_indexer::search::{FileType, PICTURES};
use valise_indexer::{Body, ReadExtent};
use valise_ingest::address::META;
use valise_ingest::worker::Preview;
use valise_rdf::outcome::{Column, Status};
use valise_rdf::vocab::{dc, dcterms, gsp, sioc, valise};

use super::Form;
use super::card::{self, Card, FileStatus, Time};
use super::cataloguing::{self, EditRow, FieldInput};
use super::facts::{Facts, Row};
use super::layout::Layout;
use super::links::Link;
use super::picker::Picker;
use super::sample_query::sample_query;
use super::sharing::SharingPanel;
use crate::exchange::{RequestContext, Result, blocking};
use crate::sparql::{self, QuerySnapshot};

const MAX_FACTS: usize = 500;
const MAX_VALUES: usize = 30;
/// The earlier versions beyond these are folded away.
const VERSIONS_IN_VIEW: usize = 5;
const MAX_TRIPLES: usize = 25;
const PREVIEW_BYTES: usize = 20_000;
/// The properties that the page shows outside its metadata table.
const SHOWN_ELSEWHERE: &[NamedNodeRef<'_>] = &[
    rdf::TYPE,
    rdfs::LABEL,
    dc::FORMAT,
    dcterms::EXTENT,
    dcterms::CREATED,
    dcterms::MODIFIED,
    gsp::HAS_GEOMETRY,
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
    valise::VALIDATION,
    valise::REPORT,
];
const SYNTAXES: &[(&str, &str, &str)] = &[
    ("Turtle", "turtle", "ttl"),
    ("N-Triples", "ntriples", "nt"),
    ("RDF/XML", "rdf", "rdf"),
    ("JSON-LD", "jsonld", "jsonld"),
    ("TriG", "trig", "trig"),
    ("N-Quads", "nquads", "nq"),
];
/// How many of the first `SYNTAXES` have no named graphs. A description is offered only in those.
const TRIPLE_SYNTAX_COUNT: usize = 4;
const SHOWN_BY_BROWSERS: &[&str] = &["jpeg", "png", "gif", "webp", "avif", "svg+xml"];

#[derive(Template)]
#[template(path = "file.html")]
struct Details<'a> {
    layout: &'a Layout,
    resource: &'a Resource,
    card: Card,
    href: String,
    trail: Vec<Link>,
    size: String,
    modified: Time,
    report: Option<FileStatus>,
    /// The line with the syntax error, split at the error's column.
    excerpt: Option<(String, String)>,
    picture: Option<String>,
    /// The pages of the pictures before and after it in its folder.
    neighbours: [Option<String>; 2],
    body: Option<Body>,
    triples: Vec<[Link; 3]>,
    rows: Vec<Row>,
    tags: Vec<Link>,
    /// Groups of download links. Each link's note is the file name to save as.
    rdf: Vec<(&'static str, Vec<Link>)>,
    query: String,
    columns: &'a [Column],
    may_write: bool,
    /// Whether the caller may also write its folder.
    may_move: bool,
    is_damaged: bool,
    /// The sharing panel, if the caller may change the sharing.
    sharing: Option<SharingPanel>,
    /// Who could read a restored revision.
    readers: String,
    versions: Vec<VersionRow>,
    fields: Vec<FieldInput>,
    edits: Vec<EditRow>,
    picker: Picker,
}

struct VersionRow {
    id: u64,
    modified: Time,
    author: String,
    size: String,
}

pub async fn show(ctx: RequestContext) -> Result {
    let mut resource = super::resource(&ctx)?;
    blocking(|| ctx.state.indexer.settle(&mut resource));
    let iri = ctx.state.base.iri(&resource);
    let mut names = vec![format!("{}{META}", iri.as_str())];
    let may_share = resource.is_managed_by(&ctx.caller);
    names.extend((may_share || !resource.is_folder()).then(|| iri.as_str().to_owned()));
    let extent = if resource.is_folder() {
        ReadExtent::Named
    } else {
        ReadExtent::NamedBodies
    };
    sparql::with_snapshot(ctx, names, extent, move |snapshot| {
        let (ctx, path, facts) = (
            snapshot.ctx,
            &resource.path,
            Facts::describing(snapshot, iri.as_str())?,
        );
        let (layout, indexer) = (&Layout::of(ctx)?, &ctx.state.indexer);
        let card = match path.owner() {
            Some(_) => Card::of(&facts, &layout.links, iri.as_str())?,
            None => Card::bare(&layout.links, path, true),
        };
        let (href, may_write) = (
            layout.links.path(path, resource.is_folder()),
            resource.writable_by(&ctx.caller),
        );
        let is_shown = card
            .media_type
            .strip_prefix("image/")
            .is_some_and(|subtype| SHOWN_BY_BROWSERS.contains(&subtype));
        let data = indexer
            .loaded(&snapshot.view, &resource)?
            .filter(|loaded| loaded.outcome.status != Status::Failed || loaded.family.triples > 0);
        let columns = data
            .as_ref()
            .map_or(&[][..], |loaded| &loaded.outcome.columns);
        let triples = data.as_ref().map(|loaded| {
            snapshot
                .view
                .read_loaded(loaded)
                .matching([None; 3], MAX_TRIPLES)
        });
        let triples = triples.transpose()?.into_iter().flatten().map(|triple| {
            [
                triple.subject.into(),
                triple.predicate.into(),
                triple.object,
            ]
            .map(|term| layout.links.term(&term))
        });
        let mut body = indexer.body(&snapshot.view, &resource)?;
        if let Some(Body { text, .. }) =
            body.as_mut().filter(|body| body.text.len() > PREVIEW_BYTES)
        {
            text.replace_range(text.floor_char_boundary(PREVIEW_BYTES).., "…");
        }
        let (properties, edits, parent) = ctx.state.drive.read(|reader| {
            Ok((
                reader.properties(resource.id)?,
                reader.edits(&ctx.caller, path, false)?,
                reader.nearest_ancestor(path)?,
            ))
        })?;
        let may_move = may_write && parent.is_some_and(|parent| parent.writable_by(&ctx.caller));
        layout.render(&Details {
            layout,
            resource: &resource,
            trail: layout.links.breadcrumbs(ctx, path)?,
            size: card::size(resource.size()),
            modified: Time::of(resource.modified),
            report: FileStatus::of(snapshot, &facts, &resource)?,
            excerpt: excerpt(ctx, &resource)?,
            picture: is_shown
                .then(|| {
                    format!(
                        "{href}?v={}",
                        resource
                            .content
                            .as_ref()
                            .map_or("", |content| content.version())
                    )
                })
                .or(card.thumbnail.clone().filter(|_| card.kind != "video")),
            neighbours: if card.kind == PICTURES {
                neighbours(ctx, layout, &resource)?
            } else {
                [None, None]
            },
            body,
            triples: triples.collect(),
            rows: metadata(&facts, layout, &iri)?,
            tags: resource
                .tags
                .0
                .iter()
                .map(|tag| layout.links.tag(tag))
                .collect(),
            rdf: downloads(layout, &resource, &iri, data.is_some()),
            query: layout.links.query(&sample_query(&iri, columns)),
            columns,
            may_write,
            sharing: may_share
                .then(|| SharingPanel::of(snapshot, layout, &resource))
                .transpose()?,
            readers: resource.describe_readers(&ctx.caller),
            versions: if may_write {
                versions(snapshot, &resource)?
            } else {
                Vec::new()
            },
            fields: cataloguing::inputs(Some(&indexer.record(
                &snapshot.view,
                resource.clone(),
                properties,
            )?)),
            edits: cataloguing::edit_rows(&edits, path),
            picker: if may_move {
                Picker::of(ctx, &path.parent().unwrap_or_default())?
            } else {
                Picker::default()
            },
            may_move,
            is_damaged: ctx
                .state
                .drive
                .read(|reader| reader.is_known_damaged(&resource))?,
            card,
            href,
        })
    })
    .await
}

fn neighbours(
    ctx: &RequestContext,
    layout: &Layout,
    picture: &Resource,
) -> Result<[Option<String>; 2]> {
    let mut files = ctx.state.drive.read(|reader| {
        let folder = reader.find(&picture.path.parent().unwrap_or_default())?;
        folder
            .filter(|folder| folder.readable_by(&ctx.caller))
            .map_or(Ok(Vec::new()), |folder| reader.children(&folder))
    })?;
    let is_picture = |file: &Resource| {
        FileType::of(&valise_extractors::media_type(&file.name, None))
            .any(|kind| kind.name == PICTURES)
    };
    files.retain(|file| {
        file.id == picture.id
            || (!file.is_folder()
                && !file.scratch
                && file.readable_by(&ctx.caller)
                && is_picture(file))
    });
    files.sort_by_cached_key(|file| file.name.to_lowercase());
    let own = files.iter().position(|file| file.id == picture.id);
    Ok([-1, 1].map(|step| {
        Some(
            layout
                .links
                .details(&files.get(own?.checked_add_signed(step)?)?.path, false),
        )
    }))
}

fn excerpt(ctx: &RequestContext, file: &Resource) -> Result<Option<(String, String)>> {
    let indexer = &ctx.state.indexer;
    let outcome = indexer.outcome(file)?;
    let located = outcome
        .as_ref()
        .and_then(|outcome| Some((file.content.as_ref()?, outcome.place?, &outcome.media_type)));
    let Some((content, place, media_type)) = located else {
        return Ok(None);
    };
    let (bytes, _) = indexer.preview(&content.blob, media_type, Preview::Excerpt(place))?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text
        .split_once('\n')
        .map(|(before, after)| (before.to_owned(), after.to_owned())))
}

fn metadata(facts: &Facts<'_>, layout: &Layout, iri: &NamedNode) -> Result<Vec<Row>> {
    let mut values = Vec::new();
    for fact in facts.matching([Some(iri.into()), None, None], MAX_FACTS)? {
        if !SHOWN_ELSEWHERE.contains(&fact.predicate.as_ref()) {
            values.extend(facts.value(&fact)?.map(|link| (fact.predicate, link)));
        }
    }
    let mut rows = facts.rows(values);
    for row in rows.iter_mut().filter(|row| row.values.len() > MAX_VALUES) {
        row.values.truncate(MAX_VALUES);
        row.values
            .push(Link::new("and more…", layout.links.about(iri.as_str())));
    }
    Ok(rows)
}

fn downloads(
    layout: &Layout,
    resource: &Resource,
    iri: &NamedNode,
    has_data: bool,
) -> Vec<(&'static str, Vec<Link>)> {
    let in_each = |syntaxes: &[(&str, &str, &str)], address: String| {
        let link = |(name, format, extension): &(&str, &str, &str)| {
            Link::new(*name, format!("{address}&format={format}"))
                .with_note(format!("{}.{extension}", resource.name))
        };
        syntaxes.iter().map(link).collect()
    };
    let data =
        layout.at("/sparql-graph-crud") + &Form::default().and("graph", iri.as_str()).query();
    let description = layout.links.path(&resource.path, resource.is_folder()) + META;
    let data = has_data.then(|| ("Data", in_each(SYNTAXES, data)));
    data.into_iter()
        .chain([(
            "Description",
            in_each(&SYNTAXES[..TRIPLE_SYNTAX_COUNT], description),
        )])
        .collect()
}

fn versions(snapshot: &QuerySnapshot<'_>, file: &Resource) -> Result<Vec<VersionRow>> {
    let ctx = snapshot.ctx;
    let read = || {
        ctx.state
            .drive
            .read(|reader| reader.history(&ctx.caller, &file.path))
    };
    let history = if file.is_folder() {
        Vec::new()
    } else {
        read()?
    };
    let versions = history
        .into_iter()
        .filter(|version| version.path == file.path && !version.is_deleted())
        .filter_map(|version| {
            Some(VersionRow {
                id: version.id,
                modified: Time::of(version.modified),
                size: version.content.map(|content| {
                    format!(
                        "{}{}",
                        if content.patches > 0 { "about " } else { "" },
                        card::size(content.size)
                    )
                })?,
                author: version.author.unwrap_or_default(),
            })
        });
    Ok(versions.collect())
}

impl Details<'_> {
    /// Returns the creator. As in the RDF description, anonymous visitors see the name only if it
    /// is the owner's.
    fn creator(&self) -> Option<&str> {
        let creator = self.resource.creator.as_deref();
        creator.filter(|_| self.layout.user.is_some() || creator == self.resource.path.owner())
    }
}
