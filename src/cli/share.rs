//! `valise share` shows and changes the permissions of a file or folder.

use std::io::{self, Write};

use anyhow::ensure;
use clap::Args;
use valise_drive::{Caller, Grantee, Resource, SharingChange, SharingReport, WriteAction};

use super::escape_controls;
use super::place::PathArgs;

#[derive(Args)]
pub struct Share {
    #[command(flatten)]
    place: PathArgs,
    /// Let users or @groups read
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    read: Vec<String>,
    /// Let users or @groups read and write
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    write: Vec<String>,
    /// Revoke the grants of users or @groups, here and on everything beneath
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    revoke: Vec<String>,
    /// Let anyone read
    #[arg(long)]
    public: bool,
    /// Revoke --public, here and on everything beneath
    #[arg(long, conflicts_with = "public")]
    no_public: bool,
    /// Stop inheriting grants from parent folders, and revoke all grants and links here and beneath
    #[arg(long, conflicts_with = "public")]
    private: bool,
    /// Inherit the grants of parent folders again, in addition to its own
    #[arg(long, conflicts_with = "private")]
    no_private: bool,
    /// Remove its own grants and "private", and keep only the inherited grants
    #[arg(long, conflicts_with_all = ["read", "write", "revoke", "public", "no_public", "private"])]
    inherit: bool,
}

impl Share {
    /// Applies the change and prints the permissions. It fails if access that was to be revoked
    /// remains.
    pub fn run(self) -> anyhow::Result<()> {
        let place = &self.place;
        let (drive, caller, path) = (place.open_drive()?, place.operator(), place.path());
        let revoked = self.revoke.into_iter().map(Grantee::Named);
        let change = SharingChange {
            inherit: self.inherit,
            private: (self.private || self.no_private).then_some(self.private),
            revoke: revoked
                .chain(self.no_public.then_some(Grantee::Public))
                .collect(),
            public: self.public,
            read: self.read,
            write: self.write,
        };
        let outcome = (change != SharingChange::default())
            .then(|| drive.share_resource(WriteAction::plain(&caller), path, &change))
            .transpose()?;
        let mut lines = drive.read(|reader| {
            let resource = reader.readable(&caller, path)?;
            Ok(describe(&resource, &reader.sharing(&resource)?, &caller))
        })?;
        lines.extend(
            outcome
                .iter()
                .flat_map(|outcome| &outcome.ended_links)
                .map(|link| format!("revoked: {link}")),
        );
        let (withdrawn, remaining) = outcome
            .map(|outcome| (outcome.withdrawn, outcome.remaining))
            .unzip();
        lines.extend(
            withdrawn
                .iter()
                .flatten()
                .map(|grant| format!("revoked: {grant}")),
        );
        for line in lines {
            writeln!(io::stdout(), "{}", escape_controls(&line))?;
        }
        let remaining = remaining.unwrap_or_default();
        ensure!(
            remaining.is_empty(),
            "{}. Revoke that grant too, or use --private",
            escape_controls(&remaining.join("; "))
        );
        Ok(())
    }
}

fn describe(resource: &Resource, report: &SharingReport, caller: &Caller) -> Vec<String> {
    let origin = match &resource.permissions {
        Some(_) => "its own",
        None => "inherited",
    };
    let mut lines = vec![
        format!("permissions: {origin}"),
        format!("read: {}", resource.describe_readers(caller)),
        format!("write: {}", resource.describe_writers()),
    ];
    lines.extend(
        report
            .grants
            .iter()
            .map(|grant| format!("grant on {grant}")),
    );
    lines.extend(
        report
            .private_at
            .iter()
            .map(|path| format!("private: {path}")),
    );
    lines.extend(
        report
            .beneath
            .iter()
            .map(|grant| format!("shared further: {grant}")),
    );
    lines.extend(
        report
            .private_beneath
            .iter()
            .map(|path| format!("private within: {path}")),
    );
    lines.extend(report.links.iter().map(|link| format!("link on {link}")));
    lines
}
