//! VoID statistics for a set of graphs, counted by scanning the key orders.

use oxrdf::Term;
use oxrdf::vocab::rdf;

use super::keys::KeyOrder;
use super::{Access, GraphSet, Pattern, Result, Snapshot, TermId};

#[derive(Default)]
pub struct Statistics {
    pub triples: u64,
    pub subjects: u64,
    pub objects: u64,
    /// Each property with its number of triples.
    pub properties: Vec<(Term, u64)>,
    /// Each class with its number of instances.
    pub classes: Vec<(Term, u64)>,
}

impl Snapshot {
    /// Computes statistics for the union of the graphs, counting each triple once.
    pub fn statistics(&self, graphs: GraphSet) -> Result<Statistics> {
        let mut statistics = Statistics::default();
        let all = [None; 3];
        self.count_by(KeyOrder::Spog, all, &graphs, |_, count| {
            statistics.subjects += 1;
            statistics.triples += count;
            Ok(())
        })?;
        self.count_by(KeyOrder::Ospg, all, &graphs, |_, _| {
            statistics.objects += 1;
            Ok(())
        })?;
        self.count_by(KeyOrder::Posg, all, &graphs, |property, count| {
            statistics.properties.push((self.term(property)?, count));
            Ok(())
        })?;
        if let Some(is_a) = self.term_id(rdf::TYPE.into())? {
            let typed = [None, Some(is_a), None];
            self.count_by(KeyOrder::Posg, typed, &graphs, |class, count| {
                statistics.classes.push((self.term(class)?, count));
                Ok(())
            })?;
        }
        Ok(statistics)
    }

    /// Visits each value of the order's first unbound position, with its number of triples.
    fn count_by(
        &self,
        order: KeyOrder,
        pattern: [Option<TermId>; 3],
        graphs: &GraphSet,
        mut visit: impl FnMut(TermId, u64) -> Result<()>,
    ) -> Result<()> {
        let position = order.positions()[pattern.iter().flatten().count()];
        let access = Access {
            order,
            wanted: [0, 1, 2, 3].map(|at| at == position),
            depth: 3,
        };
        let pattern = Pattern {
            terms: pattern,
            ranges: None,
        };
        let (mut scan, mut run) = (self.scan(graphs, pattern, access)?, None);
        while let Some(matches) = scan.next_batch()? {
            for same in matches.columns[position].chunk_by(TermId::eq) {
                if let Some((ended, count)) = run.take_if(|(current, _)| *current != same[0]) {
                    visit(ended, count)?;
                }
                run.get_or_insert((same[0], 0)).1 += same.len() as u64;
            }
        }
        run.map_or(Ok(()), |(term, count)| visit(term, count))
    }
}
