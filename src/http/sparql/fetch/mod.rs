//! Fetches documents from the web for a query, before it runs.

pub mod documents;
pub mod grab;
pub mod options;
pub mod relax;
