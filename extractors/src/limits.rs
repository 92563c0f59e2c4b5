const MIB: u64 = 1 << 20;

/// Bounds on what one file may cost. Time and memory are for the caller to bound.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most triples to emit. Default: 5 million.
    pub triples: u64,
    /// How many times its packed size compressed data may unpack to. Default: 1,000.
    pub unpack_ratio: u64,
    /// The bytes that compressed data may unpack to whatever the ratio. Default: 100 MiB.
    pub unpack_floor: u64,
    /// How many times its size XML may grow to through entities. Default: 100.
    pub entity_ratio: u64,
    /// The bytes that XML may grow to whatever the ratio. Default: 10 MiB.
    pub entity_floor: u64,
    /// The most bytes of a file's [text](crate::body). Default: 4 MiB.
    pub body_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            triples: 5_000_000,
            unpack_ratio: 1_000,
            unpack_floor: 100 * MIB,
            entity_ratio: 100,
            entity_floor: 10 * MIB,
            body_bytes: 4 * MIB,
        }
    }
}

impl Limits {
    pub(crate) fn unpacked_size(&self, packed: u64) -> u64 {
        packed
            .saturating_mul(self.unpack_ratio)
            .max(self.unpack_floor)
    }

    pub(crate) fn expanded_size(&self, written: u64) -> u64 {
        written
            .saturating_mul(self.entity_ratio)
            .max(self.entity_floor)
    }
}
