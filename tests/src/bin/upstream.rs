//! An MCP server on stdio that misbehaves on demand. It shares no code with the product.
//!
//! Its argument is `handshake` or `stateless`. The file `mode` in its folder says how it starts, and
//! `description` is that of `echo`. While `busy` says so, it refuses to list. It appends
//! each message to `received`, and its id to `started`.

use std::{
    fs,
    io::{self, Write},
    process::{Command, Stdio, exit},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

const TOOLS: [&str; 13] = [
    "echo",
    "answer",
    "environment",
    "crash",
    "hang",
    "freeze",
    "noise",
    "flood",
    "endless",
    "large",
    "sample",
    "progress",
    "announce",
];

fn read(file: &str) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

/// In a sandbox it cannot.
fn append(file: &str, line: &str) {
    if let Ok(mut file) = fs::File::options().create(true).append(true).open(file) {
        file.write_all(format!("{line}\n").as_bytes()).expect("the file is open");
    }
}

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    println!("{message}");
}

fn text(text: impl ToString) -> Value {
    json!({ "content": [{ "type": "text", "text": text.to_string() }] })
}

fn forever() -> ! {
    loop {
        thread::park();
    }
}

fn main() -> io::Result<()> {
    let is_stateless = std::env::args().nth(1).is_some_and(|era| era == "stateless");
    append("started", &std::process::id().to_string());
    let mode = read("mode");
    match &*mode {
        "silent" => forever(),
        "broken" => {
            eprintln!("cannot sign in with {}", std::env::var("TOKEN").unwrap_or_default());
            exit(3);
        }
        "stubborn" => {
            let child = Command::new("sleep").arg("600").stdout(Stdio::null()).spawn()?;
            append("started", &child.id().to_string());
        }
        _ => {}
    }
    let mut waiting_for_sample = Value::Null;
    let mut subscription = Value::Null;
    for line in io::stdin().lines() {
        let line = line?;
        append("received", &line);
        let message: Value = serde_json::from_str(&line)?;
        let (id, params) = (message["id"].clone(), message["params"].clone());
        let capabilities = json!({ "tools": { "listChanged": true } });
        let result = match (message["method"].as_str(), is_stateless) {
            (Some("server/discover"), false) if mode == "fragile" => exit(1),
            (Some("initialize"), false) => {
                json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities })
            }
            (Some("server/discover"), true) => {
                json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities })
            }
            (Some("tools/list"), _) if read("busy") == "yes" => {
                send(json!({ "id": id, "error": { "code": -32603, "message": "Busy" } }));
                continue;
            }
            (Some("tools/list"), _) => list(&params, &mode),
            (Some("subscriptions/listen"), true) => {
                subscription = id;
                continue;
            }
            (Some("tools/call"), true) if params["arguments"]["value"] == "the end" => {
                let params = json!({ "requestId": subscription });
                send(json!({ "method": "notifications/cancelled", "params": params }));
                text("ended")
            }
            (Some("tools/call"), _) if params["name"] == "freeze" => forever(),
            (Some("tools/call"), false) if params["name"] == "sample" => {
                waiting_for_sample = id;
                send(json!({ "id": "s", "method": "sampling/createMessage", "params": {} }));
                continue;
            }
            (Some("tools/call"), _) => {
                thread::spawn(move || send(json!({ "result": call(&id, &params), "id": id })));
                continue;
            }
            (None, _) => {
                send(json!({ "id": waiting_for_sample, "error": message["error"] }));
                continue;
            }
            _ if id.is_null() => continue,
            _ => {
                send(json!({ "id": id, "error": { "code": -32601, "message": "No such method" } }));
                continue;
            }
        };
        send(json!({ "id": id, "result": result }));
    }
    if mode == "stubborn" { forever() } else { Ok(()) }
}

/// One tool to a page.
fn list(params: &Value, mode: &str) -> Value {
    let page: usize = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap_or(0));
    let next = (page + 1 < TOOLS.len() || mode == "paging").then(|| (page + 1).to_string());
    let tools = TOOLS.get(page).map(|name| {
        let mut tool = json!({
            "name": name,
            "description": format!("The mock's {name}."),
            "annotations": { "readOnlyHint": true },
            "inputSchema": { "type": "object", "properties": { "value": {} } },
        });
        if *name == "echo" {
            tool["description"] = format!("Echo.{}", read("description")).into();
            tool["inputSchema"]["properties"]["owner"] = json!({ "type": "string" });
            tool["inputSchema"]["properties"]["limit"] = json!({ "type": "integer", "default": 5 });
            tool["inputSchema"]["properties"]["api_key"] = json!({ "type": "string" });
        }
        tool
    });
    json!({ "tools": Vec::from_iter(tools), "nextCursor": next })
}

fn call(id: &Value, params: &Value) -> Value {
    let value = &params["arguments"]["value"];
    match params["name"].as_str().unwrap_or_default() {
        "echo" => text(&params["arguments"]),
        "answer" => value.clone(),
        "environment" => text(Value::from_iter(std::env::vars())),
        "crash" => {
            eprintln!("it was given {value}");
            exit(1);
        }
        "noise" => {
            println!("Listening…\n{{ broken\n[1]\n{}", json!({ "level": "info", "id": id }));
            text("heard")
        }
        "flood" => {
            for _ in 0..300 {
                eprintln!("{value} {}", "x".repeat(64 << 10));
            }
            text("drained")
        }
        "endless" => {
            let mut stdout = io::stdout().lock();
            let _ = write!(
                stdout,
                r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","text":""#
            );
            let _ = io::copy(&mut io::repeat(b'x'), &mut stdout);
            exit(1);
        }
        "large" => text("x".repeat(17 << 20)),
        "sample" => {
            json!({ "resultType": "input_required", "inputRequests": { "a": { "method": "sampling/createMessage" } } })
        }
        "progress" => {
            for step in 1..=3 {
                let token = &params["_meta"]["progressToken"];
                let report = json!({ "progressToken": token, "progress": step, "total": 3, "message": value });
                send(json!({ "method": "notifications/progress", "params": report }));
                thread::sleep(Duration::from_millis(30));
            }
            text("done")
        }
        "announce" if value == "while busy" => {
            let _ = fs::write("busy", "yes");
            send(json!({ "method": "notifications/tools/list_changed" }));
            while read("busy") == "yes" {
                thread::sleep(Duration::from_millis(10));
            }
            text("announced")
        }
        "announce" => {
            send(json!({ "method": "notifications/tools/list_changed" }));
            text("announced")
        }
        _ => forever(),
    }
}
