//! Chooses what makes a file's thumbnail: a worker by itself, or first an installed program.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use valise_rdf::outcome::Outcome;

use super::program::Program;
use crate::worker::{Preview, Task, TaskKind, WorkerPool, has_own_thumbnail};

/// The starts of media types, each with the command that draws such a file.
const COMMANDS: &[(&[&str], &[&str])] = &[
    (
        &["application/pdf"],
        &[
            "pdftoppm",
            "-png",
            "-singlefile",
            "-scale-to",
            "960",
            "{file}",
        ],
    ),
    (
        &["image/hei", "image/avif"],
        &["heif-convert", "{file}", "{picture}"],
    ),
    (
        &["video/"],
        &[
            "ffmpeg",
            "-nostdin",
            "-threads",
            "1",
            "-i",
            "{file}",
            "-vf",
            "scale=960:-2,thumbnail=30",
            "-frames:v",
            "1",
            "-threads",
            "1",
            "{picture}",
        ],
    ),
];

static PROGRAMS: LazyLock<Vec<Option<Program>>> = LazyLock::new(|| {
    COMMANDS
        .iter()
        .map(|(_, command)| Program::installed(command))
        .collect()
});

/// Checks that thumbnails are made for a type. `Err` says why not.
pub fn check(media_type: &str) -> Result<(), String> {
    program_for(media_type).map(drop)
}

fn program_for(media_type: &str) -> Result<Option<&'static Program>, String> {
    match COMMANDS
        .iter()
        .position(|(starts, _)| starts.iter().any(|start| media_type.starts_with(start)))
    {
        Some(index) => PROGRAMS[index].as_ref().map(Some).ok_or_else(|| {
            format!(
                "{} would make one, but is not installed",
                COMMANDS[index].1[0]
            )
        }),
        None if has_own_thumbnail(media_type) => Ok(None),
        None => Err(format!("thumbnails are not made for {media_type}")),
    }
}

/// Returns a JPEG picture, unless the outcome has a message.
pub fn make(
    workers: &WorkerPool,
    content: &Path,
    media_type: &str,
) -> io::Result<(Vec<u8>, Outcome)> {
    let task = |content, media_type: &str| {
        Task::new(
            content,
            "",
            TaskKind::Derive {
                media_type: media_type.to_owned(),
                product: Preview::Thumbnail,
            },
        )
    };
    let Ok(Some(program)) = program_for(media_type) else {
        return workers.run_for_bytes(&task(content, media_type));
    };
    match program.output_for(
        workers,
        &task(content, media_type),
        workers.settings().extraction_timeout,
    )? {
        Ok(picture) => workers.run_for_bytes(&task(picture.path(), "image/png")),
        // What the program said may name paths on the server.
        Err(cause) => {
            tracing::debug!("{} made no thumbnail: {cause}", program.name);
            Ok((
                Vec::new(),
                Outcome::interrupted(media_type, format!("{} could not read it", program.name)),
            ))
        }
    }
}
