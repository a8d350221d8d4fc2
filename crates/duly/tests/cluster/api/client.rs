//! HTTP by hand, so that a test can send what no library would.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::Cluster;

/// Only a failing test waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Client {
    /// As `HOST:PORT`.
    pub address: String,
    headers: Vec<String>,
}

#[derive(Debug)]
#[must_use]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

/// Server-sent events.
pub struct Stream(BufReader<TcpStream>);

impl Client {
    pub fn at(url: &str) -> Self {
        let address = url.split('/').nth(2).unwrap().to_owned();
        Self { headers: vec![format!("Host: {address}")], address }
    }

    /// With no token.
    pub fn of(cluster: &Cluster) -> Self {
        let env = fs::read_to_string(cluster.dir.join("env")).unwrap();
        Self::at(env.lines().find_map(|it| it.strip_prefix("export DULY_URL=")).unwrap())
    }

    pub fn of_owner(cluster: &Cluster) -> Self {
        Self::of(cluster).with_token(&cluster.ok("duly token"))
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with(&format!("Authorization: Bearer {token}"))
    }

    /// It replaces a header of that name.
    pub fn with(&self, header: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|it| it.split(':').next() != header.split(':').next());
        client.headers.push(header.to_owned());
        client
    }

    /// In HTTP/1.0, an answer ends with its connection, and is never in chunks.
    pub fn text(&self, line: &str, body: &str) -> String {
        let headers: String = self.headers.iter().map(|it| format!("{it}\r\n")).collect();
        format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream
    }

    /// `line` is a method and a whole path.
    pub fn send(&self, line: &str, body: &str) -> Reply {
        self.send_raw(&self.text(line, body))
    }

    pub fn send_raw(&self, request: &str) -> Reply {
        let (mut stream, mut answer) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        Reply::read(&answer)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET /api/v1{path}"), "")
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        let client = self.with("Content-Type: application/json");
        client.send(&format!("POST /api/v1{path}"), &body.to_string())
    }

    pub fn submit(&self, options: &[&str]) -> Reply {
        let script = "#!/bin/sh\n";
        self.post("/jobs", &json!({"script": script, "options": options, "directory": "/"}))
    }

    /// One field of every row, from all the pages of a list. `path` has a query.
    #[track_caller]
    pub fn column(&self, path: &str, rows: &str, field: &str) -> Vec<Value> {
        let (mut column, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}{cursor}")).is(200);
            column.extend(page[rows].as_array().unwrap().iter().map(|row| row[field].clone()));
            let Some(next) = page["next"].as_str() else { return column };
            cursor = format!("&cursor={next}");
        }
    }

    /// Returns once the server has said where the stream begins.
    pub fn follow(&self, path: &str) -> Stream {
        let request = self.with("Accept: text/event-stream").text(&format!("GET {path}"), "");
        let mut stream = Stream(BufReader::new(self.connect()));
        stream.0.get_mut().write_all(request.as_bytes()).unwrap();
        let head = stream.block().unwrap();
        assert!(head.contains(" 200 ") && head.contains("text/event-stream"), "{head}");
        stream.block().unwrap();
        stream
    }
}

impl Reply {
    #[track_caller]
    pub fn read(answer: &str) -> Self {
        let (head, body) = answer.split_once("\r\n\r\n").expect("an answer in HTTP");
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(self.header("content-type"), Some("application/json"), "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// It is an error in JSON that names the cause.
    #[track_caller]
    pub fn fails(&self, status: u16, cause: &str) {
        let error = self.is(status);
        assert!(
            error["error"].is_string() && error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
}

impl Stream {
    /// Up to the next blank line.
    pub fn block(&mut self) -> Option<String> {
        let mut block = String::new();
        while !block.ends_with("\n\n") && !block.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut block).unwrap() == 0 {
                return None;
            }
        }
        Some(block)
    }
}

/// Each event's data, until the stream ends.
impl Iterator for Stream {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        loop {
            if let Some(data) = self.block()?.lines().find_map(|it| it.strip_prefix("data: ")) {
                return Some(serde_json::from_str(data).unwrap());
            }
        }
    }
}
