//! A mapping's query text, and the media types that mappings support.

use std::fs::File;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};
use valise_extractors::encoding::decode_stream;

use crate::sink::Syntax;

const MAX_QUERY_BYTES: u64 = 1 << 20;

/// A CONSTRUCT query over the generic RDF of a table or a tree.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Mapping {
    pub name: String,
    /// The query text, or why it could not be read. That error is reported for every file to be
    /// mapped.
    pub query: Result<String, String>,
}

impl Mapping {
    pub fn read(name: String, file: io::Result<File>) -> Self {
        let text = file.and_then(|file| {
            io::read_to_string(decode_stream(file, None)?.take(MAX_QUERY_BYTES + 1))
        });
        let query = match text {
            Ok(text) if text.len() as u64 > MAX_QUERY_BYTES => {
                Err("it is longer than the limit of 1 MiB".to_owned())
            }
            Ok(text) => Ok(text),
            Err(error) => Err(format!("it cannot be read: {error}")),
        };
        Self { name, query }
    }

    /// Returns whether files of this type can be converted to generic RDF.
    pub fn reads(media_type: &str) -> bool {
        match Syntax::from_media_type(media_type) {
            Some(syntax) => syntax.is_converted(),
            None => {
                media_type == "text/html"
                    || media_type.ends_with("+xml")
                    || media_type.ends_with("+json")
            }
        }
    }
}
