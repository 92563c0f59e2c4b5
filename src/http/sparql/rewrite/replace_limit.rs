//! Bounds the memory that `REPLACE` uses. Its result can be as long as the product of two
//! arguments' lengths, and it cannot be interrupted. So its arguments pass through a function that
//! checks the query's budget first.

use std::mem;

use oxrdf::{Literal, NamedNode, Term};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function, GraphPattern};
use valise_system::budget;

use crate::sparql::parse::walk;

/// The leading space keeps this from clashing with any IRI in a query.
const CHECK_MEMORY: &str = " room for";

/// Adds a function that returns its first argument if the budget allows it to grow by the factor in
/// its second.
pub fn add_function(evaluator: QueryEvaluator) -> QueryEvaluator {
    evaluator.with_custom_function(NamedNode::new_unchecked(CHECK_MEMORY), |terms| {
        let [Term::Literal(text), factor @ ..] = terms else {
            return None;
        };
        let length = text.value().len() as u64 + 1;
        let factor = match factor {
            [Term::Literal(factor)] => factor.value().parse().ok()?,
            // If both lengths squared fit the budget, so does their product.
            _ => length,
        };
        budget::check_memory_for(length.saturating_mul(factor));
        Some(text.clone().into())
    })
}

pub fn bound(pattern: &mut GraphPattern) {
    walk::each_expression(pattern, &mut |expression| {
        let Expression::FunctionCall(Function::Replace, arguments) = expression else {
            return;
        };
        match arguments.as_mut_slice() {
            [text, _, Expression::Literal(new), ..] => guard(text, Some(new.value().len())),
            [text, _, new, ..] => [text, new]
                .into_iter()
                .for_each(|argument| guard(argument, None)),
            _ => {}
        }
    });
}

fn guard(argument: &mut Expression, factor: Option<usize>) {
    let factor = factor.map(|factor| Literal::from(factor as u64).into());
    let text = mem::replace(argument, Literal::from(false).into());
    let function = Function::Custom(NamedNode::new_unchecked(CHECK_MEMORY));
    *argument = Expression::FunctionCall(function, [text].into_iter().chain(factor).collect());
}
