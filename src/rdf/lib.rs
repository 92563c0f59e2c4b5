//! RDF as Valise uses it: encoded terms, vocabularies, lint and the outcome of a load.

pub mod lint;
pub mod outcome;
pub mod syntax_error;
pub mod terms;
pub mod vocab;
