//! `/proxy/rdf`: what is at a URL, as RDF or as it is.

use std::io::Seek;

use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, StatusCode};
use valise_outbound::fetch::FetchRequest;
use valise_outbound::sponger::{self, Graph, SpongeRequest};

use crate::exchange::{
    self, Form, HttpError, RDF_FORMATS, Reply, RequestBody, RequestContext, Result, WithHeader,
};
use crate::{dav, sparql};

const RDF_XML: &str = "application/rdf+xml";

pub async fn handle(mut call: RequestContext, body: &mut RequestBody) -> Result {
    let form = match call.head.method {
        Method::GET | Method::HEAD => Form::in_url(&call),
        Method::POST => Form::in_url(&call).and_all(Form::read(body).await?),
        _ => {
            return Err(HttpError::not_allowed(
                "ask by GET or POST",
                "GET, HEAD, POST",
            ));
        }
    };
    let url = form.get("url").trim().to_owned();
    let is_forced = match form.get("force") {
        _ if url.is_empty() => {
            return Err(HttpError::bad(
                "give the parameter url, and force=rdf for RDF",
            ));
        }
        "" => false,
        "rdf" => true,
        other => return Err(HttpError::bad(format!("force is rdf, not {other:?}"))),
    };
    let (is_own, headers) = (call.is_own(&url), sponger::headers(form.all("header"))?);
    let document = url.split('#').next().unwrap_or_default().to_owned();
    if is_own {
        sparql::require_readable(&call, &document)?;
    } else {
        call.require_writer()?;
    }
    if is_own && !is_forced {
        let local = call
            .site
            .base
            .local_part(&document, call.host())
            .and_then(|it| it.parse().ok());
        call.head.uri = local.ok_or_else(|| HttpError::bad("the url must be percent-encoded"))?;
        call.head.method = Method::GET;
        return dav::handle(call, body).await;
    }
    let media_type = syntax(&call, form.get("output-format"))?;
    if !is_forced {
        return sparql::as_a_query(call, move |call| {
            let mut order = FetchRequest::get(call.site.sponger.locate(&document)?.1, "*/*");
            order.headers.extend(headers);
            pass_through(call, order)
        })
        .await;
    }
    sparql::construct(call, media_type, move |call, warnings| {
        if is_own {
            return Ok(vec![document]);
        }
        let (sponger, base) = (&call.site.sponger, &call.site.base);
        let graph = Graph::Whole(sponger.graph_name(&document)?);
        let wish = SpongeRequest {
            headers,
            ..SpongeRequest::new(&document, graph)
        };
        let sponged = sponger.sponge(&call.caller, &wish)?;
        warnings.extend(sponged.warnings);
        let files = sponged.files.iter();
        Ok(files.map(|file| base.iri(file).into_string()).collect())
    })
    .await
}

fn syntax(call: &RequestContext, format: &str) -> Result<String> {
    // An unescaped plus in a URL arrives as a space.
    let media_type = match format.to_ascii_lowercase().replace(' ', "+").as_str() {
        "" => {
            let offers = [&[(RDF_XML, RDF_FORMATS[0].1)], RDF_FORMATS].concat();
            let chosen = exchange::choose(call.header(http::header::ACCEPT), &offers);
            chosen.map_or(RDF_XML, |it| it.0)
        }
        "rdf+xml" | "rdf" | "xml" => RDF_XML,
        "n3" => "text/n3",
        "turtle" | "ttl" => "text/turtle",
        "ntriples" | "nt" => "application/n-triples",
        "jsonld" | "json-ld" => "application/ld+json",
        _ => {
            return Err(HttpError::bad(format!(
                "output-format is rdf+xml, n3, turtle, ttl, ntriples or jsonld, not {format:?}"
            )));
        }
    };
    Ok(media_type.to_owned())
}

/// It is fetched whole first, so that a broken transfer gets its status.
fn pass_through(call: &RequestContext, order: FetchRequest<'_>) -> Result<Reply> {
    let answer = call.site.sponger.fetcher.fetch(order)?;
    let answer = match answer.status {
        // These would read as our own request for a password.
        StatusCode::UNAUTHORIZED | StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            answer.successful()?
        }
        _ => answer,
    };
    let reply = exchange::empty(answer.status).with(
        CONTENT_TYPE,
        answer
            .header(CONTENT_TYPE)
            .unwrap_or("application/octet-stream"),
    );
    let mut file = tempfile::tempfile_in(call.site.drive.spool_folder())?;
    answer.copy_to(&mut file)?;
    let size = file.stream_position()?;
    Ok(reply
        .map(|_| exchange::from_file(file, 0..size))
        .with(CONTENT_LENGTH, size.to_string()))
}
