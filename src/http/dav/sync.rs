//! The `sync-collection` REPORT (RFC 6578).

use http::StatusCode;
use valise_drive::{Counter, Position, Reader, Resource};
use valise_ingest::address;

use super::Target;
use super::propfind::{Hrefs, MAX_DESCENDANTS};
use super::requested_properties::PropertyRequest;
use super::xml::{self, Xml};
use crate::exchange::{HttpError, Result, blocking};

/// Returns a folder's sync token. It includes the folder's id, because another folder may later
/// have the same path.
pub fn token(folder: &Resource, reader: &Reader<'_>) -> valise_drive::Result<String> {
    Ok(format!(
        "{}{}",
        token_prefix(folder),
        reader.counter(Counter::Position)?
    ))
}

fn token_prefix(folder: &Resource) -> String {
    format!("urn:valise:sync:{}:", folder.id)
}

struct SyncRequest {
    prop_request: PropertyRequest,
    token: String,
    deep: bool,
    limit: u64,
}

pub fn report(target: &Target<'_>, body: &str) -> Result {
    target.readable()?;
    if xml::has_other_root(body, "sync-collection") {
        return Ok(Xml::failed_condition(
            StatusCode::FORBIDDEN,
            "supported-report",
        ));
    }
    let request = SyncRequest::parse(target, body)?;
    let href = target.href()?;
    blocking(|| {
        let mut rest = Xml::fragment();
        let listed = target.drive().read(|reader| {
            let folder = reader.readable(target.caller(), &target.location.path)?;
            let since = request
                .token
                .strip_prefix(&token_prefix(&folder))
                .and_then(|position| position.parse::<Position>().ok());
            if !folder.is_folder() || reader.query_of(&folder)?.is_some() {
                return Ok(Err((StatusCode::FORBIDDEN, "supported-report")));
            }
            let understood = since.is_some() || request.token.is_empty();
            let delta =
                understood.then(|| reader.delta(target.caller(), &folder, since, request.deep));
            let Some(delta) = delta.transpose()?.flatten() else {
                return Ok(Err((StatusCode::FORBIDDEN, "valid-sync-token")));
            };
            if (delta.present.len() + delta.gone.len()) as u64 > request.limit {
                return Ok(Err((
                    StatusCode::INSUFFICIENT_STORAGE,
                    "number-of-matches-within-limits",
                )));
            }
            let mut hrefs = Hrefs::beneath(&folder, href.clone());
            for gone in delta.gone.values() {
                let (above, name) = (
                    hrefs.of_folder(gone.folder, reader)?,
                    address::encode(&gone.name),
                );
                rest.dav("response", |xml| {
                    xml.dav_text(
                        "href",
                        &format!("{above}/{name}{}", if gone.was_folder { "/" } else { "" }),
                    );
                    xml.status(StatusCode::NOT_FOUND);
                });
            }
            rest.dav_text("sync-token", &token(&folder, reader)?);
            delta
                .present
                .into_iter()
                .map(|resource| hrefs.list(resource, reader))
                .collect::<valise_drive::Result<Vec<_>>>()
                .map(Ok)
        })?;
        match listed {
            Ok(listed) => request.prop_request.multistatus(target, listed, rest),
            Err((status, condition)) => Ok(Xml::failed_condition(status, condition)),
        }
    })
}

impl SyncRequest {
    fn parse(target: &Target<'_>, body: &str) -> Result<Self> {
        let document = xml::parse(body, "sync-collection")?;
        let part = |name| xml::child(document.root_element(), name);
        let text = |name| part(name).map(|element| xml::text_of(element).trim().to_owned());
        // Clients that follow a draft of the RFC send the level in the `Depth` header.
        let deep = match text("sync-level").as_deref().or(target.ctx.header("depth")) {
            Some("1") => false,
            Some("infinite" | "infinity") => true,
            _ => return Err(HttpError::bad_request("sync-level must be 1 or infinite")),
        };
        let limit = text("limit").map(|limit| limit.parse::<u64>()).transpose();
        let limit = limit.map_err(|_| HttpError::bad_request("nresults must be a whole number"))?;
        let ours = if deep { MAX_DESCENDANTS } else { u64::MAX };
        Ok(Self {
            prop_request: PropertyRequest::new(None, part("prop"))?,
            token: text("sync-token").unwrap_or_default(),
            deep,
            limit: limit.unwrap_or(ours).min(ours),
        })
    }
}
