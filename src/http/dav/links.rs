//! Making, listing and revoking the links on a file or folder.

use http::StatusCode;
use http::header::LOCATION;
use serde_json::json;
use valise_drive::{DriveError, DrivePath, Link, NewLink, Password};

use super::{LINKS, Target, dates};
use crate::exchange::{
    self, Form, HttpError, PASSWORD_HASHING, RequestBody, RequestContext, Result, WithHeader,
    blocking,
};

pub async fn add(target: &Target<'_>, body: &mut RequestBody) -> Result {
    let form = Form::read(body).await?;
    // A misspelt field would make a link that is more open than was meant.
    if let Some(name) = form
        .names()
        .find(|name| !["expires", "password", "upload-only"].contains(name))
    {
        return Err(HttpError::bad_request(format!(
            "a link has no field {name:?}, only expires, password and upload-only"
        )));
    }
    let (_, url) = add_link(target.ctx, &target.location.path, &form).await?;
    Ok(exchange::text(StatusCode::CREATED, &url).with(LOCATION, url))
}

/// Makes a link from a form's fields, and returns it with its URL.
pub async fn add_link(
    ctx: &RequestContext,
    path: &DrivePath,
    form: &Form,
) -> Result<(Link, String)> {
    let (lifetime, _permit) = (
        form.period("expires")?,
        PASSWORD_HASHING.acquire(ctx).await?,
    );
    let upload_only = form.has("upload-only") && form.get("upload-only") != "false";
    let (link, secret) = blocking(|| {
        let password = Some(form.get("password"))
            .filter(|text| !text.is_empty())
            .map(|text| Password::new("", text))
            .transpose()?;
        ctx.state.drive.add_link(
            &ctx.caller,
            path,
            &NewLink {
                lifetime,
                password,
                upload_only,
            },
        )
    })?;
    Ok((link, format!("{}{LINKS}{secret}/", ctx.state.base)))
}

pub fn list(target: &Target<'_>) -> Result {
    let time = |time: Option<i64>| time.map(|time| dates::timestamp(time).to_string());
    let links = links_within(target)?.into_iter().map(|link| {
        json!({
            "link": link.id,
            "url": target.ctx.state.base.iri_of_path(&link.path, link.is_folder).as_str(),
            "creator": link.creator,
            "created": time(Some(link.created)),
            "expires": time(link.expires),
            "used": time(link.used),
            "password": link.password_hash.is_some(),
            "upload_only": link.upload_only,
        })
    });
    Ok(exchange::json(&json!({ "links": Vec::from_iter(links) })))
}

pub fn revoke(target: &Target<'_>) -> Result {
    let id = Form::from_url(target.ctx).number("link")?;
    links_within(target)?
        .iter()
        .find(|link| link.id == id)
        .ok_or(DriveError::NoSuchRow("link", id))?;
    blocking(|| target.drive().revoke_link(target.caller(), id))?;
    Ok(exchange::empty(StatusCode::NO_CONTENT))
}

fn links_within(target: &Target<'_>) -> Result<Vec<Link>> {
    let path = &target.location.path;
    Ok(target.drive().read(|reader| {
        reader
            .managed(target.caller(), path)
            .and_then(|_| reader.links_within(path))
    })?)
}
