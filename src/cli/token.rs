//! `valise token` manages access tokens.

use std::io::{self, Write};

use clap::{Args, Subcommand};
use jiff::Timestamp;

use super::settings::DataSettings;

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
    },
    /// List the tokens: user, label and when each was made
    List,
    /// Revoke a token, with effect from the next request
    Revoke { user: String, label: String },
}

impl Tokens {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, mut out) = (self.data.open_drive()?, io::stdout());
        match self.command {
            Command::Add { user, label } => writeln!(out, "{}", drive.add_token(&user, &label)?)?,
            Command::Revoke { user, label } => drive.revoke_token(&user, &label)?,
            Command::List => {
                for token in drive.read(|reader| reader.tokens())? {
                    writeln!(
                        out,
                        "{}\t{}\t{}",
                        token.holder,
                        token.label,
                        Timestamp::from_second(token.created)?
                    )?;
                }
            }
        }
        Ok(())
    }
}
