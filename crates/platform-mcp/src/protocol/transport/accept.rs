//! What kind of answer a POST accepts.
//!
//! The protocol has clients list both JSON and an event stream. Many, and `curl`, list less. They
//! get JSON, which loses them only progress.

use http::{HeaderMap, header::ACCEPT};

/// What the official clients send.
const USUAL: &str = "application/json, text/event-stream";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Accepts {
    JsonOrStream,
    JsonOnly,
    /// The SDK refuses it.
    NoJson,
}

impl Accepts {
    /// By RFC 9110 section 12.5.1: the most specific range counts, and no header admits anything.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let mut lines = headers.get_all(ACCEPT).into_iter();
        if lines.next().is_some_and(|line| line == USUAL) && lines.next().is_none() {
            return Self::JsonOrStream;
        }
        if ranges(headers).next().is_none() {
            return Self::JsonOnly;
        }
        let verdict_on = |wanted: &str| {
            let mut ranges = ranges(headers);
            ranges
                .find(|range| range.name.eq_ignore_ascii_case(wanted))
                .map(|range| range.is_accepted)
        };
        if ["application/json", "application/*", "*/*"].into_iter().find_map(verdict_on)
            != Some(true)
        {
            Self::NoJson
        } else if verdict_on("text/event-stream") == Some(true) {
            Self::JsonOrStream
        } else {
            Self::JsonOnly
        }
    }
}

struct MediaRange<'a> {
    name: &'a str,
    is_accepted: bool,
}

fn ranges(headers: &HeaderMap) -> impl Iterator<Item = MediaRange<'_>> {
    let lines = headers.get_all(ACCEPT).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).filter_map(|range| {
        let mut parts = range.split(';').map(str::trim_ascii);
        let name = parts.next().filter(|name| !name.is_empty())?;
        let weight = parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('='));
        Some(MediaRange {
            name,
            is_accepted: weight.is_none_or(|weight| weight.parse() != Ok(0.0)),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::{Accepts::*, *};

    #[test]
    fn the_most_specific_range_decides() {
        let cases: [(&[&str], Accepts); 11] = [
            (&["application/json, text/event-stream"], JsonOrStream),
            (&["Text/Event-Stream;q=0.5", "*/*"], JsonOrStream),
            (&[], JsonOnly),
            (&[""], JsonOnly),
            (&["*/*"], JsonOnly),
            (&["application/*; q=0.1"], JsonOnly),
            (&["application/json; charset=utf-8"], JsonOnly),
            (&["application/json, text/event-stream;q=0"], JsonOnly),
            (&["*/*, application/json; Q=0.0"], NoJson),
            (&["text/event-stream"], NoJson),
            (&["text/html"], NoJson),
        ];
        for (lines, expected) in cases {
            let headers =
                HeaderMap::from_iter(lines.iter().map(|line| (ACCEPT, line.parse().unwrap())));
            assert_eq!(Accepts::of(&headers), expected, "{lines:?}");
        }
    }
}
