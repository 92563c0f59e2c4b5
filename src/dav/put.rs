//! PUT: the body streams to disk, and takes the old content's place only once it is whole.

use std::time::Duration;

use http::StatusCode;
use http::header::{CONTENT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, ETAG, USER_AGENT};

use super::checksum::Checksum;
use super::conditions::Conditions;
use super::{METHODS, Target, live};
use crate::drive::{DriveError, Edit, NewBlob, NewFile, Written};
use crate::exchange::{self, Handling, Refusal, RequestBody, Result, WithHeader, blocking};
use crate::outcome::Status;
use crate::sink::{self, Syntax};
use crate::worker::{Task, TaskKind};

const WRITE_BYTES: usize = 256 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Each is a child process.
static CHECKS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(16);

pub async fn put(target: &Target<'_>, body: &mut RequestBody) -> Result {
    let Target { call, location } = target;
    check_headers(target)?;
    let modified = call.header("x-oc-mtime").map(live::unix_time).transpose()?;
    let prospect = target
        .act(|action| target.drive().check_put(action, location))
        .map_err(|refusal| {
            if refusal.status == StatusCode::METHOD_NOT_ALLOWED {
                not_a_file(target)
            } else {
                refusal
            }
        })?;
    let blob = receive(target, body, prospect.room).await?;
    let declared_type = call.header(CONTENT_TYPE).map(str::to_owned);

    let strict =
        sink::holds(&location.path) && !prospect.scratch && handling(target)? == Handling::Strict;
    let syntax = Syntax::in_sink(&location.path, declared_type.as_deref(), blob.path());
    if let Some(syntax) = syntax.filter(|_| strict) {
        check_syntax(target, &blob, syntax).await?;
    }
    let file = NewFile {
        blob,
        declared_type,
        edits: modified.map(Edit::Modified).into_iter().collect(),
    };
    let written = target.act(|action| target.drive().put(action, location, file))?;
    let with_text = if written.replaced {
        StatusCode::OK
    } else {
        StatusCode::CREATED
    };
    let reply = match syntax {
        _ if !strict => exchange::empty(super::tree::status(&written)),
        Some(_) => report_load(target, &written, with_text)?,
        None => exchange::text(
            with_text,
            "Stored, but not loaded as RDF: neither its name nor its Content-Type says Turtle \
             (.ttl), N-Triples (.nt), RDF/XML (.rdf), JSON-LD (.jsonld), a table (.csv, .tsv, \
             .xlsx, .xls, .ods, .sqlite) or a tree (.xml, .json, .jsonl).",
        ),
    };
    let reply = if modified.is_some() {
        reply.with("x-oc-mtime", "accepted")
    } else {
        reply
    };
    Ok(reply.with(
        ETAG,
        written
            .resource
            .content
            .as_ref()
            .map(live::etag)
            .unwrap_or_default(),
    ))
}

fn check_headers(target: &Target<'_>) -> Result<()> {
    let call = target.call;
    if call.path().ends_with('/') {
        return Err(not_a_file(target));
    }
    if call.header(CONTENT_RANGE).is_some() {
        return Err(Refusal::bad(
            "PUT takes a whole file, with no Content-Range",
        ));
    }
    match call.header(CONTENT_ENCODING) {
        None | Some("identity") => Ok(()),
        Some(encoding) => Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("Content-Encoding: {encoding} is not supported; send the file as it is"),
        )),
    }
}

fn not_a_file(target: &Target<'_>) -> Refusal {
    let message = format!(
        "{}/ is a folder's address; add the file's name, which curl -T does by itself if the URL \
         has a trailing slash",
        target.location.path
    );
    Refusal::not_allowed(message, &METHODS.replace("PUT, ", ""))
}

async fn receive(
    target: &Target<'_>,
    body: &mut RequestBody,
    room: Option<u64>,
) -> Result<NewBlob> {
    let mut checksum = target
        .call
        .header("oc-checksum")
        .map(Checksum::parse)
        .transpose()?;
    let check_room = |size| match room {
        Some(room) if size > room => Err(DriveError::OverQuota(
            target.location.path.owner().unwrap_or_default().to_owned(),
        )),
        _ => Ok(()),
    };
    check_room(body.announced())?;
    if body.announced() > target.drive().free_space()? {
        return Err(DriveError::DiskFull.into());
    }
    let mut upload = target.drive().begin_upload()?;
    let (mut gathered, mut size) = (Vec::new(), 0);
    while let Some(chunk) = body.chunk().await? {
        size += chunk.len() as u64;
        check_room(size)?;
        checksum
            .iter_mut()
            .for_each(|checksum| checksum.update(&chunk));
        gathered.extend_from_slice(&chunk);
        if gathered.len() >= WRITE_BYTES {
            blocking(|| upload.append(&gathered))?;
            gathered.clear();
        }
    }
    checksum.map(Checksum::verify).transpose()?;
    let blob = blocking(|| upload.append(&gathered).and_then(|()| upload.finish()))?;
    // Finder sends chunks, and ends them in good order even when it has given up.
    match target.call.header("x-expected-entity-length") {
        Some(expected) if expected.parse() != Ok(blob.size) => Err(Refusal::bad(format!(
            "{expected} bytes were announced, and {} came",
            blob.size
        ))),
        _ => Ok(blob),
    }
}

/// Drives and sync clients lose work, or delete the file, when an upload is refused.
fn handling(target: &Target<'_>) -> Result<Handling> {
    let call = target.call;
    let agent = call.header(USER_AGENT).unwrap_or_default();
    let mut agents = call
        .site
        .dav
        .lenient_agents
        .iter()
        .filter(|it| !it.is_empty());
    let is_drive = agents.any(|lenient| agent.contains(lenient))
        || !Conditions::of(target)?.lock_tokens().is_empty();
    let usual = if is_drive {
        Handling::Lenient
    } else {
        Handling::Strict
    };
    Ok(call.preferences().handling.unwrap_or(usual))
}

async fn check_syntax(target: &Target<'_>, blob: &NewBlob, syntax: Syntax) -> Result<()> {
    let site = &target.call.site;
    let iri = site.base.iri_of_path(&target.location.path, false);
    let task = Task::new(blob.path(), iri.as_str(), TaskKind::Check(syntax));
    let _turn = CHECKS.acquire().await.map_err(Refusal::internal)?;
    let outcome = blocking(|| site.indexer.workers().run(&task, |_| Ok::<_, Refusal>(())))?;
    if outcome.status != Status::Failed {
        return Ok(());
    }
    let message = format!("Not stored: {}", outcome.message.unwrap_or_default());
    Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message))
}

fn report_load(target: &Target<'_>, written: &Written, status: StatusCode) -> Result {
    let (site, file) = (&target.call.site, &written.resource);
    let wait = target
        .call
        .preferences()
        .wait
        .map_or(LONGEST_WAIT, |it| it.min(LONGEST_WAIT));
    let graph = site.base.iri(file);
    Ok(
        match blocking(|| site.indexer.await_load(file.id, file.position, wait))? {
            Some((outcome, _)) if outcome.status == Status::Failed => {
                let cause = outcome.message.unwrap_or_default();
                let message = format!("{graph} is stored, but did not load: {cause}");
                return Err(match outcome.interrupted {
                    true => Refusal::internal(message),
                    // The file itself was checked, so its mapping is at fault.
                    false => Refusal::new(StatusCode::FAILED_DEPENDENCY, message),
                });
            }
            Some((outcome, count)) => {
                let readers = file
                    .permissions
                    .who_reads(file.path.owner().unwrap_or_default());
                let triples = if count == 1 { "triple" } else { "triples" };
                let note = outcome.message.map(|note| format!(" Note: {note}."));
                let line = format!(
                    "Loaded {count} {triples} into the graph {graph}, readable by {readers}.{}",
                    note.unwrap_or_default()
                );
                exchange::text(status, &line)
            }
            None => exchange::text(
                StatusCode::ACCEPTED,
                &format!(
                    "Stored, and still loading into the graph {graph}; its ?meta will tell the outcome."
                ),
            ),
        },
    )
}
