//! View models for files and folders in listings and search results.

use bytesize::ByteSize;
use oxrdf::NamedNodeRef;
use valise_drive::{DrivePath, Resource};
use valise_indexer::search::{FileType, Hit};
use valise_ingest::registry::thumbnails;
use valise_rdf::outcome::{Outcome, Status, counted};
use valise_rdf::terms;
use valise_rdf::vocab::{dc, schema, valise};
use valise_store::text::{Query, Snippet};

use super::Links;
use super::facts::Facts;
use super::links::{self, Link};
use crate::exchange::Result;
use crate::sparql::QuerySnapshot;

const MAX_EXTENSION_LENGTH: usize = 4;

#[derive(Default)]
pub struct Card {
    pub name: String,
    pub href: String,
    pub is_folder: bool,
    pub title: String,
    /// The URL that it was fetched from.
    pub source: Option<String>,
    pub media_type: String,
    /// The kind of file, which sets the colour of its tile.
    pub kind: &'static str,
    pub extension: String,
    pub thumbnail: Option<String>,
}

/// A file in a list of search results.
pub struct SearchHit {
    pub card: Card,
    pub name: Snippet,
    pub title: Snippet,
    pub folder: Link,
    pub date: String,
    pub snippet: Snippet,
}

/// The outcome of indexing a file.
pub struct FileStatus {
    pub status: &'static str,
    /// A triple count or progress, such as "12 triples".
    pub amount: String,
    pub outcome: Outcome,
}

/// A time, shown in UTC until the script converts it to the reader's zone.
pub struct Time {
    pub exact: String,
    pub shown: String,
}

impl Card {
    pub fn bare(links: &Links, path: &DrivePath, is_folder: bool) -> Self {
        let extension = path
            .extension()
            .filter(|extension| extension.chars().count() <= MAX_EXTENSION_LENGTH);
        Self {
            name: path.name().to_owned(),
            href: links.page(path, is_folder),
            is_folder,
            extension: extension.unwrap_or_default(),
            ..Self::default()
        }
    }

    pub fn of(facts: &Facts<'_>, links: &Links, iri: &str) -> Result<Self> {
        let (path, is_folder) = links.resource(iri).unwrap_or_default();
        let text = |property| facts.text(NamedNodeRef::new_unchecked(iri), property);
        let media_type = text(dc::FORMAT)?.unwrap_or_default();
        let is_whole =
            text(valise::STATUS)?.is_some_and(|status| status != "failed" && status != "empty");
        let (source, version) = (
            text(valise::SOURCE)?,
            text(schema::SHA256)?.unwrap_or_default(),
        );
        // What was read from a fetched page is said of its source.
        let of_source = |source: &String| {
            facts
                .text(NamedNodeRef::new_unchecked(source), dc::TITLE)
                .transpose()
        };
        let title = text(dc::TITLE)?.or(source.as_ref().and_then(of_source).transpose()?);
        let kind = FileType::of(&media_type)
            .next()
            .map_or("", |kind| kind.name);
        Ok(Self {
            title: title.unwrap_or_default(),
            source,
            kind,
            thumbnail: (is_whole && thumbnails::check(&media_type).is_ok()).then(|| {
                format!(
                    "{}?thumbnail={}",
                    links.path(&path, false),
                    &version[..version.len().min(8)]
                )
            }),
            media_type,
            ..Self::bare(links, &path, is_folder)
        })
    }
}

impl SearchHit {
    pub fn of(snapshot: &QuerySnapshot<'_>, hit: Hit, query: Option<&Query>) -> Result<Self> {
        let (links, iri) = (
            Links::of(&snapshot.ctx.state.base),
            &*terms::text(&hit.file),
        );
        let card = Card::of(
            &Facts::within(snapshot, hit.description(&snapshot.view)),
            &links,
            iri,
        )?;
        let folder = links
            .resource(iri)
            .and_then(|resource| resource.0.parent())
            .unwrap_or_default();
        let marked = |text: &String| {
            query.map_or_else(
                || vec![(text.clone(), false)],
                |query| query.highlight(text),
            )
        };
        Ok(Self {
            name: marked(&card.name),
            title: marked(&card.title),
            folder: Link::new(links::display_path(&folder), links.path(&folder, true)),
            date: hit.date.split('T').next().unwrap_or_default().to_owned(),
            snippet: hit.snippet.unwrap_or_default(),
            card,
        })
    }
}

impl FileStatus {
    /// Returns `None` for a folder or a scratch file, which are not indexed.
    pub fn of(
        snapshot: &QuerySnapshot<'_>,
        facts: &Facts<'_>,
        file: &Resource,
    ) -> Result<Option<Self>> {
        if file.is_folder() || file.scratch {
            return Ok(None);
        }
        let state = &snapshot.ctx.state;
        let outcome = state
            .indexer
            .outcome(file)?
            .unwrap_or_else(|| Outcome::new(Status::Pending, ""));
        let triples = facts
            .text(&state.base.iri(file), valise::TRIPLES)?
            .and_then(|count| count.parse().ok());
        let amount = match (outcome.status, triples) {
            (Status::Pending, _) if outcome.progress > 0 => format!("{}%", outcome.progress),
            (Status::Loaded | Status::Partial, Some(count)) => counted(count, "triple"),
            _ => String::new(),
        };
        let status = outcome.status.as_str();
        Ok(Some(Self {
            status,
            amount,
            outcome,
        }))
    }

    pub fn remarks(&self) -> usize {
        self.outcome.errors.len() + self.outcome.warnings.len()
    }
}

impl Time {
    pub fn of(seconds: i64) -> Self {
        let time = jiff::Timestamp::from_second(seconds).unwrap_or_default();
        Self {
            exact: time.to_string(),
            shown: time.strftime("%F %R UTC").to_string(),
        }
    }
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
