//! Logging to standard error. Clients' secrets are never logged.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::MakeWriterExt;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

static ERROR_COUNT: AtomicU64 = AtomicU64::new(0);
static IS_SILENCED: AtomicBool = AtomicBool::new(false);

#[derive(Args, Clone, Copy, Default)]
pub struct LogSettings {
    /// Log format: one line of text or JSON for each event
    #[arg(
        long,
        env = "VALISE_LOG_FORMAT",
        value_name = "FORMAT",
        value_enum,
        default_value_t
    )]
    log_format: LogFormat,
    /// Minimum level to log; debug adds a line for each request
    #[arg(
        long,
        env = "VALISE_LOG_LEVEL",
        value_name = "LEVEL",
        value_enum,
        default_value_t
    )]
    log_level: LogLevel,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl LogSettings {
    pub fn start(self) {
        let level = match self.log_level {
            LogLevel::Error => LevelFilter::ERROR,
            LogLevel::Warn => LevelFilter::WARN,
            LogLevel::Info => LevelFilter::INFO,
            LogLevel::Debug => LevelFilter::DEBUG,
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr.with_filter(|_| !IS_SILENCED.load(Ordering::SeqCst)));
        // The library's report of a failed write would panic, such as when the log's disk is full.
        let lines = lines.with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        // Libraries' verbose output could contain signed requests.
        let wanted = (Targets::new().with_default(level.min(LevelFilter::WARN)))
            .with_target("valise", level);
        let subscriber = tracing_subscriber::registry().with(wanted);
        subscriber.with(lines).with(ErrorCounter).init();
    }
}

/// Discards all further log output, such as from threads that are still running at exit.
pub fn silence() {
    IS_SILENCED.store(true, Ordering::SeqCst);
}

/// Returns the number of errors logged.
pub fn error_count() -> u64 {
    ERROR_COUNT.load(Ordering::Relaxed)
}

struct ErrorCounter;

impl<S: Subscriber> Layer<S> for ErrorCounter {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let is_error = *event.metadata().level() == Level::ERROR;
        ERROR_COUNT.fetch_add(is_error.into(), Ordering::Relaxed);
    }
}
