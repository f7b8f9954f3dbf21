//! What the model gets of a program's output or an API's body.

use std::collections::BTreeMap;

use platform_mcp::{ToolError, ToolResult};
use serde_json::Value;

use crate::{format::ReplyEntry, mask::Mask};

const DEFAULT_MAX_BYTES: usize = 256 << 10;
/// `select` needs the whole of a JSON reply, however little of it is kept.
const MAX_SELECTED_FROM: usize = 8 << 20;

/// Bytes read from somewhere that may have had more.
#[derive(Default)]
pub(crate) struct Captured {
    pub(crate) bytes: Vec<u8>,
    pub(crate) cut: bool,
}

impl Captured {
    pub(crate) fn push(&mut self, more: &[u8], limit: usize) {
        let room = limit.saturating_sub(self.bytes.len());
        self.bytes.extend(&more[..more.len().min(room)]);
        self.cut |= more.len() > room;
    }
}

/// The fields to keep of an object. A field with no selection of its own is kept whole.
#[derive(Default)]
struct Selection(BTreeMap<String, Option<Selection>>);

impl Selection {
    fn add(&mut self, path: &str) {
        // Some APIs have dots in their keys, so the path also counts as one key.
        self.0.insert(path.to_owned(), None);
        if let Some((field, rest)) = path.split_once('.')
            && let Some(inner) =
                self.0.entry(field.to_owned()).or_insert_with(|| Some(Self::default()))
        {
            inner.add(rest);
        }
    }

    fn apply(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Object(members) => members.retain(|key, member| {
                let kept = self.0.get(key);
                kept.into_iter().flatten().for_each(|inner| inner.apply(member));
                kept.is_some()
            }),
            _ => {}
        }
    }
}

pub(crate) struct Reply {
    select: Option<Selection>,
    pub(crate) max_bytes: usize,
}

impl Reply {
    pub(crate) fn new(entry: &ReplyEntry) -> Self {
        let select = entry.select.as_ref().map(|paths| {
            let mut selection = Selection::default();
            paths.iter().for_each(|path| selection.add(path));
            selection
        });
        Self { select, max_bytes: entry.max_bytes.unwrap_or(DEFAULT_MAX_BYTES) }
    }

    pub(crate) fn selects(&self) -> bool {
        self.select.is_some()
    }

    /// How much is worth reading.
    pub(crate) fn capture_limit(&self) -> usize {
        if self.selects() { self.max_bytes.max(MAX_SELECTED_FROM) } else { self.max_bytes }
    }

    /// Masked, and cut to `max_bytes` with a line that says so.
    pub(crate) fn text(&self, captured: &Captured, mask: &Mask) -> String {
        let text = String::from_utf8_lossy(&captured.bytes);
        self.bounded(
            if captured.cut { mask.beginning(&text) } else { mask.text(&text) },
            captured.cut,
        )
    }

    /// For output that should be JSON. It stays verbatim unless it is selected from or masked.
    pub(crate) fn json(&self, captured: &Captured, mask: &Mask) -> Result<ToolResult, ToolError> {
        let text = String::from_utf8_lossy(&captured.bytes);
        let parsed = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok();
        let Some(mut value) = parsed.filter(|_| !captured.cut) else {
            if !self.selects() {
                return Ok(ToolResult::text(self.text(captured, mask)));
            }
            // The fields that were not selected may be ones that the model must not see.
            let why =
                if captured.cut { "was cut off for its size; ask for less" } else { "is not JSON" };
            return Err(ToolError::new(format!(
                "The tool ran, but no fields can be selected from its reply, which {why}."
            )));
        };
        self.select.iter().for_each(|selection| selection.apply(&mut value));
        let text = if mask.json(&mut value) || self.selects() {
            value.to_string()
        } else {
            // A repeated key keeps in the text what parsing drops.
            mask.text(&text)
        };
        let whole = text.len() <= self.max_bytes;
        let result = ToolResult::text(self.bounded(text, false));
        Ok(if whole { result.with_structured(value) } else { result })
    }

    fn bounded(&self, mut text: String, cut: bool) -> String {
        if cut || text.len() > self.max_bytes {
            text.truncate(text.floor_char_boundary(self.max_bytes));
            text += &format!(
                "\n[The reply was cut: it is longer than {} bytes. Ask for less.]",
                self.max_bytes
            );
        }
        text
    }
}
