//! `/metrics`, in the text format that Prometheus reads.

use std::time::Duration;

use http::{Method, StatusCode};
use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use valise_drive::DrivePath;
use valise_system::logging;

use super::Server;
use crate::exchange::{self, HttpError, RequestContext, Result, blocking};

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Route = (&'static str, &'static str);

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    route: &'static str,
    status: u16,
}

pub struct Metrics {
    requests: Family<RequestLabels, Counter>,
    durations: Family<[Route; 1], Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 9));
        Self {
            requests: Family::default(),
            durations: Family::new_with_constructor(histogram),
        }
    }
}

impl Metrics {
    /// Records a request. Route labels come from a fixed set, whatever paths clients send.
    pub fn count_request(&self, path: &str, method: &Method, status: u16, time: Duration) {
        let route = match path.split('/').find(|name| !name.is_empty()) {
            Some("DAV") if crate::dav::is_read_only(method.as_str()) => "dav_read",
            Some("DAV") => "dav_write",
            Some("sparql" | "sparql-auth") => "sparql",
            Some("sparql-graph-crud" | "sparql-graph-crud-auth") => "graph_store",
            Some("s") => "link",
            Some("proxy") => "proxy",
            Some("changes") => "changes",
            _ => "other",
        };
        self.requests
            .get_or_create(&RequestLabels { route, status })
            .inc();
        (self.durations.get_or_create(&[("route", route)])).observe(time.as_secs_f64());
    }
}

pub fn report(server: &Server, ctx: &RequestContext) -> Result {
    ctx.caller.user().ok_or_else(HttpError::sign_in)?;
    if !ctx.caller.owns(&DrivePath::default()) {
        return Err(HttpError::forbidden("/metrics is for administrators"));
    }
    let (state, mut registry) = (&server.state, Registry::with_prefix("valise"));
    let Metrics {
        requests,
        durations,
    } = &server.metrics;
    registry.register("requests", "Requests handled", requests.clone());
    registry.register(
        "request_seconds",
        "Time until the response headers",
        durations.clone(),
    );
    let counters = [
        ("errors", "Errors in the log", logging::error_count()),
        (
            "readings",
            "Files given to a worker",
            state.indexer.workers().tasks_started(),
        ),
    ];
    for (name, help, value) in counters {
        registry.register(name, help, ConstCounter::new(value));
    }
    let (index, stored) = blocking(|| {
        (
            state.indexer.metrics(),
            state.drive.read(|reader| reader.total_usage()),
        )
    });
    let index = index?;
    let (fixity, damage) = blocking(|| {
        state
            .drive
            .read(|reader| Ok((reader.fixity()?, reader.known_damage()?)))
    })?;
    let last_check = fixity.last.unwrap_or_default();
    let gauges = [
        (
            "connections",
            "Open connections",
            server.limiter.size() as u64,
        ),
        ("resources", "Files and folders", index.resources),
        (
            "pending_resources",
            "Files and folders waiting to be indexed",
            index.backlog,
        ),
        ("failed_files", "Files whose status is failed", index.failed),
        ("triples", "Triples read from the files", index.triples),
        (
            "stored_bytes",
            "The size of the files, excluding their history",
            stored?,
        ),
        (
            "check_finished_timestamp_seconds",
            "When the last check of all content ended",
            last_check.finished.cast_unsigned(),
        ),
        (
            "checked_bytes",
            "The size of the content that the last check read",
            last_check.bytes,
        ),
        (
            "damaged_contents",
            "Contents that the scheduled check found damaged",
            damage.len() as u64,
        ),
        ("index_bytes", "The size of the quad index", index.bytes),
        (
            "free_bytes",
            "Disk space available for uploads",
            state.drive.free_space()?,
        ),
    ];
    for (name, help, value) in gauges {
        registry.register(name, help, ConstGauge::new(value));
    }
    let mut page = String::new();
    text::encode(&mut page, &registry).map_err(HttpError::internal)?;
    Ok(exchange::content(StatusCode::OK, MEDIA_TYPE, page))
}
