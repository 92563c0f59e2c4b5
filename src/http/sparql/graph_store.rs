//! The Graph Store Protocol. Any graph can be read, and the writable graphs are the same as for an
//! update.

use http::{Method, StatusCode};
use oxrdf::{GraphName, NamedNode, Quad};
use oxrdfio::RdfFormat;
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{DriveError, DrivePath, NewBlob};
use valise_indexer::{ContextSearch, ReadExtent};
use valise_ingest::sink::{LoadSettings, SinkOptions, Syntax};
use valise_ingest::worker::{Task, TaskKind};
use valise_query::Dataset;
use valise_rdf::outcome::{Outcome, Status};
use valise_store::quads::Overlay;

use super::evaluate::dataset::GraphUse;
use super::evaluate::snapshot::{QuerySnapshot, write_wait_policy};
use super::protocol::Request;
use super::results::output::Output;
use super::update::Store;
use super::update::drafts::{Drafts, Naming, Target};
use super::update::transaction::{self, Footprint};
use super::{on_query_thread, results};
use crate::exchange::{
    EtagConditions, HttpError, JSON_LD, RDF_FORMATS, RequestBody, RequestContext, Result, Upload,
    multipart,
};

const QUAD_FORMATS: &[(&str, RdfFormat)] = &[
    ("application/trig", RdfFormat::TriG),
    ("application/n-quads", RdfFormat::NQuads),
];
/// The query parameters that a write accepts.
const PARAMETERS: &[&str] = &[
    "graph",
    "graph-uri",
    "default",
    "format",
    "output",
    "timeout",
];
/// The content types that clients send by default, which say nothing about the syntax.
const GENERIC_TYPES: &[&str] = &[
    "",
    "application/octet-stream",
    "application/x-www-form-urlencoded",
    "application/xml",
    "text/plain",
    "text/xml",
];

/// The graph that a request addresses.
enum GraphSelector {
    Graph(String),
    Default,
    /// The request names no graph, so each quad names its own.
    Dataset,
}

pub async fn handle(ctx: RequestContext, body: &mut RequestBody) -> Result {
    let selector = match ctx
        .parameter("graph")
        .or_else(|| ctx.parameter("graph-uri"))
    {
        Some(name) => GraphSelector::Graph(name),
        None if ctx.parameter("default").is_some() => GraphSelector::Default,
        None => GraphSelector::Dataset,
    };
    let documents = match ctx.head.method {
        Method::GET | Method::HEAD => {
            return on_query_thread(ctx, move |ctx, output| get(ctx, &selector, output)).await;
        }
        Method::DELETE => {
            ctx.require_writer()?;
            ctx.reject_unknown_parameters(PARAMETERS)?;
            Vec::new()
        }
        Method::PUT | Method::POST => {
            ctx.require_writer()?;
            ctx.reject_unknown_parameters(PARAMETERS)?;
            receive(&ctx, &selector, body).await?
        }
        _ => {
            let message = "a graph is read by GET, and written by PUT, POST or DELETE";
            return Err(HttpError::not_allowed(
                message,
                "GET, HEAD, PUT, POST, DELETE",
            ));
        }
    };
    on_query_thread(ctx, move |ctx, output| {
        write(ctx, &selector, &documents, output)
    })
    .await
}

/// Receives a body's RDF documents. A POST may have several, as the parts of a form.
async fn receive(
    ctx: &RequestContext,
    selector: &GraphSelector,
    body: &mut RequestBody,
) -> Result<Vec<(NewBlob, Syntax)>> {
    let (upload, media_type) = (Upload::of(ctx)?, ctx.media_type());
    if ctx.head.method != Method::POST || media_type != "multipart/form-data" {
        let syntax = syntax_of(&media_type, None, selector)?;
        return Ok(vec![(upload.receive(body, |_| {}).await?, syntax)]);
    }
    let form = upload.receive(body, |_| {}).await?;
    let document = |part: multipart::Part| {
        let syntax = syntax_of(&part.media_type, part.file_name.as_deref(), selector)?;
        Ok((part.content, syntax))
    };
    let parts = multipart::split(ctx, &form).await?;
    parts.into_iter().map(document).collect()
}

impl GraphSelector {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Graph(name) => Some(name),
            Self::Default | Self::Dataset => None,
        }
    }
}

fn get(ctx: &RequestContext, selector: &GraphSelector, output: &mut Output) -> Result<()> {
    let (request, name) = (Request::from_url(ctx)?, selector.name());
    let snapshot =
        QuerySnapshot::take(ctx, name, ReadExtent::everything_if(name.is_none()), output)?;
    let (graphs, tag) = look_up(&snapshot, name)?;
    let tag = tag.ok_or_else(no_such_graph)?;
    let conditions = EtagConditions::of(&ctx.head.headers)?;
    if conditions.passes_if_match(Some(&tag)) == Some(false) {
        return Err(DriveError::PreconditionFailed.into());
    }
    let is_unchanged = conditions.fails_if_none_match(Some(&tag));
    output.add_header("etag", tag);
    if is_unchanged {
        output.status = StatusCode::NOT_MODIFIED;
        return Ok(());
    }
    let offers = match selector {
        GraphSelector::Dataset => [QUAD_FORMATS, &[("application/ld+json", JSON_LD)]].concat(),
        _ => [RDF_FORMATS, QUAD_FORMATS].concat(),
    };
    let format = results::negotiate(&request, &offers, output)?;
    let with_names = matches!(selector, GraphSelector::Dataset)
        || QUAD_FORMATS.iter().any(|offer| offer.1 == format);
    output.within_limits(ctx, request.timeout, |output| {
        let overlay = Overlay::new(&snapshot.view.snapshot);
        let names = Vec::from_iter(name.map(str::to_owned));
        let (union, listing) = match with_names {
            true => (GraphUse::None, GraphUse::Listing),
            false => (GraphUse::Union, GraphUse::None),
        };
        let [union, listing] =
            [union, listing].map(|usage| snapshot.apply_trust(graphs.clone(), &names, usage));
        let dataset = Dataset::new(&overlay, union?, listing?);
        results::write_quads(
            Box::new(|visit| valise_query::for_each_quad(dataset, with_names, visit)),
            format,
            output,
        )
    })
}

fn write(
    ctx: &RequestContext,
    selector: &GraphSelector,
    documents: &[(NewBlob, Syntax)],
    output: &mut Output,
) -> Result<()> {
    let name = selector.name();
    let may_name_others = documents
        .iter()
        .any(|(_, syntax)| syntax.format().is_some_and(RdfFormat::supports_datasets));
    let conditions = EtagConditions::of(&ctx.head.headers)?;
    let timeout = Request::from_url(ctx)?.timeout;
    output.wait_policy = write_wait_policy(ctx, timeout);
    let has_target = !matches!(selector, GraphSelector::Dataset);
    if !has_target && !may_name_others {
        return Err(no_graph_named());
    }
    let footprint = Footprint {
        read: Vec::from_iter(name.filter(|_| !conditions.is_empty())),
        extent: ReadExtent::everything_if(name.is_none() && !conditions.is_empty()),
        written: Vec::from_iter(has_target.then_some(name)),
        has_unknown_targets: may_name_others,
        removes: ctx.head.method != Method::POST,
        needs_index: !conditions.is_empty(),
        default_graphs: &[],
    };
    let ((existed, file), committed) =
        transaction::run(ctx, &footprint, output, |drafts, output| {
            let target = has_target.then(|| drafts.target(name)).transpose()?;
            if !conditions.is_empty() {
                let tag = look_up(drafts.snapshot, name)?.1;
                if conditions.passes_if_match(tag.as_deref()) == Some(false)
                    || conditions.fails_if_none_match(tag.as_deref())
                {
                    return Err(DriveError::PreconditionFailed.into());
                }
            }
            let existed = match &target {
                Some(target) if ctx.head.method == Method::POST => drafts.exists(target)?,
                Some(target) => drafts.empty(target, documents.is_empty())?,
                None => true,
            };
            if documents.is_empty() {
                return if existed {
                    Ok((true, None))
                } else {
                    Err(no_such_graph())
                };
            }
            name.map(|name| drafts.create(name)).transpose()?;
            output.within_memory_limit(ctx, || {
                documents.iter().try_for_each(|(blob, syntax)| {
                    load_body(ctx, drafts, target.as_ref(), blob, *syntax)
                })
            })?;
            let named = target.filter(|target| target.naming != Naming::Default);
            Ok((
                existed,
                named
                    .map(|target| drafts.for_insertion(&target))
                    .transpose()?,
            ))
        })?;
    let own = (committed.written.iter())
        .find(|written| file.as_ref().is_some_and(|file| file.path == written.path));
    if let Some((file, content)) = own.and_then(|file| Some((file, file.content.as_ref()?))) {
        output.add_header("etag", content.etag());
        output.add_header("content-location", ctx.state.base.iri(file).into_string());
    }
    let (status, report) = committed.report(
        ctx,
        if existed {
            StatusCode::OK
        } else {
            StatusCode::CREATED
        },
    )?;
    output.set_text(status, &report);
    Ok(())
}

/// Loads the request's body. A named graph in it stays in the target if that is a file whose syntax
/// has named graphs. Otherwise it is written as if the request had named it.
fn load_body(
    ctx: &RequestContext,
    drafts: &mut Drafts<'_>,
    target: Option<&Target>,
    blob: &NewBlob,
    syntax: Syntax,
) -> Result<()> {
    drafts.begin_document();
    let state = &ctx.state;
    let own_name = target.map(|target| {
        target
            .part
            .clone()
            .unwrap_or_else(|| state.base.iri_of_path(&target.path, false))
    });
    let base = own_name
        .clone()
        .map_or_else(|| format!("{}/", state.base), NamedNode::into_string);
    let holder = target.filter(|target| target.part.is_none() && drafts.can_name_graphs(target));
    let mut emptied = FxHashSet::from_iter(target.cloned());
    let (workers, mut settings) = (state.indexer.workers(), LoadSettings::plain(syntax));
    if syntax == Syntax::JsonLd {
        // A first pass finds the contexts, since what a load has appended cannot be taken back.
        let user = ctx.caller.name().unwrap_or_default();
        let path = target.map_or(DrivePath::home_of(user)?, |target| target.path.clone());
        let options = state.drive.read(|reader| SinkOptions::of(&path, reader))?;
        let search = ContextSearch {
            pipeline: state.indexer.pipeline(),
            path: &path,
            blob: &blob.id,
            options: &options,
            uploaders: &valise_drive::Uploaders::of(&ctx.caller),
            may_fetch: true,
        };
        settings.contexts = Some(Vec::new());
        let check = |settings: &LoadSettings| {
            workers.run(
                &Task::new(blob.path(), &base, TaskKind::Check(settings.clone())),
                |_| Ok::<_, HttpError>(()),
            )
        };
        require_loaded(search.load(&mut settings, check)?.0)?;
    }
    let outcome = workers.run(
        &Task::new(blob.path(), &base, TaskKind::Load(settings)),
        |triples| {
            let mut batches = FxHashMap::<Target, Vec<Quad>>::default();
            for quad in triples.quads() {
                let other = match &quad.graph_name {
                    GraphName::NamedNode(name) if Some(name) != own_name.as_ref() => Some(name),
                    _ => None,
                };
                let to = match (other, holder, target) {
                    (Some(_), Some(to), _) | (None, _, Some(to)) => to.clone(),
                    (None, ..) if ctx.head.method == Method::PUT => return Err(no_graph_named()),
                    _ => drafts.target(other.map(NamedNode::as_str))?,
                };
                let graph_name = other
                    .filter(|_| holder.is_some())
                    .cloned()
                    .map_or(GraphName::DefaultGraph, GraphName::from);
                batches
                    .entry(to)
                    .or_default()
                    .push(Quad { graph_name, ..quad });
            }
            batches.into_iter().try_for_each(|(to, batch)| {
                if ctx.head.method == Method::PUT && emptied.insert(to.clone()) {
                    drafts.empty(&to, false)?;
                }
                drafts.append(&to, batch)
            })
        },
    )?;
    require_loaded(outcome)
}

fn require_loaded(outcome: Outcome) -> Result<()> {
    match outcome.status {
        Status::Failed | Status::Unsupported => {
            let cause = outcome
                .message
                .unwrap_or_else(|| "it holds no RDF".to_owned());
            Err(HttpError::bad_request(format!(
                "Nothing was changed: {cause}"
            )))
        }
        _ => Ok(()),
    }
}

fn syntax_of(
    media_type: &str,
    file_name: Option<&str>,
    selector: &GraphSelector,
) -> Result<Syntax> {
    let is_rdf = |syntax: &Syntax| syntax.format().is_some();
    if GENERIC_TYPES.contains(&media_type) {
        if let Some(syntax) = file_name.and_then(Syntax::of_name).filter(is_rdf) {
            return Ok(syntax);
        }
        let named = selector.name().and_then(Syntax::of_name);
        let has_named_graphs =
            |syntax: &Syntax| syntax.format().is_some_and(RdfFormat::supports_datasets);
        return Ok(match selector {
            GraphSelector::Dataset => Syntax::TriG,
            _ => named
                .filter(has_named_graphs)
                .unwrap_or(Syntax::XmlOrTurtle),
        });
    }
    Syntax::from_media_type(media_type).filter(is_rdf).ok_or_else(|| {
        let message = format!(
            "a graph must be sent as Turtle, N-Triples, RDF/XML, JSON-LD, TriG or N-Quads, not as {media_type}"
        );
        HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
    })
}

/// Returns a name's graphs, and their entity tag if the graph exists. If they all come from one
/// file, the tag is that file's.
fn look_up(
    snapshot: &QuerySnapshot<'_>,
    name: Option<&str>,
) -> Result<(RoaringBitmap, Option<String>)> {
    let (ctx, view) = (snapshot.ctx, &snapshot.view);
    let graphs = name.map_or_else(
        || Ok(view.readable.clone()),
        |name| snapshot.graphs(&snapshot.resolve(name)),
    )?;
    let counted = &graphs - &view.trust_filter.excluded;
    let target = name.and_then(|name| Target::of(Some(name), &[], ctx).ok());
    let is_external = target
        .as_ref()
        .is_some_and(|target| target.naming == Naming::External);
    let holder = counted
        .min()
        .filter(|_| is_external)
        .map(|graph| ctx.state.indexer.file_of(view, graph));
    let path = holder
        .transpose()?
        .flatten()
        .or(target.map(|target| target.path));
    let file = path.map(|path| ctx.state.drive.read(|reader| reader.find(&path)));
    if let Some(file) = file.transpose()?.flatten()
        && let Some(loaded) = ctx.state.indexer.loaded(view, &file)?
        && counted.is_subset(&loaded.family.graphs())
        && (!graphs.is_empty() || is_external)
    {
        return Ok((graphs, file.content.map(|content| content.etag())));
    }
    let exists = name.is_none() || !graphs.is_empty();
    let tag = exists.then(|| view.snapshot.digest(&graphs)).transpose()?;
    Ok((graphs, tag.map(|tag| format!("\"{}\"", hex::encode(tag)))))
}

fn no_such_graph() -> HttpError {
    HttpError::new(
        StatusCode::NOT_FOUND,
        "there is no such graph among those that you may read",
    )
}

/// A forgotten parameter must not replace the default graph.
fn no_graph_named() -> HttpError {
    HttpError::forbidden("name the graph to write, with ?graph=IRI or ?default")
}
