//! Reads an API's answer as its status and headers declare it.

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16LE};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, StatusCode,
    header::{CONTENT_TYPE, LOCATION},
};
use platform_mcp::ToolError;
use platform_outbound::{Response, SendError};

use super::{exchange::is_redirect, planned::Http};
use crate::{
    action::{NoOutput, Pretended},
    media::{MediaType, charset},
    reply::{Captured, Header, Kind, Output, Shaping},
    template::as_text,
};

pub(super) async fn read(
    tool: &Http,
    mut response: Response,
    shaping: &Shaping<'_>,
) -> Result<Output, NoOutput> {
    let status = response.status();
    let media_type = header(response.headers(), CONTENT_TYPE);
    let mut body = shaping.capture();
    let has_body = !is_redirect(status)
        && tool.blueprint.method != Method::HEAD
        && ![StatusCode::NO_CONTENT, StatusCode::NOT_MODIFIED].contains(&status);
    if has_body {
        match receive(&mut response, media_type.as_deref(), shaping).await {
            Ok(received) => body = received,
            Err(error) if status.as_u16() < 400 => return Err(unreadable(tool, status, &error)),
            // A failure is still the one that its status says.
            Err(_) => {}
        }
    }
    Ok(output(tool, status, response.headers(), body))
}

pub(super) fn pretended(
    tool: &Http,
    reply: &Pretended,
    shaping: &Shaping<'_>,
) -> Result<Output, ToolError> {
    let status = StatusCode::from_u16(reply.status.unwrap_or(200))
        .ok()
        .filter(|_| reply.exit_code.is_none() && !reply.failed);
    let status = status.ok_or_else(|| {
        ToolError::new("an API's `reply` has an HTTP `status`, and no `exit_code` or `failed`")
    })?;
    let mut headers = HeaderMap::new();
    headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static(if reply.json.is_some() {
            "application/json"
        } else {
            "text/plain"
        }),
    );
    for (name, value) in &reply.headers {
        let header =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(&*as_text(value)).ok());
        let (name, value) = header
            .ok_or_else(|| ToolError::new(format!("`{name}` in `reply` cannot be a header")))?;
        headers.insert(name, value);
    }
    Ok(output(tool, status, &headers, reply.body(shaping)))
}

fn output(tool: &Http, status: StatusCode, received: &HeaderMap, body: Captured) -> Output {
    let kind = kind(tool, status, received, &body);
    let mut headers = Vec::new();
    for name in &tool.shown_headers {
        for value in received.get_all(name) {
            headers.push(Header {
                name: name.clone(),
                value: String::from_utf8_lossy(value.as_bytes()).into_owned(),
            });
        }
    }
    Output { kind, body, media_type: header(received, CONTENT_TYPE), headers }
}

/// A write that succeeded must not pass for one that failed.
fn unreadable(tool: &Http, status: StatusCode, error: &SendError) -> NoOutput {
    let caution = if tool.writes { " Sending it again would repeat its effect." } else { "" };
    let message = format!(
        "The request succeeded with HTTP {status}, but its reply could not be read.{caution}"
    );
    NoOutput::Failed {
        error: ToolError::new(message),
        status: "unreadable reply",
        cause: error.to_string(),
    }
}

fn kind(tool: &Http, status: StatusCode, headers: &HeaderMap, body: &Captured) -> Kind {
    // These are about the gate's credential, a timeout and a rate, which all callers share.
    let is_callers_mistake =
        status.is_client_error() && ![401, 407, 408, 429].contains(&status.as_u16());
    let failure = |heading| Kind::Failure {
        heading,
        status: status.as_u16().to_string(),
        is_callers_mistake,
    };
    let location = header(headers, LOCATION)
        .map(|location| format!("\nLocation: {location}"))
        .unwrap_or_default();
    if status == StatusCode::SEE_OTHER && tool.writes {
        Kind::Notice(format!(
            "HTTP {status}. The API has taken the request, and says that its result is elsewhere.{location}"
        ))
    } else if is_redirect(status) {
        let why = "The redirect was not followed: it leaves the API's origin, would drop the request's body, or is one of too many.";
        if tool.writes {
            failure(format!("HTTP {status}. {why} The request may have had its effect.{location}"))
        } else {
            failure(format!("HTTP {status}. {why}"))
        }
    } else if status.as_u16() >= 400 {
        failure(format!("HTTP {status}"))
    } else if body.is_empty() {
        Kind::Notice(format!("HTTP {status}"))
    } else {
        Kind::Content
    }
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// Reads no more than the reply can use, after decoding, so a body that never ends is only a long one.
async fn receive(
    response: &mut Response,
    media_type: Option<&str>,
    shaping: &Shaping<'_>,
) -> Result<Captured, SendError> {
    let Some(mut decoder) = media_type.and_then(decoder) else {
        let mut raw = shaping.capture_of(media_type);
        while !raw.is_full()
            && let Some(chunk) = response.chunk().await?
        {
            raw.push(&chunk);
        }
        return Ok(raw);
    };
    let (mut raw, mut text) = (shaping.capture(), shaping.capture());
    while !text.is_full()
        && let Some(chunk) = response.chunk().await?
    {
        raw.push(&chunk);
        text.push(as_utf8(&mut decoder, &chunk, false).as_bytes());
    }
    text.push(as_utf8(&mut decoder, &[], true).as_bytes());
    // A secret that is read in the wrong charset would get past the mask.
    Ok(if shaping.has_secret(&raw) { raw } else { text })
}

/// For text in another charset than UTF-8. JSON is UTF-8, whatever a server's default adds to its type.
fn decoder(media_type: &str) -> Option<Decoder> {
    let encoding = Encoding::for_label_no_replacement(charset(media_type)?.as_bytes())?;
    let declared = MediaType::of(media_type);
    let is_mislabelled_json = declared.is_json() && encoding.is_single_byte();
    if !declared.is_text() || encoding == UTF_8 || is_mislabelled_json {
        return None;
    }
    // `utf-16` leaves the order of its bytes to a mark. No other charset is overruled by one.
    Some(if encoding == UTF_16LE {
        encoding.new_decoder()
    } else {
        encoding.new_decoder_with_bom_removal()
    })
}

fn as_utf8(decoder: &mut Decoder, bytes: &[u8], is_last: bool) -> String {
    let mut text =
        String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    // With that much room it takes all of the bytes.
    let _ = decoder.decode_to_string(bytes, &mut text, is_last);
    text
}
