//! `valise user` manages users.

use std::io::{self, Write};

use bytesize::ByteSize;
use clap::{Args, Subcommand};
use valise_drive::{DrivePath, Password};

use super::password::PasswordInput;
use super::place::{location, operator_for};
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
    /// Stop a user's password, sessions, tokens, links and crawls from working; their shares stay
    Suspend { name: String },
    /// End a suspension
    Resume { name: String },
    /// Move all of a user's files into a new folder of their name, in another home or a space
    HandOver {
        name: String,
        /// A user, or a folder such as /DAV/spaces/lab
        #[arg(long, value_name = "WHERE", value_parser = destination)]
        to: DrivePath,
    },
    /// Remove a user and revoke their shares; the home is kept, so the name cannot be reused
    Remove { name: String },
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
                        "{}{}{}",
                        user.name,
                        if user.admin { "\tadmin" } else { "" },
                        if user.is_suspended { "\tsuspended" } else { "" }
                    )?;
                }
            }
            Command::Passwd { name, password } => {
                drive.read(|reader| reader.require_user(&name))?;
                drive.set_password(&name, &Password::new(&name, &password.read()?)?)?;
                writeln!(out, "Changed the password of {name}")?;
                for token in drive
                    .read(|reader| reader.tokens())?
                    .iter()
                    .filter(|token| token.holder == name && !token.has_expired())
                {
                    writeln!(
                        out,
                        "The token {} still works; see `valise token revoke`",
                        token.label
                    )?;
                }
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
            Command::Suspend { name } => {
                drive.set_suspended(&name, true)?;
                writeln!(out, "Suspended {name}")?;
            }
            Command::Resume { name } => {
                drive.set_suspended(&name, false)?;
                writeln!(out, "{name} can sign in again")?;
            }
            Command::HandOver { name, to } => {
                let operator = operator_for(&to);
                let (folder, grants) = drive.hand_over(&operator, &name, &to)?;
                let summary = format!(
                    "Moved the files of {name} to {}/, readable by {}",
                    folder.path,
                    folder.describe_readers(&operator)
                );
                super::print_lines(
                    [summary].into_iter().chain(
                        grants
                            .iter()
                            .map(|grant| format!("not carried over: {grant}")),
                    ),
                )?;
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

fn destination(text: &str) -> Result<DrivePath, String> {
    match text.contains('/') {
        true => location(text).map(|location| location.path),
        false => DrivePath::home_of(text).map_err(|error| error.to_string()),
    }
}
