use std::io::{self, BufReader, Read, Seek, SeekFrom};

pub(crate) trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

/// A file's content, as extractors read it.
pub(crate) type Input<'a> = BufReader<ContentReader<'a>>;

/// Records the first I/O error of the content, which a parser would report as invalid data.
///
/// Seeks are deferred until a read, so an invalid offset in a damaged file causes no I/O error.
pub(crate) struct ContentReader<'a> {
    content: &'a mut dyn ReadSeek,
    size: u64,
    position: u64,
    content_position: u64,
    failure: Option<io::Error>,
}

impl<'a> ContentReader<'a> {
    pub fn new(content: &'a mut dyn ReadSeek) -> io::Result<Self> {
        let size = content.seek(SeekFrom::End(0))?;
        Ok(Self {
            content,
            size,
            position: 0,
            content_position: size,
            failure: None,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Returns the first I/O error, if there was one.
    pub fn finish(self) -> io::Result<()> {
        self.failure.map_or(Ok(()), Err)
    }

    fn read_content(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.content_position != self.position {
            self.content_position = self.content.seek(SeekFrom::Start(self.position))?;
        }
        let count = self.content.read(buffer)?;
        self.position += count as u64;
        self.content_position = self.position;
        Ok(count)
    }
}

impl Read for ContentReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        while self.failure.is_none() {
            match self.read_content(buffer) {
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.failure = Some(error),
            }
        }
        Err(io::Error::other("the content could not be read"))
    }
}

impl Seek for ContentReader<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                "an offset lies outside the file",
            )
        })?;
        Ok(self.position)
    }
}

/// Reads up to `length` bytes, allocating only for those that are really there.
pub(crate) fn read_up_to(reader: impl Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_exactly(input: &mut Input<'_>, length: u64) -> io::Result<Vec<u8>> {
    let remaining = input
        .get_ref()
        .size()
        .saturating_sub(input.stream_position()?);
    if length > remaining {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // A file may be larger than the memory allowed, which must not abort the process.
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))?;
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn read_all(input: &mut Input<'_>) -> io::Result<Vec<u8>> {
    read_exactly(input, input.get_ref().size())
}

pub(crate) fn read_array<const N: usize>(input: &mut Input<'_>) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}
