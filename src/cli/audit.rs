//! `valise audit` prints the audit trail.

use clap::Args;
use valise_drive::{Caller, DrivePath, Location};

use super::place::location;
use super::settings::DataSettings;
use super::{print_row, timestamp};

const BATCH: u64 = 10_000;

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    data: DataSettings,
    /// The file or folder to report on, newest entry first
    #[arg(value_name = "DAV_PATH", value_parser = location, default_value = "/DAV/")]
    location: Location,
}

impl Audit {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, mut before) = (self.data.open_drive()?, None);
        print_row(&["time", "user", "via", "action", "path", "from", "detail"])?;
        loop {
            let entries = drive.read(|reader| {
                reader.audit_trail(&Caller::operator(""), &self.location.path, before, BATCH)
            })?;
            for entry in &entries {
                let [user, via, detail] = [&entry.author, &entry.via, &entry.detail]
                    .map(|text| text.as_deref().unwrap_or_default());
                let origin = entry.origin.as_ref().map_or("", DrivePath::as_str);
                print_row(&[
                    &timestamp(entry.time),
                    user,
                    via,
                    &entry.action,
                    entry.path.as_str(),
                    origin,
                    detail,
                ])?;
            }
            match entries.last() {
                Some(last) => before = Some(last.id),
                None => return Ok(()),
            }
        }
    }
}
