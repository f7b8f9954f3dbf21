//! `reply.redact.patterns`.

use std::{
    ops::Range,
    sync::{Arc, LazyLock},
    time::Instant,
};

use platform_hosting::diagnostics::Diagnostic;
use regex::Regex;

use super::card;
use crate::format::PatternEntry;

/// The last label begins with a letter, which spares `lodash@4.17.21`.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    // These scripts put no space beside an address, so a change of script has to end it.
    let unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]";
    // U+FFFD stands where a letter was in another charset.
    let word = format!(r"[\w\x{{fffd}}--{unspaced}]");
    let local = format!(r"(?:[{word}%+-][{word}.%+'’-]*|{unspaced}+)");
    let label = format!(r"(?:[{word}-]+|{unspaced}+)");
    let last = format!(r"(?:[{word}&&\p{{L}}][{word}-]*{word}|{unspaced}+)");
    Regex::new(&format!(r"{local}@(?:{label}\.)+{last}")).expect("it is valid")
});

#[derive(Clone)]
pub(super) enum Pattern {
    Email,
    Card,
    Own(Arc<Regex>),
}

/// An operator's expression has taken more than its share of time.
#[derive(Debug)]
pub(super) struct TooSlow;

impl Pattern {
    pub(super) fn new(entry: &PatternEntry) -> Result<Self, Diagnostic> {
        match entry {
            PatternEntry::Named(name) if name == "email" => Ok(Self::Email),
            PatternEntry::Named(name) if name == "card" => Ok(Self::Card),
            PatternEntry::Named(name) => {
                Err(Diagnostic::new(format!("no pattern is called `{name}`"))
                    .suggest(name, ["email", "card"])
                    .help("write `email`, `card`, or `{ regex: '…' }`"))
            }
            PatternEntry::Own { regex } => Ok(Self::Own(compile(regex)?.into())),
        }
    }

    /// One search is linear, but an expression such as `.*x|a` reads to the end for every match.
    /// The `deadline` bounds that.
    pub(super) fn find(&self, text: &str, deadline: Instant) -> Result<Vec<Range<usize>>, TooSlow> {
        match self {
            Self::Email => Ok(EMAIL.find_iter(text).map(|found| found.range()).collect()),
            Self::Card => Ok(card::find(text)),
            Self::Own(regex) => {
                let mut all = Vec::new();
                for found in regex.find_iter(text) {
                    if Instant::now() >= deadline {
                        return Err(TooSlow);
                    }
                    if !found.is_empty() {
                        all.push(found.range());
                    }
                }
                Ok(all)
            }
        }
    }
}

fn compile(source: &str) -> Result<Regex, Diagnostic> {
    let regex = Regex::new(source).map_err(|error| {
        let error = error.to_string();
        let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Diagnostic::new(format!("this is not a regular expression: {why}"))
            .help("use the syntax of Rust's `regex` crate, and in YAML put it in single quotes")
    })?;
    if source.contains(|character: char| character.is_control() && !character.is_whitespace()) {
        return Err(Diagnostic::new("this regular expression holds a control character")
            .help(r#"between double quotes `\b` is a backspace: write `\\b`"#));
    }
    if regex.is_match("") {
        return Err(Diagnostic::new("this regular expression matches empty text")
            .help("make it need a character, such as with `+` in place of `*`"));
    }
    Ok(regex)
}
