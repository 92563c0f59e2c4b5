//! Users and their homes.

use super::passwords::digest_hash;
use crate::catalog::Writer;
use crate::changes::log::ChangeKind;
use crate::path::{PUBLIC_FOLDER, SINK_FOLDER};
use crate::sql::params;
use crate::{
    AuditAction, Bounds, Caller, Drive, DriveError, DrivePath, Grant, Password, Permissions,
    Position, Reader, Resource, Result, SPACES, SharingChange,
};

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct User {
    pub name: String,
    pub admin: bool,
    pub password_hash: String,
    pub digest_hash: Option<String>,
    pub groups: Vec<String>,
    /// The spaces that the user manages, each like `spaces/lab`.
    pub spaces: Vec<String>,
    pub is_suspended: bool,
    /// The log position at which the user last joined or left a group.
    pub groups_changed_at: Position,
    pub credential: Credential,
    pub bounds: Bounds,
}

/// How a user authenticated. Tokens and sessions are identified by their hash.
#[derive(Clone, Debug, Default)]
pub enum Credential {
    #[default]
    Password,
    Token {
        hash: String,
        label: String,
        used: Option<i64>,
        expires: Option<i64>,
    },
    Session(String),
    /// The server acts on the user's behalf, as in a crawl. A password change does not affect it.
    Account,
    /// A command run by someone who can open the catalog, and so needs no account.
    CommandLine,
}

impl User {
    pub fn is_in(&self, group: &str) -> bool {
        self.groups
            .iter()
            .chain(&self.spaces)
            .any(|own| own == group)
    }

    /// Returns whether the user is this owner, or manages it if it is a space.
    pub fn stands_for(&self, owner: &str) -> bool {
        self.name == owner || self.spaces.iter().any(|space| space == owner)
    }

    /// Returns `false` for a user who signs in only through an OpenID provider.
    pub fn has_password(&self) -> bool {
        self.password_hash != Password::none().hash
    }

    fn with_account_credential(self) -> Self {
        Self {
            credential: Credential::Account,
            ..self
        }
    }
}

impl Drive {
    /// Adds a user, with a private home that holds `rdf_sink/` and `Public/`.
    pub fn add_user(&self, name: &str, admin: bool, password: &Password) -> Result<()> {
        self.write(|writer| writer.add_user(name, admin, password))
    }

    /// Stops or resumes all use of an account: its password, sessions, tokens, links and crawls. What
    /// it shares with others stays shared.
    pub fn set_suspended(&self, name: &str, is_suspended: bool) -> Result<()> {
        self.write(|writer| {
            writer.require_user(name)?;
            writer.execute(
                "UPDATE users SET suspended = ?2 WHERE name = ?1",
                params![name, is_suspended],
            )?;
            if is_suspended {
                writer.execute("DELETE FROM sessions WHERE holder = ?1", [name])?;
                writer.execute("DELETE FROM locks WHERE holder = ?1", [name])?;
            }
            Ok(())
        })
    }

    pub fn set_password(&self, name: &str, password: &Password) -> Result<()> {
        self.write(|writer| {
            writer.require_user(name)?;
            writer.store_password(name, Some(password))
        })
    }

    /// Stores the Digest hash of a user whose password was set before Digest was enabled. The
    /// caller must have verified `password`.
    pub fn backfill_digest_hash(&self, user: &User, password: &str) -> Result<()> {
        let sql = "UPDATE users SET digest_hash = ?3 WHERE name = ?1 AND password_hash = ?2";
        let values = params![
            user.name,
            user.password_hash,
            digest_hash(&user.name, password)
        ];
        self.write(|writer| writer.execute(sql, values).map(drop))
    }

    /// Disables a user, revokes the grants in their home, and returns those grants. The home is
    /// kept, and the name stays reserved.
    pub fn remove_user(&self, name: &str) -> Result<Vec<Grant>> {
        self.write(|writer| {
            let user = writer.require_user(name)?;
            for group in user.groups.iter().chain(&user.spaces) {
                writer.leave_group(name, group)?;
            }
            writer.execute("DELETE FROM links WHERE creator = ?1", [name])?;
            writer.execute("DELETE FROM tokens WHERE holder = ?1", [name])?;
            writer.execute("DELETE FROM locks WHERE holder = ?1", [name])?;
            writer.store_password(name, None)?;
            writer.close_home(name)
        })
    }
}

impl Reader<'_> {
    pub fn user(&self, name: &str) -> Result<Option<User>> {
        self.prefetch(|| self.read_user(name))?;
        self.read_user(name)
    }

    fn read_user(&self, name: &str) -> Result<Option<User>> {
        let memberships: Vec<String> = self.all(
            "SELECT user_group FROM memberships WHERE member = ?1 AND ended IS NULL
             ORDER BY user_group",
            [name],
            |row| row.get(0),
        )?;
        let (spaces, groups) = memberships
            .into_iter()
            .partition(|group| group.starts_with(SPACES));
        let sql = "SELECT admin, password_hash, digest_hash, regrouped, suspended FROM users
                   WHERE name = ?1 AND password_hash IS NOT NULL";
        self.one(sql, [name], |row| {
            Ok(User {
                name: name.to_owned(),
                admin: row.get(0)?,
                password_hash: row.get(1)?,
                digest_hash: row.get(2)?,
                groups,
                spaces,
                is_suspended: row.get(4)?,
                bounds: Bounds::default(),
                groups_changed_at: row.get(3)?,
                credential: Credential::Password,
            })
        })
    }

    /// Reloads a user. Returns `None` if their credential is no longer valid.
    pub fn revalidate(&self, user: &User) -> Result<Option<User>> {
        let current = match &user.credential {
            Credential::Password => Ok((self.user(&user.name)?)
                .filter(|current| current.password_hash == user.password_hash)),
            Credential::Account => Ok(self.user(&user.name)?.map(User::with_account_credential)),
            Credential::CommandLine => Ok(Some(user.clone())),
            Credential::Token { hash, .. } => self.user_by_token(hash),
            Credential::Session(hash) => self.user_by_session(hash),
        };
        Ok(current?.filter(|user| !user.is_suspended))
    }

    /// Returns a user for work that the server does on their behalf, or an error if there is none.
    pub fn require_user(&self, name: &str) -> Result<User> {
        self.user(name)?
            .map(User::with_account_credential)
            .ok_or_else(|| DriveError::Invalid(format!("there is no user {name:?}")))
    }

    pub fn users(&self) -> Result<Vec<User>> {
        let names: Vec<String> =
            self.all("SELECT name FROM users ORDER BY name", (), |row| row.get(0))?;
        names
            .iter()
            .filter_map(|name| self.user(name).transpose())
            .collect()
    }

    pub fn administrators(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM users WHERE admin AND password_hash IS NOT NULL";
        self.all(sql, (), |row| row.get(0))
    }

    /// Returns whether any user was ever added, including removed ones.
    pub fn has_ever_had_users(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM users", ())
    }

    pub fn check_new_user(&self, name: &str) -> Result<()> {
        check_name(name)?;
        let reason = if self.user(name)?.is_some() {
            format!("the user {name} already exists")
        } else if self.exists("SELECT 1 FROM users WHERE name = ?1", [name])? {
            format!("the name {name} belongs to a removed user, whose home is kept; choose another")
        } else if let Some(twin) = self.case_twin(name)? {
            format!("the name {name} differs from {twin} only in case; choose another")
        } else {
            return Ok(());
        };
        Err(DriveError::Invalid(reason))
    }

    /// Returns an owner whose name differs at most in case. People would confuse the two, and so would
    /// a mount on macOS or Windows.
    pub(super) fn case_twin(&self, name: &str) -> Result<Option<String>> {
        self.one(
            "SELECT name FROM users WHERE lower(name) = ?1",
            [name.to_lowercase()],
            |row| row.get(0),
        )
    }
}

impl Writer<'_> {
    pub(super) fn add_user(&self, name: &str, admin: bool, password: &Password) -> Result<()> {
        self.check_new_user(name)?;
        self.execute(
            "INSERT INTO users (name, admin) VALUES (?1, ?2)",
            params![name, admin],
        )?;
        self.store_password(name, Some(password))?;
        self.make_home(name).map(drop)
    }

    /// Revokes every grant and link in a home, and returns the grants.
    pub(super) fn close_home(&self, owner: &str) -> Result<Vec<Grant>> {
        let (home, operator) = (self.home(owner)?, Caller::operator(owner));
        let position = self.log(ChangeKind::Shared, &operator, &home)?;
        let change = SharingChange {
            private: Some(true),
            ..SharingChange::default()
        };
        self.audit(
            &operator,
            AuditAction::Revoked,
            &home,
            Some("its owner was removed"),
        )?;
        Ok(self.change_sharing(home, &change, position)?.withdrawn)
    }

    pub(crate) fn home(&self, owner: &str) -> Result<Resource> {
        let path = DrivePath::home_of(owner)?;
        self.find(&path)?.ok_or(DriveError::NotFound(path))
    }

    fn store_password(&self, name: &str, password: Option<&Password>) -> Result<()> {
        let digest_hash = password
            .filter(|_| self.policy.digest)
            .and_then(|password| password.digest_hash.as_ref());
        self.execute(
            "UPDATE users SET password_hash = ?2, digest_hash = ?3 WHERE name = ?1",
            params![name, password.map(|password| &password.hash), digest_hash],
        )?;
        self.execute("DELETE FROM sessions WHERE holder = ?1", [name])?;
        Ok(())
    }

    pub(super) fn make_home(&self, owner: &str) -> Result<Resource> {
        let path = DrivePath::home_of(owner)?;
        let homes = path.parent().unwrap_or_default();
        let homes = self.find(&homes)?.ok_or(DriveError::NoParent(homes))?;
        let creator = Some(owner).filter(|_| !path.is_in_space());
        let mut home = self.new_resource(homes.path.child(path.name())?, &homes, creator)?;
        home.set_permissions(Some(Permissions::private()), &homes);
        let position = self.log(ChangeKind::Written, &Caller::operator(owner), &home)?;
        self.store(&mut home, position)?;
        let public_folder = creator.map(|_| (PUBLIC_FOLDER, Some(Permissions::public())));
        for (name, permissions) in [(SINK_FOLDER, None)].into_iter().chain(public_folder) {
            let mut folder = self.new_resource(home.path.child(name)?, &home, creator)?;
            folder.set_permissions(permissions, &home);
            self.store(&mut folder, position)?;
        }
        Ok(home)
    }
}

/// Checks the name of a user, a group or a space. Names appear unescaped in paths, IRIs and
/// credentials.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let plain = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if plain && name.len() <= MAX_NAME_BYTES && name.starts_with(|c: char| c.is_alphanumeric()) {
        return Ok(());
    }
    Err(DriveError::Invalid(format!(
        "{name:?} cannot be a name: use up to {MAX_NAME_BYTES} ASCII letters, digits, dots, \
         hyphens and underscores, starting with a letter or a digit"
    )))
}
