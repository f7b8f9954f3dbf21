//! A multipart body, by RFC 7578.

use platform_mcp::ToolError;
use serde_json::Value;

use super::{Encoding, Slot, filled::Filled, style::Pair};
use crate::template::{as_items, as_text};

const MAX_FILE_NAME: usize = 255;

pub(super) struct Part {
    pub(super) name: String,
    pub(super) file_name: Option<String>,
    /// With none, it is plain text.
    pub(super) media_type: Option<String>,
    pub(super) bytes: Vec<u8>,
}

pub(super) fn parts(fields: &[Filled<'_>]) -> Result<Vec<Part>, ToolError> {
    let mut parts = Vec::new();
    for &Filled { slot, value } in fields {
        let text = |name: &str, media_type: Option<&str>, text: String| Part {
            name: name.to_owned(),
            file_name: None,
            media_type: media_type.map(str::to_owned),
            bytes: text.into(),
        };
        match &slot.encoding {
            Encoding::FileName(_) => {}
            Encoding::File(declared) => {
                parts.extend(files(slot, value, declared.as_deref(), fields)?)
            }
            Encoding::Styled { style, explode, .. } => {
                let pairs = style.pairs(&slot.name, value, *explode, str::to_owned);
                parts
                    .extend(pairs.into_iter().map(|Pair { name, value }| text(&name, None, value)));
            }
            _ => parts.extend(
                slot.fields(value).map(|(media_type, value)| text(&slot.name, media_type, value)),
            ),
        }
    }
    Ok(parts)
}

/// Most servers take a part for a file only if it has a name, so the field's own stands in.
fn files(
    slot: &Slot,
    value: &Value,
    declared: Option<&str>,
    fields: &[Filled<'_>],
) -> Result<Vec<Part>, ToolError> {
    let names = fields
        .iter()
        .find(|other| matches!(&other.slot.encoding, Encoding::FileName(of) if *of == slot.name));
    let mut files = Vec::new();
    for (index, content) in as_items(value).iter().enumerate().filter(|(_, item)| !item.is_null()) {
        let given = names.and_then(|names| {
            Some((names.slot, as_items(names.value).get(index).filter(|name| !name.is_null())?))
        });
        let file_name = match given {
            Some((slot, name)) => file_name(slot, &as_text(name))?,
            None => slot.name.clone(),
        };
        files.push(Part {
            name: slot.name.clone(),
            media_type: Some(file_type(declared.unwrap_or("*/*"), &file_name)),
            file_name: Some(file_name),
            bytes: slot.decoded(content)?,
        });
    }
    Ok(files)
}

/// Servers save a file under the name that it comes with.
fn file_name(slot: &Slot, name: &str) -> Result<String, ToolError> {
    let is_path = name.contains(['/', '\\']) || ["", ".", ".."].contains(&name);
    if is_path || name.contains(char::is_control) || name.len() > MAX_FILE_NAME {
        return Err(slot.refusal(&format!(
            "must be a file's name of at most {MAX_FILE_NAME} bytes, with no folder"
        )));
    }
    Ok(name.to_owned())
}

/// That which the name suggests, if the API takes it. Otherwise the first that the API names.
fn file_type(declared: &str, file_name: &str) -> String {
    const ANY: &str = "application/octet-stream";
    let mut ranges = declared.split(',').map(str::trim);
    let admits = |guess: &&str| {
        ranges.clone().any(|range| {
            [ANY, "*/*", guess].contains(&range)
                || range.strip_suffix('*').is_some_and(|kind| guess.starts_with(kind))
        })
    };
    let guessed = mime_guess::from_path(file_name).first_raw().filter(admits);
    guessed.or_else(|| ranges.find(|range| !range.contains('*'))).unwrap_or(ANY).to_owned()
}

/// The body. `boundary` must be one that no caller could foresee.
pub(super) fn written(parts: &[Part], boundary: &str) -> Vec<u8> {
    let mut body = Vec::new();
    for Part { name, file_name, media_type, bytes } in parts {
        let mut head =
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quotable(name));
        if let Some(file_name) = file_name {
            head += &format!("; filename=\"{}\"", quotable(file_name));
        }
        if let Some(media_type) = media_type {
            head += &format!("\r\nContent-Type: {}", media_type.replace(char::is_control, ""));
        }
        body.extend(head.bytes().chain(*b"\r\n\r\n"));
        body.extend(bytes.iter().chain(b"\r\n"));
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    body
}

/// As browsers write a name, with no `name*=`, which RFC 7578 forbids. They leave `\` alone, with
/// which some parsers would let it escape the closing quote.
fn quotable(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}
