//! Finds the events or the contacts within files.

use oxrdf::{NamedNodeRef, Term};
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};
use valise_rdf::terms;
use valise_store::quads::{GraphId, GraphSet};
use valise_store::text::Query;

use super::Result;
use super::files::Candidates;
use crate::{StatementReader, View};

/// An event or a contact.
pub struct Item {
    pub term: Term,
    pub graph: GraphId,
    pub file: Term,
    pub(super) file_number: usize,
}

impl Item {
    /// Returns a reader for the graph that it is in. `view` must be the view that was searched.
    pub fn statements<'a>(&self, view: &'a View) -> StatementReader<'a> {
        view.read(RoaringBitmap::from([self.graph]))
    }
}

impl Candidates<'_> {
    /// Returns the things of these classes that match the query, and keeps only the files that have any.
    pub fn keep_with_items(
        &mut self,
        classes: &[NamedNodeRef<'_>],
        query: Option<&Query>,
    ) -> Result<Vec<Item>> {
        let (view, snapshot, mut found) = (self.view, &self.view.snapshot, Vec::new());
        let kept = self.kept().map(|number| &self.files[number]);
        let graphs = view.trust_filter.union(
            kept.flat_map(|file| file.data.into_iter().chain([file.description]))
                .collect(),
            &RoaringBitmap::new(),
        );
        snapshot.for_each_with_object(&graphs, self.ids(classes)?, |[subject, ..], graph| {
            found.push((graph, subject));
            Ok(())
        })?;
        found.sort_unstable();
        found.dedup();
        let holders = RoaringBitmap::from_iter(found.iter().map(|(graph, _)| *graph)).into();
        let having = query.map_or(Ok(Vec::new()), |query| {
            subjects_by_phrase(view, &holders, query)
        })?;
        let (mut items, mut files) = (Vec::new(), FxHashMap::default());
        for (graph, subject) in found {
            let term = snapshot.term(subject)?;
            let key = (graph, terms::text(&term).into_owned());
            if query.is_none_or(|query| query.holds(|phrase| having[phrase].contains(&key)))
                && let Some(file_number) = self.number_of(graph)?
            {
                let file = match files.get(&file_number) {
                    Some(known) => Term::clone(known),
                    None => snapshot.term(self.all[file_number].subject.unwrap_or_default())?,
                };
                files.entry(file_number).or_insert_with(|| file.clone());
                items.push(Item {
                    term,
                    graph,
                    file,
                    file_number,
                });
            }
        }
        self.keep_only(files.into_keys());
        Ok(items)
    }
}

/// Returns, for each phrase, the things that have it. A thing also has the words of its parts, such as
/// addresses or attendees, whose IRIs continue its own.
fn subjects_by_phrase(
    view: &View,
    graphs: &GraphSet,
    query: &Query,
) -> Result<Vec<FxHashSet<(GraphId, String)>>> {
    let subjects = |literals| {
        let mut having = FxHashSet::default();
        view.snapshot
            .for_each_with_object(graphs, literals, |[subject, ..], graph| {
                let iri = terms::text(&view.snapshot.term(subject)?).into_owned();
                let fragment = iri.find('#').unwrap_or(iri.len());
                having.extend(
                    iri[fragment..]
                        .match_indices('/')
                        .map(|(end, _)| (graph, iri[..fragment + end].to_owned())),
                );
                having.insert((graph, iri));
                Ok(())
            })?;
        Ok(having)
    };
    super::terms_by_phrase(view, query, true)?
        .into_iter()
        .map(subjects)
        .collect()
}
