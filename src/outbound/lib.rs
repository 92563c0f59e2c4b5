//! Everything that reaches other servers: fetching, the Sponger, crawls, live databases and the mirror.

pub mod crawler;
pub mod fetch;
pub mod mirror;
pub mod openid;
pub mod sources;
pub mod sponger;
