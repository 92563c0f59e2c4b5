//! The `Prefer` header (RFC 7240).

use std::time::Duration;

use http::HeaderMap;

const MAX_LOAD_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Strict,
    Lenient,
}

#[derive(Clone, Copy, Default)]
pub struct Preferences {
    pub handling: Option<Handling>,
    pub wait: Option<Duration>,
    pub respond_async: bool,
}

impl Preferences {
    /// Parses the headers. Unknown preferences are ignored, as the RFC requires.
    pub fn of(headers: &HeaderMap) -> Self {
        let mut preferences = Self::default();
        let lines = headers
            .get_all("prefer")
            .into_iter()
            .filter_map(|line| line.to_str().ok());
        for preference in lines.flat_map(|line| line.split([',', ';'])) {
            let preference = preference.to_ascii_lowercase();
            let (name, value) = preference.split_once('=').unwrap_or((&preference, ""));
            match (name.trim(), value.trim().trim_matches('"')) {
                ("handling", "strict") => preferences.handling = Some(Handling::Strict),
                ("handling", "lenient") => preferences.handling = Some(Handling::Lenient),
                ("wait", seconds) => {
                    preferences.wait = valise_system::seconds::seconds(seconds).ok()
                }
                ("respond-async", _) => preferences.respond_async = true,
                _ => {}
            }
        }
        preferences
    }

    /// Returns how long the response to a write waits for the write to be loaded.
    pub fn wait_for_load(&self) -> Duration {
        match self.respond_async {
            true => Duration::ZERO,
            false => self
                .wait
                .map_or(MAX_LOAD_WAIT, |wait| wait.min(MAX_LOAD_WAIT)),
        }
    }
}
