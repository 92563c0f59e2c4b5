//! A mock web site on loopback, which records the requests that it receives.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::TestServer;

#[derive(Clone)]
pub struct MockSite {
    /// The site's host and port.
    pub address: String,
    handlers: Arc<Mutex<BTreeMap<String, Handler>>>,
    requests: Arc<Mutex<Vec<RecordedRequest>>>,
}

type Handler = Arc<dyn Fn(&RecordedRequest, &mut TcpStream) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct RecordedRequest {
    pub method: String,
    /// The target, as it appears in the request line.
    pub target: String,
    headers: BTreeMap<String, String>,
    pub body: String,
}

#[derive(Clone)]
pub struct MockResponse {
    head: String,
    body: Vec<u8>,
}

impl RecordedRequest {
    /// Returns a header's value. `name` must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }
}

impl MockResponse {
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

impl MockSite {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self {
            address: listener.local_addr().unwrap().to_string(),
            handlers: Arc::default(),
            requests: Arc::default(),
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

    /// Returns the flag that lets a server fetch from this site.
    pub fn allow_fetch_flag(&self) -> String {
        format!("--allow-fetch={}", self.address)
    }

    /// Starts a Valise server that may fetch from this site.
    pub fn server(&self, flags: &[&str]) -> TestServer {
        TestServer::start_with(&[&[self.allow_fetch_flag().as_str()], flags].concat())
    }

    /// Serves a fixed response at `path`, and returns its URL. The path `*` stands for all others.
    pub fn put(&self, path: &str, response: MockResponse) -> String {
        self.handle(path, move |_| response.clone())
    }

    /// Serves what `respond` returns at `path`, and returns its URL.
    pub fn handle(
        &self,
        path: &str,
        respond: impl Fn(&RecordedRequest) -> MockResponse + Send + Sync + 'static,
    ) -> String {
        self.handle_raw(path, move |request, stream| {
            let MockResponse { head, body } = respond(request);
            let head = format!("{head}Content-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat())
        })
    }

    /// Lets `handler` write to the connection itself, to simulate a misbehaving server.
    pub fn handle_raw(
        &self,
        path: &str,
        handler: impl Fn(&RecordedRequest, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> String {
        (self.handlers.lock().unwrap()).insert(path.to_owned(), Arc::new(handler));
        self.url(path)
    }

    /// Returns the recorded requests, and forgets them.
    pub fn take_requests(&self) -> Vec<RecordedRequest> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    /// Like [`Self::take_requests`], but returns only the targets, sorted.
    pub fn take_targets(&self) -> Vec<String> {
        let mut targets = Vec::from_iter(
            self.take_requests()
                .into_iter()
                .map(|request| request.target),
        );
        targets.sort();
        targets
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let lines = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let mut request_line = lines
            .first()
            .map_or("", |line| line)
            .split(' ')
            .map(str::to_owned);
        let headers = lines.iter().filter_map(|line| line.split_once(": "));
        let mut request = RecordedRequest {
            method: request_line.next().unwrap_or_default(),
            target: request_line.next().unwrap_or_default(),
            headers: headers
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                .collect(),
            body: String::new(),
        };
        let length = request
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut request.body)?;
        self.requests.lock().unwrap().push(request.clone());
        let path = request.target.split('?').next().unwrap_or_default();
        let find = |path| self.handlers.lock().unwrap().get(path).cloned();
        let handler = find(path).or_else(|| find("*"));
        match handler {
            Some(handler) => handler(&request, &mut stream),
            None => stream
                .write_all(b"HTTP/1.1 404 -\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"),
        }
    }
}
