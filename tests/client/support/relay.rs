//! A TCP relay that can be cut, slowed or redirected, to simulate a bad network.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub struct TcpRelay {
    pub port: u16,
    /// The open connections, or `None` while the relay is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
    target: Arc<AtomicU16>,
    bytes_per_second: Arc<AtomicU64>,
}

impl TcpRelay {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            connections: Arc::new(Mutex::new(Some(Vec::new()))),
            target: Arc::new(port.into()),
            bytes_per_second: Arc::new(u64::MAX.into()),
        };
        let connections = Arc::clone(&relay.connections);
        let (target, rate) = (
            Arc::clone(&relay.target),
            Arc::clone(&relay.bytes_per_second),
        );
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Some(open) = connections.lock().unwrap().as_mut()
                    && let Ok(upstream) =
                        TcpStream::connect(("127.0.0.1", target.load(Ordering::SeqCst)))
                {
                    forward(&client, &upstream, Arc::clone(&rate));
                    forward(&upstream, &client, Arc::clone(&rate));
                    open.push(client);
                }
            }
        });
        relay
    }

    pub fn cut(&self) {
        for connection in self
            .connections
            .lock()
            .unwrap()
            .take()
            .into_iter()
            .flatten()
        {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    /// Closes the open connections, and sends new ones to `port`.
    pub fn redirect(&self, port: u16) {
        self.target.store(port, Ordering::SeqCst);
        self.cut();
        self.reconnect();
    }

    /// Limits each connection's rate in each direction.
    pub fn limit_rate(&self, bytes_per_second: u64) {
        self.bytes_per_second
            .store(bytes_per_second, Ordering::SeqCst);
    }

    pub fn reconnect(&self) {
        self.connections.lock().unwrap().get_or_insert_default();
    }
}

fn forward(from: &TcpStream, to: &TcpStream, bytes_per_second: Arc<AtomicU64>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && to.write_all(&buffer[..length]).is_ok()
        {
            let rate = bytes_per_second.load(Ordering::SeqCst);
            thread::sleep(Duration::from_micros(length as u64 * 1_000_000 / rate));
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
