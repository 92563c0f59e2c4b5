//! Finds files by words and by facets, within one caller's view.

mod as_sparql;
mod facets;
mod file_types;
mod files;

use std::cmp::Reverse;

use oxrdf::Term;
use roaring::{RoaringBitmap, RoaringTreemap};
use valise_ingest::address::BaseUrl;
use valise_rdf::vocab::{ical, vcard};
use valise_store::quads::GraphId;
use valise_store::text::{Query, Snippet};

pub use facets::{Counts, Facet};
pub use file_types::{FileType, PICTURES};

use crate::{IndexerError, StatementReader, View};
use files::Candidates;

type Result<T> = std::result::Result<T, IndexerError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchTarget {
    Files,
    Photos,
    Events,
    Contacts,
}

pub struct Search {
    /// The search text as typed, and its parsed form.
    pub words: Option<(String, Query)>,
    pub target: SearchTarget,
    /// The selected facet values. A file must match all of them.
    pub chosen: Vec<(Facet, String)>,
}

pub struct SearchResults {
    pub total: usize,
    pub hits: Vec<Hit>,
    pub facets: Vec<(Facet, Counts)>,
}

pub struct Hit {
    pub file: Term,
    description: GraphId,
    pub date: String,
    pub snippet: Option<Snippet>,
}

impl Hit {
    /// Returns a reader for the file's description. `view` must be the view that was searched.
    pub fn description<'a>(&self, view: &'a View) -> StatementReader<'a> {
        view.read(RoaringBitmap::from([self.description]))
    }
}

/// Returns the ids of the literals that a query matches, readable or not.
pub fn literals(view: &View, query: &Query) -> Result<RoaringTreemap> {
    Ok(query.combine(&literals_by_phrase(view, query)?))
}

/// Returns the term ids of the IRIs of the readable files that a query matches.
pub fn files(view: &View, query: &Query) -> Result<RoaringTreemap> {
    let mut files = Candidates::of(view)?;
    files.keep_matching(query)?;
    Ok(files
        .kept()
        .filter_map(|number| files.all[number].subject)
        .collect())
}

fn literals_by_phrase(view: &View, query: &Query) -> Result<Vec<RoaringTreemap>> {
    let newer = view.snapshot.text_literals_from(view.texts.watermark)?;
    view.texts
        .literals(&query.phrases, newer.map(|literal| Ok(literal?)))
}

impl Search {
    /// Runs the search. Hits are ordered by score, then newest first. For events and contacts it
    /// only counts the files that contain any, and [`Self::as_sparql`] gives the query that finds
    /// them.
    pub fn run(
        &self,
        view: &View,
        base: &BaseUrl,
        skipped: usize,
        limit: usize,
    ) -> Result<SearchResults> {
        let mut files = Candidates::of(view)?;
        let query = self.words.as_ref().map(|(_, query)| query);
        match self.target {
            SearchTarget::Events => files.keep_with_class(&[ical::VEVENT])?,
            SearchTarget::Contacts => {
                files.keep_with_class(&[vcard::INDIVIDUAL, vcard::ORGANIZATION, vcard::GROUP])?
            }
            _ => query.map_or(Ok(()), |query| files.keep_matching(query))?,
        }
        // Each condition leaves fewer files for the next to read, so the costly year facet goes
        // last.
        let mut conditions = Vec::from_iter(self.conditions());
        conditions.sort_by_key(|(facet, _)| *facet == Facet::Year);
        for (facet, value) in conditions {
            let dates = match facet {
                Facet::Year => facets::dates(&files)?,
                _ => Vec::new(),
            };
            let mut having = facet.values(&files, &dates, base)?;
            having.retain(|known, _| facet.matches(value, known));
            files.keep_only(having.into_values().flatten());
        }
        let dates = facets::dates(&files)?;
        let counted = |facet: Facet| Ok((facet, facet.count(facet.values(&files, &dates, base)?)));
        let mut kept = Vec::from_iter(files.kept());
        let total = kept.len();
        let rank = |number: &usize| {
            Reverse((
                files.all[*number].score,
                &dates[*number],
                files.all[*number].subject,
            ))
        };
        if skipped.saturating_add(limit) < total {
            kept.select_nth_unstable_by_key(skipped + limit, rank);
            kept.truncate(skipped + limit);
        }
        kept.sort_unstable_by_key(rank);
        let hits = kept.into_iter().skip(skipped).map(|number| {
            let snippet = query.filter(|_| self.target == SearchTarget::Files);
            Ok(Hit {
                file: view
                    .snapshot
                    .term(files.all[number].subject.unwrap_or_default())?,
                description: view.files[number].description,
                date: dates[number].as_deref().unwrap_or_default().to_owned(),
                snippet: snippet
                    .map(|query| files.snippet(number, query))
                    .transpose()?
                    .flatten(),
            })
        });
        Ok(SearchResults {
            total,
            hits: hits.collect::<Result<_>>()?,
            facets: Facet::ALL.into_iter().map(counted).collect::<Result<_>>()?,
        })
    }

    fn conditions(&self) -> impl Iterator<Item = (Facet, &str)> {
        let implied = (self.target == SearchTarget::Photos).then_some((Facet::Type, PICTURES));
        let chosen = self
            .chosen
            .iter()
            .map(|(facet, value)| (*facet, value.as_str()));
        implied.into_iter().chain(chosen)
    }
}
