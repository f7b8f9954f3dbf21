//! Content that is written in the manifest, or in a file beside it.

use std::{borrow::Cow, convert::Infallible, fs::File, io::Read, path::Path};

use futures_util::future::BoxFuture;
use platform_hosting::diagnostics::Location;
use platform_mcp::ToolError;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Action, Call, Inherited, NoOutput, Planned, Pretended, Target};
use crate::{
    format::{OfferedAs, ToolEntry},
    media::MediaType,
    reader::Reader,
    reply::{Answer, DEFAULT_MAX_BYTES, DEFAULT_MAX_MEDIA_BYTES, Kind, Output, Shaping},
    template::{self, CALLER, Template},
};

enum Content {
    Text(Text),
    File { bytes: Vec<u8>, media_type: String },
}

struct Text {
    template: Template,
    /// Makes a value stand for itself in text of this media type.
    escape: fn(&str) -> String,
    max_bytes: usize,
}

fn escape_for(media_type: &str) -> fn(&str) -> String {
    let media_type = media_type.to_ascii_lowercase();
    if media_type.contains("json") {
        |text| {
            let quoted = json!(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
    } else if media_type.contains("xml") || media_type.contains("html") {
        |text| {
            let reference = |one| match one {
                '&' | '<' | '>' | '"' | '\'' => format!("&#{};", u32::from(one)),
                other => other.to_string(),
            };
            text.chars().map(reference).collect()
        }
    } else {
        str::to_owned
    }
}

fn declared_type(entry: &ToolEntry) -> Option<&str> {
    match &entry.offered_as {
        OfferedAs::Resource { media_type, .. } => media_type.as_deref(),
        _ => None,
    }
}

fn max_bytes(entry: &ToolEntry) -> usize {
    entry.reply.shared.max_bytes.unwrap_or(DEFAULT_MAX_BYTES)
}

pub(crate) fn plan_text(
    entry: &ToolEntry,
    text: &str,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Planned {
    let planned = Planned::by_hand(entry, &Inherited::default(), at, reader);
    let mut known =
        Vec::from_iter(planned.parameters.iter().map(|parameter| parameter.name.as_str()));
    known.extend(CALLER);
    let parsed = Template::parse(text).unwrap_or_default();
    known.extend(parsed.placeholders().filter(|name| template::attribute_in(name).is_some()));
    let template = Template::checked(text, &known, &at.child("text"), &mut reader.problems);
    let escape = escape_for(declared_type(entry).unwrap_or_default());
    let text = Text { template, escape, max_bytes: max_bytes(entry) };
    Planned { action: Some(Box::new(Content::Text(text))), ..planned }
}

pub(crate) fn plan_file(
    entry: &ToolEntry,
    file: &str,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Planned {
    let planned = Planned::by_hand(entry, &Inherited::default(), at, reader);
    let at = at.child("file");
    if file.contains(['{', '}']) {
        let help = "to read a file that the caller chooses, use a `command` or a server";
        reader.fault(at, "`file` must be a plain path", help);
        return planned;
    }
    let media_type = declared_type(entry).or(mime_guess::from_path(file).first_raw());
    let bounds = &entry.reply.shared;
    let limit = if media_type.is_some_and(|written| MediaType::of(written).is_media()) {
        bounds.max_media_bytes.or(bounds.max_bytes).unwrap_or(DEFAULT_MAX_MEDIA_BYTES)
    } else {
        max_bytes(entry)
    };
    match read(&reader.file(file), limit, media_type) {
        Ok((bytes, media_type)) => Planned {
            media_type: Some(media_type.clone()),
            action: Some(Box::new(Content::File { bytes, media_type })),
            ..planned
        },
        Err((problem, help)) => {
            reader.fault(at, format!("cannot use {file}: {problem}"), help);
            planned
        }
    }
}

/// The content and its type, or else a problem and its remedy. Text is the same however its editor saved it.
fn read(
    path: &Path,
    limit: usize,
    media_type: Option<&str>,
) -> Result<(Vec<u8>, String), (String, &'static str)> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| (error.to_string(), "its path is relative to the manifest"))?;
    if bytes.len() > limit {
        return Err((format!("it is larger than {limit} bytes"), "raise `reply.max_bytes`"));
    }
    let is_text = media_type.map(|written| MediaType::of(written).is_text());
    match (is_text, str::from_utf8(&bytes)) {
        (Some(true) | None, Ok(text)) => {
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            Ok((text.into_bytes(), media_type.unwrap_or("text/plain").to_owned()))
        }
        (Some(true), Err(_)) => Err((
            "it is not UTF-8 text".to_owned(),
            "save it as UTF-8, or set another `media_type`",
        )),
        _ => Ok((bytes, media_type.unwrap_or("application/octet-stream").to_owned())),
    }
}

impl Text {
    /// It is never cut, or a long argument could push the author's last words out.
    fn filled(&self, call: &Call<'_>) -> Result<String, ToolError> {
        let Ok(text) = self.template.fill(|name| {
            let value = match call.values.get(name) {
                _ if name.starts_with("caller.") => template::value_of(name, call.caller).into(),
                None | Some(Value::Null) => Cow::Borrowed(""),
                Some(value) => template::as_text(value),
            };
            Ok::<_, Infallible>((self.escape)(&value).into())
        });
        if text.len() > self.max_bytes {
            let why = format!("with them the text would be longer than {} bytes", self.max_bytes);
            return Err(ToolError::invalid_arguments(why));
        }
        Ok(text)
    }
}

impl Action for Content {
    fn target(&self) -> Target<'_> {
        Target::Nothing
    }

    fn only_reads(&self) -> bool {
        true
    }

    fn describe(&self, call: Call<'_>) -> Result<Value, ToolError> {
        Ok(match self {
            Self::Text(text) => json!({ "text": text.filled(&call)? }),
            Self::File { .. } => self.resolved(),
        })
    }

    fn placeholders(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => text.template.placeholders().collect(),
            Self::File { .. } => Vec::new(),
        }
    }

    fn resolved(&self) -> Value {
        match self {
            Self::Text(_) => Value::Null,
            Self::File { bytes, .. } => json!({ "sha256": hex::encode(Sha256::digest(bytes)) }),
        }
    }

    fn pretend(&self, _: &Pretended, _: &Shaping<'_>) -> Result<Answer, ToolError> {
        Err(ToolError::new(
            "nothing replies to `text` or `file`; test the text with `sends: { text: … }`",
        ))
    }

    fn run<'a>(
        &'a self,
        call: Call<'a>,
        shaping: &'a mut Shaping<'_>,
    ) -> BoxFuture<'a, Result<Answer, NoOutput>> {
        let mut body = match self {
            Self::Text(_) => shaping.capture(),
            Self::File { media_type, .. } => shaping.capture_of(Some(media_type)),
        };
        let media_type = match self {
            Self::Text(text) => {
                match text.filled(&call) {
                    Ok(filled) => body.push(filled.as_bytes()),
                    Err(error) => {
                        return Box::pin(std::future::ready(Err(NoOutput::Refused(error))));
                    }
                };
                "text/plain"
            }
            Self::File { bytes, media_type } => {
                body.push(bytes);
                media_type
            }
        };
        Box::pin(std::future::ready(Ok(Answer::Body(Output::of(Kind::Content, body, media_type)))))
    }
}
