//! `valise share`

use std::io::{self, Write};

use clap::Args;

use super::place::Place;
use crate::drive::{Action, Edit, Permissions};

#[derive(Args)]
pub struct Share {
    #[command(flatten)]
    place: Place,
    /// Let users or @groups read
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    read: Vec<String>,
    /// Let users or @groups read and write
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    write: Vec<String>,
    /// Take back what was granted to users or @groups
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    revoke: Vec<String>,
    /// Let anyone read
    #[arg(long)]
    public: bool,
    /// Start from the owner alone
    #[arg(long, conflicts_with = "public")]
    private: bool,
    /// Drop its own permissions, and take those of the folder above
    #[arg(long, conflicts_with_all = ["read", "write", "revoke", "public", "private"])]
    inherit: bool,
}

impl Share {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, caller, path) = (
            self.place.open_drive()?,
            self.place.operator(),
            self.place.path(),
        );
        let mut resource = drive.read(|reader| reader.readable(&caller, path))?;
        let grants = [&self.read, &self.write, &self.revoke]
            .into_iter()
            .flatten();
        if self.inherit || self.public || self.private || grants.clone().next().is_some() {
            let mut permissions = if self.private {
                Permissions::PRIVATE
            } else {
                resource.permissions.clone()
            };
            if self.public {
                permissions.mode = permissions.mode.made_public();
            }
            for grantee in grants {
                if !permissions.grantees().any(|it| it == *grantee) {
                    drive.read(|reader| reader.check_grantee(grantee))?;
                }
                permissions.readers.remove(grantee);
                permissions.writers.remove(grantee);
            }
            self.revoke
                .iter()
                .for_each(|grantee| permissions.revoke(grantee));
            permissions.readers.extend(self.read);
            permissions.writers.extend(self.write);
            let edit = Edit::Permissions((!self.inherit).then_some(permissions));
            resource = drive.edit(Action::plain(&caller), path, &[edit])?;
        }
        let (permissions, owner) = (&resource.permissions, path.owner().unwrap_or_default());
        let origin = if resource.own_permissions().is_some() {
            "its own"
        } else {
            "inherited"
        };
        let (readers, writers) = (permissions.who_reads(owner), permissions.who_writes(owner));
        Ok(writeln!(
            io::stdout(),
            "permissions: {origin}\nread: {readers}\nwrite: {writers}"
        )?)
    }
}
