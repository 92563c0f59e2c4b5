//! Audio files, by their tags and the header of their stream.

use std::io::{BufRead, Seek, SeekFrom};

use lofty::config::{ParseOptions, ParsingMode};
use lofty::file::{AudioFile, FileType, TaggedFile, TaggedFileExt};
use lofty::probe::Probe;
use lofty::tag::{ItemKey, TagType};
use oxrdf::Literal;
use oxrdf::vocab::rdfs;

use super::media_info::{MediaInfo, Tag};
use super::{Descriptor, Extractor};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::input::{Input, read_array, read_exactly};
use crate::vocab::{dc, mo, schema, valise};
use crate::{Limits, text};

const MEDIA_TYPES: &[&str] = &[
    "audio/aac",
    "audio/aiff",
    "audio/flac",
    "audio/m4a",
    "audio/mp4",
    "audio/mpeg",
    "audio/ogg",
    "audio/opus",
    "audio/wav",
    "audio/x-ape",
    "audio/x-flac",
    "audio/x-musepack",
    "audio/x-wav",
    "audio/x-wavpack",
];

const TAGS: &[(ItemKey, Tag)] = &[
    (ItemKey::TrackTitle, Tag::Text(dc::TITLE)),
    (ItemKey::TrackArtist, Tag::Text(dc::CREATOR)),
    (ItemKey::Composer, Tag::Text(dc::CONTRIBUTOR)),
    (ItemKey::Description, Tag::Text(dc::DESCRIPTION)),
    (ItemKey::Label, Tag::Text(dc::PUBLISHER)),
    (ItemKey::Publisher, Tag::Text(dc::PUBLISHER)),
    (ItemKey::CopyrightMessage, Tag::Text(dc::RIGHTS)),
    (ItemKey::Genre, Tag::Text(schema::GENRE)),
    (ItemKey::Comment, Tag::Text(rdfs::COMMENT)),
    (ItemKey::EncoderSoftware, Tag::Text(valise::GENERATOR)),
    (ItemKey::AlbumTitle, Tag::Album),
    (ItemKey::AlbumArtist, Tag::AlbumArtist),
    (ItemKey::RecordingDate, Tag::Date),
    (ItemKey::Year, Tag::Date),
    (ItemKey::TrackNumber, Tag::Track),
];

pub(super) struct Audio;

impl Extractor for Audio {
    fn descriptor(&self) -> Descriptor {
        Descriptor {
            name: "audio",
            version: 3,
            media_types: MEDIA_TYPES,
        }
    }

    /// An ID3 tag may precede any kind of audio stream.
    fn detect_container(
        &self,
        head: &[u8],
        input: &mut Input<'_>,
        _: &Limits,
    ) -> Option<&'static str> {
        let [b'I', b'D', b'3', 2..=4, ..] = head else {
            return None;
        };
        let kind = Probe::new(input)
            .guess_file_type()
            .ok()
            .and_then(|probe| probe.file_type());
        media_type(kind.unwrap_or(FileType::Mpeg))
    }

    fn detect_signature(&self, head: &[u8], _: Option<&'static str>) -> Option<&'static str> {
        match FileType::from_buffer(head)? {
            // An MPEG frame's signature is only eleven bits, which the UTF-16LE byte order mark
            // matches.
            FileType::Mpeg if head.starts_with(b"\xFF\xFE") => None,
            // The video extractor decides this one, because only the tracks show whether there is
            // video.
            FileType::Mp4 => None,
            _ if !head.contains(&0) && head.is_ascii() => None,
            kind => media_type(kind),
        }
    }

    fn extract(&self, input: &mut Input<'_>, _: &Limits, facts: &mut Facts<'_>) -> Result<()> {
        let head = input.fill_buf()?;
        if head.starts_with(b"RF64")
            || (head.starts_with(b"OggS") && FileType::from_buffer(head).is_none())
        {
            return Err(Error::Malformed(
                "unsupported audio format: RF64, or an Ogg codec other than Vorbis, Opus and Speex"
                    .into(),
            ));
        }
        // Relaxed parsing hides errors, so it is tried only after stricter parsing fails.
        let attempts = [
            (ParsingMode::BestAttempt, true),
            (ParsingMode::Relaxed, true),
            (ParsingMode::Relaxed, false),
        ];
        let Some(file) = attempts
            .into_iter()
            .find_map(|(mode, with_stream)| facts.or_warn(read(input, mode, with_stream)))
        else {
            return Ok(());
        };
        let stream = file.properties();
        let mut media_info = MediaInfo {
            seconds: stream.duration().as_secs_f64(),
            ..MediaInfo::default()
        };
        // ID3v1 truncates values to 30 bytes, so it is used only for fields that are still missing.
        let mut blocks = Vec::from_iter(file.tags());
        blocks.sort_by_key(|block| {
            (
                block.tag_type() == TagType::Id3v1,
                block.tag_type() != file.primary_tag_type(),
            )
        });
        for block in blocks {
            for &(key, tag) in TAGS {
                if media_info.has(tag) {
                    continue;
                }
                // Media players store private data in comments that have a description.
                let items = block
                    .get_items(key)
                    .filter(|item| key != ItemKey::Comment || item.description().is_empty());
                for text in items.filter_map(|item| item.value().text()) {
                    media_info.push(tag, text);
                }
            }
        }
        if file.file_type() == FileType::Wav {
            facts.or_warn(add_legacy_info(input, &mut media_info));
        }
        media_info.describe(facts);
        let counts = [
            (mo::SAMPLE_RATE, stream.sample_rate()),
            (mo::CHANNELS, stream.channels().map(u32::from)),
        ];
        for (predicate, count) in counts {
            facts.file().add(
                predicate,
                count.filter(|count| *count > 0).map(Literal::from),
            );
        }
        Ok(())
    }
}

fn read(input: &mut Input<'_>, mode: ParsingMode, with_stream: bool) -> Result<TaggedFile> {
    input.rewind()?;
    let options = ParseOptions::new()
        .parsing_mode(mode)
        .read_cover_art(false)
        .read_properties(with_stream);
    let probe = Probe::with_file_type(input, FileType::Mpeg).options(options);
    probe.guess_file_type()?.read().map_err(|error| {
        let cause = std::error::Error::source(&error).map(|source| format!(": {source}"));
        Error::damaged(
            "the audio",
            format_args!("{error}{}", cause.unwrap_or_default()),
        )
    })
}

/// Windows writes a WAV file's `INFO` list in the local encoding, and `lofty` reads only UTF-8.
fn add_legacy_info(input: &mut Input<'_>, media_info: &mut MediaInfo) -> Result<()> {
    let size = input.get_ref().size();
    let mut next = 12;
    while next + 12 <= size {
        input.seek(SeekFrom::Start(next))?;
        let name: [u8; 4] = read_array(input)?;
        let length = u64::from(u32::from_le_bytes(read_array(input)?));
        if &name == b"LIST" && &read_array(input)? == b"INFO" {
            next += 12;
            continue;
        }
        let Some(name) = str::from_utf8(&name)
            .ok()
            .filter(|_| length > 0 || name[0] != 0)
        else {
            break;
        };
        let key = ItemKey::from_key(TagType::RiffInfo, name);
        if let Some(&(_, tag)) = TAGS
            .iter()
            .find(|known| Some(known.0) == key && !media_info.has(known.1))
        {
            media_info.push(tag, &text::decode_terminated(&read_exactly(input, length)?));
        }
        next += 8 + length.next_multiple_of(2);
    }
    Ok(())
}

fn media_type(kind: FileType) -> Option<&'static str> {
    Some(match kind {
        FileType::Aac => "audio/aac",
        FileType::Aiff => "audio/aiff",
        FileType::Ape => "audio/x-ape",
        FileType::Flac => "audio/flac",
        FileType::Mpc => "audio/x-musepack",
        FileType::Mpeg => "audio/mpeg",
        FileType::Opus | FileType::Speex | FileType::Vorbis => "audio/ogg",
        FileType::Wav => "audio/wav",
        FileType::WavPack => "audio/x-wavpack",
        _ => return None,
    })
}
