//! What the model gets of an action's output: redacted, selected, masked, bounded, and in a block that fits.

mod answer;
mod bytes;
mod captured;
mod json;
mod output;
mod parts;
mod redact;
mod rows;
mod select;
mod settings;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use platform_mcp::{
    Content, ToolError, ToolResult,
    schema::{SchemaTypes, Step, Types},
};
use serde_json::{Map, Value};

use crate::{field::Field, format::Errors, mask::Mask, media::MediaType};
pub(crate) use answer::Answer;
pub(crate) use captured::Captured;
pub(crate) use output::{Header, Kind, Output};
use redact::{REACH, Terms};
pub(crate) use rows::Rows;
use select::Selection;
pub(crate) use settings::{DEFAULT_MAX_BYTES, DEFAULT_MAX_MEDIA_BYTES, Settings};

/// `select` needs the whole of a JSON reply, however little of it is kept.
const MAX_SELECTED_FROM: usize = 8 << 20;
/// Redacting more than this could keep other calls waiting for the thread.
const MAX_REDACTED_IN_PLACE: usize = 4 << 10;
/// The same for parsing, selecting and masking.
const MAX_SHAPED_IN_PLACE: usize = 64 << 10;
const ROWS: &str = "rows";
/// The member of structured content that repeats the headers which are shown.
pub(crate) const HEADERS: &str = "_headers";

/// How the line begins that ends a reply which was cut.
pub(crate) const NOTICE_OF_CUT: &str = "[The reply was cut: it is longer than";

/// One tool's rules for its replies.
pub(crate) struct Reply {
    select: Option<Selection>,
    settings: Settings,
    output_schema: Option<Value>,
    /// Whether `output_schema`, if there is one, surely admits [`HEADERS`].
    pub(crate) has_room_for_headers: bool,
}

impl Reply {
    pub(crate) fn new(
        select: Option<&[String]>,
        settings: Settings,
        output_schema: Option<&Value>,
    ) -> Self {
        Self {
            select: select.map(Selection::of),
            settings,
            output_schema: output_schema.cloned(),
            has_room_for_headers: output_schema.is_none_or(admits_headers),
        }
    }

    /// For the rows of a statement. A path then begins at a row, whether or not it begins with `rows`.
    pub(crate) fn of_rows(mut self) -> Self {
        self.select = self.select.map(|selection| selection.also_under(ROWS));
        self.settings.redaction.also_under(ROWS);
        // A database's message quotes values without saying which column they are from.
        if !self.redacted_fields().is_empty() {
            self.settings.errors = Errors::Status;
        }
        self
    }

    fn terms(&self) -> Terms<'_> {
        Terms {
            redaction: &self.settings.redaction,
            selects: self.select.is_some(),
            max_bytes: self.settings.max_bytes,
        }
    }

    pub(crate) fn redacted_fields(&self) -> &[Field] {
        self.settings.redaction.fields()
    }

    /// Redacts these too, which are other names for its fields.
    pub(crate) fn redact_aliases(&mut self, aliases: Vec<Field>) {
        self.settings.redaction.add_aliases(aliases);
    }

    pub(crate) fn redacts(&self) -> bool {
        self.settings.redacts()
    }

    pub(crate) fn for_one_call<'a>(&'a self, mask: &'a Mask) -> Shaping<'a> {
        Shaping { reply: self, mask: Cow::Borrowed(mask) }
    }
}

fn admits_headers(schema: &Value) -> bool {
    let text = schema.to_string();
    let may_refuse =
        ["unevaluatedProperties", "patternProperties", "propertyNames", "maxProperties"];
    schema["properties"].get(HEADERS).is_some()
        || SchemaTypes::new(schema).at(&[Step::Member(HEADERS.into())]) == Types::ANY
            && !may_refuse.iter().any(|keyword| text.contains(keyword))
}

/// The rules, with the secrets of one call.
pub(crate) struct Shaping<'a> {
    reply: &'a Reply,
    mask: Cow<'a, Mask>,
}

impl Shaping<'_> {
    /// Masks a token that this call sends. Do it before anything is captured.
    pub(crate) fn hide(&mut self, token: &str) {
        self.mask.to_mut().add_token(token);
    }

    pub(crate) fn masked(&self, text: &str) -> String {
        self.mask.text(text)
    }

    pub(crate) fn has_secret(&self, body: &Captured) -> bool {
        self.mask.is_in(&String::from_utf8_lossy(body.with_reach()))
    }

    pub(crate) fn selects(&self) -> bool {
        self.reply.select.is_some()
    }

    /// Room for as much as is worth reading.
    pub(crate) fn capture(&self) -> Captured {
        let least = if self.selects() { MAX_SELECTED_FROM } else { 0 };
        let reach = if self.redacts() { REACH } else { 0 };
        Captured::new(self.reply.settings.max_bytes.max(least), self.mask.reach().max(reach))
    }

    /// The same, for a body that says which type it has.
    pub(crate) fn capture_of(&self, media_type: Option<&str>) -> Captured {
        if self.selects() || !media_type.is_some_and(|written| MediaType::of(written).is_media()) {
            return self.capture();
        }
        Captured::new(self.reply.settings.max_media_bytes(), self.mask.reach())
    }

    /// The secrets of this call.
    pub(crate) fn into_mask(self) -> Mask {
        self.mask.into_owned()
    }

    /// One text, redacted, masked and cut.
    pub(crate) fn screened(&self, text: &str) -> Result<String, ToolError> {
        let mut body = self.capture();
        body.push(text.as_bytes());
        Ok(self.text(&self.redacted(body, "text/plain")?))
    }

    fn redacted(&self, body: Captured, media_type: &str) -> Result<Captured, ToolError> {
        if !self.redacts() {
            return Ok(body);
        }
        let output = Output::of(Kind::Content, body, media_type);
        Ok(redact::apply(&self.reply.terms(), &self.mask, output)?.body)
    }

    fn body(&self, mut output: Output) -> Result<ToolResult, ToolError> {
        let is_failure = matches!(output.kind, Kind::Failure { .. });
        if is_failure && self.reply.settings.errors == Errors::Status {
            output.body = self.capture();
        }
        if self.redacts() {
            output = redact::apply(&self.reply.terms(), &self.mask, output)?;
        }
        self.result(&output)
    }

    fn redacts(&self) -> bool {
        self.reply.settings.redacts()
    }

    fn result(&self, output: &Output) -> Result<ToolResult, ToolError> {
        let declared =
            output.media_type.as_ref().map(|written| MediaType::of(&self.masked(written)));
        let is_text = || bytes::is_text(declared.as_ref(), &output.body);
        let result = match &output.kind {
            // The protocol allows no success without the structured content that is promised.
            Kind::Notice(words) if self.reply.output_schema.is_some() => {
                let words =
                    format!("{words}\nThe tool did run, and has no content for its output schema.");
                ToolResult::text(self.masked(&words)).into_error()
            }
            Kind::Notice(words) => ToolResult::text(self.masked(words)),
            Kind::Failure { heading, is_callers_mistake, .. } => {
                let body = if output.body.is_empty() || is_text() {
                    self.text(&output.body)
                } else {
                    "[The body is not text.]".to_owned()
                };
                let told = ToolResult::text(format!("{}\n{body}", self.masked(heading)).trim_end());
                if *is_callers_mistake { told.into_callers_mistake() } else { told.into_error() }
            }
            Kind::Content
                if self.selects() || declared.as_ref().is_some_and(MediaType::is_json) =>
            {
                self.json(output)?
            }
            Kind::Content if is_text() => ToolResult::text(self.text(&output.body)),
            Kind::Content => self.bytes(declared.as_ref(), &output.body)?,
        };
        if output.headers.is_empty() {
            return Ok(result);
        }
        let lines = Vec::from_iter(
            output.headers.iter().map(|Header { name, value }| format!("{name}: {value}")),
        );
        Ok(result.with(Content::text(self.masked(&lines.join("\n")))))
    }

    /// Masked, and cut to `max_bytes` with a line that says so.
    fn text(&self, body: &Captured) -> String {
        let max_bytes = self.reply.settings.max_bytes;
        let text = String::from_utf8_lossy(body.with_reach());
        self.bounded(self.mask.up_to(&text, max_bytes), body.is_cut() || text.len() > max_bytes)
    }

    /// For output that should be JSON. It stays verbatim unless it is selected from or masked.
    fn json(&self, output: &Output) -> Result<ToolResult, ToolError> {
        let Some((mut text, mut value)) = self.selected(&output.body) else {
            return self.not_json(&output.body);
        };
        if self.mask.json(&mut value) {
            text = value.to_string();
        }
        // A secret may still lie across several values, or under a repeated key that parsing drops.
        let masked = self.masked(&text);
        let matches_value = masked == text && masked.len() <= self.reply.settings.max_bytes;
        let result = ToolResult::text(self.bounded(masked, false));
        if !matches_value {
            return Ok(result);
        }
        if let Value::Object(members) = &mut value {
            self.add_headers(members, &output.headers);
        }
        Ok(result.with_structured(value))
    }

    /// The text and the value of a body that is JSON.
    fn selected(&self, body: &Captured) -> Option<(String, Value)> {
        let mut text = String::from_utf8_lossy(body.usable()).into_owned();
        let mut tree = json::parse(&text).filter(|_| !body.is_cut())?;
        let mut selected = None;
        if let Some(selection) = &self.reply.select {
            selection.apply(&mut tree);
            json::write_compactly(&tree, selected.insert(String::new()));
        }
        let value = json::to_value(tree, self.reply.output_schema.as_ref())?;
        text = selected.unwrap_or(text);
        Some((text, value))
    }

    fn not_json(&self, body: &Captured) -> Result<ToolResult, ToolError> {
        if !self.selects() {
            return Ok(ToolResult::text(self.text(body)));
        }
        // The fields that were not selected may be ones that the model must not see.
        let why =
            if body.is_cut() { "was cut off for its size; ask for less" } else { "is not JSON" };
        Err(ToolError::new(format!(
            "The tool ran, but no fields can be selected from its reply, which {why}."
        )))
    }

    /// Some clients give the model nothing but the structured content.
    fn add_headers(&self, members: &mut Map<String, Value>, headers: &[Header]) {
        if headers.is_empty() || !self.reply.has_room_for_headers {
            return;
        }
        let mut shown = Map::new();
        for Header { name, .. } in headers {
            let values = headers
                .iter()
                .filter(|other| other.name == *name)
                .map(|other| other.value.as_str());
            shown
                .entry(name)
                .or_insert_with(|| self.masked(&Vec::from_iter(values).join(", ")).into());
        }
        let mut key = HEADERS.to_owned();
        while members.contains_key(&key) {
            key.insert(0, '_');
        }
        members.insert(key, shown.into());
    }

    fn bytes(
        &self,
        declared: Option<&MediaType>,
        body: &Captured,
    ) -> Result<ToolResult, ToolError> {
        let media_type = bytes::name_of(declared);
        let withheld = |why: &str| {
            Err(ToolError::new(format!("The request succeeded, but its {media_type} reply {why}.")))
        };
        if body.is_cut() {
            return withheld(&format!("is larger than {} bytes and cannot be cut", body.limit()));
        }
        if self.mask.is_in(&String::from_utf8_lossy(body.usable())) {
            return withheld("holds a secret and cannot be masked");
        }
        Ok(ToolResult::new().with(bytes::block(declared, body.usable())))
    }

    fn bounded(&self, mut text: String, cut: bool) -> String {
        let max_bytes = self.reply.settings.max_bytes;
        if cut || text.len() > max_bytes {
            text.truncate(text.floor_char_boundary(max_bytes));
            text.push('\n');
            text += &self.notice_of_cut();
        }
        text
    }

    fn notice_of_cut(&self) -> String {
        let max_bytes = self.reply.settings.max_bytes;
        format!("{NOTICE_OF_CUT} {max_bytes} bytes. Ask for less.]")
    }
}
