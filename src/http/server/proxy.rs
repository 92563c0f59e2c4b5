//! `/proxy/rdf`, which returns the document at a URL, either unchanged or converted to RDF.

use std::io::Seek;

use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{Method, StatusCode};
use valise_outbound::fetch::FetchRequest;
use valise_outbound::sponger::{self, SpongeRequest, TargetGraph};

use crate::exchange::{
    self, Form, HttpError, HttpResponse, RDF_FORMATS, RequestBody, RequestContext, Result,
    WithHeader,
};
use crate::{dav, sparql};

const RDF_XML: &str = "application/rdf+xml";

pub async fn handle(mut ctx: RequestContext, body: &mut RequestBody) -> Result {
    let form = match ctx.head.method {
        Method::GET | Method::HEAD => Form::from_url(&ctx),
        Method::POST => Form::from_url(&ctx).and_all(Form::read(body).await?),
        _ => {
            return Err(HttpError::not_allowed("use GET or POST", "GET, HEAD, POST"));
        }
    };
    let url = form.get("url").trim().to_owned();
    let is_forced = match form.get("force") {
        _ if url.is_empty() => {
            return Err(HttpError::bad_request(
                "give the parameter url, and force=rdf for RDF",
            ));
        }
        "" => false,
        "rdf" => true,
        other => {
            return Err(HttpError::bad_request(format!(
                "force must be rdf, not {other:?}"
            )));
        }
    };
    let (is_local_iri, headers) = (
        ctx.is_local_iri(&url),
        sponger::headers(form.all("header"))?,
    );
    let document = url.split('#').next().unwrap_or_default().to_owned();
    if is_local_iri {
        sparql::require_readable(&ctx, &document)?;
    } else {
        ctx.require_writer()?;
    }
    if is_local_iri && !is_forced {
        let local = ctx
            .state
            .base
            .local_part(&document, ctx.host())
            .and_then(|local| local.parse().ok());
        ctx.head.uri =
            local.ok_or_else(|| HttpError::bad_request("the url must be percent-encoded"))?;
        ctx.head.method = Method::GET;
        return dav::handle(ctx, body).await;
    }
    let media_type = output_media_type(&ctx, form.get("output-format"))?;
    if !is_forced {
        return sparql::run_on_query_thread(ctx, move |ctx| {
            let mut request = FetchRequest::get(ctx.state.sponger.locate(&document)?.1, "*/*");
            request.headers.extend(headers);
            pass_through(ctx, request)
        })
        .await;
    }
    sparql::construct(ctx, media_type, move |ctx, warnings| {
        if is_local_iri {
            return Ok(vec![document]);
        }
        let (sponger, base) = (&ctx.state.sponger, &ctx.state.base);
        let graph = TargetGraph::Whole(sponger.graph_name(&document)?);
        let request = SpongeRequest {
            headers,
            ..SpongeRequest::new(&document, graph)
        };
        let sponged = sponger.sponge(&ctx.caller, &request)?;
        warnings.extend(sponged.warnings);
        let files = sponged.files.iter();
        Ok(files.map(|file| base.iri(file).into_string()).collect())
    })
    .await
}

fn output_media_type(ctx: &RequestContext, format: &str) -> Result<String> {
    // An unescaped plus in a URL arrives as a space.
    let media_type = match format.to_ascii_lowercase().replace(' ', "+").as_str() {
        "" => {
            let offers = [&[(RDF_XML, RDF_FORMATS[0].1)], RDF_FORMATS].concat();
            let chosen = exchange::choose(ctx.header(http::header::ACCEPT), &offers);
            chosen.map_or(RDF_XML, |offer| offer.0)
        }
        "rdf+xml" | "rdf" | "xml" => RDF_XML,
        "n3" => "text/n3",
        "turtle" | "ttl" => "text/turtle",
        "ntriples" | "nt" => "application/n-triples",
        "jsonld" | "json-ld" => "application/ld+json",
        _ => {
            return Err(HttpError::bad_request(format!(
                "output-format must be rdf+xml, n3, turtle, ttl, ntriples or jsonld, not {format:?}"
            )));
        }
    };
    Ok(media_type.to_owned())
}

/// Returns a remote document unchanged. It is fetched in full first, so that a failed transfer gets
/// an error status.
fn pass_through(ctx: &RequestContext, request: FetchRequest<'_>) -> Result<HttpResponse> {
    let fetched = ctx.state.sponger.fetcher.fetch(request)?;
    let fetched = match fetched.status {
        // Passed through, these would look like this server's own request for credentials.
        StatusCode::UNAUTHORIZED | StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            fetched.error_for_status()?
        }
        _ => fetched,
    };
    let response = exchange::empty(fetched.status).with(
        CONTENT_TYPE,
        fetched
            .header(CONTENT_TYPE)
            .unwrap_or("application/octet-stream"),
    );
    let mut file = tempfile::tempfile_in(ctx.state.drive.spool_folder())?;
    fetched.copy_to(&mut file)?;
    let size = file.stream_position()?;
    Ok(response
        .map(|_| exchange::from_file(file, 0..size))
        .with(CONTENT_LENGTH, size.to_string()))
}
