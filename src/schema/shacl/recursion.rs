//! Shapes that refer to themselves, which SHACL leaves undefined. A node conforms to one until it is shown
//! not to. The nodes wait in a queue, since a chain in the data may be of any length.

use rustc_hash::FxHashMap;

use super::validate::Validator;
use super::{Shape, ShapeId};
use crate::graph::Id;

type Question = (ShapeId, Id);

pub(super) struct Cycles {
    /// For each shape in a cycle, a number that the shapes of that cycle share.
    cycle_of: Vec<Option<ShapeId>>,
    /// The cycles that are being settled. None refers to one before it.
    open: Vec<OpenCycle>,
}

struct OpenCycle {
    cycle: Option<ShapeId>,
    queue: Vec<Question>,
    /// For each assumption, the questions whose answers rest on it.
    dependents: FxHashMap<Question, Vec<Question>>,
}

impl Cycles {
    /// Finds the strongly connected components, by Kosaraju's two searches.
    pub fn among(shapes: &[Shape<'_>]) -> Self {
        let refers_to = |shape: &Shape<'_>| {
            Vec::from_iter(
                shape
                    .constraints
                    .iter()
                    .flat_map(|constraint| constraint.shapes()),
            )
        };
        let (forward, mut backward) = (
            Vec::from_iter(shapes.iter().map(refers_to)),
            vec![Vec::new(); shapes.len()],
        );
        for (from, targets) in forward.iter().enumerate() {
            targets.iter().for_each(|to| backward[*to].push(from));
        }
        let (mut is_seen, mut finished) = (vec![false; shapes.len()], Vec::new());
        let mut stack = Vec::from_iter((0..shapes.len()).map(|shape| (shape, false)));
        while let Some((shape, is_finished)) = stack.pop() {
            if is_finished {
                finished.push(shape);
            } else if !std::mem::replace(&mut is_seen[shape], true) {
                stack.push((shape, true));
                stack.extend(forward[shape].iter().map(|next| (*next, false)));
            }
        }
        let mut component = vec![None; shapes.len()];
        for root in finished.into_iter().rev() {
            let mut remaining = vec![root];
            while let Some(shape) = remaining.pop() {
                if component[shape].is_none() {
                    component[shape] = Some(root);
                    remaining.extend(&backward[shape]);
                }
            }
        }
        let cycle_of = |shape: ShapeId| {
            component[shape].filter(|_| {
                forward[shape]
                    .iter()
                    .any(|next| component[*next] == component[shape])
            })
        };
        Self {
            cycle_of: (0..shapes.len()).map(cycle_of).collect(),
            open: Vec::new(),
        }
    }

    pub fn includes(&self, shape: ShapeId) -> bool {
        self.cycle_of[shape].is_some()
    }
}

impl Validator<'_> {
    /// `asker` is the check that needs the answer.
    pub(super) fn conforms_in_cycle(
        &mut self,
        shape: ShapeId,
        node: Id,
        asker: Option<Question>,
    ) -> Result<bool, String> {
        let (question, cycle) = ((shape, node), self.cycles.cycle_of[shape]);
        if let Some(open) = self
            .cycles
            .open
            .last_mut()
            .filter(|open| open.cycle == cycle)
        {
            open.dependents.entry(question).or_default().extend(asker);
            return Ok(*self.known.entry(question).or_insert_with(|| {
                open.queue.push(question);
                true
            }));
        } else if let Some(known) = self.known.get(&question) {
            return Ok(*known);
        }
        self.known.insert(question, true);
        self.cycles.open.push(OpenCycle {
            cycle,
            queue: vec![question],
            dependents: FxHashMap::default(),
        });
        while let Some(next) = self
            .cycles
            .open
            .last_mut()
            .and_then(|open| open.queue.pop())
        {
            if self.known[&next] && !self.check(next.0, next.1, None)? {
                self.known.insert(next, false);
                if let Some(open) = self.cycles.open.last_mut() {
                    open.queue
                        .extend(open.dependents.remove(&next).into_iter().flatten());
                }
            }
        }
        self.cycles.open.pop();
        Ok(self.known[&question])
    }
}
