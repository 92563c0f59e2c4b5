//! `valise token` manages access tokens.

use std::time::Duration;

use clap::{Args, Subcommand};
use valise_drive::{Bounds, Location};
use valise_system::seconds::with_unit;

use super::place::location;
use super::settings::DataSettings;
use super::{print_lines, print_row, timestamp};

#[derive(Args)]
pub struct Tokens {
    #[command(flatten)]
    data: DataSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a new token, which can replace the user's password and is shown only once
    Add {
        user: String,
        /// What it is for, such as laptop
        label: String,
        /// Let it change nothing
        #[arg(long)]
        read_only: bool,
        /// Let it reach only this file or folder
        #[arg(long, value_name = "DAV_PATH", value_parser = location)]
        path: Option<Location>,
        /// How long it works, such as 30d
        #[arg(long, value_name = "PERIOD", value_parser = with_unit)]
        expires: Option<Duration>,
    },
    /// List the tokens: user, label, when each was made, its bounds, its expiry and its last use
    List,
    /// Revoke a token, with effect from the next request
    Revoke { user: String, label: String },
}

impl Tokens {
    pub fn run(self) -> anyhow::Result<()> {
        let drive = self.data.open_drive()?;
        match self.command {
            Command::Add {
                user,
                label,
                read_only,
                path,
                expires,
            } => {
                let bounds = Bounds {
                    read_only,
                    path: path.map(|location| location.path),
                };
                print_lines([drive.add_token(&user, &label, &bounds, expires)?])?;
            }
            Command::Revoke { user, label } => drive.revoke_token(&user, &label)?,
            Command::List => {
                for token in drive.read(|reader| reader.tokens())? {
                    let verb = if token.has_expired() {
                        "expired"
                    } else {
                        "expires"
                    };
                    let expiry = token.expires.map_or("no expiry".to_owned(), |time| {
                        format!("{verb} {}", timestamp(time))
                    });
                    let used = token.used.map_or("no recorded use".to_owned(), |time| {
                        format!("used {}", timestamp(time))
                    });
                    print_row(&[
                        &token.holder,
                        &token.label,
                        &timestamp(token.created),
                        &token.scope(),
                        &expiry,
                        &used,
                    ])?;
                }
            }
        }
        Ok(())
    }
}
