//! RDF support for Valise: term encoding, vocabularies, lint and load outcomes.

pub mod csv;
pub mod lint;
pub mod outcome;
pub mod syntax_error;
pub mod terms;
pub mod validation;
pub mod vocab;
pub mod xml;
