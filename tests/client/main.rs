//! Tests that act as clients of the real binary. They are one program, so that they link once.

mod clients;
mod commands;
mod conversion;
mod docs;
mod durability;
mod extraction;
mod graphs;
mod history;
mod locks;
mod metadata;
mod model;
mod outside;
mod privacy;
mod protocol;
mod quota;
mod registry;
mod saves;
mod sharing;
mod sign_in;
mod sink;
mod support;
mod sync;
mod transfer;
mod webdav;
