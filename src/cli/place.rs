//! The arguments of commands that act on one path on the drive.

use clap::Args;
use valise_drive::{Caller, Drive, DrivePath, Location};
use valise_ingest::address;

use super::settings::DataSettings;

#[derive(Args)]
pub struct PathArgs {
    #[command(flatten)]
    pub data: DataSettings,
    /// A path on the drive, such as /DAV/home/demo/photos
    #[arg(value_name = "DAV_PATH", value_parser = location)]
    pub location: Location,
}

/// Parses a plain path, or a URL copied from a query result or a browser.
pub fn location(text: &str) -> Result<Location, String> {
    let location = match address::split_url(text) {
        Some((_, path)) => address::decode_path(&path[path.find("/DAV/").unwrap_or(0)..]),
        None => Location::from_names(text.split('/').filter(|name| !name.is_empty())),
    };
    let location = location.map_err(|error| error.to_string())?;
    match Vec::from_iter(location.path.names().take(2))[..] {
        ["DAV"] | ["DAV", "home" | "spaces"] => Ok(location),
        _ => Err("a path on the drive starts with /DAV/home/ or /DAV/spaces/".to_owned()),
    }
}

impl PathArgs {
    pub fn path(&self) -> &DrivePath {
        &self.location.path
    }

    pub fn operator(&self) -> Caller {
        operator_for(self.path())
    }

    pub fn open_drive(&self) -> anyhow::Result<Drive> {
        self.data.open_drive()
    }
}

/// Returns the operator, acting in the name of the user whose home contains `path`.
pub fn operator_for(path: &DrivePath) -> Caller {
    Caller::operator(path.owner().unwrap_or_default())
}
