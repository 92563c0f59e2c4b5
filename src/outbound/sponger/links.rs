//! Finds links in fetched content and in its response headers.

use std::io;
use std::path::Path;

use http::header::LINK;
use valise_ingest::worker::{self, LinkSearch, Links, Task, TaskKind};
use valise_rdf::outcome::Status;

use super::Sponger;
use crate::fetch::{FetchError, FetchResponse, Result};

impl Sponger {
    /// Has a worker find the links in `content`. The inner `Err` says why they could not be read.
    pub fn links(
        &self,
        content: &Path,
        base: &str,
        search: LinkSearch,
    ) -> Result<Result<Links, String>> {
        let (task, mut bytes) = (
            Task::new(content, base, TaskKind::Links(search)),
            Vec::new(),
        );
        let outcome = self.indexer.workers().run(&task, |frame| {
            bytes.extend_from_slice(frame.as_bytes());
            io::Result::Ok(())
        })?;
        Ok(match outcome.status {
            Status::Failed => Err(outcome.message.unwrap_or_default()),
            _ => Ok(postcard::from_bytes(&bytes).map_err(FetchError::internal)?),
        })
    }
}

/// Returns the URLs of the RDF that a response's `Link` headers offer.
pub fn to_rdf(response: &FetchResponse) -> Vec<String> {
    let lines = response.headers.get_all(LINK).into_iter();
    let links = lines.flat_map(|line| line.to_str().unwrap_or_default().split('<').skip(1));
    let offered = links.filter_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let parameter = |wanted: &str| {
            let mut pairs = parameters
                .split(';')
                .filter_map(|pair| pair.split_once('='));
            let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
            Some(value.trim_matches([' ', '"', ',']))
        };
        let is_of_the_content = parameter("anchor").is_none();
        (is_of_the_content && worker::leads_to_rdf(parameter("rel")?, parameter("type")))
            .then(|| response.url.join(target).ok())?
    });
    offered.map(Into::into).collect()
}
