//! `reply.redact`: takes fields and patterns out of an action's output, before it is shaped.

mod card;
mod field;
mod json;
mod labels;
mod notation;
mod pattern;
mod redaction;
mod search;
#[cfg(test)]
mod tests;
mod unescaped;

use platform_mcp::ToolError;

use super::{Captured, Kind, Output, bytes};
use crate::{
    mask::{MASK, Mask},
    media::MediaType,
};
use pattern::TooSlow;
pub(crate) use redaction::{Redaction, Terms};
pub(crate) use search::REACH;
use search::Search;

/// All of `output` that could be shown, redacted. What cannot be is withheld.
pub(super) fn apply(
    terms: &Terms<'_>,
    mask: &Mask,
    mut output: Output,
) -> Result<Output, ToolError> {
    let search = Search::new(terms, mask, output.body.with_reach().len());
    let Err(why) = search.output(terms, &mut output) else { return Ok(output) };
    let what = match &output.kind {
        Kind::Failure { status, .. } => format!("The tool failed ({status}), and"),
        _ => "The tool ran, but".to_owned(),
    };
    let why = match why {
        Withheld::TooSlow => "took too long to redact. Ask for less",
        Withheld::Utf16 => "is in UTF-16 and does not say so, and cannot be redacted",
        Withheld::Binary => "holds something to redact and is not text",
        Withheld::NotJson => "has a field to redact and is not JSON, so it is withheld",
    };
    Err(ToolError::new(format!("{what} its reply {why}.")))
}

/// Whether there is anything to redact in bytes that cannot be changed.
pub(super) fn is_in(terms: &Terms<'_>, mask: &Mask, text: &str) -> bool {
    let search = Search::new(terms, mask, text.len());
    search.names_a_field(text) || !matches!(search.changed(text), Ok(None))
}

enum Withheld {
    TooSlow,
    Utf16,
    Binary,
    NotJson,
}

impl From<TooSlow> for Withheld {
    fn from(_: TooSlow) -> Self {
        Self::TooSlow
    }
}

impl<'a> Search<'a> {
    fn output(&self, terms: &Terms<'_>, output: &mut Output) -> Result<(), Withheld> {
        self.body(terms, output)?;
        if let Kind::Notice(words) | Kind::Failure { heading: words, .. } = &mut output.kind {
            *words = self.up_to(words, words.len())?;
        }
        for header in &mut output.headers {
            if self.redaction.has_field_at(&[header.name.to_lowercase()])
                || self.names_a_field(&header.value)
            {
                header.value = MASK.to_owned();
            } else {
                header.value = self.up_to(&header.value, header.value.len())?;
            }
        }
        Ok(())
    }

    fn body(&self, terms: &Terms<'_>, output: &mut Output) -> Result<(), Withheld> {
        let body = &output.body;
        if matches!(body.usable(), [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Withheld::Utf16);
        }
        let text = String::from_utf8_lossy(body.with_reach());
        let declared = output.media_type.as_deref().map(MediaType::of);
        let is_content = matches!(output.kind, Kind::Content);
        let is_selected = is_content && terms.selects;
        if !is_selected && !bytes::is_text(declared.as_ref(), body) {
            // A failure's bytes are never shown. A picture's match a pattern by chance alone.
            let is_searched = is_content && !bytes::is_media(declared.as_ref(), body.usable());
            if is_searched && (self.names_a_field(&text) || self.changed(&text)?.is_some()) {
                return Err(Withheld::Binary);
            }
            return Ok(());
        }
        let text = text.trim_start_matches('\u{feff}');
        let max_bytes = terms.max_bytes;
        let tree = if body.is_cut() { None } else { super::json::parse(text) };
        output.body = match tree {
            Some(tree) => Captured::of(json::redact(self, text, &tree)?, false),
            None => {
                let reached = &text[..text.ceil_char_boundary(max_bytes.saturating_add(REACH))];
                if self.names_a_field(reached) {
                    return Err(Withheld::NotJson);
                }
                Captured::of(self.up_to(text, max_bytes)?, body.is_cut() || text.len() > max_bytes)
            }
        };
        Ok(())
    }
}
