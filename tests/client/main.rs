//! Tests that act as clients of the real binary. They are one program, so that they link once.

mod commands;
mod docs;
mod durability;
mod extraction;
mod graphs;
mod model;
mod outside;
mod privacy;
mod protocol;
mod sink;
mod support;
mod webdav;
