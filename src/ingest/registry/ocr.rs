//! Reads scans with tesseract, after pdftoppm has drawn a PDF's pages.

use std::env;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use valise_extractors::Limits;
use valise_rdf::outcome::{Outcome, Scan, Status};

use super::program::Program;
use crate::worker::{Task, TaskKind, WorkerPool};

/// A picture may be a TIFF file of many pages.
const PICTURE_TIMEOUT: Duration = Duration::from_secs(1800);
const PAGE_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_PAGES: usize = 2_000;
/// The mode in which tesseract first finds which way up a page is.
const WITH_ORIENTATION: &str = "1";
/// The longer side of a page in pixels, which gives A4 300 to the inch.
const PAGE_PIXELS: &str = "3508";

/// The programs that were found when the server started.
#[derive(Debug, serde::Serialize)]
pub struct Ocr {
    is_off: bool,
    /// The first of the languages for which tesseract has no model.
    missing_language: Option<String>,
    tesseract: Option<Program>,
    pdftoppm: Option<Program>,
}

impl Ocr {
    pub fn find(workers: &WorkerPool) -> Self {
        let settings = workers.settings();
        let (languages, is_off) = (&settings.ocr_languages, settings.ocr_languages == "off");
        let mut tesseract = Program::installed(&[
            "tesseract",
            "stdin",
            "stdout",
            "--psm",
            WITH_ORIENTATION,
            "-l",
            languages,
        ])
        .filter(|_| !is_off);
        if let Some(program) = &mut tesseract {
            // Its threads would take every core, and gain little.
            program
                .options
                .insert("OMP_THREAD_LIMIT".into(), "1".into());
            if let Ok(models) = env::var("TESSDATA_PREFIX") {
                program.reads.push(models.clone().into());
                program.options.insert("TESSDATA_PREFIX".into(), models);
            }
        }
        let known = tesseract
            .as_ref()
            .and_then(|program| known_languages(program, workers));
        let missing_language = known.and_then(|known| {
            languages
                .split('+')
                .find(|language| !known.lines().any(|line| line == *language))
        });
        if let Some(language) = missing_language {
            tracing::warn!(
                "scans will not be read: tesseract has no model for the language {language} (--ocr-languages)"
            );
        }
        Self {
            missing_language: missing_language.map(Into::into),
            is_off,
            tesseract,
            pdftoppm: Program::installed(&["pdftoppm", "-gray", "-scale-to", PAGE_PIXELS])
                .filter(|_| !is_off),
        }
    }

    /// Says why a scan cannot be read, if it cannot.
    pub fn obstacle(&self, scan: &Scan) -> Option<String> {
        Some(match (scan, &self.tesseract, &self.pdftoppm) {
            _ if self.is_off => "OCR is off (--ocr-languages)".into(),
            (Scan::Pages(_), None, None) => {
                "tesseract and pdftoppm would read that, but are not installed".into()
            }
            (Scan::Pages(_), _, None) => {
                "tesseract would read that, but pdftoppm is not installed".into()
            }
            (_, None, _) => "tesseract would read that, but is not installed".into(),
            _ => format!(
                "tesseract has no model for the language {}",
                self.missing_language.as_ref()?
            ),
        })
    }

    /// Returns the text. The outcome's message says what is missing from it, and the outcome counts as
    /// interrupted if nothing was read. Reading stops early once `is_wanted` is false.
    pub fn read(
        &self,
        workers: &WorkerPool,
        content: &Path,
        scan: &Scan,
        is_wanted: impl Fn() -> bool,
    ) -> io::Result<(Vec<u8>, Outcome)> {
        let pages = match scan {
            Scan::Pages(pages) => Vec::from_iter(pages.iter().copied().map(Some)),
            _ => vec![None],
        };
        let (mut text, mut outcome, mut failures) =
            (Vec::new(), Outcome::new(Status::Extracted, ""), 0);
        let limit = Limits::default().body_bytes;
        for (done, page) in pages.iter().enumerate() {
            if done == MAX_PAGES || text.len() as u64 >= limit {
                outcome.add_to_message(Some(format!("OCR stopped after {done} pages")));
                break;
            } else if !is_wanted() {
                outcome.interrupted = true;
                break;
            }
            match self.read_page(workers, content, *page)? {
                Ok(output) => drop(output.take(limit).read_to_end(&mut text)?),
                Err(cause) => {
                    let place = page
                        .map(|page| format!(" on page {page}"))
                        .unwrap_or_default();
                    outcome
                        .message
                        .get_or_insert(format!("OCR failed{place}: {cause}"));
                    failures += 1;
                }
            }
        }
        outcome.interrupted |= failures == pages.len().min(MAX_PAGES);
        Ok((text, outcome))
    }

    fn read_page(
        &self,
        workers: &WorkerPool,
        content: &Path,
        page: Option<u32>,
    ) -> io::Result<Result<tempfile::NamedTempFile, String>> {
        let run = |program: Option<&Program>, content: &Path, timeout| {
            let Some(program) = program else {
                return Ok(Err("a program is not installed".to_owned()));
            };
            let task = task_for(content);
            io::Result::Ok(
                program
                    .output_for(workers, &task, timeout)?
                    .map_err(|cause| format!("{}: {cause}", program.name)),
            )
        };
        let Some(page) = page.map(|page| page.to_string()) else {
            return run(self.tesseract.as_ref(), content, PICTURE_TIMEOUT);
        };
        let mut pdftoppm = self.pdftoppm.clone();
        pdftoppm.iter_mut().for_each(|program| {
            program
                .command
                .extend(["-f", &page, "-l", &page, "{file}"].map(String::from))
        });
        match run(pdftoppm.as_ref(), content, PAGE_TIMEOUT)? {
            Ok(picture) => run(self.tesseract.as_ref(), picture.path(), PAGE_TIMEOUT),
            failed => Ok(failed),
        }
    }
}

/// Returns tesseract's list of its languages. It would silently do without one that it lacks.
fn known_languages(tesseract: &Program, workers: &WorkerPool) -> Option<String> {
    let program = Program {
        command: ["tesseract", "--list-langs"].map(String::from).into(),
        ..tesseract.clone()
    };
    let output = program.output_for(workers, &task_for(Path::new("/dev/null")), PAGE_TIMEOUT);
    io::read_to_string(output.ok()?.ok()?).ok()
}

fn task_for(content: &Path) -> Task {
    Task::new(
        content,
        "",
        TaskKind::Text {
            media_type: String::new(),
            switched_off: Vec::new(),
        },
    )
}
