//! Shows a plan that has run, as a table with one row for each step.

use std::sync::atomic::Ordering::Relaxed;

use oxrdf::vocab::xsd;
use oxrdf::{Literal, Term, Variable};

use crate::Row;
use crate::batch::Var;
use crate::context::Context;
use crate::plan::{Action, AggregateKind, Join, Operation, Plan, ScanStep, Slot, Step, Test};

const MAX_EXPRESSION_CHARS: usize = 200;
/// Marks each level of nesting. Unlike spaces, it survives in every format and on a page.
const INDENT: &str = "· ";

struct Table<'t, 'a> {
    context: &'t Context<'a>,
    plan: &'t Plan,
    rows: Vec<Row>,
}

pub fn table(context: &Context<'_>, plan: &Plan) -> (Vec<Variable>, Vec<Row>) {
    let mut table = Table {
        context,
        plan,
        rows: Vec::new(),
    };
    table.add(&plan.pipeline.steps, 0);
    (
        ["step", "estimate", "rows", "milliseconds"]
            .map(Variable::new_unchecked)
            .into(),
        table.rows,
    )
}

impl Table<'_, '_> {
    fn add(&mut self, steps: &[Step], depth: usize) {
        for step in steps {
            let (label, milliseconds) = (
                INDENT.repeat(depth) + &self.label(step),
                step.nanoseconds.load(Relaxed) as f64 / 1e6,
            );
            let cells = [
                Literal::from(label),
                Literal::from(step.estimate.round() as u64),
                Literal::from(step.rows.load(Relaxed)),
                Literal::new_typed_literal(format!("{milliseconds:.3}"), xsd::DECIMAL),
            ];
            self.rows
                .push(cells.map(|cell| Some(Term::from(cell))).into());
            match &step.action {
                Action::Union(branches) => branches.iter().zip(1..).for_each(|(branch, number)| {
                    let label =
                        Literal::from(format!("{}branch {number}", INDENT.repeat(depth + 1)));
                    self.rows.push(vec![Some(label.into()), None, None, None]);
                    self.add(branch, depth + 2);
                }),
                Action::Join(join) | Action::Minus(join, _) => {
                    self.add(&join.input.steps, depth + 1)
                }
                Action::Optional { steps, .. }
                | Action::Exists { steps, .. }
                | Action::Set { steps, .. } => self.add(steps, depth + 1),
                Action::Path(path) => self.add(&path.edge, depth + 1),
                _ => {}
            }
        }
    }

    fn label(&self, step: &Step) -> String {
        let text = String::from_iter(step.text.chars().take(MAX_EXPRESSION_CHARS));
        let name = |var: &Var| self.plan.variables.label(*var);
        match &step.action {
            Action::Scan(scan) => self.scan(step, scan),
            Action::Path(path) => format!(
                "follow {text} between {} and {}",
                self.slot(path.ends[0]),
                self.slot(path.ends[1])
            ),
            Action::Values(_) => "values".to_owned() + &self.list(" on ", step.reads.iter()),
            Action::Graphs(var, _) => format!("graphs {}", name(var)),
            Action::Alias(a, b) => format!("same term {} {}", name(a), name(b)),
            Action::TripleTerm(var, parts) => format!(
                "triple term {} of {}",
                name(var),
                parts.map(|part| self.slot(part)).join(" ")
            ),
            Action::Filter(_) => format!("filter {text}"),
            Action::Bind(var, ..) => format!("bind {} to {text}", name(var)),
            Action::Union(_) => "union".to_owned(),
            Action::Join(join) => self.join(join),
            Action::Minus(right, _) => "minus".to_owned() + &self.list(" on ", right.shared.iter()),
            Action::Optional { .. } => "optional".to_owned(),
            Action::Exists {
                test: Test::KeepIf(true),
                ..
            } => "exists".to_owned(),
            Action::Exists {
                test: Test::KeepIf(false),
                ..
            } => "not exists".to_owned(),
            Action::Exists {
                test: Test::Bind(var),
                ..
            } => format!("bind {} to exists", name(var)),
            Action::Set { .. } => "infer".to_owned(),
            Action::Reduce => "drop duplicates".to_owned(),
        }
    }

    fn scan(&self, step: &Step, ScanStep { scan, table, .. }: &ScanStep) -> String {
        let method = match (step.reads.is_empty(), table.get(), &scan.ranges) {
            (true, _, Some(_)) => "scan a range of",
            (true, _, None) => "scan",
            (false, Some(_), _) => "hash join",
            (false, None, _) => "look up",
        };
        format!(
            "{method} {}{}",
            scan.slots.map(|slot| self.slot(slot)).join(" "),
            self.list(" in ", scan.graph.variable.iter())
        )
    }

    fn join(&self, join: &Join) -> String {
        let operation = match &join.operation {
            None => "pattern".to_owned(),
            Some(Operation::Distinct(variables)) => {
                "distinct".to_owned() + &self.list(" ", variables.iter())
            }
            Some(Operation::Slice {
                start,
                length: None,
            }) => format!("offset {start}"),
            Some(Operation::Slice {
                start: 0,
                length: Some(length),
            }) => format!("limit {length}"),
            Some(Operation::Slice {
                start,
                length: Some(length),
            }) => format!("offset {start}, limit {length}"),
            Some(Operation::Sort { keys, limit }) => {
                let verb = limit.map_or("sort".to_owned(), |limit| format!("first {limit}"));
                verb + &self.list(" by ", keys.iter().map(|key| &key.variable))
            }
            Some(Operation::Group(keys, aggregates)) => {
                let named = aggregates.iter().map(|aggregate| {
                    format!(
                        ", {} as {}",
                        function_name(&aggregate.function),
                        self.plan.variables.label(aggregate.variable)
                    )
                });
                format!(
                    "group{}{}",
                    self.list(" by ", keys.iter()),
                    String::from_iter(named)
                )
            }
        };
        operation
            + &self.list(", for each ", join.seeds.iter())
            + &self.list(", joined by hash on ", join.shared.iter())
    }

    /// Returns the variables after a preposition, or nothing if there are none.
    fn list<'v>(&self, preposition: &str, variables: impl Iterator<Item = &'v Var>) -> String {
        let names = Vec::from_iter(variables.map(|var| self.plan.variables.label(*var)));
        if names.is_empty() {
            String::new()
        } else {
            format!("{preposition}{}", names.join(" "))
        }
    }

    fn slot(&self, slot: Slot) -> String {
        match slot {
            Slot::Variable(var) => self.plan.variables.label(var),
            Slot::Constant(id) => self
                .context
                .terms
                .term(id, 0)
                .map(|term| term.to_string())
                .unwrap_or_default(),
        }
    }
}

fn function_name(function: &AggregateKind) -> &'static str {
    match function {
        AggregateKind::CountRows | AggregateKind::Count => "COUNT",
        AggregateKind::Sum => "SUM",
        AggregateKind::Average => "AVG",
        AggregateKind::Min => "MIN",
        AggregateKind::Max => "MAX",
        AggregateKind::Sample => "SAMPLE",
        AggregateKind::Concat(_) => "GROUP_CONCAT",
    }
}
