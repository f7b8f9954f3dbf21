//! Text without one layer of escapes, and the way back from a place in it to the text as written.
//!
//! A log line may quote JSON that holds a URL, so a value can be behind escapes of any kind.

use std::{ops::Range, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;

/// One character as JSON, a URL or HTML escapes it, or a terminal's change of colour.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let json = r#"\\u[dD][89abAB]H{2}\\uH{4}|\\uH{4}|\\["\\/bfnrt]"#;
    let url = "%[0-7]H|%[cdCD]H%HH|%[eE]H(?:%HH){2}|%[fF]H(?:%HH){3}";
    let html = "&#[0-9]{1,7};|&#[xX]H{1,6};|&(?:amp|apos|commat|gt|lt|nbsp|quot);";
    let colour = r"\x1b\[[0-9;]{0,30}m";
    let all = [json, url, html, colour].join("|").replace('H', "[[:xdigit:]]");
    Regex::new(&all).expect("it is valid")
});

pub(super) struct Unescaped<'a> {
    written: &'a str,
    pub(super) text: String,
    escapes: Vec<Escape>,
}

struct Escape {
    written: Range<usize>,
    /// Where its character ends in the unescaped text.
    end: usize,
}

impl<'a> Unescaped<'a> {
    /// `None` if there is no escape. Those within `kept`, which is in order, stay as they are.
    pub(super) fn of(written: &'a str, kept: &[Range<usize>]) -> Option<Self> {
        let mut text = String::new();
        let mut escapes = Vec::new();
        let mut done = 0;
        for found in ESCAPE.find_iter(written) {
            let next_kept = kept.get(kept.partition_point(|range| range.end <= found.start()));
            if next_kept.is_some_and(|range| range.contains(&found.start())) {
                continue;
            }
            text += &written[done..found.start()];
            text.extend(character(found.as_str()));
            escapes.push(Escape { written: found.range(), end: text.len() });
            done = found.end();
        }
        if escapes.is_empty() {
            return None;
        }
        text += &written[done..];
        Some(Self { written, text, escapes })
    }

    /// Where a part of the unescaped text is written.
    pub(super) fn as_written(&self, part: Range<usize>) -> Range<usize> {
        let place = |offset| {
            let before =
                &self.escapes[..self.escapes.partition_point(|escape| escape.end <= offset)];
            before.last().map_or(offset, |escape| escape.written.end + offset - escape.end)
        };
        place(part.start)..place(part.end)
    }

    /// A match in the written text, less a start such as the `n` of `\n`, which JSON still needs.
    pub(super) fn without_split_escape(&self, found: Range<usize>) -> Range<usize> {
        let next = self.escapes.partition_point(|escape| escape.written.end <= found.start);
        match self.escapes.get(next) {
            Some(Escape { written, .. })
                if written.start < found.start
                    && written.end < found.end
                    && self.written[written.start..].starts_with('\\') =>
            {
                written.end..found.end
            }
            _ => found,
        }
    }
}

/// What a match of [`ESCAPE`] stands for.
fn character(escape: &str) -> Option<char> {
    let by_number = |digits: &str, radix| {
        u32::from_str_radix(digits.trim_end_matches(';'), radix).ok().and_then(char::from_u32)
    };
    let decoded = match escape.as_bytes() {
        [0x1b, ..] => return None,
        [b'\\', ..] => serde_json::from_str(&format!("\"{escape}\"")).ok(),
        [b'%', ..] => percent_decode_str(escape).decode_utf8_lossy().chars().next(),
        [b'&', b'#', b'x' | b'X', ..] => by_number(&escape[3..], 16),
        [b'&', b'#', ..] => by_number(&escape[2..], 10),
        b"&amp;" => Some('&'),
        b"&apos;" => Some('\''),
        b"&commat;" => Some('@'),
        b"&nbsp;" => Some('\u{a0}'),
        b"&quot;" => Some('"'),
        b"&gt;" => Some('>'),
        b"&lt;" => Some('<'),
        _ => None,
    };
    Some(decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
}
