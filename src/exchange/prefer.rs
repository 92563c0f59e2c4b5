//! The `Prefer` header (RFC 7240).

use std::time::Duration;

use http::HeaderMap;

use crate::settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    Strict,
    Lenient,
}

#[derive(Clone, Copy, Default)]
pub struct Preferences {
    pub handling: Option<Handling>,
    pub wait: Option<Duration>,
}

impl Preferences {
    /// What is not understood is ignored, as the RFC asks.
    pub fn of(headers: &HeaderMap) -> Self {
        let mut preferences = Self::default();
        let lines = headers
            .get_all("prefer")
            .into_iter()
            .filter_map(|line| line.to_str().ok());
        for preference in lines.flat_map(|line| line.split([',', ';'])) {
            let preference = preference.to_ascii_lowercase();
            let Some((name, value)) = preference.split_once('=') else {
                continue;
            };
            match (name.trim(), value.trim().trim_matches('"')) {
                ("handling", "strict") => preferences.handling = Some(Handling::Strict),
                ("handling", "lenient") => preferences.handling = Some(Handling::Lenient),
                ("wait", seconds) => preferences.wait = settings::seconds(seconds).ok(),
                _ => {}
            }
        }
        preferences
    }
}
