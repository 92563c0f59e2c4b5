//! Rewrites a parsed query before it is evaluated.

pub mod full_text;
pub mod order;
pub mod pushdown;
pub mod replace_limit;
pub mod workarounds;
