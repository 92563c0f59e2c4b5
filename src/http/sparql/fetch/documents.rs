//! Fetches the graphs that a request names, before it runs.

use std::collections::BTreeSet;

use spargebra::term::GraphName;
use spargebra::{GraphUpdateOperation as Operation, Update};
use valise_drive::DrivePath;
use valise_indexer::ReadExtent;
use valise_ingest::{address, sink};
use valise_outbound::sponger::{Graph, SpongeRequest, Sponged};
use valise_rdf::outcome::counted;

use super::options::{Fetching, Getting, MOST_DOCUMENTS};
use crate::exchange::{HttpError, RequestContext, Result};
use crate::sparql::evaluate::snapshot::QuerySnapshot;
use crate::sparql::results::output::Output;
use crate::sparql::update::drafts::Target;

/// A document to fetch.
pub struct Want {
    pub wish: SpongeRequest<'static>,
    /// If so, a failure ends the request. Else it is a warning.
    pub is_needed: bool,
}

pub fn fetch_graphs<'n>(
    call: &RequestContext,
    names: impl Iterator<Item = &'n str>,
    fetching: &Fetching,
    output: &mut Output,
) -> Result<()> {
    let (sponger, mut wants) = (&call.site.sponger, Vec::new());
    for name in BTreeSet::from_iter(names) {
        let own_options = fetching.options.get(name);
        let getting = own_options.unwrap_or(&fetching.getting);
        let iri = getting.uri.as_deref().unwrap_or(name);
        let is_singled_out = own_options.is_some() || getting.uri.is_some();
        let is_meant = getting.is_asked_for || fetching.grabbing.is_asked_for();
        if call.is_own(name) && own_options.is_some_and(|it| it.uri.is_some()) {
            return Err(reserved(name));
        } else if getting.uri.is_some() && call.is_own(iri) {
            return Err(HttpError::bad(format!(
                "get:uri is <{iri}>, which is on this server; name it in FROM"
            )));
        } else if !call.is_own(name) && (is_singled_out || is_meant && sponger.locate(iri).is_ok())
        {
            wants.push(Want {
                wish: getting.wish(iri, Graph::Whole(name.to_owned())),
                is_needed: getting.is_asked_for,
            });
        }
    }
    let sharing = |uri: &String| wants.iter().filter(|it| it.wish.iri == *uri).count();
    if (fetching.getting.uri.as_ref()).is_some_and(|uri| sharing(uri) != 1) {
        return Err(HttpError::bad(
            "DEFINE get:uri needs exactly one outside graph in FROM; for several, write \
             FROM <…> OPTION (get:uri <…>)",
        ));
    } else if wants.len() > MOST_DOCUMENTS {
        return Err(HttpError::bad(format!(
            "a query is limited to fetching {MOST_DOCUMENTS} graphs"
        )));
    }
    fetch(call, wants, output)
}

pub fn reserved(name: &str) -> HttpError {
    HttpError::forbidden(format!(
        "nothing can be fetched into <{name}>, as such names are the server's own"
    ))
}

pub fn fetch(call: &RequestContext, mut wants: Vec<Want>, output: &mut Output) -> Result<()> {
    let (sponger, caller) = (&call.site.sponger, &call.caller);
    let may_be_at_hand = |wish: &SpongeRequest<'_>| {
        !wish.replaces && wish.graph.name() == Some(&wish.iri) && !sponger.has_copy(caller, wish)
    };
    let names = wants
        .iter()
        .map(|it| &it.wish)
        .filter(|it| may_be_at_hand(it));
    let at_hand = given_by_files(call, &Vec::from_iter(names.map(|it| it.iri.as_str())))?;
    wants.retain(|it| !at_hand.contains(&it.wish.iri));
    if wants.is_empty() {
        return Ok(());
    }
    call.require_fetcher()?;
    sponger.fetcher.require_on()?;
    let outcomes =
        valise_system::parallel::map_concurrently(&wants, |it| sponger.sponge(caller, &it.wish));
    for (want, outcome) in wants.iter().zip(outcomes) {
        match outcome {
            Ok(sponged) => output.warnings.extend(sponged.warnings),
            Err(refusal) if want.is_needed => return Err(refusal.into()),
            Err(refusal) => output.warnings.push(refusal.message),
        }
    }
    Ok(())
}

/// The names that are not missing, since a trusted file has data under them. Another user's copy
/// does not count, as no one would refresh it.
fn given_by_files(call: &RequestContext, names: &[&str]) -> Result<BTreeSet<String>> {
    let mut given = BTreeSet::new();
    if names.is_empty() {
        return Ok(given);
    }
    let sight = QuerySnapshot::take_as_it_is(call, names.iter().copied(), ReadExtent::Named)?;
    let is_loaded = |file: &DrivePath| file.names_in_home().next() != Some(sink::SPONGED);
    for name in names {
        let graphs = (sight.view.strangers).trusted(sight.graphs(&sight.resolve(name))?);
        if !graphs.is_empty() && call.site.indexer.files_of(&graphs).iter().any(is_loaded) {
            given.insert((*name).to_owned());
        }
    }
    Ok(given)
}

/// Fetches what each `LOAD` names, and leaves in its place those that copy the fetched files.
/// Returns a line on each.
pub fn fetch_loads(
    call: &RequestContext,
    update: &mut Update,
    getting: &Getting,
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
        let is_own = call.is_own(source.as_str());
        // As in Virtuoso, it goes by default into a graph of its own name.
        let is_copied = match destination {
            GraphName::NamedNode(name) => name != source,
            GraphName::DefaultGraph => is_own,
        };
        if let (GraphName::NamedNode(name), true) = (destination, is_copied) {
            Target::of(Some(name.as_str()), call)?;
        }
        let files = match is_own {
            true => require_readable(call, source.as_str()).map(|()| vec![source.clone()]),
            false => load(call, source.as_str(), getting).map(|sponged| {
                let files = Vec::from_iter(sponged.files.iter().map(|it| call.site.base.iri(it)));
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
            Err(refusal) if *silent => output.warnings.push(refusal.message),
            Err(refusal) => return Err(refusal),
        }
    }
    Ok(lines)
}

fn load(call: &RequestContext, source: &str, getting: &Getting) -> Result<Sponged> {
    let mut wish = getting.wish(
        getting.uri.as_deref().unwrap_or(source),
        Graph::Whole(source.to_owned()),
    );
    wish.replaces |= !getting.is_asked_for;
    let sponged = call.site.sponger.sponge(&call.caller, &wish)?;
    match &sponged.error {
        Some(error) => Err(HttpError::new(http::StatusCode::BAD_GATEWAY, error)),
        None => Ok(sponged),
    }
}

/// For a name on this server, where to a query a missing file is only an empty graph.
pub fn require_readable(call: &RequestContext, name: &str) -> Result<()> {
    use address::GraphName::{Description, Given, Resource};
    match call.site.base.graph_name(name, call.host()) {
        Resource(path) | Description(path) => {
            let found = call.site.drive.read(|it| it.readable(&call.caller, &path));
            found
                .map(drop)
                .map_err(|it| HttpError::from(it).for_caller(&call.caller))
        }
        Given(_) => Err(HttpError::bad(format!(
            "<{name}> is on this server, and is no file or folder"
        ))),
    }
}
