//! Users, their passwords and their homes.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use rusqlite::{Row, params};

use super::catalog::Writer;
use super::log::ChangeKind;
use super::{Caller, Drive, DriveError, DrivePath, Permissions, Reader, Result};

const MAX_NAME_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub admin: bool,
    pub password_hash: String,
}

pub fn hash_password(password: &str) -> Result<String> {
    if password.is_empty() {
        return Err(DriveError::Invalid("the password is empty".to_owned()));
    }
    let hash = Argon2::default().hash_password(password.as_bytes());
    Ok(hash
        .map_err(|error| DriveError::Invalid(error.to_string()))?
        .to_string())
}

/// 128 random bits, in hexadecimal.
pub fn random_secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// Slow on purpose.
pub fn password_matches(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash).is_ok_and(|hash| {
        Argon2::default()
            .verify_password(password.as_bytes(), &hash)
            .is_ok()
    })
}

impl Drive {
    /// Adds a user, with a private home that holds `rdf_sink/` and `Public/`.
    pub fn add_user(&self, user: &User) -> Result<()> {
        self.write(|writer| {
            writer.check_new_user(&user.name)?;
            writer.execute(
                "INSERT INTO users (name, password_hash, admin) VALUES (?1, ?2, ?3)",
                params![user.name, user.password_hash, user.admin],
            )?;
            writer.make_home(user)
        })
    }

    pub fn set_password(&self, name: &str, password_hash: &str) -> Result<()> {
        self.write(|writer| writer.set_password_hash(name, Some(password_hash)))
    }

    /// Ends the user's access. The home stays, and so does the name.
    pub fn remove_user(&self, name: &str) -> Result<()> {
        self.write(|writer| writer.set_password_hash(name, None))
    }
}

const SELECT_USERS: &str =
    "SELECT name, admin, password_hash FROM users WHERE password_hash IS NOT NULL";

fn user_from_row(row: &Row<'_>) -> rusqlite::Result<User> {
    Ok(User {
        name: row.get(0)?,
        admin: row.get(1)?,
        password_hash: row.get(2)?,
    })
}

impl Reader<'_> {
    pub fn user(&self, name: &str) -> Result<Option<User>> {
        self.one(
            &format!("{SELECT_USERS} AND name = ?1"),
            [name],
            user_from_row,
        )
    }

    pub fn known_user(&self, name: &str) -> Result<User> {
        self.user(name)?
            .ok_or_else(|| DriveError::Invalid(format!("there is no user {name:?}")))
    }

    pub fn users(&self) -> Result<Vec<User>> {
        self.all(&format!("{SELECT_USERS} ORDER BY name"), [], user_from_row)
    }

    /// Removed users count.
    pub fn ever_had_users(&self) -> Result<bool> {
        self.exists("SELECT 1 FROM users", [])
    }

    pub fn check_new_user(&self, name: &str) -> Result<()> {
        check_name(name)?;
        let fault = if self.user(name)?.is_some() {
            format!("the user {name} already exists")
        } else if self.exists("SELECT 1 FROM users WHERE name = ?1", [name])? {
            format!("the name {name} belongs to a removed user, whose home is kept; choose another")
        } else {
            return Ok(());
        };
        Err(DriveError::Invalid(fault))
    }
}

impl Writer<'_> {
    fn set_password_hash(&self, name: &str, hash: Option<&str>) -> Result<()> {
        self.known_user(name)?;
        self.execute(
            "UPDATE users SET password_hash = ?2 WHERE name = ?1",
            params![name, hash],
        )?;
        Ok(())
    }

    fn make_home(&self, user: &User) -> Result<()> {
        let homes = DrivePath::home_of(&user.name)?.parent().unwrap_or_default();
        let homes = self.find(&homes)?.ok_or(DriveError::NoParent(homes))?;
        let creator = Some(user.name.as_str());
        let mut home = self.new_resource(homes.path.child(&user.name)?, &homes, creator)?;
        home.set_permissions(Some(Permissions::PRIVATE), &homes);
        let position = self.log(
            ChangeKind::Written,
            &Caller::User(user.clone()),
            None,
            &home,
        )?;
        self.store(&mut home, position)?;
        for (name, permissions) in [("rdf_sink", None), ("Public", Some(Permissions::PUBLIC))] {
            let mut folder = self.new_resource(home.path.child(name)?, &home, creator)?;
            folder.set_permissions(permissions, &home);
            self.store(&mut folder, position)?;
        }
        Ok(())
    }
}

/// A name goes into paths, IRIs and Basic credentials as it is.
fn check_name(name: &str) -> Result<()> {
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
