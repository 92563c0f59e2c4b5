//! Compiled expressions. `kernels` evaluates a whole column on its ids where it can, and `rows`
//! evaluates the remaining rows on their values.

mod kernels;
mod rows;
mod spatial;

use std::borrow::Cow;
use std::sync::Arc;

use valise_store::quads::TermId;
use valise_store::quads::ids::{FALSE, TRUE, UNBOUND};
use valise_system::budget;

pub use kernels::{HARD, order_of_inline};

use crate::Result;
use crate::batch::{Batch, Var, Vars, rows_where};
use crate::context::Context;
use crate::functions::{Arithmetic, Comparison, Function, Regex, Replacement, SpatialCall, Value};
use crate::terms::{Identity, is_private};

/// The number of recent results that are kept, so that a repeated value is not computed again.
const REMEMBERED: usize = 1_024;

#[derive(Clone)]
pub enum Expr {
    /// A term's id and value. An error is unbound and has no value.
    Constant(TermId, Option<Box<Value<'static>>>),
    Variable(Var),
    Bound(Var),
    Apply(Operator, Vec<Expr>),
}

#[derive(Clone)]
pub enum Operator {
    Not,
    And,
    Or,
    Compare(Comparison),
    SameTerm,
    /// Whether the first operand equals any other.
    In,
    /// Whether the operand is one of these IRIs, sorted by id.
    InIris(Vec<TermId>),
    Arithmetic(Arithmetic),
    If,
    Coalesce,
    Call(Function),
    Spatial(SpatialCall),
    Concat,
    /// `REGEX`, with its expression if that is constant. Otherwise the pattern and flags are operands.
    Matches(Option<Arc<Regex>>),
    /// `REPLACE`, likewise. The operands are the text, the pattern, the replacement and the flags.
    Replace(Option<Arc<Regex>>, Option<Arc<Replacement>>),
    Like,
    Random,
    Uuid,
    NewBlankNode,
    /// The blank node for a text within a solution. The operands are the solution's own node and the text.
    BlankNodeFor,
    /// A number that equal values share, on which they can be joined. It is unbound if there is none.
    EqualityKey,
}

impl Expr {
    pub fn variables(&self) -> Vars {
        let mut variables = Vars::new();
        self.any(&mut |part| {
            if let Self::Variable(var) | Self::Bound(var) = part {
                variables.insert(*var);
            }
            false
        });
        variables
    }

    /// Returns whether two evaluations on one solution may differ.
    pub fn is_volatile(&self) -> bool {
        self.any(&mut |part| {
            matches!(
                part,
                Self::Apply(
                    Operator::Random | Operator::Uuid | Operator::NewBlankNode,
                    _
                )
            )
        })
    }

    /// Returns whether it usually needs no more than ids.
    pub fn is_cheap(&self) -> bool {
        !self.any(
            &mut |part| matches!(part, Self::Apply(operator, _) if !kernels::has_kernel(operator)),
        )
    }

    /// Returns whether the result may be any of several variables' ids.
    pub fn mixes_ids(&self) -> bool {
        matches!(self, Self::Apply(Operator::If | Operator::Coalesce, _))
    }

    fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        test(self)
            || matches!(self, Self::Apply(_, operands) if operands.iter().any(|operand| operand.any(test)))
    }
}

impl Context<'_> {
    /// Returns the result for each row, or [`HARD`] where it takes more than ids to compute.
    pub fn easy_ids<'b>(&self, expr: &Expr, batch: &'b Batch) -> Result<Cow<'b, [TermId]>> {
        Ok(match expr.is_cheap() {
            true => kernels::evaluate(expr, batch)?,
            false => vec![HARD; batch.len].into(),
        })
    }

    /// Returns the result for each row, which is unbound if there is an error.
    pub fn ids<'b>(
        &self,
        expr: &Expr,
        batch: &'b Batch,
        identity: Identity,
    ) -> Result<Cow<'b, [TermId]>> {
        let identity = if expr.mixes_ids() {
            Identity::Canonical
        } else {
            identity
        };
        let mut ids = self.easy_ids(expr, batch)?;
        if identity == Identity::Canonical && ids.iter().any(|id| is_private(*id)) {
            ids.to_mut()
                .iter_mut()
                .for_each(|id| *id = self.terms.canonical(*id));
        }
        if ids.contains(&HARD) {
            let id = |value: Value<'_>| self.terms.id_of_value(&value, identity);
            self.compute(expr, batch, ids.to_mut(), |row| {
                self.value(expr, batch, row).map_or(UNBOUND, id)
            })?;
        }
        Ok(ids)
    }

    /// Returns the rows that pass a filter.
    pub fn passing(&self, expr: &Expr, batch: &Batch) -> Result<Vec<u32>> {
        let mut ids = self.easy_ids(expr, batch)?;
        let is_decided = |id: TermId| id | 1 == TRUE || id == UNBOUND;
        if !ids.iter().fold(true, |all, id| all & is_decided(*id)) {
            ids.to_mut()
                .iter_mut()
                .filter(|id| !is_decided(**id))
                .for_each(|id| *id = HARD);
            let passes = |row| {
                if self.truth(expr, batch, row) == Some(true) {
                    TRUE
                } else {
                    FALSE
                }
            };
            self.compute(expr, batch, ids.to_mut(), passes)?;
        }
        Ok(rows_where(batch.len, |row| ids[row] == TRUE))
    }

    /// Replaces each [`HARD`] id.
    fn compute(
        &self,
        expr: &Expr,
        batch: &Batch,
        ids: &mut [TermId],
        result: impl Fn(usize) -> TermId,
    ) -> Result<()> {
        let variables = expr.variables();
        let only = variables
            .first()
            .filter(|_| variables.len() == 1 && batch.len > 16 && !expr.is_volatile());
        let inputs = only.and_then(|var| batch.column(*var));
        let mut recent = vec![(HARD, HARD); inputs.map_or(0, |_| REMEMBERED)];
        for (row, id) in ids.iter_mut().enumerate().filter(|(_, id)| **id == HARD) {
            budget::tick()?;
            *id = match inputs.map(|inputs| inputs[row]) {
                Some(input) => {
                    let entry = &mut recent
                        [(input.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % REMEMBERED];
                    if entry.0 != input {
                        *entry = (input, result(row));
                    }
                    entry.1
                }
                None => result(row),
            };
        }
        self.terms.check()
    }
}
