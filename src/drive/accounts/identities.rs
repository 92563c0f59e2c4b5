//! Accounts at an OpenID provider, and the users that they sign in as.

use super::users::check_name;
use crate::catalog::Writer;
use crate::sql::params;
use crate::{Drive, DriveError, Password, Reader, Result, User, parse_comma_list};

/// What a provider has vouched for.
pub struct Identity {
    pub issuer: String,
    pub subject: String,
    /// The name for a new user.
    pub name: Option<String>,
    pub groups: Vec<String>,
}

impl Drive {
    /// Returns the identity's user with the groups that it claims. The first time, it is connected to
    /// `connect_to`, or else to a new user.
    pub fn sign_in_identity(&self, identity: &Identity, connect_to: Option<&str>) -> Result<User> {
        let Identity {
            issuer, subject, ..
        } = identity;
        self.write(|writer| {
            let sql = "SELECT holder, claimed FROM identities WHERE issuer = ?1 AND subject = ?2";
            let known = writer.one(sql, [issuer, subject], |row| Ok((row.get::<String>(0)?, row.get::<String>(1)?)))?;
            let (name, earlier) = match (known, connect_to) {
                (Some((holder, _)), Some(user)) if holder != user => {
                    return Err(DriveError::Forbidden(format!("that account at the provider already signs in as {holder}")));
                }
                (Some(known), _) => known,
                (None, Some(user)) => (user.to_owned(), String::new()),
                (None, None) => (writer.add_user_for(identity)?, String::new()),
            };
            let user = writer.user(&name)?.filter(|user| !user.is_suspended);
            let user = user.ok_or_else(|| DriveError::Forbidden(format!("the account {name} is suspended or removed")))?;
            let claimed = writer.apply_claim(&user, &parse_comma_list(&earlier), &identity.groups)?;
            writer.execute(
                "INSERT INTO identities VALUES (?1, ?2, ?3, ?4) ON CONFLICT (issuer, subject) DO UPDATE SET claimed = ?4",
                params![issuer, subject, name, claimed.join(",")],
            )?;
            writer.require_user(&name)
        })
    }
}

impl Reader<'_> {
    pub fn has_identity(&self, user: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM identities WHERE holder = ?1", [user])
    }
}

impl Writer<'_> {
    fn add_user_for(&self, identity: &Identity) -> Result<String> {
        let claim = identity.name.as_deref().ok_or_else(|| {
            DriveError::Forbidden("the provider gave no user name; an administrator can choose another claim with --oidc-name-claim".to_owned())
        })?;
        // Many providers give a mail address as the name.
        let name = claim.split('@').next().unwrap_or_default();
        if check_name(name).is_err() {
            return Err(DriveError::Forbidden(format!(
                "{name} cannot be a user's name here. Ask an administrator for an account, and connect it on your account page"
            )));
        }
        // People can often choose their name at a provider, so it must not open an existing account.
        if self.case_twin(name)?.is_some() {
            return Err(DriveError::Forbidden(format!(
                "the name {name} is taken here. If that account is yours, sign in with its password, and connect it on your account page"
            )));
        }
        self.add_user(name, false, &Password::none())?;
        Ok(name.to_owned())
    }

    /// Updates the memberships that come from the claim, and returns their groups. Those that an
    /// administrator made are left alone.
    fn apply_claim(
        &self,
        user: &User,
        earlier: &[String],
        claim: &[String],
    ) -> Result<Vec<String>> {
        let mut claimed = Vec::new();
        for group in claim {
            if check_name(group).is_err() {
                tracing::warn!(
                    group,
                    "a group from the OpenID provider is left out, as its name is not valid here"
                );
            } else if earlier.contains(group) || !user.is_in(group) {
                self.make_group(group)?;
                self.join_group(&user.name, group)?;
                claimed.push(group.clone());
            }
        }
        for group in earlier
            .iter()
            .filter(|group| !claimed.contains(group) && user.is_in(group))
        {
            self.leave_group(&user.name, group)?;
        }
        Ok(claimed)
    }
}
