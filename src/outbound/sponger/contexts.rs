//! Fetches JSON-LD contexts for the indexer.

use http::header::CONTENT_TYPE;
use valise_extractors::encoding::{UTF_8, decode};
use valise_indexer::{FetchContext, MAX_CONTEXT_BYTES};
use valise_ingest::address;

use super::links;
use crate::fetch::{self, FetchRequest, FetchSettings, Fetcher, Result};

const ACCEPT: &str = "application/ld+json, application/json;q=0.9, */*;q=0.1";

pub fn context_fetcher(settings: &FetchSettings) -> FetchContext {
    let fetch_size = settings.fetch_size.min(MAX_CONTEXT_BYTES >> 20);
    let fetcher = Fetcher::new(FetchSettings {
        fetch_size,
        ..settings.clone()
    });
    Box::new(move |url| fetch_context(&fetcher, url).map_err(|error| error.message))
}

fn fetch_context(fetcher: &Fetcher, url: &str) -> Result<(String, String)> {
    let get = |url: &str| {
        fetcher
            .fetch(FetchRequest::get(fetch::web_url(url)?, ACCEPT))?
            .error_for_status()
    };
    let mut response = get(url)?;
    // A site may answer with a page that links to the context, as schema.org does.
    if !response
        .header(CONTENT_TYPE)
        .is_some_and(|served| served.contains("json"))
        && let Some(alternate) = links::to_rdf(&response).first()
    {
        response = get(alternate)?;
    }
    let (source, mut bytes) = (address::as_iri(&response.url), Vec::new());
    response.copy_to(&mut bytes)?;
    let text = decode(&bytes, UTF_8).text;
    // What is kept is not fetched again, so an error page must not be.
    let is_context = text.trim_start().starts_with('{')
        && text.trim_end().ends_with('}')
        && text.contains("\"@context\"");
    match is_context {
        true => Ok((source, text.into_owned())),
        false => Err(fetch::failure(url, "it is not a JSON-LD context")),
    }
}
