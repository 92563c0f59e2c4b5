//! Finds the files that match a query, and scores them.
//!
//! The score is BM25 for a file's text, plus a fixed weight for each other place that a word is in. All
//! statistics are over the readable files, so that the order tells nothing of any others.

use oxrdf::vocab::rdfs;
use oxrdf::{NamedNodeRef, Term};
use roaring::{RoaringBitmap, RoaringTreemap};
use rustc_hash::FxHashMap;
use valise_ingest::address::{BaseUrl, META};
use valise_rdf::terms;
use valise_rdf::vocab::{dc, schema, sioc, skos, valise};
use valise_store::quads::GraphId;
use valise_store::text::{BodyMatch, Key, Query, Snippet};

use super::files::{Candidates, IndexedFile};
use super::{Facet, Result, facets};
use crate::View;

/// Properties that the server generates. Their values are common to many files and are not part of
/// their content.
const UNSEARCHED: [NamedNodeRef<'_>; 7] = [
    valise::STATUS,
    valise::MESSAGE,
    valise::ERROR,
    valise::WARNING,
    dc::FORMAT,
    schema::ENCODING_FORMAT,
    sioc::NAME,
];
const NAMES: [NamedNodeRef<'_>; 2] = [rdfs::LABEL, dc::TITLE];
const FOLDER_NAMES: [NamedNodeRef<'_>; 2] = [rdfs::LABEL, skos::PREF_LABEL];

/// On this scale, one mention in a text of average length is 1, and very many approach 2.2.
const IN_NAME: f32 = 3.0;
/// A name of this many characters gains 0.5. That is left out for a word that very many names have.
const SHORT_NAME: f32 = 10.0;
const MAX_COMPARED_NAMES: usize = 5_000;
const IN_LITERAL: f32 = 1.5;
const IN_FOLDER_NAME: f32 = 0.5;
/// Another form of a word counts this much of the word as it was typed.
const VARIANT: f32 = 0.6;
/// BM25's `k1` and `b`.
const SATURATION: f32 = 1.2;
const LENGTH_EFFECT: f32 = 0.75;

/// The literals and the bodies that have a phrase, readable or not.
type Occurrences = (RoaringTreemap, FxHashMap<Key, BodyMatch>);

impl<'a> Candidates<'a> {
    /// Returns the files that match the query, scored, and the IRIs of the folders that match by their
    /// own names and tags. Each phrase may match in a different part of a file.
    pub fn matching(view: &'a View, query: &Query, base: &BaseUrl) -> Result<(Self, Vec<String>)> {
        let bodies = query
            .phrases
            .iter()
            .map(|phrase| Ok(view.texts.bodies(phrase)?));
        let bodies = bodies.collect::<Result<Vec<_>>>()?;
        let occurrences = Vec::from_iter(
            super::terms_by_phrase(view, query, true)?
                .into_iter()
                .zip(bodies),
        );
        let mut files = match Self::of(view, [])?.families_with(query, &occurrences, base)? {
            Some(families) => {
                let rows = families
                    .iter()
                    .filter_map(|main| view.files.of_family(main));
                let bodies = occurrences.iter().flat_map(|(_, bodies)| bodies.keys());
                let mut found = Vec::from_iter(
                    rows.map(|row| row.description)
                        .chain(bodies.flat_map(|key| view.files.with_body(*key))),
                );
                found.sort_unstable();
                Self::of(
                    view,
                    IndexedFile::among(view, &(RoaringBitmap::from_iter(found) & &view.readable)),
                )?
            }
            None => Self::of(view, IndexedFile::all(view))?,
        };
        let folders = files.keep_matching(query, occurrences, view.readable_files, base)?;
        Ok((files, folders))
    }

    /// Returns the main graphs of the families with a literal or a tag that has any of the phrases.
    /// Returns `None` if a folder's name has one, which counts for all the files beneath it.
    fn families_with(
        &self,
        query: &Query,
        occurrences: &[Occurrences],
        base: &BaseUrl,
    ) -> Result<Option<RoaringBitmap>> {
        let (view, folder_names) = (self.view, self.ids(&FOLDER_NAMES)?);
        let (mut graphs, mut has_folder, mut tagged) =
            (Vec::new(), false, FxHashMap::<_, Vec<_>>::default());
        let terms = occurrences.iter().flat_map(|(terms, _)| terms);
        view.snapshot
            .for_each_with_object(&self.readable, terms, |[_, property, _], graph| {
                has_folder |= folder_names.contains(&property)
                    && view.files.get(graph).is_some_and(|row| row.is_folder);
                graphs.push(graph);
                Ok(())
            })?;
        if has_folder {
            return Ok(None);
        }
        view.snapshot
            .for_each_with_property(&self.readable, sioc::TOPIC, |_, topic, graph| {
                tagged.entry(topic).or_default().push(graph)
            })?;
        for (topic, having) in tagged {
            let names = facets::tag_names(view.snapshot.term(topic)?, self, base)?;
            if names
                .iter()
                .any(|name| query.phrases.iter().any(|phrase| phrase.is_in(name)))
            {
                graphs.extend(having);
            }
        }
        graphs.sort_unstable();
        let mut graphs = RoaringBitmap::from_iter(graphs);
        for graph in &graphs & &view.trust_filter.custom_named {
            graphs.insert(view.snapshot.family_of(graph)?);
        }
        Ok(Some(graphs))
    }

    fn keep_matching(
        &mut self,
        query: &Query,
        occurrences: Vec<Occurrences>,
        readable_files: usize,
        base: &BaseUrl,
    ) -> Result<Vec<String>> {
        let (mut matches, mut folders, mut containers) = (Vec::new(), Vec::new(), None);
        let tags = Facet::Tag.values(self, &Vec::new(), base)?;
        for (phrase, (terms, bodies)) in query.phrases.iter().zip(occurrences) {
            let (mut weights, named) = self.weigh_literals(terms)?;
            // These include the broader tags, which the file's own description does not name.
            for number in tags
                .iter()
                .filter(|(name, _)| phrase.is_in(name))
                .flat_map(|(_, files)| files)
            {
                weights[*number] = IN_LITERAL.max(weights[*number]);
            }
            let named_iris = self.folder_iris(&named, base)?;
            if !named_iris.is_empty() {
                let containers = match &mut containers {
                    Some(known) => known,
                    unknown => unknown.insert(Facet::Folder.values(self, &Vec::new(), base)?),
                };
                let is_named = |folder: &str| {
                    folder.match_indices('/').any(|(end, _)| {
                        named_iris
                            .binary_search_by(|iri| iri[base.as_str().len()..].cmp(&folder[..=end]))
                            .is_ok()
                    })
                };
                for number in containers
                    .iter()
                    .filter(|(folder, _)| is_named(folder))
                    .flat_map(|(_, files)| files)
                {
                    weights[*number] += IN_FOLDER_NAME;
                }
            }
            self.weigh_bodies(&bodies, &mut weights);
            let having = RoaringTreemap::from_iter(
                (0..)
                    .zip(&weights)
                    .filter(|(_, weight)| **weight > 0.0)
                    .map(|(number, _)| number),
            );
            let (all, some) = (readable_files as f32, having.len() as f32);
            let rarity = ((all - some + 0.5) / (some + 0.5)).ln_1p();
            self.all
                .iter_mut()
                .zip(&weights)
                .for_each(|(file, weight)| file.score += rarity * weight);
            matches.push(having);
            folders.push(named.iter().map(u64::from).collect());
        }
        self.keep_only(
            query
                .combine(&matches)
                .into_iter()
                .map(|number| number as usize),
        );
        self.folder_iris(
            &query
                .combine(&folders)
                .into_iter()
                .map(|graph| graph as GraphId)
                .collect(),
            base,
        )
    }

    /// Returns the IRIs of the folders that have a tag, or a narrower one.
    pub fn folders_tagged(&self, tag: &str, base: &BaseUrl) -> Result<Vec<String>> {
        let (snapshot, mut tagged, mut graphs) =
            (&self.view.snapshot, Vec::new(), RoaringBitmap::new());
        snapshot.for_each_with_property(&self.readable, sioc::TOPIC, |_, topic, graph| {
            tagged.push((topic, graph))
        })?;
        for (topic, graph) in tagged {
            if self.number_of(graph)?.is_none()
                && facets::tag_names(snapshot.term(topic)?, self, base)?
                    .iter()
                    .any(|name| Facet::Tag.matches(tag, name))
            {
                graphs.insert(graph);
            }
        }
        self.folder_iris(&graphs, base)
    }

    pub fn snippet(&self, number: usize, query: &Query) -> Result<Option<Snippet>> {
        let (file, view) = (&self.all[number], self.view);
        let text = match (
            self.files[number].body.filter(|_| file.is_body_hit),
            file.matched_literal,
        ) {
            (Some(key), _) => view.texts.body(key)?,
            (_, Some(id)) => Some(match view.snapshot.term(id)? {
                Term::NamedNode(address) => {
                    address.as_str().trim_start_matches("mailto:").to_owned()
                }
                literal => terms::text(&literal).into_owned(),
            }),
            _ => None,
        };
        Ok(text.and_then(|text| query.snippet(&text)))
    }

    /// Returns each file's weight for having one of these terms, and the graphs of the folders that are named by one.
    fn weigh_literals(&mut self, terms: RoaringTreemap) -> Result<(Vec<f32>, RoaringBitmap)> {
        let (unsearched, names, folder_names) = (
            self.ids(&UNSEARCHED)?,
            self.ids(&NAMES)?,
            self.ids(&FOLDER_NAMES)?,
        );
        let mut named = Vec::new();
        let (view, readable) = (self.view, self.readable.clone());
        let (mut weights, mut folders) = (vec![0.0; self.all.len()], RoaringBitmap::new());
        view.snapshot.for_each_with_object(
            &readable,
            terms,
            |[subject, property, literal], graph| {
                let Some(number) = self.number_of(graph)? else {
                    folders.extend(folder_names.contains(&property).then_some(graph));
                    return Ok(());
                };
                let file = &mut self.all[number];
                if file.subject == Some(subject) && names.contains(&property) {
                    weights[number] = IN_NAME;
                    named.push((number, literal));
                } else if self.files[number].description != graph || !unsearched.contains(&property)
                {
                    weights[number] = IN_LITERAL.max(weights[number]);
                    file.matched_literal.get_or_insert(literal);
                }
                Ok(())
            },
        )?;
        // The more of a name that a word is, the more it tells.
        for (number, literal) in named.iter().filter(|_| named.len() <= MAX_COMPARED_NAMES) {
            let length = terms::text(&view.snapshot.term(*literal)?).chars().count() as f32;
            weights[*number] = weights[*number].max(IN_NAME + SHORT_NAME / (SHORT_NAME + length));
        }
        Ok((weights, folders))
    }

    fn weigh_bodies(&mut self, bodies: &FxHashMap<Key, BodyMatch>, weights: &mut [f32]) {
        let readable = Vec::from_iter(
            self.files
                .iter()
                .enumerate()
                .filter_map(|(number, file)| Some((number, *bodies.get(&file.body?)?))),
        );
        let average =
            readable.iter().map(|(_, body)| body.bytes).sum::<u64>() as f32 / readable.len() as f32;
        for (
            number,
            BodyMatch {
                exact,
                variants,
                bytes,
            },
        ) in readable
        {
            let count = exact as f32 + VARIANT * variants.saturating_sub(exact) as f32;
            let length = 1.0 - LENGTH_EFFECT + LENGTH_EFFECT * bytes as f32 / average;
            weights[number] += count * (SATURATION + 1.0) / (count + SATURATION * length);
            self.all[number].is_body_hit = true;
        }
    }

    /// Returns the sorted IRIs of the folders with these graphs. A home's name would match all in it, so
    /// it does not count.
    fn folder_iris(&self, graphs: &RoaringBitmap, base: &BaseUrl) -> Result<Vec<String>> {
        let mut iris = Vec::new();
        for graph in graphs {
            let name = self.view.snapshot.name(graph)?;
            let iri = name.as_str().strip_suffix(META).unwrap_or_default();
            let is_in_home = iri.strip_prefix(base.as_str()).is_some_and(|path| {
                path.matches('/').count() > "/DAV/home/user/".matches('/').count()
            });
            iris.extend(is_in_home.then(|| iri.to_owned()));
        }
        iris.sort();
        Ok(iris)
    }
}
