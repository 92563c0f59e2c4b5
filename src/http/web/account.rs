//! `/account`: a user's own password and tokens.

use askama::Template;
use valise_drive::{Credential, Password, Token, User};

use super::Form;
use super::card::{self, Time};
use super::frame::{Frame, redirect};
use crate::exchange::{ConcurrencyLimit, HttpError, RequestContext, Result, blocking};

/// Hashing a password takes 19 MB.
pub static HASHING: ConcurrencyLimit = ConcurrencyLimit::new(2, 1);

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    frame: &'a Frame,
    user: &'a User,
    used: String,
    quota: Option<String>,
    mount: String,
    tokens: Vec<Token>,
    /// Of a token that has just been made.
    secret: Option<String>,
}

/// Else a token that leaked could make others, and outlive its revoking.
pub fn in_person(call: &RequestContext) -> Result<&User> {
    match call.caller.user().ok_or_else(HttpError::sign_in)? {
        User {
            credential: Credential::Token(_),
            ..
        } => Err(HttpError::forbidden(
            "this page needs the password, not a token",
        )),
        user => Ok(user),
    }
}

pub async fn serve(call: &RequestContext, form: Option<Form>) -> Result {
    let (user, drive, frame) = (in_person(call)?, &call.site.drive, &Frame::of(call)?);
    let mut secret = None;
    if let Some(form) = form {
        let _turn = HASHING.take(call).await?;
        let label = form.get("label").trim();
        match form.get("action") {
            "add-token" => secret = Some(blocking(|| drive.add_token(&user.name, label))?),
            "revoke-token" => {
                blocking(|| drive.revoke_token(&user.name, label))?;
                return Ok(redirect(&frame.at("/account?done=saved")));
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
                return Ok(redirect(&frame.at("/sign-in?done=password")));
            }
            "password" => return Err(HttpError::forbidden("the present password is wrong")),
            other => return Err(HttpError::bad(format!("there is no action {other:?}"))),
        }
    }
    let (usage, mut tokens) =
        drive.read(|reader| Ok((reader.usage(&user.name)?, reader.tokens()?)))?;
    tokens.retain(|it| it.holder == user.name);
    frame.render(&Account {
        frame,
        user,
        used: card::size(usage.used),
        quota: usage.quota.map(card::size),
        mount: format!("{}/DAV/home/{}/", call.site.base, user.name),
        tokens,
        secret,
    })
}
