//! The Graph Store Protocol. Any graph can be read, and those can be written that an update can.

use http::{Method, StatusCode};
use oxrdf::{GraphName, NamedNode, Quad};
use oxrdfio::RdfFormat;
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_drive::{DriveError, NewBlob};
use valise_indexer::ReadExtent;
use valise_ingest::sink::{Loading, Syntax};
use valise_ingest::worker::{Task, TaskKind};
use valise_rdf::outcome::Status;
use valise_rdf::terms::Triples;
use valise_store::quads::{Dataset, Overlay};

use super::evaluate::dataset::Use;
use super::evaluate::snapshot::{QuerySnapshot, patience_of_write};
use super::protocol::Request;
use super::results::output::Output;
use super::update::Store;
use super::update::drafts::{Drafts, Target};
use super::{on_own_thread, results};
use crate::exchange::{
    HttpError, JSON_LD, RDF_FORMATS, RequestBody, RequestContext, Result, TagConditions, Upload,
};

const QUAD_FORMATS: &[(&str, RdfFormat)] = &[
    ("application/trig", RdfFormat::TriG),
    ("application/n-quads", RdfFormat::NQuads),
];
/// Those that a write takes.
const PARAMETERS: &[&str] = &[
    "graph",
    "graph-uri",
    "default",
    "format",
    "output",
    "timeout",
];
/// What clients send when they are told no type.
const VAGUE_TYPES: &[&str] = &[
    "",
    "application/octet-stream",
    "application/x-www-form-urlencoded",
    "application/xml",
    "text/plain",
    "text/xml",
];

/// What a request is about.
enum Subject {
    Graph(String),
    Default,
    /// It names no graph, and its quads do.
    Dataset,
}

pub async fn handle(call: RequestContext, body: &mut RequestBody) -> Result {
    let subject = match call
        .parameter("graph")
        .or_else(|| call.parameter("graph-uri"))
    {
        Some(name) => Subject::Graph(name),
        None if call.parameter("default").is_some() => Subject::Default,
        None => Subject::Dataset,
    };
    let content = match call.head.method {
        Method::GET | Method::HEAD => {
            return on_own_thread(call, move |call, output| get(call, &subject, output)).await;
        }
        Method::DELETE => {
            call.require_writer()?;
            call.refuse_parameters_but(PARAMETERS)?;
            None
        }
        Method::PUT | Method::POST => {
            call.require_writer()?;
            call.refuse_parameters_but(PARAMETERS)?;
            let syntax = syntax_of(&call, &subject)?;
            Some((Upload::of(&call)?.receive(body, |_| {}).await?, syntax))
        }
        _ => {
            let message = "a graph is read by GET, and written by PUT, POST or DELETE";
            return Err(HttpError::not_allowed(
                message,
                "GET, HEAD, PUT, POST, DELETE",
            ));
        }
    };
    on_own_thread(call, move |call, output| {
        write(call, &subject, content, output)
    })
    .await
}

impl Subject {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Graph(name) => Some(name),
            Self::Default | Self::Dataset => None,
        }
    }
}

fn get(call: &RequestContext, subject: &Subject, output: &mut Output) -> Result<()> {
    let (request, name) = (Request::from_url(call)?, subject.name());
    let sight = QuerySnapshot::take(
        call,
        name,
        ReadExtent::everything_if(name.is_none()),
        output,
    )?;
    let (graphs, tag) = look_up(&sight, name)?;
    let tag = tag.ok_or_else(no_such_graph)?;
    let conditions = TagConditions::of(&call.head.headers)?;
    if conditions.is_wanted(Some(&tag)) == Some(false) {
        return Err(DriveError::PreconditionFailed.into());
    }
    let is_unchanged = conditions.is_unwanted(Some(&tag));
    output.add_header("etag", tag);
    if is_unchanged {
        output.status = StatusCode::NOT_MODIFIED;
        return Ok(());
    }
    let offers = match subject {
        Subject::Dataset => [QUAD_FORMATS, &[("application/ld+json", JSON_LD)]].concat(),
        _ => [RDF_FORMATS, QUAD_FORMATS].concat(),
    };
    let format = results::negotiate(&request, &offers, output)?;
    let with_names =
        matches!(subject, Subject::Dataset) || QUAD_FORMATS.iter().any(|it| it.1 == format);
    output.within_limits(call, request.timeout, |output| {
        let overlay = Overlay::new(&sight.view.snapshot);
        let names = Vec::from_iter(name.map(str::to_owned));
        let (union, listing) = match with_names {
            true => (Use::None, Use::Listing),
            false => (Use::Union, Use::None),
        };
        let [union, listing] =
            [union, listing].map(|usage| sight.screened(graphs.clone(), &names, usage));
        let dataset = Dataset::new(&overlay, union?, listing?, [], Vec::new());
        results::write_quads(
            dataset.contents(with_names)?.map(|it| Ok(it?)),
            format,
            output,
        )
    })
}

fn write(
    call: &RequestContext,
    subject: &Subject,
    content: Option<(NewBlob, Syntax)>,
    output: &mut Output,
) -> Result<()> {
    let name = subject.name();
    let may_name_others = content
        .as_ref()
        .is_some_and(|(_, syntax)| syntax.format().is_some_and(RdfFormat::supports_datasets));
    let conditions = TagConditions::of(&call.head.headers)?;
    let only_adds = call.head.method == Method::POST && conditions.is_empty();
    let awaited = name.map(|name| match only_adds {
        true => Target::file_behind(name, call),
        false => name.to_owned(),
    });
    output.patience = patience_of_write(call, Request::from_url(call)?.timeout);
    if may_name_others {
        QuerySnapshot::await_recent_writes(call)?;
    }
    let sight = QuerySnapshot::take(call, awaited.as_deref(), ReadExtent::Named, output)?;
    let mut drafts = Drafts::new(&sight);
    let target = match subject {
        Subject::Dataset if may_name_others => None,
        _ => Some(drafts.target(name)?),
    };
    let tag = look_up(&sight, name)?.1;
    if conditions.is_wanted(tag.as_deref()) == Some(false) || conditions.is_unwanted(tag.as_deref())
    {
        return Err(DriveError::PreconditionFailed.into());
    }
    let mut existed = true;
    if let Some(target) = &target {
        existed = match call.head.method {
            Method::POST => drafts.exists(target)?,
            _ => drafts.empty(target, content.is_none())?,
        };
    }
    match (content, name) {
        (None, _) if !existed => return Err(no_such_graph()),
        (None, _) => {}
        (Some((blob, syntax)), _) => {
            name.map(|name| drafts.create(name)).transpose()?;
            take_content(call, &mut drafts, target.as_ref(), &blob, syntax)?;
        }
    }
    let committed = drafts.commit()?;
    let own = (committed.written.iter())
        .find(|it| target.as_ref().is_some_and(|target| target.path == it.path));
    if let Some((file, content)) = own.and_then(|it| Some((it, it.content.as_ref()?))) {
        output.add_header("etag", content.etag());
        output.add_header("content-location", call.site.base.iri(file).into_string());
    }
    let status = if existed {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    };
    output.say(committed.status(status), &committed.report);
    Ok(())
}

/// A named graph in the body stays in the target if that is a file which can hold it. Otherwise it
/// is written as if the request had named it.
fn take_content(
    call: &RequestContext,
    drafts: &mut Drafts<'_>,
    target: Option<&Target>,
    blob: &NewBlob,
    syntax: Syntax,
) -> Result<()> {
    let site = &call.site;
    let own_name = target.map(|it| {
        it.part
            .clone()
            .unwrap_or_else(|| site.base.iri_of_path(&it.path, false))
    });
    let base = own_name
        .clone()
        .map_or_else(|| format!("{}/", site.base), NamedNode::into_string);
    let holder = target.filter(|it| it.part.is_none() && drafts.can_name_graphs(it));
    let mut emptied = FxHashSet::from_iter(target.cloned());
    let task = Task::new(blob.path(), &base, TaskKind::Load(Loading::plain(syntax)));
    let outcome = site.indexer.workers().run(&task, |triples| {
        let mut shares = FxHashMap::<Target, Triples>::default();
        for quad in triples.quads() {
            let other = match &quad.graph_name {
                GraphName::NamedNode(name) if Some(name) != own_name.as_ref() => Some(name),
                _ => None,
            };
            let to = match (other, holder, target) {
                (Some(_), Some(to), _) | (None, _, Some(to)) => to.clone(),
                _ => drafts.target(other.map(NamedNode::as_str))?,
            };
            let name = other.filter(|_| holder.is_some()).or(to.part.as_ref());
            let graph_name = name
                .cloned()
                .map_or(GraphName::DefaultGraph, GraphName::from);
            shares
                .entry(to)
                .or_default()
                .push_quad(Quad { graph_name, ..quad }.as_ref());
        }
        shares.iter().try_for_each(|(to, share)| {
            if call.head.method == Method::PUT && emptied.insert(to.clone()) {
                drafts.empty(to, false)?;
            }
            drafts.append(to, share)
        })
    })?;
    match outcome.status {
        Status::Failed | Status::Unsupported => {
            let cause = outcome
                .message
                .unwrap_or_else(|| "it holds no RDF".to_owned());
            Err(HttpError::bad(format!("Nothing was changed: {cause}")))
        }
        _ => Ok(()),
    }
}

fn syntax_of(call: &RequestContext, subject: &Subject) -> Result<Syntax> {
    let (media_type, is_rdf) = (call.media_type(), |it: &Syntax| it.format().is_some());
    if VAGUE_TYPES.contains(&media_type.as_str()) {
        let named = subject.name().and_then(Syntax::of_name);
        let telling = |it: &Syntax| it.format().is_some_and(RdfFormat::supports_datasets);
        return Ok(match subject {
            Subject::Dataset => Syntax::TriG,
            _ => named.filter(telling).unwrap_or(Syntax::XmlOrTurtle),
        });
    }
    Syntax::from_media_type(&media_type).filter(is_rdf).ok_or_else(|| {
        let message = format!(
            "a graph is sent as Turtle, N-Triples, RDF/XML, JSON-LD, TriG or N-Quads, not as {media_type}"
        );
        HttpError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
    })
}

/// The graphs of a name, and their entity tag if the graph exists. Where they all come from the
/// file that a write would change, it is that file's tag.
fn look_up(
    sight: &QuerySnapshot<'_>,
    name: Option<&str>,
) -> Result<(RoaringBitmap, Option<String>)> {
    let (call, view) = (sight.call, &sight.view);
    let graphs = name.map_or_else(
        || Ok(view.readable.clone()),
        |it| sight.graphs(&sight.resolve(it)),
    )?;
    let counted = &graphs - &view.strangers.left_out;
    let target = Target::of(name, call).ok();
    let file = target
        .as_ref()
        .map(|it| call.site.drive.read(|reader| reader.find(&it.path)));
    if let Some(file) = file.transpose()?.flatten()
        && let Some(loaded) = call.site.indexer.loaded(view, &file)?
        && counted.is_subset(&loaded.family.graphs())
        && (!graphs.is_empty() || target.is_some_and(|it| it.is_outside))
    {
        return Ok((graphs, file.content.map(|it| it.etag())));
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
