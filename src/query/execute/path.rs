//! Follows a path from all the starts in a batch. The edges are read breadth first, each once.

use valise_store::quads::TermId;
use valise_system::budget;

use super::binding::slot_ids;
use crate::Result;
use crate::batch::{Batch, Flow, Sink, Var, finished};
use crate::context::Context;
use crate::key_table::{Buckets, KeyTable, MISSING};
use crate::plan::{PathStep, Step};
use crate::table::Pairs;

/// The part of the graph that the starts reach. The starts have the lowest numbers.
#[derive(Default)]
struct Reached {
    nodes: KeyTable,
    sources: Vec<u32>,
    targets: Vec<u32>,
}

impl Context<'_> {
    pub(super) fn path(&self, step: &Step, path: &PathStep, batch: Batch, sink: Sink<'_>) -> Flow {
        batch
            .split_by_bound(path.ends[1].variable())
            .into_iter()
            .try_for_each(|batch| match path.graph {
                Some(graph) => batch
                    .split_by_value(&[graph])
                    .try_for_each(|part| self.follow(step, path, part, sink)),
                None => self.follow(step, path, batch, sink),
            })
    }

    fn follow(&self, step: &Step, path: &PathStep, batch: Batch, sink: Sink<'_>) -> Flow {
        let run_from = |steps: &[Step], var: Var, nodes: Vec<TermId>, sink: Sink<'_>| {
            let mut inputs = Batch::of_len(nodes.len()).with(var, nodes);
            path.graph
                .into_iter()
                .for_each(|graph| inputs.set(graph, vec![batch.get(graph, 0); inputs.len]));
            finished(inputs.send(&mut |inputs| self.run(steps, inputs, sink)))
        };
        let mut reached = Reached::default();
        let starts = reached
            .nodes
            .insert(&[slot_ids(&batch, path.ends[0])], batch.len);
        let start_count = reached.nodes.len;
        reached.explore(path, |nodes, sink| {
            run_from(&path.edge, path.edge_ends[0], nodes, sink)
        })?;
        let Reached {
            nodes,
            sources,
            targets,
        } = reached;
        let (edges, starts) = (
            Buckets::of(&sources, nodes.len),
            Buckets::of(&starts, start_count),
        );

        let mut reaches_itself = vec![path.may_be_empty; start_count];
        if let Some((is_node, var)) = &path.is_node {
            let doubtful = Vec::from_iter(
                (0..start_count).filter(|start| edges.rows(*start as u32).is_empty()),
            );
            doubtful
                .iter()
                .for_each(|start| reaches_itself[*start] = false);
            run_from(
                is_node,
                *var,
                doubtful
                    .iter()
                    .map(|start| nodes.columns[0][*start])
                    .collect(),
                &mut |found| {
                    nodes
                        .find(&[found.ids(*var)], found.len)
                        .into_iter()
                        .for_each(|start| reaches_itself[start as usize] = true);
                    Ok(())
                },
            )?;
        }

        let end = path.ends[1].variable().filter(|end| !batch.has(*end));
        let wanted = end
            .is_none()
            .then(|| nodes.find(&[slot_ids(&batch, path.ends[1])], batch.len));
        let mut ends = Batch::of_len(nodes.len);
        end.into_iter()
            .for_each(|end| ends.set(end, nodes.columns[0].clone()));
        let mut pairs = Pairs::new(&batch, &ends, &step.kept, sink);
        // For each node, the last start that reached it.
        let (mut reached_by, mut found) = (vec![MISSING; nodes.len], Vec::new());
        for start in 0..start_count as u32 {
            found.clear();
            if reaches_itself[start as usize] {
                reached_by[start as usize] = start;
                found.push(start);
            }
            let (mut next, mut expanded) = (Some(start), found.len());
            while let Some(node) = next {
                budget::tick()?;
                let neighbours = edges.rows(node).iter().map(|edge| targets[*edge as usize]);
                found.extend(neighbours.filter(|target| {
                    std::mem::replace(&mut reached_by[*target as usize], start) != start
                }));
                next = found.get(expanded).copied().filter(|_| path.repeats);
                expanded += 1;
            }
            for row in starts.rows(start) {
                match wanted.as_ref().map(|wanted| wanted[*row as usize]) {
                    None => pairs.push(*row, &found)?,
                    Some(end) if reached_by.get(end as usize) == Some(&start) => {
                        pairs.push(*row, &[end])?
                    }
                    Some(_) => {}
                }
            }
        }
        pairs.flush()
    }
}

impl Reached {
    /// `edges_from` passes the edges that leave some nodes to a sink.
    fn explore(
        &mut self,
        path: &PathStep,
        edges_from: impl Fn(Vec<TermId>, Sink<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut explored = 0;
        while explored < self.nodes.len && (path.repeats || explored == 0) {
            let mut frontier = self.nodes.columns[0][explored..].to_vec();
            explored = self.nodes.len;
            frontier.sort_unstable();
            edges_from(frontier, &mut |edges| {
                self.sources
                    .extend(self.nodes.find(&[edges.ids(path.edge_ends[0])], edges.len));
                self.targets.extend(
                    self.nodes
                        .insert(&[edges.ids(path.edge_ends[1])], edges.len),
                );
                Ok(())
            })?;
        }
        Ok(())
    }
}
