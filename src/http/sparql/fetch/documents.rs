//! Fetches the graphs that a request names, before it runs.

use std::collections::BTreeSet;

use spargebra::term::GraphName;
use spargebra::{GraphUpdateOperation as Operation, Update};
use valise_drive::DrivePath;
use valise_indexer::ReadExtent;
use valise_ingest::{address, sink};
use valise_outbound::sponger::{SpongeRequest, Sponged, TargetGraph};
use valise_rdf::outcome::counted;

use super::options::{FetchOptions, GetOptions, MAX_DOCUMENTS};
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use crate::sparql::results::output::Output;
use crate::sparql::update::drafts::Target;

/// A document to fetch.
pub struct PendingFetch {
    pub sponge_request: SpongeRequest<'static>,
    /// Whether a failure ends the request. Otherwise it becomes a warning.
    pub is_required: bool,
}

pub fn fetch_graphs<'n>(
    ctx: &RequestContext,
    names: impl Iterator<Item = &'n str>,
    fetch_options: &FetchOptions,
    output: &mut Output,
) -> Result<()> {
    let (sponger, mut fetches) = (&ctx.state.sponger, Vec::new());
    for name in BTreeSet::from_iter(names) {
        let own_options = fetch_options.options.get(name);
        let get_options = own_options.unwrap_or(&fetch_options.get_options);
        let iri = get_options.uri.as_deref().unwrap_or(name);
        let has_own_options = own_options.is_some() || get_options.uri.is_some();
        let is_covered = get_options.is_requested || fetch_options.grab_options.is_requested();
        if ctx.is_local_iri(name) && own_options.is_some_and(|options| options.uri.is_some()) {
            return Err(reserved(name));
        } else if get_options.uri.is_some() && ctx.is_local_iri(iri) {
            return Err(HttpError::bad_request(format!(
                "get:uri is <{iri}>, which is on this server; name it in FROM"
            )));
        } else if !ctx.is_local_iri(name)
            && (has_own_options || is_covered && sponger.locate(iri).is_ok())
        {
            fetches.push(PendingFetch {
                sponge_request: get_options
                    .sponge_request(iri, TargetGraph::Whole(name.to_owned())),
                is_required: get_options.is_requested,
            });
        }
    }
    let sharing = |uri: &String| {
        fetches
            .iter()
            .filter(|fetch| fetch.sponge_request.iri == *uri)
            .count()
    };
    if (fetch_options.get_options.uri.as_ref()).is_some_and(|uri| sharing(uri) != 1) {
        return Err(HttpError::bad_request(
            "DEFINE get:uri needs exactly one outside graph in FROM; for several, write \
             FROM <…> OPTION (get:uri <…>)",
        ));
    } else if fetches.len() > MAX_DOCUMENTS {
        return Err(HttpError::bad_request(format!(
            "a query is limited to fetching {MAX_DOCUMENTS} graphs"
        )));
    }
    fetch(ctx, fetches, output)
}

pub fn reserved(name: &str) -> HttpError {
    HttpError::forbidden(format!(
        "nothing can be fetched into <{name}>, as such names are the server's own"
    ))
}

pub fn fetch(
    ctx: &RequestContext,
    mut fetches: Vec<PendingFetch>,
    output: &mut Output,
) -> Result<()> {
    let (sponger, caller) = (&ctx.state.sponger, &ctx.caller);
    let may_be_local = |sponge_request: &SpongeRequest<'_>| {
        !sponge_request.replaces
            && sponge_request.graph.name() == Some(&sponge_request.iri)
            && !sponger.has_copy(caller, sponge_request)
    };
    let names = fetches
        .iter()
        .map(|fetch| &fetch.sponge_request)
        .filter(|sponge_request| may_be_local(sponge_request));
    let local = provided_by_files(
        ctx,
        &Vec::from_iter(names.map(|sponge_request| sponge_request.iri.as_str())),
    )?;
    fetches.retain(|fetch| !local.contains(&fetch.sponge_request.iri));
    if fetches.is_empty() {
        return Ok(());
    }
    ctx.require_fetch_consent()?;
    sponger.fetcher.ensure_enabled()?;
    let outcomes = valise_system::parallel::map_concurrently(&fetches, |fetch| {
        sponger.sponge(caller, &fetch.sponge_request)
    });
    for (fetch, outcome) in fetches.iter().zip(outcomes) {
        match outcome {
            Ok(sponged) => output.warnings.extend(sponged.warnings),
            Err(error) if fetch.is_required => return Err(error.into()),
            Err(error) => output.warnings.push(error.message),
        }
    }
    Ok(())
}

/// Returns the names that need no fetching, because a trusted file has data under them. Another
/// user's fetched copy does not count, because no one would refresh it.
fn provided_by_files(ctx: &RequestContext, names: &[&str]) -> Result<BTreeSet<String>> {
    let mut given = BTreeSet::new();
    if names.is_empty() {
        return Ok(given);
    }
    let snapshot = QuerySnapshot::take_allowing_lag(ctx, names.iter().copied(), ReadExtent::Named)?;
    let is_loaded = |file: &DrivePath| file.names_in_home().next() != Some(sink::SPONGED);
    for name in names {
        let graphs =
            (snapshot.view.trust_filter).trusted(snapshot.graphs(&snapshot.resolve(name))?);
        if !graphs.is_empty() && ctx.state.indexer.files_of(&graphs)?.iter().any(is_loaded) {
            given.insert((*name).to_owned());
        }
    }
    Ok(given)
}

/// Fetches the source of each `LOAD`, and replaces the operation with ones that copy the fetched
/// files. Returns a line of report for each fetch.
pub fn fetch_loads(
    ctx: &RequestContext,
    update: &mut Update,
    get_options: &GetOptions,
    output: &mut Output,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for operation in std::mem::take(&mut update.operations) {
        let Operation::Load {
            silent,
            source,
            destination,
        } = &operation
        else {
            update.operations.push(operation);
            continue;
        };
        let is_local_iri = ctx.is_local_iri(source.as_str());
        // As in Virtuoso, the default destination is a graph named after the source.
        let is_copied = match destination {
            GraphName::NamedNode(name) => name != source,
            GraphName::DefaultGraph => is_local_iri,
        };
        if let (GraphName::NamedNode(name), true) = (destination, is_copied) {
            Target::of(Some(name.as_str()), &[], ctx)?;
        }
        let files = match is_local_iri {
            true => require_readable(ctx, source.as_str()).map(|()| vec![source.clone()]),
            false => load(ctx, source.as_str(), get_options).map(|sponged| {
                let files =
                    Vec::from_iter(sponged.files.iter().map(|file| ctx.state.base.iri(file)));
                let count = counted(sponged.triples, "triple");
                lines.push(format!("Fetched {source} into {}, with {count}.", files[0]));
                output.warnings.extend(sponged.warnings);
                files
            }),
        };
        match files {
            Ok(files) if is_copied => {
                update
                    .operations
                    .extend(files.into_iter().map(|source| Operation::Load {
                        silent: false,
                        source,
                        destination: destination.clone(),
                    }))
            }
            Ok(_) => {}
            Err(error) if *silent => output.warnings.push(error.message),
            Err(error) => return Err(error),
        }
    }
    Ok(lines)
}

fn load(ctx: &RequestContext, source: &str, get_options: &GetOptions) -> Result<Sponged> {
    let mut sponge_request = get_options.sponge_request(
        get_options.uri.as_deref().unwrap_or(source),
        TargetGraph::Whole(source.to_owned()),
    );
    sponge_request.replaces |= !get_options.is_requested;
    let sponged = ctx.state.sponger.sponge(&ctx.caller, &sponge_request)?;
    match &sponged.error {
        Some(error) => Err(HttpError::new(http::StatusCode::BAD_GATEWAY, error)),
        None => Ok(sponged),
    }
}

/// Checks that a local IRI names a readable file or folder. A query would treat a missing file as
/// an empty graph.
pub fn require_readable(ctx: &RequestContext, name: &str) -> Result<()> {
    use address::GraphName::{Description, Given, Resource};
    match ctx.state.base.graph_name(name, ctx.host()) {
        Resource(path) | Description(path) => {
            let found = ctx
                .state
                .drive
                .read(|reader| reader.readable(&ctx.caller, &path));
            found
                .map(drop)
                .map_err(|error| HttpError::from(error).for_caller(&ctx.caller))
        }
        Given(_) => Err(HttpError::bad_request(format!(
            "<{name}> is on this server, but is not a file or folder"
        ))),
    }
}
