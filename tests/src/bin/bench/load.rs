//! A closed loop of HTTP requests, each of whose replies is verified.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
    task::JoinSet,
};

use crate::{Result, subjects::KEY};

const CONNECTIONS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Call,
    /// With how many tools the reply must list.
    List(usize),
    Echo,
}

/// Replies per second.
pub(crate) async fn rate(address: &str, work: Work, duration: Duration) -> Result<f64> {
    let mut connections = JoinSet::new();
    let began = Instant::now();
    for term in 0..CONNECTIONS {
        connections.spawn(repeat(address.to_owned(), work, term, began + duration));
    }
    let replies = connections.join_all().await.into_iter().sum::<Result<u32>>()?;
    Ok(f64::from(replies) / began.elapsed().as_secs_f64())
}

async fn repeat(address: String, work: Work, term: usize, until: Instant) -> Result<u32> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "bench", "version": "1" },
    });
    let (method, named, params) = match work {
        Work::List(_) => ("tools/list", "", json!({ "_meta": meta })),
        _ => (
            "tools/call",
            "Mcp-Name: add_0\r\n",
            json!({ "_meta": meta, "name": "add_0", "arguments": { "a": term, "b": 1000 } }),
        ),
    };
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {KEY}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2026-07-28\r\nMcp-Method: {method}\r\n\
         {named}Content-Length: {}\r\n\r\n{message}",
        message.to_string().len(),
    );
    let stream = TcpStream::connect(&address).await?;
    stream.set_nodelay(true)?;
    let (mut stream, mut body, mut verified, mut replies) =
        (BufReader::new(stream), Vec::new(), None, 0);
    while Instant::now() < until {
        stream.write_all(request.as_bytes()).await?;
        read_reply(&mut stream, &mut body).await?;
        // A reply that equals a verified one is right, and comparing is cheaper than parsing.
        if verified.as_ref() != Some(&body) {
            let right = match work {
                Work::Call => {
                    let result = &serde_json::from_slice::<Value>(&body)?["result"];
                    result["content"][0]["text"].as_str() == Some(&(term + 1000).to_string())
                        && result["isError"] != true
                }
                Work::List(tools) => {
                    str::from_utf8(&body)?.matches("\"inputSchema\"").count() == tools
                }
                Work::Echo => serde_json::from_slice::<Value>(&body)? == message,
            };
            if !right {
                return Err(format!("wrong reply: {:.300}", String::from_utf8_lossy(&body)).into());
            }
            verified = Some(body.clone());
        }
        replies += 1;
    }
    Ok(replies)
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
