//! Listening, routing and signing in.

mod origin;
mod pages;
mod route;
mod sign_in;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use crate::exchange::Site;
use sign_in::Gate;

/// How long a connection may go without sending a whole request head.
const IDLE: Duration = Duration::from_secs(120);
/// How long requests under way get to finish after a signal.
const GRACE: Duration = Duration::from_secs(5);

struct Server {
    site: Arc<Site>,
    gate: Gate,
}

/// Serves until SIGINT or SIGTERM. `ready` is called once those are being listened for.
pub fn run(
    listener: std::net::TcpListener,
    site: Site,
    ready: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let server = Arc::new(Server {
        site: Arc::new(site),
        gate: Gate::new()?,
    });
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    let served =
        runtime.block_on(async { serve(TcpListener::from_std(listener)?, server, ready).await });
    runtime.shutdown_background();
    served
}

async fn serve(
    listener: TcpListener,
    server: Arc<Server>,
    ready: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let connections = GracefulShutdown::new();
    ready()?;
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
        };
        let stream =
            match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => stream,
                Err(error) => {
                    // Most likely out of file descriptors, which closing connections will mend.
                    tracing::warn!("a connection could not be accepted: {error}");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
        let server = Arc::clone(&server);
        let service = service_fn(move |request| {
            let server = Arc::clone(&server);
            async move { Ok::<_, Infallible>(route::respond(&server, request).await) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(IDLE)
            .title_case_headers(true);
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), service)));
    }
    drop(listener);
    timeout(GRACE, connections.shutdown())
        .await
        .unwrap_or_default();
    Ok(())
}
