//! The secrets of an extractor entry, such as API keys.

use std::collections::BTreeMap;
use std::fmt;

use crate::address;

/// Named secrets. Their values are never shown, and changing one does not trigger re-extraction.
#[derive(Clone)]
pub struct Secrets(pub(super) BTreeMap<String, String>);

impl Secrets {
    pub fn redact(&self, text: &mut String) {
        for (name, secret) in self.0.iter().filter(|(_, secret)| !secret.is_empty()) {
            for spelling in [secret.clone(), address::encode(secret).to_string()] {
                *text = text.replace(&spelling, &format!("${name}"));
            }
        }
    }

    /// Replaces each `{NAME}` in the template with its encoded secret.
    pub(super) fn fill_in(&self, template: &str, encode: fn(&str) -> String) -> String {
        self.0
            .iter()
            .fold(template.to_owned(), |text, (name, secret)| {
                text.replace(&format!("{{{name}}}"), &encode(secret))
            })
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}
