//! URL-encoded fields, from a form body or a query string.

use std::time::Duration;

use valise_system::seconds;

use super::{HttpError, RequestBody, RequestContext, Result};

const FORM_MIB: usize = 1;

#[derive(Clone, Default)]
pub struct Form(Vec<(String, String)>);

impl Form {
    pub async fn read(body: &mut RequestBody) -> Result<Self> {
        Ok(Self::parse(&body.read(FORM_MIB, "a form").await?))
    }

    pub fn from_url(ctx: &RequestContext) -> Self {
        Self::parse(ctx.head.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn parse(bytes: &[u8]) -> Self {
        Self(form_urlencoded::parse(bytes).into_owned().collect())
    }

    /// Returns the first value of a field, or an empty string if there is none.
    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |field| field.0 == name)
            .map(|field| field.1.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|field| field.0.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.all(name).next().is_some()
    }

    /// Parses a period such as `7d`. An empty field gives `None`.
    pub fn period(&self, name: &str) -> Result<Option<Duration>> {
        let period = Some(self.get(name).trim())
            .filter(|text| !text.is_empty())
            .map(seconds::with_unit);
        period
            .transpose()
            .map_err(|cause| HttpError::bad_request(format!("{name}: {cause}")))
    }

    pub fn number(&self, name: &str) -> Result<u64> {
        self.get(name)
            .trim()
            .parse()
            .map_err(|_| HttpError::bad_request(format!("the {name} must be a whole number")))
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|field| field.0 != name);
        self
    }

    pub fn without_value(mut self, name: &str, value: &str) -> Self {
        self.0.retain(|field| field.0 != name || field.1 != value);
        self
    }

    pub fn and(mut self, name: &str, value: &str) -> Self {
        self.0.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn and_all(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn set(self, name: &str, value: &str) -> Self {
        self.without(name).and(name, value)
    }

    /// Serializes the fields as a query string, including the leading `?`.
    pub fn query(&self) -> String {
        form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
            .extend_pairs(&self.0)
            .finish()
    }
}
