//! Browser sessions: signing in and out with a cookie.

use std::net::IpAddr;

use http::header::{COOKIE, SET_COOKIE};
use http::request::Parts;
use valise_drive::{DrivePath, User};
use valise_ingest::address::BaseUrl;

use super::Server;
use crate::exchange::{Form, RequestBody, RequestContext, Result, WithHeader, blocking};
use crate::web;

const COOKIE_NAME: &str = "valise-session";
const SESSION_SECONDS: i64 = 30 * 24 * 3600;

pub fn secret(head: &Parts) -> Option<&str> {
    read_cookie(head, COOKIE_NAME)
}

pub fn read_cookie<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    let lines = head
        .headers
        .get_all(COOKIE)
        .into_iter()
        .filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    let mut cookies = lines.flat_map(|line| line.split(';'));
    cookies.find_map(|cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

pub async fn begin(
    server: &Server,
    ctx: RequestContext,
    client: IpAddr,
    body: &mut RequestBody,
) -> Result {
    // Otherwise another site could sign its visitors in to an account that it controls.
    ctx.require_own_origin()?;
    let (form, state) = (Form::read(body).await?, &ctx.state);
    let (name, password) = (
        form.get("name").trim().to_owned(),
        form.get("password").to_owned(),
    );
    let Some(user) = server
        .listener
        .authenticator
        .by_password(&state.drive, name, password, client)
        .await?
    else {
        return web::sign_in_again(&ctx, &form);
    };
    open(
        &ctx,
        &super::auth::active(user)?,
        form.get("next"),
        SESSION_SECONDS,
    )
}

/// Begins a session, and sends the browser to the address `next`, or else to the user's home.
pub fn open(ctx: &RequestContext, user: &User, next: &str, seconds: i64) -> Result {
    let state = &ctx.state;
    let secret = blocking(|| state.drive.begin_session(user, seconds))?;
    let home = web::Links::of(&state.base).path(&DrivePath::home_of(&user.name)?, true);
    // Browsers treat `//host` and `/\host` as other sites, and ignore tabs and line breaks in URLs.
    let is_ours = |next: &&str| {
        next.starts_with('/')
            && !next.starts_with("//")
            && next
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    let next = Some(next).filter(is_ours).unwrap_or(&home);
    Ok(web::redirect(next).with(
        SET_COOKIE,
        cookie(&state.base, COOKIE_NAME, &secret, "/", seconds),
    ))
}

pub fn end(ctx: &RequestContext) -> Result {
    ctx.require_own_origin()?;
    if let Some(user) = ctx.caller.user() {
        blocking(|| ctx.state.drive.end_session(user))?;
    }
    let base = &ctx.state.base;
    Ok(web::redirect(&format!("{}/", base.prefix()))
        .with(SET_COOKIE, cookie(base, COOKIE_NAME, "", "/", 0)))
}

pub fn cookie(base: &BaseUrl, name: &str, value: &str, path: &str, seconds: i64) -> String {
    let secure = if base.as_str().starts_with("https:") {
        "; Secure"
    } else {
        ""
    };
    let prefix = base.prefix();
    format!(
        "{name}={value}; Path={prefix}{path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    )
}
