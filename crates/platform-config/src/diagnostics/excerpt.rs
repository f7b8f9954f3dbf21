//! The line that a message quotes, with anything that could be a secret starred out.

use std::ops::Range;

use super::source::{Location, Source, steps};
use crate::{SecretMarkers, ValueShape};

/// Values under these keys are credentials as often as not, whatever they are called.
const CONFIDENTIAL: [&str; 8] =
    ["headers", "query", "env", "fixed", "store", "sha256", "state_key", "notify"];
/// How much of a very long line is kept on each side of the fault.
const MARGIN: usize = 200;

pub(super) struct Excerpt {
    pub(super) line: usize,
    pub(super) text: String,
    pub(super) underline: Range<usize>,
}

impl Excerpt {
    pub(super) fn of(location: &Location) -> Option<Self> {
        let (source, bytes) = location.bytes()?;
        let all = source.text();
        let (line, line_start) = source.line_of(bytes.start);
        let start = all.floor_char_boundary(line_start.max(bytes.start.saturating_sub(MARGIN)));
        let window = &all[start..all.floor_char_boundary(bytes.start + MARGIN)];
        let window = window.split('\n').next().unwrap_or_default();
        let spans = if location.is_syntax() {
            // Nothing is known of a file that does not parse, so only a leading key is shown.
            Vec::from_iter(leading_key(window).map(|end| (start..start + end, true)))
        } else {
            spans_in(source, start..start + window.len())
        };

        let (mut text, mut underline) = (String::new(), 0..0);
        for (at, character) in window.char_indices().map(|(at, c)| (start + at, c)) {
            let shown = spans.iter().find(|(span, _)| span.contains(&at)).map(|(_, shown)| *shown);
            if shown.is_none() && character == '#' && at > bytes.start {
                break;
            }
            let structure = match shown {
                None => " \t\"'[]{},:=-.#".contains(character),
                Some(_) => "\"'".contains(character),
            };
            text.push(if shown == Some(true) || structure { character } else { '*' });
            if at < bytes.start {
                underline = text.len()..text.len();
            } else if at < bytes.end {
                underline.end = text.len();
            }
        }
        Some(Self { line, text, underline })
    }
}

fn leading_key(line: &str) -> Option<usize> {
    let in_key = |c: char| c.is_alphanumeric() || " \t\"'_-.[]".contains(c);
    let end = line.find(|c| !in_key(c)).unwrap_or(line.len());
    let (key, rest) = line.split_at(end);
    let header = rest.is_empty() && key.starts_with('[');
    let assigned = rest.starts_with('=') && !rest.trim_end_matches(['"', '\'']).ends_with('=');
    (header || assigned || rest == ":" || rest.starts_with(": ")).then_some(end)
}

/// The keys and values in a window, each with whether it may be shown.
fn spans_in(source: &Source, window: Range<usize>) -> Vec<(Range<usize>, bool)> {
    if let Some(heading) = source.heading_in(&window) {
        return vec![(heading, true)];
    }
    let spans = source.words_in(window).iter().map(|(bytes, value_at)| {
        let text = source.text().get(bytes.clone()).unwrap_or_default();
        (
            bytes.clone(),
            value_at.as_ref().is_none_or(|pointer| !is_confidential(source, pointer, text)),
        )
    });
    spans.collect()
}

fn is_confidential(source: &Source, pointer: &str, text: &str) -> bool {
    let markers = source.0.markers.get_or_init(SecretMarkers::new);
    let secret = |name: &str| markers.is_secret(name, ValueShape::Text);
    let by_key = !pointer.ends_with("/type")
        && steps(pointer).any(|step| CONFIDENTIAL.contains(&&*step) || secret(&step));
    // A private key may be written in place of any of the paths there.
    let in_tls =
        steps(pointer).any(|step| step == "tls") && (text.contains("-----") || !text.contains('.'));
    let in_url = text.contains("://") && text.contains(['@', '?']);
    let in_option = text.split_once('=').is_some_and(|(option, _)| secret(option));
    let in_arguments = steps(pointer).any(|step| step == "args") && !is_only_syntax(text);
    by_key
        || in_tls
        || in_url
        || in_option
        || in_arguments
        || text.contains(":-")
        || source.is_concealed(pointer)
}

/// Whether a word of a command line holds no value: `-H`, `--limit`, `{path}` or `--limit={n}`.
/// Any other could be the credential that the word before it, or the program, expects.
fn is_only_syntax(word: &str) -> bool {
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let is_option = |text: &str| match text.strip_prefix("--") {
        Some(long) => is_name(long),
        None => text.starts_with('-') && text.len() <= 2,
    };
    let is_placeholder = |text: &str| {
        text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).is_some_and(is_name)
    };
    let word = word.trim_matches(['"', '\'']);
    match word.split_once('=') {
        Some((option, value)) => is_option(option) && is_placeholder(value),
        None => is_option(word) || is_placeholder(word),
    }
}

#[cfg(test)]
mod tests {
    use super::is_only_syntax;

    #[test]
    fn of_a_command_line_only_options_and_placeholders_are_shown() {
        for word in ["-H", "--", "--password", "\"{path}\"", "'--max-count={limit}'"] {
            assert!(is_only_syntax(word), "{word}");
        }
        for word in ["hunter2", "-phunter2", "--pin=1234", "ann:{x}", "{\"k\":\"v\"}", "a={b}"] {
            assert!(!is_only_syntax(word), "{word}");
        }
    }
}
