//! Turns IRIs into distinct Python names, and texts into string literals.

use heck::ToSnakeCase;
use percent_encoding::percent_decode_str;
use rustc_hash::{FxHashMap, FxHashSet};
use unicode_ident::{is_xid_continue, is_xid_start};
use unicode_normalization::UnicodeNormalization;

use crate::graph::Id;

/// Python's keywords, and the names that the module's own code uses.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally for \
    from global if import in is lambda nonlocal not or pass raise return try while with yield \
    Many Maybe One Resource Values TYPE NotImplemented TypeError ValueError all annotations bool classmethod collections create datetime decimal \
    delete float graph hash int isinstance iter len list mro next node object rdflib repr set str super type typing uuid";

#[derive(Default)]
pub struct Names {
    classes: FxHashSet<String>,
    /// For each attribute's name, the classes that have it, each with its definition.
    attributes: FxHashMap<String, Vec<(Id, String)>>,
}

impl Names {
    pub fn for_class(&mut self, iri: &str) -> String {
        let local = local_name(iri);
        let words = local.split(|c| !is_xid_continue(c)).flat_map(|word| {
            let mut letters = word.chars();
            letters
                .next()
                .into_iter()
                .flat_map(char::to_uppercase)
                .chain(letters)
        });
        let name = first_free(&String::from_iter(words), "Class", |name| {
            !self.classes.contains(name)
        });
        self.classes.insert(name.clone());
        name
    }

    /// Two classes may use one name for different things, unless `is_related` says that a class inherits both.
    pub fn for_attribute(
        &mut self,
        iri: &str,
        class: Id,
        definition: &str,
        is_related: impl Fn(Id) -> bool,
    ) -> String {
        let name = first_free(&local_name(iri).to_snake_case(), "p_", |name| {
            let mut uses = self.attributes.get(name).into_iter().flatten();
            !self.classes.contains(name)
                && uses.all(|(other, known)| known == definition || !is_related(*other))
        });
        self.attributes
            .entry(name.clone())
            .or_default()
            .push((class, definition.to_owned()));
        name
    }
}

fn local_name(iri: &str) -> String {
    let last = iri
        .rsplit(['#', '/', ':'])
        .find(|part| !part.is_empty())
        .unwrap_or_default();
    percent_decode_str(last).decode_utf8_lossy().into_owned()
}

fn first_free(wanted: &str, prefix: &str, is_free: impl Fn(&str) -> bool) -> String {
    // Python compares names in NFKC.
    let mut stem = String::from_iter(wanted.nfkc().filter(|c| is_xid_continue(*c)));
    if !stem.starts_with(is_xid_start) {
        stem.insert_str(0, prefix);
    }
    let first = if RESERVED.split_whitespace().any(|word| word == stem) {
        format!("{stem}_")
    } else {
        stem.clone()
    };
    let mut candidates = [first]
        .into_iter()
        .chain((2..).map(|number| format!("{stem}_{number}")));
    candidates.find(|name| is_free(name)).unwrap_or_default()
}

pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
