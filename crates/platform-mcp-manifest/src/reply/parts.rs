//! Shapes another server's result, a part at a time. `max_media_bytes` counts its images and sound
//! together, and `max_bytes` all other parts.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use platform_mcp::{Content, ToolError, ToolResult, schema::step};
use serde_json::{Value, json};

use super::{Kind, Output, Shaping, bytes, redact};
use crate::{format::Errors, media::MediaType};

/// The members of a block that are text, at its top or in its `resource`.
const TEXTS: [&str; 7] =
    ["text", "uri", "name", "title", "description", "mimeType", "annotations/lastModified"];
const BYTES: [&str; 2] = ["data", "blob"];
/// So many bytes of a media type are not counted.
const USUAL_MEDIA_TYPE: usize = 100;
/// Each part past the first few counts for this much more, so that empty ones are bounded too.
const PART: usize = 128;
const FREE_PARTS: usize = 16;

/// An estimate, which takes no longer than reading `most` bytes would.
pub(super) fn is_larger(result: &ToolResult, most: usize) -> bool {
    let sizes = result.content().iter().map(|part| part.as_text().map_or(most, str::len));
    most.checked_sub(sizes.sum()).is_none_or(|room| !result.structured_content_fits_in(room))
}

pub(super) fn shape(shaping: &Shaping<'_>, result: &ToolResult) -> Result<ToolResult, ToolError> {
    if result.is_error() && shaping.reply.settings.errors == Errors::Status {
        return Ok(ToolResult::text("The tool failed on its server.").into_error());
    }
    let structured = result.structured_content();
    if shaping.selects() && !result.is_error() {
        // The other parts may hold what was not selected.
        return as_json(shaping, &structured.map_or_else(|| result.to_text(), Value::to_string));
    }
    let mut shaped = parts(shaping, result)?;
    if let Some(structured) = structured.filter(|_| !shaping.selects()) {
        match shape_structured(shaping, structured, shaped.content())? {
            Some(structured) => shaped = shaped.with_structured(structured),
            // The protocol allows no success without the structured content that is promised.
            None if shaping.reply.output_schema.is_some() => {
                let why = "[The tool did run, but its structured content is too long, or holds a secret.]";
                shaped = shaped.with(Content::text(why)).into_error();
            }
            None => {}
        }
    } else if let [only] = shaped.content()
        && shaping.reply.output_schema.is_some()
        && !result.is_error()
    {
        // Some servers promise structured content, and give it only as text.
        let parsed = as_json(shaping, only.as_text().unwrap_or_default())?;
        shaped = shaped.with_structured(parsed.structured_content().cloned().unwrap_or_default());
    }
    Ok(if result.is_error() { shaped.into_error() } else { shaped })
}

/// An image that is `shown` as a part is not counted again where the structured content repeats it.
fn shape_structured(
    shaping: &Shaping<'_>,
    structured: &Value,
    shown: &[Content],
) -> Result<Option<Value>, ToolError> {
    let mut structured = Cow::Borrowed(structured);
    let mut set_aside = Vec::new();
    for block in shown.iter().filter(|part| part.as_text().is_none()).take(FREE_PARTS) {
        let block = json!(block);
        let Some(data) = encoded_in(&block).filter(|_| is_media(&block)) else { continue };
        if let Some(pointer) = pointer_to(data, &structured)
            && let Some(place) = structured.to_mut().pointer_mut(&pointer)
        {
            set_aside.push((pointer, std::mem::replace(place, "".into())));
        }
    }
    let shaped = as_json(shaping, &structured.to_string())?;
    let Some(mut shaped) = shaped.structured_content().cloned() else { return Ok(None) };
    for (pointer, data) in set_aside {
        if let Some(place) = shaped.pointer_mut(&pointer).filter(|place| **place == "") {
            *place = data;
        }
    }
    Ok(Some(shaped))
}

fn pointer_to(text: &str, within: &Value) -> Option<String> {
    match within {
        Value::String(own) if own == text => Some(String::new()),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("/{index}{}", pointer_to(text, item)?))),
        Value::Object(members) => members.iter().find_map(|(key, member)| {
            let rest = pointer_to(text, member)?;
            Some(step("", key) + &rest)
        }),
        _ => None,
    }
}

fn as_json(shaping: &Shaping<'_>, text: &str) -> Result<ToolResult, ToolError> {
    let mut body = shaping.capture();
    body.push(text.as_bytes());
    shaping.body(Output::of(Kind::Content, body, "application/json"))
}

fn parts(shaping: &Shaping<'_>, result: &ToolResult) -> Result<ToolResult, ToolError> {
    let mut shaped = ToolResult::new();
    let mut room = shaping.reply.settings.max_bytes;
    let mut media_room = shaping.reply.settings.max_media_bytes();
    let mut is_cut = false;
    for (index, part) in result.content().iter().enumerate() {
        let add = if result.is_from_assistant(index) {
            ToolResult::with_assistant
        } else {
            ToolResult::with
        };
        if is_cut {
            // A long text does not cost the picture that follows it.
            if index < FREE_PARTS && part.as_text().is_none() && is_media(&json!(part)) {
                let (part, size) = screened(shaping, part, &mut media_room)?;
                shaped = if size <= PART { add(shaped, part) } else { shaped };
            }
            continue;
        }
        let (part, size) = screened(shaping, part, &mut media_room)?;
        let size = if index < FREE_PARTS { size } else { size + PART };
        if let Some(left) = room.checked_sub(size) {
            room = left;
            shaped = add(shaped, part);
            continue;
        }
        // The first text has been cut already, and says so.
        let embedded = || json!(part)["resource"]["text"].as_str().unwrap_or_default().to_owned();
        let mut text = part.as_text().map_or_else(embedded, str::to_owned);
        if index > 0 || part.as_text().is_none_or(str::is_empty) {
            text.truncate(text.floor_char_boundary(room));
            text = format!("{text}\n{}", shaping.notice_of_cut()).trim_start().to_owned();
        }
        shaped = add(shaped, Content::text(text));
        is_cut = true;
    }
    Ok(shaped)
}

/// Where a block has its bytes and their type.
fn holder_in(block: &Value) -> &Value {
    if block["resource"].is_object() { &block["resource"] } else { block }
}

fn encoded_in(block: &Value) -> Option<&str> {
    BYTES.into_iter().find_map(|key| holder_in(block)[key].as_str())
}

fn is_media(block: &Value) -> bool {
    let declared = holder_in(block)["mimeType"].as_str().map(MediaType::of);
    encoded_in(block).is_some() && declared.is_some_and(|declared| declared.is_media())
}

/// A part with nothing in it that must not be shown, and how much of `max_bytes` it takes.
fn screened(
    shaping: &Shaping<'_>,
    part: &Content,
    media_room: &mut usize,
) -> Result<(Content, usize), ToolError> {
    let mut block = json!(part);
    let holder = if block["resource"].is_object() { "/resource" } else { "" };
    let mut size = 0;
    if let Some(encoded) = encoded_in(&block) {
        let is_media = is_media(&block);
        let most = if is_media { *media_room } else { shaping.reply.settings.max_bytes };
        match shown_bytes(shaping, encoded, holder_in(&block)["mimeType"].as_str(), most) {
            Ok(length) if is_media => *media_room -= length,
            Ok(length) => size += length,
            Err(why) => {
                let notice = format!("[A part of the reply is left out: it {why}.]");
                return Ok((Content::text(&notice), notice.len()));
            }
        }
    }
    let pointers = TEXTS.map(|key| match key {
        "annotations/lastModified" => format!("/{key}"),
        _ => format!("{holder}/{key}"),
    });
    for pointer in pointers {
        if let Some(Value::String(text)) = block.pointer_mut(&pointer) {
            *text = shaping.screened(text)?;
            // A limit of N bytes admits a picture of N bytes.
            let free = if pointer.ends_with("mimeType") { USUAL_MEDIA_TYPE } else { 0 };
            size += text.len().saturating_sub(free);
        }
    }
    let part = Content::from_json(block)
        .ok_or_else(|| ToolError::new("The tool ran, but a part of its reply cannot be shown."))?;
    Ok((part, size))
}

/// How many bytes these are, or why they are withheld.
fn shown_bytes(
    shaping: &Shaping<'_>,
    encoded: &str,
    declared: Option<&str>,
    max_bytes: usize,
) -> Result<usize, String> {
    let decoded = BASE64_STANDARD.decode(encoded).map_err(|_| "is not valid Base64")?;
    if decoded.len() > max_bytes {
        return Err(format!("is larger than {max_bytes} bytes and cannot be cut"));
    }
    let text = String::from_utf8_lossy(&decoded);
    if shaping.mask.is_in(&text) {
        return Err("holds a secret and cannot be masked".to_owned());
    }
    // A picture matches a pattern by chance alone.
    let is_searched =
        shaping.redacts() && !bytes::is_media(declared.map(MediaType::of).as_ref(), &decoded);
    let is_utf16 = matches!(decoded[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    if is_searched && (is_utf16 || redact::is_in(&shaping.reply.terms(), &shaping.mask, &text)) {
        return Err("may hold something to redact and is not text".to_owned());
    }
    Ok(decoded.len())
}
