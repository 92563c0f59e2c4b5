//! Runs the extractors on the samples in `fixtures/`, as they are and damaged.

mod body;
mod damage;
mod encoding;
mod fixtures;
mod html;
mod limits;
mod sample;
mod schema;
