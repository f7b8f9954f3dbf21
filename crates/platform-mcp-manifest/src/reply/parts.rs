//! Shapes another server's result, a part at a time. `max_bytes` counts all of its parts together.

use base64::{Engine, prelude::BASE64_STANDARD};
use platform_mcp::{Content, ToolError, ToolResult};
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
    let mut shaped = parts(shaping, result.content())?;
    if let Some(structured) = structured.filter(|_| !shaping.selects()) {
        match as_json(shaping, &structured.to_string())?.structured_content() {
            Some(structured) => shaped = shaped.with_structured(structured.clone()),
            // The protocol allows no success without the structured content that is promised.
            None if shaping.reply.output_schema.is_some() => {
                let why = "[The tool did run, but its structured content is too long, or holds a secret.]";
                shaped = shaped.with(Content::text(why)).into_error();
            }
            None => {}
        }
    }
    Ok(if result.is_error() { shaped.into_error() } else { shaped })
}

fn as_json(shaping: &Shaping<'_>, text: &str) -> Result<ToolResult, ToolError> {
    let mut body = shaping.capture();
    body.push(text.as_bytes());
    shaping.body(Output::of(Kind::Content, body, "application/json"))
}

fn parts(shaping: &Shaping<'_>, all: &[Content]) -> Result<ToolResult, ToolError> {
    let mut shaped = ToolResult::new();
    let mut room = shaping.reply.settings.max_bytes;
    for (index, part) in all.iter().enumerate() {
        let (part, size) = screened(shaping, part)?;
        let size = if index < FREE_PARTS { size } else { size + PART };
        if let Some(left) = room.checked_sub(size) {
            room = left;
            shaped = shaped.with(part);
            continue;
        }
        // The first text has been cut already, and says so.
        let mut text = part.as_text().unwrap_or_default().to_owned();
        if index > 0 || text.is_empty() {
            text.truncate(text.floor_char_boundary(room));
            text = format!("{text}\n{}", shaping.notice_of_cut()).trim_start().to_owned();
        }
        return Ok(shaped.with(Content::text(text)));
    }
    Ok(shaped)
}

/// A part with nothing in it that must not be shown, and how much of `max_bytes` it takes.
fn screened(shaping: &Shaping<'_>, part: &Content) -> Result<(Content, usize), ToolError> {
    let mut block = json!(part);
    let holder = if block["resource"].is_object() { "/resource" } else { "" };
    let mut size = 0;
    for key in BYTES {
        let Some(encoded) = block.pointer(&format!("{holder}/{key}")) else { continue };
        let declared = block.pointer(&format!("{holder}/mimeType")).and_then(Value::as_str);
        match shown_bytes(shaping, encoded.as_str().unwrap_or_default(), declared) {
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
) -> Result<usize, String> {
    let decoded = BASE64_STANDARD.decode(encoded).map_err(|_| "is not valid Base64")?;
    let max_bytes = shaping.reply.settings.max_bytes;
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
