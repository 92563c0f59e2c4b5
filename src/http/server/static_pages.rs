//! Responses that are the same for every caller: the plain-text front page and the vocabulary.

use http::StatusCode;
use http::header::{ACCEPT, VARY};
use valise_rdf::vocab::{self, SCHEMAS};

use crate::exchange::{
    self, HttpError, HttpResponse, RDF_FORMATS, RequestContext, Result, WithHeader,
};

pub fn welcome(ctx: &RequestContext) -> HttpResponse {
    let (base, version) = (&ctx.state.base, env!("CARGO_PKG_VERSION"));
    let text = format!(
        "Valise {version}, a network drive that you can query.\n\n\
         Files, by WebDAV:  {base}/DAV/home/<user>/\n\
         Queries:           {base}/sparql\n\
         Vocabulary:        {base}/schemas/"
    );
    exchange::text(StatusCode::OK, &text)
}

/// Serves one schema file verbatim, or all of them as one graph.
pub fn schema(ctx: &RequestContext) -> Result {
    let name = ctx.path().trim_start_matches("/schemas").trim_matches('/');
    if !name.is_empty() {
        let found = SCHEMAS.iter().find(|(known, _)| *known == name);
        let missing = || {
            HttpError::new(
                StatusCode::NOT_FOUND,
                "no such schema; /schemas/ has them all",
            )
        };
        let (_, turtle) = found.ok_or_else(missing)?;
        return Ok(exchange::content(
            StatusCode::OK,
            "text/turtle; charset=utf-8",
            *turtle,
        ));
    }
    let (media_type, format) =
        exchange::choose(ctx.header(ACCEPT), RDF_FORMATS).unwrap_or(RDF_FORMATS[0]);
    let mut graph = vocab::serializer(format).for_writer(Vec::new());
    vocab::schemas().try_for_each(|quad| graph.serialize_quad(&quad))?;
    Ok(exchange::content(StatusCode::OK, media_type, graph.finish()?).with(VARY, "Accept"))
}
