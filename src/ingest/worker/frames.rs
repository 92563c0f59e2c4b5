//! The framing of messages to and from a worker. The extraction cache stores the same frames, so
//! each carries a checksum.

use std::io::{self, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;

/// A frame holds several triples, and each term can be as large as 16 MiB.
const MAX_FRAME_BYTES: u32 = 256 << 20;
const TRIPLES: u8 = b'T';
const VALUE: u8 = b'V';

/// A worker responds to a task with any number of `Triples`, then `Done`.
pub enum WorkerMessage {
    Triples(Triples),
    Done(Outcome),
}

impl WorkerMessage {
    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        match read_frame(input)? {
            (TRIPLES, bytes) => Ok(Self::Triples(Triples::from_bytes(bytes))),
            (_, bytes) => postcard::from_bytes(&bytes)
                .map(Self::Done)
                .map_err(io::Error::other),
        }
    }
}

/// Replays a cached response. Returns `None` if it is incomplete, in which case `receive` may
/// already have been given part of it.
pub fn replay<E>(
    cached: impl Read,
    mut receive: impl FnMut(Triples) -> Result<(), E>,
) -> Result<Option<Outcome>, E> {
    let mut cached = BufReader::new(cached);
    loop {
        match WorkerMessage::read(&mut cached) {
            Ok(WorkerMessage::Triples(triples)) => receive(triples)?,
            Ok(WorkerMessage::Done(outcome)) => return Ok(Some(outcome)),
            Err(_) => return Ok(None),
        }
    }
}

pub fn write_triples(output: &mut impl Write, triples: &Triples) -> io::Result<()> {
    write_bytes(output, triples.as_bytes())
}

/// Writes raw bytes, which the reader receives as an [`WorkerMessage::Triples`].
pub fn write_bytes(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    write_frame(output, TRIPLES, bytes)
}

pub fn write_value(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    write_frame(
        output,
        VALUE,
        &postcard::to_stdvec(value).map_err(io::Error::other)?,
    )
}

pub(super) fn read_value<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    postcard::from_bytes(&read_frame(input)?.1).map_err(io::Error::other)
}

fn write_frame(output: &mut impl Write, kind: u8, bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    let checksum = crc32fast::hash(bytes);
    output.write_all(
        &[
            &[kind][..],
            &length.to_le_bytes(),
            &checksum.to_le_bytes(),
            bytes,
        ]
        .concat(),
    )
}

fn read_frame(input: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let damaged = || io::Error::new(io::ErrorKind::InvalidData, "a worker message is corrupt");
    let mut header = [0; 9];
    input.read_exact(&mut header)?;
    let [kind, a, b, c, d, checksum @ ..] = header;
    let length = u32::from_le_bytes([a, b, c, d]);
    if length > MAX_FRAME_BYTES {
        return Err(damaged());
    }
    let mut bytes = vec![0; length as usize];
    input.read_exact(&mut bytes)?;
    match crc32fast::hash(&bytes) == u32::from_le_bytes(checksum) {
        true => Ok((kind, bytes)),
        false => Err(damaged()),
    }
}
