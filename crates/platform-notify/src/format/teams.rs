//! An Adaptive Card. A `TextBlock` or a `FactSet` would read Markdown, and a `TextRun` does not.

use serde_json::{Value, json};

use super::words::{Link, Message};

pub(super) fn body(message: &Message) -> Value {
    let title =
        json!({ "type": "TextRun", "text": message.title, "weight": "bolder", "size": "medium" });
    let mut blocks = vec![json!({ "type": "RichTextBlock", "inlines": [title] })];
    for line in &message.lines {
        let mut runs = Vec::new();
        if !line.label.is_empty() {
            runs.push(
                json!({ "type": "TextRun", "text": format!("{}: ", line.label), "isSubtle": true }),
            );
        }
        runs.push(json!({ "type": "TextRun", "text": line.text, "fontType": "monospace" }));
        if let Some(link) = &line.link {
            runs.push(json!({ "type": "TextRun", "text": format!(" {}", link.label), "selectAction": action(link) }));
        }
        blocks.push(json!({ "type": "RichTextBlock", "spacing": "small", "inlines": runs }));
    }
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": blocks,
        "actions": Vec::from_iter(message.link.as_ref().map(action)),
    });
    let attachment = json!({ "contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card });
    json!({ "type": "message", "summary": message.title, "attachments": [attachment] })
}

fn action(link: &Link) -> Value {
    json!({ "type": "Action.OpenUrl", "title": link.label, "url": link.url })
}
