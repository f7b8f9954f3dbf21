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
