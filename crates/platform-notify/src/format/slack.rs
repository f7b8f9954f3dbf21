//! A `rich_text` block. Slack reads no markup, mention or link in its `text` elements.

use serde_json::{Value, json};

use super::words::{Link, Message};

pub(super) fn body(message: &Message) -> Value {
    let mut elements =
        vec![json!({ "type": "text", "text": message.title, "style": { "bold": true } })];
    for line in &message.lines {
        let label =
            if line.label.is_empty() { "\n".to_owned() } else { format!("\n{}: ", line.label) };
        elements.push(text(&label));
        elements.push(json!({ "type": "text", "text": line.text, "style": { "code": true } }));
        if let Some(own) = &line.link {
            elements.extend([text(" "), link(own)]);
        }
    }
    if let Some(main) = &message.link {
        elements.extend([text("\n"), link(main)]);
    }
    json!({
        // What a phone's notification shows.
        "text": message.title,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": [{ "type": "rich_text", "elements": [{ "type": "rich_text_section", "elements": elements }] }],
    })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn link(link: &Link) -> Value {
    json!({ "type": "link", "url": link.url, "text": link.label })
}
