//! Masking holds through every way of shaping a reply.

use platform_hosting::diagnostics::Location;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::format::ReplyEntry;

const SECRET: &str = "Zq/7-é xK9_long";
/// It has no character of [`SECRET`], and another length.
const OTHER: &str = "WWWWWW";

#[derive(Clone, Copy, Debug)]
enum Echo {
    Text,
    Json,
    Selected,
    Error,
    Header,
    Binary,
}

/// All that the model sees when an API echoes `text`, under a mask for `secret`.
fn shown(echo: Echo, text: &str, max_bytes: usize, secret: &str) -> String {
    let mut mask = Mask::default();
    mask.add(secret);
    let select = matches!(echo, Echo::Selected).then_some(["echo"]);
    let reply = reply(json!({ "max_bytes": max_bytes, "select": select }));
    let shaping = reply.for_one_call(&mask);
    let (media_type, sent) = match echo {
        Echo::Text | Echo::Error => ("text/plain", text.to_owned()),
        Echo::Json | Echo::Selected => ("application/json", json!({ "echo": text }).to_string()),
        Echo::Header => ("application/json", "{}".to_owned()),
        Echo::Binary => ("application/octet-stream", text.to_owned()),
    };
    let mut output = content(&shaping, media_type, &sent);
    match echo {
        Echo::Error => {
            output.kind = Kind::Failure {
                heading: "HTTP 400".into(),
                status: "400".into(),
                is_callers_mistake: true,
            }
        }
        Echo::Header => output.headers.push(Header { name: "x-echo".into(), value: text.into() }),
        _ => {}
    }
    format!("{:?}", shaping.body(output))
}

pub(super) fn reply(written: Value) -> Reply {
    let entry: ReplyEntry = serde_json::from_value(written).unwrap();
    let mut problems = Vec::new();
    let settings = Settings::default().with(&entry.shared, &Location::caller(), &mut problems);
    assert!(problems.is_empty(), "{problems:?}");
    Reply::new(entry.select.as_deref(), settings, None)
}

pub(super) fn content(shaping: &Shaping<'_>, media_type: &str, sent: impl AsRef<[u8]>) -> Output {
    let mut body = shaping.capture();
    for chunk in sent.as_ref().chunks(3) {
        body.push(chunk);
    }
    Output { kind: Kind::Content, body, media_type: Some(media_type.into()), headers: Vec::new() }
}

fn any_echo() -> impl Strategy<Value = Echo> {
    use Echo::*;
    prop::sample::select(&[Text, Json, Selected, Error, Header, Binary][..])
}

/// The first characters of the secret, each of them plain or escaped.
fn spelt(length: usize, escapes: u32) -> String {
    let characters = SECRET.chars().take(length).enumerate();
    String::from_iter(characters.map(|(index, character)| match escapes >> (2 * index) & 3 {
        0 => format!("\\u{:04x}", u32::from(character)),
        1 => String::from_iter(character.to_string().bytes().map(|byte| format!("%{byte:02X}"))),
        _ => character.to_string(),
    }))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_guess_that_begins_the_secret_is_shown_like_any_other(
        echo in any_echo(), length in 1..SECRET.chars().count(), escapes in any::<u32>(),
        padding in 0..8_usize, after in 0..150_usize, off_the_end in 0..14_usize,
    ) {
        let guess = ".".repeat(padding) + &spelt(length, escapes);
        let text = guess.clone() + &".".repeat(after);
        let max_bytes = (guess.len() + off_the_end).saturating_sub(3).max(1);
        prop_assert_eq!(shown(echo, &text, max_bytes, SECRET), shown(echo, &text, max_bytes, OTHER));
    }

    #[test]
    fn nothing_of_a_whole_secret_is_shown_wherever_the_cut_falls(
        echo in any_echo(), escapes in any::<u32>(), copies in 1..12_usize,
        padding in 0..8_usize, max_bytes in 1..200_usize,
    ) {
        // JSON would escape a `\\u` again, which is a spelling that is not looked for.
        let escapes = if let Echo::Json | Echo::Selected = echo { escapes | 0x5555_5555 } else { escapes };
        let text = ".".repeat(padding) + &spelt(usize::MAX, escapes).repeat(copies);
        let shown = shown(echo, &text, max_bytes, SECRET);
        prop_assert!(!shown.contains(['Z', '%']) && !shown.contains("\\u"), "{shown}");
    }
}

#[test]
fn a_secret_that_is_itself_json_is_in_neither_the_text_nor_the_structured_content() {
    let secret = r#"{"user":"ann","pass":"hunter2"}"#;
    let mut mask = Mask::default();
    mask.add(secret);
    for entry in [json!({}), json!({ "select": ["login"] })] {
        let reply = reply(entry);
        let shaping = reply.for_one_call(&mask);
        let output = content(&shaping, "application/json", format!(r#"{{"login":{secret}}}"#));
        assert_eq!(shaping.body(output).unwrap(), ToolResult::text(r#"{"login":[redacted]}"#));
    }
}
