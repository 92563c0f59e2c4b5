//! VoID statistics for a set of graphs, counted by scanning the key orders.

use std::rc::Rc;

use oxrdf::Term;
use oxrdf::vocab::rdf;

use super::keys::KeyOrder;
use super::{GraphSet, Result, Snapshot, TermId};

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
        let graphs = Rc::new(graphs);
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
        graphs: &Rc<GraphSet>,
        mut visit: impl FnMut(TermId, u64) -> Result<()>,
    ) -> Result<()> {
        let place = order.places()[pattern.iter().flatten().count()];
        let mut run = None;
        for quad in self.scan_in_order(order, pattern, Rc::clone(graphs))? {
            let term = quad?.terms[place];
            if let Some((ended, count)) = run.take_if(|(current, _)| *current != term) {
                visit(ended, count)?;
            }
            run.get_or_insert((term, 0)).1 += 1;
        }
        run.map_or(Ok(()), |(term, count)| visit(term, count))
    }
}
