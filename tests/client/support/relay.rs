//! A TCP relay that can be cut, to simulate a network outage.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{io, thread};

pub struct TcpRelay {
    pub port: u16,
    /// The open connections, or `None` while the relay is cut.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl TcpRelay {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            connections: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let connections = Arc::clone(&relay.connections);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Some(open) = connections.lock().unwrap().as_mut()
                    && let Ok(upstream) = TcpStream::connect(("127.0.0.1", port))
                {
                    forward(&client, &upstream);
                    forward(&upstream, &client);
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

    pub fn reconnect(&self) {
        self.connections.lock().unwrap().get_or_insert_default();
    }
}

fn forward(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
