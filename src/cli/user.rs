//! `valise user` manages users.

use std::io::{self, Read, Write};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::{Args, Subcommand};
use valise_drive::Password;

use super::settings::DataSettings;

#[derive(Args)]
pub struct Users {
    #[command(flatten)]
    data: DataSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a user, with a private home
    Add {
        name: String,
        /// Let the user read and write everything
        #[arg(long)]
        admin: bool,
        #[command(flatten)]
        password: PasswordInput,
    },
    /// List the users
    List,
    /// Change a user's password
    Passwd {
        name: String,
        #[command(flatten)]
        password: PasswordInput,
    },
    /// Show a user's storage use, or set their quota
    Quota {
        name: String,
        /// Such as 500MB or 2GiB, or none
        size: Option<String>,
    },
    /// Remove a user and revoke their shares; the home is kept, so the name cannot be reused
    Remove { name: String },
}

#[derive(Args)]
struct PasswordInput {
    /// Read the password from standard input instead of asking for it
    #[arg(long)]
    password_stdin: bool,
}

impl Users {
    pub fn run(self) -> anyhow::Result<()> {
        let mut out = io::stdout();
        let drive = if matches!(self.command, Command::Add { .. }) && !self.data.has_drive()? {
            self.data.check_folder_owner()?;
            let drive = self.data.open_or_create_drive()?;
            writeln!(out, "Created a new drive in {}", self.data.place())?;
            drive
        } else {
            self.data.open_drive()?
        };
        match self.command {
            Command::Add {
                name,
                admin,
                password,
            } => {
                drive.read(|reader| reader.check_new_user(&name))?;
                drive.add_user(&name, admin, &Password::new(&name, &password.read()?)?)?;
                writeln!(out, "Added {name}, whose home is /DAV/home/{name}/")?;
            }
            Command::List => {
                for user in drive.read(|reader| reader.users())? {
                    writeln!(
                        out,
                        "{}{}",
                        user.name,
                        if user.admin { "\tadmin" } else { "" }
                    )?;
                }
            }
            Command::Passwd { name, password } => {
                drive.read(|reader| reader.require_user(&name))?;
                drive.set_password(&name, &Password::new(&name, &password.read()?)?)?;
                writeln!(out, "Changed the password of {name}")?;
            }
            Command::Quota { name, size } => {
                if let Some(size) = size {
                    drive.set_quota(&name, valise_drive::parse_quota(&size)?)?;
                }
                let usage =
                    drive.read(|reader| reader.require_user(&name).and(reader.usage(&name)))?;
                let quota = usage.quota.map_or("no quota".to_owned(), |bytes| {
                    format!("a quota of {}", ByteSize(bytes))
                });
                writeln!(out, "{name} uses {}, with {quota}", ByteSize(usage.used))?;
            }
            Command::Remove { name } => {
                let withdrawn = drive.remove_user(&name)?;
                writeln!(
                    out,
                    "Removed {name}; /DAV/home/{name}/ stays, for administrators alone"
                )?;
                for grant in withdrawn {
                    writeln!(
                        out,
                        "revoked: {}",
                        super::escape_controls(&grant.to_string())
                    )?;
                }
            }
        }
        Ok(())
    }
}

impl PasswordInput {
    fn read(&self) -> anyhow::Result<String> {
        if self.password_stdin {
            let mut text = String::new();
            io::stdin()
                .read_to_string(&mut text)
                .context("cannot read the password")?;
            let line = text
                .strip_suffix('\n')
                .map(|line| line.strip_suffix('\r').unwrap_or(line));
            return Ok(line.unwrap_or(&text).to_owned());
        }
        let ask = |prompt| {
            rpassword::prompt_password(prompt)
                .context("cannot ask for a password with no terminal; use --password-stdin")
        };
        let password = ask("Password: ")?;
        ensure!(
            password == ask("Repeat the password: ")?,
            "the two passwords differ"
        );
        Ok(password)
    }
}
