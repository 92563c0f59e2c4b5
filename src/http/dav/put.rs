//! PUT. The body streams to disk, and replaces the old content only once it is complete.

use http::StatusCode;
use http::header::{CONTENT_RANGE, CONTENT_TYPE, ETAG, LOCATION, USER_AGENT};
use valise_drive::{Content, Edit, NewBlob, NewFile, PutCheck, Resource, WriteAction};
use valise_indexer::{CheckedUpload, NewUpload};
use valise_ingest::address::META;
use valise_ingest::sink::{self, Syntax};
use valise_ingest::worker::{Preview, Task, TaskKind};
use valise_rdf::outcome::{Outcome, Status, counted};
use valise_rdf::validation::Report;

use super::checksum::Checksum;
use super::conditions::Conditions;
use super::{METHODS, Target, dates};
use crate::exchange::{
    self, ConcurrencyLimit, Handling, HttpError, HttpResponse, RequestBody, Result, Upload,
    WithHeader, blocking,
};

/// Tells the pages' script what an upload did.
pub const OUTCOME: &str = "valise-outcome";

/// Limits concurrent checks of syntax and shapes, each of which runs in a child process.
static SYNTAX_CHECKS: ConcurrencyLimit = ConcurrencyLimit::new(16, 8);

pub async fn put(target: &Target<'_>, body: &mut RequestBody) -> Result {
    let Target { ctx, location } = target;
    check_headers(target)?;
    let mut upload = Upload::of(ctx)?;
    let put_check = check_put(target)?;
    let modified = modified(target)?;
    upload.destination = Some((&location.path, put_check.available_bytes));
    let mut checksum = ctx.header("oc-checksum").map(Checksum::parse).transpose()?;
    let update_checksum = |bytes: &[u8]| {
        checksum
            .iter_mut()
            .for_each(|checksum| checksum.update(bytes))
    };
    let blob = upload.receive(body, update_checksum).await?;
    checksum.map(Checksum::verify).transpose()?;
    let file = NewFile {
        blob,
        declared_type: ctx.header(CONTENT_TYPE).map(str::to_owned),
        edits: modified.into_iter().collect(),
    };
    store(target, file, put_check.scratch).await
}

fn modified(target: &Target<'_>) -> Result<Option<Edit>> {
    let header = target
        .ctx
        .header("x-oc-mtime")
        .filter(|_| !target.is_through_link());
    Ok(header
        .map(dates::from_unix)
        .transpose()?
        .map(Edit::Modified))
}

/// Runs the checks that need no content.
pub fn check_put(target: &Target<'_>) -> Result<PutCheck> {
    if target.is_through_link() {
        // The answer must not depend on what the folder holds.
        let unused = target
            .location
            .path
            .parent()
            .unwrap_or_default()
            .child(&valise_drive::random_secret()?)?;
        return Ok(target
            .drive()
            .check_put(WriteAction::plain(target.caller()), &unused)?);
    }
    let checked =
        target.write_as_caller(|action| target.drive().check_put(action, &target.location));
    checked.map_err(|error| match error.status {
        StatusCode::METHOD_NOT_ALLOWED => not_a_file(target),
        _ => error,
    })
}

/// Stores content that has arrived whole, and reports on it.
pub async fn store(target: &Target<'_>, file: NewFile, is_scratch: bool) -> Result {
    let Target { ctx, location } = target;
    if target.is_through_link() {
        let stored = blocking(|| {
            target
                .drive()
                .hand_in(target.caller(), &location.name, file)
        })?;
        super::receipts::add(target, stored);
        return Ok(exchange::text(StatusCode::CREATED, "Received."));
    }
    let (blob, declared_type, has_time) = (&file.blob, &file.declared_type, !file.edits.is_empty());
    let in_sink = sink::is_in_sink(&location.path) && !is_scratch;
    let is_strict = !is_scratch && handling(target)? == Handling::Strict;
    let strict = in_sink && is_strict;
    let syntax = Syntax::in_sink(&location.path, declared_type.as_deref(), blob.path());
    let checked = match syntax {
        Some(syntax) if strict => {
            Some(check_syntax(target, blob, syntax, declared_type.as_deref()).await?)
        }
        _ => None,
    };
    let validation = if is_strict {
        check_shapes(target, &file).await?
    } else {
        None
    };
    // An archive may contain no data files.
    let has_no_data =
        (checked.as_ref()).is_some_and(|checked| checked.outcome.status == Status::Unsupported);
    let is_data = in_sink && syntax.is_some() && !has_no_data;
    let written = target.write_as_caller(|action| target.drive().put(action, location, file))?;
    let with_text = if written.replaced {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    };
    let write_warning = super::tree::write_warning(&written);
    let response = match (is_data, strict) {
        (true, _) if ctx.preferences().respond_async => {
            still_loading(target, &written.resource)?.with("preference-applied", "respond-async")
        }
        (false, false) if let Some(report) = validation => {
            exchange::text(with_text, &format!("Stored, and {}", report.text()))
        }
        // The warning goes in the body too, because curl does not show headers by default.
        (false, false) if let Some(line) = write_warning.as_ref().filter(|_| !written.replaced) => {
            exchange::text(with_text, &format!("Stored. {line}."))
        }
        (_, false) => exchange::empty(super::tree::status(&written)),
        (true, true) => report_load(target, &written.resource, with_text)?,
        (false, true) if valise_ingest::sink::is_packed(location.path.name()) => exchange::text(
            with_text,
            "Stored, but not loaded as RDF. From a .zip or .tar archive, only the RDF files load. A \
             compressed file needs both extensions, as in dump.nt.gz.",
        ),
        (false, true) => exchange::text(
            with_text,
            "Stored, but not loaded as RDF: neither its name nor its Content-Type says RDF (.ttl, \
             .nt, .trig, .nq, .rdf, .owl, .jsonld, or a .zip or .tar with those in it), a table (.csv, \
             .tsv, .xlsx, .xls, .ods, .sqlite) or a tree (.xml, .json, .jsonl).",
        ),
    };
    // Whether the content was new would tell a write-only user what the file held.
    let outcome = match written.kept_earlier && written.resource.readable_by(target.caller()) {
        true => "versioned",
        false if written.replaced => "replaced",
        false => "created",
    };
    let response = response.with(OUTCOME, outcome);
    let response = if has_time {
        response.with("x-oc-mtime", "accepted")
    } else {
        response
    };
    Ok(response.warning(write_warning).with(
        ETAG,
        written
            .resource
            .content
            .as_ref()
            .map(Content::etag)
            .unwrap_or_default(),
    ))
}

fn check_headers(target: &Target<'_>) -> Result<()> {
    if target.ctx.path().ends_with('/') {
        return Err(not_a_file(target));
    }
    match target.ctx.header(CONTENT_RANGE) {
        Some(_) => Err(HttpError::bad_request(
            "PUT takes a whole file, with no Content-Range",
        )),
        None => Ok(()),
    }
}

fn not_a_file(target: &Target<'_>) -> HttpError {
    HttpError::not_allowed(
        format!("{}/ is a folder's address", target.location.path),
        &METHODS.replace("PUT, ", ""),
    )
    .with_hint("add the file's name, which curl -T does by itself if the URL has a trailing slash")
}

/// Decides whether invalid RDF is rejected. Mounted drives and sync clients default to lenient
/// handling, because they lose work or delete the file when an upload is rejected.
fn handling(target: &Target<'_>) -> Result<Handling> {
    let ctx = target.ctx;
    let agent = ctx.header(USER_AGENT).unwrap_or_default();
    let mut agents = ctx
        .state
        .dav
        .lenient_agents
        .iter()
        .filter(|agent| !agent.is_empty());
    let is_drive = agents.any(|lenient| agent.contains(lenient))
        || !Conditions::of(target)?.lock_tokens().is_empty();
    let default = if is_drive {
        Handling::Lenient
    } else {
        Handling::Strict
    };
    Ok(ctx.preferences().handling.unwrap_or(default))
}

async fn check_syntax<'a>(
    target: &Target<'a>,
    blob: &NewBlob,
    syntax: Syntax,
    declared_type: Option<&str>,
) -> Result<CheckedUpload<'a>> {
    let (indexer, path) = (&target.ctx.state.indexer, &target.location.path);
    let _permit = SYNTAX_CHECKS.acquire(target.ctx).await?;
    let checked = blocking(|| {
        indexer.check(&NewUpload {
            path,
            blob,
            syntax,
            declared_type,
            caller: target.caller(),
        })
    })?;
    if checked.outcome.status != Status::Failed {
        return Ok(checked);
    }
    let cause = checked.outcome.message.as_deref().unwrap_or_default();
    let mut message = format!("Not stored: {cause}");
    if let Some(place) = checked.outcome.place {
        let kind = TaskKind::Derive {
            media_type: checked.outcome.media_type.clone(),
            product: Preview::Excerpt(place),
        };
        let (excerpt, _) = blocking(|| {
            indexer
                .workers()
                .run_for_bytes(&Task::new(blob.path(), "", kind))
        })?;
        let line = String::from_utf8_lossy(&excerpt).replace(char::is_control, "");
        message.extend((!line.trim().is_empty()).then(|| format!("\n{} | {line}", place.line)));
    }
    Err(HttpError::new(StatusCode::UNPROCESSABLE_ENTITY, message))
}

/// Returns the report, if the file has shapes and satisfies them.
async fn check_shapes(target: &Target<'_>, file: &NewFile) -> Result<Option<Report>> {
    let pipeline = target.ctx.state.indexer.pipeline();
    let Some(check) = blocking(|| pipeline.shapes_check(&target.location.path))? else {
        return Ok(None);
    };
    let _permit = SYNTAX_CHECKS.acquire(target.ctx).await?;
    let (resource, properties) = target
        .write_as_caller(|action| target.drive().preview_put(action, &target.location, file))?;
    match blocking(|| check.run_on_upload(&resource, &properties, &file.blob, target.caller()))? {
        report if report.is_valid() => Ok(Some(report)),
        report => Err(HttpError::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("Not stored: {}", report.text()),
        )),
    }
}

fn report_load(target: &Target<'_>, file: &Resource, status: StatusCode) -> Result {
    let (state, wait) = (&target.ctx.state, target.ctx.preferences().wait_for_load());
    let graph = state.base.iri(file);
    let loaded = blocking(|| state.indexer.await_load(file.id, file.position, wait))?;
    let Some((outcome, count)) = loaded else {
        return still_loading(target, file);
    };
    if outcome.status == Status::Failed {
        let cause = outcome.message.unwrap_or_default();
        let message = format!("{graph} is stored, but did not load: {cause}");
        return Err(match outcome.interrupted {
            true => HttpError::internal(message),
            // The file passed its check, so the error is in its mapping or its folder's graph.
            false => HttpError::new(StatusCode::FAILED_DEPENDENCY, message),
        });
    }
    let readers = file.describe_readers(target.caller());
    let line = format!(
        "Loaded {} into the graph {graph}, readable by {readers}.{}",
        counted(count, "triple"),
        load_notes(&outcome)
    );
    Ok(exchange::text(status, &line))
}

fn load_notes(outcome: &Outcome) -> String {
    let note = outcome.message.iter().map(|note| format!(" Note: {note}."));
    let warnings = match outcome.warnings.len() {
        0 => None,
        count => Some(format!(
            " Its ?meta has {}.",
            counted(count as u64, "warning")
        )),
    };
    let validation = outcome
        .validation
        .iter()
        .map(|report| format!(" Checked: {}", report.text()));
    note.chain(warnings).chain(validation).collect()
}

fn still_loading(target: &Target<'_>, file: &Resource) -> Result<HttpResponse> {
    blocking(|| target.drive().mark_deferred(&[file.position]))?;
    let graph = target.ctx.state.base.iri(file);
    let line = format!(
        "Stored, and still loading into the graph {graph}; its ?meta will report the outcome."
    );
    Ok(exchange::text(StatusCode::ACCEPTED, &line).with(LOCATION, graph.into_string() + META))
}
