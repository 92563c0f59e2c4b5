//! `valise link` manages links.

use std::time::Duration;

use clap::{Args, Subcommand};
use valise_drive::{Caller, Location, NewLink, Password};
use valise_http::dav::LINKS;
use valise_system::seconds::with_unit;

use super::password::PasswordInput;
use super::place::{location, operator_for};
use super::settings::DataSettings;
use super::{print_lines, print_row, timestamp};

#[derive(Args)]
pub struct Links {
    #[command(flatten)]
    data: DataSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the path of a new link, which is shown only once
    Add {
        #[arg(value_name = "DAV_PATH", value_parser = location)]
        location: Location,
        /// How long it works, such as 7d
        #[arg(long, value_name = "PERIOD", value_parser = with_unit)]
        expires: Option<Duration>,
        /// Give it a password, read from standard input
        #[arg(long)]
        password_stdin: bool,
        /// Let visitors add files to the folder, and neither see nor replace any
        #[arg(long)]
        upload_only: bool,
    },
    /// List the links at and beneath a path
    List {
        #[arg(value_name = "DAV_PATH", value_parser = location, default_value = "/DAV/")]
        location: Location,
    },
    /// Revoke a link, with effect from the next request
    Revoke {
        /// Its number in the list, or the link itself
        link: String,
    },
}

impl Links {
    pub fn run(self) -> anyhow::Result<()> {
        let drive = self.data.open_drive()?;
        match self.command {
            Command::Add {
                location,
                expires,
                password_stdin,
                upload_only,
            } => {
                let password = password_stdin.then(|| {
                    anyhow::Ok(Password::new(
                        "",
                        &PasswordInput { password_stdin }.read()?,
                    )?)
                });
                let new = NewLink {
                    lifetime: expires,
                    password: password.transpose()?,
                    upload_only,
                };
                let operator = &operator_for(&location.path);
                let (link, secret) = drive.add_link(operator, &location.path, &new)?;
                if upload_only {
                    eprintln!(
                        "{}",
                        drive.read(|reader| reader.describe_receivers(operator, &link))?
                    );
                }
                print_lines([format!("{LINKS}{secret}/")])?;
            }
            Command::List { location } => {
                print_row(&[
                    "link", "gives", "password", "creator", "expires", "used", "path",
                ])?;
                for link in drive.read(|reader| reader.links_within(&location.path))? {
                    let [expires, used] = [link.expires, link.used]
                        .map(|time| time.map_or("never".to_owned(), timestamp));
                    let gives = if link.upload_only { "upload" } else { "read" };
                    let password = if link.password_hash.is_some() {
                        "yes"
                    } else {
                        "no"
                    };
                    print_row(&[
                        &link.id.to_string(),
                        gives,
                        password,
                        &link.creator,
                        &expires,
                        &used,
                        link.path.as_str(),
                    ])?;
                }
            }
            Command::Revoke { link } => {
                let secret = link
                    .split_once(LINKS)
                    .map_or(&*link, |(_, rest)| rest)
                    .split('/')
                    .next()
                    .unwrap_or_default();
                let id = link.parse().ok().or(drive
                    .read(|reader| reader.link_with_secret(secret))?
                    .map(|link| link.id));
                let id = id.ok_or_else(|| {
                    anyhow::anyhow!(
                        "there is no such link; give its number from `valise link list`"
                    )
                })?;
                print_lines([format!(
                    "revoked: {}",
                    drive.revoke_link(&Caller::operator(""), id)?
                )])?;
            }
        }
        Ok(())
    }
}
