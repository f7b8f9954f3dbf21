//! Characters that a person could miss, or take for others.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

/// Controls, marks of direction, spaces but the plain one, and whatever else is drawn as nothing.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\x{2800}]")
        .expect("it is a valid pattern")
});

/// The signs that give an address, a host or a path its meaning.
const SIGNS: &str = "./@:-_\\";

/// Whether a person could miss this character, or be misled by what it does to those beside it. That
/// includes a line break and a tab, and not a plain space.
pub fn is_invisible(character: char) -> bool {
    match character {
        ' '..='~' => false,
        _ => INVISIBLE.is_match(character.encode_utf8(&mut [0; 4])),
    }
}

/// Whether it is not ASCII, and is drawn like a letter, a digit or one of [`SIGNS`].
fn passes_for_ascii(character: char) -> bool {
    let is_plain = |form: String| {
        form.bytes().all(|byte| byte.is_ascii_alphanumeric())
            || form.len() == 1 && SIGNS.contains(&form)
    };
    let text = character.to_string();
    !character.is_ascii()
        && !is_invisible(character)
        && (is_plain(unicode_security::skeleton(&text).collect())
            || is_plain(text.nfkc().collect()))
}

/// Where `text` has characters that pass for ASCII and are not, such as the Cyrillic letter in
/// `pаypal`, as rising byte offsets. Prose in another script has none.
pub fn look_alikes(text: &str) -> Vec<usize> {
    if text.is_ascii() {
        return Vec::new();
    }
    let is_foreign = |one: char| !one.is_ascii() && one.is_alphabetic() && !passes_for_ascii(one);
    let passes_whole = !text.chars().any(is_foreign);
    let mut found = Vec::new();
    let mut start = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let has_ascii_letter = word.bytes().any(|byte| byte.is_ascii_alphabetic());
        for (at, character) in word.char_indices() {
            let is_out_of_place = has_ascii_letter || passes_whole && character.is_alphanumeric();
            if is_out_of_place && passes_for_ascii(character) {
                found.push(start + at);
            }
        }
        start += word.len();
    }
    found
}

/// JSON on one line, with an escape for each [invisible](is_invisible) character and each
/// [look-alike](look_alikes). It reads back the same.
pub fn visible_json(value: &Value) -> String {
    // Each text is judged by itself, apart from its key and from the letters of its escapes.
    static TEXT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\.|[^"\\]+"#).expect("it is a valid pattern"));
    TEXT.replace_all(&value.to_string(), |part: &regex::Captures<'_>| visible(&part[0]))
        .into_owned()
}

/// With JSON's escape for each invisible character and each look-alike.
pub fn visible(written: &str) -> String {
    let look_alikes = look_alikes(written);
    let mut text = String::new();
    for (at, character) in written.char_indices() {
        if is_invisible(character) || look_alikes.binary_search(&at).is_ok() {
            for unit in character.encode_utf16(&mut [0; 2]) {
                text += &format!("\\u{unit:04x}");
            }
        } else {
            text.push(character);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_a_person_could_miss_is_spelt_out_and_other_text_is_not() {
        let hidden =
            "\n\u{7f}\u{85}\u{a0}\u{ad}\u{200b}\u{202e}\u{2066}\u{2028}\u{3164}\u{fe0f}\u{e0041}";
        assert!(hidden.chars().all(is_invisible));
        let shown = visible_json(&json!({ "a": hidden }));
        assert!(shown.is_ascii() && shown.contains(r"\udb40\udc41"), "{shown}");
        assert_eq!(shown.parse::<Value>().unwrap(), json!({ "a": hidden }));
        assert!(!"a é हिन्दी שלום 🙂".chars().any(is_invisible));
    }

    #[test]
    fn a_letter_that_passes_for_another_is_spelt_out_and_prose_is_not() {
        for (text, shown) in [
            ("billing@p\u{430}ypal.com", r"billing@p\u0430ypal.com"),
            ("g\u{3bf}ogle.com/é", r"g\u03bfogle.com/é"),
            ("\u{455}\u{43e}\u{455}", r"\u0455\u043e\u0455"),
            ("\u{ff50}ay", r"\uff50ay"),
            ("a.com\u{2215}b.org", r"a.com\u2215b.org"),
        ] {
            assert_eq!(visible_json(&json!(text)), format!("\"{shown}\""));
        }
        for prose in
            ["Привет, а сор — это мусор", "café don’t wait… a – b", "שלום עולם", "東京へ行く"]
        {
            assert_eq!(visible_json(&json!({ "to": prose })), json!({ "to": prose }).to_string());
        }
    }
}
