//! A blocking connection to PostgreSQL. Unlike that of the `postgres` crate, it stops waiting when
//! the server stops responding.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join};
use tokio::runtime::{Builder, Runtime};
use tokio::task::block_in_place;
use tokio::time::timeout;
use tokio_postgres::{Client, Error};

use super::PostgresUrl;
use super::postgres::unavailable;
use super::postgres_url::Transport;
use crate::{DriveError, Result};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// A connection that has answered this recently, and is not closed, is taken to work.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
const MAX_UNANSWERED: usize = 256;

pub(super) struct Session {
    url: PostgresUrl,
    /// This is `None` once the connection is lost or abandoned, and every later call fails.
    transport: RefCell<Option<Transport>>,
    /// These are `None` only during drop.
    handles: Option<(Arc<Client>, Runtime)>,
    /// The requests that were sent without waiting, oldest first.
    unanswered: RefCell<Vec<BoxFuture<'static, Result<(), Error>>>>,
    last_answer: Cell<Instant>,
}

impl Session {
    pub fn connect(url: &PostgresUrl) -> Result<Self> {
        url.watchdog.check()?;
        // A runtime can be neither entered nor dropped inside the server's.
        block_in_place(|| {
            let runtime = new_runtime()?;
            let (client, transport) = runtime.block_on(async {
                tokio::select! {
                    // Every failure, even a wrong password, can be fixed, so all count as temporary.
                    connected = url.connect_async() => connected.map_err(|error| unavailable(&error)),
                    error = url.watchdog.failure(url) => Err(error),
                }
            })?;
            Ok(Self {
                url: url.clone(),
                transport: RefCell::new(Some(transport)),
                handles: Some((client.into(), runtime)),
                unanswered: RefCell::default(),
                last_answer: Cell::new(Instant::now()),
            })
        })
    }

    pub fn client(&self) -> &Arc<Client> {
        &self.handles().0
    }

    /// Queues a request of [`Self::client`]. The next [`Self::wait`] reports its failure.
    pub fn send(
        &self,
        request: impl Future<Output = Result<(), Error>> + Send + 'static,
    ) -> Result<()> {
        let mut request = request.boxed();
        // The first poll puts it in the connection's queue.
        if let Some(answer) = (&mut request).now_or_never() {
            return Ok(answer?);
        }
        self.unanswered.borrow_mut().push(request);
        let count = self.unanswered.borrow().len();
        match count {
            ..MAX_UNANSWERED => Ok(()),
            _ => self.wait(async { Ok(()) }),
        }
    }

    /// Writes out what is queued, and fails if the connection is lost. That takes a round trip only after a pause.
    pub fn flush(&self) -> Result<()> {
        match self.last_answer.get().elapsed() < TRUSTED_FOR {
            true => self.drive(tokio::task::yield_now()),
            false => self.wait(async { Ok(()) }),
        }
    }

    /// Waits for a request of [`Self::client`] and all before it, for as long as the server is alive.
    pub fn wait<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let unanswered = self.unanswered.take();
        let earlier = async {
            for request in unanswered {
                request.await?;
            }
            Ok::<_, Error>(())
        };
        let (earlier, response) = self.drive(join(earlier, request))?;
        self.last_answer.set(Instant::now());
        Ok(earlier.and(response)?)
    }

    fn drive<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        let mut slot = self.transport.borrow_mut();
        let transport = slot.as_mut().ok_or_else(closed)?;
        let outcome = self.block_on(async {
            tokio::select! {
                biased;
                ended = transport => Err(ended.map_or_else(|error| unavailable(&error), |()| closed())),
                response = request => Ok(response),
                error = self.url.watchdog.failure(&self.url) => Err(error),
            }
        });
        // Closing the socket rolls back an open transaction when the server wakes up.
        outcome.inspect_err(|_| *slot = None)
    }

    /// Calls `wake` for each notification, until the connection is lost.
    pub fn for_each_notification(&self, wake: impl Fn()) -> Result<()> {
        let mut transport = self.transport.take().ok_or_else(closed)?;
        while let Some(message) = self.block_on(poll_fn(|context| transport.poll_message(context)))
        {
            message?;
            wake();
        }
        Ok(())
    }

    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        block_in_place(|| self.handles().1.block_on(work))
    }

    fn handles(&self) -> &(Arc<Client>, Runtime) {
        self.handles.as_ref().expect("they are only taken on drop")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some((client, runtime)) = self.handles.take() else {
            return;
        };
        // Without a client, the transport says goodbye, which keeps the server's log clean.
        drop((client, self.unanswered.take()));
        let transport = self.transport.take();
        block_in_place(move || {
            if let Some(transport) = transport {
                let _ = runtime.block_on(async { timeout(CLOSE_TIMEOUT, transport).await });
            }
        });
    }
}

pub(super) fn new_runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

fn closed() -> DriveError {
    DriveError::Unavailable("database", "the connection is closed".to_owned())
}
