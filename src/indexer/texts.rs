//! Gathers a file's text from the built-in extractors, other programs and OCR, and reports in the
//! file's outcome what is missing from it.

use valise_drive::{BlobId, DrivePath};
use valise_ingest::registry;
use valise_ingest::worker::{Task, TaskKind};
use valise_rdf::outcome::{Outcome, Scan, Status, counted};

use crate::bodies::BodySource;
use crate::entry::Fingerprint;
use crate::source::Source;
use crate::{IndexerError, Pipeline};

pub struct TextPlan {
    pub body: Option<BodySource>,
    pub awaits_ocr: bool,
    /// Whether the outcome now says more than the extraction did.
    pub has_changed_outcome: bool,
}

/// Returns whether a file's text is read, given the outcome of its extraction.
pub fn is_read(outcome: &Outcome) -> bool {
    match outcome.status {
        // It has a message if extraction is switched off, and none if there is no extractor.
        Status::Unsupported => outcome.message.is_none(),
        status => matches!(status, Status::Extracted | Status::Partial),
    }
}

/// Adds the outcome of reading a text to that of the file.
pub fn add_gaps(file: &mut Outcome, text: Outcome) {
    file.interrupted |= text.interrupted;
    file.scan = text.scan.or(file.scan.take());
    match text.message {
        Some(cause) if text.interrupted => {
            file.add_text_gap(&format!("its text was not read: {cause}"))
        }
        Some(cause) => file.add_text_gap(&cause),
        None => {}
    }
}

impl Pipeline {
    /// Identifies the result of OCR among a blob's cached texts. Each home has its own, since a scan
    /// that was read at once would show that someone else has it.
    pub(crate) fn ocr_method(&self, file: &DrivePath) -> Fingerprint {
        Fingerprint::of((&self.ocr, file.owner()))
    }

    /// Fingerprints the built-in extractors that may read a type.
    pub(crate) fn built_in_version(&self, media_type: &str) -> Fingerprint {
        Fingerprint::of((
            media_type,
            registry::built_in_versions(media_type, &self.registry().switched_off),
        ))
    }

    pub(crate) fn built_in_text(
        &self,
        recipe: Fingerprint,
        blob: &BlobId,
        media_type: &str,
    ) -> Result<(Vec<u8>, Outcome), IndexerError> {
        let kind = TaskKind::Text {
            media_type: media_type.to_owned(),
            switched_off: self.registry().switched_off.clone(),
        };
        let read = || {
            Ok(self.workers.run_for_bytes(&Task::new(
                &self.drive.local_blob(blob)?,
                "",
                kind.clone(),
            ))?)
        };
        // The full-text index stores its own copy, so caching only helps other nodes.
        match self.drive.shares_extractions() {
            true => self.cached(
                recipe,
                blob,
                ("text", self.built_in_version(media_type)),
                read,
            ),
            false => read(),
        }
    }

    /// Returns bytes from the cache, or else makes and caches them.
    pub(crate) fn cached(
        &self,
        recipe: Fingerprint,
        blob: &BlobId,
        method: impl serde::Serialize,
        make: impl FnOnce() -> Result<(Vec<u8>, Outcome), IndexerError>,
    ) -> Result<(Vec<u8>, Outcome), IndexerError> {
        let slot = self.cache.slot(recipe, blob, method);
        if let Some(cached) = slot.bytes() {
            return Ok(cached);
        }
        let (bytes, outcome) = make()?;
        slot.keep_bytes(&bytes, &outcome);
        Ok((bytes, outcome))
    }

    /// Returns all of a body's text. `held` is the built-in part, if that has just been read. The
    /// inner `Err` says why there is none.
    pub(crate) fn whole_text(
        &self,
        recipe: Fingerprint,
        source: &BodySource,
        media_type: &str,
        held: Option<Vec<u8>>,
    ) -> Result<Result<String, String>, IndexerError> {
        let mut text = match held {
            None if source.is_built_in => {
                match self.built_in_text(recipe, &source.blob, media_type)? {
                    (_, outcome) if outcome.interrupted => {
                        return Ok(Err(outcome.message.unwrap_or_default()));
                    }
                    (text, _) => text,
                }
            }
            held => held.unwrap_or_default(),
        };
        for method in &source.supplied {
            let Some((more, _)) = self.cache.slot(recipe, &source.blob, method).bytes() else {
                return Ok(Err(
                    "the text that a program supplied is no longer cached; run valise reindex"
                        .to_owned(),
                ));
            };
            text.push(b'\n');
            text.extend(more);
        }
        Ok(Ok(String::from_utf8_lossy(&text)
            .trim()
            .replace('\u{c}', "\n")))
    }
}

impl Source<'_> {
    /// Runs the programs that supply text, and looks for the result of OCR.
    pub fn plan_text(
        &self,
        recipe: Fingerprint,
        outcome: &mut Outcome,
    ) -> Result<TextPlan, IndexerError> {
        let (pipeline, blob, before) = (
            self.pipeline,
            &self.content.blob,
            (outcome.status, outcome.message.clone()),
        );
        let mut plan = TextPlan {
            body: None,
            awaits_ocr: false,
            has_changed_outcome: false,
        };
        if !is_read(outcome) {
            return Ok(plan);
        }
        let is_built_in = !outcome.interrupted && valise_extractors::has_body(&outcome.media_type);
        let (mut supplied, programs) = (Vec::new(), self.plan(self.named_type())?);
        for program in programs.text_programs() {
            let method = Fingerprint::of((
                program,
                &programs.media_type,
                program.needs_url().then_some(self.iri.as_str()),
            ));
            let read = || {
                Ok(program.read_text(
                    &pipeline.workers,
                    &pipeline.drive.local_blob(blob)?,
                    self.iri.as_str(),
                    &programs.media_type,
                )?)
            };
            let (_, text) = pipeline.cached(recipe, blob, method, read)?;
            supplied.extend((!text.interrupted).then_some(method));
            add_gaps(outcome, text);
        }
        // A program that supplies a file's text takes the place of OCR.
        if let Some(scan) = outcome
            .scan
            .clone()
            .filter(|_| programs.text_programs().next().is_none())
        {
            let method = pipeline.ocr_method(self.path);
            let what = match &scan {
                Scan::Pages(pages) => Some(format!(
                    "the text on {} may be only a picture",
                    counted(pages.len() as u64, "page")
                )),
                Scan::Page => Some("it looks like a scanned page".to_owned()),
                Scan::Picture => None,
            };
            let mut note = |why: &str| {
                what.iter()
                    .for_each(|what| outcome.add_text_gap(&format!("{what}: {why}")))
            };
            if let Some(obstacle) = pipeline.ocr.obstacle(&scan) {
                note(&obstacle);
            } else if let Some((_, text)) = pipeline.cache.slot(recipe, blob, method).bytes() {
                supplied.push(method);
                add_gaps(outcome, text);
            } else if let Some(cause) = pipeline.ocr_failures.lock().get(&(blob.clone(), method)) {
                outcome.add_text_gap(cause);
                outcome.interrupted = true;
            } else {
                note("it is waiting for OCR");
                plan.awaits_ocr = true;
            }
        }
        if outcome.status == Status::Unsupported && !supplied.is_empty() {
            outcome.status = Status::Extracted;
        }
        let readers = pipeline.built_in_version(&outcome.media_type);
        plan.body = BodySource::new(blob, [recipe, readers], is_built_in, supplied);
        plan.has_changed_outcome = (outcome.status, outcome.message.clone()) != before;
        Ok(plan)
    }
}
