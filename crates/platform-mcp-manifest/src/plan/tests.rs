//! What each action says that it would send.

use std::sync::mpsc;

use platform_hosting::{Config, Host, Principal};
use serde_json::{Value, json};

use crate::{document, mask::Mask, reader::Reader};

/// For a manifest whose one tool has these keys, and a call with `id` = `a b`.
async fn described(keys: &str) -> Value {
    let manifest = format!(
        "version: 1
apis:
  a:
    base_url: https://api.invalid/v1
    headers: {{ X-Key: hunter2!, Sudo: '{{caller.subject}}' }}
    auth: {{ client_credentials: {{ token_url: 'https://id.invalid', client_id: c, client_secret: s3cret }} }}
tools: [{{ name: t, description: d, permission: p, input_schema: {{ properties: {{ id: {{}} }} }}, {keys} }}]"
    );
    let (sender, receiver) = mpsc::channel();
    let host = Host::builder(Config::parse("").unwrap()).declare(move |declare| {
        let mut mask = Mask::default();
        let mut reader = Reader {
            declare,
            mask: &mut mask,
            dir: "/srv".into(),
            tool: None,
            problems: Vec::new(),
            unset: 0,
            usual_confinement: None,
            kept: &Default::default(),
            settings: Default::default(),
        };
        let (tools, _) = super::manifest(&document::embedded("tools.yaml", &manifest), &mut reader);
        let arguments = serde_json::from_value(json!({ "id": "a b" })).unwrap();
        sender
            .send(tools[0].work.describe(&Principal::local(), arguments, &mask).unwrap())
            .unwrap();
    });
    host.prepare().await.unwrap();
    receiver.recv().unwrap()
}

#[tokio::test]
async fn a_request_is_described_with_no_token_fetched_and_no_secret_shown() {
    assert_eq!(
        described("http: { api: a, method: PUT, path: '/x/{id}' }, fixed: { state: closed }").await,
        json!({
            "method": "PUT",
            "url": "https://api.invalid/v1/x/a%20b",
        "path": "/v1/x/a%20b",
        "query": {},
            "headers": {
                "accept": "application/json, */*;q=0.8",
                "sudo": "local",
                "x-key": "[redacted]",
                "authorization": "Bearer [a token that is fetched]",
                "content-type": "application/json",
            },
            "body": { "state": "closed" },
        })
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_is_described_without_being_run() {
    assert_eq!(
        described(
            "command: { program: ./rm, args: ['--id={id}'], env: { TOKEN: abcdef }, stdin: json }"
        )
        .await,
        json!({ "program": "/srv/./rm", "args": ["--id=a b"], "env": { "TOKEN": "[redacted]" }, "dir": "/srv/", "stdin": { "id": "a b" } })
    );
}
