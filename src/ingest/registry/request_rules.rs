//! Rewrites the request for a URL that an entry matches.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use regex::{Regex, RegexBuilder};

use super::Secrets;
use crate::address;

#[derive(Clone, Debug)]
pub struct RequestRules {
    patterns: Vec<Regex>,
    /// The URL template, with its keys filled in.
    template: Secret<Option<String>>,
    headers: Secret<HeaderMap>,
    keys: Secrets,
}

/// The changes that an entry makes to a request.
pub struct Rewrite<'a> {
    /// The URL to fetch instead of the requested one.
    pub url: Option<String>,
    pub headers: &'a HeaderMap,
    /// The secrets in `url` and `headers`, which must be redacted from messages.
    pub keys: &'a Secrets,
}

#[derive(Clone)]
struct Secret<T>(T);

impl RequestRules {
    pub(super) fn new(
        urls: &[String],
        template: Option<&str>,
        headers: &BTreeMap<String, String>,
        keys: Secrets,
    ) -> anyhow::Result<Self> {
        ensure!(!urls.is_empty(), "`fetch` and `headers` need `urls`");
        // Otherwise a user could choose the host that receives the keys.
        match template {
            Some(template) => ensure!(
                address::has_fixed_host(template),
                "`fetch` must be a URL with no placeholder in its host"
            ),
            None => ensure!(
                urls.iter().all(|url| address::has_fixed_host(url)),
                "with `headers` and no `fetch`, each of `urls` must spell out its host"
            ),
        }
        let pattern = |url: &String| {
            let text = regex::escape(url)
                .replace(r"\*", "(.*?)")
                .replace(r"\?", ".");
            RegexBuilder::new(&format!("^{text}$"))
                .case_insensitive(true)
                .build()
        };
        let header = |(name, value): (&String, &String)| {
            let value = HeaderValue::from_str(&keys.fill_in(value, str::to_owned)).ok();
            let parsed = name.parse::<HeaderName>().ok().zip(value);
            parsed.with_context(|| format!("{name} cannot be sent as a header"))
        };
        let template =
            template.map(|template| keys.fill_in(template, |key| address::encode(key).to_string()));
        let parts = urls
            .iter()
            .map(|url| url.matches('*').count())
            .min()
            .unwrap_or_default();
        let filled = fill_in(
            template.clone().unwrap_or_default(),
            vec![String::new(); parts],
        );
        ensure!(
            !filled.contains('{'),
            "`fetch` has a placeholder that is neither a key nor the number of a * in `urls`"
        );
        Ok(Self {
            patterns: urls.iter().map(pattern).collect::<Result<_, _>>()?,
            template: Secret(template),
            headers: Secret(headers.iter().map(header).collect::<anyhow::Result<_>>()?),
            keys,
        })
    }

    /// Returns `None` if no pattern matches the URL.
    pub(super) fn rewrite(&self, url: &str) -> Result<Option<Rewrite<'_>>, String> {
        let mut patterns = self.patterns.iter();
        let Some(found) = patterns.find_map(|pattern| pattern.captures(url)) else {
            return Ok(None);
        };
        // Each capture stays one path segment, so that no URL can send the key to another part of
        // the API.
        let encode = |part: regex::Match<'_>| match &*percent_decode_str(part.as_str())
            .decode_utf8_lossy()
        {
            "." | ".." => Err(format!("<{url}> has . or .. where a name is expected")),
            name => Ok(address::encode(name).to_string()),
        };
        let filled = self.template.0.as_ref().map(|template| {
            let parts: Result<_, _> = found.iter().skip(1).flatten().map(encode).collect();
            parts.map(|parts| fill_in(template.clone(), parts))
        });
        Ok(Some(Rewrite {
            url: filled.transpose()?,
            headers: &self.headers.0,
            keys: &self.keys,
        }))
    }
}

fn fill_in(template: String, parts: Vec<String>) -> String {
    (1..).zip(parts).fold(template, |url, (number, part)| {
        url.replace(&format!("{{{number}}}"), &part)
    })
}

impl<T> std::fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("…")
    }
}
