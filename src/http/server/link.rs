//! Admits the holder of a link, by its secret and its password if it has one.

use std::net::IpAddr;

use http::header::{AUTHORIZATION, SET_COOKIE};
use http::{Method, StatusCode};
use valise_drive::Caller;

use super::Server;
use super::auth::decode_basic;
use super::session::{cookie, read_cookie};
use crate::dav::{self, LINKS};
use crate::exchange::{
    Form, HttpError, RequestBody, RequestContext, Result, WithHeader, is_from_script,
};
use crate::web;

const COOKIE_NAME: &str = "valise-link";
const COOKIE_SECONDS: i64 = 24 * 3600;

pub async fn serve(
    server: &Server,
    mut ctx: RequestContext,
    client: IpAddr,
    body: &mut RequestBody,
) -> Result {
    let (authenticator, state) = (&server.listener.authenticator, &server.state);
    let secret = ctx.path()[LINKS.len()..]
        .split('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    let Some(opened) = state
        .drive
        .read(|reader| reader.open_link(&secret, client.to_canonical().to_string()))?
    else {
        authenticator.throttle.wait(client, LINKS).await?;
        authenticator.throttle.record(client, LINKS, false);
        return Err(HttpError::new(
            StatusCode::NOT_FOUND,
            "this link does not exist, or has ended",
        ));
    };
    if let Some(stored) = &opened.link.password_hash {
        // The catalog lacks the secret, so neither it nor the link alone gives this value.
        let proof = blake3::keyed_hash(
            &blake3::derive_key("valise: link cookie", stored.as_bytes()),
            secret.as_bytes(),
        );
        let has_proof = read_cookie(&ctx.head, COOKIE_NAME)
            .and_then(|text| blake3::Hash::from_hex(text).ok())
            == Some(proof);
        let is_form = ctx.head.method == Method::POST && ctx.parameter("unlock").is_some();
        if !has_proof || is_form {
            let given = match is_form {
                true => Some(Form::read(body).await?.get("password").to_owned()),
                false => ctx
                    .header(AUTHORIZATION)
                    .and_then(|header| decode_basic(header.split_once(' ')?.1))
                    .map(|(_, password)| password),
            };
            // No user's name has a slash.
            let (name, mut is_valid) = (format!("{LINKS}{}", opened.link.id), false);
            if let Some(password) = &given {
                authenticator.throttle.wait(client, &name).await?;
                is_valid = authenticator
                    .check_password(&name, Some(stored), password, client)
                    .await?;
            }
            let prefix = state.base.prefix();
            match (is_valid, is_form) {
                (true, true) => {
                    let set = cookie(
                        &state.base,
                        COOKIE_NAME,
                        &proof.to_hex(),
                        &format!("{LINKS}{secret}"),
                        COOKIE_SECONDS,
                    );
                    return Ok(
                        web::redirect(&format!("{prefix}{}", ctx.path())).with(SET_COOKIE, set)
                    );
                }
                (true, false) => {}
                _ if web::is_from_browser(&ctx.head) && !is_from_script(&ctx.head) => {
                    return web::ask_for_password(&ctx, is_form);
                }
                _ => {
                    return Err(HttpError::new(
                        StatusCode::UNAUTHORIZED,
                        "this link needs its password",
                    )
                    .with_hint("with curl, use -u :PASSWORD"));
                }
            }
        }
    }
    ctx.caller = Caller::Link(opened.clone());
    let served = match web::link_page(&ctx, &opened.link).await.transpose() {
        Some(page) => page,
        None => dav::through_link(&ctx, &opened.link, body).await,
    };
    served.map_err(|error| dav::without_paths(error, &opened.link))
}
