//! `valise group` manages groups of users.

use std::io::{self, Write};

use clap::{Args, Subcommand};

use super::settings::DataSettings;

#[derive(Args)]
pub struct Groups {
    #[command(flatten)]
    data: DataSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add users to a group, creating it if it is new
    Add { group: String, users: Vec<String> },
    /// List the groups, each with its members
    List,
    /// Remove users from a group; if none are named, remove the group and its grants
    Remove { group: String, users: Vec<String> },
}

impl Groups {
    pub fn run(self) -> anyhow::Result<()> {
        let drive = self.data.open_drive()?;
        match self.command {
            Command::Add { group, users } => drive.add_to_group(&group, &users)?,
            Command::Remove { group, users } if users.is_empty() => drive.remove_group(&group)?,
            Command::Remove { group, users } => drive.remove_from_group(&group, &users)?,
            Command::List => {
                for group in drive.read(|reader| reader.groups())? {
                    writeln!(io::stdout(), "{}\t{}", group.name, group.members.join(" "))?;
                }
            }
        }
        Ok(())
    }
}
