//! Search facets, and the number of files that each facet value matches.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use oxrdf::{NamedNodeRef, Term};
use rustc_hash::{FxHashMap, FxHashSet};
use valise_ingest::address::BaseUrl;
use valise_rdf::terms;
use valise_rdf::vocab::{dc, dcterms, exif, schema, sioc, skos};

use super::files::Candidates;
use super::{FileType, Result};

/// A file's date is the first of these properties that it has.
pub const DATES: [NamedNodeRef<'_>; 4] = [
    dc::DATE,
    exif::DATE_TIME_ORIGINAL,
    schema::DATE_CREATED,
    dcterms::MODIFIED,
];
const MAX_VALUES: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Facet {
    Type,
    Author,
    Tag,
    Year,
    Camera,
    Folder,
}

/// Facet values with their file counts: the most common values, or the latest years.
pub type Counts = Vec<(String, usize)>;
/// The files that have each value. A file may be listed twice.
pub type Values = FxHashMap<String, Vec<usize>>;
pub type Dates = Vec<Option<Rc<str>>>;

impl Facet {
    pub const ALL: [Self; 6] = [
        Self::Type,
        Self::Author,
        Self::Tag,
        Self::Year,
        Self::Camera,
        Self::Folder,
    ];

    /// Returns the facet's name in URLs.
    pub fn name(self) -> &'static str {
        ["type", "author", "tag", "year", "camera", "folder"][self as usize]
    }

    /// Returns whether `value` satisfies the chosen value. A folder's value is its IRI without the
    /// base URL, and matches everything beneath it.
    pub(super) fn matches(self, chosen: &str, value: &str) -> bool {
        match self {
            Self::Folder => value.starts_with(chosen),
            Self::Tag => value.to_lowercase() == chosen.to_lowercase(),
            _ => value == chosen,
        }
    }

    pub(super) fn values(
        self,
        files: &Candidates<'_>,
        dates: &Dates,
        base: &BaseUrl,
    ) -> Result<Values> {
        let mut values = Values::default();
        let property = match self {
            Self::Type => dc::FORMAT,
            Self::Author => dc::CREATOR,
            Self::Tag => sioc::TOPIC,
            Self::Camera => exif::MODEL,
            Self::Folder => sioc::HAS_CONTAINER,
            Self::Year => {
                let mut years = FxHashMap::<&str, Vec<_>>::default();
                for (number, date) in dates.iter().enumerate() {
                    let year = date.as_deref().and_then(|date| date.get(..4));
                    year.into_iter()
                        .for_each(|year| years.entry(year).or_default().push(number));
                }
                return Ok(years
                    .into_iter()
                    .map(|(year, files)| (year.to_owned(), files))
                    .collect());
            }
        };
        for matching in files.values(property)?.chunk_by(|a, b| a.0 == b.0) {
            let term = files.view.snapshot.term(matching[0].0)?;
            let text = &*terms::text(&term);
            let names: Vec<String> = match self {
                Self::Type if FileType::of(text).next().is_some() => FileType::of(text)
                    .map(|file_type| file_type.name.into())
                    .collect(),
                Self::Tag => tag_names(term, files, base)?,
                Self::Folder => text
                    .strip_prefix(base.as_str())
                    .map(Into::into)
                    .into_iter()
                    .collect(),
                _ => vec![text.to_owned()],
            };
            names.into_iter().for_each(|name| {
                values
                    .entry(name)
                    .or_default()
                    .extend(matching.iter().map(|(_, number)| *number))
            });
        }
        Ok(values)
    }

    pub(super) fn count(self, mut values: Values) -> Counts {
        if self == Self::Tag {
            values = without_case_twins(values);
        }
        let counts = values.into_iter().map(|(value, mut matching)| {
            matching.sort_unstable();
            matching.dedup();
            (value, matching.len())
        });
        let mut counts = match self {
            Self::Folder => by_subfolder(counts.collect()),
            _ => counts.collect(),
        };
        match self {
            Self::Year => counts.sort_unstable_by(|a, b| b.cmp(a)),
            _ => counts.sort_unstable_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0))),
        }
        counts.truncate(MAX_VALUES);
        counts
    }
}

pub fn dates(files: &Candidates<'_>) -> Result<Dates> {
    let mut dates = vec![None; files.all.len()];
    for property in DATES {
        for matching in files.values(property)?.chunk_by(|a, b| a.0 == b.0) {
            if matching.iter().any(|(_, number)| dates[*number].is_none()) {
                let date = Rc::<str>::from(terms::text(&files.view.snapshot.term(matching[0].0)?));
                for (_, number) in matching {
                    dates[*number].get_or_insert_with(|| Rc::clone(&date));
                }
            }
        }
    }
    Ok(dates)
}

/// Joins the values that differ only in case, under the first of them.
fn without_case_twins(values: Values) -> Values {
    let mut joined = FxHashMap::<String, (String, Vec<usize>)>::default();
    for (value, files) in BTreeMap::from_iter(values) {
        joined
            .entry(value.to_lowercase())
            .or_insert((value, Vec::new()))
            .1
            .extend(files);
    }
    joined.into_values().collect()
}

/// Returns the names of a tag and of every tag reachable from it through `skos:broader`.
pub(super) fn tag_names(tag: Term, files: &Candidates<'_>, base: &BaseUrl) -> Result<Vec<String>> {
    let (mut found, mut left) = (FxHashSet::default(), vec![tag]);
    while let Some(next) = left.pop() {
        if found.insert(next.clone()) {
            // A hierarchy may spell the tag in lower case.
            left.extend(
                base.tag_name(&terms::text(&next))
                    .map(|name| Term::from(base.tag(&name.to_lowercase()))),
            );
            let pattern = [Some(next.as_ref()), Some(skos::BROADER.into()), None];
            let links = files
                .view
                .snapshot
                .matching_triples(&files.union, pattern, usize::MAX)?;
            left.extend(links.into_iter().map(|(link, _)| link.object));
        }
    }
    Ok(found
        .iter()
        .filter_map(|tag| base.tag_name(&terms::text(tag)))
        .collect())
}

/// Sums the counts for each direct subfolder of the folders' common ancestor.
fn by_subfolder(counts: Counts) -> Counts {
    let mut common = counts.first().map_or("", |(folder, _)| folder.as_str());
    for (folder, _) in &counts {
        while !folder.starts_with(common) {
            common = &common[..common
                .trim_end_matches('/')
                .rfind('/')
                .map_or(0, |slash| slash + 1)];
        }
    }
    let mut sums = FxHashMap::<&str, usize>::default();
    for (folder, count) in &counts {
        match folder[common.len()..].find('/') {
            Some(slash) => *sums.entry(&folder[..=common.len() + slash]).or_default() += count,
            None if counts.len() == 1 => drop(sums.insert(folder, *count)),
            None => {}
        }
    }
    sums.into_iter()
        .map(|(folder, count)| (folder.to_owned(), count))
        .collect()
}
