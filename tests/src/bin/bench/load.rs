//! A closed loop of HTTP requests, each of whose replies is verified.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
};

use crate::{Result, gates::SQL_CALLERS, subjects::key};

const CONNECTIONS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Work {
    /// With how many callers take turns.
    Call(usize),
    /// A call that carries a `progressToken`.
    ProgressCall,
    /// A call in the revision 2025-11-25.
    CallOf2025,
    /// A call by a client that can put questions to its user.
    AskableCall,
    /// A call that also names its account.
    RuledCall,
    /// A call that reads one customer.
    Row,
    /// With how many tools the reply must list.
    List(usize),
    Echo,
}

/// One stretch of load on one server.
pub(crate) struct Round {
    pub(crate) per_second: f64,
    /// Of each request, from its first byte sent to its last byte received.
    pub(crate) latencies: Vec<Duration>,
}

/// With no `token`, the callers have API keys.
pub(crate) async fn round(
    address: &str,
    work: Work,
    token: Option<&str>,
    duration: Duration,
) -> Result<Round> {
    let callers = match work {
        Work::Call(callers) => callers,
        Work::Row => SQL_CALLERS,
        _ => 1,
    };
    let keys: Arc<[String]> = match token {
        Some(token) => [token.to_owned()].into(),
        None => (0..callers).map(key).collect(),
    };
    let mut connections = JoinSet::new();
    let began = Instant::now();
    for term in 0..CONNECTIONS {
        connections.spawn(repeat(address.to_owned(), work, keys.clone(), term, began + duration));
    }
    let ended = connections.join_all().await;
    let seconds = began.elapsed().as_secs_f64();
    let latencies = ended.into_iter().collect::<Result<Vec<_>>>()?.concat();
    Ok(Round { per_second: latencies.len() as f64 / seconds, latencies })
}

/// How long one request takes, on a server that has nothing else to do.
pub(crate) async fn once(address: &str, work: Work) -> Result<Duration> {
    let message = message(work, 0);
    let mut stream = BufReader::new(TcpStream::connect(address).await?);
    let (began, mut body) = (Instant::now(), Vec::new());
    stream.write_all(request(address, &message, &key(0)).as_bytes()).await?;
    read_reply(&mut stream, &mut body).await?;
    let taken = began.elapsed();
    if !is_right(work, 0, &message, &body)? {
        return Err(format!("wrong reply: {:.300}", String::from_utf8_lossy(&body)).into());
    }
    Ok(taken)
}

async fn repeat(
    address: String,
    work: Work,
    keys: Arc<[String]>,
    term: usize,
    until: Instant,
) -> Result<Vec<Duration>> {
    let message = message(work, term);
    let request = request(&address, &message, &keys[0]);
    let key_at = request.find(&keys[0]).ok_or("the request has no key")?;
    let mut request = request.into_bytes();
    let stream = TcpStream::connect(&address).await?;
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    let mut body = Vec::new();
    let mut verified = None;
    let mut latencies = Vec::new();
    let mut sent_at = Instant::now();
    while sent_at < until {
        let key = &keys[(latencies.len() * CONNECTIONS + term) % keys.len()];
        request[key_at..key_at + key.len()].copy_from_slice(key.as_bytes());
        stream.write_all(&request).await?;
        read_reply(&mut stream, &mut body).await?;
        latencies.push(sent_at.elapsed());
        // A reply that equals a verified one is right, and comparing is cheaper than parsing.
        if verified.as_ref() != Some(&body) {
            if !is_right(work, term, &message, &body)? {
                return Err(format!("wrong reply: {:.300}", String::from_utf8_lossy(&body)).into());
            }
            verified = Some(body.clone());
        }
        sent_at = Instant::now();
    }
    Ok(latencies)
}

fn message(work: Work, term: usize) -> Value {
    let mut meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1" },
    });
    match work {
        Work::ProgressCall => meta["progressToken"] = term.into(),
        Work::CallOf2025 => meta = json!({}),
        Work::AskableCall => {
            meta["io.modelcontextprotocol/clientCapabilities"] =
                json!({ "elicitation": { "form": {}, "url": {} } });
        }
        _ => {}
    }
    let (method, params) = match work {
        Work::List(_) => ("tools/list", json!({ "_meta": meta })),
        Work::Row => (
            "tools/call",
            json!({ "_meta": meta, "name": "customer", "arguments": { "id": term } }),
        ),
        Work::RuledCall => (
            "tools/call",
            json!({ "_meta": meta, "name": "add_0", "arguments": { "a": term, "b": 1000, "account": "acme" } }),
        ),
        _ => (
            "tools/call",
            json!({ "_meta": meta, "name": "add_0", "arguments": { "a": term, "b": 1000 } }),
        ),
    };
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

fn request(address: &str, message: &Value, key: &str) -> String {
    let method = message["method"].as_str().unwrap_or_default();
    let named = message["params"]["name"].as_str().map(|name| format!("Mcp-Name: {name}\r\n"));
    let revision = match message["params"]["_meta"].get("io.modelcontextprotocol/protocolVersion") {
        Some(_) => format!("2026-07-28\r\nMcp-Method: {method}\r\n{}", named.unwrap_or_default()),
        None => "2025-11-25\r\n".to_owned(),
    };
    format!(
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {key}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {revision}\
         Content-Length: {}\r\n\r\n{message}",
        message.to_string().len(),
    )
}

fn is_right(work: Work, term: usize, message: &Value, reply: &[u8]) -> Result<bool> {
    Ok(match work {
        Work::Call(_)
        | Work::ProgressCall
        | Work::CallOf2025
        | Work::AskableCall
        | Work::RuledCall => {
            // In an event stream, the reply is the last line.
            let last = str::from_utf8(reply)?.trim_end().lines().next_back().unwrap_or_default();
            let reply = last.trim_start_matches("data: ").as_bytes();
            let result = &serde_json::from_slice::<Value>(reply)?["result"];
            result["content"][0]["text"].as_str() == Some(&(term + 1000).to_string())
                && result["isError"] != true
        }
        Work::Row => {
            let result = &serde_json::from_slice::<Value>(reply)?["result"];
            let row = json!({ "id": term, "name": format!("customer {term}"), "city": "Oslo" });
            result["content"][0]["text"]
                .as_str()
                .is_some_and(|text| text.contains(&row.to_string()))
                && result["isError"] != true
        }
        Work::List(tools) => str::from_utf8(reply)?.matches("\"inputSchema\"").count() == tools,
        Work::Echo => serde_json::from_slice::<Value>(reply)? == *message,
    })
}

async fn read_reply(stream: &mut BufReader<TcpStream>, body: &mut Vec<u8>) -> Result<()> {
    let (mut line, mut length) = (String::new(), None);
    while line != "\r\n" {
        line.clear();
        if stream.read_line(&mut line).await? == 0 {
            return Err("the server closed the connection".into());
        }
        if let Some((_, value)) =
            line.split_once(':').filter(|(name, _)| name.eq_ignore_ascii_case("content-length"))
        {
            length = Some(value.trim().parse()?);
        }
    }
    body.resize(length.unwrap_or(0), 0);
    stream.read_exact(body).await?;
    // Without a length, the body comes in chunks, of which the last is empty.
    while length != Some(body.len()) {
        line.clear();
        stream.read_line(&mut line).await?;
        let (start, size) = (body.len(), usize::from_str_radix(line.trim_end(), 16)?);
        body.resize(start + size, 0);
        stream.read_exact(&mut body[start..]).await?;
        stream.read_line(&mut line).await?;
        length = (size == 0).then_some(start);
    }
    Ok(())
}
