//! The HTTP server: WebDAV, SPARQL, the change feed and the pages.

pub mod dav;
pub mod exchange;
pub mod feed;
pub mod server;
pub mod sparql;
pub mod web;
