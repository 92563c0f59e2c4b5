//! `/account`: a user's own password and tokens.

use askama::Template;
use valise_drive::{Credential, Password, Token, User};

use super::Form;
use super::card::{self, Time};
use super::layout::{Layout, redirect};
use crate::exchange::{ConcurrencyLimit, HttpError, RequestContext, Result, blocking};

/// Limits concurrent password hashing, which uses 19 MB each time.
pub static PASSWORD_HASHING: ConcurrencyLimit = ConcurrencyLimit::new(2, 1);

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    layout: &'a Layout,
    user: &'a User,
    used: String,
    quota: Option<String>,
    mount: String,
    tokens: Vec<Token>,
    /// The secret of a token that was just created.
    secret: Option<String>,
}

/// Returns the user, unless they signed in with a token. Otherwise a leaked token could create
/// others and outlive its revocation.
pub fn require_password_user(ctx: &RequestContext) -> Result<&User> {
    match ctx.caller.user().ok_or_else(HttpError::sign_in)? {
        User {
            credential: Credential::Token(_),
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
    let mut secret = None;
    if let Some(form) = form {
        let _permit = PASSWORD_HASHING.acquire(ctx).await?;
        let label = form.get("label").trim();
        match form.get("action") {
            "add-token" => secret = Some(blocking(|| drive.add_token(&user.name, label))?),
            "revoke-token" => {
                blocking(|| drive.revoke_token(&user.name, label))?;
                return Ok(redirect(&layout.at("/account?done=saved")));
            }
            "password"
                if blocking(|| {
                    valise_drive::password_matches(form.get("old"), &user.password_hash)
                }) =>
            {
                blocking(|| {
                    drive.set_password(
                        &user.name,
                        &Password::new(&user.name, form.get("password"))?,
                    )
                })?;
                return Ok(redirect(&layout.at("/sign-in?done=password")));
            }
            "password" => return Err(HttpError::forbidden("the current password is wrong")),
            other => {
                return Err(HttpError::bad_request(format!(
                    "there is no action {other:?}"
                )));
            }
        }
    }
    let (usage, mut tokens) =
        drive.read(|reader| Ok((reader.usage(&user.name)?, reader.tokens()?)))?;
    tokens.retain(|token| token.holder == user.name);
    layout.render(&Account {
        layout,
        user,
        used: card::size(usage.used),
        quota: usage.quota.map(card::size),
        mount: format!("{}/DAV/home/{}/", ctx.state.base, user.name),
        tokens,
        secret,
    })
}
