//! Texts and names that differ as bytes, and that whoever is called may well take for the same.

use caseless::Caseless;
use unicode_normalization::UnicodeNormalization;

use crate::{
    meter::{STEP, spend},
    visible::is_invisible,
};

/// After NFKC and trimming, and without the characters that a person cannot see.
pub(crate) fn cleaned(text: &str) -> String {
    spend(text.len());
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.trim().to_owned();
    }
    // An unusual space becomes a plain one. What was between two characters may have kept them from joining.
    let visible = text.chars().inspect(|_| spend(STEP)).nfkc().filter(|one| !is_invisible(*one));
    String::from_iter(visible.nfkc()).trim().to_owned()
}

/// Also after case folding, which can undo the normal form.
fn caseless(text: &str) -> String {
    let cleaned = cleaned(text);
    if cleaned.is_ascii() {
        return cleaned.to_ascii_lowercase();
    }
    cleaned.chars().inspect(|_| spend(STEP)).default_case_fold().nfkc().collect()
}

/// The form in which a forbidden text is compared.
pub fn folded(text: &str) -> String {
    resolved(&caseless(text))
}

/// As a path: with no empty or `.` segment, and with each `..` taken back.
pub(crate) fn resolved(text: &str) -> String {
    let mut segments = Vec::new();
    for segment in text.split('/') {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            other => segments.push(other),
        }
    }
    match (text.starts_with('/'), segments.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() && !text.is_empty() => ".".to_owned(),
        (false, path) => path,
    }
}

/// Whether `text`, read as a path or a URL, has a `..` segment.
#[doc(hidden)]
pub fn climbs(text: &str) -> bool {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
    cleaned(&decoded).split(['/', '\\']).any(|segment| segment == "..")
}

/// Many servers read `Repo` as `repo`, and `repoName` as `repo_name`.
#[doc(hidden)]
pub fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    spend(STEP);
    if one.is_ascii() && other.is_ascii() {
        return letters(one).eq(letters(other));
    }
    letters(&caseless(one)).eq(letters(&caseless(other)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_that_is_drawn_as_nothing_makes_another_text() {
        let nothing =
            regex::Regex::new(r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\x{2800}]").unwrap();
        let all =
            (char::MIN..=char::MAX).filter(|one| nothing.is_match(one.encode_utf8(&mut [0; 4])));
        for character in all {
            assert_eq!(folded(&format!("Pay{character}roll")), "payroll", "{character:?}");
        }
        assert_eq!(folded("cafe\u{2061}\u{301}"), "café");
        assert_eq!(folded("pay\u{a0}roll"), "pay roll");
    }

    #[test]
    fn a_path_is_compared_by_where_it_leads() {
        for text in ["./keys/a", "keys//a/", "docs/../keys/a"] {
            assert_eq!(folded(text), "keys/a");
        }
        assert_eq!([folded("/"), folded("a/.."), folded("../a")], ["/", ".", "../a"]);
        assert!(["..", "a/../b", r"a\..\b", "a/%2E%2e/b", "a/\u{ff0e}./b"].into_iter().all(climbs));
        assert!(!["main..next", "a/...", "wait .. what"].into_iter().any(climbs));
    }
}
