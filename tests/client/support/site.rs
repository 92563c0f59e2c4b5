//! A small web site on loopback, which remembers what it was asked.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::TestServer;

#[derive(Clone)]
pub struct Site {
    /// Host and port.
    pub address: String,
    pages: Arc<Mutex<BTreeMap<String, Page>>>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

type Page = Arc<dyn Fn(&Seen, &mut TcpStream) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct Seen {
    pub method: String,
    /// As in the request's first line.
    pub target: String,
    headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Clone)]
pub struct Served {
    head: String,
    body: Vec<u8>,
}

impl Seen {
    /// By its name in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

impl Served {
    pub fn status(status: u16) -> Self {
        Self {
            head: format!("HTTP/1.1 {status} -\r\nConnection: close\r\n"),
            body: Vec::new(),
        }
    }

    pub fn content(media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..Self::status(200).with("Content-Type", media_type)
        }
    }

    pub fn turtle(text: impl Into<Vec<u8>>) -> Self {
        Self::content("text/turtle", text)
    }

    pub fn html(text: impl Into<Vec<u8>>) -> Self {
        Self::content("text/html", text)
    }

    pub fn redirect(to: &str) -> Self {
        Self::status(302).with("Location", to)
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }
}

impl Site {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            address: listener.local_addr().unwrap().to_string(),
            pages: Arc::default(),
            seen: Arc::default(),
        };
        let serving = site.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let site = serving.clone();
                thread::spawn(move || site.serve(stream));
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The flag that lets a server fetch from it.
    pub fn allowed(&self) -> String {
        format!("--allow-fetch={}", self.address)
    }

    /// A server that may fetch from it.
    pub fn server(&self, flags: &[&str]) -> TestServer {
        TestServer::start_with(&[&[self.allowed().as_str()], flags].concat())
    }

    /// Returns the page's URL.
    pub fn put(&self, path: &str, served: Served) -> String {
        self.answer(path, move |_| served.clone())
    }

    pub fn answer(
        &self,
        path: &str,
        answer: impl Fn(&Seen) -> Served + Send + Sync + 'static,
    ) -> String {
        self.write(path, move |seen, stream| {
            let Served { head, body } = answer(seen);
            let head = format!("{head}Content-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat())
        })
    }

    /// For a page that misbehaves.
    pub fn write(
        &self,
        path: &str,
        write: impl Fn(&Seen, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> String {
        (self.pages.lock().unwrap()).insert(path.to_owned(), Arc::new(write));
        self.url(path)
    }

    /// The requests since this was last called.
    pub fn seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    /// Likewise only their targets, sorted.
    pub fn asked(&self) -> Vec<String> {
        let mut targets = Vec::from_iter(self.seen().into_iter().map(|it| it.target));
        targets.sort();
        targets
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let lines = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
        let mut first = lines
            .first()
            .map_or("", |it| it)
            .split(' ')
            .map(str::to_owned);
        let headers = lines.iter().filter_map(|it| it.split_once(": "));
        let mut seen = Seen {
            method: first.next().unwrap_or_default(),
            target: first.next().unwrap_or_default(),
            headers: headers
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                .collect(),
            body: String::new(),
        };
        let length = seen
            .header("content-length")
            .map_or(0, |it| it.parse().unwrap());
        reader.take(length).read_to_string(&mut seen.body)?;
        self.seen.lock().unwrap().push(seen.clone());
        let path = seen.target.split('?').next().unwrap_or_default();
        let page = self.pages.lock().unwrap().get(path).cloned();
        match page {
            Some(page) => page(&seen, &mut stream),
            None => stream
                .write_all(b"HTTP/1.1 404 -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"),
        }
    }
}
