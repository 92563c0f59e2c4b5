//! `/sign-in/oidc`, which sends a browser to the OpenID provider and signs it in when it returns.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::StatusCode;
use http::header::SET_COOKIE;
use serde::{Deserialize, Serialize};
use valise_outbound::openid::Attempt;

use super::session::{self, cookie};
use crate::exchange::{
    ConcurrencyLimit, Form, HttpError, RequestContext, Result, WithHeader, blocking,
};
use crate::web;

pub const CALLBACK: &str = "/sign-in/oidc/callback";
const COOKIE_NAME: &str = "valise-oidc";
const ATTEMPT_SECONDS: i64 = 900;
/// The provider is asked again this often, so that it can end someone's access or change their groups.
const SESSION_SECONDS: i64 = 12 * 3600;
/// A cookie holds about 4 KB.
const MAX_NEXT_BYTES: usize = 2_000;

static PROVIDER_REQUESTS: ConcurrencyLimit = ConcurrencyLimit::new(8, 2);

/// What the browser keeps in a cookie while it is at the provider.
#[derive(Serialize, Deserialize)]
struct Pending {
    attempt: Attempt,
    next: String,
    /// The consent of the session whose user the identity is to be connected to.
    connect: Option<String>,
}

pub async fn begin(ctx: &RequestContext) -> Result {
    let (openid, base) = (&ctx.state.openid, &ctx.state.base);
    openid.provider().ok_or_else(|| {
        HttpError::new(StatusCode::NOT_FOUND, "this server has no OpenID provider")
    })?;
    let _permit = PROVIDER_REQUESTS.acquire(ctx).await?;
    let (url, attempt) = blocking(|| openid.begin(&format!("{base}{CALLBACK}")))?;
    let next = ctx
        .parameter("next")
        .filter(|next| next.len() <= MAX_NEXT_BYTES)
        .unwrap_or_default();
    let pending = serde_json::to_vec(&Pending {
        attempt,
        next,
        connect: ctx.parameter("connect"),
    })
    .map_err(HttpError::internal)?;
    Ok(web::redirect(&url).with(
        SET_COOKIE,
        cookie(
            base,
            COOKIE_NAME,
            &BASE64_URL_SAFE_NO_PAD.encode(pending),
            CALLBACK,
            ATTEMPT_SECONDS,
        ),
    ))
}

pub async fn finish(ctx: &RequestContext) -> Result {
    let (fields, state) = (Form::from_url(ctx), &ctx.state);
    let pending = session::read_cookie(&ctx.head, COOKIE_NAME)
        .and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
    let pending = pending.and_then(|json| serde_json::from_slice::<Pending>(&json).ok());
    // Some providers send no state with this answer. Its other words could come from anyone.
    if pending.is_some() && fields.get("error") == "access_denied" && !fields.has("state") {
        return Err(HttpError::forbidden(
            "the sign-in was refused at the provider",
        ));
    }
    let Some(Pending {
        attempt,
        next,
        connect,
    }) = pending.filter(|pending| pending.attempt.state == fields.get("state"))
    else {
        return Err(HttpError::bad_request(format!(
            "this sign-in is too old, or did not begin in this browser at {}; begin again there",
            state.base
        )));
    };
    if fields.has("error") {
        return Err(HttpError::forbidden(format!(
            "the provider refused the sign-in: {} {}",
            fields.get("error"),
            fields.get("error_description")
        )));
    }
    if connect.is_some() && connect != ctx.consent() {
        return Err(HttpError::forbidden(
            "an account is connected from its own account page",
        ));
    }
    let _permit = PROVIDER_REQUESTS.acquire(ctx).await?;
    let user = blocking(|| {
        let identity = state.openid.finish(
            &format!("{}{CALLBACK}", state.base),
            attempt,
            fields.get("code"),
        )?;
        Result::<_>::Ok(
            state
                .drive
                .sign_in_identity(&identity, connect.and(ctx.caller.name()))?,
        )
    })?;
    Ok(session::open(ctx, &user, &next, SESSION_SECONDS)?.with(
        SET_COOKIE,
        cookie(&state.base, COOKIE_NAME, "", CALLBACK, 0),
    ))
}
