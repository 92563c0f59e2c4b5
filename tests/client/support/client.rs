//! An HTTP client with shorthands for WebDAV and SPARQL, and assertions on its responses.

use std::io::Write;
use std::net::TcpStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderMap;
use oxrdf::Term;
use sparesults::{QueryResultsFormat, QueryResultsParser, SliceQueryResultsParserOutput};

use super::{TestServer, VIRT};

/// A client of one server. Its methods take percent-encoded paths, which are relative to its home
/// folder unless they start with a slash.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    address: String,
    base: String,
    home: String,
    headers: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Client {
    pub(super) fn new(server: &TestServer, home: &str) -> Self {
        Self::at(&server.base).via_node(server).in_home_of(home)
    }

    /// Creates a client for any HTTP server.
    pub fn at(address: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None);
        let agent = config
            .allow_non_standard_methods(true)
            .max_redirects(0)
            .build()
            .into();
        Self {
            agent,
            address: address.to_owned(),
            base: address.to_owned(),
            home: String::new(),
            headers: Vec::new(),
        }
    }

    /// Returns a copy that sends its requests to another node.
    pub fn via_node(&self, server: &TestServer) -> Self {
        Self {
            address: server.address.clone(),
            ..self.clone()
        }
    }

    /// Returns a copy that also sends this header.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(existing, _)| existing != name);
        client.headers.push((name.to_owned(), value.to_owned()));
        client
    }

    pub fn with_password(&self, name: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{name}:{password}"));
        self.with("Authorization", &format!("Basic {encoded}"))
    }

    /// Returns a copy whose relative paths are in another user's home.
    pub fn in_home_of(&self, home: &str) -> Self {
        self.in_folder(&format!("/DAV/home/{home}/"))
    }

    pub fn in_folder(&self, folder: &str) -> Self {
        Self {
            home: folder.to_owned(),
            ..self.clone()
        }
    }

    pub fn path(&self, path: &str) -> String {
        if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("{}{path}", self.home)
        }
    }

    /// Returns the URL of a path at the address where the server listens.
    pub fn url(&self, path: &str) -> String {
        format!("{}{}", self.address, self.path(path))
    }

    /// Returns the IRI of a path under the server's base URL.
    pub fn iri(&self, path: &str) -> String {
        format!("{}{}", self.base, self.path(path))
    }

    /// Sends a request, and returns `Err` if the transfer fails.
    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Result<Response, ureq::Error> {
        let mut request = http::Request::builder().method(method).uri(self.url(path));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = match body {
            [] if method != "PUT" && method != "POST" => self.agent.run(request.body(())?)?,
            body => self.agent.run(request.body(body)?)?,
        };
        let (head, mut body) = response.into_parts();
        let body = body.with_config().limit(u64::MAX).read_to_vec()?;
        Ok(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.try_send(method, path, body.as_ref()).unwrap()
    }

    /// Sends a query, and leaves it running for as long as the connection is kept.
    pub fn begin_query(&self, query: &str) -> TcpStream {
        self.begin(
            "GET",
            &format!("/sparql?{}", super::form(&[("query", query)])),
        )
    }

    /// Sends a request's head, and returns the connection for the test to send the body.
    pub fn begin(&self, method: &str, path: &str) -> TcpStream {
        let host = self.address.strip_prefix("http://").unwrap();
        let mut stream = TcpStream::connect(host).unwrap();
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"));
        let (path, headers) = (self.path(path), headers.collect::<String>());
        let head = format!(
            "{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{headers}\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    pub fn can_read(&self, path: &str) -> bool {
        self.get(path).status == 200
    }

    /// Restores the newest earlier version.
    pub fn restore(&self, path: &str) -> Response {
        self.send("POST", &format!("{path}?restore"), "")
    }

    pub fn put(&self, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.send("PUT", path, body)
    }

    pub fn delete(&self, path: &str) -> Response {
        self.send("DELETE", path, "")
    }

    pub fn mkcol(&self, path: &str) -> Response {
        self.send("MKCOL", path, "")
    }

    pub fn copy(&self, from: &str, to: &str) -> Response {
        self.with("Destination", &self.url(to))
            .send("COPY", from, "")
    }

    pub fn move_to(&self, from: &str, to: &str) -> Response {
        self.with("Destination", &self.url(to))
            .send("MOVE", from, "")
    }

    /// Requests `properties`, given as empty XML elements that may use the prefixes `D` (DAV) and
    /// `V` (Virtuoso).
    pub fn propfind(&self, path: &str, depth: &str, properties: &str) -> Response {
        let body = format!(
            "<D:propfind xmlns:D='DAV:' xmlns:V='{VIRT}'><D:prop>{properties}</D:prop></D:propfind>"
        );
        self.with("Depth", depth).send("PROPFIND", path, body)
    }

    /// Sends a PROPPATCH whose `action` is `set` or `remove`.
    pub fn proppatch(&self, path: &str, action: &str, properties: &str) -> Response {
        self.send("PROPPATCH", path, property_update(action, properties))
    }

    /// Sets one of Virtuoso's properties, or with `None` removes it.
    #[track_caller]
    pub fn set_virt_property(&self, path: &str, name: &str, value: Option<&str>) {
        let element = format!("<V:{name}>{}</V:{name}>", value.unwrap_or_default());
        let response = self.proppatch(
            path,
            if value.is_some() { "set" } else { "remove" },
            &element,
        );
        assert_eq!(response.property(name).0, 200, "{}", response.text());
    }

    #[track_caller]
    pub fn set_mode(&self, path: &str, mode: &str) {
        self.set_virt_property(path, "virtpermissions", Some(mode));
    }

    /// Returns the value of one of Virtuoso's properties.
    #[track_caller]
    pub fn virt_property(&self, path: &str, name: &str) -> String {
        self.propfind(path, "0", &format!("<V:{name}/>"))
            .property(name)
            .1
    }

    /// Returns the percent-encoded names in a folder. Those of subfolders end with a slash.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<String> {
        let hrefs = self.propfind(path, "1", "<D:resourcetype/>").hrefs();
        hrefs[1..]
            .iter()
            .map(|href| href.strip_prefix(&hrefs[0]).unwrap().to_owned())
            .collect()
    }

    /// Requests a write lock whose `scope` is `exclusive` or `shared`.
    pub fn try_lock(&self, path: &str, scope: &str) -> Response {
        let body = format!(
            "<lockinfo xmlns='DAV:'><lockscope><{scope}/></lockscope><locktype><write/></locktype>\
             <owner><href>an editor</href></owner></lockinfo>"
        );
        self.send("LOCK", path, body)
    }

    /// Takes an exclusive lock, and returns its token in angle brackets.
    #[track_caller]
    pub fn lock(&self, path: &str) -> String {
        let response = self.try_lock(path, "exclusive");
        response
            .header("lock-token")
            .unwrap_or_else(|| panic!("{}", response.text()))
            .to_owned()
    }

    /// Returns a copy that submits a lock token in the `If` header.
    pub fn with_lock_token(&self, token: &str) -> Self {
        self.with("If", &format!("({token})"))
    }

    pub fn unlock(&self, path: &str, token: &str) -> Response {
        self.with("Lock-Token", token).send("UNLOCK", path, "")
    }

    #[track_caller]
    pub fn history(&self, path: &str) -> Vec<serde_json::Value> {
        let response = self.get(&format!("{path}?history")).assert_status(200);
        response.json()["versions"].as_array().unwrap().clone()
    }

    /// Returns the content of each earlier version of a file, newest first.
    #[track_caller]
    pub fn earlier_contents(&self, path: &str) -> Vec<String> {
        let content = |version: &serde_json::Value| {
            self.get(&format!("{path}?version={}", version["version"]))
                .text()
        };
        self.history(path).iter().map(content).collect()
    }

    /// Returns every quad that the client may read.
    #[track_caller]
    pub fn all_quads(&self) -> Vec<String> {
        self.select("SELECT * { GRAPH ?g { ?s ?p ?o } }")
    }

    pub fn query(&self, query: &str) -> Response {
        self.with("Content-Type", "application/sparql-query")
            .send("POST", "/sparql", query)
    }

    pub fn update(&self, update: &str) -> Response {
        self.with("Content-Type", "application/sparql-update")
            .send("POST", "/sparql", update)
    }

    /// Sets a property that controls loading, or with `None` removes it. Returns the property's
    /// status.
    pub fn try_set_load_property(&self, path: &str, name: &str, value: Option<&str>) -> u16 {
        let namespace = if name.starts_with("rdf_") {
            "virt"
        } else {
            "urn:valise:"
        };
        let element = format!(
            "<{name} xmlns='{namespace}'>{}</{name}>",
            value.unwrap_or_default()
        );
        let action = if value.is_some() { "set" } else { "remove" };
        self.proppatch(path, action, &element).property(name).0
    }

    #[track_caller]
    pub fn set_load_property(&self, path: &str, name: &str, value: &str) {
        assert_eq!(self.try_set_load_property(path, name, Some(value)), 200);
    }

    /// Returns the objects of a graph's triples.
    #[track_caller]
    pub fn objects(&self, graph: &str) -> Vec<String> {
        self.select(&format!("SELECT ?o FROM <{graph}> {{ ?s ?p ?o }}"))
    }

    /// Returns a row of graph name and title for each `dc:title`.
    #[track_caller]
    pub fn titles_by_graph(&self) -> Vec<String> {
        self.select("SELECT ?g ?title { GRAPH ?g { ?thing dc:title ?title } }")
    }

    /// Runs a query once every earlier write is indexed, waiting long enough for a busy machine.
    #[track_caller]
    pub fn query_when_indexed(&self, query: &str) -> Response {
        let response = self
            .with("Prefer", "wait=60")
            .query(query)
            .assert_status(200);
        assert_eq!(response.header("valise-pending"), None);
        response
    }

    /// Runs a query once every earlier write is indexed, and returns its rows, sorted.
    #[track_caller]
    pub fn select(&self, query: &str) -> Vec<String> {
        let mut rows = self.query_when_indexed(query).rows();
        rows.sort();
        rows
    }

    #[track_caller]
    pub fn titles(&self) -> Vec<String> {
        self.select("SELECT ?title { ?thing dc:title ?title }")
    }

    /// Returns the values of a property in a file's `?meta` graph.
    #[track_caller]
    pub fn metadata_values(&self, path: &str, property: &str) -> Vec<String> {
        let iri = self.iri(path);
        self.select(&format!(
            "SELECT ?value FROM <{iri}?meta> {{ <{iri}> {property} ?value }}"
        ))
    }
}

impl Response {
    #[track_caller]
    pub fn assert_status(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    /// Asserts a 2xx status.
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert!(
            (200..300).contains(&self.status),
            "{}: {}",
            self.status,
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn assert_contains(self, expected: &str) -> Self {
        assert!(
            self.text().contains(expected),
            "{expected:?} is not in: {}",
            self.text()
        );
        self
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Parses SPARQL results into rows of space-separated values. An ASK result is one row.
    pub fn rows(&self) -> Vec<String> {
        let format = QueryResultsFormat::from_media_type(self.header("content-type").unwrap());
        match QueryResultsParser::from_format(format.unwrap())
            .for_slice(&self.body)
            .unwrap()
        {
            SliceQueryResultsParserOutput::Boolean(value) => vec![value.to_string()],
            SliceQueryResultsParserOutput::Solutions(rows) => {
                let values = |row: sparesults::QuerySolution| {
                    row.iter()
                        .map(|(_, term)| term_text(term))
                        .collect::<Vec<_>>()
                        .join(" ")
                };
                rows.map(|row| values(row.unwrap())).collect()
            }
        }
    }

    /// Parses RDF into sorted N-Triples or N-Quads lines without the final dot.
    pub fn triples(&self) -> Vec<String> {
        let format = oxrdfio::RdfFormat::from_media_type(self.header("content-type").unwrap());
        let quads = oxrdfio::RdfParser::from_format(format.unwrap()).for_slice(&self.body);
        let mut triples: Vec<_> = quads.map(|quad| quad.unwrap().to_string()).collect();
        triples.sort();
        triples
    }
}

pub fn property_update(action: &str, properties: &str) -> String {
    format!(
        "<D:propertyupdate xmlns:D='DAV:' xmlns:V='{VIRT}'>\
         <D:{action}><D:prop>{properties}</D:prop></D:{action}></D:propertyupdate>"
    )
}

fn term_text(term: &Term) -> String {
    match term {
        Term::NamedNode(node) => node.as_str().to_owned(),
        Term::Literal(literal) => literal.value().to_owned(),
        Term::Triple(_) => term.to_string(),
        Term::BlankNode(node) => node.to_string(),
    }
}
