//! Parses a robots.txt and matches URLs against it, as RFC 9309 describes.
//!
//! The `texting_robots` crate compares paths without decoding them, ends a group at `Crawl-delay`,
//! and lets an empty `Disallow` override other rules.

use std::time::Duration;

use memchr::memmem;
use percent_encoding::percent_decode;
use url::{Position, Url};

const PRODUCT_TOKEN: &str = "Valise";
const MAX_CRAWL_DELAY_SECONDS: f64 = 3600.0;

/// The rules that apply to Valise.
#[derive(Default)]
pub struct RobotsTxt {
    rules: Vec<Rule>,
    pub crawl_delay: Duration,
}

#[derive(Clone)]
struct Rule {
    allows: bool,
    /// The normalized text between the pattern's wildcards.
    pieces: Vec<Vec<u8>>,
    /// Whether the pattern ends with `$`.
    is_anchored: bool,
}

impl RobotsTxt {
    pub fn parse(bytes: &[u8]) -> Self {
        let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
        // The rules for Valise by name, then those for `*`. Groups for the same agent are merged.
        let mut agents: [Option<Self>; 2] = [None, None];
        let (mut in_group, mut has_rules) = ([false; 2], false);
        for (key, value) in bytes
            .split(|byte| b"\r\n".contains(byte))
            .filter_map(record)
        {
            let text = String::from_utf8_lossy(value);
            if key == b"user-agent" {
                if std::mem::take(&mut has_rules) {
                    in_group = [false; 2];
                }
                let mut tokens =
                    text.split(|c: char| !c.is_ascii_alphabetic() && !"-_*".contains(c));
                let token = tokens.next().unwrap_or_default();
                in_group[0] |= token.eq_ignore_ascii_case(PRODUCT_TOKEN);
                in_group[1] |= token == "*";
            }
            // Only a rule ends a group's list of agents.
            let is_rule = key == b"allow" || key == b"disallow";
            has_rules |= is_rule;
            let rule = (is_rule && !value.is_empty()).then(|| Rule::new(key == b"allow", value));
            let delay = crawl_delay(&text).filter(|_| key == b"crawl-delay");
            for (agent, _) in (agents.iter_mut().zip(in_group)).filter(|(_, is_in)| *is_in) {
                let agent = agent.get_or_insert_default();
                agent.rules.extend(rule.clone());
                agent.crawl_delay = agent.crawl_delay.max(delay.unwrap_or_default());
            }
        }
        agents.into_iter().flatten().next().unwrap_or_default()
    }

    /// The longest matching rule decides, and `Allow` wins a tie.
    pub fn allows(&self, url: &Url) -> bool {
        let path = normalize(url[Position::BeforePath..Position::AfterQuery].as_bytes());
        let matching = self.rules.iter().filter(|rule| rule.matches(&path));
        let decisive = matching.max_by_key(|rule| (rule.length(), rule.allows));
        path == b"/robots.txt" || decisive.is_none_or(|rule| rule.allows)
    }
}

impl Rule {
    fn new(allows: bool, pattern: &[u8]) -> Self {
        let anchored = pattern.strip_suffix(b"$");
        let pieces = anchored.unwrap_or(pattern).split(|byte| *byte == b'*');
        Self {
            allows,
            pieces: pieces.map(normalize).collect(),
            is_anchored: anchored.is_some(),
        }
    }

    fn length(&self) -> usize {
        let with_wildcards = self.pieces.iter().map(|piece| piece.len() + 1);
        with_wildcards.sum::<usize>() + usize::from(self.is_anchored)
    }

    fn matches(&self, path: &[u8]) -> bool {
        let Some(mut rest) = path.strip_prefix(&self.pieces[0][..]) else {
            return false;
        };
        let Some((last, middle)) = self.pieces[1..].split_last() else {
            return rest.is_empty() || !self.is_anchored;
        };
        for piece in middle {
            match memmem::find(rest, piece) {
                Some(start) => rest = &rest[start + piece.len()..],
                None => return false,
            }
        }
        match self.is_anchored {
            true => rest.ends_with(last),
            false => memmem::find(rest, last).is_some(),
        }
    }
}

/// Splits a line into its key, in lower case, and its value.
fn record(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let line = line.split(|byte| *byte == b'#').next()?.trim_ascii();
    // Some sites forget the colon.
    let end = memchr::memchr(b':', line).or_else(|| memchr::memchr2(b' ', b'\t', line))?;
    let key = line[..end].trim_ascii().to_ascii_lowercase();
    Some((key, line[end + 1..].trim_ascii()))
}

fn crawl_delay(text: &str) -> Option<Duration> {
    let seconds = text.parse::<f64>().ok()?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, MAX_CRAWL_DELAY_SECONDS)).ok()
}

/// Decodes escapes, except those of the two characters that give a path its structure.
fn normalize(text: &[u8]) -> Vec<u8> {
    let mut normalized = Vec::new();
    for part in text.chunk_by(|_, next| *next != b'%') {
        match part.split_at_checked(3) {
            Some((escape, rest)) if matches!(escape, [b'%', b'2' | b'3', b'F' | b'f']) => {
                normalized.extend(escape.to_ascii_uppercase().iter().chain(rest));
            }
            _ => normalized.extend(percent_decode(part)),
        }
    }
    normalized
}
