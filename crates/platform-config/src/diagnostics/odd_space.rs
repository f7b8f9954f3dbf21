//! A character that looks like a space, and that no parser takes for one. Web pages and word processors put them into pasted text.

use super::{Diagnostic, Source};

/// A parser may notice only so many lines later.
const LINES_BEFORE: usize = 2;

impl Source {
    /// For a syntax error at this byte: such a character near it, where the syntax needs a plain space.
    /// `format` is what the file is written in.
    #[doc(hidden)]
    pub fn odd_space_near(&self, error_at: usize, format: &str) -> Option<Diagnostic> {
        let mut lines = Vec::new();
        let mut start = 0;
        for line in self.text().split_inclusive('\n') {
            if start > error_at {
                break;
            }
            if !line.trim_ascii().is_empty() {
                lines.push((start, line));
            }
            start += line.len();
        }
        let mut near = lines.into_iter().rev().take(1 + LINES_BEFORE);
        let (at, space) = near.find_map(|(start, line)| {
            let (at, space) = misplaced_in(line)?;
            Some((start + at, space))
        })?;
        let message = format!("not valid {format}: here is {}", named(space));
        let help = "type a plain space in its place. Text that is copied from a web page often has several";
        Some(Diagnostic::new(message).at(self.span(at..at + space.len_utf8())).help(help))
    }
}

/// The first that is in the indentation or beside punctuation, and not inside quotes or a comment.
fn misplaced_in(line: &str) -> Option<(usize, char)> {
    let (mut quote, mut is_escaped, mut before) = (None, false, None);
    for (at, c) in line.char_indices() {
        match (quote, c) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(c),
            (None, '#') => return None,
            (None, _) if is_odd_space(c) => {
                let after = line[at + c.len_utf8()..].trim_ascii_start().chars().next();
                if matches!(before, None | Some(':' | '=' | '-' | ',' | '[' | '{'))
                    || matches!(after, None | Some(':' | '=' | '#' | ']' | '}'))
                {
                    return Some((at, c));
                }
            }
            (None, _) => {}
        }
        if !c.is_ascii_whitespace() {
            before = Some(c);
        }
    }
    None
}

pub(super) fn named(space: char) -> String {
    let name = match space {
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '\u{200b}' | '\u{feff}' => "a zero-width space",
        _ => "a special space",
    };
    format!("{name} (U+{:04X}), which is not read as a space", u32::from(space))
}

pub(super) fn is_odd_space(c: char) -> bool {
    !c.is_ascii() && c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}')
}
