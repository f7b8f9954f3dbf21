//! Just enough of an MCP client to see exactly what is on the wire.

use std::{io::Write, process::Command, time::Duration};

use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::Process;

pub(crate) const LATEST: &str = "2026-07-28";
pub(crate) const ERAS: [&str; 3] = [LATEST, "2025-11-25", "2025-06-18"];

pub(crate) fn request(revision: &str, method: &str, mut params: Value) -> Value {
    if revision == LATEST {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = revision.into();
        let capabilities = &mut params["_meta"]["io.modelcontextprotocol/clientCapabilities"];
        if capabilities.is_null() {
            *capabilities = json!({});
        }
    }
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub(crate) trait Wire {
    /// The whole JSON-RPC reply.
    fn rpc(&mut self, method: &str, params: Value) -> Value;

    fn reply_to_call(&mut self, tool: &str, arguments: Value) -> Value {
        self.rpc("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.reply_to_call(tool, arguments);
        reply.get("result").unwrap_or_else(|| panic!("{reply}")).clone()
    }

    fn names(&mut self) -> Vec<String> {
        let reply = self.rpc("tools/list", json!({}));
        let tools = reply["result"]["tools"].as_array().unwrap_or_else(|| panic!("{reply}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) http: reqwest::blocking::Client,
    url: String,
    revision: &'static str,
    headers: Vec<(&'static str, String)>,
}

impl Client {
    pub(crate) fn new(url: String, revision: &'static str) -> Self {
        // Loading the system's certificates is slow, and nothing here uses TLS.
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(300));
        Self { http: http.build().unwrap(), url, revision, headers: Vec::new() }
    }

    /// One with connections of its own, which trusts this authority.
    pub(crate) fn trusting(self, pem: &str) -> Self {
        let authority = reqwest::Certificate::from_pem(pem.as_bytes()).unwrap();
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([authority])
            .tls_info(true);
        Self { http: http.build().unwrap(), ..self }
    }

    pub(crate) fn era(self, revision: &'static str) -> Self {
        Self { revision, ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    pub(crate) fn bearer(self, credential: &str) -> Self {
        self.header("authorization", &format!("Bearer {credential}"))
    }

    pub(crate) fn post(&self, method: &str, params: Value) -> RequestBuilder {
        let mut post = self.http.post(&self.url).header("mcp-protocol-version", self.revision);
        if self.revision == LATEST {
            post = post.header("mcp-method", method);
            if let Some(name) = params["name"].as_str().or(params["uri"].as_str()) {
                post = post.header("mcp-name", name);
            }
        }
        post = self.headers.iter().fold(post, |post, (name, value)| post.header(*name, value));
        let body = request(self.revision, method, params).to_string();
        post.header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(body)
    }

    /// The HTTP status of a listing.
    pub(crate) fn status(&self) -> u16 {
        self.post("tools/list", json!({})).send().unwrap().status().as_u16()
    }

    /// The result of a call, unless the server goes away or gives none.
    pub(crate) fn try_call(&self, tool: &str, arguments: Value) -> Option<Value> {
        let response =
            self.post("tools/call", json!({ "name": tool, "arguments": arguments })).send().ok()?;
        serde_json::from_str::<Value>(&response.text().ok()?).ok()?.get("result").cloned()
    }
}

impl Wire for Client {
    fn rpc(&mut self, method: &str, params: Value) -> Value {
        let body = self.post(method, params).send().unwrap().text().unwrap();
        serde_json::from_str(&body).unwrap_or_else(|_| panic!("{body}"))
    }
}

pub(crate) struct Pipe {
    pub(crate) process: Process,
    revision: &'static str,
}

impl Pipe {
    pub(crate) fn start(command: Command, revision: &'static str) -> Self {
        let mut pipe = Self { process: Process::start(command), revision };
        if revision != LATEST {
            let hello = json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
            assert_eq!(pipe.rpc("initialize", hello)["result"]["protocolVersion"], revision);
            pipe.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        pipe
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.process.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub(crate) fn send(&mut self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    pub(crate) fn receive(&mut self) -> Value {
        serde_json::from_str(&self.process.line()).unwrap()
    }
}

impl Wire for Pipe {
    fn rpc(&mut self, method: &str, params: Value) -> Value {
        self.send(request(self.revision, method, params));
        self.receive()
    }
}
