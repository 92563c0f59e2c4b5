//! `/account`: a user's own password and tokens.

use askama::Template;
use valise_drive::{Credential, Password, Token, User};

use super::card;
use super::layout::{Layout, redirect};
use super::notice::PASSWORD_CHANGED;
use super::{Form, tokens};
use crate::exchange::{HttpError, PASSWORD_HASHING, RequestContext, Result, blocking};

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    layout: &'a Layout,
    user: &'a User,
    used: String,
    quota: Option<String>,
    mount: String,
    tokens: Vec<Token>,
    /// The OpenID provider's host, and the consent to connect an account there unless one is.
    provider: Option<(&'a str, Option<String>)>,
}

/// Returns the user, unless they signed in with a token. Otherwise a leaked token could create
/// others and outlive its revocation.
pub fn require_password_user(ctx: &RequestContext) -> Result<&User> {
    match ctx.caller.user().ok_or_else(HttpError::sign_in)? {
        User {
            credential: Credential::Token { .. },
            ..
        } => Err(HttpError::forbidden(
            "this page needs the password, not a token",
        )),
        user => Ok(user),
    }
}

pub async fn serve(ctx: &RequestContext, form: Option<Form>) -> Result {
    let (user, drive, layout) = (
        require_password_user(ctx)?,
        &ctx.state.drive,
        &Layout::of(ctx)?,
    );
    if let Some(form) = form {
        let _permit = PASSWORD_HASHING.acquire(ctx).await?;
        return blocking(|| {
            tokens::act(ctx, &user.name, &form, &layout.at("/account"))
                .unwrap_or_else(|| change_password(ctx, user, &form))
        });
    }
    let (usage, mut tokens, is_connected) = drive.read(|reader| {
        Ok((
            reader.usage(&user.name)?,
            reader.tokens()?,
            reader.has_identity(&user.name)?,
        ))
    })?;
    tokens.retain(|token| token.holder == user.name);
    layout.render(&Account {
        layout,
        user,
        used: card::size(usage.used),
        quota: usage.quota.map(card::size),
        mount: format!("{}/DAV/", ctx.state.base),
        tokens,
        provider: ctx
            .state
            .openid
            .provider()
            .map(|host| (host, ctx.consent().filter(|_| !is_connected))),
    })
}

fn change_password(ctx: &RequestContext, user: &User, form: &Form) -> Result {
    if form.get("action") != "password" {
        return Err(HttpError::bad_request(format!(
            "there is no action {:?}",
            form.get("action")
        )));
    }
    if !valise_drive::password_matches(form.get("old"), &user.password_hash) {
        return Err(HttpError::forbidden("the current password is wrong"));
    }
    ctx.state
        .drive
        .set_password(&user.name, &new_password(&user.name, form)?)?;
    Ok(redirect(&format!(
        "{}{PASSWORD_CHANGED}",
        ctx.state.base.prefix()
    )))
}

/// Returns the password in a form. The pages ask for it twice, and a program need not.
pub fn new_password(user: &str, form: &Form) -> Result<Password> {
    match form.has("again") && form.get("again") != form.get("password") {
        true => Err(HttpError::bad_request("the two new passwords differ")),
        false => Ok(Password::new(user, form.get("password"))?),
    }
}
