//! Turns an export into a BagIt bag (RFC 8493), by writing the tag files beside its `data/` folder.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::export::create_file;

pub const PAYLOAD: &str = "data";

/// `files` are relative to the payload folder. They are hashed as they lie on the disk.
pub fn write_tag_files<'a>(
    bag: &Path,
    files: impl Iterator<Item = &'a str>,
    source: &str,
) -> io::Result<()> {
    let (mut manifest, mut bytes, mut count, mut has_percent) = (String::new(), 0, 0, false);
    for file in files {
        let path = bag.join(PAYLOAD).join(file);
        manifest += &format!(
            "{}  {PAYLOAD}/{}\n",
            sha256(&path)?,
            file.replace('\r', "%0D").replace('\n', "%0A")
        );
        (bytes, count, has_percent) = (
            bytes + fs::metadata(path)?.len(),
            count + 1,
            has_percent || file.contains('%'),
        );
    }
    // Version 1.0 writes a percent sign as %25, which the most used validator does not decode.
    let version = if has_percent { "0.97" } else { "1.0" };
    let today = jiff::Timestamp::now().strftime("%F");
    let tag_files = [
        ("manifest-sha256.txt", manifest),
        (
            "bag-info.txt",
            format!(
                "Bag-Software-Agent: Valise {}\nBagging-Date: {today}\nExternal-Identifier: {source}\nPayload-Oxum: {bytes}.{count}\n",
                env!("CARGO_PKG_VERSION")
            ),
        ),
        (
            "bagit.txt",
            format!("BagIt-Version: {version}\nTag-File-Character-Encoding: UTF-8\n"),
        ),
    ];
    let tag_manifest = String::from_iter(
        tag_files
            .iter()
            .map(|(name, text)| format!("{}  {name}\n", hex::encode(Sha256::digest(text)))),
    );
    // `bagit.txt` is written last, so that an interrupted export is no bag.
    for (name, text) in [("tagmanifest-sha256.txt", tag_manifest)]
        .into_iter()
        .chain(tag_files)
    {
        create_file(&bag.join(name))?.write_all(text.as_bytes())?;
    }
    Ok(())
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (
        BufReader::with_capacity(1 << 20, File::open(path)?),
        Sha256::new(),
    );
    while let bytes @ [_, ..] = file.fill_buf()? {
        let length = bytes.len();
        hasher.update(bytes);
        file.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}
