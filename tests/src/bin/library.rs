//! An MCP server on stdio with resources, templates, prompts and questions. It shares no code with the product.
//!
//! Its argument is `handshake` or `stateless`. The file `edition` in its folder ends the description
//! of its prompt, and it appends each message to `received`. With a file `frail`, it ends at `resources/list`.

use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
};

use serde_json::{Value, json};

fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    println!("{message}");
}

fn text(text: impl ToString) -> Value {
    json!({ "type": "text", "text": text.to_string() })
}

fn main() -> io::Result<()> {
    let is_stateless = std::env::args().nth(1).is_some_and(|era| era == "stateless");
    // The id of each call that waits, by the id of its question.
    let mut waiting = HashMap::new();
    for line in io::stdin().lines() {
        let line = line?;
        if let Ok(mut received) = fs::File::options().create(true).append(true).open("received") {
            received.write_all(format!("{line}\n").as_bytes())?;
        }
        let message: Value = serde_json::from_str(&line)?;
        let (id, params) = (&message["id"], &message["params"]);
        let answer = match message["method"].as_str() {
            None => {
                if let Some(call) = waiting.remove(id) {
                    send(
                        json!({ "id": call, "result": { "content": [text(&message["result"])] } }),
                    );
                }
                continue;
            }
            Some(_) if id.is_null() => continue,
            Some("subscriptions/listen") => continue,
            Some("resources/list") if fs::exists("frail")? => break,
            Some("tools/call") if params["name"] == "ask" && !is_stateless => {
                let question = json!(format!("question of {id}"));
                waiting.insert(question.clone(), id.clone());
                send(
                    json!({ "id": question, "method": "elicitation/create", "params": params["arguments"]["question"] }),
                );
                continue;
            }
            Some("tools/call") if params["name"] == "hang" => continue,
            Some(method) => answer(method, params, is_stateless),
        };
        send(match answer {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(code) => json!({ "id": id, "error": { "code": code, "message": "No" } }),
        });
    }
    Ok(())
}

fn answer(method: &str, params: &Value, is_stateless: bool) -> Result<Value, i32> {
    let capabilities = json!({ "tools": {}, "resources": { "subscribe": true }, "prompts": { "listChanged": true }, "completions": {} });
    let instructions = "Read the guide first.\u{200b}\nThen ask.";
    Ok(match (method, is_stateless) {
        ("initialize", false) => {
            json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "instructions": instructions })
        }
        ("server/discover", true) => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities, "instructions": instructions })
        }
        ("tools/list", _) => {
            let schema = json!({ "type": "object", "properties": { "question": {}, "amount": { "type": "number" } } });
            let each = ["ask", "hang", "link", "announce"]
                .map(|name| json!({ "name": name, "description": name, "inputSchema": schema }));
            json!({ "tools": each })
        }
        ("resources/list", _) => json!({ "resources": [
            { "uri": "lib://guide", "name": "guide.md", "description": "How to begin.", "mimeType": "text/markdown" },
            { "uri": "lib://logo", "name": "logo" },
        ] }),
        ("resources/templates/list", _) => json!({ "resourceTemplates": [
            { "uriTemplate": "lib://shelves/{shelf}/{+path}{?page}", "name": "book", "mimeType": "text/plain" },
            { "uriTemplate": "lib://vault/{password}", "name": "vault" },
            { "uriTemplate": "lib://odd{/steps}", "name": "odd" },
        ] }),
        ("prompts/list", _) => {
            let description =
                format!("Review a book.{}", fs::read_to_string("edition").unwrap_or_default());
            let arguments = json!([{ "name": "title", "required": true }, { "name": "reader" }, { "name": "api_key" }]);
            json!({ "prompts": [{ "name": "review", "description": description, "arguments": arguments }] })
        }
        ("resources/read", _) => read(params["uri"].as_str().unwrap_or_default())?,
        ("prompts/get", _) => json!({ "messages": [
            { "role": "user", "content": text(&params["arguments"]) },
            { "role": "assistant", "content": text("Gladly, says ann@example.com") },
        ] }),
        ("completion/complete", _) => {
            let start = params["argument"]["value"].as_str().unwrap_or_default();
            json!({ "completion": { "values": ["poems", "secrets", "ann@example.com", format!("like {start}")] } })
        }
        ("tools/call", _) => call(params),
        _ => return Err(-32601),
    })
}

fn read(uri: &str) -> Result<Value, i32> {
    let contents = match uri {
        "lib://guide" => {
            json!({ "uri": uri, "mimeType": "text/markdown", "text": "# Write to ann@example.com" })
        }
        "lib://logo" => json!({ "uri": uri, "mimeType": "image/png", "blob": "iVBORw0KGgo=" }),
        _ if uri.ends_with("/none") => return Err(-32002),
        _ => json!({ "uri": uri, "text": format!("The text of {uri}") }),
    };
    Ok(json!({ "contents": [contents] }))
}

fn call(params: &Value) -> Value {
    match params["name"].as_str() {
        Some("link") => {
            json!({ "content": [{ "type": "resource_link", "uri": "lib://guide", "name": "guide" }] })
        }
        Some("announce") => {
            send(json!({ "method": "notifications/prompts/list_changed" }));
            json!({ "content": [] })
        }
        _ if params["requestState"] == "its own" => {
            json!({ "content": [text(&params["inputResponses"]["confirmation"])] })
        }
        _ => {
            let request = json!({ "method": "elicitation/create", "params": params["arguments"]["question"] });
            json!({ "resultType": "input_required", "inputRequests": { "confirmation": request }, "requestState": "its own" })
        }
    }
}
