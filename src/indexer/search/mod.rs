//! Finds files by words and by facets, within one caller's view.

mod as_sparql;
mod events;
mod facets;
mod file_types;
mod files;
mod items;
mod matching;
mod recurrence;

use oxrdf::Term;
use roaring::{RoaringBitmap, RoaringTreemap};
use valise_ingest::address::BaseUrl;
use valise_rdf::terms;
use valise_rdf::vocab::{ical, vcard};
use valise_store::text::{Dialect, Query, Snippet};

pub use events::{Event, events};
pub use facets::{Counts, Facet};
pub use file_types::{FileType, PICTURES};
pub use items::Item;
pub use recurrence::Time;

use crate::{IndexerError, StatementReader, View};
use facets::Dates;
use files::{Candidates, IndexedFile};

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
    /// All the events or contacts that match, in no order.
    pub items: Vec<Item>,
    /// The IRIs of the folders that match the words, or else have the tag.
    pub folders: Vec<String>,
    pub facets: Vec<(Facet, Counts)>,
}

pub struct Hit {
    pub file: Term,
    description: RoaringBitmap,
    pub date: String,
    pub snippet: Option<Snippet>,
}

impl Hit {
    /// Returns a reader for the file's description. `view` must be the view that was searched.
    pub fn description<'a>(&self, view: &'a View) -> StatementReader<'a> {
        view.read(self.description.clone())
    }
}

/// Returns the ids of the literals that a query matches, readable or not.
pub fn literals(view: &View, query: &Query) -> Result<RoaringTreemap> {
    Ok(query.combine(&terms_by_phrase(view, query, false)?))
}

/// Returns the term ids of the IRIs of the readable files that a query matches.
pub fn files(view: &View, query: &Query, base: &BaseUrl) -> Result<RoaringTreemap> {
    let (files, _) = Candidates::matching(view, query, base)?;
    Ok(files
        .kept()
        .filter_map(|number| files.all[number].subject)
        .collect())
}

fn terms_by_phrase(
    view: &View,
    query: &Query,
    with_addresses: bool,
) -> Result<Vec<RoaringTreemap>> {
    let newer = view.snapshot.term_texts_from(view.texts.watermark)?;
    view.texts
        .terms(&query.phrases, with_addresses, newer.map(|term| Ok(term?)))
}

/// Returns the first files by score, then the newest, then by IRI. Term ids must not decide, since
/// other users' files have a say in them.
fn best(files: &Candidates<'_>, dates: &Dates, count: usize) -> Result<Vec<(usize, Term)>> {
    let order = |a: &usize, b: &usize| {
        files.all[*b]
            .score
            .total_cmp(&files.all[*a].score)
            .then(dates[*b].cmp(&dates[*a]))
    };
    let mut kept = Vec::from_iter(files.kept().filter(|_| count > 0));
    if count < kept.len() {
        let last = *kept.select_nth_unstable_by(count - 1, order).1;
        kept.retain(|number| order(number, &last).is_le());
    }
    let named = kept.into_iter().map(|number| {
        Ok((
            number,
            files
                .view
                .snapshot
                .term(files.all[number].subject.unwrap_or_default())?,
        ))
    });
    let mut named = named.collect::<Result<Vec<_>>>()?;
    named.sort_unstable_by(|a, b| {
        order(&a.0, &b.0).then_with(|| terms::text(&a.1).cmp(&terms::text(&b.1)))
    });
    named.truncate(count);
    Ok(named)
}

impl Search {
    /// Reads a search for files or photos from the parameters of the search page.
    pub fn for_files<'a>(
        fields: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> std::result::Result<Self, String> {
        let mut search = Self {
            words: None,
            target: SearchTarget::Files,
            chosen: Vec::new(),
        };
        for (name, value) in fields.filter(|(_, value)| !value.trim().is_empty()) {
            match (
                name,
                Facet::ALL.into_iter().find(|facet| facet.name() == name),
            ) {
                (_, Some(facet)) => search.chosen.push((facet, value.to_owned())),
                ("q", _) => {
                    search.words =
                        Some((value.to_owned(), Query::parse(value, Dialect::SearchBox)?))
                }
                ("view", _) if value == "photos" => search.target = SearchTarget::Photos,
                ("page" | "tz", _) => {}
                _ => {
                    return Err(format!(
                        "a search for files or photos does not take {name}={value}"
                    ));
                }
            }
        }
        Ok(search)
    }

    /// Runs the search. `skipped` and `limit` apply to the hits, which are files.
    pub fn run(
        &self,
        view: &View,
        base: &BaseUrl,
        skipped: usize,
        limit: usize,
    ) -> Result<SearchResults> {
        let query = self.words.as_ref().map(|(_, query)| query);
        let tag = self.chosen.iter().find(|(facet, _)| *facet == Facet::Tag);
        let classes: &[_] = match self.target {
            SearchTarget::Events => &[ical::VEVENT],
            SearchTarget::Contacts => &[vcard::INDIVIDUAL, vcard::ORGANIZATION, vcard::GROUP],
            SearchTarget::Files | SearchTarget::Photos => &[],
        };
        let (mut files, mut folders) = match query.filter(|_| classes.is_empty()) {
            Some(query) => Candidates::matching(view, query, base)?,
            None => (Candidates::of(view, IndexedFile::all(view))?, Vec::new()),
        };
        let mut items = Vec::new();
        if !classes.is_empty() {
            items = files.keep_with_items(classes, query)?;
        } else if let (None, Some((_, tag))) = (query, tag) {
            folders = files.folders_tagged(tag, base)?;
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
        items.retain(|item| files.all[item.file_number].is_kept);
        let hits = best(&files, &dates, skipped.saturating_add(limit))?
            .into_iter()
            .skip(skipped)
            .map(|(number, file)| {
                let snippet = query.filter(|_| self.target == SearchTarget::Files);
                Ok(Hit {
                    file,
                    description: files.files[number].descriptions().collect(),
                    date: dates[number].as_deref().unwrap_or_default().to_owned(),
                    snippet: snippet
                        .map(|query| files.snippet(number, query))
                        .transpose()?
                        .flatten(),
                })
            });
        Ok(SearchResults {
            total: files.kept().count(),
            items,
            folders,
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
