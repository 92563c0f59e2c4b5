//! Everything that reaches other servers: fetching, the Sponger, crawls and the mirror.

pub mod crawler;
pub mod fetch;
pub mod mirror;
pub mod sponger;
