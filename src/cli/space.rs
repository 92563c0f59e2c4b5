//! `valise space` manages spaces.

use bytesize::ByteSize;
use clap::{Args, Subcommand};
use valise_drive::{Caller, NewSpace, parse_quota, space_owner};

use super::settings::DataSettings;
use super::{print_lines, print_row};

#[derive(Args)]
pub struct Spaces {
    #[command(flatten)]
    data: DataSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a space at /DAV/spaces/NAME/; `valise share` changes its members later
    Add {
        name: String,
        /// The users or @groups who may read
        #[arg(long, value_name = "WHO", value_delimiter = ',')]
        read: Vec<String>,
        /// The users or @groups who may read and write
        #[arg(long, value_name = "WHO", value_delimiter = ',')]
        write: Vec<String>,
        /// The users who have an owner's rights in it
        #[arg(long, value_name = "USERS", value_delimiter = ',')]
        manager: Vec<String>,
        /// Such as 500MB or 2GiB
        #[arg(long, value_name = "SIZE", default_value = "none")]
        quota: String,
    },
    /// List the spaces, with their use, quota, managers and members
    List,
    /// Make these users the only managers of a space
    Managers {
        name: String,
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<String>,
    },
    /// Set a space's quota
    Quota {
        name: String,
        /// Such as 500MB or 2GiB, or none
        size: String,
    },
    /// Revoke all access to a space; its files are kept, so the name cannot be reused
    Remove { name: String },
}

impl Spaces {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, operator) = (self.data.open_drive()?, &Caller::operator(""));
        match self.command {
            Command::Add {
                name,
                read,
                write,
                manager,
                quota,
            } => {
                let new = NewSpace {
                    readers: read,
                    writers: write,
                    managers: manager,
                    quota: parse_quota(&quota)?,
                };
                drive.add_space(&Caller::operator(&space_owner(&name)), &name, new)?;
                print_lines([format!("Added /DAV/spaces/{name}/")])?;
            }
            Command::List => {
                print_row(&["space", "used", "quota", "managers", "members"])?;
                for space in drive.read(|reader| reader.spaces())? {
                    let (usage, home) = drive.read(|reader| {
                        Ok((
                            reader.usage(&space.owner)?,
                            reader.readable(operator, &space.path)?,
                        ))
                    })?;
                    let quota = usage
                        .quota
                        .map_or("none".to_owned(), |bytes| ByteSize(bytes).to_string());
                    let members = Vec::from_iter(home.own_grants().map(|grant| grant.permission()))
                        .join("; ");
                    print_row(&[
                        space.path.name(),
                        &ByteSize(usage.used).to_string(),
                        &quota,
                        &space.managers.join(","),
                        &members,
                    ])?;
                }
            }
            Command::Managers { name, users } => print_lines(
                drive
                    .set_managers(operator, &name, &users)?
                    .iter()
                    .map(|link| format!("revoked: {link}")),
            )?,
            Command::Quota { name, size } => {
                drive.set_quota(&space_owner(&name), parse_quota(&size)?)?
            }
            Command::Remove { name } => {
                let revoked = drive
                    .remove_space(&name)?
                    .into_iter()
                    .map(|grant| format!("revoked: {grant}"));
                print_lines(
                    [format!(
                        "Removed the space; /DAV/spaces/{name}/ stays, for administrators alone"
                    )]
                    .into_iter()
                    .chain(revoked),
                )?;
            }
        }
        Ok(())
    }
}
