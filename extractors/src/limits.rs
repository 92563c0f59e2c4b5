const MIB: u64 = 1 << 20;

/// Limits on the processing of one file. The caller must limit time and memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The maximum number of triples to emit. Default: 5 million.
    pub triples: u64,
    /// The maximum ratio of decompressed to compressed size. Default: 1,000.
    pub unpack_ratio: u64,
    /// The decompressed size that is always allowed, whatever the ratio. Default: 100 MiB.
    pub unpack_floor: u64,
    /// The maximum ratio by which entities may expand XML. Default: 100.
    pub entity_ratio: u64,
    /// The expanded size that is always allowed, whatever the ratio. Default: 10 MiB.
    pub entity_floor: u64,
    /// The maximum size of a file's [text](crate::body) in bytes. Default: 32 MiB.
    pub body_bytes: u64,
    /// The total size of the attachments and archive members that are read. Default: 256 MiB.
    pub part_bytes: u64,
    /// The names of the [built-in](crate::built_in) extractors that must not run.
    pub disabled_extractors: Vec<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            triples: 5_000_000,
            unpack_ratio: 1_000,
            unpack_floor: 100 * MIB,
            entity_ratio: 100,
            entity_floor: 10 * MIB,
            body_bytes: 32 * MIB,
            part_bytes: 256 * MIB,
            disabled_extractors: Vec::new(),
        }
    }
}

impl Limits {
    /// Returns the name of the extractor for this type, if it is disabled.
    pub(crate) fn disabled_for(&self, media_type: &str) -> Option<&'static str> {
        let name = crate::formats::for_media_type(media_type)?
            .descriptor()
            .name;
        self.disabled_extractors
            .iter()
            .any(|disabled| disabled == name)
            .then_some(name)
    }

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
