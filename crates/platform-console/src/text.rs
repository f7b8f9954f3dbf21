//! Text from elsewhere, as markup in which it stays text.

use std::time::{Duration, SystemTime};

use maud::{Markup, Render, html};
use platform_mcp::{is_invisible, look_alikes};

/// Text in which each invisible character, and each that passes for another, is shown with its code. Its direction does not reach beyond it.
pub(crate) fn shown(text: &str) -> Markup {
    html! { bdi { (Marked { text, keeps_lines: false }) } }
}

/// Likewise, and a line break also begins a line.
pub(crate) fn lines(text: &str) -> Markup {
    Marked { text, keeps_lines: true }.render()
}

/// A sentence of ours, with code between its backticks.
pub(crate) fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (shown(part)) } } @else { (Marked { text: part, keeps_lines: false }) }
        }
    }
}

/// Who somebody is, as `issuer:subject`.
pub(crate) fn name(issuer: &str, subject: &str) -> Markup {
    html! { span.quiet { (shown(issuer)) ":" } (shown(subject)) }
}

struct Marked<'a> {
    text: &'a str,
    keeps_lines: bool,
}

impl Render for Marked<'_> {
    fn render_to(&self, markup: &mut String) {
        let look_alikes = look_alikes(self.text);
        let mut done = 0;
        for (at, character) in self.text.char_indices() {
            let code = u32::from(character);
            let mark = match character {
                '\n' if self.keeps_lines => "<mark class=\"break\">\\n</mark>\n".to_owned(),
                '\t' if self.keeps_lines => "<mark class=\"break\">\\t</mark>".to_owned(),
                '\u{200c}' | '\u{200d}' | '\u{fe0f}' if is_spelling(self.text, at, character) => {
                    continue;
                }
                _ if is_invisible(character) => format!("<mark>U+{code:04X}</mark>"),
                _ if look_alikes.binary_search(&at).is_ok() => {
                    format!(
                        "<mark title=\"This only looks like an ASCII character\">{character} U+{code:04X}</mark>"
                    )
                }
                _ => continue,
            };
            self.text[done..at].render_to(markup);
            *markup += &mark;
            done = at + character.len_utf8();
        }
        self.text[done..].render_to(markup);
    }
}

/// Whether the joiner at `at` shapes the characters beside it, as in Persian, in Indic scripts and in an emoji.
fn is_spelling(text: &str, at: usize, joiner: char) -> bool {
    let is_joining = |one: char| matches!(one, '\u{620}'..='\u{6d3}' | '\u{900}'..='\u{dff}');
    let is_emoji = |one: char| matches!(one, '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2b55}' | '\u{1f300}'..='\u{1faff}');
    let (before, after) = (&text[..at], &text[at + joiner.len_utf8()..]);
    match joiner {
        '\u{fe0f}' => before.ends_with(is_emoji),
        _ if before.ends_with(is_joining) && after.starts_with(is_joining) => true,
        '\u{200d}' => {
            before.strip_suffix('\u{fe0f}').unwrap_or(before).ends_with(is_emoji)
                && after.starts_with(is_emoji)
        }
        _ => false,
    }
}

/// A line of JSON. Each text in it has a direction of its own, so that a key in Hebrew stays before its value.
pub(crate) fn json_line(line: &str) -> Markup {
    let mut is_escaped = false;
    let parts = line.split(move |character| {
        let ends_part = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        ends_part
    });
    html! { @for (index, part) in parts.enumerate() { @if index % 2 == 1 { "\"" (shown(part)) "\"" } @else { (part) } } }
}

/// To the second, in UTC, such as `2026-12-26 09:30:00`.
pub(crate) fn clock(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', "")
}

pub(crate) fn moment(time: SystemTime) -> Markup {
    html! { time datetime=(humantime::format_rfc3339_seconds(time)) { (clock(time)) " UTC" } }
}

/// `console.js` counts it down.
pub(crate) fn countdown(until: SystemTime) -> Markup {
    let seconds = until.duration_since(SystemTime::now()).unwrap_or_default().as_secs();
    html! { span.countdown data-seconds=(seconds) { (humantime::format_duration(Duration::from_secs(seconds))) " left" } }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_joiner_is_marked_only_where_it_spells_nothing() {
        for text in ["می\u{200c}روم", "👩\u{200d}💻", "❤\u{fe0f}\u{200d}🔥", "क्\u{200d}ष"]
        {
            assert_eq!(lines(text).into_string(), text);
        }
        for text in [
            "a\u{200c}b",
            "می\u{200c}\u{200c}روم",
            "👩\u{200d}a",
            "❤\u{fe0f}\u{fe0f}",
            "👩\u{200c}💻",
        ] {
            assert!(lines(text).into_string().contains("<mark>"), "{text}");
        }
        assert_eq!(
            json_line(r#""a\"": "\\","#).into_string(),
            r"&quot;<bdi>a\&quot;</bdi>&quot;: &quot;<bdi>\\</bdi>&quot;,"
        );
    }

    #[test]
    fn markup_and_invisible_characters_are_shown_and_not_obeyed() {
        assert_eq!(
            lines("<b>\"a\u{202e}&\n\0").into_string(),
            "&lt;b&gt;&quot;a<mark>U+202E</mark>&amp;<mark class=\"break\">\\n</mark>\n<mark>U+0000</mark>"
        );
        assert_eq!(
            prose("<i> `\n<`").into_string(),
            "&lt;i&gt; <code><bdi><mark>U+000A</mark>&lt;</bdi></code>"
        );
    }
}
