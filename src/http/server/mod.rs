//! The server loop: accepts connections, then authenticates and routes their requests.

mod auth;
mod connections;
mod cors;
mod digest;
mod health;
mod link;
mod metrics;
mod openid;
mod proxy;
mod route;
mod session;
mod settings;
mod static_pages;
mod throttle;
mod tls;

use std::convert::Infallible;
use std::io;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use valise_drive::Drive;

use crate::exchange::ServerState;
use auth::Authenticator;
use connections::{ConnectionLimiter, ConnectionSlot};
use metrics::Metrics;
pub use settings::ConnectionSettings;

/// How long a connection may stay open without sending a complete request head.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// How long requests in progress get to finish after a shutdown signal.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// The parts of a server that do not depend on its data directory.
pub struct Listener {
    authenticator: Authenticator,
    tls: Option<TlsAcceptor>,
    behind_proxy: bool,
    allowed_origins: Vec<String>,
    max_connections: usize,
}

struct Server {
    state: Arc<ServerState>,
    listener: Listener,
    limiter: Arc<ConnectionLimiter>,
    metrics: Metrics,
}

impl Listener {
    /// `max_open_files` is the process's limit on file descriptors.
    pub fn new(settings: &ConnectionSettings, max_open_files: Option<u64>) -> anyhow::Result<Self> {
        let files = settings.tls_cert.as_ref().zip(settings.tls_key.as_ref());
        let tls = files
            .map(|(certificate, key)| tls::acceptor(certificate, key))
            .transpose()?;
        Ok(Self {
            authenticator: Authenticator::new(settings.digest)?,
            tls,
            behind_proxy: settings.behind_proxy,
            allowed_origins: settings.allow_origin.clone(),
            max_connections: connections::affordable(
                settings.max_connections.get(),
                max_open_files,
            ),
        })
    }

    /// Keys Digest nonces with the drive's shared secret, so that any node accepts the response to
    /// another's challenge.
    pub fn share_nonces(&mut self, drive: &Drive) -> anyhow::Result<()> {
        if let Some(nonces) = &mut self.authenticator.nonces {
            *nonces = digest::Nonces::new(drive.shared_secret("digest")?.as_bytes())?;
        }
        Ok(())
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_some() { "https" } else { "http" }
    }

    /// Serves until SIGINT or SIGTERM. `ready` is called once the signal handlers are installed.
    pub fn serve(
        self,
        socket: std::net::TcpListener,
        state: ServerState,
        ready: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        let server = Arc::new(Server {
            state: Arc::new(state),
            limiter: ConnectionLimiter::new(self.max_connections),
            metrics: Metrics::default(),
            listener: self,
        });
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            // Any request may block a thread, and one that found none free would stall all the
            // others.
            .max_blocking_threads(server.listener.max_connections.saturating_mul(2))
            .build()?;
        let served =
            runtime.block_on(async { accept(TcpListener::from_std(socket)?, server, ready).await });
        runtime.shutdown_background();
        served
    }
}

async fn accept(
    socket: TcpListener,
    server: Arc<Server>,
    ready: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let connections = GracefulShutdown::new();
    ready()?;
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
        };
        match accepted {
            Ok((stream, peer)) => {
                let (server, watcher) = (Arc::clone(&server), connections.watcher());
                let slot = Arc::new(server.limiter.admit(network_of(peer.ip())));
                tokio::spawn(async move {
                    tokio::select! {
                        _ = serve_connection(server, stream, peer.ip(), Arc::clone(&slot), watcher) => {}
                        () = slot.evicted() => {}
                    }
                });
            }
            Err(error) => {
                // The likely cause is a lack of file descriptors, which passes as connections
                // close.
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(socket);
    tracing::info!("stopping");
    if timeout(SHUTDOWN_GRACE, connections.shutdown())
        .await
        .is_err()
    {
        let connections = server.limiter.size();
        tracing::warn!(connections, "requests still in progress were cut off");
    }
    Ok(())
}

/// Returns the address that identifies a client. With IPv6, one machine commonly has a whole /64.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// Serves one connection. An error ends only this connection, and is not logged.
async fn serve_connection(
    server: Arc<Server>,
    stream: TcpStream,
    peer: IpAddr,
    slot: Arc<ConnectionSlot>,
    watcher: Watcher,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    match &server.listener.tls {
        Some(tls) => {
            serve_http(
                &server,
                timeout(IDLE_TIMEOUT, tls.accept(stream)).await??,
                peer,
                slot,
                watcher,
            )
            .await
        }
        None => serve_http(&server, stream, peer, slot, watcher).await,
    }
}

async fn serve_http(
    server: &Arc<Server>,
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: IpAddr,
    slot: Arc<ConnectionSlot>,
    watcher: Watcher,
) -> io::Result<()> {
    let server = Arc::clone(server);
    let service = service_fn(move |request| {
        let (server, busy) = (Arc::clone(&server), slot.begin_request());
        async move {
            let response = route::respond(&server, request, peer).await;
            // The closure keeps `busy` alive for as long as the body.
            let hold = move |error| (&busy, error).1;
            Ok::<_, Infallible>(response.map(|body| body.map_err(hold)))
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .title_case_headers(true);
    watcher
        .watch(http.serve_connection(TokioIo::new(stream), service))
        .await
        .map_err(io::Error::other)
}
