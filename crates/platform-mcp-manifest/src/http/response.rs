//! From an API's answer to a result, by its real `Content-Type`.

use platform_mcp::{Content, ToolError, ToolResult};
use reqwest::{
    Response, StatusCode,
    header::{CONTENT_TYPE, HeaderMap},
};

use crate::{
    mask::Mask,
    reply::{Captured, Reply},
};

pub(super) struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Captured,
}

/// Reads no more than the reply can use, so a body that never ends is only a long one.
pub(super) async fn receive(mut response: Response, reply: &Reply) -> reqwest::Result<Answer> {
    let mut body = Captured::default();
    while !body.cut
        && let Some(chunk) = response.chunk().await?
    {
        body.push(&chunk, reply.capture_limit());
    }
    Ok(Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

impl Answer {
    pub(super) fn into_result(
        self,
        shown: &[String],
        reply: &Reply,
        mask: &Mask,
    ) -> Result<ToolResult, ToolError> {
        let status = self.status;
        let result = if status.is_redirection() && status != StatusCode::NOT_MODIFIED {
            let why = "The redirect was not followed: it leaves the API's origin, would drop the request's body, or is one of too many.";
            ToolResult::text(format!("HTTP {status}. {why}")).into_error()
        } else if status.as_u16() >= 400 {
            ToolResult::text(format!("HTTP {status}\n{}", reply.text(&self.body, mask)).trim_end())
                .into_error()
        } else if self.body.bytes.is_empty() {
            ToolResult::text(format!("HTTP {status}"))
        } else {
            self.content(reply, mask)?
        };
        let lines = shown.iter().flat_map(|name| {
            self.headers
                .get_all(name)
                .iter()
                .map(move |value| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))
        });
        let lines: Vec<String> = lines.collect();
        Ok(if lines.is_empty() {
            result
        } else {
            result.with(Content::text(mask.text(&lines.join("\n"))))
        })
    }

    fn content(&self, reply: &Reply, mask: &Mask) -> Result<ToolResult, ToolError> {
        let media_type = self
            .headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or("text/plain");
        let media_type =
            mask.text(media_type.split(';').next().unwrap_or_default().trim()).to_ascii_lowercase();
        let (kind, subtype) = media_type.split_once('/').unwrap_or_default();
        let Captured { bytes, cut } = &self.body;
        if subtype == "json" || subtype.ends_with("+json") || reply.selects() {
            return reply.json(&self.body, mask);
        }
        // A cut may fall inside a character.
        let is_utf8 = || {
            str::from_utf8(bytes).map_or_else(|error| *cut && error.error_len().is_none(), |_| true)
        };
        if kind == "text"
            || subtype.ends_with("xml")
            || !matches!(kind, "image" | "audio") && is_utf8()
        {
            return Ok(ToolResult::text(reply.text(&self.body, mask)));
        }
        let withheld = |why: String| {
            Err(ToolError::new(format!("The request succeeded, but its {media_type} reply {why}.")))
        };
        if *cut {
            return withheld(format!("is larger than {} bytes and cannot be cut", reply.max_bytes));
        }
        if mask.is_in(&String::from_utf8_lossy(bytes)) {
            return withheld("holds a secret and cannot be masked".to_owned());
        }
        Ok(ToolResult::new().with(match kind {
            "image" => Content::image(bytes, &media_type),
            "audio" => Content::audio(bytes, &media_type),
            _ => Content::binary_resource("platform:reply", bytes, &media_type),
        }))
    }
}
