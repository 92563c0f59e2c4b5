//! Numbers a query's variables. A variable that a subquery does not project gets a number of its own.

use oxrdf::Variable;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::batch::Var;
use crate::terms::Identity;

/// The parser names an aggregate or a step of a path by a random number of about 32 hex digits.
const MIN_GENERATED_LENGTH: usize = 24;

#[derive(Default)]
pub struct Variables {
    all: Vec<Entry>,
    outermost: FxHashMap<String, Var>,
    subqueries: Vec<Subquery>,
}

#[derive(Default)]
struct Entry {
    name: String,
    /// The number of places in the query that bind it.
    bindings: usize,
}

struct Subquery {
    projected: FxHashSet<String>,
    own: FxHashMap<String, Var>,
}

impl Variables {
    pub fn hidden(&mut self) -> Var {
        self.all.push(Entry::default());
        (self.all.len() - 1) as Var
    }

    pub fn named(&mut self, name: &str) -> Var {
        let next = self.all.len() as Var;
        let var = self.define(name, next);
        if var == next {
            self.all.push(Entry {
                name: name.to_owned(),
                bindings: 0,
            });
        }
        var
    }

    /// Makes a name stand for `var`, unless it already stands for another, and returns what it
    /// stands for.
    pub fn define(&mut self, name: &str, var: Var) -> Var {
        let subquery = self
            .subqueries
            .iter_mut()
            .rfind(|subquery| !subquery.projected.contains(name));
        let scope = subquery.map_or(&mut self.outermost, |subquery| &mut subquery.own);
        *scope.entry(name.to_owned()).or_insert(var)
    }

    /// Like [`Self::named`], for a place that binds the variable.
    pub fn binding(&mut self, name: &str) -> Var {
        let var = self.named(name);
        self.all[var as usize].bindings += 1;
        var
    }

    /// A variable's values need canonical ids if they may be compared with those from another place.
    pub fn identity(&self, var: Var) -> Identity {
        match self.all[var as usize].bindings {
            0 | 1 => Identity::Private,
            _ => Identity::Canonical,
        }
    }

    pub fn enter(&mut self, projected: &[Variable]) {
        let projected = projected
            .iter()
            .map(|variable| variable.as_str().to_owned())
            .collect();
        self.subqueries.push(Subquery {
            projected,
            own: FxHashMap::default(),
        });
    }

    pub fn leave(&mut self) {
        self.subqueries.pop();
    }

    pub fn label(&self, var: Var) -> String {
        match self.all[var as usize].name.as_str() {
            name if name.is_empty() || is_generated(name) => format!("?_{var}"),
            name if name.starts_with("_:") => name.to_owned(),
            name => format!("?{name}"),
        }
    }

    /// Replaces the parser's own names in a text with labels.
    pub fn relabelled(&self, text: String) -> String {
        let generated = (0..)
            .zip(&self.all)
            .filter(|(_, entry)| is_generated(&entry.name));
        generated.fold(text, |text, (var, entry)| {
            text.replace(&format!("?{}", entry.name), &self.label(var))
        })
    }
}

fn is_generated(name: &str) -> bool {
    name.len() >= MIN_GENERATED_LENGTH
        && name
            .trim_start_matches("_:")
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
}
